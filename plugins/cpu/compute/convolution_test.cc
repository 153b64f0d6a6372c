#include "plugins/cpu/compute/convolution.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <vector>

namespace tenon::cpu {
namespace {

// Runs the parts backwards, which shows any that leans on an earlier one.
Workers BackwardWorkers(size_t count) {
  const Workers::Loop loop = [](void* /*pool*/, uint64_t parts, Workers::Task task, void* user) {
    while (parts-- > 0) task(user, parts, 0);
  };
  return {count, loop, nullptr};
}

Axis MakeAxis(size_t input, size_t kernel, size_t stride, size_t dilation, size_t before,
              size_t after) {
  const size_t reach = (kernel - 1) * dilation + 1;
  input = std::max(input, reach);
  return {input, (input + before + after - reach) / stride + 1, kernel, stride, dilation, before,
          after};
}

class ConvolutionTest : public testing::TestWithParam<Isa> {
 protected:
  size_t Pick(size_t low, size_t high) { return low + random_() % (high - low + 1); }

  void Shape(const Window& window, size_t groups, size_t channels, size_t columns) {
    window_ = window;
    panels_ = {machine_, channels, columns};
    panels_.groups = groups;
    panels_.taps = window.height.kernel * window.width.kernel;
    x_ = Numbers(window.input_pixels() * groups * channels);
    w_ = Numbers(groups * columns * channels * panels_.taps);
  }

  void RandomShape() {
    const auto axis = [&] {
      const size_t padding = Pick(0, 1) * 2;
      return MakeAxis(Pick(1, 7), Pick(1, 3), Pick(1, 3), Pick(1, 2), Pick(0, padding),
                      Pick(0, padding));
    };
    const Window window{Pick(1, 2), axis(), axis()};
    const size_t groups = Pick(1, 3);
    const size_t channels = Pick(1, 12);
    Shape(window, groups, channels, Pick(1, 140 / groups));
  }

  // Multiples of 1/64 in [-2, 2), which bf16 holds exactly.
  std::vector<float> Numbers(size_t count) {
    std::vector<float> numbers(count);
    for (float& number : numbers) number = static_cast<float>(Pick(0, 255)) / 64 - 2;
    return numbers;
  }

  // The definition of one output.
  double Expected(size_t index) const {
    const size_t outputs = panels_.groups * panels_.columns;
    const size_t column = index % outputs;
    const size_t pixel = index / outputs;
    const Axis& height = window_.height;
    const Axis& width = window_.width;
    double sum = 0;
    for (size_t tap = 0; tap < panels_.taps; ++tap) {
      const size_t y = pixel / width.output % height.output * height.stride +
                       tap / width.kernel * height.dilation - height.pad_before;
      const size_t x = pixel % width.output * width.stride + tap % width.kernel * width.dilation -
                       width.pad_before;
      if (y >= height.input || x >= width.input) continue;
      const size_t at = (pixel / width.output / height.output * height.input + y) * width.input + x;
      const float* input = &x_[(at * panels_.groups + column / panels_.columns) * panels_.channels];
      const float* weight = &w_[column * panels_.channels * panels_.taps + tap];
      for (size_t c = 0; c < panels_.channels; ++c)
        sum += double{input[c]} * weight[c * panels_.taps];
    }
    return sum;
  }

  size_t OutputCount() const { return window_.output_pixels() * panels_.groups * panels_.columns; }
  MatrixOrder Order() const { return {true, panels_.channels * panels_.taps}; }

  void Convolve(InputType type, const void* x, const std::vector<Word>& packed,
                const Epilogue& epilogue, std::vector<float>& y) {
    const size_t threads = Pick(1, 3);
    const auto guard = WinogradGuard::ForWeights(machine_, panels_, packed.data());
    const Convolution convolution(machine_, window_, panels_, type, guard ? &*guard : nullptr,
                                  threads);
    std::vector<Word> scratch(convolution.scratch_words(), std::nanf(""));
    convolution.Run(BackwardWorkers(threads), x, packed.data(), epilogue, y.data(), scratch.data());
  }

  // With a bias, an addend in place and an activation. Checks every `step`th output.
  void CheckFloats(Activation activation, size_t step = 1) {
    std::vector<Word> packed(panels_.words());
    PackFloats(machine_, BackwardWorkers(2), panels_, w_.data(), Order(), nullptr, packed.data());
    const std::vector<float> bias = Numbers(panels_.groups * panels_.columns);
    const std::vector<float> addend = Numbers(OutputCount());
    std::vector<float> y = addend;
    Convolve(InputType::kF32, x_.data(), packed, {bias.data(), y.data(), activation}, y);
    const double tolerance = 2e-5 * std::sqrt(panels_.taps * panels_.channels);
    for (size_t i = 0; i < y.size(); i += step) {
      double expected = Expected(i) + bias[i % bias.size()] + addend[i];
      if (expected < 0) expected = activation.kind == Unary::kClamp ? 0 : -expected;
      if (std::isnan(expected)) {
        ASSERT_TRUE(std::isnan(y[i])) << i;
      } else {
        ASSERT_NEAR(y[i], expected, tolerance) << i;
      }
    }
  }

  // Whether Winograd's method takes the input, rather than leave all of it to the direct one.
  bool WinogradRuns() {
    std::vector<Word> packed(panels_.words());
    PackFloats(machine_, {}, panels_, w_.data(), Order(), nullptr, packed.data());
    const auto guard = WinogradGuard::ForWeights(machine_, panels_, packed.data());
    if (!guard || !Winograd::Pays(window_, panels_)) return false;
    const Winograd winograd(machine_, window_, panels_, *guard, 1);
    std::vector<float> scratch(winograd.scratch_words());
    std::vector<float> y(OutputCount());
    return winograd.Run({}, x_.data(), packed.data(), {}, y.data(), scratch.data());
  }

  static constexpr Activation kRelu{Unary::kClamp, 0, kInfinity};
  static constexpr Activation kAbs{Unary::kAbs};

  Machine machine_{GetParam()};
  std::mt19937 random_{1};
  Window window_;
  Panels panels_;
  std::vector<float> x_;
  std::vector<float> w_;
};

TEST_P(ConvolutionTest, RandomGeometries) {
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    RandomShape();
    if (machine_.isa.bf16_dot && round % 3 == 0) panels_.operand = Operand::kBf16;
    CheckFloats(round % 2 == 0 ? kRelu : kAbs);
  }
}

TEST_P(ConvolutionTest, SumsThatAreCutIntoSlices) {
  machine_.l2_bytes = size_t{64} << 10U;
  for (const size_t channels : {5, 70, 1100}) {
    Shape({1, MakeAxis(9, 2, 1, 1, 0, 0), MakeAxis(36, 3, 1, 2, 1, 0)}, 1, channels, 70);
    CheckFloats(kAbs, 37);
  }
}

TEST_P(ConvolutionTest, WinogradByTilesAndByPanels) {
  for (const size_t cache : {size_t{256} << 10U, size_t{2} << 20U}) {
    machine_.l2_bytes = cache;
    for (const size_t size : {11, 23}) {
      Shape({2, MakeAxis(size, 3, 1, 1, 1, 1), MakeAxis(size - 2, 3, 1, 1, 0, 2)}, 1, 96, 80);
      ASSERT_TRUE(WinogradRuns());
      CheckFloats(size == 11 ? kRelu : kAbs, 29);
    }
  }
}

TEST_P(ConvolutionTest, WinogradLeavesOnlyUnsafeTilesToTheDirectMethod) {
  for (const size_t size : {11, 23}) {
    Shape({2, MakeAxis(size, 3, 1, 1, 1, 1), MakeAxis(size - 2, 3, 1, 1, 0, 2)}, 1, 32, 80);
    // Beside a pixel of zeros any other is too strong. The last is in a tile that is cut off.
    const size_t pixels = window_.input_pixels();
    for (const size_t pixel : {size_t{0}, pixels / 3, pixels * 3 / 4, pixels - 1}) {
      if (size > 11 || pixel != pixels / 3) std::fill_n(&x_[pixel * 32], 32, 0.0F);
    }
    ASSERT_TRUE(WinogradRuns());
    CheckFloats(size == 11 ? kRelu : kAbs, 7);
    for (size_t pixel = 0; pixel < pixels; pixel += 2) x_[pixel * 32] = 1e6;
    EXPECT_FALSE(WinogradRuns());
  }
}

TEST_P(ConvolutionTest, WinogradTakesRectifiedImagesOfAnyScale) {
  Shape({3, MakeAxis(14, 3, 1, 1, 1, 1), MakeAxis(14, 3, 1, 1, 1, 1)}, 1, 64, 64);
  for (size_t i = 0; i < x_.size(); ++i) {
    const size_t image = i / (x_.size() / 3);
    x_[i] = std::max(x_[i] - 1, 0.0F) * std::pow(1e8F, static_cast<float>(image) - 1);
  }
  std::fill_n(w_.begin(), 64 * 9, 0.0F);  // A filter that training has killed.
  EXPECT_TRUE(WinogradRuns());
}

TEST_P(ConvolutionTest, NanReachesOnlyTheOutputsThatDependOnIt) {
  Shape({1, MakeAxis(12, 3, 1, 1, 1, 1), MakeAxis(12, 3, 1, 1, 1, 1)}, 1, 32, 32);
  ASSERT_TRUE(Winograd::Pays(window_, panels_));
  x_[x_.size() / 2 + 200] = std::nanf("");
  CheckFloats(kRelu, 7);
}

TEST_P(ConvolutionTest, IntegersAreExact) {
  // Turns numbers into bytes, and leaves the bytes' values less the zero point in their place.
  const auto quantize = [](std::vector<float>& numbers, bool is_signed, int32_t zero_point) {
    std::vector<uint8_t> bytes;
    for (float& number : numbers) {
      const int32_t value = static_cast<int32_t>(number * 64) + (is_signed ? 0 : 128);
      bytes.push_back(static_cast<uint8_t>(value));
      number = static_cast<float>(value - zero_point);
    }
    return bytes;
  };
  for (int round = 0; round < 48; ++round) {
    SCOPED_TRACE(round);
    RandomShape();
    const bool signed_x = round % 2 == 0;
    const bool signed_w = round % 4 < 2;
    const int32_t x_zero = static_cast<int32_t>(Pick(0, 255)) - (signed_x ? 128 : 0);
    const int32_t w_zero = (signed_w ? 0 : 128) + (round % 3 == 0 ? 9 : 0);
    const std::vector<uint8_t> x = quantize(x_, signed_x, x_zero);
    const std::vector<uint8_t> w = quantize(w_, signed_w, w_zero);
    const std::vector<int32_t> zero_points(panels_.groups * panels_.columns, w_zero);
    const IntegerMatrix matrix{w.data(), signed_w, Order(), zero_points};
    panels_.operand = IntegerOperand(machine_, panels_, matrix);
    std::vector<Word> packed(PackedIntegerWords(panels_));
    PackIntegers(BackwardWorkers(2), panels_, matrix, packed.data());
    std::vector<float> y(OutputCount());
    Convolve(signed_x ? InputType::kI8 : InputType::kU8, x.data(), packed, {.zero_point = x_zero},
             y);
    for (size_t i = 0; i < y.size(); ++i) ASSERT_EQ(std::bit_cast<int32_t>(y[i]), Expected(i)) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvolutionTest, testing::ValuesIn(SupportedIsas()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace tenon::cpu
