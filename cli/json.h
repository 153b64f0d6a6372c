// A JSON value. It keeps nlohmann/json.hpp, which is slow to compile, to one file.
#ifndef TENON_CLI_JSON_H_
#define TENON_CLI_JSON_H_

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

// Copies, and the parts taken from a value, share it. Reading what is missing, or of another
// type, gives null, zero or nothing.
class Json {
 public:
  Json();
  // NOLINTBEGIN(google-explicit-constructor)
  Json(const std::string& text);
  Json(int64_t number);
  Json(double number);
  Json(const std::vector<Json>& items);
  // NOLINTEND(google-explicit-constructor)

  // Null if the text is not JSON.
  static Json Parse(std::string_view text);

  Json operator[](const std::string& key) const;
  std::vector<Json> items() const;
  std::vector<std::string> texts() const;
  std::vector<std::string> keys() const;
  std::string text() const;
  int64_t integer() const;
  double number() const;
  bool is_true() const;
  bool is_null() const;

  // Makes a null value an object. Parts taken from it before are no longer valid.
  Json& Set(const std::string& key, const Json& value);

  // Each ends in a newline.
  std::string Indented() const;
  std::string Compact() const;

 private:
  Json Part(nlohmann::ordered_json& part) const;

  std::shared_ptr<nlohmann::ordered_json> value_;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_JSON_H_
