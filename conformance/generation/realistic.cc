#include "conformance/generation/realistic.h"

#include <array>

#include "conformance/generation/recipe.h"

namespace tenon::conformance {
namespace {

// Each line is taken in every way. data.h describes the fills.
constexpr auto kModelValues = std::to_array<Family>({
    // ---- Masks ----
    {"Softmax LogSoftmax", kFloats, R"(
      mask: OP{(T[a,l]|<axis=0>(T[l,a]|(T[a,b,40]}~{leftpad|rightpad}))"},
    {"Softmax", kFloats, "lowest: OP{(T[a,l]|<axis=0>(T[l,a]}~lowest)"},
    {"ReduceLogSumExp ReduceMax", kFloats, "mask: OP(T[a,l]~{leftpad|rightpad}, i64(1)!)"},
    {"ReduceMax ReduceMin ReduceSum ReduceLogSumExp", kFloats,
     "masked: OP(T[a,l]~masked, i64(1)!)"},
    {"ArgMax ArgMin", kFloats, "masked: OP<axis=1, select_last_index={0|1}>(T[a,l]~masked)"},
    {"ReduceMax ReduceMin", kFloats, "lowest: OP(T[a,l]~lowest, i64(1)!)"},
    {"ArgMax Hardmax", kFloats, "mask: OP<axis=1>(T[a,l]~{leftpad|rightpad|lowest})"},
    {"TopK", kFloats, "mask: *2 OP(T[a,l]~{leftpad|rightpad|lowest|masked}, i64(h)!)"},
    {"MaxPool", kFloats, "mask: OP<kernel_shape=[1,3]>(T[1,2,a,l]~{leftpad|lowest})"},
    {"GlobalMaxPool", kFloats, "mask: OP(T[1,a,l]~{leftpad|lowest})"},
    {"Add Max Min", kFloats, "mask: OP(T[a,l]~{leftpad|lowest}, T[a,l]~0:1)"},
    {"Exp Relu Sigmoid Tanh", kFloats, "mask: OP(T[a,l]~{leftpad|lowest})"},
    {"Clip", kFloats, "mask: OP(T[a,l]~{leftpad|lowest}, T[](-1)!{|, T[](1)!})"},
    {"Where", kFloats, "mask: OP(bool[a,l], {T[a,l]~leftpad, T[a,l]|T[a,l], T[a,l]~lowest})"},
    {"Attention", kFloats, R"(
      mask: OP(T[1,a,b,c], T[1,a,l,c], T[1,a,l,d], T[b,l]~{leftpad|rightpad})
      large: OP(T[1,a,h,16]~-30:30, T[1,a,w,16]~halves, T[1,a,w,d])
      product-out-of-range: OP(T[1,a,h,64]~32:32, T[1,a,w,64]~40:40, T[1,a,w,d]))"},

    // ---- Magnitudes. In f16, the squares and products of these are out of range. ----
    {"Abs Neg Sign Relu Ceil Floor Round Erf Tanh Sigmoid Atan Asinh Softplus Softsign HardSwish "
     "Mish Elu LeakyRelu Celu Swish Selu HardSigmoid Gelu Reciprocal",
     kFloats, "magnitudes: OP(T[l]~{large|tiny|vast})"},
    {"Log Sqrt", kFloats, "magnitudes: OP(T[l]~{tiny|vast})"},
    {"Exp", kFloats, "magnitudes: OP(T[l]~{large|tiny|-87:88})"},
    // The angles of rotary embeddings grow with the position.
    {"Sin Cos", kFloats, "positions: OP(T[l]~0:{4096|32768|2000000})"},
    {"Add Sub Mul Div Max Min Less Greater Equal", kFloats,
     "magnitudes: OP({T[l]~large, T[l]~large|T[l]~tiny, T[l]~nonzero|T[l]~vast, T[l]~vast})"},
    {"Pow", kFloats, "magnitudes: OP(T[l]~{large|tiny}, T[]({2|1})!)"},
    {"Clip", kFloats, "magnitudes: OP(T[l]~large{|, T[](0)!|, _, T[](0)!})"},
    {"Cast", kWideFloats, "magnitudes: OP<to=$({i32|i64|f16|bf16|bool})>(T[l]~{large|tiny})"},
    {"ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceMax ReduceMin ReduceLogSumExp", kFloats,
     "magnitudes: OP(T[a,h]~{large|tiny|outliers}, i64({0|1})!)"},
    {"ReduceMean", kFloats, "sum-out-of-range: OP(T[a,1000]~200:300, i64(1)!)"},
    {"GlobalAveragePool", kFloats, "sum-out-of-range: OP(T[1,a,25,40]~200:300)"},
    {"AveragePool", kFloats, "sum-out-of-range: OP<kernel_shape=[3,3]>(T[1,a,h,w]~20000:30000)"},
    {"MaxPool AveragePool LpPool", kFloats,
     "magnitudes: OP<kernel_shape=[2,2], pads=[1,0,0,1]>(T[1,a,h,w]~{large|sparse})"},
    {"GlobalAveragePool GlobalMaxPool", kFloats, "magnitudes: OP(T[1,a,h,2]~{large|tiny})"},
    {"CumSum", kFloats, "magnitudes: OP(T[a,n]~{large|outliers}, i64[](1)!)"},
    {"Softmax LogSoftmax", kFloats, "magnitudes: OP<axis={0|1}>(T[h,l]~{large|outliers})"},
    {"ArgMax ArgMin", kFloats, "magnitudes: OP<axis=1>(T[a,l]~{large|tiny|vast})"},
    {"MatMul Gemm", kFloats, R"(
      magnitudes: OP({T[h,k]~large, T[k,w]|T[h,k]~tiny, T[k,w]~large|T[h,l]~outliers, T[l,w]
        ...|T[h,l]~sparse, T[l,w]~sparse}!))"},
    {"Conv", kFloats, R"(
      magnitudes: OP<pads=[1,1,1,1]>(T[1,16,h,w]~{large|outliers|sparse}, T[16,16,3,3]~-0.2:0.2!))"},
    {"ConvTranspose", kFloats,
     "magnitudes: OP<strides=[2,2]>(T[1,a,h,w]~{large|sparse}, T[a,b,3,3]!)"},
    {"Resize", kFloats, R"(magnitudes: OP<mode="linear">(T[1,a,b,c]~large, _, f32(1,1,2,2)!))"},
    {"LayerNormalization RMSNormalization", kFloats, R"(
      magnitudes: OP(T[a,l]~{large|tiny|outliers|0:0}, T[l]!)
      epsilon: OP<epsilon={0.000001|1e-12}>(T[a,n+7]~-0.01:0.01, T[n+7]!))"},
    {"InstanceNormalization", kFloats,
     "magnitudes: OP(T[p,a,l]~{large|tiny|outliers|0:0}, T[a]!, T[a]!)"},
    {"GroupNormalization", kFloats,
     "magnitudes: OP<num_groups=2>(T[p,4,l]~{large|tiny|outliers|0:0}, T[4]!, T[4]!)"},
    {"BatchNormalization", kFloats, R"(
      magnitudes: OP(T[p,a,h]~large, T[a]!, T[a]!, T[a]~large!, T[a]~1000:60000!)
      dead-channel: OP<epsilon=0.001>(T[p,a,h], T[a]!, T[a]!, T[a]!, T[a]~0:0!))"},
    {"LpNormalization", kFloats, "magnitudes: OP<p={1|2}>(T[a,h]~{large|tiny})"},
    {"QuantizeLinear", kFloats, "saturated: OP(T[l]~{large|vast}, T[](0.5)!, {u8|i8|i16}[]!)"},

    // ---- Equal values ----
    {"ArgMax ArgMin", kAll, "runs: OP<axis=1, select_last_index={0|1}>(T[a,l]~{runs|flat})"},
    {"Hardmax", kFloats, "runs: OP(T[a,l]~{runs|flat})"},
    {"TopK", kAll, "runs: *2 OP<largest={0|1}>(T[a,l]~{runs|flat}, i64(h+60)!)"},
    {"Softmax LogSoftmax", kFloats, "runs: OP(T[a,200]~{runs|flat})"},
    {"ReduceSum ReduceMean ReduceMax ReduceMin", kFloats, "runs: OP(T[a,l]~{runs|flat}, i64(1)!)"},
    {"CumSum", kFloats, "runs: OP(T[a,l]~runs, i64[](1)!)"},
    {"LayerNormalization", kFloats, "runs: OP<epsilon=0.001>(T[a,200]~{runs|flat}, T[200]!)"},
    {"InstanceNormalization", kFloats,
     "runs: OP<epsilon=0.001>(T[1,a,200]~{runs|flat}, T[a]!, T[a]!)"},
    {"Unique", kFloats, "runs: *4 OP(T[l]~runs)"},
    {"NonZero", kAll, "runs: OP(T[a,l]~{runs|0:0|1:1})"},
    {"Compress", kAll, "runs: OP(T[l], bool[l]~{0:0|1:1})"},
    {"Gather", kAll, "runs: OP(T[h,n], i64[l]~{0:0|h-1:h-1})"},

    // A cache that knows a tensor by a sample of its bytes takes one of these for the other.
    {"MatMul Gemm", kFloats,
     "alike: x = T[64,80]~alike; OP(x, T[80,64]~alike!); OP(x, T[80,64]~alike!)"},
    {"Conv", kFloats,
     "alike: x = T[1,32,4,4]; OP(x, T[16,32,3,3]~alike!); OP(x, T[16,32,3,3]~alike!)"},
    {"Add Mul", kFloats, "alike: x = T[5000]~alike; OP(x, T[5000]~alike!); OP(x, T[5000]~alike!)"},

    // One that adds up the bytes cannot tell these apart.
    {"MatMul Gemm", kFloats, "shuffled: x = T[a,4]; OP(x, T[4,4]~perm!); OP(x, T[4,4]~perm!)"},
    {"Conv", kFloats, "shuffled: x = T[1,1,h,w]; OP(x, T[1,1,3,3]~perm!); OP(x, T[1,1,3,3]~perm!)"},
    {"Add Mul", kFloats, "shuffled: x = T[9]; OP(x, T[9]~perm!); OP(x, T[9]~perm!)"},

    // ---- Integers that arithmetic in floats gets wrong, or that fill a narrow sum ----
    {"Div Mod", kInts, "multiples: OP(T[100,1]~0:127, T[100]~1:127)"},
    {"Div Mod", DTypes(TN_I32, TN_I64),
     "indices: OP(T[200,1]~{0:4000|-70000:70000|16000000:99000000}, T[100]~1:200)"},
    {"Pow", DTypes(TN_I32, TN_I64), "exact: OP(T[40,1]~-14:14, T[20]~0:8)"},
    {"Add Sub Max Min Equal Less Greater", DTypes(TN_I32, TN_I64),
     "counts: OP(T[l]~16777210:16777230, T[l]~16777210:16777230)"},
    {"Cast", DTypes(TN_I32, TN_I64),
     "counts: OP<to=$({i32|i64|f32|f64})>(T[l]~{2040:70000|16777210:99000000})"},
    {"ReduceSum ReduceMean", DTypes(TN_I32, TN_I64),
     "counts: OP(T[a,h]~17000000:99000000, i64(1)!)"},
    {"CumSum", DTypes(TN_I32, TN_I64), "counts: OP(T[a,h]~17000000:99000000, i64[](1)!)"},
    {"MatMulInteger", DTypes(TN_U8), "saturated: OP(T[a,l]~250:255, i8[l,n]~{120:127|-128:-120}!)"},
    {"ConvInteger", DTypes(TN_U8),
     "saturated: OP(T[1,32,b+2,4]~250:255, i8[n,32,3,3]~{120:127|-128:-120}!)"},
});

// Where a size is a choice, the full tier takes the second, which is the architecture's own. The
// quick tier takes the first, which has fewer rows, tokens or filters of the same shape.
constexpr auto kLayers = std::to_array<Family>({
    {"Conv", kFloats, R"(
      resnet-stem: OP<strides=[2,2], pads=[3,3,3,3]>(T[1,3,{16|224},224], T[64,3,7,7]!, T[64]!)
      resnet-stem-batch: OP<strides=[2,2], pads=[3,3,3,3]>(T[{3|5},3,224,224], T[{2|64},3,7,7]!)
      resnet-3x3: OP<pads=[1,1,1,1]>(T[1,64,{8|56},56]~sparse, T[64,64,3,3]!, T[64]!)
      resnet-shortcut: OP<strides=[2,2]>(T[1,256,{4|56},56]~sparse, T[{128|512},256,1,1]!)
      resnet-last: OP<pads=[1,1,1,1]>(T[1,512,7,7]~sparse, T[{32|512},512,3,3]!)
      resnext-grouped: OP<group=32, pads=[1,1,1,1]>(T[1,128,{8|56},56], T[128,4,3,3]!)
      alexnet-stem: OP<strides=[4,4], pads=[2,2,2,2]>(T[1,3,{19|224},224], T[64,3,11,11]!, T[64]!)
      inception-1x7: OP<pads=[0,3,0,3]>(T[1,128,17,17], T[{32|128},128,1,7]!)
      mobilenet-expand: OP(T[1,16,{8|112},112], T[96,16,1,1]!, T[96]!)
      mobilenet-depthwise: OP<group=96, strides=[2,2], pads=[0,0,1,1]>(T[1,96,{8|112},112],
        ... T[96,1,3,3]!, T[96]!)
      efficientnet-depthwise: OP<group=672, pads=[2,2,2,2]>(T[1,672,14,14], T[672,1,5,5]!, T[672]!)
      efficientnet-excite: OP(T[1,48,1,1], T[1152,48,1,1]!, T[1152]!)
      convnext-depthwise: OP<group=96, pads=[3,3,3,3]>(T[1,96,{8|56},56], T[96,1,7,7]!, T[96]!)
      deeplab-atrous: OP<dilations=[12,12], pads=[12,12,12,12]>(T[1,{32|320},33,33],
        ... T[{16|256},{32|320},3,3]!)
      yolo-stem: OP<strides=[2,2], pads=[1,1,1,1]>(T[1,3,{32|640},640], T[16,3,3,3]!, T[16]!)
      vit-patches: OP<strides=[16,16]>(T[1,3,224,224], T[{48|768},3,16,16]!)
      whisper-stem: OP<pads=[1,1]>(T[1,80,3000], T[{16|384},80,3]!)
      wav2vec2-stem: OP<strides=[5]>(T[1,1,16000], T[{32|512},1,10]!)
      mamba-causal: OP<group=1536, pads=[3,3]>(T[1,1536,{16|512}], T[1536,1,4]!, T[1536]!)
      r3d-3x3x3: OP<pads=[1,1,1,1,1,1]>(T[1,64,{3,4|8,28},28], T[{16|64},64,3,3,3]!))"},
    {"ConvTranspose", kFloats, R"(
      unet-up: OP<strides=[2,2]>(T[1,128,{4|64},64], T[128,64,2,2]!, T[64]!)
      dcgan-up: OP<strides=[2,2], pads=[1,1,1,1]>(T[1,128,16,16], T[128,{16|64},4,4]!)
      hifigan-up: OP<strides=[8], pads=[4,4]>(T[1,256,{32|256}], T[256,{16|128},16]!))"},
    {"MatMul", kFloats, R"(
      bert-projection: OP(T[1,{9|128},768], T[768,{192|768}]!)
      bert-feed-forward: OP(T[1,{9|128},3072], T[3072,{48|768}]!)
      bert-scores: OP(T[1,{3|12},128,64], T[1,{3|12},64,128])
      vit-context: OP(T[1,{2|12},197,197]~0:0.01, T[1,{2|12},197,64])
      gpt2-logits: OP(T[1,1,{8|768}], T[{8|768},50257])
      llama-down: OP(T[1,1,14336]~outliers, T[14336,{32|4096}])
      llama-decode-scores: OP(T[1,{2|8},4,1,128], T[1,{2|8},1,128,{1025|4097}]))"},
    {"Gemm", kFloats, R"(
      resnet-classifier: OP<transB=1>(T[1,2048]~sparse, T[{100|1000},2048]!, T[{100|1000}]!)
      vgg-classifier: OP<transB=1>(T[2,25088]~sparse, T[{16|1024},25088]))"},
    {"Attention", kFloats, R"(
      bert: OP(T[1,{2|12},128,64], T[1,{2|12},128,64], T[1,{2|12},128,64], T[1,1,128,128]~rightpad)
      llama-prompt: OP<is_causal=1>(T[1,{4|32},{70|300},128], T[1,{1|8},{70|300},128],
        ... T[1,{1|8},{70|300},128])
      llama-decode: OP(T[1,{4|32},1,128], T[1,{1|8},1025,128], T[1,{1|8},1025,128])
      diffusion-cross: OP(T[1,{1|8},{512|4096},40], T[1,{1|8},77,40], T[1,{1|8},77,40]))"},
    {"RotaryEmbedding", kFloats, R"(
      llama: OP(T[1,32,{5|128},128], T[{512|8192},64], T[{512|8192},64], i64[1,{5|128}]~0:511))"},
    {"Softmax LogSoftmax", kFloats, R"(
      imagenet: OP(T[8,1000]~-12:12)
      bert-scores: OP(T[1,{3|12},128,128]~rightpad)
      llama-vocabulary: OP(T[1,128256]~-12:12)
      yolo-boxes: OP<axis=1>(T[1,16,4,{525|8400}]))"},
    {"ArgMax", kFloats, R"(
      qwen-vocabulary: OP<axis=-1>(T[2,151936]~spikes)
      deeplab-classes: OP<axis=1>(T[1,21,{17|513},513]))"},
    {"TopK", kFloats, R"(
      gpt2-sampling: *2 OP(T[1,50257], i64(50)!)
      detr-queries: *2 OP(T[1,8400], i64(300)!))"},
    {"LayerNormalization", kFloats, R"(
      bert: OP<epsilon=1e-12>(T[1,{32|128},768]~outliers, T[768]!, T[768]!)
      swin: OP(T[1,{392|3136},96], T[96]!, T[96]!))"},
    {"RMSNormalization", kFloats, "llama: OP(T[1,{5|128},4096]~outliers, T[4096]!)"},
    {"GroupNormalization", kFloats,
     "diffusion: OP<num_groups=32>(T[1,320,{8|64},64], T[320]!, T[320]!)"},
    {"InstanceNormalization", kFloats,
     "style: OP(T[1,{3|32},224,224]~0:3, T[{3|32}]!, T[{3|32}]!)"},
    {"BatchNormalization", kFloats,
     "densenet: OP(T[1,992,14,14], T[992]!, T[992]!, T[992]!, T[992]~0.25:2!)"},
    {"MaxPool", kFloats, R"(
      resnet: OP<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(T[1,64,{16|112},112]~sparse)
      squeezenet: OP<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(T[1,{32|96},54,54])
      yolo-pyramid: OP<kernel_shape=[13,13], pads=[6,6,6,6]>(T[1,{32|512},19,19]))"},
    {"AveragePool", kFloats, R"(
      inception: OP<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(T[1,{48|192},35,35])
      resnet: OP<kernel_shape=[7,7]>(T[1,2048,7,7]~sparse))"},
    {"GlobalAveragePool", kFloats, R"(
      resnet: OP(T[1,2048,7,7]~sparse)
      efficientnet: OP(T[1,{8|32},112,112]~sparse))"},
    {"ReduceMean", kFloats, R"(
      mobilenet: OP(T[1,1280,7,7]~sparse, i64(2,3)!)
      sentence-embedding: OP(T[2,128,384], i64(1)!))"},
    {"Resize", kFloats, R"(
      yolo: OP<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(T[1,{64|256},20,20], _,
        ... f32(1,1,2,2)!)
      deeplab: OP<mode="linear", coordinate_transformation_mode="align_corners">(T[1,{2|21},33,33], _, _,
        ... i64(1,{2|21},257,257)!))"},
    {"Add Mul", kFloats, R"(
      bert-mask: OP(T[2,{3|12},128,128], T[2,1,1,128])
      efficientnet-scale: OP(T[2,96,{8|56},56], T[2,96,1,1]))"},
    {"Transpose", kFloats, R"(
      bert-heads: OP<perm=[0,2,3,1]>(T[1,128,12,64])
      swin-windows: OP<perm=[0,1,3,2,4,5]>(T[1,{2|8},7,8,7,96])
      shufflenet: OP<perm=[0,2,1,3,4]>(T[1,2,58,28,28]))"},
    {"Concat", kFloats, R"(
      inception: OP<axis=1>(T[1,64,28,28], T[1,128,28,28], T[1,32,28,28], T[1,32,28,28])
      llama-cache: OP<axis=2>(T[1,8,{127|2047},128], T[1,8,1,128]))"},
    {"Split", kFloats, "gpt2-heads: *3 OP<axis=2, num_outputs=3>(T[1,{32|1024},2304])"},
    {"Slice", kFloats,
     "yolo-focus: OP(T[1,3,{64|640},640], i64(1,0)!, i64(9999,9999)!, i64(2,3)!, i64(2,2)!)"},
    {"Gather", kFloats, "bert-embedding: OP(T[30522,{12|768}], i64[2,128]~0:30521)"},
    {"Pad", kFloats, R"(style: OP<mode="reflect">(T[1,3,224,224], i64(0,0,4,4,0,0,4,4)!))"},
    {"DepthToSpace", kFloats, R"(espcn: OP<blocksize=3, mode="CRD">(T[1,9,{56|224},224]))"},
    {"NonMaxSuppression", kAll,
     "yolo: OP(f32[1,8400,4]~halves, f32[1,1,8400]~perm, i64(8400), f32(0.33334))"},
    {"LSTM", kFloats, R"(
      crnn: *3 OP<hidden_size=256, direction="bidirectional">(T[{3|26},1,{32|512}],
        ... T[2,1024,{32|512}]~-0.05:0.05, T[2,1024,256]~-0.05:0.05, T[2,2048]))"},
});

}  // namespace

std::vector<LabelledRecipe> ModelValuesFor(const std::string& op, DType dtype) {
  std::vector<LabelledRecipe> recipes;
  for (const auto& [label, recipe] : RecipesIn(kModelValues, op, dtype)) {
    int64_t index = 0;
    for (const std::string& text : AllTexts(ChoicesOf(recipe))) {
      recipes.push_back({label + "/" + std::to_string(index++), text});
    }
  }
  return recipes;
}

std::vector<LabelledRecipe> LayersFor(const std::string& op, DType dtype, bool full) {
  std::vector<LabelledRecipe> layers = RecipesIn(kLayers, op, dtype);
  for (LabelledRecipe& layer : layers) {
    const std::vector<std::string> texts = AllTexts(ChoicesOf(layer.text));
    layer.text = full ? texts.back() : texts.front();
  }
  return layers;
}

}  // namespace tenon::conformance
