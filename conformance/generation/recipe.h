// A recipe is a template for test graphs: graph text in which dtypes, sizes and choices are left
// open. Op and graph cases are written as recipes (see op_table.cc), so that one line gives many
// graphs, and a graph that fails can be made again with smaller sizes.
//
//   x = T[a,n]; Add(x, T[{n|1}]~wide!); *2 TopK<axis={1|-1}>(x, i64(p))
//
// Statements are separated by ';'. One that names no result is an output, or with "*N" N outputs.
//   {x|y}             a choice between pieces of text, which need not be balanced
//   T                 the dtype under test
//   f32[a,2*n]~FILL   an operand of seeded data: see Fill in data.h. A range is "~low:high"
//   i64(0,-a)         an operand with these elements; "i64[](3)" gives it a shape
//   !                 after an operand: usually a constant, as a weight is
//   #n T[a]           n such operands. Among sizes, "#n 1" is n axes of that size
//   $(a*b)            a number, in an attribute. A dtype's name stands for its number
// A single letter in a size is a variable, and the letter says what it may be:
//   a-e  2 to 5      p, q  1 to 3      h, w  7 to 14      k, m, n  around vector and tile widths
//   l    a long row  g     past 65,536
// The tables of recipes add OP, ~X and ~Y, which family.h explains, and some marks of their own.
#ifndef TENON_CONFORMANCE_GENERATION_RECIPE_H_
#define TENON_CONFORMANCE_GENERATION_RECIPE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "conformance/generation/data.h"

namespace tenon::conformance {

using Sizes = std::map<char, int64_t>;

// The most alternatives that any one choice has.
int WidestChoice(const std::string& recipe);
// Makes the choices, and puts in the dtype. Under one seed, WidestChoice successive turns take
// every alternative of each outermost choice.
std::string Choose(const std::string& recipe, DType dtype, uint64_t seed, int turn);

// The recipe's outermost choices, each with all that it can become, and the text around them:
// `between` has one more piece than `choices`.
struct Choices {
  std::vector<std::string> between;
  std::vector<std::vector<std::string>> choices;
};

Choices ChoicesOf(const std::string& recipe);
// The recipe with its choices made in every way, the last choice changing fastest.
std::vector<std::string> AllTexts(const Choices& recipe);

// A value for each variable of a recipe whose choices are made.
Sizes DrawSizes(const std::string& recipe, Random& random);

enum class Constants : uint8_t {
  kMarked,       // Those marked with '!'.
  kAllButFirst,  // As most nodes of real models have them.
  kNone,
  kRandom,
};

// All that decides a recipe's graph and data, but the sizes.
struct GraphSpec {
  std::string recipe;
  Constants constants = Constants::kMarked;
  bool free_dims = false;  // The graph's inputs leave open the variables that nothing pins.
  ValueLimits limits;
  uint64_t seed = 0;
  bool free_ranks = false;  // The graph's inputs have no rank.
};

// A recipe made concrete: a graph, and the data for one run of it.
struct Instance {
  std::string text;     // Graph text.
  std::string summary;  // The same, without the elements of large constants.
  std::vector<Tensor> inputs;
  std::vector<Tensor> constants;
  std::string pinned;  // The variables on which constants and attributes depend.
};

// `draw` picks the inputs' data. Constants are the same in every draw.
Instance Instantiate(const GraphSpec& spec, const Sizes& sizes, uint64_t draw);
// Its inputs alone, which is quicker where it has large constants.
std::vector<Tensor> InputsOf(const GraphSpec& spec, const Sizes& sizes, uint64_t draw);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_RECIPE_H_
