// Chooses the shader and the tiles for a batch of matrix products. product.cc first describes each
// MatMul, Gemm or Conv as such a batch.
#ifndef TENON_PLUGINS_GPU_OPS_PRODUCT_SCHEDULE_H_
#define TENON_PLUGINS_GPU_OPS_PRODUCT_SCHEDULE_H_

#include <cstdint>
#include <limits>

#include "plugins/gpu/lowering.h"

namespace tenon::gpu {

// A MatMul or convolution, with all that is fused into it. See ProductParameters.
struct Product {
  Operand a, b, bias, residual, y;
  ProductParameters shape{.alpha = 1,
                          .beta = 1,
                          .slope = 1,
                          .low = -std::numeric_limits<float>::infinity(),
                          .high = std::numeric_limits<float>::infinity()};
  int64_t batch = 1;
  bool reads_windows = false;
  bool is_packed = false;  // B is in panels of Limits::panel() columns.
  int ending = kOpCopy;    // The last mode.
  // Where B is cells of quantised weights: their bits, and whether A may be rounded to bytes.
  int weight_bits = 0;
  bool has_zero_points = false;
  bool may_round_a = false;
};

// Adds the dispatches that compute `product`.
void ScheduleProduct(Lowering& lowering, const Product& product);

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_OPS_PRODUCT_SCHEDULE_H_
