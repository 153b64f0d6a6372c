/* The arithmetic of the plugin's ops, on plain memory. */
#ifndef TENON_CONFORMANCE_FAULTS_C_COMPUTE_H_
#define TENON_CONFORMANCE_FAULTS_C_COMPUTE_H_

#include <stdbool.h>
#include <stdint.h>

enum { kMaxRank = 12, kMaxArgs = 3 };

/* All zeros where an optional argument is left out. */
typedef struct {
  void* data;
  int32_t dtype;
  int32_t rank;
  int64_t count;
  int64_t dims[kMaxRank];
} Tensor;

/* A tensor seen as [outer, length, inner] about one axis. */
typedef struct {
  int64_t outer, length, inner;
} AxisSplit;

/* The attributes of every op. Each reads its own. */
typedef struct {
  int64_t axis;
  bool last_index, exclusive, reverse, fmod, trans_a, trans_b;
  float alpha, beta, epsilon;
} Attributes;

/* One launch, by value, so that it can wait in a queue. */
typedef struct {
  Tensor in[kMaxArgs], out[kMaxArgs];
  Attributes attributes;
  AxisSplit split; /* Of the first input, about `attributes.axis`. */
  float* workspace;
} Job;

/* False if an index in the data is out of range, or a divisor is zero. */
typedef bool Compute(const Job* job);

AxisSplit SplitAt(const int64_t* dims, int32_t rank, int64_t axis);

Compute Add, Sub, Mul, Div, Mod, Less, Round, Clip, Softmax, ArgMax, CumSum, Gather, Gemm,
    LayerNormalization;
/* a * b - c or, with `reverse`, c - a * b. */
Compute MulSub;

#endif /* TENON_CONFORMANCE_FAULTS_C_COMPUTE_H_ */
