// The geometry of a window that slides over the spatial axes of an image.
#ifndef TENON_PLUGINS_REFERENCE_WINDOW_H_
#define TENON_PLUGINS_REFERENCE_WINDOW_H_

#include <cstdint>
#include <vector>

#include "plugins/reference/values.h"

namespace tenon::reference {

// Positions of the window, and taps within it, are numbered in row-major order.
class Window {
 public:
  // What Offset gives for a tap in the padding, and for one past it, which `ceil_mode` allows.
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kPastPadding = -2;

  // Reads `strides`, `dilations`, `pads` and `auto_pad`. A transposed convolution slides over its
  // output, and its `output_padding` and `output_shape` are read too.
  Window(AttributeView attributes, Dims image, Dims positions, Dims kernel);
  // With as many positions as fit in the explicitly padded image.
  static Window Fitting(AttributeView attributes, Dims image, Dims kernel);

  int64_t count() const { return count_; }
  int64_t positions(size_t axis) const { return axes_[axis].positions; }
  int64_t size() const { return size_; }
  // Where a tap lies in one channel of the image, or a negative number.
  int64_t Offset(int64_t position, int64_t tap) const noexcept;
  // Its coordinates, which may lie outside the image.
  Ints Place(int64_t position, int64_t tap) const;
  // One of those, for a position and a tap that count along that axis alone.
  int64_t Coordinate(size_t axis, int64_t position, int64_t tap) const {
    return axes_[axis].Coordinate(position, tap);
  }

 private:
  struct SpatialAxis {
    int64_t image, positions, kernel, stride, dilation, before, after;

    int64_t Coordinate(int64_t position, int64_t tap) const {
      return position % positions * stride + tap % kernel * dilation - before;
    }
  };

  std::vector<SpatialAxis> axes_;
  int64_t count_;
  int64_t size_;
};

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_WINDOW_H_
