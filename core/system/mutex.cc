#include "core/system/mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "core/system/fork.h"

namespace tenon::core {
namespace {

constexpr uint32_t kWaiters = 1;

thread_local char this_thread;

uint32_t HeldHere() { return (ForkDepth() + 1) << 1; }

}  // namespace

Mutex::Abandoned::Abandoned()
    : std::runtime_error(
          "this process was forked while another thread was using the same runtime, program or "
          "plugin; create new ones in the child, or fork while no thread is in Tenon") {}

bool Mutex::is_abandoned() const {
  const uint32_t word = word_.load(std::memory_order_relaxed);
  return word != 0 && (word & ~kWaiters) != HeldHere();
}

bool Mutex::Acquire(bool patient) {
  if (is_abandoned()) throw Abandoned();
  if (holder_.load(std::memory_order_relaxed) != &this_thread) {
    const uint32_t contended = HeldHere() | kWaiters;
    if (uint32_t none = 0;
        !word_.compare_exchange_strong(none, HeldHere(), std::memory_order_acquire)) {
      constexpr timespec kSoon = {0, 5'000'000};
      for (bool waited = false; word_.exchange(contended, std::memory_order_acquire) != 0;
           waited = true) {
        if (waited && !patient) return false;
        syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, contended, patient ? nullptr : &kSoon);
      }
    }
    holder_.store(&this_thread, std::memory_order_relaxed);
  }
  ++holds_;
  return true;
}

void Mutex::lock() { Acquire(/*patient=*/true); }

bool Mutex::LockSoon() { return Acquire(/*patient=*/false); }

void Mutex::unlock() {
  if (--holds_ > 0) return;
  holder_.store(nullptr, std::memory_order_relaxed);
  if ((word_.exchange(0, std::memory_order_release) & kWaiters) != 0)
    syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace tenon::core
