// How the values of If, Loop, Scan and SequenceMap relate to those of their bodies.
#ifndef TENON_CORE_OPS_STANDARD_CONTROL_FLOW_H_
#define TENON_CORE_OPS_STANDARD_CONTROL_FLOW_H_

#include <vector>

#include "core/ops/infer.h"

namespace tenon::core {

// The values that one iteration hands to the next. They are the node's first outputs.
struct Carried {
  size_t count = 0;
  size_t body_input = 0;  // Where the first is among the body's inputs.
  size_t body_output = 0;
};
Carried CarriedValues(const Node& node);

// The type that holds both a carried value and what the body makes of it. A body may give back the
// element of an optional.
StatusOr<TypeSpec> CarriedType(const TypeSpec& given, const TypeSpec& returned);

// The types of a body's inputs, captures too, in the first iteration.
StatusOr<std::vector<TypeSpec>> BodyInputTypes(const Node& node, std::span<const Operand> inputs);

// How many outputs the node has, going by its first body.
size_t OutputCountOfBodies(const Node& node);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_STANDARD_CONTROL_FLOW_H_
