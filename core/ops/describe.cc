// The JSON forms of graphs (docs/reports.md) and of op definitions (docs/ops.md).
#include "core/ops/build.h"
#include "core/ops/registry.h"
#include "core/ops/text/literal.h"

namespace tenon::core {
namespace {

// Null for a tensor, and for one that is absent.
void WriteAttribute(AttributeView values, const AttributeDef& attribute, JsonWriter& json) {
  const std::string& name = attribute.name;
  switch (values.Has(name) ? attribute.type : 0) {
    case TN_ATTRIBUTE_FLOAT: json.Item(values.Float(name)); break;
    case TN_ATTRIBUTE_INT: json.Item(values.Int(name)); break;
    case TN_ATTRIBUTE_STRING: json.Item(values.String(name)); break;
    case TN_ATTRIBUTE_FLOATS: json.List(values.Floats(name)); break;
    case TN_ATTRIBUTE_INTS: json.List(values.Ints(name)); break;
    case TN_ATTRIBUTE_STRINGS:
      json.BeginArray();
      for (const tn_string& text : values.Strings(name)) json.Item(ToStringView(text));
      json.End();
      break;
    default: json.Item(nullptr);
  }
}

// What only a whole model has, and no body.
void WriteModelFields(const Graph& graph, JsonWriter& json) {
  json.Key("defaults").BeginArray();
  for (const auto& [input, initializer] : graph.defaults)
    json.BeginObject().Field("name", input.name).Field("type", input.type.ToString()).End();
  const ModelInfo none;
  const ModelInfo& info = graph.model != nullptr ? *graph.model : none;
  json.End().Field("doc", graph.notes != nullptr ? graph.notes->doc : "");
  json.Key("model").BeginObject().Field("producer", info.producer);
  json.Field("producer_version", info.producer_version).Field("domain", info.domain);
  json.Field("version", info.version).Field("doc", info.notes.doc).Key("metadata").BeginObject();
  for (const auto& [key, value] : info.notes.metadata) json.Field(key, value);
  json.End().End();
}

void WriteGraphFields(const Graph& graph, bool with_nodes, JsonWriter& json) {
  const auto begin_value = [&](std::string_view name, ValueId id) -> JsonWriter& {
    return json.BeginObject().Field("name", name).Field("type", graph.NamedType(id).ToString());
  };
  json.Field("name", graph.name).Key("inputs").BeginArray();
  for (const ValueId id : graph.inputs) {
    begin_value(graph.values[id].name, id).Field("value", id).End();
  }
  json.End().Key("outputs").BeginArray();
  for (const Output& output : graph.outputs) {
    begin_value(output.name, output.value).Field("value", output.value).End();
  }
  json.End();
  if (with_nodes) {
    json.Key("values").BeginArray();
    for (ValueId id = 0; id < graph.values.size(); ++id) {
      const Value& value = graph.values[id];
      begin_value(value.name, id).Field("constant", static_cast<bool>(value.constant)).End();
    }
    json.End().Key("nodes").BeginArray();
    for (const Node& node : graph.nodes) {
      json.BeginObject().Field("name", node.name).Field("op", node.op->name);
      json.Key("inputs").List(node.inputs).Key("outputs").List(node.outputs);
      json.Key("attributes").BeginObject();
      for (const AttributeDef& attribute : node.op->attributes) {
        if (node.attributes.view().Has(attribute.name)) {
          WriteAttribute(node.attributes.view(), attribute, json.Key(attribute.name));
        }
      }
      json.End().Key("bodies").BeginArray();
      for (const auto& body : node.bodies) {
        WriteGraphFields(*body, true, json.BeginObject());
        json.End();
      }
      json.End().End();
    }
    json.End();
  }
}

// The names whose bits are set.
void WriteBits(uint32_t bits, std::initializer_list<const char*> names, JsonWriter& json) {
  json.BeginArray();
  for (const char* name : names) {
    if ((bits & 1) != 0) json.Item(name);
    bits >>= 1;
  }
  json.End();
}

std::string VariableName(int variable) { return Cat("T", variable); }

void WriteParameters(const OpDef& op, bool inputs, JsonWriter& json) {
  const std::vector<Parameter>& parameters = inputs ? op.inputs : op.outputs;
  json.Key(inputs ? "inputs" : "outputs").BeginArray();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    json.BeginObject().Field("name", parameter.name);
    json.Field("type", VariableName(parameter.variable)).Key("kinds");
    WriteBits(parameter.kinds, {"tensor", "sequence", "optional"}, json);
    json.Field("optional", parameter.optional).Field("variadic", parameter.variadic);
    if (inputs) json.Field("plan_time", op.IsPlanTime(i));
    json.End();
  }
  json.End();
}

int MainVariable(const OpDef& op) {
  return (op.main_input < 0 ? op.outputs[0] : op.inputs[op.main_input]).variable;
}

}  // namespace

std::string DescribeGraph(const Graph& graph, bool with_nodes) {
  JsonWriter json;
  WriteGraphFields(graph, with_nodes, json.BeginObject());
  WriteModelFields(graph, json);
  return json.End().Take();
}

DTypeSet MainDTypes(const OpDef& op) { return op.variables[MainVariable(op)]; }

void WriteOpFields(const OpDef& op, JsonWriter& json) {
  json.Field("name", op.name).Field("version", op.version).Field("doc", op.doc);
  json.Field("primitive", op.Is(kPrimitive)).Field("decomposes", op.decompose != nullptr);
  json.Key("parts").List(op.parts).Key("dtypes").List(DTypeNames(MainDTypes(op))).Key("traits");
  WriteBits(op.traits, {"alias", "shape_only", "data_dependent", "control_flow", "stateful"}, json);
  WriteParameters(op, true, json);
  WriteParameters(op, false, json);
  json.Field("main_type", VariableName(MainVariable(op))).Key("types").BeginObject();
  for (int i = 0; i < op.variables.size(); ++i) {
    json.Key(VariableName(i)).List(DTypeNames(op.variables[i]));
  }
  json.End().Key("attributes").BeginArray();
  for (const AttributeDef& attribute : op.attributes) {
    json.BeginObject().Field("name", attribute.name);
    json.Field("type", AttributeTypeName(attribute.type)).Field("required", attribute.required);
    WriteAttribute(op.defaults.view(), attribute, json.Key("default"));
    json.Key("choices").List(attribute.choices).End();
  }
  json.End().Field("bodies", op.num_bodies());
  if (op.previous != nullptr) {
    WriteOpFields(*op.previous, json.Key("previous").BeginObject());
    json.End();
  }
  if (op.plugin.empty()) return;
  json.Field("plugin", op.plugin).Field("definition", op.definition).Key("examples").BeginArray();
  for (const auto& [graph, expected] : op.examples) {
    json.BeginObject().Field("graph", graph).Key("expected");
    (expected.empty() ? json.Item(nullptr) : json.Item(expected)).End();
  }
  json.End();
}

}  // namespace tenon::core
