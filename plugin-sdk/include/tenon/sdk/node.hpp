// Views of the host's values, nodes and subgraphs. They are valid during one callback.
#ifndef TENON_SDK_NODE_HPP_
#define TENON_SDK_NODE_HPP_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/attributes.hpp"
#include "tenon/elements.hpp"
#include "tenon/sdk/context.hpp"

namespace tenon::sdk {

class Node;

// May be absent, as an optional input that was left out is: test it before any other use.
class Value {
 public:
  Value() = default;
  Value(tn_context* context, const tn_value* value) : context_(context), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Value& other) const { return value_ == other.value_; }
  const tn_value* raw() const { return value_; }

  std::string_view name() const { return value_->name; }
  uint32_t index() const { return value_->index; }
  int32_t kind() const { return value_->kind; }
  DType dtype() const { return value_->dtype; }
  int rank() const { return value_->rank; }
  uint64_t layout() const { return value_->layout; }
  Dims dims() const { return {value_->dims, static_cast<size_t>(std::max(rank(), 0))}; }
  // At the largest shapes that the application stated. Without those, the same as dims().
  Dims max_dims() const {
    return value_->max_dims != nullptr ? Dims(value_->max_dims, dims().size()) : dims();
  }
  // A negative axis counts from the end. TN_UNKNOWN if there is no such axis.
  int64_t dim(int64_t axis) const {
    const int64_t at = axis < 0 ? axis + rank() : axis;
    return at >= 0 && at < rank() ? value_->dims[at] : int64_t{TN_UNKNOWN};
  }
  bool has_shape() const {
    return rank() >= 0 && std::all_of(dims().begin(), dims().end(), [](auto d) { return d >= 0; });
  }
  // TN_UNKNOWN unless has_shape().
  int64_t count() const { return has_shape() ? ElementCount(dims()) : int64_t{TN_UNKNOWN}; }
  uint64_t bytes() const { return has_shape() ? ByteSize(dtype(), count()) : 0; }

  bool is_constant() const { return (value_->flags & TN_VALUE_CONSTANT) != 0; }
  bool is_plan_time() const { return (value_->flags & TN_VALUE_PLAN_TIME) != 0; }
  bool is_output() const { return (value_->flags & TN_VALUE_OUTPUT) != 0; }

  // Null if the data is not known yet.
  template <typename T = void>
  const T* Read() const {
    return static_cast<const T*>(context_->host->read_value(context_, value_));
  }
  // The elements, converted. These decline the node if the data is not known yet.
  std::vector<int64_t> ReadInts() const { return ReadAs<int64_t>(LoadInt); }
  std::vector<double> ReadDoubles() const { return ReadAs<double>(LoadDouble); }
  // The number, if this is known and has one element.
  std::optional<double> ReadScalar() const {
    const void* data = value_ != nullptr && count() == 1 ? Read() : nullptr;
    return data != nullptr ? std::optional(LoadDouble(dtype(), data, 0)) : std::nullopt;
  }

  Node producer() const;
  std::vector<Node> consumers() const;
  // The one node that reads this, once. Absent if anything else needs the value.
  Node sole_consumer() const;

 private:
  template <typename T>
  std::vector<T> ReadAs(T (*load)(DType, const void*, int64_t)) const {
    const void* data = Read();
    if (data == nullptr) Decline('"' + std::string(name()) + "\" is not known before the run");
    std::vector<T> result(static_cast<size_t>(count()));
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = load(dtype(), data, static_cast<int64_t>(i));
    return result;
  }

  tn_context* context_ = nullptr;
  const tn_value* value_ = nullptr;
};

namespace internal {
template <typename View, typename Raw>
std::vector<View> Views(tn_context* context, const Raw* const* items, uint64_t count) {
  std::vector<View> result;
  result.reserve(count);
  for (uint64_t i = 0; i < count; ++i) result.emplace_back(context, items[i]);
  return result;
}
}  // namespace internal

// How an input or output of a quantised node stands for real numbers: see tn_quantization. Absent
// where that is not quantised.
class Quantization {
 public:
  Quantization() = default;
  Quantization(tn_context* context, const tn_quantization* quantization)
      : context_(context), quantization_(quantization) {}

  explicit operator bool() const { return quantization_ != nullptr; }
  const tn_quantization* raw() const { return quantization_; }

  int axis() const { return quantization_->axis; }
  int64_t block_size() const { return quantization_->block_size; }
  int32_t min() const { return quantization_->min; }
  int32_t max() const { return quantization_->max; }
  // The tensors, as for the sources of a stored weight. Zero points that are all 0 are absent.
  Value scales() const { return {context_, quantization_->scale}; }
  Value zero_points() const { return {context_, quantization_->zero_point}; }

  // Those of a channel or block. Where the tensor has just one, `index` does not matter.
  float scale(int64_t index = 0) const { return static_cast<float>(Element(scales(), index)); }
  int32_t zero_point(int64_t index = 0) const {
    return zero_points() ? static_cast<int32_t>(Element(zero_points(), index)) : 0;
  }

 private:
  double Element(const Value& value, int64_t index) const {
    return LoadDouble(value.dtype(), value.Read(), axis() < 0 ? 0 : index);
  }

  tn_context* context_ = nullptr;
  const tn_quantization* quantization_ = nullptr;
};

class Subgraph {
 public:
  Subgraph(tn_context* context, const tn_subgraph* graph) : context_(context), graph_(graph) {}

  const tn_subgraph* raw() const { return graph_; }
  std::vector<Node> nodes() const;
  std::vector<Value> values() const { return Values(graph_->values, graph_->num_values); }
  std::vector<Value> inputs() const { return Values(graph_->inputs, graph_->num_inputs); }
  std::vector<Value> outputs() const { return Values(graph_->outputs, graph_->num_outputs); }

 private:
  std::vector<Value> Values(const tn_value* const* values, uint32_t count) const {
    return internal::Views<Value>(context_, values, count);
  }

  tn_context* context_;
  const tn_subgraph* graph_;
};

// May be absent: then op() is empty, and it has no inputs or outputs.
class Node {
 public:
  Node() = default;
  Node(tn_context* context, const tn_node* node) : context_(context), node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Node& other) const { return node_ == other.node_; }
  const tn_node* raw() const { return node_; }
  Context context() const { return Context(context_); }

  std::string_view op() const { return node_ != nullptr ? node_->op : ""; }
  std::string_view name() const { return node_->name; }
  uint32_t index() const { return node_->index; }
  bool is_alias() const { return node_ != nullptr && (node_->flags & TN_NODE_ALIAS) != 0; }
  bool may_round_input() const {
    return node_ != nullptr && (node_->flags & TN_NODE_MAY_ROUND_INPUT) != 0;
  }

  size_t num_inputs() const { return node_ != nullptr ? node_->num_inputs : 0; }
  size_t num_outputs() const { return node_ != nullptr ? node_->num_outputs : 0; }
  Value input(size_t i) const { return {context_, i < num_inputs() ? node_->inputs[i] : nullptr}; }
  Value output(size_t i = 0) const {
    return {context_, i < num_outputs() ? node_->outputs[i] : nullptr};
  }
  std::vector<Value> inputs() const {
    return internal::Views<Value>(context_, node_->inputs, node_->num_inputs);
  }
  std::vector<Value> outputs() const {
    return internal::Views<Value>(context_, node_->outputs, node_->num_outputs);
  }
  AttributeView attributes() const { return {node_->attributes, node_->num_attributes}; }
  // Whether the op is one of `tenon.Quantized...`.
  bool is_quantized() const {
    return node_ != nullptr && TN_HAS(tn_node, node_, output_quantization) &&
           node_->output_quantization != nullptr;
  }
  Quantization input_quantization(size_t i) const {
    return {context_, is_quantized() && i < num_inputs() ? node_->input_quantization[i] : nullptr};
  }
  Quantization output_quantization(size_t i = 0) const {
    return {context_,
            is_quantized() && i < num_outputs() ? node_->output_quantization[i] : nullptr};
  }
  // Only of a fused node.
  Subgraph body() const { return {context_, node_->body}; }

 private:
  tn_context* context_ = nullptr;
  const tn_node* node_ = nullptr;
};

inline Node Value::producer() const {
  return {context_, value_ != nullptr ? value_->producer : nullptr};
}
inline std::vector<Node> Value::consumers() const {
  return internal::Views<Node>(context_, value_->consumers, value_->num_consumers);
}
inline Node Value::sole_consumer() const {
  const bool sole = value_ != nullptr && value_->num_consumers == 1 && !is_output();
  return {context_, sole ? value_->consumers[0] : nullptr};
}
inline std::vector<Node> Subgraph::nodes() const {
  return internal::Views<Node>(context_, graph_->nodes, graph_->num_nodes);
}

// Declines the node unless each input and output is a tensor with one of these dtypes.
inline void RequireDTypes(const Node& node, DTypeSet dtypes) {
  for (const std::vector<Value>& values : {node.inputs(), node.outputs()}) {
    for (const Value& value : values) {
      if (!value || (value.kind() == TN_KIND_TENSOR && Contains(dtypes, value.dtype()))) continue;
      Decline('"' + std::string(value.name()) + "\" is " + std::string(DTypeName(value.dtype())) +
              ", which this kernel does not have");
    }
  }
}

}  // namespace tenon::sdk

#endif  // TENON_SDK_NODE_HPP_
