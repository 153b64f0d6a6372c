#include "core/system/fork.h"

#include <pthread.h>

#include <atomic>

namespace tenon::core {
namespace {

constinit std::atomic<uint32_t> depth = 0;
[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++depth; });

}  // namespace

uint32_t ForkDepth() { return depth.load(std::memory_order_relaxed); }

}  // namespace tenon::core
