// Gives a decoder fixed shapes, and is the way into core/passes/decoding.
//
// As exporters write a decoder, its cache is an input that grows in every run, and so do its masks.
// This restates it with buffers of a fixed capacity, and with the length as data, so that one plan
// serves every token. Each node that a growing size reaches needs a rule that keeps its meaning:
//   growing_sizes.h   the sizes themselves, from Shape on
//   padded_values.h   masks and positions, which are computed for the whole capacity
//   cache_reads.h     writes to the cache, and the attention that reads it
#ifndef TENON_CORE_PASSES_DECODING_FIXED_CACHE_H_
#define TENON_CORE_PASSES_DECODING_FIXED_CACHE_H_

#include <optional>
#include <vector>

#include "core/ops/registry.h"

namespace tenon::core {

// A state that grows: an input and an output of the graph, by their places.
struct GrowingState {
  size_t input;
  size_t output;
  int axis;
};

struct ValueAxis {
  ValueId value;
  int axis;
};

// The fixed form of a graph. Below, a run adds `steps` to a state that had `length`.
struct FixedCache {
  // It has two more inputs: the length as i64[], and an empty u8[steps,0]. Its states have the
  // capacity, and must hold zeros past their length. Its types have yet to be inferred.
  Graph graph;
  // The place of an input, such as a mask, whose last axis is to be padded with zeros from
  // length + steps to the capacity.
  std::optional<size_t> padded_input;
  // The two forms are equal if, in the growing form, these are length + steps long,
  std::vector<ValueAxis> totals;
  // and these are `steps` long. That may be known only once the inputs' shapes are.
  std::vector<ValueAxis> updates;
};

// `growing` has been optimised. Gives Unsupported, with the node that is in the way, if there is no
// fixed form.
StatusOr<FixedCache> FixCache(const Graph& growing, const std::vector<GrowingState>& states,
                              int64_t capacity, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_FIXED_CACHE_H_
