#include "core/system/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/system/container.h"

namespace tenon::core {
namespace {

constexpr uint64_t kHugePage = 2 << 20;

// Large blocks are mapped, so that freeing one gives it back to the system, and lie on huge pages
// where there are any: page faults would otherwise dominate the first run. Sanitizers only watch
// the heap.
#ifdef TENON_SANITIZED
constexpr uint64_t kMappedFrom = UINT64_MAX;
#else
constexpr uint64_t kMappedFrom = kHugePage;
#endif

std::shared_ptr<void> Map(uint64_t bytes) {
  const uint64_t length = bytes + kHugePage;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = reinterpret_cast<void*>(RoundUp(reinterpret_cast<uintptr_t>(mapping), kHugePage));
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {start, [mapping, length](void*) { munmap(mapping, length); }};
}

}  // namespace

StatusOr<std::shared_ptr<void>> AllocateHostMemory(uint64_t bytes, uint64_t alignment) {
  std::shared_ptr<void> memory;
  if (bytes < kHugePage || bytes <= PhysicalMemoryBytes()) {
    if (void* block = nullptr; bytes >= kMappedFrom) {
      memory = Map(bytes);
    } else if (posix_memalign(&block, std::max(alignment, kCacheLine),
                              std::max<uint64_t>(bytes, 1)) == 0) {
      memory = {block, std::free};
    }
  }
  if (memory == nullptr) return OutOfMemory("cannot allocate ", bytes, " bytes of host memory");
  return memory;
}

StatusOr<std::shared_ptr<void>> AllocateZeros(uint64_t bytes) {
  TN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateHostMemory(bytes));
  if (bytes < kMappedFrom) std::memset(memory.get(), 0, bytes);
  return memory;
}

uint64_t PhysicalMemoryBytes() {
  static const auto kBytes = static_cast<uint64_t>(std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      ReadContainerLimits().memory_bytes));
  return kBytes;
}

}  // namespace tenon::core
