// Shows the core's nodes and values to a plugin, as the C structs of tenon/plugin.h.
#ifndef TENON_CORE_PLUGIN_VIEW_H_
#define TENON_CORE_PLUGIN_VIEW_H_

#include <cstddef>
#include <functional>
#include <memory_resource>
#include <span>
#include <string>
#include <unordered_map>

#include "core/graph/quantized_group.h"
#include "tenon/plugin.h"

namespace tenon::core {

// All of it must outlive the view.
struct ValueFacts {
  const char* name = "";
  const TypeSpec* type = nullptr;
  const Tensor* data = nullptr;  // Null if it is not known.
  uint32_t flags = 0;            // TN_VALUE_...
  const TypeSpec* largest = nullptr;
};

// What a fused node, or one that converts a layout, is made of.
struct NodeFacts {
  std::string op;
  std::string name;
  ValueIds inputs;
  ValueIds outputs;
  Attributes attributes = {};
  // As long as `inputs` and `outputs`, or empty if all are dense.
  std::vector<uint64_t> input_layouts = {};
  std::vector<uint64_t> output_layouts = {};

  uint64_t input_layout(size_t i) const { return input_layouts.empty() ? 0 : input_layouts[i]; }
  uint64_t output_layout(size_t i) const { return output_layouts.empty() ? 0 : output_layouts[i]; }
};

// Owns the C structs. Each view shows one thing: call one of its three makers once or, for one node
// at several versions, `Single` for each.
class View {
 public:
  explicit View(std::function<ValueFacts(ValueId)> facts) : facts_(std::move(facts)) {}

  const tn_node* Single(const Node& node);
  // Values that `facts` flags as TN_VALUE_OUTPUT are its outputs.
  const tn_subgraph* Subgraph(std::span<const Node* const> nodes);
  // Without a body, it converts one value between layouts.
  const tn_node* Fused(const NodeFacts& node, std::span<const Node* const> body);

  // For a value of any view.
  static const Tensor* DataOf(const tn_value* value) {
    return static_cast<const Item*>(value)->data;
  }
  // kNone unless the value is one of this view's.
  ValueId IdOf(const tn_value* value) const;

 private:
  struct Item : tn_value {
    ValueId id;
    const Tensor* data;
  };

  // Zeros.
  template <typename T>
  T* NewArray(size_t count);
  Item* NewUnlistedItem(ValueId id);  // It is in no subgraph.
  Item* NewItem(ValueId id);
  Item* ItemOf(ValueId id);
  const tn_value** Items(const ValueIds& ids);
  const tn_quantization** Quantizations(std::span<const Quantization> list, size_t count);
  tn_node* NewNode(const std::string& op, const std::string& name, const ValueIds& inputs,
                   const ValueIds& outputs, const Attributes& attributes);
  tn_subgraph* Link(std::span<const Node* const> nodes);

  std::function<ValueFacts(ValueId)> facts_;
  alignas(std::max_align_t) std::byte first_block_[8192];
  std::pmr::monotonic_buffer_resource memory_{first_block_, sizeof first_block_,
                                              std::pmr::new_delete_resource()};
  std::pmr::vector<Item*> items_{&memory_};
  std::pmr::unordered_map<ValueId, Item*> by_id_{&memory_};
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_VIEW_H_
