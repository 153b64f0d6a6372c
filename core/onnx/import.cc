// Builds a graph from a decoded model: resolves names, expands functions and closes bodies.
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/base/limits.h"
#include "core/onnx/decode.h"
#include "core/onnx/onnx.h"
#include "core/onnx/repairs.h"
#include "core/onnx/survey.h"
#include "core/onnx/tensor_reader.h"
#include "core/onnx/values.h"
#include "core/ops/build.h"
#include "core/ops/graph_inference.h"
#include "core/ops/infer.h"

namespace tenon::core {
namespace {

// Far more than any op has. Lists of attributes are searched from end to end.
constexpr int kMaxAttributes = 256;
// Counts calls and bodies together, of which the survey cannot see those passed as attributes.
constexpr int kMaxDepth = 128;

// A graph that is being built.
struct Frame : OpenBody {
  Frame* outer = nullptr;
  int nesting = 0;
};

struct Scope;

// An attribute, and the scope that it was written in, which is where a body's names are looked up.
struct BoundAttribute {
  const wire::Attribute* proto;
  const Scope* scope;
};
using BoundAttributes = std::map<std::string_view, BoundAttribute>;

// The names of a graph, or of one call of a function.
struct Scope {
  Frame* frame = nullptr;
  const Scope* outer = nullptr;  // Null for the model's graph and for a call.
  int64_t opset = 0;
  const BoundAttributes* arguments = nullptr;  // Of the call that this is, or is inside.
  std::string prefix;                          // For the names of nodes and values.
  std::unordered_map<std::string_view, ValueId> names;
};

// The same kind, dtype and, if `keep_rank`, rank less `fewer_axes`.
TypeSpec Loosened(const TypeSpec& type, bool keep_rank, int fewer_axes = 0) {
  if (!keep_rank || type.rank() < fewer_axes) return WithoutShape(type);
  return TypeSpec::Tensor(type.dtype(), Dims(type.rank() - fewer_axes, kUnknown));
}

// The value of `frame` that stands for `value` of `owner`, which is that frame or is around it.
ValueId Capture(Frame& frame, const Frame& owner, ValueId value) {
  if (&frame == &owner) return value;
  value = Capture(*frame.outer, owner, value);
  const auto [entry, is_new] = frame.captured.emplace(value, kNone);
  if (is_new) {
    const Value& outer = frame.outer->graph.values[value];
    entry->second = outer.constant ? frame.graph.AddConstant(outer.constant, outer.name)
                                   : frame.graph.AddValue(outer.name, Loosened(outer.type, true));
    frame.graph.values[entry->second].is_default = outer.is_default;
    if (outer.constant) frame.graph.values[entry->second].notes = outer.notes;
  }
  return entry->second;
}

// kNone for an input that is left out.
StatusOr<ValueId> Lookup(const Scope& scope, std::string_view name) {
  if (name.empty()) return kNone;
  for (const Scope* at = &scope; at != nullptr; at = at->outer) {
    const auto found = at->names.find(name);
    if (found == at->names.end()) continue;
    if (found->second == kNone) return kNone;
    if (at->frame->graph.type(found->second).dtype() == 0) {
      return Unsupported(Quoted(name), " is an output that ONNX has since taken from its op");
    }
    return Capture(*scope.frame, *at->frame, found->second);
  }
  return Invalid(Quoted(name), " is not an input, an initializer or the output of a node");
}

Status Define(Scope& scope, std::string_view name, ValueId value) {
  if (name.empty() || scope.names.emplace(name, value).second) return Ok();
  return Invalid("the name ", Quoted(name), " is given to two values");
}

// Tools that merge graphs repeat the constants that those share, which is no fault if they agree.
Status DefineConstant(Scope& scope, std::string_view name, Tensor tensor, std::string_view prefix,
                      std::shared_ptr<const Notes> notes) {
  Graph& graph = scope.frame->graph;
  const auto found = scope.names.find(name);
  if (found != scope.names.end() && found->second != kNone) {
    const Value& earlier = graph.values[found->second];
    if (earlier.constant && !earlier.is_default) {
      if (earlier.constant.SameAs(tensor)) return Ok();
      return Invalid("the constant ", Quoted(name), " is there twice, with different values");
    }
  }
  const ValueId id = graph.AddConstant(std::move(tensor), Cat(prefix, name));
  graph.values[id].notes = std::move(notes);
  return Define(scope, name, id);
}

// Resolves references to the attributes of the call that the node is in.
StatusOr<BoundAttributes> BindAttributes(const wire::Node& node, const Scope& scope) {
  if (node.attributes.size() > kMaxAttributes) {
    return Invalid("it has more than the limit of ", kMaxAttributes, " attributes");
  }
  BoundAttributes bound;
  for (const wire::Attribute& attribute : node.attributes) {
    BoundAttribute value{&attribute, &scope};
    if (!attribute.reference.empty()) {
      if (scope.arguments == nullptr) {
        return Invalid("the attribute ", Quoted(attribute.name),
                       " refers to one of a function, but is in none");
      }
      const auto argument = scope.arguments->find(attribute.reference);
      if (argument == scope.arguments->end()) continue;
      value = argument->second;
    }
    // ONNX leaves these names to tools, for their own notes.
    if (attribute.name.starts_with("__")) continue;
    if (!bound.emplace(attribute.name, value).second) {
      return Invalid("it has the attribute ", Quoted(attribute.name), " twice");
    }
  }
  return bound;
}

// The oldest files state no type.
int32_t TypeOf(const wire::Attribute& attribute) {
  if (attribute.type != 0) return attribute.type;
  if (attribute.real) return TN_ATTRIBUTE_FLOAT;
  if (attribute.integer) return TN_ATTRIBUTE_INT;
  if (attribute.text) return TN_ATTRIBUTE_STRING;
  if (attribute.tensor) return TN_ATTRIBUTE_TENSOR;
  if (attribute.reals.size() > 0) return TN_ATTRIBUTE_FLOATS;
  return attribute.texts.size() > 0 ? TN_ATTRIBUTE_STRINGS : TN_ATTRIBUTE_INTS;
}

// Whether a value lies in a field other than that of the attribute's type. Having none is no fault,
// as a writer may leave out a zero or an empty list.
bool HasStrayValue(const wire::Attribute& attribute) {
  const std::pair<int32_t, bool> fields[] = {{TN_ATTRIBUTE_FLOAT, attribute.real.has_value()},
                                             {TN_ATTRIBUTE_INT, attribute.integer.has_value()},
                                             {TN_ATTRIBUTE_STRING, attribute.text.has_value()},
                                             {TN_ATTRIBUTE_TENSOR, bool{attribute.tensor}},
                                             {TN_ATTRIBUTE_FLOATS, !attribute.reals.empty()},
                                             {TN_ATTRIBUTE_INTS, !attribute.integers.empty()},
                                             {TN_ATTRIBUTE_STRINGS, !attribute.texts.empty()}};
  return std::ranges::any_of(
      fields, [&](const auto& field) { return field.second && field.first != TypeOf(attribute); });
}

// The types that a body's own inputs have while it is built. They come from the node's inputs, and
// AddNode then makes them exact. A declared rank is believed only for what a loop carries, which
// could change it.
std::vector<TypeSpec> BodyInputTypes(std::string_view op, int64_t opset, const Graph& graph,
                                     const Node& node, const wire::Graph& body) {
  std::vector<TypeSpec> types;
  const int count = static_cast<int>(node.inputs.size());
  const auto type_of = [&](int i) {
    return node.input(i) == kNone ? TypeSpec() : graph.type(node.input(i));
  };
  if (op == "Loop") {
    types = {TypeSpec::Tensor(TN_I64, {}), TypeSpec::Tensor(TN_BOOL, {})};
    for (int i = 2; i < count; ++i) {
      const wire::Box<wire::Shape>* declared =
          i < body.inputs.size() ? &body.inputs[i].type->tensor->shape : nullptr;
      types.push_back(Loosened(type_of(i), declared != nullptr && *declared &&
                                               std::ssize((*declared)->dims) == type_of(i).rank()));
    }
  } else if (op == "Scan") {
    const int batched = opset == 8 ? 1 : 0;
    const int64_t scanned = node.attributes.view().Int("num_scan_inputs");
    for (int i = batched; i < count; ++i) {
      types.push_back(Loosened(type_of(i), true, batched + (count - i <= scanned ? 1 : 0)));
    }
  } else if (op == "SequenceMap") {
    for (int i = 0; i < count; ++i) {
      const TypeSpec type = type_of(i);
      types.push_back(Loosened(type.kind() == TypeSpec::kSequence ? type.element() : type, true));
    }
  }
  return types;
}

// What a value that replaces `initializer` must be. Exporters often declare the type of a weight
// carelessly, or not at all. The rank is fixed, since older ops are upgraded by it.
TypeSpec ReplacementType(const wire::Type& declared, const TypeSpec& initializer) {
  const StatusOr<TypeSpec> type = ReadType(declared);
  if (!type.ok() || !type->IsCompatibleWith(initializer)) return initializer;
  return type->has_rank() ? *type : Loosened(initializer, true);
}

// A function's notes would be repeated for each call, without any limit, so they are left out.
std::shared_ptr<const Notes> NotesIn(const Scope& scope, const auto& proto) {
  return scope.arguments == nullptr ? ReadNotes(proto) : nullptr;
}

// For an input or inner value, where the declaration has notes and the value has none yet.
void Annotate(Scope& scope, const wire::Port& declaration) {
  std::shared_ptr<const Notes> notes = NotesIn(scope, declaration);
  const auto found = notes != nullptr ? scope.names.find(declaration.name) : scope.names.end();
  if (found == scope.names.end() || found->second == kNone) return;
  Value& value = scope.frame->graph.values[found->second];
  if (value.notes == nullptr && !value.is_default) value.notes = std::move(notes);
}

class Importer {
 public:
  Importer(const Survey& survey, ModelSource source, const OpRegistry& registry)
      : survey_(survey), reader_(std::move(source)), registry_(registry) {}

  StatusOr<Graph> Import(const wire::Graph& proto) {
    Frame frame;
    Scope scope{.frame = &frame, .opset = survey_.Opset(nullptr)};
    TN_RETURN_IF_ERROR(AddInitializers(proto, scope));
    for (const wire::Port& input : proto.inputs) {
      const auto known = scope.names.find(input.name);
      if (known != scope.names.end() && frame.graph.values[known->second].constant) {
        AddDefault(frame.graph, input, frame.graph.values[known->second]);
        continue;
      }
      if (input.name.empty()) return Invalid("an input of the model has no name");
      StatusOr<TypeSpec> type = ReadType(*input.type);
      if (!type.ok()) return Within(type.status(), "input ", Quoted(input.name));
      const ValueId value = frame.graph.AddInput(input.name, *std::move(type));
      TN_RETURN_IF_ERROR(Define(scope, input.name, value));
    }
    TN_RETURN_IF_ERROR(AddNodesAndOutputs(proto, scope));
    if (frame.graph.outputs.empty()) return Invalid("the model has no outputs");
    TN_RETURN_IF_ERROR(InferTypes(frame.graph));
    return std::move(frame.graph);
  }

 private:
  // A function's constants are read once, however often it is called.
  template <typename Proto>
  StatusOr<Tensor> ReadOnce(const Proto& proto) {
    Tensor& tensor = tensors_[&proto];
    if (!tensor) {
      TN_ASSIGN_OR_RETURN(tensor, reader_.Read(proto));
    }
    return tensor;
  }

  static void AddDefault(Graph& graph, const wire::Port& port, Value& initializer) {
    if (std::exchange(initializer.is_default, true)) return;
    const Value input{.name = port.name,
                      .type = ReplacementType(*port.type, initializer.type),
                      .notes = ReadNotes(port)};
    graph.defaults.push_back({input, initializer});
  }

  static Status DefineInitializer(Scope& scope, const wire::Tensor& proto,
                                  StatusOr<Tensor> tensor) {
    if (!tensor.ok()) return Within(tensor.status(), "initializer ", Quoted(proto.name));
    return DefineConstant(scope, proto.name, *std::move(tensor), "", NotesIn(scope, proto));
  }

  Status AddInitializers(const wire::Graph& proto, Scope& scope) {
    for (const wire::Tensor& tensor : proto.initializers) {
      TN_RETURN_IF_ERROR(DefineInitializer(scope, tensor, ReadOnce(tensor)));
    }
    for (const wire::SparseTensor& sparse : proto.sparse_initializers) {
      TN_RETURN_IF_ERROR(DefineInitializer(scope, *sparse.values, ReadOnce(sparse)));
    }
    return Ok();
  }

  Status AddNodesAndOutputs(const wire::Graph& proto, Scope& scope) {
    scope.frame->graph.name = proto.name;
    scope.frame->graph.notes = NotesIn(scope, proto);
    TN_RETURN_IF_ERROR(AddNodes(proto.nodes, scope));
    for (const wire::Port& input : proto.inputs) Annotate(scope, input);
    for (const wire::Port& inner : proto.inner_values) Annotate(scope, inner);
    for (const wire::Port& output : proto.outputs) {
      const StatusOr<ValueId> value = Lookup(scope, output.name);
      if (!value.ok()) return Within(value.status(), "output ", Quoted(output.name));
      if (*value == kNone) return Invalid("the output ", Quoted(output.name), " has no value");
      scope.frame->graph.outputs.push_back({output.name, *value, NotesIn(scope, output)});
    }
    return Ok();
  }

  Status AddNodes(const WireNodes& nodes, Scope& scope) {
    if (++depth_ > kMaxDepth) return NestedTooDeep();
    TN_ASSIGN_OR_RETURN(const auto order, SortNodes(nodes));
    for (const wire::Node* node : order) {
      if (++nodes_ > kMaxNodes) return TooManyNodes();
      TN_RETURN_IF_ERROR(AddOne(*node, scope));
    }
    --depth_;
    return Ok();
  }

  Status AddOne(const wire::Node& proto, Scope& scope) {
    const std::string op = OpNameOf(proto);
    Node node;
    const StatusOr<bool> is_done = Prepare(proto, op, scope, node);
    if (!is_done.ok()) return Within(is_done.status(), Describe(proto));
    if (*is_done) return Ok();
    return AddRepaired(scope.frame->graph, op, scope.opset, std::move(node), registry_);
  }

  // Fills in `node` and defines its outputs. True if that leaves no node to add.
  StatusOr<bool> Prepare(const wire::Node& proto, const std::string& op, Scope& scope, Node& node) {
    TN_ASSIGN_OR_RETURN(BoundAttributes attributes, BindAttributes(proto, scope));
    for (const std::string& name : proto.inputs) {
      TN_ASSIGN_OR_RETURN(const ValueId input, Lookup(scope, name));
      node.inputs.push_back(input);
    }
    if (const wire::Function* function = survey_.Callee(proto)) {
      TN_RETURN_IF_ERROR(AddCall(proto, *function, node.inputs, std::move(attributes), scope));
      return true;
    }
    if (op == "Constant") {
      TN_RETURN_IF_ERROR(AddConstant(proto, attributes, scope));
      return true;
    }
    if (!proto.name.empty()) node.name = scope.prefix + proto.name;
    node.notes = NotesIn(scope, proto);
    std::vector<BoundAttribute> bodies;
    for (const std::string_view name : BodyNames(op)) {
      const auto body = attributes.extract(name);
      if (!body || !body.mapped().proto->graph) return Invalid("it has no ", name);
      bodies.push_back(body.mapped());
    }
    for (const auto& [name, attribute] : attributes) {
      const Status status = SetAttribute(name, *attribute.proto, node.attributes);
      if (!status.ok()) return Within(status, "attribute ", Quoted(name));
    }
    size_t num_outputs = proto.outputs.size();
    if (!bodies.empty()) {
      TN_RETURN_IF_ERROR(AddBodies(op, bodies, scope, node));
    } else {
      while (!node.inputs.empty() && node.inputs.back() == kNone) node.inputs.pop_back();
      // Split counts its outputs, named or not.
      while (op != "Split" && num_outputs > 1 && proto.outputs[num_outputs - 1].empty()) {
        --num_outputs;
      }
    }
    for (size_t i = 0; i < num_outputs; ++i) {
      node.outputs.push_back(scope.frame->graph.AddValue(scope.prefix + proto.outputs[i]));
      TN_RETURN_IF_ERROR(Define(scope, proto.outputs[i], node.outputs.back()));
    }
    return node.outputs.empty();
  }

  Status SetAttribute(std::string_view name, const wire::Attribute& proto, Attributes& into) {
    if (proto.value_type) {
      TN_ASSIGN_OR_RETURN(const TypeSpec type, ReadType(*proto.value_type));
      into.SetString(name, type.ToString());
      return Ok();
    }
    if (HasStrayValue(proto)) return Invalid("its value is not of the type that it states");
    switch (TypeOf(proto)) {
      case TN_ATTRIBUTE_FLOAT: into.SetFloat(name, proto.real.value_or(0)); break;
      case TN_ATTRIBUTE_INT: into.SetInt(name, proto.integer.value_or(0)); break;
      case TN_ATTRIBUTE_STRING: into.SetString(name, proto.text.value_or("")); break;
      case TN_ATTRIBUTE_FLOATS: into.SetFloats(name, proto.reals); break;
      case TN_ATTRIBUTE_INTS: into.SetInts(name, proto.integers); break;
      case TN_ATTRIBUTE_STRINGS: into.SetStrings(name, proto.texts); break;
      case TN_ATTRIBUTE_TENSOR: {
        TN_ASSIGN_OR_RETURN(const Tensor tensor, ReadOnce(*proto.tensor));
        into.SetTensor(name, tensor.dtype(), tensor.dims(), tensor.data());
        break;
      }
      default: return Invalid("the op takes no attribute of ONNX's type ", proto.type);
    }
    return Ok();
  }

  StatusOr<Tensor> ReadConstant(std::string_view name, const wire::Attribute& proto) {
    // ONNX Runtime goes by the attribute's type, and so takes a sparse tensor as `value` too.
    const bool is_sparse = proto.sparse_tensor && !proto.tensor;
    if (name == "sparse_value" || (name == "value" && is_sparse))
      return ReadOnce(*proto.sparse_tensor);
    if (name == "value") return ReadOnce(*proto.tensor);
    if (!IsAmong(name,
                 "value_float value_floats value_int value_ints value_string value_strings")) {
      return Invalid("it has no attribute ", Quoted(name));
    }
    Attributes holder;
    TN_RETURN_IF_ERROR(SetAttribute(name, proto, holder));
    const tn_attribute& list = *holder.view().Find(name);
    const Dims dims(name.ends_with('s') ? 1 : 0, static_cast<int64_t>(list.count));
    if (ElementCount(dims) != list.count) return Invalid(Quoted(name), " must be one value");
    return Tensor::Copy(Attributes::ElementType(list), dims, list.data);
  }

  Status AddConstant(const wire::Node& proto, const BoundAttributes& attributes, Scope& scope) {
    if (attributes.size() != 1 || proto.outputs.size() != 1 || proto.inputs.size() != 0) {
      return Invalid("it needs one attribute, one output and no input");
    }
    const auto& [name, attribute] = *attributes.begin();
    TN_ASSIGN_OR_RETURN(Tensor tensor, ReadConstant(name, *attribute.proto));
    return DefineConstant(scope, proto.outputs[0], std::move(tensor), scope.prefix,
                          NotesIn(scope, proto));
  }

  Status AddCall(const wire::Node& call, const wire::Function& function, const ValueIds& inputs,
                 BoundAttributes arguments, Scope& caller) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      return Invalid("the function has only ", function.inputs.size(), " inputs and ",
                     function.outputs.size(), " outputs");
    }
    // Names would otherwise grow with the depth of calls, for each of up to kMaxNodes nodes.
    constexpr size_t kLongestPrefix = 200;
    std::string prefix = Cat(caller.prefix, call.name.empty() ? call.op : call.name, "/");
    prefix.erase(0, prefix.size() - std::min(prefix.size(), kLongestPrefix));
    Scope scope{.frame = caller.frame,
                .opset = survey_.Opset(&function),
                .arguments = &arguments,
                .prefix = std::move(prefix)};
    for (const wire::Attribute& fallback : function.defaults) {
      arguments.emplace(fallback.name, BoundAttribute{&fallback, &scope});
    }
    for (int i = 0; i < function.inputs.size(); ++i) {
      TN_RETURN_IF_ERROR(Define(scope, function.inputs[i], i < inputs.size() ? inputs[i] : kNone));
    }
    TN_RETURN_IF_ERROR(AddNodes(function.nodes, scope));
    for (int i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      TN_ASSIGN_OR_RETURN(const ValueId output, Lookup(scope, function.outputs[i]));
      TN_RETURN_IF_ERROR(Define(caller, call.outputs[i], output));
    }
    return Ok();
  }

  Status AddBodies(std::string_view op, const std::vector<BoundAttribute>& bodies,
                   const Scope& outer, Node& node) {
    Frame& around = *outer.frame;
    if (around.nesting >= kMaxNesting) return NestedTooDeep();
    if (op == "Loop" && node.inputs.size() < 2) node.inputs.resize(2, kNone);
    std::vector<OpenBody> built;
    for (const BoundAttribute& body : bodies) {
      const wire::Graph& proto = *body.proto->graph;
      const Scope& written_in = *body.scope;
      Frame frame{{}, &around, around.nesting + 1};
      Scope scope{&frame, &written_in, written_in.opset, written_in.arguments, written_in.prefix};
      const auto types = BodyInputTypes(op, outer.opset, around.graph, node, proto);
      TN_RETURN_IF_ERROR(AddInitializers(proto, scope));
      TN_RETURN_IF_ERROR(AddBodyInputs(proto, types, scope));
      if (op == "Loop") TN_RETURN_IF_ERROR(ListLoopScalars(proto, scope));
      TN_RETURN_IF_ERROR(AddNodesAndOutputs(proto, scope));
      built.push_back(std::move(frame));
    }
    CloseBodies(around.graph, std::move(built), node);
    return Ok();
  }

  static Status AddBodyInputs(const wire::Graph& proto, const std::vector<TypeSpec>& types,
                              Scope& scope) {
    Graph& graph = scope.frame->graph;
    size_t declared = 0;
    std::unordered_set<std::string_view> seen;
    for (const wire::Port& input : proto.inputs) {
      if (!input.name.empty() && !seen.insert(input.name).second) {
        return Invalid("its body has two inputs called ", Quoted(input.name));
      }
      // Old files list a body's initializers after its inputs.
      if (declared >= types.size() && scope.names.contains(input.name)) continue;
      if (++declared > types.size()) continue;
      if (types[declared - 1].dtype() == 0) return Invalid("an input of its body is left out");
      scope.names[input.name] = graph.AddInput(input.name, types[declared - 1]);
    }
    if (declared != types.size()) {
      return Invalid("its body has ", declared, " inputs, and needs ", types.size());
    }
    return Ok();
  }

  // Some exporters declare a loop's counter and condition as lists of one, and use them so.
  Status ListLoopScalars(const wire::Graph& proto, Scope& scope) {
    Graph& graph = scope.frame->graph;
    for (const int i : {0, 1}) {
      if (proto.inputs[i].type->tensor->shape->dims.size() != 1) continue;
      const Node reshape{.op = registry_.Find("Reshape"),
                         .inputs = {graph.inputs[i], graph.AddConstant(Tensor::FromInts(Dims{1}))}};
      TN_ASSIGN_OR_RETURN(const ValueIds list, AddNode(graph, reshape));
      scope.names[proto.inputs[i].name] = list[0];
    }
    return Ok();
  }

  const Survey& survey_;
  TensorReader reader_;
  const OpRegistry& registry_;
  std::unordered_map<const void*, Tensor> tensors_;
  int64_t nodes_ = 0;
  int depth_ = 0;
};

StatusOr<Graph> Import(ModelSource source, const OpRegistry& registry) {
  wire::Model model;
  TN_RETURN_IF_ERROR(DecodeModel(source.bytes, model));
  Survey survey(model, registry);
  TN_RETURN_IF_ERROR(survey.Check());
  ModelInfo info{model.producer_name, model.producer_version, model.domain, model.version};
  if (const std::shared_ptr<const Notes> notes = ReadNotes(model)) info.notes = *notes;
  info.path = RealPath(source.path).value_or("");
  TN_ASSIGN_OR_RETURN(Graph graph,
                      Importer(survey, std::move(source), registry).Import(*model.graph));
  graph.model = std::make_shared<ModelInfo>(std::move(info));
  return graph;
}

}  // namespace

StatusOr<Graph> LoadModel(const std::string& path, const ImportOptions& options,
                          const OpRegistry& registry) {
  if (RealPath(path + "/saved_model.pb").ok())
    return Invalid("cannot load ", path,
                   ": it is a TensorFlow SavedModel; convert it with tf2onnx");
  TN_ASSIGN_OR_RETURN(const FileContents file, OpenModelFile(path, options));
  StatusOr<Graph> graph = Import({file.view(), file, path, options}, registry);
  if (!graph.ok()) return Within(graph.status(), "cannot load ", path);
  return graph;
}

StatusOr<Graph> ParseModel(std::string_view bytes, const ImportOptions& options,
                           const OpRegistry& registry) {
  StatusOr<Graph> graph = Import({bytes, {}, "", options}, registry);
  if (!graph.ok()) return Within(graph.status(), "cannot load the model");
  return graph;
}

}  // namespace tenon::core
