#include "conformance/generation/recipe.h"

#include <gtest/gtest.h>

#include <set>

#include "conformance/running/trial.h"

namespace tenon::conformance {
namespace {

TEST(Recipe, SuccessiveTurnsTakeEveryAlternative) {
  const std::string recipe = "Tanh(T[{a|n|}])";
  std::set<std::string> seen;
  for (int turn = 0; turn < WidestChoice(recipe); ++turn)
    seen.insert(Choose(recipe, TN_I8, 7, turn));
  EXPECT_EQ(seen, (std::set<std::string>{"Tanh(i8[a])", "Tanh(i8[n])", "Tanh(i8[])"}));
}

TEST(Recipe, BecomesGraphText) {
  const GraphSpec spec{"x = f32[a,n+1]; *2 Op<k=$(a*2), to=$i64>(x, i64(-a,7)!, f32[n])",
                       Constants::kMarked, true};
  const Instance instance = Instantiate(spec, {{'a', 3}, {'n', 4}}, 0);
  EXPECT_EQ(instance.text,
            "(f32[3,?] x, f32[n] in1) => (out0, out1) "
            "{ out0, out1 = Op<k=6, to=7>(x, i64[2]{-3, 7}, in1) }");
  EXPECT_EQ(instance.inputs[0].dims(), (Tensor::Dims{3, 5}));
}

TEST(Recipe, ADrawChangesInputsAndNotConstants) {
  const GraphSpec spec{"Add(f32[9], f32[9]!)"};
  const Instance first = Instantiate(spec, {}, 0);
  const Instance second = Instantiate(spec, {}, 1);
  EXPECT_EQ(first.text, second.text);
  EXPECT_FALSE(SameBits(first.inputs, second.inputs));
  EXPECT_TRUE(SameBits(first.inputs, Instantiate(spec, {}, 0).inputs));
}

TEST(Recipe, ShrinksToTheSmallestShapeThatFails) {
  const Trial trial{{"Relu(f32[a,n])", Constants::kNone, true},
                    {{{'a', 4}, {'n', 9}}, {{'a', 5}, {'n', 64}}}};
  const Trial smallest = Shrink(Decode(Encode(trial)), 100, [](const Trial& candidate) {
    return candidate.shapes.back().at('n') > 16;
  });
  EXPECT_EQ(Describe(smallest), "(f32[1,17] in0) => (out0) { out0 = Relu(in0) }");
}

}  // namespace
}  // namespace tenon::conformance
