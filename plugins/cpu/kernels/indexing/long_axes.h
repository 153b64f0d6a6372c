// Guards for kernels whose plan lists something for each coordinate of an axis. A few bytes of a
// model can declare an axis of any length, and plans are made before memory is taken for it.

#ifndef TENON_PLUGINS_CPU_KERNELS_INDEXING_LONG_AXES_H_
#define TENON_PLUGINS_CPU_KERNELS_INDEXING_LONG_AXES_H_

#include <unistd.h>

#include <cstdint>
#include <string>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {

// Throws if one line of the tensor is larger than the machine's memory.
inline void CheckAxesFitInMemory(const sdk::Value& value) {
  static const int64_t kMemoryBytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const int64_t length : value.dims()) {
    if (length * Signed(ElementBytes(value)) > kMemoryBytes) {
      throw Error(TN_OUT_OF_MEMORY, "an axis of " + std::to_string(length) +
                                        " elements is past the machine's memory");
    }
  }
}

// What listing one coordinate counts for, on a reference::Pacer.
inline constexpr int64_t kStepsPerCoordinate = 16;

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_INDEXING_LONG_AXES_H_
