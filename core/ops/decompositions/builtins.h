// The functions that a decomposition's formulas may call, and the few steps that are written in C++
// because graph text cannot say them. docs/decompositions.md lists them.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_BUILTINS_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_BUILTINS_H_

#include <span>
#include <string_view>

#include "core/ops/decompositions/interpreter.h"

namespace tenon::core {

// A step gives `unknown`.
Fact CallBuiltin(std::string_view name, std::span<const Fact> arguments, Interpreter& interpreter);

// `begin`, `begin` + 1, ... short of `end`.
Dims Span(int64_t begin, int64_t end);

// Gives `y` from the inputs of an Einsum, through the einsum_ steps of standard/matrix.graph.
void FollowEquation(Interpreter& interpreter);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_BUILTINS_H_
