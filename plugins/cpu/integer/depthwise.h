// Depthwise convolution of quantised, channels-last images.
//
// It converts a few lines of a few channels at a time to f32, which multiplies and adds faster than
// 32-bit integers do. The sums are still exact, since they stay below 2^24.

#ifndef TENON_PLUGINS_CPU_INTEGER_DEPTHWISE_H_
#define TENON_PLUGINS_CPU_INTEGER_DEPTHWISE_H_

#include <cstddef>
#include <cstdint>

#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

class ByteDepthwise {
 public:
  // With more, a sum of products of 255 and 255 could pass 2^24.
  static constexpr size_t kMostTaps = 256;
  // The weights are [tap][channel], less their zero points, with the channels padded to this many.
  static size_t PaddedChannels(size_t channels) { return RoundUp(channels, 4 * kMaxLanes); }

  ByteDepthwise(const Machine& machine, const Window& window, size_t channels,
                const ByteFormat& input, size_t threads);

  size_t scratch_words() const { return threads_ * own_words_; }
  // The requantisation's `offsets` are not read.
  void Run(const Workers& workers, const uint8_t* x, const float* weights,
           const Requantization& requantization, uint8_t* y, float* scratch) const;

 private:
  // Output lines from `first` to `end` of one image, for the block that starts at `channel`.
  struct Strip {
    size_t first;
    size_t end;
    size_t channel;
  };
  void RunStrip(const Strip& strip, const uint8_t* x, const float* weights,
                const Requantization& requantization, uint8_t* y, float* lines) const;

  const Machine& machine_;
  Window window_;
  size_t channels_;
  ByteFormat input_;
  size_t threads_;
  size_t block_;  // The channels that are converted together.
  size_t line_words_;
  size_t span_;  // The lines that one window reaches over, which are kept in a ring.
  size_t own_words_;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_INTEGER_DEPTHWISE_H_
