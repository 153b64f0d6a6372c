// Allocates the host memory behind tensors and arenas.
#ifndef TENON_CORE_SYSTEM_HOST_MEMORY_H_
#define TENON_CORE_SYSTEM_HOST_MEMORY_H_

#include <cstdint>
#include <memory>

#include "core/base/status.h"

namespace tenon::core {

inline constexpr uint64_t kCacheLine = 64;

constexpr uint64_t RoundUp(uint64_t bytes, uint64_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

// Never null, even for no bytes. The contents are undefined.
StatusOr<std::shared_ptr<void>> AllocateHostMemory(uint64_t bytes, uint64_t alignment = kCacheLine);
// The pages of a large block take up nothing until they are written.
StatusOr<std::shared_ptr<void>> AllocateZeros(uint64_t bytes);

// The machine's memory, or the container's if that is less.
uint64_t PhysicalMemoryBytes();

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_HOST_MEMORY_H_
