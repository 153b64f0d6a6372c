#include "core/runtime/interface/program.h"

namespace tenon::core {

void ArmForCompile(Stop& stop, const CompileOptions& options) {
  std::function<bool()> wants_out;
  if (const ProgressCallback& progress = options.progress; progress.call != nullptr)
    wants_out = [progress] {
      return progress.call(progress.user.get(), "compiling the graph", 0) != 0;
    };
  stop.Arm("compile", options.compile_timeout_ms, std::move(wants_out));
}

}  // namespace tenon::core
