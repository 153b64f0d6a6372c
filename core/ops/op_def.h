// The definition of an op: the only source for checking, type inference, decomposition, the op
// list in the docs, the builders and conformance.
#ifndef TENON_CORE_OPS_OP_DEF_H_
#define TENON_CORE_OPS_OP_DEF_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/graph/graph.h"

namespace tenon::core {

class InferContext;  // infer.h
class Expansion;     // What a decomposition is written against.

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
};

struct OpDef {
  std::string name;  // "Conv", or "domain.Name" outside ONNX's default domain.
  uint32_t version = 1;
  uint32_t traits = 0;
  // Bit i: the data of input i decides a shape, so it is known before `prepare`.
  uint32_t plan_time_inputs = 0;
  std::function<Status(InferContext&)> infer;
  std::function<Status(Expansion&)> decompose;  // Null if there is none.

  bool Is(uint32_t any_of_traits) const { return (traits & any_of_traits) != 0; }
  bool IsPlanTime(size_t input) const { return input < 32 && (plan_time_inputs >> input & 1) != 0; }
};

// `Conv "stem/conv"`, for messages. A node without a name is known by its first output's.
std::string Describe(const Graph& graph, const Node& node);

// The dtype that claims are matched against: the first input's, or for a few ops another's.
DType MainDType(const Graph& graph, const Node& node);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_OP_DEF_H_
