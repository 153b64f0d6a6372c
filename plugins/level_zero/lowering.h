// Turns a group of nodes with known shapes into IR.
#ifndef TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_
#define TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_

#include <cstdint>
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
  // The layer types that `lower` may add, with spaces between, besides those that Reshape,
  // Convert and Broadcast do. The op is declined if the driver lacks one.
  std::string_view layers;
  // Gives the first output, in any shape with the right elements. That output is never empty.
  Tensor (*lower)(Lowering&);
  void (*accept)(const sdk::Node&) = nullptr;  // May decline, before shapes are known.
};

// The first of these layer types that the driver's compiler lacks. Empty if it has them all.
std::string_view MissingLayer(const sdk::Context& context, std::string_view layers);

std::span<const Rule> ElementwiseRules();
std::span<const Rule> MovementRules();
std::span<const Rule> ReductionRules();
std::span<const Rule> WindowRules();
std::vector<const Rule*> AllRules();
const Rule& FindRule(std::string_view op);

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

LoweredGroup Lower(const sdk::Node& fused);

// What a rule works with: the node at hand, and ways to add layers.
class Lowering {
 public:
  const sdk::Node& node() const { return node_; }
  AttributeView attributes() const { return node_.attributes(); }
  Tensor input(size_t i) { return Get(node_.input(i)); }
  Tensor Get(const sdk::Value& value);
  DType output_dtype() const { return node_.output().dtype(); }
  Shape output_dims() const { return {node_.output().dims().begin(), node_.output().dims().end()}; }
  std::string_view first_layer_type() const { return layers_.substr(0, layers_.find(' ')); }

  // Of the first input's dtype, unless another is given.
  Tensor Layer(std::string_view type, const std::vector<Tensor>& inputs, const Shape& dims,
               const std::string& attributes = "", DType dtype = 0);
  // A layer whose output has the type of the node's.
  Tensor Last(std::string_view type, const std::vector<Tensor>& inputs,
              const std::string& attributes = "");
  // A layer whose inputs broadcast against each other.
  Tensor Combine(std::string_view type, const Tensor& a, const Tensor& b);

  // These three add no layer where nothing would change.
  Tensor Reshape(const Tensor& tensor, const Shape& dims);
  Tensor Convert(const Tensor& tensor, DType dtype);
  Tensor Broadcast(const Tensor& tensor, const Shape& dims);

  // An input with one element for each channel, shaped to broadcast against the node's output.
  Tensor PerChannel(size_t input_index);
  Tensor Scalar(DType dtype, double value);
  Tensor Ints(const Shape& values);
  Tensor Constant(DType dtype, const Shape& dims, const void* data);
  // The node's output, with one value everywhere.
  Tensor Filled(double value) { return Broadcast(Scalar(output_dtype(), value), output_dims()); }

  // Makes a run fail if one of these indices is outside an axis of this size.
  void CheckIndices(const sdk::Value& indices, int64_t axis_size);

 private:
  friend LoweredGroup Lower(const sdk::Node& fused);
  explicit Lowering(const sdk::Node& fused);

  size_t PlaceOfInput(const sdk::Value& value) const;
  Tensor Bake(const sdk::Value& value);
  void AddNode(const sdk::Node& node, const std::optional<Formula>& formula);
  void AddResult(const Tensor& tensor);

  sdk::Node fused_;
  sdk::Node node_;
  std::string_view layers_;  // The types that the rule or formula at hand has declared.
  std::vector<std::optional<Tensor>> tensors_;  // By the value's index in the body.
  std::vector<Tensor> computed_indices_;
  LoweredGroup group_;
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_LOWERING_H_
