// The discrete Fourier transform of any length, in f64 and in time n log n.

#ifndef TENON_PLUGINS_CPU_COMPUTE_FOURIER_H_
#define TENON_PLUGINS_CPU_COMPUTE_FOURIER_H_

#include <complex>
#include <cstddef>
#include <vector>

namespace tenon::cpu {

using Complex = std::complex<double>;

class FourierTransform {
 public:
  explicit FourierTransform(size_t length);

  size_t length() const { return length_; }
  // How many numbers `line` must have room for.
  size_t room() const { return 2 * roots_.size(); }
  // The forward transform of the first length() numbers of `line`. The result is somewhere in it.
  const Complex* Run(Complex* line) const;

 private:
  // Of as many numbers as there are roots, which has only small factors. Gives `from` or `spare`.
  Complex* RunSmooth(Complex* from, Complex* spare) const;

  size_t length_;
  std::vector<Complex> roots_;
  // Another length is done by Bluestein's method: as a convolution with a chirp.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_FOURIER_H_
