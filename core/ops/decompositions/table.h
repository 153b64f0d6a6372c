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

// Null if the op has none.
const DecompositionRow* FindDecomposition(std::string_view op);
Status RunDecomposition(const DecompositionRow& row, Expansion& e);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_TABLE_H_
