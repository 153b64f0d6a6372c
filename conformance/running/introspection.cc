#include "conformance/running/introspection.h"

#include <nlohmann/json.hpp>

namespace tenon::conformance {
namespace {

using nlohmann::json;

const json& Field(const json& object, const char* key) {
  static const json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

std::string Text(const json& object, const char* key) {
  const json& field = Field(object, key);
  return field.is_string() ? field.get<std::string>() : "";
}

bool Flag(const json& object, const char* key) { return Field(object, key) == true; }

template <typename T>
std::vector<T> List(const json& object, const char* key) {
  std::vector<T> items;
  for (const json& item : Field(object, key)) items.push_back(item.get<T>());
  return items;
}

DTypeSet DTypeList(const json& object, const char* key) {
  DTypeSet dtypes = 0;
  for (const std::string& name : List<std::string>(object, key)) {
    dtypes |= TN_DTYPE_BIT(DTypeFromName(name));
  }
  return dtypes;
}

void NoteRoutes(const json& graph, Placement& placement) {
  for (const json& step : Field(graph, "steps")) {
    for (const json& body : Field(step, "bodies")) NoteRoutes(body, placement);
    if (Text(step, "kind") != "kernel") continue;
    Route route = Flag(step, "borrowed") ? Route::kBorrowed : Route::kNative;
    const bool part = !Field(step, "decomposed_from").is_null();
    if (part && !Flag(step, "expanded")) route = Route::kDecomposed;
    placement.in_parts |= part;
    for (const std::string& op : List<std::string>(step, "quantized"))
      placement.quantized.push_back(op);
    if (Flag(step, "expanded")) placement.quantized.push_back(Text(step, "decomposed_from"));
    placement.route = std::max(placement.route, route);
    placement.only_borrowed &= Flag(step, "borrowed");
    placement.fused |= Field(step, "nodes").size() > 1;
    placement.expensive |= Flag(step, "expensive_prepare");
    placement.may_round |= Flag(step, "may_round_input");
  }
}

DType MainDType(const OpInfo& op, const json& node, const json& values) {
  const auto inputs = List<int32_t>(node, "inputs");
  const auto given = std::find_if(op.main_inputs.begin(), op.main_inputs.end(),
                                  [&](size_t i) { return i < inputs.size() && inputs[i] >= 0; });
  const int32_t value =
      given != op.main_inputs.end() ? inputs[*given] : node.at("outputs").at(0).get<int32_t>();
  if (value < 0) return 0;
  // Such as "f32[2,3]" or "sequence<f32[*]>".
  const std::string type = Text(values.at(value), "type");
  const size_t start = type.rfind('<') + 1;
  return DTypeFromName(type.substr(start, type.find_first_of("[>", start) - start));
}

bool ClaimsNodesOf(const Device& device, const json& graph) {
  for (const json& node : Field(graph, "nodes")) {
    for (const json& body : Field(node, "bodies")) {
      if (!ClaimsNodesOf(device, body)) return false;
    }
    const std::string name = Text(node, "op");
    const auto op = std::find_if(device.ops.begin(), device.ops.end(),
                                 [&](const OpInfo& info) { return info.name == name; });
    if (op == device.ops.end()) continue;  // The host does it.
    if (!Contains(op->native | op->borrowed, MainDType(*op, node, graph.at("values"))))
      return false;
  }
  return true;
}

}  // namespace

bool Device::Claims(const std::string& op, DType dtype) const {
  return std::any_of(ops.begin(), ops.end(), [&](const OpInfo& info) {
    return info.name == op && Contains(info.native, dtype);
  });
}

std::string OpLibraryPath(const std::string& text) {
  const json report = json::parse(text);
  for (const json& plugin : Field(report, "plugins")) {
    if (Flag(plugin, "op_library")) return Text(plugin, "path");
  }
  return "";
}

std::vector<Device> ParseDevices(const std::string& text, std::string& reasons) {
  std::vector<Device> devices;
  const json report = json::parse(text);
  for (const json& plugin : Field(report, "plugins")) {
    reasons += Text(plugin, "reason");
    uint32_t index = 0;
    for (const json& device : Field(plugin, "devices")) {
      const std::string target = Text(device, "target");
      const json& targets = Field(plugin, "targets");
      devices.push_back(
          {.id = Text(device, "id"),
           .index = index++,
           .name = Text(device, "name"),
           .driver_version = Text(device, "driver_version"),
           .plugin = Text(plugin, "name"),
           .plugin_version = Text(plugin, "version"),
           .abi_version = Text(plugin, "abi_version"),
           .library = Text(plugin, "path"),
           .target = std::count(targets.begin(), targets.end(), target) > 0 ? target : "",
           .half = Text(device, "precision") == "half",
           .software = Flag(device, "software"),
           .host_memory = Flag(device, "host_memory")});
    }
  }
  return devices;
}

void ParseOps(const std::string& text, Device& device) {
  const json report = json::parse(text);
  for (const json& op : Field(report, "ops")) {
    if (const std::string name = Text(op, "quantized_op"); !name.empty()) {
      QuantizedOp& quantized =
          device.quantized_ops.emplace_back(QuantizedOp{name, Text(op, "name")});
      for (const json& claim : Field(op, "quantized_claims")) {
        quantized.claims.push_back({DTypeList(claim, "dtypes"), DTypeList(claim, "weight_dtypes"),
                                    Flag(claim, "per_channel"), Flag(claim, "per_block")});
      }
    }
    if (Flag(op, "host")) continue;
    const auto traits = List<std::string>(op, "traits");
    OpInfo& info = device.ops.emplace_back(
        OpInfo{.name = Text(op, "name"),
               .primitive = Flag(op, "primitive"),
               .decomposes = Flag(op, "decomposes"),
               .stateful = std::find(traits.begin(), traits.end(), "stateful") != traits.end(),
               .plugin = Text(op, "plugin"),
               .dtypes = DTypeList(op, "dtypes"),
               .native = DTypeList(op, "native"),
               .borrowed = DTypeList(op, "borrowed"),
               .decomposed = DTypeList(op, "decomposed")});
    const json& inputs = Field(op, "inputs");
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (Text(inputs[i], "type") == Text(op, "main_type")) info.main_inputs.push_back(i);
    }
    for (const json& example : Field(op, "examples")) {
      info.examples.push_back({Text(example, "graph"), Text(example, "expected")});
    }
  }
}

bool ClaimsEveryNode(const Device& device, const Graph& graph) {
  return ClaimsNodesOf(device, json::parse(graph.DescribeJson(true)));
}

Placement PlacementOf(const Program& program) {
  Placement placement;
  const json report = json::parse(program.ReportJson());
  NoteRoutes(report, placement);
  placement.only_borrowed &= placement.route != Route::kNone;
  for (const json& step : Field(report, "steps")) {
    if (Text(step, "kind") != "kernel" && Text(step, "kind") != "control") continue;
    placement.steps.push_back({Text(step, "device"), Text(step, "op"), Text(step, "name"),
                               List<std::string>(step, "ops"), List<int32_t>(step, "nodes"),
                               List<int32_t>(step, "outputs")});
  }
  return placement;
}

GraphInfo GraphInfoOf(const Graph& graph) {
  GraphInfo graph_info;
  const json report = json::parse(graph.DescribeJson(true));
  for (const json& input : Field(report, "inputs")) {
    graph_info.input_names.push_back(Text(input, "name"));
    graph_info.inputs.push_back(input.at("value"));
  }
  for (const json& output : Field(report, "outputs"))
    graph_info.outputs.push_back(output.at("value"));
  for (const json& value : Field(report, "values")) {
    graph_info.types.push_back(Text(value, "type"));
    graph_info.constant.push_back(Flag(value, "constant"));
  }
  for (const json& node : Field(report, "nodes")) {
    const json& attributes = Field(node, "attributes");
    const bool whole = Field(node, "bodies").empty() &&
                       std::none_of(attributes.begin(), attributes.end(),
                                    [](const json& value) { return value.is_null(); });
    graph_info.nodes.push_back({Text(node, "op"), List<int32_t>(node, "inputs"),
                                List<int32_t>(node, "outputs"), Text(node, "name"),
                                whole ? attributes.dump() : ""});
  }
  return graph_info;
}

std::string AttributesText(const GraphInfo::Node& node) {
  std::string text;
  const json attributes = json::parse(node.attributes, nullptr, false);
  if (!attributes.is_object()) return text;
  for (const auto& [name, value] : attributes.items()) {
    text += (text.empty() ? "<" : ", ") + name + "=" + value.dump();
  }
  return text.empty() ? text : text + ">";
}

}  // namespace tenon::conformance
