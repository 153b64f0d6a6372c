/* The host's side of each op: it reads a quantised node and fills a job for the chip. All floating
 * point is here, where scales become multipliers and tables, and none of it is done in a run.
 * Tenon has checked each node's shapes, attributes and scales by the time that it gets here. */
#include "ops.h"

#include <math.h>
#include <stdlib.h>

#include "chip.h"
#include "node.h"
#include "tenon/sdk/quantization.h"

const char out_of_memory[] = "out of host memory";

/* ---- Operands ------------------------------------------------------------------------------- */

static const uint8_t* in(const tn_call* call, uint32_t i) { return call->inputs[i]->data; }
static uint8_t* out(const tn_call* call) { return call->outputs[0]->data; }

/* These two give null in a plain op, such as MaxPool on u8, whose integers stand for themselves. */
static const tn_quantization* input_quantization(const tn_node* node, uint32_t i) {
  return node->input_quantization != NULL ? node->input_quantization[i] : NULL;
}

static const tn_quantization* output_quantization(const tn_node* node) {
  return node->output_quantization != NULL ? node->output_quantization[0] : NULL;
}

static chip_format format_of(tn_context* context, const tn_value* value,
                             const tn_quantization* quantization) {
  const bool is_signed = value->dtype == TN_I8;
  if (quantization == NULL) {
    return (chip_format){is_signed, 0, is_signed ? -128 : 0, is_signed ? 127 : 255};
  }
  return (chip_format){is_signed, tn_read_zero_point(context, quantization, 0), quantization->min,
                       quantization->max};
}

static chip_format input_format(tn_context* context, const tn_node* node, uint32_t i) {
  return format_of(context, node->inputs[i], input_quantization(node, i));
}

static chip_format output_format(tn_context* context, const tn_node* node) {
  return format_of(context, node->outputs[0], output_quantization(node));
}

/* How many steps of the output one step of an input is. */
static double ratio_of(tn_context* context, const tn_node* node, uint32_t i) {
  return (double)tn_read_scale(context, input_quantization(node, i), 0) /
         tn_read_scale(context, output_quantization(node), 0);
}

static void add_axis(chip_view* view, int64_t size, int64_t stride) {
  view->dims[view->rank] = size;
  view->strides[view->rank++] = stride;
}

/* Reads the first `from_rank` axes of `from` as if they were the first `to_rank` of `to`. Each step
 * along the last of them passes `stride` elements. */
static chip_view broadcast(const tn_value* from, int32_t from_rank, const tn_value* to,
                           int32_t to_rank, int64_t stride) {
  chip_view view = {.rank = to_rank};
  for (int32_t back = 1; back <= to_rank; ++back) {
    const int64_t size = back <= from_rank ? from->dims[from_rank - back] : 1;
    view.dims[to_rank - back] = to->dims[to_rank - back];
    view.strides[to_rank - back] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return view;
}

/* A convolution passes its weights, and a pooling null. */
static chip_window window_of(const tn_node* node, const tn_value* weights) {
  chip_window window = {.rank = node->inputs[0]->rank - 2, .inputs = 1, .outputs = 1, .taps = 1};
  for (int32_t i = 0; i < window.rank; ++i) {
    const window_axis axis = node_window(node, weights, i);
    window.axes[i] = (chip_window_axis){axis.input,  axis.output,   axis.kernel,
                                        axis.stride, axis.dilation, axis.pad_begin};
    window.inputs *= axis.input;
    window.outputs *= axis.output;
    window.taps *= axis.kernel;
  }
  return window;
}

/* ---- Conv, Gemm and MatMul ------------------------------------------------------------------ */

static bool is_op(const tn_node* node, const char* op) { return strcmp(node->op, op) == 0; }

static bool is_product(const tn_node* node) {
  return is_op(node, "tenon.QuantizedConv") || is_op(node, "tenon.QuantizedGemm") ||
         is_op(node, "tenon.QuantizedMatMul");
}

/* For weights whose shape is known, and which have at least one output channel. */
static chip_product product_of(tn_context* context, const tn_node* node) {
  const tn_value* w = node->inputs[1];
  chip_product product = {input_format(context, node, 0), output_format(context, node),
                          w->dtype == TN_I8};
  if (is_op(node, "tenon.QuantizedConv") || node_int(node, "transB", 0, 0) != 0) {
    product.num_channels = w->dims[0];
    product.depth = element_count(w) / w->dims[0];
  } else {
    product.num_channels = w->rank > 1 ? w->dims[w->rank - 1] : 1;
    product.depth = w->dims[w->rank > 1 ? w->rank - 2 : 0];
  }
  return product;
}

static tn_status* fill_channels(tn_context* context, void* user, void* destination) {
  const tn_node* node = user;
  const tn_quantization* weights = input_quantization(node, 1);
  const int32_t* bias =
      node_input(node, 2) != NULL ? context->host->read_value(context, node->inputs[2]) : NULL;
  chip_channel* channels = destination;
  for (int64_t c = 0, count = product_of(context, node).num_channels; c < count; ++c) {
    const double ratio = ratio_of(context, node, 0) * tn_read_scale(context, weights, c);
    channels[c] = (chip_channel){tn_read_zero_point(context, weights, c),
                                 bias != NULL ? bias[c] : 0, tn_make_multiplier(ratio)};
  }
  return NULL;
}

tn_status* store_channels(tn_context* context, const tn_node* node, void* job) {
  if (!is_product(node)) return NULL;
  chip_product* product = job; /* It is the first member of each such job. */
  const tn_quantization* weights = input_quantization(node, 1);
  const tn_value* sources[] = {input_quantization(node, 0)->scale, weights->scale,
                               weights->zero_point, node_input(node, 2),
                               output_quantization(node)->scale};
  const tn_weight table = {.size = sizeof table,
                           .num_sources = sizeof sources / sizeof sources[0],
                           .sources = sources,
                           .tag = "channels",
                           .bytes = product->num_channels * sizeof(chip_channel),
                           .fill = fill_channels,
                           .user = (void*)node};
  const tn_arg* stored = NULL;
  tn_status* status = context->host->store_weight(context, &table, &stored);
  if (status == NULL) product->channels = stored->data;
  return status;
}

const char* prepare_conv(tn_context* context, const tn_node* node, tn_prepared* result) {
  const chip_product product = product_of(context, node);
  chip_conv* job = result->plan = malloc(sizeof *job);
  if (job == NULL) return out_of_memory;
  *job = (chip_conv){.product = product,
                     .batch = node->inputs[0]->dims[0],
                     .groups = node_int(node, "group", 0, 1),
                     .group_channels = node->inputs[1]->dims[1],
                     .window = window_of(node, node->inputs[1])};
  result->scratch_bytes = product.depth * sizeof(int16_t);
  return NULL;
}

void run_conv(const tn_call* call) {
  chip_run_conv(call->plan, in(call, 0), in(call, 1), out(call), call->scratch->data);
}

/* A job with all but the strides, or null if there is no memory. */
static chip_matmul* create_matmul(tn_context* context, const tn_node* node) {
  const chip_product product = product_of(context, node);
  chip_matmul* job = calloc(1, sizeof *job);
  if (job == NULL) return NULL;
  job->product = product;
  job->rows = element_count(node->outputs[0]) / product.num_channels;
  return job;
}

/* Either matrix may be transposed. In a quantised Gemm, `alpha` and `beta` are 1. */
const char* prepare_gemm(tn_context* context, const tn_node* node, tn_prepared* result) {
  chip_matmul* job = result->plan = create_matmul(context, node);
  if (job == NULL) return out_of_memory;
  const bool x_transposed = node_int(node, "transA", 0, 0) != 0;
  const bool w_transposed = node_int(node, "transB", 0, 0) != 0;
  add_axis(&job->x_rows, job->rows, x_transposed ? 1 : job->product.depth);
  job->x_step = x_transposed ? job->rows : 1;
  job->w_step = w_transposed ? 1 : job->product.num_channels;
  job->w_column_step = w_transposed ? job->product.depth : 1;
  return NULL;
}

/* [..., m, k] times [..., k, n], with the leading axes broadcast. A vector counts as one row on the
 * left, or one column on the right. */
const char* prepare_matmul(tn_context* context, const tn_node* node, tn_prepared* result) {
  chip_matmul* job = result->plan = create_matmul(context, node);
  if (job == NULL) return out_of_memory;
  const tn_value* x = node->inputs[0];
  const tn_value* w = node->inputs[1];
  const tn_value* y = node->outputs[0];
  const int64_t m = x->rank > 1 ? x->dims[x->rank - 2] : 1;
  const int64_t k = job->product.depth;
  const int64_t n = job->product.num_channels;
  const int32_t batch_rank = y->rank - (x->rank > 1) - (w->rank > 1);
  job->x_rows = broadcast(x, x->rank - 2, y, batch_rank, m * k);
  job->w_rows = broadcast(w, w->rank - 2, y, batch_rank, k * n);
  add_axis(&job->x_rows, m, k);
  add_axis(&job->w_rows, m, 0);
  job->x_step = 1;
  job->w_step = n;
  job->w_column_step = 1;
  return NULL;
}

void run_matmul(const tn_call* call) {
  chip_run_matmul(call->plan, in(call, 0), in(call, 1), out(call));
}

/* ---- The chip's limits ---------------------------------------------------------------------- */

/* The most steps that an element can be from its zero point. */
static int64_t most_steps(bool is_signed, int32_t zero_point) {
  const int32_t from_lowest = zero_point - (is_signed ? -128 : 0);
  return from_lowest > 127 ? from_lowest : 255 - from_lowest;
}

static bool sums_could_overflow(tn_context* context, const tn_node* node) {
  const tn_value* w = node->inputs[1];
  if (w->rank < 0) return false;
  for (int32_t axis = 0; axis < w->rank; ++axis) {
    if (w->dims[axis] <= 0) return false; /* Not known yet, or there is nothing to sum. */
  }
  const chip_product product = product_of(context, node);
  for (int64_t c = 0; c < product.num_channels; ++c) {
    const int32_t zero_point = tn_read_zero_point(context, input_quantization(node, 1), c);
    const int64_t largest_term = most_steps(product.x.is_signed, product.x.zero_point) *
                                 most_steps(product.signed_weights, zero_point);
    if (product.depth > INT32_MAX / largest_term) return true;
  }
  return false;
}

const char* check_limits(tn_context* context, const tn_node* node) {
  for (uint32_t i = 0; i < node->num_inputs; ++i) {
    const tn_value* input = node->inputs[i];
    if (input != NULL && input->rank > CHIP_MAX_RANK) return "a tensor has too many axes";
  }
  if (node_output(node, 1) != NULL) return "the chip gives one result, and no indices";
  if (is_product(node) && sums_could_overflow(context, node))
    return "its sums could overflow 32 bits";
  return NULL;
}

/* ---- Pooling and means ---------------------------------------------------------------------- */

/* The taps at `position` that lie from `begin` before the input to `end` after it, on one axis. */
static int64_t taps_within(const chip_window_axis* axis, int64_t position, int64_t begin,
                           int64_t end) {
  int64_t count = 0;
  for (int64_t k = 0; k < axis->kernel; ++k) {
    const int64_t at = position * axis->stride - axis->pad_begin + k * axis->dilation;
    if (at >= -begin && at < axis->input + end) ++count;
  }
  return count;
}

static const char* prepare_pool(tn_context* context, const tn_node* node, tn_prepared* result,
                                bool takes_largest) {
  const chip_window window = window_of(node, NULL);
  chip_pool* job = result->plan = malloc(sizeof *job + window.outputs * sizeof(tn_multiplier));
  if (job == NULL) return out_of_memory;
  *job = (chip_pool){.x = input_format(context, node, 0),
                     .y = output_format(context, node),
                     .takes_largest = takes_largest,
                     .batch = node->inputs[0]->dims[0],
                     .channels = node->inputs[0]->dims[1],
                     .window = window};
  result->scratch_bytes = job->channels * window.taps * sizeof(int16_t);

  /* How much of the padding a mean counts. With `ceil_mode` a window may reach past it. */
  int64_t begin[CHIP_MAX_RANK] = {0};
  int64_t end[CHIP_MAX_RANK] = {0};
  for (int32_t i = 0; i < window.rank && node_int(node, "count_include_pad", 0, 0) != 0; ++i) {
    const window_axis axis = node_window(node, NULL, i);
    begin[i] = axis.pad_begin;
    end[i] = axis.pad_end;
  }
  const double ratio = ratio_of(context, node, 0);
  for (int64_t position = 0; position < window.outputs; ++position) {
    int64_t taps = 1;
    int64_t rest = position;
    for (int32_t i = window.rank; i-- > 0; rest /= window.axes[i].output) {
      taps *= taps_within(&window.axes[i], rest % window.axes[i].output, begin[i], end[i]);
    }
    if (taps == 0) return "a window holds nothing but padding";
    job->multipliers[position] = tn_make_multiplier(takes_largest ? ratio : ratio / taps);
  }
  return NULL;
}

const char* prepare_average_pool(tn_context* context, const tn_node* node, tn_prepared* result) {
  return prepare_pool(context, node, result, false);
}

const char* prepare_max_pool(tn_context* context, const tn_node* node, tn_prepared* result) {
  return prepare_pool(context, node, result, true);
}

void run_pool(const tn_call* call) {
  chip_run_pool(call->plan, in(call, 0), out(call), call->scratch->data);
}

/* `summed_axes` has a bit for each. */
static const char* prepare_mean(tn_context* context, const tn_node* node, tn_prepared* result,
                                uint32_t summed_axes) {
  chip_reduce* job = result->plan = calloc(1, sizeof *job);
  if (job == NULL) return out_of_memory;
  const tn_value* x = node->inputs[0];
  const chip_view dense = broadcast(x, x->rank, x, x->rank, 1);
  for (int32_t axis = 0; axis < x->rank; ++axis) {
    chip_view* view = (summed_axes >> axis & 1) != 0 ? &job->summed : &job->kept;
    add_axis(view, dense.dims[axis], dense.strides[axis]);
  }
  job->x = input_format(context, node, 0);
  job->y = output_format(context, node);
  job->count = element_count(node->outputs[0]); /* A node with an empty result is never prepared. */
  job->terms = element_count(x) / job->count;
  if (job->terms == 0) return "it is a mean of no elements";
  job->multiplier = tn_make_multiplier(ratio_of(context, node, 0) / job->terms);
  return NULL;
}

const char* prepare_reduce_mean(tn_context* context, const tn_node* node, tn_prepared* result) {
  const tn_value* axes = node_input(node, 1);
  if (axes == NULL || element_count(axes) == 0) {
    const bool sums_nothing = node_int(node, "noop_with_empty_axes", 0, 0) != 0;
    return prepare_mean(context, node, result, sums_nothing ? 0 : ~0U);
  }
  const int64_t* list = context->host->read_value(context, axes);
  uint32_t summed_axes = 0;
  for (int64_t i = 0; i < element_count(axes); ++i) {
    summed_axes |= 1U << (list[i] < 0 ? list[i] + node->inputs[0]->rank : list[i]);
  }
  return prepare_mean(context, node, result, summed_axes);
}

const char* prepare_global_average_pool(tn_context* context, const tn_node* node,
                                        tn_prepared* result) {
  return prepare_mean(context, node, result, ~0U << 2); /* All but the batch and the channels. */
}

void run_mean(const tn_call* call) { chip_run_reduce(call->plan, in(call, 0), out(call)); }

/* ---- Add, Concat and Identity --------------------------------------------------------------- */

const char* prepare_add(tn_context* context, const tn_node* node, tn_prepared* result) {
  chip_add* job = result->plan = malloc(sizeof *job);
  if (job == NULL) return out_of_memory;
  const tn_value* a = node->inputs[0];
  const tn_value* b = node->inputs[1];
  const tn_value* y = node->outputs[0];
  const double a_ratio = ratio_of(context, node, 0);
  const double b_ratio = ratio_of(context, node, 1);
  /* The common scale is so fine that rounding the factors to integers hardly moves a result. */
  const double unit = fmax(a_ratio, b_ratio) / (1 << 30);
  *job = (chip_add){.a = input_format(context, node, 0),
                    .b = input_format(context, node, 1),
                    .y = output_format(context, node),
                    .count = element_count(y),
                    .a_view = broadcast(a, a->rank, y, y->rank, 1),
                    .b_view = broadcast(b, b->rank, y, y->rank, 1),
                    .a_factor = llround(a_ratio / unit),
                    .b_factor = llround(b_ratio / unit),
                    .multiplier = tn_make_multiplier(unit)};
  return NULL;
}

void run_add(const tn_call* call) { chip_run_add(call->plan, in(call, 0), in(call, 1), out(call)); }

/* Each input has a quantisation, and a job, of its own. Identity, which requantises, is the Concat
 * of one input along axis 0. It is also how a Relu or Clip arrives that follows no other op. */
const char* prepare_concat(tn_context* context, const tn_node* node, tn_prepared* result) {
  chip_rescale* jobs = result->plan = malloc(node->num_inputs * sizeof *jobs);
  if (jobs == NULL) return out_of_memory;
  const tn_value* y = node->outputs[0];
  const int64_t axis = node_int(node, "axis", 0, 0);
  int64_t rows = 1;
  for (int64_t i = 0; i < (axis < 0 ? axis + y->rank : axis); ++i) rows *= y->dims[i];
  int64_t start = 0;
  for (uint32_t i = 0; i < node->num_inputs; ++i) {
    jobs[i] = (chip_rescale){.x = input_format(context, node, i),
                             .y = output_format(context, node),
                             .rows = rows,
                             .length = element_count(node->inputs[i]) / rows,
                             .y_length = element_count(y) / rows,
                             .y_start = start,
                             .multiplier = tn_make_multiplier(ratio_of(context, node, i))};
    start += jobs[i].length;
  }
  return NULL;
}

void run_concat(const tn_call* call) {
  const chip_rescale* jobs = call->plan;
  for (uint32_t i = 0; i < call->num_inputs; ++i)
    chip_run_rescale(&jobs[i], in(call, i), out(call));
}

/* ---- Functions of one element --------------------------------------------------------------- */

/* An input has only 256 values, so the host works out the result for each. `function` gets the node
 * for the sake of its attributes. */
static const char* prepare_table(tn_context* context, const tn_node* node, tn_prepared* result,
                                 double (*function)(const tn_node* node, double x)) {
  chip_look_up* job = result->plan = malloc(sizeof *job);
  if (job == NULL) return out_of_memory;
  const chip_format x = input_format(context, node, 0);
  const chip_format y = output_format(context, node);
  const double x_scale = tn_read_scale(context, input_quantization(node, 0), 0);
  const double y_scale = tn_read_scale(context, output_quantization(node), 0);
  job->count = element_count(node->outputs[0]);
  for (int32_t integer = x.min; integer <= x.max; ++integer) {
    const double real = function(node, (integer - x.zero_point) * x_scale);
    /* As a multiplier of 1, any number is rounded and saturated safely: an infinity or NaN too. */
    job->table[(uint8_t)integer] =
        (uint8_t)tn_requantize(1, tn_make_multiplier(real / y_scale), y.zero_point, y.min, y.max);
  }
  return NULL;
}

void run_table(const tn_call* call) { chip_run_look_up(call->plan, in(call, 0), out(call)); }

static double sigmoid(const tn_node* node, double x) {
  (void)node;
  return 1 / (1 + exp(-x));
}

const char* prepare_sigmoid(tn_context* context, const tn_node* node, tn_prepared* result) {
  return prepare_table(context, node, result, sigmoid);
}
