#include <algorithm>

#include "core/api/handles.h"
#include "core/base/json_writer.h"
#include "core/base/limits.h"
#include "core/ops/build.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

Status GiveGraph(const std::shared_ptr<Catalog>& catalog, StatusOr<Graph> graph, tn_graph** out) {
  TN_RETURN_IF_ERROR(graph.status());
  *out = new tn_graph{{}, catalog, *std::move(graph)};
  return Ok();
}

Status GiveCompiledFile(const std::shared_ptr<Catalog>& catalog,
                        const StatusOr<Container>& container, tn_graph** out) {
  TN_RETURN_IF_ERROR(container.status());
  TN_ASSIGN_OR_RETURN(LoadedFile file, OpenCompiledFile(*container, catalog->ops()));
  *out = new tn_graph{{}, catalog, std::move(file.graph), std::move(file.compiled)};
  return Ok();
}

template <typename T>
StatusOr<std::span<const T>> ReadArray(const T* items, uint32_t count) {
  if (items == nullptr && count > 0) return Invalid("an array of ", count, " items is null");
  return std::span(items, count);
}

Status CheckValue(const Graph& graph, int32_t id) {
  return id >= 0 && id < std::ssize(graph.values) ? Ok() : Invalid("the graph has no value ", id);
}

// An optimised graph keeps the numbers of the values that it no longer computes.
StatusOr<std::span<const int32_t>> ReadComputedValues(const Graph& graph, const int32_t* ids,
                                                      uint32_t count) {
  TN_ASSIGN_OR_RETURN(const auto list, ReadArray(ids, count));
  const std::vector<NodeId> producers = FindProducers(graph);
  for (const int32_t id : list) {
    TN_RETURN_IF_ERROR(CheckValue(graph, id));
    if (producers[id] == kNone && !graph.values[id].constant && id != graph.random_state &&
        std::ranges::count(graph.inputs, id) == 0) {
      return Invalid("nothing in the graph computes value ", id);
    }
  }
  return list;
}

int NestingOf(const Graph& graph) {
  int depth = 0;
  for (const Node& node : graph.nodes) {
    for (const auto& body : node.bodies) depth = std::max(depth, 1 + NestingOf(*body));
  }
  return depth;
}

StatusOr<Node> ReadNode(const tn_graph& handle, const tn_node_spec& spec) {
  Node node{handle.catalog->ops().Find(TextOrEmpty(spec.op)), TextOrEmpty(spec.name)};
  if (node.op == nullptr) return NotFound("there is no op ", Quoted(TextOrEmpty(spec.op)));
  TN_ASSIGN_OR_RETURN(const auto inputs, ReadArray(spec.inputs, spec.num_inputs));
  for (const int32_t id : inputs) {
    if (id != TN_NO_VALUE) TN_RETURN_IF_ERROR(CheckValue(handle.graph, id));
    node.inputs.push_back(id);
  }
  TN_ASSIGN_OR_RETURN(const auto attributes, ReadArray(spec.attributes, spec.num_attributes));
  for (const tn_attribute* raw : attributes) {
    tn_attribute attribute = raw != nullptr ? CopyTable(raw) : tn_attribute{};
    TN_RETURN_IF_ERROR(CheckAttribute(attribute));
    Tensor bools;  // Each 0 or 1.
    if (attribute.type == TN_ATTRIBUTE_TENSOR && attribute.dtype == TN_BOOL) {
      const Dims flat = {static_cast<int64_t>(attribute.count)};
      TN_ASSIGN_OR_RETURN(bools, Tensor::Copy(TN_BOOL, flat, attribute.data));
      attribute.data = bools.data();
    }
    node.attributes.Set(attribute);
  }
  TN_ASSIGN_OR_RETURN(const auto bodies, ReadArray(spec.bodies, spec.num_bodies));
  for (const tn_graph* body : bodies) {
    if (!IsUsable(body) || body->catalog != handle.catalog)
      return Invalid("a body is not a graph of the same runtime");
    if (NestingOf(body->graph) >= kMaxNesting)
      return Invalid("bodies are nested past the limit of ", kMaxNesting);
    node.bodies.push_back(std::make_shared<Graph>(body->graph));
  }
  if (spec.num_captures > (bodies.empty() ? 0 : spec.num_inputs))
    return Invalid("the node cannot have ", spec.num_captures, " captures");
  if (spec.num_outputs > kMaxNodes)
    return Invalid("a node cannot have ", spec.num_outputs, " outputs");
  node.num_captures = static_cast<int32_t>(spec.num_captures);
  return node;
}

}  // namespace

tn_status* tn_graph_create(tn_runtime* runtime, tn_graph** graph) {
  return Guard(__func__, {runtime, graph},
               [&] { return GiveGraph(runtime->catalog, Graph(), graph); });
}

tn_status* tn_graph_copy(const tn_graph* graph, tn_graph** copy) {
  return Guard(__func__, {graph, copy}, [&] {
    *copy = new tn_graph(*graph);
    return Ok();
  });
}

tn_status* tn_graph_load(tn_runtime* runtime, const char* path, const tn_options* options,
                         tn_graph** graph) {
  return Guard(__func__, {runtime, path, graph}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(options, OptionsOrDefaults(options));
    if (IsCompiledFile(path))
      return GiveCompiledFile(runtime->catalog, ReadContainer(path, options->load.map_files),
                              graph);
    return GiveGraph(runtime->catalog, LoadModel(path, options->load, runtime->catalog->ops()),
                     graph);
  });
}

tn_status* tn_graph_load_memory(tn_runtime* runtime, const void* data, uint64_t bytes,
                                const tn_options* options, tn_graph** graph) {
  return Guard(__func__, {runtime, graph}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(options, OptionsOrDefaults(options));
    if (data == nullptr && bytes > 0) return Invalid("the model's data is null");
    const std::string_view file(static_cast<const char*>(data), bytes);
    if (StartsLikeContainer(file))
      return GiveCompiledFile(runtime->catalog, ParseContainer(file), graph);
    return GiveGraph(runtime->catalog, ParseModel(file, options->load, runtime->catalog->ops()),
                     graph);
  });
}

tn_status* tn_graph_parse(tn_runtime* runtime, const char* text, tn_graph** graph) {
  return Guard(__func__, {runtime, text, graph}, [&] {
    return GiveGraph(runtime->catalog, ParseGraph(text, runtime->catalog->ops()), graph);
  });
}

tn_status* tn_graph_save(const tn_graph* graph, const char* path) {
  return Guard(__func__, {graph, path},
               [&] { return SaveModel(graph->graph, path, graph->catalog->ops()); });
}

tn_status* tn_graph_save_memory(const tn_graph* graph, tn_text** bytes) {
  return Guard(__func__, {graph, bytes}, [&] {
    return GiveText(SerializeModel(graph->graph, graph->catalog->ops()), bytes);
  });
}

tn_status* tn_graph_add_input(tn_graph* graph, const char* name, const char* type, int32_t* value) {
  return Guard(__func__, {graph, name, type, value}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(TypeSpec parsed, TypeSpec::Parse(type));
    if (parsed.kind() == TypeSpec::kComposite)
      return Invalid("an input cannot be a composite: add each of its parts");
    Graph& target = graph->graph;
    const auto has_name = [&](ValueId id) { return target.values[id].name == name; };
    if (*name == '\0' || std::ranges::any_of(target.inputs, has_name) ||
        std::ranges::any_of(target.defaults, [&](auto& it) { return it.input.name == name; })) {
      return Invalid("the input name ", Quoted(name), " is empty or taken");
    }
    *value = target.AddInput(name, std::move(parsed));
    return Ok();
  });
}

tn_status* tn_graph_add_constant(tn_graph* graph, const tn_tensor* tensor, int32_t* value) {
  return Guard(__func__, {graph, tensor, value}, [&]() -> Status {
    if (!tensor->value.is_tensor())
      return Invalid("a constant must be a tensor, not ", tensor->value.type().ToString());
    TN_ASSIGN_OR_RETURN(const RuntimeValue host, CopyToHost(tensor->value));
    TN_ASSIGN_OR_RETURN(Tensor copy, Tensor::Copy(host.dtype, host.dims, host.data()));
    *value = graph->graph.AddConstant(std::move(copy));
    return Ok();
  });
}

tn_status* tn_graph_add_node(tn_graph* graph, const tn_node_spec* node, int32_t* first_output) {
  return Guard(__func__, {graph, node, first_output}, [&]() -> Status {
    const tn_node_spec spec = CopyTable(node);
    TN_ASSIGN_OR_RETURN(Node made, ReadNode(*graph, spec));
    Graph& target = graph->graph;
    const size_t values_before = target.values.size();
    for (uint32_t i = 0; i < spec.num_outputs; ++i) made.outputs.push_back(target.AddValue(""));
    const StatusOr<ValueIds> outputs = AddNode(target, std::move(made));
    if (!outputs.ok()) target.values.resize(values_before);
    TN_RETURN_IF_ERROR(outputs.status());
    *first_output = outputs->empty() ? kNone : (*outputs)[0];
    return Ok();
  });
}

tn_status* tn_graph_add_output(tn_graph* graph, int32_t value, const char* name) {
  return Guard(__func__, {graph}, [&]() -> Status {
    Graph& target = graph->graph;
    TN_RETURN_IF_ERROR(ReadComputedValues(target, &value, 1).status());
    std::string chosen = name != nullptr ? name : target.values[value].name;
    const auto taken = [&] {
      return chosen.empty() || std::ranges::count(target.outputs, chosen, &Output::name) > 0;
    };
    if (name != nullptr && taken())
      return Invalid("the output name ", Quoted(name), " is empty or taken");
    for (size_t number = target.outputs.size(); taken(); ++number) chosen = Cat("output_", number);
    target.outputs.push_back({std::move(chosen), value});
    return Ok();
  });
}

int32_t tn_graph_value_count(const tn_graph* graph) {
  return IsUsable(graph) ? static_cast<int32_t>(graph->graph.values.size()) : 0;
}

tn_status* tn_graph_value_type(const tn_graph* graph, int32_t value, tn_type** type) {
  return Guard(__func__, {graph, type}, [&]() -> Status {
    TN_RETURN_IF_ERROR(CheckValue(graph->graph, value));
    return GiveType(graph->graph.NamedType(value), type);
  });
}

tn_status* tn_graph_describe(const tn_graph* graph, int32_t with_nodes, tn_text** json) {
  return Guard(__func__, {graph, json}, [&] {
    return GiveText(WithField(DescribeGraph(graph->graph, with_nodes != 0), "compiled",
                              graph->compiled != nullptr ? graph->compiled->Describe() : "null"),
                    json);
  });
}

tn_status* tn_graph_metadata(const tn_graph* graph, const char* key, tn_text** value) {
  return Guard(__func__, {graph, key, value}, [&]() -> Status {
    if (const ModelInfo* model = graph->graph.model.get()) {
      const auto& entries = model->notes.metadata;
      const auto last = std::find_if(entries.rbegin(), entries.rend(),
                                     [&](const auto& entry) { return entry.first == key; });
      if (last != entries.rend()) return GiveText(last->second, value);
    }
    return NotFound("the model has no metadata with the key ", Quoted(key));
  });
}

tn_status* tn_graph_extract(const tn_graph* graph, const int32_t* inputs, uint32_t num_inputs,
                            const int32_t* outputs, uint32_t num_outputs, tn_graph** part) {
  return Guard(__func__, {graph, part}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const auto from, ReadComputedValues(graph->graph, inputs, num_inputs));
    TN_ASSIGN_OR_RETURN(const auto to, ReadComputedValues(graph->graph, outputs, num_outputs));
    return GiveGraph(graph->catalog, Extract(graph->graph, from, to), part);
  });
}

void tn_graph_release(tn_graph* graph) { Release(graph); }
