// Edits to the nodes that a device is offered: fusion, layouts and whole-subgraph compilers.
#ifndef TENON_SDK_REWRITER_HPP_
#define TENON_SDK_REWRITER_HPP_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tenon/attributes.hpp"
#include "tenon/sdk/context.hpp"
#include "tenon/sdk/node.hpp"

namespace tenon::sdk {

// See tn_fusion. Layouts that are not given are dense.
struct Fusion {
  std::string op;
  std::vector<Node> nodes;
  std::vector<Value> inputs = {};
  std::vector<Value> outputs = {};
  Attributes attributes = {};
  std::vector<uint64_t> input_layouts = {};
  std::vector<uint64_t> output_layouts = {};
};

class Rewriter : public Context {
 public:
  Rewriter(tn_context* context, const tn_subgraph* offered)
      : Context(context), graph_(context, offered), edited_(offered->num_nodes) {}

  const Subgraph& graph() const { return graph_; }
  std::vector<Node> nodes() const { return graph_.nodes(); }
  // Whether the node is there and has had no edit.
  bool IsFree(const Node& node) const { return node && !edited_[node.index()]; }

  // False, with nothing changed, if a node is not free or the host refuses the group.
  bool Fuse(Fusion fusion) {
    for (const Node& node : fusion.nodes) {
      if (!IsFree(node)) return false;
    }
    const auto nodes = Raw<tn_node>(fusion.nodes);
    const auto inputs = Raw<tn_value>(fusion.inputs);
    const auto outputs = Raw<tn_value>(fusion.outputs);
    fusion.input_layouts.resize(inputs.size());
    fusion.output_layouts.resize(outputs.size());
    tn_fusion table{};
    table.size = sizeof table;
    table.op = fusion.op.c_str();
    table.nodes = nodes.data();
    table.inputs = inputs.data();
    table.outputs = outputs.data();
    table.attributes = fusion.attributes.view().data();
    table.input_layouts = fusion.input_layouts.data();
    table.output_layouts = fusion.output_layouts.data();
    table.num_nodes = static_cast<uint32_t>(nodes.size());
    table.num_inputs = static_cast<uint32_t>(inputs.size());
    table.num_outputs = static_cast<uint32_t>(outputs.size());
    table.num_attributes = static_cast<uint32_t>(fusion.attributes.view().size());
    tn_status* status = host().fuse(raw(), &table);
    if (status != nullptr && host().status_code(status) == TN_UNSUPPORTED) {
      host().status_release(status);
      return false;
    }
    Check(status);
    for (const Node& node : fusion.nodes) edited_[node.index()] = true;
    return true;
  }

  void Expand(const Node& node, const std::string& text) {
    Check(host().expand(raw(), node.raw(), text.c_str()));
    edited_[node.index()] = true;
  }

  void HandBack(const Node& node, const std::string& reason) {
    Check(host().hand_back(raw(), node.raw(), reason.c_str()));
    edited_[node.index()] = true;
  }

  // For a compiler: fuses all free nodes into as few nodes of `op` as make no cycle. Groups of
  // aliases alone are left to the host.
  void FuseLargestGroups(const std::string& op) {
    std::vector<Node> free = nodes();
    std::erase_if(free, [&](const Node& node) { return !IsFree(node); });
    // A prefix of an order in which nodes can run stays fusable when it is shortened, so the
    // longest one can be searched for.
    for (std::span<const Node> rest(free); !rest.empty();) {
      const size_t length = LongestGroup(rest);
      const std::span<const Node> group = rest.first(length);
      if (!std::all_of(group.begin(), group.end(), std::mem_fn(&Node::is_alias))) {
        Fuse({op, {group.begin(), group.end()}});
      }
      rest = rest.subspan(length);
    }
  }

 private:
  template <typename RawType, typename View>
  static std::vector<const RawType*> Raw(const std::vector<View>& views) {
    std::vector<const RawType*> result;
    result.reserve(views.size());
    for (const View& view : views) result.push_back(view.raw());
    return result;
  }

  size_t LongestGroup(std::span<const Node> candidates) const {
    const auto nodes = Raw<tn_node>(std::vector<Node>(candidates.begin(), candidates.end()));
    size_t fits = 1;
    size_t fails = nodes.size() + 1;
    for (size_t trial = nodes.size(); fits + 1 < fails; trial = (fits + fails) / 2) {
      const bool ok = host().can_fuse(raw(), nodes.data(), static_cast<uint32_t>(trial)) != 0;
      (ok ? fits : fails) = trial;
    }
    return fits;
  }

  Subgraph graph_;
  std::vector<bool> edited_;
};

// Declines a fused node in `Prepare`, because of these nodes of its body. The rewrite is offered
// the others again, except by a host of version 1.0, which takes back the whole group.
[[noreturn]] inline void DeclineNodes(const std::vector<Node>& nodes, const std::string& reason) {
  for (const Node& node : nodes) {
    const Context context = node.context();
    if (context.host().abi_version >= TN_MAKE_ABI_VERSION(1, 1))
      context.Check(context.host().hand_back(context.raw(), node.raw(), reason.c_str()));
  }
  Decline(reason);
}

}  // namespace tenon::sdk

#endif  // TENON_SDK_REWRITER_HPP_
