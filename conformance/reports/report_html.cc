// One self-contained page, with no script: totals, failures and the op x dtype matrix.
#include <set>

#include "conformance/reports/report.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr int64_t kMostListed = 500;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tenon conformance</title><style>
:root { color-scheme: light dark; --line: #8884 }
body { font: 14px/1.45 system-ui, sans-serif; margin: 1.5em 2em }
h1 { font-size: 1.5em; margin: 0 } h2 { font-size: 1.15em; margin: 1.2em 0 .4em }
p { margin: .4em 0 } small { opacity: .7 }
table { border-collapse: collapse }
th, td { border: 1px solid var(--line); padding: 1px 8px; text-align: center; white-space: nowrap }
th:first-child { text-align: left } th[scope=row] { font-weight: 500 }
thead { position: sticky; top: 0; background: Canvas }
.edge { border-left: 2px solid #888 }
span { padding: 1px 8px; border-radius: 3px } a { color: inherit }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .3em 0 .6em 1em; font-size: 12px }
summary { cursor: pointer }
.native, .passed { background: #b5e3bf; color: #10381a }
.borrowed { background: #bcd9f5; color: #10304d }
.decomposed { background: #ddd3f3; color: #33235c }
.failed, .crashed { background: #c62f2f; color: #fff }
.waived, .unverified { background: #f7dd9b; color: #4d3800 }
.unsupported { background: #8883 }
</style></head><body>
)";

std::string Tag(const std::string& name, const std::string& attributes, const std::string& inner) {
  return "<" + name + (attributes.empty() ? "" : " ") + attributes + ">" + inner + "</" + name +
         ">";
}

std::string Badge(const std::string& kind, const std::string& text) {
  return Tag("span", "class=\"" + kind + "\"", text);
}

std::string Totals(const Report& report) {
  std::string head = Tag("th", "", "Device");
  for (const std::string_view name : kOutcomeNames) head += Tag("th", "", std::string(name));
  std::string rows = Tag("tr", "", head);
  for (const DeviceRecord& device : report.devices) {
    const Tally tally = TallyOf(report, device.id);
    std::string row = Tag("th", "scope=\"row\"",
                          support::EscapeMarkup(device.id) + " " +
                              Tag("small", "", support::EscapeMarkup(device.description)));
    for (size_t i = 0; i < kOutcomeNames.size(); ++i) {
      const std::string kind(tally.outcomes[i] > 0 ? kOutcomeNames[i] : "none");
      row += Tag("td", "class=\"" + kind + "\"", std::to_string(tally.outcomes[i]));
    }
    rows += Tag("tr", "", row) + "\n";
  }
  return Tag("table", "", rows);
}

using Anchors = std::map<std::string, std::string>;

std::string CellKey(const std::string& device, const std::string& op, const std::string& dtype) {
  return device + "\n" + op + "\n" + dtype;
}

// Lists the results with these outcomes, and notes the first of each cell in `anchors`.
std::string Listing(const Report& report, const std::string& title, const std::set<Outcome>& wanted,
                    Anchors& anchors) {
  std::string html;
  int64_t count = 0;
  for (size_t i = 0; i < report.results.size(); ++i) {
    const Result& result = report.results[i];
    if (!wanted.contains(result.outcome) || result.only_borrowed()) continue;
    const std::string id = "case" + std::to_string(i);
    const bool first = anchors.emplace(CellKey(result.device, result.op, result.dtype), id).second;
    if (++count > kMostListed && !first) continue;
    const std::string summary = Badge(NameOf(result.outcome), NameOf(result.outcome)) + " " +
                                support::EscapeMarkup(result.id) + " on " +
                                support::EscapeMarkup(result.device);
    html += Tag("details", count == 1 && result.bad() ? "open" : "",
                Tag("summary", "", summary) +
                    Tag("pre", "id=\"" + id + "\"", support::EscapeMarkup(Details(result)))) +
            "\n";
  }
  if (count > kMostListed) html += Tag("p", "", "The JSON report has the rest.");
  return count == 0 ? "" : Tag("h2", "", title + " (" + std::to_string(count) + ")") + html;
}

std::string CellKind(const Tally& tally) {
  if (tally.bad() > 0) return "failed";
  if (tally[Outcome::kWaived] > 0) return "waived";
  for (const Route route : {Route::kNative, Route::kBorrowed, Route::kDecomposed}) {
    if (tally[route] > 0) return NameOf(route);
  }
  if (tally.only_borrowed > 0) return "borrowed";
  return tally[Outcome::kUnverified] > 0 ? "unverified" : "unsupported";
}

std::string Cell(const Tally& tally, const std::string& anchor, const std::string& edge) {
  if (tally.total == 0) return Tag("td", "class=\"" + edge + "\"", "");
  const std::string kind = CellKind(tally);
  std::string text = std::to_string(tally[Outcome::kPassed]);
  if (tally[Outcome::kPassed] < tally.total) text += "/" + std::to_string(tally.total);
  if (tally.bad() > 0) text = "&#10007; " + text;
  if (!anchor.empty()) text = Tag("a", "href=\"#" + anchor + "\"", text);
  return Tag("td",
             "class=\"" + kind + " " + edge + "\" title=\"" + kind + ": " + tally.Text() + "\"",
             text);
}

// The dtypes that the matrix has, the usual ones first.
std::vector<std::string> Columns(const Matrix& matrix) {
  std::set<std::string> present;
  for (const auto& [op, cells] : matrix) {
    for (const auto& [dtype, tally] : cells) present.insert(dtype);
  }
  std::vector<std::string> columns;
  for (const std::string& dtype :
       support::SplitTrimmed("f32 f16 bf16 f64 i64 i32 i16 i8 u64 u32 u16 u8 bool string", ' ')) {
    if (present.erase(dtype) > 0) columns.push_back(dtype);
  }
  columns.insert(columns.end(), present.begin(), present.end());
  return columns;
}

std::string MatrixTable(const Report& report, Anchors& anchors) {
  std::vector<Matrix> matrices;
  std::map<std::string, std::string> rows;
  for (const DeviceRecord& device : report.devices) {
    for (const auto& [op, cells] : matrices.emplace_back(MatrixOf(report, device.id))) {
      rows[op] = Tag("th", "scope=\"row\"", support::EscapeMarkup(op));
    }
  }
  if (rows.empty()) return "";
  std::string devices = Tag("th", "rowspan=\"2\"", "Op");
  std::string dtypes;
  for (size_t i = 0; i < matrices.size(); ++i) {
    const std::string& device = report.devices[i].id;
    const std::vector<std::string> columns = Columns(matrices[i]);
    if (columns.empty()) continue;
    devices += Tag("th", "class=\"edge\" colspan=\"" + std::to_string(columns.size()) + "\"",
                   support::EscapeMarkup(device));
    for (const std::string& dtype : columns) {
      const std::string edge = dtype == columns[0] ? "edge" : "";
      dtypes += Tag("th", "class=\"" + edge + "\"", support::EscapeMarkup(dtype));
      for (auto& [op, row] : rows) {
        row += Cell(matrices[i][op][dtype], anchors[CellKey(device, op, dtype)], edge);
      }
    }
  }
  std::string body;
  for (const auto& [op, row] : rows) body += Tag("tr", "", row) + "\n";
  std::string legend = "Cases passed, of those run: ";
  for (const std::string& kind : support::SplitTrimmed(
           "native borrowed decomposed failed waived unverified unsupported", ' ')) {
    legend += Badge(kind, kind) + " ";
  }
  return Tag("h2", "", "Ops") + Tag("p", "", legend) +
         Tag("table", "",
             Tag("thead", "", Tag("tr", "", devices) + Tag("tr", "", dtypes)) +
                 Tag("tbody", "", body));
}

std::string LimitsTable(const Report& report) {
  const auto row = [](const std::string& tag, const std::vector<std::string>& cells) {
    std::string html;
    for (const std::string& cell : cells) html += Tag(tag, "", support::EscapeMarkup(cell));
    return Tag("tr", "", html) + "\n";
  };
  std::string rows;
  for (const DeviceRecord& device : report.devices) {
    for (const Limit& limit : LimitsOf(report, device.id)) {
      rows += row("td", {device.id, limit.op, limit.dtype, limit.what, std::to_string(limit.passes),
                         std::to_string(limit.declines), limit.reason});
    }
  }
  if (rows.empty()) return "";
  return Tag("h2", "", "Limits") +
         Tag("table", "",
             row("th", {"Device", "Op", "Dtype", "Size of", "Passes", "Declines", "Reason"}) +
                 rows);
}

}  // namespace

std::string ToHtml(const Report& report) {
  std::string html(kHead);
  html += Tag(
      "h1", "",
      "Tenon conformance " + (report.passed() ? Badge("passed", "PASS") : Badge("failed", "FAIL")));
  std::string scope = report.tier + " tier, seed " + std::to_string(report.seed);
  if (!report.filters.empty()) scope += ", only " + support::Join(report.filters, " ");
  if (!report.complete()) scope += ", some of its cases";
  html += Tag("p", "", support::EscapeMarkup(scope)) + Totals(report);
  for (const std::string& warning : report.warnings) {
    html += Tag("p", "", Badge("waived", "warning") + " " + support::EscapeMarkup(warning));
  }
  Anchors anchors;
  html += Listing(report, "Failures", {Outcome::kFailed, Outcome::kCrashed}, anchors);
  const std::string notes =
      Listing(report, "Waived and unverified", {Outcome::kWaived, Outcome::kUnverified}, anchors);
  return html + MatrixTable(report, anchors) + LimitsTable(report) + notes + "</body></html>\n";
}

}  // namespace tenon::conformance
