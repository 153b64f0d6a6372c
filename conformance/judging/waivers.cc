#include "conformance/judging/waivers.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/file.h"
#include "support/text.h"
#include "tenon/tenon.hpp"

namespace tenon::conformance {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

// JSON that knows where in the file each of its values starts.
class Document {
 public:
  explicit Document(const std::string& path) : path_(path), text_(support::ReadTypedText(path)) {
    std::istringstream stream(text_);
    // Less one, since the parser reads a character past a number.
    const auto offset = [&] {
      return stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in) - std::streamoff{1};
    };
    std::vector<std::string> steps;  // The key or index at each depth.
    std::vector<int64_t> counts;     // Of the items in each open array, and -1 for an object.
    const auto note = [&](int depth, json::parse_event_t event, const json& key) {
      using Event = json::parse_event_t;
      if (event == Event::object_end || event == Event::array_end) return true;
      if (depth > kDeepest) throw Mistake(offset(), "it is nested too deeply");
      steps.resize(depth);
      counts.resize(depth);
      const bool in_array = depth > 0 && counts.back() >= 0;
      if (event == Event::key) steps.back() = key;
      if (in_array) steps.back() = std::to_string(counts.back()++);
      if ((event == Event::key || in_array || depth == 0) &&
          !offsets_.emplace(steps, offset()).second)
        throw Mistake(offset(), "\"" + steps.back() + "\" is there twice");
      counts.push_back(event == Event::array_start ? 0 : -1);
      return true;
    };
    try {
      root_ = json::parse(stream, note, true, /*ignore_comments=*/true);
    } catch (const json::parse_error& error) {
      std::string what = error.what();
      what = what.substr(0, what.find("; last read"));  // That may end within a character.
      throw Mistake(error.byte - 1, "not JSON: " + what.substr(what.find(": ") + 2));
    } catch (const json::exception& error) {
      const std::string what = error.what();
      throw Mistake(offset(), "not JSON: " + what.substr(what.find("] ") + 2));
    }
  }

  const json& root() const { return root_; }
  // `steps` are the keys and indices that lead to a value.
  std::string Place(const std::vector<std::string>& steps) const {
    return PlaceAt(offsets_.at(steps));
  }
  void Require(bool holds, const std::vector<std::string>& steps,
               const std::string& problem) const {
    if (!holds) throw Mistake(offsets_.at(steps), problem);
  }

 private:
  static constexpr int kDeepest = 24;

  std::string PlaceAt(size_t offset) const {
    const std::string_view before = std::string_view(text_).substr(0, offset);
    return path_ + ": line " + std::to_string(1 + std::count(before.begin(), before.end(), '\n'));
  }
  Error Mistake(size_t offset, const std::string& problem) const {
    return {TN_INVALID, PlaceAt(offset) + ": " + problem};
  }

  std::string path_;
  std::string text_;
  json root_;
  std::map<std::vector<std::string>, size_t> offsets_;
};

Waiver ReadWaiver(const Document& document, size_t index) {
  const json& object = document.root()["waivers"][index];
  const std::vector<std::string> steps = {"waivers", std::to_string(index)};
  document.Require(object.is_object(), steps, R"(a waiver is {"cases": "...", "reason": "..."})");
  Waiver waiver{.device = "*", .place = document.Place(steps)};
  const std::map<std::string, std::string*> fields = {
      {"cases", &waiver.cases}, {"device", &waiver.device}, {"reason", &waiver.reason}};
  for (const auto& item : object.items()) {
    const std::string& key = item.key();
    const std::vector<std::string> to_key = {steps[0], steps[1], key};
    // If "device" were misspelt and passed over, the waiver would excuse every device.
    document.Require(fields.contains(key), to_key,
                     "a waiver has \"cases\", \"device\" and \"reason\", and no \"" + key + "\"");
    document.Require(item.value().is_string(), to_key, "\"" + key + "\" must be text");
    *fields.at(key) =
        support::Join(support::SplitTrimmed(item.value().get<std::string>(), '\n'), " ");
    document.Require(key != "device" || !waiver.device.empty(), to_key, "\"device\" is empty");
  }
  document.Require(!waiver.cases.empty(), steps, "the waiver has no \"cases\"");
  document.Require(!waiver.reason.empty(), steps,
                   "the waiver for " + waiver.cases + " has no reason");
  return waiver;
}

}  // namespace

std::vector<Waiver> ReadWaivers(const std::string& path) {
  const Document document(path);
  const json& root = document.root();
  document.Require(root.contains("version") && root.contains("waivers"), {},
                   R"(a waiver file is {"version": 1, "waivers": [...]})");
  document.Require(root["version"] == kVersion, {"version"}, "this Tenon reads \"version\": 1");
  document.Require(root["waivers"].is_array(), {"waivers"}, "\"waivers\" must be a list");
  std::vector<Waiver> waivers;
  while (waivers.size() < root["waivers"].size())
    waivers.push_back(ReadWaiver(document, waivers.size()));
  return waivers;
}

}  // namespace tenon::conformance
