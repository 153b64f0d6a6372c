// The chip: what it can be told to do. It has 8-bit tensors, integer sums and no floating point.
//
// A job describes one node's work for fixed shapes. ops.cc fills jobs on the host, and chip.cc
// simulates the hardware that runs them. Tensors are dense and row-major, and are passed as bytes.
// Running a job allocates nothing, and one job may run on several threads at once.
#ifndef CHIP_H_
#define CHIP_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tenon/sdk/fixed_point.h"

namespace chip {

// How a tensor's bytes hold numbers.
struct Format {
  bool is_signed;      // i8, or else u8.
  int32_t zero_point;  // The integer that stands for the real number 0.
  int32_t min;         // A result is kept within these, which is also how Relu and Clip are done.
  int32_t max;
};

// A way to read an operand while stepping through a dense array of the shape `dims`.
struct View {
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
};

// One spatial axis of a window. For each k below `kernel`, output o reads the input at
// o * stride - pad_begin + k * dilation, which may lie in the padding.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, pad_begin;
};

struct Window {
  std::vector<WindowAxis> axes;
  int64_t inputs = 1;  // The elements in one channel of the input, of the output and of the kernel.
  int64_t outputs = 1;
  int64_t taps = 1;
};

// One output channel of a convolution, or one column of a matrix product.
struct Channel {
  int32_t weight_zero_point;
  int32_t bias;              // Added in 64 bits, as it may nearly fill 32 by itself.
  tn_multiplier multiplier;  // From the sum's scale to the output's.
};

// What convolutions and matrix products share. Their sums have 32 bits.
struct Product {
  Format x, y;
  bool signed_weights;
  std::span<const Channel> channels = {};
};

struct Conv {
  Product product;
  int64_t batch, groups;
  int64_t group_channels;  // How many of the input's channels one filter reads.
  Window window;
};
// `patch` is scratch for group_channels * window.taps elements.
void Run(const Conv& job, const uint8_t* x, const uint8_t* w, uint8_t* y, int16_t* patch);

struct MatMul {
  Product product;
  int64_t rows, depth;
  View x_rows, w_rows;     // For each row of the result, where its row of x and its matrix start.
  int64_t x_step, w_step;  // From one term of a sum to the next.
  int64_t w_column_step;
};
void Run(const MatMul& job, const uint8_t* x, const uint8_t* w, uint8_t* y);

// The largest element of each window, or the sum, times a multiplier.
struct Pool {
  Format x, y;
  bool takes_largest;
  int64_t batch, channels;
  Window window;
  std::vector<tn_multiplier> multipliers;  // For each position, as a mean's divisor varies.
};
// `patch` is scratch for channels * window.taps elements.
void Run(const Pool& job, const uint8_t* x, uint8_t* y, int16_t* patch);

// A sum along some axes, times a multiplier.
struct Reduce {
  Format x, y;
  int64_t count, terms;
  View kept, summed;
  tn_multiplier multiplier;
};
void Run(const Reduce& job, const uint8_t* x, uint8_t* y);

// (a * a_factor + b * b_factor) * multiplier. The factors bring both operands to one scale, in 64
// bits, so that only the result is rounded.
struct Add {
  Format a, b, y;
  int64_t count;
  View a_view, b_view;
  int64_t a_factor, b_factor;
  tn_multiplier multiplier;
};
void Run(const Add& job, const uint8_t* a, const uint8_t* b, uint8_t* y);

// Copies rows to another quantisation, and into a part of longer rows.
struct Rescale {
  Format x, y;
  int64_t rows, length;
  int64_t y_length, y_start;
  tn_multiplier multiplier;
};
void Run(const Rescale& job, const uint8_t* x, uint8_t* y);

// Any function of one element: the result's byte for each byte of the input.
struct LookUp {
  int64_t count;
  std::array<uint8_t, 256> table;
};
void Run(const LookUp& job, const uint8_t* x, uint8_t* y);

}  // namespace chip

#endif  // CHIP_H_
