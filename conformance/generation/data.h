// Seeded random numbers and tensors, from which all generated cases take their data. A seed gives
// the same data on every platform, so a failure can be rerun anywhere.
#ifndef TENON_CONFORMANCE_GENERATION_DATA_H_
#define TENON_CONFORMANCE_GENERATION_DATA_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

// Combines a seed with a name, so that adding a case changes no other's data.
uint64_t Mix(uint64_t seed, std::string_view name);

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  // Both ends are included.
  int64_t Int(int64_t low, int64_t high) {
    return high <= low ? low : low + static_cast<int64_t>(Next() % (high - low + 1));
  }
  double Real(double low, double high) {
    return low + (high - low) * static_cast<double>(Next() >> 11) * 0x1p-53;
  }
  bool OneIn(int64_t count) { return Int(1, count) == 1; }
  template <typename List>
  auto Pick(const List& list) {
    return list[Int(0, std::ssize(list) - 1)];
  }
  // The numbers below `count`, shuffled.
  std::vector<int64_t> Permutation(int64_t count);

 private:
  uint64_t state_;
};

// What a tensor holds. No fill has subnormal numbers, which a device may flush.
//   ""       small numbers of both signs     range   from `low` to `high`
//   wide     many orders of magnitude        any     wide, with the extremes, NaN, infinities, -0
//   odd      small, with those extremes      inf     odd, without NaN
//   nan      small, with one NaN             mask    small, with -inf at every third place
//   nonzero  small, away from zero           root    integers whose products just fit
//   ties     three values                    near    neighbours in the last digit
//   halves   multiples of 0.5                pow2    powers of two
//   perm     each of 0 to count - 1, once
//   brink    neighbours of 0.5, and of the powers of two at which fractions run out
//   signs    1 and -1                        sparse  half of them 0, as after Relu
//   outliers small, with a few huge ones     runs    long runs of equal values
//   large    so large that f16 cannot hold them or, in f16, their squares
//   tiny     the same, but so small          vast    from 1e-18 to 1e18
// These shape each row, which is a line along the longest axis:
//   flat     one value                       spikes  one maximum and one minimum, often at an end
//   leftpad, rightpad   a run of -inf at that end
//   lowest   leftpad, with the lowest finite number, which fills one row
//   masked   -inf, in all rows but one       alike   0.5, but for one element of the tensor
struct Fill {
  std::string name;
  double low = 0;
  double high = 0;
};

// Limits on seeded data.
struct ValueLimits {
  bool half = false;       // f32 values are ones that f16 holds.
  bool moderate = false;   // Nothing huge, tiny or non-finite.
  bool quantized = false;  // A model's integer inputs of 8 and 16 bits stand for real numbers.
};

Tensor MakeTensor(DType dtype, const Tensor::Dims& dims, const Fill& fill, ValueLimits limits,
                  Random& random);
// For a type as text, such as "f32[n,3]". Free dimensions are `free_size`, and integers are 0 or 1,
// which suits both masks and indices.
Tensor MakeModelInput(const std::string& type, int64_t free_size, ValueLimits limits,
                      Random& random);

// The tensor with its f32 elements rounded to f16. Those beyond its range stay as they are.
Tensor RoundToHalf(const Tensor& tensor);
// A copy whose last byte is followed by an unreadable page, and whose start is aligned no better
// than its size makes it. Values that are not plain bytes come back as they are.
Tensor AtEndOfPage(const Tensor& tensor);

// Zeroed memory that ends where an unreadable page begins.
class FencedMemory {
 public:
  explicit FencedMemory(size_t bytes);
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory();

  void* data() const { return data_; }

 private:
  char* start_;
  char* data_;
  size_t mapped_;
};

bool IsFloat(DType dtype);
// The least and the largest value of an integer dtype of at most 32 bits.
std::pair<double, double> IntegerRange(DType dtype);
std::vector<double> ReadNumbers(const Tensor& tensor);
Tensor FromNumbers(DType dtype, const Tensor::Dims& dims, const std::vector<double>& numbers);
std::string ElementText(const Tensor& tensor, int64_t index);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_DATA_H_
