#include "core/isolation/codec.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/ops/registry.h"

namespace tenon::core {
namespace {

// Bounds the recursion of reading: the deepest body may hold the most deeply nested type.
class Deeper {
 public:
  explicit Deeper(Reader& in) : in_(in) { in_.Require(++in_.depth <= 4 * kMaxNesting); }
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper() { --in_.depth; }

 private:
  Reader& in_;
};

Tensor ReadStrings(Reader& in, const Dims& dims) {
  std::vector<tn_string> strings;
  for (int64_t left = ElementCount(dims); left > 0 && in.ok(); --left) {
    const std::string_view text = in.Bytes(in.Count());
    strings.push_back({text.data(), text.size()});
  }
  if (!in.ok()) return {};
  StatusOr<Tensor> tensor = Tensor::Copy(TN_STRING, dims, strings.data());
  if (!tensor.ok()) throw std::bad_alloc();
  return *std::move(tensor);
}

void ReadAttributes(Reader& in, Attributes& attributes) {
  for (uint64_t left = in.Count(); left > 0; --left) {
    std::string name;
    tn_attribute item{};
    Tensor elements;
    if (!in(name, item.type, elements)) return;
    item.data = elements.data();
    item.count = elements.count();
    if (item.type == TN_ATTRIBUTE_TENSOR) {
      item.dtype = elements.dtype();
      item.rank = static_cast<int32_t>(elements.dims().size());
      item.dims = elements.dims().data();
    }
    if (!in.Require(elements && Attributes::ElementType(item) == elements.dtype())) return;
    attributes.Set(name, item);
  }
}

bool NamesOnlyItsValues(const Graph& graph) {
  const auto is_value = [&](ValueId id) { return id >= 0 && id < std::ssize(graph.values); };
  const auto may_be_read = [&](ValueId id) { return id == kNone || is_value(id); };
  return may_be_read(graph.random_state) && std::ranges::all_of(graph.inputs, is_value) &&
         std::ranges::all_of(graph.outputs, is_value, &Output::value) &&
         std::ranges::all_of(graph.nodes, [&](const Node& node) {
           return std::ranges::all_of(node.inputs, may_be_read) &&
                  std::ranges::all_of(node.outputs, may_be_read);
         });
}

}  // namespace

static auto FieldsOf(Value& x) { return std::tie(x.name, x.type, x.constant, x.is_default); }
static auto FieldsOf(Default& x) { return std::tie(x.input, x.initializer); }
static auto FieldsOf(Output& x) { return std::tie(x.name, x.value); }

void Read(Reader& in, std::map<std::string, std::string>& map) {
  std::vector<std::pair<std::string, std::string>> pairs;
  in(pairs);
  map = {pairs.begin(), pairs.end()};
}

void Write(Writer& out, const Status& status) { out(CodeOf(status), MessageOf(status)); }

void Read(Reader& in, Status& status) {
  int32_t code = TN_OK;
  std::string message;
  in(code, message);
  status = code == TN_OK ? Ok() : MakeError(code, {message});
}

// A type's text would lose the symbols that have no name.
void Write(Writer& out, const TypeSpec& type) {
  out(int32_t{type.kind()});
  if (type.kind() == TypeSpec::kComposite) return out(type.ToString());
  if (!type.is_tensor()) return out(type.element());
  out(type.dtype(), type.has_rank(), type.dims());
  for (int axis = 0; axis < type.rank(); ++axis) out(type.DimName(axis));
}

void Read(Reader& in, TypeSpec& type) {
  const Deeper deeper(in);
  int32_t kind = 0;
  std::string text;
  if (!in(kind)) return;
  if (kind == TypeSpec::kComposite) {
    in(text);
    if (StatusOr<TypeSpec> parsed = TypeSpec::Parse(text); in.Require(parsed.ok())) type = *parsed;
  } else if (kind != TypeSpec::kTensor) {
    in(type);
    type = kind == TypeSpec::kSequence ? TypeSpec::Sequence(type) : TypeSpec::Optional(type);
  } else {
    DType dtype = 0;
    bool ranked = false;
    Dims dims;
    in(dtype, ranked, dims);
    if (!in.Require((dtype == 0 || IsDType(dtype)) && CheckLimits(dims).ok())) return;
    type = ranked ? TypeSpec::Tensor(dtype, dims) : TypeSpec::Unranked(dtype);
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (in(text) && !text.empty()) type.NameDim(axis, text);
    }
  }
}

void Write(Writer& out, const Tensor& tensor) {
  if (!tensor) return out(DType{0});
  out(tensor.dtype(), tensor.dims());
  if (tensor.dtype() != TN_STRING) out.Blob(tensor.data(), tensor.bytes());
  for (const tn_string& text : tensor.strings()) out(ToStringView(text));
  tensor.Evict();
}

void Read(Reader& in, Tensor& tensor) {
  DType dtype = 0;
  Dims dims;
  tensor = {};
  if (!in(dtype) || dtype == 0 || !in(dims) || !in.Require(Tensor::CheckType(dtype, dims).ok()))
    return;
  if (dtype == TN_STRING) {
    tensor = ReadStrings(in, dims);
  } else if (auto data = in.Blob(ByteSize(dtype, ElementCount(dims))); in.ok()) {
    tensor = Tensor::Borrow(dtype, dims, std::move(data));
  }
}

void Write(Writer& out, const HostValue& value) {
  out(value.kind, value.dtype, value.tensor, value.items);
}

void Read(Reader& in, HostValue& value) {
  const Deeper deeper(in);
  in(value.kind, value.dtype, value.tensor, value.items);
  in.Require(value.kind >= TypeSpec::kTensor && value.kind <= TypeSpec::kOptional &&
             (value.kind == TypeSpec::kTensor) == static_cast<bool>(value.tensor) &&
             (value.dtype == 0 || IsDType(value.dtype)));
}

void Write(Writer& out, const Node& node) {
  out(node.op->name, node.name, node.inputs, node.outputs, node.num_captures, node.origin,
      node.may_round_input);
  out(uint64_t{node.attributes.view().size()});
  for (const tn_attribute* item : node.attributes.view())
    out(std::string_view(item->name), item->type, Tensor::Viewing(*item));
  for (const auto& body : node.bodies) out(*body);
}

void Read(Reader& in, Node& node) {
  std::string op;
  if (!in(op, node.name, node.inputs, node.outputs, node.num_captures, node.origin,
          node.may_round_input))
    return;
  node.op = in.ops->Find(op);
  if (!in.Require(node.op != nullptr)) return;
  ReadAttributes(in, node.attributes);
  while (node.bodies.size() < node.op->num_bodies()) {
    const auto body = std::make_shared<Graph>();
    in(*body);
    node.bodies.push_back(body);
  }
}

void Write(Writer& out, const Graph& graph) {
  out(graph.name, graph.values, graph.nodes, graph.inputs, graph.outputs, graph.random_state,
      graph.defaults);
}

void Read(Reader& in, Graph& graph) {
  const Deeper deeper(in);
  in(graph.name, graph.values, graph.nodes, graph.inputs, graph.outputs, graph.random_state,
     graph.defaults);
  in.Require(NamesOnlyItsValues(graph));
}

}  // namespace tenon::core
