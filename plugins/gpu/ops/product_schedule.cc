#include "plugins/gpu/ops/product_schedule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::gpu {
namespace {

class ProductSchedule {
 public:
  ProductSchedule(Lowering& lowering, const Product& product)
      : lowering_(lowering), limits_(lowering.limits()), product_(product), p_(product.shape) {}

  void Lower() {
    if (product_.weight_bits != 0) return Cells();
    // Below this, the shader that is already there beats compiling a tuned one.
    constexpr double kWorthTuning = 1 << 18;
    const Span& slices = p_.spans[0];
    const bool is_flat = !product_.reads_windows || (slices.extent == 1 && slices.positions == 1 &&
                                                     slices.taps == 1 && slices.pad_begin == 0);
    const bool is_forced = limits_.products != Products::kAuto;
    const double work = static_cast<double>(product_.batch) * p_.rows * p_.columns * p_.depth;
    if (ArithmeticOf(product_.y.dtype) != Arithmetic::kF32 || !is_flat || p_.depth == 0 ||
        limits_.products == Products::kPlain || (!is_forced && work < kWorthTuning)) {
      return Plain();
    }
    if (IsDepthwise()) return Depthwise();
    // A row or two share nothing through a tile.
    const bool is_thin = p_.rows <= 2 || p_.columns <= 2;
    if (!product_.reads_windows &&
        (is_forced ? limits_.products == Products::kVector : is_thin && !limits_.is_cpu)) {
      return Vector();
    }
    if (limits_.uses_direct()) {
      return PanelBytes() <= limits_.max_buffer_bytes && (is_forced || p_.columns > 2) ? Direct()
                                                                                       : Plain();
    }
    return is_forced || p_.rows > 2 ? Tiled() : Plain();
  }

 private:
  // The shaders take every dtype from the output, so absent operands make no further variants.
  Launch Start(std::string_view shader, std::vector<int> modes, int64_t threads) const {
    modes.resize(kModes);
    modes.back() = product_.ending;
    Launch launch{shader,
                  ArithmeticOf(product_.y.dtype),
                  {product_.a, product_.b, product_.bias, product_.residual},
                  product_.y,
                  std::move(modes),
                  threads,
                  p_.depth};
    for (Operand& input : launch.inputs) input.dtype = 0;
    return launch;
  }

  void AddGroups(Launch launch, int group_size) {
    launch.threads *= group_size;
    launch.group_size = group_size;
    launch.modes_size_arrays = true;
    lowering_.Add(launch, p_);
  }

  int HowBIsRead() const { return product_.reads_windows ? kReadWindows : kReadScalars; }

  void Plain() {
    p_.count = ToInt(product_.batch * p_.rows * p_.columns);
    lowering_.Add(Start("product_plain", {HowBIsRead()}, p_.count), p_);
  }

  // How many threads, up to `most`, should share each of so many sums for the device to be full.
  int LanesToFill(int64_t sums, int64_t most) const {
    const int64_t wanted = sdk::CeilDiv(limits_.compute_units * 1024, std::max<int64_t>(sums, 1));
    return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(std::min(wanted, most), 1)));
  }

  void Vector() {
    constexpr int kSideBySide = 8;  // The least that a GPU reads of memory at once, in f32.
    const int threads = limits_.group_size();
    p_.count = ToInt(product_.batch * p_.rows * p_.columns);
    const bool along_depth = p_.columns <= 2 ? p_.a_depth == 1 : p_.b_depth == 1;
    const int most = std::min(along_depth ? threads : threads / kSideBySide, p_.depth / 4);
    const int lanes = LanesToFill(along_depth ? 1 : p_.count, most);
    Launch launch = Start("product_vector", {lanes, along_depth ? 1 : threads / lanes},
                          sdk::CeilDiv(p_.count, threads / lanes));
    launch.iterations = sdk::CeilDiv(p_.depth, lanes);
    AddGroups(launch, threads);
  }

  void Cells() {
    const int threads = limits_.group_size();
    const int64_t parts = sdk::CeilDiv(p_.depth, kCellDepth);
    const int rows = p_.rows == 1 ? 1 : 4;
    const int64_t blocks = sdk::CeilDiv(p_.rows, rows);
    const int lanes =
        limits_.is_cpu
            ? 1
            : LanesToFill(blocks * p_.columns, std::min<int64_t>(threads / kCellColumns, parts));
    const int reads_a = p_.depth % kCellDepth == 0 ? kReadAlongDepth : kReadScalars;
    Launch launch = Start("product_cells",
                          {product_.weight_bits, product_.has_zero_points, rows, lanes, reads_a},
                          blocks * sdk::CeilDiv(p_.columns, threads / lanes));
    launch.iterations = sdk::CeilDiv(parts, lanes);
    launch.rounds_per_iteration = rows * kCellDepth / 4;
    const int64_t rounded_words = p_.rows * parts * kRoundedWords;
    if (product_.may_round_a && limits_.has_integer_dot &&
        rounded_words <= limits_.max_buffer_bytes / 4) {
      p_.count = ToInt(p_.rows * parts);
      const Operand rounded = lowering_.Scratch(TN_F32, rounded_words);
      lowering_.Add(
          {"product_round", Arithmetic::kF32, {product_.a}, rounded, {}, p_.count, kCellDepth}, p_);
      launch.shader = "product_integer_cells";
      launch.inputs[0] = rounded;
    }
    AddGroups(launch, threads);
  }

  bool IsDepthwise() const {
    const Span& down = p_.spans[1];
    return product_.reads_windows && p_.depth == down.taps * p_.spans[2].taps && p_.rows < 4 &&
           down.dilation == 1 && down.taps <= 9 && down.stride <= 2;
  }

  void Depthwise() {
    const Span& down = p_.spans[1];
    const Span& across = p_.spans[2];
    p_.count = ToInt(product_.batch * p_.rows * sdk::CeilDiv(down.positions, kDepthwiseRows) *
                     across.positions);
    AddGroups(Start("product_depthwise", {down.taps, across.taps, down.stride},
                    sdk::CeilDiv(p_.count, limits_.group_size())),
              limits_.group_size());
  }

  // Vectors of four need every stride but the unit one to be a multiple of four.
  int HowToRead(int Axis::*batch_stride, int lines, int line_stride, int depth_stride) const {
    const auto is_aligned = [&](const Axis& axis) { return axis.*batch_stride % 4 == 0; };
    if (!std::all_of(p_.batch, p_.batch + p_.batch_rank, is_aligned)) {
      return kReadScalars;
    }
    if (depth_stride == 1 && p_.depth % 4 == 0 && line_stride % 4 == 0) return kReadAlongDepth;
    if (line_stride == 1 && lines % 4 == 0 && depth_stride % 4 == 0) return kReadAcrossDepth;
    return kReadScalars;
  }

  int64_t CountTiles(const Tile& tile) const {
    return product_.batch * sdk::CeilDiv(p_.rows, tile.rows()) *
           sdk::CeilDiv(p_.columns, tile.columns());
  }

  // The least time by a rough model: a tile costs its multiplications and its loads, tiles too few
  // to fill the device leave some of it idle, and so does a group smaller than a warp.
  const Tile& ChooseTile() const {
    if (limits_.tile >= 0) return kTiles[limits_.tile];
    const auto cost = [&](const Tile& tile) {
      if (!limits_.Fits(tile)) return std::numeric_limits<double>::infinity();
      const double each = tile.rows() * tile.columns() + 16.0 * (tile.rows() + tile.columns());
      const int64_t to_fill = limits_.compute_units * 256 / std::max(tile.threads(), 32);
      return each * static_cast<double>(std::max(CountTiles(tile), to_fill)) *
             std::max(32 / tile.threads(), 1);
    };
    return *std::min_element(kTiles.begin(), kTiles.end(),
                             [&](const Tile& a, const Tile& b) { return cost(a) < cost(b); });
  }

  // They sum products of f16 in f32, and so lose nothing if the operands are f16 already.
  bool SuitsMatrices() const {
    constexpr int64_t kLocalBytes = 24 << 10;
    const DType dtype = product_.y.dtype;
    return limits_.matrices && limits_.tile < 0 && limits_.max_local_bytes >= kLocalBytes &&
           limits_.max_group_size >= int64_t{4} * limits_.matrices->threads &&
           (dtype == TN_F16 || (dtype == TN_F32 && lowering_.preparing().fast_precision())) &&
           (limits_.products == Products::kTiled || std::min(p_.rows, p_.columns) >= 32);
  }

  void Tiled() {
    constexpr Tile kOfMatrices = {16, 16, 1, 1};
    const std::optional<MatrixShape> matrices = SuitsMatrices() ? limits_.matrices : std::nullopt;
    const Tile& tile = matrices ? kOfMatrices : ChooseTile();
    const int reads_b = product_.reads_windows ? kReadWindows
                        : product_.is_packed
                            ? kReadAcrossDepth
                            : HowToRead(&Axis::s1, p_.columns, p_.b_column, p_.b_depth);
    Launch launch =
        Start("product_tiled",
              {HowToRead(&Axis::s0, p_.rows, p_.a_row, p_.a_depth), reads_b, tile.threads_across,
               tile.threads_down, tile.quads_across, tile.quads_down},
              CountTiles(tile));
    launch.iterations *= 2;
    if (!matrices) return AddGroups(launch, tile.threads());
    launch.shader = "product_matrices";
    std::ranges::copy(std::array{matrices->rows, matrices->columns, matrices->depth},
                      launch.modes.begin() + 6);
    AddGroups(launch, 4 * matrices->threads);
  }

  int64_t PanelBytes() const { return int64_t{4} * p_.depth * limits_.direct.columns(); }

  // A B that is not packed yet goes through scratch memory, in parts that stay in the CPU's cache.
  void Direct() {
    constexpr int64_t kScratchBytes = 4 << 20;
    const DirectShape& shape = limits_.direct;
    const int rows = p_.rows <= 2 ? 1 : shape.rows;
    const int64_t panels = product_.batch * sdk::CeilDiv(p_.columns, shape.columns());
    const int64_t at_once =
        product_.is_packed
            ? panels
            : std::max<int64_t>(std::min(kScratchBytes, limits_.max_buffer_bytes) / PanelBytes(),
                                1);
    const bool by_fours =
        shape.reads_quads && HowToRead(&Axis::s0, p_.rows, p_.a_row, p_.a_depth) == kReadAlongDepth;
    const int reads_a = by_fours ? kReadAlongDepth : kReadScalars;
    p_.repacked = product_.is_packed ? 0 : 1;
    for (int64_t first = 0; first < panels; first += at_once) {
      const int64_t count = std::min(at_once, panels - first);
      p_.first_panel = ToInt(first);
      Launch launch = Start("product_direct", {rows, shape.vectors, reads_a},
                            count * sdk::CeilDiv(p_.rows, rows));
      if (!product_.is_packed) {
        p_.count = ToInt(count * sdk::CeilDiv(p_.depth, kPackDepth) * shape.columns());
        Launch pack = Start("product_pack", {HowBIsRead(), shape.columns()},
                            sdk::CeilDiv(p_.count, limits_.group_size()));
        pack.inputs = {{}, pack.inputs[1]};
        pack.iterations = kPackDepth;
        pack.modes.back() = kOpCopy;
        launch.inputs[1] = pack.output = lowering_.Scratch(TN_F32, count * PanelBytes() / 4);
        launch.inputs[1].dtype = 0;
        pack.output.dtype = product_.y.dtype;
        AddGroups(pack, limits_.group_size());
      }
      AddGroups(launch, shape.threads);
    }
  }

  Lowering& lowering_;
  const Limits& limits_;
  const Product& product_;
  ProductParameters p_;
};

}  // namespace

void ScheduleProduct(Lowering& lowering, const Product& product) {
  ProductSchedule(lowering, product).Lower();
}

}  // namespace tenon::gpu
