// The kernels that a language model adds, with mistakes that show when it is run token by token.
// Like those of special_cases.cc, only the plugins of the kind "special" have them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

class CacheWriter {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.input(0).rank() != 4 || (node.attributes().Int("axis") + 4) % 4 != 2 ||
        node.attributes().String("mode") != "linear" || !node.input(2)) {
      sdk::Decline("it writes only to a cache of [batch, heads, steps, size]");
    }
  }

  // Gives the number of elements that each line gains.
  static int64_t Prepare(sdk::Preparing& preparing) {
    preparing.AllowOverwrite(0, 0);
    return preparing.input(1).dim(2) * preparing.input(1).dim(3);
  }

  static void Launch(const sdk::Call& call, int64_t count) {
    const sdk::Arg update = call.input(1);
    const sdk::Arg y = call.output();
    std::memmove(y.data(), call.input(0).data(), y.count() * sizeof(float));
    for (int64_t line = 0; line < y.dim(0) * y.dim(1); ++line) {
      const int64_t place = call.input(2).data<const int64_t>()[line / y.dim(1)];
      if (place < 0 || place > y.dim(2) - update.dim(2)) sdk::Invalid("an index is out of range");
      std::copy_n(update.data<const float>() + line * count, count,
                  y.data<float>() + (line * y.dim(2) + place) * y.dim(3));
    }
  }
};

void AcceptRotation(const sdk::Node& node) {
  if (node.input(0).rank() != 4 || !node.input(3) || node.attributes().Int("interleaved") != 0 ||
      node.attributes().Int("rotary_embedding_dim") != 0) {
    sdk::Decline("it rotates only the halves of whole heads, by position");
  }
}

void Rotate(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const int64_t tokens = x.dim(2);
  const int64_t half = x.dim(3) / 2;
  const int64_t table = call.input(1).dim(0);
  for (int64_t row = 0; row < x.count() / x.dim(3); ++row) {
    const int64_t item =
        FAULT(one_token_has_one_position) && tokens == 1 ? 0 : row / tokens / x.dim(1);
    const int64_t position = call.input(3).data<const int64_t>()[item * tokens + row % tokens];
    if (position < -table || position >= table) sdk::Invalid("a position is out of range");
    const int64_t at = (position + table) % table * half;
    const float* from = x.data<const float>() + row * 2 * half;
    float* to = call.output().data<float>() + row * 2 * half;
    for (int64_t i = 0; i < half; ++i) {
      const float cosine = call.input(1).data<const float>()[at + i];
      const float sine = call.input(2).data<const float>()[at + i];
      to[i] = cosine * from[i] - sine * from[half + i];
      to[half + i] = sine * from[i] + cosine * from[half + i];
    }
  }
}

class BlockProduct {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.input(1).rank() != 2 || node.input_quantization(1).block_size() == 0)
      sdk::Decline("its weights are not a matrix of blocks");
  }

  explicit BlockProduct(sdk::Creating& creating) {
    const sdk::Node node = creating.node();
    const sdk::Quantization steps = node.input_quantization(1);
    const int64_t columns = node.input(1).dim(1);
    weights_ = node.input(1).ReadDoubles();
    for (int64_t i = 0; i < std::ssize(weights_); ++i) {
      const int64_t block = i / columns / steps.block_size() * columns + i % columns;
      const int64_t zero_point = FAULT(zero_points_in_wrong_half) ? block ^ 1 : block;
      weights_[i] = (weights_[i] - steps.zero_point(zero_point)) * steps.scale(block);
    }
    if (node.may_round_input() || FAULT(rounds_input_unasked))
      levels_ = FAULT(rounds_input_to_4_bits) ? 7 : 127;
  }

  void Launch(const sdk::Call& call) const {
    const int64_t depth = call.input(1).dim(0);
    const int64_t columns = call.input(1).dim(1);
    for (int64_t row = 0; row < call.output().count() / columns; ++row) {
      const float* first = call.input(0).data<const float>() + row * depth;
      std::vector<double> x(first, first + depth);
      double largest = 0;
      for (const double value : x) largest = std::max(largest, std::abs(value));
      for (double& value : x) {
        if (levels_ > 0 && largest > 0)
          value = std::round(value / largest * levels_) * largest / levels_;
      }
      for (int64_t column = 0; column < columns; ++column) {
        double sum = 0;
        for (int64_t k = 0; k < depth; ++k) sum += x[k] * weights_[k * columns + column];
        call.output().data<float>()[row * columns + column] = static_cast<float>(sum);
      }
    }
  }

 private:
  std::vector<double> weights_;
  double levels_ = 0;  // That an input is rounded to on either side of zero, unless 0.
};

}  // namespace

const float* KeysToRead(const sdk::Call& call) {
  const sdk::Arg keys = call.input(1);
  if (!FAULT(keeps_stale_cache_row) || !call.input(6)) return keys.data<const float>();
  // A packed copy, to which each token is taken to add only rows that were never there before.
  static std::vector<float> packed;
  static int64_t rows = 0;
  if (call.input(0).dim(2) > 1 || std::ssize(packed) != keys.count()) rows = 0;
  packed.resize(keys.count());
  for (int64_t i = 0; i < keys.count(); ++i) {
    if (i / keys.dim(3) % keys.dim(2) >= rows) packed[i] = keys.data<const float>()[i];
  }
  rows = std::max(rows, *call.input(6).data<const int64_t>());
  return packed.data();
}

void AddDecoderKernels(sdk::Registry& registry) {
  constexpr DTypeSet kF32 = DTypes(TN_F32);
  registry.Claim<CacheWriter>("TensorScatter", kF32);
  registry.Claim("RotaryEmbedding", kF32, Rotate, AcceptRotation);
  tn_claim& product = registry.Claim<BlockProduct>("tenon.QuantizedMatMul", kF32);
  product.flags = TN_CLAIM_PER_BLOCK;
  product.weight_dtypes = DTypes(TN_U4);
}

}  // namespace tenon::faults
