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

  struct Operands {
    const float* q = nullptr;
    const float* k = nullptr;
    const float* v = nullptr;
    const void* mask = nullptr;  // This and the next may be null.
    // For each item of the batch: how many of its first keys are in use.
    const int64_t* key_lengths = nullptr;
    float* y = nullptr;
  };

  size_t ScratchFloats(size_t threads) const;
  void Run(const Machine& machine, const Workers& workers, const Operands& operands,
           float* scratch) const;

  std::vector<Head> heads;
  size_t heads_per_item = 1;
  size_t queries = 0;
  bool queries_are_last =
      false;    // Of the keys in use. A head's range of keys then moves with them.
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
  // Keys outside it are hidden from a query, whose row of the mask starts at `mask`.
  struct Span {
    size_t begin = 0;
    size_t end = 0;
    size_t mask = 0;
  };

  bool ReadsInPlace() const;
  // With its length applied.
  Head HeadAt(size_t index, const Operands& operands) const;
  Span KeysOf(const Head& head, size_t query, const void* mask) const;
  // Turns a query's scores into weights, with zeros for the rest of `all`. False if it sees no key.
  bool Weigh(const Machine& machine, const Span& own, const Span& all, const void* mask,
             float* scores, float* spare) const;
  // Of the queries of all heads, runs some from `begin` on that share their keys. Tells how many.
  size_t RunInPlace(const Machine& machine, const Operands& operands, size_t begin, size_t end,
                    float* scratch) const;
  // Runs these bands of queries, counted over all heads.
  void RunPacked(const Machine& machine, const Operands& operands, size_t begin, size_t end,
                 float* scratch) const;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_ATTENTION_H_
