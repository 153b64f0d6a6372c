// Appends nodes to a graph that a pass is rebuilding, from snippets of graph text.
#ifndef TENON_CORE_PASSES_DECODING_NODE_WRITER_H_
#define TENON_CORE_PASSES_DECODING_NODE_WRITER_H_

#include <initializer_list>
#include <string_view>
#include <utility>

#include "core/ops/registry.h"

namespace tenon::core {

class NodeWriter {
 public:
  // A value may be kNone.
  using Names = std::initializer_list<std::pair<std::string_view, ValueId>>;

  NodeWriter(Graph& graph, const OpRegistry& registry) : graph_(graph), registry_(registry) {}

  Graph& graph() const { return graph_; }
  // A copy, which stays valid while values are added.
  TypeSpec type(ValueId id) const { return graph_.type(id); }
  // No tensor unless the value is a constant.
  Tensor constant(ValueId id) const { return id != kNone ? graph_.values[id].constant : Tensor(); }

  // Runs statements that assign `y`, and gives that. The new nodes are named after `subject`, whose
  // attributes `@name` reads.
  StatusOr<ValueId> Compute(const Node& subject, std::string_view statements, Names names);
  // The same, with `y` as the subject's first output. That keeps its type.
  Status Replace(const Node& subject, std::string_view statements, Names names);
  // As it is, with no checks and no inference.
  void Keep(Node node) { graph_.nodes.push_back(std::move(node)); }
  void Rename(ValueId from, ValueId to);

 private:
  Graph& graph_;
  const OpRegistry& registry_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_NODE_WRITER_H_
