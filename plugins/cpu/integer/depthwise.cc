#include "plugins/cpu/integer/depthwise.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tenon::cpu {

ByteDepthwise::ByteDepthwise(const Machine& machine, const Window& window, size_t channels,
                             const ByteFormat& input, size_t threads)
    : machine_(machine),
      window_(window),
      channels_(channels),
      input_(input),
      threads_(threads),
      block_(std::clamp(std::bit_ceil(channels), machine.tiles.lanes, 4 * machine.tiles.lanes)),
      line_words_(RoundUp(window.width.Reach() * block_, kMaxLanes)),
      span_((window.height.kernel - 1) * window.height.dilation + 1),
      // The line after the ring is the padding above and below.
      own_words_((span_ + 1) * line_words_) {}

void ByteDepthwise::RunStrip(const Strip& strip, const uint8_t* x, const float* weights,
                             const Requantization& requantization, uint8_t* y, float* lines) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t pixels =
      std::min(width.input, width.Reach() - std::min(width.Reach(), width.pad_before));
  std::array<const float*, kMostTaps> taps;
  DepthwiseLine line{.taps = taps.data(),
                     .count = height.kernel * width.kernel,
                     .step = width.stride * block_,
                     .in_threes = width.kernel == 3 && width.stride == width.dilation,
                     .pixels = width.output,
                     .channels = std::min(block_, channels_ - strip.channel),
                     .weights = weights + strip.channel,
                     .weights_step = PaddedChannels(channels_),
                     .requantization = requantization.From(strip.channel),
                     .y_step = channels_};
  // Lines are counted from the top of the padding. Above the image, `row` wraps around.
  for (size_t out = strip.first, next = 0, slot = 0; out < strip.end; ++out) {
    const size_t top = out * height.stride;
    for (next = std::max(next, top); next < top + span_; ++next) {
      const size_t row = next - height.pad_before;
      if (row < height.input && pixels > 0) {
        machine_.bytes.to_steps(x + row * width.input * channels_ + strip.channel, channels_,
                                pixels, line.channels, input_,
                                lines + slot * line_words_ + width.pad_before * block_, block_);
      }
      slot = slot + 1 == span_ ? 0 : slot + 1;
    }
    // The ring's oldest line, at `slot`, is now `top`.
    for (size_t i = 0, tap = 0; i < span_; i += height.dilation) {
      const bool inside = top + i - height.pad_before < height.input;
      const size_t at = !inside ? span_ : slot + i < span_ ? slot + i : slot + i - span_;
      for (size_t j = 0; j < width.kernel; ++j)
        taps[tap++] = lines + at * line_words_ + j * width.dilation * block_;
    }
    machine_.bytes.depthwise(line, y + out * width.output * channels_ + strip.channel);
  }
}

void ByteDepthwise::Run(const Workers& workers, const uint8_t* x, const float* weights,
                        const Requantization& requantization, uint8_t* y, float* scratch) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t x_line = width.input * channels_;
  const size_t y_line = width.output * channels_;
  // A strip's input stays in the cache while the blocks of channels pass by.
  const size_t most =
      std::max<size_t>(machine_.l2_bytes / 2 / (height.stride * x_line + y_line), 8);
  const size_t cost = y_line * height.kernel * width.kernel / 2;
  workers.Share(window_.batch * height.output, cost, [&](size_t at, size_t end, size_t part) {
    float* const lines = scratch + part * own_words_;
    std::fill_n(lines, own_words_, 0.0F);
    while (at < end) {
      const size_t image = at / height.output;
      const size_t first = at % height.output;
      const size_t count = std::min({end - at, height.output - first, most});
      for (size_t channel = 0; channel < channels_; channel += block_) {
        RunStrip({first, first + count, channel}, x + image * height.input * x_line, weights,
                 requantization, y + image * height.output * y_line, lines);
      }
      at += count;
    }
  });
}

}  // namespace tenon::cpu
