// UTF-8 text as code points, for the kernels of the string ops. utf8proc does the work.
#ifndef TENON_PLUGINS_REFERENCE_UNICODE_H_
#define TENON_PLUGINS_REFERENCE_UNICODE_H_

#include <string>
#include <string_view>

namespace tenon::reference {

// A byte that is not part of a valid sequence becomes a surrogate, which EncodeUtf8 turns back.
std::u32string DecodeUtf8(std::string_view text);
std::string EncodeUtf8(std::u32string_view text);

// Unicode's simple case mappings, whatever the process's locale.
char32_t ToLower(char32_t c);
char32_t ToUpper(char32_t c);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_UNICODE_H_
