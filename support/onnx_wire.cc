// Protobuf's encoding. As there, a later field replaces an earlier one, extends a list or merges
// into a message, and a list of numbers may be packed or not. protozero decodes the numbers and
// writes the fields.
#include "support/onnx_wire.h"

#include <bit>
#include <climits>
#include <concepts>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <span>
#include <utility>

namespace tenon::wire {
namespace {

static_assert(std::endian::native == std::endian::little);

enum WireType { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  const char* next = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

// Fields are split here and not by protozero's pbf_reader, which refuses groups, even in fields
// that are to be passed over, and drops the bits of a length above the 32nd.
struct Field {
  uint64_t number = 0;
  uint64_t type = kVarint;
  uint64_t varint = 0;
  std::string_view payload;
  uint64_t missing = 0;  // Of the payload, if that is why it could not be taken.
};

// The start and the end of a group each count as one.
bool TakePart(std::string_view& bytes, Field& field) {
  const uint64_t tag = TakeVarint(bytes).value_or(0);
  field = {tag >> 3, tag & 7};
  std::optional<uint64_t> length;
  if (field.type == kVarint || field.type == kDelimited) length = TakeVarint(bytes);
  if (field.type == kFixed64 || field.type == kFixed32) length = field.type == kFixed64 ? 8 : 4;
  if (field.type == kStartGroup || field.type == kEndGroup) length = 0;
  if (field.number == 0 || !length) return false;
  if (field.type == kVarint) field.varint = std::exchange(*length, 0);
  field.payload = bytes.substr(0, *length);
  field.missing = *length - field.payload.size();
  bytes.remove_prefix(field.payload.size());
  return field.missing == 0;
}

// No field of ONNX is a group, so one is taken whole, to be passed over.
bool TakeField(std::string_view& bytes, Field& field) {
  if (!TakePart(bytes, field) || field.type == kEndGroup) return false;
  Field inner = field;
  for (int64_t open = field.type == kStartGroup ? 1 : 0; open > 0;) {
    if (!TakePart(bytes, inner)) return false;
    open += inner.type == kStartGroup ? 1 : inner.type == kEndGroup ? -1 : 0;
  }
  return inner.number == field.number;
}

// Walks the bytes, and keeps nothing.
class Checker {
 public:
  Checker(std::string_view file, int64_t max_nodes, int max_nesting)
      : file_(file), nodes_left_(max_nodes), max_nesting_(max_nesting) {}
  const std::optional<Fault>& fault() const { return fault_; }

  template <typename Message>
  void Check(std::string_view rest, int depth, int nesting) {
    if (std::same_as<Message, Node> && --nodes_left_ < 0) fault_ = {Fault::kTooManyNodes};
    // A body is three messages deep. The depth bounds types and sequences that nest in themselves.
    if (nesting > max_nesting_ || depth > 4 * max_nesting_ + 32) fault_ = {Fault::kNestedTooDeep};
    const Message& empty = *Box<Message>();
    for (Field field; !rest.empty() && !fault_;) {
      const Fault damage = {Fault::kDamaged, static_cast<uint64_t>(rest.data() - file_.data())};
      const bool whole = TakeField(rest, field);
      if (!whole) fault_ = damage;
      if (field.type != kDelimited) continue;
      Message::Fields(empty, [&]<typename Member>(int number, const Member& member) {
        if (number != field.number) return;
        constexpr bool kIsGraph = std::same_as<Member, Box<Graph>>;
        if (kIsGraph && depth == 0 && field.missing > 0)
          fault_ = {Fault::kGraphCutShort, field.missing};
        if (whole &&
            !Fits(member, field.payload, depth + 1, nesting + (kIsGraph && depth > 0 ? 1 : 0)))
          fault_ = damage;
      });
    }
  }

 private:
  // False if the payload is no whole number of the member's elements.
  template <typename T>
  bool Fits(const Box<T>& /*member*/, std::string_view payload, int depth, int nesting) {
    Check<T>(payload, depth, nesting);
    return true;
  }
  template <typename T>
  bool Fits(const std::vector<T>& /*member*/, std::string_view payload, int depth, int nesting) {
    if constexpr (IsMessage<T>) Check<T>(payload, depth, nesting);
    while (std::integral<T> && !payload.empty()) {
      if (!TakeVarint(payload)) return false;
    }
    return !std::floating_point<T> || payload.size() % sizeof(T) == 0;
  }
  template <int kWidth>
  bool Fits(const Elements<kWidth>& /*member*/, std::string_view payload, int /*depth*/,
            int /*nesting*/) {
    return payload.size() % kWidth == 0;
  }
  bool Fits(const auto& /*member*/, std::string_view /*payload*/, int /*depth*/, int /*nesting*/) {
    return true;
  }

  std::string_view file_;
  int64_t nodes_left_;
  int max_nesting_;
  std::optional<Fault> fault_;
};

template <typename T>
constexpr WireType kTypeOf = std::integral<T>         ? kVarint
                             : std::same_as<T, float> ? kFixed32
                                                      : kDelimited;

// Of bytes that were checked. A field of another wire type than its member's is passed over.
struct Reader {
  template <IsMessage Message>
  static void Read(const Field& whole, Message& message) {
    std::string_view rest = whole.payload;
    for (Field field; !rest.empty() && TakeField(rest, field);) {
      Message::Fields(message, [&](int number, auto& member) {
        if (number == field.number) Read(field, member);
      });
    }
  }
  template <std::integral T>
  static void Read(const Field& field, T& number) {
    if (field.type == kVarint) number = static_cast<T>(field.varint);
  }
  static void Read(const Field& field, float& number) {
    std::memcpy(&number, field.payload.data(), sizeof number);
  }
  static void Read(const Field& field, std::string& text) {
    if (field.type == kDelimited) text = field.payload;
  }
  template <typename T>
  static void Read(const Field& field, std::optional<T>& value) {
    if (field.type == kTypeOf<T>) Read(field, value.emplace());
  }
  template <typename T>
  static void Read(const Field& field, Box<T>& message) {
    if (field.type == kDelimited) Read(field, message.Edit());
  }
  template <typename T>
  static void Read(const Field& field, std::vector<T>& list) {
    if (field.type == kTypeOf<T>) return Read(field, list.emplace_back());
    for (std::string_view rest = field.payload; field.type == kDelimited && !rest.empty();) {
      if constexpr (std::integral<T>) {
        list.push_back(static_cast<T>(TakeVarint(rest).value_or(0)));
      } else {
        Read({.payload = rest}, list.emplace_back());
        rest.remove_prefix(sizeof(float));
      }
    }
  }
  template <int kWidth>
  static void Read(const Field& field, Elements<kWidth>& elements) {
    if (field.type != kDelimited && field.payload.size() != kWidth) return;
    if (kWidth == 1 || elements.bytes().empty()) {
      elements.borrowed = field.payload;
    } else {
      elements.copied.append(std::exchange(elements.borrowed, {})).append(field.payload);
    }
  }
};

// The values that a member is written as. A plain member that is zero or empty has none.
template <typename T>
std::span<const T> ValuesOf(const T& value) {
  return {&value, value != T() ? 1U : 0U};
}
template <typename T>
std::span<const T> ValuesOf(const std::optional<T>& value) {
  return value ? std::span(&*value, 1) : std::span<const T>();
}
template <typename T>
std::span<const T> ValuesOf(const Box<T>& message) {
  return message ? std::span(&*message, 1) : std::span<const T>();
}
template <typename T>
std::span<const T> ValuesOf(const std::vector<T>& list) {
  return list;
}

// Calls `visit(number, value)` for each field that the message is written as.
template <typename Message>
void ForEachField(const Message& message, const auto& visit) {
  Message::Fields(message, [&](int number, const auto& member) {
    if constexpr (requires { member.bytes(); }) {
      if (!member.bytes().empty()) visit(number, member.bytes());
    } else {
      for (const auto& value : ValuesOf(member)) visit(number, value);
    }
  });
}

template <typename Message>
void Write(const Message& message, std::string& out) {
  ForEachField(message, [&]<typename T>(int number, const T& value) {
    protozero::pbf_writer writer(out);
    if constexpr (std::integral<T>) {
      writer.add_uint64(number, static_cast<uint64_t>(value));
    } else if constexpr (std::floating_point<T>) {
      writer.add_float(number, value);
    } else if constexpr (!IsMessage<T>) {
      writer.add_bytes(number, value.data(), value.size());
    } else if (const uint64_t size = SerializedSize(value); size > 0) {
      // Given the size, protozero writes it at once, and need not move the weights afterwards.
      const protozero::pbf_writer nested(writer, number, size);
      Write(value, out);
    } else {
      writer.add_message(number, "", 0);  // A nested writer would leave an empty message out.
    }
  });
}

}  // namespace

template <typename Message>
std::optional<Fault> Parse(std::string_view bytes, Message& message, int64_t max_nodes,
                           int max_nesting) {
  Checker checker(bytes, max_nodes, max_nesting);
  checker.Check<Message>(bytes, 0, 0);
  if (!checker.fault()) Reader::Read({.payload = bytes}, message);
  return checker.fault();
}

template <typename Message>
uint64_t SerializedSize(const Message& message) {
  using protozero::length_of_varint;
  const auto with_length = [](uint64_t bytes) { return length_of_varint(bytes) + bytes; };
  uint64_t size = 0;
  ForEachField(message, [&]<typename T>(int number, const T& value) {
    size += length_of_varint(number << 3);
    if constexpr (std::integral<T>) {
      size += length_of_varint(static_cast<uint64_t>(value));
    } else if constexpr (std::floating_point<T>) {
      size += sizeof value;
    } else if constexpr (IsMessage<T>) {
      size += with_length(SerializedSize(value));
    } else {
      size += with_length(value.size());
    }
  });
  return size;
}

template <typename Message>
std::optional<std::string> Encode(const Message& message) {
  const uint64_t size = SerializedSize(message);
  if (size > INT_MAX) return std::nullopt;
  std::string bytes;
  bytes.reserve(size);
  Write(message, bytes);
  return bytes;
}

template std::optional<Fault> Parse(std::string_view, Model&, int64_t, int);
template std::optional<Fault> Parse(std::string_view, Tensor&, int64_t, int);
template std::optional<Fault> Parse(std::string_view, Items&, int64_t, int);
template uint64_t SerializedSize(const Model&);
template std::optional<std::string> Encode(const Model&);
template std::optional<std::string> Encode(const Tensor&);
template std::optional<std::string> Encode(const Items&);

}  // namespace tenon::wire
