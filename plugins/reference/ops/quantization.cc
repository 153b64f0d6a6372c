// Ops on quantised tensors. Sums of products of 8-bit integers stay far below 2^53, so doubles hold
// them exactly.
#include <cmath>
#include <utility>

#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/product.h"

namespace tenon::reference {
namespace {

// A scale or zero point for each element of a tensor of `dims`, or zeros if it is absent. A vector
// runs along `axis`; anything else broadcasts.
Floats Spread(Arg parameter, Dims dims, int64_t axis) {
  if (!parameter || parameter.count() == 1)
    return Floats(ElementCount(dims), FloatOr(parameter, 0));
  Ints shape = ToInts(parameter.dims());
  if (parameter.rank() == 1) shape.resize(dims.size() - Axis(axis, std::ssize(dims)), 1);
  return Pick(ReadFloats(parameter), BroadcastOffsets(shape, dims));
}

// Input `index` of QuantizeLinear or DequantizeLinear, for each element of the first.
Floats Parameter(const Call& call, size_t index) {
  const Arg x = call.input(0);
  const Arg parameter = call.input(index);
  const int64_t block = call.attributes().Int("block_size");
  const int64_t axis = AxisOf(call, x);
  if (block == 0 || !parameter || parameter.count() == 1) return Spread(parameter, x.dims(), axis);
  const int64_t inner = CountFrom(x, axis + 1);
  Ints offsets(x.count());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const int64_t line = i / inner / x.dim(axis);
    offsets[i] = (line * parameter.dim(axis) + i / inner % x.dim(axis) / block) * inner + i % inner;
  }
  return Pick(ReadFloats(parameter), offsets);
}

// Rounds values that were divided by their scale, adds the zero points and saturates.
void WriteQuantized(Arg y, Floats values, const Floats& zero_points, bool saturate = true) {
  if (IsFloat(y)) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      StoreBits(y.dtype(), y.data(), i,
                EncodeFloat(y.dtype(), values[i] + zero_points[i], saturate));
    }
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::nearbyint(values[i]) + zero_points[i];
  WriteRounded(y, std::move(values));
}

void QuantizeLinear(const Call& call) {
  auto precision = static_cast<DType>(call.attributes().Int("precision"));
  if (precision == 0) precision = call.input(1).dtype();
  if (!Contains(kFloats, precision)) precision = precision == TN_I32 ? TN_F64 : TN_F32;
  Floats values = ReadFloats(call.input(0));
  const Floats scales = Parameter(call, 1);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = RoundTo(precision, RoundTo(precision, values[i]) / RoundTo(precision, scales[i]));
  }
  WriteQuantized(call.output(), std::move(values), Parameter(call, 2),
                 call.attributes().Int("saturate") != 0);
}

void DequantizeLinear(const Call& call) {
  Floats values = ReadFloats(call.input(0));
  const Floats scales = Parameter(call, 1);
  const Floats zero_points = Parameter(call, 2);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - zero_points[i]) * scales[i];
  Write(call.output(), values);
}

// Each step rounds to f32, since the scale that is returned must be the one that was applied.
void DynamicQuantizeLinear(const Call& call) {
  Floats values = ReadFloats(call.input(0));
  double low = 0;
  double high = 0;
  for (const double value : values) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  const double scale = low == high ? 1 : RoundTo(TN_F32, RoundTo(TN_F32, high - low) / 255);
  const double zero_point = std::fmin(std::nearbyint(RoundTo(TN_F32, -low / scale)), 255);
  for (double& value : values) value = RoundTo(TN_F32, value / scale);
  WriteQuantized(call.output(), values, Floats(values.size(), zero_point));
  Write(call.output(1), Floats{scale});
  Write(call.output(2), Floats{zero_point});
}

Floats Centred(Arg x, Arg zero_point, int64_t axis) {
  Floats values = ReadFloats(x);
  const Floats zero_points = Spread(zero_point, x.dims(), axis);
  for (size_t i = 0; i < values.size(); ++i) values[i] -= zero_points[i];
  return values;
}

Floats CentredProduct(const Call& call, Arg a_zero_point, Arg b, Arg b_zero_point) {
  const Arg a = call.input(0);
  return MatrixProduct(call, Centred(a, a_zero_point, a.rank() > 1 ? -2 : 0), a.dims(),
                       Centred(b, b_zero_point, -1), b.dims());
}

Floats CentredConvolution(const Call& call, Arg x_zero_point, Arg w, Arg w_zero_point) {
  return Convolve(call, Centred(call.input(0), x_zero_point, 1), Centred(w, w_zero_point, 0),
                  w.dims());
}

void WriteWrapped(Arg y, const Floats& sums) { Write(y, Ints(sums.begin(), sums.end())); }

void MatMulInteger(const Call& call) {
  WriteWrapped(call.output(), CentredProduct(call, call.input(2), call.input(1), call.input(3)));
}

void ConvInteger(const Call& call) {
  WriteWrapped(call.output(),
               CentredConvolution(call, call.input(2), call.input(1), call.input(3)));
}

// `sums` has `dims`, in which the scales of the two operands run along these axes.
void Requantize(const Call& call, Floats sums, Dims dims, int64_t first_axis, int64_t second_axis) {
  const Floats first = Spread(call.input(1), dims, first_axis);
  const Floats second = Spread(call.input(4), dims, second_axis);
  const Floats result = Spread(call.input(6), dims, first_axis);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] * first[i] * second[i] / result[i];
  WriteQuantized(call.output(), std::move(sums), Spread(call.input(7), dims, first_axis));
}

void QLinearMatMul(const Call& call) {
  // The output, with the axis that a vector operand drops.
  Ints dims = ToInts(call.output().dims());
  if (call.input(3).rank() == 1) dims.push_back(1);
  if (call.input(0).rank() == 1) dims.insert(dims.end() - 1, 1);
  Requantize(call, CentredProduct(call, call.input(2), call.input(3), call.input(5)), dims, -2, -1);
}

void QLinearConv(const Call& call) {
  Floats sums = CentredConvolution(call, call.input(2), call.input(3), call.input(5));
  AddBias(sums, call.output().dims(), call.input(8));
  Requantize(call, std::move(sums), call.output().dims(), 1, 1);
}

constexpr DTypeSet kBytes = DTypes(TN_I8, TN_U8);

constexpr Kernel kKernels[] = {
    {"ConvInteger", kBytes, ConvInteger},
    {"DequantizeLinear", kInts | kTinyInts | kTinyFloats, DequantizeLinear, 2},
    {"DynamicQuantizeLinear", DTypes(TN_F32), DynamicQuantizeLinear},
    {"MatMulInteger", kBytes, MatMulInteger},
    {"QLinearConv", kBytes, QLinearConv},
    {"QLinearMatMul", kBytes | kTinyFloats, QLinearMatMul},
    {"QuantizeLinear", kFloats | DTypes(TN_I32), QuantizeLinear, 2},
};

}  // namespace

Family QuantizationKernels() { return kKernels; }

}  // namespace tenon::reference
