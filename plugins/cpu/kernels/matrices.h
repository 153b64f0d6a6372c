// Tensors as the operands of matrix products.

#ifndef TENON_PLUGINS_CPU_KERNELS_MATRICES_H_
#define TENON_PLUGINS_CPU_KERNELS_MATRICES_H_

#include <utility>
#include <vector>

#include "plugins/cpu/compute/packing.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {

// A batch of matrices, whose last two axes are the rows and the columns.
struct Matrices {
  explicit Matrices(const sdk::Value& value)
      : dims(value.dims().begin(), value.dims().end()), steps(sdk::Strides(dims)) {}
  // A dense array of these dims, transposed.
  Matrices(sdk::Dims stored, sdk::Dims order)
      : dims(Permute(stored, order)), steps(Permute(sdk::Strides(stored), order)) {}

  void InsertAxis(size_t at) {
    dims.insert(dims.begin() + static_cast<ptrdiff_t>(at), 1);
    steps.insert(steps.begin() + static_cast<ptrdiff_t>(at), 1);
  }
  void Transpose() {
    std::swap(dims[dims.size() - 2], dims.back());
    std::swap(steps[steps.size() - 2], steps.back());
  }

  sdk::Dims batch() const { return sdk::Dims(dims).first(dims.size() - 2); }
  size_t rows() const { return Size(dims[dims.size() - 2]); }
  size_t columns() const { return Size(dims.back()); }
  size_t row_step() const { return Size(steps[steps.size() - 2]); }
  MatrixOrder order() const {
    if (steps.back() == 1 || columns() == 1) return {false, row_step()};
    return {true, Size(steps.back())};
  }
  // Where each matrix starts, in row-major order, when the batch is broadcast to `wide`.
  std::vector<size_t> Starts(sdk::Dims wide) const {
    const Steps spread = BroadcastSteps(dims, steps, wide.size() + 2);
    const LoopNest nest(LoopsOver(wide, sdk::Strides(wide), spread));
    std::vector<size_t> starts;
    starts.reserve(nest.iterations());
    nest.ForEach(0, nest.iterations(), [&](const Offsets& at) { starts.push_back(Size(at.a)); });
    return starts;
  }

  Steps dims;
  Steps steps;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_MATRICES_H_
