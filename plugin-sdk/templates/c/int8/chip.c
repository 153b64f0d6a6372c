/* A simulation of the chip, as plain loops over integers. Replace it with your driver's calls. */
#include "chip.h"

/* An element as a number of steps from the real number 0: at most 255 either way. */
static int16_t steps(uint8_t byte, bool is_signed, int32_t zero_point) {
  return (int16_t)((is_signed ? (int8_t)byte : byte) - zero_point);
}

static int16_t load(const chip_format* format, uint8_t byte) {
  return steps(byte, format->is_signed, format->zero_point);
}

/* Every result that the chip computes leaves it through here. */
static uint8_t store(const chip_format* y, int64_t sum, tn_multiplier multiplier) {
  return (uint8_t)tn_requantize(sum, multiplier, y->zero_point, y->min, y->max);
}

static int64_t offset_in(const chip_view* view, int64_t index) {
  int64_t offset = 0;
  for (int32_t axis = view->rank; axis-- > 0; index /= view->dims[axis]) {
    offset += index % view->dims[axis] * view->strides[axis];
  }
  return offset;
}

/* Where in one channel a tap of the window lies, or -1 if it is in the padding. */
static int64_t source_of(const chip_window* window, int64_t position, int64_t tap) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (int32_t i = window->rank; i-- > 0;) {
    const chip_window_axis* axis = &window->axes[i];
    const int64_t at = position % axis->output * axis->stride - axis->pad_begin +
                       tap % axis->kernel * axis->dilation;
    if (at < 0 || at >= axis->input) return -1;
    offset += at * stride;
    stride *= axis->input;
    position /= axis->output;
    tap /= axis->kernel;
  }
  return offset;
}

/* Padding stands for the real number 0, which is 0 steps. Hardware that pads before it subtracts
 * the zero point must therefore pad with the zero point. */
enum { REAL_ZERO = 0 };

/* Fills patch[channel][tap] with the steps under one position of the window. `first` counts
 * channels from the start of x. */
static void read_patch(const chip_format* format, const uint8_t* x, int64_t first, int64_t channels,
                       const chip_window* window, int64_t position, int16_t padding,
                       int16_t* patch) {
  for (int64_t tap = 0; tap < window->taps; ++tap) {
    const int64_t source = source_of(window, position, tap);
    for (int64_t c = 0; c < channels; ++c) {
      patch[c * window->taps + tap] =
          source < 0 ? padding : load(format, x[(first + c) * window->inputs + source]);
    }
  }
}

void chip_run_conv(const chip_conv* job, const uint8_t* x, const uint8_t* w, uint8_t* y,
                   int16_t* patch) {
  const chip_product* product = &job->product;
  const int64_t filters = product->num_channels / job->groups; /* In one group. */
  for (int64_t part = 0; part < job->batch * job->groups; ++part) {
    for (int64_t position = 0; position < job->window.outputs; ++position) {
      read_patch(&product->x, x, part * job->group_channels, job->group_channels, &job->window,
                 position, REAL_ZERO, patch);
      for (int64_t f = 0; f < filters; ++f) {
        const int64_t filter = part % job->groups * filters + f;
        const chip_channel* channel = &job->product.channels[filter];
        int32_t sum = 0;
        for (int64_t i = 0; i < product->depth; ++i) {
          sum += patch[i] * steps(w[filter * product->depth + i], product->signed_weights,
                                  channel->weight_zero_point);
        }
        y[(part * filters + f) * job->window.outputs + position] =
            store(&product->y, (int64_t)sum + channel->bias, channel->multiplier);
      }
    }
  }
}

void chip_run_matmul(const chip_matmul* job, const uint8_t* x, const uint8_t* w, uint8_t* y) {
  const chip_product* product = &job->product;
  for (int64_t row = 0; row < job->rows; ++row) {
    const int64_t x_start = offset_in(&job->x_rows, row);
    int64_t w_start = offset_in(&job->w_rows, row);
    for (int64_t column = 0; column < product->num_channels; ++column) {
      const chip_channel* channel = &job->product.channels[column];
      int32_t sum = 0;
      for (int64_t i = 0; i < product->depth; ++i) {
        sum += load(&product->x, x[x_start + i * job->x_step]) * steps(w[w_start + i * job->w_step],
                                                                       product->signed_weights,
                                                                       channel->weight_zero_point);
      }
      *y++ = store(&product->y, (int64_t)sum + channel->bias, channel->multiplier);
      w_start += job->w_column_step;
    }
  }
}

void chip_run_pool(const chip_pool* job, const uint8_t* x, uint8_t* y, int16_t* patch) {
  const chip_window* window = &job->window;
  const int16_t padding = job->takes_largest ? INT16_MIN : REAL_ZERO;
  for (int64_t image = 0; image < job->batch; ++image) {
    const int64_t first = image * job->channels;
    for (int64_t position = 0; position < window->outputs; ++position) {
      read_patch(&job->x, x, first, job->channels, window, position, padding, patch);
      for (int64_t c = 0; c < job->channels; ++c) {
        const int16_t* taps = patch + c * window->taps;
        int64_t result = taps[0];
        for (int64_t tap = 1; tap < window->taps; ++tap) {
          if (!job->takes_largest) {
            result += taps[tap];
          } else if (taps[tap] > result) {
            result = taps[tap];
          }
        }
        y[(first + c) * window->outputs + position] =
            store(&job->y, result, job->multipliers[position]);
      }
    }
  }
}

void chip_run_reduce(const chip_reduce* job, const uint8_t* x, uint8_t* y) {
  for (int64_t i = 0; i < job->count; ++i) {
    const int64_t start = offset_in(&job->kept, i);
    int64_t sum = 0;
    for (int64_t j = 0; j < job->terms; ++j) {
      sum += load(&job->x, x[start + offset_in(&job->summed, j)]);
    }
    y[i] = store(&job->y, sum, job->multiplier);
  }
}

void chip_run_add(const chip_add* job, const uint8_t* a, const uint8_t* b, uint8_t* y) {
  for (int64_t i = 0; i < job->count; ++i) {
    const int64_t sum = load(&job->a, a[offset_in(&job->a_view, i)]) * job->a_factor +
                        load(&job->b, b[offset_in(&job->b_view, i)]) * job->b_factor;
    y[i] = store(&job->y, sum, job->multiplier);
  }
}

void chip_run_rescale(const chip_rescale* job, const uint8_t* x, uint8_t* y) {
  for (int64_t row = 0; row < job->rows; ++row) {
    for (int64_t i = 0; i < job->length; ++i) {
      y[row * job->y_length + job->y_start + i] =
          store(&job->y, load(&job->x, x[row * job->length + i]), job->multiplier);
    }
  }
}

void chip_run_look_up(const chip_look_up* job, const uint8_t* x, uint8_t* y) {
  for (int64_t i = 0; i < job->count; ++i) y[i] = job->table[x[i]];
}
