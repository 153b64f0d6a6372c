// Ops that reduce or scan along axes.
#include <cmath>
#include <type_traits>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

template <typename T>
using Reducer = T (*)(const Call& call, const Vector<T>& group);

template <typename T>
void ReduceAxes(const Call& call, const Ints& axes, Reducer<T> reduce) {
  const Groups groups(call.input(0).dims(), axes);
  const Vector<T> x = Read<T>(call.input(0));
  Vector<T> y(groups.count());
  for (int64_t i = 0; i < groups.count(); ++i) y[i] = reduce(call, groups.Get(x, i));
  Write(call.output(), y);
}

Ints ListedAxes(const Call& call) {
  const int rank = call.input(0).rank();
  const bool none_means_all = call.attributes().Int("noop_with_empty_axes") == 0;
  return AxesOr(ReadInts(call.input(1)), rank, none_means_all ? rank : 0);
}
Ints OneAxis(const Call& call) { return {AxisOf(call, call.input(0))}; }
Ints SpatialAxes(const Call& call) { return AxesFrom(2, call.input(0)); }

// Integers too are reduced as doubles, and the result is truncated.
template <Ints (*kAxes)(const Call&), Reducer<double> kReduce>
void ReduceFloats(const Call& call) {
  ReduceAxes(call, kAxes(call), kReduce);
}

template <Ints (*kAxes)(const Call&), Reducer<double> kOnFloats, Reducer<Exact> kOnInts>
void Reduce(const Call& call) {
  if (IsFloat(call.input(0))) {
    ReduceAxes(call, kAxes(call), kOnFloats);
  } else {
    ReduceAxes(call, kAxes(call), kOnInts);
  }
}

template <typename T>
T Total(const Call& /*call*/, const Vector<T>& group) {
  return Sum(group);
}
template <typename T>
T Mean(const Call& /*call*/, const Vector<T>& group) {
  // Integers have no NaN for the mean of nothing.
  if (std::is_same_v<T, Exact> && group.empty()) return 0;
  return Divide(Sum(group), static_cast<T>(group.size()));
}
template <typename T>
T Product(const Call& /*call*/, const Vector<T>& group) {
  T product = 1;
  for (const T value : group) product = Multiply(product, value);
  return product;
}
template <typename T>
T L1(const Call& /*call*/, const Vector<T>& group) {
  T sum = 0;
  for (const T value : group) sum += Abs(value);
  return sum;
}
template <typename T>
T SumSquare(const Call& /*call*/, const Vector<T>& group) {
  T sum = 0;
  for (const T value : group) sum += Multiply(value, value);
  return sum;
}
template <typename T>
T Largest(const Call& call, const Vector<T>& group) {
  T largest = 0;
  if constexpr (std::is_same_v<T, double>) {
    largest = -kInfinity;
  } else {
    largest = Lowest(call.input(0).dtype());
  }
  for (const T value : group) largest = Max(largest, value);
  return largest;
}
template <typename T>
T Smallest(const Call& call, const Vector<T>& group) {
  T smallest = 0;
  if constexpr (std::is_same_v<T, double>) {
    smallest = kInfinity;
  } else {
    smallest = Highest(call.input(0).dtype());
  }
  for (const T value : group) smallest = Min(smallest, value);
  return smallest;
}

double L2(const Call& call, const Floats& group) { return std::sqrt(SumSquare(call, group)); }
double Lp(const Call& call, const Floats& group) {
  return LpNorm(group, static_cast<double>(call.attributes().Int("p")));
}
double LogSum(const Call& /*call*/, const Floats& group) { return std::log(Sum(group)); }
double LogSumExp(const Call& call, const Floats& group) {
  const double largest = Largest(call, group);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double value : group) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

// The place of the largest of `kSign` times the values. NaN wins for either sign.
template <typename T, int kSign>
T Extreme(const Call& call, const Vector<T>& group) {
  const bool last = call.attributes().Int("select_last_index") != 0;
  const auto key = [&](size_t i) { return kSign > 0 ? group[i] : -group[i]; };
  size_t best = 0;
  for (size_t i = 1; i < group.size(); ++i) {
    if (last ? !SortsBefore(key(i), key(best)) : SortsBefore(key(best), key(i))) best = i;
  }
  return static_cast<T>(best);
}

template <typename T>
void ScanAs(const Call& call, bool multiply) {
  const Arg x = call.input(0);
  const bool reverse = call.attributes().Int("reverse") != 0;
  const bool exclusive = call.attributes().Int("exclusive") != 0;
  const Groups lines(x.dims(), {CheckedAxis(IntOr(call.input(1), 0), x.rank())});
  Vector<T> values = Read<T>(x);
  for (int64_t line = 0; line < lines.count(); ++line) {
    T before = multiply ? 1 : 0;
    for (int64_t i = 0; i < lines.size(); ++i) {
      T& value = values[lines.Offset(line, reverse ? lines.size() - 1 - i : i)];
      const T after = multiply ? before * value : before + value;
      value = exclusive ? before : after;
      before = after;
    }
  }
  Write(call.output(), values);
}
template <bool kMultiply>
void Scan(const Call& call) {
  IsFloat(call.input(0)) ? ScanAs<double>(call, kMultiply) : ScanAs<uint64_t>(call, kMultiply);
}

void LogCumSumExp(const Call& call) {
  const Arg x = call.input(0);
  const auto scan = [](Floats& line) {
    for (size_t i = 1; i < line.size(); ++i) {
      const double gap = line[i] == line[i - 1] ? 0 : std::fabs(line[i] - line[i - 1]);
      line[i] = Max(line[i], line[i - 1]) + std::log1p(std::exp(-gap));
    }
  };
  Write(call.output(), ChangeGroups(ReadFloats(x), x.dims(), {AxisOf(call, x)}, scan));
}

constexpr Kernel kKernels[] = {
    {"ArgMax", kNumbers, Reduce<OneAxis, Extreme<double, 1>, Extreme<Exact, 1>>},
    {"ArgMin", kNumbers, Reduce<OneAxis, Extreme<double, -1>, Extreme<Exact, -1>>},
    {"CumProd", kNumbers, Scan<true>},
    {"CumSum", kNumbers, Scan<false>},
    {"GlobalAveragePool", kFloats, ReduceFloats<SpatialAxes, Mean>},
    {"GlobalLpPool", kFloats, ReduceFloats<SpatialAxes, Lp>},
    {"GlobalMaxPool", kFloats, ReduceFloats<SpatialAxes, Largest>},
    {"LogCumSumExp", kFloats, LogCumSumExp},
    {"ReduceL1", kNumbers, Reduce<ListedAxes, L1, L1>},
    {"ReduceL2", kNumbers, ReduceFloats<ListedAxes, L2>},
    {"ReduceLogSum", kNumbers, ReduceFloats<ListedAxes, LogSum>},
    {"ReduceLogSumExp", kNumbers, ReduceFloats<ListedAxes, LogSumExp>},
    {"ReduceMax", kNumbersAndBool, Reduce<ListedAxes, Largest, Largest>},
    {"ReduceMean", kNumbers, Reduce<ListedAxes, Mean, Mean>},
    {"ReduceMin", kNumbersAndBool, Reduce<ListedAxes, Smallest, Smallest>},
    {"ReduceProd", kNumbers, Reduce<ListedAxes, Product, Product>},
    {"ReduceSum", kNumbers, Reduce<ListedAxes, Total, Total>},
    {"ReduceSumSquare", kNumbers, Reduce<ListedAxes, SumSquare, SumSquare>},
};

}  // namespace

Family ReductionKernels() { return kKernels; }

}  // namespace tenon::reference
