// What a device can do, and so which shaders and work-group sizes suit it. A plugin fills in Limits
// from its driver, the user's options may lower them (docs/gpu.md lists those), and the code in
// ops/ reads them.
#ifndef TENON_PLUGINS_GPU_LIMITS_H_
#define TENON_PLUGINS_GPU_LIMITS_H_

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/gpu/dispatch.h"
#include "tenon/sdk/context.hpp"

namespace tenon::gpu {

// The smaller of `limit` and the option, if that is set.
int64_t LimitOption(const sdk::Context& context, const char* key, int64_t limit, int64_t least);

// The option's place among `choices`, or 0 if it is not set.
int ChoiceOption(const sdk::Context& context, const char* key,
                 const std::vector<std::string>& choices);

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

// What one subgroup of `threads` multiplies at once, in product_matrices.
struct MatrixShape {
  int rows, columns, depth, threads;
};

// Mesa's software driver, under any API, silently ends all of a thread's loops after 65535 rounds
// between them.
int64_t MaxIterationsOf(std::string_view device_name);

enum class Products { kAuto, kPlain, kTiled, kDirect, kVector };

struct Limits {
  // Whether the driver runs on a CPU, which favours small groups and product_direct.
  bool is_cpu = false;
  bool has_i64 = false;
  bool has_f64 = false;
  // Whether it has the shaders product_round and product_integer_cells, and they pay.
  bool has_integer_dot = false;
  int64_t compute_units = 1;
  int64_t max_group_size = 1;
  int64_t max_local_bytes = 0;
  int64_t max_buffer_bytes = 0;  // That one slot can be bound to.
  int64_t alignment = 0;
  // Of all loops of one thread together.
  int64_t max_iterations = std::numeric_limits<int64_t>::max();
  // A driver resets a GPU whose submission runs for long: amdgpu after 2 s. Work is counted in
  // rounds of a thread's loops, of which the smallest integrated GPUs do some 10^10 in a second.
  int64_t max_submission_work = int64_t{1} << 31;
  // How many are kept that no plan uses. One takes megabytes on a software driver.
  int64_t max_idle_pipelines = 128;
  DirectShape direct;
  std::optional<MatrixShape> matrices;  // Where it has the shader product_matrices.
  Products products = Products::kAuto;
  int tile = -1;  // One of kTiles, to be used whatever the shapes.

  bool Fits(const Tile& shape) const {
    return shape.threads() <= max_group_size && shape.local_bytes() <= max_local_bytes;
  }
  // Of the shaders that take any: a power of two, with 16 bytes of local memory for each thread.
  int group_size() const;
  bool uses_direct() const {
    return products == Products::kDirect || (products != Products::kTiled && is_cpu);
  }
  // The width of the panels into which a constant B is packed.
  int panel() const { return uses_direct() ? direct.columns() : 64; }

  int64_t LargestBuffer(const sdk::Context& context) const;
  Limits WithOptions(const sdk::Context& context) const;

 private:
  void ApplyOptions(const sdk::Context& context);
};

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_LIMITS_H_
