#include "bridges/onnxruntime/partition.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "bridges/onnxruntime/borrowed_kernels.h"
#include "bridges/onnxruntime/grouping.h"

namespace tenon::bridge {
namespace {

// Reasons, by node.
using Refusals = std::map<size_t, std::string>;

// Why Tenon turns down what `attempt` asks of it, if it does. Any other failure is thrown.
template <typename Attempt>
std::optional<std::string> RefusalOf(const Attempt& attempt) {
  try {
    attempt();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != TN_UNSUPPORTED && error.code() != TN_INVALID) throw;
    return error.what();
  }
}

class Partitioner {
 public:
  Partitioner(OfferedGraph& graph, const Settings& settings)
      : graph_(graph), settings_(settings), taken_(graph.nodes().size(), true) {
    for (size_t node = 0; node < taken_.size(); ++node) {
      const std::string& refusal = graph.nodes()[node].refusal;
      if (!refusal.empty()) Leave(node, refusal);
    }
  }

  // Leaving a node out changes the groups, and with them what Tenon knows of the nodes within. So
  // this repeats until every group compiles, which for most models is at once.
  std::vector<Part> Run() {
    std::map<NodeSet, std::optional<Program>> settled;
    for (bool again = true; again;) {
      again = false;
      auto earlier = std::exchange(settled, {});
      for (const NodeSet& group : GroupNodes(graph_.nodes(), taken_)) {
        if (graph_.ResultsOf(group).empty()) continue;
        if (auto known = earlier.extract(group)) {
          settled.insert(std::move(known));
          continue;
        }
        const Refusals refusals = Compile(group, settled[group]);
        for (const auto& [node, reason] : refusals) Leave(node, reason);
        again |= !refusals.empty();
      }
    }
    std::vector<Part> parts;
    for (auto& [group, program] : settled) {
      if (!program || group.size() == taken_.size() || NeedsDevice(group)) {
        parts.push_back({group, std::move(program)});
        continue;
      }
      for (const size_t node : group) Leave(node, "no device would have work to do");
    }
    return parts;
  }

 private:
  void Leave(size_t index, const std::string& reason) {
    const OfferedGraph::Node& node = graph_.nodes()[index];
    taken_[index] = false;
    Log(settings_.logger(), ORT_LOGGING_LEVEL_INFO,
        "Tenon leaves " + node.op + " \"" + node.name + "\" to ONNX Runtime: " + reason);
  }

  Graph Import(const NodeSet& nodes) { return graph_.Import(settings_.runtime(), nodes); }

  // Whether anything is left but aliases, shape arithmetic and what is folded. That is the same for
  // every device, and `reference` answers soonest, since it packs and compiles nothing.
  bool NeedsDevice(const NodeSet& group) {
    return std::ranges::any_of(
        Program::Query(Import(group), {{"devices", "reference"}}),
        [](const NodeSupport& node) { return !node.device.empty() || !node.reason.empty(); });
  }

  // Sets `program`, or names at least one node that is in the way, or does neither: see Part. A
  // node with a borrowed kernel counts as in the way, although the group then has a program.
  Refusals Compile(const NodeSet& group, std::optional<Program>& program) {
    try {
      std::optional<Graph> imported;
      const auto refusal = RefusalOf([&] {
        imported = Import(group);
        program.emplace(*imported, settings_.CompileOptions());
      });
      if (!refusal) {
        const bool may_leave = !settings_.keeps_borrowed() && UsesBorrowedKernel(*program);
        return may_leave ? Borrowed(group, *imported) : Refusals();
      }
      const Refusals refusals = imported ? Unsupported(group, *imported) : Unreadable(group);
      return refusals.empty() ? FirstInTheWay(group, *refusal) : refusals;
    } catch (const Error&) {
      return {};
    }
  }

  // The nodes that Tenon cannot import, such as those of ONNX Runtime's own domains.
  Refusals Unreadable(const NodeSet& group) {
    Refusals refusals;
    for (const size_t node : group) {
      if (const auto refusal = RefusalOf([&] { Import({node}); })) refusals[node] = *refusal;
    }
    return refusals;
  }

  // The nodes that no listed device runs. It is asked only after a refusal, which comes before any
  // kernel is made: a query is itself a compile, so asking first would compile every group twice.
  Refusals Unsupported(const NodeSet& group, const Graph& imported) {
    std::map<std::string, std::string> reasons;
    RefusalOf([&] {
      for (const NodeSupport& node : Program::Query(imported, settings_.CompileOptions())) {
        if (!node.reason.empty()) reasons[node.name] = node.reason;
      }
    });
    Refusals refusals;
    for (const size_t node : group) {
      const auto reason = reasons.find(graph_.nodes()[node].name);
      if (reason != reasons.end()) refusals[node] = reason->second;
    }
    return refusals;
  }

  // The nodes that would run on borrowed kernels, and that ONNX Runtime can run instead.
  Refusals Borrowed(const NodeSet& group, const Graph& imported) {
    std::map<std::string_view, size_t> by_name;
    for (const size_t node : group) by_name[graph_.nodes()[node].name] = node;
    Refusals refusals;
    for (const NodeSupport& part : Program::Query(imported, settings_.CompileOptions())) {
      if (!part.borrowed) continue;
      // Where the importer makes several nodes of one, it calls them "name/Op".
      std::string_view name = part.name;
      while (!by_name.contains(name) && name.find('/') != name.npos)
        name = name.substr(0, name.rfind('/'));
      const auto owner = by_name.find(name);
      if (owner != by_name.end() && OnnxRuntimeRuns(graph_.WriteAlone(owner->second)))
        refusals[owner->second] = part.device + " has only a borrowed kernel for it";
    }
    return refusals;
  }

  // When no one node is to blame: the last of the shortest start of the group that is refused.
  Refusals FirstInTheWay(const NodeSet& group, std::string reason) {
    size_t fits = 0;
    size_t fails = group.size();
    while (fits + 1 < fails) {
      const size_t count = (fits + fails) / 2;
      const NodeSet start(group.begin(), group.begin() + static_cast<std::ptrdiff_t>(count));
      const auto refusal = RefusalOf([&] {
        if (graph_.ResultsOf(start).empty()) return;
        const Program program(Import(start), settings_.CompileOptions());
      });
      (refusal ? fails : fits) = count;
      reason = refusal.value_or(reason);
    }
    return {{group[fails - 1], reason}};
  }

  OfferedGraph& graph_;
  const Settings& settings_;
  std::vector<bool> taken_;
};

}  // namespace

std::vector<Part> Partition(OfferedGraph& graph, const Settings& settings) {
  return Partitioner(graph, settings).Run();
}

}  // namespace tenon::bridge
