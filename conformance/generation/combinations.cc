#include "conformance/generation/combinations.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "conformance/generation/op_table.h"
#include "conformance/generation/recipe.h"

namespace tenon::conformance {
namespace {

// Each line's choices are independent: any mix of them is a valid node. Where a size decides what
// an attribute does, as with `ceil_mode`, it is one of the choices. What few devices have goes in a
// line of its own, or it would use up combinations that the others then never get. Lines whose
// label starts with "broadcast" are taken in every way.
constexpr auto kCombinations = std::to_array<Family>({
    // ---- Broadcasting ----
    {"BINARY", kAll, R"(
      broadcast: OP(T[{a|1},{b|1},{n|1}]~X, T[{a|1},{b|1},{n|1}]~Y)
      broadcast-left: OP(T[{|{b|1}|{b|1},{b|1}}]~X, T[b,{b|1},b]~Y)
      broadcast-right: OP(T[b,b,{b|1}]~X, T[{|{b|1}|{b|1},{b|1}}]~Y)
      deep: OP(T[{2|1},3,{2|1},3,{2|1},2]~X, T[2,{3|1},2,{3|1},2,{2|1}]~Y))"},
    {"Max Min Sum Mean", kAll, "three: OP(T[{a|1},{n|1}], T[{|n|a,1|a,n}], T[{a|1},{n|1}])"},
    {"Where", kAll, R"(
      broadcast: OP(bool[{a|1},{b|1}], T[{a|1},{b|1}]~any, T[{a|1},{b|1}]~any)
      ranks: OP(bool[{|b|b,1|b,1,1|b,b,b}], T[{|b|b,1|b,1,b}]~any, T[{|1|b,b|b,b,1}]~any))"},
    {"PRelu", kAll, "broadcast: OP(T[b,b,b,b], T[{|b|b,1|b,1,1|{b|1},{b|1},{b|1},{b|1}}]!)"},
    {"Expand", kAll, "broadcast: OP(T[{a|1},{b|1},{c|1}]~any, i64({|p,}{a|1},{b|1},{c|1})!)"},
    {"MatMul", kAll, R"(
      broadcast: OP(T[{|{b|1},|{a|1},{b|1},}c,h], T[{|{b|1},|{a|1},{b|1},}h,d])
      deep: OP(T[{2|1},{3|1},{2|1},a,b], T[{2|1},{3|1},{2|1},b,c])
      thin: OP(T[{|p,}{1|h},{1], T[1|k], T[k},{1|n}]))"},

    // ---- Attributes that f16 cannot hold ----
    {"Elu LeakyRelu ThresholdedRelu Celu Swish", kFloats, "alpha: NAME<alpha={0.3|1.7}>(T[a,n])"},
    {"HardSigmoid", kFloats, "alpha: NAME<alpha={0.3|-0.7}, beta={0.1|0.6}>(T[a,n])"},

    // ---- Reductions and normalisations ----
    {"REDUCTION", kAll, R"(
      axes: OP<keepdims={0|1}>(T[{a|1},b,{c|1},h]~X, i64({0|1|2|3|0,1|0,2|0,3|1,2|1,3|2,3|0,1,2
        ...|0,1,3|0,2,3|1,2,3|-1,0|3,-2,1})!))"},
    {"ArgMax ArgMin", kAll, R"(
      axes: OP<axis={0|1|2|-1|-2}, keepdims={0|1}, select_last_index={0|1}>(T[h,a,w]~ties))"},
    {"CumSum CumProd", kAll, R"(
      axes: OP<exclusive={0|1}, reverse={0|1}>(T[a,b,c]~nonzero, i64[]({0|1|2|-1|-3})!))"},
    {"TopK", kAll, R"(
      axes: *2 OP<axis={0|1|-1}, largest={0|1}>(T[4,4,n+3]~{ties|wide}, i64({1|3|4})!))"},
    {"Softmax LogSoftmax Hardmax", kAll, "axes: OP<axis={0|1|2|3|-2|-4}>(T[a,{b|1},c,{h|1}])"},
    {"LayerNormalization", kAll, R"(
      axes: *{1|3} OP<epsilon={0.00001|0.3}, axis={-1>(T[a,b,h], T[h]{|, T[h]}|1>(T[a,b,h],
        ... T[{b,h|h|b,1|1}]{|, T[{b,h|b,1}]}|0>(T[a,h], T[a,h]{|, T[h]}|-3>(T[p,a,b,h], T[a,b,{h|1}]}))"},
    {"RMSNormalization", kAll, R"(
      axes: OP<epsilon={0.00001|0.3}, axis={-1>(T[a,b,h], T[h]|1>(T[a,b,h], T[{b,h|h}]|0>(T[a,h],
        ... T[a,h]}))"},
    {"BatchNormalization", kAll, R"(
      ranks: OP(T[{1|a},b{|,b|,1,1|,c,b|,c,d,e}], T[b]!, T[b]!, T[b]!, T[b]~0.25:2!))"},
    {"InstanceNormalization", kAll, "ranks: OP(T[{1|a},b,{h|h,1|b,h|b,c,h}], T[b]!, T[b]!)"},
    {"GroupNormalization", kAll,
     "groups: OP<num_groups={1|2|3|6}>(T[{1|a},6,{h|b,h|b,c,h}], T[6]!, T[6]!)"},
    {"LpNormalization", kAll, "axes: OP<p={1|2}, axis={0|1|-1}>(T[a,{1|b}{|,h}]~nonzero)"},
    {"LRN", kAll,
     "window: OP<size={1|2|3|5}, alpha={0.0001|2.0}, beta={0.75|0.5|1.0}>(T[p,{2|h},a,b])"},

    // ---- Linear algebra ----
    {"Gemm", kAll, R"(
      options: OP<alpha={1.0|-0.3}, beta={1.0|1.7|0.0}, transA={0, transB={0>(T[h,k], T[k,w]|1>
        ...(T[h,k], T[w,k]}|1, transB={0>(T[k,h], T[k,w]|1>(T[k,h], T[w,k]}}{|, T[{|w|h,1|h,w}]})
      broadcast: OP<transB={0|1}>(T[a,a], T[a,a], T[{|1|a|{a|1},{a|1}}]))"},
    {"Einsum", kAll, R"(
      orders: OP<equation="{bij,bjk|bji,bkj|ibj,jkb}->{bik|bki|ibk|ikb|kbi|kib|ik|b}">(T[a,a,a], T[a,a,a])
      images: OP<equation="bchw,bkc->{bkhw|bhwk|bwkh|khwb}">(T[p,a,b,c], T[p,d,a])
      alone: OP<equation="{ijk|jki|kij}{|->ijk|->kji|->ki|->j|->}">(T[a,b,c])
      ellipsis: OP<equation={"...ij,...jk->...ik"|"...ij,...kj"|"i...j,k...j->...ki"}>(T[a,a,a],
        ... T[a,a,a]))"},
    {"Attention", kAll, R"(
      flat: OP<is_causal={0|1}, kv_num_heads=2, q_num_heads={2>(T[p,h,2*b]|6>(T[p,h,6*b]}, T[p,w,2*b],
        ... T[p,w,2*c]{|, T[h,w]|, bool[p,1,h,w]})
      options: OP<is_causal={0|1}{|, scale=0.3}{|, softcap=1.7}>(T[p,{2|4},{1,b], T[p,2,w,b],
        ... T[p,2,w,c]{|, T[1,w]|, bool[1,w]}|h,b], T[p,{2,w,b], T[p,2|1,w,b], T[p,1},w,c]{|, T[h,w]
        ...|, bool[p,1,h,w]}})
      cache: *3 OP<is_causal={0|1}>(T[p,{2|4},{1,b], T[p,2,1,b], T[p,2,1,c], {_|T[1,h+1]}|3,b],
        ... T[p,2,3,b], T[p,2,3,c], {_|T[3,h+3]}}, T[p,2,h,b], T[p,2,h,c]))"},
    {"RotaryEmbedding", kAll, R"(
      options: OP<interleaved={0|1}, {rotary_embedding_dim=4, num_heads=2>(T[p,{2,h,8|h,16}]|
        ...num_heads=2>(T[p,{2,h,4|h,8}]}, {T[w,2], T[w,2], i64[p,h]~0:w-1|T[p,h,2], T[p,h,2]})
      partial: OP<interleaved={0|1}, rotary_embedding_dim=$(2*b+2)>(T[p,a,h,2*b+{2|4|10}], T[p,h,b+1],
        ... T[p,h,b+1])
      partial-tiles: OP<interleaved={0|1}, rotary_embedding_dim=24>(T[1,2,3,{32|96}], T[1,3,12], T[1,3,12]))"},
    {"RNN", kAll, R"(
      options: *2 OP<hidden_size=$c{|, clip=0.5}, direction="{{forward|reverse}">(T[a,b,d], T[1,c,d],
        ... T[1,c,c]~-0.5:0.5, {_|T[1,2*c]}, {_|i32[b]~1:a}, {_|T[1,b,c]}|bidirectional">(T[a,b,d],
        ... T[2,c,d], T[2,c,c]~-0.5:0.5, T[2,2*c], {_|i32[b]~1:a}, {_|T[2,b,c]}}))"},
    {"GRU", kAll, R"(
      options: *2 OP<hidden_size=$c, linear_before_reset={0|1}, direction="{forward|reverse}">
        ...(T[a,b,d], T[1,3*c,d], T[1,3*c,c]~-0.5:0.5, {_|T[1,6*c]}, {_|i32[b]~1:a}, {_|T[1,b,c]})
      both-ways: *2 OP<hidden_size=$c, linear_before_reset={0|1}, direction="bidirectional">
        ...(T[a,b,d], T[2,3*c,d], T[2,3*c,c]~-0.5:0.5, T[2,6*c], {_|i32[b]~1:a}, {_|T[2,b,c]}))"},
    {"LSTM", kAll, R"(
      options: *3 OP<hidden_size=$c{|, clip=0.5}, direction="{forward|reverse}">(T[a,b,d],
        ... T[1,4*c,d], T[1,4*c,c]~-0.5:0.5, {_|T[1,8*c]}, {_|i32[b]~1:a}, {_|T[1,b,c]},
        ... {_|T[1,b,c]}, {_|T[1,3*c]})
      both-ways: *3 OP<hidden_size=$c, direction="bidirectional", layout={0|1}>(T[b,b,d],
        ... T[2,4*c,d], T[2,4*c,c]~-0.5:0.5, T[2,8*c], {_|i32[b]~1:b}))"},

    // ---- Windows ----
    {"Conv", kAll, R"(
      window: OP<strides=[{1,1|2,2|1,3}], dilations=[{1,1|2,2|1,2}], pads=[{0,0,0,0|1,1,1,1|0,2,1,0}],
        ... group={1>(T[p,a,9,10], T[6,a|2>(T[p,2*a,10,9], T[6,a|6>(T[p,6,9,9], T[6,1|3>
        ...(T[p,3,10,10], T[6,1},{3,3|1,1|2,4}]{|, T[6]})
      same: OP<auto_pad="{SAME_UPPER|SAME_LOWER|VALID}", strides=[{1,1|2,2|3,2}],
        ... dilations=[{1,1|2,1}]>(T[1,a,{8,9|9,8}], T[b,a,{3,3|2,4|1,1}])
      line: OP<strides=[{1|3}], dilations=[{1|2}], pads=[{0,0|4,0|1,2}], group={1>(T[p,a,h+2], T[4,a|4>
        ...(T[p,4,h+2], T[4,1},{1|4}]{|, T[4]})
      volume: OP<strides=[{1,1,1|2,1,2}], dilations=[{1,1,1|2,1,1}], pads=[{0,0,0,0,0,0|1,0,1,0,1,1}],
        ... group={1>(T[p,2,5,4,6], T[4,2|2>(T[p,2,5,4,6], T[4,1},{3,3,3|2,1,3}]))"},
    {"ConvTranspose", kAll, R"(
      window: OP<strides=[{1,1]|2,2]{|, output_padding=[1,1]}|3,2], output_padding=[2,0]},
        ... dilations=[{1,1|2,1}], pads=[{0,0,0,0|1,1,1,1|0,1,2,0}], group={1>(T[p,a,4,5], T[a,6|2>
        ...(T[p,2*a,4,5], T[2*a,3|6>(T[p,6,4,5], T[6,1},{3,3|2,2|4,1}]{|, T[6]})
      same: OP<strides=[2,2], {auto_pad="SAME_UPPER"|auto_pad="SAME_LOWER"|output_shape=[8,10]}>
        ...(T[1,a,4,5], T[a,b,{3,3|4,4|2,5}]))"},
    {"MaxPool LpPool", kAll, R"(
      window: OP<kernel_shape=[{3,3|4,3}], strides=[{1,1|2,2|3,4}], dilations=[{1,1|2,1}],
        ... pads=[{0,0,0,0|1,1,1,1|0,2,1,0}], ceil_mode={0|1}>(T[p,a,{9,10|10,9}]~{-2:2|-9:-1}))"},
    {"AveragePool", kAll, R"(
      window: OP<kernel_shape=[{3,3|4,3}], strides=[{1,1|2,2|3,4}], dilations=[{1,1|2,1}],
        ... pads=[{0,0,0,0|1,1,1,1|0,2,1,0}], ceil_mode={0, count_include_pad={0|1}|1,
        ... count_include_pad={0|1}}>(T[p,a,{9,10|10,9}]~1:3)
      same-divisor: OP<kernel_shape=[{3,3|2,4}], strides=[{1,1|2,2}], count_include_pad=1,
        ... auto_pad="{SAME_UPPER|SAME_LOWER}">(T[1,a,{8,9|9,8}]~1:3)
      unpadded-divisor: OP<kernel_shape=[3,2], strides=[2,{2|3}], ceil_mode=1,
        ... count_include_pad={0|1}>(T[p,a,{8,7|7,9}]~1:3)
      line-divisor: OP<kernel_shape=[3], strides=[2], pads=[{0,0|1,1|0,2}], ceil_mode={0|1},
        ... count_include_pad=1>(T[p,a,{8|9}]~1:3))"},
    {"MaxPool AveragePool LpPool", kAll, R"(
      same: OP<kernel_shape=[{3,3|2,4}], strides=[{1,1|2,2}], auto_pad="{SAME_UPPER|SAME_LOWER}">
        ...(T[1,a,{8,9|9,8}])
      whole: OP<kernel_shape=[{1,1|5,5|5,1}], strides=[{1,1|2,2}], ceil_mode={0|1}>(T[p,n,5,{5|6}])
      line: OP<kernel_shape=[{2|3}], strides=[{1|2}], pads=[{0,0|1,1}], ceil_mode={0|1}>(T[p,a,{8|9}])
      volume: OP<kernel_shape=[{2,2,2|3,2,3}], strides=[{1,1,1|2,2,2}], ceil_mode={0|1},
        ... pads=[{0,0,0,0,0,0|1,0,1,1,1,0}]>(T[p,2,5,4,6]))"},
    {"MaxPool", kWideFloats, R"(
      indices: *2 OP<kernel_shape=[3,2], strides=[{1,1|2,2}], pads=[{0,0,0,0|1,1,1,0}], ceil_mode={0|1},
        ... storage_order={0|1}>(T[2,a,6,7]~perm))"},
    // Each coordinate is exact in f32 or far from a tie, so no rounding can pick another pixel.
    {"Resize", kAll, R"(
      nearest: OP<coordinate_transformation_mode="{half_pixel|asymmetric|pytorch_half_pixel}",
        ... nearest_mode="{round_prefer_floor|round_prefer_ceil|floor|ceil}">(T[p,a,8,6]~any, _,
        ... {f32(1,1,2,4)|f32(1,1,0.5,0.25)|_, i64(p,a,32,3)|_, i64(p,a,1,12)})
      nearest-corners: OP<coordinate_transformation_mode="align_corners",
        ... nearest_mode="{round_prefer_floor|round_prefer_ceil|floor|ceil}">(T[p,a,5,3]~any, _, _,
        ... i64(p,a,{9,9|3,1}))
      nearest-uneven: OP{|<coordinate_transformation_mode="asymmetric", nearest_mode="floor">}
        ...(T[p,a,5,7]~any, _, {_, i64(p,a,7,11)|_, i64(p,a,3,5)|f32(1,1,3,1)|f32(1,1,1.7,0.65)}))"},
    {"Resize", kFloats, R"(
      smooth: OP<mode="{linear|cubic}", coordinate_transformation_mode="{half_pixel|align_corners
        ...|asymmetric|pytorch_half_pixel}">(T[p,a,7,6], _, {f32(1,1,2,2)|f32(1,1,0.6,1.7)
        ...|_, i64(p,a,10,4)|_, i64(p,a,1,9)})
      filters: OP<mode="{linear"|cubic"|cubic", cubic_coeff_a=-0.5, exclude_outside=1}, antialias={0|1},
        ... coordinate_transformation_mode="{half_pixel|align_corners}">(T[p,a,7,6], _,
        ... {f32(1,1,0.6,1.7)|_, i64(p,a,10,4)})
      ranks: OP<mode="{nearest|linear}", coordinate_transformation_mode="{half_pixel|asymmetric}">
        ...({T[p,a,h], _, f32(1,1,4)|T[h,w], _, f32(2,2)|T[p,a,2,b,c], _, f32(1,1,2,1,4)
        ...|T[p,h,w,a], _, f32(1,2,2,1)}!)
      axes: OP<mode="linear", axes=[{2,3|3,1}], keep_aspect_ratio_policy="{stretch|not_larger
        ...|not_smaller}">(T[1,4,4,8], _, _, i64({8,8|2,16})))"},
    {"GridSample", kFloats, R"(
      options: OP<mode="{linear|cubic}", padding_mode="{zeros|border|reflection}",
        ... align_corners={0|1}>(T[p,a,b,c], T[p,d,h,2]~{-1:1|-2.5:2.5}))"},

    // ---- Data movement ----
    {"Transpose", kAll, R"(
      orders: OP<perm=[{0,1,2,3|0,1,3,2|0,2,1,3|0,2,3,1|0,3,1,2|0,3,2,1|1,0,2,3|1,0,3,2|1,2,0,3
        ...|1,2,3,0|1,3,0,2|1,3,2,0|2,0,1,3|2,0,3,1|2,1,0,3|2,1,3,0|2,3,0,1|2,3,1,0|3,0,1,2|3,0,2,1
        ...|3,1,0,2|3,1,2,0|3,2,0,1|3,2,1,0}]>(T[{2,3,4,5|1,3,1,5|3,3,3,1}]~any))"},
    {"Slice", kAll, R"(
      bounds: OP(T[9,9]~any, i64({0|2|-3|-1|-99|99}), i64({0|5|-1|-99|99}), i64({0|-1}),
        ... i64({1|2|-1|-3})))"},
    {"Pad", kAll, R"(
      sides: OP<mode="{constant|reflect|edge|wrap}">(T[3,4,5]~any, i64({0|2},{0|1},{0|4},{0|1},{0|3},
        ...{0|2})!, T[]~any!)
      wide: OP<mode="{reflect|edge|wrap}">(T[{1|2},3]~any, i64({3,0,2,0|0,5,0,4})!)
      crop: OP(T[4,5]~any, i64({-1|0|2},{-2|1},{-1|1},{-1|0|3})!{|, T[]~any}))"},
    {"Concat", kAll, R"(
      axes: OP<axis={0>(T[{1|a|0},b,c], T[d,b,c]|1>(T[a,{1|b|0},c], T[a,d,c]|-1>(T[a,b,{1|c|0}],
        ... T[a,b,d], T[a,b,1]}))"},
    {"Gather", kAll, R"(
      axes: OP<axis={0|1|2|-1|-3}>(T[4,4,4]~any, {i64|i32}[{|1|a|a,b}]~{0:3|-4:-1}))"},
    {"GatherElements", kAll, R"(
      axes: OP<axis={0|1|-1}>(T[4,4,4]~any, {i64|i32}[{4|2},{4|1},{4|3}]~-4:3))"},
    {"ScatterElements", kNumbers, R"(
      axes: OP<axis={0|1|-1}, reduction="{add|max|min|mul}">(T[4,4,4]~ties,
        ... {i64|i32}[{4,4,4]~-4:3, T[4,4,4|2,3,1]~-4:3, T[2,3,1}]~signs))"},
    {"GatherND", kAll, R"(
      tuples: OP(T[4,4,4]~any, i64[{|a,|a,b,}{1|2|3}]~-4:3)
      batches: OP<batch_dims={1>(T[a,4,4,4]~any, i64[a|2>(T[a,b,4,4]~any, i64[a,b}{|,c},{1|2}]~-4:3))"},
    {"ScatterND", kNumbers, R"(
      tuples: OP<reduction="{add|max|min|mul}">(T[3,3,3]~ties, i64[{a,1]~-3:2, T[a,3,3|a,b,2]~-3:2,
        ... T[a,b,3|h,3]~-3:2, T[h}]~signs))"},
    {"Split", kAll, R"(
      uneven: *3 OP<axis={0|1|-1}{, num_outputs=3>(T[7,7,7]~any|>(T[7,7,7]~any, i64({1,2,4|4,0,3})!}))"},
    {"OneHot", kAll,
     "ranks: OP<axis={0|-1|-2}>({i64|i32}[a{|,b|,1,b}]~-h:h-1, i64[](h)!, T[2]~any)"},
    {"DepthToSpace", kAll,
     R"(blocks: OP<mode="{DCR|CRD}", blocksize={2|3}>(T[{1|2},{36|72},{1|2},3]~any))"},
    {"SpaceToDepth", kAll, "blocks: OP<blocksize={2|3}>(T[{1|2},{1|3},6,{6|12}]~any)"},
    {"Range", kFloats, "steps: OP(T[]({0|-1.5}), {T[]({4|4.125}), T[](0.25)|T[](-6), T[](-0.75)})"},
    {"Trilu", kAll, "sides: OP<upper={0|1}>(T[{|a,}{4,6|6,4|1,5}]~any, i64[]({-7|-2|0|1|5})!)"},
    {"Tile", kAll, "repeats: OP(T[{1|a},{1|b},c]~any, i64({1|2},{1|3},{1|2})!)"},

    // ---- Tiles. Kernels choose their paths by which sizes are 1, are whole vectors or tiles, or
    // leave a tail, and by which of two tails is longer. ----
    {"BINARY", kAll, "tiles: OP(T[{1|3},{8|33},{16|67}]~X, T[{1|3},1,1]~Y)"},
    {"ReduceSum ReduceMean ReduceMax ReduceMin", kAll,
     "tiles: OP(T[{1|9},{32|70|129},{1|4|67}], i64({1|2|0,2})!)"},
    {"Softmax LogSoftmax ArgMax ArgMin", kAll,
     "tiles: OP<axis=1>(T[{1|9},{32|70|129},{1|4|16|67}])"},
    {"CumSum", kAll, "tiles: OP<reverse={0|1}>(T[{1|9},{32|70|129},{1|4|67}], i64[](1)!)"},
    {"LayerNormalization RMSNormalization", kAll,
     "tiles: OP(T[{1|8|35},{32], T[32|70], T[70|132], T[132|640], T[640}]!)"},
    {"MatMul", kAll, R"(
      tiles: OP(T[{|2,}{1|4|16|70|97},{16], T[16|36], T[36|131], T[131},{1|8|64|69|100}]))"},
    {"Gemm", kAll, R"(
      tiles: OP<transB={0>(T[{1|16|70},{16], T[16|131], T[131},{8|69}]|1>(T[{1|16|70},{16], T[{8|69},16
        ...|131], T[{8|69},131}]})
      tiles-flipped: OP<transA=1>(T[33,{16|70}], T[33,{64|69}]))"},
    {"Attention", kAll, R"(
      tiles: OP<is_causal={0|1}>(T[1,2,{1|64|70},{32], T[1,2,{64,32], T[1,2,64|97,32], T[1,2,97},32]
        ...|80], T[1,1,{64,80], T[1,1,64|97,80], T[1,1,97},{80|64}]}))"},
    {"Conv", kAll, R"(
      tiles: OP<strides=[{1,1|2,2}], pads=[{0,0,0,0|1,1,1,1}]>(T[{1|2},{3,7,18], T[{4|16|21},3|8,18,7],
        ... T[{4|16|21},8|20,8,8], T[{4|16|35},20},{1,1|3,3|5,5}])
      group-tiles: OP<group=2, pads=[1,1,1,1], strides=[{1,1|2,2}]>(T[{1|2},{2,6,7], T[{2|6|16|32},1
        ...|6,6,7], T[{2|6|16|32},3|16,6,7], T[{2|6|16|32},8},{1,1|3,3}])
      depthwise-tiles: OP<strides=[{1,1|2,2}], pads=[{0,0,0,0|1,1,1,1|2,2,2,2}], group={8>(T[1,8,9,17], T[8
        ...|19>(T[2,19,8,8], T[19|32>(T[1,32,17,9], T[32},1,{3,3|5,5|7,7}]))"},
    {"ConvTranspose", kAll, R"(
      tiles: OP<strides=[{1,1|2,2}], group={1|2}>(T[{1|2},{6,5,9], T[6|16,9,5], T[16},{3|8},{2,2|3,3|4,4}]))"},
    {"MaxPool AveragePool", kAll, R"(
      tiles: OP<kernel_shape=[{2,2|3,3}], strides=[{1,1|2,2}], pads=[{0,0,0,0|1,1,1,1}]>
        ...(T[1,{1|8|19},{5,34|17,16}]))"},
    {"Transpose", kAll, R"(
      tiles: OP<perm=[0,2,1]>(T[{1|3},{8|64|70|85},{8|64|70|85}]~any)
      vector-tiles: OP<perm=[{0,2,1,3|0,2,3,1|0,3,1,2}]>(T[{1|2},{3|8|35},{4|33},{4|17}]~any))"},
    {"Concat", kAll, "tiles: OP<axis=1>(T[2,{3|4|16},{1], T[2,{3|16},1|8], T[2,{3|16},8}]~any)"},

    // ---- Axes of size 1, which decide whether a part of a tensor is in one piece ----
    {"Slice", kAll, R"(
      views: OP(T[{1|2},{1|3},4,{1|3}]~any, i64({0|1})!, i64({2|9})!, i64(2)!, i64({1|2})!)
      outer-views: OP(T[{1|3},4,{1|4}]~any, i64({0,0|0,1})!, i64({1|9},{2|9})!, i64({0,1|2,1})!))"},
    {"Split", kAll, "views: *2 OP<axis=2>(T[{1|2},{1|3},4,{1|3}]~any, i64({1,3|2,2})!)"},
    {"Gather", kAll, "views: OP<axis=2>(T[{1|2},{1|3},4,{1|3}]~any, i64{[](2)|(0,1)|(-1)}!)"},
    {"Concat", kAll, "views: x = T[{1|2},{1|3},{1|2},{1|3}]~any; OP<axis={1|2|3}>(x, x)"},
    {"Pad", kAll, "views: OP(T[{1|2},{1|3},2,{1|3}]~any, i64(0,{0|1},{0|1},0,0,0,{0|2},0)!)"},

    // ---- Quantisation ----
    {"QuantizeLinear", kFloats, R"(
      axes: OP<axis={0|1|-1}>(T[4,4,4]~{halves|-300:300}, T[4]~pow2, {u8|i8}[4]~any))"},
    {"DequantizeLinear", kBytes, "axes: OP<axis={0|1|-1}>(T[4,4,4]~any, f32[4]~pow2{|, T[4]~any})"},
    {"QuantizeLinear", kFloats, R"(
      blocks: OP<block_size=4, axis={0>(T[{8|7}]~halves, T[2]~pow2, i8[2|0>(T[{8|5},a]~halves, T[2,a]~pow2,
        ... i8[2,a|-2>(T[a,{8|6},b]~halves, T[a,2,b]~pow2, i8[a,2,b}]))"},
    {"DequantizeLinear", kBytes | kTinyInts, R"(
      blocks: OP<block_size=4, axis={0>(T[{8|7}]~any, f32[2]~pow2{|, T[2]~any}|0>(T[{8|5},a]~any,
        ... f32[2,a]~pow2{|, T[2,a]~any}|-2>(T[a,{8|6},b]~any, f32[a,2,b]~pow2{|, T[a,2,b]~any}}))"},
    {"MatMulInteger", kAll, R"(
      zero-points: OP(T[{|p,}{1|h},k]~any, {i8[k,n]~any!, {_|T[]~any}{|, i8[]~any|, i8[n]~any}
        ...|u8[k,n]~any!, {_|T[]~any}{|, u8[]~any|, u8[n]~any}}))"},
    {"QLinearMatMul", kBytes, R"(
      scales: OP(T[{|p,}a,b]~0:3, f32[](0.5), T[](1), i8[b,c]~-2:2!, f32[]({0.75|3}), i8[](0),
        ... f32[]({0.125|1.5|9}), T[]({60|100})))"},
    {"QLinearConv", kBytes, R"(
      scales: OP(T[1,a,b,c]~0:3, f32[](0.5), T[](1), i8[2,a,1,1]~-2:2!, f32[]({0.75|3}), i8[](0),
        ... f32[]({0.125|1.5|9}), T[]({60|100})))"},
    {"QLinearConv", kBytes, R"(
      window: OP<strides=[{1,1|2,1}], dilations=[{1,1|1,2}], pads=[{0,0,0,0|1,2,0,1}], group={1>
        ...(T[p,2|2>(T[p,4},h,w]~any, f32[](0.0625), T[]~any, i8[4,2,3,3]~any!, f32[{|4}]~pow2, i8[](0),
        ... f32[](64), T[]{|, i32[4]~-999:999}))"},
    {"ConvInteger", kAll, R"(
      window: OP<strides=[{1,1|2,1}], dilations=[{1,1|1,2}], pads=[{0,0,0,0|1,2,0,1}], group={1>
        ...(T[p,a,h,w]~any, T[4,a|4>(T[p,4,h,w]~any, T[4,1},{3,3|1,1}]~any!, T[]~any{|, T[]~any!}))"},
});

// Builds a covering array row by row. Each row starts from a combination that is still missing,
// and takes for each other choice the alternative that brings in the most missing ones.
class Covering {
 public:
  using Row = std::vector<int>;  // An alternative for each choice, or kOpen.

  Covering(const Choices& recipe, size_t strength) {
    for (const auto& choice : recipe.choices) widths_.push_back(static_cast<int>(choice.size()));
    for (uint32_t members = 0; members < 1U << widths_.size(); ++members) {
      if (std::cmp_not_equal(std::popcount(members), strength)) continue;
      Group& group = groups_.emplace_back();
      size_t combinations = 1;
      for (size_t i = 0; i < widths_.size(); ++i) {
        if ((members >> i & 1) == 0) continue;
        group.choices.push_back(i);
        combinations *= widths_[i];
      }
      group.missing.assign(combinations, true);
    }
  }

  std::vector<Row> Rows() {
    std::vector<Row> rows;
    // The largest group needs the most rows, and the others mostly fit into those.
    std::ranges::stable_sort(groups_, std::greater(),
                             [](const Group& group) { return group.missing.size(); });
    for (const Group& group : groups_) {
      for (size_t place = 0; place < group.missing.size(); ++place) {
        if (group.missing[place]) rows.push_back(RowWith(group, place, rows.size()));
      }
    }
    return rows;
  }

 private:
  static constexpr int kOpen = -1;

  struct Group {
    std::vector<size_t> choices;
    std::vector<bool> missing;  // For each combination of their alternatives.
  };

  // Of the row's combination in the group. Nothing while one of those choices is open.
  std::optional<size_t> Place(const Group& group, const Row& row) const {
    size_t place = 0;
    for (const size_t choice : group.choices) {
      if (row[choice] == kOpen) return {};
      place = place * widths_[choice] + row[choice];
    }
    return place;
  }

  int64_t Gain(const Row& row) const {
    return std::ranges::count_if(groups_, [&](const Group& group) {
      const std::optional<size_t> place = Place(group, row);
      return place && group.missing[*place];
    });
  }

  // Ties go another way in each `turn`.
  Row RowWith(const Group& start, size_t place, size_t turn) {
    Row row(widths_.size(), kOpen);
    for (size_t i = start.choices.size(); i-- > 0; place /= widths_[start.choices[i]]) {
      row[start.choices[i]] = static_cast<int>(place % widths_[start.choices[i]]);
    }
    for (size_t choice = 0; choice < row.size(); ++choice) {
      if (row[choice] != kOpen) continue;
      std::pair<int64_t, int> best = {-1, 0};
      for (int i = 0; i < widths_[choice]; ++i) {
        row[choice] = static_cast<int>((i + turn) % widths_[choice]);
        if (const int64_t gain = Gain(row); gain > best.first) best = {gain, row[choice]};
      }
      row[choice] = best.second;
    }
    for (Group& group : groups_) group.missing[Place(group, row).value_or(0)] = false;
    return row;
  }

  std::vector<int> widths_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<std::string> Cover(const std::string& recipe, size_t strength) {
  const Choices parts = ChoicesOf(recipe);
  if (parts.choices.size() <= strength) return AllTexts(parts);
  std::vector<std::string> texts;
  for (const Covering::Row& row : Covering(parts, strength).Rows()) {
    std::string& text = texts.emplace_back(parts.between[0]);
    for (size_t i = 0; i < row.size(); ++i) text += parts.choices[i][row[i]] + parts.between[i + 1];
  }
  return texts;
}

std::vector<LabelledRecipe> CombinationsFor(const std::string& op, DType dtype, bool full) {
  constexpr size_t kEveryWay = 32;
  std::vector<LabelledRecipe> combinations;
  const auto add = [&](const std::string& label, const std::string& recipe, size_t strength) {
    int64_t index = 0;
    for (const std::string& text : Cover(recipe, strength)) {
      combinations.push_back({label + "/" + std::to_string(index++), text});
    }
  };
  // The ordinary cases take each alternative of these recipes, but only in the seed's combinations.
  const std::vector<OpRecipe> ordinary = RecipesFor(op, dtype);
  for (size_t row = 0; row < ordinary.size(); ++row) {
    const Choices parts = ChoicesOf(ordinary[row].text);
    const bool varied =
        parts.choices.size() > 1 || std::ssize(AllTexts(parts)) > WidestChoice(ordinary[row].text);
    if (varied && !ordinary[row].big) add(std::to_string(row), ordinary[row].text, full ? 3 : 2);
  }
  for (const auto& [label, text] : RecipesIn(kCombinations, op, dtype)) {
    add(label, text, label.starts_with("broadcast") ? kEveryWay : full ? 4 : 3);
  }
  return combinations;
}

}  // namespace tenon::conformance
