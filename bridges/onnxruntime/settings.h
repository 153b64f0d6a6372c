// The provider's options, as a runtime of Tenon and the options for each compile.
#ifndef TENON_BRIDGES_ONNXRUNTIME_SETTINGS_H_
#define TENON_BRIDGES_ONNXRUNTIME_SETTINGS_H_

#include <map>
#include <string>

#include "bridges/onnxruntime/ort.h"

namespace tenon::bridge {

inline constexpr const char* kProviderName = "TenonExecutionProvider";

class Settings {
 public:
  // Throws if an option is wrong or a device is missing. The logger must outlive this.
  Settings(const OrtSessionOptions* session, const OrtLogger* logger);

  const OrtLogger* logger() const { return logger_; }
  const Runtime& runtime() const { return runtime_; }
  const std::string& devices() const { return devices_; }
  // Whether nodes stay with Tenon even where it has only a borrowed kernel for them.
  bool keeps_borrowed() const { return keeps_borrowed_; }
  // New options, for the caller to add to.
  Options CompileOptions() const;

 private:
  Runtime OpenRuntime() const;

  const OrtLogger* logger_;
  std::map<std::string, std::string> options_;
  std::string devices_;
  std::string plugins_;
  bool keeps_borrowed_;
  Runtime runtime_;
};

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_SETTINGS_H_
