#include "range/hand_back.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "lowering.h"
#include "range/formulas.h"

namespace tenon::level_zero {
namespace {

using sdk::Node;
using sdk::Value;

bool IsOneOf(const Node& node, std::string_view ops) {
  return (" " + std::string(ops) + " ").find(" " + std::string(node.op()) + " ") !=
         std::string::npos;
}

// Whether a huge or tiny input comes out at about the same size.
bool KeepsSize(const Node& node) {
  return node.is_alias() ||
         IsOneOf(node, "Add Cast Concat Expand Gather Max Min Pad Slice Sub Tile Transpose Where");
}

bool IsZeroOrOne(const Value& value) {
  return value.producer().op() == "Cast" && value.producer().input(0).dtype() == TN_BOOL;
}

// Whether `mask` is still hugely negative, or else 0, after this node.
bool PassesMaskOn(const Node& node, const Value& mask) {
  if (node.op() == "Sub") return node.input(1) != mask;
  if (node.op() == "Mul" && IsZeroOrOne(node.input(node.input(0) == mask ? 1 : 0))) return true;
  constexpr double kLeastFactor = 1.0 / 64;
  const std::optional<Scaling> scaling = ScalingOf(node);
  return scaling ? scaling->value == mask && scaling->factor >= kLeastFactor : KeepsSize(node);
}

// Judges the constants of a subgraph's nodes.
class ConstantCheck {
 public:
  explicit ConstantCheck(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      if (IsOneOf(node, "Attention Softmax")) last_softmax_ = std::max(last_softmax_, node.index());
    }
  }

  // Why half precision cannot stand in for this input. Empty if it can.
  std::string Objection(const Node& node, size_t i) const {
    const Value input = node.input(i);
    if (input.dtype() != TN_F32 || input.count() <= 0 || node.op() == "Resize") return "";
    const std::span<const float> values(input.Read<float>(), input.count());
    float lowest = 0;
    float highest = 0;
    for (const float value : values) {
      lowest = std::isfinite(value) ? std::min(lowest, value) : lowest;
      highest = std::isfinite(value) ? std::max(highest, value) : highest;
    }
    const std::string name = '"' + std::string(input.name()) + '"';
    if ((OverflowsHalf(highest) && !MaySaturate(node, i, true)) ||
        (OverflowsHalf(lowest) && !MaySaturate(node, i, false))) {
      return name + " is past 65504, the largest half";
    }
    // A small weight among larger ones only rounds, but every divisor counts.
    const bool lost = node.op() == "Div"
                          ? std::ranges::any_of(values, UnderflowsHalf)
                          : i < 2 && IsOneOf(node, "Conv ConvTranspose Gemm MatMul Mul") &&
                                UnderflowsHalf(std::max(highest, -lowest));
    return lost ? name + " is too small for half precision" : "";
  }

  // Whether the node multiplies by a huge negative number to make an attention mask.
  bool MakesMask(const Node& node) const {
    const std::optional<Scaling> scaling = ScalingOf(node);
    return node.op() == "Mul" && scaling && scaling->factor < 0 && OverflowsHalf(scaling->factor) &&
           OnlyMasks(node.output());
  }

 private:
  bool MaySaturate(const Node& node, size_t i, bool positive) const {
    // The rule for these rounds a scalar so that no comparison changes.
    if (IsOneOf(node, "Greater GreaterOrEqual Less LessOrEqual")) return node.input(i).count() == 1;
    const bool clips = node.op() == "Clip";
    if (positive) return node.op() == "Min" || (clips && i == 2);
    if (IsOneOf(node, "Equal Max") || (clips && i == 1)) return true;
    return MakesMask(node) || (PassesMaskOn(node, node.input(i)) && OnlyMasks(node.output()));
  }

  // Whether all uses of the value end in an exponential or a maximum, where -65504 is as good as
  // any lower number. It is better than -infinity, which makes NaN of a row that is masked
  // entirely.
  bool OnlyMasks(const Value& first) const {
    std::unordered_set<uint32_t> seen;
    for (std::vector<Value> pending = {first}; !pending.empty();) {
      const Value mask = pending.back();
      pending.pop_back();
      // Another device may work on a mask, on its way to the attention layers.
      if (mask.is_output() && mask.producer().index() >= last_softmax_) return false;
      for (const Node& reader : mask.consumers()) {
        if (IsOneOf(reader, "Attention Equal Exp MaxPool ReduceMax Sigmoid Softmax")) continue;
        if (!PassesMaskOn(reader, mask)) return false;
        if (seen.insert(reader.index()).second) pending.push_back(reader.output());
      }
    }
    return true;
  }

  uint32_t last_softmax_ = 0;
};

// Whether the node makes f32 of integers that may be past 65504, such as the sums of a quantised
// product. A cast to f16 is meant to overflow there.
bool CastsWideIntegers(const Node& node) {
  return node.op() == "Cast" && node.output().dtype() == TN_F32 &&
         Contains(kWideInts, node.input(0).dtype());
}

class HandBacks {
 public:
  explicit HandBacks(sdk::Rewriter& rewriter)
      : rewriter_(rewriter),
        nodes_(rewriter.nodes()),
        constants_(nodes_),
        ranges_(nodes_.size(), Range::kFits) {}

  void Run() {
    for (const Node& node : nodes_) {
      if (!rewriter_.IsFree(node)) continue;
      std::string reason = OwnObjection(node);
      const auto [range, source] = WidestInput(node);
      const bool scales = IsOneOf(node, "Div Mul");
      const bool follows = range == Range::kUnscaled || (range == Range::kScaled && scales);
      if (reason.empty() && (!follows || constants_.MakesMask(node))) continue;
      if (reason.empty()) {
        reason = '"' + std::string(source.name()) + "\" may be outside half precision's range";
      }
      ranges_[node.index()] = scales            ? Range::kScaled
                              : KeepsSize(node) ? Range::kUnscaled
                                                : Range::kFits;
      rewriter_.HandBack(node, reason);
      if (scales) HandBackFactors(node);
    }
    for (const Node& node : nodes_) HandBackRestOfFormula(node);
  }

 private:
  // Of the result of a node. A scaled value is taken to fit once no further scale follows.
  enum class Range : uint8_t { kFits, kScaled, kUnscaled };

  std::string OwnObjection(const Node& node) const {
    if (CastsWideIntegers(node)) return "its integers may be past 65504, the largest half";
    std::string reason;
    for (size_t i = 0; i < node.num_inputs() && reason.empty(); ++i) {
      if (node.input(i) && node.input(i).is_constant()) reason = constants_.Objection(node, i);
    }
    return reason;
  }

  std::pair<Range, Value> WidestInput(const Node& node) const {
    std::pair<Range, Value> widest = {Range::kFits, {}};
    for (const Value& input : node.inputs()) {
      if (!input.producer() || !Contains(kReals, input.dtype())) continue;
      const Range range = ranges_[input.producer().index()];
      if (range > widest.first) widest = {range, input};
    }
    return widest;
  }

  // What is multiplied by a huge number is likely to be tiny, as the product of two quantisation
  // scales is, and what is multiplied by a tiny one to be huge.
  void HandBackFactors(const Node& scaling) {
    const bool by_constant = ScalingOf(scaling).has_value();
    for (std::vector<Value> pending = scaling.inputs(); !pending.empty();) {
      const Node factor = pending.back().producer();
      pending.pop_back();
      if (!rewriter_.IsFree(factor)) continue;
      const bool goes_on = factor.is_alias() || IsOneOf(factor, "Div Mul");
      if (!goes_on && !(by_constant && IsOneOf(factor, "MatMul ReduceSum"))) continue;
      rewriter_.HandBack(factor, "its result may be outside half precision's range");
      if (!goes_on) continue;
      for (const Value& input : factor.inputs()) pending.push_back(input);
    }
  }

  void HandBackRestOfFormula(const Node& last) {
    const std::optional<Formula> formula = FindFormula(last);
    const auto is_free = [&](const Node& node) { return rewriter_.IsFree(node); };
    if (!formula || std::ranges::all_of(formula->nodes, is_free)) return;
    for (const Node& node : formula->nodes) {
      if (is_free(node)) rewriter_.HandBack(node, "the rest of its formula is on another device");
    }
  }

  sdk::Rewriter& rewriter_;
  std::vector<Node> nodes_;
  ConstantCheck constants_;
  std::vector<Range> ranges_;
};

}  // namespace

void HandBackWhatHalfCannotHold(sdk::Rewriter& rewriter) { HandBacks(rewriter).Run(); }

void CheckPlanTimeValues(const sdk::Subgraph& group) {
  const std::vector<Node> nodes = group.nodes();
  const ConstantCheck constants(nodes);
  for (const Node& node : nodes) {
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const Value input = node.input(i);
      if (!input || !input.is_plan_time() || input.is_constant()) continue;
      const std::string reason = constants.Objection(node, i);
      if (!reason.empty()) BlameNodes({node}, reason);
    }
  }
}

}  // namespace tenon::level_zero
