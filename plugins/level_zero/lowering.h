// Turns a group of nodes with known shapes into IR.
#ifndef TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_
#define TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "index_check.h"
#include "ir.h"
#include "range/half.h"
#include "tenon/sdk/node.hpp"

namespace tenon::level_zero {

// The NPU computes both in half precision.
inline constexpr DTypeSet kReals = DTypes(TN_F32, TN_F16);
// What it can move unchanged, apart from that rounding. Its compiler silently narrows 64 bits
// to 32.
inline constexpr DTypeSet kStored = kReals | DTypes(TN_I32, TN_I8, TN_U8, TN_BOOL);
// The integers that go past half precision's range.
inline constexpr DTypeSet kWideInts = DTypes(TN_I32, TN_I64);

class Lowering;
struct Formula;

// How one op becomes layers.
struct Rule {
  const char* op;
  DTypeSet dtypes;
  // The layer types that `lower` may add, with spaces between, besides those that reshape,
  // convert and broadcast. The op is declined if the driver lacks one.
  std::string_view layers;
  // Gives the first output, in any shape with the right elements. That output is never empty.
  Tensor (*lower)(Lowering&);
  void (*accept)(const sdk::Node&) = nullptr;  // May decline, before shapes are known.
  uint32_t version = 1;                        // Of the op.
};

// The first of these layer types that the driver's compiler lacks. Empty if it has them all.
std::string_view MissingLayer(const sdk::Context& context, std::string_view layers);

std::span<const Rule> DecoderRules();
std::span<const Rule> ElementwiseRules();
std::span<const Rule> MovementRules();
std::span<const Rule> ReductionRules();
std::span<const Rule> WindowRules();
std::vector<const Rule*> AllRules();
// That of a quantised node is the one of its real op.
const Rule& FindRule(const sdk::Node& node);

// Whether the value is compiled into the graph, and so is not an argument.
inline bool IsBakedIn(const sdk::Value& value) {
  return value.is_constant() || value.is_plan_time();
}

// The number, if the value has one element and is baked in.
std::optional<double> KnownScalar(const sdk::Value& value);

// What a node multiplies or divides by a known number, and the factor that this comes to.
struct Scaling {
  sdk::Value value;
  double factor;
};
std::optional<Scaling> ScalingOf(const sdk::Node& node);

struct GroupArguments {
  // For each of the network's parameters and results, its place among the fused node's.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  // Indices that are inputs of the fused node, each with its place among those.
  std::vector<std::pair<size_t, IndexCheck>> given_indices;
  // Indices that the network computes. They are its further results, after `outputs`.
  std::vector<IndexCheck> computed_indices;
};

struct LoweredGroup {
  Ir network;
  GroupArguments arguments;
};

// `part` is a run of the fused node's body. Unless it is all, only the network is of use.
LoweredGroup Lower(const sdk::Node& fused, std::span<const sdk::Node> part);

// In `prepare`: declines, and tells the host that the rest of the group can stay on the NPU.
[[noreturn]] void BlameNodes(const std::vector<sdk::Node>& nodes, const std::string& reason);

// What a rule works with: the node at hand, and ways to add layers. shapes.h has more.
class Lowering {
 public:
  const sdk::Node& node() const { return node_; }
  AttributeView attributes() const { return node_.attributes(); }
  // In a quantised node, these two are of real numbers.
  Tensor input(size_t i);
  DType output_dtype() const { return node_.is_quantized() ? TN_F32 : node_.output().dtype(); }
  Tensor Get(const sdk::Value& value);
  Ir& network() { return group_.network; }
  Shape output_dims() const { return {node_.output().dims().begin(), node_.output().dims().end()}; }
  std::string_view first_layer_type() const {
    return std::string_view(layers_).substr(0, layers_.find(' '));
  }

  // Of the first input's dtype, unless another is given.
  Tensor Layer(std::string_view type, const std::vector<Tensor>& inputs, const Shape& dims,
               const std::string& attributes = "", DType dtype = 0);
  // A layer whose output has the type of the node's.
  Tensor Last(std::string_view type, const std::vector<Tensor>& inputs,
              const std::string& attributes = "");
  // Element-wise layers of one operand, and of two that broadcast against each other.
  Tensor Map(std::string_view type, const Tensor& x, const std::string& attributes = "");
  Tensor Combine(std::string_view type, const Tensor& a, const Tensor& b, DType dtype = 0);
  // Adds no layer where nothing would change.
  Tensor Convert(const Tensor& tensor, DType dtype);

  // An input with one element for each channel, shaped to broadcast against the node's output.
  Tensor PerChannel(size_t input_index);
  Tensor Scalar(DType dtype, double value);
  Tensor Ints(const Shape& values);
  Tensor Constant(DType dtype, const Shape& dims, const void* data);
  // The node's output, with one value everywhere.
  Tensor Filled(double value);

  // The value as i32. A run fails unless each element is at least `least`, and below `end`.
  Tensor Indices(const sdk::Value& indices, int64_t least, int64_t end);

  // The quantised node's output less its zero point, as floats, for later nodes to read.
  void KeepCentred(const Tensor& centred, int32_t zero_point);
  std::optional<Tensor> FindCentred(const sdk::Value& value, int32_t zero_point) const;

 private:
  friend LoweredGroup Lower(const sdk::Node& fused, std::span<const sdk::Node> part);
  explicit Lowering(const sdk::Node& fused);

  size_t PlaceOfInput(const sdk::Value& value) const;
  Tensor Bake(const sdk::Value& value);
  void AddNode(const sdk::Node& node, const std::optional<Formula>& formula);
  void AddResult(const Tensor& tensor);

  sdk::Node fused_;
  sdk::Node node_;
  std::string layers_;  // The types that the rule or formula at hand has declared.
  std::vector<std::optional<Tensor>> tensors_;              // By the value's index in the body.
  std::map<std::pair<uint32_t, int32_t>, Tensor> centred_;  // By that index, and the zero point.
  std::vector<Tensor> computed_indices_;
  LoweredGroup group_;
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_
