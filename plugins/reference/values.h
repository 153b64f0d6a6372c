// Tensors as vectors of wide numbers, so that no kernel is written once for each dtype.
#ifndef TENON_PLUGINS_REFERENCE_VALUES_H_
#define TENON_PLUGINS_REFERENCE_VALUES_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "plugins/reference/temporaries.h"
#include "tenon/sdk/kernel.hpp"

namespace tenon::reference {

using sdk::Arg;
using sdk::Call;
using sdk::Dims;
using sdk::Invalid;

// Holds every i64 and every u64, and any sum of them that a tensor can give.
using Exact = __int128;
using Floats = Vector<double>;
using Ints = Vector<int64_t>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr DTypeSet kNumbersAndBool = kNumbers | DTypes(TN_BOOL);

inline bool IsFloat(Arg arg) { return Contains(kFloats | kTinyFloats, arg.dtype()); }

// The elements of a tensor, or none if it is absent. T is double, or for integer and bool tensors
// also Exact, int64_t or uint64_t; the last two wrap.
template <typename T>
Vector<T> Read(Arg from);
inline Floats ReadFloats(Arg from) { return Read<double>(from); }
inline Ints ReadInts(Arg from) { return Read<int64_t>(from); }

// The f16 with these bits, from a table.
float HalfValue(uint16_t bits);

// The first element of an optional input.
double FloatOr(Arg from, double otherwise);
int64_t IntOr(Arg from, int64_t otherwise);

// Converts as Cast does without `saturate`, in one rounding. Does nothing if `to` is absent.
template <typename T>
void Write(Arg to, const Vector<T>& values);

// As Write, but an integer dtype takes the nearest value in its range, ties to even.
void WriteRounded(Arg to, Floats values);

// One element, in the caller's memory, as a tensor.
inline tn_arg Scalar(DType dtype, void* element) {
  return {sizeof(tn_arg), TN_KIND_TENSOR, dtype, 0, nullptr, element};
}

// The range of an integer or bool dtype.
Exact Lowest(DType dtype);
Exact Highest(DType dtype);

// The value of a floating-point dtype that is nearest to `value`.
inline double RoundTo(DType dtype, double value) {
  return DecodeFloat(dtype, EncodeFloat(dtype, value));
}

// A double that rounds to `dtype` as `value` itself would.
double ToDouble(Exact value, DType dtype);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_VALUES_H_
