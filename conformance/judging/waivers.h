// Reads the file of --waivers, in which a vendor lists known failures. judge.h applies them.
#ifndef TENON_CONFORMANCE_JUDGING_WAIVERS_H_
#define TENON_CONFORMANCE_JUDGING_WAIVERS_H_

#include <string>
#include <vector>

namespace tenon::conformance {

struct Waiver {
  std::string cases;   // An id, its first parts, or a shell pattern.
  std::string device;  // A shell pattern for devices or plugins.
  std::string reason;
  std::string place;  // "waivers.json: line 3"
};

// Throws TN_INVALID, with the file and the line.
std::vector<Waiver> ReadWaivers(const std::string& path);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGING_WAIVERS_H_
