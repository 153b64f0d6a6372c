/* The ops that the device computes. A new one needs a row here and a routine in ops.c. */
#ifndef OPS_H_
#define OPS_H_

#include "routine.h"

/* The name as in ONNX, the dtypes of the main input (for most ops the first), and the routine. */
#define FOR_EACH_OP(ROW)                              \
  ROW("Add", TN_DTYPE_BIT(TN_F32), add_routine)       \
  ROW("MatMul", TN_DTYPE_BIT(TN_F32), matmul_routine) \
  ROW("Mul", TN_DTYPE_BIT(TN_F32), mul_routine)       \
  ROW("Relu", TN_DTYPE_BIT(TN_F32), relu_routine)     \
  ROW("Transpose", TN_DTYPE_BIT(TN_F32), transpose_routine)

#define DECLARE_ROUTINE(name, types, how) extern const routine how;
FOR_EACH_OP(DECLARE_ROUTINE)

#endif /* OPS_H_ */
