#include "conformance/judging/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <unordered_set>

#include "conformance/generation/data.h"
#include "tenon/internal/tolerance.hpp"

namespace tenon::conformance {
namespace {

// Results nearer than this to an integer or to a tie count as on it.
constexpr double kNear = 0.03;

std::string Text(double number, int decimals = 0) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, number + 0.0);
  return text.data();
}

std::string ElementProblem(const std::vector<double>& integers, const Unrounded& right, size_t i) {
  return "at " + internal::tolerance::PlaceText(right.dims, static_cast<int64_t>(i)) + ", is " +
         Text(integers[i]) + " instead of " + Text(right.Nearest(i)) + " (" +
         Text(right.steps[i], 2) + " before rounding)";
}

std::string DistanceProblem(const std::vector<double>& integers, const Unrounded& right,
                            double allowed) {
  int64_t wrong = 0;
  size_t worst = 0;
  double worst_distance = 0;
  for (size_t i = 0; i < integers.size(); ++i) {
    if (!std::isfinite(right.steps[i])) continue;
    const double distance =
        std::isnan(integers[i]) ? HUGE_VAL : std::fabs(integers[i] - right.Nearest(i));
    wrong += distance > allowed ? 1 : 0;
    if (distance > worst_distance) std::tie(worst, worst_distance) = std::pair(i, distance);
  }
  if (wrong == 0) return "";
  return std::to_string(wrong) + " of " + std::to_string(integers.size()) +
         " elements are wrong by more than " + Text(allowed) + (allowed > 1 ? " steps" : " step") +
         "; the worst, " + ElementProblem(integers, right, worst);
}

// Elements that a faulty rounding treats alike.
struct Class {
  int64_t count = 0;
  std::array<int64_t, 2> missed{};  // Too low, and too high.
  std::array<size_t, 2> example{};
};

std::string BiasProblem(const std::vector<double>& integers, const Unrounded& right, bool drifts) {
  // Truncation misses all of a class. A table or polynomial that is good to half a step misses an
  // eighth, and flips in earlier nodes at most about half.
  const double most_missed = drifts ? 0.75 : 1.0 / 3;
  const int64_t least_evidence = drifts ? 24 : 8;
  const double margin = (drifts ? kDoubleRounding : right.early_rounding) + right.error + kNear;
  constexpr std::array kKinds = {"round down", "round up", "need no rounding"};
  std::array<Class, 2 * kKinds.size()> classes;
  std::unordered_set<double> seen;
  for (size_t i = 0; i < integers.size(); ++i) {
    if (!std::isfinite(right.steps[i])) continue;
    const double steps = right.Saturated(right.steps[i]);
    const double rest = steps - right.Nearest(i);
    const size_t kind = std::fabs(rest) < kNear ? 2 : rest < 0 ? 1 : 0;
    if (std::fabs(rest) > 0.5 - margin) continue;
    // Equal results are rounded alike, and so are one piece of evidence.
    if ((kind != 2 || drifts) && !seen.insert(steps).second) continue;
    Class& like = classes[2 * kind + (steps < right.zero_point ? 1 : 0)];
    ++like.count;
    if (integers[i] == right.Nearest(i)) continue;
    const size_t side = integers[i] > right.Nearest(i) ? 1 : 0;
    if (like.missed[side]++ == 0) like.example[side] = i;
  }
  for (size_t c = 0; c < classes.size(); ++c) {
    for (size_t side = 0; side < 2; ++side) {
      const int64_t missed = classes[c].missed[side];
      if (missed < least_evidence ||
          static_cast<double>(missed) <= most_missed * static_cast<double>(classes[c].count)) {
        continue;
      }
      return "the rounding is biased: of " + std::to_string(classes[c].count) +
             (c % 2 == 0 ? " positive" : " negative") + " results that are far from a tie and " +
             kKinds[c / 2] + ", " + std::to_string(missed) +
             (side == 0 ? " are too low" : " are too high") + "; the first, " +
             ElementProblem(integers, right, classes[c].example[side]);
    }
  }
  return "";
}

}  // namespace

double Unrounded::Saturated(double value) const {
  const auto [low, high] = IntegerRange(dtype);
  return std::clamp(value, low, high);
}

double Unrounded::Nearest(size_t index) const {
  return Saturated(std::nearbyint(steps[index] - zero_point) + zero_point);
}

std::string RoundingProblem(const std::vector<double>& integers, const Unrounded& right,
                            Drift drift) {
  std::string problem = DistanceProblem(integers, right, 1 + std::floor(right.error + drift.steps));
  if (!problem.empty() || drift.hides_bias) return problem;
  return BiasProblem(integers, right, drift.steps > 0);
}

}  // namespace tenon::conformance
