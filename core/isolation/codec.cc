#include "core/isolation/codec.h"

#include <algorithm>

#include "core/ops/registry.h"

namespace tenon::core {
namespace {

struct SentAttribute {
  std::string name;
  int32_t type = 0;
  Tensor elements;
};

auto FieldsOf(SentAttribute& x) { return std::tie(x.name, x.type, x.elements); }

// Lets a list of bodies be written without a copy of each.
struct SentBody {
  const Graph* graph = nullptr;
};

void Encode(Writer& out, const SentBody& body) { Encode(out, *body.graph); }

Tensor TensorOfStrings(const Dims& dims, const std::vector<std::string_view>& texts) {
  std::vector<tn_string> strings;
  for (const std::string_view text : texts) strings.push_back({text.data(), text.size()});
  StatusOr<Tensor> tensor = Tensor::Copy(TN_STRING, dims, strings.data());
  if (!tensor.ok()) throw std::bad_alloc();
  return *std::move(tensor);
}

bool SetAttribute(const SentAttribute& sent, Attributes& attributes) {
  const Tensor& elements = sent.elements;
  if (!elements) return false;
  tn_attribute item{};
  item.type = sent.type;
  item.data = elements.data();
  item.count = elements.count();
  if (item.type == TN_ATTRIBUTE_TENSOR) {
    item.dtype = elements.dtype();
    item.rank = static_cast<int32_t>(elements.dims().size());
    item.dims = elements.dims().data();
  }
  if (Attributes::ElementType(item) != elements.dtype()) return false;
  attributes.Set(sent.name, item);
  return true;
}

// Whether it names only values that it has, and each exists before it is read.
bool IsInOrder(const Graph& graph) {
  std::vector<bool> exists;
  for (const Value& value : graph.values) exists.push_back(static_cast<bool>(value.constant));
  const auto is_value = [&](ValueId id) { return id >= 0 && id < std::ssize(graph.values); };
  const auto can_read = [&](ValueId id) { return is_value(id) && exists[id]; };
  const auto make = [&](ValueId id) { return is_value(id) && (exists[id] = true); };
  const auto or_none = [](auto test) {
    return [test](ValueId id) { return id == kNone || test(id); };
  };
  return or_none(make)(graph.random_state) && std::ranges::all_of(graph.inputs, make) &&
         std::ranges::all_of(graph.nodes,
                             [&](const Node& node) {
                               return std::ranges::all_of(node.inputs, or_none(can_read)) &&
                                      std::ranges::all_of(node.outputs, or_none(make));
                             }) &&
         std::ranges::all_of(graph.outputs, can_read, &Output::value);
}

}  // namespace

static auto FieldsOf(Value& x) { return std::tie(x.name, x.type, x.constant, x.is_default); }
static auto FieldsOf(Default& x) { return std::tie(x.input, x.initializer); }
static auto FieldsOf(Output& x) { return std::tie(x.name, x.value); }

// A type's text would lose the symbols that have no name.
void Encode(Writer& out, const TypeSpec& type) {
  const bool is_composite = type.kind() == TypeSpec::kComposite;
  out(type.kind(), is_composite ? type.ToString() : "",
      is_composite || type.is_tensor() ? std::nullopt : std::optional(type.element()));
  if (!type.is_tensor()) return;
  std::vector<std::string> names;
  for (int axis = 0; axis < type.rank(); ++axis) names.emplace_back(type.DimName(axis));
  out(type.dtype(), type.has_rank(), type.dims(), names);
}

void Decode(Reader& in, TypeSpec& type) {
  int32_t kind = 0;
  std::string text;
  std::optional<TypeSpec> element;
  DType dtype = 0;
  bool ranked = false;
  Dims dims;
  std::vector<std::string> names;
  if (!in(kind, text, element, dtype, ranked, dims, names)) return;
  if (kind == TypeSpec::kComposite) {
    if (StatusOr<TypeSpec> parsed = TypeSpec::Parse(text); in.Require(parsed.ok())) type = *parsed;
  } else if (kind != TypeSpec::kTensor) {
    if (!in.Require(element.has_value())) return;
    type =
        kind == TypeSpec::kSequence ? TypeSpec::Sequence(*element) : TypeSpec::Optional(*element);
  } else if (in.Require((dtype == 0 || IsDType(dtype)) && CheckLimits(dims).ok() &&
                        names.size() == dims.size())) {
    type = ranked ? TypeSpec::Tensor(dtype, dims) : TypeSpec::Unranked(dtype);
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (!names[axis].empty()) type.NameDim(axis, names[axis]);
    }
  }
}

void Encode(Writer& out, const Tensor& tensor) {
  if (!tensor) return;
  std::vector<std::string_view> texts;
  for (const tn_string& text : tensor.strings()) texts.push_back(ToStringView(text));
  out(tensor.dtype(), tensor.dims(),
      tensor.dtype() != TN_STRING ? out.AddFrame(tensor.data(), tensor.bytes()) : 0, texts);
  tensor.Evict();
}

void Decode(Reader& in, Tensor& tensor) {
  DType dtype = 0;
  Dims dims;
  uint64_t frame = 0;
  std::vector<std::string_view> texts;
  if (!in(dtype, dims, frame, texts) || dtype == 0 ||
      !in.Require(Tensor::CheckType(dtype, dims).ok()))
    return;
  if (dtype == TN_STRING) {
    if (in.Require(std::ssize(texts) == ElementCount(dims))) tensor = TensorOfStrings(dims, texts);
  } else if (auto data = in.Frame(frame, ByteSize(dtype, ElementCount(dims))); in.ok()) {
    tensor = Tensor::Borrow(dtype, dims, std::move(data));
  }
}

void Encode(Writer& out, const HostValue& value) {
  out(value.kind, value.dtype, value.tensor, value.items);
}

void Decode(Reader& in, HostValue& value) {
  int32_t kind = 0;
  in(kind, value.dtype, value.tensor, value.items);
  if (in.Require(kind >= TypeSpec::kTensor && kind <= TypeSpec::kOptional &&
                 (kind == TypeSpec::kTensor) == static_cast<bool>(value.tensor) &&
                 (value.dtype == 0 || IsDType(value.dtype)))) {
    value.kind = static_cast<TypeSpec::Kind>(kind);
  }
}

void Encode(Writer& out, const Node& node) {
  std::vector<SentAttribute> attributes;
  for (const tn_attribute* item : node.attributes.view())
    attributes.push_back({item->name, item->type, Tensor::Viewing(*item)});
  std::vector<SentBody> bodies;
  for (const auto& body : node.bodies) bodies.push_back({body.get()});
  out(node.op->name, node.op->version, node.name, node.inputs, node.outputs, node.num_captures,
      node.origin, node.may_round_input, attributes, bodies);
}

void Decode(Reader& in, Node& node) {
  std::string op;
  uint32_t version = 0;
  std::vector<SentAttribute> attributes;
  std::vector<Graph> bodies;
  if (!in(op, version, node.name, node.inputs, node.outputs, node.num_captures, node.origin,
          node.may_round_input, attributes, bodies))
    return;
  node.op = in.source().ops->Find(op);
  if (node.op == nullptr || node.op->version != version) {
    in.Require(false, Cat("the op ", Quoted(op), " is missing there, or is not at version ",
                          version, "; upgrade the older of the two Tenons, or the op's plugin"));
    return;
  }
  for (const SentAttribute& attribute : attributes)
    in.Require(SetAttribute(attribute, node.attributes));
  in.Require(bodies.size() == node.op->num_bodies() && node.num_captures >= 0 &&
             node.num_captures <= std::ssize(node.inputs));
  for (Graph& body : bodies) node.bodies.push_back(std::make_shared<Graph>(std::move(body)));
}

void Encode(Writer& out, const Graph& graph) {
  out(graph.name, graph.values, graph.nodes, graph.inputs, graph.outputs, graph.random_state,
      graph.defaults);
}

void Decode(Reader& in, Graph& graph) {
  if (in(graph.name, graph.values, graph.nodes, graph.inputs, graph.outputs, graph.random_state,
         graph.defaults))
    in.Require(IsInOrder(graph));
}

}  // namespace tenon::core
