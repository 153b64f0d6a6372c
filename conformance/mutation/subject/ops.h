/* The plugin that mutate.py mutates is the C `device` template, with this table in place of its
 * own. The kernels in this folder add what the template lacks: windows, tiles, blocks and indices.
 * A comment that starts a section names the ops that its code serves. */
#ifndef TENON_CONFORMANCE_MUTATION_SUBJECT_OPS_H_
#define TENON_CONFORMANCE_MUTATION_SUBJECT_OPS_H_

#include "routine.h"

#define F32 TN_DTYPE_BIT(TN_F32)

#define FOR_EACH_OP(ROW)                             \
  ROW("Add", F32, add_routine)                       \
  ROW("ArgMax", F32, argmax_routine)                 \
  ROW("AveragePool", F32, pool_routine)              \
  ROW("Concat", F32, concat_routine)                 \
  ROW("Conv", F32, conv_routine)                     \
  ROW("CumSum", F32, cumsum_routine)                 \
  ROW("Gather", F32, gather_routine)                 \
  ROW("Gemm", F32, gemm_routine)                     \
  ROW("LayerNormalization", F32, layer_norm_routine) \
  ROW("MatMul", F32, matmul_routine)                 \
  ROW("MaxPool", F32, pool_routine)                  \
  ROW("Mul", F32, mul_routine)                       \
  ROW("Pad", F32, pad_routine)                       \
  ROW("Relu", F32, relu_routine)                     \
  ROW("Softmax", F32, softmax_routine)               \
  ROW("Transpose", F32, transpose_routine)

#define DECLARE_ROUTINE(name, types, how) extern const routine how;
FOR_EACH_OP(DECLARE_ROUTINE)

/* A tensor as [outer, length, inner] around one axis. */
typedef struct axis_split {
  int64_t outer;
  int64_t length;
  int64_t inner;
} axis_split;

axis_split split_at(const tn_value* value, int64_t axis);

#endif /* TENON_CONFORMANCE_MUTATION_SUBJECT_OPS_H_ */
