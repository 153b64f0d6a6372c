// Sums of powers that stay in range. A device may compute f32 in half precision, where a square
// overflows from 256 on, so decompositions divide by the largest element first.
//
// These work on the values named `v`, along the axes named `axes`, and their results keep those
// axes. Empty `axes` mean all axes if `all_by_default`, and otherwise none.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_SCALING_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_SCALING_H_

#include <string>
#include <string_view>

#include "core/ops/expansion.h"

namespace tenon::core {

// Names a number, in the dtype that the node's first input has once it is widened.
void NameReal(Expansion& e, std::string_view name, double value);

// Names `count`, the number of elements of `v` that meet in each element of `reduced`.
void NameCount(Expansion& e, std::string_view reduced);

// Names `excess`, by which `count` terms of at most 1 must be divided for their sum to fit half
// precision. Gives the text of that division, or nothing if the count is known to be small enough.
std::string DivisionByExcess(Expansion& e);

// Names `count` and `unit`, the largest magnitude. It is 1 where that is 0 or not finite.
void NameUnit(Expansion& e, bool all_by_default = false);

// Names `norm`, the p-norm.
void NameNorm(Expansion& e, int64_t p);

// Names `rms`, the root mean square, and `padded_rms`, which has `epsilon` added under the root.
void NameRootMeanSquare(Expansion& e, double epsilon);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_SCALING_H_
