// 3x3 convolution of bytes with a quarter or 4/9 of the multiplications: Winograd's method, in
// 16-bit integers. It gives the very sums of the direct method. It pays only where the processor
// has no dot product of bytes, and so multiplies 16-bit integers nearly as fast.
//
// As in floats, the filters are transformed in every run, in the cache.

#ifndef TENON_PLUGINS_CPU_INTEGER_WINOGRAD_H_
#define TENON_PLUGINS_CPU_INTEGER_WINOGRAD_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

class IntegerWinograd {
 public:
  // Whether it is worth packing 3x3 filters of stride 1 as Operand::kI16 for this method.
  static bool SuitsWeights(const Machine& machine, const Panels& panels);
  // For such filters, with sums of unsigned bytes up to `largest_sum`: the fastest size of tile, or
  // null if the direct method is faster.
  static const IntegerWinogradRoutines* Choose(const Machine& machine, const Window& window,
                                               const Panels& panels, int64_t largest_sum);

  IntegerWinograd(const Machine& machine, const IntegerWinogradRoutines& routines,
                  const Window& window, const Panels& panels, const ByteFormat& input,
                  size_t threads);

  size_t scratch_words() const { return threads_ * own_words_; }

  // As IntegerConvolution::Run.
  void Run(const Workers& workers, const uint8_t* x, const Word* packed,
           const Requantization& requantization, uint8_t* y, Word* scratch) const;

 private:
  // Calls `visit(index, image, y, x)` with the first output pixel of each of some tiles.
  template <typename Visit>
  void ForTiles(size_t first, size_t count, const Visit& visit) const;
  void TransformInputs(const uint8_t* x, size_t first, size_t count, Word* inputs) const;
  void TransformOutputs(const Word* products, size_t first, size_t count,
                        const Panels::Panel& panel, const Requantization& requantization,
                        uint8_t* y) const;

  const Machine& machine_;
  const IntegerWinogradRoutines& routines_;
  Window window_;
  Panels panels_;
  uint8_t flip_;
  std::vector<uint8_t> padding_;  // A pixel of zero points.
  size_t threads_;
  size_t tiles_;
  size_t blocks_ = 0;  // Of tiles that are multiplied together.
  // Words from one position to the next.
  size_t input_step_ = 0;
  size_t filter_step_ = 0;
  size_t product_step_ = 0;
  size_t own_words_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_INTEGER_WINOGRAD_H_
