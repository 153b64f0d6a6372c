// Convolution of channels-last images. A product with a constant matrix is its 1x1 case.

#ifndef TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_
#define TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/compute/window.h"
#include "plugins/cpu/compute/winograd.h"

namespace tenon::cpu {

enum class InputType : uint8_t { kF32, kU8, kI8 };

// The plan for one shape, which has at least one output.
class Convolution {
 public:
  // `input` is kF32 exactly if the panels hold floats. `guard` is that of the weights, and outlives
  // the plan. If it is null, Winograd's method is not used.
  Convolution(const Machine& machine, const Window& window, const Panels& panels, InputType input,
              const WinogradGuard* guard, size_t threads);

  size_t scratch_words() const { return scratch_words_; }

  // `epilogue.zero_point` is that of `x`.
  void Run(const Workers& workers, const void* x, const Word* packed, Epilogue epilogue, float* y,
           Word* scratch) const;

 private:
  // Part of a padded axis: `count` pixels, `step` apart.
  struct Extent {
    size_t count;
    size_t step;
  };

  void Stage(const Workers& workers, const void* x, int32_t zero_point, Word* staged) const;
  void StagePixels(const void* x, size_t pixel, size_t count, Word* staged) const;
  void Convert(const void* x, size_t first, size_t count, void* staged) const;

  const Machine& machine_;
  Window window_;
  Panels panels_;
  InputType input_;
  // Whether tiles read a copy of the input, padded and converted, of the extents below.
  bool staged_ = false;
  Extent lines_{};
  Extent columns_{};
  RowGrid rows_;
  std::vector<size_t> segments_;
  std::optional<Winograd> winograd_;
  size_t scratch_words_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_
