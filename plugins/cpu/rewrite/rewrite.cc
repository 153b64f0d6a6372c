#include "plugins/cpu/rewrite/rewrite.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/elementwise/program.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/cpu/kernels/quantized/quantized.h"
#include "plugins/cpu/rewrite/chains.h"
#include "plugins/cpu/rewrite/patterns.h"

namespace tenon::cpu {
namespace {

using sdk::Fusion;
using sdk::Node;
using sdk::Value;

Fusion GroupOf(const char* op, const Node& principal) {
  Fusion fusion{op, {principal}, principal.inputs(), principal.outputs()};
  std::erase(fusion.outputs, Value());
  fusion.attributes.SetString(kPrincipal, principal.op());
  return fusion;
}

void Extend(Fusion& fusion, const Node& node) {
  fusion.nodes.push_back(node);
  fusion.outputs[0] = node.output();
}

// Whether the value has one element, or one for each of `channels` along the axis of `y` that is
// `from_end` before the last, and does not change the shape of `y` when they are combined.
bool IsPerChannel(const Value& value, const Value& y, int64_t channels, int from_end) {
  return value.has_shape() && value.rank() <= std::max(y.rank(), 0) &&
         (value.count() == 1 ||
          (value.count() == channels && value.dim(-1 - from_end) == channels));
}

// With at most one axis that is longer than 1, both layouts are the same.
bool IsFlat(const Value& x) {
  return x.rank() >= 0 && std::ranges::count(x.dims(), 1) + 1 >= x.rank();
}

class Sweep {
 public:
  explicit Sweep(sdk::Rewriter& rewriter)
      : rewriter_(rewriter), channels_last_(rewriter.graph().raw()->num_values) {}

  void Run() {
    const std::vector<Node> nodes = rewriter_.nodes();
    for (const Node& node : nodes) {
      if (auto fusion = FindLayerNorm(node))
        norms_.emplace(std::ranges::min(fusion->nodes, {}, &Node::index).index(),
                       std::move(*fusion));
      if (auto fusion = FindAttention(node)) rewriter_.Fuse(std::move(*fusion));
      if (auto pattern = FindGatedActivation(node)) {
        for (const Node& member : pattern->nodes) gated_[member.index()] = *pattern;
      }
    }
    // In order, so that the layout of each node's inputs has been settled.
    for (const Node& node : nodes) {
      if (const auto norm = norms_.find(node.index()); norm != norms_.end())
        FuseNorm(node, norm->second);
      const bool joins = rewriter_.IsFree(node) && IsElementwise(node);
      for (const Chain& chain : chains_.TakeReadBy(node, joins)) FuseChain(chain);
      if (joins) {
        chains_.Add(node);
      } else if (rewriter_.IsFree(node)) {
        Visit(node);
      }
    }
    for (const Chain& chain : chains_.TakeAll()) FuseChain(chain);
  }

 private:
  // Along the one spatial axis of an image, a layer normalisation is an instance normalisation.
  void FuseNorm(const Node& first, Fusion fusion) {
    for (const Chain& chain : chains_.TakeReadBy(first, false)) FuseChain(chain);
    const Value x = fusion.inputs[0];
    const bool of_image = IsImage(x) && x.rank() == 3 && !fusion.inputs[1] && !fusion.inputs[2] &&
                          fusion.attributes.view().Int("centered") != 0;
    if (of_image) fusion.op = kGroupNormOp;
    Commit(std::move(fusion), of_image ? std::vector<size_t>{0} : std::vector<size_t>{});
  }

  void FuseChain(const Chain& chain) {
    // A product's group may have taken a node since.
    if (std::ranges::all_of(chain, [&](const Node& node) { return rewriter_.IsFree(node); })) {
      const auto gated = gated_.find(chain[0].index());
      if (gated != gated_.end() && std::ranges::is_permutation(gated->second.nodes, chain) &&
          FuseActivation(gated->second)) {
        return;
      }
      if (chain.size() > 1 && CommitChain(chain)) return;
    }
    for (const Node& node : chain) {
      if (!rewriter_.IsFree(node) || !ReadsImage(node)) continue;
      KeepLayout(node);
      if (rewriter_.IsFree(node)) CommitChain({node});
    }
  }

  // Its kernel reads any layout, so each input stays as it is. Results are images if an input is.
  bool CommitChain(const Chain& chain) {
    Fusion fusion = EdgesOf(chain);
    const int rank = fusion.outputs[0].rank();
    const auto has_rank = [&](const Value& value) { return value.rank() == rank; };
    std::vector<size_t> images;
    if (std::ranges::all_of(fusion.outputs, has_rank) &&
        std::ranges::any_of(fusion.inputs,
                            [&](const Value& x) { return IsImage(x) && has_rank(x); })) {
      for (size_t i = 0; i < fusion.inputs.size(); ++i) {
        const Value x = fusion.inputs[i];
        if (IsImage(x) || (x.is_constant() && has_rank(x) && !IsFlat(x))) images.push_back(i);
      }
    }
    return Commit(std::move(fusion), images);
  }

  void Visit(const Node& node) {
    if (node.op() == "tenon.QuantizedConv") {
      Commit(GroupOf(kByteConvOp, node), {0});
    } else if (IsByteFunction(node)) {
      FuseTable(node);
    } else if (ObjectToBytePool(node) == nullptr) {
      FuseBytePool(node);
    } else if (ObjectToProduct(node) == nullptr) {
      // Only the addend can lead to a cycle.
      if (!FuseProduct(node, true)) FuseProduct(node, false);
    } else if (ObjectToPool(node) == nullptr) {
      Commit(GroupOf(kPoolOp, node), {0});
    } else if (ObjectToTransposedConv(node) == nullptr) {
      Fusion fusion = GroupOf(kTransposedConvOp, node);
      fusion.inputs.resize(3);  // Or the host would list the activation's constants as the bias.
      TakeActivation(fusion);
      Commit(fusion, {0});
    } else if (ReadsImage(node)) {
      KeepLayout(node);
    }
  }

  bool IsImage(const Value& value) const { return value && channels_last_[value.index()]; }
  bool ReadsImage(const Node& node) const {
    return std::ranges::any_of(node.inputs(), [&](const Value& x) { return IsImage(x); });
  }

  // Fuses, with the outputs and the listed inputs channels-last. With none listed, all is dense.
  bool Commit(Fusion fusion, const std::vector<size_t>& images) {
    fusion.input_layouts.resize(fusion.inputs.size());
    for (const size_t input : images) {
      if (fusion.inputs[input]) fusion.input_layouts[input] = kChannelsLast;
    }
    const std::vector<Value> outputs = fusion.outputs;
    fusion.output_layouts.assign(outputs.size(), images.empty() ? kDense : kChannelsLast);
    if (!rewriter_.Fuse(std::move(fusion))) return false;
    for (const Value& output : outputs) channels_last_[output.index()] = !images.empty();
    return true;
  }

  bool FuseActivation(const ActivationPattern& pattern) {
    Fusion fusion{kUnaryOp, pattern.nodes, {pattern.x}, {pattern.y}};
    WriteActivation(pattern.activation, fusion.attributes);
    return Commit(fusion, IsImage(pattern.x) ? std::vector<size_t>{0} : std::vector<size_t>{});
  }

  // A function of bytes, and after it any that read only its input and its result, as in SiLU.
  void FuseTable(const Node& first) {
    const Value x = first.input(0);
    Fusion fusion{kTableOp, {first}, {x}, {first.output()}};
    for (Node next = NextOf(fusion); next; next = NextOf(fusion)) {
      if (!IsByteFunction(next) &&
          !(IsByteArithmetic(next) && OtherOperand(next, fusion.outputs[0]) == x)) {
        break;
      }
      Extend(fusion, next);
    }
    if (IsImage(x) || fusion.nodes.size() > 1)
      Commit(fusion, IsImage(x) ? std::vector<size_t>{0} : std::vector<size_t>{});
  }

  void FuseBytePool(const Node& node) {
    Fusion fusion = GroupOf(kBytePoolOp, node);
    if (node.attributes().Has("kernel_shape")) {
      Commit(fusion, {0});
    } else if (IsImage(node.input(0))) {
      // As for a mean of floats, the result is dense.
      fusion.input_layouts = {kChannelsLast};
      rewriter_.Fuse(fusion);
    }
  }

  // The free node that alone reads the group's output.
  Node NextOf(const Fusion& fusion) const {
    const Node node = fusion.outputs[0].sole_consumer();
    return rewriter_.IsFree(node) && !gated_.contains(node.index()) ? node : Node();
  }

  bool TakeActivation(Fusion& fusion) const {
    const Value x = fusion.outputs[0];
    const Node next = NextOf(fusion);
    if (const std::optional<Activation> activation = ActivationOf(next)) {
      Extend(fusion, next);
      WriteActivation(*activation, fusion.attributes);
      return true;
    }
    const std::vector<Node> readers = x.consumers();
    const auto found = readers.empty() ? gated_.end() : gated_.find(readers[0].index());
    if (found == gated_.end() || found->second.x != x || x.is_output()) return false;
    const ActivationPattern& pattern = found->second;
    const auto within = [&](const Node& node) {
      return std::ranges::count(pattern.nodes, node) > 0;
    };
    const auto free = [&](const Node& node) { return rewriter_.IsFree(node); };
    if (!std::ranges::all_of(readers, within) || !std::ranges::all_of(pattern.nodes, free)) {
      return false;
    }
    fusion.nodes.insert(fusion.nodes.end(), pattern.nodes.begin(), pattern.nodes.end());
    fusion.outputs[0] = pattern.y;
    WriteActivation(pattern.activation, fusion.attributes);
    return true;
  }

  bool TakeAddend(Fusion& fusion) const {
    const Node next = NextOf(fusion);
    if ((next.op() != "Add" && next.op() != "Sum") || next.num_inputs() != 2) return false;
    const Value addend = OtherOperand(next, fusion.outputs[0]);
    if (!MayHaveSameShape(addend, fusion.outputs[0])) return false;
    fusion.inputs[kAddendInput] = addend;
    Extend(fusion, next);
    return true;
  }

  // The cast to f32 and the scale that follow an integer product.
  bool TakeScale(Fusion& fusion, int64_t channels, int from_end) const {
    const Node cast = NextOf(fusion);
    if (cast.op() != "Cast" || cast.output().dtype() != TN_F32) return false;
    const Node product = cast.output().sole_consumer();
    if (product.op() != "Mul" || !rewriter_.IsFree(product)) return false;
    const Value scale = OtherOperand(product, cast.output());
    if (!IsPerChannel(scale, cast.output(), channels, from_end)) return false;
    fusion.inputs[kScaleInput] = scale;
    Extend(fusion, cast);
    Extend(fusion, product);
    return true;
  }

  // Takes the scales and shifts that follow, for as long as they are safe to fold into `affine`.
  void TakeSteps(Fusion& fusion, Affine affine, int from_end, bool floats) const {
    const int64_t channels = std::ssize(affine.scale);
    std::vector<int64_t> steps;
    std::vector<float> epsilons;
    for (Node next = NextOf(fusion); next && affine.IsModerate(); next = NextOf(fusion)) {
      const Value y = fusion.outputs[0];
      Step step = next.op() == "Mul" ? Step::kMul : Step::kAdd;
      const size_t first = next.input(0) == y ? 1 : 0;  // Of the step's constants.
      size_t count = 1;
      if (floats && ObjectToBatchNorm(next) == nullptr && y.rank() - 2 == from_end &&
          next.input(1).count() == channels) {
        step = Step::kBatchNorm;
        count = 4;
      } else if ((next.op() != "Add" && (!floats || next.op() != "Mul")) ||
                 !next.input(first).is_constant() ||
                 !IsPerChannel(next.input(first), y, channels, from_end)) {
        break;
      }
      affine.Then(step, next, first, next.attributes().Float("epsilon"));
      if (!affine.IsModerate()) break;
      for (size_t i = 0; i < count; ++i) fusion.inputs.push_back(next.input(first + i));
      steps.push_back(static_cast<int64_t>(step));
      epsilons.push_back(next.attributes().Float("epsilon"));
      Extend(fusion, next);
    }
    fusion.attributes.SetInts("steps", steps).SetFloats("epsilons", epsilons);
  }

  bool FuseProduct(const Node& node, bool with_addend) {
    const bool conv = node.op().starts_with("Conv");
    const bool floats = node.input(0).dtype() == TN_F32;
    const int64_t channels = OutputChannels(node);
    const int from_end = node.input(1).rank() - 2;
    Fusion fusion = GroupOf(conv ? kConvOp : kLinearOp, node);
    fusion.inputs.resize(kFirstStepInput);
    if (floats || TakeScale(fusion, channels, from_end)) {
      const Value bias = floats ? node.input(2) : Value();
      if (node.input(1).is_constant() && (!bias || bias.is_constant())) {
        TakeSteps(fusion, AffineOf(node), from_end, floats);
      }
      // What is left treats all elements alike, so a change of shape is no obstacle.
      Fusion longer = fusion;
      if (const Node alias = NextOf(fusion); !conv && alias.is_alias()) Extend(longer, alias);
      const bool added = with_addend && TakeAddend(longer);
      if (TakeActivation(longer) || added) fusion = longer;
    }
    if (conv) return Commit(fusion, {0, kAddendInput});
    return fusion.nodes.size() == 1 || Commit(fusion, {});
  }

  // The operands that must be channels-last for the node's output to be, or none if it cannot be.
  static std::vector<size_t> ImageOperands(const Node& node) {
    std::vector<size_t> images;
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const Value x = node.input(i);
      const bool flat = IsFlat(x);
      if (x.rank() >= 3 && x.rank() == node.output().rank() && !(flat && x.is_constant())) {
        images.push_back(i);
      } else if (!flat) {
        return {};
      }
    }
    return images;
  }

  // For an op whose kernel takes its first input, and gives its result, in either layout.
  static const char* GroupThatKeepsLayout(const Node& node) {
    if (node.op() == "Pad") return kPadOp;
    if (ObjectToResize(node) == nullptr) return kResizeOp;
    if (ObjectToSampling(node) == nullptr) return kSampleOp;
    return ObjectToGroupNorm(node) == nullptr ? kGroupNormOp : nullptr;
  }

  // For a node that reads an image. What is not taken here reads it dense.
  void KeepLayout(const Node& node) {
    const std::string_view op = node.op();
    const DType dtype = node.input(0).dtype();
    if (dtype != TN_F32 && !Contains(kBytes, dtype)) return;
    if (op == "QuantizeLinear" || op == "DequantizeLinear") {
      if (ObjectToConversion(node) == nullptr && node.input(1).count() == 1)
        Commit(GroupOf(kConvertOp, node), {0});
    } else if (IsByteArithmetic(node) || op == "tenon.QuantizedConcat") {
      if (const auto images = ImageOperands(node); !images.empty())
        Commit(GroupOf(IsByteArithmetic(node) ? kByteBinaryOp : kByteConcatOp, node), images);
    } else if (const std::optional<Activation> activation = ActivationOf(node)) {
      FuseActivation({*activation, node.input(0), node.output(), {node}});
    } else if (ObjectToBinary(node) == nullptr || ObjectToBatchNorm(node) == nullptr) {
      Fusion fusion = GroupOf(op == "BatchNormalization" ? kBatchNormOp : kBinaryOp, node);
      TakeActivation(fusion);
      if (const auto images = ImageOperands(node); !images.empty()) Commit(fusion, images);
    } else if (op == "Concat") {
      if (const auto images = ImageOperands(node); !images.empty()) {
        Commit(GroupOf(kConcatOp, node), images);
      }
    } else if (op == "Slice" ||
               (op == "Split" && std::ranges::count(node.outputs(), Value()) == 0)) {
      Commit(GroupOf(op == "Slice" ? kSliceOp : kSplitOp, node), {0});
    } else if (const char* group = GroupThatKeepsLayout(node);
               group != nullptr && IsImage(node.input(0))) {
      Commit(GroupOf(group, node), {0});
    } else if (op == "GlobalAveragePool" || (op == "ReduceMean" && ReducesFrom(node, 2))) {
      // Both layouts are the same for the result, and only one of them exists for its every rank.
      Fusion fusion = GroupOf(kReduceOp, node);
      fusion.input_layouts = {kChannelsLast};
      rewriter_.Fuse(fusion);
    } else if (const std::optional<Fusion> shuffle = FindChannelShuffle(node)) {
      Commit(*shuffle, {0});
    }
  }

  sdk::Rewriter& rewriter_;
  OpenChains chains_;
  std::unordered_map<uint32_t, Fusion> norms_;             // By the first of their nodes.
  std::vector<bool> channels_last_;                        // By value.
  std::unordered_map<uint32_t, ActivationPattern> gated_;  // By each of a pattern's nodes.
};

// The host's own decomposition multiplies in i32, which has no tuned kernel.
bool ExpandQuantizedProducts(sdk::Rewriter& rewriter) {
  bool expanded = false;
  for (const Node& node : rewriter.nodes()) {
    if (node.op() != "QLinearMatMul" || !HasTunedIntegerProduct(node) ||
        node.input(1).dtype() != TN_F32 || node.input(0).rank() < 2) {
      continue;
    }
    rewriter.Expand(node,
                    "(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero) => (y) {"
                    "  sums = Cast<to = f32>(MatMulInteger(a, b, a_zero, b_zero))"
                    "  scale = a_scale * b_scale / y_scale"
                    "  y = QuantizeLinear(sums * scale, 1.0, Reshape(y_zero, [])) }");
    expanded = true;
  }
  return expanded;
}

}  // namespace

void Rewrite(sdk::Rewriter& rewriter) {
  // After an expansion the host offers the graph again.
  if (!ExpandQuantizedProducts(rewriter)) Sweep(rewriter).Run();
}

}  // namespace tenon::cpu
