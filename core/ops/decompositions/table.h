// The decompositions of standard ops, as rows.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_TABLE_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_TABLE_H_

#include <span>
#include <string_view>

#include "core/ops/expansion.h"

namespace tenon::core {

enum DecompositionFlag : uint32_t {
  kWiden = 1 << 0,   // See Expansion::Widen.
  kRanked = 1 << 1,  // It needs the rank of every input.
};

struct DecompositionRow {
  std::string_view op;
  uint32_t flags;
  // Statements. They run after `function`, which can thus prepare names for them.
  std::string_view text;
  Status (*function)(Expansion&) = nullptr;
  // See PartsOf; names with spaces between. Empty means the ops that `text` calls.
  std::string_view parts = {};
};

std::span<const DecompositionRow> ElementwiseDecompositions();
std::span<const DecompositionRow> MovementDecompositions();
std::span<const DecompositionRow> ReductionDecompositions();
std::span<const DecompositionRow> ConvolutionDecompositions();
std::span<const DecompositionRow> MatrixDecompositions();
std::span<const DecompositionRow> SamplingDecompositions();
std::span<const DecompositionRow> RandomDecompositions();

// Null if the op has none.
const DecompositionRow* FindDecomposition(std::string_view op);
Status RunDecomposition(const DecompositionRow& row, Expansion& e);

// What follows is for writing decompositions.

// `begin`, `begin` + 1, ... short of `end`.
Dims Span(int64_t begin, int64_t end);
// The node's attribute `axis`, from the front of its first input.
int AxisOf(const InferContext& c);
// The text of a vector with `trailing` axes of size 1 after it, so that it broadcasts along the
// axis that many from the end.
std::string Upright(std::string_view vector, int64_t trailing);
// The same for the i64 vector 0, 1, ... of `size` elements.
std::string Ramp(std::string_view size, int64_t trailing = 0);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_TABLE_H_
