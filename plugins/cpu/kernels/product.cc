// Convolutions, and products with a constant matrix, in floats and in integers.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plugins/cpu/compute/convolution.h"
#include "plugins/cpu/compute/frame_stack.h"
#include "plugins/cpu/compute/pooling.h"
#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

bool IsConv(const sdk::Node& node) { return node.op() == "Conv" || node.op() == "ConvInteger"; }
bool IsInteger(const sdk::Node& node) {
  return node.op() == "MatMulInteger" || node.op() == "ConvInteger";
}
bool IsTransposed(const sdk::Node& node) {
  return IsConv(node) || node.attributes().Int("transB") != 0;
}

// Whether the value is absent, or a constant with one element or with one for each column.
bool IsConstantRow(const sdk::Value& value, int64_t columns) {
  return !value || (value.is_constant() &&
                    (value.count() == 1 || (value.count() == columns && value.dim(-1) == columns)));
}

std::string Bits(float value) { return std::to_string(std::bit_cast<uint32_t>(value)); }

class ProductKernel {
 public:
  struct Plan {
    Window window;
    std::optional<Convolution> convolution;  // Absent if depthwise.
    ImageAdapter images;
    std::optional<FrameStack> frames;  // Of a volume.
    size_t frames_at = 0;
    size_t packed_at = 0;  // Of weights that are not constant.
    size_t work_at = 0;
  };

  explicit ProductKernel(sdk::Creating& creating)
      : machine_(MachineOf(creating)), activation_(ReadActivation(creating.node())) {
    const sdk::Node node = PrincipalOf(creating.node());
    DescribeWeights(node);
    if (IsInteger(node)) {
      input_ = node.input(0).dtype() == TN_U8 ? InputType::kU8 : InputType::kI8;
      StoreIntegers(creating, node);
    } else if (node.input(1).is_constant()) {
      StoreFloats(creating, node);
    }
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    const sdk::Node node = PrincipalOf(preparing.node());
    const sdk::Value y = preparing.output();
    StateOutputBytes(preparing);
    if (y.count() != node.output().count()) sdk::Decline("the product is broadcast");
    if (const sdk::Value addend = preparing.input(kAddendInput)) {
      if (addend.count() != y.count()) sdk::Decline("the addend is broadcast");
      if (addend != preparing.input(0)) preparing.AllowOverwrite(0, kAddendInput);
    }
    Plan plan;
    ScratchPlan scratch;
    if (IsConv(node)) {
      plan.window = WindowOf(node, node.input(1));
      plan.images = {preparing.node(), scratch};
      if (const std::optional<Axis> depth = DepthOf(node, node.input(1))) {
        plan.frames = {plan.window, *depth, Size(node.input(0).dim(1))};
        plan.frames_at = scratch.Reserve(plan.frames->floats() * sizeof(float));
      }
    } else {
      plan.window.width.input = plan.window.width.output = Size(y.count()) / panels_.columns;
    }
    if (packed_ == nullptr) plan.packed_at = scratch.Reserve(FloatWords() * sizeof(Word));
    if (!depthwise_) {
      plan.convolution.emplace(machine_, plan.window, panels_, input_, guard_ ? &*guard_ : nullptr,
                               preparing.threads());
      plan.work_at = scratch.Reserve(plan.convolution->scratch_words() * sizeof(Word));
    }
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const Workers workers = WorkersOf(call);
    auto* scratch = call.scratch().data<Word>();
    const Word* packed = packed_;
    if (packed == nullptr) {
      Pack(workers, call.input(1).data<const float>(), nullptr, scratch + plan.packed_at);
      packed = scratch + plan.packed_at;
    }
    const void* x = plan.images.Input(call);
    if (plan.frames) {
      plan.frames->Run(machine_, workers, static_cast<const float*>(x), scratch + plan.frames_at);
      x = scratch + plan.frames_at;
    }
    float* y = plan.images.Output(call);
    if (plan.convolution) {
      plan.convolution->Run(workers, x, packed, EpilogueOf(call), y, scratch + plan.work_at);
    } else {
      ConvolveDepthwise(machine_, workers, plan.window, panels_.groups,
                        static_cast<const float*>(x), packed, EpilogueOf(call), y);
    }
    plan.images.Finish(call);
  }

 private:
  size_t OutputCount() const { return panels_.groups * panels_.columns; }
  size_t FloatWords() const { return depthwise_ ? panels_.taps * panels_.groups : panels_.words(); }

  void DescribeWeights(const sdk::Node& node) {
    const sdk::Value weights = node.input(1);
    order_.transposed = IsTransposed(node);
    const size_t groups = Size(node.attributes().Int("group", 1));
    panels_ = {machine_, Size(weights.dim(order_.transposed ? 1 : 0)),
               Size(OutputChannels(node)) / groups};
    panels_.groups = groups;
    panels_.taps = Size(ElementCount(weights.dims().subspan(2)));
    if (weights.rank() == 5) {
      panels_.channels *= Size(weights.dim(2));
      panels_.taps /= Size(weights.dim(2));
    }
    order_.stride = order_.transposed ? panels_.channels * panels_.taps : panels_.columns;
    depthwise_ = node.op() == "Conv" && groups > 1 && panels_.channels == 1 && panels_.columns == 1;
  }

  void Pack(const Workers& workers, const float* weights, const float* scales, Word* packed) const {
    if (!depthwise_) {
      PackFloats(machine_, workers, panels_, weights, order_, scales, packed);
      return;
    }
    const size_t channels = panels_.groups;
    machine_.rows.transpose(weights, panels_.taps, channels, panels_.taps, packed, channels);
    for (size_t tap = 0; scales != nullptr && tap < panels_.taps; ++tap, packed += channels) {
      machine_.binary(Binary::kMul)(packed, scales, packed, channels);
    }
  }

  // What names the packed weights in the program's store.
  struct Key {
    std::vector<sdk::Value> sources;
    std::string tag;
  };

  Key KeyOf(const sdk::Node& node) const {
    return {{node.input(1)},
            std::string(machine_.isa.name) + (order_.transposed ? " nk " : " kn ") +
                std::to_string(static_cast<int>(panels_.operand)) + " " +
                std::to_string(panels_.groups)};
  }

  static void FoldSteps(const sdk::Node& group, Affine& affine, Key& key) {
    const std::span<const float> epsilons = group.attributes().Floats("epsilons");
    const sdk::Dims steps = group.attributes().Ints("steps");
    for (size_t i = 0, input = kFirstStepInput; i < steps.size(); ++i) {
      const auto step = static_cast<Step>(steps[i]);
      affine.Then(step, group, input, epsilons[i]);
      if (step != Step::kAdd) key.sources.push_back(group.input(input));
      if (step == Step::kMul) key.tag += " mul";
      if (step == Step::kBatchNorm) {
        key.sources.push_back(group.input(input + 3));
        key.tag += " norm " + Bits(epsilons[i]);
      }
      input += step == Step::kBatchNorm ? 4 : 1;
    }
  }

  bool HasWinogradShape(const sdk::Node& node) const {
    const auto ones = [&](const char* name) {
      return std::ranges::all_of(node.attributes().Ints(name), [](int64_t n) { return n == 1; });
    };
    return panels_.taps == 9 && panels_.groups == 1 && ones("strides") && ones("dilations");
  }

  // Whether bf16 would be faster. On layers with few channels, which are those with many pixels,
  // Winograd's method in f32 gains more.
  bool PrefersBf16(const sdk::Node& node) const {
    constexpr size_t kFewChannels = 128;
    const bool winograd = HasWinogradShape(node) && panels_.channels <= kFewChannels;
    return machine_.isa.bf16_dot && !depthwise_ && !winograd;
  }

  // The scales are moderate, but may still take extreme weights out of the range of f32.
  void CheckScaledWeights(std::span<const float> weights, std::span<const float> scales) const {
    const Range range = machine_.rows.range(weights.data(), weights.size());
    const double largest = std::max(-range.low, range.high);
    for (const float scale : scales) {
      const double scaled = largest * std::abs(static_cast<double>(scale));
      if (scaled > 0x1p127 || (scaled != 0 && scaled < 0x1p-100)) {
        sdk::Decline("its weights would overflow or underflow if they were scaled");
      }
    }
  }

  void StoreFloats(sdk::Creating& creating, const sdk::Node& node) {
    if (creating.fast_precision() && PrefersBf16(node)) panels_.operand = Operand::kBf16;
    Key key = KeyOf(node);
    key.tag += " " + Bits(node.attributes().Float("alpha", 1));
    Affine affine = AffineOf(node);
    const sdk::Value bias = node.input(2);
    FoldSteps(creating.node(), affine, key);
    if (!bias || bias.is_constant()) bias_.assign(affine.shift.begin(), affine.shift.end());

    const std::vector<float> scales(affine.scale.begin(), affine.scale.end());
    const bool scaled = std::ranges::any_of(scales, [](float scale) { return scale != 1; });
    const auto fill = [&](void* destination) {
      const std::span weights(node.input(1).Read<float>(), Size(node.input(1).count()));
      if (scaled) CheckScaledWeights(weights, scales);
      Pack(WorkersOf(creating), weights.data(), scaled ? scales.data() : nullptr,
           static_cast<Word*>(destination));
    };
    packed_ = creating.StoreWeight(key.sources, key.tag, FloatWords() * sizeof(Word), fill)
                  .data<const Word>();
    if (HasWinogradShape(node)) guard_ = WinogradGuard::ForWeights(machine_, panels_, packed_);
    creating.SkipInput(1);
  }

  void StoreIntegers(sdk::Creating& creating, const sdk::Node& node) {
    Affine zero_points(OutputCount());
    if (node.input(3)) zero_points.Then(Step::kAdd, node, 3);
    const std::vector<int32_t> points(zero_points.shift.begin(), zero_points.shift.end());
    const IntegerMatrix matrix{node.input(1).Read(), node.input(1).dtype() == TN_I8, order_,
                               points};
    panels_.operand = IntegerOperand(machine_, panels_, matrix);
    Key key = KeyOf(node);
    key.sources.push_back(node.input(3));
    Affine affine(OutputCount());
    FoldSteps(creating.node(), affine, key);
    bias_.assign(affine.shift.begin(), affine.shift.end());
    ones_.assign(OutputCount(), 1);
    const auto fill = [&](void* destination) {
      PackIntegers(WorkersOf(creating), panels_, matrix, static_cast<Word*>(destination));
    };
    packed_ =
        creating.StoreWeight(key.sources, key.tag, PackedIntegerWords(panels_) * sizeof(Word), fill)
            .data<const Word>();
    creating.SkipInput(1);
  }

  Epilogue EpilogueOf(const sdk::Call& call) const {
    Epilogue epilogue{.bias = bias_.empty() ? call.input(2).data<const float>() : bias_.data(),
                      .addend = call.input(kAddendInput).data<const float>(),
                      .activation = activation_};
    if (input_ == InputType::kF32) return epilogue;
    if (const sdk::Arg zero_point = call.input(2)) {
      epilogue.zero_point = static_cast<int32_t>(LoadInt(zero_point.dtype(), zero_point.data(), 0));
    }
    if (const sdk::Arg scale = call.input(kScaleInput)) {
      const bool single = scale.count() == 1;
      epilogue.scale = single ? *scale.data<const float>() : 1;
      epilogue.column_scales = single ? ones_.data() : scale.data<const float>();
    }
    return epilogue;
  }

  const Machine& machine_;
  Activation activation_;
  InputType input_ = InputType::kF32;
  Panels panels_;
  MatrixOrder order_;
  bool depthwise_ = false;
  std::optional<WinogradGuard> guard_;
  const Word* packed_ = nullptr;  // Null if the weights are not constant.
  std::vector<float> bias_;       // Empty if the bias is not constant.
  std::vector<float> ones_;
};

}  // namespace

int64_t OutputChannels(const sdk::Node& node) {
  return node.input(1).dim(IsTransposed(node) ? 0 : 1);
}

Affine AffineOf(const sdk::Node& product) {
  Affine affine(Size(OutputChannels(product)));
  if (IsInteger(product)) return affine;
  std::ranges::fill(affine.scale, product.attributes().Float("alpha", 1));
  const double beta = product.attributes().Float("beta", 1);
  if (const sdk::Value bias = product.input(2); bias && bias.is_constant() && beta != 0) {
    affine.Then(Step::kAdd, product, 2);
    for (double& shift : affine.shift) shift *= beta;
  }
  return affine;
}

const char* ObjectToProduct(const sdk::Node& node) {
  const bool floats = node.op() == "Conv" || node.op() == "MatMul" || node.op() == "Gemm";
  if (floats ? node.input(0).dtype() != TN_F32 : !IsInteger(node)) return "it is not tuned for";
  const sdk::Value weights = node.input(1);
  if (weights.count() <= 0) return "its weights are empty or have no fixed shape";
  if (IsConv(node) ? weights.rank() < 3 || weights.rank() > (floats ? 5 : 4)
                   : weights.rank() != 2) {
    return "its weights have a rank that is not tuned for";
  }
  if (node.op() == "Conv") return nullptr;
  if (!weights.is_constant()) return "its weights are not constant";
  if (node.attributes().Int("transA") != 0) return "its first input is transposed";
  if (!IsModerateScale(node.attributes().Float("alpha", 1))) {
    return "its alpha is too large or small to fold into the weights";
  }
  if (!IsConstantRow(node.input(floats ? 2 : 3), OutputChannels(node))) {
    return "its bias or its weights' zero point is not a constant row";
  }
  if (!floats && node.input(2) && node.input(2).count() != 1) {
    return "its input has more than one zero point";
  }
  return nullptr;
}

bool HasTunedIntegerProduct(const sdk::Node& node) {
  const auto bytes = [&](size_t i) {
    return Contains(DTypes(TN_U8, TN_I8), node.input(i).dtype());
  };
  const sdk::Value weights = node.input(3);
  return bytes(0) && bytes(3) && bytes(7) && weights.is_constant() && weights.count() > 0 &&
         weights.rank() == 2 && node.input(2).count() == 1 &&
         IsConstantRow(node.input(5), weights.dim(1));
}

void AddProductKernels(sdk::Registry& registry) {
  for (const char* op : {"Conv", "MatMul", "Gemm"}) {
    registry.Claim<ProductKernel>(op, kF32Only, nullptr, AcceptUnless<ObjectToProduct>);
  }
  for (const char* op : {"ConvInteger", "MatMulInteger"}) {
    registry.Claim<ProductKernel>(op, DTypes(TN_U8, TN_I8), nullptr, AcceptUnless<ObjectToProduct>);
  }
  registry.PrivateOp<ProductKernel>(kConvOp);
  registry.PrivateOp<ProductKernel>(kLinearOp);
}

}  // namespace tenon::cpu
