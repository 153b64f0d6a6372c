// Writes and reads C++ values as the fields of a protobuf message, numbered from 1 in the order in
// which they are given. libtenon must not link the protobuf library, yet it shares two formats with
// programs that do: the messages to a worker process, and the index of a compiled file.
//
// Integers, bools and enums are varints, a std::optional may be absent, and a list is a repeated
// field. Anything else is a message of its own: a pair, a struct that has a FieldsOf, or a type
// that has an Encode and a Decode.
#ifndef TENON_CORE_BASE_PROTO_FIELDS_H_
#define TENON_CORE_BASE_PROTO_FIELDS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::core {

class OpRegistry;

template <typename T>
concept Varint = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept Repeated = requires(T list) { list.emplace_back(); };
template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };
// FieldsOf gives references to the members. Their order is a format, so only append to it.
template <typename T>
concept Record = requires(T record) { FieldsOf(record); };

class Writer {
 public:
  // Keeps bulk data beside the message, and gives the number by which a field can name it.
  using FrameAdder = std::function<uint64_t(const void* data, uint64_t bytes)>;

  explicit Writer(const FrameAdder* add_frame = nullptr) : add_frame_(add_frame) {}

  template <typename... Items>
  void operator()(const Items&... items) {
    ((++number_, Put(items)), ...);
  }
  uint64_t AddFrame(const void* data, uint64_t bytes) const { return (*add_frame_)(data, bytes); }

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void Put(const std::optional<T>& item) {
    if (item) Put(*item);
  }
  void Put(double number);
  void Put(const std::map<std::string, std::string>& map);
  template <typename T>
  void Put(const T& item) {
    if constexpr (Varint<T>) {
      PutVarint(static_cast<uint64_t>(item));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      PutBytes(item);
    } else if constexpr (Repeated<T>) {
      for (const auto& each : item) Put(each);
    } else {
      Writer inner(add_frame_);
      if constexpr (TupleLike<T>) {
        std::apply(inner, item);
      } else if constexpr (Record<T>) {
        std::apply(inner, FieldsOf(const_cast<T&>(item)));
      } else {
        Encode(inner, item);
      }
      PutBytes(inner.bytes_);
    }
  }
  void PutVarint(uint64_t number);
  void PutBytes(std::string_view bytes);

  const FrameAdder* add_frame_;
  std::string bytes_;
  uint32_t number_ = 0;
};

// Nothing in a message is taken on trust. Once something is wrong, nothing more is read and `ok` is
// false. If a field is absent, a number is zero, a list is empty, and anything else is left as it
// was. A field that is never asked for is skipped. Fields must ascend, as they do from Writer and
// from the protobuf library.
class Reader {
 public:
  // What a message and the messages within it share.
  struct Source {
    std::vector<std::string_view> frames = {};
    std::shared_ptr<const void> owner = nullptr;  // Of the frames.
    const OpRegistry* ops = nullptr;              // For nodes.
    std::string problem = {};                     // Empty while all is well.
  };

  Reader(std::string_view bytes, Source& source) : rest_(bytes), source_(source) {}

  // Gives `ok`.
  template <typename... Items>
  bool operator()(Items&... items) {
    ((++number_, Get(items)), ...);
    return ok();
  }
  // No copy. Null unless there is such a frame, and of that size.
  std::shared_ptr<const void> Frame(uint64_t index, uint64_t bytes);

  Source& source() const { return source_; }
  bool ok() const { return source_.problem.empty(); }
  bool Require(bool condition, std::string_view otherwise = "it is malformed");

 private:
  static constexpr int kDeepest = 200;

  struct Field {
    enum class Type : uint8_t { kVarint, kDouble, kBytes, kOther };

    Type type = Type::kOther;
    uint64_t number = 0;
    double real = 0;
    std::string_view bytes;
  };

  // The next field that has the current number.
  std::optional<Field> Next();

  template <typename T>
  void Get(T& item) {
    if constexpr (Varint<T> || std::is_floating_point_v<T>) item = {};
    if constexpr (Repeated<T>) item.clear();
    while (const std::optional<Field> field = Next()) Take(*field, item);
  }
  template <typename T>
  void Take(const Field& field, std::optional<T>& item) {
    Take(field, item.emplace());
  }
  void Take(const Field& field, double& number);
  void Take(const Field& field, std::map<std::string, std::string>& map);
  template <typename T>
  void Take(const Field& field, T& item) {
    if constexpr (Varint<T>) {
      if (Require(field.type == Field::Type::kVarint)) item = static_cast<T>(field.number);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      if (Require(field.type == Field::Type::kBytes)) item = field.bytes;
    } else if constexpr (Repeated<T>) {
      Take(field, item.emplace_back());
    } else if (Require(field.type == Field::Type::kBytes && depth_ < kDeepest)) {
      Reader inner(field.bytes, source_);
      inner.depth_ = depth_ + 1;
      if constexpr (TupleLike<T>) {
        std::apply(inner, item);
      } else if constexpr (Record<T>) {
        std::apply(inner, FieldsOf(item));
      } else {
        Decode(inner, item);
      }
    }
  }

  std::string_view rest_;
  Source& source_;
  uint32_t number_ = 0;
  int depth_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_PROTO_FIELDS_H_
