#include "core/ops/decompositions/formula.h"

#include <gtest/gtest.h>

#include "core/ops/build.h"

namespace tenon::core {
namespace {

// What `text` becomes in the decomposition of one Gemm, or the failure.
std::string Filled(std::string_view text) {
  const OpRegistry registry;
  Graph graph =
      ParseGraph("(f16[n,3] a, f16[3,4] b) => (y) { y = Gemm<alpha = 0.5>(a, b) }", registry)
          .value();
  const Node node = graph.nodes.back();
  Expansion expansion(graph, node, registry);
  Interpreter interpreter(expansion);
  interpreter.Set("order", Dims{2, 0, 1});
  const std::string filled = FillIn(text, interpreter);
  return interpreter.status().ok() ? filled : std::string(MessageOf(interpreter.status()));
}

TEST(FormulaTest, OperatorsBindAsInPython) {
  EXPECT_EQ(Filled("$(1 + 2 * 3 - 7 / 2) $(-order[0])"), "4 -2");
  EXPECT_EQ(Filled("$(1 or 1 and 0) $(not 1 == 2) $(not 0 and 0)"), "1 1 0");
  EXPECT_EQ(Filled(R"($("a" if 0 else "b" if 2 > 1.5 else "c"))"), "b");
  EXPECT_EQ(Filled("$([7, range(2), order])"), "[7,0,1,2,0,1]");
}

TEST(FormulaTest, AsksAboutTheNode) {
  EXPECT_EQ(Filled("$has(b) $has(c) $rank(a) $dim(y, -1) $count(b)"), "1 0 2 4 12");
  EXPECT_EQ(Filled(R"($(dtype(a) == f16) $(dtype(0) in "float-f16"))"), "1 0");
  EXPECT_EQ(Filled("$real(@alpha / 4)"), "f32[]{1.25e-01}");
}

TEST(FormulaTest, UnknownIsNeitherLessNorMore) {
  EXPECT_EQ(Filled("$(dim(a, 0) < 9) $(dim(a, 0) >= 9) $(dim(a, 0) != 9)"), "0 0 1");
  for (const char* formula : {"dim(a, 0) + 1", "@absent", "rank(c)", "count(c)", "order[3]"}) {
    EXPECT_EQ(Filled(Cat("$(", formula, " == unknown)")), "1") << formula;
  }
}

TEST(FormulaTest, RampAndUprightTakeGraphText) {
  EXPECT_EQ(Filled("$ramp(Max(s[$(1 + 1)], 1), rank(a)) + $upright(b, 0)"),
            "Unsqueeze(Range(0, Max(s[2], 1), 1), [1,2]) + (b)");
}

TEST(FormulaTest, ReportsMistakes) {
  EXPECT_EQ(Filled("$rank(x)"), "\"x\" is not defined");
  EXPECT_EQ(Filled("$rank(a, b)"), "there is no \"rank\" with 2 arguments");
  EXPECT_EQ(Filled("$(1 + 2"), "expected ')'");
  EXPECT_EQ(Filled("$dim(a, 0)"), "a formula has a value of the wrong type");
}

}  // namespace
}  // namespace tenon::core
