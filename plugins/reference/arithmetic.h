// The scalar operations that several families share, on double and on Exact.
#ifndef TENON_PLUGINS_REFERENCE_ARITHMETIC_H_
#define TENON_PLUGINS_REFERENCE_ARITHMETIC_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "plugins/reference/values.h"

namespace tenon::reference {

inline bool IsNan(double x) { return std::isnan(x); }
inline bool IsNan(Exact /*x*/) { return false; }

inline double Abs(double x) { return std::fabs(x); }
inline Exact Abs(Exact x) { return x < 0 ? -x : x; }

inline double Multiply(double a, double b) { return a * b; }
// Right in the low 64 bits, which are all that any dtype keeps.
inline Exact Multiply(Exact a, Exact b) {
  const uint64_t low = static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return low;
}

inline double Divide(double a, double b) { return a / b; }
inline Exact Divide(Exact a, Exact b) {
  if (b == 0) Invalid("integer division by zero");
  return a / b;
}

// These two give NaN if either operand is NaN.
template <typename T>
T Max(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}
template <typename T>
T Min(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}

// A strict weak order in which all NaNs are equal and above everything else.
template <typename T>
bool SortsBefore(T a, T b) {
  return a < b || (IsNan(b) && !IsNan(a));
}

// The remainder in [0, n), for a positive n.
inline int64_t FloorMod(Exact a, int64_t n) { return static_cast<int64_t>((a % n + n) % n); }

// Folds a coordinate into [0, n) by mirrors at the two ends, which may repeat the end elements.
inline int64_t Reflect(Exact coordinate, int64_t n, bool repeat_ends) {
  const int64_t gap = repeat_ends ? 1 : 0;
  const int64_t period = std::max<int64_t>(2 * (n - 1 + gap), 1);
  return std::min(FloorMod(coordinate, period), FloorMod(-coordinate - gap, period));
}

inline double Sigmoid(double x) {
  return x >= 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x));
}
inline double Softplus(double x) { return Max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }
inline double Softsign(double x) { return x / (1 + std::fabs(x)); }
inline double Elu(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
inline double LeakyRelu(double x, double alpha) { return x < 0 ? alpha * x : x; }
inline double ThresholdedRelu(double x, double alpha) { return x > alpha ? x : 0; }
inline double HardSigmoid(double x, double alpha, double beta) {
  return Min(Max(alpha * x + beta, 0.0), 1.0);
}

template <typename T>
T Sum(const Vector<T>& values) {
  T sum = 0;
  for (const T value : values) sum += value;
  return sum;
}

inline double LpNorm(const Floats& values, double p) {
  double sum = 0;
  for (const double value : values) sum += std::pow(std::fabs(value), p);
  return std::pow(sum, 1 / p);
}

inline void LogSoftmax(Floats& values) {
  double largest = -kInfinity;
  for (const double value : values) largest = Max(largest, value);
  // The largest element's term of 1 would swallow small ones, so the sum is made without it.
  double small_terms = 0;
  double other_ones = -1;
  for (const double value : values)
    (value == largest ? other_ones : small_terms) += std::exp(value - largest);
  const double log_sum = std::log1p(other_ones + small_terms);
  for (double& value : values) value = value - largest - log_sum;
}

inline void Softmax(Floats& values) {
  LogSoftmax(values);
  for (double& value : values) value = std::exp(value);
}

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_ARITHMETIC_H_
