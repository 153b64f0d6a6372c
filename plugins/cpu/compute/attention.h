// Scaled dot-product attention.

#ifndef TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_
#define TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_

#include <cstddef>
#include <cstdint>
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
    // Query i sees the keys from `first_key` + i to `last_key` + i, as far as they are below
    // `keys`.
    int64_t first_key = -kFar;
    int64_t last_key = kFar;
    size_t keys = SIZE_MAX;
  };
  static constexpr int64_t kFar = INT64_MAX / 4;

  // Which rows whose weights are NaN become zeros.
  enum class Cleared : uint8_t {
    kNone,
    kMasked,   // Results, of the queries that see no key.
    kWeights,  // Weights, of any query.
  };

  size_t ScratchFloats(size_t threads) const;
  // `mask` may be null.
  void Run(const Machine& machine, const Workers& workers, const float* q, const float* k,
           const float* v, const void* mask, float* y, float* scratch) const;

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
  float softcap = 0;  // Unless 0, scores are first limited to it by a tanh.
  bool has_bool_mask = false;
  Cleared cleared = Cleared::kNone;

 private:
  // Turns a query's scores into weights, with zeros up to `width`. False if it sees no key.
  bool Weigh(const Machine& machine, const Head& head, size_t query, const void* mask, size_t width,
             float* scores, float* spare) const;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_
