// The only file that includes CLI11, which is slow to compile.
#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/console.h"
#include "cli/text.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

// CLI11 would read "010" as octal, and clamp a number that is too large.
int64_t ParseNumber(const Flag& flag, const std::string& text) {
  int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || number < flag.least) {
    throw Error(TN_INVALID, flag.name + " takes a whole number of at least " +
                                std::to_string(flag.least) + ", not " + Quote(text));
  }
  return number;
}

double ParseReal(const Flag& flag, const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number) ||
      number < static_cast<double>(flag.least)) {
    throw Error(TN_INVALID, flag.name + " takes a number of at least " +
                                std::to_string(flag.least) + ", such as 0.5, not " + Quote(text));
  }
  return number;
}

void Store(const Flag& flag, const std::string& text) {
  if (!flag.choices.empty() && std::ranges::count(flag.choices, text) == 0) {
    throw Error(TN_INVALID,
                flag.name + " takes " + Join(flag.choices, " or ") + ", not " + Quote(text));
  }
  // An unset shell variable must not turn into the default.
  if (text.empty()) throw Error(TN_INVALID, flag.name + " was given an empty value");
  if (auto* const* number = std::get_if<int64_t*>(&flag.field)) {
    **number = ParseNumber(flag, text);
  } else if (auto* const* real = std::get_if<double*>(&flag.field)) {
    **real = ParseReal(flag, text);
  } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag.field)) {
    (*list)->push_back(text);
  } else {
    *std::get<std::string*>(flag.field) = text;
  }
}

void Declare(const Flag& flag, CLI::App& app) {
  CLI::Option* option = nullptr;
  if (bool* const* on = std::get_if<bool*>(&flag.field)) {
    option = app.add_flag(flag.name, **on, flag.help);
  } else {
    const CLI::callback_t store = [&flag](const CLI::results_t& texts) {
      for (const std::string& text : texts) Store(flag, text);
      return true;
    };
    option = app.add_option(
        flag.letter != 0 ? std::string{'-', flag.letter, ','} + flag.name : flag.name, store,
        flag.help);
    option->type_name(flag.choices.empty() ? flag.value : Join(flag.choices, "|"));
    if (std::holds_alternative<std::vector<std::string>*>(flag.field)) {
      option->take_all();
      if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
    }
  }
  option->required(flag.required);
  if (flag.help.empty()) option->group("");
}

// Names the first argument that nothing took, and what may have been meant.
void RefuseExtras(const Command& command, const std::vector<std::string>& extras) {
  std::vector<std::string> names;
  for (const Flag& flag : command.flags) names.push_back(flag.name);
  for (const std::string& extra : extras) {
    if (extra == "--") continue;
    const std::string help = "\nSee: tenon " + command.name + " --help";
    if (extra.starts_with('-')) {
      const std::string name = extra.substr(0, extra.find('='));
      throw Error(TN_INVALID, "tenon " + command.name + " has no flag " + name +
                                  Suggestion(name, names) + help);
    }
    const bool is_input = extra.ends_with(".npy") || extra.ends_with(".npz");
    throw Error(TN_INVALID,
                "unexpected argument " + Quote(extra) +
                    (is_input ? "\nGive each input its own flag: --input " + extra : help));
  }
}

void RefuseUnknownCommand(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == word) return;
    if (!command.summary.empty()) names.push_back(command.name);
  }
  const std::string list = "\nThe commands are " + Join(names, ", ") + ". See: tenon --help";
  if (word.empty()) throw Error(TN_INVALID, "no command was given" + list);
  if (word.ends_with(".onnx")) {
    throw Error(TN_INVALID, "a command comes before the model: tenon inspect " + word + list);
  }
  if (word.starts_with('-')) throw Error(TN_INVALID, "a command comes before " + word + list);
  throw Error(TN_INVALID, "there is no command " + Quote(word) + Suggestion(word, names) + list);
}

}  // namespace

const Command* ParseCommandLine(const std::vector<Command>& commands,
                                const std::vector<std::string>& arguments) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "--version") {
    Print(Format("tenon %s (plugin ABI %u.%u)\n", tn_version(), tn_abi_version() >> 16,
                 tn_abi_version() & 0xffffU));
    return nullptr;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    Table table("  ");
    for (const Command& command : commands) {
      if (!command.summary.empty()) table.Add({command.name, command.summary});
    }
    Print(
        "Tenon runs tensor graphs on any device that has a plugin.\n\n"
        "Usage: tenon COMMAND [FLAGS]\n       tenon COMMAND --help\n       tenon --version\n\n" +
        table.Text());
    return nullptr;
  }
  RefuseUnknownCommand(commands, first);
  const Command& command = *std::ranges::find(commands, first, &Command::name);
  CLI::App app(command.summary, "tenon " + command.name);
  app.allow_extras();
  app.get_formatter()->column_width(32);
  for (const Flag& flag : command.flags) Declare(flag, app);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::CallForHelp&) {
    Print(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    RefuseExtras(command, app.remaining());
    throw Error(TN_INVALID, error.what() + ("\nSee: " + app.get_name() + " --help"));
  }
  RefuseExtras(command, app.remaining());
  return &command;
}

}  // namespace tenon::cli
