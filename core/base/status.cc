#include "core/base/status.h"

#include <array>
#include <memory>
#include <new>

#include "absl/strings/cord.h"

namespace tenon::core {
namespace {

// Indexed by the ABI's code.
constexpr std::array kCodes = {
    absl::StatusCode::kOk,
    absl::StatusCode::kInvalidArgument,
    absl::StatusCode::kUnimplemented,
    absl::StatusCode::kResourceExhausted,
    absl::StatusCode::kUnavailable,
    absl::StatusCode::kCancelled,
    absl::StatusCode::kNotFound,
    absl::StatusCode::kInternal,
};

int32_t FailureCode(int32_t code) {
  return code > TN_OK && code <= TN_INTERNAL ? code : int32_t{TN_INTERNAL};
}

tn_status* LastResort() {
  static tn_status status{TN_OUT_OF_MEMORY, "out of memory"};  // Short enough not to allocate.
  return &status;
}

std::string PayloadName(Cause cause) { return Cat("tenon/", static_cast<int>(cause)); }

}  // namespace

Status MakeError(int32_t code, std::initializer_list<Piece> message) {
  return {kCodes[FailureCode(code)], Concatenate(message)};
}

int32_t CodeOf(const Status& status) {
  for (int32_t code = 0; code < std::ssize(kCodes); ++code) {
    if (kCodes[code] == status.code()) return code;
  }
  return TN_INTERNAL;
}

std::string_view MessageOf(const Status& status) {
  return {status.message().data(), status.message().size()};
}

Status WithCause(Status failure, Cause cause, std::string_view detail) {
  failure.SetPayload(PayloadName(cause), absl::Cord(std::string(detail)));
  return failure;
}

std::optional<std::string> CauseDetail(const Status& failure, Cause cause) {
  if (failure.ok()) return std::nullopt;
  const auto payload = failure.GetPayload(PayloadName(cause));
  return payload ? std::optional(std::string(*payload)) : std::nullopt;
}

Status ValidationFinding(std::string_view what) {
  return WithCause(Internal("validation: ", what), Cause::kValidation, what);
}

tn_status* ToC(int32_t code, std::string_view message) noexcept {
  try {
    return new tn_status{FailureCode(code), std::string(message)};
  } catch (const std::bad_alloc&) {
    return LastResort();
  }
}

void ReleaseC(tn_status* status) noexcept {
  if (status != LastResort()) delete status;
}

Status FromC(tn_status* status) {
  if (status == nullptr) return Ok();
  const std::unique_ptr<tn_status, void (*)(tn_status*)> owner(status, ReleaseC);
  return MakeError(status->code, {status->message});
}

}  // namespace tenon::core
