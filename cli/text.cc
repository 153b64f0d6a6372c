#include "cli/text.h"

#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>

#include "tenon/internal/spelling.hpp"

namespace tenon::cli {
namespace {

// One long cell pushes its own row out, rather than the whole column.
constexpr size_t kWidestColumn = 48;

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string Format(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text(std::max(std::vsnprintf(nullptr, 0, format, arguments), 0), '\0');
  va_end(arguments);
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  va_end(arguments);
  return text;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) ++prefix;
  return Format("%.1f %ciB", amount, *prefix);
}

std::string FormatMilliseconds(double duration) {
  const int decimals = duration > 0 ? 2 - static_cast<int>(std::floor(std::log10(duration))) : 0;
  return Format("%.*f ms", std::clamp(decimals, 0, 4), duration);
}

std::string Count(int64_t count, const char* noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string Printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      result += Format("\\x%02x", byte);
    } else {
      result += c;
    }
  }
  return result;
}

std::string Quote(std::string_view text) { return '"' + Printable(text) + '"'; }

std::string Suggestion(std::string_view word, const std::vector<std::string>& known) {
  const std::string* best = internal::NearestName(word, known);
  return best != nullptr ? "; did you mean " + Printable(*best) + "?" : "";
}

void Table::Add(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(Printable(cell));
}

std::string Table::Text() const {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (Width(row[i]) <= kWidestColumn) widths[i] = std::max(widths[i], Width(row[i]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line = indent_;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], Width(row[i])), ' ');
      const bool right = i < alignment_.size() && alignment_[i] == 'r';
      line += (right ? padding + row[i] : row[i] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace tenon::cli
