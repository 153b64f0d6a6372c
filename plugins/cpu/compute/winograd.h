// 3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3).
//
// The filters are transformed in every run. Stored, they would be four times as large, and reading
// them from memory would take longer than transforming them in the cache does.

#ifndef TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_H_
#define TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/compute/window.h"
#include "plugins/cpu/compute/winograd_guard.h"

namespace tenon::cpu {

class Winograd {
 public:
  // Whether the method applies, and is faster than direct convolution, for weights that have a
  // guard.
  static bool Pays(const Window& window, const Panels& panels);

  Winograd(const Machine& machine, const Window& window, const Panels& panels,
           const WinogradGuard& guard, size_t threads);

  size_t scratch_words() const { return flag_words_ + work_words_; }

  // Tiles that the guard finds unsafe are convolved directly. If that is most of them, it does
  // nothing and gives false, since direct convolution of the whole is then faster.
  bool Run(const Workers& workers, const float* x, const Word* packed, const Epilogue& epilogue,
           float* y, float* scratch) const;

 private:
  struct Place {
    size_t image;
    size_t y;
    size_t x;
  };

  Place Locate(size_t tile) const;
  // The pixels that a tile reads, row by row.
  std::array<const float*, kWinogradPositions> PixelsOf(const float* x, size_t tile) const;
  // Sets a flag for each tile, and gives how many are unsafe.
  size_t FindUnsafe(const Workers& workers, const float* x, uint8_t* unsafe, float* scratch) const;
  void RunDirectly(const Workers& workers, const float* x, const Word* packed,
                   const Epilogue& epilogue, std::span<const size_t> tiles, float* y,
                   float* scratch) const;
  void TransformInput(const float* x, size_t tile, float* inputs) const;
  void TransformOutputs(const float* products, size_t first, size_t count,
                        const Panels::Panel& panel, const Epilogue& epilogue, const uint8_t* unsafe,
                        float* y) const;
  void RunByTiles(const Workers& workers, const float* x, const Word* packed,
                  const Epilogue& epilogue, const uint8_t* unsafe, float* y, float* scratch) const;
  void RunByPanels(const Workers& workers, const float* x, const Word* packed,
                   const Epilogue& epilogue, const uint8_t* unsafe, float* y, float* scratch) const;
  void MultiplyPanel(const float* inputs, size_t tiles, const Word* taps, size_t width,
                     float* products, float* filters) const;

  const Machine& machine_;
  Window window_;
  Panels panels_;
  const WinogradGuard& guard_;
  size_t tiles_;
  std::vector<float> zeros_;  // A pixel of padding.
  // Whether the filters are transformed first and the threads share out the tiles. Otherwise a
  // block's inputs are transformed first and the threads share out the panels.
  bool by_tiles_ = false;
  size_t block_ = 0;  // The most tiles that are multiplied together.
  // When by panels: the channels of filters that are transformed and then used from the cache.
  size_t filter_channels_ = 0;
  // Words from one of the 36 positions to the next.
  size_t input_step_ = 0;
  size_t filter_step_ = 0;
  size_t product_step_ = 0;
  size_t shared_words_ = 0;
  size_t own_words_ = 0;
  // The scratch memory is the flags of the tiles, then room for whichever step is under way.
  size_t flag_words_ = 0;
  size_t work_words_ = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_H_
