// The plugin's one layout, which images keep from layer to layer.

#ifndef TENON_PLUGINS_CPU_KERNELS_LAYOUT_H_
#define TENON_PLUGINS_CPU_KERNELS_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "plugins/cpu/compute/strided.h"
#include "plugins/cpu/compute/window.h"
#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

inline constexpr uint64_t kDense = 0;
// Axis 1 is stored innermost. The size in bytes is that of the dense tensor.
inline constexpr uint64_t kChannelsLast = 1;

// No tensor has more.
inline constexpr size_t kMostAxes = 32;

// For each axis, the elements between neighbours.
using Steps = std::vector<int64_t>;
Steps StepsOf(sdk::Dims dims, uint64_t layout);
inline Steps StepsOf(const sdk::Value& value) { return StepsOf(value.dims(), value.layout()); }
// Its axes from the outermost in memory to the innermost.
std::vector<size_t> AxesInMemory(const sdk::Value& value);
// The steps of a dense copy of a tensor that has its chosen axes last.
Steps StepsWithLast(sdk::Dims dims, const std::vector<bool>& chosen);
// The steps of an array of `dims` as it is read when broadcast to `rank` axes.
Steps BroadcastSteps(sdk::Dims dims, const Steps& steps, size_t rank);
inline Steps BroadcastSteps(const sdk::Value& value, size_t rank) {
  return BroadcastSteps(value.dims(), StepsOf(value), rank);
}
// Element i is list[order[i]].
Steps Permute(sdk::Dims list, sdk::Dims order);
// A Transpose node's order of axes. Empty if it needs a rank that is not known.
Steps PermutationOf(const sdk::Node& transpose);

// `b` may be empty.
std::vector<Loop> LoopsOver(sdk::Dims dims, const Steps& y, const Steps& a, const Steps& b = {});

inline size_t ElementBytes(const sdk::Value& value) { return ByteSize(value.dtype(), 1); }
StridedCopy Relayout(const sdk::Value& value, uint64_t from, uint64_t to);

// Tells the host the size of each output, which it needs for those with a layout.
void StateOutputBytes(sdk::Preparing& preparing);

// Over the last two spatial axes. With a third before them, each frame of the output counts as an
// image, and DepthOf is that axis.
Window WindowOf(const sdk::Node& node, const sdk::Value& weights = {});
std::optional<Axis> DepthOf(const sdk::Node& node, const sdk::Value& weights = {});

// The first input of a reduction as [outer][length][inner]. If the reduced axes are not neighbours
// in memory, that is a copy, which takes the launch's scratch memory. Outer and inner keep the
// input's order in memory.
class ReducedAxes {
 public:
  ReducedAxes(sdk::Preparing& preparing, const std::vector<bool>& reduced);

  const sdk::AxisSplit& split() const { return split_; }
  const void* Input(const sdk::Call& call) const;

 private:
  sdk::AxisSplit split_{1, 1, 1};
  std::optional<StridedCopy> reorder_;
};

// Hands out parts of a launch's scratch memory.
class ScratchPlan {
 public:
  // The part's offset, in floats.
  size_t Reserve(uint64_t bytes) {
    const size_t offset = floats_;
    floats_ += RoundUp(DivideUp(bytes, sizeof(float)), kMaxLanes);
    return offset;
  }
  uint64_t bytes() const { return floats_ * sizeof(float); }

 private:
  size_t floats_ = 0;
};

// Lets a channels-last algorithm serve a node whose first input and output are dense.
class ImageAdapter {
 public:
  ImageAdapter() = default;
  ImageAdapter(const sdk::Node& node, ScratchPlan& scratch);

  const void* Input(const sdk::Call& call) const;
  template <typename Element = float>
  Element* Output(const sdk::Call& call) const {
    void* y = output_ ? call.scratch().data<float>() + output_at_ : call.output().data();
    return static_cast<Element*>(y);
  }
  // Call once the output has been written.
  void Finish(const sdk::Call& call) const;

 private:
  std::optional<StridedCopy> input_;
  std::optional<StridedCopy> output_;
  size_t input_at_ = 0;
  size_t output_at_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_LAYOUT_H_
