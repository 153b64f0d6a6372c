/* Kernels that only move data. */
#include "node.h"
#include "ops.h"

/* ---- Concat --------------------------------------------------------------------------------- */

enum { MAX_PARTS = 512 };

typedef struct concat_plan {
  int64_t outer;
  int64_t widths[MAX_PARTS];
} concat_plan;

static const char* prepare_concat(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  concat_plan* plan = memory;
  if (node->num_inputs > MAX_PARTS) return "it joins at most 512 tensors";
  for (uint32_t i = 0; i < node->num_inputs; ++i) {
    const axis_split split = split_at(node->inputs[i], node_int(node, "axis", 0, 0));
    plan->outer = split.outer;
    plan->widths[i] = split.length * split.inner;
  }
  return NULL;
}

static const char* run_concat(const void* memory, const operands* all) {
  const concat_plan* plan = memory;
  float* y = output(all, 0);
  for (int64_t row = 0; row < plan->outer; ++row) {
    for (uint32_t i = 0; i < all->num_inputs; ++i) {
      const float* x = input(all, i);
      const int64_t width = plan->widths[i];
      for (int64_t j = 0; j < width; ++j) y[j] = x[row * width + j];
      y += width;
    }
  }
  return NULL;
}

const routine concat_routine = {
    .prepare = prepare_concat, .plan_bytes = sizeof(concat_plan), .run = run_concat};

/* ---- Gather --------------------------------------------------------------------------------- */

typedef struct gather_plan {
  axis_split split;
  int64_t count;
  int wide;
} gather_plan;

static const char* prepare_gather(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  gather_plan* plan = memory;
  plan->split = split_at(node->inputs[0], node_int(node, "axis", 0, 0));
  plan->count = element_count(node->inputs[1]);
  plan->wide = node->inputs[1]->dtype == TN_I64;
  return NULL;
}

static const char* run_gather(const void* memory, const operands* all) {
  const gather_plan* plan = memory;
  const axis_split split = plan->split;
  const float* x = input(all, 0);
  const void* indices = input(all, 1);
  float* y = output(all, 0);
  for (int64_t row = 0; row < split.outer; ++row) {
    for (int64_t i = 0; i < plan->count; ++i) {
      int64_t index = plan->wide ? ((const int64_t*)indices)[i] : ((const int32_t*)indices)[i];
      if (index < 0) index += split.length;
      if (index < 0 || index >= split.length) return "an index is out of range";
      const int64_t from = (row * split.length + index) * split.inner;
      memcpy(y, x + from, (size_t)split.inner * sizeof *y);
      y += split.inner;
    }
  }
  return NULL;
}

const routine gather_routine = {
    .prepare = prepare_gather, .plan_bytes = sizeof(gather_plan), .run = run_gather};

/* ---- Pad ------------------------------------------------------------------------------------ */

typedef struct pad_plan {
  int32_t rank;
  int64_t count;
  int64_t from[MAX_RANK];
  int64_t to[MAX_RANK];
  int64_t before[MAX_RANK];
  enum { CONSTANT, EDGE, REFLECT, WRAP } mode;
} pad_plan;

static const char* prepare_pad(tn_context* context, const tn_node* node, void* memory) {
  pad_plan* plan = memory;
  if (node_input(node, 3) != NULL) return "it takes no `axes`";
  const int64_t* pads = context->host->read_value(context, node->inputs[1]);
  if (node_string_is(node, "mode", "edge")) plan->mode = EDGE;
  if (node_string_is(node, "mode", "reflect")) plan->mode = REFLECT;
  if (node_string_is(node, "mode", "wrap")) plan->mode = WRAP;
  plan->rank = node->inputs[0]->rank;
  plan->count = element_count(node->outputs[0]);
  for (int32_t axis = 0; axis < plan->rank; ++axis) {
    plan->from[axis] = node->inputs[0]->dims[axis];
    plan->to[axis] = node->outputs[0]->dims[axis];
    plan->before[axis] = pads[axis];
    const int crops = pads[axis] < 0 || pads[plan->rank + axis] < 0;
    if (crops && plan->mode != CONSTANT) return "it crops only with a constant";
  }
  return NULL;
}

/* The place that stands in for `at`, which lies outside an axis of `size`, or -1 for the constant.
 */
static int64_t stand_in(const pad_plan* plan, int64_t at, int64_t size) {
  if (plan->mode == CONSTANT) return -1;
  if (plan->mode == EDGE || size == 1) return at < 0 ? 0 : size - 1;
  const int64_t period = plan->mode == WRAP ? size : 2 * (size - 1);
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase;
}

static const char* run_pad(const void* memory, const operands* all) {
  const pad_plan* plan = memory;
  const float* x = input(all, 0);
  const float* constant = input(all, 2);
  float* y = output(all, 0);
  for (int64_t i = 0; i < plan->count; ++i) {
    int64_t rest = i;
    int64_t offset = 0;
    int64_t stride = 1;
    int outside = 0;
    for (int32_t axis = plan->rank - 1; axis >= 0; --axis) {
      int64_t at = rest % plan->to[axis] - plan->before[axis];
      if (at < 0 || at >= plan->from[axis]) at = stand_in(plan, at, plan->from[axis]);
      outside |= at < 0;
      offset += at * stride;
      stride *= plan->from[axis];
      rest /= plan->to[axis];
    }
    y[i] = !outside ? x[offset] : constant != NULL ? *constant : 0;
  }
  return NULL;
}

const routine pad_routine = {
    .prepare = prepare_pad, .plan_bytes = sizeof(pad_plan), .run = run_pad};
