/* Kernels that slide a window over an image. */
#include <math.h>

#include "node.h"
#include "ops.h"

/* ---- Conv, MaxPool and AveragePool ---------------------------------------------------------- */

static const char* accept_image(const tn_node* node) {
  if (node->inputs[0]->rank != 4) return "it has only 2-D windows";
  return node_output(node, 1) != NULL ? "it gives no indices" : NULL;
}

/* Where tap `k` of output `o` lies, which may be outside the image. */
static int64_t tap_at(const window_axis* axis, int64_t o, int64_t k) {
  return o * axis->stride - axis->pad_begin + k * axis->dilation;
}

static int inside(const window_axis* axis, int64_t at) { return at >= 0 && at < axis->input; }

/* ---- Conv ----------------------------------------------------------------------------------- */

enum { STRIP = 16 }; /* The outputs of one row that are summed together. */

typedef struct conv_plan {
  window_axis rows;
  window_axis columns;
  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t depth; /* The channels of one group. */
} conv_plan;

static const char* prepare_conv(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  conv_plan* plan = memory;
  const tn_value* weights = node->inputs[1];
  plan->rows = node_window(node, weights, 0);
  plan->columns = node_window(node, weights, 1);
  plan->batch = node->inputs[0]->dims[0];
  plan->channels = node->inputs[0]->dims[1];
  plan->filters = weights->dims[0];
  plan->depth = weights->dims[1];
  return plan->depth == 0 ? "it needs a channel" : NULL;
}

/* Adds one channel's taps to the sums of a strip. */
static void add_channel(const conv_plan* plan, const float* x, const float* w, int64_t row,
                        int64_t first, int32_t width, double* sums) {
  for (int64_t i = 0; i < plan->rows.kernel; ++i) {
    const int64_t y = tap_at(&plan->rows, row, i);
    if (!inside(&plan->rows, y)) continue;
    for (int64_t j = 0; j < plan->columns.kernel; ++j) {
      const float weight = w[i * plan->columns.kernel + j];
      for (int32_t lane = 0; lane < width; ++lane) {
        const int64_t at = tap_at(&plan->columns, first + lane, j);
        const int64_t pixel = y * plan->columns.input + at;
        if (inside(&plan->columns, at)) sums[lane] += x[pixel] * weight;
      }
    }
  }
}

static const char* run_conv(const void* memory, const operands* all) {
  const conv_plan* plan = memory;
  const float* bias = input(all, 2);
  float* y = output(all, 0);
  const int64_t plane = plan->rows.input * plan->columns.input;
  const int64_t window = plan->rows.kernel * plan->columns.kernel;
  const int64_t per_group = plan->filters / (plan->channels / plan->depth);
  for (int64_t map = 0; map < plan->batch * plan->filters; ++map) {
    const int64_t filter = map % plan->filters;
    const int64_t channel = map / plan->filters * plan->channels + filter / per_group * plan->depth;
    const float* x = (const float*)input(all, 0) + channel * plane;
    const float* w = (const float*)input(all, 1) + filter * plan->depth * window;
    for (int64_t row = 0; row < plan->rows.output; ++row) {
      for (int64_t first = 0; first < plan->columns.output; first += STRIP) {
        const int64_t left = plan->columns.output - first;
        const int32_t width = left < STRIP ? (int32_t)left : STRIP;
        double sums[STRIP] = {0};
        for (int64_t c = 0; c < plan->depth; ++c) {
          add_channel(plan, x + c * plane, w + c * window, row, first, width, sums);
        }
        for (int32_t lane = 0; lane < width; ++lane) {
          *y++ = (float)sums[lane] + (bias != NULL ? bias[filter] : 0);
        }
      }
    }
  }
  return NULL;
}

const routine conv_routine = {.accept = accept_image,
                              .prepare = prepare_conv,
                              .plan_bytes = sizeof(conv_plan),
                              .run = run_conv};

/* ---- MaxPool and AveragePool ---------------------------------------------------------------- */

typedef struct pool_plan {
  window_axis axes[2];
  int64_t padded_end[2]; /* With `ceil_mode` a window may reach past this. */
  int64_t planes;
  int averages;
  int counts_padding;
} pool_plan;

static const char* prepare_pool(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  pool_plan* plan = memory;
  for (uint32_t i = 0; i < 2; ++i) {
    const window_axis axis = plan->axes[i] = node_window(node, NULL, i);
    plan->padded_end[i] = axis.input + node_int(node, "pads", i + 2, 0);
    if (node_string_is(node, "auto_pad", "SAME_UPPER") ||
        node_string_is(node, "auto_pad", "SAME_LOWER")) {
      plan->padded_end[i] = INT64_MAX;
    }
  }
  plan->planes = node->inputs[0]->dims[0] * node->inputs[0]->dims[1];
  plan->averages = strcmp(node->op, "AveragePool") == 0;
  plan->counts_padding = node_int(node, "count_include_pad", 0, 0) != 0;
  return NULL;
}

static float pool_window(const pool_plan* plan, const float* x, int64_t row, int64_t column) {
  const window_axis* rows = &plan->axes[0];
  const window_axis* columns = &plan->axes[1];
  float largest = -INFINITY;
  double sum = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < rows->kernel; ++i) {
    for (int64_t j = 0; j < columns->kernel; ++j) {
      const int64_t y = tap_at(rows, row, i);
      const int64_t at = tap_at(columns, column, j);
      if (inside(rows, y) && inside(columns, at)) {
        const float value = x[y * columns->input + at];
        largest = fmaxf(largest, value);
        sum += value;
        ++count;
      } else if (plan->counts_padding && y < plan->padded_end[0] && at < plan->padded_end[1]) {
        ++count;
      }
    }
  }
  return plan->averages ? (float)(sum / (double)count) : largest;
}

static const char* run_pool(const void* memory, const operands* all) {
  const pool_plan* plan = memory;
  const float* x = input(all, 0);
  float* y = output(all, 0);
  for (int64_t plane = 0; plane < plan->planes; ++plane) {
    for (int64_t row = 0; row < plan->axes[0].output; ++row) {
      for (int64_t column = 0; column < plan->axes[1].output; ++column) {
        *y++ = pool_window(plan, x, row, column);
      }
    }
    x += plan->axes[0].input * plan->axes[1].input;
  }
  return NULL;
}

const routine pool_routine = {.accept = accept_image,
                              .prepare = prepare_pool,
                              .plan_bytes = sizeof(pool_plan),
                              .run = run_pool};
