#include "conformance/generation/recipe.h"

#include <array>
#include <cctype>
#include <cstdlib>

#include "support/text.h"
#include "tenon/elements.hpp"

namespace tenon::conformance {
namespace {

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// The pieces between the braces that open at `open`, and where the text resumes.
std::pair<std::vector<std::string>, size_t> Alternatives(const std::string& text, size_t open) {
  std::vector<std::string> pieces(1);
  size_t at = open + 1;
  for (int depth = 0; depth > 0 || text.at(at) != '}'; ++at) {
    depth += (text.at(at) == '{') - (text[at] == '}');
    if (depth == 0 && text[at] == '|') {
      pieces.emplace_back();
    } else {
      pieces.back() += text[at];
    }
  }
  return {pieces, at + 1};
}

int64_t DrawSize(char variable, Random& random) {
  constexpr std::array<int64_t, 20> kEdges = {1,  2,  3,  4,  5,  7,  8,  9,  12, 15,
                                              16, 17, 24, 31, 32, 33, 48, 63, 64, 65};
  constexpr std::array<int64_t, 10> kLong = {127, 128, 129, 255, 256, 257, 384, 513, 1023, 1025};
  switch (variable) {
    case 'p':
    case 'q': return random.Int(1, 3);
    case 'h':
    case 'w': return random.Int(7, 14);
    case 'k':
    case 'm':
    case 'n': return random.OneIn(4) ? random.Int(1, 70) : random.Pick(kEdges);
    case 'l': return random.Pick(kLong);
    case 'g': return random.Int(65537, 66000);
    default: return random.Int(2, 5);
  }
}

// An integer keeps all of its 64 bits.
struct Number {
  int64_t whole = 0;
  double real = 0;
};

// One pass over a recipe, which copies all but operands and numbers.
class Expander {
 public:
  // Variables that `sizes` lacks are drawn from `random`.
  Expander(const GraphSpec& spec, Sizes& sizes, uint64_t draw, Random& random)
      : spec_(spec), sizes_(sizes), draw_(draw), random_(random) {}

  enum class Wanted : uint8_t { kVariables, kInputs, kAll };

  Instance Run(Wanted wanted) {
    wanted_ = wanted;
    for (const std::string& statement : support::SplitTrimmed(spec_.recipe, ';'))
      Statement(statement);
    std::vector<std::string> inputs;
    for (const Operand& input : inputs_) inputs.push_back(Declaration(input));
    const std::string head =
        "(" + support::Join(inputs, ", ") + ") => (" + support::Join(outputs_, ", ") + ") {";
    instance_.text = head + instance_.text + " }";
    instance_.summary = head + instance_.summary + " }";
    return std::move(instance_);
  }

 private:
  struct Operand {
    std::string name;
    DType dtype = 0;
    Tensor::Dims dims;
    std::vector<std::string> variables;  // Of each dimension.
    std::vector<std::string> formulas;
    Fill fill;
    std::vector<Number> elements;
    bool marked = false;
  };

  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool Take(char c) {
    if (Peek() != c) return false;
    ++at_;
    return true;
  }
  std::string Word() {
    const size_t start = at_;
    while (IsWordCharacter(Peek())) ++at_;
    return text_.substr(start, at_ - start);
  }
  void Emit(const std::string& text) {
    instance_.text += text;
    instance_.summary += text;
  }

  Number Factor() {
    if (Take('-')) {
      const Number value = Factor();
      return {-value.whole, -value.real};
    }
    if (Take('(')) {
      const Number value = Sum();
      Take(')');
      return value;
    }
    if (std::isdigit(static_cast<unsigned char>(Peek())) != 0) {
      char* end = nullptr;
      const Number value{std::strtoll(&text_[at_], nullptr, 10), std::strtod(&text_[at_], &end)};
      at_ = end - text_.data();
      return value;
    }
    const std::string word = Word();
    int64_t value = DTypeFromName(word);
    if (word.size() == 1) {
      if (!sizes_.contains(word[0])) sizes_[word[0]] = DrawSize(word[0], random_);
      value = sizes_[word[0]];
      used_ += word;
    } else if (value == 0) {
      throw Error(TN_INVALID, "a number is missing at " + std::to_string(at_) + " in " + text_);
    }
    return {value, static_cast<double>(value)};
  }
  Number Product() {
    Number value = Factor();
    while (Take('*')) {
      const Number other = Factor();
      value = {value.whole * other.whole, value.real * other.real};
    }
    return value;
  }
  Number Sum() {
    Number value = Product();
    while (Take('+') || Peek() == '-') {
      const Number other = Product();
      value = {value.whole + other.whole, value.real + other.real};
    }
    return value;
  }

  Operand ReadOperand(DType dtype) {
    Operand operand;
    operand.dtype = dtype;
    const bool has_dims = Take('[');
    while (has_dims && !Take(']')) {
      const int64_t count = Take('#') ? Factor().whole : 1;
      Take(' ');
      const size_t start = at_;
      const size_t used_before = used_.size();
      operand.dims.insert(operand.dims.end(), std::max<int64_t>(count, 0), Sum().whole);
      operand.formulas.resize(operand.dims.size(), text_.substr(start, at_ - start));
      operand.variables.resize(operand.dims.size(), used_.substr(used_before));
      Take(',');
    }
    if (Take('(')) {
      for (; !Take(')'); Take(',')) operand.elements.push_back(Sum());
      if (!has_dims) operand.dims = {std::ssize(operand.elements)};
      operand.variables.resize(operand.dims.size());
    } else if (Take('~')) {
      const size_t start = at_;
      operand.fill.name = Word();
      if (operand.fill.name.size() < 2 || std::isalpha(operand.fill.name[0]) == 0) {
        at_ = start;
        operand.fill = {"range", Sum().real};
        Take(':');
        operand.fill.high = Sum().real;
      }
    }
    operand.marked = Take('!');
    return operand;
  }

  Tensor DataOf(const Operand& operand, uint64_t draw) const {
    if (operand.elements.empty()) {
      Random random(Mix(spec_.seed + draw, std::to_string(operands_)));
      return MakeTensor(operand.dtype, operand.dims, operand.fill, spec_.limits, random);
    }
    Tensor tensor(operand.dtype, operand.dims);
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const Number& element = operand.elements.at(i);
      if (IsFloat(operand.dtype)) {
        StoreDouble(operand.dtype, tensor.data(), i, element.real);
      } else {
        StoreBits(operand.dtype, tensor.data(), i, element.whole);
      }
    }
    return tensor;
  }

  bool IsConstant(const Operand& operand) const {
    if (operand.dtype == TN_C64 || operand.dtype == TN_C128) return false;  // They have no text.
    switch (spec_.constants) {
      case Constants::kMarked: return operand.marked;
      case Constants::kAllButFirst: return operands_ > 1;
      case Constants::kNone: return false;
      default: return Mix(spec_.seed, "constant" + std::to_string(operands_)) % 2 == 0;
    }
  }

  void EmitConstant(const Tensor& tensor) {
    std::string elements;
    for (int64_t i = 0; i < tensor.count(); ++i) {
      elements.append(i > 0 ? ", " : "").append(ElementText(tensor, i));
    }
    instance_.text += tensor.type() + "{" + elements + "}";
    instance_.summary += tensor.type() + "{" + (tensor.count() <= 8 ? elements : "...") + "}";
    instance_.constants.push_back(tensor);
  }

  // An operand that is a whole statement has a `name`.
  void EmitOperand(DType dtype, const std::string& name, bool in_attribute) {
    used_.clear();
    Operand operand = ReadOperand(dtype);
    ++operands_;
    if (wanted_ == Wanted::kVariables) return;
    if (in_attribute || IsConstant(operand)) {
      if (wanted_ == Wanted::kInputs) return;
      instance_.pinned += used_;
      if (!name.empty()) Emit(" " + name + " = Constant<value = ");
      EmitConstant(DataOf(operand, 0));
      if (!name.empty()) Emit(">()");
      return;
    }
    operand.name = name.empty() ? "in" + std::to_string(inputs_.size()) : name;
    if (name.empty()) Emit(operand.name);
    instance_.inputs.push_back(DataOf(operand, draw_));
    inputs_.push_back(std::move(operand));
  }

  std::string Declaration(const Operand& input) const {
    std::vector<std::string> dims;
    for (size_t i = 0; i < input.dims.size(); ++i) {
      if (!spec_.free_dims ||
          input.variables[i].find_first_not_of(instance_.pinned) == std::string::npos) {
        dims.push_back(std::to_string(input.dims[i]));
      } else {
        dims.push_back(input.formulas[i].size() == 1 ? input.formulas[i] : "?");
      }
    }
    if (spec_.free_ranks) dims = {"*"};
    return std::string(DTypeName(input.dtype)) + "[" + support::Join(dims, ",") + "] " + input.name;
  }

  void Statement(const std::string& statement) {
    text_ = statement;
    at_ = 0;
    const size_t equals = text_.find_first_of("=<(");
    if (equals != std::string::npos && text_[equals] == '=') {
      at_ = text_.find_first_not_of(' ', equals + 1);
      if (const DType dtype = DTypeFromName(Word())) {
        return EmitOperand(dtype, support::SplitTrimmed(text_, '=')[0], false);
      }
      at_ = 0;
      Emit(" ");
    } else {
      std::vector<std::string> names(Take('*') ? Factor().whole : 1);
      for (std::string& name : names) {
        name = "out" + std::to_string(outputs_.size());
        outputs_.push_back(name);
      }
      Take(' ');
      Emit(" " + support::Join(names, ", ") + " = ");
    }
    CopyRest();
  }

  void EmitRepeated() {
    used_.clear();
    const int64_t count = Factor().whole;
    instance_.pinned += used_;
    Take(' ');
    const size_t start = at_;
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) Emit(", ");
      at_ = start;
      EmitOperand(DTypeFromName(Word()), "", false);
    }
  }

  void CopyRest() {
    for (bool in_attribute = false; Peek() != '\0';) {
      const size_t start = at_;
      if (Take('$')) {
        used_.clear();
        Emit(std::to_string(Factor().whole));
        instance_.pinned += used_;
        continue;
      }
      if (Take('#')) {
        EmitRepeated();
        continue;
      }
      if (Take('"')) {
        at_ = text_.find('"', at_) + 1;
      } else if (const DType dtype = DTypeFromName(Word())) {
        EmitOperand(dtype, "", in_attribute);
        continue;
      } else if (at_ == start) {
        in_attribute = Peek() == '<' || (in_attribute && Peek() != '>');
        ++at_;
      }
      Emit(text_.substr(start, at_ - start));
    }
  }

  const GraphSpec& spec_;
  Sizes& sizes_;
  uint64_t draw_;
  Random& random_;
  Wanted wanted_ = Wanted::kAll;

  std::string text_;
  size_t at_ = 0;
  std::string used_;
  int operands_ = 0;
  std::vector<Operand> inputs_;
  std::vector<std::string> outputs_;
  Instance instance_;
};

}  // namespace

int WidestChoice(const std::string& recipe) {
  size_t widest = 1;
  for (size_t at = 0; (at = recipe.find('{', at)) != std::string::npos; ++at) {
    widest = std::max(widest, Alternatives(recipe, at).first.size());
  }
  return static_cast<int>(widest);
}

std::string Choose(const std::string& recipe, DType dtype, uint64_t seed, int turn) {
  std::string text = recipe;
  for (size_t at = 0; (at = text.find('{', at)) != std::string::npos;) {
    const auto [pieces, end] = Alternatives(text, at);
    const int64_t count = std::ssize(pieces);
    if (count == 1) {
      ++at;  // The braces of a body.
      continue;
    }
    seed = Random(seed).Next();
    text.replace(at, end - at,
                 pieces[Random(seed + turn / count).Permutation(count)[turn % count]]);
  }
  for (size_t at = 0; (at = text.find('T', at)) != std::string::npos; ++at) {
    if ((at == 0 || !IsWordCharacter(text[at - 1])) && !IsWordCharacter(text[at + 1])) {
      text.replace(at, 1, DTypeName(dtype));
    }
  }
  return text;
}

Choices ChoicesOf(const std::string& recipe) {
  Choices result{{""}};
  for (size_t at = 0; at < recipe.size();) {
    if (recipe[at] != '{' || Alternatives(recipe, at).first.size() == 1) {
      result.between.back() += recipe[at++];
      continue;
    }
    const auto [pieces, end] = Alternatives(recipe, at);
    std::vector<std::string>& texts = result.choices.emplace_back();
    for (const std::string& piece : pieces) {
      const std::vector<std::string> inner = AllTexts(ChoicesOf(piece));
      texts.insert(texts.end(), inner.begin(), inner.end());
    }
    result.between.emplace_back();
    at = end;
  }
  return result;
}

std::vector<std::string> AllTexts(const Choices& recipe) {
  std::vector<std::string> texts = {recipe.between[0]};
  for (size_t i = 0; i < recipe.choices.size(); ++i) {
    std::vector<std::string> longer;
    for (const std::string& text : texts) {
      for (const std::string& piece : recipe.choices[i]) {
        longer.push_back(text + piece + recipe.between[i + 1]);
      }
    }
    texts = std::move(longer);
  }
  return texts;
}

Sizes DrawSizes(const std::string& recipe, Random& random) {
  Sizes sizes;
  const GraphSpec spec{recipe};
  Expander(spec, sizes, 0, random).Run(Expander::Wanted::kVariables);
  return sizes;
}

Instance Instantiate(const GraphSpec& spec, const Sizes& sizes, uint64_t draw) {
  Sizes complete = sizes;
  Random random(spec.seed);
  return Expander(spec, complete, draw, random).Run(Expander::Wanted::kAll);
}

std::vector<Tensor> InputsOf(const GraphSpec& spec, const Sizes& sizes, uint64_t draw) {
  Sizes complete = sizes;
  Random random(spec.seed);
  return Expander(spec, complete, draw, random).Run(Expander::Wanted::kInputs).inputs;
}

}  // namespace tenon::conformance
