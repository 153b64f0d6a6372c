#include "conformance/generation/data.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "support/text.h"
#include "tenon/elements.hpp"
#include "tenon/internal/element_text.hpp"

namespace tenon::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double Signed(double value, Random& random) { return random.OneIn(2) ? value : -value; }

// `dtype` is the narrowest format that will hold the value.
double DrawFloat(DType dtype, const Fill& fill, int64_t index, Random& random) {
  const std::string_view name = fill.name;
  const bool narrow = dtype == TN_F16 || Contains(kTinyFloats, dtype);
  if (name.empty()) return random.Real(-2, 2);
  if (name == "range")
    return random.Real(fill.low, narrow ? std::min(fill.high, 65504.0) : fill.high);
  if (name == "signs") return Signed(1, random);
  if (name == "sparse") return std::max(random.Real(-2, 2), 0.0);
  if (name == "outliers") return random.Real(-2, 2) * (random.OneIn(64) ? narrow ? 200 : 1e4 : 1);
  if (name == "large") return Signed(random.Real(1, 3) * (narrow ? 100 : 1e5), random);
  if (name == "tiny") return Signed(random.Real(1, 3) * (narrow ? 1e-4 : 1e-9), random);
  if (name == "vast") return Signed(std::pow(10, random.Real(-1, 1) * (narrow ? 2 : 18)), random);
  if (name == "nonzero") return Signed(random.Real(0.25, 3), random);
  if (name == "ties") return static_cast<double>(random.Int(-1, 1));
  if (name == "halves") return static_cast<double>(random.Int(-40, 40)) / 2;
  if (name == "pow2") return std::ldexp(1.0, static_cast<int>(random.Int(-2, 1)));
  if (name == "near") return DecodeFloat(dtype, EncodeFloat(dtype, 1) + random.Int(0, 2));
  if (name == "brink") {
    const double first_whole = 1 / (DecodeFloat(dtype, EncodeFloat(dtype, 1) + 1) - 1);
    const double centre =
        random.OneIn(4) ? 0.5 : std::ldexp(first_whole, static_cast<int>(random.Int(-2, 1)));
    return Signed(DecodeFloat(dtype, EncodeFloat(dtype, centre) + random.Int(-3, 3)), random);
  }
  if (name == "mask" && index % 3 == 2) return -kInfinity;
  if ((name == "any" || name == "odd" || name == "inf") && random.OneIn(2)) {
    if (name != "inf" && random.OneIn(8)) return kNan;
    const std::array<double, 11> extremes = {
        0, 0, kInfinity, kInfinity, 0.5, 1, 2.5, 20, 100, narrow ? 200 : 1e4, narrow ? 200 : 1e15};
    return Signed(random.Pick(extremes), random);
  }
  if (name == "any" || name == "wide") {
    return Signed(std::pow(10, random.Real(-1, 1) * (narrow ? 2 : 3)), random);
  }
  return random.Real(-2, 2);
}

uint64_t DrawInt(DType dtype, const Fill& fill, Random& random) {
  const std::string_view name = fill.name;
  if (dtype == TN_BOOL && name != "range") return random.Int(0, 1);
  if (dtype == TN_BOOL) return random.Int(fill.low, fill.high) > 0 ? 1 : 0;
  const int bits = DTypeBits(dtype);
  const bool is_signed = Contains(kSignedInts, dtype);
  const auto either_sign = [&](uint64_t value) {
    return is_signed && random.OneIn(2) ? -value : value;
  };
  if (name == "range") {
    const auto low = static_cast<int64_t>(fill.low);
    return random.Int(is_signed ? low : std::max<int64_t>(low, 0), static_cast<int64_t>(fill.high));
  }
  if (name == "any" || bits < 8) {
    const uint64_t top = uint64_t{1} << (bits - 1);
    const std::array<uint64_t, 4> extremes = {0, top, top - 1, ~uint64_t{0}};
    return random.OneIn(4) ? random.Pick(extremes) : random.Next();
  }
  if (name == "wide" || name == "odd" || name == "inf") {
    return either_sign(random.Next() >> (64 - bits + (is_signed ? 2 : 1)) >> (random.OneIn(4) * 4));
  }
  if (name == "root") return either_sign(random.Next() >> (64 - bits / 2 + 3) | 1);
  if (name == "near") return (uint64_t{1} << (bits - 2)) + random.Int(0, 2);
  if (name == "ties") return random.Int(0, 2);
  if (name == "signs") return either_sign(1);
  if (name == "spikes") return random.Int(1, 5);
  return either_sign(random.Int(name == "nonzero" ? 1 : 0, 5));
}

// The lines of a tensor along its longest axis.
class Rows {
 public:
  explicit Rows(const Tensor& tensor) : tensor_(tensor) {
    const Tensor::Dims dims = tensor.dims();
    const auto longest = std::max_element(dims.begin(), dims.end());
    length_ = longest != dims.end() ? *longest : 1;
    if (longest != dims.end()) stride_ = ElementCount(std::span(longest + 1, dims.end()));
  }

  int64_t count() const { return tensor_.count() / length_; }
  int64_t length() const { return length_; }
  // Stores the value at the places from `begin` up to `end`.
  void Set(int64_t row, int64_t begin, int64_t end, double value) const {
    const int64_t start = row / stride_ * stride_ * length_ + row % stride_;
    for (int64_t at = begin; at < end; ++at) {
      StoreDouble(tensor_.dtype(), tensor_.data(), start + at * stride_, value);
    }
  }

 private:
  const Tensor& tensor_;
  int64_t length_;
  int64_t stride_ = 1;
};

// Lays the pattern of a fill over small numbers. The first row has it at its most extreme.
void ShapeRows(const Tensor& tensor, std::string_view name, DType held, Random& random) {
  const Rows rows(tensor);
  const int64_t length = rows.length();
  const auto half_step = [&] { return static_cast<double>(random.Int(-4, 4)) / 2; };
  for (int64_t row = 0; row < rows.count(); ++row) {
    const int64_t padding = row == 0 ? length - 1 : random.Int(length / 4, length - 1);
    if (name == "leftpad") rows.Set(row, 0, padding, -kInfinity);
    if (name == "rightpad") rows.Set(row, length - padding, length, -kInfinity);
    if (name == "lowest") {
      const double lowest = DecodeFloat(held, EncodeFloat(held, -kInfinity) - 1);
      rows.Set(row, 0, row == 1 ? length : padding, lowest);
    }
    if (name == "masked" && row != 1) rows.Set(row, 0, length, -kInfinity);
    if (name == "alike") rows.Set(row, 0, length, 0.5);
    if (name == "alike" && row == rows.count() / 2) {
      const int64_t at = random.Int(length / 3, 2 * length / 3);
      rows.Set(row, at, at + 1, static_cast<double>(random.Int(8, 99)));
    }
    if (name == "flat") rows.Set(row, 0, length, half_step());
    for (int64_t at = 0, end = 0; name == "runs" && at < length; at = end) {
      end = std::min(length, at + random.Int(30, 130));
      rows.Set(row, at, end, half_step());
    }
    if (name != "spikes") continue;
    for (const bool top : {true, false}) {
      const int64_t inset = std::min<int64_t>(top == (row % 2 == 0) ? 0 : 1, length - 1);
      const int64_t at =
          row == 0 ? length - 1 - inset : random.Int(0, row == 1 ? inset : length - 1);
      rows.Set(row, at, at + 1, top ? 8 : IsFloat(held) ? -8 : 0);
    }
  }
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

Tensor MakeStrings(const Tensor::Dims& dims, Random& random) {
  constexpr std::array<std::string_view, 8> kWords = {
      "", "a", "b", "Ab", "a b  c", "x-y-z", "<&>", "longer than a small-string buffer"};
  std::vector<tn_string> strings(ElementCount(dims));
  for (tn_string& string : strings) {
    const std::string_view word = random.Pick(kWords);
    string = {word.data(), word.size()};
  }
  return {TN_STRING, dims, strings.data()};
}

}  // namespace

uint64_t Mix(uint64_t seed, std::string_view name) {
  for (const unsigned char c : name) seed = Random(seed ^ c).Next();
  return seed;
}

std::vector<int64_t> Random::Permutation(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[Int(0, i)]);
  return order;
}

bool IsFloat(DType dtype) { return internal::IsFloat(dtype); }

std::pair<double, double> IntegerRange(DType dtype) {
  const auto count = static_cast<double>(int64_t{1} << DTypeBits(dtype));
  const double least = Contains(kSignedInts | DTypes(TN_I4, TN_I2), dtype) ? -count / 2 : 0;
  return {least, least + count - 1};
}

std::vector<double> ReadNumbers(const Tensor& tensor) {
  if (tensor.dtype() == TN_F32) {
    const std::span<float> floats = tensor.elements<float>();
    return {floats.begin(), floats.end()};
  }
  std::vector<double> numbers(tensor.count());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = LoadDouble(tensor.dtype(), tensor.data(), i);
  }
  return numbers;
}

Tensor FromNumbers(DType dtype, const Tensor::Dims& dims, const std::vector<double>& numbers) {
  if (dtype == TN_F32)
    return Tensor::From(dims, std::vector<float>(numbers.begin(), numbers.end()));
  Tensor tensor(dtype, dims);
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    StoreDouble(dtype, tensor.data(), i, numbers[i]);
  return tensor;
}

Tensor MakeTensor(DType dtype, const Tensor::Dims& dims, const Fill& fill, ValueLimits limits,
                  Random& random) {
  if (dtype == TN_STRING) return MakeStrings(dims, random);
  Tensor tensor(dtype, dims);
  int64_t count = tensor.count();
  if (dtype == TN_C64 || dtype == TN_C128) {
    dtype = dtype == TN_C64 ? TN_F32 : TN_F64;
    count *= 2;
  }
  void* const data = tensor.data();
  const DType held = dtype == TN_F32 && limits.half ? TN_F16 : dtype;
  const bool wild = IsOneOf(fill.name, {"any", "wide", "odd", "inf", "nan", "mask"});
  const bool shaped = IsOneOf(
      fill.name, {"flat", "runs", "spikes", "leftpad", "rightpad", "lowest", "masked", "alike"});
  if (fill.name == "perm") {
    const std::vector<int64_t> order = random.Permutation(count);
    for (int64_t i = 0; i < count; ++i) StoreDouble(dtype, data, i, order[i]);
  } else if (IsFloat(dtype)) {
    const Fill drawn = shaped || (wild && limits.moderate) ? Fill{} : fill;
    for (int64_t i = 0; i < count; ++i) {
      double value = DrawFloat(held, drawn, i, random);
      if (value != 0 && std::fabs(value) < 0x1p-14 && !IsOneOf(fill.name, {"tiny", "vast"})) {
        value = 0x1p-14;
      }
      if (held != dtype) value = DecodeFloat(held, EncodeFloat(held, value));
      if (dtype == TN_F32) {
        static_cast<float*>(data)[i] = static_cast<float>(value);
      } else {
        StoreDouble(dtype, data, i, value);
      }
    }
    if (drawn.name == "nan" && count > 0) StoreDouble(dtype, data, random.Int(0, count - 1), kNan);
  } else {
    for (int64_t i = 0; i < count; ++i) StoreBits(dtype, data, i, DrawInt(dtype, fill, random));
  }
  if (shaped && count > 0 && dtype == tensor.dtype()) ShapeRows(tensor, fill.name, held, random);
  return tensor;
}

Tensor MakeModelInput(const std::string& type, int64_t free_size, ValueLimits limits,
                      Random& random) {
  const size_t open = type.find('[');
  const DType dtype = DTypeFromName(type.substr(0, open));
  if (dtype == 0 || type.find('*') != std::string::npos) {
    throw Error(TN_INVALID, "cannot make up an input of type " + type);
  }
  Tensor::Dims dims;
  for (const std::string& dim :
       support::SplitTrimmed(type.substr(open + 1, type.size() - open - 2), ',')) {
    dims.push_back(dim.find_first_not_of("0123456789") == std::string::npos ? std::stoll(dim)
                                                                            : free_size);
  }
  if (limits.quantized && Contains(DTypes(TN_U8, TN_I8, TN_U16, TN_I16), dtype)) {
    const auto [least, most] = IntegerRange(dtype);
    return MakeTensor(dtype, dims, {"range", least, most}, limits, random);
  }
  return MakeTensor(dtype, dims, IsFloat(dtype) ? Fill{} : Fill{"range", 0, 1}, limits, random);
}

Tensor RoundToHalf(const Tensor& tensor) {
  if (tensor.kind() != TN_KIND_TENSOR || tensor.dtype() != TN_F32) return tensor;
  Tensor copy(TN_F32, tensor.dims(), tensor.data());
  for (float& element : copy.elements<float>()) {
    const double rounded = DecodeFloat(TN_F16, EncodeFloat(TN_F16, element));
    if (std::isfinite(rounded)) element = static_cast<float>(rounded);
  }
  return copy;
}

FencedMemory::FencedMemory(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  mapped_ = (bytes + page - 1) / page * page + page;
  void* start = mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  start_ = static_cast<char*>(start);
  data_ = start_ + mapped_ - page - bytes;
  mprotect(data_ + bytes, page, PROT_NONE);
}

FencedMemory::~FencedMemory() { munmap(start_, mapped_); }

Tensor AtEndOfPage(const Tensor& tensor) {
  if (tensor.kind() != TN_KIND_TENSOR || tensor.dtype() == TN_STRING || tensor.bytes() == 0) {
    return tensor;
  }
  auto memory = std::make_unique<FencedMemory>(tensor.bytes());
  std::memcpy(memory->data(), tensor.data(), tensor.bytes());
  const Tensor::Dims dims = tensor.dims();
  tn_tensor* wrapped = nullptr;
  Check(tn_tensor_wrap(
      tensor.dtype(), static_cast<int32_t>(dims.size()), dims.data(), memory->data(),
      [](void* user) { delete static_cast<FencedMemory*>(user); }, memory.get(), &wrapped));
  [[maybe_unused]] const FencedMemory* now_the_tensors = memory.release();
  return Tensor(wrapped);
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  return internal::ShowElement(tensor, index);
}

}  // namespace tenon::conformance
