#include "plugins/cpu/compute/convolution.h"

#include <algorithm>

namespace tenon::cpu {

Convolution::Convolution(const Machine& machine, const Window& window, const Panels& panels,
                         InputType input, const WinogradGuard* guard, size_t threads)
    : machine_(machine),
      panels_(panels),
      input_(machine, window, panels, input),
      byte_bias_(ByteBias(machine, panels.operand, input)),
      scratch_words_(input_.scratch_words()) {
  if (guard != nullptr && Winograd::Pays(window, panels)) {
    winograd_.emplace(machine, window, panels, *guard, threads);
    scratch_words_ = std::max(scratch_words_, winograd_->scratch_words());
  }
}

void Convolution::Run(const Workers& workers, const void* x, const Word* packed, Epilogue epilogue,
                      float* y, Word* scratch) const {
  if (winograd_ &&
      winograd_->Run(workers, static_cast<const float*>(x), packed, epilogue, y, scratch)) {
    return;
  }
  const Word* a = input_.Read(workers, x, epilogue.zero_point, scratch);
  epilogue.zero_point += byte_bias_;
  Gemm(machine_, workers, a, input_.rows(), panels_, packed, epilogue, y,
       panels_.groups * panels_.columns);
}

}  // namespace tenon::cpu
