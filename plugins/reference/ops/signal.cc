// Fourier transforms, their windows, and the mel filter bank.
#include <cmath>
#include <complex>
#include <numbers>

#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"

namespace tenon::reference {
namespace {

using Signal = Vector<std::complex<double>>;

constexpr double kTurn = 2 * std::numbers::pi;

// The powers of the n-th root of unity, clockwise for the forward transform.
Signal Roots(int64_t n, bool inverse) {
  Signal roots(n);
  for (int64_t k = 0; k < n; ++k) {
    const double turns = static_cast<double>(k) / static_cast<double>(n);
    roots[k] = std::polar(1.0, (inverse ? kTurn : -kTurn) * turns);
  }
  return roots;
}

// The defining sum, after splitting into even and odd samples for as long as the length allows.
// The number of roots is a multiple of the length.
Signal Transform(const Signal& x, const Signal& roots, Pacer& pacer) {
  const size_t n = x.size();
  Signal y(n);
  if (n % 2 != 0 || n == 0) {
    for (size_t k = 0; k < n; ++k) {
      pacer.Count(std::ssize(x));
      for (size_t i = 0; i < n; ++i) y[k] += x[i] * roots[k * i % n * (roots.size() / n)];
    }
    return y;
  }
  const Ints every_other = Progression(static_cast<int64_t>(n / 2), 2);
  const Signal even = Transform(Pick(x, every_other), roots, pacer);
  const Signal odd = Transform(Pick(x, every_other, 1), roots, pacer);
  for (size_t k = 0; k < n; ++k) {
    y[k] = even[k % (n / 2)] + odd[k % (n / 2)] * roots[k * (roots.size() / n)];
  }
  return y;
}

// The last axis has the real part and perhaps the imaginary one.
Dims SignalDims(Arg arg) { return arg.dims().first(arg.rank() - 1); }

Signal ReadSignal(Arg from) {
  const Floats parts = ReadFloats(from);
  Signal signal(ElementCount(SignalDims(from)));
  for (size_t i = 0; i < signal.size(); ++i) {
    signal[i] = from.dim(-1) == 1 ? parts[i] : std::complex(parts[2 * i], parts[2 * i + 1]);
  }
  return signal;
}

void WriteSignal(Arg to, const Signal& signal) {
  Floats parts;
  for (const std::complex<double>& value : signal) {
    parts.push_back(value.real());
    if (to.dim(-1) == 2) parts.push_back(value.imag());
  }
  Write(to, parts);
}

void Dft(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const int64_t axis = Axis(IntOr(call.input(2), -2), x.rank());
  const bool inverse = call.attributes().Int("inverse") != 0;
  const bool from_half = inverse && call.attributes().Int("onesided") != 0;
  const int64_t n = inverse ? y.dim(axis) : IntOr(call.input(1), x.dim(axis));
  const Signal roots = Roots(n, inverse);
  const Signal signal = ReadSignal(x);
  const Groups sources(SignalDims(x), {axis});
  const Groups targets(SignalDims(y), {axis});
  Signal result(targets.count() * targets.size());
  Pacer pacer(call);
  for (int64_t i = 0; i < sources.count(); ++i) {
    Signal line = sources.Get(signal, i);
    line.resize(n);
    for (int64_t k = n / 2 + 1; from_half && k < n; ++k) line[k] = std::conj(line[n - k]);
    line = Transform(line, roots, pacer);
    for (std::complex<double>& value : line) value /= inverse ? static_cast<double>(n) : 1;
    line.resize(targets.size());
    targets.Set(result, i, line);
  }
  WriteSignal(y, result);
}

void Stft(const Call& call) {
  const Arg y = call.output();
  const int64_t samples = call.input(0).dim(1);
  const int64_t step = IntOr(call.input(1), 1);
  const Floats window = ReadFloats(call.input(2));
  const int64_t n = IntOr(call.input(3), call.input(2) ? std::ssize(window) : samples);
  const Signal roots = Roots(n, false);
  const Signal signal = ReadSignal(call.input(0));
  Signal result;
  Pacer pacer(call);
  for (int64_t i = 0; i < CountBefore(y, 2); ++i) {
    Signal frame = Pick(signal, Progression(n), i / y.dim(1) * samples + i % y.dim(1) * step);
    for (size_t k = 0; k < window.size(); ++k) frame[k] *= window[k];
    frame = Transform(frame, roots, pacer);
    frame.resize(y.dim(2));
    result.insert(result.end(), frame.begin(), frame.end());
  }
  WriteSignal(y, result);
}

void CosineWindow(const Call& call, double a0, double a1, double a2) {
  Floats window(call.output().count());
  const double period =
      static_cast<double>(window.size()) - (call.attributes().Int("periodic") != 0 ? 0 : 1);
  for (size_t i = 0; i < window.size(); ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    window[i] = a0 + a2 * std::cos(2 * angle) - a1 * std::cos(angle);
  }
  Write(call.output(), window);
}
void HannWindow(const Call& call) { CosineWindow(call, 0.5, 0.5, 0); }
void HammingWindow(const Call& call) { CosineWindow(call, 25.0 / 46, 21.0 / 46, 0); }
void BlackmanWindow(const Call& call) { CosineWindow(call, 0.42, 0.5, 0.08); }

// One triangle for each mel bin, whose corners are whole frequency bins.
void MelWeightMatrix(const Call& call) {
  const Arg y = call.output();
  const int64_t mels = y.dim(1);
  const double sample_rate = FloatOr(call.input(2), 0);
  if (sample_rate <= 0) Invalid("sample_rate must be positive");
  const auto mel = [](Arg hertz) { return 2595 * std::log10(1 + FloatOr(hertz, 0) / 700); };
  const double low = mel(call.input(3));
  const double step = (mel(call.input(4)) - low) / static_cast<double>(mels + 2);
  Floats corners(mels + 2);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double hertz = 700 * (std::pow(10, (low + step * static_cast<double>(i)) / 2595) - 1);
    corners[i] = std::floor((FloatOr(call.input(1), 0) + 1) * hertz / sample_rate);
  }
  Floats weights(y.count());
  for (int64_t row = 0; row < y.dim(0); ++row) {
    const auto bin = static_cast<double>(row);
    for (int64_t i = 0; i < mels; ++i) {
      const double peak = corners[i + 1];
      const double reach = bin < peak ? peak - corners[i] : corners[i + 2] - peak;
      const double distance = std::fabs(bin - peak);
      weights[row * mels + i] = bin == peak ? 1 : (distance < reach ? 1 - distance / reach : 0);
    }
  }
  Write(y, weights);
}

constexpr Kernel kKernels[] = {
    {"BlackmanWindow", kNumbers, BlackmanWindow},   {"DFT", kFloats, Dft},
    {"HammingWindow", kNumbers, HammingWindow},     {"HannWindow", kNumbers, HannWindow},
    {"MelWeightMatrix", kNumbers, MelWeightMatrix}, {"STFT", kFloats, Stft},
};

}  // namespace

Family SignalKernels() { return kKernels; }

}  // namespace tenon::reference
