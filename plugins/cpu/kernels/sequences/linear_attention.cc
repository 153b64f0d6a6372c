// LinearAttention, token by token. Each head's state is updated where the output holds it.

#include <algorithm>
#include <cmath>
#include <span>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// An input of [batch, tokens, heads * size]. One that is left out has empty vectors.
class Heads {
 public:
  Heads(const sdk::Arg& input, int64_t heads)
      : data_(input.data<const float>()),
        heads_(Size(heads)),
        size_(input ? Size(input.dim(2) / heads) : 0) {}

  // For one of `all` heads, of which neighbours share a vector if there are fewer.
  std::span<const float> At(size_t token, size_t head, size_t all) const {
    return {data_ + (token * heads_ + head / (all / heads_)) * size_, size_};
  }

 private:
  const float* data_;
  size_t heads_;
  size_t size_;
};

class LinearAttentionKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.output(1).dtype() != TN_F32 || node.output(2))
      sdk::Decline("its state is not f32, or is asked for at every token");
  }

  explicit LinearAttentionKernel(sdk::Creating& creating)
      : query_heads_(creating.attributes().Int("q_num_heads")),
        key_heads_(creating.attributes().Int("kv_num_heads")),
        scale_(creating.attributes().Float("scale")) {}

  // A thread has a tap for each row of a state, and then one such row.
  static size_t Prepare(sdk::Preparing& preparing) {
    const sdk::Value state = preparing.output(1);
    const size_t own_bytes =
        RoundUp(Size(state.dim(2)) * sizeof(Tap) + Size(state.dim(3)) * sizeof(float), 64);
    preparing.SetScratch(preparing.threads() * own_bytes);
    return own_bytes;
  }

  void Launch(const sdk::Call& call, size_t own_bytes) const {
    const sdk::Arg states = call.output(1);
    const size_t cost = Size(call.input(0).dim(1) * states.dim(2) * states.dim(3));
    WorkersOf(call).Split(
        Size(states.dim(0) * states.dim(1)), cost, [&](size_t at, size_t end, size_t part) {
          for (; at < end; ++at)
            RunHead(call, at,
                    reinterpret_cast<Tap*>(call.scratch().data<std::byte>() + part * own_bytes));
        });
  }

 private:
  void RunHead(const sdk::Call& call, size_t at, Tap* taps) const {
    const Machine& machine = MachineOf(call);
    const sdk::Arg states = call.output(1);
    const size_t heads = Size(states.dim(1));
    const size_t rows = Size(states.dim(2));
    const size_t columns = Size(states.dim(3));
    const size_t tokens = Size(call.input(0).dim(1));
    const size_t outputs = std::max(Size(query_heads_), heads);
    const size_t head = at % heads;
    const float scale = scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<float>(rows));
    const Heads queries(call.input(0), query_heads_);
    const Heads keys(call.input(1), key_heads_);
    const Heads values(call.input(2), states.dim(1));
    const Heads decays(call.input(4), states.dim(1));
    const Heads betas(call.input(5), call.input(5) ? call.input(5).dim(2) : 1);
    float* const state = states.data<float>() + at * rows * columns;
    const float* past = OffsetOrNull(call.input(3).data<const float>(), at * rows * columns);
    past != nullptr ? std::copy_n(past, rows * columns, state)
                    : std::fill_n(state, rows * columns, 0.0F);
    auto* const spare = reinterpret_cast<float*>(taps + rows);
    const auto times = machine.binary(Binary::kMul, Repeated::kSecond);
    const auto recall = [&](std::span<const float> weights, float* y) {
      for (size_t i = 0; i < rows; ++i) taps[i] = {i * columns, weights[i]};
      machine.pixels.mix(state, {taps, rows}, columns, y);
    };

    for (size_t token = at / heads * tokens, end = token + tokens; token < end; ++token) {
      const std::span key = keys.At(token, head, heads);
      const std::span decay = decays.At(token, head, heads);
      for (size_t i = 0; i < decay.size(); ++i) {
        const float factor = std::exp(decay[i]);
        times(state + i * columns, &factor, state + i * columns, rows / decay.size() * columns);
      }
      const float* change = values.At(token, head, heads).data();
      if (const std::span beta = betas.At(token, head, heads); !beta.empty()) {
        recall(key, spare);
        machine.binary(Binary::kSub)(change, spare, spare, columns);
        times(spare, beta.data(), spare, columns);
        change = spare;
      }
      for (size_t i = 0; i < rows; ++i)
        machine.rows.add_scaled(change, key[i], state + i * columns, columns);
      for (size_t reader = head * outputs / heads; reader < (head + 1) * outputs / heads;
           ++reader) {
        float* y = call.output().data<float>() + (token * outputs + reader) * columns;
        recall(queries.At(token, reader, outputs), y);
        times(y, &scale, y, columns);
      }
    }
  }

  int64_t query_heads_;
  int64_t key_heads_;
  float scale_;
};

}  // namespace

void AddLinearAttentionKernels(sdk::Registry& registry) {
  registry.Claim<LinearAttentionKernel>("LinearAttention", kF32Only);
}

}  // namespace tenon::cpu
