// Element-wise nodes as a program that runs on one block of elements at a time. The values between
// the nodes are then never longer than a block, and stay in the first cache.

#ifndef TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_PROGRAM_H_
#define TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_PROGRAM_H_

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "plugins/cpu/kernels/elementwise/functions.h"

namespace tenon::cpu {

// Operands are slots: the node's inputs, then its outputs, then temporaries.
struct Instruction {
  // It is `function` if that is set, else `binary` in f32, else `activation` in f32.
  ElementFunction function = nullptr;
  std::optional<Binary> binary = {};
  Activation activation = {};
  std::array<size_t, 3> sources{};
  size_t target = 0;
};

struct ElementProgram {
  // For a node for which IsElementwise holds, or a group of such nodes.
  ElementProgram(const Machine& machine, const sdk::Node& node);

  std::vector<Instruction> instructions;
  size_t slots = 0;
};

// Whether a program can compute the node.
bool IsElementwise(const sdk::Node& node);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_PROGRAM_H_
