#include "plugins/cpu/compute/winograd_guard.h"

#include <algorithm>

namespace tenon::cpu {
namespace {

// The transforms leave about 1e-6 of a tile's strongest pixel in each output. This ratio keeps that
// to a few parts in 10,000 of the weakest. The bounds are loose for trained filters, whose tiles
// reach ratios of 100 to 200 on ordinary images.
constexpr float kLargestRatio = 256;

// Weights and strengths below this cannot overflow in the transforms.
constexpr float kHuge = 1e12F;
constexpr float kTiny = 1 / kHuge;

}  // namespace

std::optional<WinogradGuard> WinogradGuard::ForWeights(const Machine& machine, const Panels& panels,
                                                       const Word* packed) {
  if (panels.taps != 9 || panels.operand != Operand::kF32 || panels.groups != 1 ||
      panels.channels % panels.lanes != 0 || panels.columns % panels.lanes != 0) {
    return std::nullopt;
  }
  WinogradGuard guard(panels.channels);
  std::vector<float> weights(panels.channels * panels.panel_columns);  // By channel, then filter.
  std::vector<float> totals;                                           // By filter.
  for (size_t p = 0; p < panels.per_group(); ++p) {
    const Panels::Panel panel = panels[p];
    const size_t tap_step = panels.channels * panel.width;
    if (!machine.pixels.largest_tap(packed + panel.offset, tap_step, kHuge, weights.data())) {
      return std::nullopt;
    }
    totals.assign(panel.width, 0);
    for (size_t c = 0; c < panels.channels; ++c) {
      machine.binary(Binary::kAdd)(totals.data(), &weights[c * panel.width], totals.data(),
                                   panel.width);
    }
    for (size_t c = 0; c < panels.channels; ++c) {
      float* row = &weights[c * panel.width];
      machine.binary(Binary::kDiv)(row, totals.data(), row, panel.width);
      // A filter of zeros has no error to bound. Its weights are now NaN, which these pass over.
      float least = guard.least_[c];
      float most = guard.most_[c];
      for (size_t filter = 0; filter < panel.width; ++filter) {
        least = std::min(least, row[filter]);
        most = std::max(most, row[filter]);
      }
      guard.least_[c] = least;
      guard.most_[c] = most;
    }
  }
  for (size_t c = 0; c < panels.channels; ++c) {
    // Subnormal products are slow, and a huge input must be noticed even where no filter reads it.
    if (guard.least_[c] < kTiny || guard.least_[c] == kInfinity) guard.least_[c] = 0;
    guard.most_[c] = std::max(guard.most_[c], kTiny);
  }
  return guard;
}

void WinogradGuard::Measure(const Machine& machine, const float* x, size_t count,
                            Range* strengths) const {
  machine.pixels.strengths(x, count, least_.size(), least_.data(), most_.data(), strengths);
}

bool WinogradGuard::IsSafe(const Range* strengths, size_t rows, size_t columns, size_t row_step) {
  float weakest = kInfinity;
  float strongest = 0;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const Range& strength = strengths[row * row_step + column];
      if (!(strength.high < kHuge)) return false;
      weakest = std::min(weakest, strength.low);
      strongest = std::max(strongest, strength.high);
    }
  }
  return strongest <= kLargestRatio * weakest;
}

}  // namespace tenon::cpu
