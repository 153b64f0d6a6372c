// Fourier transforms, and the windows and filters that go with them.
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

// The one element of input `i`, as a dimension.
StatusOr<int64_t> ReadSize(const InferContext& c, size_t i, int64_t least) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(i));
  const Number size = c.Scalar(i);
  TN_REQUIRE(!size.known || size.value >= least, c.node().op->input(i).name, " is ", size.value,
             ", but must be at least ", least);
  return size.dim();
}

int64_t OneSide(int64_t length) { return IsKnown(length) ? length / 2 + 1 : kUnknown; }

Status CheckComponents(const InferContext& c, int64_t components) {
  TN_REQUIRE(!IsKnown(components) || components == 1 || components == 2, "the last axis of ",
             c.Show(0), " must have size 1 (real) or 2 (complex)");
  return Ok();
}

Status InferDft(InferContext& c) {
  TN_ASSIGN_OR_RETURN(int64_t length, ReadSize(c, 1, 1));
  TN_RETURN_IF_ERROR(c.CheckOneElement(2));
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  if (!c.ranked(0)) return Ok();
  const bool onesided = c.Int("onesided") != 0;
  const bool to_real = onesided && c.Int("inverse") != 0;
  Dims dims = c.dims(0);
  TN_RETURN_IF_ERROR(CheckComponents(c, dims.back()));
  TN_REQUIRE(!onesided || Unify(dims.back(), to_real ? 2 : 1), "with onesided, ", c.Show(0),
             " must be ", to_real ? "complex" : "real");
  const Number given = c.has(2) ? c.Scalar(2) : Number::Of(-2);
  if (given.known) {
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given.value, c.rank(0)));
    TN_REQUIRE(axis != c.rank(0) - 1, "axis cannot be the last, which holds the components");
    int64_t& dim = dims[axis];
    if (!c.has(1)) length = !to_real ? dim : dim > 0 ? 2 * (dim - 1) : dim == 0 ? 0 : kUnknown;
    TN_REQUIRE(length != 0, "axis ", axis, " of ", c.Show(0), " is too short to transform");
    dim = onesided && !to_real ? OneSide(length) : length;
  } else if (onesided || c.has(1)) {
    dims.assign(dims.size(), kUnknown);
  }
  dims.back() = to_real ? 1 : 2;
  c.SetDims(0, dims);
  return Ok();
}

Status InferStft(InferContext& c) {
  Dims x(3, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  TN_RETURN_IF_ERROR(CheckComponents(c, x[2]));
  TN_ASSIGN_OR_RETURN(const int64_t step, ReadSize(c, 1, 1));
  TN_ASSIGN_OR_RETURN(int64_t length, ReadSize(c, 3, 1));
  TN_RETURN_IF_ERROR(c.Match(2, {&length}));
  if (!c.has(2) && !c.has(3)) length = x[1];
  TN_REQUIRE(length != 0 && (!IsKnown(x[1]) || length <= x[1]), "a frame of ", length,
             " does not fit in ", c.Show(0));
  const bool known = IsKnown(x[1]) && IsKnown(length) && IsKnown(step);
  c.SetDims(0, {x[0], known ? (x[1] - length) / step + 1 : kUnknown,
                c.Int("onesided") != 0 ? OneSide(length) : length, 2});
  return Ok();
}

Status InferWindow(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const int64_t size, ReadSize(c, 0, 0));
  c.SetDType(0, c.Int("output_datatype"));
  c.SetDims(0, {size});
  return Ok();
}

Status InferMelWeightMatrix(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const int64_t bins, ReadSize(c, 0, 0));
  TN_ASSIGN_OR_RETURN(const int64_t length, ReadSize(c, 1, 1));
  for (const size_t i : {2, 3, 4}) TN_RETURN_IF_ERROR(c.CheckOneElement(i));
  c.SetDType(0, c.Int("output_datatype"));
  c.SetDims(0, {OneSide(length), bins});
  return Ok();
}

constexpr std::string_view kWindow =
    "<int output_datatype = 1, int periodic = 1>(index size!) => (number y*)";

constexpr OpRow kOps[] = {
    {"DFT", "<int inverse = 0, int onesided = 0>(float x, index length?!, i64 axis?!) => (float y)",
     "The discrete Fourier transform along an axis.", InferDft},
    {"STFT",
     "<int onesided = 1>(float x, index frame_step!, float window?, index frame_length?!)"
     " => (float y)",
     "The Fourier transform of each frame of a signal.", InferStft},
    {"HannWindow", kWindow, "A Hann window.", InferWindow},
    {"HammingWindow", kWindow, "A Hamming window.", InferWindow},
    {"BlackmanWindow", kWindow, "A Blackman window.", InferWindow},
    {"MelWeightMatrix",
     "<int output_datatype = 1>(index bins!, index dft_length!, index sample_rate,"
     " float lower_hertz, float upper_hertz) => (number y*)",
     "Triangular filters that map a spectrum to the mel scale.", InferMelWeightMatrix},
};

}  // namespace

std::span<const OpRow> SignalOps() { return kOps; }

}  // namespace tenon::core
