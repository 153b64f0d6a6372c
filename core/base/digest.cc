#include "core/base/digest.h"

// Compiled in, so that libtenon neither needs libxxhash nor binds to an application's copy.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"

namespace tenon::core {
namespace {

std::string ToHex(uint64_t high, uint64_t low) {
  return absl::StrCat(absl::Hex(high, absl::kZeroPad16), absl::Hex(low, absl::kZeroPad16));
}

}  // namespace

// Each piece is hashed alone and then chained, which keeps its bounds and needs no large state.
Digest& Digest::Add(std::string_view bytes) {
  const XXH128_hash_t piece = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<uint64_t, 4> link = {state_[0], state_[1], piece.high64, piece.low64};
  const XXH128_hash_t chained = XXH3_128bits(link.data(), sizeof link);
  state_ = {chained.high64, chained.low64};
  return *this;
}

std::string Digest::Hex() const { return ToHex(state_[0], state_[1]); }

std::string Checksum(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return ToHex(hash.high64, hash.low64);
}

}  // namespace tenon::core
