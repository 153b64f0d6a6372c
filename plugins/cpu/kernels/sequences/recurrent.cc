// RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and then the state step by
// step.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kFirstH, kFirstC, kPeepholes };
enum class Cell : uint8_t { kRnn, kGru, kLstm };

Cell CellOf(const sdk::Node& node) {
  return node.op() == "LSTM" ? Cell::kLstm : node.op() == "GRU" ? Cell::kGru : Cell::kRnn;
}

// For each direction, up to three.
using Activations = std::array<std::array<Activation, 3>, 2>;

Activations ActivationsOf(const sdk::Node& node) {
  const auto names = node.attributes().Strings("activations");
  const size_t each = static_cast<size_t>(CellOf(node)) + 1;
  Activations activations;
  for (size_t i = 0; i < 2 * each; ++i) {
    const std::string_view name = i < names.size()            ? ToStringView(names[i])
                                  : each > 1 && i % each == 0 ? "Sigmoid"
                                                              : "Tanh";
    if (name != "Sigmoid" && name != "Tanh" && name != "Relu")
      sdk::Decline("its activations are not tuned for");
    activations[i / each][i % each] = {name == "Relu"   ? Unary::kClamp
                                       : name == "Tanh" ? Unary::kTanh
                                                        : Unary::kSigmoid,
                                       0, kInfinity};
  }
  return activations;
}

// One direction's matrices, packed one after the other. A GRU's candidate has its own part of R,
// since it is applied to another state.
struct Weights {
  Weights(const Machine& machine, const sdk::Node& node)
      : hidden(Size(node.input(kR).dim(2))),
        gates(Size(node.input(kR).dim(1))),
        w(machine, Size(node.input(kW).dim(2)), gates),
        r(machine, hidden, gates - (CellOf(node) == Cell::kGru ? hidden : 0)),
        candidate(machine, hidden, gates - r.columns) {}

  size_t words() const { return w.words() + r.words() + candidate.words(); }

  void Pack(const Machine& machine, const Workers& workers, size_t directions, const float* from_w,
            const float* from_r, Word* packed) const {
    for (size_t i = 0; i < directions;
         ++i, from_w += gates * w.channels, from_r += gates * hidden) {
      for (const auto& [panels, from] :
           {std::pair(&w, from_w), {&r, from_r}, {&candidate, from_r + r.columns * hidden}}) {
        if (panels->words() > 0)
          PackFloats(machine, workers, *panels, from, {true, panels->channels}, nullptr, packed);
        packed += panels->words();
      }
    }
  }

  size_t hidden;
  size_t gates;  // The elements of all gates.
  Panels w;
  Panels r;
  Panels candidate;
};

struct Layer {
  Cell cell;
  Activations activations;
  float clip;
  bool batch_first;
  bool starts_backwards;
  bool linear_before_reset;
};

struct Plan {
  Weights weights;
  size_t steps;
  size_t batch;
  size_t directions;
  size_t packed_at = 0;  // Of weights that are not constant.
  size_t own_at = 0;     // Each direction has `own_floats`.
  size_t own_floats = 0;
};

// One direction's run.
class Sweep {
 public:
  static size_t ScratchFloats(const Plan& plan) {
    return RoundUp((plan.steps + 1) * plan.batch * plan.weights.gates + plan.weights.gates +
                       3 * plan.batch * plan.weights.hidden,
                   kMaxLanes);
  }

  Sweep(const sdk::Call& call, const Layer& layer, const Plan& plan, size_t direction,
        const Word* packed, Workers workers)
      : call_(call),
        machine_(MachineOf(call)),
        layer_(layer),
        plan_(plan),
        workers_(workers),
        direction_(direction),
        hidden_(plan.weights.hidden),
        width_(plan.weights.gates),
        packed_(packed + direction * plan.weights.words()),
        biases_(OffsetOrNull(call.input(kBias).data<const float>(), direction * 2 * width_)),
        from_input_(call.scratch().data<float>() + plan.own_at + direction * plan.own_floats),
        gates_(from_input_ + plan.steps * plan.batch * width_),
        bias_(gates_ + plan.batch * width_),
        h_(bias_ + width_),
        c_(h_ + plan.batch * hidden_),
        spare_(c_ + plan.batch * hidden_) {}

  void Run() {
    const size_t inputs = plan_.weights.w.channels;
    if (biases_ != nullptr) {
      std::copy_n(biases_, width_, bias_);
      Combine(Binary::kAdd, bias_, biases_ + width_, bias_,
              width_ - (layer_.linear_before_reset ? hidden_ : 0));
    }
    Gemm(machine_, workers_, call_.input(kX).data<const float>(),
         {.count = plan_.steps * plan_.batch, .step = inputs}, plan_.weights.w, packed_,
         {.bias = biases_ != nullptr ? bias_ : nullptr}, from_input_, width_);
    size_t longest = 0;
    for (size_t item = 0; item < plan_.batch; ++item) {
      longest = std::max(longest, Length(item));
      for (const auto& [input, state] : {std::pair(kFirstH, h_), {kFirstC, c_}}) {
        const float* first = OffsetOrNull(call_.input(input).data<const float>(), StateAt(item));
        float* to = state + item * hidden_;
        first != nullptr&& Length(item) > 0 ? std::copy_n(first, hidden_, to)
                                            : std::fill_n(to, hidden_, 0.0F);
      }
      for (size_t t = Length(item); call_.output(0) && t < plan_.steps; ++t)
        std::fill_n(OutputAt(t, item), hidden_, 0.0F);
    }
    for (step_ = 0; step_ < longest; ++step_) Advance();
    for (const auto& [output, state] : {std::pair(call_.output(1), h_), {call_.output(2), c_}}) {
      for (size_t item = 0; output && item < plan_.batch; ++item)
        std::copy_n(state + item * hidden_, hidden_, output.data<float>() + StateAt(item));
    }
  }

 private:
  // Where one batch item's numbers are in the present step.
  struct Row {
    const float* from_input;
    float* gates;
    float* h;
    float* c;
    float* spare;
  };

  size_t Length(size_t item) const {
    return call_.input(kLengths) ? Size(Indices(call_.input(kLengths))[item]) : plan_.steps;
  }
  size_t StateAt(size_t item) const {
    return (layer_.batch_first ? item * plan_.directions + direction_
                               : direction_ * plan_.batch + item) *
           hidden_;
  }
  float* OutputAt(size_t t, size_t item) const {
    const size_t row = layer_.batch_first
                           ? (item * plan_.steps + t) * plan_.directions + direction_
                           : (t * plan_.directions + direction_) * plan_.batch + item;
    return call_.output(0).data<float>() + row * hidden_;
  }

  // Calls `visit(row)` for the items that have not ended, and then gives their state if `is_last`.
  void ForRows(void (Sweep::*visit)(const Row&) const, bool is_last) const {
    for (size_t item = 0; item < plan_.batch; ++item) {
      if (step_ >= Length(item)) continue;
      const size_t t =
          direction_ == 1 || layer_.starts_backwards ? Length(item) - 1 - step_ : step_;
      const size_t input = layer_.batch_first ? item * plan_.steps + t : t * plan_.batch + item;
      const size_t state = item * hidden_;
      (this->*visit)({from_input_ + input * width_, gates_ + item * width_, h_ + state, c_ + state,
                      spare_ + state});
      if (is_last && call_.output(0)) std::copy_n(h_ + state, hidden_, OutputAt(t, item));
    }
  }

  void Advance() const {
    const Weights& weights = plan_.weights;
    const Word* r = packed_ + weights.w.words();
    Multiply(h_, weights.r, r, gates_);
    if (layer_.cell != Cell::kGru)
      return ForRows(layer_.cell == Cell::kLstm ? &Sweep::Lstm : &Sweep::Rnn, true);
    ForRows(&Sweep::GruGates, false);
    Multiply(layer_.linear_before_reset ? h_ : spare_, weights.candidate, r + weights.r.words(),
             gates_ + 2 * hidden_);
    ForRows(&Sweep::GruState, true);
  }

  // Every other step takes the panels backwards, and so starts with those that are in the cache.
  void Multiply(const float* states, const Panels& panels, const Word* packed, float* y) const {
    const size_t cost = hidden_ * panels.panel_columns * DivideUp(plan_.batch, 4);
    workers_.Split(panels.per_group(), cost, [&](size_t begin, size_t end, size_t) {
      for (size_t i = begin; i < end; ++i) {
        const Panels::Panel panel = panels[step_ % 2 == 0 ? i : begin + end - 1 - i];
        Tile tile{.offsets = &kNoOffset,
                  .depth = hidden_,
                  .b = packed + panel.offset,
                  .c = y + panel.column,
                  .c_stride = width_,
                  .columns = panel.columns};
        tile.prefetch = reinterpret_cast<uintptr_t>(tile.b);
        MultiplyRows(machine_, Operand::kF32, states, {.count = plan_.batch, .step = hidden_}, 0,
                     plan_.batch, tile, 0);
      }
    });
  }

  void Combine(Binary op, const float* a, const float* b, float* y, size_t count) const {
    machine_.binary(op)(a, b, y, count);
  }
  void Combine(Binary op, const float* a, const float* b, float* y) const {
    Combine(op, a, b, y, hidden_);
  }
  void Apply(size_t which, const float* x, float* y, size_t count) const {
    const Activation& activation = layer_.activations[direction_][which];
    machine_.unary(activation.kind)(x, y, count, 1, 0, activation);
  }
  void Activate(size_t which, float* gates, size_t count) const {
    if (layer_.clip != kInfinity)
      machine_.unary(Unary::kClamp)(gates, gates, count, 1, 0,
                                    {Unary::kClamp, -layer_.clip, layer_.clip});
    Apply(which, gates, gates, count);
  }

  void Rnn(const Row& row) const {
    Combine(Binary::kAdd, row.gates, row.from_input, row.h);
    Activate(0, row.h, hidden_);
  }

  void GruGates(const Row& row) const {
    Combine(Binary::kAdd, row.gates, row.from_input, row.gates, 2 * hidden_);
    Activate(0, row.gates, 2 * hidden_);
    if (!layer_.linear_before_reset) Combine(Binary::kMul, row.gates + hidden_, row.h, row.spare);
  }

  void GruState(const Row& row) const {
    float* const update = row.gates;
    float* const candidate = row.gates + 2 * hidden_;
    if (layer_.linear_before_reset) {
      if (biases_ != nullptr)
        Combine(Binary::kAdd, candidate, biases_ + width_ + 2 * hidden_, candidate);
      Combine(Binary::kMul, candidate, row.gates + hidden_, candidate);
    }
    Combine(Binary::kAdd, candidate, row.from_input + 2 * hidden_, candidate);
    Activate(1, candidate, hidden_);
    constexpr float kOne = 1;
    Combine(Binary::kMul, update, row.h, row.h);
    machine_.binary(Binary::kSub, Repeated::kFirst)(&kOne, update, update, hidden_);
    Combine(Binary::kMul, update, candidate, candidate);
    Combine(Binary::kAdd, candidate, row.h, row.h);
  }

  void Lstm(const Row& row) const {
    enum Gate : uint8_t { kInput, kOutput, kForget, kCell };
    const auto gate = [&](Gate which) { return row.gates + which * hidden_; };
    const float* peepholes =
        OffsetOrNull(call_.input(kPeepholes).data<const float>(), direction_ * 3 * hidden_);
    const auto open = [&](Gate which) {
      if (peepholes != nullptr) {
        Combine(Binary::kMul, peepholes + which * hidden_, row.c, row.spare);
        Combine(Binary::kAdd, gate(which), row.spare, gate(which));
      }
      Activate(0, gate(which), hidden_);
      return gate(which);
    };
    Combine(Binary::kAdd, row.gates, row.from_input, row.gates, width_);
    Activate(1, gate(kCell), hidden_);
    Combine(Binary::kMul, open(kInput), gate(kCell), gate(kCell));
    Combine(Binary::kMul, open(kForget), row.c, row.c);
    Combine(Binary::kAdd, gate(kCell), row.c, row.c);
    Apply(2, row.c, row.h, hidden_);
    Combine(Binary::kMul, open(kOutput), row.h, row.h);
  }

  const sdk::Call& call_;
  const Machine& machine_;
  const Layer& layer_;
  const Plan& plan_;
  Workers workers_;
  size_t direction_;
  size_t hidden_;
  size_t width_;
  size_t step_ = 0;
  const Word* packed_;
  const float* biases_;  // The input's and then the state's, or null.
  // In scratch memory.
  float* from_input_;
  float* gates_;
  float* bias_;
  float* h_;
  float* c_;
  float* spare_;
};

class RecurrentKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.attributes().Int("input_forget") != 0) sdk::Decline("its gates are coupled");
    if (!(node.attributes().Float("clip") >= 0)) sdk::Decline("its clip is negative");
    ActivationsOf(node);
  }

  explicit RecurrentKernel(sdk::Creating& creating)
      : layer_{CellOf(creating.node()),
               ActivationsOf(creating.node()),
               creating.attributes().Float("clip", kInfinity),
               creating.attributes().Int("layout") != 0,
               creating.attributes().String("direction") == "reverse",
               creating.attributes().Int("linear_before_reset") != 0} {
    const sdk::Value w = creating.input(kW);
    const sdk::Value r = creating.input(kR);
    if (!w.is_constant() || !r.is_constant() || r.count() == 0) return;
    const Machine& machine = MachineOf(creating);
    const Weights weights(machine, creating.node());
    const size_t directions = Size(r.dim(0));
    const auto fill = [&](void* packed) {
      weights.Pack(machine, WorkersOf(creating), directions, w.Read<float>(), r.Read<float>(),
                   static_cast<Word*>(packed));
    };
    const std::string tag = std::string(machine.isa.name) + " recurrent";
    packed_ = creating.StoreWeight({w, r}, tag, directions * weights.words() * sizeof(Word), fill)
                  .data<const Word>();
    creating.SkipInput(kW);
    creating.SkipInput(kR);
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    const sdk::Value x = preparing.input(kX);
    Plan plan{{MachineOf(preparing), preparing.node()},
              Size(x.dim(layer_.batch_first ? 1 : 0)),
              Size(x.dim(layer_.batch_first ? 0 : 1)),
              Size(preparing.input(kR).dim(0))};
    ScratchPlan scratch;
    if (packed_ == nullptr)
      plan.packed_at = scratch.Reserve(plan.directions * plan.weights.words() * sizeof(Word));
    plan.own_floats = Sweep::ScratchFloats(plan);
    plan.own_at = scratch.Reserve(plan.directions * plan.own_floats * sizeof(float));
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    for (size_t item = 0; call.input(kLengths) && item < plan.batch; ++item)
      CheckedLength(Indices(call.input(kLengths))[item], Signed(plan.steps));
    const Word* packed = packed_;
    if (packed == nullptr) {
      Word* const fresh = call.scratch().data<Word>() + plan.packed_at;
      plan.weights.Pack(MachineOf(call), WorkersOf(call), plan.directions,
                        call.input(kW).data<const float>(), call.input(kR).data<const float>(),
                        fresh);
      packed = fresh;
    }
    // A thread for each direction meets the other only at the end. More threads share each step.
    const bool by_direction = plan.directions == 2 && call.threads() < 4;
    const size_t cost = plan.steps * plan.weights.words();
    (by_direction ? WorkersOf(call) : Workers())
        .Split(plan.directions, cost, [&](size_t direction, size_t end, size_t) {
          for (; direction < end; ++direction)
            Sweep(call, layer_, plan, direction, packed, by_direction ? Workers() : WorkersOf(call))
                .Run();
        });
  }

 private:
  Layer layer_;
  const Word* packed_ = nullptr;  // Null if the weights are not constant.
};

}  // namespace

void AddRecurrentKernels(sdk::Registry& registry) {
  for (const char* op : {"RNN", "GRU", "LSTM"}) registry.Claim<RecurrentKernel>(op, kF32Only);
}

}  // namespace tenon::cpu
