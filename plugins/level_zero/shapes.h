// Layers on tensors of any shape, written with only the shapes that Intel's compiler takes.
//
// The NPU's tensors have four axes. The compiler merges further ones itself, but where it cannot it
// refuses, aborts or never returns. So these merge them first, or work on one axis at a time.
#ifndef TENON_PLUGINS_LEVEL_ZERO_SHAPES_H_
#define TENON_PLUGINS_LEVEL_ZERO_SHAPES_H_

#include <string>
#include <string_view>
#include <vector>

#include "lowering.h"

namespace tenon::level_zero {

inline constexpr int64_t kNpuRank = 4;

// Declines where the compiler does something for each of `count` things, and those are too many.
void RequireFew(int64_t count, int64_t most, const std::string& what);
inline constexpr int64_t kMostImages = 256;

// `x` as [before, axis, after].
Tensor AroundAxis(const Tensor& x, int64_t axis);
// `dims` with another size on one axis.
Shape Resized(Shape dims, int64_t axis, int64_t size);

// A layer whose `operands` broadcast against each other. `settings` are its further inputs.
Tensor Elementwise(Lowering& l, std::string_view type, std::vector<Tensor> operands,
                   DType dtype = 0, const std::string& attributes = "",
                   const std::vector<Tensor>& settings = {});
// It needs no layer type to be declared, and adds no layer where nothing would change.
Tensor Broadcast(Lowering& l, const Tensor& x, const Shape& dims);
// With the layers Transpose and Gather.
Tensor Permute(Lowering& l, const Tensor& x, const Shape& order);
// With the layer Gather, and indices of i32.
Tensor Pick(Lowering& l, const Tensor& x, const Tensor& indices, int64_t axis);
// With the layers Slice and Gather: `count` places from `start`.
Tensor SliceAxis(Lowering& l, const Tensor& x, int64_t axis, int64_t start, int64_t step,
                 int64_t count);
// With the layer Pad.
Tensor PadWith(Lowering& l, Tensor x, const Shape& before, const Shape& after,
               const Tensor& filler);
// Reduces `axes`, which ascend, to size 1.
Tensor ReduceAxes(Lowering& l, std::string_view type, const Tensor& x, const Shape& axes);
// With the layer MatMul, as ONNX's op of that name. The result has the right elements.
Tensor MatrixProduct(Lowering& l, Tensor a, Tensor b, bool transpose_a, bool transpose_b);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_SHAPES_H_
