#include "core/ops/decompositions/table.h"

namespace tenon::core {

const DecompositionRow* FindDecomposition(std::string_view op) {
  for (const auto family : {ElementwiseDecompositions, MovementDecompositions,
                            ReductionDecompositions, ConvolutionDecompositions,
                            MatrixDecompositions, SamplingDecompositions, RandomDecompositions}) {
    for (const DecompositionRow& row : family()) {
      if (row.op == op) return &row;
    }
  }
  return nullptr;
}

Status RunDecomposition(const DecompositionRow& row, Expansion& e) {
  const InferContext& c = e.context();
  for (size_t i = 0; (row.flags & kRanked) != 0 && i < c.operands().size(); ++i) {
    TN_REQUIRE(!c.has(i) || c.ranked(i), "the rank of ", c.Show(i), " is not known");
  }
  if ((row.flags & kWiden) != 0) e.Widen();
  if (row.function != nullptr) TN_RETURN_IF_ERROR(row.function(e));
  e.Run(row.text);
  return Ok();
}

Dims Span(int64_t begin, int64_t end) {
  Dims numbers;
  for (int64_t i = begin; i < end; ++i) numbers.push_back(i);
  return numbers;
}

int AxisOf(const InferContext& c) {
  const int64_t axis = c.Int("axis");
  return static_cast<int>(axis < 0 ? axis + c.rank(0) : axis);
}

std::string Upright(std::string_view vector, int64_t trailing) {
  if (trailing == 0) return Cat("(", vector, ")");
  return Cat("Unsqueeze(", vector, ", ", List(Span(1, trailing + 1)), ")");
}

std::string Ramp(std::string_view size, int64_t trailing) {
  return Upright(Cat("Range(0, ", size, ", 1)"), trailing);
}

}  // namespace tenon::core
