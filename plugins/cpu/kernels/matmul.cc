// Products of matrices that are only known at run time: alone, and as attention.

#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu/compute/attention.h"
#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// A batch of matrices, whose last two axes are the rows and the columns.
struct Matrices {
  explicit Matrices(const sdk::Value& value)
      : dims(value.dims().begin(), value.dims().end()), steps(sdk::Strides(dims)) {}
  Matrices(const sdk::Value& value, sdk::Dims order)
      : dims(Permute(value.dims(), order)), steps(Permute(sdk::Strides(value.dims()), order)) {}

  void InsertAxis(size_t at) {
    dims.insert(dims.begin() + static_cast<ptrdiff_t>(at), 1);
    steps.insert(steps.begin() + static_cast<ptrdiff_t>(at), 1);
  }
  void Transpose() {
    std::swap(dims[dims.size() - 2], dims.back());
    std::swap(steps[steps.size() - 2], steps.back());
  }

  size_t rows() const { return Size(dims[dims.size() - 2]); }
  size_t columns() const { return Size(dims.back()); }
  size_t row_step() const { return Size(steps[steps.size() - 2]); }
  MatrixOrder order() const {
    if (steps.back() == 1 || columns() == 1) return {false, row_step()};
    return {true, Size(steps.back())};
  }
  // Where each matrix starts, for the batch `batch` in row-major order.
  std::vector<size_t> Starts(sdk::Dims batch) const {
    const Steps spread = BroadcastSteps(dims, steps, batch.size() + 2);
    const LoopNest nest(LoopsOver(batch, sdk::Strides(batch), spread));
    std::vector<size_t> starts;
    starts.reserve(nest.iterations());
    nest.ForEach(0, nest.iterations(), [&](const Offsets& at) { starts.push_back(Size(at.a)); });
    return starts;
  }

  Steps dims;
  Steps steps;
};

// MatMul and Gemm.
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
    Matrices a(preparing.input(0));
    Matrices b(preparing.input(1));
    if (a.dims.size() == 1) a.InsertAxis(0);
    if (b.dims.size() == 1) b.InsertAxis(1);
    if (preparing.attributes().Int("transA") != 0) a.Transpose();
    if (preparing.attributes().Int("transB") != 0) b.Transpose();
    const sdk::Dims batch = y.dims().first(std::max(a.dims.size(), b.dims.size()) - 2);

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

class AttentionKernel {
 public:
  static Attention Prepare(sdk::Preparing& preparing) {
    const AttributeView attributes = preparing.attributes();
    const Matrices q(preparing.input(0), attributes.Ints("q"));
    const Matrices k(preparing.input(1), attributes.Ints("k"));
    const Matrices v(preparing.input(2), attributes.Ints("v"));
    const Matrices y(preparing.output(), attributes.Ints("y"));
    const sdk::Value mask_input = preparing.input(3);
    Matrices mask = mask_input ? Matrices(mask_input) : k;
    while (mask.dims.size() < 2) mask.InsertAxis(0);
    if (k.rows() == 0 || k.columns() == 0 || mask.columns() != k.columns() ||
        q.rows() != y.rows()) {
      sdk::Decline("the keys are empty, or the mask is broadcast along them or widens the scores");
    }

    Attention attention;
    attention.queries = q.rows();
    attention.keys = {MachineOf(preparing), k.rows(), k.columns()};
    attention.values = {MachineOf(preparing), v.rows(), v.columns()};
    attention.key_order = k.order();
    attention.value_order = v.order();
    attention.q_stride = q.row_step();
    attention.mask_stride = mask.rows() == 1 ? 0 : mask.row_step();
    attention.y_stride = y.row_step();
    attention.scale = attributes.Float("scale");
    const sdk::Dims batch = sdk::Dims(y.dims).first(y.dims.size() - 2);
    attention.heads.resize(Size(ElementCount(batch)));
    const auto locate = [&](const Matrices& matrices, size_t Attention::Head::*member) {
      const std::vector<size_t> starts = matrices.Starts(batch);
      for (size_t i = 0; i < starts.size(); ++i) attention.heads[i].*member = starts[i];
    };
    locate(q, &Attention::Head::q);
    locate(k, &Attention::Head::k);
    locate(v, &Attention::Head::v);
    locate(mask, &Attention::Head::mask);
    locate(y, &Attention::Head::y);
    preparing.SetScratch(attention.ScratchFloats(preparing.threads()) * sizeof(float));
    return attention;
  }

  static void Launch(const sdk::Call& call, const Attention& attention) {
    attention.Run(MachineOf(call), WorkersOf(call), call.input(0).data<const float>(),
                  call.input(1).data<const float>(), call.input(2).data<const float>(),
                  call.input(3).data<const float>(), call.output().data<float>(),
                  call.scratch().data<float>());
  }
};

}  // namespace

void AddMatMulKernels(sdk::Registry& registry) {
  registry.Claim<MatMulKernel>("MatMul", kF32Only);
  registry.Claim<MatMulKernel>("Gemm", kF32Only);
  registry.PrivateOp<AttentionKernel>(kAttentionOp);
}

}  // namespace tenon::cpu
