// Quantised convolutions, and quantised products with a constant matrix.

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "plugins/cpu/integer/convolution.h"
#include "plugins/cpu/integer/depthwise.h"
#include "plugins/cpu/integer/winograd.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/cpu/kernels/quantized/quantized.h"

namespace tenon::cpu {
namespace {

bool IsConv(const sdk::Node& node) { return RealOp(node) == "Conv"; }
bool IsTransposed(const sdk::Node& node) {
  return IsConv(node) || node.attributes().Int("transB") != 0;
}

bool IsThreeByThree(const sdk::Node& node) {
  const auto ones = [&](const char* name) {
    return std::ranges::all_of(node.attributes().Ints(name), [](int64_t n) { return n == 1; });
  };
  const sdk::Value weights = node.input(1);
  return weights.dim(2) == 3 && weights.dim(3) == 3 && ones("strides") && ones("dilations");
}

// A node's weights as bytes, with a zero point for each output channel.
class Weights {
 public:
  Weights(const sdk::Node& node, const Panels& panels) : depth_(panels.channels * panels.taps) {
    const sdk::Value weights = node.input(1);
    const sdk::Quantization quantization = node.input_quantization(1);
    for (size_t i = 0; i < panels.groups * panels.columns; ++i)
      zero_points_.push_back(quantization.zero_point(static_cast<int64_t>(i)));
    const bool transposed = IsTransposed(node);
    matrix_ = {weights.Read(),
               weights.dtype() != TN_U8,
               {transposed, transposed ? depth_ : panels.columns},
               zero_points_};
    if (Contains(kBytes, weights.dtype())) return;
    for (int64_t i = 0, count = weights.count(); i < count; ++i)
      unpacked_.push_back(static_cast<int8_t>(LoadInt(weights.dtype(), matrix_.data, i)));
    matrix_.data = unpacked_.data();
  }
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;
  ~Weights() = default;

  const IntegerMatrix& matrix() const { return matrix_; }
  // Less its zero point. `index` counts channels and taps.
  int32_t At(size_t column, size_t index) const {
    const MatrixOrder& order = matrix_.order;
    return matrix_.At(order.transposed ? column * order.stride + index
                                       : index * order.stride + column) -
           zero_points_[column];
  }
  // The sum of a column's positive weights, and the magnitude of that of its negative ones.
  std::pair<int64_t, int64_t> Totals(size_t column) const {
    int64_t sum = 0;
    int64_t magnitudes = 0;
    for (size_t i = 0; i < depth_; ++i) {
      const int32_t weight = At(column, i);
      sum += weight;
      magnitudes += std::abs(weight);
    }
    return {(magnitudes + sum) / 2, (magnitudes - sum) / 2};
  }

 private:
  size_t depth_;
  std::vector<int32_t> zero_points_;
  std::vector<int8_t> unpacked_;
  IntegerMatrix matrix_;
};

class QuantizedProductKernel {
 public:
  struct Plan {
    std::variant<std::monostate, ByteDepthwise, IntegerConvolution, IntegerWinograd> method;
    ImageAdapter images;
    size_t work_at = 0;
  };

  static void Accept(const sdk::Node& node) {
    const sdk::Value weights = node.input(1);
    if (!node.input_quantization(0)) sdk::Decline("its input is floats");
    if (!weights.is_constant() || weights.count() == 0)
      sdk::Decline("its weights are empty or not constant");
    if (IsConv(node) ? weights.rank() > 4 : weights.rank() != 2)
      sdk::Decline("its weights have a rank that is not tuned for");
    if (node.attributes().Int("transA") != 0) sdk::Decline("its first input is transposed");
    const sdk::Value bias = node.input(2);
    if (bias && !(bias.is_constant() && bias.count() == bias.dim(-1) &&
                  bias.count() == weights.dim(IsTransposed(node) ? 0 : 1))) {
      sdk::Decline("its bias is not a constant row");
    }
  }

  explicit QuantizedProductKernel(sdk::Creating& creating) : machine_(MachineOf(creating)) {
    const sdk::Node node = PrincipalOf(creating.node());
    const sdk::Value stored = node.input(1);
    const size_t groups = Size(node.attributes().Int("group", 1));
    const int64_t column_axis = IsTransposed(node) ? 0 : 1;
    panels_ = {machine_, Size(stored.dim(1 - column_axis)), Size(stored.dim(column_axis)) / groups};
    panels_.groups = groups;
    panels_.taps = Size(ElementCount(stored.dims().subspan(2)));
    input_ = InputFormat(node);
    gives_floats_ = !node.output_quantization();
    if (!gives_floats_) output_ = OutputFormat(node);
    depthwise_ = groups > 1 && panels_.channels == 1 && panels_.columns == 1 && !gives_floats_ &&
                 panels_.taps <= ByteDepthwise::kMostTaps;
    winograd_ =
        IsThreeByThree(node) && !gives_floats_ && IntegerWinograd::SuitsWeights(machine_, panels_);

    const Weights weights(node, panels_);
    ReadScalesAndBias(node);
    BoundSums(weights);
    depthwise_ ? StoreDepthwise(creating, node, weights) : StorePanels(creating, node, weights);
    creating.SkipInput(1);
    creating.SkipInput(2);
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    const sdk::Node node = PrincipalOf(preparing.node());
    const size_t threads = preparing.threads();
    StateOutputBytes(preparing);
    ScratchPlan scratch;
    Window window;
    Plan plan;
    if (IsConv(node)) {
      window = WindowOf(node, node.input(1));
      plan.images = {preparing.node(), scratch};
    } else {
      window.width.input = window.width.output = Size(node.output().count()) / panels_.columns;
    }
    size_t words = 0;
    if (depthwise_) {
      words = plan.method.emplace<ByteDepthwise>(machine_, window, panels_.groups, input_, threads)
                  .scratch_words();
    } else if (const auto* routines =
                   winograd_ ? IntegerWinograd::Choose(machine_, window, panels_, largest_sum_)
                             : nullptr) {
      words = plan.method
                  .emplace<IntegerWinograd>(machine_, *routines, window, panels_, input_, threads)
                  .scratch_words();
    } else {
      words = plan.method
                  .emplace<IntegerConvolution>(machine_, window, panels_, input_, gives_floats_,
                                               threads)
                  .scratch_words();
    }
    plan.work_at = scratch.Reserve(words * sizeof(Word));
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const Workers workers = WorkersOf(call);
    const auto* x = static_cast<const uint8_t*>(plan.images.Input(call));
    auto* y = plan.images.Output<uint8_t>(call);
    Word* scratch = call.scratch().data<Word>() + plan.work_at;
    const Requantization requantization{offsets_.data(), factors_.data(), shifts_.data(), output_};
    if (const auto* depthwise = std::get_if<ByteDepthwise>(&plan.method)) {
      depthwise->Run(workers, x, packed_.data<const float>(), requantization, y, scratch);
    } else if (const auto* winograd = std::get_if<IntegerWinograd>(&plan.method)) {
      winograd->Run(workers, x, packed_.data<const Word>(), requantization, y, scratch);
    } else {
      std::get<IntegerConvolution>(plan.method)
          .Run(workers, x, packed_.data<const Word>(), requantization, y, scratch);
    }
    plan.images.Finish(call);
  }

 private:
  size_t Columns() const { return panels_.groups * panels_.columns; }

  void ReadScalesAndBias(const sdk::Node& node) {
    const double x_scale = node.input_quantization(0).scale();
    const double y_scale = gives_floats_ ? 1 : node.output_quantization().scale();
    const sdk::Value bias = node.input(2);
    const std::vector<double> biases = bias ? bias.ReadDoubles() : std::vector<double>(Columns());
    offsets_.resize(Columns() + 4 * kMaxLanes);
    factors_.resize(offsets_.size());
    shifts_.resize(offsets_.size());
    for (size_t i = 0; i < Columns(); ++i) {
      const double w_scale = node.input_quantization(1).scale(static_cast<int64_t>(i));
      factors_[i] = ToFactor(x_scale * w_scale / y_scale);
      if (node.input_quantization(2)) {
        offsets_[i] = static_cast<int32_t>(biases[i]);
      } else {
        shifts_[i] = ToFactor(biases[i] / y_scale);
      }
    }
  }

  // Sums may wrap around on the way, but the whole of each must fit.
  void BoundSums(const Weights& weights) {
    constexpr int64_t kLargestByte = 255;
    for (size_t column = 0; column < Columns(); ++column) {
      const auto [positive, negative] = weights.Totals(column);
      largest_sum_ = std::max(largest_sum_, kLargestByte * std::max(positive, negative));
      const int64_t room =
          std::numeric_limits<int32_t>::max() - kLargestByte * (positive + negative);
      if (room < 0) sdk::Decline("its sums could overflow 32 bits");
      // Quantisers give a channel with next to no weights a bias that all but fills 32 bits.
      if (std::abs(int64_t{offsets_[column]}) > room)
        shifts_[column] = ToFactor(double{factors_[column]} * std::exchange(offsets_[column], 0));
    }
  }

  template <typename Fill>
  void Store(sdk::Creating& creating, const sdk::Node& node, const std::string& form, size_t words,
             const Fill& fill) {
    const std::string tag = std::string(machine_.isa.name) + " quantised " + form +
                            (IsTransposed(node) ? " nk " : " kn ") + std::to_string(panels_.groups);
    packed_ = creating.StoreWeight({node.input(1), node.input_quantization(1).zero_points()}, tag,
                                   words * sizeof(Word), fill);
  }

  void StoreDepthwise(sdk::Creating& creating, const sdk::Node& node, const Weights& weights) {
    const size_t stride = ByteDepthwise::PaddedChannels(Columns());
    Store(creating, node, "depthwise", panels_.taps * stride, [&](void* destination) {
      auto* to = static_cast<float*>(destination);
      for (size_t tap = 0; tap < panels_.taps; ++tap) {
        for (size_t i = 0; i < stride; ++i)
          *to++ = i < Columns() ? static_cast<float>(weights.At(i, tap)) : 0;
      }
    });
    for (size_t i = 0; i < Columns(); ++i)
      shifts_[i] += ToFactor(double{factors_[i]} * offsets_[i]);
  }

  void StorePanels(sdk::Creating& creating, const sdk::Node& node, const Weights& weights) {
    panels_.operand =
        winograd_ ? Operand::kI16 : IntegerOperand(machine_, panels_, weights.matrix());
    Store(creating, node, std::to_string(static_cast<int>(panels_.operand)),
          PackedIntegerWords(panels_), [&](void* destination) {
            PackIntegers(WorkersOf(creating), panels_, weights.matrix(),
                         static_cast<Word*>(destination));
          });
    // Takes off what the input's zero point adds to each sum.
    const auto zero_point = static_cast<uint32_t>(
        input_.zero_point +
        ByteBias(machine_, panels_.operand, input_.is_signed ? InputType::kI8 : InputType::kU8));
    const uint32_t* sums = packed_.data<const uint32_t>() + panels_.words();
    for (size_t i = 0; i < Columns(); ++i)
      offsets_[i] = static_cast<int32_t>(static_cast<uint32_t>(offsets_[i]) - zero_point * sums[i]);
  }

  const Machine& machine_;
  Panels panels_;
  ByteFormat input_;
  ByteFormat output_;
  bool gives_floats_ = false;
  bool depthwise_ = false;
  bool winograd_ = false;    // For the shapes where it pays.
  int64_t largest_sum_ = 0;  // Of unsigned bytes times the weights.
  sdk::Arg packed_;
  // See Requantization.
  std::vector<int32_t> offsets_;
  std::vector<float> factors_;
  std::vector<float> shifts_;
};

}  // namespace

void AddQuantizedProductKernels(sdk::Registry& registry) {
  for (const char* op : {"tenon.QuantizedConv", "tenon.QuantizedGemm", "tenon.QuantizedMatMul"}) {
    tn_claim& claim = registry.Claim<QuantizedProductKernel>(op, kBytes | kF32Only);
    claim.flags = TN_CLAIM_PER_CHANNEL;
    claim.weight_dtypes = kBytes | kTinyInts;
  }
  registry.PrivateOp<QuantizedProductKernel>(kByteConvOp);
}

}  // namespace tenon::cpu
