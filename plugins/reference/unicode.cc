#include "plugins/reference/unicode.h"

#include <utf8proc.h>

#include <array>

namespace tenon::reference {
namespace {

constexpr char32_t kStrayBytes = 0xDC00;
constexpr char32_t kSharpS = 0xDF;

}  // namespace

std::u32string DecodeUtf8(std::string_view text) {
  std::u32string result;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_int32_t c = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, std::ssize(text), &c);
    result += length > 0 ? static_cast<char32_t>(c) : kStrayBytes + bytes[0];
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string EncodeUtf8(std::u32string_view text) {
  std::string result;
  for (const char32_t c : text) {
    std::array<utf8proc_uint8_t, 4> bytes = {static_cast<utf8proc_uint8_t>(c)};
    const auto code = static_cast<utf8proc_int32_t>(c);
    const bool is_stray_byte = !utf8proc_codepoint_valid(code);
    const utf8proc_ssize_t length = is_stray_byte ? 1 : utf8proc_encode_char(code, bytes.data());
    result.append(reinterpret_cast<const char*>(bytes.data()), length);
  }
  return result;
}

char32_t ToLower(char32_t c) { return utf8proc_tolower(static_cast<utf8proc_int32_t>(c)); }

char32_t ToUpper(char32_t c) {
  // utf8proc departs from Unicode's table in one place: it gives the sharp s a capital, U+1E9E.
  return c == kSharpS ? c : utf8proc_toupper(static_cast<utf8proc_int32_t>(c));
}

}  // namespace tenon::reference
