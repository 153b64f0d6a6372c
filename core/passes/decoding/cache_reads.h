// The cache itself in the fixed form of a decoder, for fixed_cache.h.
//
// Appending to the past becomes a TensorScatter into the state's buffer. Whatever the model then
// does with its keys and values is only noted, node by node, until it adds up to attention: that
// becomes one Attention node on the buffers, with the length as its `key_lengths`. So no kernel has
// to copy the cache, or to read past its length.
#ifndef TENON_CORE_PASSES_DECODING_CACHE_READS_H_
#define TENON_CORE_PASSES_DECODING_CACHE_READS_H_

#include <map>
#include <set>
#include <vector>

#include "core/passes/decoding/padded_values.h"

namespace tenon::core {

class CacheReads {
 public:
  CacheReads(NodeWriter& writer, GrowingSizes& sizes, PaddedValues& padded, const Graph& growing,
             const std::vector<GrowingState>& states);

  bool Has(ValueId id) const { return views_.contains(id); }
  bool IsPast(ValueId id) const { return Is(id, Form::kPast); }
  // Whether the value is that state's buffer, with the run's steps written to it.
  bool IsPresent(ValueId id, const GrowingState& state) const;
  int LengthAxis(ValueId id) const { return views_.at(id).axis; }
  // See FixedCache.
  std::vector<ValueAxis> totals() const;
  const std::vector<ValueAxis>& updates() const { return updates_; }

  // A node of which some input is the cache, or comes from it.
  Status Restate(const Node& node);

 private:
  enum class Form : uint8_t {
    kPast,
    kRoomy,    // The past, with zeros for the new steps.
    kRows,     // Keys or values, the new ones included.
    kScores,   // Queries times keys.
    kWeights,  // Their softmax.
    kNans,     // Which weights are NaN.
  };
  // What a value of the model is, in terms of a buffer.
  struct View {
    Form form = Form::kPast;
    ValueId past = kNone;    // The state's input.
    ValueId buffer = kNone;  // From kRows on: the same with the new steps.
    int axis = 0;            // The one that grows.
    int64_t repeats = 1;     // Of each head.
    double scale = 1;
    ValueId queries = kNone;
    ValueId mask = kNone;  // Which was added to the scores.
  };

  bool Is(ValueId id, Form form) const { return Has(id) && views_.at(id).form == form; }
  bool IsPlain(ValueId id) const { return !Has(id) && !padded_.Has(id) && !sizes_.Has(id); }
  bool IsKeptWhole(ValueId id, int axis) const;
  bool PadsOnlyTheEnd(const Node& pad) const;

  Status RestateWrite(const Node& node);
  Status Append(const Node& node, ValueId past, ValueId steps, ValueId present);
  Status NoteWritten(ValueId past, ValueId steps, ValueId present);
  StatusOr<ValueId> ForEachItem(ValueId scalar);

  Status RestateAttention(const Node& node);
  Status RestateProduct(const Node& node);
  Status Attend(const Node& node, ValueId queries, ValueId keys, ValueId values, ValueId mask,
                ValueId key_lengths, std::string_view attributes);
  StatusOr<ValueId> SplitHeads(const Node& node, size_t input, std::string_view heads);
  std::optional<View> Follow(const Node& node) const;
  std::optional<View> FollowRows(const Node& node, View view) const;

  NodeWriter& writer_;
  GrowingSizes& sizes_;
  PaddedValues& padded_;
  const Graph& growing_;
  const std::vector<NodeId> producers_;  // In `growing_`.
  ValueId first_past_;
  std::map<ValueId, View> views_;
  std::set<ValueId> written_;  // Pasts.
  std::vector<ValueAxis> updates_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_CACHE_READS_H_
