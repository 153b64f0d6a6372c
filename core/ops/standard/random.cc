// ONNX's random ops, and the stateless ones beneath them.
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferStateless(InferContext& c) {
  TN_RETURN_IF_ERROR(c.Match(0, {2}));
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> shape, c.ShapeIn(1));
  c.SetDType(0, c.Int("dtype", TN_U32));
  if (shape) c.SetDims(0, *shape);
  return Ok();
}

Status InferSplitState(InferContext& c) {
  c.SetDims(0, {2});
  c.SetDims(1, {2});
  return c.Match(0, {2});
}

Status InferFromAttribute(InferContext& c) {
  const DimSpan shape = c.attributes().Ints("shape");
  TN_REQUIRE(AllKnown(shape), "shape holds a negative size");
  c.SetDType(0, c.Int("dtype"));
  c.SetDims(0, shape);
  return Ok();
}

Status InferLike(InferContext& c) {
  c.SetDType(0, c.Int("dtype", c.dtype(0)));
  return InferSameShape(c);
}

Status InferMultinomial(InferContext& c) {
  TN_REQUIRE(c.Int("sample_size") >= 0, "sample_size is negative");
  int64_t batch = kUnknown;
  int64_t classes = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(0, {&batch, &classes}));
  TN_REQUIRE(classes != 0, c.Show(0), " has no classes");
  c.SetDType(0, c.Int("dtype"));
  c.SetDims(0, {batch, c.Int("sample_size")});
  return Ok();
}

Status InferDropout(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  TN_RETURN_IF_ERROR(c.CheckOneElement(2));
  if (c.data(1) != nullptr && c.Scalar(2).Is(1)) {
    const double ratio = c.data(1)->DoubleAt(0);
    TN_REQUIRE(ratio >= 0 && ratio < 1, "ratio is ", ratio, ", but must be in [0, 1)");
  }
  c.CopyShape(1, 0);
  return InferSameShape(c);
}

constexpr std::string_view kStateless = "<int dtype = 1>(i64 state, i64 shape!) => (float y*)";

constexpr OpRow kOps[] = {
    {"tenon.RandomBits", "(i64 state, i64 shape!) => (u32 y*)",
     "The words of Philox4x32-10 for a key and a counter.", InferStateless},
    {"tenon.RandomUniform", kStateless, "Numbers in [0, 1) that follow from a state.",
     InferStateless},
    {"tenon.RandomNormal", kStateless, "Standard normal numbers that follow from a state.",
     InferStateless},
    {"tenon.RandomSplit", "(i64 state) => (i64 next, i64 fork)",
     "The state to carry on with, and an unrelated one to draw from.", InferSplitState},

    {"RandomUniform",
     "<ints shape, int dtype = 1, float high = 1, float low = 0, float seed?>() => (float y)",
     "Uniform random numbers.", InferFromAttribute, kStateful},
    {"RandomNormal",
     "<ints shape, int dtype = 1, float mean = 0, float scale = 1, float seed?>() => (float y)",
     "Normal random numbers.", InferFromAttribute, kStateful},
    {"RandomUniformLike",
     "<int dtype?, float high = 1, float low = 0, float seed?>(plain x) => (float y)",
     "Uniform random numbers in the shape of x.", InferLike, kStateful},
    {"RandomNormalLike",
     "<int dtype?, float mean = 0, float scale = 1, float seed?>(plain x) => (float y)",
     "Normal random numbers in the shape of x.", InferLike, kStateful},
    {"Bernoulli", "<int dtype?, float seed?>(float x) => (number|bool y)",
     "1 with probability x, and otherwise 0.", InferLike, kStateful},
    {"Multinomial", "<int dtype = 6, int sample_size = 1, float seed?>(float x) => (index y)",
     "Draws classes by their log-probabilities.", InferMultinomial, kStateful},
    {"Dropout",
     "<int seed?>(float|f8 x, float|f8' ratio?, bool training_mode?) => (float|f8 y, bool mask?)",
     "In training, zeroes elements at random and scales up the rest.", InferDropout, kStateful},
};

}  // namespace

std::span<const OpRow> RandomOps() { return kOps; }

}  // namespace tenon::core
