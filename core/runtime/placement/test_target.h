// For the tests of placement and the layers above it: opens the plugins of tests/plugins, and takes
// a graph as far as placement's input.
#ifndef TENON_CORE_RUNTIME_PLACEMENT_TEST_TARGET_H_
#define TENON_CORE_RUNTIME_PLACEMENT_TEST_TARGET_H_

#include <memory>
#include <string>
#include <vector>

#include "core/ops/build.h"
#include "core/passes/optimize.h"
#include "core/runtime/kernels/target.h"

namespace tenon::core {

inline std::unique_ptr<Target> OpenTestTarget(const CompileOptions& options) {
  std::vector<std::string> folders;
  for (const std::string_view folder : Split(TENON_TEST_PLUGIN_PATH, ':'))
    folders.emplace_back(folder);
  return Target::Open(std::make_shared<Catalog>(Environment(), folders), options).value();
}

// With types inferred and origins numbered, but with nothing folded.
inline Graph ParseTestGraph(const Target& target, std::string_view text) {
  Graph graph = ParseGraph(text, target.catalog->ops()).value();
  if (!Optimize(graph, target.catalog->ops(), nullptr).ok()) return {};
  return graph;
}

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLACEMENT_TEST_TARGET_H_
