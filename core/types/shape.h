// Dimensions. One that is negative is not known yet: TN_UNKNOWN says no more than that, and
// anything lower is a symbol, equal in every run to each other dimension with the same symbol. So
// copy a dimension to keep its identity, and do arithmetic only through these functions.
#ifndef TENON_CORE_TYPES_SHAPE_H_
#define TENON_CORE_TYPES_SHAPE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "core/base/status.h"

namespace tenon::core {

using Dims = absl::InlinedVector<int64_t, 6>;
using DimSpan = std::span<const int64_t>;

inline constexpr int64_t kUnknown = TN_UNKNOWN;

constexpr bool IsKnown(int64_t dim) { return dim >= 0; }
constexpr bool IsSymbol(int64_t dim) { return dim < kUnknown; }
bool AllKnown(DimSpan dims);

// The symbol of a named dimension. It lies far below those that NumberedSymbol gives.
int64_t NamedSymbol(std::string_view name);
constexpr int64_t NumberedSymbol(int64_t number) { return kUnknown - 1 - number; }

// These give kUnknown where they cannot tell, and saturate rather than overflow.
int64_t AddDims(int64_t a, int64_t b);
int64_t MulDims(int64_t a, int64_t b);
int64_t ProductOfDims(DimSpan dims);

// Refuses a rank or an element count past the limits.
Status CheckLimits(DimSpan dims);

// "[2,?,3]"
std::string DimsToString(DimSpan dims);

}  // namespace tenon::core

#endif  // TENON_CORE_TYPES_SHAPE_H_
