// A simulated accelerator, with memory of its own and queues that run on threads. Replace it with
// calls to your driver.
#ifndef DRIVER_H_
#define DRIVER_H_

#include <array>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <variant>

#include "ops.h"

namespace plugin::driver {

inline constexpr uint32_t kAlignment = 64;

// A handle to `bytes`, which is a multiple of kAlignment. Null if there is no room.
void* Allocate(uint64_t bytes);
void Free(void* handle);
// The device's address of a byte. Only commands may use it.
void* Address(void* handle, uint64_t offset);

class Queue;

// A point in a queue's work: the end of its first `position` commands.
struct Fence {
  Queue* queue = nullptr;
  uint64_t position = 0;
};

struct Copy {
  void* to;
  const void* from;
  uint64_t bytes;
};

struct Launch {
  const Routine* routine;
  const Operands* operands;
};

// A fence, as a command, holds back those after it until the fence is reached.
using Command = std::variant<Copy, Launch, Fence>;

// Runs commands in order. After one has failed it drops the rest.
class Queue {
 public:
  Queue();
  ~Queue();

  // Returns at once, unless the queue is full. What the command points to must last until it ends.
  void Submit(const Command& command);
  // The end of all that was submitted so far.
  Fence End();
  // Returns when that many commands have ended. Throws what made the queue fail, if anything has.
  void Wait(uint64_t position);

 private:
  void Serve();

  std::mutex mutex_;  // Guards all but the thread.
  std::condition_variable changed_;
  std::array<Command, 256> ring_;
  uint64_t submitted_ = 0;
  uint64_t ended_ = 0;
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;  // Last, so that it starts when the rest is ready.
};

}  // namespace plugin::driver

#endif  // DRIVER_H_
