// The stored format of reports.
#include <cmath>
#include <nlohmann/json.hpp>

#include "conformance/reports/report.h"
#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

constexpr auto kTextFields = std::to_array<std::pair<const char*, std::string Result::*>>({
    {"device", &Result::device},
    {"id", &Result::id},
    {"op", &Result::op},
    {"dtype", &Result::dtype},
    {"message", &Result::message},
    {"graph", &Result::graph},
    {"reproducer", &Result::reproducer},
    {"command", &Result::command},
    {"waiver", &Result::waiver},
});

// A plugin's text may be any bytes.
std::string Dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json Summary(const Tally& tally) {
  json summary = {{"total", tally.total}};
  for (size_t i = 0; i < kOutcomeNames.size(); ++i) {
    summary[std::string(kOutcomeNames[i])] = tally.outcomes[i];
  }
  for (size_t i = 1; i < kRouteNames.size(); ++i) {
    summary[std::string(kRouteNames[i])] = tally.routes[i];
  }
  return summary;
}

json ResultJson(const Result& result) {
  json object = {{"outcome", NameOf(result.outcome)},
                 {"index", result.index},
                 {"seconds", std::round(result.seconds * 1e4) / 1e4}};
  if (result.route != Route::kNone) object["route"] = NameOf(result.route);
  if (result.refusal != Refusal::kNone) {
    object["refusal"] = kRefusalNames[static_cast<size_t>(result.refusal)];
  }
  for (const auto& [key, field] : kTextFields) {
    if (!(result.*field).empty()) object[key] = result.*field;
  }
  return object;
}

template <typename Enum, typename Names>
Enum FromName(const Names& names, const std::string& name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("\"" + name + "\" is not known");
  return static_cast<Enum>(found - names.begin());
}

// Calls `read` with the file's object, and names the file in any error.
void ReadDocument(const std::string& path, const std::function<void(const json&)>& read) {
  const std::string text = support::ReadFile(path);
  const std::string not_a_report = path + " is not a conformance report: ";
  try {
    const json document = json::parse(text);
    if (document.at("version") != kVersion) {
      throw std::invalid_argument("it has version " + document.at("version").dump() +
                                  ", and this Tenon reads \"version\": 1");
    }
    read(document);
  } catch (const json::exception& error) {
    // The library's text starts with its own name for the error, in brackets.
    const std::string cause = error.what();
    throw Error(TN_INVALID, not_a_report + cause.substr(cause.find(']') + 2));
  } catch (const std::invalid_argument& error) {
    throw Error(TN_INVALID, not_a_report + error.what());
  }
}

}  // namespace

std::string ToJson(const Report& report) {
  json devices = json::array();
  for (const DeviceRecord& device : report.devices) {
    json limits = json::array();
    for (const Limit& limit : LimitsOf(report, device.id)) {
      limits.push_back({{"op", limit.op},
                        {"dtype", limit.dtype},
                        {"what", limit.what},
                        {"passes", limit.passes},
                        {"declines", limit.declines},
                        {"reason", limit.reason}});
    }
    devices.push_back({{"id", device.id},
                       {"description", device.description},
                       {"primitives", device.primitives},
                       {"claims", device.claims},
                       {"limits", limits},
                       {"listed", device.listed},
                       {"summary", Summary(TallyOf(report, device.id))}});
  }
  std::string text = Dump({{"version", kVersion},
                           {"tenon", tn_version()},
                           {"tier", report.tier},
                           {"seed", report.seed},
                           {"filters", report.filters},
                           {"complete", report.complete()},
                           {"passed", report.passed()},
                           {"summary", Summary(TallyOf(report))},
                           {"warnings", report.warnings},
                           {"devices", devices}});
  // One case a line, for grep and diff.
  text.back() = ',';
  std::vector<std::string> lines;
  for (const Result& result : report.results) lines.push_back(Dump(ResultJson(result)));
  return text + "\n\"cases\":[\n" + support::Join(lines, ",\n") + "\n]}\n";
}

Report ReadReport(const std::string& path) {
  Report report;
  ReadDocument(path, [&](const json& document) {
    document.at("tier").get_to(report.tier);
    document.at("seed").get_to(report.seed);
    document.at("filters").get_to(report.filters);
    for (const json& object : document.at("devices")) {
      report.devices.push_back({object.at("id"), object.at("description"),
                                object.at("primitives").get<std::vector<std::string>>(),
                                object.at("listed"),
                                object.value("claims", std::vector<std::string>())});
    }
    for (const json& object : document.at("cases")) {
      Result& result = report.results.emplace_back();
      for (const auto& [key, field] : kTextFields) result.*field = object.value(key, "");
      result.index = object.at("index");
      result.seconds = object.at("seconds");
      result.outcome = FromName<Outcome>(kOutcomeNames, object.at("outcome"));
      result.route = FromName<Route>(kRouteNames, object.value("route", ""));
      result.refusal = FromName<Refusal>(kRefusalNames, object.value("refusal", ""));
    }
  });
  return report;
}

}  // namespace tenon::conformance
