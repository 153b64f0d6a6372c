/* The ops that the device computes. A new one needs a row here and a function in ops.c. */
#ifndef OPS_H_
#define OPS_H_

#include <stdint.h>

#include "tenon/plugin.h"

/* The name, the claim's flags, the function that fills a job for the chip, and the one to run it.
 * The name is "tenon.Quantized" and then ONNX's. An op that only moves data, such as MaxPool, has
 * its plain name: it runs on the integers themselves, and Tenon requantises apart from it. */
#define FOR_EACH_OP(ROW)                                                            \
  ROW("tenon.QuantizedAdd", 0, prepare_add, run_add)                                \
  ROW("tenon.QuantizedAveragePool", 0, prepare_average_pool, run_pool)              \
  ROW("tenon.QuantizedConcat", 0, prepare_concat, run_concat)                       \
  ROW("tenon.QuantizedConv", TN_CLAIM_PER_CHANNEL, prepare_conv, run_conv)          \
  ROW("tenon.QuantizedGemm", TN_CLAIM_PER_CHANNEL, prepare_gemm, run_matmul)        \
  ROW("tenon.QuantizedGlobalAveragePool", 0, prepare_global_average_pool, run_mean) \
  ROW("tenon.QuantizedIdentity", 0, prepare_concat, run_concat)                     \
  ROW("tenon.QuantizedMatMul", TN_CLAIM_PER_CHANNEL, prepare_matmul, run_matmul)    \
  ROW("tenon.QuantizedReduceMean", 0, prepare_reduce_mean, run_mean)                \
  ROW("tenon.QuantizedSigmoid", 0, prepare_sigmoid, run_table)                      \
  ROW("MaxPool", 0, prepare_max_pool, run_pool)

/* Runs on the host when the node's shapes are new. It sets `result->plan` to a job from malloc(),
 * which holds all that a run needs: the node is gone by then. It returns null, `out_of_memory`, or
 * a string literal that says why it declines these shapes. The caller frees the job in any case. */
typedef const char* prepare_function(tn_context* context, const tn_node* node, tn_prepared* result);
extern const char out_of_memory[];

/* Completes the job of a convolution or matrix product with its table of channels, and leaves any
 * other alone. The table is a stored weight: Tenon keeps one for all shapes, and a compiled file
 * brings it ready made. Pack the weights themselves in the same way, if your chip wants them in
 * another order. */
tn_status* store_channels(tn_context* context, const tn_node* node, void* job);

/* Writes every element of the output, allocates nothing, and may run on several threads at once. */
typedef void run_function(const tn_call* call);

#define DECLARE_FUNCTIONS(name, flags, prepare, run) \
  prepare_function prepare;                          \
  run_function run;
FOR_EACH_OP(DECLARE_FUNCTIONS)

/* Null, or why the node is beyond the chip. It goes by as much of the shapes as is known, so it
 * runs before the node is placed, and again before each prepare_function. */
const char* check_limits(tn_context* context, const tn_node* node);

#endif /* OPS_H_ */
