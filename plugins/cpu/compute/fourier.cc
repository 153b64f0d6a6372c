#include "plugins/cpu/compute/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <utility>

namespace tenon::cpu {
namespace {

constexpr std::array<size_t, 5> kRadices = {4, 2, 3, 5, 7};

bool IsSmooth(size_t length) {
  for (const size_t radix : kRadices) {
    while (length > 1 && length % radix == 0) length /= radix;
  }
  return length <= 1;
}

// The standard library's product spends most of its time on infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex Turned(size_t parts, size_t of) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(parts) / static_cast<double>(of));
}

// One pass of Stockham's method: `done` interleaved transforms become `done` * kRadix shorter ones.
template <size_t kRadix>
void Pass(const Complex* roots, size_t length, size_t done, const Complex* x, Complex* y) {
  const size_t gap = length / kRadix;
  for (size_t start = 0; start < gap; start += done) {
    for (size_t i = 0; i < done; ++i) {
      std::array<Complex, kRadix> in;
      std::array<Complex, kRadix> out;
      for (size_t j = 0; j < kRadix; ++j) in[j] = x[start + i + j * gap];
      if constexpr (kRadix == 2) {
        out = {in[0] + in[1], in[0] - in[1]};
      } else if constexpr (kRadix == 4) {
        const Complex odd(in[1].imag() - in[3].imag(), in[3].real() - in[1].real());
        out = {in[0] + in[2] + (in[1] + in[3]), in[0] - in[2] + odd,
               in[0] + in[2] - (in[1] + in[3]), in[0] - in[2] - odd};
      } else {
        out.fill(in[0]);
        for (size_t j = 1; j < kRadix; ++j) {
          out[0] += in[j];
          for (size_t k = 1; k < kRadix; ++k) out[k] += Times(in[j], roots[j * k % kRadix * gap]);
        }
      }
      Complex* to = y + start * kRadix + i;
      to[0] = out[0];
      for (size_t k = 1; k < kRadix; ++k) to[k * done] = Times(out[k], roots[start * k]);
    }
  }
}

}  // namespace

FourierTransform::FourierTransform(size_t length)
    : length_(length), roots_(IsSmooth(length) ? length : std::bit_ceil(2 * length - 1)) {
  const size_t size = roots_.size();
  for (size_t i = 0; i < size; ++i) roots_[i] = Turned(i, size);
  if (size == length) return;
  std::vector<Complex> line(room());
  for (size_t i = 0, square = 0; i < length; square = (square + 2 * i++ + 1) % (2 * length)) {
    chirp_.push_back(Turned(square, 2 * length));
    line[i] = line[(size - i) % size] = std::conj(chirp_[i]) / static_cast<double>(size);
  }
  const Complex* spectrum = RunSmooth(line.data(), line.data() + size);
  chirp_spectrum_.assign(spectrum, spectrum + size);
}

Complex* FourierTransform::RunSmooth(Complex* from, Complex* spare) const {
  static constexpr std::array kPasses = {Pass<4>, Pass<2>, Pass<3>, Pass<5>, Pass<7>};
  size_t done = 1;
  for (size_t i = 0; i < kRadices.size(); ++i) {
    for (; done < roots_.size() && roots_.size() / done % kRadices[i] == 0; done *= kRadices[i]) {
      kPasses[i](roots_.data(), roots_.size(), done, from, spare);
      std::swap(from, spare);
    }
  }
  return from;
}

const Complex* FourierTransform::Run(Complex* line) const {
  const size_t size = roots_.size();
  if (chirp_.empty()) return RunSmooth(line, line + size);
  std::transform(chirp_.begin(), chirp_.end(), line, line, Times);
  std::fill(line + length_, line + size, 0);
  const Complex* spectrum = RunSmooth(line, line + size);
  // The inverse transform is the forward one between two conjugations.
  for (size_t i = 0; i < size; ++i) line[i] = std::conj(Times(spectrum[i], chirp_spectrum_[i]));
  Complex* result = RunSmooth(line, line + size);
  for (size_t i = 0; i < length_; ++i) result[i] = Times(std::conj(result[i]), chirp_[i]);
  return result;
}

}  // namespace tenon::cpu
