// The definition of an op: the only source for checking, type inference, decomposition, the op
// list in the docs, the builders and conformance. The standard ops are written as rows, which
// standard/table.h describes, and registry.h looks an op up by name.
#ifndef TENON_CORE_OPS_OP_DEF_H_
#define TENON_CORE_OPS_OP_DEF_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/graph/graph.h"

namespace tenon::core {

class InferContext;  // infer.h
class Expansion;     // decompositions/expansion.h

enum OpTrait : uint32_t {
  // Reshape, Flatten, Squeeze, Unsqueeze, Identity: the host renames the first input's bytes.
  kAlias = 1 << 0,
  // Shape, Size: the result follows from the input's type, and the host works it out.
  kShapeOnly = 1 << 1,
  // The shape of an output may be unknown even with all input shapes and plan-time inputs known:
  // NonZero, Unique, Compress, SequenceAt, ... Its kernel calls `allocate_output`.
  kDataDependent = 1 << 2,
  // If, Loop, Scan, SequenceMap: the host runs the bodies.
  kControlFlow = 1 << 3,
  // Never folded, merged or offered to a device: always decomposed, which may read
  // Graph::random_state. ONNX's random ops, and Dropout.
  kStateful = 1 << 4,
  // One of the few that a device needs for the rest to follow by decomposition.
  kPrimitive = 1 << 5,
  // It is an op library's: decomposed before the graph is optimised, unless a device claims it.
  kFromLibrary = 1 << 6,
};

// An input or output of an op.
struct Parameter {
  std::string name;
  int variable = 0;  // Into OpDef::variables. Parameters with the same one have the same dtype.
  uint32_t kinds = 1 << TN_KIND_TENSOR;  // A bit for each kind of value that it may be.
  bool optional = false;
  bool variadic = false;  // It stands for all the rest: one or more or, if optional, any number.
  std::optional<TypeSpec> type;  // What a plugin's definition declares.
  // Of an output: the input that has its dtype or, failing that, its only dtype.
  int dtype_input = -1;
  DType dtype = 0;
};

struct AttributeDef {
  std::string name;
  int32_t type = 0;  // TN_ATTRIBUTE_...
  bool required = false;
  std::vector<std::string> choices;  // Empty if any text will do.
};

// The graph text that stands for one node. See tn_op::decompose.
using DecompositionWriter = std::function<StatusOr<std::string>(const InferContext&)>;

struct OpDef {
  std::string name;  // "Conv", or "domain.Name" outside ONNX's default domain.
  uint32_t version = 1;
  // The version before, which only plugins' claims use. Null for the first, and for a plugin's op.
  const OpDef* previous = nullptr;
  // Where ONNX corrected the op's meaning: what the version before gets wrong in this node, or
  // nothing if the two agree on it. Null if they always do.
  std::string_view (*erratum)(const Graph&, const Node&) = nullptr;
  uint32_t traits = 0;
  // Bit i: the data of input i decides a shape, so it is known before `prepare`.
  uint32_t plan_time_inputs = 0;
  std::function<Status(InferContext&)> infer;
  std::function<Status(Expansion&)> decompose;  // Null if there is none.

  std::string doc;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<DTypeSet> variables;
  int main_input = 0;  // The input that has the main dtype, or -1 for the first output.
  std::vector<AttributeDef> attributes;
  Attributes defaults;
  std::vector<std::string> parts;  // See PartsOf.

  // Of an op that a plugin defines. See CustomOp.
  std::string plugin;
  std::string definition;
  DecompositionWriter write_decomposition;
  std::vector<std::pair<std::string, std::string>> examples;

  // The parameter that a node's input or output `i` stands for.
  const Parameter& input(size_t i) const { return i < inputs.size() ? inputs[i] : inputs.back(); }
  const Parameter& output(size_t i) const {
    return i < outputs.size() ? outputs[i] : outputs.back();
  }
  // This definition or an earlier one. Null if there is none with that number.
  const OpDef* FindVersion(uint32_t number) const;
  // Fails with the names of those that it has.
  StatusOr<const AttributeDef*> FindAttribute(std::string_view attribute) const;
  size_t num_bodies() const { return !Is(kControlFlow) ? 0 : name == "If" ? 2 : 1; }
  bool Is(uint32_t any_of_traits) const { return (traits & any_of_traits) != 0; }
  bool IsPlanTime(size_t input) const { return input < 32 && (plan_time_inputs >> input & 1) != 0; }
};

// `Conv "stem/conv"`, for messages. A node without a name is known by its first output's.
std::string Describe(const Graph& graph, const Node& node);

// The dtype that claims are matched against: the first input's, or for a few ops another's.
DType MainDType(const Graph& graph, const Node& node);

std::vector<std::string_view> DTypeNames(DTypeSet dtypes);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_OP_DEF_H_
