#include "driver.h"

#include <cstdlib>
#include <cstring>

namespace plugin::driver {
namespace {

// What the command threw, if anything.
std::exception_ptr Execute(const Command& command) {
  try {
    if (const auto* copy = std::get_if<Copy>(&command)) {
      std::memcpy(copy->to, copy->from, copy->bytes);
    } else if (const auto* launch = std::get_if<Launch>(&command)) {
      (*launch->routine)(*launch->operands);
    } else if (const auto* fence = std::get_if<Fence>(&command)) {
      fence->queue->Wait(fence->position);
    }
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

void* Allocate(uint64_t bytes) { return std::aligned_alloc(kAlignment, bytes); }

void Free(void* handle) { std::free(handle); }

void* Address(void* handle, uint64_t offset) {
  return handle != nullptr ? static_cast<char*>(handle) + offset : nullptr;
}

Queue::Queue() : thread_([this] { Serve(); }) {}

Queue::~Queue() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Queue::Submit(const Command& command) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return submitted_ - ended_ < ring_.size(); });
  ring_[submitted_++ % ring_.size()] = command;
  changed_.notify_all();
}

Fence Queue::End() {
  const std::lock_guard lock(mutex_);
  return {this, submitted_};
}

void Queue::Wait(uint64_t position) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ended_ >= position; });
  if (failure_) std::rethrow_exception(failure_);
}

void Queue::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return ended_ < submitted_ || closing_; });
    if (ended_ == submitted_) return;
    if (!failure_) {
      const Command command = ring_[ended_ % ring_.size()];
      lock.unlock();
      const std::exception_ptr failure = Execute(command);
      lock.lock();
      failure_ = failure;
    }
    ++ended_;
    changed_.notify_all();
  }
}

}  // namespace plugin::driver
