#include "bridges/onnxruntime/settings.h"

#include <algorithm>
#include <memory>
#include <string_view>

namespace tenon::bridge {
namespace {

// ONNX Runtime keeps a provider's options among the session's, after its name in lower case.
constexpr std::string_view kPrefix = "ep.tenonexecutionprovider.";

// The session's settings whose keys start with `prefix`, without it.
std::map<std::string, std::string> ReadEntries(const OrtSessionOptions* session,
                                               std::string_view prefix) {
  const std::unique_ptr<OrtKeyValuePairs, void (*)(OrtKeyValuePairs*)> entries(
      Get<OrtKeyValuePairs*>(Api().GetSessionOptionsConfigEntries, session),
      Api().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  Api().GetKeyValuePairs(entries.get(), &keys, &values, &count);
  std::map<std::string, std::string> options;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    if (key.starts_with(prefix)) options.emplace(key.substr(prefix.size()), values[i]);
  }
  return options;
}

std::string Take(std::map<std::string, std::string>& options, const char* key,
                 const std::string& otherwise) {
  auto entry = options.extract(key);
  return entry.empty() ? otherwise : entry.mapped();
}

// A session that may not fall back to ONNX Runtime's kernels needs all of Tenon's.
bool TakeKeepBorrowed(std::map<std::string, std::string>& options,
                      const OrtSessionOptions* session) {
  const std::string keep = Take(options, "keep_borrowed", "false");
  if (keep != "true" && keep != "false")
    throw Error(TN_INVALID, "option \"keep_borrowed\" must be true or false");
  return keep == "true" || ReadEntries(session, "session.")["disable_cpu_ep_fallback"] == "1";
}

void ForwardLog(void* logger, int32_t level, const char* message) {
  Log(static_cast<const OrtLogger*>(logger),
      level == TN_LOG_ERROR     ? ORT_LOGGING_LEVEL_ERROR
      : level == TN_LOG_WARNING ? ORT_LOGGING_LEVEL_WARNING
                                : ORT_LOGGING_LEVEL_INFO,
      message);
}

}  // namespace

Settings::Settings(const OrtSessionOptions* session, const OrtLogger* logger)
    : logger_(logger),
      options_(ReadEntries(session, kPrefix)),
      devices_(Take(options_, "device", Take(options_, "devices", "cpu"))),
      plugins_(Take(options_, "plugin", "")),
      keeps_borrowed_(TakeKeepBorrowed(options_, session)),
      runtime_(OpenRuntime()) {
  for (const auto& [key, value] : options_) {
    if (key.starts_with("shape:") || key.starts_with("max_shape:")) {
      throw Error(TN_INVALID, "option \"" + key +
                                  "\": Tenon may get only a part of the model, so " +
                                  "fix shapes with ONNX Runtime's free dimension overrides");
    }
  }
  // This opens the devices. Later, ONNX Runtime would answer a failure by going on without Tenon.
  const Program probe(Graph::Parse(runtime_, "(f32[1] x) => (x) {}"), CompileOptions());
}

Runtime Settings::OpenRuntime() const {
  const Options options = CompileOptions();
  Check(tn_options_set_log_sink(options.raw(), TN_LOG_INFO, ForwardLog, nullptr,
                                const_cast<OrtLogger*>(logger_)));
  Runtime runtime(options);
  for (size_t start = 0; start < plugins_.size();) {
    const size_t end = std::min(plugins_.find(':', start), plugins_.size());
    if (end > start) runtime.LoadPlugin(plugins_.substr(start, end - start));
    start = end + 1;
  }
  return runtime;
}

Options Settings::CompileOptions() const {
  // A model may have many parts, which run one after another.
  Options options = {{"share_threads", "true"}};
  for (const auto& [key, value] : options_) options.Set(key, value);
  return options.Set("devices", devices_);
}

}  // namespace tenon::bridge
