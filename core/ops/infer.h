// Type inference: on partly known shapes when a graph is built, and on whole ones for each plan.
#ifndef TENON_CORE_OPS_INFER_H_
#define TENON_CORE_OPS_INFER_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/ops/op_def.h"

namespace tenon::core {

// What is known of one input.
struct Operand {
  const TypeSpec* type = nullptr;  // Null if the input is left out.
  const Tensor* data = nullptr;    // Null unless the data is known.
  // Null, or the elements of an integer tensor of rank 0 or 1 whose data is known only in part.
  // Each is a dimension, so a negative one is unknown: but kMinusOne stands for the number -1, and
  // kAnyNumber for an element that may be negative.
  const Dims* partial = nullptr;
};
inline constexpr int64_t kMinusOne = INT64_MIN;
inline constexpr int64_t kAnyNumber = INT64_MIN + 1;

// An element of a shape tensor.
struct Number {
  static Number Of(int64_t number) { return {number, true}; }
  static Number OfDim(int64_t dim) { return {dim, IsKnown(dim)}; }

  bool Is(int64_t number) const { return known && value == number; }
  bool MayBeNegative() const { return known ? value < 0 : value == kAnyNumber; }
  int64_t dim() const { return MayBeNegative() ? kUnknown : value; }

  int64_t value = kAnyNumber;  // If not `known`: kUnknown, a symbol or kAnyNumber.
  bool known = false;
};
using Numbers = absl::InlinedVector<Number, 6>;

// One dimension for InferContext::Match: a size, kUnknown, or a variable that learns from the
// match.
struct DimPattern {
  DimPattern(int64_t size) : fixed(size) {}
  DimPattern(int64_t* learner) : variable(learner) {}

  int64_t fixed = kUnknown;
  int64_t* variable = nullptr;
};

// What an op's `infer` works with. Each output starts with the dtype that the definition implies,
// if it implies one, and no rank.
class InferContext {
 public:
  InferContext(const Node& node, std::span<const Operand> inputs, std::span<TypeSpec> outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {}

  const Node& node() const { return node_; }
  std::span<const Operand> operands() const { return inputs_; }
  std::span<TypeSpec> outputs() const { return outputs_; }
  AttributeView attributes() const { return node_.attributes.view(); }
  int64_t Int(std::string_view name, int64_t otherwise = 0) const;
  std::string_view String(std::string_view name) const;

  bool has(size_t i) const { return i < inputs_.size() && inputs_[i].type != nullptr; }
  bool ranked(size_t i) const { return has(i) && type(i).has_rank(); }
  const TypeSpec& type(size_t i) const { return *inputs_[i].type; }
  DType dtype(size_t i) const { return type(i).dtype(); }
  int rank(size_t i) const { return type(i).rank(); }
  const Dims& dims(size_t i) const { return type(i).dims(); }
  const Tensor* data(size_t i) const { return has(i) ? inputs_[i].data : nullptr; }
  // `w f32[8,3]`, for messages.
  std::string Show(size_t i) const;

  // The elements of an input, if it is there and at least their number is known.
  std::optional<Numbers> Elements(size_t i) const;
  // The same, if all are known.
  std::optional<Dims> Ints(size_t i) const;
  // The first element, which a check has shown to be the only one.
  Number Scalar(size_t i) const;
  // The shape that a vector holds. Refuses another rank, and negative elements.
  StatusOr<std::optional<Dims>> ShapeIn(size_t i) const;

  // These checks pass for an input that is left out or has no rank.
  Status Match(size_t i, std::initializer_list<DimPattern> pattern) const;
  Status MatchDims(size_t i, Dims& expected) const;  // `expected` learns from the match.
  Status CheckMinRank(size_t i, int least) const;
  Status CheckOneElement(size_t i) const;
  Status CheckBroadcastsTo(size_t i, DimSpan target) const;

  // These ignore an output that the node does not have.
  void SetType(size_t output, TypeSpec type) const;
  void SetDType(size_t output, int64_t dtype) const;
  void SetDims(size_t output, DimSpan dims) const;
  void SetDims(size_t output, std::initializer_list<int64_t> dims) const;
  void CopyShape(size_t output, size_t input) const;

 private:
  const Node& node_;
  std::span<const Operand> inputs_;
  std::span<TypeSpec> outputs_;
};

// Makes `dim` the more exact of two that must be equal. False if they cannot be.
bool Unify(int64_t& dim, int64_t other);
// NumPy's rule. Puts the result in `dims`.
Status Broadcast(Dims& dims, DimSpan other);
// An axis that may count from the end, as one that does not.
StatusOr<int> ResolveAxis(int64_t axis, int rank);
// The same for several, which must be distinct.
StatusOr<Dims> ResolveAxes(DimSpan axes, int rank);

// Sets `outputs`, one for each of the node's, for a node that AddNode has checked. Refuses, without
// naming the node, every shape and attribute that a kernel could not run on safely, and shapes past
// the limits. With all shapes and plan-time inputs known, every tensor output has a shape unless
// the op is kDataDependent or kControlFlow. For the latter it only reads the bodies' types. Fast:
// a plan calls it for every node.
Status InferNode(const Node& node, std::span<const Operand> inputs, std::span<TypeSpec> outputs);

// Infers every type again from those of the inputs and constants, in bodies too, following the
// elements of shape tensors where it can. A body's inputs get types that hold in every iteration.
// Errors name the node. With `number_unknowns`, each unknown dimension of an input or of a node's
// output gets a symbol of its own, so that later dimensions can be seen to be equal, and the values
// of shape tensors that turn out to be wholly known become constants.
Status InferTypes(Graph& graph, bool number_unknowns = false);

}  // namespace tenon::core

// Returns Invalid with the pieces of a message, unless `condition` holds.
#define TN_REQUIRE(condition, ...)                                \
  do {                                                            \
    if (!(condition)) [[unlikely]]                                \
      return ::tenon::core::MakeError(TN_INVALID, {__VA_ARGS__}); \
  } while (false)

#endif  // TENON_CORE_OPS_INFER_H_
