#include "core/system/stop.h"

#include <utility>

#include "core/system/trace.h"

namespace tenon::core {
namespace {

constexpr int64_t kMillisecond = 1'000'000;

thread_local Stop* current = nullptr;

}  // namespace

Stop::Scope::Scope(Stop& stop) : outer_(std::exchange(current, &stop)) {}

Stop::Scope::~Scope() { current = outer_; }

void Stop::Arm(const char* work, uint64_t timeout_ms, std::function<bool()> wants_out) {
  state_.store(kGoing, std::memory_order_relaxed);
  work_ = work;
  timeout_ms_ = timeout_ms;
  wants_out_ = std::move(wants_out);
  timed_ = timeout_ms > 0 || wants_out_ != nullptr;
  if (timed_) started_ = last_asked_ = Trace::Now();
}

bool Stop::Look() {
  const int64_t now = Trace::Now();
  if (timeout_ms_ > 0 && static_cast<uint64_t>((now - started_) / kMillisecond) >= timeout_ms_) {
    state_.store(kTimedOut, std::memory_order_relaxed);
    return true;
  }
  if (wants_out_ == nullptr || now - last_asked_ < 100 * kMillisecond) return false;
  last_asked_ = now;
  if (!wants_out_()) return false;
  Cancel();
  return true;
}

Status Stop::Failure() const {
  return state_.load(std::memory_order_relaxed) == kTimedOut
             ? MakeError(TN_CANCELLED,
                         {"the ", work_, " was cancelled at its timeout of ", timeout_ms_, " ms"})
             : MakeError(TN_CANCELLED, {"the ", work_, " was cancelled"});
}

Status Stop::Conclude(Status outcome) {
  if (state_.load(std::memory_order_relaxed) == kGoing) return outcome;
  const int32_t code = CodeOf(outcome);
  return code == TN_DEVICE_LOST || code == TN_CANCELLED ? outcome : Failure();
}

Status CheckStop() { return current != nullptr ? current->Check() : Ok(); }

StatusOr<std::unique_lock<Mutex>> LockUnlessStopped(Mutex& mutex) {
  while (!mutex.LockSoon()) TN_RETURN_IF_ERROR(CheckStop());
  return std::unique_lock(mutex, std::adopt_lock);
}

}  // namespace tenon::core
