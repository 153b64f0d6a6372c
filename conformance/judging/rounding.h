// Judges the integers that a device rounded a result to, against the unrounded result. One step of
// error is allowed anywhere, which alone would let truncation pass. But sound arithmetic differs
// from rounding to nearest only near ties, so the elements that lie far from one show a bias.
#ifndef TENON_CONFORMANCE_JUDGING_ROUNDING_H_
#define TENON_CONFORMANCE_JUDGING_ROUNDING_H_

#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

// A fixed-point product that is rounded and then shifted by one place, with rounding again, is
// moved by this much before its last rounding. Longer shifts move it less.
inline constexpr double kDoubleRounding = 0.25;

// A result in steps of its quantisation, with the zero point added.
struct Unrounded {
  DType dtype = 0;  // That it is rounded to.
  Tensor::Dims dims;
  std::vector<double> steps;  // One that is not finite has no right integer.
  double zero_point = 0;
  double error = 0;  // That a short multiplier or float arithmetic may add, in steps.
  double early_rounding = kDoubleRounding;  // What a rounding before the last may add.

  double Saturated(double value) const;
  double Nearest(size_t index) const;
};

// What the roundings of earlier nodes may have done to a result.
struct Drift {
  double steps = 0;
  bool hides_bias = false;  // So many came before that they may move all elements one way.
};

// Empty if the integers are right. Otherwise it describes the worst element, or the bias.
std::string RoundingProblem(const std::vector<double>& integers, const Unrounded& right,
                            Drift drift = {});

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGING_ROUNDING_H_
