// How values lie in messages. Both ends are one library on one machine, so numbers go as they are.
#ifndef TENON_CORE_ISOLATION_CODEC_H_
#define TENON_CORE_ISOLATION_CODEC_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

#include "core/graph/graph.h"
#include "core/isolation/message.h"

namespace tenon::core {

template <typename T>
concept Plain =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::array<uint64_t, 2>>;
template <typename T>
concept List = requires(T list) { list.emplace_back(); };
// A struct for which FieldsOf gives references to the members.
template <typename T>
concept Record = requires(T record) { FieldsOf(record); };

template <Plain T>
void Write(Writer& out, T number) {
  out.Bytes(&number, sizeof number);
}
template <Plain T>
void Read(Reader& in, T& number) {
  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> bits = {};
  in.Bytes(sizeof bits).copy(reinterpret_cast<char*>(&bits), sizeof bits);
  number = static_cast<T>(bits);
}

inline void Write(Writer& out, std::string_view text) {
  out(uint64_t{text.size()});
  out.Bytes(text.data(), text.size());
}
inline void Read(Reader& in, std::string& text) { text = in.Bytes(in.Count()); }

template <typename T>
  requires List<T> || std::is_same_v<T, std::map<std::string, std::string>>
void Write(Writer& out, const T& list) {
  out(uint64_t{list.size()});
  for (const auto& item : list) out(item);
}
template <List T>
void Read(Reader& in, T& list) {
  list.clear();
  for (uint64_t left = in.Count(); left > 0 && in.ok(); --left) in(list.emplace_back());
}

template <typename A, typename B>
void Write(Writer& out, const std::pair<A, B>& pair) {
  out(pair.first, pair.second);
}
template <typename A, typename B>
void Read(Reader& in, std::pair<A, B>& pair) {
  in(pair.first, pair.second);
}

template <typename T>
void Write(Writer& out, const std::optional<T>& item) {
  out(item.has_value());
  if (item) out(*item);
}
template <typename T>
void Read(Reader& in, std::optional<T>& item) {
  bool present = false;
  item.reset();
  if (in(present) && present) in(item.emplace());
}

template <Record T>
void Write(Writer& out, const T& record) {
  std::apply(out, FieldsOf(const_cast<T&>(record)));
}
template <Record T>
void Read(Reader& in, T& record) {
  std::apply(in, FieldsOf(record));
}

void Read(Reader& in, std::map<std::string, std::string>& map);
void Write(Writer& out, const Status& status);
void Read(Reader& in, Status& status);
void Write(Writer& out, const TypeSpec& type);
void Read(Reader& in, TypeSpec& type);
// The numbers of a tensor that was read lie in the message: see Reader::Blob.
void Write(Writer& out, const Tensor& tensor);
void Read(Reader& in, Tensor& tensor);
void Write(Writer& out, const HostValue& value);
void Read(Reader& in, HostValue& value);
// Reading these needs Reader::ops.
void Write(Writer& out, const Node& node);
void Read(Reader& in, Node& node);
void Write(Writer& out, const Graph& graph);
void Read(Reader& in, Graph& graph);

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_CODEC_H_
