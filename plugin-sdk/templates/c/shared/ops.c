/* The kernels, as plain loops. Tenon has checked each node's shapes and attributes by the time
 * that it gets here, and has worked out the shapes of its outputs. */
#include "ops.h"

#include <math.h>

#include "node.h"

/* A way to read an operand while stepping through a dense result of the shape `dims`. */
typedef struct view {
  int32_t rank;
  int64_t dims[MAX_RANK];
  int64_t strides[MAX_RANK];
} view;

/* Where the operand has what the result's element `index` needs. */
static int64_t offset_in(const view* operand, int64_t index) {
  int64_t offset = 0;
  for (int32_t axis = operand->rank; axis-- > 0; index /= operand->dims[axis]) {
    offset += index % operand->dims[axis] * operand->strides[axis];
  }
  return offset;
}

/* Reads the first `from_rank` axes of `from` as if they were the first `to_rank` of `to`. */
static view broadcast(const tn_value* from, int32_t from_rank, const tn_value* to,
                      int32_t to_rank) {
  view result = {.rank = to_rank};
  int64_t stride = 1;
  for (int32_t back = 1; back <= to_rank; ++back) {
    const int64_t size = back <= from_rank ? from->dims[from_rank - back] : 1;
    result.dims[to_rank - back] = to->dims[to_rank - back];
    result.strides[to_rank - back] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return result;
}

/* ---- Relu ----------------------------------------------------------------------------------- */

static const char* prepare_count(tn_context* context, const tn_node* node, void* plan) {
  (void)context;
  *(int64_t*)plan = element_count(node->outputs[0]);
  return NULL;
}

static const char* run_relu(const void* plan, const operands* all) {
  const int64_t count = *(const int64_t*)plan;
  const float* x = input(all, 0);
  float* y = output(all, 0);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i]; /* NaN stays NaN. */
  return NULL;
}

const routine relu_routine = {
    .prepare = prepare_count, .plan_bytes = sizeof(int64_t), .run = run_relu};

/* ---- Add and Mul ---------------------------------------------------------------------------- */

typedef struct binary_plan {
  int64_t count;
  view a, b;
} binary_plan;

static const char* prepare_binary(tn_context* context, const tn_node* node, void* plan) {
  (void)context;
  const tn_value* a = node->inputs[0];
  const tn_value* b = node->inputs[1];
  const tn_value* y = node->outputs[0];
  *(binary_plan*)plan = (binary_plan){element_count(y), broadcast(a, a->rank, y, y->rank),
                                      broadcast(b, b->rank, y, y->rank)};
  return NULL;
}

static void run_binary(const binary_plan* plan, const operands* all, float (*apply)(float, float)) {
  const float* a = input(all, 0);
  const float* b = input(all, 1);
  float* y = output(all, 0);
  for (int64_t i = 0; i < plan->count; ++i) {
    y[i] = apply(a[offset_in(&plan->a, i)], b[offset_in(&plan->b, i)]);
  }
}

static float add(float a, float b) { return a + b; }
static float mul(float a, float b) { return a * b; }

static const char* run_add(const void* plan, const operands* all) {
  run_binary(plan, all, add);
  return NULL;
}

static const char* run_mul(const void* plan, const operands* all) {
  run_binary(plan, all, mul);
  return NULL;
}

const routine add_routine = {
    .prepare = prepare_binary, .plan_bytes = sizeof(binary_plan), .run = run_add};
const routine mul_routine = {
    .prepare = prepare_binary, .plan_bytes = sizeof(binary_plan), .run = run_mul};

/* ---- Transpose ------------------------------------------------------------------------------ */

typedef struct transpose_plan {
  int64_t count;
  view x;
} transpose_plan;

static const char* prepare_transpose(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  transpose_plan* plan = memory;
  const tn_value* x = node->inputs[0];
  const view dense = broadcast(x, x->rank, x, x->rank);
  plan->count = element_count(x);
  plan->x.rank = x->rank;
  for (int32_t axis = 0; axis < x->rank; ++axis) {
    const int64_t from = node_int(node, "perm", axis, x->rank - 1 - axis);
    plan->x.dims[axis] = dense.dims[from];
    plan->x.strides[axis] = dense.strides[from];
  }
  return NULL;
}

static const char* run_transpose(const void* memory, const operands* all) {
  const transpose_plan* plan = memory;
  const float* x = input(all, 0);
  float* y = output(all, 0);
  for (int64_t i = 0; i < plan->count; ++i) y[i] = x[offset_in(&plan->x, i)];
  return NULL;
}

const routine transpose_routine = {
    .prepare = prepare_transpose, .plan_bytes = sizeof(transpose_plan), .run = run_transpose};

/* ---- MatMul --------------------------------------------------------------------------------- */

/* [..., m, k] times [..., k, n]. A vector counts as one row on the left, or one column on the
 * right. The views count in matrices. */
typedef struct matmul_plan {
  int64_t rows, m, k, n;
  view a, b;
} matmul_plan;

static const char* prepare_matmul(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  matmul_plan* plan = memory;
  const tn_value* a = node->inputs[0];
  const tn_value* b = node->inputs[1];
  const tn_value* y = node->outputs[0];
  plan->m = a->rank > 1 ? a->dims[a->rank - 2] : 1;
  plan->k = a->dims[a->rank - 1];
  plan->n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
  plan->rows = element_count(y) / plan->n; /* A node with an empty result is never prepared. */
  const int32_t batch_rank = y->rank - (a->rank > 1) - (b->rank > 1);
  plan->a = broadcast(a, a->rank - 2, y, batch_rank);
  plan->b = broadcast(b, b->rank - 2, y, batch_rank);
  return NULL;
}

static const char* run_matmul(const void* memory, const operands* all) {
  const matmul_plan* plan = memory;
  const int64_t m = plan->m, k = plan->k, n = plan->n;
  const float* a = input(all, 0);
  const float* b = input(all, 1);
  float* y = output(all, 0);
  for (int64_t row = 0; row < plan->rows; ++row, y += n) {
    const int64_t a_row = (offset_in(&plan->a, row / m) * m + row % m) * k;
    const int64_t b_matrix = offset_in(&plan->b, row / m) * k * n;
    for (int64_t j = 0; j < n; ++j) y[j] = 0;
    for (int64_t i = 0; i < k; ++i) {
      for (int64_t j = 0; j < n; ++j) y[j] += a[a_row + i] * b[b_matrix + i * n + j];
    }
  }
  return NULL;
}

const routine matmul_routine = {
    .prepare = prepare_matmul, .plan_bytes = sizeof(matmul_plan), .run = run_matmul};
