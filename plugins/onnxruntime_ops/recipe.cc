#include "plugins/onnxruntime_ops/recipe.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace tenon::onnxruntime_ops {
namespace {

// The names in the next "(float x, float bias?)" of `text`, which is left at what follows.
std::vector<std::string_view> TakeParameterNames(std::string_view& text) {
  std::vector<std::string_view> names;
  text.remove_prefix(text.find('(') + 1);
  for (char after = ','; after == ',';) {
    const size_t end = text.find_first_of(",)");
    const std::string_view parameter = text.substr(0, end);
    const std::string_view name = parameter.substr(parameter.rfind(' ') + 1);
    names.push_back(name.substr(0, name.find_first_of(".?!*")));
    after = text[end];
    text.remove_prefix(end + 1);
  }
  return names;
}

size_t PlaceOf(std::string_view name, const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, name);
  return found != names.end() ? found - names.begin() : std::numeric_limits<size_t>::max();
}

std::string ShapeText(std::span<const int64_t> dims) {
  std::string text;
  for (const int64_t dim : dims)
    text += (text.empty() ? "" : ",") + (dim >= 0 ? std::to_string(dim) : "?");
  return "[" + text + "]";
}

}  // namespace

Argument::Argument(float number) {
  char digits[32];
  text.assign(digits,
              std::to_chars(digits, std::end(digits), number, std::chars_format::scientific).ptr);
}

Argument::Argument(const Ints& list) {
  for (const int64_t item : list) text += (text.empty() ? "" : ", ") + std::to_string(item);
  text = "[" + text + "]";
}

std::string Fill(std::string_view pattern, Arguments arguments) {
  std::string text;
  for (size_t at = pattern.find('$'); at != std::string_view::npos; at = pattern.find('$')) {
    text += pattern.substr(0, at);
    text += std::data(arguments)[pattern[at + 1] - '0'].text;
    pattern.remove_prefix(at + 2);
  }
  return text += pattern;
}

Recipe::Recipe(const sdk::Node& node, std::string_view definition) : node_(node) {
  inputs_ = TakeParameterNames(definition);
  outputs_ = TakeParameterNames(definition);
}

sdk::Value Recipe::Input(std::string_view name) const {
  return node_.input(PlaceOf(name, inputs_));
}

bool Recipe::Wants(std::string_view output) const {
  return bool{node_.output(PlaceOf(output, outputs_))};
}

int Recipe::Rank(std::string_view input) const {
  const int rank = Input(input).rank();
  if (rank < 0) sdk::Decline(Fill("the rank of $0 is not known", {input}));
  return rank;
}

int64_t Recipe::Dim(std::string_view input, int axis) const {
  Require(axis < Rank(input) && -axis <= Rank(input), "$0 has no axis $1", {input, axis});
  const int64_t dim = Input(input).dim(axis);
  if (dim < 0) sdk::Decline(Fill("the size of axis $0 of $1 is not known", {axis, input}));
  return dim;
}

void Recipe::Require(bool holds, std::string_view message, Arguments arguments) {
  if (!holds) sdk::Invalid(Fill(message, arguments));
}

void Recipe::RequireShape(std::string_view input, const Ints& dims) const {
  const sdk::Value value = Input(input);
  if (!value || value.rank() < 0) return;
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  Require(std::ranges::equal(value.dims(), dims, agree), "$0 has the shape $1, but must have $2",
          {input, ShapeText(value.dims()), ShapeText(dims)});
}

int64_t Recipe::Count(std::string_view attribute) const {
  const int64_t count = Int(attribute);
  Require(count >= 1 && count <= std::numeric_limits<int32_t>::max(), "$0 cannot be $1",
          {attribute, count});
  return count;
}

void Recipe::RefuseValues(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Has(name) || Wants(name))
      sdk::Decline(Fill("the $0 $1 is not supported", {Has(name) ? "input" : "output", name}));
  }
}

void Recipe::RefuseAttributes(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Int(name) != 0) sdk::Decline(Fill("$0 = $1 is not supported", {name, Int(name)}));
  }
}

void Recipe::Add(std::string_view statements, Arguments arguments) {
  text_ += Fill(statements, arguments) + "\n";
}

void Recipe::MakeScalar(std::string_view input) {
  const sdk::Value value = Input(input);
  if (!value || value.rank() == 0 || value.count() != 1) return;
  if (value.is_constant()) {
    Add("$0 = $1[]{&$0}", {input, DTypeName(value.dtype())});
  } else {
    Add("$0 = Reshape($0, [])", {input});
  }
}

void Recipe::Widen(std::initializer_list<std::string_view> inputs) {
  for (const std::string_view name : inputs) {
    if (Has(name) && Input(name).dtype() == TN_F16) Add("$0 = Cast<to = f32>($0)", {name});
  }
}

void Recipe::Narrow(std::initializer_list<std::string_view> outputs) {
  if (node_.input(0).dtype() != TN_F16) return;
  for (const std::string_view name : outputs) {
    if (Wants(name)) Add("$0 = Cast<to = f16>($0)", {name});
  }
}

Ints Range(int64_t begin, int64_t end) {
  Ints numbers;
  for (int64_t i = begin; i < end; ++i) numbers.push_back(i);
  return numbers;
}

}  // namespace tenon::onnxruntime_ops
