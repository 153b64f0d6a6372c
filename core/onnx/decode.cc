#include "core/onnx/decode.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <string>

#include "core/base/limits.h"

namespace tenon::core {
namespace {

using namespace std::string_view_literals;

// Below this, a copy costs less than the page of the file that a view would keep in memory.
constexpr size_t kSmallestLifted = 1024;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
enum class Message { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

// Every way that leads from a model to a tensor.
constexpr struct {
  Message outer;
  int field;
  Message inner;
} kNested[] = {
    {Message::kModel, wire::Model::kGraphFieldNumber, Message::kGraph},
    {Message::kModel, wire::Model::kFunctionsFieldNumber, Message::kFunction},
    {Message::kFunction, wire::Function::kNodesFieldNumber, Message::kNode},
    {Message::kFunction, wire::Function::kDefaultsFieldNumber, Message::kAttribute},
    {Message::kGraph, wire::Graph::kNodesFieldNumber, Message::kNode},
    {Message::kGraph, wire::Graph::kInitializersFieldNumber, Message::kTensor},
    {Message::kGraph, wire::Graph::kSparseInitializersFieldNumber, Message::kSparseTensor},
    {Message::kNode, wire::Node::kAttributesFieldNumber, Message::kAttribute},
    {Message::kAttribute, wire::Attribute::kTensorFieldNumber, Message::kTensor},
    {Message::kAttribute, wire::Attribute::kGraphFieldNumber, Message::kGraph},
    {Message::kAttribute, wire::Attribute::kSparseTensorFieldNumber, Message::kSparseTensor},
    {Message::kSparseTensor, wire::SparseTensor::kValuesFieldNumber, Message::kTensor},
    {Message::kSparseTensor, wire::SparseTensor::kIndicesFieldNumber, Message::kTensor},
};

std::optional<Message> InnerMessage(Message outer, uint64_t field) {
  for (const auto& row : kNested) {
    if (row.outer == outer && row.field == field) return row.inner;
  }
  return std::nullopt;
}

// Whether the field holds a tensor's elements just as memory does.
bool IsPlainData(Message message, uint64_t field) {
  return message == Message::kTensor &&
         (field == wire::Tensor::kRawFieldNumber || field == wire::Tensor::kFloatsFieldNumber ||
          field == wire::Tensor::kDoublesFieldNumber);
}

std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Removes what stands between a tag and its field's payload, and gives the payload's length.
std::optional<uint64_t> TakeLength(uint64_t tag, std::string_view& bytes) {
  switch (tag & 7) {
    case kVarint: return TakeVarint(bytes) ? std::optional<uint64_t>(0) : std::nullopt;
    case kFixed64: return 8;
    case kDelimited: return TakeVarint(bytes);
    case kFixed32: return 4;
    default: return std::nullopt;
  }
}

// Copies a model's wire form without its weights, since protobuf would copy those.
class Skeleton {
 public:
  explicit Skeleton(std::string_view file) : file_(file) {}

  const std::string& bytes() const { return out_; }
  // Whether a failure of Copy was a limit's, and so in a file that really is ONNX.
  bool hit_limit() const { return hit_limit_; }

  Status Copy(Message message, std::string_view rest, int nesting) {
    if (message == Message::kNode && ++nodes_ > kMaxNodes) return Limit(TooManyNodes());
    if (nesting > kMaxNesting) return Limit(NestedTooDeep());
    while (!rest.empty()) {
      const char* start = rest.data();
      const std::optional<uint64_t> tag = TakeVarint(rest);
      const std::optional<uint64_t> length = tag ? TakeLength(*tag, rest) : std::nullopt;
      if (!length || *length > rest.size()) {
        const bool is_graph = tag == (wire::Model::kGraphFieldNumber << 3 | kDelimited);
        if (message == Message::kModel && length && is_graph) {
          return Invalid("it is truncated: it has ", file_.size(), " bytes, and at least ",
                         *length - rest.size(), " more are missing");
        }
        return Invalid("it is not ONNX, or is truncated or damaged: byte ", start - file_.data(),
                       " does not start a whole field");
      }
      const std::string_view payload = rest.substr(0, *length);
      rest.remove_prefix(*length);
      const uint64_t field = (*tag & 7) == kDelimited ? *tag >> 3 : 0;
      if (const std::optional<Message> inner = InnerMessage(message, field)) {
        const bool is_body = message == Message::kAttribute && inner == Message::kGraph;
        TN_RETURN_IF_ERROR(CopyNested(*tag, *inner, payload, nesting + (is_body ? 1 : 0)));
      } else if (IsPlainData(message, field) && payload.size() >= kSmallestLifted) {
        PutNumber(wire::Tensor::kLiftedFieldFieldNumber, field);
        PutNumber(wire::Tensor::kLiftedOffsetFieldNumber, payload.data() - file_.data());
        PutNumber(wire::Tensor::kLiftedBytesFieldNumber, payload.size());
      } else if (out_.size() + payload.size() > INT_MAX) {
        return Invalid("it is not ONNX, or holds more than protobuf's limit of 2 GiB");
      } else {
        out_.append(start, rest.data());
      }
    }
    return Ok();
  }

 private:
  Status Limit(Status refusal) {
    hit_limit_ = true;
    return refusal;
  }

  // The length comes first but is known last, so it is written padded to its greatest width.
  Status CopyNested(uint64_t tag, Message message, std::string_view payload, int nesting) {
    constexpr int kWidth = 5;
    PutVarint(tag);
    const size_t at = out_.size();
    out_.append(kWidth, '\0');
    TN_RETURN_IF_ERROR(Copy(message, payload, nesting));
    const uint64_t length = out_.size() - at - kWidth;
    for (int i = 0; i < kWidth; ++i) {
      out_[at + i] = static_cast<char>((length >> 7 * i & 0x7f) | (i + 1 < kWidth ? 0x80 : 0));
    }
    return Ok();
  }

  void PutVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_ += static_cast<char>(value | 0x80);
    out_ += static_cast<char>(value);
  }

  void PutNumber(uint64_t field, uint64_t value) {
    PutVarint(field << 3 | kVarint);
    PutVarint(value);
  }

  std::string_view file_;
  std::string out_;
  int64_t nodes_ = 0;
  bool hit_limit_ = false;
};

constexpr struct {
  size_t offset;
  std::string_view magic;
  std::string_view what;
} kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model itself with `git lfs pull`"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint; export that with torch.onnx.export"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\x03", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x05", "a Python pickle; export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert that with tf2onnx"},
    {4, "TFL3", "a TensorFlow Lite model; convert it with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which holds weights but no graph; export the model to ONNX"},
    {0, "GGUF", "a GGUF file, which holds weights but no graph; export the model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\177ELF", "a program or a library"},
};

// What a file that failed to decode seems to be, or nothing.
std::string_view GuessFormat(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 1 << 16);
  for (const auto& row : kSignatures) {
    if (head.size() > row.offset && head.substr(row.offset).starts_with(row.magic)) return row.what;
  }
  if (std::all_of(head.begin(), head.end(), [](unsigned char c) {
        return c >= ' ' || c == '\n' || c == '\r' || c == '\t';
      })) {
    return head.starts_with('<') ? "text, perhaps a web page that was saved in place of the model"
                                 : "text, and Tenon reads ONNX's binary form";
  }
  // A GraphDef starts with a node, a SavedModel with schema version 1, and ONNX with its own.
  if (head.starts_with('\n') || head.starts_with("\x08\x01\x12")) {
    for (const std::string_view op : {"Placeholder"sv, "VarHandleOp"sv, "\x12\005Const"sv}) {
      if (head.find(op) != std::string_view::npos) {
        return "a TensorFlow model; convert it with tf2onnx";
      }
    }
  }
  return {};
}

}  // namespace

Status TooManyNodes() {
  return Invalid("the model has more than the limit of ", kMaxNodes,
                 " nodes, with its functions expanded");
}

Status NestedTooDeep() {
  return Invalid("the model's bodies are nested deeper than the limit of ", kMaxNesting);
}

Status DecodeModel(std::string_view bytes, wire::Model& model) {
  if (bytes.empty()) return Invalid("it is empty, so it is not an ONNX model");
  Skeleton skeleton(bytes);
  Status status = skeleton.Copy(Message::kModel, bytes, 0);
  if (status.ok() && !model.ParseFromString(skeleton.bytes())) {
    status = Invalid("it is not ONNX, or is damaged: protobuf cannot parse it");
  }
  if (status.ok() && !model.has_graph()) {
    status = Invalid("it holds no graph, so it is truncated or is not an ONNX model");
  }
  if (status.ok() || skeleton.hit_limit()) return status;
  const std::string_view format = GuessFormat(bytes);
  return format.empty() ? status : Invalid("it is not an ONNX model: it is ", format);
}

}  // namespace tenon::core
