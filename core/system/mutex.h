// A lock that a forked child never waits for in vain.
#ifndef TENON_CORE_SYSTEM_MUTEX_H_
#define TENON_CORE_SYSTEM_MUTEX_H_

#include <atomic>
#include <cstdint>
#include <stdexcept>

namespace tenon::core {

// Recursive. One that was held at a fork is abandoned in the child: its holder is gone, and what it
// guards may be half changed.
class Mutex {
 public:
  struct Abandoned : std::runtime_error {
    Abandoned();
  };

  // These throw Abandoned.
  void lock();
  // Gives up after a few milliseconds.
  bool LockSoon();

  void unlock();
  bool is_abandoned() const;

 private:
  bool Acquire(bool patient);

  // 0 if free. Otherwise the holder's fork depth plus one, shifted past a bit for "others wait".
  std::atomic<uint32_t> word_ = 0;
  std::atomic<const void*> holder_ = nullptr;
  int holds_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_MUTEX_H_
