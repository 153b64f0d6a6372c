// Writes a graph as standard ONNX.
#include <algorithm>
#include <climits>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/limits.h"
#include "core/graph/defaults.h"
#include "core/onnx/decode.h"
#include "core/onnx/downgrade.h"
#include "core/onnx/losses.h"
#include "core/onnx/onnx.h"
#include "core/onnx/survey.h"
#include "core/onnx/values.h"
#include "core/onnx/weights_file.h"
#include "core/ops/build.h"
#include "core/ops/infer.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

// A constant of this size is a weight: written once for all bodies, and perhaps to another file.
constexpr uint64_t kSmallestWeight = 1024;
constexpr uint64_t kExternalAlignment = 4096;  // As ONNX asks, so that each can be mapped alone.
constexpr int32_t kGraphAttribute = 5;
constexpr int32_t kTypeAttribute = 13;

// The version of the file format that goes with an opset. 4 is the first in which an initializer
// need not be an input.
int64_t IrVersion(int opset) {
  constexpr int kLastOpsets[] = {9, 10, 11, 14, 18, 20, 22, 23, 24, 27};
  return 4 + std::ranges::count_if(kLastOpsets, [opset](int last) { return opset > last; });
}

bool IsStandard(const OpDef& op) { return op.name.find('.') == std::string::npos; }

// Leaves only what ONNX can say, and finds the opsets that it needs.
class Standardizer {
 public:
  explicit Standardizer(const OpRegistry& registry) : registry_(registry) {}

  // By domain.
  const std::map<std::string, int>& opsets() const { return opsets_; }

  StatusOr<Graph> Run(Graph graph, bool is_body) {
    if (graph.random_state != kNone) {
      return Unsupported("its random ops have been decomposed, and ONNX has no form for their ",
                         "state; save the graph as it was before it was compiled");
    }
    for (const ValueId input : graph.inputs) {
      if (graph.type(input).kind() != TypeSpec::kComposite) continue;
      return Unsupported("the input ", Quoted(graph.values[input].name), " is a composite");
    }
    std::vector<Node> pending(graph.nodes.rbegin(), graph.nodes.rend());
    graph.nodes.clear();
    while (!pending.empty()) {
      Node node = std::move(pending.back());
      pending.pop_back();
      if (++steps_ > 2 * kMaxNodes) return TooManyNodes();
      // An op library stands for a domain that other runtimes have too.
      const bool keeps = IsStandard(*node.op) ? !IsWithdrawn(graph, node, opsets_.at(""))
                                              : !node.op->decompose || node.op->Is(kFromLibrary);
      TN_RETURN_IF_ERROR(keeps ? Keep(graph, std::move(node)) : Replace(graph, node, pending));
    }
    TN_RETURN_IF_ERROR(GiveOutputsTheirOwnValues(graph, is_body));
    return graph;
  }

 private:
  Status Keep(Graph& graph, Node node) {
    const std::string& op = node.op->name;
    const bool is_standard = IsStandard(*node.op);
    int& version = opsets_[is_standard ? "" : op.substr(0, op.rfind('.'))];
    version = std::max<int>(version, is_standard ? LowestOpset(graph, node) : node.op->version);
    for (std::shared_ptr<const Graph>& body : node.bodies) {
      TN_ASSIGN_OR_RETURN(Graph standard, Run(*body, true));
      body = std::make_shared<Graph>(std::move(standard));
    }
    graph.nodes.push_back(std::move(node));
    return Ok();
  }

  Status Replace(Graph& graph, const Node& node, std::vector<Node>& pending) {
    const size_t before = graph.nodes.size();
    const Status status = Decompose(graph, node, registry_);
    if (!status.ok()) return Within(status, Describe(graph, node), " has no standard form");
    for (; graph.nodes.size() > before; graph.nodes.pop_back()) {
      pending.push_back(std::move(graph.nodes.back()));
    }
    return Ok();
  }

  // In ONNX a value has one name, so an output that is an input, a constant or another output too
  // needs a node of its own.
  Status GiveOutputsTheirOwnValues(Graph& graph, bool is_body) {
    std::vector<NodeId> producers = FindProducers(graph);
    std::map<std::string, ValueId> ports;
    for (const ValueId input : graph.inputs) ports.emplace(graph.values[input].name, input);
    std::map<std::string, ValueId> renamed = ports;
    for (Output& output : graph.outputs) {
      if (!is_body && !output.name.empty()) {
        const auto [port, is_new] = ports.emplace(output.name, output.value);
        if (port->second != output.value) {
          return Invalid("two values are both called ", Quoted(output.name));
        }
        if (!is_new) {
          output.value = renamed[output.name];
          continue;
        }
      }
      if (std::exchange(producers[output.value], kNone) == kNone) {
        const ValueId copy = graph.AddValue("", graph.type(output.value));
        TN_RETURN_IF_ERROR(
            Keep(graph,
                 {.op = registry_.Find("Identity"), .inputs = {output.value}, .outputs = {copy}}));
        output.value = copy;
      }
      renamed[output.name] = output.value;
    }
    return Ok();
  }

  const OpRegistry& registry_;
  std::map<std::string, int> opsets_ = {{"", kFirstSavedOpset}};
  int64_t steps_ = 0;
};

// Hands out each name once.
class Names {
 public:
  std::string Take(std::string_view wanted) {
    const std::string stem(wanted.empty() ? "value" : wanted);
    std::string name = stem;
    while (!next_suffix_.emplace(name, 1).second) name = Cat(stem, "_", next_suffix_[stem]++);
    return name;
  }

 private:
  std::unordered_map<std::string, int64_t> next_suffix_;
};

void WriteAttribute(const tn_attribute& attribute, wire::Attribute& proto) {
  proto.name = attribute.name;
  proto.type = attribute.type;
  const auto* reals = static_cast<const float*>(attribute.data);
  const auto* integers = static_cast<const int64_t*>(attribute.data);
  const auto* texts = static_cast<const tn_string*>(attribute.data);
  switch (attribute.type) {
    case TN_ATTRIBUTE_FLOAT: proto.real = *reals; break;
    case TN_ATTRIBUTE_INT: proto.integer = *integers; break;
    case TN_ATTRIBUTE_STRING: proto.text = ToStringView(*texts); break;
    case TN_ATTRIBUTE_FLOATS: proto.reals.assign(reals, reals + attribute.count); break;
    case TN_ATTRIBUTE_INTS: proto.integers.assign(integers, integers + attribute.count); break;
    case TN_ATTRIBUTE_STRINGS:
      for (uint64_t i = 0; i < attribute.count; ++i)
        proto.texts.emplace_back() = ToStringView(texts[i]);
      break;
    default: WriteTensor(Tensor::Viewing(attribute), proto.tensor.Edit());
  }
}

// The file must hold whatever replaces a default, so nothing in it may depend on a default's data.
StatusOr<Graph> WithDefaultsAsInputs(Graph graph) {
  if (graph.defaults.empty()) return graph;
  std::vector<uint32_t> all(graph.defaults.size());
  std::iota(all.begin(), all.end(), 0);
  MakeDefaultsInputs(graph, all);
  TN_RETURN_IF_ERROR(InferTypes(graph));
  return graph;
}

class Exporter {
 public:
  Status Build(const Graph& original, const OpRegistry& registry) {
    if (original.outputs.empty()) return Invalid("the graph has no outputs");
    Standardizer standardizer(registry);
    TN_ASSIGN_OR_RETURN(Graph graph, WithDefaultsAsInputs(original));
    TN_ASSIGN_OR_RETURN(graph, standardizer.Run(std::move(graph), false));
    // The nodes before the one that raised the opset were kept without regard to it.
    if (standardizer.opsets().at("") >= kFirstWithdrawingOpset) {
      TN_ASSIGN_OR_RETURN(graph, standardizer.Run(std::move(graph), false));
    }
    opset_ = standardizer.opsets().at("");
    model_.ir_version = IrVersion(opset_);
    model_.producer_name = "Tenon";
    if (const ModelInfo* info = original.model.get()) {
      model_.domain = info->domain;
      model_.version = info->version;
      WriteNotes(&info->notes, model_);
    }
    for (const auto& [domain, version] : standardizer.opsets()) {
      wire::Opset& opset = model_.opsets.emplace_back();
      opset.domain = domain;
      opset.version = version;
    }
    WriteGraph(graph, {}, model_.graph.Edit());
    const auto ports = std::span(model_.graph->inputs).last(original.defaults.size());
    for (size_t i = 0; i < ports.size(); ++i)
      WriteInitializer(original.defaults[i].initializer, ports[i].name, model_.graph.Edit());
    return Ok();
  }

  // Refuses to replace a model's file that has more than this one will.
  Status CheckMayReplace(const std::string& path) const {
    TN_ASSIGN_OR_RETURN(const FileContents file, SnapshotFile(path));
    wire::Model old;
    const std::string loss = DecodeModel(file.view(), old).ok() ? FindLoss(old, model_) : "";
    if (loss.empty()) return Ok();
    constexpr size_t kLongest = 100;
    return Invalid("the graph came from that file, and does not hold its ",
                   loss.substr(0, kLongest), "; save it under another name");
  }

  bool FitsOneFile() const {
    constexpr uint64_t kMostFraming = 32;
    uint64_t bytes = wire::SerializedSize(model_);
    for (const auto& [index, tensor] : weights_) bytes += tensor.bytes() + kMostFraming;
    return bytes < INT_MAX;
  }

  StatusOr<std::string> SerializeWhole() {
    for (const auto& [index, tensor] : weights_)
      initializers()[index].raw.borrowed = BytesOf(tensor);
    return Serialize(model_);
  }

  StatusOr<std::string> SerializeApart(const std::function<std::string(const Tensor&)>& keep) {
    for (const auto& [index, tensor] : weights_) {
      initializers()[index].is_external = 1;
      initializers()[index].external = {{"location", keep(tensor)}};
    }
    return Serialize(model_);
  }

  Status SaveInTwoFiles(const std::string& path) {
    static constexpr char kPadding[kExternalAlignment] = {};
    std::vector<std::string_view> parts;
    uint64_t offset = 0;
    for (const auto& [index, tensor] : weights_) {
      wire::Tensor& proto = initializers()[index];
      proto.is_external = 1;
      proto.external = {{"location"}, {"offset", Cat(offset)}, {"length", Cat(tensor.bytes())}};
      parts.push_back(BytesOf(tensor));
      parts.emplace_back(kPadding, -tensor.bytes() % kExternalAlignment);
      offset += tensor.bytes() + parts.back().size();
    }
    return SaveWithWeightsFile(path, parts, [&](const std::string& location) {
      for (const auto& weight : weights_) initializers()[weight.first].external[0].value = location;
      return Serialize(model_);
    });
  }

 private:
  // A graph on its way out.
  struct Scope {
    const Graph& graph;
    wire::Graph& proto;
    std::vector<std::string> names;  // By value. Empty until it is written.
  };

  std::vector<wire::Tensor>& initializers() { return model_.graph.Edit().initializers; }

  static std::string_view BytesOf(const Tensor& tensor) {
    return {static_cast<const char*>(tensor.data()), tensor.bytes()};
  }

  // `captures` are the outer names of the graph's last inputs.
  void WriteGraph(const Graph& graph, std::span<const std::string> captures, wire::Graph& proto) {
    Scope scope{graph, proto, std::vector<std::string>(graph.values.size())};
    proto.name = graph.name.empty() ? "graph" : graph.name;
    WriteNotes(graph.notes.get(), proto);
    const size_t own_inputs = graph.inputs.size() - captures.size();
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const ValueId input = graph.inputs[i];
      if (i >= own_inputs) {
        scope.names[input] = captures[i - own_inputs];
      } else {
        WritePort(scope, input, graph.values[input].name, proto.inputs.emplace_back());
        WriteNotes(graph.values[input].notes.get(), proto.inputs.back());
      }
    }
    for (const Output& output : graph.outputs) {
      WritePort(scope, output.value, output.name, proto.outputs.emplace_back());
      WriteNotes(output.notes.get(), proto.outputs.back());
    }
    for (const Node& node : graph.nodes) WriteNode(scope, Downgraded(graph, node, opset_));
  }

  void WritePort(Scope& scope, ValueId value, const std::string& wanted, wire::Port& port) {
    if (scope.names[value].empty()) scope.names[value] = value_names_.Take(wanted);
    port.name = scope.names[value];
    WriteType(scope.graph.NamedType(value), port.type.Edit());
  }

  static bool IsWeight(const Tensor& tensor) {
    return tensor.bytes() >= kSmallestWeight && tensor.dtype() != TN_STRING;
  }

  // A weight goes to the model's graph, and any other constant to `graph`.
  void WriteInitializer(const Value& value, const std::string& name, wire::Graph& graph) {
    const bool is_weight = IsWeight(value.constant);
    wire::Tensor& proto = (is_weight ? initializers() : graph.initializers).emplace_back();
    (is_weight ? WriteTensorHeader : WriteTensor)(value.constant, proto);
    proto.name = name;
    WriteNotes(value.notes.get(), proto);
    if (is_weight) weights_.emplace_back(initializers().size() - 1, value.constant);
  }

  // Writes a constant when it is first read.
  std::string InputName(Scope& scope, ValueId id) {
    if (id == kNone) return "";
    std::string& name = scope.names[id];
    if (!name.empty()) return name;
    const Value& value = scope.graph.values[id];
    const Tensor& tensor = value.constant;
    std::string& written =
        IsWeight(tensor) ? weight_names_[{tensor.data(), tensor.dtype(), tensor.dims()}] : name;
    if (written.empty()) {
      written = value_names_.Take(value.name);
      WriteInitializer(value, written, scope.proto);
    }
    return name = written;
  }

  void WriteNode(Scope& scope, const Node& node) {
    wire::Node& proto = scope.proto.nodes.emplace_back();
    const std::string& op = node.op->name;
    proto.op = op.substr(op.rfind('.') + 1);
    if (!IsStandard(*node.op)) proto.domain = op.substr(0, op.rfind('.'));
    if (!node.name.empty()) proto.name = node_names_.Take(node.name);
    std::vector<std::string> captures;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_capture = i + node.num_captures >= node.inputs.size();
      (is_capture ? captures.emplace_back() : proto.inputs.emplace_back()) =
          InputName(scope, node.inputs[i]);
    }
    for (const ValueId output : node.outputs) {
      if (output != kNone && scope.names[output].empty()) {
        scope.names[output] = value_names_.Take(scope.graph.values[output].name);
        if (const Notes* notes = scope.graph.values[output].notes.get()) {
          WritePort(scope, output, "", scope.proto.inner_values.emplace_back());
          WriteNotes(notes, scope.proto.inner_values.back());
        }
      }
      proto.outputs.push_back(output != kNone ? scope.names[output] : "");
    }
    for (const tn_attribute* attribute : node.attributes.view()) {
      WriteAttribute(*attribute, proto.attributes.emplace_back());
    }
    if (op == "Optional" && node.attributes.view().Has("type")) {
      wire::Attribute& attribute = proto.attributes[0];
      attribute.text.reset();
      attribute.type = kTypeAttribute;
      WriteType(scope.graph.type(node.output()).element(), attribute.value_type.Edit());
    }
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      wire::Attribute& attribute = proto.attributes.emplace_back();
      attribute.name = BodyNames(op)[i];
      attribute.type = kGraphAttribute;
      WriteGraph(*node.bodies[i], captures, attribute.graph.Edit());
    }
    WriteNotes(node.notes.get(), proto);
  }

  wire::Model model_;
  int opset_ = 0;
  Names value_names_;
  Names node_names_;
  std::map<std::tuple<const void*, DType, Dims>, std::string> weight_names_;
  std::vector<std::pair<size_t, Tensor>>
      weights_;  // Initializers whose data is not yet in `model_`.
};

}  // namespace

Status SaveModel(const Graph& graph, const std::string& path, const OpRegistry& registry) {
  Exporter exporter;
  Status status = exporter.Build(graph, registry);
  const StatusOr<std::string> real_path = RealPath(path);
  if (status.ok() && graph.model != nullptr && real_path.ok() && *real_path == graph.model->path)
    status = exporter.CheckMayReplace(path);
  if (!status.ok()) return Within(status, "cannot save ", path);
  if (!exporter.FitsOneFile()) return exporter.SaveInTwoFiles(path);
  TN_ASSIGN_OR_RETURN(const std::string bytes, exporter.SerializeWhole());
  const std::string_view parts[] = {bytes};
  return WriteFile(path, parts);
}

StatusOr<std::string> SerializeModelApart(const Graph& graph, const OpRegistry& registry,
                                          const std::function<std::string(const Tensor&)>& keep) {
  Exporter exporter;
  const Status status = exporter.Build(graph, registry);
  return status.ok() ? exporter.SerializeApart(keep) : Within(status, "cannot save the graph");
}

StatusOr<std::string> SerializeModel(const Graph& graph, const OpRegistry& registry) {
  Exporter exporter;
  const Status status = exporter.Build(graph, registry);
  if (!status.ok()) return Within(status, "cannot save the graph");
  if (exporter.FitsOneFile()) return exporter.SerializeWhole();
  return Unsupported("the graph's weights pass the 2 GiB that one ONNX file holds; save it to a ",
                     "path, and they are written beside it");
}

}  // namespace tenon::core
