#include "conformance/generation/quantized_table.h"

#include <array>

#include "conformance/generation/op_table.h"
#include "conformance/running/introspection.h"

namespace tenon::conformance {
namespace {

// Products have only these recipes, since a quantised one has a constant vector as its bias, and no
// alpha. In "large-sums" all integers are near an end of their range: two products pass 16 bits,
// their sum 2^24, and with 16-bit activations 2^31.
constexpr auto kRecipes = std::to_array<Family>({
    {"Conv", kAll, R"(
      OP<pads=[1,1,1,1]>(T[p,a,h,w], T[b,a,3,3]!, T[b]!)
      pointwise: OP<strides=[{1,1|1,1|2,2}]>(T[p,k,a,h], T[m,k,1,1]!{|, T[m]!})
      strides: OP<strides=[{2,2|1,2|3,1}], pads=[{0,0,0,0|1,1,1,1|0,1,2,0|0,0,1,1}]>(T[p,a,h,w],
        ... T[m,a,{3,3|2,2|1,3|5,2}]!, T[m]!)
      dilations: OP<dilations=[{2,2|1,2|3,1}], strides=[{1,1|2,1}], pads=[{0,0,0,0|2,2,2,2}]>
        ...(T[p,a,h,w], T[b,a,3,3]!)
      groups: OP<group=$a, pads=[{1,1,1,1|0,0,0,0}]>(T[p,a*b,h,w], T[a*c,b,{3,3|1,1}]!{|, T[a*c]!})
      depthwise: OP<group=$n, strides=[{1,1|2,2}], pads=[{1,1,1,1|0,0,1,1|2,2,2,2}]{||,
        ... dilations=[2,2]}>(T[p,n,h,w], T[n,1,{3,3|3,3|3,2}]!, T[n]!)
      depthwise-wide: OP<group=$a, pads=[2,2,2,2]>(T[p,a,h,w], T[{a|a*b},1,5,5]!)
      auto-pad: OP<auto_pad="{SAME_UPPER|SAME_LOWER|VALID}", strides=[{1,1|2,2}]>(T[1,a,h,w],
        ... T[b,a,{4,2|2,3}]!)
      ranks: OP{<pads=[2,1]>(T[p,a,n+4], T[b,a,3]|<pads=[1,0,1,0,1,1]>(T[p,a,c,h,d],
        ... T[b,a,2,3,2]}!, T[b]!)
      padding: OP<pads=[{1,1,1,1|3,3,3,3}]>(T[{1,a,1,1|1,a,2,n}]~-0.5:2, T[m,a,3,3]!, T[m]!)
      channels: OP<pads=[1,1,1,1]>(T[1,k,a,h], T[m,k,3,3]!, T[m]!)
      stem: OP<strides=[2,2], pads=[3,3,3,3]>(T[1,3,h+9,w+9], T[8*a,3,7,7]!, T[8*a]!)
      empty: OP<pads=[1,1,1,1]>(T[0,a,h,w], T[b,a,3,3]!, T[b]!)
      no-bias: OP<pads=[1,1,1,1]>(T[1,k+32,a,b], T[h,k+32,{1,1|3,3}]!)
      variable-weights: OP<pads=[1,1,1,1]>(T[p,a,h,w], T[b,a,3,3]{|, T[b]!})
      large-sums: OP(T[1,{131,a+2,4]~1.5:2, T[b,131,3,3|1031,a,2]~1.5:2, T[b,1031,1,1}]~{1.5:2
        ...|-2:-1.5}!)
      large-sums-depthwise: OP<group=$n>(T[1,n,h,w]~1.5:2, T[n,1,{3,3|5,5}]~{1.5:2|-2:-1.5}!)
      float-bias: OP(T[p,a,h,w], T[b,a,3,3]!, T[b]))"},
    {"ConvTranspose", kAll, R"(
      OP<strides=[2,2], pads=[1,1,1,1]>(T[p,a,c,h], T[a,b,3,3]!, T[b]!)
      strides: OP<strides=[{2,2|1,1|3,2}], pads=[{0,0,0,0|0,1,1,0}]>(T[p,k,c,d], T[k,h,{2,2|2,4}]!)
      window: OP<strides=[2,2], {output_padding=[1,0]|dilations=[2,1]|auto_pad="SAME_UPPER"}>
        ...(T[p,a,c,d], T[a,n,3,3]!, T[n]!)
      groups: OP<group=$a>(T[p,a*b,h], T[a*b,c,3]!, T[a*c]!)
      empty: OP(T[0,a,c,d], T[a,b,3,3]!)
      no-bias: OP(T[1,k+32,a,b], T[k+32,h,2,2]!)
      variable-weights: OP<strides=[2,2]>(T[p,a,c,h], T[a,b,3,3])
      large-sums: OP(T[1,1031,a,2]~1.5:2, T[1031,b,2,2]~{1.5:2|-2:-1.5}!)
      float-bias: OP(T[p,a,c,h], T[a,b,3,3]!, T[b]))"},
    {"Gemm", kAll, R"(
      OP<transB=1>(T[m,k], T[n,k]!, T[n]!)
      transposes: OP{(T[m,k], T[k,n]|<transA=1>(T[k,m], T[k,n]|<transA=1, transB=1>(T[k,m],
        ... T[n,k]}!{|, T[n]!})
      one-row: OP<transB=1>({T[1,k], T[n,k]|T[1,l], T[n,l]}!, T[n]!)
      empty: OP(T[0,a], T[a,b]!, T[b]!)
      no-bias: OP{<transB=1>(T[h,k+32], T[n,k+32]|(T[h,k+32], T[k+32,n]}!)
      variable-weights: OP{<transB=1>(T[m,k], T[n,k]|(T[m,k], T[k,n]}, T[n]!)
      large-sums: OP<transB=1>(T[a,l+1024]~1.5:2, T[h,l+1024]~{1.5:2|-2:-1.5}!)
      float-bias: OP<transB=1>(T[m,k], T[n,k]!, T[n]))"},
    {"MatMul", kAll, R"(
      OP(T[m,k], T[k,n]!)
      batches: OP(T[{a,m,k|b,1,h,k|1,1,k}], T[k,n]!)
      vectors: OP({T[k], T[k,n]|T[m,k], T[k]|T[1,l], T[l,n]}!)
      empty: OP({T[0,a], T[a,b]|T[a,0], T[0,b]}!)
      no-bias: OP(T[{h|1},k+32], T[k+32,n]!)
      variable-weights: OP(T[{a,m,k|m,k|b,1,m,k|b,a,m,k}], T[{a,k,h|k,h|1,k,h|b,a,k,h}])
      large-sums: OP(T[a,l+1024]~1.5:2, T[l+1024,h]~{1.5:2|-2:-1.5}!))"},
    {"Gather", kAll, R"(
      OP(T[h,n+32]!, i64[a,b]~0:h-1)
      indices: OP(T[h,n+32]!, {i64|i32}[{|m|0}]~-h:h-1)
      axes: OP<axis={1|-1}>(T[a,h,w]!, i64[n]~-7:6))"},
    {"Add Sub Mul", kAll, R"(
      images: OP(T[p,n,h,w], T[{p,n,h,w|p,n,1,1|n,1,1}]{||!})
      unequal-scales: OP(T[a,n+32]~{-40:40|-0.05:0.05}, T[a,n+32]))"},
    {"Pow", kAll, "usual: OP(T[a,n], T[]({2|3})!)"},
    {"Concat", kAll, R"(
      images: OP<axis=1>(T[p,m,h,w], T[p,n,h,w]~-1:5{|, T[p,a,h,w]~0:1}))"},
    {"AveragePool MaxPool", kAll, R"(
      padding: OP<kernel_shape=[3,3], pads=[1,1,1,1]>(T[1,n,a,b]~{-2:-0.5|-0.5:2}))"},
    {"AveragePool", kAll, R"(
      large-sums: OP<kernel_shape=[19,19]>(T[1,a,20,20]~1.5:2))"},
    {"GlobalAveragePool", kAll, R"(
      usual: OP(T[p,n+64,{7,7|2,2|3,5}]~-1:2)
      large-sums: OP(T[1,a,{67,67|19,19}]~1.5:2))"},
    {"ReduceMean ReduceSum", kAll, R"(
      usual: OP<keepdims={0|1}>(T[p,n+64,{7,7|2,2}]~-1:2, i64({2,3|-1,-2})!)
      large-sums: OP(T[1,a,67,67]~1.5:2, i64(2,3)!))"},
});

constexpr auto kChains = std::to_array<Chain>({
    {"residual", "Conv Add",
     "x = T[p,8,h,w]; t = Relu(Conv<pads=[1,1,1,1]>(x, T[m,8,3,3]~-0.2:0.2!, T[m]!));"
     "u = Conv(t, T[8,m,1,1]~-0.3:0.3!{|, T[8]!}); Relu(Add({u, x|x, u}))"},
    {"conv-add", "Conv Add",
     "t = Conv<pads=[1,1,1,1]>(T[p,a,h,w], T[n+4,a,3,3]~-0.3:0.3!, T[n+4]!);"
     "{Relu(Add(t, T[p,n+4,h,w]))|Add(T[p,n+4,h,w], t)|Add(t, T[n+4,1,1]!)|Add(t, t)}"},
    {"inverted-bottleneck", "Conv Add",
     "x = T[p,a,h,w]; t = Clip(Conv(x, T[n,a,1,1]!, T[n]!), T[](0)!, T[](6)!);"
     "u = Conv<group=$n, pads=[1,1,1,1]>(t, T[n,1,3,3]~-0.3:0.3!, T[n]!);"
     "Add(Conv(Relu(u), T[a,n,1,1]~-0.2:0.2!), x)"},
    {"shared-input", "Conv",
     "x = T[p,a,h,w]; filters = T[n,a,3,3]!; Conv(x, filters); Conv<strides=[2,2]>(x, filters);"
     "Relu(Conv(x, T[m,a,1,1]!, T[m]!))"},
    {"shared-result", "Conv Add",
     "t = Conv(T[p,a,h,w], T[b,a,1,1]!); Add(t, T[p,b,h,w]); Conv(t, T[n,b,3,3]!)"},
    {"conv-max-pool", "Conv MaxPool",
     "t = Relu(Conv(T[p,a,h,w], T[n+4,a,3,3]!, T[n+4]!));"
     "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(t)"},
    {"conv-average-pool", "Conv AveragePool",
     "AveragePool<kernel_shape=[2,2], strides=[2,2]>(Conv(T[p,a,h,w], T[n+4,a,3,3]!, T[n+4]!))"},
    {"conv-global-pool", "Conv GlobalAveragePool",
     "t = GlobalAveragePool(Relu(Conv(T[p,a,h,w], T[n+16,a,1,1]!, T[n+16]!)));"
     "Conv(t, T[m+16,n+16,1,1]!)"},
    {"branches", "Conv Concat",
     "x = T[p,a,h,w]; t = Concat<axis=1>(Conv(x, T[m,a,1,1]!), {x|Relu(Conv(x, T[a,a,1,1]!))});"
     "Conv(t, T[b,m+a,1,1]!)"},
    {"conv-gate", "Conv Sigmoid Mul",
     "t = Conv(T[p,a,h,w], T[n,a,1,1]!, T[n]!); Mul({t, Sigmoid(t)|Sigmoid(t), t})"},
    {"gate", "Sigmoid Mul", "x = T[a,l]~-6:6; Mul({x|T[a,l]}, Sigmoid(x))"},
    {"hard-gate", "HardSigmoid Mul", "x = T[a,l]~-6:6; Mul(x, HardSigmoid(x))"},
    {"tables", "Tanh Sigmoid", "Sigmoid(Tanh(T[a,l]))"},
    {"squeeze-excite", "Conv GlobalAveragePool Sigmoid Mul",
     "x = T[p,n,h,w]~-1:2; Mul(x, Sigmoid(Conv(GlobalAveragePool(x), T[n,n,1,1]!)))"},
    {"dense", "MatMul Add",
     "t = Relu(Add(MatMul(T[h,k], T[k,n]~-0.3:0.3!), T[n]!)); MatMul(t, T[n,w]!)"},
    {"classifier", "Gemm",
     "Gemm<transB=1>(Relu(Gemm<transB=1>(T[h,k], T[n,k]!, T[n]!)), T[w,n]!, T[w]!)"},
    {"sums", "Add", "x = T[a,l]; Add(Add(x, T[a,l]), {x|T[l]!})"},
});

}  // namespace

std::vector<LabelledRecipe> QuantizedRecipesFor(const std::string& op) {
  if (op == "Identity") return {{"", "Identity(T[a,n])"}, {"", "Identity(T[{l|p,n,h,w||0,a}])"}};
  std::vector<LabelledRecipe> recipes;
  if (!IsProduct(op) && op != "Gather") {
    for (const OpRecipe& recipe : RecipesFor(op, TN_F32)) {
      recipes.push_back({recipe.big ? "big" : "", recipe.text});
    }
  }
  for (const LabelledRecipe& recipe : RecipesIn(kRecipes, op, TN_F32)) recipes.push_back(recipe);
  return recipes;
}

std::span<const Chain> QuantizedChains() { return kChains; }

}  // namespace tenon::conformance
