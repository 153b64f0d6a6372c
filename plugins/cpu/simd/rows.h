// Routines over runs of consecutive floats. An output may be the same array as an input.

#ifndef TENON_PLUGINS_CPU_SIMD_ROWS_H_
#define TENON_PLUGINS_CPU_SIMD_ROWS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu/simd/isa.h"

namespace tenon::cpu {

enum class Unary : uint8_t {
  kIdentity,
  kClamp,        // To [alpha, beta].
  kLeakyRelu,    // Slope alpha.
  kHardSigmoid,  // alpha * x + beta, clamped to [0, 1].
  kHardSwish,
  kSigmoid,
  kSilu,
  kTanh,
  kErf,
  kGelu,
  kGeluTanh,
  kExp,
  kSqrt,
  kReciprocal,
  kNeg,
  kAbs,
  kSquare,
  kCube,
  kLog,
  kSin,
  kCos,
  kAtan,
  kAsin,
  kAcos,
  kFloor,
  kCeil,
  kRound,
  kElu,  // Times beta.
  kSoftplus,
  kSoftsign,
  kMish,
  kThreshold,  // 0 unless above alpha.
  kCount,
};

struct Activation {
  Unary kind = Unary::kIdentity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kMax, kMin, kPRelu, kCount };

// Which operand of a binary routine is one element that stands for a whole run.
enum class Repeated : uint8_t { kNeither, kFirst, kSecond, kCount };

// Maps `rows` runs of `count` elements, `stride` apart in both arrays.
using UnaryFunction = void (*)(const float* x, float* y, size_t count, size_t rows, size_t stride,
                               const Activation& activation);
using BinaryFunction = void (*)(const float* a, const float* b, float* y, size_t count);

struct Range {
  float low = 0;
  float high = 0;
};

struct RowRoutines {
  std::array<UnaryFunction, static_cast<size_t>(Unary::kCount)> unary{};
  std::array<std::array<BinaryFunction, static_cast<size_t>(Repeated::kCount)>,
             static_cast<size_t>(Binary::kCount)>
      binary{};

  // In f64, so that the mean of equal numbers is that number. A normalisation would magnify any
  // error in it, since it divides by a deviation that is then next to nothing.
  double (*sum)(const float* x, size_t count) = nullptr;
  // The sum of (x - mean)^2.
  float (*squares)(const float* x, float mean, size_t count) = nullptr;
  // The smallest range that holds zero and every element but NaN.
  Range (*range)(const float* x, size_t count) = nullptr;

  // Of at least one element. NaN if any is.
  float (*largest)(const float* x, size_t count) = nullptr;
  decltype(largest) smallest = nullptr;
  // The first place of a value that is there, which may be NaN.
  size_t (*find)(const float* x, size_t count, float value) = nullptr;
  // Joins each element to its column's total, and gives that rounded, for rows that are `step`
  // apart.
  void (*running_sums)(const float* x, ptrdiff_t step, size_t rows, double* totals, float* y,
                       size_t count) = nullptr;
  decltype(running_sums) running_products = nullptr;

  // y += x * factor.
  void (*add_scaled)(const float* x, float factor, float* y, size_t count) = nullptr;
  // y = (x - mean) * factor + bias.
  void (*standardize)(const float* x, float mean, float factor, float bias, float* y,
                      size_t count) = nullptr;
  // y = (x - shift) * factor * scale + bias, where a null array is left out.
  void (*normalize)(const float* x, float shift, float factor, const float* scale,
                    const float* bias, float* y, size_t count) = nullptr;
  // y = softmax(x * scale + mask), where a null mask is left out.
  void (*softmax)(const float* x, float scale, const float* mask, float* y, size_t count) = nullptr;
  // The same with 0 for the weights below 2e-38, which add nothing to a sum and would slow it down.
  decltype(softmax) attention_softmax = nullptr;
  void (*log_softmax)(const float* x, float* y, size_t count) = nullptr;

  // Null where the processor has no instructions for them. They ignore `b` and `c`, and give true.
  bool (*from_f16)(const void* x, const void* b, const void* c, void* y, size_t count) = nullptr;
  decltype(from_f16) to_f16 = nullptr;

  // y = x / scale + zero_point, rounded to even and saturated to signed or unsigned bytes.
  void (*quantize)(const float* x, float scale, int32_t zero_point, bool is_signed, uint8_t* y,
                   size_t count) = nullptr;
  // Rounds to even. Exists only with Isa::bf16_dot.
  void (*to_bf16)(const float* x, void* y, size_t count) = nullptr;
  // Word i of `y` becomes the pair (even[i], odd[i]). Exists only with Isa::bf16_dot.
  void (*to_bf16_pairs)(const float* even, const float* odd, float* y, size_t count) = nullptr;

  // y[c * y_stride + r] = x[r * x_stride + c], bit for bit. The arrays must not overlap.
  void (*transpose)(const float* x, size_t x_stride, size_t rows, size_t columns, float* y,
                    size_t y_stride) = nullptr;
  // The same for elements of 1 and of 2 bytes, in squares whose sides are 16 bytes long, of which
  // there is at least one each way. Null without vectors.
  std::array<void (*)(const void* x, size_t x_stride, size_t rows, size_t columns, void* y,
                      size_t y_stride),
             2>
      transpose_small{};
  // `transpose` for 2 to 4 rows of at least kMaxLanes columns, where `y_stride` is `rows`.
  void (*interleave)(const float* x, size_t x_stride, size_t rows, size_t columns,
                     float* y) = nullptr;
};

RowRoutines SelectRowRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_ROWS_H_
