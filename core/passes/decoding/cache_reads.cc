#include "core/passes/decoding/cache_reads.h"

#include <algorithm>
#include <numeric>

#include "core/ops/infer.h"

namespace tenon::core {
namespace {

// Attention's inputs.
constexpr size_t kMask = 3;
constexpr size_t kPastKey = 4;
constexpr size_t kKeyLengths = 6;
// A cache is [batch, heads, steps, size].
constexpr int kStepsAxis = 2;

Status Refusal() { return Unsupported("it reads the state, and is no part of an attention"); }

bool IsAlong(const Node& node, const TypeSpec& type, int axis) {
  return ResolveAxis(node.attributes.view().Int("axis"), type.rank()).value_or(kNone) == axis;
}

bool SwapsLastTwoAxes(const Node& transpose, int rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order.back());
  return std::ranges::equal(order, transpose.attributes.view().Ints("perm"));
}

}  // namespace

CacheReads::CacheReads(NodeWriter& writer, GrowingSizes& sizes, PaddedValues& padded,
                       const Graph& growing, const std::vector<GrowingState>& states)
    : writer_(writer),
      sizes_(sizes),
      padded_(padded),
      growing_(growing),
      producers_(FindProducers(growing)),
      first_past_(growing.inputs[states[0].input]) {
  for (const GrowingState& state : states) {
    const ValueId past = growing.inputs[state.input];
    views_[past] = {.past = past, .axis = state.axis};
  }
}

bool CacheReads::IsPresent(ValueId id, const GrowingState& state) const {
  return Has(id) && views_.at(id).buffer == id &&
         views_.at(id).past == growing_.inputs[state.input];
}

std::vector<ValueAxis> CacheReads::totals() const {
  std::vector<ValueAxis> all;
  for (const auto& [id, view] : views_) {
    if (view.form != Form::kPast) all.push_back({id, view.axis});
  }
  return all;
}

Status CacheReads::Restate(const Node& node) {
  if (node.op->name == "Attention") return RestateAttention(node);
  if (node.outputs.size() != 1 || !writer_.type(node.output()).has_rank()) return Refusal();
  if (IsPast(node.inputs[0]) || Is(node.inputs[0], Form::kRoomy)) return RestateWrite(node);
  if (node.op->name == "MatMul") return RestateProduct(node);
  const std::optional<View> view = Follow(node);
  if (!view) return Refusal();
  views_[node.output()] = *view;
  return Ok();
}

// ---- Writes ----

// The amounts are constant zeros, but for that at the end of the growing axis, which a plan knows.
bool CacheReads::PadsOnlyTheEnd(const Node& pad) const {
  const NodeId producer = producers_[pad.inputs[1]];
  if (producer == kNone || growing_.nodes[producer].op->name != "Concat" ||
      sizes_.Has(pad.inputs[1]) || sizes_.IsData(pad.inputs[1]) || pad.input(2) != kNone ||
      pad.input(3) != kNone || pad.attributes.view().String("mode") != "constant") {
    return false;
  }
  Dims amounts;
  for (const ValueId id : growing_.nodes[producer].inputs) {
    const Tensor part = writer_.constant(id);
    if (!part && writer_.type(id).count() != 1) return false;
    std::ranges::copy(part ? part.ToInts() : Dims{kUnknown}, std::back_inserter(amounts));
  }
  amounts.erase(amounts.begin() + writer_.type(pad.inputs[0]).rank() + LengthAxis(pad.inputs[0]));
  return std::ranges::count(amounts, 0) == std::ssize(amounts);
}

Status CacheReads::RestateWrite(const Node& node) {
  const std::string& op = node.op->name;
  View view = views_[node.inputs[0]];
  if (op == "Pad" && view.form == Form::kPast && PadsOnlyTheEnd(node)) {
    view.form = Form::kRoomy;
    views_[node.output()] = view;
    return Ok();
  }
  if (node.inputs.size() < 2 || !IsAlong(node, writer_.type(view.past), view.axis) ||
      !IsPlain(node.inputs[1]) || view.axis == 0) {
    return Refusal();
  }
  if (op == "Concat" && view.form == Form::kPast && node.inputs.size() == 2)
    return Append(node, view.past, node.inputs[1], node.output());
  if (op != "TensorScatter" || view.form != Form::kRoomy || padded_.Has(node.input(2)) ||
      node.attributes.view().String("mode") != "linear") {
    return Refusal();
  }
  Node write = node;
  write.inputs[0] = view.past;
  TN_RETURN_IF_ERROR(sizes_.KeepAsData(std::move(write)));
  return NoteWritten(view.past, node.inputs[1], node.output());
}

StatusOr<ValueId> CacheReads::ForEachItem(ValueId scalar) {
  return writer_.Compute({.name = "state"}, "y = Expand(x, Shape(past)[:1])",
                         {{"x", scalar}, {"past", first_past_}});
}

Status CacheReads::Append(const Node& node, ValueId past, ValueId steps, ValueId present) {
  TN_ASSIGN_OR_RETURN(const ValueId places, ForEachItem(sizes_.length()));
  TN_ASSIGN_OR_RETURN(
      const ValueId written,
      writer_.Compute(node,
                      Cat("y = TensorScatter<axis = ", LengthAxis(past), ">(past, x, places)"),
                      {{"past", past}, {"x", steps}, {"places", places}}));
  writer_.Rename(written, present);
  return NoteWritten(past, steps, present);
}

Status CacheReads::NoteWritten(ValueId past, ValueId steps, ValueId present) {
  if (!written_.insert(past).second) return Unsupported("it appends to a state for a second time");
  views_[present] = {Form::kRows, past, present, LengthAxis(past)};
  // Steps that were made here from a node's own inputs have no number in the growing form.
  if (steps < std::ssize(growing_.values)) updates_.push_back({steps, LengthAxis(past)});
  return Ok();
}

// ---- Reads ----

// Whether the value is a whole buffer, perhaps with its heads repeated, and grows along `axis`.
bool CacheReads::IsKeptWhole(ValueId id, int axis) const {
  if (!Is(id, Form::kRows)) return false;
  const View& view = views_.at(id);
  const TypeSpec buffer = writer_.type(view.buffer);
  const TypeSpec type = writer_.type(id);
  return buffer.rank() == 4 && LengthAxis(view.buffer) == kStepsAxis && type.rank() == 4 &&
         view.axis == axis && type.dims()[1] == MulDims(buffer.dims()[1], view.repeats) &&
         type.dims()[1] != kUnknown;
}

std::optional<CacheReads::View> CacheReads::FollowRows(const Node& node, View view) const {
  const std::string& op = node.op->name;
  const TypeSpec x = writer_.type(node.inputs[0]);
  const TypeSpec y = writer_.type(node.output());
  // The last two axes stay a matrix of steps and sizes, either way round.
  const int from_end = x.rank() - view.axis;
  if (x.rank() < 2 || y.rank() < 2 || from_end > 2 || padded_.Has(node.input(1))) return {};
  const int64_t size = *(x.dims().end() - (3 - from_end));
  view.axis = y.rank() - from_end;
  if (op == "Transpose" && SwapsLastTwoAxes(node, x.rank())) {
    view.axis = y.rank() - (3 - from_end);
    return view;
  }
  if (*(y.dims().end() - (3 - from_end)) != size) return {};
  if (node.op->Is(kAlias))
    return AxisAfterAlias(writer_, sizes_, node, x.rank() - from_end) == view.axis
               ? std::optional(view)
               : std::nullopt;
  // Grouped heads, as [batch, heads, repeats, steps, size].
  const Dims buffer = writer_.type(view.buffer).dims();
  if (op != "Expand" || x.rank() != 5 || y.rank() != 5 || buffer.size() != 4 || view.repeats != 1 ||
      x.dims()[1] != buffer[1] || y.dims()[1] != buffer[1] || x.dims()[2] != 1 ||
      !IsKnown(y.dims()[2])) {
    return {};
  }
  view.repeats = y.dims()[2];
  return view;
}

std::optional<CacheReads::View> CacheReads::Follow(const Node& node) const {
  const std::string& op = node.op->name;
  const auto scalar = [&](ValueId id) {
    const Tensor number = writer_.constant(id);
    return number && number.count() == 1 ? std::optional(number.DoubleAt(0)) : std::nullopt;
  };
  // PyTorch's way to give zeros for a query that sees no key, which Attention does by itself.
  if (op == "Where" && Is(node.inputs[0], Form::kNans) && scalar(node.inputs[1]) == 0.0 &&
      growing_.nodes[producers_[node.inputs[0]]].inputs[0] == node.inputs[2]) {
    return views_.at(node.inputs[2]);
  }
  const size_t side = !Has(node.inputs[0]) && IsAmong(op, "Add Mul") ? 1 : 0;
  const ValueId x = node.inputs[side];
  const ValueId other = node.input(1 - side);
  if (!Has(x) || Has(other)) return {};
  View view = views_.at(x);
  const TypeSpec y = writer_.type(node.output());
  const bool keeps_rank = y.rank() == writer_.type(x).rank();
  const bool may_scale = keeps_rank && view.mask == kNone && Contains(kFloats, y.dtype()) &&
                         (view.form == Form::kRows || view.form == Form::kScores);
  if (const auto factor = scalar(other); may_scale && factor && IsAmong(op, "Div Mul")) {
    view.scale *= op == "Mul" ? *factor : 1 / *factor;
    return view;
  }
  if (view.form == Form::kRows) return FollowRows(node, view);
  if (op == "Identity" || (op == "Cast" && Contains(kFloats, y.dtype()))) return view;
  if (view.form == Form::kScores && op == "Add" && may_scale && padded_.Has(other)) {
    view.mask = other;
  } else if (view.form == Form::kScores && op == "Softmax" && IsAlong(node, y, view.axis)) {
    view.form = Form::kWeights;
  } else if (view.form == Form::kWeights && op == "IsNaN") {
    view.form = Form::kNans;
  } else {
    return {};
  }
  return view;
}

Status CacheReads::RestateProduct(const Node& node) {
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  if (IsPlain(a) && IsKeptWhole(b, kStepsAxis + 1) && writer_.type(a).rank() == 4 &&
      (writer_.type(a).dims()[1] != 1 || writer_.type(b).dims()[1] == 1)) {
    View& scores = views_[node.output()] = views_[b];
    scores.form = Form::kScores;
    scores.queries = a;
    return Ok();
  }
  if (!Is(a, Form::kWeights) || !IsKeptWhole(b, kStepsAxis)) return Refusal();
  const View weights = views_[a];
  const View values = views_[b];
  if (values.scale != 1 || values.repeats != weights.repeats) return Refusal();
  Node attention = node;
  attention.attributes.SetFloat("scale", static_cast<float>(weights.scale));
  return Attend(attention, weights.queries, weights.buffer, values.buffer, weights.mask, kNone,
                "scale = @scale");
}

StatusOr<ValueId> CacheReads::SplitHeads(const Node& node, size_t input, std::string_view heads) {
  if (writer_.type(node.inputs[input]).rank() == 4) return node.inputs[input];
  return writer_.Compute(
      node,
      Cat("s = Shape(x)  y = Transpose<perm = [0, 2, 1, 3]>(Reshape<allowzero = ", "1>(x, [s[:2], ",
          heads, ", s[2] / ", heads, "]))"),
      {{"x", node.inputs[input]}});
}

Status CacheReads::RestateAttention(const Node& node) {
  const AttributeView attributes = node.attributes.view();
  const bool has_past = node.input(kPastKey) != kNone;
  const TypeSpec q = writer_.type(node.inputs[0]);
  if (node.output(3) != kNone || node.output() == kNone || !IsPlain(node.inputs[0]) ||
      !q.has_rank() || Has(node.input(kMask)) || !IsPlain(node.input(kKeyLengths))) {
    return Refusal();
  }
  // With key_lengths the last query is the last key, and without them the first follows the past.
  if (attributes.Int("is_causal") != 0 || attributes.Int("left_window_size") >= 0 ||
      attributes.Int("right_window_size") >= 0) {
    const Dims k = writer_.type(node.inputs[1]).dims();
    if (has_past ? k.empty() || *(k.end() - 2) != *(q.dims().end() - 2)
                 : node.input(kKeyLengths) == kNone) {
      return Unsupported("its queries are not known to be the last of its keys");
    }
  }
  ValueId buffers[2] = {};
  for (const size_t i : {0, 1}) {
    const ValueId past = node.input(kPastKey + i);
    const ValueId steps = node.inputs[1 + i];
    if (!has_past) {
      if (node.output(1 + i) != kNone || !IsKeptWhole(steps, kStepsAxis) ||
          views_[steps].scale != 1 || views_[steps].repeats != views_[node.inputs[1]].repeats) {
        return Refusal();
      }
      buffers[i] = views_[steps].buffer;
      continue;
    }
    buffers[i] = node.output(1 + i);
    if (!IsPast(past) || LengthAxis(past) != kStepsAxis || !IsPlain(steps) || buffers[i] == kNone ||
        node.input(kKeyLengths) != kNone) {
      return Refusal();
    }
    TN_ASSIGN_OR_RETURN(const ValueId split, SplitHeads(node, 1 + i, "@kv_num_heads"));
    TN_RETURN_IF_ERROR(Append(node, past, split, buffers[i]));
  }
  TN_ASSIGN_OR_RETURN(const ValueId queries, SplitHeads(node, 0, "@q_num_heads"));
  return Attend(node, queries, buffers[0], buffers[1], node.input(kMask), node.input(kKeyLengths),
                "scale = @scale, softcap = @softcap, softmax_precision = @softmax_precision, "
                "is_causal = @is_causal, left_window_size = @left_window_size, "
                "right_window_size = @right_window_size");
}

Status CacheReads::Attend(const Node& node, ValueId queries, ValueId keys, ValueId values,
                          ValueId mask, ValueId key_lengths, std::string_view attributes) {
  if (mask != kNone) {
    const TypeSpec type = writer_.type(mask);
    if (!padded_.Has(mask) || padded_.AxisOf(mask) + 1 != type.rank())
      return Unsupported("its mask is not known to be as long as its keys");
    // A NaN in the padding would outlast the -inf that hides it.
    if (Contains(kFloats, type.dtype())) {
      TN_ASSIGN_OR_RETURN(mask, padded_.Hide(node, mask, "-inf"));
    }
  }
  if (key_lengths == kNone) {
    TN_ASSIGN_OR_RETURN(key_lengths, ForEachItem(sizes_.total()));
  }
  std::string text = Cat("y = Attention<", attributes, ">(q, k, v, mask, _, _, lengths)");
  if (writer_.type(node.output()).rank() == 3) {
    text += R"(
        s = Shape(y)
        y = Reshape<allowzero = 1>(Transpose<perm = [0, 2, 1, 3]>(y), [s[0], s[2], s[1] * s[3]]))";
  }
  return writer_.Replace(
      node, text,
      {{"q", queries}, {"k", keys}, {"v", values}, {"mask", mask}, {"lengths", key_lengths}});
}

}  // namespace tenon::core
