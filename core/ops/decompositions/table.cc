#include "core/ops/decompositions/table.h"

namespace tenon::core {

const DecompositionRow* FindDecomposition(std::string_view op) {
  static constexpr DecompositionRow kDropout = {"Dropout", 0,
                                                "y = x  mask = Expand(true, Shape(x))"};
  return op == kDropout.op ? &kDropout : nullptr;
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

}  // namespace tenon::core
