#include "core/runtime/planning/plan.h"

#include <gtest/gtest.h>

#include "core/runtime/placement/test_target.h"

namespace tenon::core {
namespace {

// Plans the first stage of a graph whose one input is f32.
class PlanTest : public testing::Test {
 protected:
  void Prepare(const CompileOptions& options, std::string_view text) {
    target_ = OpenTestTarget(options);
    UnplacedNodes unplaced;
    PlacementTree tree =
        PlaceGraph(ParseTestGraph(*target_, text), {}, *target_, fallbacks_, unplaced).value();
    schedule_ = Schedule::Build(std::move(tree), *target_, fallbacks_).value();
  }
  StatusOr<std::shared_ptr<const Plan>> PlanFor(const Dims& dims) {
    const RuntimeValue input{TypeSpec::kTensor, TN_F32, dims};
    const RuntimeValue* keys[] = {&input};
    return plans_.Find({*schedule_, schedule_->stages[0], keys, fallbacks_}, *target_);
  }
  StageValue Output() const { return schedule_->stages[0].exports[0].value; }
  uint64_t PlansMade() const { return target_->environment.counters->plans; }

  std::unique_ptr<Target> target_;
  Fallbacks fallbacks_;
  std::unique_ptr<Schedule> schedule_;
  PlanCache plans_;
};

TEST_F(PlanTest, InfersEveryShapeFromThoseOfTheInputs) {
  Prepare({.devices = {"primitives"}}, "(f32[n,m] x) => (y) { y = MatMul(x, Transpose(x)) }");
  EXPECT_EQ(PlanFor({3, 5}).value()->type(Output()).ToString(), "f32[3,3]");
  EXPECT_EQ(PlanFor({7, 2}).value()->type(Output()).ToString(), "f32[7,7]");
}

TEST_F(PlanTest, ComputesShapeArithmeticItself) {
  Prepare({.devices = {"primitives"}}, "(f32[n,m] x) => (y) { y = Shape(x) }");
  EXPECT_EQ(PlanFor({3, 5}).value()->data(Output())->ToInts(), (Dims{3, 5}));
  EXPECT_TRUE(schedule_->stages[0].steps.empty());
}

TEST_F(PlanTest, KeepsTheSixteenPlansThatWereUsedLast) {
  Prepare({.devices = {"primitives"}}, "(f32[n] x) => (y) { y = Exp(x) }");
  const std::shared_ptr<const Plan> first = PlanFor({1}).value();
  for (int64_t size = 2; size <= 17; ++size) {
    ASSERT_TRUE(PlanFor({size}).ok());
    EXPECT_EQ(PlanFor({1}).value(), first);
  }
  ASSERT_TRUE(PlanFor({3}).ok());
  EXPECT_EQ(PlansMade(), 17);
  ASSERT_TRUE(PlanFor({2}).ok());
  EXPECT_EQ(PlansMade(), 18);
}

TEST_F(PlanTest, PreparesNoKernelForAnEmptyResult) {
  Prepare({.devices = {"primitives"}}, "(f32[n] x) => (y) { y = Exp(x) }");
  EXPECT_NE(PlanFor({2}).value()->prepared[0], nullptr);
  EXPECT_EQ(PlanFor({0}).value()->prepared[0], nullptr);
}

TEST_F(PlanTest, ShapesThatDoNotFitAreAnErrorThatNamesTheNode) {
  Prepare({.devices = {"primitives"}}, "(f32[n] x) => (sum) { sum = x + f32[3]{1, 2, 3} }");
  const Status status = PlanFor({4}).status();
  EXPECT_EQ(CodeOf(status), TN_INVALID);
  EXPECT_TRUE(MessageOf(status).starts_with("Add \"sum\"")) << status;
  EXPECT_TRUE(fallbacks_.empty());
}

TEST_F(PlanTest, AShapeThatTheDeviceDeclinesBecomesAFallback) {
  Prepare({.devices = {"opaque"}, .plugin_options = {{"opaque.max_buffer_bytes", "4096"}}},
          "(f32[n] x) => (y) { y = Exp(x) }");
  EXPECT_TRUE(PlanFor({1024}).ok());
  EXPECT_EQ(CodeOf(PlanFor({1025}).status()), TN_UNSUPPORTED);
  EXPECT_TRUE(fallbacks_.contains({0, 0}));
}

}  // namespace
}  // namespace tenon::core
