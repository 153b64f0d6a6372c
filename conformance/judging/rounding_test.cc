#include "conformance/judging/rounding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "conformance/generation/data.h"

namespace tenon::conformance {
namespace {

using ::testing::HasSubstr;

// Judges a way to round on 2,000 results of both signs, of which some saturate.
std::string ProblemOf(const std::function<double(double)>& round, Drift drift = {},
                      double early_rounding = kDoubleRounding) {
  Unrounded right{.dtype = TN_U8, .dims = {2000}, .zero_point = 100};
  right.early_rounding = early_rounding;
  std::vector<double> integers;
  Random random(1);
  while (std::ssize(integers) < right.dims[0]) {
    // A quarter are ties or need no rounding, as in a pool of four.
    const double real =
        random.OneIn(4) ? static_cast<double>(random.Int(-240, 340)) / 2 : random.Real(-120, 170);
    right.steps.push_back(real + right.zero_point);
    integers.push_back(right.Saturated(round(real) + right.zero_point));
  }
  return RoundingProblem(integers, right, drift);
}

double HalfUp(double x) { return std::floor(x + 0.5); }
double Twice(double x) { return std::round(HalfUp(2 * x) / 2); }

TEST(RoundingTest, TiesMayGoEitherWay) {
  for (double (*round)(double) :
       std::array<double (*)(double), 3>{HalfUp, std::round, std::nearbyint}) {
    EXPECT_EQ(ProblemOf(round, {}, 0), "");
  }
}

TEST(RoundingTest, RoundingTwicePassesWhereTheShiftMayBeShort) {
  EXPECT_EQ(ProblemOf(Twice), "");
  EXPECT_THAT(ProblemOf(Twice, {}, 0), HasSubstr("biased"));
}

TEST(RoundingTest, AnApproximationThatIsGoodToHalfAStepPasses) {
  Random random(2);
  EXPECT_EQ(ProblemOf([&](double x) { return HalfUp(x + random.Real(-0.5, 0.5)); }), "");
}

TEST(RoundingTest, ABiasFailsThoughItIsWithinOneStep) {
  for (const Drift drift : {Drift{}, Drift{1.5}}) {
    for (double (*round)(double) :
         std::array<double (*)(double), 3>{std::trunc, std::floor, std::ceil}) {
      EXPECT_THAT(ProblemOf(round, drift), HasSubstr("biased"));
    }
    EXPECT_THAT(ProblemOf([](double x) { return std::nearbyint(x) + 1; }, drift),
                HasSubstr("too high"));
  }
}

TEST(RoundingTest, OneElementMayBeOffByOneStepAndTheDrift) {
  const auto off_once = [](double by) {
    return [by, done = false](double x) mutable {
      return HalfUp(x) +
             (x > 0 && x < 9 && std::fmod(x, 0.5) != 0 && !std::exchange(done, true) ? by : 0);
    };
  };
  EXPECT_EQ(ProblemOf(off_once(1)), "");
  EXPECT_THAT(ProblemOf(off_once(2)), HasSubstr("1 of 2000 elements"));
  EXPECT_EQ(ProblemOf(off_once(3), {2.5}), "");
  EXPECT_THAT(ProblemOf(off_once(4), {2.5}), HasSubstr("more than 3 steps"));
  EXPECT_THAT(ProblemOf(off_once(NAN)), HasSubstr("1 of 2000 elements"));
}

}  // namespace
}  // namespace tenon::conformance
