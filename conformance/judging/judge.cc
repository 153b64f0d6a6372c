#include "conformance/judging/judge.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

// "Op" and "Op dtype" for all that the device itself ran and got right.
std::set<std::string> Covered(const Report& report, const std::string& device) {
  std::set<std::string> covered;
  for (const Result& result : report.results) {
    if (result.device != device || result.op.empty() || !result.ran()) continue;
    covered.insert({result.op, result.op + " " + result.dtype});
  }
  return covered;
}

std::vector<std::string> ReadRequired(const std::string& path) {
  std::vector<std::string> required;
  std::istringstream lines(support::ReadTypedText(path));
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const auto words =
        support::SplitTrimmed(support::ReplaceAll(line.substr(0, line.find('#')), "\t", " "), ' ');
    if (words.size() == 1) required.push_back(words[0]);
    for (size_t i = 1; i < words.size(); ++i) {
      if (DTypeFromName(words[i]) == 0) {
        throw Error(TN_INVALID, path + ": line " + std::to_string(number) + ": \"" + words[i] +
                                    "\" is not a dtype; a line is an op and then its dtypes");
      }
      required.push_back(words[0] + " " + words[i]);
    }
  }
  if (required.empty()) throw Error(TN_INVALID, path + " lists no op, so it would require nothing");
  return required;
}

// The claimed ops that the device never ran, each with a case that it declined.
std::map<std::string, const Result*> NeverRun(const Report& report, const DeviceRecord& device) {
  std::map<std::string, const Result*> declined;
  std::set<std::string> tried;
  for (const Result& result : report.results) {
    if (result.device != device.id) continue;
    const bool own = result.ran() && result.route != Route::kDecomposed;
    if (own || result.bad() || result.outcome == Outcome::kWaived) {
      tried.insert(result.op);
    } else if (result.ran() || result.outcome == Outcome::kUnsupported) {
      declined.emplace(result.op, &result);
    }
    // A device may have an op only as part of a fusion: graph/pair/FIRST-SECOND.
    if (own && result.id.starts_with("graph/pair/")) {
      for (const std::string& op : support::Split(support::Split(result.id, '/')[2], '-')) {
        tried.insert(op);
      }
    }
    // Or only as part of a quantised group: graph/qdq/OP/DTYPE/NAME.
    if (own && result.id.starts_with("graph/qdq/")) {
      const std::vector<std::string> parts = support::Split(result.id, '/');
      tried.insert({"QuantizeLinear", "DequantizeLinear", parts[2]});
      if (parts.back().starts_with("relu")) tried.insert("Relu");
      if (parts.back().starts_with("clip")) tried.insert("Clip");
    }
  }
  std::erase_if(declined, [&](const auto& entry) {
    return tried.contains(entry.first) ||
           std::ranges::find(device.claims, entry.first) == device.claims.end();
  });
  return declined;
}

// The baseline's device of that id, or else its only one.
std::string Counterpart(const Report& baseline, const std::string& device) {
  return baseline.devices.size() == 1 ? baseline.devices[0].id : device;
}

}  // namespace

Judge::Judge(const Requirements& requirements) {
  if (!requirements.waivers.empty()) waivers_ = ReadWaivers(requirements.waivers);
  if (!requirements.baseline.empty()) baseline_ = ReadReport(requirements.baseline);
  for (const std::string& source : requirements.require) {
    if (source == "primitives") {
      primitives_ = true;
    } else {
      for (std::string& entry : ReadRequired(source)) required_.push_back(std::move(entry));
    }
  }
}

void Judge::CheckCoverage(Report& report, const DeviceRecord& device) const {
  std::map<std::string, std::string> findings;
  std::set<std::string> declined;
  bool computed = false;
  for (const Result& result : report.results) {
    if (result.device != device.id) continue;
    computed |= result.ran();
    if (result.outcome == Outcome::kUnsupported) declined.insert(result.id);
  }
  const Tally tally = TallyOf(report, device.id);
  if (tally.bad() + tally[Outcome::kWaived] == 0) {
    if (!computed && (report.filters.empty() || !declined.empty())) {
      findings["any"] =
          "the device ran no graph: it claims nothing, or declines all that it claims";
    } else if (!computed && tally[Outcome::kPassed] == 0) {
      findings["any"] =
          "no case ran. An op has cases only if it is claimed, and the case "
          "contract/handshake/claims finds a claim that is misspelt";
    }
  }

  for (const auto& [op, example] : NeverRun(report, device)) {
    findings["declined/" + op] =
        op +
        " is claimed, but the device declined every case of it, so nothing tests its kernel\n" +
        example->id + ": " + (example->ran() ? "it was decomposed" : example->message);
  }

  const std::set<std::string> covered = Covered(report, device.id);
  const auto demand = [&](const std::string& kind, const std::string& entry, const char* why) {
    if (covered.contains(entry)) return;
    findings[kind + "/" + support::ReplaceAll(entry, " ", "/")] =
        entry + why + ", and no case of it passed";
  };
  for (const std::string& entry : required_) demand("required", entry, " is required");
  if (primitives_) {
    for (const std::string& entry : device.primitives) demand("required", entry, " is a primitive");
  }
  if (baseline_) {
    const std::string old = Counterpart(*baseline_, device.id);
    if (TallyOf(*baseline_, old).total == 0)
      findings["baseline"] = "the baseline lacks this device";
    for (const std::string& entry : Covered(*baseline_, old)) {
      if (entry.find(' ') != std::string::npos) demand("lost", entry, " passed in the baseline");
    }
    for (const Result& result : baseline_->results) {
      if (baseline_->seed == report.seed && result.device == old && result.ran() &&
          declined.contains(result.id)) {
        findings["lost/" + result.id] = "this case passed in the baseline, and is now declined";
      }
    }
  }
  for (const auto& [id, message] : findings) {
    report.results.push_back({.device = device.id,
                              .id = "coverage/" + id,
                              .outcome = Outcome::kFailed,
                              .message = message});
  }
}

void Judge::ApplyWaivers(Report& report) const {
  for (const Waiver& waiver : waivers_) {
    bool is_for_a_device = false;
    int64_t matched = 0;
    int64_t passed = 0;
    int64_t excused = 0;
    for (Result& result : report.results) {
      const std::string plugin = result.device.substr(0, result.device.find(':'));
      if (!support::Matches(waiver.device, result.device) &&
          !support::Matches(waiver.device, plugin))
        continue;
      is_for_a_device = true;
      if (!support::Matches(waiver.cases, result.id) &&
          !support::Matches(waiver.cases + "/*", result.id))
        continue;
      ++matched;
      result.waiver = waiver.reason;
      if (result.bad()) result.outcome = Outcome::kWaived;
      excused += result.outcome == Outcome::kWaived ? 1 : 0;
      passed += result.outcome == Outcome::kPassed ? 1 : 0;
    }
    if (matched == 0 && is_for_a_device && report.complete() && report.filters.empty()) {
      report.warnings.push_back(waiver.place + ": the waiver for " + waiver.cases +
                                " covers no case");
    }
    if (passed == 0) continue;
    report.warnings.push_back(waiver.place + ": the waiver for " + waiver.cases + " covers " +
                              std::to_string(passed) +
                              " that passed: " + (excused == 0 ? "remove it" : "narrow it"));
  }
}

void Judge::Apply(Report& report) const {
  if (report.complete()) {
    for (const DeviceRecord& device : report.devices) CheckCoverage(report, device);
  } else if (primitives_ || !required_.empty() || baseline_) {
    report.warnings.emplace_back(
        "only all cases together show coverage: with shards, ask for it with --merge");
  }
  ApplyWaivers(report);
}

}  // namespace tenon::conformance
