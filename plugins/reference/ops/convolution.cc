// Convolution, and the ops that spread values back over an image.
#include "plugins/reference/arithmetic.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/product.h"
#include "plugins/reference/window.h"

namespace tenon::reference {
namespace {

void Conv(const Call& call) {
  const Arg weights = call.input(1);
  Floats y = Convolve(call, ReadFloats(call.input(0)), ReadFloats(weights), weights.dims());
  AddBias(y, call.output().dims(), call.input(2));
  Write(call.output(), y);
}

// Adds `columns`, which is [channels, taps, positions], into the image that the window slides over.
template <typename T>
Vector<T> Spread(const Call& call, const Vector<T>& columns, const Window& window) {
  const Arg image = call.output();
  const int64_t channels = CountBefore(image, 2);
  const int64_t plane = CountFrom(image, 2);
  Vector<T> sums(image.count());
  Pacer pacer(call);
  for (int64_t tap = 0; tap < window.size(); ++tap) {
    pacer.Count(1 + window.count());
    Ints offsets(window.count());
    for (int64_t i = 0; i < window.count(); ++i) offsets[i] = window.Offset(i, tap);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t row = (channel * window.size() + tap) * window.count();
      for (int64_t i = 0; i < window.count(); ++i) {
        if (offsets[i] >= 0) sums[channel * plane + offsets[i]] += columns[row + i];
      }
    }
  }
  return sums;
}

void ConvTranspose(const Call& call) {
  const Arg x = call.input(0);
  const Arg w = call.input(1);
  const Arg y = call.output();
  const Window window(call.attributes(), y.dims().subspan(2), x.dims().subspan(2),
                      w.dims().subspan(2));
  const int64_t groups = call.attributes().Int("group");
  const int64_t depth = x.dim(1) / groups;
  const int64_t rows = CountFrom(w, 1);
  const Ints filter_dims = {groups, rows, depth};
  const Floats filters = Pick(ReadFloats(w), Offsets(filter_dims, Ints{depth * rows, 1, rows}));
  const Floats columns = MatrixProduct(call, filters, filter_dims, ReadFloats(x),
                                       Ints{x.dim(0), groups, depth, window.count()});
  Floats values = Spread(call, columns, window);
  AddBias(values, y.dims(), call.input(2));
  Write(y, values);
}

void Col2Im(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const Dims image = y.dims().subspan(2);
  const Ints block = ReadInts(call.input(2));
  const Window window = Window::Fitting(call.attributes(), image, block);
  if (IsFloat(x)) {
    Write(y, Spread(call, ReadFloats(x), window));
  } else {
    Write(y, Spread(call, Read<uint64_t>(x), window));
  }
}

void CausalConvWithState(const Call& call) {
  const Arg state = call.output(1);
  const int64_t channels = state.dim(1);
  const int64_t history = state.dim(2);
  const int64_t length = call.input(0).dim(2);
  const int64_t taps = call.input(1).dim(2);
  const int64_t dilation = call.attributes().Int("dilation");
  const Floats x = ReadFloats(call.input(0));
  const Floats weights = ReadFloats(call.input(1));
  const Floats past = call.input(3) ? ReadFloats(call.input(3)) : Floats(state.count());
  // Sample `t` of a channel's history followed by its input.
  const auto sample = [&](int64_t line, int64_t t) {
    return t < history ? past[line * history + t] : x[line * length + t - history];
  };
  Floats y(x.size());
  Pacer pacer(call);
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    pacer.Count(taps);
    const int64_t line = i / length;
    for (int64_t tap = 0; tap < taps; ++tap) {
      y[i] += weights[line % channels * taps + tap] * sample(line, i % length + tap * dilation);
    }
  }
  AddBias(y, call.output().dims(), call.input(2));
  if (call.attributes().String("activation") != "none") {
    for (double& value : y) value *= Sigmoid(value);
  }
  Write(call.output(), y);
  Floats present(past.size());
  for (int64_t i = 0; i < std::ssize(present); ++i) {
    present[i] = sample(i / history, length + i % history);
  }
  Write(state, present);
}

constexpr Kernel kKernels[] = {
    {"CausalConvWithState", kFloats, CausalConvWithState},
    {"Col2Im", kNumbersAndBool, Col2Im},
    {"Conv", kFloats, Conv},
    {"ConvTranspose", kFloats, ConvTranspose},
};

}  // namespace

Family ConvolutionKernels() { return kKernels; }

}  // namespace tenon::reference
