// Judges a report as a whole, after its cases have run or its shards were merged: whether it covers
// what --require and --baseline ask for, and which failures a waiver excuses.
#ifndef TENON_CONFORMANCE_JUDGING_JUDGE_H_
#define TENON_CONFORMANCE_JUDGING_JUDGE_H_

#include <optional>
#include <string>
#include <vector>

#include "conformance/judging/waivers.h"
#include "conformance/reports/report.h"
#include "conformance/running/settings.h"

namespace tenon::conformance {

class Judge {
 public:
  // Reads the files at once, so that a wrong one is refused before any case runs.
  explicit Judge(const Requirements& requirements);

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

#endif  // TENON_CONFORMANCE_JUDGING_JUDGE_H_
