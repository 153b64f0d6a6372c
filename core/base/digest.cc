#include "core/base/digest.h"

#include <algorithm>
#include <cstring>

namespace tenon::core {
namespace {

uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 32)) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 29)) * 0xd6e8feb86659fd93;
  return x ^ (x >> 32);
}

}  // namespace

// Each step can be undone, so two inputs that differ in one block never meet.
void Digest::Absorb(uint64_t a, uint64_t b) {
  const uint64_t left = Scramble(state_[0] ^ a);
  const uint64_t right = Scramble(state_[1] ^ b);
  state_ = {left + right, left + 2 * right};
}

Digest& Digest::Add(std::string_view bytes) {
  Absorb(bytes.size(), 1);
  while (!bytes.empty()) {
    std::array<uint64_t, 2> block{};
    const size_t length = std::min(bytes.size(), sizeof block);
    std::memcpy(block.data(), bytes.data(), length == sizeof block ? sizeof block : length);
    Absorb(block[0], block[1]);
    bytes.remove_prefix(length);
  }
  return *this;
}

std::string Digest::Hex() const {
  Digest last = *this;
  last.Absorb(0, 2);
  std::string hex;
  for (const uint64_t word : last.state_) {
    for (int shift = 60; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
  }
  return hex;
}

}  // namespace tenon::core
