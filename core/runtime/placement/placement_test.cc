// The devices are those of tests/plugins: `acme` has only its own ops, `primitives` only the
// primitive ones, and `whole` fuses all that it takes.
#include "core/runtime/placement/placement.h"

#include <gtest/gtest.h>

#include "core/runtime/placement/test_target.h"

namespace tenon::core {
namespace {

class PlacementTest : public testing::Test {
 protected:
  // Each node as "op@device", with "#group" if it is fused.
  std::string Place(const CompileOptions& options, std::string_view text,
                    const Fallbacks& fallbacks = {}) {
    tree_ = {};
    target_ = OpenTestTarget(options);
    unplaced_.clear();
    tree_ = PlaceGraph(ParseTestGraph(*target_, text), {}, *target_, fallbacks, unplaced_).value();
    return Show(tree_.placement);
  }
  std::string Show(const Placement& placement) const {
    std::vector<std::string> nodes;
    for (size_t i = 0; i < placement.graph.nodes.size(); ++i) {
      const Assignment& assignment = placement.assignments[i];
      std::string& text = nodes.emplace_back(placement.graph.nodes[i].op->name);
      if (assignment.device != kNone) text += Cat("@", assignment.device);
      if (assignment.group != kNone) text += Cat("#", assignment.group);
    }
    return Join(nodes, " ");
  }

  std::unique_ptr<Target> target_;
  PlacementTree tree_;
  UnplacedNodes unplaced_;
};

constexpr std::string_view kChain = "(f32[4] x) => (y) { y = Log(Sin(Exp(x))) }";

TEST_F(PlacementTest, ANodeGoesToTheFirstDeviceThatTakesIt) {
  EXPECT_EQ(Place({.devices = {"acme", "primitives", "reference"}},
                  "(f32[4] x) => (y) { y = NonZero(Exp(acme.Scale(x))) }"),
            "acme.Scale@0 Exp@1 NonZero@2");
  const auto& declined = tree_.placement.assignments[2].declined;
  ASSERT_EQ(declined.size(), 2);
  EXPECT_EQ(declined[1].first, 1);
  EXPECT_TRUE(unplaced_.empty());
}

TEST_F(PlacementTest, PartsOnAnEarlierDeviceComeBeforeTheWholeOpOnALaterOne) {
  EXPECT_EQ(
      Place({.devices = {"primitives", "reference"}}, "(f32[4] x) => (y) { y = Reciprocal(x) }"),
      "Div@0");
  EXPECT_EQ(tree_.placement.assignments[0].decomposed_from->name, "Reciprocal");
}

TEST_F(PlacementTest, AliasesAndShapeArithmeticNeedNoDevice) {
  EXPECT_EQ(Place({.devices = {"acme"}},
                  "(f32[n,2] x) => (y) { y = Reshape(x, Shape(x) * [2, 0] + [0, 1]) }"),
            "Shape Mul Add Reshape");
  EXPECT_TRUE(unplaced_.empty());
}

TEST_F(PlacementTest, ARewriteFusesAroundTheNodeThatItHandsBack) {
  CompileOptions options{.devices = {"whole", "reference"}};
  EXPECT_EQ(Place(options, kChain), "Exp@0#0 Sin@0#0 Log@0#0");
  options.plugin_options["whole.refuse"] = "Sin";
  EXPECT_EQ(Place(options, kChain), "Exp@0#0 Sin@1 Log@0#1");
}

TEST_F(PlacementTest, AFallbackKeepsANodeFromOneDevice) {
  const Fallbacks fallbacks = {{{0, 1}, {.reason = "too wide"}}};
  EXPECT_EQ(Place({.devices = {"primitives", "reference"}}, kChain, fallbacks),
            "Exp@0 Sin@1 Log@0");
  EXPECT_EQ(tree_.placement.assignments[1].declined[0].second, "too wide");
}

TEST_F(PlacementTest, BodiesArePlacedTooAndEveryUnplacedNodeIsListed) {
  EXPECT_EQ(Place({.devices = {"primitives"}},
                  "(bool[] c, f32[4] x) => (y, z) { z = Unique(x)"
                  "  y = If(c) () => (a) { a = Exp(x) } () => (b) { b = Unique(x) } }"),
            "Unique If");
  EXPECT_EQ(Show(tree_.bodies.at(1)[0].placement), "Exp@0");
  ASSERT_EQ(unplaced_.size(), 2);
  EXPECT_EQ(unplaced_[0].origins, std::vector{0});
  EXPECT_EQ(unplaced_[1].origins, std::vector{3});
  EXPECT_TRUE(MessageOf(UnplacedError(*target_, unplaced_)).starts_with("2 nodes cannot run on"));
}

}  // namespace
}  // namespace tenon::core
