// A copy in which each axis of the result takes its coordinates from a list: padding, tiling and
// resizing to the nearest element.

#ifndef TENON_PLUGINS_CPU_KERNELS_INDEXING_INDEXED_COPY_H_
#define TENON_PLUGINS_CPU_KERNELS_INDEXING_INDEXED_COPY_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {

class IndexedCopy {
 public:
  static constexpr int64_t kFill = -1;
  // For an axis and a coordinate of the result: the input's coordinate, or kFill.
  using Coordinate = std::function<int64_t(size_t axis, int64_t index)>;

  // From the node's first input to its output, which have the same rank and layout.
  IndexedCopy(const sdk::Preparing& preparing, const Coordinate& source_of);

  // `fill` is one element, or null for zero.
  void Run(const Workers& workers, const void* x, const void* fill, void* y) const;

 private:
  // Part of a row: `count` elements that are consecutive in the input, or are filled.
  struct Segment {
    int64_t start;
    size_t count;
  };

  template <typename T>
  void CopyRow(const T* x, T fill, T* y) const;
  template <typename T>
  void CopyRows(const T* x, T fill, size_t begin, size_t end, T* y) const;

  DType dtype_;
  // For each axis outside a row, outermost first: each coordinate's offset in the input, or kFill.
  // An axis of length 1 comes before them, so that there always is one.
  std::vector<std::vector<int64_t>> offsets_ = {{0}};
  size_t period_ = 1;  // After which the last of those repeats, or its length.
  size_t rows_ = 1;
  size_t row_length_ = 1;
  std::vector<Segment> segments_;
  bool is_scattered_ = false;  // Each segment is then one element of the input.
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_INDEXING_INDEXED_COPY_H_
