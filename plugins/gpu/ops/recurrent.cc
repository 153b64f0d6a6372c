// RNN, GRU and LSTM in their usual form: one product for all the inputs, and then a dispatch for
// each time step, which serves both directions and the whole batch. Other forms are decomposed.
#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "plugins/gpu/ops/families.h"
#include "plugins/gpu/ops/product_schedule.h"

namespace tenon::gpu {
namespace {

bool HasUsualActivations(const Node& node) {
  const size_t each = node.op() == "LSTM" ? 3 : node.op() == "GRU" ? 2 : 1;
  const auto names = node.attributes().Strings("activations");
  for (size_t i = 0; i < names.size(); ++i) {
    if (ToStringView(names[i]) != (each > 1 && i % each == 0 ? "Sigmoid" : "Tanh")) return false;
  }
  return true;
}

void AcceptRecurrent(const Limits& /*limits*/, const Node& node) {
  const AttributeView attributes = node.attributes();
  if (node.input(4) || node.input(7) || attributes.Has("clip") || attributes.Int("layout") != 0 ||
      attributes.Int("input_forget") != 0 || !HasUsualActivations(node)) {
    sdk::Decline(
        "its kernel has no lengths, peepholes, clipping, coupled gates, other activations "
        "or batch-first layout");
  }
}

// Each step's input times each row of W.
Operand ProjectInputs(Lowering& lowering, const Node& node) {
  const Value x = node.input(0);
  const Value w = node.input(1);
  Product product{lowering.Of(x), lowering.Of(w)};
  ProductParameters& p = product.shape;
  p.rows = ToInt(x.dim(0) * x.dim(1));
  p.depth = p.a_row = p.b_column = ToInt(x.dim(2));
  p.columns = p.panel = p.y_columns = ToInt(w.dim(0) * w.dim(1));
  p.a_depth = p.b_depth = 1;
  product.y = lowering.KeptScratch(TN_F32, int64_t{p.rows} * p.columns);
  ScheduleProduct(lowering, product);
  return product.y;
}

std::vector<int> UnitsOfAStep(const Node& node) {
  if (node.op() != "GRU") return {node.op() == "LSTM" ? kUnitLstm : kUnitRnn};
  if (node.attributes().Int("linear_before_reset") != 0) return {kUnitGru};
  return {kUnitGruReset, kUnitGruUpdate};
}

// shaders/recur.inc has the layout of the state.
void LowerRecurrent(Lowering& lowering, const Node& node) {
  const Value r = node.input(2);
  RecurParameters p{.directions = ToInt(r.dim(0)),
                    .batch = ToInt(node.input(0).dim(1)),
                    .hidden = ToInt(r.dim(2)),
                    .gates = ToInt(r.dim(1) / r.dim(2)),
                    .steps = ToInt(node.input(0).dim(0)),
                    .reverse = node.attributes().String("direction") == "reverse"};
  const int64_t one_way = int64_t{p.batch} * p.hidden;
  const int64_t layer = p.directions * one_way;
  const Walk whole_layer = {{layer}, {{1}, {1}}};
  const Operand state = lowering.KeptScratch(TN_F32, (p.steps + int64_t{2}) * layer);
  // An empty sequence ends in zeros.
  const auto initial = [&](size_t i) {
    return p.steps > 0 ? lowering.Of(node.input(i)) : Operand();
  };
  Move(lowering, initial(6), state, whole_layer);
  Move(lowering, initial(5), state, whole_layer, 0, layer);

  const Operand projected = p.steps > 0 ? ProjectInputs(lowering, node) : Operand();
  const int lanes = lowering.Lanes(layer, p.hidden, /*contiguous=*/true);
  for (p.step = 0; p.step < p.steps; ++p.step) {
    for (const int unit : UnitsOfAStep(node)) {
      lowering.Add({.shader = "recur",
                    .arithmetic = Arithmetic::kF32,
                    .inputs = {projected, lowering.Of(r), lowering.Of(node.input(3)), state},
                    .output = state,
                    .modes = {unit, lanes},
                    .threads = layer * lanes,
                    .iterations = sdk::CeilDiv(p.hidden, lanes),
                    .modes_size_arrays = true},
                   p);
    }
  }

  for (int direction = 0; node.output(0) && direction < p.directions; ++direction) {
    const bool backwards = direction == 1 || p.reverse != 0;
    Move(lowering, state, lowering.Of(node.output(0)),
         {{p.steps, one_way}, {{backwards ? -layer : layer, 1}, {layer, 1}}},
         (backwards ? p.steps + 1 : 2) * layer + direction * one_way, direction * one_way);
  }
  if (node.output(1))
    Move(lowering, state, lowering.Of(node.output(1)), whole_layer, (p.steps + 1) * layer);
  if (node.output(2)) Move(lowering, state, lowering.Of(node.output(2)), whole_layer);
}

constexpr OpRow kRecurrentRows[] = {
    {"GRU", DTypes(TN_F32), LowerRecurrent, true, 0, AcceptRecurrent},
    {"LSTM", DTypes(TN_F32), LowerRecurrent, true, 0, AcceptRecurrent},
    {"RNN", DTypes(TN_F32), LowerRecurrent, true, 0, AcceptRecurrent},
};

}  // namespace

std::span<const OpRow> RecurrentOps() { return kRecurrentRows; }

}  // namespace tenon::gpu
