// The .graph files that hold the decompositions of standard ops (docs/decompositions.md), as the
// build embeds them in the library. This splits them into blocks and lines; interpreter.h runs
// those.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_SOURCE_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_SOURCE_H_

#include <span>
#include <string_view>

namespace tenon::core {

struct SourceLine {
  std::string_view file;
  int number = 0;
  int indent = 0;
  std::string_view keyword;          // "op", "if", "let", ... Empty in a statement of graph text.
  std::string_view text;             // What follows the keyword, with the lines that continue it.
  std::span<const SourceLine> body;  // All lines indented under it, at any depth.

  // The line after this one's body.
  const SourceLine* next() const { return this + 1 + body.size(); }
};

// The line that opens the decomposition of an op, or a step. Null if there is none.
const SourceLine* FindOpBlock(std::string_view op);
const SourceLine* FindStepBlock(std::string_view step);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_SOURCE_H_
