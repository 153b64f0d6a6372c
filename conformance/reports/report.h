// The results of a run of the suite, as plain data, and the forms in which they are written: text,
// JSON, JUnit and HTML. running/suite.h fills a report, judging/judge.h amends it, and `tenon
// conform` writes it.
#ifndef TENON_CONFORMANCE_REPORTS_REPORT_H_
#define TENON_CONFORMANCE_REPORTS_REPORT_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/running/introspection.h"

namespace tenon::conformance {

enum class Outcome : uint8_t {
  kPassed,
  kFailed,
  kCrashed,      // Or hung.
  kUnsupported,  // The device declined.
  kUnverified,   // There is no generator or no oracle, or the oracle's own kernels ran it.
  kWaived,
  kSkipped,  // It does not apply to this kind of device.
};

// Why a case is unsupported.
enum class Refusal : uint8_t {
  kNone,       // It has another outcome, or comes from a report that does not say.
  kDeclined,   // The device claims all of the graph's ops, and declined a node.
  kUnclaimed,  // The graph has an op or dtype that the device does not claim.
};

inline constexpr std::array<std::string_view, 3> kRefusalNames = {"", "declined", "unclaimed"};
inline constexpr std::array<std::string_view, 7> kOutcomeNames = {
    "passed", "failed", "crashed", "unsupported", "unverified", "waived", "skipped"};
inline constexpr std::array<std::string_view, 4> kRouteNames = {"", "native", "borrowed",
                                                                "decomposed"};

inline std::string NameOf(Outcome outcome) {
  return std::string(kOutcomeNames[static_cast<size_t>(outcome)]);
}
inline std::string NameOf(Route route) {
  return std::string(kRouteNames[static_cast<size_t>(route)]);
}

struct Result {
  std::string device;
  std::string id;
  std::string op;  // This and `dtype` place an op case in the matrix.
  std::string dtype;
  int64_t index = -1;  // Its place in the list that shards share. A finding on coverage has none.
  Outcome outcome = Outcome::kPassed;
  Route route = Route::kNone;
  Refusal refusal = Refusal::kNone;
  std::string message;
  std::string graph;       // The smallest one found that fails.
  std::string reproducer;  // A folder.
  std::string command;
  std::string waiver;  // The reason of the waiver that matches, even if the case passed.
  double seconds = 0;

  bool bad() const { return outcome == Outcome::kFailed || outcome == Outcome::kCrashed; }
  // The two ways to be unverified.
  bool only_borrowed() const { return outcome == Outcome::kUnverified && route != Route::kNone; }
  bool lacks_answer() const { return outcome == Outcome::kUnverified && route == Route::kNone; }
  // The device computed it, and the outputs were as expected.
  bool ran() const {
    return route != Route::kNone && (outcome == Outcome::kPassed || only_borrowed());
  }
};

struct DeviceRecord {
  std::string id;
  std::string description;
  std::vector<std::string> primitives;  // "Op dtype": what `--require primitives` asks of it.
  int64_t listed = 0;                   // How many cases all shards have together.
  std::vector<std::string> claims;      // The ops that it claims, if no filter leaves out a case.
};

struct Report {
  std::string tier;
  uint64_t seed = 0;
  std::vector<std::string> filters;
  std::vector<DeviceRecord> devices;
  std::vector<Result> results;
  std::vector<std::string> warnings;

  // Whether no case is missing, as they are from one shard.
  bool complete() const;
  bool passed() const;
};

struct Tally {
  std::array<int64_t, kOutcomeNames.size()> outcomes{};
  std::array<int64_t, kRouteNames.size()> routes{};  // Of the op cases that passed.
  int64_t only_borrowed = 0;                         // Of the unverified ones.
  int64_t total = 0;

  void Add(const Result& result);
  int64_t operator[](Outcome outcome) const { return outcomes[static_cast<size_t>(outcome)]; }
  int64_t operator[](Route route) const { return routes[static_cast<size_t>(route)]; }
  int64_t bad() const { return (*this)[Outcome::kFailed] + (*this)[Outcome::kCrashed]; }
  // "12 passed, 1 failed".
  std::string Text() const;
};

// Of one device, or with "" of all.
Tally TallyOf(const Report& report, const std::string& device = "");
// One device's op cases, by op and then dtype.
using Matrix = std::map<std::string, std::map<std::string, Tally>>;
Matrix MatrixOf(const Report& report, const std::string& device);

// A size from which a device declines the large cases of one thing, such as MatMul's depth.
struct Limit {
  std::string op;
  std::string dtype;
  std::string what;
  int64_t passes = 0;    // The largest size that its own kernel ran.
  int64_t declines = 0;  // The next that was tried.
  std::string reason;
};

std::vector<Limit> LimitsOf(const Report& report, const std::string& device);

// The message, and what helps to act on it.
std::string Details(const Result& result);

// Joins the reports of shards, or of different devices. Throws TN_INVALID if they do not fit.
Report Merge(const std::vector<Report>& reports);

std::string ToText(const Report& report);
std::string ToJson(const Report& report);
std::string ToJunit(const Report& report);
std::string ToHtml(const Report& report);

// Throws TN_INVALID, naming the file.
Report ReadReport(const std::string& path);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_REPORTS_REPORT_H_
