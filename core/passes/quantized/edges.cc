#include "core/passes/quantized/edges.h"

#include <algorithm>
#include <cmath>

#include "core/ops/quantized_ops.h"

namespace tenon::core {
namespace {

constexpr DTypeSet kActivationDTypes = DTypes(TN_I8, TN_U8, TN_I16, TN_U16);

template <typename Test>
bool AllElements(const Tensor& tensor, const Test& test) {
  const int64_t count = tensor.count();
  for (int64_t i = 0; i < count; ++i) {
    if (!test(tensor.DoubleAt(i))) return false;
  }
  return true;
}

}  // namespace

Edges::Edges(Graph& graph, std::vector<TypeSpec>& largest)
    : graph_(graph),
      largest_(largest),
      producers_(FindProducers(graph)),
      readers_(graph.values.size()),
      is_output_(graph.values.size()) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const ValueId input : graph.nodes[id].inputs) {
      if (input != kNone && (readers_[input].empty() || readers_[input].back() != id))
        readers_[input].push_back(id);
    }
  }
  for (const Output& output : graph.outputs) is_output_[output.value] = true;
}

const Node* Edges::Producer(ValueId id) const {
  const bool produced = id != kNone && id < std::ssize(producers_) && producers_[id] != kNone;
  return produced ? &graph_.nodes[producers_[id]] : nullptr;
}

std::span<const NodeId> Edges::Readers(ValueId id) const {
  if (id == kNone || id >= std::ssize(readers_)) return {};
  return readers_[id];
}

const Node* Edges::SoleReader(ValueId id) const {
  return Readers(id).size() == 1 && !is_output_[id] ? &graph_.nodes[readers_[id][0]] : nullptr;
}

Quantization Edges::Read(ValueId integers, ValueId scale, ValueId zero_point, int64_t axis,
                         int64_t block_size) const {
  if (integers == kNone) return {};
  const TypeSpec& type = graph_.type(integers);
  if (!Contains(kActivationDTypes | kTinyInts | DTypes(TN_I32), type.dtype()) ||
      graph_.type(scale).dtype() != TN_F32) {
    return {};
  }
  const int64_t count = int64_t{1} << DTypeBits(type.dtype());
  const int64_t min = Contains(kSignedInts | DTypes(TN_I4, TN_I2), type.dtype()) ? -count / 2 : 0;
  Quantization result{.dtype = type.dtype(),
                      .scale = scale,
                      .zero_point = zero_point,
                      .min = static_cast<int32_t>(min),
                      .max = static_cast<int32_t>(min + count - 1)};
  if (graph_.type(scale).count() != 1 ||
      (zero_point != kNone && graph_.type(zero_point).count() != 1)) {
    // Inference has then seen that they fit the axis.
    if (!type.has_shape() || type.rank() == 0) return {};
    result.axis = static_cast<int32_t>(axis < 0 ? axis + type.rank() : axis);
    result.block_size = block_size;
  }
  if (zero_point != kNone && constant(zero_point) &&
      AllElements(constant(zero_point), [](double number) { return number == 0; })) {
    result.zero_point = kNone;
  }
  return result;
}

Quantization Edges::Read(const Node* node) const {
  if (node == nullptr || !(IsQuantize(*node) || IsDequantize(*node)) || node->output() == kNone)
    return {};
  const AttributeView attributes = node->attributes.view();
  const auto [real, integers] = IsQuantize(*node) ? std::pair(node->input(0), node->output())
                                                  : std::pair(node->output(), node->input(0));
  const int64_t precision = attributes.Int("precision");
  if (graph_.type(real).dtype() != TN_F32 || (precision != 0 && precision != TN_F32)) return {};
  return Read(integers, node->input(1), node->input(2), attributes.Int("axis"),
              attributes.Int("block_size"));
}

bool Edges::IsStatic(const Quantization& quantization) const {
  return quantization && constant(quantization.scale) &&
         (quantization.zero_point == kNone || constant(quantization.zero_point)) &&
         (quantization.block_size > 0 ||
          AllElements(constant(quantization.scale), [](double scale) { return scale > 0; }));
}

bool Edges::IsActivation(const Quantization& quantization) const {
  return Contains(kActivationDTypes, quantization.dtype) && quantization.axis == kNone &&
         IsStatic(quantization);
}

bool Edges::AreEqual(const Quantization& a, const Quantization& b) const {
  return a.dtype == b.dtype && constant(a.scale).DoubleAt(0) == constant(b.scale).DoubleAt(0) &&
         Quantize(a, 0) == Quantize(b, 0);
}

int32_t Edges::Quantize(const Quantization& quantization, double real) const {
  // In f32, as QuantizeLinear divides.
  const float steps =
      static_cast<float>(real) / static_cast<float>(constant(quantization.scale).DoubleAt(0));
  const double zero_point =
      quantization.zero_point != kNone ? constant(quantization.zero_point).DoubleAt(0) : 0;
  return static_cast<int32_t>(
      std::clamp<double>(std::nearbyint(steps) + zero_point, quantization.min, quantization.max));
}

bool Edges::IsConstantClamp(const Node* node) const {
  return node != nullptr && IsClamp(*node->op) && node->output() != kNone &&
         std::all_of(node->inputs.begin() + 1, node->inputs.end(), [&](ValueId id) {
           return id == kNone || (constant(id) && !std::isnan(constant(id).DoubleAt(0)));
         });
}

ValueId Edges::AddLike(ValueId like, DType dtype) const {
  const ValueId id = graph_.AddValue(graph_.values[like].name, graph_.type(like).WithDType(dtype));
  if (like < std::ssize(largest_)) {
    largest_.resize(graph_.values.size());
    largest_[id] = largest_[like].WithDType(dtype);
  }
  return id;
}

}  // namespace tenon::core
