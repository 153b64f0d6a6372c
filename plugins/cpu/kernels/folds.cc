// Reductions and scans along axes, in every plain dtype. Those that only add f32 are in
// sums.cc.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// How many neighbouring lines go down their axis together.
constexpr size_t kColumns = 512;

// A tensor as [outer][length][inner], of which one task takes `columns` lines of one `outer`.
struct Lines {
  size_t length = 1;
  size_t inner = 1;
  size_t columns = 1;
};

template <typename Visit>
void ForLines(const Workers& workers, const sdk::AxisSplit& split, const Visit& visit) {
  const size_t inner = Size(split.inner);
  const size_t pieces = DivideUp(inner, kColumns);
  const size_t cost = Size(split.length) * std::min(inner, kColumns);
  workers.Split(Size(split.outer) * pieces, cost, [&](size_t at, size_t end, size_t) {
    for (; at < end; ++at) {
      const size_t outer = pieces == 1 ? at : at / pieces;
      const size_t column = (at - outer * pieces) * kColumns;
      visit(outer, column, Lines{Size(split.length), inner, std::min(kColumns, inner - column)});
    }
  });
}

// Floats are added in f64, so that a long sum keeps its accuracy.
template <typename T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, Wrapping<T>>;

// A fold has a start, what each element brings, how two of those join, and the result.
template <typename T>
struct Summing {
  using State = Total<T>;
  static constexpr State kStart = 0;
  static State Term(T x) { return static_cast<State>(x); }
  static State Join(State a, State b) { return a + b; }
  static T Finish(State total, size_t /*length*/) { return static_cast<T>(total); }
};
template <typename T>
struct Multiplying : Summing<T> {
  static constexpr Total<T> kStart = 1;
  static Total<T> Join(Total<T> a, Total<T> b) { return a * b; }
};
template <typename T>
struct Magnitudes : Summing<T> {
  static Total<T> Term(T x) {
    if constexpr (std::is_floating_point_v<T>) return std::abs(x);
    return x > 0 ? static_cast<Total<T>>(x) : -static_cast<Total<T>>(x);
  }
};
template <typename T>
struct Squares : Summing<T> {
  static Total<T> Term(T x) { return static_cast<Total<T>>(x) * static_cast<Total<T>>(x); }
};
template <typename T>
struct Norm : Squares<T> {
  static T Finish(double total, size_t /*length*/) { return static_cast<T>(std::sqrt(total)); }
};
template <typename T>
struct Averaging : Summing<T> {
  static T Finish(double total, size_t length) {
    return static_cast<T>(total / static_cast<double>(length));
  }
};
template <typename T, bool kLargest>
struct Extreme {
  using State = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kStart = Limits::has_infinity
                                  ? (kLargest ? -Limits::infinity() : Limits::infinity())
                              : kLargest ? Limits::lowest()
                                         : Limits::max();
  static T Term(T x) { return x; }
  static T Join(T a, T b) { return kLargest ? Larger(a, b) : Smaller(a, b); }
  static T Finish(T extreme, size_t /*length*/) { return extreme; }
};
template <typename T>
using Largest = Extreme<T, true>;
template <typename T>
using Smallest = Extreme<T, false>;
template <typename T>
struct AllTrue : Smallest<T> {
  static constexpr T kStart = 1;
};

using LinesFunction = void (*)(const void* x, const Lines& lines, void* y);

template <typename T, typename Fold>
void FoldLines(const void* from, const Lines& lines, void* to) {
  const auto* x = static_cast<const T*>(from);
  std::array<typename Fold::State, kColumns> states;
  if (lines.inner > 1) {
    std::fill_n(states.begin(), lines.columns, Fold::kStart);
    for (size_t i = 0; i < lines.length; ++i, x += lines.inner) {
      for (size_t j = 0; j < lines.columns; ++j)
        states[j] = Fold::Join(states[j], Fold::Term(x[j]));
    }
    for (size_t j = 0; j < lines.columns; ++j)
      static_cast<T*>(to)[j] = Fold::Finish(states[j], lines.length);
    return;
  }
  // Several chains, which the compiler can keep in vectors.
  constexpr size_t kChains = 64 / sizeof(T);
  auto state = Fold::kStart;
  size_t i = 0;
  if (lines.length >= 2 * kChains) {
    std::array<typename Fold::State, kChains> chains;
    chains.fill(Fold::kStart);
    for (; i + kChains <= lines.length; i += kChains) {
#pragma GCC unroll 1
      for (size_t j = 0; j < kChains; ++j) chains[j] = Fold::Join(chains[j], Fold::Term(x[i + j]));
    }
    for (const auto chain : chains) state = Fold::Join(state, chain);
  }
  for (; i < lines.length; ++i) state = Fold::Join(state, Fold::Term(x[i]));
  *static_cast<T*>(to) = Fold::Finish(state, lines.length);
}

template <template <typename> class Fold>
LinesFunction FoldOfNumbers(DType dtype) {
  return WithType(dtype, []<typename T>(T) -> LinesFunction { return FoldLines<T, Fold<T>>; });
}
template <template <typename> class Fold>
LinesFunction FoldOfFloats(DType dtype) {
  return dtype == TN_F32 ? FoldLines<float, Fold<float>> : FoldLines<double, Fold<double>>;
}
LinesFunction FoldOfLeast(DType dtype) {
  return dtype == TN_BOOL ? FoldLines<uint8_t, AllTrue<uint8_t>> : FoldOfNumbers<Smallest>(dtype);
}

struct ReduceRow {
  const char* op;
  DTypeSet dtypes;
  LinesFunction (*find)(DType);
  std::optional<Binary> in_f32 = {};  // The routine that is faster for f32, if there is one.
};

constexpr DTypeSet kPlainFloats = DTypes(TN_F32, TN_F64);
constexpr ReduceRow kReduceRows[] = {
    {"ReduceSum", kPlainNumbers, FoldOfNumbers<Summing>},
    {"ReduceProd", kPlainNumbers, FoldOfNumbers<Multiplying>},
    {"ReduceL1", kPlainNumbers, FoldOfNumbers<Magnitudes>},
    {"ReduceSumSquare", kPlainNumbers, FoldOfNumbers<Squares>},
    {"ReduceL2", kPlainFloats, FoldOfFloats<Norm>},
    {"ReduceMean", kPlainFloats, FoldOfFloats<Averaging>},
    {"ReduceMax", kPlainNumbersAndBool, FoldOfNumbers<Largest>, Binary::kMax},
    {"ReduceMin", kPlainNumbersAndBool, FoldOfLeast, Binary::kMin},
};

class FoldKernel {
 public:
  explicit FoldKernel(sdk::Creating& creating)
      : fold_(creating.user<ReduceRow>().find(creating.input(0).dtype())),
        in_f32_(creating.input(0).dtype() == TN_F32 ? creating.user<ReduceRow>().in_f32
                                                    : std::nullopt) {}

  static ReducedAxes Prepare(sdk::Preparing& preparing) {
    return {preparing, sdk::ReducedAxes(preparing.node())};
  }

  void Launch(const sdk::Call& call, const ReducedAxes& axes) const {
    const auto* x = static_cast<const std::byte*>(axes.Input(call));
    auto* y = call.output().data<std::byte>();
    const size_t bytes = ByteSize(call.output().dtype(), 1);
    ForLines(WorkersOf(call), axes.split(), [&](size_t outer, size_t column, const Lines& lines) {
      const void* from =
          lines.length > 0 ? x + (outer * lines.length * lines.inner + column) * bytes : x;
      void* to = y + (outer * lines.inner + column) * bytes;
      if (!in_f32_ || lines.length < 2) return fold_(from, lines, to);
      FoldFloats(MachineOf(call), *in_f32_, static_cast<const float*>(from), lines,
                 static_cast<float*>(to));
    });
  }

 private:
  static void FoldFloats(const Machine& machine, Binary op, const float* x, const Lines& lines,
                         float* y) {
    if (lines.inner == 1) {
      *y = (op == Binary::kMax ? machine.rows.largest : machine.rows.smallest)(x, lines.length);
      return;
    }
    for (size_t i = 1; i < lines.length; ++i)
      machine.binary(op)(i == 1 ? x : y, x + i * lines.inner, y, lines.columns);
  }

  LinesFunction fold_;
  std::optional<Binary> in_f32_;
};

// Whether `a` is a better candidate than `b`. A NaN beats any number.
template <bool kLargest, typename T>
bool Beats(T a, T b) {
  return (kLargest ? !(a <= b) : !(a >= b)) & (b == b);  // NOLINT(misc-redundant-expression)
}

// With `step` negative it goes backwards, so that of equal elements the last wins.
template <typename T, bool kLargest>
void FindExtremes(const void* from, ptrdiff_t step, const Lines& lines, int64_t* y) {
  const auto* x = static_cast<const T*>(from);
  if (lines.columns == 1 || lines.length > UINT32_MAX) {
    for (size_t j = 0; j < lines.columns; ++j, ++x) {
      T best = *x;
      size_t place = 0;
      for (size_t i = 1; i < lines.length; ++i) {
        const T value = x[Signed(i) * step];
        if (kLargest ? value <= best : value >= best) [[likely]]
          continue;
        if (Beats<kLargest>(value, best)) std::tie(best, place) = std::pair(value, i);
      }
      y[j] = Signed(place);
    }
    return;
  }
  std::array<T, kColumns> best;
  std::array<uint32_t, kColumns> places;
  std::copy_n(x, lines.columns, best.begin());
  std::fill_n(places.begin(), lines.columns, 0);
  for (size_t i = 1; i < lines.length; ++i) {
    x += step;
    for (size_t j = 0; j < lines.columns; ++j) {
      const bool better = Beats<kLargest>(x[j], best[j]);
      places[j] = better ? static_cast<uint32_t>(i) : places[j];
      best[j] = better ? x[j] : best[j];
    }
  }
  std::copy_n(places.begin(), lines.columns, y);
}

// ArgMax, ArgMin and Hardmax.
class ArgKernel {
 public:
  explicit ArgKernel(sdk::Creating& creating)
      : largest_(creating.node().op() != "ArgMin"),
        marks_(creating.node().op() == "Hardmax"),
        last_(creating.attributes().Int("select_last_index") != 0),
        find_(WithType(creating.input(0).dtype(), [&]<typename T>(T) {
          return largest_ ? FindExtremes<T, true> : FindExtremes<T, false>;
        })) {}

  static sdk::AxisSplit Prepare(sdk::Preparing& preparing) {
    const auto split = sdk::SplitAt(preparing.input(0).dims(), preparing.attributes().Int("axis"));
    if (split.length == 0) sdk::Invalid("an empty axis has no extreme");
    return split;
  }

  void Launch(const sdk::Call& call, const sdk::AxisSplit& split) const {
    ForLines(WorkersOf(call), split, [&](size_t outer, size_t column, const Lines& lines) {
      const size_t start = outer * lines.length * lines.inner + column;
      if (!marks_)
        return Find(call, start, lines,
                    call.output().data<int64_t>() + outer * lines.inner + column);
      std::array<int64_t, kColumns> places;
      Find(call, start, lines, places.data());
      float* y = call.output().data<float>() + start;
      if (lines.columns == lines.inner) std::fill_n(y, lines.length * lines.inner, 0.0F);
      for (size_t i = 0; lines.columns < lines.inner && i < lines.length; ++i)
        std::fill_n(y + i * lines.inner, lines.columns, 0.0F);
      for (size_t j = 0; j < lines.columns; ++j) y[Size(places[j]) * lines.inner + j] = 1;
    });
  }

 private:
  void Find(const sdk::Call& call, size_t start, const Lines& lines, int64_t* places) const {
    const sdk::Arg x = call.input(0);
    if (x.dtype() == TN_F32 && lines.inner == 1 && !last_) {
      const RowRoutines& rows = MachineOf(call).rows;
      const float* line = x.data<const float>() + start;
      *places = Signed(rows.find(line, lines.length,
                                 (largest_ ? rows.largest : rows.smallest)(line, lines.length)));
      return;
    }
    if (last_) start += (lines.length - 1) * lines.inner;
    find_(x.data<const std::byte>() + ByteSize(x.dtype(), Signed(start)),
          last_ ? -Signed(lines.inner) : Signed(lines.inner), lines, places);
    for (size_t j = 0; last_ && j < lines.columns; ++j)
      places[j] = Signed(lines.length) - 1 - places[j];
  }

  bool largest_;
  bool marks_;
  bool last_;
  void (*find_)(const void*, ptrdiff_t, const Lines&, int64_t*);
};

template <typename T, typename Fold>
void ScanLines(const RowRoutines& rows, const void* from, ptrdiff_t step, const Lines& lines,
               bool exclusive, void* to) {
  const auto* x = static_cast<const T*>(from);
  auto* y = static_cast<T*>(to);
  if (exclusive) std::fill_n(y, lines.columns, static_cast<T>(Fold::kStart));
  const size_t skipped = exclusive ? 1 : 0;
  if (lines.columns == 1) {
    auto state = Fold::kStart;
    for (size_t i = skipped; i < lines.length; ++i) {
      state = Fold::Join(state, Fold::Term(x[Signed(i - skipped) * step]));
      y[Signed(i) * step] = static_cast<T>(state);
    }
    return;
  }
  std::array<typename Fold::State, kColumns> states;
  std::fill_n(states.begin(), lines.columns, Fold::kStart);
  for (size_t i = skipped; i < lines.length; ++i) {
    const T* row = x + Signed(i - skipped) * step;
    T* result = y + Signed(i) * step;
    if constexpr (std::is_same_v<T, float>) {
      // A few rows at a time, so that the totals are stored seldom.
      const size_t count = std::min<size_t>(4, lines.length - i);
      (Fold::kStart == 0 ? rows.running_sums : rows.running_products)(
          row, step, count, states.data(), result, lines.columns);
      i += count - 1;
    } else if (i == 0) {
      std::copy_n(row, lines.columns, result);
    } else {
      const T* before = result - step;
#pragma GCC unroll 4
      for (size_t j = 0, count = lines.columns; j < count; ++j)
        result[j] = static_cast<T>(Fold::Join(Fold::Term(before[j]), Fold::Term(row[j])));
    }
  }
}

template <template <typename> class Fold>
void Scan(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const int64_t axis = Indices(call.input(1))[0];
  if (axis < -x.rank() || axis >= x.rank()) {
    sdk::Invalid("axis " + std::to_string(axis) + " is out of range for rank " +
                 std::to_string(x.rank()));
  }
  const sdk::AxisSplit split = sdk::SplitAt(x.dims(), axis);
  const bool reverse = call.attributes().Int("reverse") != 0;
  const bool exclusive = call.attributes().Int("exclusive") != 0;
  const auto scan = WithType(x.dtype(), []<typename T>(T) { return ScanLines<T, Fold<T>>; });
  ForLines(WorkersOf(call), split, [&](size_t outer, size_t column, const Lines& lines) {
    const size_t first =
        (outer * lines.length + (reverse ? lines.length - 1 : 0)) * lines.inner + column;
    const size_t start = ByteSize(x.dtype(), Signed(first));
    scan(MachineOf(call).rows, x.data<const std::byte>() + start,
         reverse ? -split.inner : split.inner, lines, exclusive,
         call.output().data<std::byte>() + start);
  });
}

}  // namespace

void AddFoldKernels(sdk::Registry& registry) {
  for (const ReduceRow& row : kReduceRows) registry.Claim<FoldKernel>(row.op, row.dtypes, &row);
  for (const char* op : {"ArgMax", "ArgMin"}) registry.Claim<ArgKernel>(op, kPlainNumbers);
  registry.Claim<ArgKernel>("Hardmax", kF32Only);
  registry.Claim("CumSum", kPlainNumbers, Scan<Summing>);
  registry.Claim("CumProd", kPlainNumbers, Scan<Multiplying>);
}

}  // namespace tenon::cpu
