#include "plugins/reference/product.h"

#include <algorithm>
#include <array>

#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/window.h"

namespace tenon::reference {
namespace {

// The right-hand matrix is taken this many columns at a time, as a strip of [depth, kStrip].
constexpr int64_t kStrip = 16;

struct Extents {
  int64_t rows;
  int64_t depth;
  int64_t columns;

  int64_t strips() const { return (columns + kStrip - 1) / kStrip; }
  int64_t Width(int64_t first) const { return std::min(kStrip, columns - first); }
};

// Writes the columns of `product` from `first` on that one strip gives.
template <typename T>
void MultiplyStrip(const Extents& size, const T* left, const T* strip, int64_t first, T* product) {
  for (int64_t row = 0; row < size.rows; ++row) {
    std::array<T, kStrip> sums{};
    for (int64_t k = 0; k < size.depth; ++k) {
      const T factor = left[row * size.depth + k];
#pragma GCC unroll 16
      for (int64_t j = 0; j < kStrip; ++j) sums[j] += factor * strip[k * kStrip + j];
    }
    std::copy_n(sums.begin(), size.Width(first), product + row * size.columns + first);
  }
}

// A vector is one row on the left and one column on the right, and has no batch axes.
Dims BatchDims(Dims dims) { return dims.first(std::max<size_t>(dims.size(), 2) - 2); }

}  // namespace

template <typename T>
Vector<T> MatrixProduct(const sdk::Context& context, const Vector<T>& a, Dims a_dims,
                        const Vector<T>& b, Dims b_dims) {
  const Extents size = {a_dims.size() > 1 ? a_dims[a_dims.size() - 2] : 1, a_dims.back(),
                        b_dims.size() > 1 ? b_dims.back() : 1};
  Ints batch(std::max(BatchDims(a_dims).size(), BatchDims(b_dims).size()), 1);
  for (const Dims dims : {BatchDims(a_dims), BatchDims(b_dims)}) {
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] != 1) batch[batch.size() - dims.size() + i] = dims[i];
    }
  }
  const Ints in_a = BroadcastOffsets(BatchDims(a_dims), batch);
  const Ints in_b = BroadcastOffsets(BatchDims(b_dims), batch);

  Vector<T> product(in_a.size() * size.rows * size.columns);
  Vector<T> strips(context.threads() * size.depth * kStrip);
  const int64_t steps = size.rows * size.depth;
  Pacer(context).ParallelFor(
      std::ssize(in_a) * size.strips(), steps, [&](int64_t task, uint32_t worker) {
        const int64_t matrix = task / size.strips();
        const int64_t first = task % size.strips() * kStrip;
        T* const strip = strips.data() + worker * size.depth * kStrip;
        for (int64_t k = 0; k < size.depth; ++k) {
          std::copy_n(&b[(in_b[matrix] * size.depth + k) * size.columns + first], size.Width(first),
                      strip + k * kStrip);
        }
        MultiplyStrip(size, a.data() + in_a[matrix] * size.rows * size.depth, strip, first,
                      product.data() + matrix * size.rows * size.columns);
      });
  return product;
}
template Floats MatrixProduct(const sdk::Context&, const Floats&, Dims, const Floats&, Dims);
template Vector<uint64_t> MatrixProduct(const sdk::Context&, const Vector<uint64_t>&, Dims,
                                        const Vector<uint64_t>&, Dims);

// Each group is the product of its filters with a matrix that has one column for each window.
Floats Convolve(const Call& call, const Floats& x, const Floats& weights, Dims weight_dims) {
  const Arg input = call.input(0);
  const Arg output = call.output();
  const Window window(call.attributes(), input.dims().subspan(2), output.dims().subspan(2),
                      weight_dims.subspan(2));
  const int64_t groups = call.attributes().Int("group", 1);
  const int64_t channels = weight_dims[1];
  const int64_t plane = CountFrom(input, 2);
  const Extents size = {output.dim(1) / groups, channels * window.size(), window.count()};

  Floats y(output.count());
  Floats strips(call.threads() * size.depth * kStrip);
  Ints all_taps(call.threads() * kStrip * window.size());
  const int64_t steps = groups * (size.rows + 1) * size.depth + window.size();
  Pacer(call).ParallelFor(input.dim(0) * size.strips(), steps, [&](int64_t task, uint32_t worker) {
    const int64_t first = task % size.strips() * kStrip;
    const int64_t width = size.Width(first);
    double* const strip = strips.data() + worker * size.depth * kStrip;
    int64_t* const taps = all_taps.data() + worker * kStrip * window.size();
    for (int64_t tap = 0; tap < window.size(); ++tap) {
      for (int64_t j = 0; j < width; ++j) taps[tap * kStrip + j] = window.Offset(first + j, tap);
    }
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t block = task / size.strips() * groups + group;
      for (int64_t k = 0; k < size.depth; ++k) {
        const int64_t start = (block * channels + k / window.size()) * plane;
        const int64_t* const offsets = taps + k % window.size() * kStrip;
        for (int64_t j = 0; j < width; ++j) {
          strip[k * kStrip + j] = offsets[j] < 0 ? 0 : x[start + offsets[j]];
        }
      }
      MultiplyStrip(size, weights.data() + group * size.rows * size.depth, strip, first,
                    y.data() + block * size.rows * size.columns);
    }
  });
  return y;
}

void AddBias(Floats& values, Dims dims, Arg bias) {
  if (!bias) return;
  const Floats biases = ReadFloats(bias);
  const int64_t plane = ElementCount(dims.subspan(2));
  for (int64_t channel = 0; channel < dims[0] * dims[1]; ++channel) {
    const double addend = biases[channel % dims[1]];
    for (int64_t i = 0; i < plane; ++i) values[channel * plane + i] += addend;
  }
}

}  // namespace tenon::reference
