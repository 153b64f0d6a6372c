#include "conformance/generation/large.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace tenon::conformance {
namespace {

struct Size {
  int64_t size;
  bool quick;
};

// Most lie well past a power of two and are a multiple of no tile, so that what is lost at the end
// of an axis is enough to show. The powers themselves take the paths that need no tail.
constexpr auto kSizes = std::to_array<Size>({
    {6, true},  // For ranks.
    {9, true},
    {32, true},  // The highest that Tenon allows.
    {37, true},  // For what grows with the square of its size.
    {256, false},
    {301, true},
    {1024, true},
    {1087, false},
    {4096, false},
    {kModerateSize, true},
    {16'651, false},
    {33'331, false},
    {65'536, false},
    {kPast16Bits, true},
    {1'100'009, true},
    {4'300'003, true},    // Past 65,535 groups of 64 threads.
    {17'000'023, false},  // Past as many of 256, and past the whole numbers that f32 holds.
});

constexpr std::string_view kUsualRange = "256-70001";

constexpr std::string_view kRows = "OP<axis=1>(T[@rows,@length]~spikes)";

// An op's words become the ids of its cases, so it may use each in only one line.
constexpr auto kLarge = std::to_array<Family>({
    // ---- Element-wise ----
    {"UNARY", kAll, R"(
      256-1100009: OP(T[@elements]~X)
      4096-70001: OP(T[@rows,2]~X)
      6-32: OP(T[2,#(@rank-2) 1,3]~X))"},
    {"BINARY", kAll, R"(
      OP(T[@elements]~X, T[@elements]~Y)
      OP(T[@rows,@columns]~X, T[@columns]~Y)
      4096-70001: OP(T[@channels,1]~X, T[2,@channels,@pixels]~Y)
      6-32: OP(T[2,#(@rank-3) 1,3,1]~X, T[2,#(@rank-3) 1,2]~Y))"},
    {"Add", kAll, "1100009-17000023: OP(T[@grid], T[@grid])"},
    {"Relu", kAll, "4300003-17000023: OP(T[@grid])"},
    {"Max Min Sum Mean", kAll, "37-301: OP(#@operands T[a,b])"},
    {"SwiGLU GeGLU", kAll, "256-1100009: OP(T[@elements], T[@elements])"},
    {"PRelu", kAll, "OP(T[@batch,@channels,@pixels], T[@channels,1]!)"},
    {"Clip", kAll, "256-1100009: OP(T[@elements], T[]~-1:0!, T[]~1:2!)"},
    {"Where", kAll, R"(
      256-1100009: OP(bool[@elements], T[@elements]~any, T[])
      OP(bool[@rows,1], T[@columns]~any, T[@rows,@columns]~any)
      6-32: OP(bool[2,#(@rank-1) 1], T[3]~any, T[2,1]~any))"},
    {"Cast", kNumbers | DTypes(TN_BOOL), "OP<to=$({f32|i32|f16})>(T[@elements]~0:100)"},
    {"Cast", kTinyFloats | kTinyInts, "OP<to=$f32>(T[@elements]~any)"},
    {"CastLike", kNumbers, "OP(T[@elements]~1:100, f32[1])"},
    {"BitCast", kAll, "OP<to=$T>(T[@elements]~wide)"},

    // ---- Reductions ----
    {"ReduceSum ReduceMean ReduceL1 ReduceSumSquare ReduceL2", kAll, R"(
      OP(T[@rows,@length]~ties, i64(1)!)
      OP(T[@height,@columns]~ties, i64(0)!)
      4096-70001: OP(T[2,@middle,2]~ties, i64(1)!)
      256-301: OP(T[1,2,@side,@side]~ties, i64(2,3)!)
      4096-1100009: OP(T[@elements]~ties))"},
    {"ReduceMax ReduceMin ReduceLogSumExp", kAll, R"(
      OP(T[@rows,@length]~spikes, i64(1)!)
      OP(T[@height,@columns]~spikes, i64(0)!)
      256-301: OP(T[@side,2,@side]~spikes, i64(0,2)!)
      4096-1100009: OP(T[@elements]~spikes))"},
    {"REDUCTION", kAll, "6-32: OP(T[2,3,#(@rank-4) 1,2,3]~X, i64(0,-2)!)"},
    {"ReduceLogSum", kAll, "OP(T[@rows,@length]~1:2, i64(1)!)"},
    {"ReduceProd", kAll, "OP(T[@rows,@length+4]~signs, i64(1)!); OP(T[@length,8]~signs, i64(0)!)"},
    // An f16 sum of equal terms stops growing after 2,048 of them.
    {"ReduceMean ReduceSum", kFloats, "4096-70001: OP(T[2,@ones]~0.5:0.5, i64(1)!)"},
    {"CumSum", kFloats, "4096-70001: OP(T[2,@ones]~0.5:0.5, i64[](1)!)"},
    {"MatMul Gemm", kFloats, "4096-70001: OP(T[2,@ones]~1:1, T[@ones,2]~0.5:0.5)"},
    {"ArgMax ArgMin Hardmax Softmax LogSoftmax", kAll, kRows},
    {"ArgMax ArgMin Hardmax Softmax LogSoftmax", kAll, "OP<axis=0>(T[@height,@columns]~spikes)"},
    {"ArgMax ArgMin", kAll, R"(
      OP<axis=1>(T[a,@ties]~ties); OP<axis=1, select_last_index=1>(T[a,@ties]~ties)
      1100009-1100009: OP(T[@elements]~spikes)
      17000023-17000023: OP(T[@grid]~spikes))"},
    {"Softmax LogSoftmax", kAll, "OP(T[a,@padding]~leftpad)"},
    {"CumSum", kAll, R"(
      OP<exclusive={0|1}>(T[@rows,@length]~signs, i64[](1)!)
      OP<exclusive={0|1}, reverse=1>(T[@height,@columns]~signs, i64[](0)!))"},
    {"CumProd", kAll, "OP<reverse={0|1}>(T[@rows,@length]~signs, i64[](1)!)"},
    {"LogCumSumExp", kAll, kRows},
    {"TopK", kAll, R"(
      *2 OP<largest={0|1}>(T[@rows,@length+3]~spikes, i64(3)!)
      4096-70001: *2 OP<axis=0>(T[@height+3,2]~spikes, i64(2)!)
      256-4517: *2 OP(T[2,2*@k], i64(@k)!))"},

    // ---- Normalisation ----
    {"BatchNormalization", kAll, R"(
      OP(T[@batch,@channels,@pixels], T[@channels]!, T[@channels]!, T[@channels]!,
        ... T[@channels]~0.25:2!))"},
    {"InstanceNormalization", kAll, R"(
      OP(T[@batch,2,8], T[2]!, T[2]!)
      OP(T[1,@channels,8], T[@channels]!, T[@channels]!)
      OP(T[2,2,@pixels]~0:3, T[2]!, T[2]!))"},
    {"GroupNormalization", kAll, R"(
      OP<num_groups=2>(T[@batch,2,8], T[2]!, T[2]!)
      OP<num_groups=$(@groups)>(T[1,@groups,8], T[@groups]!, T[@groups]!)
      256-4517: OP<num_groups=2>(T[1,2*@channels,2], T[2*@channels]!, T[2*@channels]!)
      OP<num_groups=2>(T[1,4,@pixels]~0:3, T[4]!, T[4]!))"},
    {"LayerNormalization", kAll, R"(
      OP(T[@rows,8], T[8]!, T[8]!)
      OP(T[a,@length]~-1:3, T[@length]!, T[@length]!))"},
    {"RMSNormalization", kAll, R"(
      OP(T[@rows,4]~nonzero, T[4]!)
      OP(T[a,@length], T[@length]!))"},
    {"LpNormalization", kAll, "OP<p={1|2}>(T[@rows,@length]~nonzero)"},
    {"MeanVarianceNormalization", kAll, "OP(T[1,@channels,2,4]); OP(T[1,2,@pixels,4])"},
    {"LRN", kAll, R"(
      OP<size=3, alpha=0.5>(T[@batch,@channels,@pixels,1])
      37-301: OP<size=$(@window), alpha=0.5>(T[1,2*@window,2,1]))"},

    // ---- Linear algebra ----
    {"MatMul", kAll, R"(
      OP(T[@rows,@depth], T[@depth,@columns]!)
      OP(T[@batch,2,@inner], T[@batch,@inner,@width])
      4096-70001: OP(T[@heads,1,2,2], T[2,2,2])
      OP(T[1,@vector], T[@vector,@outputs]!)
      256-301: OP(T[@square,@square], T[@square,@square]))"},
    {"Gemm", kAll, R"(
      OP<transB=1>(T[@rows,@depth], T[@columns,@depth]!, T[@columns]!)
      256-4517: OP<transB={0>(T[1,@vector], T[@vector,@outputs]|1>(T[1,@vector], T[@outputs,@vector]}!)
      4096-70001: OP<transA=1, alpha=0.5>(T[@inner,@height], T[@inner,@width], T[@height,1]))"},
    {"GroupedMatMul", kAll, R"(
      OP(T[@rows,@depth], T[@groups,@depth,@columns]!, i64[@rows,2]~@groups-2:@groups-1))"},
    {"Einsum", kAll, R"(
      OP<equation="bij,bjk->bik">(T[@batch,@rows,@depth], T[@batch,@depth,2]))"},
    {"Det", kAll, "OP(T[@batch,2,2]~-1:1)"},
    {"Attention", kAll, R"(
      OP(T[@batch,@heads,1,2], T[@batch,@heads,2,2], T[@batch,@heads,2,2])
      OP(T[1,1,@queries,2], T[1,1,@keys,2], T[1,1,@keys,2]~0:2)
      256-4517: OP(T[2,2,a,2], T[2,2,@context,2], T[2,2,@context,2]~0:2)
      256-4517: OP(T[1,2,a,@depth], T[1,2,b,@depth], T[1,2,b,@depth])
      256-1087: OP<is_causal=1>(T[1,1,@causal,2], T[1,1,@causal,2], T[1,1,@causal,2])
      OP(T[1,1,a,2], T[1,1,@padding,2], T[1,1,@padding,2], T[a,@padding]~leftpad)
      *3 OP(T[1,2,1,2], T[1,1,1,2], T[1,1,1,2], _, T[1,1,@past,2], T[1,1,@past,2]~0:2))"},
    {"LinearAttention", kAll, R"(
      256-4517: *2 OP<q_num_heads=$(@heads), kv_num_heads=$(@heads), update_rule="gated">
        ...(T[@batch,@steps,@heads*@keys], T[@batch,@steps,@heads*@keys],
        ... T[@batch,@steps,@heads*@values], _, T[@batch,@steps,@heads]~-1:0))"},
    {"RotaryEmbedding", kAll, R"(
      OP(T[1,@heads,@tokens,2], T[1,@tokens,1], T[1,@tokens,1])
      OP(T[1,1,2,2*@depth], T[1,2,@depth], T[1,2,@depth])
      OP(T[1,a,b,2], T[@position,1], T[@position,1], i64[1,b]~@position-9:@position-1))"},
    {"RNN", kAll, R"(
      256-4517: *2 OP<hidden_size=2>(T[@steps,@batch,2], T[1,2,2]~-0.5:0.5!, T[1,2,2]~-0.3:0.3!)
      37-301: *2 OP<hidden_size=$(@hidden)>(T[2,1,@features], T[1,@hidden,@features]~-0.1:0.1!,
        ... T[1,@hidden,@hidden]~-0.1:0.1!))"},
    {"GRU", kAll, R"(
      256-4517: *2 OP<hidden_size=2>(T[@steps,@batch,2], T[1,6,2]~-0.5:0.5!, T[1,6,2]~-0.3:0.3!)
      37-301: *2 OP<hidden_size=$(@hidden)>(T[2,1,@features], T[1,3*@hidden,@features]~-0.1:0.1!,
        ... T[1,3*@hidden,@hidden]~-0.1:0.1))"},
    {"LSTM", kAll, R"(
      256-4517: *3 OP<hidden_size=2>(T[@steps,@batch,2], T[1,8,2]~-0.5:0.5!, T[1,8,2]~-0.3:0.3!)
      37-301: *3 OP<hidden_size=$(@hidden)>(T[2,1,@features], T[1,4*@hidden,@features]~-0.1:0.1!,
        ... T[1,4*@hidden,@hidden]~-0.1:0.1))"},

    // ---- Windows ----
    {"Conv", kAll, R"(
      OP(T[@batch,@channels,1,2], T[@filters,@channels,1,1]!, T[@filters]!)
      OP<pads=[1,1,1,1]>(T[1,1,@height,@width], T[2,1,3,3]!)
      256-301: OP<pads=[1,1,1,1]>(T[1,2,@side,@side], T[2,2,3,3]!, T[2]!)
      256-4517: OP<pads=[1,1,1,1]>(T[1,@deep,3,3], T[@wide,@deep,3,3]!)
      OP<group=$(@groups)>(T[1,@groups,2,2], T[@groups,1,2,1]!, T[@groups]!)
      256-301: OP<group=2, pads=[1,1,1,1]>(T[1,2,@depthwise,@depthwise], T[2,1,3,3]!)
      OP(T[1,2,1,@window+2], T[1,2,1,@window]!)
      4096-70001: OP(T[1,1,@tall+1,2], T[1,1,@tall,1])
      37-37: OP(T[1,2,@patch+1,@patch+2], T[2,2,@patch,@patch]!)
      OP<strides=[1,$(@stride)]>(T[1,1,1,@stride+2], T[2,1,1,2]!);
        ... OP<strides=[$(@stride),1]>(T[1,1,@stride+2,1], T[2,1,2,1]!)
      OP<dilations=[1,$(@dilation)]>(T[1,1,1,@dilation+3], T[2,1,1,2]!);
        ... OP<dilations=[$(@dilation),1]>(T[1,1,@dilation+3,1], T[2,1,2,1]!)
      OP<pads=[0,$(@pad),0,1]>(T[1,2,1,3], T[1,2,1,2]!, T[1]!);
        ... OP<pads=[$(@pad),0,1,0]>(T[1,2,3,1], T[1,2,2,1]!, T[1]!)
      4096-70001: OP<auto_pad="SAME_LOWER", strides=[1,2]>(T[1,1,1,2*@same], T[1,1,1,3]!);
        ... OP<auto_pad="SAME_UPPER", dilations=[$(@same),1]>(T[1,1,3,1], T[1,1,3,1]!)
      OP<pads=[1,1]>(T[1,2,@samples], T[2,2,3]!)
      37-37: OP(T[1,2,@volume+8,@volume+8,@volume], T[1,2,2,2,2]!))"},
    {"ConvTranspose", kAll, R"(
      OP(T[@batch,@channels,1,2], T[@channels,@filters,1,1]!, T[@filters]!)
      OP<strides=[2,1]>(T[1,1,@height,@width], T[1,1,3,2]!)
      256-301: OP<strides=[2,2], pads=[1,1,1,1]>(T[1,2,@side,@side], T[2,1,4,4]!)
      256-4517: OP<group=$(@groups)>(T[1,@groups,2,2], T[@groups,1,2,1]!, T[@groups]!)
      OP(T[1,2,1,2], T[2,1,1,@window]!)
      OP<strides=[1,$(@stride)], dilations=[$(@dilation),1]>(T[1,1,2,2], T[1,1,2,2]!, T[1]!)
      OP<strides=[2]>(T[1,2,@samples], T[2,1,3]!))"},
    {"CausalConvWithState", kAll,
     "*2 OP(T[@batch,@channels,@samples], T[@channels,1,@window]!, T[@channels]!)"},
    {"DeformConv", kAll, R"(
      256-4517: OP(T[@batch,@channels,@height,2], T[2,@channels,1,1], T[@batch,2,@height,2]~halves))"},
    {"MaxPool AveragePool LpPool", kAll, R"(
      OP<kernel_shape=[2,2]>(T[@batch,@channels,2,2])
      OP<kernel_shape=[2,2], pads=[1,1,0,0]>(T[1,1,@height,@width])
      256-301: OP<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(T[1,2,@side,@side])
      OP<kernel_shape=[1,$(@window)]>(T[1,a,1,@window+1]~spikes)
      4096-70001: OP<kernel_shape=[$(@tall),1]>(T[1,2,@tall,1]~spikes)
      37-301: OP<kernel_shape=[$(@patch),$(@patch)]>(T[1,2,@patch,@patch+1]~0:9)
      OP<kernel_shape=[1,2], strides=[1,$(@stride)]>(T[1,2,1,@stride+2]);
        ... OP<kernel_shape=[2,1], strides=[$(@stride),1]>(T[1,2,@stride+2,1])
      OP<kernel_shape=[1,2], dilations=[1,$(@dilation)]>(T[1,2,1,@dilation+3]);
        ... OP<kernel_shape=[2,1], dilations=[$(@dilation),1]>(T[1,2,@dilation+3,1])
      256-1087: OP<kernel_shape=[$(@pad+1)], pads=[$(@pad),$(@pad)]>(T[1,2,3])
      OP<kernel_shape=[3], strides=[2]>(T[1,2,@samples]))"},
    {"AveragePool", kAll, R"(
      OP<kernel_shape=[1,3], pads=[0,1,0,1], count_include_pad=1>(T[1,1,1,@counted]~1:3))"},
    {"MaxPool", DTypes(TN_F32, TN_F64), R"(
      *2 OP<kernel_shape=[2,2], strides=[2,2]>(T[1,2,2,@index]~perm))"},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool", kAll, R"(
      OP(T[@batch,@channels,1,2])
      OP(T[1,a,1,@pixels]~spikes)
      256-301: OP(T[1,2,@side,@side]~0:2))"},
    {"MaxUnpool", kAll, R"(
      OP<kernel_shape=[1,2], strides=[1,2]>(T[1,@channels,1,@width], i64[1,@channels,1,@width]~perm))"},
    {"Col2Im", kAll, "OP(T[@batch,2*@channels,@width], i64(1,@width+1)!, i64(1,2)!)"},
    {"Resize", kAll, R"(
      OP(T[@batch,@channels,1,1]~any, _, f32(1,1,2,2)!)
      OP(T[1,1,@height,@width]~any, _, f32(1,1,2,2)!)
      256-301: OP(T[1,2,@side,@side]~any, _, _, i64(1,2,2*@side,2*@side)!)
      256-4517: OP(T[1,2,1,2]~any, _, f32(1,1,1,@scale)!))"},
    {"Resize", kFloats, R"(
      OP<mode="linear">(T[1,@planes,@rows,@columns], _, f32(1,1,2,2)!)
      256-4517: OP<mode="cubic">(T[1,1,2,@cubic], _, f32(1,1,2,2)!))"},
    {"GridSample", kFloats, R"(
      OP(T[@batch,@channels,2,2], T[@batch,1,@points,2]~-1:1)
      256-301: OP<align_corners=1>(T[1,1,2*@side+1,2*@side+1], T[1,a,8,2]~ties))"},
    {"AffineGrid", kAll, "OP(T[@batch,2,3], i64(@batch,1,@height,2)!)"},
    {"RoiAlign", kAll, R"(
      OP<output_height=1, output_width=2, sampling_ratio=1>(T[2,@channels,2,2],
        ... Concat<axis=1>(T[@regions,2]~0.5:0.9, T[@regions,2]~1.1:1.5), i64[@regions]~0:1))"},
    {"MaxRoiPool", kAll, "OP<pooled_shape=[2,1]>(T[2,@channels,2,2], T[1,5](1,0,0,1,1))"},
    // No overlap of such boxes is near that threshold.
    {"NonMaxSuppression", kAll, R"(
      256-4517: OP(f32[@batch,@boxes,4]~halves, f32[@batch,@classes,@boxes]~perm, i64(3), f32(0.33334)))"},

    // ---- Data movement ----
    {"Transpose", kAll, R"(
      OP(T[@rows,@columns]~any)
      OP<perm=[0,2,1]>(T[@batch,2,3]~any)
      OP<perm=[1,0,2]>(T[@outer,2,@inner]~any)
      4096-70001: OP<perm=[0,2,3,1]>(T[1,@channels,@height,2]~any)
      256-1087: OP(T[@square,@square+2]~any)
      6-32: OP(T[2,3,#(@rank-4) 1,2,4]~any))"},
    {"Concat", kAll, R"(
      OP<axis=1>(T[@rows,@first]~any, T[@rows,@second]~any)
      OP<axis=0>(T[@height,@columns]~any, T[2,@columns]~any)
      37-1087: OP<axis={0|1}>(#@operands T[a,b]~any))"},
    {"Split", kAll, R"(
      *2 OP<axis=1>(T[@rows,@first+@second]~any, i64(@first,@second)!)
      *2 OP<axis=0, num_outputs=2>(T[2*@height,@columns]~any)
      37-301: *@outputs OP<axis={0|1}, num_outputs=$(@outputs)>(T[@outputs,@outputs]~any))"},
    {"Slice", kAll, R"(
      OP(T[@rows,@start+@length]~any, i64(@start)!, i64(@start+@length)!, i64(1)!)
      OP(T[@height+1,@columns]~any, i64(1)!, i64(@height+9)!)
      OP(T[2,3*@step]~any, i64(1)!, i64(3*@step)!, i64(1)!, i64(@step)!)
      OP(T[2,@reversed]~any, i64(-1)!, i64(-2*@reversed)!, i64(1)!, i64(-1)!)
      6-32: OP(T[3,#(@rank-2) 1,4]~any, i64(1,1)!, i64(3,3)!, i64(0,-1)!))"},
    {"Expand", kAll, R"(
      OP(T[@columns]~any, i64(@copies,1)!)
      OP(T[@rows,1]~any, i64(@rows,@repeats)!)
      6-32: OP(T[2,#(@rank-2) 1,1]~any, i64(2,3)!))"},
    {"Tile", kAll, "OP(T[@rows,@columns]~any, i64(1,@repeats)!); OP(T[1,2]~any, i64(@copies,1)!)"},
    {"Pad", kAll, R"(
      OP(T[@rows,@columns]~any, i64(1,@before,0,@after)!, T[]~any!)
      OP<mode="reflect">(T[2,@reflected+1]~any, i64(0,@reflected,0,1)!)
      OP<mode="edge">(T[2,2]~any, i64(@edge,0,0,1)!)
      256-301: OP(T[1,2,@side,@side]~any, i64(0,0,1,1,0,0,1,1)!))"},
    {"CenterCropPad", kAll, "OP(T[@cropped,2]~any, i64(2,@padded)!)"},
    {"Gather", kAll, R"(
      OP(T[@index+9,@columns]~any, {i64|i32}[a]~@index:@index+8)
      OP(T[@negative+9,2]~any!, i64[a]~-@negative-9:-@negative)
      OP<axis=1>(T[@rows,3]~any, {i64|i32}[@indices]~-3:2))"},
    {"GatherElements", kAll, R"(
      OP<axis=1>(T[2,@index+9]~any, {i64|i32}[2,@indices]~@index:@index+8)
      OP<axis=1>(T[@rows,3]~any, i64[@rows,2]~-3:2)
      OP<axis=0>(T[3,@columns]~any, i64[2,@columns]~-3:2))"},
    {"GatherND", kAll, R"(
      OP(T[@index+9,@columns]~any, i64[@indices,1]~@index:@index+8)
      OP<batch_dims=1>(T[@batch,3]~any, i64[@batch,1]~-3:2))"},
    {"ScatterElements", kAll, R"(
      OP<axis=1>(T[2,@index+9]~any, {i64|i32}[2,1]~@index:@index+8, T[2,1]~any)
      OP(T[@updates+1]~any, i64[@updates]~perm, T[@updates]~any)
      OP<axis=1>(T[@rows,3]~any, i64[@rows,1]~-3:2, T[@rows,1]~any))"},
    {"ScatterElements", kNumbers,
     R"(OP<reduction="add">(T[3]~ties, i64[@collisions]~0:2, T[@collisions]~signs))"},
    {"ScatterND", kAll, R"(
      OP(T[@index+9,@columns]~any, i64[1,1]~@index:@index+8, T[1,@columns]~any)
      OP(T[@updates+1,2]~any, i64[@updates,1]~perm, T[@updates,2]~any))"},
    {"TensorScatter", kAll, R"(
      OP(T[@batch,@position+@steps,@depth]~any, T[@batch,@steps,@depth]~any,
        ... i64[@batch]~@position-1:@position))"},
    {"OneHot", kAll, "OP(i64[@indices]~@depth-2:@depth-1, i64[](@depth)!, T[2]~any)"},
    {"Trilu", kAll, R"(
      OP<upper={0|1}>(T[@batch,@rows,2]~any)
      OP<upper={0|1}>(T[3,@diagonal+3]~any, i64[](@diagonal)!)
      256-301: OP<upper=0>(T[@side,@side]~any))"},
    {"DepthToSpace", kAll, R"(
      OP<blocksize=2, mode="{DCR|CRD}">(T[@batch,4*@channels,1,1]~any)
      OP<blocksize=2, mode="{DCR|CRD}">(T[1,4,@height,@width]~any)
      37-301: OP<blocksize=$(@block)>(T[1,@block*@block,2,1]~any))"},
    {"SpaceToDepth", kAll, R"(
      OP<blocksize=2>(T[@batch,@channels,2,2]~any)
      OP<blocksize=2>(T[1,1,2*@height,2*@width]~any)
      37-301: OP<blocksize=$(@block)>(T[1,1,@block,2*@block]~any))"},
    {"ReverseSequence", kAll, "OP(T[@steps,@batch,@depth]~any, i64[@batch]~@steps-1:@steps)"},
    {"Compress", kAll, "OP<axis=0>(T[@rows,@columns]~any, bool[@rows])"},
    {"NonZero", kAll, "OP(T[@rows,@columns]~ties)"},
    {"Unique", kAll, "*4 OP(T[@elements]~0:100); *4 OP(T[@distinct]~wide)"},

    // ---- Video. Five axes take paths of their own, and a frame has over 65,536 pixels. ----
    {"BINARY", kAll, "301-301: OP(T[1,1,2,@frame,@frame]~X, T[2,1,1]~Y)"},
    {"ReduceSum ReduceMean ReduceMax ReduceMin", kAll,
     "301-301: OP(T[1,1,2,@frame,@frame], i64(2)!)"},
    {"Softmax ArgMax", kAll, "301-301: OP<axis=1>(T[1,2,1,@frame,@frame])"},
    {"Conv ConvTranspose", kAll,
     "301-301: OP<pads=[1,0,0,0,0,0]>(T[1,1,2,@frame,@frame], T[1,1,2,1,2]!)"},
    {"MaxPool AveragePool", kAll, "301-301: OP<kernel_shape=[2,1,2]>(T[1,1,2,@frame,@frame])"},
    {"Resize", kAll, "301-301: OP(T[1,1,1,@frame,@frame]~any, _, f32(1,1,2,1,2)!)"},
    {"Transpose", kAll, "301-301: OP<perm=[0,2,1,3,4]>(T[1,2,2,@frame,@frame]~any)"},
    {"Concat", kAll, "301-301: OP<axis=2>(T[1,2,1,@frame,@frame]~any, T[1,2,1,@frame,@frame]~any)"},
    {"Split", kAll, "301-301: *2 OP<axis=2, num_outputs=2>(T[1,2,2,@frame,@frame]~any)"},
    {"Slice", kAll, "301-301: OP(T[1,2,2,@frame,@frame]~any, i64(1)!, i64(2)!, i64(2)!)"},
    {"Expand Tile", kAll, "301-301: OP(T[1,2,1,@frame,@frame]~any, i64(1,1,2,1,1)!)"},
    {"Pad", kAll, "301-301: OP(T[1,2,1,@frame,@frame]~any, i64(0,0,1,0,1,0,0,0,1,0)!)"},
    {"Gather", kAll, "301-301: OP<axis=2>(T[1,2,2,@frame,@frame]~any, i64(1,0))"},

    // ---- Generators, signals and losses ----
    {"ConstantOfShape", kAll & ~DTypes(TN_C64, TN_C128),
     "OP<value=T[1]~wide>(i64(@rows,@columns))"},
    {"EyeLike", kAll, "OP<k=$(@diagonal-1)>(T[@rows,@diagonal])"},
    {"Range", DTypes(TN_F32, TN_F64, TN_I32, TN_I64), "OP(T[](1), T[](@elements), T[](1))"},
    {"HannWindow HammingWindow BlackmanWindow", kFloats, "OP<output_datatype=$T>(i64[](@length))"},
    {"MelWeightMatrix", kFloats, R"(
      256-4517: OP<output_datatype=$T>(i64[](4), i64[](@length), i64[](8000), f32[](0), f32[](3900)))"},
    {"tenon.RandomBits", kAll, "OP(i64[2]~any, i64(@elements))"},
    {"tenon.RandomUniform tenon.RandomNormal", kAll, "OP<dtype=$T>(i64[2]~any, i64(@elements))"},
    {"DFT", kAll, "OP(T[@batch,2,2])"},
    {"DFT", kAll, "256-1087: OP(T[1,@length,2])"},
    {"STFT", kAll, R"(
      OP(T[1,@samples+8,1], i64[](4), T[8])
      256-1087: OP(T[1,@frame+8,1], i64[](8), T[@frame]))"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", kAll, R"(
      OP<reduction="{none|mean}">(T[@batch,@classes], i64[@batch]~@classes-2:@classes-1))"},

    // ---- Quantisation ----
    {"QuantizeLinear", kFloats, R"(
      256-1100009: OP(T[@elements]~halves, T[]~pow2!, u8[]~100:140!)
      OP<axis=1>(T[@batch,@channels,@pixels]~halves, T[@channels]~pow2!, i8[@channels]!)
      OP<axis=1, block_size=$(@block)>(T[2,@blocks*@block]~halves, T[2,@blocks]~pow2, i8[2,@blocks]))"},
    {"DequantizeLinear", kAll, R"(
      256-1100009: OP(T[@elements]~any, f32[]~pow2!)
      OP<axis=1>(T[@batch,@channels,@pixels], f32[@channels]~pow2!)
      OP<axis=1, block_size=$(@block)>(T[2,@blocks*@block], f32[2,@blocks]~pow2))"},
    {"DynamicQuantizeLinear", kAll, "*3 OP(T[@elements]~spikes)"},
    {"Pack", kAll, "OP<bits=3>(T[@rows,@codes]~0:7)"},
    {"Unpack", DTypes(TN_U8), "OP<bits=4>(T[@rows,@words]~any, i64[](2*@words)!)"},
    {"Unpack", DTypes(TN_U32), "OP<bits=4>(T[@rows,@words]~any, i64[](8*@words)!)"},
    {"DequantizePacked", kAll,
     R"(OP<format="gguf:q4_0", output_dtype=$T, shape=[$(@blocks),32]>(u8[18*@blocks]~32:59))"},
    // The sums stay within i32.
    {"MatMulInteger", kAll, R"(
      OP(T[@rows,@depth]~any, i8[@depth,@columns]~any!, T[]~any)
      OP(T[@batch,2,2]~any, T[@batch,2,2]~any))"},
    {"ConvInteger", kAll, R"(
      OP(T[@batch,@channels,1,2]~any, i8[@filters,@channels,1,1]~any!, T[]~any)
      256-301: OP<pads=[1,1,1,1]>(T[1,2,@side,@side]~any, T[2,2,3,3]~any!, T[]~any))"},
    {"QLinearMatMul", kBytes, R"(
      OP(T[@rows,@depth]~any, f32[](0.0625), T[], i8[@depth,@columns]!, f32[](0.5), i8[](0),
        ... f32[](32), T[]~100:120))"},
    {"QLinearConv", kBytes, R"(
      OP(T[@batch,@channels,@height,1]~any, f32[](0.0625), T[], i8[@filters,@channels,1,1]!,
        ... f32[](0.5), i8[](0), f32[](32), T[]~100:120))"},

    // ---- Strings and sequences ----
    {"StringSplit", kAll, "256-4517: *2 OP(T[@elements])"},
    {"StringNormalizer", kAll, R"(256-4517: OP<case_change_action="UPPER">(T[@elements]))"},
    {"RegexFullMatch", kAll, R"(256-4517: OP<pattern="a.*">(T[@elements]))"},
    {"TfIdfVectorizer", kInts, R"(
      OP<mode="TF", min_gram_length=1, max_gram_length=2, max_skip_count=0, ngram_counts=[0,2],
        ... ngram_indexes=[0,1,2], pool_int64s=[0,1,1,2]>(T[@batch,@tokens]~ties))"},
    {"SequenceConstruct", kAll, "37-301: OP(#@items T[a])"},
    {"SequenceAt SequenceErase", kAll,
     "37-301: OP(SequenceConstruct(#@items T[a]), i64[](@items-1))"},
    {"SequenceInsert", kAll, "37-301: OP(SequenceConstruct(#@items T[a]), T[b], i64[](@items-1))"},
    {"SequenceLength", kAll, "37-301: OP(SequenceConstruct(#@items T[a]))"},
    {"ConcatFromSequence", kAll, "37-301: OP<axis=0>(SequenceConstruct(#@items T[a]))"},
    {"SplitToSequence", kAll, "256-4517: OP(T[@items,@columns])"},
    {"Optional OptionalGetElement OptionalHasElement", kAll, "OP(T[@elements])"},
});

// In order of first use.
std::vector<std::string> WordsOf(const std::string& recipe) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = recipe.find('@', at)) != std::string::npos;) {
    const size_t end = recipe.find_first_not_of("abcdefghijklmnopqrstuvwxyz", ++at);
    const std::string word = recipe.substr(at, end - at);
    if (std::ranges::find(words, word) == words.end()) words.push_back(word);
  }
  return words;
}

}  // namespace

std::vector<Sweep> SweepsOf(const LabelledRecipe& recipe, bool full) {
  const auto range = support::Split(recipe.label.empty() ? kUsualRange : recipe.label, '-');
  std::vector<int64_t> sizes;
  for (const auto [size, quick] : kSizes) {
    if ((quick || full) && size >= std::stoll(range.at(0)) && size <= std::stoll(range.at(1))) {
      sizes.push_back(size);
    }
  }
  const std::vector<std::string> words = WordsOf(recipe.text);
  // One word may be the start of another.
  std::vector<std::string> longest_first = words;
  std::ranges::stable_sort(longest_first, std::greater(), &std::string::size);
  std::vector<Sweep> sweeps;
  for (const std::string& large : words) {
    std::string text = recipe.text;
    char small = 'r';  // No table uses the variables from here on.
    for (const std::string& word : longest_first) {
      text = support::ReplaceAll(text, "@" + word, std::string(1, word == large ? 'g' : small++));
    }
    sweeps.push_back({large, text, sizes});
  }
  return sweeps;
}

std::vector<Sweep> SweepsFor(const std::string& op, DType dtype, bool full) {
  std::vector<Sweep> sweeps;
  for (const LabelledRecipe& recipe : RecipesIn(kLarge, op, dtype)) {
    for (Sweep& sweep : SweepsOf(recipe, full)) sweeps.push_back(std::move(sweep));
  }
  return sweeps;
}

void Stretch(Sizes& sizes, int64_t size) {
  for (auto& [name, value] : sizes) value = name == 'g' ? size : 2 + value % 2;
}

}  // namespace tenon::conformance
