// The op library for com.microsoft, the domain that ONNX Runtime's optimisers and quantisers write
// into files. It has no device and no kernel: each op is a recipe of standard ops.
#include <functional>
#include <map>
#include <string>

#include "plugins/onnxruntime_ops/families.h"
#include "tenon/sdk/registry.hpp"

namespace tenon::onnxruntime_ops {
namespace {

using RowsByName = std::map<std::string, const OpRow*, std::less<>>;

// Never destroyed, since the host keeps the names.
const RowsByName& Rows() {
  static const RowsByName* const kRows = [] {
    auto* rows = new RowsByName;
    for (const auto family : {AliasOps, AttentionOps, BlockQuantizedOps, FusedOps,
                              IntegerProductOps, NormalizationOps, QLinearOps}) {
      for (const OpRow& row : family())
        rows->emplace(std::string("com.microsoft.") + row.name, &row);
    }
    return rows;
  }();
  return *kRows;
}

std::string Decompose(const sdk::Node& node) {
  const OpRow& row = *Rows().find(node.op())->second;
  Recipe recipe(node, row.definition);
  row.write(recipe);
  return recipe.text();
}

void Register(sdk::Registry& registry) {
  for (const auto& [name, row] : Rows()) {
    registry.Op({.name = name.c_str(),
                 .doc = row->doc,
                 .definition = row->definition,
                 .examples = {{row->example, nullptr}},
                 .flags = row->flags,
                 .decompose = row->write != nullptr ? Decompose : nullptr});
  }
}

}  // namespace
}  // namespace tenon::onnxruntime_ops

TENON_PLUGIN("onnxruntime_ops", "Tenon", TENON_ONNXRUNTIME_OPS_VERSION, TN_PLUGIN_REENTRANT,
             tenon::onnxruntime_ops::Register)
