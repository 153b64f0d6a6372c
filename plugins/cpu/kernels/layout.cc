#include "plugins/cpu/kernels/layout.h"

#include <algorithm>
#include <numeric>

namespace tenon::cpu {
namespace {

Axis AxisOf(const sdk::WindowAxis& axis) {
  return {Size(axis.input),    Size(axis.output),    Size(axis.kernel), Size(axis.stride),
          Size(axis.dilation), Size(axis.pad_begin), Size(axis.pad_end)};
}

}  // namespace

Steps StepsOf(sdk::Dims dims, uint64_t layout) {
  if (layout == kDense || dims.size() < 3) return sdk::Strides(dims);
  Steps stored(dims.begin(), dims.end());
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Steps steps = sdk::Strides(stored);
  std::rotate(steps.begin() + 1, steps.end() - 1, steps.end());
  return steps;
}

std::vector<size_t> AxesInMemory(const sdk::Value& value) {
  std::vector<size_t> axes(value.dims().size());
  std::iota(axes.begin(), axes.end(), 0);
  if (value.layout() == kChannelsLast && axes.size() >= 3)
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

Steps StepsWithLast(sdk::Dims dims, const std::vector<bool>& chosen) {
  Steps steps(dims.size());
  int64_t step = 1;
  for (const bool last : {true, false}) {
    for (size_t i = dims.size(); i-- > 0;) {
      if (chosen[i] != last) continue;
      steps[i] = step;
      step *= dims[i];
    }
  }
  return steps;
}

Steps BroadcastSteps(sdk::Dims dims, const Steps& steps, size_t rank) {
  Steps result(rank, 0);
  for (size_t i = 1; i <= std::min(rank, dims.size()); ++i) {
    if (dims[dims.size() - i] != 1) result[rank - i] = steps[dims.size() - i];
  }
  return result;
}

Steps Permute(sdk::Dims list, sdk::Dims order) {
  Steps result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(list[Size(axis)]);
  return result;
}

Steps PermutationOf(const sdk::Node& transpose) {
  const sdk::Dims given = transpose.attributes().Ints("perm");
  const int rank = given.empty() ? transpose.input(0).rank() : static_cast<int>(given.size());
  Steps order;
  for (int i = 0; i < rank; ++i) {
    const size_t axis =
        given.empty() ? Size(rank - 1 - i) : sdk::NormalizeAxis(given[Size(i)], rank);
    order.push_back(static_cast<int64_t>(axis));
  }
  return order;
}

std::vector<Loop> LoopsOver(sdk::Dims dims, const Steps& y, const Steps& a, const Steps& b) {
  std::vector<Loop> loops(dims.size());
  for (size_t i = 0; i < dims.size(); ++i)
    loops[i] = {Size(dims[i]), {y[i], a[i], b.empty() ? 0 : b[i]}};
  return loops;
}

StridedCopy Relayout(const sdk::Value& value, uint64_t from, uint64_t to) {
  return {LoopsOver(value.dims(), StepsOf(value.dims(), to), StepsOf(value.dims(), from)),
          ElementBytes(value)};
}

void StateOutputBytes(sdk::Preparing& preparing) {
  for (size_t i = 0; i < preparing.node().num_outputs(); ++i) {
    if (preparing.output(i)) preparing.SetOutputBytes(i, preparing.output(i).bytes());
  }
}

Window WindowOf(const sdk::Node& node, const sdk::Value& weights) {
  Window window;
  window.batch = Size(node.input(0).dim(0));
  for (const sdk::WindowAxis& axis : sdk::Window(node, weights)) {
    window.batch *= window.height.output;
    window.height = std::exchange(window.width, AxisOf(axis));
  }
  return window;
}

std::optional<Axis> DepthOf(const sdk::Node& node, const sdk::Value& weights) {
  if (node.input(0).rank() != 5) return std::nullopt;
  return AxisOf(sdk::Window(node, weights)[0]);
}

ReducedAxes::ReducedAxes(sdk::Preparing& preparing, const std::vector<bool>& reduced) {
  const sdk::Value x = preparing.input(0);
  bool apart = false;
  for (const size_t i : AxesInMemory(x)) {
    if (x.dims()[i] == 1) continue;
    apart |= reduced[i] && split_.inner != 1;
    (reduced[i] ? split_.length : split_.length == 1 ? split_.outer : split_.inner) *= x.dims()[i];
  }
  if (!apart) return;
  split_.outer *= std::exchange(split_.inner, 1);
  reorder_.emplace(LoopsOver(x.dims(), StepsWithLast(x.dims(), reduced), StepsOf(x)),
                   ElementBytes(x));
  preparing.SetScratch(x.bytes());
}

const void* ReducedAxes::Input(const sdk::Call& call) const {
  if (!reorder_) return call.input(0).data();
  reorder_->Run(MachineOf(call), WorkersOf(call), call.input(0).data(), call.scratch().data());
  return call.scratch().data();
}

ImageAdapter::ImageAdapter(const sdk::Node& node, ScratchPlan& scratch) {
  if (node.input(0).layout() == kDense) {
    input_ = Relayout(node.input(0), kDense, kChannelsLast);
    input_at_ = scratch.Reserve(node.input(0).bytes());
  }
  if (node.output().layout() == kDense) {
    output_ = Relayout(node.output(), kChannelsLast, kDense);
    output_at_ = scratch.Reserve(node.output().bytes());
  }
}

const void* ImageAdapter::Input(const sdk::Call& call) const {
  if (!input_) return call.input(0).data();
  float* copy = call.scratch().data<float>() + input_at_;
  input_->Run(MachineOf(call), WorkersOf(call), call.input(0).data(), copy);
  return copy;
}

void ImageAdapter::Finish(const sdk::Call& call) const {
  if (output_) output_->Run(MachineOf(call), WorkersOf(call), Output(call), call.output().data());
}

}  // namespace tenon::cpu
