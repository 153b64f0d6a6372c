// DFT, STFT and the mel filters that follow them.

#include "plugins/cpu/compute/fourier.h"

#include <algorithm>
#include <cmath>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// The lines of a tensor whose last axis has a real part and perhaps an imaginary one. Line
// (outer, inner) starts at outer * outer_step + inner * inner_step. All are in floats.
struct Lines {
  size_t length = 0;
  size_t step = 0;
  size_t outer_step = 0;
  size_t inner_step = 0;
  bool is_complex = false;
};

Lines LinesAlong(const sdk::Value& value, size_t axis) {
  const auto [outer, length, inner] = sdk::SplitAt(value.dims(), Signed(axis));
  return {Size(length), Size(inner), Size(length * inner), Size(value.dim(-1)), value.dim(-1) == 2};
}

class FourierKernel {
 public:
  struct Plan {
    FourierTransform transform;
    Lines x;
    Lines y;
    size_t outer;
    size_t inner;
  };

  explicit FourierKernel(sdk::Creating& creating)
      : is_short_time_(creating.node().op() == "STFT"),
        inverse_(creating.attributes().Int("inverse") != 0),
        from_half_(inverse_ && creating.attributes().Int("onesided") != 0) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    Plan plan = is_short_time_ ? PlanFrames(preparing) : PlanLines(preparing);
    preparing.SetScratch(preparing.threads() * plan.transform.room() * sizeof(Complex));
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const size_t room = plan.transform.room();
    const float* window = is_short_time_ ? call.input(2).data<const float>() : nullptr;
    WorkersOf(call).Split(
        plan.outer * plan.inner, 16 * room, [&](size_t at, size_t end, size_t part) {
          for (; at < end; ++at) {
            const auto start = [&](const Lines& lines) {
              return at / plan.inner * lines.outer_step + at % plan.inner * lines.inner_step;
            };
            Transform(plan, call.input(0).data<const float>() + start(plan.x), window,
                      call.scratch().data<Complex>() + part * room,
                      call.output().data<float>() + start(plan.y));
          }
        });
  }

 private:
  static int64_t IntOr(const sdk::Value& value, int64_t otherwise) {
    return value ? value.ReadInts()[0] : otherwise;
  }

  Plan PlanLines(const sdk::Preparing& preparing) const {
    const sdk::Value x = preparing.input(0);
    const sdk::Value y = preparing.output();
    const size_t axis = sdk::NormalizeAxis(IntOr(preparing.input(2), -2), x.rank());
    const sdk::AxisSplit split = sdk::SplitAt(y.dims(), Signed(axis));
    return {
        FourierTransform(Size(inverse_ ? split.length : IntOr(preparing.input(1), x.dims()[axis]))),
        LinesAlong(x, axis), LinesAlong(y, axis), Size(split.outer), Size(split.inner / y.dim(-1))};
  }

  static Plan PlanFrames(const sdk::Preparing& preparing) {
    const sdk::Value x = preparing.input(0);
    const sdk::Value y = preparing.output();
    const sdk::Value window = preparing.input(2);
    const size_t length = Size(IntOr(preparing.input(3), window ? window.count() : x.dim(1)));
    Lines frames = LinesAlong(x, 1);
    frames.length = length;
    frames.inner_step *= Size(IntOr(preparing.input(1), 1));
    const size_t spectrum = 2 * Size(y.dim(2));
    return {FourierTransform(length),
            frames,
            {Size(y.dim(2)), 2, Size(y.dim(1)) * spectrum, spectrum, true},
            Size(y.dim(0)),
            Size(y.dim(1))};
  }

  // The inverse transform is the forward one between two conjugations.
  void Transform(const Plan& plan, const float* x, const float* window, Complex* line,
                 float* y) const {
    const size_t length = plan.transform.length();
    const size_t given = std::min(length, plan.x.length);
    const double sign = inverse_ ? -1 : 1;
    for (size_t i = 0; i < given; ++i) {
      const float* number = x + i * plan.x.step;
      line[i] = {number[0], plan.x.is_complex ? sign * double{number[1]} : 0};
      if (window != nullptr) line[i] *= double{window[i]};
    }
    std::fill(line + given, line + length, 0);
    for (size_t i = length / 2 + 1; from_half_ && i < length; ++i)
      line[i] = std::conj(line[length - i]);
    const Complex* result = plan.transform.Run(line);
    const double scale = inverse_ ? 1 / static_cast<double>(length) : 1;
    for (size_t i = 0; i < plan.y.length; ++i) {
      const Complex number = i < length ? result[i] * scale : 0;
      y[i * plan.y.step] = static_cast<float>(number.real());
      if (plan.y.is_complex) y[i * plan.y.step + 1] = static_cast<float>(sign * number.imag());
    }
  }

  bool is_short_time_;
  bool inverse_;
  bool from_half_;  // The input is the first half of a real signal's spectrum.
};

// One triangle in each column, whose corners are whole frequency bins.
void MelWeightMatrix(const sdk::Call& call) {
  const auto number = [&](size_t i) {
    return LoadDouble(call.input(i).dtype(), call.input(i).data(), 0);
  };
  if (number(2) <= 0) sdk::Invalid("sample_rate must be positive");
  const sdk::Arg y = call.output();
  const int64_t mels = y.dim(1);
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double low = mel(number(3));
  const double step = (mel(number(4)) - low) / static_cast<double>(mels + 2);
  const auto corner = [&](int64_t i) {
    const double hertz = 700 * (std::pow(10, (low + step * static_cast<double>(i)) / 2595) - 1);
    return std::floor((number(1) + 1) * hertz / number(2));
  };
  const auto row_at = [&](double bin) {
    return static_cast<int64_t>(std::fmin(std::fmax(bin, 0), static_cast<double>(y.dim(0))));
  };
  std::fill_n(y.data<float>(), y.count(), 0.0F);
  double start = corner(0);
  double peak = corner(1);
  for (int64_t i = 0; i < mels; ++i) {
    const double end = corner(i + 2);
    for (int64_t row = row_at(std::fmin(start + 1, peak)), stop = row_at(std::fmax(end, peak + 1));
         row < stop; ++row) {
      const double distance = static_cast<double>(row) - peak;
      const double share = distance == 0 ? 1 : 1 - distance / ((distance < 0 ? start : end) - peak);
      y.data<float>()[row * mels + i] = static_cast<float>(std::fmax(share, 0));
    }
    start = std::exchange(peak, end);
  }
}

}  // namespace

void AddFourierKernels(sdk::Registry& registry) {
  for (const char* op : {"DFT", "STFT"}) registry.Claim<FourierKernel>(op, kF32Only);
  registry.Claim("MelWeightMatrix", kF32Only, MelWeightMatrix);
}

}  // namespace tenon::cpu
