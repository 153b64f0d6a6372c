// Ops that keep each window of a plane as a block of its own: DeformConv and Col2Im.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/reference/window.h"

namespace tenon::cpu {
namespace {

// Samples an image's windows into rows of [tap][channel], and multiplies those by the filters.
class DeformConvKernel {
 public:
  struct Plan {
    Window window;
    Panels panels;
    std::vector<size_t> segments = {};
    ImageAdapter images = {};
    size_t packed_at = 0;
    size_t rows_at = 0;
  };

  static void Accept(const sdk::Node& node) {
    if (node.input(1).rank() != 4 || node.input(1).count() <= 0)
      sdk::Decline("its filters are not known to be planes");
  }

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value w = preparing.input(1);
    const size_t groups = Size(preparing.attributes().Int("group"));
    Plan plan{WindowOf(preparing.node(), w),
              {MachineOf(preparing), Size(w.dim(1)), Size(w.dim(0)) / groups}};
    Panels& panels = plan.panels;
    panels.groups = groups;
    panels.taps = Size(w.dim(2) * w.dim(3));
    for (size_t tap = 0; tap < panels.taps; ++tap)
      plan.segments.push_back(tap * groups * panels.channels);
    ScratchPlan scratch;
    plan.images = {preparing.node(), scratch};
    plan.packed_at = scratch.Reserve(panels.words() * sizeof(Word));
    plan.rows_at = scratch.Reserve(plan.window.height.output * plan.window.width.output * groups *
                                   panels.depth() * sizeof(float));
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const Workers workers = WorkersOf(call);
    const Panels& panels = plan.panels;
    const size_t pixels = plan.window.height.output * plan.window.width.output;
    const size_t row = panels.groups * panels.depth();
    const size_t outputs = panels.groups * panels.columns;
    Word* const packed = call.scratch().data<Word>() + plan.packed_at;
    float* const rows = call.scratch().data<float>() + plan.rows_at;
    PackFloats(machine, workers, panels, call.input(1).data<const float>(), {true, panels.depth()},
               nullptr, packed);
    const auto* x = static_cast<const float*>(plan.images.Input(call));
    for (size_t image = 0; image < plan.window.batch; ++image) {
      workers.Split(pixels, 4 * row, [&](size_t begin, size_t end, size_t) {
        Sample(call, plan, x, image, begin, end, rows);
      });
      Gemm(machine, workers, rows,
           {.count = pixels, .step = row, .group_step = panels.channels, .segments = plan.segments},
           panels, packed, {.bias = call.input(3).data<const float>()},
           plan.images.Output(call) + image * pixels * outputs, outputs);
    }
    plan.images.Finish(call);
  }

 private:
  // The two elements around a place along an axis. A weight is 0 outside the image.
  static std::array<Tap, 2> Neighbours(const Axis& axis, size_t output, size_t tap, double shift) {
    const double at =
        static_cast<double>(Signed(output * axis.stride + tap * axis.dilation - axis.pad_before)) +
        shift;
    if (!(at > -1 && at < static_cast<double>(axis.input))) return {};
    const auto above = static_cast<size_t>(at + 1);
    const double share = static_cast<double>(above) - at;
    return {{{above - 1, above > 0 && above <= axis.input ? static_cast<float>(share) : 0},
             {above, above < axis.input ? static_cast<float>(1 - share) : 0}}};
  }

  static void Sample(const sdk::Call& call, const Plan& plan, const float* x, size_t image,
                     size_t begin, size_t end, float* rows) {
    const auto& [batch, height, width] = plan.window;
    const size_t pixels = height.output * width.output;
    const size_t channels = Size(call.input(0).dim(1));
    const size_t taps = plan.panels.taps;
    const size_t groups = Size(call.input(2).dim(1)) / 2 / taps;  // Of offsets.
    const size_t each = channels / groups;
    const float* shifts = call.input(2).data<const float>() + image * groups * taps * 2 * pixels;
    const float* mask =
        OffsetOrNull(call.input(4).data<const float>(), image * groups * taps * pixels);
    const auto mix = MachineOf(call).pixels.mix;
    x += image * height.input * width.input * channels;
    for (size_t pixel = begin; pixel < end; ++pixel) {
      const size_t line = pixel / width.output;
      const size_t column = pixel % width.output;
      for (size_t plane = 0, group = 0; group < groups; ++group) {
        for (size_t tap = 0, i = 0, j = 0; tap < taps; ++tap, ++plane) {
          const float factor = mask != nullptr ? mask[plane * pixels + pixel] : 1;
          const std::array<Tap, 2> across =
              Neighbours(width, column, j, shifts[(2 * plane + 1) * pixels + pixel]);
          std::array<Tap, 4> corners;
          size_t count = 0;
          for (const Tap& a : Neighbours(height, line, i, shifts[2 * plane * pixels + pixel])) {
            for (const Tap& b : across) {
              if (a.weight != 0 && b.weight != 0)
                corners[count++] = {(a.offset * width.input + b.offset) * channels + group * each,
                                    a.weight * b.weight * factor};
            }
          }
          mix(x, {corners.data(), count}, each,
              rows + (pixel * taps + tap) * channels + group * each);
          if (++j == width.kernel) std::tie(i, j) = std::pair(i + 1, 0);
        }
      }
    }
  }
};

class ColumnsToImageKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.input(1).count() != 2) sdk::Decline("its images are not known to be planes");
  }

  // With a batch item for each channel too.
  static Window Prepare(sdk::Preparing& preparing) {
    const sdk::Value y = preparing.output();
    const Steps block = preparing.input(2).ReadInts();
    const auto blocks =
        reference::Window::Fitting(preparing.attributes(), y.dims().subspan(2), block);
    const auto along = [&](size_t i) {
      const auto step = [&](int64_t position, int64_t tap) {
        return Size(blocks.Coordinate(i, position, tap) - blocks.Coordinate(i, 0, 0));
      };
      if (blocks.count() == 0)
        return Axis{.input = Size(y.dims()[2 + i]), .output = 0, .kernel = 0};
      return Axis{Size(y.dims()[2 + i]),
                  Size(blocks.positions(i)),
                  Size(block[i]),
                  std::max<size_t>(step(1, 0), 1),
                  step(0, 1),
                  Size(-blocks.Coordinate(i, 0, 0))};
    };
    return {Size(y.dim(0) * y.dim(1)), along(0), along(1)};
  }

  static void Launch(const sdk::Call& call, const Window& window) {
    const size_t plane = window.height.input * window.width.input;
    const size_t columns =
        window.height.kernel * window.width.kernel * window.height.output * window.width.output;
    WorkersOf(call).Split(window.batch, columns, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i)
        AddBlocks(window, call.input(0).data<const float>() + i * columns,
                  call.output().data<float>() + i * plane);
    });
  }

 private:
  // The positions at which a tap is inside the image.
  static Axis::Taps PositionsOf(const Axis& axis, size_t tap) {
    const Axis swapped{.input = axis.input,
                       .kernel = axis.output,
                       .stride = axis.dilation,
                       .dilation = axis.stride,
                       .pad_before = axis.pad_before};
    return swapped.Inside(tap);
  }

  static void AddBlocks(const Window& window, const float* __restrict x, float* __restrict y) {
    const auto [batch, height, width] = window;
    std::fill_n(y, height.input * width.input, 0.0F);
    for (size_t tap = 0; tap < height.kernel * width.kernel;
         ++tap, x += height.output * width.output) {
      const Axis::Taps lines = PositionsOf(height, tap / width.kernel);
      const Axis::Taps columns = PositionsOf(width, tap % width.kernel);
      const size_t top = tap / width.kernel * height.dilation - height.pad_before;
      const size_t left =
          columns.first * width.stride + tap % width.kernel * width.dilation - width.pad_before;
      for (size_t line = lines.first; line < lines.first + lines.count && columns.count > 0;
           ++line) {
        const float* from = x + line * width.output + columns.first;
        float* to = y + (top + line * height.stride) * width.input + left;
        if (width.stride == 1) {
          for (size_t i = 0; i < columns.count; ++i) to[i] += from[i];
        } else {
          for (size_t i = 0; i < columns.count; ++i) to[i * width.stride] += from[i];
        }
      }
    }
  }
};

}  // namespace

void AddBlockKernels(sdk::Registry& registry) {
  registry.Claim<DeformConvKernel>("DeformConv", kF32Only);
  registry.Claim<ColumnsToImageKernel>("Col2Im", kF32Only);
}

}  // namespace tenon::cpu
