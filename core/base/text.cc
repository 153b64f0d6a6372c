#include "core/base/text.h"

#include <utf8proc.h>

#include <array>
#include <charconv>

namespace tenon::core {
namespace {

// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
size_t CharacterLength(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 ? length : 0;
}

}  // namespace

void Piece::AppendTo(std::string& out) const {
  std::array<char, 32> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  switch (kind_) {
    case Kind::kText: out += text_; break;
    case Kind::kSigned:
      out.append(first, std::to_chars(first, last, static_cast<int64_t>(integer_)).ptr);
      break;
    case Kind::kUnsigned: out.append(first, std::to_chars(first, last, integer_).ptr); break;
    case Kind::kReal: out.append(first, std::to_chars(first, last, real_).ptr); break;
  }
}

std::string Concatenate(std::initializer_list<Piece> pieces) {
  std::string out;
  for (const Piece& piece : pieces) piece.AppendTo(out);
  return out;
}

std::string Quoted(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out = "\"";
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      out += "\\ufffd";
    } else if (first < 0x20) {
      out.append("\\u00").append({kHex[first >> 4], kHex[first & 15]});
    } else {
      if (first == '"' || first == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out + '"';
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::vector<std::string_view> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    std::string_view part = text.substr(start, end - start);
    part.remove_prefix(std::min(part.find_first_not_of(kSpace), part.size()));
    parts.push_back(part.substr(0, part.find_last_not_of(kSpace) + 1));
    start = end + 1;
  }
  return parts;
}

bool IsAmong(std::string_view name, std::string_view names) {
  while (!names.empty()) {
    const size_t end = std::min(names.find(' '), names.size());
    if (names.substr(0, end) == name) return true;
    names.remove_prefix(std::min(end + 1, names.size()));
  }
  return false;
}

std::optional<int64_t> ParseInt(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace tenon::core
