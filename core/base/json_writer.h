// Writes JSON reports.
#ifndef TENON_CORE_BASE_JSON_WRITER_H_
#define TENON_CORE_BASE_JSON_WRITER_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/base/text.h"

namespace tenon::core {

//   JsonWriter json;
//   json.BeginObject().Field("name", name).Key("sizes").List(sizes).End();
class JsonWriter {
 public:
  JsonWriter& BeginObject() { return Begin('{', '}'); }
  JsonWriter& BeginArray() { return Begin('[', ']'); }
  JsonWriter& End();
  JsonWriter& Key(std::string_view key);

  // Text, a number, a bool or nullptr.
  template <typename T>
  JsonWriter& Item(const T& item) {
    if constexpr (std::is_null_pointer_v<T>) {
      return Raw("null");
    } else if constexpr (std::is_same_v<T, bool>) {
      return Raw(item ? "true" : "false");
    } else if constexpr (std::is_floating_point_v<T>) {
      return Real(item);
    } else if constexpr (std::is_integral_v<T>) {
      return Raw(Cat(item));
    } else {
      return Raw(Quoted(item));
    }
  }
  template <typename T>
  JsonWriter& Field(std::string_view key, const T& item) {
    return Key(key).Item(item);
  }
  template <typename Items>
  JsonWriter& List(const Items& items) {
    BeginArray();
    for (const auto& item : items) Item(item);
    return End();
  }

  std::string Take() { return std::move(out_); }

 private:
  JsonWriter& Begin(char opener, char closer);
  JsonWriter& Real(double number);  // Infinities and NaN, which JSON lacks, are written as text.
  JsonWriter& Raw(std::string_view text);

  std::string out_;
  std::string closers_;
  bool needs_comma_ = false;
};

// Adds a field to the end of a JSON object that has some already. `value` is JSON too.
std::string WithField(std::string object, std::string_view key, std::string_view value);

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_JSON_WRITER_H_
