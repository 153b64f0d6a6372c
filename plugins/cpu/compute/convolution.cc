#include "plugins/cpu/compute/convolution.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tenon::cpu {
namespace {

bool ReadsPadding(const Axis& axis) { return axis.pad_before > 0 || axis.Reach() > axis.input; }

// The word whose elements are all `value`.
Word Repeat(Operand operand, int32_t value) {
  const uint32_t ones = operand == Operand::kI8 ? 0x01010101U : 0x00010001U;
  return std::bit_cast<Word>(static_cast<uint32_t>(value) * ones);
}

template <typename Element>
void WidenBytes(const uint8_t* from, size_t count, uint8_t flip, void* to) {
  for (size_t i = 0; i < count; ++i) {
    const auto element = static_cast<Element>(from[i] ^ flip);
    std::memcpy(static_cast<std::byte*>(to) + i * sizeof(element), &element, sizeof(element));
  }
}

}  // namespace

Convolution::Convolution(const Machine& machine, const Window& window, const Panels& panels,
                         InputType input, const WinogradGuard* guard, size_t threads)
    : machine_(machine), window_(window), panels_(panels), input_(input) {
  const Axis& height = window.height;
  const Axis& width = window.width;
  const bool usable = panels.operand == Operand::kF32 ||
                      (panels.operand == Operand::kI8 && input == InputType::kU8 &&
                       panels.channels % ElementsPerWord(Operand::kI8) == 0);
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
  if (staged_) scratch_words_ = window.batch * rows_.image_step;
  if (guard != nullptr && Winograd::Pays(window, panels)) {
    winograd_.emplace(machine, window, panels, *guard, threads);
    scratch_words_ = std::max(scratch_words_, winograd_->scratch_words());
  }
}

void Convolution::Run(const Workers& workers, const void* x, const Word* packed, Epilogue epilogue,
                      float* y, Word* scratch) const {
  if (winograd_ &&
      winograd_->Run(workers, static_cast<const float*>(x), packed, epilogue, y, scratch)) {
    return;
  }
  if (input_ == InputType::kI8) epilogue.zero_point += 128;
  if (staged_) Stage(workers, x, epilogue.zero_point, scratch);
  RowGrid rows = rows_;
  rows.segments = segments_;
  Gemm(machine_, workers, staged_ ? scratch : static_cast<const Word*>(x), rows, panels_, packed,
       epilogue, y, panels_.groups * panels_.columns);
}

void Convolution::Convert(const void* x, size_t first, size_t count, void* staged) const {
  // Flipping the top bit of a signed byte adds 128.
  const uint8_t flip = input_ == InputType::kI8 ? 0x80 : 0;
  switch (panels_.operand) {
    case Operand::kF32:
      std::copy_n(static_cast<const float*>(x) + first, count, static_cast<float*>(staged));
      break;
    case Operand::kBf16:
      machine_.rows.to_bf16(static_cast<const float*>(x) + first, staged, count);
      break;
    case Operand::kI16:
      WidenBytes<int16_t>(static_cast<const uint8_t*>(x) + first, count, flip, staged);
      break;
    case Operand::kI8:
      WidenBytes<uint8_t>(static_cast<const uint8_t*>(x) + first, count, flip, staged);
      break;
  }
}

void Convolution::StagePixels(const void* x, size_t pixel, size_t count, Word* staged) const {
  const size_t words = panels_.channel_words();
  const size_t channels = panels_.channels;
  if (columns_.step == 1 && words * ElementsPerWord(panels_.operand) == channels) {
    Convert(x, pixel * panels_.groups * channels, count * panels_.groups * channels, staged);
    return;
  }
  for (size_t i = 0; i < count && words > 0; ++i, pixel += columns_.step) {
    for (size_t group = 0; group < panels_.groups; ++group, staged += words) {
      staged[words - 1] = 0;
      Convert(x, (pixel * panels_.groups + group) * channels, channels, staged);
    }
  }
}

void Convolution::Stage(const Workers& workers, const void* x, int32_t zero_point,
                        Word* staged) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t pixel_words = panels_.groups * panels_.channel_words();
  const Word padding = input_ == InputType::kF32 ? 0 : Repeat(panels_.operand, zero_point);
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
      Word* to = staged + line * columns_.count * pixel_words;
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
}

}  // namespace tenon::cpu
