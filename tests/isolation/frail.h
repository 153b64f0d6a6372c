// What the plugin `frail` does when the first element of its input has one of these values.
#ifndef TENON_TESTS_ISOLATION_FRAIL_H_
#define TENON_TESTS_ISOLATION_FRAIL_H_

namespace tenon::testing {

inline constexpr float kAbort = -101;
inline constexpr float kTrap = -102;
inline constexpr float kExit = -103;
inline constexpr float kHang = -104;
inline constexpr float kLoseDevice = -105;
inline constexpr float kRefuse = -106;
// Writes nonsense to every socket of its process.
inline constexpr float kBabble = -107;
// Logs from a thread of its own, reports progress, and then computes.
inline constexpr float kChatter = -108;

}  // namespace tenon::testing

#endif  // TENON_TESTS_ISOLATION_FRAIL_H_
