// Shape arithmetic that inference shares with decompositions.
#ifndef TENON_CORE_OPS_STANDARD_GEOMETRY_H_
#define TENON_CORE_OPS_STANDARD_GEOMETRY_H_

#include <string>
#include <vector>

#include "core/ops/infer.h"

namespace tenon::core {

struct SliceRange {
  int64_t start;
  int64_t count;
};
// What Slice takes from an axis of a known size. `step` is not 0.
SliceRange ClampSlice(int64_t size, int64_t start, int64_t end, int64_t step);

// The dimensions that a Shape node gives. Its input has a rank.
DimSpan ShapeSlice(const InferContext& c);

// The axes of the first input, which has a rank, that attribute `axes` names. By default all.
StatusOr<Dims> AxesOrAll(const InferContext& c);

// One spatial axis of a convolution or a pooling, as its attributes give it.
struct WindowAxis {
  int64_t kernel = kUnknown;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;  // Both are 0 unless `auto_pad` is NOTSET.
  int64_t pad_end = 0;

  // From the first element that a window reads to its last.
  int64_t extent() const {
    return IsKnown(kernel) ? AddDims(MulDims(kernel - 1, dilation), 1) : kUnknown;
  }
};
using Window = absl::InlinedVector<WindowAxis, 3>;

// Checks the attributes. `kernel` has an entry for each spatial axis, which may be unknown.
StatusOr<Window> ReadWindow(const InferContext& c, DimSpan kernel);
bool PadsToSame(const InferContext& c);
// How many windows fit along an axis of `size`.
StatusOr<int64_t> CountWindows(const InferContext& c, const WindowAxis& axis, int64_t size);

// Sets the first output of any convolution whose weights are input `w`.
Status InferConvolution(InferContext& c, size_t w, size_t bias);
// Sets the first output to the shape of NumPy's matmul of inputs 0 and `b`.
Status InferMatrixProduct(InferContext& c, size_t b);

// How Pack and Unpack store codes: each `group_size` of them are the digits of one number in base
// `radix`, and that number takes `width` bits.
struct Packing {
  int64_t radix = 0;
  int64_t group_size = 0;
  int64_t width = 0;
};
StatusOr<Packing> ReadPacking(const InferContext& c);

// An Einsum with its ellipses spelled out: each axis has a label, and labels that an ellipsis stood
// for are characters below 'A'.
struct Equation {
  std::vector<std::string> inputs;
  std::string output;
};
// Every input has a rank.
StatusOr<Equation> ParseEquation(const InferContext& c);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_STANDARD_GEOMETRY_H_
