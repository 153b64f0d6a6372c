// Warnings and other messages of the core and its plugins, which go to the application's callback
// or to the log that TENON_LOG turns on.
#ifndef TENON_CORE_BASE_LOG_H_
#define TENON_CORE_BASE_LOG_H_

#include <cstdint>
#include <memory>
#include <string>

namespace tenon::core {

struct Log {
  // Standard error, if TENON_LOG names a level. Otherwise nowhere.
  static Log FromEnvironment();

  void Write(int32_t message_level, const std::string& message) const {
    if (sink != nullptr && message_level <= level) sink(user.get(), message_level, message.c_str());
  }

  int32_t level = 0;
  void (*sink)(void* user, int32_t level, const char* message) = nullptr;
  std::shared_ptr<void> user;
};

// Empty if the variable is not set, and always in a set-uid process.
std::string EnvironmentVariable(const char* name);

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_LOG_H_
