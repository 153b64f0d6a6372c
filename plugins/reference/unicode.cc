#include "plugins/reference/unicode.h"

#include <locale.h>
#include <wctype.h>

#include <bit>

namespace tenon::reference {
namespace {

constexpr char32_t kStrayBytes = 0xDC00;

bool IsSurrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }
int EncodedLength(char32_t c) { return c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4; }

locale_t CaseLocale() {
  static const auto kLocale = [] {
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return unicode != nullptr ? unicode : newlocale(LC_CTYPE_MASK, "C", nullptr);
  }();
  return kLocale;
}

}  // namespace

std::u32string DecodeUtf8(std::string_view text) {
  std::u32string result;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const int length = std::countl_one(lead);
    char32_t c = lead & (0x7F >> length);
    int taken = 1;
    for (; taken < length && taken < std::ssize(text) && (text[taken] & 0xC0) == 0x80; ++taken) {
      c = c << 6 | (text[taken] & 0x3F);
    }
    const bool valid =
        length == 0 || (length > 1 && taken == length && EncodedLength(c) == length &&
                        c <= 0x10FFFF && !IsSurrogate(c));
    result += valid ? c : kStrayBytes + lead;
    text.remove_prefix(valid ? taken : 1);
  }
  return result;
}

std::string EncodeUtf8(std::u32string_view text) {
  std::string result;
  for (const char32_t c : text) {
    if (c < 0x80 || IsSurrogate(c)) {
      result += static_cast<char>(c & 0xFF);
      continue;
    }
    const int length = EncodedLength(c);
    result += static_cast<char>(0xFF00 >> length | c >> 6 * (length - 1));
    for (int i = length - 2; i >= 0; --i) result += static_cast<char>(0x80 | (c >> 6 * i & 0x3F));
  }
  return result;
}

char32_t ToLower(char32_t c) { return towlower_l(c, CaseLocale()); }
char32_t ToUpper(char32_t c) { return towupper_l(c, CaseLocale()); }

}  // namespace tenon::reference
