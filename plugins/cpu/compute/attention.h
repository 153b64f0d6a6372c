// Scaled dot-product attention.

#ifndef TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_
#define TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_

#include <cstddef>
#include <vector>

#include "plugins/cpu/compute/packing.h"

namespace tenon::cpu {

// softmax(q * k * scale + mask) * v for each head, without storing all the scores.
struct Attention {
  // Where one head's matrices start.
  struct Head {
    size_t q = 0;
    size_t k = 0;
    size_t v = 0;
    size_t mask = 0;
    size_t y = 0;
  };

  size_t ScratchFloats(size_t threads) const;
  // `mask` may be null.
  void Run(const Machine& machine, const Workers& workers, const float* q, const float* k,
           const float* v, const float* mask, float* y, float* scratch) const;

  std::vector<Head> heads;
  size_t queries = 0;
  Panels keys;  // Head size by the number of keys, which is not 0.
  Panels values;
  MatrixOrder key_order;
  MatrixOrder value_order;
  // Between rows, whose elements are consecutive.
  size_t q_stride = 0;
  size_t mask_stride = 0;
  size_t y_stride = 0;
  float scale = 1;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_
