// The parts of ONNX's file format that Tenon reads and writes, under ONNX's field numbers.
//
// Tenon does not link libprotobuf. All its versions export the same names with other meanings, so a
// process that has two of them crashes, and many applications bring their own. protozero,
// which onnx_wire.cc uses, is only headers.
#ifndef TENON_SUPPORT_ONNX_WIRE_H_
#define TENON_SUPPORT_ONNX_WIRE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::wire {

// A message within a message. One that is absent reads as an empty one.
template <typename Message>
class Box {
 public:
  explicit operator bool() const { return message_ != nullptr; }
  const Message& operator*() const {
    static const auto* const kEmpty = new Message();
    return message_ != nullptr ? *message_ : *kEmpty;
  }
  const Message* operator->() const { return &**this; }
  Message& Edit() {
    if (message_ == nullptr) message_ = std::make_unique<Message>();
    return *message_;
  }

 private:
  std::unique_ptr<Message> message_;
};

// Elements that the format holds just as memory does, each `kWidth` bytes wide. Those that come in
// one piece are left where they lie.
template <int kWidth>
struct Elements {
  std::string_view bytes() const { return copied.empty() ? borrowed : copied; }

  std::string_view borrowed;
  std::string copied;
};

// Each message's `Fields` calls `field(number, member)` for its members.
struct AnyMember {
  void operator()(int /*number*/, const auto& /*member*/) const {}
};
template <typename T>
concept IsMessage = requires(T& message) { T::Fields(message, AnyMember()); };

struct Entry {
  static void Fields(auto& m, auto field) { field(1, m.key), field(2, m.value); }

  std::string key;
  std::string value;
};

// The doc_string and metadata_props that many messages have, each under numbers of its own.
struct Annotated {
  std::string doc;
  std::vector<Entry> metadata;
};

struct Tensor : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.dims), field(2, m.dtype), field(3, m.segment), field(4, m.floats);
    field(5, m.int32s), field(6, m.strings), field(7, m.int64s), field(8, m.name);
    field(9, m.raw), field(10, m.doubles), field(11, m.uint64s), field(12, m.doc);
    field(13, m.external), field(14, m.is_external), field(16, m.metadata);
  }

  std::string name;
  std::optional<int32_t> dtype;
  std::vector<int64_t> dims;
  Elements<1> raw;
  Elements<4> floats;
  Elements<8> doubles;
  std::vector<int32_t> int32s;
  std::vector<int64_t> int64s;
  std::vector<uint64_t> uint64s;
  std::vector<std::string> strings;
  std::optional<std::string> segment;
  std::vector<Entry> external;
  int32_t is_external = 0;
};

struct SparseTensor {
  static void Fields(auto& m, auto field) {
    field(1, m.values), field(2, m.indices), field(3, m.dims);
  }

  Box<Tensor> values;
  Box<Tensor> indices;
  std::vector<int64_t> dims;
};

// A SequenceProto or an OptionalProto, which differ only in how many items they may hold.
struct Items {
  static void Fields(auto& m, auto field) {
    field(2, m.kind), field(3, m.tensors), field(5, m.sequences);
    field(4, m.foreign), field(6, m.foreign), field(7, m.foreign), field(9, m.foreign);
  }

  int32_t kind = 0;
  std::vector<Tensor> tensors;
  std::vector<Items> sequences;
  // An item of another kind, or the data of a TensorProto, whose dtype would pass for `kind`.
  Elements<1> foreign;
};

struct Dimension {
  static void Fields(auto& m, auto field) {
    field(1, m.size), field(2, m.name), field(3, m.denotation);
  }

  std::optional<int64_t> size;
  std::string name;
  std::string denotation;
};

struct Shape {
  static void Fields(auto& m, auto field) { field(1, m.dims); }

  std::vector<Dimension> dims;
};

struct TensorType {
  static void Fields(auto& m, auto field) { field(1, m.dtype), field(2, m.shape); }

  int32_t dtype = 0;
  Box<Shape> shape;
};

struct Container;

struct Type {
  static void Fields(auto& m, auto field) {
    field(1, m.tensor), field(4, m.sequence), field(5, m.map), field(6, m.denotation);
    field(8, m.sparse), field(9, m.maybe);
  }

  std::string denotation;
  Box<TensorType> tensor;
  Box<Container> sequence;
  Box<Container> maybe;
  std::optional<std::string> map;
  std::optional<std::string> sparse;
};

struct Container {
  static void Fields(auto& m, auto field) { field(1, m.element); }

  Box<Type> element;
};

struct Port : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.name), field(2, m.type), field(3, m.doc), field(4, m.metadata);
  }

  std::string name;
  Box<Type> type;
};

struct Graph;

struct Attribute {
  static void Fields(auto& m, auto field) {
    field(1, m.name), field(2, m.real), field(3, m.integer), field(4, m.text);
    field(5, m.tensor), field(6, m.graph), field(7, m.reals), field(8, m.integers);
    field(9, m.texts), field(13, m.doc), field(14, m.value_type), field(20, m.type);
    field(21, m.reference), field(22, m.sparse_tensor);
  }

  std::string name;
  std::string doc;
  int32_t type = 0;
  std::string reference;  // To an attribute of the function that the node is in.
  std::optional<float> real;
  std::optional<int64_t> integer;
  std::optional<std::string> text;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  Box<Tensor> tensor;
  Box<SparseTensor> sparse_tensor;
  Box<Graph> graph;
  Box<Type> value_type;
};

struct Node : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.inputs), field(2, m.outputs), field(3, m.name), field(4, m.op);
    field(5, m.attributes), field(6, m.doc), field(7, m.domain), field(8, m.overload);
    field(9, m.metadata), field(10, m.configuration);
  }

  std::string name;
  std::string domain;
  std::string op;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  Elements<1> configuration;  // Only to tell whether there is any.
};

struct Graph : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.nodes), field(2, m.name), field(5, m.initializers), field(10, m.doc);
    field(11, m.inputs), field(12, m.outputs), field(13, m.inner_values);
    field(14, m.quantization), field(15, m.sparse_initializers), field(16, m.metadata);
  }

  std::string name;
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<SparseTensor> sparse_initializers;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> inner_values;
  Elements<1> quantization;  // Only to tell whether there is any.
};

struct Opset {
  static void Fields(auto& m, auto field) { field(1, m.domain), field(2, m.version); }

  std::string domain;
  int64_t version = 0;
};

struct Function : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.name), field(4, m.inputs), field(5, m.outputs), field(7, m.nodes);
    field(8, m.doc), field(9, m.opsets), field(10, m.domain), field(11, m.defaults);
    field(12, m.inner_values), field(13, m.overload), field(14, m.metadata);
  }

  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> defaults;
  std::vector<Port> inner_values;
  std::vector<Node> nodes;
  std::vector<Opset> opsets;
};

struct Model : Annotated {
  static void Fields(auto& m, auto field) {
    field(1, m.ir_version), field(2, m.producer_name), field(3, m.producer_version);
    field(4, m.domain), field(5, m.version), field(6, m.doc), field(7, m.graph);
    field(8, m.opsets), field(14, m.metadata), field(20, m.training), field(25, m.functions);
    field(26, m.configuration);
  }

  int64_t ir_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  int64_t version = 0;
  Box<Graph> graph;
  std::vector<Opset> opsets;
  std::vector<Function> functions;
  // Only to tell whether there is any.
  Elements<1> training;
  Elements<1> configuration;
};

// What is wrong with bytes that cannot be parsed.
struct Fault {
  enum Kind { kDamaged, kGraphCutShort, kTooManyNodes, kNestedTooDeep };

  Kind kind = kDamaged;
  uint64_t at = 0;  // Where the damage starts, or how many bytes of the graph are missing.
};

// These are for Model, Tensor and Items.

// Checks all lengths, and the limits on nodes and nesting, before it allocates anything. Fields
// that Tenon does not know are passed over. `message` then refers to `bytes`.
template <typename Message>
std::optional<Fault> Parse(std::string_view bytes, Message& message, int64_t max_nodes,
                           int max_nesting);

template <typename Message>
uint64_t SerializedSize(const Message& message);

// Gives nothing past 2 GiB, which other readers would refuse.
template <typename Message>
std::optional<std::string> Encode(const Message& message);

}  // namespace tenon::wire

#endif  // TENON_SUPPORT_ONNX_WIRE_H_
