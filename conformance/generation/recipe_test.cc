#include "conformance/generation/recipe.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <set>

#include "conformance/generation/combinations.h"
#include "conformance/generation/large.h"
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

TEST(Recipe, NestedChoicesAreSpeltOut) {
  EXPECT_EQ(AllTexts(ChoicesOf("<{a|b{1|2}}> { {x|} }")),
            (std::vector<std::string>{"<a> { x }", "<a> {  }", "<b1> { x }", "<b1> {  }",
                                      "<b2> { x }", "<b2> {  }"}));
}

TEST(Recipe, ACoverHasEveryTripleInFewTexts) {
  const std::string recipe = "{a|b|c}{a|b}{a|b|c|d}{a|b}{a|b|c}{a|b}{a|b}";
  const auto triples = [](const std::vector<std::string>& texts) {
    std::set<std::string> found;
    for (const std::string& text : texts) {
      for (unsigned members = 0; members < 1U << text.size(); ++members) {
        std::string masked = text;
        for (size_t i = 0; i < text.size(); ++i)
          masked[i] = (members >> i & 1) != 0 ? text[i] : '.';
        if (std::popcount(members) == 3) found.insert(masked);
      }
    }
    return found;
  };
  const std::vector<std::string> all = AllTexts(ChoicesOf(recipe));
  EXPECT_EQ(triples(Cover(recipe, 3)), triples(all));
  EXPECT_LT(Cover(recipe, 3).size(), all.size() / 8);
}

TEST(Recipe, ASweepMakesOneWordLarge) {
  const std::vector<Sweep> sweeps = SweepsOf({"256-301", "Sum(#@row f32[@rows,a])"}, false);
  ASSERT_EQ(sweeps.size(), 2);
  EXPECT_EQ(sweeps[0].what, "row");
  EXPECT_EQ(sweeps[0].sizes, (std::vector<int64_t>{301}));
  Random random(0);
  Sizes sizes = DrawSizes(sweeps[0].recipe, random);
  Stretch(sizes, 301);
  const std::vector<Tensor> inputs = InputsOf({sweeps[0].recipe}, sizes, 0);
  ASSERT_EQ(inputs.size(), 301);
  EXPECT_LE(inputs[0].count(), 9);
}

TEST(Recipe, PaddingRunsAlongTheLongestAxis) {
  const Tensor tensor = InputsOf({"Neg(f32[40,2]~leftpad)"}, {}, 0)[0];
  const auto elements = tensor.elements<float>();
  for (size_t i = 0; i < 40; ++i) EXPECT_EQ(std::isinf(elements[2 * i]), i < 39);
  EXPECT_TRUE(std::isinf(elements[1]) && std::isfinite(elements[79]));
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
