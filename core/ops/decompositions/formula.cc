#include "core/ops/decompositions/formula.h"

#include <algorithm>
#include <charconv>
#include <compare>
#include <limits>

#include "absl/strings/ascii.h"
#include "core/ops/decompositions/builtins.h"
#include "core/ops/text/signature.h"

namespace tenon::core {
namespace {

bool IsInName(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsNumber(const Fact& fact) {
  return std::holds_alternative<int64_t>(fact) || std::holds_alternative<double>(fact);
}

// Facts that are not both numbers are equal or unordered, so `unknown` is neither less nor more.
std::partial_ordering Compare(const Fact& a, const Fact& b) {
  if (a == b) return std::partial_ordering::equivalent;
  const auto* left = std::get_if<int64_t>(&a);
  const auto* right = std::get_if<int64_t>(&b);
  if (left != nullptr && right != nullptr) return *left <=> *right;
  return ToReal(a) <=> ToReal(b);
}

// `op` is one of + - * /. Integers give an integer, or `unknown` if there is none.
Fact Calculate(char op, const Fact& a, const Fact& b) {
  if (!IsNumber(a) || !IsNumber(b)) return {};
  if (std::holds_alternative<double>(a) || std::holds_alternative<double>(b)) {
    const double x = ToReal(a);
    const double y = ToReal(b);
    return op == '+' ? x + y : op == '-' ? x - y : op == '*' ? x * y : x / y;
  }
  const int64_t x = std::get<int64_t>(a);
  const int64_t y = std::get<int64_t>(b);
  if (op == '/') return y > 0 ? Fact(x / y) : Fact();
  int64_t result = 0;
  const bool overflows = op == '+'   ? __builtin_add_overflow(x, y, &result)
                         : op == '-' ? __builtin_sub_overflow(x, y, &result)
                                     : __builtin_mul_overflow(x, y, &result);
  return overflows ? Fact() : Fact(result);
}

Fact AttributeFact(AttributeView attributes, std::string_view name) {
  const tn_attribute* attribute = attributes.Find(name);
  switch (attribute == nullptr ? 0 : attribute->type) {
    case TN_ATTRIBUTE_INT: return attributes.Int(name);
    case TN_ATTRIBUTE_FLOAT: return double{attributes.Float(name)};
    case TN_ATTRIBUTE_STRING: return std::string(attributes.String(name));
    case TN_ATTRIBUTE_INTS: return Dims(attributes.Ints(name).begin(), attributes.Ints(name).end());
    default: return {};
  }
}

// Where the first of `text`'s arguments ends.
size_t FindComma(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',' && depth == 0) return i;
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
  }
  return text.size();
}

// Takes `ramp(size, trailing)` or `upright(vector, trailing)` from the front of `text`. Their first
// argument is graph text, so they cannot be built-in functions.
std::string TakeUpright(std::string_view& text, Interpreter& interpreter) {
  const bool ramp = text.starts_with("ramp");
  text.remove_prefix(text.find('(') + 1);
  const size_t comma = FindComma(text);
  std::string vector = FillIn(text.substr(0, comma), interpreter);
  if (ramp) vector = Cat("Range(0, ", vector, ", 1)");
  Formula formula(text.substr(comma), interpreter);
  formula.Expect(",");
  const auto trailing = interpreter.As<int64_t>(formula.Read());
  formula.Expect(")");
  text = formula.rest();
  if (trailing == 0) return Cat("(", vector, ")");
  return Cat("Unsqueeze(", vector, ", ", ListText(Span(1, trailing + 1)), ")");
}

}  // namespace

void Formula::Fail(std::string_view message) {
  interpreter_.Fail(message);
  rest_ = {};
}

bool Formula::Accept(std::string_view token) {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
  if (!rest_.starts_with(token)) return false;
  const std::string_view after = rest_.substr(token.size());
  if (!token.empty() && IsInName(token.back()) && !after.empty() && IsInName(after[0]))
    return false;
  rest_ = after;
  return true;
}

void Formula::Expect(std::string_view token) {
  if (!Accept(token)) Fail(Cat("expected '", token, "'"));
}

std::string_view Formula::ReadName() {
  const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, IsInName));
  rest_.remove_prefix(name.size());
  if (name.empty()) Fail("expected a name");
  return name;
}

std::vector<Fact> Formula::ReadItems(std::string_view closer) {
  std::vector<Fact> items;
  if (Accept(closer)) return items;
  do {
    items.push_back(Read());
  } while (Accept(","));
  Expect(closer);
  return items;
}

std::vector<Fact> Formula::ReadArguments() {
  Expect("(");
  return ReadItems(")");
}

Fact Formula::ReadToEnd() {
  Fact fact = Read();
  if (!rest_.empty()) Fail("expected the end of the line");
  return fact;
}

Fact Formula::Read() {
  Fact first = ReadOr();
  if (!Accept("if")) return first;
  const bool holds = IsTrue(ReadOr());
  Expect("else");
  Fact second = Read();
  return std::move(holds ? first : second);
}

Fact Formula::ReadOr() {
  Fact left = ReadAnd();
  while (Accept("or")) left = int64_t{IsTrue(ReadAnd()) || IsTrue(left)};
  return left;
}

Fact Formula::ReadAnd() {
  Fact left = ReadComparison();
  while (Accept("and")) left = int64_t{IsTrue(ReadComparison()) && IsTrue(left)};
  return left;
}

Fact Formula::ReadComparison() {
  if (Accept("not")) return int64_t{!IsTrue(ReadComparison())};
  Fact left = ReadSum();
  if (Accept("==")) return int64_t{std::is_eq(Compare(left, ReadSum()))};
  if (Accept("!=")) return int64_t{std::is_neq(Compare(left, ReadSum()))};
  if (Accept("<=")) return int64_t{std::is_lteq(Compare(left, ReadSum()))};
  if (Accept(">=")) return int64_t{std::is_gteq(Compare(left, ReadSum()))};
  if (Accept("<")) return int64_t{std::is_lt(Compare(left, ReadSum()))};
  if (Accept(">")) return int64_t{std::is_gt(Compare(left, ReadSum()))};
  if (!Accept("in")) return left;
  const StatusOr<DTypeSet> set = ParseDTypes(interpreter_.As<std::string>(ReadSum()));
  if (!set.ok()) Fail(MessageOf(set.status()));
  const auto* dtype = std::get_if<int64_t>(&left);
  return int64_t{set.ok() && dtype != nullptr && Contains(*set, static_cast<DType>(*dtype))};
}

Fact Formula::ReadSum() {
  Fact left = ReadProduct();
  for (;;) {
    const bool adds = Accept("+");
    if (!adds && !Accept("-")) return left;
    left = Calculate(adds ? '+' : '-', left, ReadProduct());
  }
}

Fact Formula::ReadProduct() {
  Fact left = ReadOperand();
  for (;;) {
    const bool multiplies = Accept("*");
    if (!multiplies && !Accept("/")) return left;
    left = Calculate(multiplies ? '*' : '/', left, ReadOperand());
  }
}

Fact Formula::ReadOperand() {
  if (Accept("-")) return Calculate('-', int64_t{0}, ReadOperand());
  Fact operand = ReadPrimary();
  if (!Accept("[")) return operand;
  const auto list = interpreter_.As<Dims>(operand);
  const auto index = interpreter_.As<int64_t>(Read());
  Expect("]");
  return index >= 0 && index < std::ssize(list) ? Fact(list[index]) : Fact();
}

Fact Formula::ReadPrimary() {
  if (Accept("@")) return AttributeFact(interpreter_.node().attributes(), ReadName());
  if (Accept("(")) {
    Fact inner = Read();
    Expect(")");
    return inner;
  }
  if (Accept("[")) {
    Dims list;
    for (const Fact& item : ReadItems("]")) {
      const Dims* part = std::get_if<Dims>(&item);
      if (part != nullptr) list.insert(list.end(), part->begin(), part->end());
      if (part == nullptr) list.push_back(interpreter_.As<int64_t>(item));
    }
    return list;
  }
  if (Accept("\"")) {
    std::string text(rest_.substr(0, rest_.find('"')));
    rest_.remove_prefix(text.size());
    Expect("\"");
    return text;
  }
  if (!rest_.empty() && absl::ascii_isdigit(rest_[0])) return ReadNumber();
  const std::string_view name = ReadName();
  return rest_.starts_with('(') ? CallBuiltin(name, ReadArguments(), interpreter_) : Lookup(name);
}

Fact Formula::ReadNumber() {
  const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789."));
  rest_.remove_prefix(digits.size());
  if (const std::optional<int64_t> whole = ParseInt(digits)) return *whole;
  double real = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, real).ptr != end) Fail("the number is malformed");
  return real;
}

Fact Formula::Lookup(std::string_view name) {
  if (const Fact* variable = interpreter_.Find(name)) return *variable;
  if (name == "unknown") return {};
  if (name == "true" || name == "false") return int64_t{name == "true"};
  const OpDef& op = *interpreter_.node().node().op;
  for (const auto* parameters : {&op.inputs, &op.outputs}) {
    for (const Parameter& parameter : *parameters) {
      if (parameter.name == name) return parameter.name;
    }
  }
  const DType dtype = DTypeFromName(name);
  if (dtype == 0) Fail(Cat(Quoted(name), " is not defined"));
  return int64_t{dtype};
}

bool IsTrue(const Fact& fact) {
  const auto* number = std::get_if<int64_t>(&fact);
  return number != nullptr && *number != 0;
}

double ToReal(const Fact& fact) {
  if (const auto* whole = std::get_if<int64_t>(&fact)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&fact);
  return real != nullptr ? *real : std::numeric_limits<double>::quiet_NaN();
}

std::string ListText(DimSpan numbers) { return Cat("[", Join(numbers, ","), "]"); }

std::string FillIn(std::string_view text, Interpreter& interpreter) {
  std::string filled;
  for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    filled += text.substr(0, at);
    text.remove_prefix(at + 1);
    if (text.starts_with("ramp(") || text.starts_with("upright(")) {
      filled += TakeUpright(text, interpreter);
      continue;
    }
    Formula formula(text, interpreter);
    const Fact fact = formula.ReadPrimary();
    text = formula.rest();
    if (const auto* whole = std::get_if<int64_t>(&fact)) {
      filled += Cat(*whole);
    } else if (const auto* list = std::get_if<Dims>(&fact)) {
      filled += ListText(*list);
    } else {
      filled += interpreter.As<std::string>(fact);
    }
  }
  return filled += text;
}

}  // namespace tenon::core
