// Element-wise ops on arrays of any plain dtype, as loops that the compiler vectorises.

#ifndef TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_FUNCTIONS_H_
#define TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_FUNCTIONS_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"

namespace tenon::cpu {

// y = f(a, b, c), with as many operands as f has. False if an integer was divided by zero.
using ElementFunction = bool (*)(const void* a, const void* b, const void* c, void* y,
                                 size_t count);

// The ops that FindFunction knows, each with its dtypes.
struct FunctionOp {
  const char* op;
  DTypeSet dtypes;
};
std::vector<FunctionOp> FunctionOps();

// For an op with this main dtype and these attributes, or null. Clip is not one: it is Max and Min.
ElementFunction FindFunction(std::string_view op, DType dtype, AttributeView attributes = {});

// Between two of kPlainNumbersAndBool, or between f32 and f16 or bf16. Null for any other.
ElementFunction FindCast(const Machine& machine, DType from, DType to);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_ELEMENTWISE_FUNCTIONS_H_
