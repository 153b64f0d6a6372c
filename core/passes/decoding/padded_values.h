// Masks and positions in the fixed form of a decoder, for fixed_cache.h.
//
// Where the model has a value with one axis as long as the state after the run, the fixed form has
// one as long as the capacity, which starts with the same elements. The rest, its padding, may hold
// anything, so a node that would mix padding into its result has it hidden first.
#ifndef TENON_CORE_PASSES_DECODING_PADDED_VALUES_H_
#define TENON_CORE_PASSES_DECODING_PADDED_VALUES_H_

#include <map>
#include <vector>

#include "core/passes/decoding/fixed_cache.h"
#include "core/passes/decoding/growing_sizes.h"

namespace tenon::core {

class PaddedValues {
 public:
  PaddedValues(NodeWriter& writer, GrowingSizes& sizes) : writer_(writer), sizes_(sizes) {}

  // Whether the node makes a tensor of the sizes that it is given.
  static bool Creates(const Node& node);

  void AddInput(ValueId id) { axes_[id] = writer_.type(id).rank() - 1; }
  bool Has(ValueId id) const { return axes_.contains(id); }
  int AxisOf(ValueId id) const { return axes_.at(id); }
  std::vector<ValueAxis> All() const;

  // A node that reads a padded value, or that creates a tensor from growing sizes.
  Status Restate(const Node& node);
  // The value with a literal of graph text in its padding.
  StatusOr<ValueId> Hide(const Node& reader, ValueId id, std::string_view literal);

 private:
  // Each keeps or replaces the node, and gives the padded axis of its result, or kNone.
  StatusOr<int> RestateAny(Node node);
  StatusOr<int> RestateRange(const Node& node);
  StatusOr<int> RestateFill(Node node);
  StatusOr<int> RestateAlias(Node node);
  StatusOr<int> RestateSlice(Node node);
  StatusOr<int> RestateSum(Node node);
  StatusOr<int> RestateGatherNd(Node node);
  StatusOr<int> BroadcastAxis(const Node& node, const ValueIds& operands, int axis = kNone) const;
  StatusOr<int> Keep(Node node, StatusOr<int> axis);

  NodeWriter& writer_;
  GrowingSizes& sizes_;
  std::map<ValueId, int> axes_;
};

// Where the alias `node` puts the growing `axis` of its input, or kNone if it does not keep it.
int AxisAfterAlias(const NodeWriter& writer, const GrowingSizes& sizes, const Node& node, int axis);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_PADDED_VALUES_H_
