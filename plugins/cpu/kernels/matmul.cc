// Products of matrices that are only known at run time, and determinants.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/matrices.h"

namespace tenon::cpu {
namespace {

struct Operands {
  Matrices a;
  Matrices b;
  sdk::Dims batch;
};

Operands OperandsOf(const sdk::Preparing& preparing) {
  Matrices a(preparing.input(0));
  Matrices b(preparing.input(1));
  if (a.dims.size() == 1) a.InsertAxis(0);
  if (b.dims.size() == 1) b.InsertAxis(1);
  if (preparing.attributes().Int("transA") != 0) a.Transpose();
  if (preparing.attributes().Int("transB") != 0) b.Transpose();
  const sdk::Dims batch =
      preparing.output().dims().first(std::max(a.dims.size(), b.dims.size()) - 2);
  return {std::move(a), std::move(b), batch};
}

// MatMul and Gemm on f32.
class MatMulKernel {
 public:
  struct Plan {
    std::vector<size_t> a_starts;
    std::vector<size_t> b_starts;
    size_t rows = 0;
    Panels panels;
    MatrixOrder order;
    size_t packed_words = 0;
    bool by_matrices = false;  // Whether threads take whole products, or share each one.
    std::optional<StridedCopy> transpose_a;
    size_t a_at = 0;
    std::optional<Broadcast> add_c;
    size_t c_at = 0;
  };

  explicit MatMulKernel(sdk::Creating& creating)
      : alpha_(creating.attributes().Float("alpha", 1)),
        beta_(creating.attributes().Float("beta", 1)) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    const Machine& machine = MachineOf(preparing);
    const sdk::Value y = preparing.output();
    const auto [a, b, batch] = OperandsOf(preparing);
    Plan plan;
    plan.rows = a.rows();
    plan.panels = {machine, b.rows(), b.columns()};
    plan.order = b.order();
    if (b.dims.size() == 2) {
      plan.rows *= Size(ElementCount(batch));
      plan.a_starts = plan.b_starts = {0};
    } else {
      plan.a_starts = a.Starts(batch);
      plan.b_starts = b.Starts(batch);
    }
    plan.by_matrices = plan.a_starts.size() >= preparing.threads();
    plan.packed_words = RoundUp(plan.panels.words(), kMaxLanes);
    ScratchPlan scratch;
    scratch.Reserve((plan.by_matrices ? preparing.threads() : 1) * plan.packed_words *
                    sizeof(Word));
    if (preparing.attributes().Int("transA") != 0) {
      plan.transpose_a.emplace(LoopsOver(a.dims, sdk::Strides(a.dims), a.steps), sizeof(float));
      plan.a_at = scratch.Reserve(preparing.input(0).bytes());
    }
    if (const sdk::Value c = preparing.input(2); c && beta_ != 0) {
      plan.add_c.emplace(machine, Binary::kAdd,
                         LoopsOver(y.dims(), StepsOf(y), StepsOf(y), BroadcastSteps(c, 2)));
      plan.c_at = scratch.Reserve(c.bytes());
    }
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    Multiply(call, plan);
    const BinaryFunction scale = MachineOf(call).binary(Binary::kMul, Repeated::kSecond);
    auto* y = call.output().data<float>();
    if (alpha_ != 1) scale(y, &alpha_, y, Size(call.output().count()));
    if (plan.add_c) {
      float* c = call.scratch().data<float>() + plan.c_at;
      scale(call.input(2).data<const float>(), &beta_, c, Size(call.input(2).count()));
      plan.add_c->Run(WorkersOf(call), y, c, y);
    }
  }

 private:
  static void Multiply(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const Panels& panels = plan.panels;
    const auto* a = call.input(0).data<const float>();
    const auto* b = call.input(1).data<const float>();
    auto* y = call.output().data<float>();
    auto* scratch = call.scratch().data<float>();
    if (panels.channels == 0) {
      std::fill_n(y, call.output().count(), 0.0F);
      return;
    }
    if (plan.transpose_a) {
      plan.transpose_a->Run(machine, WorkersOf(call), a, scratch + plan.a_at);
      a = scratch + plan.a_at;
    }
    const Workers outer = plan.by_matrices ? WorkersOf(call) : Workers();
    const Workers inner = plan.by_matrices ? Workers() : WorkersOf(call);
    const size_t cost = panels.words() * DivideUp(plan.rows, 4);
    outer.Split(plan.a_starts.size(), cost, [&](size_t begin, size_t end, size_t part) {
      Word* packed = scratch + part * plan.packed_words;
      for (size_t i = begin; i < end; ++i) {
        if (i == begin || plan.b_starts[i] != plan.b_starts[i - 1]) {
          PackFloats(machine, inner, panels, b + plan.b_starts[i], plan.order, nullptr, packed);
        }
        Gemm(machine, inner, a + plan.a_starts[i], {.count = plan.rows, .step = panels.channels},
             panels, packed, {}, y + i * plan.rows * panels.columns, panels.columns);
      }
    });
  }

  float alpha_;
  float beta_;
};

// MatMul on integers and f64.
class PlainMatMulKernel {
 public:
  struct Plan {
    std::vector<size_t> a_starts;
    std::vector<size_t> b_starts;
    size_t rows;
    size_t depth;
    size_t columns;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const auto [a, b, batch] = OperandsOf(preparing);
    return {a.Starts(batch), b.Starts(batch), a.rows(), a.columns(), b.columns()};
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const size_t cost = plan.depth * plan.columns;
    WorkersOf(call).Split(plan.a_starts.size() * plan.rows, cost,
                          [&](size_t row, size_t end, size_t) {
                            const DType dtype = call.output().dtype();
                            const auto multiply = dtype == TN_F64          ? MultiplyRow<double>
                                                  : DTypeBits(dtype) == 32 ? MultiplyRow<uint32_t>
                                                                           : MultiplyRow<uint64_t>;
                            for (; row < end; ++row) multiply(call, plan, row);
                          });
  }

 private:
  template <typename T>
  static void MultiplyRow(const sdk::Call& call, const Plan& plan, size_t row) {
    const size_t columns = plan.columns;
    T* y = call.output().data<T>() + row * columns;
    std::fill_n(y, columns, 0);
    if (plan.depth == 0) return;
    const T* a = call.input(0).data<const T>() + plan.a_starts[row / plan.rows] +
                 row % plan.rows * plan.depth;
    const T* b = call.input(1).data<const T>() + plan.b_starts[row / plan.rows];
    size_t left = plan.depth;
    // Four terms at a time, so that the sums are stored seldom.
    for (; left >= 4; left -= 4, a += 4, b += 4 * columns) {
      const std::array<T, 4> terms = {a[0], a[1], a[2], a[3]};
      for (size_t i = 0; i < columns; ++i) {
        y[i] = y[i] + terms[0] * b[i] + terms[1] * b[columns + i] + terms[2] * b[2 * columns + i] +
               terms[3] * b[3 * columns + i];
      }
    }
    for (; left > 0; --left, ++a, b += columns) {
      const T term = *a;
      for (size_t i = 0; i < columns; ++i) y[i] += term * b[i];
    }
  }
};

// One product for each group that is chosen, of the rows that chose it.
class GroupedMatMulKernel {
 public:
  struct Plan {
    Panels panels;
    MatrixOrder order;
    size_t rows_at = 0;
    size_t results_at = 0;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value y = preparing.output();
    Matrices weights(preparing.input(1));
    if (preparing.attributes().Int("transB") != 0) weights.Transpose();
    Plan plan{{MachineOf(preparing), weights.rows(), weights.columns()}, weights.order()};
    ScratchPlan scratch;
    scratch.Reserve(plan.panels.words() * sizeof(Word));
    plan.rows_at = scratch.Reserve(ByteSize(TN_F32, y.dim(0) * y.dim(1)) * weights.rows());
    plan.results_at = scratch.Reserve(y.bytes());
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const size_t depth = plan.panels.channels;
    const size_t columns = plan.panels.columns;
    const size_t count = Size(call.input(2).count());
    const Indices groups(call.input(2));
    for (size_t i = 0; i < count; ++i) {
      if (groups[i] < 0 || groups[i] >= call.input(1).dim(0))
        RefuseIndex(groups[i], call.input(1).dim(0));
    }
    auto* const packed = call.scratch().data<Word>();
    for (size_t group = 0; group < Size(call.input(1).dim(0)); ++group) {
      size_t rows = 0;
      for (size_t i = 0; i < count; ++i) {
        if (Size(groups[i]) != group) continue;
        std::copy_n(call.input(0).data<const float>() + i / Size(call.input(2).dim(1)) * depth,
                    depth, packed + plan.rows_at + rows++ * depth);
      }
      if (rows == 0) continue;
      if (depth > 0) {
        PackFloats(MachineOf(call), WorkersOf(call), plan.panels,
                   call.input(1).data<const float>() + group * depth * columns, plan.order, nullptr,
                   packed);
      }
      float* const results = packed + plan.results_at;
      Gemm(MachineOf(call), WorkersOf(call), packed + plan.rows_at, {.count = rows, .step = depth},
           plan.panels, packed,
           {.bias = OffsetOrNull(call.input(3).data<const float>(), group * columns)}, results,
           columns);
      for (size_t i = 0, row = 0; i < count; ++i) {
        if (Size(groups[i]) == group)
          std::copy_n(results + row++ * columns, columns,
                      call.output().data<float>() + i * columns);
      }
    }
  }
};

// By elimination in f64, with the largest pivot of each column.
class DeterminantKernel {
 public:
  static size_t Prepare(sdk::Preparing& preparing) {
    const size_t n = Size(preparing.input(0).dim(-1));
    preparing.SetScratch(preparing.threads() * n * n * sizeof(double));
    return n;
  }

  static void Launch(const sdk::Call& call, size_t n) {
    WorkersOf(call).Split(
        Size(call.output().count()), n * n * n, [&](size_t i, size_t end, size_t part) {
          double* matrix = call.scratch().data<double>() + part * n * n;
          for (; i < end; ++i) {
            std::copy_n(call.input(0).data<const float>() + i * n * n, n * n, matrix);
            call.output().data<float>()[i] = static_cast<float>(Eliminate(matrix, n));
          }
        });
  }

 private:
  static double Eliminate(double* corner, size_t n) {
    double product = 1;
    for (size_t left = n; left > 0; --left) {
      double* pivot = corner;
      for (size_t i = 1; i < left; ++i) {
        if (!(std::abs(corner[i * n]) <= std::abs(*pivot)) && !std::isnan(*pivot))
          pivot = corner + i * n;
      }
      if (*pivot == 0) return 0;
      product *= pivot == corner ? *pivot : -*pivot;
      if (pivot != corner) std::swap_ranges(corner, corner + left, pivot);
      for (size_t i = 1; i < left; ++i) {
        const double factor = corner[i * n] / *corner;
        for (size_t j = 1; j < left; ++j) corner[i * n + j] -= factor * corner[j];
      }
      if (left > 1) corner += n + 1;
    }
    return product;
  }
};

}  // namespace

void AddMatMulKernels(sdk::Registry& registry) {
  registry.Claim<MatMulKernel>("MatMul", kF32Only);
  registry.Claim<MatMulKernel>("Gemm", kF32Only);
  registry.Claim<GroupedMatMulKernel>("GroupedMatMul", kF32Only);
  registry.Claim<DeterminantKernel>("Det", kF32Only);
  registry.Claim<PlainMatMulKernel>("MatMul", DTypes(TN_F64, TN_I32, TN_U32, TN_I64, TN_U64));
}

}  // namespace tenon::cpu
