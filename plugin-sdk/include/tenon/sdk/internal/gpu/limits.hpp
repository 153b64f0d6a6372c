// What the lowering has to know of a device, and the options that narrow it.
#ifndef TENON_SDK_INTERNAL_GPU_LIMITS_HPP_
#define TENON_SDK_INTERNAL_GPU_LIMITS_HPP_

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "tenon/sdk/context.hpp"
#include "tenon/sdk/internal/gpu/dispatch.hpp"

namespace tenon::sdk::gpu {

// The smaller of `limit` and the option, if that is set.
inline int64_t LimitOption(const Context& context, const char* key, int64_t limit, int64_t least) {
  const std::optional<std::string> text = context.Option(key);
  if (!text) return limit;
  int64_t value = 0;
  const char* const end = text->data() + text->size();
  const std::from_chars_result read = std::from_chars(text->data(), end, value);
  if (read.ec != std::errc() || read.ptr != end || value < least) {
    Invalid("option " + std::string(key) + " is \"" + *text +
            "\", not a whole number of at least " + std::to_string(least));
  }
  return std::min(limit, value);
}

// The option's place among `choices`, or 0 if it is not set.
inline int ChoiceOption(const Context& context, const char* key,
                        const std::vector<std::string>& choices) {
  const std::string text = context.Option(key).value_or(choices[0]);
  std::string listed;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == text) return static_cast<int>(i);
    listed += (i == 0 ? "" : ", ") + choices[i];
  }
  Invalid("option " + std::string(key) + " is \"" + text + "\", not one of " + listed);
}

// A work-group of product_tiled: its threads, and each thread's results in fours.
struct Tile {
  int threads_across, threads_down, quads_across, quads_down;

  int rows() const { return 4 * threads_down * quads_down; }
  int columns() const { return 4 * threads_across * quads_across; }
  int threads() const { return threads_across * threads_down; }
  int local_bytes() const { return 4 * kTileDepth * (rows() + columns()); }
};

// Those that reuse most come first. The last fits every device.
inline constexpr std::array<Tile, 5> kTiles = {
    {{16, 16, 2, 2}, {8, 16, 2, 1}, {8, 8, 1, 1}, {16, 2, 1, 1}, {1, 1, 1, 1}}};

// A work-group of product_direct.
struct DirectShape {
  int threads = 1;
  int vector_width = 4;
  int vectors = 2;  // Of each thread, in each row.
  int rows = 4;
  bool reads_quads = false;  // Whether it pays to read A, and to loop, four depths at a time.

  int columns() const { return threads * vectors * vector_width; }
};

// Mesa's software driver, under any API, silently ends all of a thread's loops after 65535 rounds
// between them.
inline int64_t MaxIterationsOf(std::string_view device_name) {
  return device_name.find("llvmpipe") != std::string_view::npos
             ? 60000
             : std::numeric_limits<int64_t>::max();
}

enum class Products { kAuto, kPlain, kTiled, kDirect };

struct Limits {
  // Whether the driver runs on a CPU, which favours small groups and product_direct.
  bool is_cpu = false;
  bool has_i64 = false;
  bool has_f64 = false;
  int64_t compute_units = 1;
  int64_t max_group_size = 1;
  int64_t max_local_bytes = 0;
  int64_t max_buffer_bytes = 0;  // That one slot can be bound to.
  int64_t alignment = 0;
  // Of all loops of one thread together.
  int64_t max_iterations = std::numeric_limits<int64_t>::max();
  // How many are kept that no plan uses. One takes megabytes on a software driver.
  int64_t max_idle_pipelines = 128;
  DirectShape direct;
  Products products = Products::kAuto;
  int tile = -1;  // One of kTiles, to be used whatever the shapes.

  bool Fits(const Tile& shape) const {
    return shape.threads() <= max_group_size && shape.local_bytes() <= max_local_bytes;
  }
  // Of the shaders that take any: a power of two, with 16 bytes of local memory for each thread.
  int group_size() const {
    const int64_t most =
        std::min({max_group_size, max_local_bytes / 16, int64_t{is_cpu ? 64 : 256}});
    return static_cast<int>(std::bit_floor(static_cast<uint64_t>(most)));
  }
  bool uses_direct() const {
    return products == Products::kDirect || (products != Products::kTiled && is_cpu);
  }
  // The width of the panels into which a constant B is packed.
  int panel() const { return uses_direct() ? direct.columns() : 64; }

  int64_t LargestBuffer(const Context& context) const {
    return LimitOption(context, "max_buffer_bytes", max_buffer_bytes, 4096) / alignment * alignment;
  }
  Limits WithOptions(const Context& context) const {
    Limits limits = *this;
    limits.ApplyOptions(context);
    return limits;
  }

 private:
  void ApplyOptions(const Context& context) {
    if (const int kind = ChoiceOption(context, "tune_for", {"auto", "cpu", "gpu"}))
      is_cpu = kind == 1;
    has_i64 = has_i64 && ChoiceOption(context, "wide_types", {"1", "0"}) == 0;
    has_f64 = has_f64 && has_i64;
    max_group_size = LimitOption(context, "max_group_size", max_group_size, 1);
    max_local_bytes = LimitOption(context, "max_local_bytes", max_local_bytes, 1024);
    max_buffer_bytes = LargestBuffer(context);
    max_idle_pipelines = LimitOption(context, "max_idle_pipelines", max_idle_pipelines, 0);
    direct.threads = static_cast<int>(std::min<int64_t>(direct.threads, max_group_size));
    products = static_cast<Products>(
        ChoiceOption(context, "products", {"auto", "plain", "tiled", "direct"}));
    std::vector<std::string> tiles = {"auto"};
    for (const Tile& shape : kTiles) {
      tiles.push_back(std::to_string(shape.rows()) + "x" + std::to_string(shape.columns()));
    }
    tile = ChoiceOption(context, "tile", tiles) - 1;
    if (tile >= 0 && !Fits(kTiles[tile])) {
      Invalid("option tile is " + tiles[tile + 1] +
              ", which this device's work-groups cannot hold");
    }
  }
};

}  // namespace tenon::sdk::gpu

#endif  // TENON_SDK_INTERNAL_GPU_LIMITS_HPP_
