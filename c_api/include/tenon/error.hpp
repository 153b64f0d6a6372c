// A status as an exception. Header-only, for plugins and applications alike.
#ifndef TENON_ERROR_HPP_
#define TENON_ERROR_HPP_

#include <cstdint>
#include <stdexcept>
#include <string>

#include "tenon/base.h"

namespace tenon {

class Error : public std::runtime_error {
 public:
  Error(int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int32_t code() const { return code_; }  // TN_INVALID, ...

 private:
  int32_t code_;
};

}  // namespace tenon

#endif  // TENON_ERROR_HPP_
