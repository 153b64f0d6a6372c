#include "conformance/reports/report.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>

#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr int kFailuresShown = 25;

std::string Indented(const std::string& text) {
  return "  " + support::ReplaceAll(text, "\n", "\n  ");
}

// Shows the cases that were shrunk, then the first of each other op.
std::string FailuresText(const Report& report) {
  std::vector<const Result*> failures;
  for (const Result& result : report.results) {
    if (result.bad()) failures.push_back(&result);
  }
  std::string text;
  std::set<std::string> groups;
  int64_t shown = 0;
  for (const Result* result : failures) {
    const std::string group = result->device + (result->op.empty() ? result->id : result->op);
    const bool repeats = !groups.insert(group).second && result->reproducer.empty();
    if (shown == kFailuresShown || (repeats && failures.size() > kFailuresShown / 5)) continue;
    text += (result->outcome == Outcome::kFailed ? "FAILED " : "CRASHED ") + result->id + " on " +
            result->device + "\n" + Indented(Details(*result)) + "\n\n";
    ++shown;
  }
  if (shown < std::ssize(failures)) {
    text += "... and " + std::to_string(failures.size() - shown) +
            " more, which --json, --junit and --html list.\n\n";
  }
  return text;
}

// Most are graphs with ops that the device never claimed, which would hide those that it declined.
std::string UnsupportedText(const Report& report, const DeviceRecord& device) {
  int64_t unclaimed = 0;
  int64_t declined = 0;
  for (const Result& result : report.results) {
    if (result.device != device.id) continue;
    declined += result.refusal == Refusal::kDeclined ? 1 : 0;
    unclaimed += result.refusal == Refusal::kUnclaimed ? 1 : 0;
  }
  if (unclaimed + declined == 0) return "";
  std::string models;
  for (const Result& result : report.results) {
    if (result.device == device.id && result.outcome == Outcome::kUnsupported &&
        result.id.starts_with("model/") && std::ranges::count(result.id, '/') == 1) {
      models +=
          "  " + result.id +
          " was not run whole: the device lacks a part of it. Try tenon compare with --device " +
          device.id + ",cpu\n";
    }
  }
  return "  unsupported: " + std::to_string(declined) + " declined, " + std::to_string(unclaimed) +
         " that need an op or dtype that it does not claim\n" + models;
}

// A line for each op, in the first dtype that has limits.
std::string LimitsText(const Report& report, const DeviceRecord& device) {
  std::map<std::string, std::string> dtypes;
  std::map<std::string, std::vector<std::string>> ops;
  for (const Limit& limit : LimitsOf(report, device.id)) {
    if (dtypes.emplace(limit.op, limit.dtype).first->second != limit.dtype) continue;
    ops[limit.op].push_back(limit.what + " " + std::to_string(limit.passes) + " (not " +
                            std::to_string(limit.declines) + ")");
  }
  std::string text;
  for (const auto& [op, limits] : ops) {
    text += "  limits of " + op + ": " + support::Join(limits, ", ") + "\n";
  }
  return text;
}

std::string DeviceText(const Report& report, const DeviceRecord& device) {
  const Tally tally = TallyOf(report, device.id);
  std::string text = device.id + ": " + tally.Text() + "\n";
  if (!device.description.empty()) text += "  " + device.description + "\n";
  std::vector<std::string> routes;
  for (const Route route : {Route::kNative, Route::kBorrowed, Route::kDecomposed}) {
    if (tally[route] > 0) routes.push_back(std::to_string(tally[route]) + " " + NameOf(route));
  }
  if (!routes.empty()) text += "  op cases passed: " + support::Join(routes, ", ") + "\n";
  if (tally.only_borrowed > 0) {
    text += "  unverified: " + std::to_string(tally.only_borrowed) +
            " in which borrowed kernels were compared with themselves\n";
  }
  text += UnsupportedText(report, device) + LimitsText(report, device);
  if (tally[Outcome::kCrashed] > 0) {
    text += "  a build with AddressSanitizer can show where a crash began: see plugins.md\n";
  }
  std::vector<std::string> failing;
  std::vector<std::string> unverified;
  for (const auto& [op, cells] : MatrixOf(report, device.id)) {
    int64_t bad = 0;
    int64_t unchecked = 0;
    for (const auto& [dtype, cell] : cells) {
      bad += cell.bad();
      unchecked += cell[Outcome::kUnverified] - cell.only_borrowed;
    }
    if (bad > 0) failing.push_back(op + " (" + std::to_string(bad) + ")");
    if (unchecked > 0) unverified.push_back(op);
  }
  if (!failing.empty()) text += "  failing ops: " + support::Join(failing, ", ") + "\n";
  if (!unverified.empty()) text += "  unverified ops: " + support::Join(unverified, ", ") + "\n";
  return text;
}

}  // namespace

bool Report::complete() const {
  int64_t missing = 0;
  for (const DeviceRecord& device : devices) missing += device.listed;
  for (const Result& result : results) missing -= result.index >= 0 ? 1 : 0;
  return missing == 0;
}

bool Report::passed() const { return TallyOf(*this).bad() == 0; }

void Tally::Add(const Result& result) {
  ++total;
  only_borrowed += result.only_borrowed() ? 1 : 0;
  ++outcomes[static_cast<size_t>(result.outcome)];
  if (result.outcome == Outcome::kPassed && !result.op.empty()) {
    ++routes[static_cast<size_t>(result.route)];
  }
}

std::string Tally::Text() const {
  std::vector<std::string> counts;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (i > 0 && outcomes[i] == 0) continue;
    counts.push_back(std::to_string(outcomes[i]) + " " + std::string(kOutcomeNames[i]));
  }
  return support::Join(counts, ", ");
}

Tally TallyOf(const Report& report, const std::string& device) {
  Tally tally;
  for (const Result& result : report.results) {
    if (device.empty() || result.device == device) tally.Add(result);
  }
  return tally;
}

Matrix MatrixOf(const Report& report, const std::string& device) {
  Matrix matrix;
  for (const Result& result : report.results) {
    if (result.device == device && !result.op.empty()) matrix[result.op][result.dtype].Add(result);
  }
  return matrix;
}

std::vector<Limit> LimitsOf(const Report& report, const std::string& device) {
  // The cases op/OP/DTYPE/large/WHAT/SIZE of one thing follow each other, from small to large.
  std::vector<Limit> limits;
  for (const Result& result : report.results) {
    if (result.device != device || result.op.empty()) continue;
    const std::vector<std::string> parts = support::Split(result.id, '/');
    if (parts.size() != 6 || parts[3] != "large") continue;
    if (limits.empty() || std::tie(limits.back().op, limits.back().dtype, limits.back().what) !=
                              std::tie(result.op, result.dtype, parts[4])) {
      limits.push_back({result.op, result.dtype, parts[4]});
    }
    Limit& limit = limits.back();
    const int64_t size = std::strtoll(parts[5].c_str(), nullptr, 10);
    if (result.ran() && result.route == Route::kNative) {
      limit.passes = size;
      limit.declines = 0;
    } else if (limit.declines == 0 && (result.ran() || result.outcome == Outcome::kUnsupported)) {
      limit.declines = size;
      limit.reason = result.ran() ? "it is then " + NameOf(result.route) : result.message;
    }
  }
  // Where no size passed, it may be the form of the node that the device declines.
  std::erase_if(limits,
                [](const Limit& limit) { return limit.passes == 0 || limit.declines == 0; });
  return limits;
}

std::string Details(const Result& result) {
  std::string text = result.message;
  if (!result.graph.empty()) text += "\ngraph: " + result.graph;
  if (!result.reproducer.empty()) text += "\nreproducer: " + result.reproducer;
  if (!result.command.empty()) text += "\nrerun: " + result.command;
  if (!result.waiver.empty()) text += "\nwaiver: " + result.waiver;
  return text;
}

Report Merge(const std::vector<Report>& reports) {
  Report merged{reports.at(0).tier, reports[0].seed, reports[0].filters};
  std::map<std::string, std::map<int64_t, const Result*>> results;
  for (const Report& report : reports) {
    if (report.tier != merged.tier || report.seed != merged.seed ||
        report.filters != merged.filters) {
      throw Error(TN_INVALID, "the reports differ in their tier, seed or filters");
    }
    for (const DeviceRecord& device : report.devices) {
      const auto known = std::find_if(merged.devices.begin(), merged.devices.end(),
                                      [&](const auto& other) { return other.id == device.id; });
      if (known == merged.devices.end()) {
        merged.devices.push_back(device);
      } else if (known->listed != device.listed) {
        throw Error(TN_INVALID, "the reports have different lists of cases for " + device.id);
      }
    }
    for (const Result& result : report.results) {
      if (result.index >= 0 && !results[result.device].emplace(result.index, &result).second) {
        throw Error(TN_INVALID, result.id + " on " + result.device + " is in two of the reports");
      }
    }
  }
  for (const DeviceRecord& device : merged.devices) {
    const auto& found = results[device.id];
    if (std::ssize(found) != device.listed) {
      throw Error(TN_INVALID, "a shard is missing: the reports have " +
                                  std::to_string(found.size()) + " of the " +
                                  std::to_string(device.listed) + " cases of " + device.id);
    }
    for (const auto& [index, result] : found) merged.results.push_back(*result);
  }
  return merged;
}

std::string ToText(const Report& report) {
  std::string text = FailuresText(report);
  for (const DeviceRecord& device : report.devices) text += DeviceText(report, device);
  for (const std::string& warning : report.warnings) text += "warning: " + warning + "\n";
  text += report.passed() ? "PASS" : "FAIL";
  text += " (" + report.tier + " tier" + (report.filters.empty() ? "" : ", filtered") +
          (report.complete() ? "" : ", some of its cases") + ")\n";
  // A plugin's text must not drive the terminal.
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' ' && c != '\n'; }, '?');
  return text;
}

std::string ToJunit(const Report& report) {
  const auto counts = [](const Tally& tally) {
    return "tests=\"" + std::to_string(tally.total) + "\" failures=\"" +
           std::to_string(tally[Outcome::kFailed]) + "\" errors=\"" +
           std::to_string(tally[Outcome::kCrashed]) + "\"";
  };
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  xml += "<testsuites name=\"tenon conform\" " + counts(TallyOf(report)) + ">\n";
  for (const DeviceRecord& device : report.devices) {
    const Tally tally = TallyOf(report, device.id);
    const std::string name = support::EscapeMarkup(device.id);
    xml += "<testsuite name=\"" + name + "\" " + counts(tally) + " skipped=\"" +
           std::to_string(tally.total - tally.bad() - tally[Outcome::kPassed]) + "\">\n";
    for (const Result& result : report.results) {
      if (result.device != device.id) continue;
      xml += "<testcase classname=\"" + name + "\" name=\"" + support::EscapeMarkup(result.id) +
             "\" time=\"" + std::to_string(result.seconds) + "\">";
      if (result.outcome != Outcome::kPassed) {
        const std::string tag = result.outcome == Outcome::kFailed    ? "failure"
                                : result.outcome == Outcome::kCrashed ? "error"
                                                                      : "skipped";
        xml += "<" + tag + " message=\"" + NameOf(result.outcome) + ": " +
               support::EscapeMarkup(result.message) + "\">" +
               (result.bad() ? support::EscapeMarkup(Details(result)) : "") + "</" + tag + ">";
      }
      xml += "</testcase>\n";
    }
    xml += "</testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace tenon::conformance
