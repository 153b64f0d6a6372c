// A simulation of the chip, as plain loops over integers. Replace it with your driver's calls.
#include "chip.h"

#include <algorithm>
#include <numeric>

namespace chip {
namespace {

// An element as a number of steps from the real number 0: at most 255 either way.
int16_t Steps(uint8_t byte, bool is_signed, int32_t zero_point) {
  return static_cast<int16_t>((is_signed ? static_cast<int8_t>(byte) : byte) - zero_point);
}

int16_t Load(const Format& format, uint8_t byte) {
  return Steps(byte, format.is_signed, format.zero_point);
}

// Every result that the chip computes leaves it through here.
uint8_t Store(const Format& y, int64_t sum, tn_multiplier multiplier) {
  return static_cast<uint8_t>(tn_requantize(sum, multiplier, y.zero_point, y.min, y.max));
}

int64_t Offset(const View& view, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = view.dims.size(); axis-- > 0; index /= view.dims[axis]) {
    offset += index % view.dims[axis] * view.strides[axis];
  }
  return offset;
}

// Where in one channel a tap of the window lies, or -1 if it is in the padding.
int64_t Source(const Window& window, int64_t position, int64_t tap) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t i = window.axes.size(); i-- > 0;) {
    const WindowAxis& axis = window.axes[i];
    const int64_t at =
        position % axis.output * axis.stride - axis.pad_begin + tap % axis.kernel * axis.dilation;
    if (at < 0 || at >= axis.input) return -1;
    offset += at * stride;
    stride *= axis.input;
    position /= axis.output;
    tap /= axis.kernel;
  }
  return offset;
}

// Padding stands for the real number 0, which is 0 steps. Hardware that pads before it subtracts
// the zero point must therefore pad with the zero point.
constexpr int16_t kRealZero = 0;

// Fills patch[channel][tap] with the steps under one position of the window. `first` counts
// channels from the start of x.
void ReadPatch(const Format& format, const uint8_t* x, int64_t first, int64_t channels,
               const Window& window, int64_t position, int16_t padding, int16_t* patch) {
  for (int64_t tap = 0; tap < window.taps; ++tap) {
    const int64_t source = Source(window, position, tap);
    for (int64_t c = 0; c < channels; ++c) {
      patch[c * window.taps + tap] =
          source < 0 ? padding : Load(format, x[(first + c) * window.inputs + source]);
    }
  }
}

}  // namespace

void Run(const Conv& job, const uint8_t* x, const uint8_t* w, uint8_t* y, int16_t* patch) {
  const Product& product = job.product;
  const int64_t filters = std::ssize(product.channels) / job.groups;  // In one group.
  const int64_t depth = job.group_channels * job.window.taps;
  for (int64_t part = 0; part < job.batch * job.groups; ++part) {
    for (int64_t position = 0; position < job.window.outputs; ++position) {
      ReadPatch(product.x, x, part * job.group_channels, job.group_channels, job.window, position,
                kRealZero, patch);
      for (int64_t f = 0; f < filters; ++f) {
        const int64_t filter = part % job.groups * filters + f;
        const Channel& channel = product.channels[filter];
        int32_t sum = 0;
        for (int64_t i = 0; i < depth; ++i) {
          sum += patch[i] *
                 Steps(w[filter * depth + i], product.signed_weights, channel.weight_zero_point);
        }
        y[(part * filters + f) * job.window.outputs + position] =
            Store(product.y, int64_t{sum} + channel.bias, channel.multiplier);
      }
    }
  }
}

void Run(const MatMul& job, const uint8_t* x, const uint8_t* w, uint8_t* y) {
  const Product& product = job.product;
  for (int64_t row = 0; row < job.rows; ++row) {
    const int64_t x_start = Offset(job.x_rows, row);
    int64_t w_start = Offset(job.w_rows, row);
    for (const Channel& channel : product.channels) {
      int32_t sum = 0;
      for (int64_t i = 0; i < job.depth; ++i) {
        sum +=
            Load(product.x, x[x_start + i * job.x_step]) *
            Steps(w[w_start + i * job.w_step], product.signed_weights, channel.weight_zero_point);
      }
      *y++ = Store(product.y, int64_t{sum} + channel.bias, channel.multiplier);
      w_start += job.w_column_step;
    }
  }
}

void Run(const Pool& job, const uint8_t* x, uint8_t* y, int16_t* patch) {
  const Window& window = job.window;
  const int16_t padding = job.takes_largest ? INT16_MIN : kRealZero;
  for (int64_t image = 0; image < job.batch; ++image) {
    const int64_t first = image * job.channels;
    for (int64_t position = 0; position < window.outputs; ++position) {
      ReadPatch(job.x, x, first, job.channels, window, position, padding, patch);
      for (int64_t c = 0; c < job.channels; ++c) {
        const int16_t* taps = patch + c * window.taps;
        const int64_t result = job.takes_largest
                                   ? *std::max_element(taps, taps + window.taps)
                                   : std::accumulate(taps, taps + window.taps, int64_t{0});
        y[(first + c) * window.outputs + position] =
            Store(job.y, result, job.multipliers[position]);
      }
    }
  }
}

void Run(const Reduce& job, const uint8_t* x, uint8_t* y) {
  for (int64_t i = 0; i < job.count; ++i) {
    const int64_t start = Offset(job.kept, i);
    int64_t sum = 0;
    for (int64_t j = 0; j < job.terms; ++j) sum += Load(job.x, x[start + Offset(job.summed, j)]);
    y[i] = Store(job.y, sum, job.multiplier);
  }
}

void Run(const Add& job, const uint8_t* a, const uint8_t* b, uint8_t* y) {
  for (int64_t i = 0; i < job.count; ++i) {
    const int64_t sum = Load(job.a, a[Offset(job.a_view, i)]) * job.a_factor +
                        Load(job.b, b[Offset(job.b_view, i)]) * job.b_factor;
    y[i] = Store(job.y, sum, job.multiplier);
  }
}

void Run(const Rescale& job, const uint8_t* x, uint8_t* y) {
  for (int64_t row = 0; row < job.rows; ++row) {
    for (int64_t i = 0; i < job.length; ++i) {
      y[row * job.y_length + job.y_start + i] =
          Store(job.y, Load(job.x, x[row * job.length + i]), job.multiplier);
    }
  }
}

void Run(const LookUp& job, const uint8_t* x, uint8_t* y) {
  for (int64_t i = 0; i < job.count; ++i) y[i] = job.table[x[i]];
}

}  // namespace chip
