#include "core/runtime/planning/arena.h"

#include <gtest/gtest.h>

#include <random>

namespace tenon::core {
namespace {

TEST(Arena, JoinsNeighbouringGaps) {
  Arena arena(1000);
  const std::vector ranges = {arena.Take(10), arena.Take(10), arena.Take(10)};
  for (const int i : {0, 2, 1}) arena.Give(ranges[i], 10);
  EXPECT_EQ(arena.Take(35).offset, 0);
  EXPECT_EQ(arena.chunks(), std::vector<uint64_t>{35});
}

TEST(Arena, LiveRangesNeverOverlapOrPassTheLargestBuffer) {
  std::mt19937 random(1);
  Arena arena(200);
  std::map<Arena::Position, uint64_t> live;
  for (int step = 0; step < 3000; ++step) {
    if (live.size() > random() % 30) {
      const auto gone = std::next(live.begin(), random() % live.size());
      arena.Give(gone->first, gone->second);
      live.erase(gone);
      continue;
    }
    const uint64_t bytes = 1 + random() % 80;
    const Arena::Position at = arena.Take(bytes);
    ASSERT_LE(at.offset + bytes, arena.chunks().at(at.chunk));
    ASSERT_LE(arena.chunks()[at.chunk], 200);
    for (const auto& [other, size] : live) {
      ASSERT_TRUE(other.chunk != at.chunk || other.offset + size <= at.offset ||
                  at.offset + bytes <= other.offset);
    }
    live[at] = bytes;
  }
  EXPECT_GT(arena.chunks().size(), 1);
}

}  // namespace
}  // namespace tenon::core
