// Turns the ways in which files spell quantisation into quantised nodes
// (core/graph/quantized_group.h). Placement does this first. The spellings are:
//   DequantizeLinear, an op, perhaps a Relu or Clip, and QuantizeLinear;
//   a product or Gather whose weights alone come from a DequantizeLinear;
//   QLinearConv and QLinearMatMul;
//   ConvInteger or MatMulInteger, perhaps an Add of a bias, a Cast, and a Mul by the scales.
#ifndef TENON_CORE_PASSES_QUANTIZED_GROUPS_H_
#define TENON_CORE_PASSES_QUANTIZED_GROUPS_H_

#include <vector>

#include "core/graph/graph.h"

namespace tenon::core {

// What fits no form that tenon/plugin.h describes stays as it is, and so do bodies. The graph's
// types must have been inferred, and are not inferred again. See Edges for `largest`.
void FormQuantizedNodes(Graph& graph, std::vector<TypeSpec>& largest);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_QUANTIZED_GROUPS_H_
