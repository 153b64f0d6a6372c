// Follows the state's length through a model's arithmetic on shapes, for fixed_cache.h.
//
// Each such value is `base + slope * length`, with a constant slope for each element. In the fixed
// form the model's own nodes compute the base, which a plan knows. The length is added only where a
// node reads the value as data.
#ifndef TENON_CORE_PASSES_DECODING_GROWING_SIZES_H_
#define TENON_CORE_PASSES_DECODING_GROWING_SIZES_H_

#include <unordered_map>
#include <unordered_set>

#include "core/passes/decoding/node_writer.h"

namespace tenon::core {

class GrowingSizes {
 public:
  GrowingSizes(NodeWriter& writer, int64_t capacity) : writer_(writer), capacity_(capacity) {}

  // Adds the fixed form's two inputs.
  Status AddInputs();
  int64_t capacity() const { return capacity_; }
  // Values of i64[]: the length before the run, and after it.
  ValueId length() const { return length_; }
  ValueId total() const { return total_; }

  // Whether some slope of the value is not 0.
  bool Has(ValueId id) const { return slopes_.contains(id); }
  // One for each element of a value whose shape is known.
  Dims SlopesOf(ValueId id) const;
  // The value with the length added.
  StatusOr<ValueId> AsData(ValueId id);
  // The value with the capacity wherever its slope is 1. It has no other slope but 0.
  StatusOr<ValueId> AtCapacity(const Node& reader, ValueId id);

  // The Shape of a value whose `axis` is the length, plus the run's steps if it `has_steps`.
  Status RestateShape(const Node& node, int axis, bool has_steps);
  // Any node whose inputs are neither padded nor the cache.
  Status Restate(const Node& node);
  // Keeps a node, with each of its inputs as data. Refuses one whose shapes would then follow the
  // length.
  Status KeepAsData(Node node);
  // Notes that a value depends on the length, so that no shape may depend on it.
  void MarkAsData(ValueId id) { is_data_.insert(id); }
  bool IsData(ValueId id) const { return is_data_.contains(id); }

 private:
  bool FollowSlopes(const Node& node);
  void SetSlopes(ValueId id, const Dims& slopes);
  StatusOr<ValueId> SizeOf(const Node& reader, int64_t dim);

  NodeWriter& writer_;
  const int64_t capacity_;
  ValueId length_ = kNone;
  ValueId steps_ = kNone;  // i64[1]
  ValueId total_ = kNone;
  std::unordered_map<ValueId, Dims> slopes_;
  std::unordered_map<ValueId, ValueId> as_data_;
  std::unordered_set<ValueId> is_data_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_GROWING_SIZES_H_
