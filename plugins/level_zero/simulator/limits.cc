#include "plugins/level_zero/simulator/limits.h"

#include <algorithm>
#include <openvino/op/avg_pool.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/util/convolution_backprop_base.hpp>
#include <openvino/op/util/op_types.hpp>

namespace tenon::npu_simulator {
namespace {

bool IsComputedFromConstants(const ov::Node& layer) {
  return !ov::op::util::is_parameter(&layer) &&
         std::ranges::all_of(layer.input_values(), [](const ov::Output<ov::Node>& input) {
           return IsComputedFromConstants(*input.get_node());
         });
}

size_t CountMatrices(const ov::Shape& shape) {
  return shape.size() <= 2 ? 1 : ov::shape_size(shape.begin(), shape.end() - 2);
}

std::string_view BroadcastLimit(const ov::Node& layer) {
  size_t whole = 0;
  for (const auto& input : layer.inputs())
    whole += ov::shape_size(input.get_shape()) == ov::shape_size(layer.get_shape()) ? 1 : 0;
  if (whole == 0) return "broadcasts each operand to another";
  return whole < layer.get_input_size() && layer.get_shape().size() > 5
             ? "broadcasts in over 5 dimensions"
             : "";
}

std::string_view ProductLimit(const ov::Node& layer) {
  const size_t all = CountMatrices(layer.get_shape());
  for (const auto& input : layer.inputs()) {
    const size_t own = CountMatrices(input.get_shape());
    if (own != 1 && own != all) return "broadcasts a batch axis";
  }
  return all > 4096 ? "has too large a batch" : "";
}

std::string_view ConvolutionLimit(const ov::Node& layer, std::string_view type) {
  const bool is_3d = layer.get_shape().size() == 5;
  if (is_3d && !IsComputedFromConstants(*layer.get_input_node_ptr(1)))
    return "is 3-D, with weights that are not constant";
  const auto* transposed = dynamic_cast<const ov::op::util::ConvolutionBackPropBase*>(&layer);
  if (transposed == nullptr) return "";
  if (is_3d && type.starts_with("Group")) return "is 3-D and has groups";
  return std::ranges::max(transposed->get_dilations()) > 1 ? "is dilated" : "";
}

std::string_view AveragePoolLimit(const ov::op::v1::AvgPool& pool) {
  for (size_t i = 0; pool.get_exclude_pad() && i < pool.get_kernel().size(); ++i) {
    if (std::max(pool.get_pads_begin()[i], pool.get_pads_end()[i]) > pool.get_kernel()[i] / 2)
      return "leaves out pads of over half its window";
  }
  return "";
}

bool StepsBackTwice(const ov::Node& slice) {
  const auto* steps = ov::as_type<const ov::op::v0::Constant>(slice.get_input_node_ptr(3));
  return steps != nullptr && std::ranges::count_if(steps->cast_vector<int64_t>(),
                                                   [](int64_t step) { return step < 0; }) > 1;
}

}  // namespace

std::string_view LimitPassed(const ov::Node& layer) {
  const std::string_view type = layer.get_type_name();
  const ov::Shape& shape = layer.get_output_shape(0);
  if (shape.size() > 15) return "has over 15 dimensions";
  if (type == "Transpose" && shape.size() > 5) return "has over 5 dimensions";
  if (type == "Select" && layer.get_element_type() == ov::element::boolean) return "is of bools";
  if (type == "Slice" && StepsBackTwice(layer)) return "steps backwards along two axes";
  if (type == "PRelu" && shape.size() == 3 && ov::shape_size(layer.get_input_shape(1)) > 1)
    return "has several slopes in 3 dimensions";
  if (type == "MatMul") return ProductLimit(layer);
  const bool convolves = type.find("Convolution") != std::string_view::npos;
  if ((convolves || type.ends_with("Pool")) && shape[0] > 1024) return "has too large a batch";
  if (convolves) return ConvolutionLimit(layer, type);
  if (const auto* pool = ov::as_type<const ov::op::v1::AvgPool>(&layer))
    return AveragePoolLimit(*pool);
  return ov::op::util::supports_auto_broadcast(&layer) ? BroadcastLimit(layer) : "";
}

}  // namespace tenon::npu_simulator
