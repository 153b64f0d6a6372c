// The types of IR layer that the plugin emits, each with an example to ask the driver about.
//
// Nodes are placed before their shapes are known, and the driver can only be asked about a network
// with fixed shapes. Its answer goes by a layer's type, so it is asked once, about the examples.
#ifndef TENON_PLUGINS_LEVEL_ZERO_LAYER_TYPES_H_
#define TENON_PLUGINS_LEVEL_ZERO_LAYER_TYPES_H_

#include <cstdint>
#include <string_view>

#include "ir.h"

namespace tenon::level_zero {

struct LayerType {
  std::string_view name;  // The IR's. A second version of one type adds '-' and its opset.
  uint32_t opset;
  // The example: a letter for each input, ':', and one for the output. See kOperands.
  std::string_view operands = "x:x";
  std::string_view attributes = {};
  bool has_indices = false;  // A second output, which is never read.
};

const LayerType& FindLayerType(std::string_view name);

// One layer of each type that `newest_opset` has, named as its type is.
Ir ProbeNetwork(uint32_t newest_opset);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_LAYER_TYPES_H_
