// nlohmann-json is not used here, for two costs that were measured with version 3.11.2:
//  - The destructor of its tree allocates, so running out of memory ends the process, where Tenon
//    must return TN_OUT_OF_MEMORY. Failing 12 of the 84 allocations for a small report did so.
//  - A timeline of 100,000 events took 101 MB at the peak, against 17 MB with this writer.
#include "core/base/json_writer.h"

#include <algorithm>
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

std::string WithField(std::string object, std::string_view key, std::string_view value) {
  return object.insert(std::min(object.rfind('}'), object.size()),
                       Cat(",", Quoted(key), ":", value));
}

}  // namespace tenon::core
