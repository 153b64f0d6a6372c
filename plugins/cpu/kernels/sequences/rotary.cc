// RotaryEmbedding.

#include <algorithm>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// The two elements of pair i are at i * kStep and `gap` after that.
template <size_t kStep>
void Rotate(const float* __restrict x, const float* __restrict cosines,
            const float* __restrict sines, size_t pairs, size_t gap, float* __restrict y) {
  for (size_t i = 0; i < pairs; ++i)
    y[i * kStep] = cosines[i] * x[i * kStep] - sines[i] * x[i * kStep + gap];
  for (size_t i = 0; i < pairs; ++i)
    y[i * kStep + gap] = sines[i] * x[i * kStep] + cosines[i] * x[i * kStep + gap];
}

void RotaryEmbedding(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const sdk::Arg cache = call.input(1);
  // One of rank 3 is [batch, tokens, heads * width], and one of rank 4 [batch, heads, tokens,
  // width].
  const bool heads_inside = x.rank() == 3;
  const size_t heads = Size(heads_inside ? call.attributes().Int("num_heads") : x.dim(1));
  const size_t tokens = Size(x.dim(-2));
  const size_t width = Size(x.dim(-1)) / (heads_inside ? heads : 1);
  const int64_t rotated = call.attributes().Int("rotary_embedding_dim");
  const size_t pairs = (rotated == 0 ? width : Size(rotated)) / 2;
  const bool interleaved = call.attributes().Int("interleaved") != 0;
  const size_t all_tokens = Size(x.dim(0)) * tokens;
  if (call.input(3)) Indices(call.input(3)).Check(all_tokens, cache.dim(0));

  WorkersOf(call).Split(all_tokens, heads * width, [&](size_t token, size_t end, size_t) {
    for (; token < end; ++token) {
      const size_t position =
          call.input(3) ? Indices(call.input(3)).Place(token, cache.dim(0)) : token;
      const float* cosines = cache.data<const float>() + position * Size(cache.dim(-1));
      const float* sines = call.input(2).data<const float>() + position * Size(cache.dim(-1));
      const size_t first =
          heads_inside ? token * heads : token / tokens * heads * tokens + token % tokens;
      for (size_t head = 0; head < heads; ++head) {
        const size_t at = (first + head * (heads_inside ? 1 : tokens)) * width;
        const float* from = x.data<const float>() + at;
        float* to = call.output().data<float>() + at;
        interleaved ? Rotate<2>(from, cosines, sines, pairs, 1, to)
                    : Rotate<1>(from, cosines, sines, pairs, pairs, to);
        std::copy(from + 2 * pairs, from + width, to + 2 * pairs);
      }
    }
  });
}

}  // namespace

void AddRotaryKernels(sdk::Registry& registry) {
  registry.Claim("RotaryEmbedding", kF32Only, RotaryEmbedding);
}

}  // namespace tenon::cpu
