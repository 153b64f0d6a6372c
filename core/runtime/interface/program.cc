#include "core/runtime/interface/program.h"

namespace tenon::core {

std::function<bool()> CompileWantsOut(const CompileOptions& options) {
  if (options.progress.call == nullptr) return nullptr;
  return [progress = options.progress] {
    return progress.call(progress.user.get(), "compiling the graph", 0) != 0;
  };
}

void ArmForCompile(Stop& stop, const CompileOptions& options) {
  stop.Arm("compile", options.compile_timeout_ms, CompileWantsOut(options));
}

}  // namespace tenon::core
