#include "core/base/json_writer.h"

#include <cmath>

namespace tenon::core {

JsonWriter& JsonWriter::End() {
  out_ += closers_.back();
  closers_.pop_back();
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Raw(Quoted(key) + ':');
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Begin(char opener, char closer) {
  Raw({&opener, 1});
  closers_ += closer;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Real(double number) {
  return Raw(std::isfinite(number) ? Cat(number) : Quoted(Cat(number)));
}

JsonWriter& JsonWriter::Raw(std::string_view text) {
  if (needs_comma_) out_ += ',';
  out_ += text;
  needs_comma_ = true;
  return *this;
}

}  // namespace tenon::core
