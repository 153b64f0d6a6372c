// A fast 128-bit hash that is the same in every process. It guards against accidents, not
// adversaries.
#ifndef TENON_CORE_BASE_DIGEST_H_
#define TENON_CORE_BASE_DIGEST_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::core {

class Digest {
 public:
  // The bounds of the pieces count: "ab", "c" differs from "a", "bc".
  Digest& Add(std::string_view bytes);
  // 32 digits.
  std::string Hex() const;

 private:
  void Absorb(uint64_t a, uint64_t b);

  std::array<uint64_t, 2> state_ = {0x243f6a8885a308d3, 0x13198a2e03707344};
};

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_DIGEST_H_
