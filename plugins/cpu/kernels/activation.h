// Functions of one number: as nodes, and as the attributes of a group.

#ifndef TENON_PLUGINS_CPU_KERNELS_ACTIVATION_H_
#define TENON_PLUGINS_CPU_KERNELS_ACTIVATION_H_

#include <optional>
#include <vector>

#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

// The ops for which ActivationOf may give something.
std::vector<const char*> ActivationOps();
// What a node does to its first input, if that is f32 and its other inputs are constant.
std::optional<Activation> ActivationOf(const sdk::Node& node);
// The same for a node of any dtype that computes this op.
std::optional<Activation> ActivationOf(std::string_view op, const sdk::Node& node);

// The number, if the value is a constant of one element.
std::optional<double> ConstantScalar(const sdk::Value& value);

void WriteActivation(const Activation& activation, Attributes& attributes);
// The identity for a node that is no group.
Activation ReadActivation(const sdk::Node& node);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_ACTIVATION_H_
