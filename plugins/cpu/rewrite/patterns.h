// Finds the functions that exporters spell out in several nodes.
//
// A pattern's inner values have no reader outside it, so replacing it loses nothing.

#ifndef TENON_PLUGINS_CPU_REWRITE_PATTERNS_H_
#define TENON_PLUGINS_CPU_REWRITE_PATTERNS_H_

#include <optional>
#include <vector>

#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

// y = activation(x).
struct ActivationPattern {
  Activation activation;
  sdk::Value x;
  sdk::Value y;
  std::vector<sdk::Node> nodes;
};

// GELU in both forms, SiLU and hard swish, from the Erf, Tanh or sigmoid node within.
std::optional<ActivationPattern> FindGatedActivation(const sdk::Node& gate);
// Layer and RMS normalisation over the last axis, from the Sqrt node within.
std::optional<sdk::Fusion> FindLayerNorm(const sdk::Node& root);
// From the Softmax node within.
std::optional<sdk::Fusion> FindAttention(const sdk::Node& softmax);
// From its first Reshape. The fusion has no layouts yet.
std::optional<sdk::Fusion> FindChannelShuffle(const sdk::Node& reshape);

// The operand of a node with two inputs that is not `value`.
sdk::Value OtherOperand(const sdk::Node& node, const sdk::Value& value);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_REWRITE_PATTERNS_H_
