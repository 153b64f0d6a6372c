#include "cli/completion.h"

#include <algorithm>
#include <set>

#include "cli/json.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

constexpr const char* kFiles = "/\n";

// Those of `names` that can end `word`, of which the first `kept` characters are settled.
std::string Lines(const std::set<std::string>& names, const std::string& word, size_t kept = 0) {
  std::string lines;
  for (const std::string& name : names) {
    if (name.starts_with(word.substr(kept))) lines += word.substr(0, kept) + name + "\n";
  }
  return lines;
}

// From the manifests alone: no plugin is opened, so no driver can hold up the shell.
std::set<std::string> PluginNames() {
  std::set<std::string> names;
  for (const Json& plugin : Json::Parse(Runtime().DevicesJson(""))["plugins"].items()) {
    if (plugin["reason"].is_null()) names.insert(plugin["name"].text());
  }
  return names;
}

std::set<std::string> OpNames() {
  std::set<std::string> names;
  for (const Json& op : Json::Parse(Runtime().OpsJson())["ops"].items()) {
    names.insert(op["name"].text());
  }
  return names;
}

// The flag's value starts at `start` in the word.
std::string CompleteValue(const Flag& flag, const std::string& word, size_t start = 0) {
  if (!flag.choices.empty()) return Lines({flag.choices.begin(), flag.choices.end()}, word, start);
  if (flag.name == "--device") {
    return Lines(PluginNames(), word, std::max(start, word.rfind(',') + 1));
  }
  if (flag.name == "OP") return Lines(OpNames(), word);
  const bool is_number = std::holds_alternative<int64_t*>(flag.field);
  return is_number || flag.name == "NAME" ? "" : kFiles;
}

const Flag* FindFlagWithValue(const Command& command, const std::string& name) {
  for (const Flag& flag : command.flags) {
    const bool is_switch = std::holds_alternative<bool*>(flag.field);
    if (flag.name == name && name.starts_with('-') && !is_switch) return &flag;
  }
  return nullptr;
}

std::string CompleteArgument(const Command& command, const std::string& previous,
                             const std::string& word) {
  if (const Flag* flag = FindFlagWithValue(command, previous)) return CompleteValue(*flag, word);
  if (const size_t equals = word.find('='); equals != std::string::npos) {
    const Flag* flag = FindFlagWithValue(command, word.substr(0, equals));
    if (flag != nullptr) return CompleteValue(*flag, word, equals + 1);
  }
  std::set<std::string> names = {"--help"};
  for (const Flag& flag : command.flags) {
    if (flag.help.empty()) continue;
    if (flag.name.starts_with('-')) {
      names.insert(flag.name);
    } else if (!word.starts_with('-')) {
      return CompleteValue(flag, word);
    }
  }
  return Lines(names, word);
}

}  // namespace

std::string Complete(const std::vector<Command>& commands, const std::vector<std::string>& words) {
  if (words.empty()) return "";
  std::set<std::string> names;
  for (const Command& command : commands) {
    if (command.summary.empty()) continue;
    if (words.size() > 1 && command.name == words[0]) {
      return CompleteArgument(command, words[words.size() - 2], words.back());
    }
    names.insert(command.name);
  }
  if (words.size() > 1) return "";
  return Lines(words[0].starts_with('-') ? std::set<std::string>{"--help", "--version"} : names,
               words[0]);
}

}  // namespace tenon::cli
