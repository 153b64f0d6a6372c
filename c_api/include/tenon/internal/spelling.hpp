// Finds the name that a misspelt one was meant to be. Not part of the API.
#ifndef TENON_INTERNAL_SPELLING_HPP_
#define TENON_INTERNAL_SPELLING_HPP_

#include <algorithm>
#include <cctype>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::internal {

// Case counts for nothing.
inline size_t EditDistance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (lower(letter) == lower(b[j]) ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replace, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

// The one of `known` for which `word` is most likely a slip, or null if none is near.
inline const std::string* NearestName(std::string_view word, std::span<const std::string> known) {
  const std::string* best = nullptr;
  size_t least = word.size() < 4 ? 2 : 3;
  for (const std::string& name : known) {
    const size_t distance =
        word.size() > 3 && name.starts_with(word) ? 1 : EditDistance(word, name);
    if (distance < least) {
      least = distance;
      best = &name;
    }
  }
  return best;
}

}  // namespace tenon::internal

#endif  // TENON_INTERNAL_SPELLING_HPP_
