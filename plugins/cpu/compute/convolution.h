// Convolution of channels-last images. A product with a constant matrix is its 1x1 case.

#ifndef TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_
#define TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "plugins/cpu/compute/convolution_input.h"
#include "plugins/cpu/compute/winograd.h"

namespace tenon::cpu {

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
  const Machine& machine_;
  Panels panels_;
  ConvolutionInput input_;
  int32_t byte_bias_;
  std::optional<Winograd> winograd_;
  size_t scratch_words_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_CONVOLUTION_H_
