// Attention, as ONNX's op and as the group that the rewrite makes of its parts.

#include "plugins/cpu/compute/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/matrices.h"

namespace tenon::cpu {
namespace {

void Locate(const Matrices& matrices, sdk::Dims batch, size_t Attention::Head::*member,
            Attention& attention) {
  const std::vector<size_t> starts = matrices.Starts(batch);
  for (size_t i = 0; i < starts.size(); ++i) attention.heads[i].*member = starts[i];
}

// With its heads listed, and of those only `q`, `mask` and `y` located.
Attention Describe(sdk::Preparing& preparing, const Matrices& q, const Matrices& k,
                   const Matrices& v, Matrices mask, const Matrices& y) {
  while (mask.dims.size() < 2) mask.InsertAxis(0);
  Attention attention;
  attention.queries = q.rows();
  attention.keys = {MachineOf(preparing), k.rows(), k.columns()};
  attention.values = {MachineOf(preparing), v.rows(), v.columns()};
  attention.key_order = k.order();
  attention.value_order = v.order();
  attention.q_stride = q.row_step();
  attention.mask_stride = mask.rows() == 1 ? 0 : mask.row_step();
  attention.y_stride = y.row_step();
  attention.heads.resize(Size(ElementCount(y.batch())));
  Locate(q, y.batch(), &Attention::Head::q, attention);
  Locate(mask, y.batch(), &Attention::Head::mask, attention);
  Locate(y, y.batch(), &Attention::Head::y, attention);
  preparing.SetScratch(attention.ScratchFloats(preparing.threads()) * sizeof(float));
  return attention;
}

class PatternKernel {
 public:
  static Attention Prepare(sdk::Preparing& preparing) {
    const AttributeView attributes = preparing.attributes();
    const Matrices q(preparing.input(0).dims(), attributes.Ints("q"));
    const Matrices k(preparing.input(1).dims(), attributes.Ints("k"));
    const Matrices v(preparing.input(2).dims(), attributes.Ints("v"));
    const Matrices y(preparing.output().dims(), attributes.Ints("y"));
    const Matrices mask = preparing.input(3) ? Matrices(preparing.input(3)) : k;
    if (k.rows() == 0 || k.columns() == 0 || mask.columns() != k.columns() ||
        q.rows() != y.rows()) {
      sdk::Decline("the keys are empty, or the mask is broadcast along them or widens the scores");
    }
    Attention attention = Describe(preparing, q, k, v, mask, y);
    Locate(k, y.batch(), &Attention::Head::k, attention);
    Locate(v, y.batch(), &Attention::Head::v, attention);
    attention.scale = attributes.Float("scale");
    if (attributes.Int("clears_nans") != 0) attention.cleared = Attention::Cleared::kWeights;
    return attention;
  }

  static void Launch(const sdk::Call& call, const Attention& attention) {
    attention.Run(MachineOf(call), WorkersOf(call),
                  {.q = call.input(0).data<const float>(),
                   .k = call.input(1).data<const float>(),
                   .v = call.input(2).data<const float>(),
                   .mask = call.input(3).data(),
                   .y = call.output().data<float>()},
                  call.scratch().data<float>());
  }
};

// As [batch, heads, length, width]. One of rank 3 is [batch, length, heads * width].
Matrices HeadsOf(const sdk::Value& value, int64_t heads) {
  if (value.rank() == 4) return Matrices(value);
  const Steps dims = {value.dim(0), value.dim(1), heads, value.dim(2) / heads};
  return {dims, Steps{0, 2, 1, 3}};
}

class AttentionKernel {
 public:
  static constexpr size_t kMask = 3;
  static constexpr size_t kPastKey = 4;
  static constexpr size_t kKeyLengths = 6;

  // The keys or the values.
  struct Cache {
    // The past and the input are joined in an output, or in scratch memory if that is left out.
    std::optional<StridedCopy> from_past;
    std::optional<StridedCopy> from_input;
    size_t at = 0;
  };
  struct Plan {
    Attention attention;
    std::array<Cache, 2> caches;
  };

  static void Accept(const sdk::Node& node) {
    const sdk::Value mask = node.input(kMask);
    if (node.output(3)) sdk::Decline("it gives its scores");
    if (node.input(2).dtype() != TN_F32 || node.attributes().Int("softmax_precision") == TN_F64 ||
        (mask && mask.dtype() != TN_F32 && mask.dtype() != TN_BOOL)) {
      sdk::Decline("its dtypes are not tuned for");
    }
    if (!IsModerateScale(node.attributes().Float("scale", 1)) ||
        !IsModerateScale(node.attributes().Float("softcap"))) {
      sdk::Decline("its scale is extreme");
    }
  }

  explicit AttentionKernel(sdk::Creating& creating)
      : before_(Reach(creating.attributes().Int("left_window_size", -1))),
        after_(creating.attributes().Int("is_causal") != 0
                   ? 0
                   : Reach(creating.attributes().Int("right_window_size", -1))) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    const AttributeView attributes = preparing.attributes();
    const sdk::Value mask = preparing.input(kMask);
    const Matrices q = HeadsOf(preparing.input(0), attributes.Int("q_num_heads"));
    const Matrices y = HeadsOf(preparing.output(), attributes.Int("q_num_heads"));
    Plan plan;
    ScratchPlan scratch;
    Matrices k = Join(preparing, 0, plan.caches[0], scratch);
    const Matrices v = Join(preparing, 1, plan.caches[1], scratch);
    k.Transpose();
    Attention& attention = plan.attention =
        Describe(preparing, q, k, v, mask ? Matrices(mask) : q, y);
    attention.scale = attributes.Float("scale", 1 / std::sqrt(static_cast<float>(q.columns())));
    attention.softcap = attributes.Float("softcap");
    attention.has_bool_mask = mask && mask.dtype() == TN_BOOL;
    attention.cleared = Attention::Cleared::kMasked;
    attention.heads_per_item = Size(q.dims[1]);
    attention.queries_are_last = !preparing.input(kPastKey);
    const int64_t first_query = preparing.input(kPastKey) ? preparing.input(kPastKey).dim(2) : 0;
    const std::vector<size_t> k_starts = k.Starts(k.batch());
    const std::vector<size_t> v_starts = v.Starts(v.batch());
    for (size_t i = 0; i < attention.heads.size(); ++i) {
      Attention::Head& head = attention.heads[i];
      head.k = k_starts[i / Size(q.dims[1] / k.dims[1])];
      head.v = v_starts[i / Size(q.dims[1] / k.dims[1])];
      if (mask) head.keys = Size(mask.dim(-1));
      head.first_key = first_query - before_;
      head.last_key = first_query + after_;
    }
    const size_t work_bytes = attention.ScratchFloats(preparing.threads()) * sizeof(float);
    for (Cache& cache : plan.caches) cache.at += work_bytes / sizeof(float);
    preparing.SetScratch(work_bytes + scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const float* k = Fill(call, 0, plan.caches[0]);
    const float* v = Fill(call, 1, plan.caches[1]);
    if (call.output().count() == 0) return;
    plan.attention.Run(MachineOf(call), WorkersOf(call),
                       {call.input(0).data<const float>(), k, v, call.input(kMask).data(),
                        call.input(kKeyLengths).data<const int64_t>(), call.output().data<float>()},
                       call.scratch().data<float>());
  }

 private:
  static int64_t Reach(int64_t window) {
    return window < 0 ? Attention::kFar : std::min(window, Attention::kFar);
  }

  static Matrices Join(const sdk::Preparing& preparing, size_t which, Cache& cache,
                       ScratchPlan& scratch) {
    const sdk::Value past = preparing.input(kPastKey + which);
    Matrices input =
        HeadsOf(preparing.input(1 + which), preparing.attributes().Int("kv_num_heads"));
    if (!past && !preparing.output(1 + which)) return input;
    Steps dims = input.dims;
    dims[2] += past ? past.dim(2) : 0;
    Matrices all(dims, Steps{0, 1, 2, 3});
    if (past)
      cache.from_past.emplace(LoopsOver(past.dims(), all.steps, StepsOf(past)), sizeof(float));
    cache.from_input.emplace(LoopsOver(input.dims, all.steps, input.steps), sizeof(float),
                             Offsets{.y = (dims[2] - input.dims[2]) * dims[3]});
    if (!preparing.output(1 + which))
      cache.at = scratch.Reserve(ByteSize(TN_F32, ElementCount(dims)));
    return all;
  }

  static const float* Fill(const sdk::Call& call, size_t which, const Cache& cache) {
    const auto* input = call.input(1 + which).data<const float>();
    if (!cache.from_input) return input;
    float* all = call.output(1 + which) ? call.output(1 + which).data<float>()
                                        : call.scratch().data<float>() + cache.at;
    if (cache.from_past)
      cache.from_past->Run(MachineOf(call), WorkersOf(call), call.input(kPastKey + which).data(),
                           all);
    cache.from_input->Run(MachineOf(call), WorkersOf(call), input, all);
    return all;
  }

  // How many keys a query sees on either side of its own.
  int64_t before_;
  int64_t after_;
};

}  // namespace

void AddAttentionKernels(sdk::Registry& registry) {
  registry.Claim<AttentionKernel>("Attention", kF32Only).version = 2;
  registry.PrivateOp<PatternKernel>(kAttentionOp);
}

}  // namespace tenon::cpu
