// A convolution's input as the left-hand matrix of a product. Tiles read the image in place where
// they can, and otherwise a copy that is padded and converted to their operand.

#ifndef TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_INPUT_H_
#define TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

enum class InputType : uint8_t { kF32, kU8, kI8 };

// What tiles of this operand see added to each byte of such an input: 0, 128 or -128. Each
// instruction for dot products takes only signed or only unsigned bytes.
int32_t ByteBias(const Machine& machine, Operand operand, InputType input);

class ConvolutionInput {
 public:
  // `input` is kF32 exactly if the panels hold floats.
  ConvolutionInput(const Machine& machine, const Window& window, const Panels& panels,
                   InputType input);

  size_t scratch_words() const { return staged_ ? window_.batch * rows_.image_step : 0; }
  // Valid as long as this is, and is not moved.
  RowGrid rows() const;

  // The words that `rows` describes. Padding is `zero_point`, which for floats is 0.
  const Word* Read(const Workers& workers, const void* x, int32_t zero_point, Word* scratch) const;

 private:
  // Part of a padded axis: `count` pixels, `step` apart.
  struct Extent {
    size_t count;
    size_t step;
  };

  void StagePixels(const void* x, size_t pixel, size_t count, Word* staged) const;
  void Convert(const void* x, size_t first, size_t count, void* staged) const;

  const Machine& machine_;
  Window window_;
  Panels panels_;
  InputType input_;
  int32_t byte_bias_;
  // Whether tiles read a copy of the input, of the extents below.
  bool staged_ = false;
  Extent lines_{};
  Extent columns_{};
  RowGrid rows_;
  std::vector<size_t> segments_;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_INPUT_H_
