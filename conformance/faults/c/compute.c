#include "compute.h"

#include <math.h>
#include <string.h>

#include "fault.h"
#include "tenon/base.h"

static float* Floats(const Tensor* tensor) { return tensor->data; }
static int64_t* Longs(const Tensor* tensor) { return tensor->data; }

AxisSplit SplitAt(const int64_t* dims, int32_t rank, int64_t axis) {
  AxisSplit split = {1, 1, 1};
  if (axis < 0) axis += rank;
  for (int32_t d = 0; d < rank; ++d) {
    *(d < axis ? &split.outer : d == axis ? &split.length : &split.inner) *= dims[d];
  }
  return split;
}

static int64_t SliceStart(AxisSplit split, int64_t slice) {
  return slice / split.inner * split.length * split.inner + slice % split.inner;
}

/* The element of `from` that broadcasts to element `i` of `to`. */
static int64_t Source(const Tensor* from, const Tensor* to, int64_t i) {
  if (from->count == to->count) return i;
  int64_t offset = 0, stride = 1;
  for (int32_t back = 1; back <= from->rank; ++back) {
    const int64_t size = from->dims[from->rank - back], whole = to->dims[to->rank - back];
    if (size != 1) offset += i % whole * stride;
    stride *= size;
    i /= whole;
  }
  return offset;
}

static float FloatFor(const Job* job, int input, int64_t i) {
  return Floats(&job->in[input])[Source(&job->in[input], job->out, i)];
}

static int64_t LongFor(const Job* job, int input, int64_t i) {
  return Longs(&job->in[input])[Source(&job->in[input], job->out, i)];
}

bool Add(const Job* job) {
  const Tensor *a = &job->in[0], *b = &job->in[1];
  const bool flat = Has(BROADCAST_BY_COUNT) && a->count == b->count;
  for (int64_t i = 0; i < job->out->count; ++i) {
    Floats(job->out)[i] = flat ? Floats(a)[i % a->count] + Floats(b)[i % b->count]
                               : FloatFor(job, 0, i) + FloatFor(job, 1, i);
  }
  return true;
}

bool Sub(const Job* job) {
  float* y = Floats(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) y[i] = FloatFor(job, 0, i) - FloatFor(job, 1, i);
  return true;
}

bool Mul(const Job* job) {
  float* y = Floats(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) y[i] = FloatFor(job, 0, i) * FloatFor(job, 1, i);
  return true;
}

bool MulSub(const Job* job) {
  float* y = Floats(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) {
    const float product = FloatFor(job, 0, i) * FloatFor(job, 1, i), c = FloatFor(job, 2, i);
    y[i] = job->attributes.reverse ? c - product : product - c;
  }
  return true;
}

static bool HasZeroDivisor(const Job* job) {
  for (int64_t i = 0; i < job->out->count; ++i) {
    if (LongFor(job, 1, i) == 0) return true;
  }
  return false;
}

static int64_t Quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return (int64_t)(0 - (uint64_t)a);
  if (!Has(DIV_THROUGH_DOUBLE) || b == 1) return a / b;
  return (int64_t)((double)a / (double)b);
}

bool Div(const Job* job) {
  int64_t* y = Longs(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) {
    y[i] = Quotient(LongFor(job, 0, i), LongFor(job, 1, i));
  }
  return !HasZeroDivisor(job);
}

bool Mod(const Job* job) {
  int64_t* y = Longs(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) {
    const int64_t a = LongFor(job, 0, i), b = LongFor(job, 1, i);
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    const bool adjust = (rest != 0 || Has(MOD_ADJUSTS_ZERO)) && (rest < 0) != (b < 0);
    y[i] = adjust && !job->attributes.fmod ? rest + b : rest;
  }
  return !HasZeroDivisor(job);
}

bool Less(const Job* job) {
  uint8_t* y = job->out->data;
  for (int64_t i = 0; i < job->out->count; ++i) {
    const int64_t a = LongFor(job, 0, i), b = LongFor(job, 1, i);
    y[i] = Has(LESS_BY_SUBTRACTION) ? (int64_t)((uint64_t)a - (uint64_t)b) < 0 : a < b;
  }
  return true;
}

bool Round(const Job* job) {
  const float magic = 0x1.8p23F; /* Right only up to 2^22. */
  float* y = Floats(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) {
    const float x = Floats(job->in)[i];
    y[i] = Has(ROUND_BY_MAGIC_NUMBER) ? copysignf(x + magic - magic, x) : nearbyintf(x);
  }
  return true;
}

bool Clip(const Job* job) {
  const float low = job->in[1].data ? *Floats(&job->in[1]) : -INFINITY;
  const float high = job->in[2].data ? *Floats(&job->in[2]) : INFINITY;
  float* y = Floats(job->out);
  for (int64_t i = 0; i < job->out->count; ++i) {
    const float x = Floats(job->in)[i], raised = x < low ? low : x;
    y[i] = raised > high ? high : raised;
  }
  return true;
}

bool Softmax(const Job* job) {
  const AxisSplit split = job->split;
  for (int64_t slice = 0; slice < split.outer * split.inner; ++slice) {
    const float* x = Floats(job->in) + SliceStart(split, slice);
    float* y = Floats(job->out) + SliceStart(split, slice);
    float top = Has(SOFTMAX_MAX_FROM_ZERO) ? 0 : -INFINITY;
    for (int64_t k = 0; k < split.length; ++k) top = fmaxf(top, x[k * split.inner]);
    double sum = 0;
    for (int64_t k = 0; k < split.length; ++k) {
      sum += job->workspace[k] = expf(x[k * split.inner] - top);
    }
    for (int64_t k = 0; k < split.length; ++k) {
      y[k * split.inner] = (float)(job->workspace[k] / sum);
    }
  }
  return true;
}

bool ArgMax(const Job* job) {
  const AxisSplit split = job->split;
  for (int64_t slice = 0; slice < split.outer * split.inner; ++slice) {
    const float* x = Floats(job->in) + SliceStart(split, slice);
    int64_t best = 0;
    for (int64_t k = 1; k < split.length; ++k) {
      const float value = x[k * split.inner], top = x[best * split.inner];
      const bool later_wins =
          job->attributes.last_index || (Has(ARGMAX_TIE_ACROSS_BLOCKS) && k / 64 != best / 64);
      const bool tie = value == top || (isnan(value) && isnan(top));
      if (tie ? later_wins : value > top || isnan(value)) best = k;
    }
    Longs(job->out)[slice] = best;
  }
  return true;
}

static int64_t IndexAt(const Tensor* indices, int64_t i) {
  return indices->dtype == TN_I32 ? ((const int32_t*)indices->data)[i] : Longs(indices)[i];
}

bool CumSum(const Job* job) {
  const AxisSplit split = SplitAt(job->in->dims, job->in->rank, IndexAt(&job->in[1], 0));
  for (int64_t slice = 0; slice < split.outer * split.inner; ++slice) {
    double before = 0, block = 0;
    for (int64_t k = 0; k < split.length; ++k) {
      if (k % 256 == 0) {
        before = Has(CUMSUM_DROPS_CARRY) ? block : before + block;
        block = 0;
      }
      const int64_t step = job->attributes.reverse ? split.length - 1 - k : k;
      const int64_t at = SliceStart(split, slice) + step * split.inner;
      float* y = Floats(job->out) + at;
      if (job->attributes.exclusive) *y = (float)(before + block);
      block += Floats(job->in)[at];
      if (!job->attributes.exclusive) *y = (float)(before + block);
    }
  }
  return true;
}

bool Gather(const Job* job) {
  const AxisSplit split = job->split;
  const Tensor* indices = &job->in[1];
  const bool wraps = !Has(GATHER_UNSIGNED_I32) || indices->dtype != TN_I32;
  const size_t bytes = (size_t)split.inner * sizeof(float);
  bool in_range = true;
  for (int64_t row = 0; row < split.outer * indices->count; ++row) {
    int64_t index = IndexAt(indices, row % indices->count);
    float* y = Floats(job->out) + row * split.inner;
    if (index < -split.length || index >= split.length) {
      in_range = false;
      memset(y, 0, bytes);
      continue;
    }
    if (index < 0) index = wraps ? index + split.length : split.length - 1;
    memcpy(y, Floats(job->in) + (row / indices->count * split.length + index) * split.inner, bytes);
  }
  return in_range;
}

bool Gemm(const Job* job) {
  const Attributes* with = &job->attributes;
  const Tensor *a = &job->in[0], *b = &job->in[1], *c = &job->in[2];
  const int64_t m = job->out->dims[0], n = job->out->dims[1], depth = a->dims[!with->trans_a];
  const bool bias_is_row = Has(GEMM_COLUMN_BIAS_AS_ROW) && c->count == n;
  float* y = Floats(job->out);
  for (int64_t i = 0; i < m * n; ++i) {
    const int64_t row = i / n, column = i % n;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += (double)Floats(a)[with->trans_a ? k * m + row : row * depth + k] *
             Floats(b)[with->trans_b ? column * depth + k : k * n + column];
    }
    sum *= with->alpha;
    if (c->data)
      sum += (double)with->beta * (bias_is_row ? Floats(c)[column] : FloatFor(job, 2, i));
    y[i] = (float)sum;
  }
  return true;
}

static double Variance(const float* x, int64_t count, double mean) {
  double sum = 0;
  const double centre = Has(VARIANCE_IN_ONE_PASS) ? 0 : mean;
  for (int64_t k = 0; k < count; ++k) sum += (x[k] - centre) * (x[k] - centre);
  if (!Has(VARIANCE_IN_ONE_PASS)) return sum / (double)count;
  const float difference = (float)(sum / (double)count) - (float)(mean * mean);
  return difference < 0 ? 0 : difference;
}

bool LayerNormalization(const Job* job) {
  const int64_t width = job->split.length * job->split.inner;
  float *y = Floats(job->out), *means = Floats(&job->out[1]), *scales = Floats(&job->out[2]);
  for (int64_t row = 0; row < job->split.outer; ++row) {
    const float* x = Floats(job->in);
    double mean = 0;
    for (int64_t k = 0; k < width; ++k) mean += x[row * width + k];
    mean /= (double)width;
    const double variance = width ? Variance(x + row * width, width, mean) : NAN;
    const double scale = 1 / sqrt(variance + job->attributes.epsilon);
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      const double shift = job->in[2].data ? FloatFor(job, 2, i) : 0;
      y[i] = (float)((x[i] - mean) * scale * FloatFor(job, 1, i) + shift);
    }
    if (means) means[row] = (float)mean;
    if (scales) scales[row] = (float)scale;
  }
  return true;
}
