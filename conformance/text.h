// The few string operations that the suite needs.
#ifndef TENON_CONFORMANCE_TEXT_H_
#define TENON_CONFORMANCE_TEXT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::conformance {

// The pieces between separators, without blanks at their ends. Empty ones are left out.
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);
std::string ReplaceAll(std::string text, std::string_view from, std::string_view to);
// Whether a shell pattern, in which '*' also matches '/', matches the whole text.
bool Matches(const std::string& pattern, const std::string& text);
// "[2,3]".
std::string DimsText(std::span<const int64_t> dims);
// The shortest text that reads back as `value`.
std::string NumberText(double value);
std::string NumberText(float value);
// One word of a shell command.
std::string ShellWord(const std::string& text);
// Safe in XML and HTML, as content or in a quoted attribute. Bytes that XML forbids become '?'.
std::string EscapeMarkup(std::string_view text);

// These throw Error(TN_INVALID) with the path and the cause.
std::string ReadFile(const std::string& path);
// A file that a person wrote: without its byte-order mark, and with every line ending in LF.
std::string ReadTypedText(const std::string& path);
void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_TEXT_H_
