#include "bridges/onnxruntime/offered_graph.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <utility>

namespace tenon::bridge {
namespace {

using Values = std::vector<const OrtValueInfo*>;

// The application seeds these through ONNX Runtime, and expects its streams.
bool DrawsRandomNumbers(const OfferedGraph::Node& node, const Values& inputs) {
  constexpr std::array<std::string_view, 6> kRandom = {"Bernoulli",     "Multinomial",
                                                       "RandomNormal",  "RandomNormalLike",
                                                       "RandomUniform", "RandomUniformLike"};
  const bool may_train = inputs.size() > 2 && inputs[2] != nullptr;
  return std::ranges::find(kRandom, node.op) != kRandom.end() ||
         (node.op == "Dropout" && may_train);
}

bool Holds(const NodeSet& part, size_t node) { return std::ranges::binary_search(part, node); }

}  // namespace

OfferedGraph::OfferedGraph(const OrtGraph* graph)
    : ir_version_(Get<int64_t>(Api().Graph_GetOnnxIRVersion, graph)) {
  const auto count = Get<size_t>(Api().Graph_GetNumOperatorSets, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  CheckOrt(Api().Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
  for (size_t i = 0; i < count; ++i) opsets_[domains[i]] = versions[i];

  std::unordered_set<std::string> names = {""};
  for (const auto* node :
       GetList<const OrtNode*>(Api().Graph_GetNumNodes, Api().Graph_GetNodes, graph)) {
    std::string name = Get<const char*>(Api().Node_GetName, node);
    while (!names.insert(name).second) name += "#" + std::to_string(nodes_.size());
    AddNode(node, std::move(name));
  }
  for (const auto* value :
       GetList<const OrtValueInfo*>(Api().Graph_GetNumOutputs, Api().Graph_GetOutputs, graph)) {
    if (value != nullptr) Note(value).is_graph_output = true;
  }
}

OfferedGraph::Value& OfferedGraph::Note(const OrtValueInfo* raw) {
  Value& value = values_[NameOf(raw)];
  value.raw = raw;
  value.is_constant = Get<bool>(Api().ValueInfo_IsConstantInitializer, raw);
  return value;
}

void OfferedGraph::AddNode(const OrtNode* raw, std::string name) {
  const size_t index = nodes_.size();
  Node& node = nodes_.emplace_back();
  node.raw = raw;
  node.op = Get<const char*>(Api().Node_GetOperatorType, raw);
  node.domain = Get<const char*>(Api().Node_GetDomain, raw);
  node.name = std::move(name);

  const auto inputs = InputsOf(raw);
  const auto outputs = OutputsOf(raw);
  Values read = GetList<const OrtValueInfo*>(Api().Node_GetNumImplicitInputs,
                                             Api().Node_GetImplicitInputs, raw);
  read.insert(read.begin(), inputs.begin(), inputs.end());
  for (const auto* input : read) {
    if (input == nullptr) continue;
    Value& value = Note(input);
    value.consumers.push_back(index);
    node.inputs.push_back(NameOf(input));
    if (value.producer) node.producers.push_back(*value.producer);
    node.reads_only_constants &= value.producer || value.is_constant;
  }
  for (const auto* output : outputs) {
    if (output == nullptr) continue;
    Note(output).producer = index;
    node.outputs.push_back(NameOf(output));
  }

  try {
    const char* owner = Get<const char*>(Api().Node_GetEpName, raw);
    if (owner != nullptr && *owner != '\0') throw Error(TN_UNSUPPORTED, "another provider has it");
    if (DrawsRandomNumbers(node, inputs)) throw Error(TN_UNSUPPORTED, "it draws random numbers");
    // These throw for what the bridge cannot write.
    WriteNode(raw, node.name);
    for (const Values* values : {&inputs, &outputs}) {
      for (const auto* value : *values) {
        if (value != nullptr) WriteValue(value);
      }
    }
  } catch (const Error& error) {
    node.refusal = error.what();
  }
}

std::vector<std::string> OfferedGraph::ResultsOf(const NodeSet& part) const {
  std::vector<std::string> results;
  for (const size_t index : part) {
    for (const std::string& name : nodes_[index].outputs) {
      const Value& value = values_.at(name);
      const bool stays_inside = std::ranges::all_of(
          value.consumers, [&](size_t consumer) { return Holds(part, consumer); });
      if (value.is_graph_output || !stays_inside) results.push_back(name);
    }
  }
  return results;
}

// As external data, so that every import shares one copy, and no model passes protobuf's 2 GiB.
wire::Tensor OfferedGraph::HandOver(const std::string& name, const std::string& location,
                                    const Options& options) {
  Value& value = values_.at(name);
  const TensorView view =
      ViewOf(Get<const OrtValue*>(Api().ValueInfo_GetInitializerValue, value.raw));
  if (!value.copy) value.copy = Tensor(view.dtype, view.dims, view.data);
  static constexpr char kNoData = 0;
  auto share = std::make_unique<Tensor>(*value.copy);
  Check(tn_options_add_external_data(
      options.raw(), location.c_str(), view.bytes() > 0 ? share->data() : &kNoData, view.bytes(),
      [](void* user) { delete static_cast<Tensor*>(user); }, share.get()));
  std::ignore = share.release();
  return WriteExternalTensor(name, view, location);
}

wire::Model OfferedGraph::EmptyModel() const {
  wire::Model model;
  model.ir_version = ir_version_;
  for (const auto& [domain, version] : opsets_) model.opsets.push_back({domain, version});
  return model;
}

std::string OfferedGraph::WriteAlone(size_t index) const {
  const Node& node = nodes_[index];
  wire::Model model = EmptyModel();
  wire::Graph& graph = model.graph.Edit();
  graph.name = node.op;
  graph.nodes.push_back(WriteNode(node.raw, node.name));
  for (const std::string& name : std::set(node.inputs.begin(), node.inputs.end()))
    graph.inputs.push_back(WriteValue(values_.at(name).raw));
  for (const std::string& name : node.outputs)
    graph.outputs.push_back(WriteValue(values_.at(name).raw));
  return wire::Encode(model).value_or("");
}

Graph OfferedGraph::Import(const Runtime& runtime, const NodeSet& part) {
  const Options options;
  wire::Model model = EmptyModel();
  wire::Graph& graph = model.graph.Edit();
  std::unordered_set<std::string> known;
  for (const size_t index : part) {
    const Node& node = nodes_[index];
    for (const std::string& name : node.inputs) {
      if (!known.insert(name).second) continue;
      if (values_.at(name).is_constant) {
        graph.initializers.push_back(HandOver(name, std::to_string(known.size()), options));
      } else {
        graph.inputs.push_back(WriteValue(values_.at(name).raw));
      }
    }
    known.insert(node.outputs.begin(), node.outputs.end());
    graph.nodes.push_back(WriteNode(node.raw, node.name));
  }
  for (const std::string& name : ResultsOf(part))
    graph.outputs.push_back(WriteValue(values_.at(name).raw));
  const std::optional<std::string> bytes = wire::Encode(model);
  if (!bytes) throw Error(TN_UNSUPPORTED, "the attributes pass the 2 GiB that ONNX can hold");
  return Graph::LoadMemory(runtime, *bytes, options);
}

}  // namespace tenon::bridge
