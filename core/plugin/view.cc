#include "core/plugin/view.h"

#include <memory>

#include "core/graph/quantized_group.h"
#include "core/ops/op_def.h"

namespace tenon::core {

template <typename T>
T* View::NewArray(size_t count) {
  T* array = std::pmr::polymorphic_allocator<T>(&memory_).allocate(count + 1);
  std::uninitialized_value_construct_n(array, count);
  return array;
}

View::Item* View::NewUnlistedItem(ValueId id) {
  const ValueFacts facts = facts_(id);
  Item* item = NewArray<Item>(1);
  item->size = sizeof(tn_value);
  item->flags = facts.flags;
  item->name = facts.name;
  item->kind = facts.type->kind();
  item->dtype = facts.type->dtype();
  item->rank = facts.type->rank();
  item->index = UINT32_MAX;
  item->dims = facts.type->dims().data();
  if (facts.largest != nullptr && facts.largest->rank() == item->rank) {
    item->max_dims = facts.largest->dims().data();
  }
  item->id = id;
  item->data = facts.data;
  return item;
}

View::Item* View::NewItem(ValueId id) {
  Item* item = NewUnlistedItem(id);
  item->index = items_.size();
  return items_.emplace_back(item);
}

View::Item* View::ItemOf(ValueId id) {
  if (id == kNone) return nullptr;
  Item*& item = by_id_[id];
  if (item == nullptr) item = NewItem(id);
  return item;
}

ValueId View::IdOf(const tn_value* value) const {
  const bool mine =
      value != nullptr && value->index < items_.size() && items_[value->index] == value;
  return mine ? items_[value->index]->id : kNone;
}

const tn_value** View::Items(const ValueIds& ids) {
  const auto** list = NewArray<const tn_value*>(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) list[i] = ItemOf(ids[i]);
  return list;
}

tn_node* View::NewNode(const std::string& op, const std::string& name, const ValueIds& inputs,
                       const ValueIds& outputs, const Attributes& attributes) {
  tn_node* node = NewArray<tn_node>(1);
  node->size = sizeof *node;
  node->name = name.c_str();
  node->op = op.c_str();
  node->version = 1;
  node->inputs = Items(inputs);
  node->outputs = Items(outputs);
  node->attributes = attributes.view().data();
  node->num_inputs = inputs.size();
  node->num_outputs = outputs.size();
  node->num_attributes = attributes.view().size();
  return node;
}

const tn_quantization** View::Quantizations(std::span<const Quantization> list, size_t count) {
  const auto parameter = [&](ValueId id) -> const tn_value* {
    if (id == kNone) return nullptr;
    return (facts_(id).flags & TN_VALUE_CONSTANT) != 0 ? NewUnlistedItem(id) : ItemOf(id);
  };
  const auto** shown = NewArray<const tn_quantization*>(count);
  for (size_t i = 0; i < list.size(); ++i) {
    const Quantization& from = list[i];
    if (!from) continue;
    tn_quantization* to = NewArray<tn_quantization>(1);
    to->size = sizeof *to;
    to->axis = from.axis;
    to->block_size = from.block_size;
    to->scale = parameter(from.scale);
    to->zero_point = parameter(from.zero_point);
    to->min = from.min;
    to->max = from.max;
    shown[i] = to;
  }
  return shown;
}

const tn_node* View::Single(const Node& node) {
  tn_node* shown = NewNode(node.op->name, node.name, node.inputs, node.outputs, node.attributes);
  const OpDef& version = node.shown_as != nullptr ? *node.shown_as : *node.op;
  shown->version = version.version;
  if (&version != node.op) {
    const auto** known = NewArray<const tn_attribute*>(std::exchange(shown->num_attributes, 0));
    for (const tn_attribute* attribute : node.attributes.view()) {
      if (version.FindAttribute(attribute->name).ok()) known[shown->num_attributes++] = attribute;
    }
    shown->attributes = known;
  }
  shown->flags = node.op->Is(kAlias) ? TN_NODE_ALIAS : 0;
  if (HasQuantizedOp(node)) {
    if (node.may_round_input) shown->flags |= TN_NODE_MAY_ROUND_INPUT;
    shown->input_quantization = Quantizations(node.quantized->inputs, node.inputs.size());
    shown->output_quantization = Quantizations(node.quantized->outputs, node.outputs.size());
  }
  return shown;
}

tn_subgraph* View::Link(std::span<const Node* const> nodes) {
  const auto** shown = NewArray<const tn_node*>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    auto* node = const_cast<tn_node*>(shown[i] = Single(*nodes[i]));
    node->index = i;
    for (const ValueId id : nodes[i]->inputs) {
      if (id != kNone) ++ItemOf(id)->num_consumers;
    }
    for (const ValueId id : nodes[i]->outputs) {
      if (id != kNone) ItemOf(id)->producer = node;
    }
  }
  const auto** values = NewArray<const tn_value*>(items_.size());
  for (Item* item : items_) {
    values[item->index] = item;
    item->consumers = NewArray<const tn_node*>(std::exchange(item->num_consumers, 0));
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId id : nodes[i]->inputs) {
      if (Item* item = ItemOf(id))
        const_cast<const tn_node**>(item->consumers)[item->num_consumers++] = shown[i];
    }
  }
  tn_subgraph* graph = NewArray<tn_subgraph>(1);
  graph->size = sizeof *graph;
  graph->nodes = shown;
  graph->values = values;
  graph->num_nodes = nodes.size();
  graph->num_values = items_.size();
  return graph;
}

const tn_subgraph* View::Subgraph(std::span<const Node* const> nodes) {
  tn_subgraph* graph = Link(nodes);
  const auto** inputs = NewArray<const tn_value*>(items_.size());
  const auto** outputs = NewArray<const tn_value*>(items_.size());
  for (const Item* item : items_) {
    if (item->producer == nullptr) {
      inputs[graph->num_inputs++] = item;
    } else if ((item->flags & TN_VALUE_OUTPUT) != 0) {
      outputs[graph->num_outputs++] = item;
    }
  }
  graph->inputs = inputs;
  graph->outputs = outputs;
  return graph;
}

const tn_node* View::Fused(const NodeFacts& node, std::span<const Node* const> body) {
  tn_node* shown = NewNode(node.op, node.name, node.inputs, node.outputs, node.attributes);
  if (body.empty()) const_cast<const tn_value**>(shown->outputs)[0] = NewItem(node.outputs[0]);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (auto* value = const_cast<tn_value*>(shown->inputs[i])) value->layout = node.input_layout(i);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (auto* value = const_cast<tn_value*>(shown->outputs[i])) {
      value->layout = node.output_layout(i);
      value->flags |= TN_VALUE_OUTPUT;
    }
  }
  if (body.empty()) return shown;
  tn_subgraph* graph = Link(body);
  graph->inputs = shown->inputs;
  graph->outputs = shown->outputs;
  graph->num_inputs = shown->num_inputs;
  graph->num_outputs = shown->num_outputs;
  shown->body = graph;
  return shown;
}

}  // namespace tenon::core
