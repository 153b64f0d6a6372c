// Regular expressions in RE2's syntax, as RegexFullMatch asks. Matching takes time in proportion to
// the text times the pattern and no stack, which std::regex does not promise.
//
// RE2 itself is not used, for two costs that were measured with Debian 12's RE2 20220601:
//  - Its static library cannot go into a plugin, not being position-independent, and the symbols of
//    its shared one have no versions. In an application that linked RE2 2025.11.05, ten of them
//    bound to the application's copy, and the first match crashed.
//  - It does not expect to run out of memory. Of the 153 allocations in one small match, failing
//    102 leaked memory and failing 8 printed to stderr.
#ifndef TENON_PLUGINS_REFERENCE_PATTERN_H_
#define TENON_PLUGINS_REFERENCE_PATTERN_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::reference {

class Pattern {
 public:
  // Throws sdk::Error: TN_INVALID for bad syntax, and TN_UNSUPPORTED for \p, \P and \C.
  explicit Pattern(std::string_view source);

  bool MatchesAll(std::string_view text) const;

 private:
  class Parser;

  // Pairs of a first and a last code point.
  struct Ranges {
    std::u32string bounds;
    bool negated = false;
    bool any_case = false;

    bool Contains(char32_t c) const;
  };
  // The union of its parts, or all else.
  struct CharacterSet {
    std::vector<Ranges> parts;
    bool negated = false;

    bool Contains(char32_t c) const;
  };
  // A state of a Thompson automaton. Jumps are relative, so that pieces can be copied.
  struct Instruction {
    enum Kind {
      kCharacter,  // Consumes one that is in set `operand`.
      kAssert,     // Goes on if the assertion holds whose escape letter is `operand`.
      kFork,       // Goes on, and also jumps by `operand`.
      kJump,
    } kind;
    int64_t operand;
  };
  using Program = std::vector<Instruction>;

  std::vector<CharacterSet> sets_;
  Program program_;
};

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_PATTERN_H_
