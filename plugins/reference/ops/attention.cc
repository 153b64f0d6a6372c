// The ops of a transformer.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/product.h"

namespace tenon::reference {
namespace {

// A tensor as [batch, heads, length, width].
struct Heads {
  Ints dims;
  Floats values;
};

// [batch, length, heads, width] from [batch, heads, length, width], or the other way round.
Heads SwapMiddle(const Heads& from) {
  const Ints& dims = from.dims;
  const Ints strides = Strides(dims);
  const Ints swapped = {dims[0], dims[2], dims[1], dims[3]};
  return {swapped,
          Pick(from.values, Offsets(swapped, Ints{strides[0], strides[2], strides[1], 1}))};
}

// One of rank 3 is [batch, length, heads * width].
Heads ReadHeads(Arg from, int64_t heads) {
  if (from.rank() == 4) return {ToInts(from.dims()), ReadFloats(from)};
  return SwapMiddle({{from.dim(0), from.dim(1), heads, from.dim(2) / heads}, ReadFloats(from)});
}

void WriteHeads(Arg to, const Heads& heads) {
  Write(to, to.rank() == 4 ? heads.values : SwapMiddle(heads).values);
}

// The keys or the values, after those of the past.
Heads ReadWithPast(const Call& call, Arg current, Arg past) {
  Heads now = ReadHeads(current, call.attributes().Int("kv_num_heads"));
  if (!past) return now;
  const Floats before = ReadFloats(past);
  Heads all = {now.dims, {}};
  all.dims[2] += past.dim(2);
  const int64_t old_run = CountFrom(past, 2);
  const int64_t new_run = now.dims[2] * now.dims[3];
  for (int64_t head = 0; head < CountBefore(past, 2); ++head) {
    const auto old_first = before.begin() + head * old_run;
    const auto new_first = now.values.begin() + head * new_run;
    all.values.insert(all.values.end(), old_first, old_first + old_run);
    all.values.insert(all.values.end(), new_first, new_first + new_run);
  }
  return all;
}

// Whether the attributes let a query see a key that lies `ahead` places after it.
bool IsInWindow(AttributeView attributes, int64_t ahead) {
  const int64_t left = attributes.Int("left_window_size", -1);
  const int64_t right =
      attributes.Int("is_causal") != 0 ? 0 : attributes.Int("right_window_size", -1);
  return (left < 0 || -ahead <= left) && (right < 0 || ahead <= right);
}

// What all the kinds of mask add to scores of [batch, heads, queries, keys].
Floats SumMasks(const Call& call, const Ints& dims) {
  const Arg mask = call.input(3);
  const Arg past = call.input(4);
  const Floats mask_values = ReadFloats(mask);
  const int64_t queries = dims[2];
  const int64_t keys = dims[3];
  const int64_t mask_keys = mask ? mask.dim(-1) : keys;
  const Ints mask_rows =
      BroadcastOffsets(mask ? mask.dims().first(mask.rank() - 1) : Dims(), Dims(dims).first(3));
  Ints lengths = ReadInts(call.input(6));
  for (int64_t& length : lengths) length = std::clamp<int64_t>(length, 0, INT64_MAX / 2);
  Floats bias(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(bias); ++i) {
    const int64_t row = i / keys;
    const int64_t key = i % keys;
    const int64_t length = lengths.empty() ? keys : lengths[row / queries / dims[1]];
    // The queries follow the past, or else are the last of the keys that are in use.
    const int64_t first_query = past ? past.dim(2) : lengths.empty() ? 0 : length - queries;
    if (key >= mask_keys || key >= length ||
        !IsInWindow(call.attributes(), key - first_query - row % queries)) {
      bias[i] = -kInfinity;
    } else if (mask) {
      const double value = mask_values[mask_rows[row] * mask_keys + key];
      bias[i] = mask.dtype() != TN_BOOL ? value : value != 0 ? 0 : -kInfinity;
    }
  }
  return bias;
}

// Makes zeros of the rows of `values` whose queries see no key.
void ClearMaskedRows(const Floats& bias, int64_t keys, Floats& values, int64_t width) {
  for (int64_t row = 0; row * width < std::ssize(values); ++row) {
    const auto first = bias.begin() + row * keys;
    if (std::count(first, first + keys, -kInfinity) == keys)
      std::fill_n(values.begin() + row * width, width, 0);
  }
}

void Attention(const Call& call) {
  const AttributeView attributes = call.attributes();
  const Heads q = ReadHeads(call.input(0), attributes.Int("q_num_heads"));
  const Heads k = ReadWithPast(call, call.input(1), call.input(4));
  const Heads v = ReadWithPast(call, call.input(2), call.input(5));
  Write(call.output(1), k.values);
  Write(call.output(2), v.values);

  // The query heads that share one key head are seen as one, with all their rows.
  const int64_t batch = q.dims[0];
  const int64_t heads = k.dims[1];
  const int64_t rows = q.dims[1] / heads * q.dims[2];
  const int64_t keys = k.dims[2];
  const int64_t width = q.dims[3];
  const Ints transposed = {batch, heads, width, keys};
  const Ints strides = Strides(k.dims);
  Floats scores = MatrixProduct(
      call, q.values, Ints{batch, heads, rows, width},
      Pick(k.values, Offsets(transposed, Ints{strides[0], strides[1], 1, width})), transposed);

  const auto report = [&](int64_t stage) {
    if (attributes.Int("qk_matmul_output_mode") == stage) Write(call.output(3), scores);
  };
  const double scale = attributes.Has("scale") ? attributes.Float("scale")
                                               : 1 / std::sqrt(static_cast<double>(width));
  for (double& score : scores) score *= scale;
  report(0);
  if (const double cap = attributes.Float("softcap"); cap > 0) {
    for (double& score : scores) score = cap * std::tanh(score / cap);
  }
  report(1);
  const Ints dims = {batch, q.dims[1], q.dims[2], keys};
  const Floats bias = SumMasks(call, dims);
  for (size_t i = 0; i < scores.size(); ++i) scores[i] += bias[i];
  report(2);
  scores = ChangeGroups(std::move(scores), dims, {3}, Softmax);
  ClearMaskedRows(bias, keys, scores, keys);
  report(3);
  Floats y = MatrixProduct(call, scores, Ints{batch, heads, rows, keys}, v.values, v.dims);
  ClearMaskedRows(bias, keys, y, v.dims[3]);
  WriteHeads(call.output(), {{batch, q.dims[1], q.dims[2], v.dims[3]}, std::move(y)});
}

void RotaryEmbedding(const Call& call) {
  const AttributeView attributes = call.attributes();
  Heads x = ReadHeads(call.input(0), attributes.Int("num_heads"));
  const Arg cache = call.input(1);
  const Floats cosines = ReadFloats(cache);
  const Floats sines = ReadFloats(call.input(2));
  const int64_t length = x.dims[2];
  const int64_t width = x.dims[3];
  const int64_t rotated = attributes.Int("rotary_embedding_dim");
  const int64_t pairs = (rotated == 0 ? width : rotated) / 2;
  const bool interleaved = attributes.Int("interleaved") != 0;

  // The row of the caches for each token of each batch.
  Ints positions = call.input(3) ? ReadInts(call.input(3)) : Progression(x.dims[0] * length);
  for (int64_t& position : positions)
    position = CheckedIndex(position, CountBefore(cache, cache.rank() - 1));
  for (int64_t row = 0; row < std::ssize(x.values) / width; ++row) {
    const int64_t angles =
        positions[row / length / x.dims[1] * length + row % length] * cache.dim(-1);
    for (int64_t i = 0; i < pairs; ++i) {
      double& first = x.values[row * width + (interleaved ? 2 * i : i)];
      double& second = x.values[row * width + (interleaved ? 2 * i + 1 : pairs + i)];
      const double real = cosines[angles + i] * first - sines[angles + i] * second;
      second = sines[angles + i] * first + cosines[angles + i] * second;
      first = real;
    }
  }
  WriteHeads(call.output(), x);
}

constexpr Kernel kKernels[] = {
    {"Attention", kFloats, Attention, 2},
    {"RotaryEmbedding", kFloats, RotaryEmbedding},
};

}  // namespace

Family AttentionKernels() { return kKernels; }

}  // namespace tenon::reference
