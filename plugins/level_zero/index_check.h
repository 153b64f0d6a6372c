// The IR's Gather gives 0 for an index that is out of range, and the compiler narrows i64 indices,
// which can wrap a bad one into range. The NPU's memory is the host's, so the plugin checks them.
#ifndef TENON_PLUGINS_LEVEL_ZERO_INDEX_CHECK_H_
#define TENON_PLUGINS_LEVEL_ZERO_INDEX_CHECK_H_

#include <cstdint>
#include <string>

#include "tenon/elements.hpp"
#include "tenon/sdk/context.hpp"

namespace tenon::level_zero {

inline void CheckIndex(int64_t index, int64_t least, int64_t end) {
  if (index >= least && index < end) return;
  sdk::Invalid("the index " + std::to_string(index) + " is outside its range, of " +
               std::to_string(least) + " to " + std::to_string(end - 1));
}

// Indices that are known only in a run.
struct IndexCheck {
  void Run() const {
    for (int64_t i = 0; i < count; ++i) CheckIndex(LoadInt(dtype, data, i), least, end);
  }

  DType dtype;
  int64_t count;
  int64_t least;
  int64_t end;
  const void* data = nullptr;  // Set when the graph is bound to memory.
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_INDEX_CHECK_H_
