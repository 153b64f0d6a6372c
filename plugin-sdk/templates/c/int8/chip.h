/* The chip: what it can be told to do. It has 8-bit tensors, integer sums and no floating point.
 *
 * A job describes one node's work for fixed shapes. ops.c fills jobs on the host, and chip.c
 * simulates the hardware that runs them. Tensors are dense and row-major, and are passed as bytes.
 * Running a job allocates nothing, and one job may run on several threads at once. */
#ifndef CHIP_H_
#define CHIP_H_

#include <stdbool.h>
#include <stdint.h>

#include "tenon/sdk/fixed_point.h"

enum { CHIP_MAX_RANK = 8 };

/* How a tensor's bytes hold numbers. */
typedef struct chip_format {
  bool is_signed;     /* i8, or else u8. */
  int32_t zero_point; /* The integer that stands for the real number 0. */
  int32_t min, max;   /* A result is kept within these, which is also how Relu and Clip are done. */
} chip_format;

/* A way to read an operand while stepping through a dense array of the shape `dims`. */
typedef struct chip_view {
  int32_t rank;
  int64_t dims[CHIP_MAX_RANK];
  int64_t strides[CHIP_MAX_RANK];
} chip_view;

/* One spatial axis of a window. For each k below `kernel`, output o reads the input at
 * o * stride - pad_begin + k * dilation, which may lie in the padding. */
typedef struct chip_window_axis {
  int64_t input, output, kernel, stride, dilation, pad_begin;
} chip_window_axis;

typedef struct chip_window {
  int32_t rank;
  chip_window_axis axes[CHIP_MAX_RANK - 2];
  int64_t inputs, outputs, taps; /* The elements in one channel of the input, output and kernel. */
} chip_window;

/* One output channel of a convolution, or one column of a matrix product. */
typedef struct chip_channel {
  int32_t weight_zero_point;
  int32_t bias;             /* Added in 64 bits, as it may nearly fill 32 by itself. */
  tn_multiplier multiplier; /* From the sum's scale to the output's. */
} chip_channel;

/* What convolutions and matrix products share. Their sums have 32 bits. */
typedef struct chip_product {
  chip_format x, y;
  bool signed_weights;
  int64_t num_channels;
  int64_t depth; /* The terms in one sum. */
  const chip_channel* channels;
} chip_product;

typedef struct chip_conv {
  chip_product product;
  int64_t batch, groups;
  int64_t group_channels; /* How many of the input's channels one filter reads. */
  chip_window window;
} chip_conv;
/* `patch` is scratch for product.depth elements. */
void chip_run_conv(const chip_conv* job, const uint8_t* x, const uint8_t* w, uint8_t* y,
                   int16_t* patch);

typedef struct chip_matmul {
  chip_product product;
  int64_t rows;
  chip_view x_rows,
      w_rows;             /* For each row of the result, where its row of x and its matrix start. */
  int64_t x_step, w_step; /* From one term of a sum to the next. */
  int64_t w_column_step;
} chip_matmul;
void chip_run_matmul(const chip_matmul* job, const uint8_t* x, const uint8_t* w, uint8_t* y);

/* The largest element of each window, or the sum, times a multiplier. */
typedef struct chip_pool {
  chip_format x, y;
  bool takes_largest;
  int64_t batch, channels;
  chip_window window;
  tn_multiplier multipliers[]; /* For each position, as a mean's divisor varies. */
} chip_pool;
/* `patch` is scratch for channels * window.taps elements. */
void chip_run_pool(const chip_pool* job, const uint8_t* x, uint8_t* y, int16_t* patch);

/* A sum along some axes, times a multiplier. */
typedef struct chip_reduce {
  chip_format x, y;
  int64_t count, terms;
  chip_view kept, summed;
  tn_multiplier multiplier;
} chip_reduce;
void chip_run_reduce(const chip_reduce* job, const uint8_t* x, uint8_t* y);

/* (a * a_factor + b * b_factor) * multiplier. The factors bring both operands to one scale, in 64
 * bits, so that only the result is rounded. */
typedef struct chip_add {
  chip_format a, b, y;
  int64_t count;
  chip_view a_view, b_view;
  int64_t a_factor, b_factor;
  tn_multiplier multiplier;
} chip_add;
void chip_run_add(const chip_add* job, const uint8_t* a, const uint8_t* b, uint8_t* y);

/* Copies rows to another quantisation, and into a part of longer rows. */
typedef struct chip_rescale {
  chip_format x, y;
  int64_t rows, length;
  int64_t y_length, y_start;
  tn_multiplier multiplier;
} chip_rescale;
void chip_run_rescale(const chip_rescale* job, const uint8_t* x, uint8_t* y);

/* Any function of one element: the result's byte for each byte of the input. */
typedef struct chip_look_up {
  int64_t count;
  uint8_t table[256];
} chip_look_up;
void chip_run_look_up(const chip_look_up* job, const uint8_t* x, uint8_t* y);

#endif /* CHIP_H_ */
