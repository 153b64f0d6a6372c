#include "core/runtime/placement/placement.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/base/limits.h"
#include "core/ops/build.h"
#include "core/passes/quantized/groups.h"
#include "core/passes/quantized/weights.h"
#include "core/passes/staging.h"
#include "core/passes/widening.h"
#include "core/runtime/kernels/claims.h"
#include "core/runtime/placement/rewrite.h"
#include "core/system/stop.h"
#include "tenon/internal/spelling.hpp"

namespace tenon::core {
namespace {

// Some nodes in order, each with the device that it was assigned to.
struct AssignedNodes {
  std::vector<Node> nodes;
  std::vector<Assignment> assignments;

  void Add(Node node, Assignment assignment) {
    nodes.push_back(std::move(node));
    assignments.push_back(std::move(assignment));
  }
  void Add(AssignedNodes other) {
    for (size_t i = 0; i < other.nodes.size(); ++i)
      Add(std::move(other.nodes[i]), std::move(other.assignments[i]));
  }
};

bool IsRefusal(const Status& status) { return CodeOf(status) == TN_UNSUPPORTED; }

bool IsHalf(const std::shared_ptr<Device>& device) {
  return (device->info().flags & TN_DEVICE_HALF_PRECISION) != 0;
}

bool IsBorrowed(const Claim* claim) {
  return claim != nullptr && (claim->table.flags & TN_CLAIM_BORROWED) != 0;
}

// Placement is greedy, and has no model of costs: a node goes to the first device that accepts it.
//
//   Run                 for each device in turn:
//     OfferAll            one device's whole turn
//       OfferWaiting        for each node that has no device yet:
//         Offer               the node or, failing that, the parts of its decomposition
//           Ask                 whether the device claims and accepts one node
//           OfferMembers        the group that a quantised node stands for
//       WidenHalves         f32 in place of borrowed kernels for f16 and bf16
//       Rewrite             the device fuses, expands or hands back what it took
//
// A rule about one node belongs in Offer. One about a node's neighbours belongs in Run, after the
// devices' turns, since only then is it known where the neighbours are.
class Placer {
 public:
  Placer(Placement& placement, const Target& target, const Fallbacks& fallbacks)
      : placement_(placement),
        graph_(placement.graph),
        target_(target),
        fallbacks_(fallbacks),
        folder_(target.fold),
        weights_(graph_, folder_) {}

  Status Run(UnplacedNodes& unplaced) {
    FormQuantizedNodes(graph_, placement_.largest);
    if (target_.optimize) weights_.FoldUngrouped();
    placement_.assignments.resize(graph_.nodes.size());
    UnplacedNodes first;
    // Where no one device runs all of a decomposition, its parts may still find several.
    for (int depth = 0; depth <= kMaxNesting; ++depth) {
      for (int device = 0; device < std::ssize(target_.devices); ++device)
        TN_RETURN_IF_ERROR(OfferAll(device));
      const UnplacedNodes left = ListUnplaced();
      if (left.empty()) return Ok();
      if (depth == 0) first = left;
      if (target_.devices.size() == 1 || !DecomposeUnplaced()) break;
    }
    unplaced.insert(unplaced.end(), first.begin(), first.end());
    return Ok();
  }

 private:
  static bool NeedsDevice(const Node& node, bool is_shape_node) {
    return !is_shape_node && !node.op->Is(kAlias | kControlFlow);
  }

  // For each node, whether it needs a device and has none.
  std::vector<bool> FindWaiting() {
    arithmetic_.emplace(graph_);
    std::vector<bool> waiting = arithmetic_->Find(graph_.nodes, placement_.GroupsOfNodes());
    for (size_t i = 0; i < waiting.size(); ++i) {
      waiting[i] =
          NeedsDevice(graph_.nodes[i], waiting[i]) && placement_.assignments[i].device == kNone;
    }
    return waiting;
  }

  AssignedNodes TakeNodes() {
    return {std::exchange(graph_.nodes, {}), std::exchange(placement_.assignments, {})};
  }
  void PutNodes(AssignedNodes result) {
    graph_.nodes = std::move(result.nodes);
    placement_.assignments = std::move(result.assignments);
  }

  // A decomposition whose parts the rewrite hands back did not help, and is undone. So is a form of
  // a quantised group that the rewrite makes nothing of.
  Status OfferAll(int device) {
    std::unordered_map<int32_t, std::string> kept_whole;
    const std::vector<bool> waiting = FindWaiting();
    if (std::ranges::find(waiting, true) == waiting.end()) return Ok();
    for (size_t undone = 0;; undone = kept_whole.size()) {
      AssignedNodes before{graph_.nodes, placement_.assignments};
      const size_t groups_before = placement_.groups.size();
      decomposed_.clear();
      TN_RETURN_IF_ERROR(OfferWaiting(device, kept_whole));
      TN_RETURN_IF_ERROR(WidenHalves(device));
      TN_RETURN_IF_ERROR(Rewrite(device));
      const bool other_forms = RuleOutUnusedForms(device);
      for (size_t i = 0; i < graph_.nodes.size() && !other_forms; ++i) {
        if (WasHandedBack(i, device) && decomposed_.contains(graph_.nodes[i].origin)) {
          kept_whole.try_emplace(
              graph_.nodes[i].origin,
              PartRefused(graph_.nodes[i], placement_.assignments[i].declined.back().second));
        }
      }
      if (!other_forms && kept_whole.size() == undone) return Ok();
      PutNodes(std::move(before));
      placement_.groups.resize(groups_before);
    }
  }

  bool WasHandedBack(size_t node, int device) const {
    const Assignment& assignment = placement_.assignments[node];
    return assignment.device == kNone && !assignment.declined.empty() &&
           assignment.declined.back().first == device;
  }

  // After a rewrite. Integer weights must have been fused with their reader, or else they would be
  // dequantised in every run. Tells whether it ruled any form out.
  bool RuleOutUnusedForms(int device) {
    const size_t before = ruled_out_.size();
    const std::vector<NodeId> producers = FindProducers(graph_);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      const Assignment& assignment = placement_.assignments[id];
      const FallbackKey key{device, node.origin, placement_.FormOf(id)};
      if (key.form == Form::kPlain) continue;
      if (WasHandedBack(id, device)) {
        if (key.form == Form::kIntegerWeights || taken_whole_.contains(key))
          ruled_out_.try_emplace(key, assignment.declined.back().second);
        continue;
      }
      if (key.form != Form::kIntegerWeights || assignment.device != device) continue;
      for (const ValueId input : node.inputs) {
        const NodeId from = input != kNone ? producers[input] : kNone;
        if (from != kNone && DequantizesConstant(graph_, graph_.nodes[from]) &&
            (assignment.group == kNone || assignment.group != placement_.assignments[from].group)) {
          ruled_out_.try_emplace(key);
        }
      }
    }
    return ruled_out_.size() > before;
  }

  // Why the device may not have the node in this form, or null.
  const std::string* FindObjection(const FallbackKey& key) const {
    const auto fallback = fallbacks_.find(key);
    if (fallback != fallbacks_.end() &&
        (!fallback->second.only_fused || key.form == Form::kIntegerWeights)) {
      return &fallback->second.reason;
    }
    const auto unused = ruled_out_.find(key);
    return unused != ruled_out_.end() ? &unused->second : nullptr;
  }

  Status OfferWaiting(int device, const std::unordered_map<int32_t, std::string>& kept_whole) {
    const std::vector<bool> waiting = FindWaiting();
    AssignedNodes all = TakeNodes();
    AssignedNodes result;
    for (size_t i = 0; i < all.nodes.size(); ++i) {
      if (waiting[i]) {
        const auto whole = kept_whole.find(all.nodes[i].origin);
        StatusOr<AssignedNodes> parts = whole != kept_whole.end()
                                            ? Unsupported(whole->second)
                                            : Offer(device, all.nodes[i], all.assignments[i], 0);
        if (parts.ok()) {
          result.Add(*std::move(parts));
          continue;
        }
        if (!IsRefusal(parts.status()))
          return Within(parts.status(), Describe(graph_, all.nodes[i]));
        all.assignments[i].declined.emplace_back(device, MessageOf(parts.status()));
      }
      result.Add(std::move(all.nodes[i]), std::move(all.assignments[i]));
    }
    if (result.nodes.size() > kMaxNodes)
      return Invalid("decomposed, the graph is past the limit of ", kMaxNodes, " nodes");
    PutNodes(std::move(result));
    return Ok();
  }

  static std::string PartRefused(const Node& part, std::string_view reason) {
    return reason.find(part.op->name) != std::string_view::npos ? std::string(reason)
                                                                : Cat(part.op->name, ": ", reason);
  }

  // The node, or its parts, assigned on the device.
  StatusOr<AssignedNodes> Offer(int device, const Node& node, Assignment assignment, int depth) {
    TN_RETURN_IF_ERROR(CheckStop());
    const FallbackKey key{device, node.origin, node.quantized ? Form::kQuantized : Form::kPlain};
    const std::string* objection = FindObjection(key);
    if (objection != nullptr && !node.quantized) return Unsupported(*objection);
    Node asked = node;
    const StatusOr<const Claim*> claim = objection ? Unsupported(*objection) : Ask(device, asked);
    if (claim.ok() && IsBorrowed(*claim) && !node.quantized && !CanWiden(graph_, node)) {
      StatusOr<AssignedNodes> parts = OfferTunedParts(device, node, assignment, depth);
      if (!IsRefusal(parts.status())) return parts;
    }
    if (claim.ok()) {
      if (node.quantized) taken_whole_.insert(key);
      assignment.device = device;
      assignment.claim = *claim;
      return AssignedNodes{{std::move(asked)}, {std::move(assignment)}};
    }
    if (IsRefusal(claim.status()) && node.quantized) {
      StatusOr<AssignedNodes> members = OfferMembers(device, node, std::move(assignment));
      if (!IsRefusal(members.status())) return members;
      return Unsupported(MessageOf(claim.status()), "; and for its decomposition ",
                         MessageOf(members.status()));
    }
    if (!IsRefusal(claim.status()) || !node.op->decompose || depth > kMaxNesting)
      return claim.status();
    StatusOr<AssignedNodes> parts = OfferParts(device, node, std::move(assignment), depth);
    if (parts.ok()) decomposed_.insert(node.origin);
    if (!IsRefusal(parts.status()) || depth > 0) return parts;
    return Unsupported(MessageOf(claim.status()), "; and for its decomposition ",
                       MessageOf(parts.status()));
  }

  StatusOr<AssignedNodes> OfferParts(int device, const Node& node, Assignment assignment,
                                     int depth) {
    NoteReplaced(node, assignment);
    const size_t values_before = graph_.values.size();
    const DevicePrecision precision = {
        IsHalf(target_.devices[device]),
        !std::all_of(target_.devices.begin() + device + 1, target_.devices.end(), IsHalf)};
    StatusOr<AssignedNodes> parts =
        AssignParts(device, Split(node, nullptr, precision), assignment, depth);
    if (IsRefusal(parts.status())) graph_.values.resize(values_before);
    return parts;
  }

  // A borrowed kernel is slow, so a decomposition that needs none is better.
  StatusOr<AssignedNodes> OfferTunedParts(int device, const Node& node,
                                          const Assignment& assignment, int depth) {
    if (!node.op->decompose || depth > kMaxNesting) return Unsupported("");
    const size_t values_before = graph_.values.size();
    StatusOr<AssignedNodes> parts = OfferParts(device, node, assignment, depth);
    if (!parts.ok() || !NeedsBorrowedKernel(*parts)) return parts;
    graph_.values.resize(values_before);
    return Unsupported("");
  }

  // Parts that are yet to be widened do not count.
  bool NeedsBorrowedKernel(const AssignedNodes& parts) const {
    for (size_t i = 0; i < parts.nodes.size(); ++i) {
      if (IsBorrowed(parts.assignments[i].claim) && !CanWiden(graph_, parts.nodes[i])) return true;
    }
    return false;
  }

  // Computes in f32 what the device has just taken with borrowed kernels for f16 and bf16, wherever
  // it then needs none.
  Status WidenHalves(int device) {
    Widener widener(graph_, target_.catalog->ops(), target_.optimize ? &folder_ : nullptr);
    AssignedNodes all = TakeNodes();
    AssignedNodes result;
    for (size_t i = 0; i < all.nodes.size(); ++i) {
      const Node& node = all.nodes[i];
      const Assignment& assignment = all.assignments[i];
      const bool is_new = assignment.device == device && !assignment.offered;
      const bool is_hosts = node.op->Is(kAlias | kShapeOnly) && assignment.group == kNone;
      if ((is_new && IsBorrowed(assignment.claim) && CanWiden(graph_, node)) ||
          ((is_new || is_hosts) && widener.OnlyMovesResults(node))) {
        Assignment unassigned = assignment;
        unassigned.device = kNone;
        unassigned.claim = nullptr;
        StatusOr<AssignedNodes> wide = AssignParts(device, widener.Widen(node), unassigned, 0);
        if (wide.ok() && !NeedsBorrowedKernel(*wide)) {
          widener.Keep();
          result.Add(*std::move(wide));
          continue;
        }
        if (!IsRefusal(wide.status())) TN_RETURN_IF_ERROR(wide.status());
      }
      result.Add(std::move(all.nodes[i]), std::move(all.assignments[i]));
    }
    PutNodes(WithoutUnreadCasts(std::move(result), widener));
    return Ok();
  }

  AssignedNodes WithoutUnreadCasts(AssignedNodes all, const Widener& widener) const {
    std::vector<bool> is_read(graph_.values.size());
    for (const Output& output : graph_.outputs) is_read[output.value] = true;
    for (const Node& node : all.nodes) {
      for (const ValueId id : node.inputs) {
        if (id != kNone) is_read[id] = true;
      }
    }
    AssignedNodes result;
    for (size_t i = 0; i < all.nodes.size(); ++i) {
      if (!widener.IsCastBack(all.nodes[i]) || is_read[all.nodes[i].output()])
        result.Add(std::move(all.nodes[i]), std::move(all.assignments[i]));
    }
    return result;
  }

  // All the members of a quantised node's group, or none: floats would otherwise pass between
  // devices. A plugin that knows only float ops may fuse the group itself, and then needs its
  // weights as integers.
  StatusOr<AssignedNodes> OfferMembers(int device, const Node& node, Assignment assignment) {
    assignment.quantized = std::make_shared<const Node>(node);
    const Backend& backend = target_.devices[device]->backend();
    const bool has_weights =
        target_.optimize && std::ranges::any_of(node.quantized->members, [&](const Node& member) {
          return DequantizesConstant(graph_, member);
        });
    const bool may_fuse = has_weights && backend.table.rewrite != nullptr &&
                          backend.claims.contains("DequantizeLinear") &&
                          FindObjection({device, node.origin, Form::kIntegerWeights}) == nullptr;
    StatusOr<AssignedNodes> members = Unsupported("");
    for (const bool integer_weights : {true, false}) {
      if (integer_weights && !may_fuse) continue;
      assignment.integer_weights = integer_weights;
      const size_t values_before = graph_.values.size();
      members = AssignParts(device, Members(node, has_weights && !integer_weights), assignment, -1);
      if (!IsRefusal(members.status())) break;
      graph_.values.resize(values_before);
    }
    if (members.ok()) decomposed_.insert(node.origin);
    return members;
  }

  std::vector<Node> Members(const Node& node, bool fold_weights) {
    std::vector<Node> members = node.quantized->members;
    for (Node& member : members) member.origin = node.origin;
    if (fold_weights) weights_.FoldAmong(members);
    return members;
  }

  // Records in the parts' assignment the node that they replace, unless that is itself a part.
  void NoteReplaced(const Node& node, Assignment& assignment) const {
    if (assignment.decomposed_from != nullptr) return;
    assignment.decomposed_from = node.op;
    // The op of a plugin or an application may have no checks but those of its parts.
    if (node.op->name.find('.') != std::string::npos) return;
    bool checked_in_full = true;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      const Value& input = graph_.values[node.inputs[i]];
      checked_in_full &= input.constant || (input.type.has_shape() && !node.op->IsPlanTime(i));
    }
    if (!checked_in_full) assignment.unchecked = std::make_shared<const Node>(node);
  }

  StatusOr<AssignedNodes> AssignParts(int device, StatusOr<std::vector<Node>> parts,
                                      const Assignment& assignment, int depth) {
    TN_RETURN_IF_ERROR(parts.status());
    const std::vector<bool> is_shape_node = arithmetic_->Find(*parts);
    AssignedNodes result;
    for (size_t i = 0; i < parts->size(); ++i) {
      const Node& part = (*parts)[i];
      if (!NeedsDevice(part, is_shape_node[i])) {
        result.Add(part, assignment);
        continue;
      }
      StatusOr<AssignedNodes> assigned = Offer(device, part, assignment, depth + 1);
      if (IsRefusal(assigned.status()) && !part.op->decompose)
        return Unsupported(PartRefused(part, MessageOf(assigned.status())));
      TN_RETURN_IF_ERROR(assigned.status());
      result.Add(*std::move(assigned));
    }
    return result;
  }

  // The node's parts, by `text` or else by its decomposition, with constants folded.
  StatusOr<std::vector<Node>> Split(const Node& node, const std::string* text,
                                    DevicePrecision precision = {}) {
    const auto first_new = static_cast<ValueId>(graph_.values.size());
    std::vector<Value> outputs;
    for (const ValueId id : node.outputs)
      outputs.push_back(id != kNone ? graph_.values[id] : Value());
    const OpRegistry& ops = target_.catalog->ops();
    const Status status = text != nullptr ? Expand(graph_, node, *text, ops)
                                          : Decompose(graph_, node, ops, precision);
    std::vector<Node> parts = std::exchange(graph_.nodes, {});
    // What is known of the outputs may be more than the parts can tell.
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] != kNone) graph_.values[node.outputs[i]] = std::move(outputs[i]);
    }
    TN_RETURN_IF_ERROR(status);
    if (!target_.optimize) return parts;
    std::erase_if(parts, [&](const Node& part) {
      const bool inner =
          std::ranges::all_of(part.outputs, [&](ValueId id) { return id >= first_new; });
      if (!inner || !part.bodies.empty()) return false;
      if (folder_.Fold(graph_, part)) return true;
      Sharpen(part);
      return false;
    });
    return parts;
  }

  // An input that was just folded may decide the shape.
  void Sharpen(const Node& node) {
    if (graph_.type(node.outputs[0]).has_shape()) return;
    const StatusOr<std::vector<TypeSpec>> types = InferInGraph(graph_, node);
    for (size_t i = 0; types.ok() && i < types->size(); ++i) {
      if ((*types)[i].has_shape()) graph_.values[node.outputs[i]].type = (*types)[i];
    }
  }

  StatusOr<const Claim*> Ask(int index, Node& node) {
    const Device& device = *target_.devices[index];
    const uint64_t largest_buffer = target_.space_for(index).max_buffer_bytes;
    for (const ValueIds* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNone || device.is_host()) continue;
        const TypeSpec& type = graph_.type(id);
        if (!type.is_tensor() || type.dtype() == TN_STRING) {
          return Unsupported("a value is ", type.ToString(),
                             ", which only a device in host memory can hold");
        }
        // A kernel may store a constant in pieces.
        if (!graph_.values[id].constant && type.has_shape() &&
            ByteSize(type.dtype(), type.count()) > largest_buffer) {
          return Unsupported("a value is ", type.ToString(), ", past its largest buffer of ",
                             largest_buffer, " bytes");
        }
      }
    }
    View view([&](ValueId id) {
      bool plan_time = arithmetic_->Produces(id);
      for (size_t i = 0; i < node.inputs.size(); ++i)
        plan_time |= node.inputs[i] == id && node.op->IsPlanTime(i);
      return placement_.FactsOf(id, plan_time);
    });
    StatusOr<const Claim*> claim = FindClaim(device, target_.environment, graph_, node, view);
    if (!IsRefusal(claim.status())) return claim;
    const std::string* slip = tenon::internal::NearestName(node.op->name, StrayClaims(index));
    if (slip == nullptr) return claim;
    return Unsupported(MessageOf(claim.status()), " (it claims ", Quoted(*slip),
                       ", which is not an op)");
  }

  // The device's claims in ONNX's domain that name no op: those of a later Tenon, or misspelt.
  const std::vector<std::string>& StrayClaims(int device) {
    const auto [entry, is_new] = stray_claims_.try_emplace(device);
    if (!is_new) return entry->second;
    for (const auto& [op, claims] : target_.devices[device]->backend().claims) {
      if (op.find('.') == std::string::npos && target_.catalog->ops().Find(op) == nullptr) {
        entry->second.push_back(op);
      }
    }
    return entry->second;
  }

  Status Rewrite(int device) {
    for (;;) {
      TN_ASSIGN_OR_RETURN(const Expansions expansions,
                          RewriteNodes(placement_, target_, device, fallbacks_));
      if (expansions.empty()) return Ok();
      FindWaiting();
      AssignedNodes all = TakeNodes();
      AssignedNodes result;
      for (NodeId id = 0; id < std::ssize(all.nodes); ++id) {
        const auto text = expansions.find(id);
        if (text == expansions.end()) {
          result.Add(std::move(all.nodes[id]), std::move(all.assignments[id]));
          continue;
        }
        Assignment assignment{.expanded = true,
                              .declined = all.assignments[id].declined,
                              .quantized = all.assignments[id].quantized,
                              .integer_weights = all.assignments[id].integer_weights};
        if (all.nodes[id].quantized)
          assignment.quantized = std::make_shared<const Node>(all.nodes[id]);
        NoteReplaced(all.nodes[id], assignment);
        if (all.assignments[id].unchecked) assignment.unchecked = all.assignments[id].unchecked;
        StatusOr<AssignedNodes> parts =
            AssignParts(device, Split(all.nodes[id], &text->second), assignment, 0);
        if (!parts.ok()) {
          return Internal(target_.devices[device]->id(), ": its expansion of ",
                          Describe(graph_, all.nodes[id]),
                          " is wrong: ", MessageOf(parts.status()));
        }
        result.Add(*std::move(parts));
      }
      PutNodes(std::move(result));
    }
  }

  bool DecomposeUnplaced() {
    const std::vector<bool> waiting = FindWaiting();
    AssignedNodes all = TakeNodes();
    AssignedNodes result;
    bool changed = false;
    // Any of the devices may get a part.
    const DevicePrecision precision = {.is_half = std::ranges::any_of(target_.devices, IsHalf)};
    for (size_t i = 0; i < all.nodes.size(); ++i) {
      Assignment& assignment = all.assignments[i];
      const Node& node = all.nodes[i];
      const StatusOr<std::vector<Node>> parts = !waiting[i]      ? Unsupported("")
                                                : node.quantized ? Members(node, target_.optimize)
                                                : node.op->decompose
                                                    ? Split(node, nullptr, precision)
                                                    : Unsupported("");
      if (waiting[i]) assignment.declined.clear();
      if (!parts.ok()) {
        result.Add(std::move(all.nodes[i]), std::move(assignment));
        continue;
      }
      if (node.quantized) {
        assignment.quantized = std::make_shared<const Node>(node);
      } else {
        NoteReplaced(node, assignment);
      }
      for (const Node& part : *parts) result.Add(part, assignment);
      changed = true;
    }
    PutNodes(std::move(result));
    return changed;
  }

  UnplacedNodes ListUnplaced() {
    const std::vector<bool> waiting = FindWaiting();
    UnplacedNodes unplaced;
    for (size_t i = 0; i < waiting.size(); ++i) {
      if (!waiting[i]) continue;
      const Node& node = graph_.nodes[i];
      const Assignment& assignment = placement_.assignments[i];
      unplaced.push_back(
          {OriginsOf(node, assignment), Describe(graph_, node), assignment.declined});
    }
    return unplaced;
  }

  Placement& placement_;
  Graph& graph_;
  const Target& target_;
  const Fallbacks& fallbacks_;
  Folder folder_;
  QuantizedWeights weights_;
  std::set<FallbackKey> taken_whole_;                     // Quantised nodes that a claim took.
  std::map<FallbackKey, std::string> ruled_out_;          // With the reason.
  std::map<int, std::vector<std::string>> stray_claims_;  // By device.
  std::optional<ShapeArithmetic> arithmetic_;
  std::unordered_set<int32_t> decomposed_;  // Origins, in the present round.
};

}  // namespace

bool Assignment::HasBorrowedKernel() const { return group == kNone && IsBorrowed(claim); }

void Assignment::Unassign(std::string reason) {
  if (device != kNone) declined.emplace_back(device, std::move(reason));
  device = kNone;
  claim = nullptr;
  offered = false;
}

std::vector<int> Placement::GroupsOfNodes() const {
  std::vector<int> result(assignments.size());
  std::ranges::transform(assignments, result.begin(), &Assignment::group);
  return result;
}

Form Placement::FormOf(NodeId id) const {
  if (graph.nodes[id].quantized) return Form::kQuantized;
  return assignments[id].integer_weights ? Form::kIntegerWeights : Form::kPlain;
}

Graph Placement::StandardGraph() const {
  Graph standard = graph;
  for (Node& node : std::exchange(standard.nodes, {})) {
    if (HasQuantizedOp(node)) {
      std::ranges::copy(node.quantized->members, std::back_inserter(standard.nodes));
    } else {
      standard.nodes.emplace_back(std::move(node)).quantized = nullptr;
    }
  }
  return standard;
}

std::vector<NodeId> Placement::StandardPlaces() const {
  std::vector<NodeId> places = {0};
  for (const Node& node : graph.nodes) {
    const size_t count = HasQuantizedOp(node) ? node.quantized->members.size() : 1;
    places.push_back(places.back() + static_cast<NodeId>(count));
  }
  return places;
}

std::vector<int32_t> OriginsOf(const Node& node, const Assignment& assignment) {
  const Node& whole = assignment.quantized ? *assignment.quantized : node;
  if (!whole.quantized) return {node.origin};
  std::vector<int32_t> origins;
  for (const Node& member : whole.quantized->members) origins.push_back(member.origin);
  return origins;
}

const Node* Placement::CheckedWith(NodeId part) const {
  const Node* whole = assignments[part].unchecked.get();
  const auto is_result = [&](ValueId id) {
    return id != kNone && std::ranges::count(whole->outputs, id) > 0;
  };
  return whole != nullptr && std::ranges::any_of(graph.nodes[part].outputs, is_result) ? whole
                                                                                       : nullptr;
}

ValueFacts Placement::FactsOf(ValueId id, bool plan_time) const {
  const Value& value = graph.values[id];
  if (value.constant) return {value.name.c_str(), &value.type, &value.constant, TN_VALUE_CONSTANT};
  const bool bounded = id < std::ssize(largest) && largest[id].has_shape();
  return {value.name.c_str(), &value.type, nullptr, plan_time ? uint32_t{TN_VALUE_PLAN_TIME} : 0U,
          bounded ? &largest[id] : nullptr};
}

StatusOr<PlacementTree> PlaceGraph(Graph graph, std::vector<TypeSpec> largest, const Target& target,
                                   const Fallbacks& fallbacks, UnplacedNodes& unplaced) {
  PlacementTree tree{{.graph = std::move(graph), .largest = std::move(largest)}};
  const std::vector<Node>& nodes = tree.placement.graph.nodes;
  TN_RETURN_IF_ERROR(Placer(tree.placement, target, fallbacks).Run(unplaced));
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const auto& body : nodes[id].bodies) {
      TN_ASSIGN_OR_RETURN(tree.bodies[id].emplace_back(),
                          PlaceGraph(*body, {}, target, fallbacks, unplaced));
    }
  }
  return tree;
}

Status UnplacedError(const Target& target, const UnplacedNodes& unplaced) {
  std::vector<std::string> ids;
  for (const auto& device : target.devices) ids.push_back(device->id());
  std::string lines;
  for (const UnplacedNode& node : unplaced) {
    lines += "\n  " + node.description;
    for (const auto& [device, reason] : node.declined)
      lines += ids.size() == 1 ? Cat(": ", reason) : Cat("\n    ", ids[device], ": ", reason);
  }
  return Unsupported(unplaced.size(), unplaced.size() == 1 ? " node" : " nodes", " cannot run on ",
                     Join(ids, " or "), lines);
}

}  // namespace tenon::core
