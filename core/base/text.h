// Builds and takes apart text. Debian's absl::StrCat does not accept std::string_view.
#ifndef TENON_CORE_BASE_TEXT_H_
#define TENON_CORE_BASE_TEXT_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

// Text or a number, for the length of one expression. Converts implicitly.
class Piece {
 public:
  Piece(const char* text) : text_(text) {}
  Piece(std::string_view text) : text_(text) {}
  Piece(const std::string& text) : text_(text) {}
  Piece(double number) : kind_(Kind::kReal), real_(number) {}
  template <std::integral T>
    requires(sizeof(T) > 1)
  Piece(T number)
      : kind_(std::signed_integral<T> ? Kind::kSigned : Kind::kUnsigned),
        integer_(static_cast<uint64_t>(number)) {}

  void AppendTo(std::string& out) const;

 private:
  enum class Kind { kText, kSigned, kUnsigned, kReal };

  Kind kind_ = Kind::kText;
  union {
    std::string_view text_;
    uint64_t integer_;
    double real_;
  };
};

std::string Concatenate(std::initializer_list<Piece> pieces);

template <typename... Pieces>
std::string Cat(const Pieces&... pieces) {
  return Concatenate({pieces...});
}

// Items are text or numbers.
template <typename Items>
std::string Join(const Items& items, std::string_view separator) {
  std::string out;
  std::string_view between;
  for (const auto& item : items) {
    Piece(item).AppendTo(out += between);
    between = separator;
  }
  return out;
}

// In double quotes, as JSON writes it. Bytes that are not UTF-8 become U+FFFD.
std::string Quoted(std::string_view text);
// The parts between separators, without the white space around them. Empty text has none.
std::vector<std::string_view> Split(std::string_view text, char separator);
// Whether `name` is among `names`, which have a space between each two.
bool IsAmong(std::string_view name, std::string_view names);

std::optional<int64_t> ParseInt(std::string_view text);

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_TEXT_H_
