#include "core/base/log.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "tenon/base.h"

namespace tenon::core {
namespace {

constexpr std::array<const char*, TN_LOG_DEBUG + 1> kLevels = {"off", "error", "warning", "info",
                                                               "debug"};

void WriteToStandardError(void* /*user*/, int32_t level, const char* message) {
  std::fprintf(stderr, "tenon %s: %s\n",
               kLevels[std::clamp<int32_t>(level, TN_LOG_ERROR, TN_LOG_DEBUG)], message);
}

}  // namespace

Log Log::FromEnvironment() {
  const auto* found = std::ranges::find(kLevels, EnvironmentVariable("TENON_LOG"));
  if (found == kLevels.end()) return {};
  return {static_cast<int32_t>(found - kLevels.begin()), WriteToStandardError, nullptr};
}

std::string EnvironmentVariable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace tenon::core
