// Owns a file descriptor.
#ifndef TENON_SUPPORT_DESCRIPTOR_H_
#define TENON_SUPPORT_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace tenon::support {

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
  // False if it fails, which is how a network file system reports a full disk.
  bool Close() { return close(std::exchange(number_, -1)) == 0; }

 private:
  int number_ = -1;
};

}  // namespace tenon::support

#endif  // TENON_SUPPORT_DESCRIPTOR_H_
