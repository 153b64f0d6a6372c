#include "plugins/cpu/compute/convolution_input.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tenon::cpu {
namespace {

bool ReadsPadding(const Axis& axis) { return axis.pad_before > 0 || axis.Reach() > axis.input; }

// The word whose elements are all this byte.
Word Repeat(Operand operand, int32_t value) {
  const uint32_t ones = operand == Operand::kI16 ? 0x00010001U : 0x01010101U;
  return std::bit_cast<Word>(static_cast<uint8_t>(value) * ones);
}

// Gives each pixel of a colour image a fourth element, which meets weights of zero.
template <typename Element>
void StageColours(const uint8_t* x, size_t count, uint8_t flip, Word* staged) {
  constexpr size_t kWordsOfPixel = 4 * sizeof(Element) / sizeof(Word);
  for (size_t i = 0; i < count; ++i, x += 3) {
    const std::array<Element, 4> pixel = {static_cast<Element>(x[0] ^ flip),
                                          static_cast<Element>(x[1] ^ flip),
                                          static_cast<Element>(x[2] ^ flip)};
    std::memcpy(staged + i * kWordsOfPixel, &pixel, sizeof pixel);
  }
}

}  // namespace

int32_t ByteBias(const Machine& machine, Operand operand, InputType input) {
  if (operand == Operand::kI8 && machine.isa.target == Target::kNeon)
    return input == InputType::kU8 ? -128 : 0;
  return input == InputType::kI8 ? 128 : 0;
}

ConvolutionInput::ConvolutionInput(const Machine& machine, const Window& window,
                                   const Panels& panels, InputType input)
    : machine_(machine),
      window_(window),
      panels_(panels),
      input_(input),
      byte_bias_(ByteBias(machine, panels.operand, input)) {
  const Axis& height = window.height;
  const Axis& width = window.width;
  const bool usable =
      panels.operand == Operand::kF32 ||
      (ElementsPerWord(panels.operand) == 4 && byte_bias_ == 0 && panels.channels % 4 == 0);
  staged_ = !usable || ReadsPadding(height) || ReadsPadding(width);
  const auto extent = [&](const Axis& axis) -> Extent {
    if (!staged_) return {axis.input, 1};
    if (axis.kernel == 1 && !ReadsPadding(axis)) return {axis.output, axis.stride};
    return {axis.Reach(), 1};
  };
  lines_ = extent(height);
  columns_ = extent(width);

  const size_t pixel = panels.groups * panels.channel_words();
  const size_t line = columns_.count * pixel;
  rows_ = {.count = window.output_pixels(),
           .step = width.stride / columns_.step * pixel,
           .per_line = width.output,
           .line_step = height.stride / lines_.step * line,
           .lines_per_image = height.output,
           .image_step = lines_.count * line,
           .group_step = panels.channel_words()};
  const bool adjacent = panels.groups == 1 && width.dilation == 1;
  for (size_t y = 0; y < height.kernel; ++y) {
    for (size_t x = 0; x < (adjacent ? 1 : width.kernel); ++x) {
      segments_.push_back(y * height.dilation * line + x * width.dilation * pixel);
    }
  }
}

RowGrid ConvolutionInput::rows() const {
  RowGrid rows = rows_;
  rows.segments = segments_;
  return rows;
}

void ConvolutionInput::Convert(const void* x, size_t first, size_t count, void* staged) const {
  if (panels_.operand == Operand::kF32) {
    std::copy_n(static_cast<const float*>(x) + first, count, static_cast<float*>(staged));
  } else if (panels_.operand == Operand::kBf16) {
    machine_.rows.to_bf16(static_cast<const float*>(x) + first, staged, count);
  } else {
    // Flipping a byte's top bit adds or takes 128.
    (panels_.operand == Operand::kI16 ? machine_.bytes.widen : machine_.bytes.flip)(
        static_cast<const uint8_t*>(x) + first, count, static_cast<uint8_t>(byte_bias_), staged);
  }
}

void ConvolutionInput::StagePixels(const void* x, size_t pixel, size_t count, Word* staged) const {
  const size_t words = panels_.channel_words();
  const size_t channels = panels_.channels;
  if (columns_.step == 1 && words * ElementsPerWord(panels_.operand) == channels) {
    Convert(x, pixel * panels_.groups * channels, count * panels_.groups * channels, staged);
    return;
  }
  if (columns_.step == 1 && channels == 3 && IsInteger(panels_.operand)) {
    (panels_.operand == Operand::kI16
         ? StageColours<int16_t>
         : StageColours<uint8_t>)(static_cast<const uint8_t*>(x) +
                                      pixel * panels_.groups * channels,
                                  count * panels_.groups, static_cast<uint8_t>(byte_bias_), staged);
    return;
  }
  for (size_t i = 0; i < count && words > 0; ++i, pixel += columns_.step) {
    for (size_t group = 0; group < panels_.groups; ++group, staged += words) {
      staged[words - 1] = 0;
      Convert(x, (pixel * panels_.groups + group) * channels, channels, staged);
    }
  }
}

const Word* ConvolutionInput::Read(const Workers& workers, const void* x, int32_t zero_point,
                                   Word* scratch) const {
  if (!staged_) return static_cast<const Word*>(x);
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t pixel_words = panels_.groups * panels_.channel_words();
  const Word padding =
      input_ == InputType::kF32 ? 0 : Repeat(panels_.operand, zero_point + byte_bias_);
  const size_t total = window_.batch * lines_.count * columns_.count;
  workers.Split(total, pixel_words, [&](size_t at, size_t end, size_t) {
    while (at < end) {
      const size_t line = at / columns_.count;
      const size_t first = at % columns_.count;
      const size_t last = std::min(columns_.count, first + (end - at));
      // Above the image this wraps around, and so is out of range like what lies below it.
      const size_t y = line % lines_.count * lines_.step - height.pad_before;
      const size_t inside = y < height.input ? std::clamp(width.pad_before, first, last) : last;
      const size_t outside = std::clamp(width.pad_before + width.input, inside, last);
      Word* to = scratch + line * columns_.count * pixel_words;
      std::fill(to + first * pixel_words, to + inside * pixel_words, padding);
      if (inside < outside) {
        const size_t source = (line / lines_.count * height.input + y) * width.input;
        StagePixels(x, source + inside * columns_.step - width.pad_before, outside - inside,
                    to + inside * pixel_words);
      }
      std::fill(to + outside * pixel_words, to + last * pixel_words, padding);
      at += last - first;
    }
  });
  return scratch;
}

}  // namespace tenon::cpu
