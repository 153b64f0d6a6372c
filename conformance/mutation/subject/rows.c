/* Kernels that work along one axis, and a tiled product. */
#include <math.h>

#include "node.h"
#include "ops.h"

/* ---- Softmax, ArgMax, CumSum, LayerNormalization, Concat and Gather ------------------------- */

axis_split split_at(const tn_value* value, int64_t axis) {
  if (axis < 0) axis += value->rank;
  axis_split split = {1, value->dims[axis], 1};
  for (int32_t i = 0; i < value->rank; ++i) {
    if (i < axis) split.outer *= value->dims[i];
    if (i > axis) split.inner *= value->dims[i];
  }
  return split;
}

typedef struct row_plan {
  axis_split split;
  int last_index;
  int exclusive;
  int reverse;
} row_plan;

static const char* prepare_rows(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  row_plan* plan = memory;
  plan->split = split_at(node->inputs[0], node_int(node, "axis", 0, 0));
  plan->last_index = node_int(node, "select_last_index", 0, 0) != 0;
  return NULL;
}

static int64_t row_start(axis_split split, int64_t row) {
  return row / split.inner * split.length * split.inner + row % split.inner;
}

/* ---- Softmax -------------------------------------------------------------------------------- */

enum { BLOCK = 32 };

/* One pass finds the maximum and the sum, which is scaled down whenever a block raises the former.
 */
static void softmax_row(const float* x, float* y, int64_t length, int64_t step) {
  float top = -INFINITY;
  double sum = 0;
  for (int64_t first = 0; first < length; first += BLOCK) {
    const int64_t end = first + BLOCK < length ? first + BLOCK : length;
    float raised = top;
    for (int64_t i = first; i < end; ++i) raised = fmaxf(raised, x[i * step]);
    const float shift = raised == -INFINITY ? 0 : raised;
    sum *= expf(top - shift);
    for (int64_t i = first; i < end; ++i) sum += expf(x[i * step] - shift);
    top = raised;
  }
  for (int64_t i = 0; i < length; ++i) y[i * step] = (float)(expf(x[i * step] - top) / sum);
}

static const char* run_softmax(const void* memory, const operands* all) {
  const axis_split split = ((const row_plan*)memory)->split;
  const float* x = input(all, 0);
  float* y = output(all, 0);
  for (int64_t row = 0; row < split.outer * split.inner; ++row) {
    const int64_t start = row_start(split, row);
    softmax_row(x + start, y + start, split.length, split.inner);
  }
  return NULL;
}

const routine softmax_routine = {
    .prepare = prepare_rows, .plan_bytes = sizeof(row_plan), .run = run_softmax};

/* ---- ArgMax --------------------------------------------------------------------------------- */

static const char* run_argmax(const void* memory, const operands* all) {
  const row_plan* plan = memory;
  const axis_split split = plan->split;
  int64_t* y = output(all, 0);
  for (int64_t row = 0; row < split.outer * split.inner; ++row) {
    const float* x = (const float*)input(all, 0) + row_start(split, row);
    int64_t best = 0;
    float top = x[0];
    for (int64_t i = 1; i < split.length; ++i) {
      const float value = x[i * split.inner];
      if (value > top || (plan->last_index && value == top)) {
        top = value;
        best = i;
      }
    }
    y[row] = best;
  }
  return NULL;
}

const routine argmax_routine = {
    .prepare = prepare_rows, .plan_bytes = sizeof(row_plan), .run = run_argmax};

/* ---- CumSum --------------------------------------------------------------------------------- */

static const char* prepare_cumsum(tn_context* context, const tn_node* node, void* memory) {
  row_plan* plan = memory;
  const void* axis = context->host->read_value(context, node->inputs[1]);
  if (axis == NULL) return "its axis must be known before the run";
  const int wide = node->inputs[1]->dtype == TN_I64;
  plan->split = split_at(node->inputs[0], wide ? *(const int64_t*)axis : *(const int32_t*)axis);
  plan->exclusive = node_int(node, "exclusive", 0, 0) != 0;
  plan->reverse = node_int(node, "reverse", 0, 0) != 0;
  return NULL;
}

static const char* run_cumsum(const void* memory, const operands* all) {
  const row_plan* plan = memory;
  const axis_split split = plan->split;
  const float* x = input(all, 0);
  float* y = output(all, 0);
  for (int64_t row = 0; row < split.outer * split.inner; ++row) {
    double sum = 0;
    for (int64_t i = 0; i < split.length; ++i) {
      const int64_t place = plan->reverse ? split.length - 1 - i : i;
      const int64_t at = row_start(split, row) + place * split.inner;
      y[at] = (float)(plan->exclusive ? sum : sum + x[at]);
      sum += x[at];
    }
  }
  return NULL;
}

const routine cumsum_routine = {
    .prepare = prepare_cumsum, .plan_bytes = sizeof(row_plan), .run = run_cumsum};

/* ---- LayerNormalization --------------------------------------------------------------------- */

typedef struct norm_plan {
  int64_t rows;
  int64_t width;
  int64_t scales; /* How many there are. They repeat along a row. */
  int64_t biases;
  float epsilon;
} norm_plan;

/* Whether the operand's shape is the end of the input's. */
static int is_suffix(const tn_value* operand, const tn_value* x) {
  return memcmp(operand->dims, x->dims + x->rank - operand->rank,
                (size_t)operand->rank * sizeof *x->dims) == 0;
}

static const char* prepare_layer_norm(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  norm_plan* plan = memory;
  const tn_value* x = node->inputs[0];
  const tn_value* bias = node_input(node, 2);
  const axis_split split = split_at(x, node_int(node, "axis", 0, 0));
  plan->rows = split.outer;
  plan->width = split.length * split.inner;
  plan->scales = element_count(node->inputs[1]);
  plan->biases = bias != NULL ? element_count(bias) : 0;
  plan->epsilon = node_float(node, "epsilon", 0);
  const int fits = is_suffix(node->inputs[1], x) && (bias == NULL || is_suffix(bias, x));
  return fits ? NULL : "it broadcasts only along the first axes";
}

static const char* run_layer_norm(const void* memory, const operands* all) {
  const norm_plan* plan = memory;
  const float* x = input(all, 0);
  const float* scale = input(all, 1);
  const float* bias = input(all, 2);
  float* y = output(all, 0);
  float* means = output(all, 1);
  float* inverses = output(all, 2);
  for (int64_t row = 0; row < plan->rows; ++row) {
    const int64_t start = row * plan->width;
    const int64_t end = start + plan->width;
    double sum = 0;
    for (int64_t i = start; i < end; ++i) sum += x[i];
    const double mean = sum / (double)plan->width;
    double squares = 0;
    for (int64_t i = start; i < end; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double inverse = 1 / sqrt(squares / (double)plan->width + plan->epsilon);
    for (int64_t i = start; i < end; ++i) {
      y[i] = (float)((x[i] - mean) * inverse) * scale[i % plan->scales];
      if (bias != NULL) y[i] += bias[i % plan->biases];
    }
    if (means != NULL) means[row] = (float)mean;
    if (inverses != NULL) inverses[row] = (float)inverse;
  }
  return NULL;
}

const routine layer_norm_routine = {
    .prepare = prepare_layer_norm, .plan_bytes = sizeof(norm_plan), .run = run_layer_norm};

/* ---- Gemm ----------------------------------------------------------------------------------- */

enum { TILE = 8, CHUNK = 4096 }; /* A tile of columns takes the depth in chunks. */

/* The steps from one row, and from one column, to the next. */
typedef struct matrix {
  int64_t row;
  int64_t column;
} matrix;

typedef struct gemm_plan {
  int64_t m;
  int64_t k;
  int64_t n;
  matrix a, b, c;
  float alpha, beta;
} gemm_plan;

static const char* prepare_gemm(tn_context* context, const tn_node* node, void* memory) {
  (void)context;
  gemm_plan* plan = memory;
  const int flips_a = node_int(node, "transA", 0, 0) != 0;
  const int flips_b = node_int(node, "transB", 0, 0) != 0;
  plan->m = node->outputs[0]->dims[0];
  plan->n = node->outputs[0]->dims[1];
  plan->k = node->inputs[0]->dims[flips_a ? 0 : 1];
  plan->a = flips_a ? (matrix){1, plan->m} : (matrix){plan->k, 1};
  plan->b = flips_b ? (matrix){1, plan->k} : (matrix){plan->n, 1};
  const tn_value* c = node_input(node, 2);
  if (c != NULL && c->rank > 0 && c->dims[c->rank - 1] > 1) plan->c.column = 1;
  if (c != NULL && c->rank == 2 && c->dims[0] > 1) plan->c.row = c->dims[1];
  plan->alpha = node_float(node, "alpha", 1);
  plan->beta = c != NULL ? node_float(node, "beta", 1) : 0;
  return NULL;
}

static void gemm_tile(const gemm_plan* plan, const operands* all, int64_t row, int64_t first) {
  const float* a = input(all, 0);
  const float* b = input(all, 1);
  const float* c = input(all, 2);
  float* y = (float*)output(all, 0) + row * plan->n;
  const int64_t last = first + TILE < plan->n ? first + TILE : plan->n;
  for (int64_t j = first; j < last; ++j) {
    y[j] = plan->beta != 0 ? plan->beta * c[row * plan->c.row + j * plan->c.column] : 0;
  }
  for (int64_t start = 0; start < plan->k; start += CHUNK) {
    const int64_t end = start + CHUNK < plan->k ? start + CHUNK : plan->k;
    float sums[TILE] = {0};
    for (int64_t i = start; i < end; ++i) {
      const float factor = a[row * plan->a.row + i * plan->a.column];
      for (int64_t j = first; j < last; ++j) {
        sums[j - first] += factor * b[i * plan->b.row + j * plan->b.column];
      }
    }
    for (int64_t j = first; j < last; ++j) y[j] += plan->alpha * sums[j - first];
  }
}

static const char* run_gemm(const void* memory, const operands* all) {
  const gemm_plan* plan = memory;
  for (int64_t row = 0; row < plan->m; ++row) {
    for (int64_t first = 0; first < plan->n; first += TILE) gemm_tile(plan, all, row, first);
  }
  return NULL;
}

const routine gemm_routine = {
    .prepare = prepare_gemm, .plan_bytes = sizeof(gemm_plan), .run = run_gemm};
