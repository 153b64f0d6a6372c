// Errors inside the core: absl::Status with the ABI's codes.
#ifndef TENON_CORE_BASE_STATUS_H_
#define TENON_CORE_BASE_STATUS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/text.h"
#include "tenon/base.h"

namespace tenon::core {

using Status = absl::Status;
template <typename T>
using StatusOr = absl::StatusOr<T>;

inline Status Ok() { return {}; }

// `code` is TN_INVALID, ...
[[gnu::cold]] Status MakeError(int32_t code, std::initializer_list<Piece> message);
int32_t CodeOf(const Status& status);
std::string_view MessageOf(const Status& status);

template <typename... Pieces>
Status Invalid(const Pieces&... message) {
  return MakeError(TN_INVALID, {message...});
}
template <typename... Pieces>
Status Unsupported(const Pieces&... message) {
  return MakeError(TN_UNSUPPORTED, {message...});
}
template <typename... Pieces>
Status NotFound(const Pieces&... message) {
  return MakeError(TN_NOT_FOUND, {message...});
}
template <typename... Pieces>
Status OutOfMemory(const Pieces&... message) {
  return MakeError(TN_OUT_OF_MEMORY, {message...});
}
template <typename... Pieces>
Status Internal(const Pieces&... message) {
  return MakeError(TN_INTERNAL, {message...});
}

// Failures that share a code with others, and that some caller must tell apart. Code never looks at
// the wording of a message.
enum class Cause : uint8_t {
  kCallOutOfOrder,  // A plugin called a host function in a phase that does not have it.
  kValidation,      // The validation layer found that a plugin broke a rule.
  kWorkerLost,      // The worker process died or hung, as against a device within it.
};
// The failure with a payload, which Within and the C API leave behind.
Status WithCause(Status failure, Cause cause, std::string_view detail = "");
// The detail, if the failure has that cause.
std::optional<std::string> CauseDetail(const Status& failure, Cause cause);
// A failure of Cause::kValidation. Its detail is `what`, so that a caller can say where it arose.
Status ValidationFinding(std::string_view what);

// The same failure, with "<where>: " before its message.
template <typename... Pieces>
Status Within(const Status& failure, const Pieces&... where) {
  return MakeError(CodeOf(failure), {where..., ": ", MessageOf(failure)});
}

}  // namespace tenon::core

// The C API's and the plugin ABI's form of a failure.
struct tn_status {
  int32_t code;
  std::string message;
};

namespace tenon::core {

// Null for success. Never fails: when memory has run out it gives a status that says so.
tn_status* ToC(int32_t code, std::string_view message) noexcept;
inline tn_status* ToC(const Status& status) noexcept {
  return status.ok() ? nullptr : ToC(CodeOf(status), MessageOf(status));
}
void ReleaseC(tn_status* status) noexcept;
// Releases `status`.
Status FromC(tn_status* status);

}  // namespace tenon::core

#define TN_RETURN_IF_ERROR(...)                                                   \
  do {                                                                            \
    if (::absl::Status tn_failure = (__VA_ARGS__); !tn_failure.ok()) [[unlikely]] \
      return tn_failure;                                                          \
  } while (false)

#define TN_JOIN_INNER(a, b) a##b
#define TN_JOIN(a, b) TN_JOIN_INNER(a, b)

// TN_ASSIGN_OR_RETURN(const int x, Parse(text));
#define TN_ASSIGN_OR_RETURN(target, ...)               \
  auto TN_JOIN(tn_result, __LINE__) = (__VA_ARGS__);   \
  if (!TN_JOIN(tn_result, __LINE__).ok()) [[unlikely]] \
    return TN_JOIN(tn_result, __LINE__).status();      \
  target = *std::move(TN_JOIN(tn_result, __LINE__))

#endif  // TENON_CORE_BASE_STATUS_H_
