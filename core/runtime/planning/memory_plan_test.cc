// Memory assignment reads only plain data, so these stages are written by hand, with no device.
#include "core/runtime/planning/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

#include "core/runtime/planning/plan.h"

namespace tenon::core {
namespace {

constexpr int64_t kBlock = 1024;

// A stage in host memory. Slot 0 is its input, and step i writes slot i + 1.
struct Example {
  explicit Example(int64_t input_bytes = kBlock) {
    target.spaces.emplace_back();
    target.space_of = {kHostSpace};
    AddSlot(Slot::kImported, input_bytes);
  }

  int AddSlot(Slot::Role role, int64_t bytes) {
    const auto index = static_cast<int>(stage.slots.size());
    stage.slots.push_back({role, {index, index}});
    plan.types.push_back(TypeSpec::Tensor(TN_U8, Dims{bytes}));
    return index;
  }
  Prepared& AddStep(SlotIds inputs, int64_t bytes = kBlock, Slot::Role role = Slot::kTemporary) {
    stage.steps.push_back({Step::kKernel, 0, 0, std::move(inputs), {AddSlot(role, bytes)}});
    const auto prepared = std::make_shared<Prepared>();
    prepared->outputs.resize(1);
    plan.prepared.push_back(prepared);
    return *prepared;
  }
  const MemoryPlan& Assign(bool is_largest = false, const Plan* largest = nullptr) {
    EXPECT_EQ(PlanMemory(stage, target, is_largest, largest, plan), Ok());
    return plan.memory;
  }
  uint64_t ArenaBytes() const { return plan.memory.chunks[kHostSpace].at(0); }

  Target target;
  Stage stage;
  Plan plan;
};

bool Overlap(const Extent& a, const Extent& b) {
  return a.chunk == b.chunk && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
}

TEST(MemoryPlanTest, AChainTakesTurnsWithTwoBlocks) {
  Example chain;
  for (int slot = 0; slot < 9; ++slot) chain.AddStep({slot});
  chain.Assign();
  EXPECT_EQ(chain.ArenaBytes(), 2 * kBlock);
}

TEST(MemoryPlanTest, InputsAndResultsStayOutOfTheArena) {
  Example example;
  example.AddStep({0});
  example.AddStep({1}, kBlock, Slot::kExported);
  const MemoryPlan& memory = example.Assign();
  EXPECT_EQ(memory.slots[0].root, 0);
  EXPECT_EQ(memory.slots[2].root, 2);
  EXPECT_EQ(example.ArenaBytes(), kBlock);
}

TEST(MemoryPlanTest, AKernelOverwritesOnlyAnInputThatNothingReadsLater) {
  Example example;
  example.AddStep({0}).outputs[0].may_overwrite = 1;
  example.AddStep({1}).outputs[0].may_overwrite = 1;
  example.AddStep({2, 1}).outputs[0].may_overwrite = 1;
  const MemoryPlan& memory = example.Assign();
  EXPECT_NE(memory.slots[1].chunk, kNone) << "the caller's input must be left alone";
  EXPECT_FALSE(Overlap(memory.slots[2], memory.slots[1]));
  EXPECT_EQ(memory.slots[3].offset, memory.slots[2].offset);
}

TEST(MemoryPlanTest, AViewSkipsItsStepAndKeepsItsInputAlive) {
  Example example;
  example.AddStep({0});
  tn_output_plan& offer = example.AddStep({1}, kBlock / 2).outputs[0];
  offer.view_of = 1;
  offer.view_offset = kBlock / 2;
  example.AddStep({0});
  example.AddStep({2, 3});
  const MemoryPlan& memory = example.Assign();
  EXPECT_TRUE(memory.skipped[1]);
  EXPECT_EQ(memory.slots[2].offset, memory.slots[1].offset + kBlock / 2);
  EXPECT_FALSE(Overlap(memory.slots[3], memory.slots[2]));
  EXPECT_FALSE(example.Assign(/*is_largest=*/true).skipped[1]);
}

// A random graph. The same seed gives the same structure, with sizes up to `most_blocks`.
void AddRandomSteps(Example& example, uint32_t seed, int most_blocks) {
  std::mt19937 random(seed);
  for (int slots = 1; slots < 40; ++slots) {
    const SlotIds inputs = {static_cast<int>(random() % slots), slots - 1};
    const int64_t blocks = 1 + std::min<int64_t>(random() % 8, most_blocks - 1);
    example.AddStep(inputs, blocks * kBlock).scratch_bytes = random() % 2 * kBlock;
  }
}

void ExpectLiveValuesApart(const Example& example) {
  const MemoryPlan& memory = example.plan.memory;
  for (int step = 0; step < std::ssize(example.stage.steps); ++step) {
    std::vector<Extent> live = {memory.scratch[step], memory.slots[step + 1]};
    for (int slot = 1; slot <= step; ++slot) {
      const auto reads = [&](const Step& later) { return std::ranges::count(later.inputs, slot); };
      if (std::ranges::any_of(std::span(example.stage.steps).subspan(step), reads))
        live.push_back(memory.slots[slot]);
    }
    for (size_t a = 0; a < live.size(); ++a) {
      ASSERT_LE(live[a].offset + live[a].bytes, example.ArenaBytes());
      for (size_t b = 0; b < a; ++b) ASSERT_FALSE(Overlap(live[a], live[b])) << "step " << step;
    }
  }
}

TEST(MemoryPlanTest, LiveValuesNeverOverlapAndSmallerShapesFitTheLargestPlan) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Example largest;
    AddRandomSteps(largest, seed, 8);
    largest.Assign(/*is_largest=*/true);
    ExpectLiveValuesApart(largest);
    Example smaller;
    AddRandomSteps(smaller, seed, 7);
    smaller.Assign(/*is_largest=*/false, &largest.plan);
    ExpectLiveValuesApart(smaller);
    EXPECT_LE(smaller.ArenaBytes(), largest.ArenaBytes());
  }
}

}  // namespace
}  // namespace tenon::core
