// The verdict on a report as a whole: coverage, and waivers.
#ifndef TENON_CONFORMANCE_JUDGE_H_
#define TENON_CONFORMANCE_JUDGE_H_

#include <optional>
#include <string>
#include <vector>

#include "conformance/report.h"
#include "conformance/settings.h"
#include "conformance/waivers.h"

namespace tenon::conformance {

class Judge {
 public:
  // Reads the files at once, so that a wrong one is refused before any case runs.
  explicit Judge(const Demands& demands);

  // Adds a failed "coverage/..." result for each thing that is missing, if the report is complete,
  // and then applies the waivers.
  void Apply(Report& report) const;

 private:
  void CheckCoverage(Report& report, const DeviceRecord& device) const;
  void ApplyWaivers(Report& report) const;

  std::vector<Waiver> waivers_;
  bool primitives_ = false;
  std::vector<std::string> required_;  // "Op" or "Op dtype".
  std::optional<Report> baseline_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGE_H_
