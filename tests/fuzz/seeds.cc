// Writes the importer's seeds to a folder: a model for each of the conformance suite's recipes, and
// for each of these graphs.
#include <cstdio>
#include <string>

#include "conformance/generation/op_table.h"
#include "conformance/generation/recipe.h"
#include "core/ops/registry.h"
#include "tenon/tenon.hpp"

namespace tenon::conformance {
namespace {

constexpr const char* kGraphs[] = {
    "(bool[] c, f32[n,3] x) => (y) { y = If(c) () => (a) { a = -x } () => (x) {} }",
    "(i64[] n, f32[3] x) => (y, all) { y, all = Loop(n, true, x) (i, c, v) => (c, w, v) { w = v + "
    "x } }",
    "(f32[n] x) => (y) { y = Loop(3, _, x) (i, c, v) => (c, w) {"
    " w = If(Less(i, 1)) () => (a) { a = Concat<axis = 0>(v, x) } () => (v) {} } }",
    "(f32[2] s, f32[n,2] x) => (t, y) { t, y = Scan<num_scan_inputs = 1, scan_input_axes = [0],"
    " scan_output_axes = [1], scan_input_directions = [1]>(s, x) (a, b) => (c, c) { c = a + b } }",
    "(sequence<f32[n]> s, f32[n] x) => (y) { y = SequenceMap(s, x) (a, b) => (c) { c = a * b } }",
    "(sequence<f32[n]> s, i64[] i) => (y) {"
    " y = Loop(2, _, s) (k, c, v) => (c, w) { w = SequenceInsert(v, SequenceAt(v, i), k) } }",
    "(optional<f32[2]> o, f32[2] x) => (y) {"
    " y = If(OptionalHasElement(o)) () => (a) { a = OptionalGetElement(o) } () => (x) {} }",
    "(f32[n,4] x) => (y) { y = Gather(x, Reshape(NonZero(x), [-1])[:2]) }",
    "(f32[n,h,4] x) => (y) { y = Expand(Reshape(x, [Shape(x)[0], 1, -1]), [1, Shape(x)[1] * 2, 1]) "
    "}",
    "(i64[2] s) => (y) { y = ConstantOfShape(s) + Cast<to = f32>(Range(0, s[1], 1)) }",
    "(f32[n,2] x) => (a, b, c, d) { a = RandomNormalLike(x)  b = Bernoulli(x)"
    " c = Multinomial<sample_size = 3>(x)  d = RandomUniform<shape = [2, 3]>() }",
    "(f32[n,2] x) => (y, m) { y, m = Dropout(x, 0.5, true) }",
    "(f32[n,4,6,6] x) => (y) { w = ConstantOfShape([16, 4, 3, 3]) + 1  c = ConstantOfShape([16]) + "
    "1"
    " a = Relu(BatchNormalization(Conv<pads = [1,1,1,1], strides = [1,1], dilations = [1,1]>(x, w, "
    "c), c, c, c, c))"
    " b = Conv<group = 16, pads = [1,1,1,1]>(a, ConstantOfShape([16, 1, 3, 3])) + a"
    " p = MaxPool<kernel_shape = [2,2], strides = [2,2], pads = [0,0,1,1]>(Concat<axis = 1>(a, b))"
    " y = Softmax(Gemm(Flatten(GlobalAveragePool(p)), ConstantOfShape([32, 5]))) }",
    "(f32[n,2,h,4] q, f32[h,h] mask) => (y) { s = MatMul(q, Transpose<perm = [0,1,3,2]>(q)) * 0.5 "
    "+ mask"
    " a = MatMul(Softmax<axis = -1>(s), q)  g = ConstantOfShape([4]) + 1"
    " y = Gelu(MatMul(LayerNormalization(a + q, g, g), ConstantOfShape([4, 8])) + 1) }",
    "(f32[n,2,4,4] x) => (y) { q = DequantizeLinear(QuantizeLinear(x, 0.1, u8[]{3}), 0.1, u8[]{3})"
    " w = DequantizeLinear(i8[2,2,1,1]{1, 2, 3, 4}, f32[]{0.5})"
    " y = QuantizeLinear(Conv<pads = [0,0,1,1], strides = [1,1]>(q, w), 0.2, u8[]{0}) }",
};

constexpr size_t kLargestSeed = 16 << 10;

class SeedWriter {
 public:
  explicit SeedWriter(std::string folder) : folder_(std::move(folder)) {}

  void Write(const std::string& text) {
    const Graph graph = Graph::Parse(runtime_, text);
    if (graph.SaveMemory().size() <= kLargestSeed)
      graph.Save(folder_ + "/" + std::to_string(count_++) + ".onnx");
  }

  // In the first dtype that has recipes, and the first recipe also in the next.
  void WriteOp(const core::OpDef& op) {
    int dtypes = 0;
    for (const DType dtype : {TN_F32, TN_I32, TN_U8, TN_I64, TN_BOOL, TN_STRING, TN_F16}) {
      if (dtypes == 2 || !Contains(core::MainDTypes(op), dtype)) continue;
      std::vector<OpRecipe> recipes = RecipesFor(op.name, dtype);
      if (recipes.empty()) continue;
      if (dtypes++ > 0) recipes.resize(1);
      for (const OpRecipe& recipe : recipes) {
        if (!recipe.big) WriteRecipe(recipe.text, dtype);
      }
    }
  }

 private:
  void WriteRecipe(const std::string& recipe, DType dtype) {
    // Sizes that are written in the model, unlike an input's data, can be mutated.
    const GraphSpec spec{Choose(recipe, dtype, random_.Next(), 0),
                         random_.OneIn(4) ? Constants::kMarked : Constants::kAllButFirst,
                         random_.OneIn(4),
                         {},
                         random_.Next()};
    Sizes sizes = DrawSizes(spec.recipe, random_);
    for (auto& [name, size] : sizes) size = std::min<int64_t>(size, 17);
    Write(Instantiate(spec, sizes, 0).text);
  }

  const Runtime runtime_;
  const std::string folder_;
  Random random_{1};
  int count_ = 0;
};

}  // namespace
}  // namespace tenon::conformance

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fuzz_seeds FOLDER");
  tenon::conformance::SeedWriter writer(argv[1]);
  for (const char* text : tenon::conformance::kGraphs) writer.Write(text);
  const tenon::core::OpRegistry registry;
  for (const tenon::core::OpDef* op : registry.All()) writer.WriteOp(*op);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
