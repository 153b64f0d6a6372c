// The block formats of GGUF that ONNX's DequantizePacked reads: their sizes and codebooks. The
// core's decomposition and the reference kernel share these facts, and each decodes by itself.
#ifndef TENON_SUPPORT_GGUF_FORMATS_H_
#define TENON_SUPPORT_GGUF_FORMATS_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::support {

struct GgufFormat {
  std::string_view name;
  int64_t elements;  // In a block.
  int64_t bytes;     // Of a block.
  // The few values that the codebook is made of, and the codebook itself, row after row, with a
  // hexadecimal digit for each entry that says which of those values it is.
  int8_t levels[16] = {};
  std::string_view digits = {};

  // Empty if the format has none.
  std::vector<int32_t> Codebook() const {
    std::vector<int32_t> entries;
    entries.reserve(digits.size());
    for (const char digit : digits) {
      entries.push_back(levels[digit <= '9' ? digit - '0' : digit - 'a' + 10]);
    }
    return entries;
  }
};

inline constexpr GgufFormat kGgufFormats[] = {
#include "support/gguf_formats.inc"
};

// `name` is one that DequantizePacked takes, such as "gguf:q4_0".
inline const GgufFormat& FindGgufFormat(std::string_view name) {
  return *std::ranges::find(kGgufFormats, name, &GgufFormat::name);
}

}  // namespace tenon::support

#endif  // TENON_SUPPORT_GGUF_FORMATS_H_
