// Ends a compile or a run early: when it is cancelled, or when its time is up.
#ifndef TENON_CORE_SYSTEM_STOP_H_
#define TENON_CORE_SYSTEM_STOP_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

#include "core/base/status.h"
#include "core/system/mutex.h"

namespace tenon::core {

// The work itself asks, so there is no watchdog thread. Once due, it stays so until it is armed.
// For one thread at a time, but for Cancel.
class Stop {
 public:
  // While this lives, CheckStop on this thread asks `stop`.
  class Scope {
   public:
    explicit Scope(Stop& stop);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Stop* outer_;
  };

  // Starts the clock, and forgets a cancellation. `work` is "run" or "compile", and 0 is no
  // timeout. `wants_out`, if there is one, is asked ten times a second.
  void Arm(const char* work, uint64_t timeout_ms, std::function<bool()> wants_out = nullptr);
  // Safe on any thread, and in a signal handler.
  void Cancel() { state_.store(kCancelled, std::memory_order_relaxed); }

  // Reads the clock only if there is a timeout, or someone to ask.
  bool IsDue() { return state_.load(std::memory_order_relaxed) != kGoing || (timed_ && Look()); }
  // TN_CANCELLED if it is due.
  Status Check() { return IsDue() ? Failure() : Ok(); }
  // What the work as a whole ends with. Parts of it go on after a failure, or put their own in its
  // place, so a stop overrides any outcome but the loss of a device.
  Status Conclude(Status outcome);

 private:
  enum State : int { kGoing, kCancelled, kTimedOut };

  bool Look();
  Status Failure() const;

  std::atomic<State> state_ = kGoing;
  bool timed_ = false;
  const char* work_ = "run";
  uint64_t timeout_ms_ = 0;
  int64_t started_ = 0;
  int64_t last_asked_ = 0;
  std::function<bool()> wants_out_;
};

// TN_CANCELLED if the compile or run that this thread is in should end.
Status CheckStop();

// The lock, unless the work should end while another thread still holds it.
StatusOr<std::unique_lock<Mutex>> LockUnlessStopped(Mutex& mutex);

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_STOP_H_
