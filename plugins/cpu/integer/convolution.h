// Convolution of quantised, channels-last images. A product with a constant matrix is its 1x1 case.
// The sums are exact, and are requantised while they are still in the cache.

#ifndef TENON_PLUGINS_CPU_INTEGER_CONVOLUTION_H_
#define TENON_PLUGINS_CPU_INTEGER_CONVOLUTION_H_

#include <cstddef>
#include <cstdint>

#include "plugins/cpu/compute/convolution_input.h"

namespace tenon::cpu {

// The plan for one shape, which has at least one output.
class IntegerConvolution {
 public:
  IntegerConvolution(const Machine& machine, const Window& window, const Panels& panels,
                     const ByteFormat& input, bool gives_floats, size_t threads);

  size_t scratch_words() const { return input_words_ + threads_ * own_words_; }

  // The sums are those of the bytes as tiles see them (ByteBias), with no zero point taken off.
  void Run(const Workers& workers, const uint8_t* x, const Word* packed,
           const Requantization& requantization, void* y, Word* scratch) const;

 private:
  // Some rows of the input, and the panels that they meet.
  struct Band {
    const Word* a;
    size_t first_row;
    size_t rows;
    size_t first_panel;
    size_t end_panel;
  };
  void RunBand(const Band& band, const Word* packed, const Requantization& requantization, void* y,
               Word* buffer) const;

  const Machine& machine_;
  Panels panels_;
  ConvolutionInput input_;
  int32_t zero_point_;
  bool gives_floats_;
  size_t threads_;
  size_t bands_ = 0;
  size_t input_words_ = 0;
  size_t own_words_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_INTEGER_CONVOLUTION_H_
