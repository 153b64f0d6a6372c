// Owns a file descriptor, such as the socket or the shared memory of a Channel.
#ifndef TENON_CORE_ISOLATION_DESCRIPTOR_H_
#define TENON_CORE_ISOLATION_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace tenon::core {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_DESCRIPTOR_H_
