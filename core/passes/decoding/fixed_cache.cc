#include "core/passes/decoding/fixed_cache.h"

#include <algorithm>

#include "core/passes/decoding/cache_reads.h"
#include "core/passes/decoding/padded_values.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

class CacheFixer {
 public:
  CacheFixer(const Graph& growing, const std::vector<GrowingState>& states, int64_t capacity,
             const OpRegistry& registry, std::optional<size_t> padded_input)
      : growing_(growing),
        states_(states),
        fixed_{growing, padded_input},
        writer_(fixed_.graph, registry),
        sizes_(writer_, capacity),
        padded_(writer_, sizes_),
        cache_(writer_, sizes_, padded_, growing, states) {}

  // How many nodes have been restated.
  size_t progress() const { return progress_; }

  StatusOr<FixedCache> Run() {
    Graph& graph = fixed_.graph;
    graph.nodes.clear();
    TN_RETURN_IF_ERROR(sizes_.AddInputs());
    if (fixed_.padded_input) padded_.AddInput(graph.inputs[*fixed_.padded_input]);
    for (const Node& node : growing_.nodes) {
      const Status status = Restate(node);
      if (!status.ok()) return Unsupported(Describe(graph, node), ": ", MessageOf(status));
      ++progress_;
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) TN_RETURN_IF_ERROR(RestateOutput(i));
    fixed_.totals = padded_.All();
    std::ranges::copy(cache_.totals(), std::back_inserter(fixed_.totals));
    fixed_.updates = cache_.updates();
    for (const GrowingState& state : states_) {
      graph.values[graph.inputs[state.input]].type.SetDim(state.axis, sizes_.capacity());
      graph.in_place.emplace_back(state.input, state.output);
    }
    if (fixed_.padded_input) {
      TypeSpec& type = graph.values[graph.inputs[*fixed_.padded_input]].type;
      type.SetDim(type.rank() - 1, sizes_.capacity());
    }
    RemoveDeadNodes(graph);
    return std::move(fixed_);
  }

 private:
  Status Restate(const Node& node) {
    if (node.op->Is(kDataDependent)) return Unsupported("its shape depends on data");
    const auto reads = [&](const auto& part) {
      return std::ranges::any_of(node.inputs, [&](ValueId id) { return part.Has(id); });
    };
    if (node.op->name == "Shape" && (reads(cache_) || reads(padded_))) {
      const ValueId x = node.inputs[0];
      return sizes_.RestateShape(node, reads(cache_) ? cache_.LengthAxis(x) : padded_.AxisOf(x),
                                 /*has_steps=*/!cache_.IsPast(x));
    }
    if (reads(cache_)) return cache_.Restate(node);
    if (reads(padded_) || (reads(sizes_) && PaddedValues::Creates(node)))
      return padded_.Restate(node);
    return sizes_.Restate(node);
  }

  Status RestateOutput(size_t index) {
    Output& output = fixed_.graph.outputs[index];
    const auto state = std::ranges::find(states_, index, &GrowingState::output);
    if (state != states_.end()) {
      if (cache_.IsPresent(output.value, *state)) return Ok();
      return Unsupported("output ", Quoted(output.name), " is not its input with steps appended");
    }
    if (cache_.Has(output.value) || padded_.Has(output.value))
      return Unsupported("output ", Quoted(output.name), " grows with the state");
    TN_ASSIGN_OR_RETURN(output.value, sizes_.AsData(output.value));
    return Ok();
  }

  const Graph& growing_;
  const std::vector<GrowingState>& states_;
  FixedCache fixed_;
  NodeWriter writer_;
  GrowingSizes sizes_;
  PaddedValues padded_;
  CacheReads cache_;
  size_t progress_ = 0;
};

// None, and then each input that might be a mask.
std::vector<std::optional<size_t>> InputsToPad(const Graph& graph,
                                               const std::vector<GrowingState>& states) {
  std::vector<std::optional<size_t>> choices = {std::nullopt};
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const TypeSpec& type = graph.type(graph.inputs[i]);
    if (std::ranges::count(states, i, &GrowingState::input) == 0 && type.rank() >= 1 &&
        !IsKnown(type.dims().back()) && Contains(kNumbers | DTypes(TN_BOOL), type.dtype())) {
      choices.emplace_back(i);
    }
  }
  return choices;
}

}  // namespace

// Nothing in a file says which input is the mask. It is the one that has to be padded.
StatusOr<FixedCache> FixCache(const Graph& growing, const std::vector<GrowingState>& states,
                              int64_t capacity, const OpRegistry& registry) {
  Status refusal;
  size_t furthest = 0;
  for (const std::optional<size_t> input : InputsToPad(growing, states)) {
    TN_RETURN_IF_ERROR(CheckStop());
    CacheFixer fixer(growing, states, capacity, registry, input);
    StatusOr<FixedCache> fixed = fixer.Run();
    if (fixed.ok()) return fixed;
    if (refusal.ok() || fixer.progress() > furthest) refusal = fixed.status();
    furthest = std::max(furthest, fixer.progress());
  }
  return refusal;
}

}  // namespace tenon::core
