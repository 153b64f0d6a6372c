// For the import: adds graph text that stays right when `--shape` changes the sizes of the model's
// inputs, or a caller replaces a default.
#ifndef TENON_CORE_ONNX_ANY_SIZE_H_
#define TENON_CORE_ONNX_ANY_SIZE_H_

#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// Expand, which would fold the inputs' declared sizes and defaults into the new nodes, without
// letting it see those. It still sees ranks, and constants that nobody can replace.
Status ExpandForAnySize(Graph& graph, const Node& node, std::string_view text,
                        const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_ANY_SIZE_H_
