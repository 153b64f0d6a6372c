// Writes protobuf's wire format, as far as ONNX models need it.
#ifndef TENON_BRIDGES_ONNXRUNTIME_MESSAGE_H_
#define TENON_BRIDGES_ONNXRUNTIME_MESSAGE_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::bridge {

// Each call appends one field. A repeated field is written by repeating the call.
class Message {
 public:
  Message& Int(int field, int64_t value) {
    Key(field, kVarint);
    Varint(static_cast<uint64_t>(value));
    return *this;
  }
  Message& Float(int field, float value) {
    Key(field, kFixed32);
    const auto bits = std::bit_cast<uint32_t>(value);
    for (int shift = 0; shift < 32; shift += 8) bytes_ += static_cast<char>(bits >> shift);
    return *this;
  }
  Message& Text(int field, std::string_view text) {
    Key(field, kDelimited);
    Varint(text.size());
    bytes_ += text;
    return *this;
  }
  Message& Part(int field, const Message& part) { return Text(field, part.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  enum WireType { kVarint = 0, kDelimited = 2, kFixed32 = 5 };

  void Key(int field, WireType type) { Varint(static_cast<uint64_t>(field) << 3 | type); }
  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_MESSAGE_H_
