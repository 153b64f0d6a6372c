// A recipe is the graph text (docs/graph-text.md) that stands for one node. An op's function looks
// at the node's attributes, inputs and outputs, and adds the statements that they call for.
#ifndef TENON_PLUGINS_ONNXRUNTIME_OPS_RECIPE_H_
#define TENON_PLUGINS_ONNXRUNTIME_OPS_RECIPE_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/sdk/node.hpp"

namespace tenon::onnxruntime_ops {

using Ints = std::vector<int64_t>;

// What takes the place of `$0`, `$1`, ... in a statement or a message.
struct Argument {
  Argument(const char* word) : text(word) {}
  Argument(std::string_view word) : text(word) {}
  Argument(std::string word) : text(std::move(word)) {}
  Argument(std::integral auto number) : text(std::to_string(number)) {}
  Argument(float number);
  Argument(const Ints& list);

  std::string text;
};
using Arguments = std::initializer_list<Argument>;

std::string Fill(std::string_view pattern, Arguments arguments);

// Inputs and outputs go by their names in the op's definition. What it tells of them is about the
// node, even after a statement has assigned the name again.
class Recipe {
 public:
  Recipe(const sdk::Node& node, std::string_view definition);

  const sdk::Node& node() const { return node_; }
  AttributeView attributes() const { return node_.attributes(); }
  int64_t Int(std::string_view attribute) const { return attributes().Int(attribute); }
  float Float(std::string_view attribute) const { return attributes().Float(attribute); }

  // Absent if the node leaves it out, or the op has none of that name.
  sdk::Value Input(std::string_view name) const;
  bool Has(std::string_view input) const { return bool{Input(input)}; }
  bool Wants(std::string_view output) const;
  // These two decline the node if the answer is not known.
  int Rank(std::string_view input) const;
  int64_t Dim(std::string_view input, int axis) const;

  // The node is wrong unless this holds.
  static void Require(bool holds, std::string_view message, Arguments arguments = {});
  // If the input is there, what is known of its shape must agree. TN_UNKNOWN stands for any size.
  void RequireShape(std::string_view input, const Ints& dims) const;
  // The attribute, which must be at least 1 and fit in 32 bits.
  int64_t Count(std::string_view attribute) const;
  // These decline a node that has one of the inputs or outputs, or a number other than 0 for one of
  // the attributes.
  void RefuseValues(std::initializer_list<std::string_view> names) const;
  void RefuseAttributes(std::initializer_list<std::string_view> names) const;

  // Appends statements.
  void Add(std::string_view statements, Arguments arguments = {});
  // Gives the input rank 0, if it is there and has one element. Files often have f32[1] for f32[].
  void MakeScalar(std::string_view input);
  // For a step that may leave the range of f16 though the result fits. If the node is of f16, these
  // cast those of the inputs that it has to f32, and those of the outputs that it wants back.
  void Widen(std::initializer_list<std::string_view> inputs);
  void Narrow(std::initializer_list<std::string_view> outputs);

  const std::string& text() const { return text_; }

 private:
  sdk::Node node_;
  std::vector<std::string_view> inputs_;
  std::vector<std::string_view> outputs_;
  std::string text_;
};

// `begin`, `begin` + 1, ... short of `end`.
Ints Range(int64_t begin, int64_t end);

}  // namespace tenon::onnxruntime_ops

#endif  // TENON_PLUGINS_ONNXRUNTIME_OPS_RECIPE_H_
