#include "core/ops/text/graph_text.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "absl/strings/ascii.h"
#include "core/ops/text/literal.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

constexpr int kMaxDepth = 200;  // Bounds the recursion of everything that walks an Expression.

bool IsLetter(char c) { return absl::ascii_isalpha(c) || c == '_'; }

// Keeps the first error, and from then on sees the end of the text.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  template <typename T>
  StatusOr<T> Finish(T result) {
    if (Peek() != 0 || at_ < text_.size()) Fail("expected the end of the text");
    if (!status_.ok()) return status_;
    return result;
  }

  Function ReadFunction() {
    Function function;
    if (Accept("<")) {
      for (bool first = true; NextItem(">", first);) ReadDeclaration(function);
    }
    function.inputs = ReadParameters();
    Expect("=>");
    function.outputs = ReadParameters();
    function.has_body = Accept("{");
    if (function.has_body) {
      function.statements = ReadStatements();
      Expect("}");
    }
    return function;
  }

  std::vector<Statement> ReadStatements() {
    std::vector<Statement> statements;
    while (IsLetter(Peek())) {
      Statement& statement = statements.emplace_back();
      do {
        statement.targets.push_back(ReadName());
      } while (Accept(","));
      Expect("=");
      statement.value = ReadExpression();
      Accept(";");
    }
    return statements;
  }

 private:
  void Fail(std::string_view message) {
    if (status_.ok()) status_ = Invalid(PlaceIn(text_, at_), ": ", message);
    at_ = text_.size();
  }

  template <typename T>
  T Take(StatusOr<T> result) {
    if (result.ok()) return *std::move(result);
    Fail(MessageOf(result.status()));
    return {};
  }

  char CharAt(size_t at) const { return at < text_.size() ? text_[at] : '\0'; }

  // The next character that is not white space or in a comment.
  char Peek() {
    for (;;) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
      if (CharAt(at_) != '#') return CharAt(at_);
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
  }

  bool Accept(std::string_view token) {
    if (Peek() != token[0] || !text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail(Cat("expected '", token, "'"));
  }

  // Whether a list has another item. Takes the comma before it, or the closer.
  bool NextItem(std::string_view closer, bool& first) {
    if (Accept(closer)) return false;
    if (!first && !Accept(",")) Fail(Cat("expected ',' or '", closer, "'"));
    first = false;
    return status_.ok();
  }

  std::string_view PeekName(std::string_view more_characters = "") {
    if (!IsLetter(Peek())) return {};
    size_t end = at_;
    while (IsLetter(CharAt(end)) || absl::ascii_isdigit(CharAt(end)) ||
           (CharAt(end) == '.' && IsLetter(CharAt(end + 1))) ||
           more_characters.find(CharAt(end)) != std::string_view::npos) {
      ++end;
    }
    return text_.substr(at_, end - at_);
  }

  std::string ReadName(std::string_view more_characters = "") {
    const std::string_view name = PeekName(more_characters);
    at_ += name.size();
    if (name.empty()) Fail("expected a name");
    return std::string(name);
  }

  TypeSpec ReadType() {
    std::string_view rest = text_.substr(at_);
    TypeSpec type = Take(TypeSpec::ParsePrefix(rest));
    if (status_.ok()) at_ = text_.size() - rest.size();
    return type;
  }

  std::string ReadString() {
    Expect("\"");
    std::string text;
    while (at_ < text_.size() && text_[at_] != '"') {
      const bool escaped = text_[at_] == '\\';
      const char c = CharAt(escaped ? ++at_ : at_);
      text += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
      at_ = std::min(at_ + 1, text_.size());
    }
    Expect("\"");
    return text;
  }

  void ReadDeclaration(Function& function) {
    AttributeDef& attribute = function.attributes.emplace_back();
    attribute.type = AttributeTypeFromName(PeekName());
    if (attribute.type == 0) Fail("expected float, int, string, tensor, floats, ints or strings");
    ReadName();
    attribute.name = ReadName();
    const bool has_default = Accept("=");
    attribute.required = !has_default && !Accept("?");
    const size_t start = at_;
    if (has_default) {
      const Expression value = ReadAttributeValue();
      if (!value.tensor) return Fail("a default must be a literal");
      const Status set = SetAttribute(function.defaults, attribute, value.tensor);
      if (!set.ok()) return Fail(MessageOf(set));
    }
    if (attribute.type == TN_ATTRIBUTE_STRING && (has_default ? Peek() == '|' : Accept(":"))) {
      if (has_default) at_ = start;  // The default is the first choice.
      do {
        attribute.choices.push_back(ReadString());
      } while (Accept("|"));
    }
  }

  std::vector<ParameterText> ReadParameters() {
    std::vector<ParameterText> parameters;
    Expect("(");
    for (bool first = true; NextItem(")", first);) {
      ParameterText& parameter = parameters.emplace_back();
      const size_t length = PeekName().size();
      const char after = CharAt(at_ + length);
      parameter.offset = at_;
      if (after == '[' || after == '<' || after == '{') parameter.type = ReadType();
      parameter.name = ReadName("|-'");
      for (int words = 0; words < 2 && !parameter.type && IsLetter(Peek()); ++words) {
        parameter.kind = std::exchange(parameter.dtypes, std::move(parameter.name));
        parameter.name = ReadName("|-'");
      }
      parameter.variadic = Accept("...");
      parameter.optional = Accept("?");
      parameter.plan_time = Accept("!");
      parameter.main = Accept("*");
    }
    return parameters;
  }

  Expression Make(Expression::Kind kind, std::string name = "") {
    Peek();
    return {kind, at_, std::move(name)};
  }

  Expression Literal(Tensor tensor) {
    Expression literal = Make(Expression::kLiteral);
    literal.tensor = std::move(tensor);
    return literal;
  }

  Expression Apply(Expression::Kind kind, const char* op, Expression first) {
    if (++depth_ > kMaxDepth) Fail(Cat("expressions nest deeper than the limit of ", kMaxDepth));
    Expression call{kind, first.offset, op};
    call.arguments.push_back(std::move(first));
    return call;
  }

  // Operators of `level` and tighter ones: 0 is ??, 1 is + and -, 2 is * and /.
  Expression ReadExpression(int level = 0) {
    const int depth = depth_;
    const auto operand = [&] { return level == 2 ? ReadOperand() : ReadExpression(level + 1); };
    Expression left = operand();
    for (;;) {
      const char* op = level == 0   ? (Accept("??") ? "" : nullptr)
                       : level == 1 ? (Accept("+")   ? "Add"
                                       : Accept("-") ? "Sub"
                                                     : nullptr)
                                    : (Accept("*")   ? "Mul"
                                       : Accept("/") ? "Div"
                                                     : nullptr);
      if (op == nullptr) break;
      left = Apply(level == 0 ? Expression::kOtherwise : Expression::kCall, op, std::move(left));
      left.arguments.push_back(operand());
    }
    depth_ = depth;
    return left;
  }

  Expression ReadOperand() {
    const int depth = depth_;
    if (++depth_ > kMaxDepth) Fail(Cat("expressions nest deeper than the limit of ", kMaxDepth));
    Peek();
    const size_t start = at_;
    Expression operand = ReadPrimary();
    operand.offset = start;
    while (Accept("[")) operand = ReadIndex(std::move(operand));
    depth_ = depth;
    return operand;
  }

  Expression ReadIndex(Expression data) {
    const auto vector_of = [&](Expression item) {
      return Apply(Expression::kList, "", std::move(item));
    };
    Expression begin = Peek() == ':' ? Literal(Tensor::IntScalar(TN_I64, 0)) : ReadExpression();
    const bool range = Accept(":");
    Expression call = Apply(Expression::kCall, range ? "Slice" : "Gather", std::move(data));
    call.arguments.push_back(range ? vector_of(std::move(begin)) : std::move(begin));
    if (range) {
      call.arguments.push_back(vector_of(
          Peek() == ']' ? Literal(Tensor::IntScalar(TN_I64, INT64_MAX)) : ReadExpression()));
    }
    Expect("]");
    return call;
  }

  Expression ReadPrimary() {
    if (Tensor scalar = ReadScalar()) return Literal(std::move(scalar));
    if (Accept("-")) return Apply(Expression::kCall, "Neg", ReadOperand());
    if (Accept("@")) return Make(Expression::kAttribute, ReadName());
    if (Accept("[")) return ReadList();
    if (Accept("(")) {
      Expression inner = ReadExpression();
      Expect(")");
      return inner;
    }
    const std::string_view name = PeekName();
    if (name.empty()) Fail("expected a value");
    if (DTypeFromName(name) != 0 && CharAt(at_ + name.size()) == '[') return ReadTensor();
    Expression result = Make(name == "_" ? Expression::kLeftOut : Expression::kName, ReadName());
    if (Peek() == '<' || Peek() == '(') ReadCall(result);
    return result;
  }

  void ReadCall(Expression& call) {
    call.kind = Expression::kCall;
    if (Accept("<")) {
      for (bool first = true; NextItem(">", first);) {
        call.attribute_names.push_back(ReadName());
        Expect("=");
        call.attribute_values.push_back(ReadAttributeValue());
      }
    }
    Expect("(");
    for (bool first = true; NextItem(")", first);) call.arguments.push_back(ReadExpression());
    while (Peek() == '(') call.bodies.push_back(ReadFunction());
  }

  // Here the name of a dtype stands for its number.
  Expression ReadAttributeValue() {
    Expression value = ReadExpression();
    const DType dtype = value.kind == Expression::kName ? DTypeFromName(value.name) : 0;
    return dtype == 0 ? std::move(value) : Literal(Tensor::IntScalar(TN_I64, dtype));
  }

  // A string, number or truth value; or no tensor, with nothing taken.
  Tensor ReadScalar() {
    if (Peek() == '"') {
      const std::string text = ReadString();
      const tn_string element{text.data(), text.size()};
      return Take(Tensor::Copy(TN_STRING, {}, &element));
    }
    const size_t start = at_;
    const bool negative = Accept("-");
    const std::string_view word = PeekName();
    if (word == "inf" || word == "nan" || (!negative && (word == "true" || word == "false"))) {
      at_ += word.size();
      if (word.size() > 3) return Tensor::IntScalar(TN_BOOL, word == "true" ? 1 : 0);
      const double real = word == "inf" ? std::numeric_limits<double>::infinity()
                                        : std::numeric_limits<double>::quiet_NaN();
      return Tensor::Scalar(TN_F64, negative ? -real : real);
    }
    if (absl::ascii_isdigit(Peek())) return ReadNumber(negative);
    at_ = start;
    return {};
  }

  Tensor ReadNumber(bool negative) {
    const bool hexadecimal = Accept("0x");
    const char* end = text_.data() + text_.size();
    uint64_t whole = 0;
    double real = 0;
    auto parsed = std::from_chars(text_.data() + at_, end, whole, hexadecimal ? 16 : 10);
    const bool is_real = parsed.ptr != end && (*parsed.ptr == '.' || *parsed.ptr == 'e');
    if (is_real) parsed = std::from_chars(text_.data() + at_, end, real);
    if (parsed.ec != std::errc()) {
      Fail("the number is malformed or out of range");
      return {};
    }
    at_ = parsed.ptr - text_.data();
    if (is_real) return Tensor::Scalar(TN_F64, negative ? -real : real);
    return Tensor::IntScalar(TN_I64, static_cast<int64_t>(negative ? 0 - whole : whole));
  }

  // Of as many scalars as `dims` need.
  Tensor Gathered(DType dtype, DimSpan dims, const std::vector<Tensor>& scalars) {
    std::vector<tn_string> texts;
    Tensor tensor = Take(Tensor::Create(dtype, dims));
    for (size_t i = 0; i < scalars.size(); ++i) {
      const Tensor element = Take(ConvertLiteral(scalars[i], dtype));
      if (!status_.ok()) return {};
      if (dtype == TN_STRING) {
        texts.push_back(*static_cast<const tn_string*>(element.data()));
      } else {
        StoreBits(dtype, tensor.mutable_data(), static_cast<int64_t>(i),
                  LoadBits(dtype, element.data(), 0));
      }
    }
    return texts.empty() ? tensor : Take(Tensor::Copy(dtype, dims, texts.data()));
  }

  Expression ReadList() {
    Expression list = Make(Expression::kList);
    for (bool first = true; NextItem("]", first);) list.arguments.push_back(ReadExpression());
    std::vector<Tensor> scalars;
    DType dtype = TN_I64;
    for (const Expression& item : list.arguments) {
      if (!status_.ok() || item.kind != Expression::kLiteral || !item.tensor.dims().empty()) {
        return list;
      }
      if (item.tensor.dtype() != TN_I64) dtype = item.tensor.dtype();
      scalars.push_back(item.tensor);
    }
    return Literal(Gathered(dtype, Dims{static_cast<int64_t>(scalars.size())}, scalars));
  }

  Expression ReadTensor() {
    Expression result = Make(Expression::kTensor);
    const TypeSpec type = ReadType();
    if (!type.has_shape()) Fail("a tensor's dimensions must be numbers");
    Expect("{");
    if (Accept("&")) {
      result.kind = Expression::kBytesOf;
      result.name = ReadName();
      result.type = type;
      Expect("}");
      return result;
    }
    std::vector<Tensor> scalars;
    for (bool first = true; NextItem("}", first);) {
      scalars.push_back(ReadScalar());
      if (!scalars.back()) Fail("expected a number or a string");
    }
    if (scalars.size() != type.count()) {
      Fail(Cat(type.ToString(), " needs ", type.count(), " elements, not ", scalars.size()));
    }
    if (status_.ok()) result.tensor = Gathered(type.dtype(), type.dims(), scalars);
    return result;
  }

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
  Status status_;
};

bool OnlyMakesConstant(const Expression& call) {
  if (call.name != "CastLike" || call.arguments.empty()) return call.name == "Constant";
  const Expression::Kind kind = call.arguments[0].kind;
  return kind == Expression::kLiteral || kind == Expression::kAttribute;
}

void CollectOps(const Expression& expression, std::vector<std::string>& ops) {
  if (expression.kind == Expression::kCall && !OnlyMakesConstant(expression)) {
    ops.push_back(expression.name);
  }
  for (const Expression& argument : expression.arguments) CollectOps(argument, ops);
  for (const Function& body : expression.bodies) {
    for (const Statement& statement : body.statements) CollectOps(statement.value, ops);
  }
}

}  // namespace

StatusOr<Function> ParseFunction(std::string_view text) {
  Parser parser(text);
  return parser.Finish(parser.ReadFunction());
}

StatusOr<std::vector<Statement>> ParseStatements(std::string_view text) {
  Parser parser(text);
  return parser.Finish(parser.ReadStatements());
}

std::string PlaceIn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  return Cat("line ", std::ranges::count(before, '\n') + 1, ", column ",
             before.size() - line_start + 1);
}

std::vector<std::string> CalledOps(const std::vector<Statement>& statements) {
  std::vector<std::string> ops;
  for (const Statement& statement : statements) CollectOps(statement.value, ops);
  std::ranges::sort(ops);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

}  // namespace tenon::core
