// A fast 128-bit hash (xxHash's XXH3) that is the same in every process. The compile cache names
// and checks its entries with it. It guards against accidents, not adversaries.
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
  std::array<uint64_t, 2> state_{};
};

// XXH3's 128 bits for these bytes alone, as `xxhsum -H2` prints them.
std::string Checksum(std::string_view bytes);

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_DIGEST_H_
