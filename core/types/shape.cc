#include "core/types/shape.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "core/base/limits.h"

namespace tenon::core {

bool AllKnown(DimSpan dims) { return std::ranges::all_of(dims, IsKnown); }

int64_t NamedSymbol(std::string_view name) {
  const uint64_t hash = std::hash<std::string_view>()(name);
  return -static_cast<int64_t>(hash >> 3 | uint64_t{1} << 61);
}

int64_t AddDims(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  if (!IsKnown(a) || !IsKnown(b)) return kUnknown;
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

int64_t MulDims(int64_t a, int64_t b) {
  if (a == 0 || b == 0 || a == 1 || b == 1) return a * b;
  if (!IsKnown(a) || !IsKnown(b)) return kUnknown;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

int64_t ProductOfDims(DimSpan dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) product = MulDims(product, dim);
  return product;
}

Status CheckLimits(DimSpan dims) {
  if (dims.size() > kMaxRank)
    return Invalid("rank ", dims.size(), " is past the limit of ", kMaxRank);
  // Zeros are passed over, so that no part of an empty tensor's shape overflows either.
  int64_t count = 1;
  for (const int64_t dim : dims) count = MulDims(count, std::max<int64_t>(dim, 1));
  if (count > kMaxElements) {
    return Invalid("shape ", DimsToString(dims), " is past the limit of 2^48 elements");
  }
  return Ok();
}

std::string DimsToString(DimSpan dims) {
  std::vector<std::string> parts;
  for (const int64_t dim : dims) parts.push_back(IsKnown(dim) ? Cat(dim) : "?");
  return Cat("[", Join(parts, ","), "]");
}

}  // namespace tenon::core
