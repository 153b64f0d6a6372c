// The sizes that the core accepts, for every layer that reads outside input. Past these, input is
// refused with an error that names the limit.
#ifndef TENON_CORE_BASE_LIMITS_H_
#define TENON_CORE_BASE_LIMITS_H_

#include <cstdint>

namespace tenon::core {

inline constexpr int kMaxRank = 32;
inline constexpr int kMaxNesting = 24;
inline constexpr int64_t kMaxNodes = 2'000'000;
// Small enough that sizes in bits, and sums of many sizes, cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_LIMITS_H_
