#include "core/onnx/survey.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/base/limits.h"
#include "core/onnx/decode.h"
#include "core/onnx/remedies.h"
#include "core/onnx/retired_ops.h"
#include "core/onnx/upgrade.h"

namespace tenon::core {
namespace {

constexpr int kMaxCallDepth = 64;
constexpr int64_t kMaxExpandedBytes = int64_t{2} << 30;

bool IsDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t DefaultOpset(const std::vector<wire::Opset>& opsets) {
  int64_t version = 0;
  for (const wire::Opset& opset : opsets) {
    if (IsDefaultDomain(opset.domain)) version = std::max(version, opset.version);
  }
  return version;
}

// Roughly what importing the node copies. Tensors are shared, and bodies are measured apart.
int64_t CopiedBytes(const wire::Node& node) {
  size_t bytes = node.name.size() + sizeof(ValueId) * node.inputs.size();
  for (const std::string& name : node.outputs) bytes += sizeof(Value) + name.size();
  for (const wire::Attribute& attribute : node.attributes) {
    bytes += (attribute.text ? attribute.text->size() : 0) +
             sizeof(int64_t) * attribute.integers.size() + sizeof(float) * attribute.reals.size();
    for (const std::string& text : attribute.texts) bytes += sizeof(tn_string) + text.size();
  }
  return static_cast<int64_t>(bytes);
}

// Appends the names that the node reads, or that its bodies read from outside themselves.
void AddReads(const wire::Node& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const wire::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const wire::Graph& body = *attribute.graph;
    std::vector<std::string_view> reads;
    std::unordered_set<std::string_view> seen;
    for (const wire::Port& input : body.inputs) seen.insert(input.name);
    for (const wire::Tensor& tensor : body.initializers) seen.insert(tensor.name);
    for (const auto& sparse : body.sparse_initializers) seen.insert(sparse.values->name);
    for (const wire::Node& inner : body.nodes) {
      seen.insert(inner.outputs.begin(), inner.outputs.end());
      AddReads(inner, reads);
    }
    for (const wire::Port& output : body.outputs) reads.emplace_back(output.name);
    for (const std::string_view name : reads) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
}

}  // namespace

std::string OpNameOf(const wire::Node& node) {
  return IsDefaultDomain(node.domain) ? node.op : Cat(node.domain, ".", node.op);
}

std::string Describe(const wire::Node& node) {
  const bool by_output = node.name.empty() && node.outputs.size() > 0;
  return Cat(OpNameOf(node), " ", Quoted(by_output ? node.outputs[0] : node.name));
}

std::vector<std::string_view> BodyNames(std::string_view op) {
  if (op == "If") return {"then_branch", "else_branch"};
  if (IsAmong(op, "Loop Scan SequenceMap")) return {"body"};
  return {};
}

StatusOr<std::vector<const wire::Node*>> SortNodes(const WireNodes& nodes) {
  std::unordered_map<std::string_view, int> producers;
  producers.reserve(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty()) producers.emplace(name, i);
    }
  }
  // A depth-first search with its own stack, as a chain may be as long as the graph. Each open node
  // owns the names in `pending` from its mark on.
  enum State : char { kNew, kOpen, kDone };
  std::vector<State> states(nodes.size(), kNew);
  std::vector<std::pair<int, size_t>> open;
  std::vector<std::string_view> pending;
  std::vector<const wire::Node*> order;
  const auto visit = [&](int node) {
    if (states[node] != kNew) return;
    states[node] = kOpen;
    open.emplace_back(node, pending.size());
    AddReads(nodes[node], pending);
  };
  for (int root = 0; root < nodes.size(); ++root) {
    visit(root);
    while (!open.empty()) {
      const auto [node, mark] = open.back();
      if (pending.size() == mark) {
        states[node] = kDone;
        order.push_back(&nodes[node]);
        open.pop_back();
        continue;
      }
      const auto producer = producers.find(pending.back());
      pending.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == kOpen) {
        return Invalid("the graph has a cycle: ", Describe(nodes[node]), " reads ",
                       Quoted(producer->first), ", which depends on it");
      }
      visit(producer->second);
    }
  }
  return order;
}

Survey::Survey(const wire::Model& model, const OpRegistry& registry)
    : model_(model), registry_(registry) {
  for (const wire::Function& function : model.functions) {
    if (IsDefaultDomain(function.domain) ||
        registry.Find(Cat(function.domain, ".", function.name)) == nullptr) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }
}

const wire::Function* Survey::Callee(const wire::Node& node) const {
  const auto found = functions_.find({node.domain, node.op, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

int64_t Survey::Opset(const wire::Function* function) const {
  const int64_t own = function != nullptr ? DefaultOpset(function->opsets) : 0;
  if (own != 0) return own;
  // Opsets came with version 3 of the format.
  const bool predates_opsets = model_.ir_version == 1 || model_.ir_version == 2;
  return std::max<int64_t>(DefaultOpset(model_.opsets), predates_opsets ? 1 : 0);
}

Status Survey::Check() {
  for (const wire::Function& function : model_.functions) {
    const auto kept = functions_.find({function.domain, function.name, function.overload});
    if (kept == functions_.end() || kept->second == &function) continue;
    return Invalid("it defines the function ", Quoted(function.name), " of the domain ",
                   Quoted(function.domain), " twice");
  }
  TN_ASSIGN_OR_RETURN(const Extent extent, Measure(model_.graph->nodes, Opset(nullptr), 0));
  if (extent.nodes > kMaxNodes) return TooManyNodes();
  if (extent.bytes > kMaxExpandedBytes) {
    return Invalid(
        "with its functions expanded, the model's names and attributes pass the limit of ",
        kMaxExpandedBytes >> 30, " GiB");
  }
  if (missing_.empty()) return Ok();
  // Looking for a misspelt name takes time, and a file can name any number of ops.
  constexpr int kMostRemedies = 100;
  std::string list;
  std::string last_remedy;
  int listed = 0;
  for (const auto& [op, missing] : missing_) {
    list += Cat("\n  ", op, " ", missing.first_node);
    if (missing.nodes > 1) list += Cat(" and ", missing.nodes - 1, " more");
    list += Cat(": ", missing.reason);
    if (++listed > kMostRemedies) continue;
    const std::string remedy = RemedyFor(op, registry_);
    if (!remedy.empty()) list += Cat("\n    ", remedy == last_remedy ? "Likewise." : remedy);
    last_remedy = remedy;
  }
  return Unsupported("the model uses ", missing_.size(), missing_.size() == 1 ? " op" : " ops",
                     " that Tenon does not have", list);
}

StatusOr<Survey::Extent> Survey::Measure(const WireNodes& nodes, int64_t opset, int depth) {
  Extent total;
  const auto add = [&total](const Extent& part) {
    total = {std::min(total.nodes + part.nodes, kMaxNodes + 1), std::max(total.calls, part.calls),
             std::min(total.bytes + part.bytes, kMaxExpandedBytes + 1)};
  };
  if (depth > kMaxCallDepth + kMaxNesting) return NestedTooDeep();
  for (const wire::Node& node : nodes) {
    add({1, 0, CopiedBytes(node)});
    if (const wire::Function* function = Callee(node)) {
      TN_ASSIGN_OR_RETURN(const Extent call, MeasureCall(*function, depth));
      add(call);
    } else if (opset == 0 && IsDefaultDomain(node.domain)) {
      return Invalid("it states no opset for ONNX's own ops, so it may be truncated");
    } else {
      NoteIfMissing(node, opset);
    }
    for (const wire::Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      TN_ASSIGN_OR_RETURN(const Extent body, Measure(attribute.graph->nodes, opset, depth + 1));
      add(body);
    }
  }
  return total;
}

StatusOr<Survey::Extent> Survey::MeasureCall(const wire::Function& function, int depth) {
  const auto [entry, is_new] = extents_.emplace(&function, Extent{-1, 0});
  Extent& extent = entry->second;
  if (is_new && depth < kMaxCallDepth) {
    TN_ASSIGN_OR_RETURN(extent, Measure(function.nodes, Opset(&function), depth + 1));
    ++extent.calls;
  }
  if (depth >= kMaxCallDepth || extent.calls > kMaxCallDepth) {
    return Invalid("the model's functions call each other deeper than the limit of ",
                   kMaxCallDepth);
  }
  if (extent.nodes < 0) return Invalid("the function ", Quoted(function.name), " calls itself");
  return extent;
}

void Survey::NoteIfMissing(const wire::Node& node, int64_t opset) {
  const std::string op = OpNameOf(node);
  auto known = missing_.find(op);
  if (known == missing_.end()) {
    if (IsRetired(op, opset)) return;
    const std::string reason = WhyNotImported(op, opset, registry_);
    if (reason.empty()) return;
    known = missing_.emplace(op, Missing{reason, Describe(node).substr(op.size() + 1)}).first;
  }
  ++known->second.nodes;
}

}  // namespace tenon::core
