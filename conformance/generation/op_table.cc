#include "conformance/generation/op_table.h"

#include <algorithm>
#include <array>
#include <span>

#include "conformance/generation/family.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

// A line that starts with "big:" is slow, and so runs only in the op's first dtype.

constexpr DTypeSet kOrdered = kNumbers | DTypes(TN_BOOL);

constexpr std::string_view kUnary = R"(
  OP(T[a,n]~X)
  OP(T[{n|l|16*a-1|a,b,c,d|p,a,p,b,q,c}]~X)
  OP(T[{|1|0|a,0,b}]~X)
  big: OP(T[g]~X))";

constexpr std::string_view kBinary = R"(
  OP(T[a,n]~X, T[a,n]~Y)
  OP(T[a,b,n]~X, T[{n||1|b,1|a,1,1|a,1,n|1,b,n|1,1,1,1}]~Y)
  OP(T[{n||1|b,1|a,1,1|a,1,n|1,b,n|1,1,1,1}]~X, T[a,b,n]~Y)
  OP({T[m,1]~X, T[n]~Y|T[m]~X, T[m,1]~Y|T[a,1,c,1]~X, T[b,1,d]~Y|T[p,1,a,1,b,1]~X, T[c,1,q,1,d]~Y})
  OP({T[]~X, T[]~Y|T[l]~X, T[l]~Y|T[0,a]~X, T[a]~Y|T[a,1]~X, T[0]~Y})
  x = T[a,n]~Y; OP(x, x)
  OP(T[2,1,2,1,2,1,2,1,2,1]~X, T[2,1,2,1,2,1,2,1,2]~Y)
  big: OP(T[g]~X, T[{g|1}]~Y))";

constexpr std::string_view kGated = R"(
  OP(T[a,n]~-5:5, T[a,n])
  OP({T[l], T[l]|T[], T[]|T[a,0], T[a,0]|T[p,a,b,c], T[p,a,b,c]}))";

constexpr std::string_view kVariadic = R"(
  OP({T[a,n]|T[n], T[a,1], T[a,n]|T[a,n], T[a,n], T[], T[n], T[a,n]}))";

constexpr std::string_view kReduce = R"(
  OP<keepdims={0|1}>(T[a,b,n]~X, i64({-1|2|0|1|-2|0,2|2,1|-3,1,2})!)
  OP<keepdims={0|1}>(T[a,b,c,d,e]~X, i64({1,3|0,2,4|3,-4|2,3})!)
  OP(T[a,b,c]~X, i64(p-1))
  OP<keepdims={0|1}>({T[a,n]~X|T[]~X|T[n]~X, i64()|T[a,1,b]~X, i64(1)|T[0,a]~X, i64(1)}))";

constexpr std::string_view kLongReduce = R"(
  OP<keepdims={0|1}>({T[a,l]~X, i64(1)|T[l,a]~X, i64(0)|T[l]~X|T[a,m,n]~X, i64(1)}))";

constexpr std::string_view kPool = R"(
  OP<kernel_shape=[{2,2|3,3|3,2}], strides=[{2,2|1,1|1,2}]>(T[p,a,h,w]~X)
  OP<kernel_shape=[3,3], strides=[{1,1|2,2|3,2}], pads=[{1,1,1,1|0,0,1,1|2,1,0,1}]>(T[p,n,h,w]~X)
  OP<kernel_shape=[3,3], strides=[2,2], ceil_mode=1{|, pads=[1,1,1,1]|, pads=[1,0,0,1]}>
        ...(T[p,a,h,w]~X)
  OP<kernel_shape=[2,2], strides=[2,2], ceil_mode=1, pads=[1,1,1,1]>(T[1,a,2*b+1,2*c]~X)
  OP<kernel_shape=[{2,2|3,2}], dilations=[{2,2|1,3}]{|, pads=[1,1,1,1]}>(T[p,a,h,w]~X)
  OP<kernel_shape=[{3,2|4,3}], strides=[{1,1|2,2}], auto_pad="{SAME_UPPER|SAME_LOWER|VALID}">
        ...(T[1,a,h,w]~X)
  OP<kernel_shape=[3], strides=[{1|2}]{|, pads=[1,2]}>(T[{p|p|0},a,n+2]~X)
  OP<kernel_shape=[2,3,2], strides=[1,2,2]{|, pads=[1,0,1,0,1,1]}>(T[p,a,b,h,c]~X))";

constexpr std::string_view kConv = R"(
  OP<pads=[1,1,1,1]>(T[p,a,h,w], T[b,a,3,3]!{|, T[b]!})
  OP<strides=[{1,1|2,2|1,1}]>(T[p,k,a,h], T[m,k,1,1]{|, T[m]})
  OP<strides=[{2,2|1,2|3,1}], pads=[{0,0,0,0|1,1,1,1|0,1,2,0|0,0,1,1}]>(T[p,a,h,w], T[m,a,{3,3|2,2
        ...|1,3|5,2}], T[m])
  OP<dilations=[{2,2|1,2|3,1}], strides=[{1,1|2,1}], pads=[{0,0,0,0|2,2,2,2}]>(T[p,a,h,w],
        ... T[b,a,3,3])
  OP<group=$a, pads=[{1,1,1,1|0,0,0,0}]>(T[p,a*b,h,w], T[a*c,b,{3,3|1,1}]{|, T[a*c]})
  OP<group=$n, strides=[{1,1|2,2}], pads=[{1,1,1,1|0,0,1,1|2,2,2,2}]{||, dilations=[2,2]}>
        ...(T[p,n,h,w], T[n,1,3,3], T[n])
  OP<group=$a>(T[p,a,h,w], T[a*b,1,{3,3|5,5}])
  OP<auto_pad="{SAME_UPPER|SAME_LOWER|VALID}", strides=[{1,1|2,2}]>(T[1,a,h,w], T[b,a,{4,2|2,3}])
  OP<strides=[{1|2}], pads=[{0,0|2,1}], dilations=[{1|2}]>(T[p,a,n+4], T[b,a,3], T[b])
  OP<pads=[1,0,1,0,1,1], strides=[1,{1|2},1]>(T[p,a,c,h,d], T[b,a,2,3,2]{|, T[b]})
  OP<pads=[{1,1,1,1|3,3,3,3}]>(T[{1,a,1,1|0,a,h,w|1,a,2,n}], T[b,a,3,3], T[b])
  OP<pads=[1,1,1,1]>(T[2,a,h+9,w+9]~nan, T[b,a,3,3]~nonzero)
  big: OP<pads=[1,1,1,1]>(T[p,16*a,h+4,w], T[{m+15|64},16*a,3,3]!))";

constexpr std::string_view kGlobalPool = "OP(T[{p,n,h,w|p,a,l|a,b,c,d,e|p,n,1,1|0,a,b,c}]~X)";

constexpr auto kFamilies = std::to_array<Family>({
    // ---- Element-wise ----
    {"Abs Neg Sign Relu Ceil Floor Round Exp Erf Tanh Sigmoid Sin Cos Atan Sinh Cosh Asinh "
     "Expm1 Softplus Softsign HardSwish Mish IsNaN Not BitwiseNot",
     kAll, kUnary},
    {"Log Sqrt", kAll, kUnary, "~0.01:9"},
    {"Log1p", kAll, kUnary, "~-0.9:9"},
    {"Reciprocal", kAll, kUnary, "~nonzero"},
    {"Asin Acos Atanh", kAll, kUnary, "~-0.95:0.95"},
    {"Acosh", kAll, kUnary, "~1.1:9"},
    {"Tan", kAll, kUnary, "~-1.4:1.4"},
    {"Elu LeakyRelu ThresholdedRelu Celu Swish", kAll, kUnary, "", "",
     "{|<alpha=0.25>|<alpha=1.5>}"},
    {"Selu", kAll, kUnary, "", "", "{|<alpha=0.5, gamma=3.0>}"},
    {"HardSigmoid", kAll, kUnary, "", "", "{|<alpha=0.5, beta=0.25>}"},
    {"Gelu", kAll, kUnary, "~-5:5", "", R"({|<approximate="tanh">})"},
    {"Shrink", kAll, kUnary, "", "", "{|<bias=1.0, lambd=2.0>}"},
    {"IsInf", kAll, kUnary, "~odd", "", "{|<detect_negative=0>|<detect_positive=0>}"},
    {"Abs Neg Ceil Floor Round Exp Erf Tanh Sigmoid Atan Log Sqrt Reciprocal IsNaN", kAll,
     "OP(T[l]~{odd|wide})"},
    {"Relu Sign LeakyRelu Elu Selu HardSigmoid ThresholdedRelu", kAll, "OP(T[l]~{inf|wide})"},
    {"Gelu HardSwish Mish Swish Softplus Softsign Asinh", kAll, "OP(T[l]~{wide|nan|-12:12})"},
    {"Sin Cos", kAll, "OP(T[l]~{-50:50|nan})"},
    {"Sinh Cosh Exp Tanh Sigmoid Erf", kAll, "OP(T[l]~-10:10)"},
    {"Expm1 Log1p", kAll, "OP(T[l]~{tiny|odd})"},
    {"SwiGLU", kAll, kGated, "", "", "{|<alpha=0.25>}"},
    {"GeGLU", kAll, kGated, "", "", R"({|<approximate="tanh">})"},
    {"Round Ceil Floor ThresholdedRelu", kAll, "OP(T[l]~halves)"},
    {"BitwiseNot", kAll, "OP(T[l]~any)"},

    {"Add Sub Mul And Or Xor Max Min Sum Mean StringConcat", kAll, kBinary},
    {"Div", kAll, kBinary, "~-20:20", "~nonzero"},
    {"Mod", kInts, kBinary, "~-20:20", "~nonzero", "<fmod={0|1}>"},
    {"Mod", kFloats, kBinary, "~halves", "~pow2", "<fmod=1>"},
    {"Pow", kFloats, kBinary, "~0.25:3", "~0.25:2"},
    {"Pow", kInts, kBinary, "~-5:5", "~0:4"},
    {"Equal Less LessOrEqual Greater GreaterOrEqual", kAll, kBinary, "~ties", "~ties"},
    {"BitwiseAnd BitwiseOr BitwiseXor", kAll, kBinary, "~any", "~any"},
    {"BitShift", kAll, kBinary, "~any", "~0:7", R"(<direction="{LEFT|RIGHT}">)"},
    {"Add Sub", kAll, "OP(T[l]~{odd|wide}, T[l]~{odd|wide})"},
    {"Mul Div", kFloats, "OP(T[l]~{odd|wide}, T[l]~{odd|wide})"},
    {"Mul", kInts, "OP(T[l]~root, T[l]~root)"},
    {"Div Mod", kInts, "OP(T[l]~wide, T[l]~{nonzero|root})"},
    {"Max Min", kAll, "OP({T[l]~inf, T[l]~inf|T[l]~near, T[l]~near})"},
    {"Max Min Sum Mean", kAll, kVariadic},
    {"Equal Less LessOrEqual Greater GreaterOrEqual", kNumbers,
     "OP({T[l]~odd, T[l]~odd|T[l]~near, T[l]~near|T[l]~any, T[l]~any})"},
    {"Pow", kFloats, R"(
      Pow(T[a,n]~nonzero, {T[](2)|T[](3)|T[](-1)|T[](0)|i64[n]~-3:3|i32[]~0:4}!)
      Pow(T[n]~0:9, {T[](0.5)|f32[](1.5)}!)
      Pow(T(0,0,1,-2,-2), T(0,2,100,3,0.5)))"},
    {"PRelu", kAll, "PRelu(T[a,b,n], T[{n||b,1|a,b,n|1,b,1}]!)"},
    {"Clip", kAll, R"(
      Clip(T[a,n], T[]~-1:0!, T[]~1:2!)
      Clip(T[{l|a,b,c|}]~inf{|, T[]|, _, T[]|, T[]~-1:0, T[]~1:2})
      Clip(T[{n|0}], T[](2), T[](1))
      Clip(T[n]~near, T[]~near, T[]~near))"},
    {"Where", kAll, R"(
      Where(bool[a,n], T[a,n]~any, T[a,n]~any)
      Where(bool[{a,b,n|n|b,1||a,1,1}], T[{a,b,n|n|b,1||a,1,n}]~any, T[{a,b,n|n|b,1||1,b,n}]~any)
      Where({bool[], T[], T[]|bool[0,a], T[a], T[]|bool[l], T[l], T[l]})
      big: Where(bool[g], T[g], T[]))"},
    {"Cast", kOrdered, R"(
      Cast<to=$({f32|i32|i64|bool|f16|u8|f64|i8|bf16|u32|u64|i16|u16})>(T[a,n]~0:100)
      Cast<to=$({f32|i32|i64|i8|bool})>(T[{l||0,a}]~-9:9)
      Cast<to=$({bool|f32|f16|f64|bf16})>(T[l]~{ties|odd}))"},
    {"Cast", kInts, "Cast<to=$({i64|i32|u8|i8|u64|i16|bool})>(T[l]~any)"},
    {"Cast", kWideFloats, "Cast<to=$({i64|u64})>(T[n]~0:1000000000000)"},
    {"Cast", kTinyFloats | kTinyInts, "Cast<to=$({f32|f16})>(T[a,n]~any)"},
    {"Cast", DTypes(TN_F32, TN_F16),
     "Cast<to=$({f8e4m3fn|f8e5m2|f8e4m3fnuz|f8e5m2fnuz}), saturate={0|1}>(T[n]~wide)"},
    {"Cast", DTypes(TN_STRING), "Cast<to=$({f32|i64})>(Cast<to=$string>(i32[a,n]~wide))"},
    {"CastLike", kOrdered | kTinyFloats | kTinyInts, "CastLike(T[a,n]~1:100, {f32|f16|f64}[1])"},
    {"CastLike", DTypes(TN_STRING), "CastLike(Cast<to=$string>(i32[a,n]~wide), i64[1])"},
    {"BitCast", DTypes(TN_F32, TN_I32, TN_U32), "BitCast<to=$({i32|u32})>(T[a,n]~wide)"},
    {"BitCast", DTypes(TN_F64, TN_I64, TN_U64, TN_C64), "BitCast<to=$({i64|u64})>(T[a,n]~wide)"},
    {"BitCast", DTypes(TN_F16, TN_BF16, TN_I16, TN_U16), "BitCast<to=$({i16|u16})>(T[a,n]~wide)"},
    {"BitCast", kAll, "BitCast<to=$T>(T[n]~wide)"},

    // ---- Reductions ----
    {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceSumSquare", kAll, kReduce},
    {"ReduceL2 ReduceLogSumExp", kFloats, kReduce},
    {"ReduceLogSum", kFloats, kReduce, "~0.5:2"},
    {"ReduceL2 ReduceLogSum ReduceLogSumExp", kInts, "OP(T[a,n]~1:5, i64(1))"},
    {"ReduceProd", kFloats, kReduce, "~0.96:1.04"},
    {"ReduceProd", kInts, "OP<keepdims={0|1}>(T[a,b,c]~nonzero, i64({0|1|-1}))"},
    {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceSumSquare", kAll, kLongReduce},
    {"ReduceL2 ReduceLogSumExp", kFloats, kLongReduce},
    {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd", kAll,
     "OP<noop_with_empty_axes=1>(T[a,b]{|, i64()|, i64(0)})"},
    {"ReduceSum ReduceProd ReduceL1 ReduceSumSquare ReduceL2", kAll, "OP(T[a,0,b], i64(1))"},
    {"ReduceMax ReduceMin", kFloats, "OP(T[a,0,b], i64(1))"},
    {"ReduceMax ReduceMin", kNumbers, "OP(T[a,n]~{-9:-1|1:9|inf|near|wide}, i64({0|1}))"},
    {"ReduceSum", kInts, "OP(T[2,n]~wide, i64(0))"},
    {"ReduceSum ReduceMean", kFloats, "OP(T[a,n]~nan, i64({0|1}))"},
    {"ReduceLogSumExp", kFloats, "OP(T[a,n]~{90:110|-120:-100}, i64(1))"},
    {"ReduceSum ReduceMax ReduceMin", kAll, "big: OP({T[g]|T[g,2], i64(1)})"},
    {"ArgMax ArgMin", kAll, R"(
      OP<axis={-1|0|1|-3}, keepdims={0|1}>(T[a,b,n])
      OP<axis={0|1}, select_last_index={0|1}>(T[m,n]~ties)
      OP<axis=-1, select_last_index={0|1}>(T[{a,l|1|0,a}]~{near|inf|-9:-1}))"},
    {"CumSum", kAll, R"(
      CumSum<exclusive={0|1}, reverse={0|1}>(T[a,b,n], {i64|i32}[]({-1|0|1|2})!)
      CumSum<exclusive={0|1}, reverse={0|1}>(T[{l|1|0,a|l,a}], i64[](0)))"},
    {"CumSum", kInts, "CumSum(T[2,n]~wide, i64[](0))"},
    {"CumProd", kAll,
     "CumProd<exclusive={0|1}, reverse={0|1}>(T[a,b,c]~nonzero, i64[]({-1|0|1})!)"},
    {"LogCumSumExp", kAll, R"(
      OP<axis={-1|0|1}>(T[a,b,n])
      OP<axis=-1>(T[{l|1|a,0|0,a}])
      OP<axis=1>(T[a,n]~{-120:120|inf|nan}))"},
    {"TopK", kAll, R"(
      *2 TopK<largest={0|1}>(T[a,n+2], i64(p)!)
      *2 TopK<axis={0|1|-2}, largest={0|1}>(T[a+1,n+2,b]~{ties|near|inf}, i64(p))
      *2 TopK({T[n], i64(n)|T[a,l], i64(h)|T[a,b], i64(0)}))"},
    {"Softmax LogSoftmax Hardmax", kAll, R"(
      OP(T[a,n])
      OP<axis={0|1|-2|2}>(T[a,b,n]~-6:6)
      OP<axis={0|-1}>(T[{l|l,a|a,l|1|0,a}])
      OP<axis={0|1}>(T[a,n]~{90:110|-120:-100|ties|-9:-1}))"},
    {"Softmax LogSoftmax", kAll, "OP(T[a,{n+2]~mask|n]~nan})"},

    // ---- Normalisation ----
    {"BatchNormalization", kAll, R"(
      OP<epsilon={0.00001|0.25}>(T[{p,n,a,b|a,n|p,n,h|p,n,a,b,c}], T[n]!, T[n]!, T[n]!,
        ... T[n]~0.25:2!)
      *3 OP<training_mode=1, momentum=0.75>(T[a,b,h,w], T[b], T[b], T[b], T[b]~0.25:2))"},
    {"InstanceNormalization", kAll,
     "OP<epsilon={0.00001|0.25}>(T[{p,a,h,w|p,a,l|p,a,b,c,h}], T[a]!, T[a]!)"},
    {"GroupNormalization", kAll,
     "OP<num_groups={$a|1}, epsilon={0.00001|0.25}>(T[p,a*b,{h,w|l}], T[a*b]!, T[a*b]!)"},
    {"LayerNormalization", kAll, R"(
      OP<epsilon={0.00001|0.25}>(T[a,b,n+7], T[n+7]!{|, T[n+7]!})
      *{1|3} OP<axis={1|-2}>(T[a,b,h], T[{b,h|h}], T[{b,h|h}])
      OP(T[{a,l|l|0,l}]~{-2:2|1:4}, T[l], T[l]))"},
    {"LayerNormalization RMSNormalization", kWideFloats, "OP(T[a,n+7]~-0.02:0.02, T[n+7])"},
    {"RMSNormalization", kAll, R"(
      OP<epsilon={0.00001|0.25}>(T[a,b,n+7], T[n+7]!)
      OP{<axis=1>(T[a,b,h], T[b,h])|(T[a,l], T[l])})"},
    {"LpNormalization", kAll, "OP<p={1|2}, axis={-1|0|1}>(T[a,b,n]~nonzero)"},
    {"MeanVarianceNormalization", kAll, "OP{|<axes=[2,3]>}(T[p,a,h,w])"},
    {"LRN", kAll, "OP<size={3|5|4}{|, alpha=0.5, beta=0.5, bias=2.0}>(T[p,h,a,b])"},

    // ---- Linear algebra ----
    {"MatMul", kAll, R"(
      MatMul(T[m,k], T[k,n]!)
      MatMul(T[{a,m,k|m,k|b,1,m,k|1,m,k|b,a,m,k}], T[{a,k,h|k,h|1,k,h|b,1,k,h|b,a,k,h}])
      MatMul({T[k], T[k]|T[k], T[k,n]|T[m,k], T[k]|T[k], T[a,k,n]|T[a,m,k], T[k]|T[1,k], T[k,n]})
      MatMul({T[a,0], T[0,b]|T[0,a], T[a,b]|T[0,a,b], T[b,c]})
      MatMul({T[a,l], T[l,h]|T[l,a], T[a,h]|T[h,a], T[a,l]})
      x = T[n,n]; MatMul(x, x)
      big: MatMul(T[m+64,k+256], T[k+256,n+64]))"},
    {"MatMul", kFloats, "MatMul({T[h,k]~nan, T[k,w]|T[h,k], T[k,w]~nan})"},
    {"MatMul", kInts, "MatMul(T[a,b]~root, T[b,c]~root)"},
    {"Gemm", kAll, R"(
      Gemm{<transB=1>(T[m,k], T[n,k]!|(T[m,k], T[k,n]!}, T[n]!)
      Gemm{<transA=1>(T[k,m], T[k,n]|<transA=1, transB=1>(T[k,m], T[n,k]}{|, T[m,n]})
      Gemm<alpha={2.0|1.0|-3.0}, beta={3.0|1.0|0.0}>(T[h,k], T[k,n], T[{h,n|h,1|1,n||1}])
      Gemm({T[a,0], T[0,b], T[b]|T[0,a], T[a,b]|T[1,l], T[l,b], T[b]|T[a,a], T[a,a], T[a,1]}))"},
    {"GroupedMatMul", kAll, R"(
      OP{(T[m,k], T[a,k,n]|<transB=1>(T[m,k], T[a,n,k]}!, {i64|i32}[m,p]~0:a-1{|, T[a,n]!})
      OP({T[1,k], T[h,k,n], i64[1,p]~0:h-1|T[0,k], T[a,k,n], i64[0,p]|T[b,k], T[a,k,n], i64[b,0]}))"},
    {"Einsum", kAll, R"(
      Einsum<equation={"bij,bjk->bik">(T[a,b,n], T[a,n,c]|"ij->ji">(T[a,n]|"ii->i">(T[a,a]
        ...|"...i,...i->...">(T[a,b,n], T[a,b,n]|"i,j">(T[a], T[n]|"ij,jk,kl->li">(T[a,b],
        ... T[b,c], T[c,d]}))"},
    {"Det", kAll, "Det(T[{a,a|b,3,3|1,1}]~-1:1)"},
    {"Attention", kAll, R"(
      Attention<is_causal={0|1}{|, scale=0.25|, softcap=2.0}>(T[p,a,h,b], T[p,a,h,b], T[p,a,h,c])
      Attention(T[p,2*a,h,n], T[p,a,w,n], T[p,a,w,n], T[{h,w|p,1,h,w}])
      Attention<q_num_heads=$a, kv_num_heads=$a>(T[p,h,a*b], T[p,w,a*b], T[p,w,a*c])
      *3 Attention(T[p,a,q,b], T[p,a,q,b], T[p,a,q,b], _, T[p,a,h,b], T[p,a,h,b]))"},
    {"LinearAttention", kAll, R"(
      *2 OP<q_num_heads=$(a*q), kv_num_heads=$a>(T[p,d,a*q*b], T[p,d,a*b]~-0.5:0.5, T[p,d,a*c], {_
        ...|T[p,a,b,c]|f32[p,a,b,c]}, T[p,d,{a|a*b}]~-1:0, T[p,d,{a|1}]~0:1)
      *3 OP<q_num_heads=$a, kv_num_heads=$a, v_num_heads=$(a*q), update_rule="delta", scale=0.5>
        ...(T[p,d,a*b], T[p,d,a*b]~-0.5:0.5, T[p,d,a*q*c], T[p,a*q,b,c], _, T[p,d,a*q]~0:1)
      *2 OP<q_num_heads=$a, kv_num_heads=$a, update_rule="gated">(T[p,1,a*n], T[p,1,a*n],
        ... T[p,1,a*c], T[p,a,n,c], T[p,1,a]~-1:0)
      *3 OP<q_num_heads=1, kv_num_heads=1, update_rule="linear">({T[p,h,b], T[p,h,b], T[p,h,c]
        ...|T[p,0,b], T[p,0,b], T[p,0,c], T[p,1,b,c]}))"},
    {"RotaryEmbedding", kAll, R"(
      OP<interleaved={0|1}>(T[p,a,h,2*b], {T[w,b], T[w,b], i64[p,h]~0:w-1|T[p,h,b], T[p,h,b]})
      OP<num_heads=$a, rotary_embedding_dim=4>(T[p,h,a*8], T[p,h,2], T[p,h,2]))"},
    {"RNN", kAll, R"(
      *2 RNN<hidden_size=$c{|, direction="reverse"|, clip=0.5}>(T[a,b,d], T[1,c,d]~-0.5:0.5!,
        ... T[1,c,c]~-0.5:0.5!{|, T[1,2*c], i32[b]~1:a, T[1,b,c]}))"},
    {"GRU", kAll, R"(
      *2 GRU<hidden_size=$c, linear_before_reset={0|1}{|, direction="reverse"|, layout=1}>
        ...(T[a,b,d], T[1,3*c,d]~-0.5:0.5!, T[1,3*c,c]~-0.5:0.5!{|, T[1,6*c]}))"},
    {"LSTM", kAll, R"(
      *3 LSTM<hidden_size=$c{|, direction="reverse"}>(T[a,b,d], T[1,4*c,d]~-0.5:0.5!,
        ... T[1,4*c,c]~-0.5:0.5!{|, T[1,8*c], i32[b]~1:a, T[1,b,c], T[1,b,c], T[1,3*c]})
      *3 LSTM<hidden_size=$c, direction="bidirectional">(T[a,b,d], T[2,4*c,d]~-0.5:0.5,
        ... T[2,4*c,c]~-0.5:0.5))"},

    // ---- Windows ----
    {"Conv", kAll, kConv},
    {"ConvTranspose", kAll, R"(
      OP<strides=[{2,2|1,1|3,2}], pads=[{0,0,0,0|1,1,1,1|0,1,1,0}]>(T[p,a,c,h], T[a,b,{3,3|2,4}]!{
        ...|, T[b]!})
      OP<strides=[2,2], {output_padding=[1,0]|dilations=[2,1]|auto_pad="SAME_UPPER"
        ...|auto_pad="SAME_LOWER"}>(T[p,a,c,d], T[a,n,3,3])
      OP<group=$a>(T[p,a*b,{h], T[a*b,c,3]|d,d,e], T[a*b,c,2,1,2]}, T[a*c]))"},
    {"CausalConvWithState", kAll, R"(
      *2 OP{|<activation="silu">}(T[p,n,{h|1}], T[n,1,4]!{|, T[n]!|, T[n]!, T[p,n,3]})
      *2 OP<dilation=$q>(T[p,a,{l|1|0}], {T[a,1,b], _, T[p,a,(b-1)*q]|T[a,1,1]|T[a,1,h+2]}))"},
    {"DeformConv", kAll, R"(
      OP<pads=[1,1,1,1]>(T[p,a,c,d], T[b,a,3,3], T[p,18,c,d]{|, T[b], T[p,9,c,d]~0:1}))"},
    {"MaxPool AveragePool LpPool", kAll, kPool},
    {"MaxPool", kAll, R"(
      MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(T[1,a,h,w]~{-9:-1|inf|near})
      *2 MaxPool<kernel_shape=[2,2], strides=[2,{1|2}], storage_order={0|1}>(T[p,a,b,c]~perm))"},
    {"AveragePool", kAll, R"(
      OP<kernel_shape=[3,3], strides=[{1,1|2,2}], pads=[{1,1,1,1|0,1,2,0}], count_include_pad=1,
        ... ceil_mode={0|1}>(T[p,a,h,w]))"},
    {"LpPool", kAll, "LpPool<kernel_shape=[2,3], p={1|3}>(T[p,a,h,w])"},
    {"GlobalAveragePool GlobalLpPool", kAll, kGlobalPool},
    {"GlobalMaxPool", kAll, kGlobalPool, "~{-9:-1|-2:2}"},
    {"MaxUnpool", kAll,
     "MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(T[p,a,b,c], i64[p,a,b,c]~perm)"},
    {"Col2Im", kAll, R"(
      Col2Im{(T[p,a*4,(h-1)*(w-1)]|<pads=[1,0,0,1]>(T[p,a*4,h*w]}, i64(h,w)!, i64(2,2)!))"},
    {"Resize", kAll, R"(
      Resize(T[p,a,b,c], _, f32(1,1,{2,2|4,1|0.5,2})!)
      Resize<coordinate_transformation_mode="{asymmetric|half_pixel|pytorch_half_pixel}",
        ... nearest_mode="{floor|ceil|round_prefer_ceil|round_prefer_floor}">(T[a,4*b,c], _, _,
        ... i64(a,{8*b|2*b|b},2*c)))"},
    {"Resize", kFloats, R"(
      Resize<mode="{linear|cubic}", coordinate_transformation_mode="{half_pixel|align_corners
        ...|asymmetric|pytorch_half_pixel|half_pixel_symmetric}">(T[p,a,h,b], _, {_, i64(p,a,w,c)
        ...|f32(1,1,1.5,2)})
      Resize<mode="{linear|cubic}", {antialias=1|exclude_outside=1|cubic_coeff_a=-0.5},
        ... axes=[2,3]>(T[p,a,h,w], _, _, i64(b,c))
      Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(T[1,a,h,w],
        ... f32(0,0,0.25,0.125,1,1,0.75,0.5), _, i64(1,a,b,c)))"},
    {"GridSample", kFloats, R"(
      GridSample<mode="{linear|cubic}", padding_mode="{zeros|border|reflection}", align_corners={0
        ...|1}>(T[p,a,b,c], T[p,d,e,2]~-1.2:1.2))"},
    {"GridSample", kAll, R"(
      GridSample<mode="nearest", align_corners=1>(T[p,a,3,5], f32[p,d,e,2]~ties))"},
    {"AffineGrid", kAll,
     "AffineGrid<align_corners={0|1}>({T[p,2,3], i64(p,a,h,w)|T[p,3,4], i64(p,1,a,b,c)}!)"},
    {"RoiAlign", kAll, R"(
      RoiAlign<output_height=2, output_width=3, sampling_ratio={2|0},
        ... coordinate_transformation_mode="{half_pixel|output_half_pixel}">(T[2,a,h,w],
        ... T[2,4](1,1,5.5,4,0.5,2,3,5.5), i64(1,0)))"},
    {"MaxRoiPool", kAll, "MaxRoiPool<pooled_shape=[2,2]>(T[2,a,h,w], T[2,5](1,0,1,5,4,0,2,2,5,5))"},
    {"NonMaxSuppression", kAll,
     "OP<center_point_box={0|1}>(f32[p,h,4]~0.1:2, f32[p,a,h]~perm, i64(b), f32(0.5){|, f32(3)})"},

    // ---- Data movement ----
    {"Transpose", kAll, R"(
      Transpose{|<perm=[1,0]>|<perm=[0,1]>}(T[m,n]~any)
      Transpose<perm=[{0,2,1|1,2,0|2,0,1|1,0,2|2,1,0}]>(T[a,{b|1},n]~any)
      Transpose<perm=[{0,2,1,3|0,2,3,1|0,3,1,2|3,1,0,2}]>(T[a,b,c,h]~any)
      Transpose{(T[]|(T[a,0,b]|(T[n]|<perm=[0,2,1,4,3]>(T[p,a,b,c,d]|<perm=[5,0,3,1,6,4,2]>
        ...(T[p,a,2,b,q,2,c]})
      Transpose(T[2,2,2,2,2,2,2,2,2,p]~any)
      big: Transpose(T[l,130]))"},
    {"Concat", kAll, R"(
      Concat<axis={1|-1}>(T[a,m]~any, T[a,n]~any)
      Concat<axis={0>(T[a,n], T[b,n], T[1,n]|-2>(T[a,b,n], T[a,c,n], T[a,d,n]|1>(T[1,a,n],
        ... T[1,b,n]})
      Concat<axis=1>({T[a,n]|T[a,0], T[a,n]|T[a,m], T[a,0], T[a,n]|T[0,a], T[0,b]})
      x = T[a,p]~any; Concat<axis={0|1}>(x, T[a,p], x, x, T[a,p], x, x, x, x, T[a,p]))"},
    {"Split", kAll, R"(
      *2 Split<axis={1|-1}>(T[a,m+n]~any, i64(m,n)!)
      *3 Split<axis={0>(T[a+b+c,n], i64(a,b,c)|1>(T[a,b+c,n], i64(b,0,c)|-2, num_outputs=3>
        ...(T[a,3*b+2,c]|0, num_outputs=3>(T[3*n]}))"},
    {"Slice", kAll, R"(
      Slice(T[a,n+2]~any, i64(p-1)!, i64(n+2)!, i64({1|-1})!)
      Slice(T[h,w,a]~any, {i64(p,-5), i64(-1,1000)|i32(1,q), i32(5,6)|i64(0,1), i64(2,-2),
        ... i64(2,0)|i64(p), i64(9223372036854775807)})
      Slice(T[h,n]~any, {i64(1,0), i64(h,n), i64(0,1), i64(2,3)|i64(-1),
        ... i64(-9223372036854775807), i64(1), i64(-1)|i64(1000,-1), i64(p,-1000), i64(0,1),
        ... i64(-2,-3)})
      Slice(T[a,h,b]~any, {i64(0), i64(p), i64(1)|i64(0), i64(p), i64(0)|
        ...i64(0), i64(99), i64(1), i64(2)})
      Slice(T[h,a], {i64(3), i64(3)|i64(5), i64(2)|i64(-1000), i64(1000)|i64(p), i64(p+2)}))"},
    {"Expand", kAll, R"(
      Expand(T[{a,1|1,n|n||a,n}]~any, i64(a,n)!)
      Expand({T[a,1,c], i64(p,1,b,1)|T[a,b], i64(1)|T[a,1], i64(1,0)|T[], i64()|T[1,a,1,b,1],
        ... i64(c,a,d,b,p)}))"},
    {"Tile", kAll,
     "Tile({T[a,n]~any, i64(p,q)|T[a,b,c], i64(2,1,3)|T[n], i64(a)|T[a,b], i64(0,2)}!)"},
    {"Pad", kAll, R"(
      Pad(T[a,n]~any, i64(p,0,q,b)!{|, T[]~any})
      Pad<mode="{reflect|edge|wrap|constant}">(T[a,h,w]~any, i64(0,p,1,0,2,q))
      Pad<mode="{reflect|edge|wrap|constant}">(T[a,h,w]~any, i64(p,2), _, {i64(-1)|i32(1)})
      Pad({T[h,w], i64(-1,2,1,-p)|T[a,0], i64(0,1,0,2)|T[a,b], i64(0,0,0,0)}))"},
    {"CenterCropPad", kAll, "OP{(T[h,w]~any, i64(w,h)|<axes=[-1]>(T[a,h], i32(b)}!)"},
    {"Gather", kAll, R"(
      Gather(T[h,n]~any!, {i64|i32}[a,b]~{0:h-1|-h:h-1})
      Gather<axis={1|-2}>(T[a,h,b]~any, {i64|i32}[{|n|c,d|0}]~-h:h-1)
      Gather<axis=-1>(T[{a,l|l}]~any, i64[n]~-l:l-1)
      big: Gather(T[g], i64[l]~-g:g-1))"},
    {"GatherElements", kAll, R"(
      GatherElements<axis={1|-1}>(T[a,h]~any, {i64|i32}[a,n]~-h:h-1)
      GatherElements<axis={0>(T[h,a+1,b+2]|1>(T[c+1,h,b+1]}~any, i64[c,a,b]~-h:h-1))"},
    {"GatherND", kAll, R"(
      GatherND{(T[a,a,n]~any, i64[b,2]|(T[a,b]~any, i64[c,d,1]|<batch_dims=1>(T[b,a,c]~any,
        ... i64[b,d,1]}~-a:a-1))"},
    {"ScatterElements", kAll, R"(
      OP<axis={0|-2}>(T[a*b,b]~any, {i64|i32}[a,b]~perm, T[a,b]~any)
      OP<axis={1>(T[a+1,h,b+1]~any, i64[a,1,b]~-h:h-1, T[a,1,b]~any|0>(T[a], i64[0], T[0]}))"},
    {"ScatterElements", kNumbers, R"(
      OP<axis=1, reduction="{add|max|min|mul}">(T[n,a], i64[n,3]~-a:a-1, T[n,3]~1:2))"},
    {"ScatterND", kAll,
     "OP({T[a+2,n]~any, i64[a,1]~perm, T[a,n]~any|T[a,a]~any, i64[1,2]~-a:a-1, T[1]~any})"},
    {"ScatterND", kNumbers,
     R"(OP<reduction="{add|max|min|mul}">(T[a,n], i64[3,1]~-a:a-1, T[3,n]~1:2))"},
    {"TensorScatter", kAll,
     R"(OP{|<mode="circular">}(T[a,b,h,c]~any, T[a,b,p,c]~any{|, i64[a]~0:h-p}))"},
    {"OneHot", kAll, "OneHot<axis={-1|0|1}>({i64|i32}[a,b]~-h:h-1, i64[](h)!, T[2]~any)"},
    {"Trilu", kAll, "Trilu<upper={0|1}>(T[{h,w|a,b,n|0,a}]~any{|, i64[]~-3:3|, i64[](100)})"},
    {"DepthToSpace", kAll, R"(OP<blocksize=$a, mode="{DCR|CRD}">(T[p,a*a*b,c,d]~any))"},
    {"SpaceToDepth", kAll, "OP<blocksize=$a>(T[p,b,a*c,a*d]~any)"},
    {"ReverseSequence", kAll, "OP{(T[h,a,b]|<batch_axis=0, time_axis=1>(T[a,h]}~any, i64[a]~1:h)"},
    {"Compress", kAll, "Compress{<axis=1>(T[a,n,b]|<axis=-1>(T[a,n+1]|(T[n,a]}~any, bool[n])"},
    {"NonZero", kAll, "NonZero(T[{a,n|l|a,b,c|0,a}]~ties)"},
    {"Unique", kAll, "*{1|4} Unique<sorted={0|1}{|, axis=0|, axis=-1}>(T[h,2]~ties)"},

    // ---- Generators ----
    {"ConstantOfShape", kAll & ~DTypes(TN_C64, TN_C128),
     "ConstantOfShape<value=T[1]~wide>(i64({a,n||l|a,0}))"},
    {"EyeLike", kAll, "EyeLike<k={0|1|-2}{|, dtype=$f32}>(T[h,w])"},
    {"Range", kAll,
     "Range({T[](0), T[](n), T[](1)|T[](h), T[](-w), T[](-p)|T[](3), T[](1), T[](1)})"},
    {"HannWindow HammingWindow BlackmanWindow", kFloats,
     "OP<periodic={0|1}, output_datatype=$T>({i64|i32}[](n+1))"},
    {"MelWeightMatrix", kFloats,
     "OP<output_datatype=$T>(i64[](a), i64[](32), i64[](8000), f32[](100), f32[](3900))"},
    {"HannWindow HammingWindow BlackmanWindow", kInts, "OP<output_datatype=$T>(i64[](2*a+1))"},
    {"MelWeightMatrix", kInts,
     "OP<output_datatype=$T>(i64[](2), i64[](32), i64[](8000), f32[](100), f32[](3900))"},
    {"tenon.RandomBits", kAll, "OP(i64[2]~any, i64({a,n||l}))"},
    {"tenon.RandomUniform tenon.RandomNormal", kAll, "OP<dtype=$T>(i64[2]~any, i64({a,n||l}))"},
    {"tenon.RandomSplit", kAll, "*2 OP(i64[2]~wide)"},
    {"DFT", kAll, R"(
      DFT<inverse={0|1}>(T[p,{h|16},2]{|, i64[](8)})
      DFT<onesided={0|1}>(T[p,h,w,1], _, i64[]({1|2|-2})))"},
    {"STFT", kAll, "STFT<onesided={0|1}>(T[p,n+16,1], i64[](a), {T[h]|_, i64[](8)})"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", kAll, R"(
      OP<reduction="{none|mean|sum}">({T[a,h], i64[a]|T[a,h,b], i32[a,b]}~0:h-1{|, T[h]~0.5:2})
      OP<reduction="{none|sum}", ignore_index=1>(T[h,a], i64[h]~0:a-1))"},

    // ---- Quantisation. Scales are powers of two, so that ties are exact. ----
    {"QuantizeLinear", kFloats, R"(
      OP(T[a,n]~halves, T[]~pow2!{|, u8[]~100:140!|, i8[]~-9:9!})
      OP<axis={1|-2}>(T[a,b,n]~halves, T[b]~pow2, {u8|i8|i16|u16|i4|u4}[b])
      OP(T[l]~{halves|wide}, T[](0.125), {u8|i8}[])
      OP<axis=1, block_size=4>(T[a,4*b]~halves, T[a,b]~pow2, i8[a,b]))"},
    {"QuantizeLinear", DTypes(TN_I32), "OP(T[a,n]~-300:300, f32[]~pow2, {u8|i8}[])"},
    {"DequantizeLinear", kAll, R"(
      OP(T[a,n]~{any|0:9}, f32[]~0.1:2!)
      OP<axis=1, block_size=4>(T[a,4*b], {f32|f16}[a,b]~pow2))"},
    {"DequantizeLinear", kBytes | kTinyInts | DTypes(TN_I16, TN_U16),
     "OP{(T[l]~any, f32[]~pow2, T[]~any|<axis=-2>(T[a,b,n]~any, f32[b]~pow2, T[b]~any})"},
    {"DynamicQuantizeLinear", kAll, "*3 OP(T[a,n]~{-2:2|1:3|-3:-1})"},
    {"Pack", kAll, R"(
      OP<bits={2|3|5|8}, output_type=$({u8|u32})>(T[a,n]~0:3)
      OP<axis={0|1|-1}, radix={3|200}, group_size={5|1|8}>(T[{h,w|a,b,n|a,0}]~0:2))"},
    {"Unpack", DTypes(TN_U8), "OP<bits=3, axis={1>(T[a,3*n]|0>(T[3*n,a]}~any, i64[](8*n-1)!)"},
    {"Unpack", DTypes(TN_U32), "OP<bits=5, axis={1>(T[a,5*n]|0>(T[5*n,a]}~any, i64[](32*n-1)!)"},
    {"Unpack", kAll, R"(
      OP<radix=3, group_size=5>(Pack<radix=3, group_size=5, output_type=$T>(u8[a,n]~0:2), i64[](n)!))"},
    // Any two of these bytes make a scale of moderate size.
    {"DequantizePacked", kAll, R"(
      OP<output_dtype=$T, format="gguf:{
        ...q4_0", shape=[$a,32]>(u8[a*18]|q4_1", shape=[$a,32]>(u8[a*20]
        ...|q5_0", shape=[$a,32]>(u8[a*22]|q5_1", shape=[$a,32]>(u8[a*24]
        ...|q8_0", shape=[$a,32]>(u8[a*34]|q8_1", shape=[$a,32]>(u8[a*36]
        ...|q2_k", shape=[$a,256]>(u8[a*84]|q3_k", shape=[$a,256]>(u8[a*110]
        ...|q4_k", shape=[$a,256]>(u8[a*144]|q5_k", shape=[$a,256]>(u8[a*176]
        ...|q6_k", shape=[$a,256]>(u8[a*210]|q8_k", shape=[$a,256]>(u8[a*292]
        ...|iq2_xxs", shape=[$a,256]>(u8[a*66]|iq2_xs", shape=[$a,256]>(u8[a*74]
        ...|iq3_xxs", shape=[$a,256]>(u8[a*98]|iq1_s", shape=[$a,256]>(u8[a*50]
        ...|iq4_nl", shape=[$a,32]>(u8[a*18]|iq3_s", shape=[$a,256]>(u8[a*110]
        ...|iq2_s", shape=[$a,256]>(u8[a*82]|iq4_xs", shape=[$a,256]>(u8[a*136]
        ...|iq1_m", shape=[$a,256]>(u8[a*56]|tq1_0", shape=[$a,256]>(u8[a*54]
        ...|tq2_0", shape=[$a,256]>(u8[a*66]|mxfp4", shape=[$a,32]>(u8[a*17]
        ...|nvfp4", shape=[$a,64]>(u8[a*36]|q1_0", shape=[$a,128]>(u8[a*18]
        ...|q2_0", shape=[$a,64]>(u8[a*18]}~32:59))"},
    {"MatMulInteger", kAll, R"(
      OP(T[{m,k|a,m,k}]~any, {T[k,n]~any!|i8[k,n]~any!, T[]~any, i8[]~any!|u8[k,n]~any, T[]~any,
        ... u8[n]~any}))"},
    {"ConvInteger", kAll, R"(
      OP<pads=[{0,0,0,0|1,1,1,1}], strides=[1,{1|2}]>(T[p,a,h,w]~any, T[b,a,3,3]~any!{|, T[]~any
        ...|, T[]~any, T[]~any}))"},
    {"QLinearMatMul", kBytes, R"(
      OP(T[{m,k|a,m,k}]~any, f32[](0.0625), T[], T[k,n]~any!, f32[](0.03125), T[], f32[](2),
        ... T[]))"},
    {"QLinearMatMul", kTinyFloats,
     "OP(T[a,b]~ties, f32[](0.5), T[](0), T[b,c]~ties, f32[](2), T[](0), f32[](1), T[](0))"},
    {"QLinearConv", kBytes, R"(
      OP<pads=[1,1,1,1]>(T[p,a,h,w]~any, f32[](0.0625), T[], T[b,a,3,3]~any!, f32[{|b}]~pow2,
        ... T[], f32[](64), T[]{|, i32[b]~-999:999}))"},

    // ---- Strings, sequences and optionals ----
    {"StringSplit", kAll, R"(*2 StringSplit{|<delimiter="-">|<maxsplit=1>}(T[{a,b|n|0}]))"},
    {"StringNormalizer", kAll,
     R"(OP<case_change_action="{LOWER|UPPER|NONE}"{|, stopwords=["a"]}>(T[{h|1,h}]))"},
    {"RegexFullMatch", kAll, R"(RegexFullMatch<pattern="{a.*|[A-Z]b}">(T[a,b]))"},
    {"TfIdfVectorizer", kInts, R"(
      OP<mode="{TF|IDF|TFIDF}", min_gram_length=1, max_gram_length=2, max_skip_count={0|1},
        ... ngram_counts=[0,2], ngram_indexes=[0,1,2], pool_int64s=[0,1,1,2]>(T[{h|a,h}]~ties))"},
    {"TfIdfVectorizer", DTypes(TN_STRING), R"(
      OP<mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0],
        ... ngram_indexes=[0,1], pool_strings=["a","b"]>(T[a,h]))"},
    {"SequenceConstruct", kAll, "OP(T[a,n]{|, T[b], T[0]})"},
    {"SequenceEmpty", kAll, "OP<dtype=$T>()"},
    {"SequenceAt", kAll, "OP(SequenceConstruct(T[a,n], T[b,n], T[c,n]), {i64|i32}[]~-3:2)"},
    {"SequenceErase", kAll, "OP(SequenceConstruct(T[a], T[b], T[c]){|, i64[]~-3:2})"},
    {"SequenceInsert", kAll, "OP(SequenceConstruct(T[a], T[b]), T[c]{|, i64[]~-2:2})"},
    {"SequenceLength", kAll, "OP(SequenceConstruct(T[a]{|, T[b]}))"},
    {"ConcatFromSequence", kAll,
     "OP<axis={0|-1}, new_axis={0|1}>(SequenceConstruct(T[a,n], T[a,n]))"},
    {"SplitToSequence", kAll, "OP<axis={1|-1}, keepdims={0|1}>(T[a,b+c]{|, i64[](2)|, i64(b,c)})"},
    {"Optional", kAll, "OP(T[a,n])"},
    {"OptionalGetElement OptionalHasElement", kAll, "OP({Optional(T[a,n])|T[a]})"},

    // ---- Where shortcuts give out ----
    // Adding a magic number, or 0.5, rounds all but these.
    {"Round Ceil Floor", kFloats, "OP(T[l]~brink)"},
    // An axis of more than two blocks of 1,024, with a carry between them.
    {"CumSum", kAll, "big: CumSum<exclusive={0|1}, reverse={0|1}>(T[2,l+2048]~ties, i64[](1))"},
    {"ArgMax ArgMin Softmax LogSoftmax Hardmax", kAll, "big: OP<axis=1>(T[a,l+2048])"},
    {"LayerNormalization RMSNormalization", kAll, "big: OP(T[2,l+2048], T[l+2048])"},
    // The mean of the squares less the square of the mean cancels here.
    {"LayerNormalization", kWideFloats, "OP(T[a,n+7]~299:301, T[n+7])"},
    {"InstanceNormalization", kWideFloats, "OP(T[p,a,n+7]~299:301, T[a]!, T[a]!)"},
    {"GroupNormalization", kWideFloats, "OP<num_groups=$a>(T[p,a*2,h]~299:301, T[a*2]!, T[a*2]!)"},
});

// Cases for one particular mistake each, with ids that say which: op/OP/DTYPE/NAME.N. They stand
// apart from kFamilies, so a device that does not take these nodes keeps all the op's other cases.
constexpr auto kNamedRecipes = std::to_array<NamedRecipe>({
    // Capping after the mask would turn its -inf into a score, and so show the hidden keys.
    {"Attention", "softcap-causal",
     "Attention<is_causal=1, softcap=1.5>(T[p,a,h,b], T[p,a,h,b], T[p,a,h,c])"},
    // The last query is at the last key in use, not at the first key.
    {"Attention", "key-lengths-causal",
     "Attention<is_causal=1>(T[2,a,q,b], T[2,a,w+4,b], T[2,a,w+4,c], _, _, _, i64[2]~4:w+4)"},
    // A query that sees no key gives zeros, not NaN.
    {"Attention", "masked-row",
     "Attention({T[p,a,3,b], T[p,a,2,b], T[p,a,2,c], bool[3,2](1,0,0,0,1,1)"
     "|T[p,a,h,b], T[p,a,1,b], T[p,a,1,c], T[h,1]~mask})"},
    // Indices count in `output_shape`, whose rows are longer than the attributes alone make them.
    {"MaxUnpool", "odd-output-shape",
     "MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(T[p,a,b,c], i64[p,a,b,c]~perm,"
     " i64(p,a,2*b+1,2*c+1)!)"},
    // The range is empty, and the scale is then 1.
    {"DynamicQuantizeLinear", "zeros", "*3 DynamicQuantizeLinear(T[a,n]~0:0)"},
});

// An op, and a recipe whose second operand is wrong but would be right if it held only ones.
using BadData = std::pair<std::string_view, std::string_view>;

constexpr auto kBadIndices = std::to_array<BadData>({
    {"Gather", "Gather(T[4,n], i64(1,{4|-5|100000000|-100000000|4294967297}))"},
    {"GatherElements", "GatherElements(T[4], i64(1,{4|-5|100000000|-100000000}))"},
    {"GatherND", "GatherND(T[4,n], i64[2,1](1,{4|-5|100000000|-100000000}))"},
    {"ScatterElements", "ScatterElements(T[4], i64(1,{4|-5|100000000|-100000000}), T[2])"},
    {"ScatterND", "ScatterND(T[4,n], i64[2,1](1,{4|-5|100000000|-100000000}), T[2,n])"},
});

constexpr auto kZeroDivisors = std::to_array<BadData>({
    {"Div", "Div(T[n,3]~nonzero, {T(2,1,0)|T[](0)})"},
    {"Mod", "Mod<fmod={0|1}>(T[n,3]~nonzero, {T(2,1,0)|T[](0)})"},
    {"Pow", "Pow(T(2,0), i32(2,-1))"},
});

std::string FindRecipe(std::span<const BadData> table, const std::string& op) {
  for (const auto& [name, recipe] : table) {
    if (name == op) return std::string(recipe);
  }
  return "";
}

bool Covers(const Family& family, std::string_view name, DType dtype) {
  if (!Contains(family.dtypes, dtype) || family.ops.find(name) == std::string::npos) return false;
  const std::vector<std::string> names = support::SplitTrimmed(family.ops, ' ');
  return std::ranges::find(names, name) != names.end();
}

// `operands` gives the attributes and the fills.
void AppendLines(const Family& family, const std::string& op, const Family& operands,
                 std::vector<std::string>& lines) {
  std::string text = support::ReplaceAll(std::string(family.recipes), "\n        ...", "");
  text = support::ReplaceAll(support::ReplaceAll(text, "~X", operands.x), "~Y", operands.y);
  text = support::ReplaceAll(text, "OP", "NAME" + std::string(operands.attributes));
  text = support::ReplaceAll(text, "NAME", op);
  for (const std::string& line : support::SplitTrimmed(text, '\n')) lines.push_back(line);
}

}  // namespace

std::vector<OpRecipe> RecipesFor(const std::string& op, DType dtype) {
  std::vector<std::string> lines;
  for (const Family& family : kFamilies) {
    if (Covers(family, op, dtype)) AppendLines(family, op, family, lines);
  }
  std::vector<OpRecipe> recipes;
  for (const std::string& line : lines) {
    const bool big = line.starts_with("big: ");
    recipes.push_back({line.substr(big ? 5 : 0), big});
  }
  return recipes;
}

std::vector<LabelledRecipe> RecipesIn(std::span<const Family> table, const std::string& op,
                                      DType dtype) {
  const auto* const first = std::ranges::find_if(
      kFamilies, [&](const Family& family) { return Covers(family, op, dtype); });
  if (first == kFamilies.end()) return {};
  const std::string_view group = first->recipes == kUnary    ? "UNARY"
                                 : first->recipes == kBinary ? "BINARY"
                                 : first->recipes == kReduce ? "REDUCTION"
                                                             : "";
  std::vector<std::string> lines;
  for (const Family& family : table) {
    if (Covers(family, op, dtype) || Covers(family, group, dtype)) {
      AppendLines(family, op, *first, lines);
    }
  }
  std::vector<LabelledRecipe> recipes;
  for (const std::string& line : lines) {
    const size_t colon = line.find(": ");
    recipes.push_back(colon == std::string::npos
                          ? LabelledRecipe{"", line}
                          : LabelledRecipe{line.substr(0, colon), line.substr(colon + 2)});
  }
  return recipes;
}

std::vector<NamedRecipe> NamedRecipesFor(const std::string& op) {
  std::vector<NamedRecipe> recipes;
  for (const NamedRecipe& recipe : kNamedRecipes) {
    if (recipe.op == op) recipes.push_back(recipe);
  }
  return recipes;
}

std::string BadIndexRecipe(const std::string& op) { return FindRecipe(kBadIndices, op); }

std::string ZeroDivisorRecipe(const std::string& op) { return FindRecipe(kZeroDivisors, op); }

}  // namespace tenon::conformance
