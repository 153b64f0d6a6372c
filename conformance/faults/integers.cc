#include "conformance/faults/integers.h"

#include <algorithm>
#include <cmath>

#include "tenon/elements.hpp"

namespace tenon::faults {
namespace {

__extension__ using Wide = __int128;

Wide ShiftToNearest(Wide x, int places, bool ties_away) {
  if (places <= 0) return x * (Wide{1} << -places);
  const Wide half = Wide{1} << (places - 1);
  return (x + half - (ties_away && x < 0 ? 1 : 0)) >> places;
}

// x times the factor, in fixed point. With no fault it rounds twice, as gemmlowp does.
int64_t Multiply(int64_t x, double factor) {
  const int bits = FAULT(short_multipliers) ? 15 : 31;
  int exponent = 0;
  const Wide product = Wide{x} * std::llround(std::ldexp(std::frexp(factor, &exponent), bits));
  if (FAULT(multiplier_below_one)) exponent = std::min(exponent, 0);
  if (FAULT(shift_wraps)) exponent = -(-exponent % 32);
  const int places = std::min(bits - exponent, 120);
  const Wide one = Wide{1} << std::max(places, 0);
  if (FAULT(truncates) || FAULT(fusion_truncates)) return static_cast<int64_t>(product / one);
  if (FAULT(floors)) return static_cast<int64_t>(product >> places);
  if (FAULT(rounds_up)) return static_cast<int64_t>((product + one - 1) >> places);
  if (FAULT(adds_a_quarter)) return static_cast<int64_t>((product + one / 4) >> places);
  if (FAULT(short_multipliers) || exponent >= 0)
    return static_cast<int64_t>(ShiftToNearest(product, places, false));
  return static_cast<int64_t>(
      ShiftToNearest(ShiftToNearest(product, bits, false), places - bits, true));
}

void Store(int64_t value, const Steps& steps, DType dtype, void* result, int64_t index) {
  value += steps.zero_point();
  if (!FAULT(wraps_around) && !FAULT(fusion_wraps_around))
    value = std::clamp(value, steps.min, steps.max);
  StoreBits(dtype, result, index, value);
}

// Adds up products, as a chip's accumulator does.
class Sum {
 public:
  // The product is that of `x` less its zero point.
  void Add(int64_t x, int64_t zero_point, int64_t weight) {
    total_ -= zero_point * weight;
    pair_ += (x + zero_point) * weight;
    if (++count_ % 2 != 0) return;
    total_ += FAULT(pairs_saturate) ? std::clamp<int64_t>(pair_, -32768, 32767) : pair_;
    pair_ = 0;
  }

  int64_t Total() const {
    const int64_t total = total_ + pair_;
    if (FAULT(sums_in_24_bits)) return static_cast<int32_t>(static_cast<uint32_t>(total) << 8) >> 8;
    return FAULT(sums_in_32_bits) ? static_cast<int32_t>(total) : total;
  }

 private:
  int64_t total_ = 0;
  int64_t pair_ = 0;
  int64_t count_ = 0;
};

void Convolve(const Operation& op, const std::vector<Scaled>& inputs, Scaled& y) {
  const Scaled& x = inputs[0];
  const Scaled& w = inputs[1];
  const int64_t taps = w.dims[2] * w.dims[3];
  const int64_t depth = w.dims[1] * taps;
  const int64_t padding = FAULT(pads_with_zero) || FAULT(fusion_pads_with_zero) ? -x.zero_point : 0;
  for (int64_t i = 0; i < std::ssize(y.integers); ++i) {
    const int64_t plane = i / y.dims[3] / y.dims[2];
    const int64_t filter = plane % y.dims[1];
    const int64_t first =
        plane / y.dims[1] * x.dims[1] + filter / (y.dims[1] / op.groups) * w.dims[1];
    const int64_t top = i / y.dims[3] % y.dims[2] * op.strides[0] - op.pads[0];
    const int64_t left = i % y.dims[3] * op.strides[1] - op.pads[1];
    Sum sum;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t row = top + k % taps / w.dims[3] * op.dilations[0];
      const int64_t column = left + k % w.dims[3] * op.dilations[1];
      const bool inside = row >= 0 && row < x.dims[2] && column >= 0 && column < x.dims[3];
      sum.Add(inside ? x.integers[((first + k / taps) * x.dims[2] + row) * x.dims[3] + column]
                     : padding,
              x.zero_point, w.integers[filter * depth + k]);
    }
    y.integers[i] = sum.Total() + (inputs.size() > 2 ? inputs[2].integers[filter] : 0);
    y.scales[i] = x.scales[0] * w.scales[filter * depth];
  }
}

void MatMul(const Scaled& x, const Scaled& w, Scaled& y) {
  const int64_t depth = w.dims[0];
  const int64_t width = w.dims[1];
  for (int64_t i = 0; depth > 0 && i < std::ssize(y.integers); ++i) {
    Sum sum;
    for (int64_t k = 0; k < depth; ++k) {
      sum.Add(x.integers[i / width * depth + k], x.zero_point, w.integers[k * width + i % width]);
    }
    y.integers[i] = sum.Total();
    y.scales[i] = x.scales[0] * w.scales[i % width];
  }
}

int64_t Broadcast(const Shape& from, const Shape& to, int64_t index) {
  int64_t place = 0;
  for (int64_t back = 1, stride = 1; back <= std::ssize(from); ++back) {
    const int64_t size = *(from.end() - back);
    place += index % *(to.end() - back) % size * stride;
    index /= *(to.end() - back);
    stride *= size;
  }
  return place;
}

// As TensorFlow Lite does: both operands go to one fine scale first.
void Add(const std::vector<Scaled>& inputs, Scaled& y) {
  const int places = FAULT(adds_in_coarse_steps) ? 0 : 20;
  for (int64_t i = 0; i < std::ssize(y.integers); ++i) {
    const double common = 2 * std::max(inputs[0].scales[0], inputs[1].scales[0]);
    for (const Scaled& x : inputs) {
      y.integers[i] += Multiply(x.integers[Broadcast(x.dims, y.dims, i)] * (int64_t{1} << places),
                                x.scales[0] / common);
    }
    y.scales[i] = std::ldexp(common, -places);
  }
}

void Average(const Scaled& x, Scaled& y) {
  for (int64_t i = 0; i < std::ssize(x.integers); ++i) {
    const int64_t count = std::ssize(x.integers) / std::ssize(y.integers);
    y.integers[i / count] += x.integers[i];
    y.scales[i / count] = x.scales[0] / static_cast<double>(count);
  }
}

}  // namespace

Operation ReadOperation(const sdk::Node& node, std::string_view op) {
  Operation operation{std::string(op), {node.output().dims().begin(), node.output().dims().end()}};
  if (op == "MatMul" && (node.input(0).rank() < 2 || node.input(1).rank() != 2))
    sdk::Decline("it multiplies only by matrices");
  if (op != "Conv") return operation;
  if (node.input(0).rank() != 4 || node.attributes().String("auto_pad") != "NOTSET")
    sdk::Decline("it has only images, and stated padding");
  const auto list = [&](const char* name, int64_t otherwise) {
    const auto given = node.attributes().Ints(name);
    return given.empty() ? Shape(2, otherwise) : Shape(given.begin(), given.end());
  };
  operation.strides = list("strides", 1);
  operation.dilations = list("dilations", 1);
  operation.pads = list("pads", 0);
  operation.groups = node.attributes().Int("group");
  return operation;
}

Scaled Load(DType dtype, const Shape& dims, const void* data, const Steps& steps) {
  Scaled x{dims, {}, {}, steps.zero_point()};
  const int64_t inner = ElementCount(std::span(dims).subspan(steps.axis + 1));
  for (int64_t i = 0, count = ElementCount(dims); i < count; ++i) {
    const size_t channel = steps.axis < 0 ? 0 : i / inner % dims[steps.axis];
    const bool symmetric = FAULT(weights_are_symmetric) && steps.axis >= 0 && dtype == TN_I8;
    x.integers.push_back(LoadInt(dtype, data, i) - (symmetric ? 0 : steps.zero_point(channel)));
    const bool one_scale = FAULT(first_scale_for_all) || FAULT(fusion_takes_first_scale);
    x.scales.push_back(steps.scales[one_scale ? 0 : channel]);
  }
  return x;
}

Scaled Compute(const Operation& operation, const std::vector<Scaled>& inputs) {
  const auto count = static_cast<size_t>(ElementCount(operation.dims));
  Scaled y{operation.dims, std::vector<int64_t>(count), std::vector<double>(count, 1)};
  if (operation.op == "Conv") {
    Convolve(operation, inputs, y);
  } else if (operation.op == "MatMul") {
    MatMul(inputs[0], inputs[1], y);
  } else if (operation.op == "Add") {
    Add(inputs, y);
  } else if (operation.op == "GlobalAveragePool") {
    Average(inputs[0], y);
  } else {
    y = {operation.dims, inputs[0].integers, inputs[0].scales, inputs[0].zero_point};
  }
  return y;
}

void Requantize(const Scaled& x, const Steps& steps, DType dtype, void* result) {
  for (int64_t i = 0; i < std::ssize(x.integers); ++i) {
    Store(Multiply(x.integers[i], x.scales[i] / steps.scales[0]), steps, dtype, result, i);
  }
}

void QuantizeFloats(const float* x, int64_t count, const Steps& steps, DType dtype, void* result) {
  for (int64_t i = 0; i < count; ++i) {
    const float value = std::clamp(x[i] / static_cast<float>(steps.scales[0]), -1e9F, 1e9F);
    Store(FAULT(fusion_truncates_floats) ? static_cast<int64_t>(value) : std::llrint(value), steps,
          dtype, result, i);
  }
}

void WriteFloats(const Scaled& x, float* result) {
  for (size_t i = 0; i < x.integers.size(); ++i) {
    result[i] = static_cast<float>(static_cast<double>(x.integers[i]) * x.scales[i]);
  }
}

}  // namespace tenon::faults
