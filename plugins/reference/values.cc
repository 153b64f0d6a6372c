#include "plugins/reference/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

namespace tenon::reference {
namespace {

void RequireReal(Arg arg) {
  if (Contains(DTypes(TN_STRING, TN_C64, TN_C128), arg.dtype())) {
    sdk::Decline("there is no arithmetic on " + std::string(DTypeName(arg.dtype())));
  }
}

// Large f16 weights are often cast while a model loads.
const std::array<float, 1 << 16>& HalfValues() {
  static const auto kValues = [] {
    std::array<float, 1 << 16> values{};
    for (size_t code = 0; code < values.size(); ++code) {
      values[code] = static_cast<float>(DecodeFloat(TN_F16, code));
    }
    return values;
  }();
  return kValues;
}

Exact Truncate(double value, DType dtype) {
  if (dtype == TN_BOOL) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const DType range = DTypeBits(dtype) < 32 ? DType{TN_I32} : dtype;
  const auto whole = static_cast<Exact>(std::clamp(value, -0x1p64, 0x1p64));
  return std::clamp(whole, Lowest(range), Highest(range));
}

void Store(Arg to, int64_t index, Exact value) {
  auto bits = static_cast<uint64_t>(value);
  if (IsFloat(to)) bits = EncodeFloat(to.dtype(), ToDouble(value, to.dtype()));
  if (to.dtype() == TN_BOOL) bits = value != 0 ? 1 : 0;
  StoreBits(to.dtype(), to.data(), index, bits);
}

void StoreFloat(Arg to, int64_t index, double value) {
  if (IsFloat(to)) {
    StoreBits(to.dtype(), to.data(), index, EncodeFloat(to.dtype(), value));
  } else {
    Store(to, index, Truncate(value, to.dtype()));
  }
}

bool IsSigned(DType dtype) { return Contains(kSignedInts | DTypes(TN_I4, TN_I2), dtype); }

}  // namespace

template <typename T>
Vector<T> Read(Arg from) {
  if (!from) return {};
  RequireReal(from);
  const DType dtype = from.dtype();
  const int64_t count = from.count();
  Vector<T> values(count);
  if (dtype == TN_I64) {
    std::copy_n(from.data<int64_t>(), count, values.begin());
  } else if (dtype == TN_U64) {
    std::copy_n(from.data<uint64_t>(), count, values.begin());
  } else if constexpr (!std::is_same_v<T, double>) {
    for (int64_t i = 0; i < count; ++i) values[i] = LoadInt(dtype, from.data(), i);
  } else if (dtype == TN_F32) {
    std::copy_n(from.data<float>(), count, values.begin());
  } else if (dtype == TN_F16) {
    const auto& halves = HalfValues();
    for (int64_t i = 0; i < count; ++i) values[i] = halves[from.data<uint16_t>()[i]];
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = LoadDouble(dtype, from.data(), i);
  }
  return values;
}
template Vector<double> Read(Arg);
template Vector<int64_t> Read(Arg);
template Vector<uint64_t> Read(Arg);
template Vector<Exact> Read(Arg);

float HalfValue(uint16_t bits) { return HalfValues()[bits]; }

double FloatOr(Arg from, double otherwise) {
  return from && from.count() > 0 ? LoadDouble(from.dtype(), from.data(), 0) : otherwise;
}

int64_t IntOr(Arg from, int64_t otherwise) {
  return from && from.count() > 0 ? LoadInt(from.dtype(), from.data(), 0) : otherwise;
}

template <typename T>
void Write(Arg to, const Vector<T>& values) {
  if (!to) return;
  RequireReal(to);
  const int64_t count = to.count();
  if (std::ssize(values) != count) {
    throw sdk::Error(TN_INTERNAL, "computed " + std::to_string(values.size()) +
                                      " elements for an output of " + std::to_string(count));
  }
  using Direct = std::conditional_t<std::is_same_v<T, double>, float, int64_t>;
  if (to.dtype() == DTypeOf<Direct>()) {
    std::copy_n(values.begin(), count, to.data<Direct>());
  } else if constexpr (std::is_same_v<T, double>) {
    for (int64_t i = 0; i < count; ++i) StoreFloat(to, i, values[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) Store(to, i, values[i]);
  }
}
template void Write(Arg, const Vector<double>&);
template void Write(Arg, const Vector<int64_t>&);
template void Write(Arg, const Vector<uint64_t>&);
template void Write(Arg, const Vector<Exact>&);

void WriteRounded(Arg to, Floats values) {
  if (!IsFloat(to)) {
    RequireReal(to);
    const auto low = static_cast<double>(Lowest(to.dtype()));
    const auto high = static_cast<double>(Highest(to.dtype()));
    for (double& value : values) value = std::clamp(std::nearbyint(value), low, high);
  }
  Write(to, values);
}

Exact Lowest(DType dtype) { return IsSigned(dtype) ? -Highest(dtype) - 1 : 0; }

Exact Highest(DType dtype) {
  if (dtype == TN_BOOL) return 1;
  return (Exact{1} << (DTypeBits(dtype) - (IsSigned(dtype) ? 1 : 0))) - 1;
}

double ToDouble(Exact value, DType dtype) {
  Exact magnitude = value < 0 ? -value : value;
  // One sticky bit stands for those that a double cannot hold, so that only `dtype` rounds.
  constexpr Exact kDropped = (1 << 11) - 1;
  if (dtype != TN_F64 && magnitude >> 53 != 0 && (magnitude & kDropped) != 0) {
    magnitude = (magnitude & ~kDropped) | (kDropped + 1);
  }
  return static_cast<double>(value < 0 ? -magnitude : magnitude);
}

}  // namespace tenon::reference
