// Text for people: quantities, lists and tables.
#ifndef TENON_CLI_TEXT_H_
#define TENON_CLI_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/text.h"

namespace tenon::cli {

using support::Join;
using support::Split;

[[gnu::format(printf, 1, 2)]] std::string Format(const char* format, ...);
std::string FormatBytes(int64_t bytes);              // "1.5 MiB"
std::string FormatMilliseconds(double duration);     // "0.0123 ms", "123 ms"
std::string Count(int64_t count, const char* noun);  // "1 node", "2 nodes"

// With control characters spelled out, so that a name in a file cannot drive the terminal.
std::string Printable(std::string_view text);
std::string Quote(std::string_view text);

// "; did you mean X?" if `word` looks like a slip for one of `known`, and otherwise nothing.
std::string Suggestion(std::string_view word, const std::vector<std::string>& known);

// Columns as wide as their cells, which are made printable.
class Table {
 public:
  // `alignment` has an 'r' for each column that is aligned to the right.
  explicit Table(std::string indent = "", std::string alignment = "")
      : indent_(std::move(indent)), alignment_(std::move(alignment)) {}

  void Add(const std::vector<std::string>& cells);
  std::string Text() const;

 private:
  std::string indent_;
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_TEXT_H_
