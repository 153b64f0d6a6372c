#include "bridges/onnxruntime/borrowed_kernels.h"

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

namespace tenon::bridge {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

bool UsesBorrowedKernel(const Program& program) {
  // The bridge takes no control flow, so no step has a body.
  const nlohmann::json report = nlohmann::json::parse(program.ReportJson());
  return std::ranges::any_of(
      report.at("steps"), [](const nlohmann::json& step) { return step.at("borrowed") == true; });
}

bool OnnxRuntimeRuns(const std::string& model) {
  try {
    // The process has one environment, which is the application's. This only takes a reference.
    const Owned<OrtEnv> environment(Get<OrtEnv*>(Api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "tenon"),
                                    Api().ReleaseEnv);
    const Owned<OrtSessionOptions> options(Get<OrtSessionOptions*>(Api().CreateSessionOptions),
                                           Api().ReleaseSessionOptions);
    CheckOrt(Api().SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    CheckOrt(Api().SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    CheckOrt(Api().SetIntraOpNumThreads(options.get(), 1));
    Api().ReleaseSession(Get<OrtSession*>(Api().CreateSessionFromArray, environment.get(),
                                          model.data(), model.size(), options.get()));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tenon::bridge
