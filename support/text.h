// String helpers that the `tenon` command and the conformance suite share: splitting, joining, and
// quoting for shells and markup.
#ifndef TENON_SUPPORT_TEXT_H_
#define TENON_SUPPORT_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

namespace tenon::support {

// The pieces between separators. Empty text has none.
std::vector<std::string> Split(std::string_view text, char separator);
// The same without blanks at their ends, and without empty pieces.
std::vector<std::string> SplitTrimmed(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);
std::string ReplaceAll(std::string text, std::string_view from, std::string_view to);
// Whether a shell pattern, in which '*' also matches '/', matches the whole text.
bool Matches(const std::string& pattern, const std::string& text);
// One word of a shell command.
std::string ShellWord(const std::string& text);
// Safe in XML and HTML, as content or in a quoted attribute. Bytes that XML forbids become '?'.
std::string EscapeMarkup(std::string_view text);

}  // namespace tenon::support

#endif  // TENON_SUPPORT_TEXT_H_
