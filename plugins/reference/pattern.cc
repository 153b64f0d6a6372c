#include "plugins/reference/pattern.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "plugins/reference/unicode.h"
#include "tenon/sdk/context.hpp"

namespace tenon::reference {
namespace {

using std::string_view_literals::operator""sv;

constexpr int64_t kMostRepeats = 1000;
constexpr int kDeepestGroup = 200;
constexpr size_t kLongestProgram = 1 << 20;
constexpr int64_t kUnbounded = -1;
constexpr std::u32string_view kWord = U"09AZaz__";

struct NamedRanges {
  std::u32string_view name;
  std::u32string_view bounds;
};
constexpr NamedRanges kPerlClasses[] = {{U"d", U"09"}, {U"s", U"\t\n\f\r  "}, {U"w", kWord}};
constexpr NamedRanges kPosixClasses[] = {
    {U"alnum:]", U"09AZaz"},
    {U"alpha:]", U"AZaz"},
    {U"ascii:]", U"\0\x7F"sv},
    {U"blank:]", U"\t\t  "},
    {U"cntrl:]", U"\0\x1F\x7F\x7F"sv},
    {U"digit:]", U"09"},
    {U"graph:]", U"!~"},
    {U"lower:]", U"az"},
    {U"print:]", U" ~"},
    {U"punct:]", U"!/:@[`{~"},
    {U"space:]", U"\t\r  "},
    {U"upper:]", U"AZ"},
    {U"word:]", kWord},
    {U"xdigit:]", U"09AFaf"},
};

bool InBounds(std::u32string_view bounds, char32_t c) {
  for (size_t i = 0; i < bounds.size(); i += 2) {
    if (c >= bounds[i] && c <= bounds[i + 1]) return true;
  }
  return false;
}

// '^' and '$' stand for the ends of a line.
bool Holds(int64_t assertion, std::u32string_view text, size_t at) {
  const bool word_before = at > 0 && InBounds(kWord, text[at - 1]);
  const bool word_after = at < text.size() && InBounds(kWord, text[at]);
  switch (assertion) {
    case 'A': return at == 0;
    case 'z': return at == text.size();
    case '^': return at == 0 || text[at - 1] == '\n';
    case '$': return at == text.size() || text[at] == '\n';
    default: return (word_before != word_after) == (assertion == 'b');
  }
}

}  // namespace

bool Pattern::Ranges::Contains(char32_t c) const {
  const bool other_case =
      any_case && (InBounds(bounds, ToLower(c)) || InBounds(bounds, ToUpper(c)));
  return (InBounds(bounds, c) || other_case) != negated;
}

bool Pattern::CharacterSet::Contains(char32_t c) const {
  const auto holds_it = [c](const Ranges& part) { return part.Contains(c); };
  return std::any_of(parts.begin(), parts.end(), holds_it) != negated;
}

class Pattern::Parser {
 public:
  Parser(std::u32string_view source, std::vector<CharacterSet>& sets)
      : rest_(source), sets_(sets) {}

  Program Whole() {
    Program program = Alternatives(0);
    if (!rest_.empty()) Fail("a ) has no (");
    return program;
  }

 private:
  struct Flags {
    bool any_case = false;
    bool lines = false;
    bool dot_takes_newline = false;
  };
  struct Repeats {
    int64_t least;
    int64_t most;
  };

  [[noreturn]] static void Fail(const std::string& why) {
    sdk::Invalid("the pattern is not a regular expression: " + why);
  }

  static void Append(Program& to, const Program& more) {
    if (to.size() + more.size() > kLongestProgram) Fail("it is too large");
    to.insert(to.end(), more.begin(), more.end());
  }

  bool Take(std::u32string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char32_t Next() {
    if (rest_.empty()) Fail("it ends too early");
    const char32_t c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  // At most `digits` of them. Nothing if there is none.
  std::optional<int64_t> Number(size_t base, int digits) {
    std::optional<int64_t> number;
    for (; digits > 0 && !rest_.empty(); --digits, rest_.remove_prefix(1)) {
      const size_t digit = U"0123456789abcdef"sv.find(ToLower(rest_.front()));
      if (digit >= base) break;
      number = number.value_or(0) * base + digit;
    }
    return number;
  }

  Program Alternatives(int depth) {
    if (depth > kDeepestGroup) Fail("its groups are nested too deeply");
    std::vector<Program> branches = {Sequence(depth)};
    while (Take(U"|")) branches.push_back(Sequence(depth));
    int64_t length = -2;
    for (const Program& branch : branches) length += std::ssize(branch) + 2;
    Program program;
    for (size_t i = 0; i + 1 < branches.size(); ++i) {
      program.push_back({Instruction::kFork, std::ssize(branches[i]) + 2});
      Append(program, branches[i]);
      program.push_back({Instruction::kJump, length - std::ssize(program)});
    }
    Append(program, branches.back());
    return program;
  }

  Program Sequence(int depth) {
    Program program;
    std::optional<Program> last;  // What a repetition would apply to.
    const auto push = [&](std::optional<Program> next) {
      if (last) Append(program, *last);
      last = std::move(next);
    };
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      if (const std::optional<Repeats> repeats = Repetition()) {
        if (!last) Fail("a repetition has nothing to repeat");
        Take(U"?");  // Laziness does not change whether all of a text matches.
        last = Repeated(*last, *repeats);
        push(std::nullopt);
      } else if (Take(U"\\Q")) {
        while (!rest_.empty() && !Take(U"\\E")) push(Literal(Next()));
      } else {
        push(Take(U"(") ? Group(depth) : Atom());
      }
    }
    push(std::nullopt);
    return program;
  }

  std::optional<Repeats> Repetition() {
    if (Take(U"*")) return Repeats{0, kUnbounded};
    if (Take(U"+")) return Repeats{1, kUnbounded};
    if (Take(U"?")) return Repeats{0, 1};
    const std::u32string_view start = rest_;
    if (const std::optional<int64_t> least = Take(U"{") ? Number(10, 9) : std::nullopt) {
      const int64_t most = Take(U",") ? Number(10, 9).value_or(kUnbounded) : *least;
      if (Take(U"}")) {
        if (std::max(*least, most) > kMostRepeats || (most != kUnbounded && most < *least)) {
          Fail("a repetition count is out of range");
        }
        return Repeats{*least, most};
      }
    }
    rest_ = start;  // A brace that starts no count stands for itself.
    return std::nullopt;
  }

  static Program Repeated(const Program& piece, Repeats repeats) {
    const int64_t length = std::ssize(piece);
    const int64_t copies =
        repeats.most == kUnbounded ? std::max<int64_t>(repeats.least, 1) : repeats.most;
    Program program;
    for (int64_t i = 0; i < copies; ++i) {
      if (i >= repeats.least) program.push_back({Instruction::kFork, length + 1});
      Append(program, piece);
    }
    if (repeats.most == kUnbounded) {
      if (repeats.least == 0) ++program.front().operand;  // Skipping the piece skips its loop.
      program.push_back({Instruction::kFork, -length});
    }
    return program;
  }

  // After the opening parenthesis. Nothing if it only sets flags.
  std::optional<Program> Group(int depth) {
    const Flags outer = flags_;
    if (Take(U"?P<") || Take(U"?<")) {
      do {
        if (!InBounds(kWord, Next())) Fail("a group has a bad name, or looks behind");
      } while (!Take(U">"));
    } else if (Take(U"?")) {
      bool on = true;
      for (char32_t c = Next(); c != ':'; c = Next()) {
        switch (c) {
          case ')': return std::nullopt;
          case '-': on = false; break;
          case 'i': flags_.any_case = on; break;
          case 'm': flags_.lines = on; break;
          case 's': flags_.dot_takes_newline = on; break;
          case 'U': break;
          default: Fail("a group has an unknown flag, or looks ahead");
        }
      }
    }
    Program program = Alternatives(depth + 1);
    if (!Take(U")")) Fail("a ( has no )");
    flags_ = outer;
    return program;
  }

  Program Atom() {
    if (Take(U"^")) return {{Instruction::kAssert, flags_.lines ? '^' : 'A'}};
    if (Take(U"$")) return {{Instruction::kAssert, flags_.lines ? '$' : 'z'}};
    for (const std::u32string_view escape : {U"\\A", U"\\z", U"\\b", U"\\B"}) {
      if (Take(escape)) return {{Instruction::kAssert, escape[1]}};
    }
    if (Take(U".")) return OneOf({{{flags_.dot_takes_newline ? U"" : U"\n\n"}}, true});
    if (Take(U"[")) return OneOf(Bracketed());
    if (std::optional<Ranges> ranges = PerlClass()) return OneOf({{*std::move(ranges)}});
    return Literal(Character());
  }

  Program OneOf(CharacterSet set) {
    sets_.push_back(std::move(set));
    return {{Instruction::kCharacter, std::ssize(sets_) - 1}};
  }

  Program Literal(char32_t c) { return OneOf({{{{c, c}, false, flags_.any_case}}}); }

  // After the opening bracket.
  CharacterSet Bracketed() {
    CharacterSet set;
    set.negated = Take(U"^");
    do {
      std::optional<Ranges> ranges = PerlClass();
      if (!ranges) ranges = PosixClass();
      if (!ranges) {
        const char32_t first = Character();
        const char32_t last = !rest_.starts_with(U"-]") && Take(U"-") ? Character() : first;
        if (last < first) Fail("a range of characters runs backwards");
        ranges = {{first, last}, false, flags_.any_case};
      }
      set.parts.push_back(*std::move(ranges));
    } while (!Take(U"]"));
    return set;
  }

  std::optional<Ranges> PerlClass() {
    for (const NamedRanges& row : kPerlClasses) {
      for (const char32_t letter : {row.name[0], ToUpper(row.name[0])}) {
        if (Take(std::u32string{'\\', letter})) {
          return Ranges{std::u32string(row.bounds), letter != row.name[0]};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Ranges> PosixClass() {
    if (rest_.find(U":]", 2) == std::u32string_view::npos || !Take(U"[:")) return std::nullopt;
    const bool negated = Take(U"^");
    for (const NamedRanges& row : kPosixClasses) {
      if (Take(row.name)) return Ranges{std::u32string(row.bounds), negated, flags_.any_case};
    }
    Fail("a class of characters has an unknown name");
  }

  // One character, which may be escaped.
  char32_t Character() {
    if (!Take(U"\\")) return Next();
    const bool octal = rest_.starts_with('0') ||
                       (rest_.size() > 1 && InBounds(U"17", rest_[0]) && InBounds(U"07", rest_[1]));
    if (octal) return *Number(8, 3);
    if (Take(U"x")) {
      const bool braced = Take(U"{");
      const size_t before = rest_.size();
      const std::optional<int64_t> code = Number(16, braced ? 8 : 2);
      if (!code || *code > 0x10FFFF || !(braced ? Take(U"}") : before - rest_.size() == 2)) {
        Fail("a \\x has no code point");
      }
      return *code;
    }
    const char32_t c = Next();
    if (const size_t at = U"aftnrv"sv.find(c); at != std::u32string_view::npos) {
      return U"\a\f\t\n\r\v"[at];
    }
    if (c == 'p' || c == 'P' || c == 'C') sdk::Decline("patterns cannot use \\p, \\P or \\C");
    if (c >= 0x80 || InBounds(U"09AZaz", c)) Fail("it has an unknown escape, or a back reference");
    return c;
  }

  std::u32string_view rest_;
  std::vector<CharacterSet>& sets_;
  Flags flags_;
};

Pattern::Pattern(std::string_view source) { program_ = Parser(DecodeUtf8(source), sets_).Whole(); }

bool Pattern::MatchesAll(std::string_view text) const {
  const std::u32string characters = DecodeUtf8(text);
  const int64_t accept = std::ssize(program_);
  // For each state, one more than the last place in the text at which it was reached.
  std::vector<size_t> reached(program_.size() + 1);
  std::vector<int64_t> states = {0};
  for (size_t at = 0; at <= characters.size() && !states.empty(); ++at) {
    std::vector<int64_t> next;
    while (!states.empty()) {
      const int64_t state = states.back();
      states.pop_back();
      if (std::exchange(reached[state], at + 1) == at + 1 || state == accept) continue;
      const auto [kind, operand] = program_[state];
      if (kind == Instruction::kFork || kind == Instruction::kJump)
        states.push_back(state + operand);
      if (kind == Instruction::kFork ||
          (kind == Instruction::kAssert && Holds(operand, characters, at))) {
        states.push_back(state + 1);
      }
      if (kind == Instruction::kCharacter && at < characters.size() &&
          sets_[operand].Contains(characters[at])) {
        next.push_back(state + 1);
      }
    }
    states = std::move(next);
  }
  return reached[accept] == characters.size() + 1;
}

}  // namespace tenon::reference
