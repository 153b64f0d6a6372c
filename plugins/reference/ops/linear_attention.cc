// LinearAttention: each head keeps a matrix that maps keys to values, and updates it at each token.
#include <algorithm>
#include <cmath>
#include <span>

#include "plugins/reference/families.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/values.h"

namespace tenon::reference {
namespace {

using Vector = std::span<const double>;

// An input of [batch, steps, heads * size]. An absent one gives empty vectors.
class Heads {
 public:
  Heads(Arg input, int64_t heads)
      : values_(ReadFloats(input)), heads_(heads), size_(input ? input.dim(2) / heads : 0) {}

  // The head that serves `head` of `all`, where neighbours share one if there are fewer.
  Vector At(int64_t token, int64_t head, int64_t all) const {
    return Vector(values_).subspan((token * heads_ + head / (all / heads_)) * size_, size_);
  }

 private:
  Floats values_;
  int64_t heads_;
  int64_t size_;
};

// The sum of the rows of `state`, each times its element of `weights`.
Floats Recall(Vector state, Vector weights) {
  Floats sum(state.size() / weights.size());
  for (size_t i = 0; i < state.size(); ++i)
    sum[i % sum.size()] += weights[i / sum.size()] * state[i];
  return sum;
}

// `decay` has one element, or one for each of the key's. It and `beta` may be empty.
void Update(std::span<double> state, Vector key, Vector value, Vector decay, Vector beta) {
  const size_t columns = value.size();
  for (size_t row = 0; !decay.empty() && row < key.size(); ++row) {
    const double factor = std::exp(decay[row % decay.size()]);
    for (double& element : state.subspan(row * columns, columns)) element *= factor;
  }
  Floats change(value.begin(), value.end());
  if (!beta.empty()) {
    const Floats recalled = Recall(state, key);
    for (size_t j = 0; j < columns; ++j) change[j] = beta[0] * (value[j] - recalled[j]);
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += key[i / columns] * change[i % columns];
}

void LinearAttention(const Call& call) {
  const Arg present = call.output(1);
  const int64_t steps = call.input(0).dim(1);
  const int64_t heads = present.dim(1);
  const int64_t value_size = present.dim(3);
  const int64_t state_size = present.dim(2) * value_size;
  const int64_t query_heads = call.attributes().Int("q_num_heads");
  const int64_t output_heads = std::max(query_heads, heads);
  const int64_t readers = output_heads / heads;  // Of each state.
  const double given = call.attributes().Float("scale");
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(present.dim(2)));

  const Heads queries(call.input(0), query_heads);
  const Heads keys(call.input(1), call.attributes().Int("kv_num_heads"));
  const Heads values(call.input(2), heads);
  const Heads decays(call.input(4), heads);
  const Heads betas(call.input(5), call.input(5) ? call.input(5).dim(2) : 1);
  Floats states = call.input(3) ? ReadFloats(call.input(3)) : Floats(present.count());
  Floats y(call.output().count());
  Floats snapshots(call.output(2) ? call.output(2).count() : 0);

  Pacer pacer(call);
  for (int64_t token = 0; token < present.dim(0) * steps; ++token) {
    for (int64_t head = 0; head < heads; ++head) {
      pacer.Count(state_size * readers);
      const auto state =
          std::span(states).subspan((token / steps * heads + head) * state_size, state_size);
      Update(state, keys.At(token, head, heads), values.At(token, head, heads),
             decays.At(token, head, heads), betas.At(token, head, heads));
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        const Floats recalled = Recall(state, queries.At(token, reader, output_heads));
        for (int64_t j = 0; j < value_size; ++j) {
          y[(token * output_heads + reader) * value_size + j] = scale * recalled[j];
        }
      }
      if (snapshots.empty()) continue;
      std::ranges::copy(state, snapshots.begin() + (token * heads + head) * state_size);
    }
  }
  Write(call.output(), y);
  Write(present, states);
  Write(call.output(2), snapshots);
}

constexpr Kernel kKernels[] = {{"LinearAttention", kFloats, LinearAttention}};

}  // namespace

Family LinearAttentionKernels() { return kKernels; }

}  // namespace tenon::reference
