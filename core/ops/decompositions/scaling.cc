#include "core/ops/decompositions/scaling.h"

#include <cmath>

namespace tenon::core {
namespace {

bool CountIsAtMost(Expansion& e, int64_t limit) {
  const std::optional<Dims> count = e.Ints("count");
  return count && (*count)[0] <= limit;
}

}  // namespace

void NameReal(Expansion& e, std::string_view name, double value) {
  e.SetConstant(name, Tensor::Scalar(e.context().dtype(0) == TN_F64 ? TN_F64 : TN_F32, value));
}

void NameCount(Expansion& e, std::string_view reduced) {
  // The first form is known even where the sizes of other axes are not.
  const std::optional<Dims> axes = e.Ints("axes");
  e.Run(axes && !axes->empty() ? "count = ReduceProd<keepdims = 0>(Shape(v)[[axes]])"
                               : "count = Size(v) / Max(Size($0), 1)",
        reduced);
}

std::string DivisionByExcess(Expansion& e) {
  constexpr int64_t kMostTerms = 32768;
  if (CountIsAtMost(e, kMostTerms)) return "";
  e.Run("excess = Max(CastLike(count, v) / $0, 1)", kMostTerms);
  return " / excess";
}

void NameUnit(Expansion& e, bool all_by_default) {
  e.Run(
      "peak = ReduceMax<noop_with_empty_axes = $0>(Abs(v), axes)"
      "  unit = Where(Less(0, peak), Where(Less(peak, inf), peak, 1), 1)",
      all_by_default ? 0 : 1);
  NameCount(e, "peak");
}

void NameNorm(Expansion& e, int64_t p) {
  if (p <= 2) return e.Run("norm = ReduceL$0<noop_with_empty_axes = 1>(v, axes)", p);
  NameUnit(e);
  const std::string shrink = DivisionByExcess(e);
  e.Run(
      "norm = Pow(ReduceSum<noop_with_empty_axes = 1>(Pow(Abs(v) / unit, $0.0)$1, axes), 1.0 / $0)",
      p, shrink);
  if (!shrink.empty()) e.Run("norm = norm * Pow(excess, 1.0 / $0)", p);
  e.Run("norm = norm * unit");
}

void NameRootMeanSquare(Expansion& e, double epsilon) {
  NameUnit(e);
  NameReal(e, "least", std::sqrt(std::fabs(epsilon)));
  // The root of the usual 1e-12 is a subnormal half, with few digits.
  NameReal(e, "lifted_least", std::sqrt(std::fabs(epsilon)) * 1024);
  if (epsilon != 0) e.Run("unit = Where(Less(least, peak), unit, least)");
  // With one outlier the mean is 1 / count, which must stay well above the least normal half.
  constexpr int64_t kMostTerms = 4096;
  const bool lifted = !CountIsAtMost(e, kMostTerms);
  if (lifted) e.Run("gain = Sqrt(Max(CastLike(count, v) / $0, 1))", kMostTerms);
  e.Run(
      "w = v / unit$0  r = lifted_least / unit / 1024$0  square = ReduceMean<noop_with_empty_axes "
      "= 1>(w * w, "
      "axes)"
      "  rms = Sqrt(square)$1 * unit  padded_rms = Sqrt(square $2 r * r)$1 * unit",
      lifted ? " * gain" : "", lifted ? " / gain" : "", epsilon < 0 ? "-" : "+");
}

}  // namespace tenon::core
