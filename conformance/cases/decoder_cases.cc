// A language model's block, run token by token with its cache as state. The device gets the fixed
// form of docs/state.md, and the oracle runs the model as it is written, with a cache that grows.
#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/cases/cases.h"
#include "conformance/generation/data.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr int64_t kBatch = 2;
constexpr int64_t kWidth = 64;
constexpr int64_t kCacheHeads = 2;
constexpr int64_t kHeadSize = 16;
constexpr int64_t kCapacity = 48;
constexpr int64_t kPadding = 3;  // The tokens that the batch's second row starts late by.

// What the state is cut back to before a run, unless negative, and how many tokens the run has.
struct Turn {
  int64_t keep;
  int64_t tokens;
};
// A prompt, enough single tokens to be replayed, a step back, a full cache, and a new start.
constexpr auto kTurns = std::to_array<Turn>({{-1, 5},
                                             {-1, 1},
                                             {-1, 1},
                                             {-1, 1},
                                             {-1, 1},
                                             {-1, 1},
                                             {-1, 1},
                                             {7, 1},
                                             {-1, 1},
                                             {-1, 38},
                                             {-1, 1},
                                             {0, 5}});

constexpr const char* kHeader = R"(
    (f32[n,t,64] x, i64[n,t] positions, bool[n,total] mask, f32[n,2,p,16] past_key,
     f32[n,2,p,16] past_value) => (y, present_key, present_value) {)";
// Gives four heads of queries, and two of keys and of values.
constexpr const char* kRotation = R"(
      heads = Transpose<perm = [0, 2, 1, 3]>(Reshape(qkv, [0, 0, 8, 16]))
      q, k, v = Split<axis = 1>(heads, [4, 2, 2])
      q = RotaryEmbedding(q, cos, sin, positions)
      k = RotaryEmbedding(k, cos, sin, positions))";
constexpr const char* kCausalAttention = R"(
      mixed, present_key, present_value =
          Attention<is_causal = 1>(q, k, v, _, past_key, past_value))";
constexpr const char* kMaskedAttention = R"(
      present_key = Concat<axis = 2>(past_key, k)
      present_value = Concat<axis = 2>(past_value, v)
      total = Shape(present_key)[2]
      queries = Unsqueeze(Range(Shape(past_key)[2], total, 1), [1])
      visible = And(LessOrEqual(Range(0, total, 1), queries), Unsqueeze(mask, [1, 2]))
      mixed = Attention(q, present_key, present_value, visible))";
constexpr const char* kFooter = R"(
      y = Reshape(Transpose<perm = [0, 2, 1, 3]>(mixed), [0, 0, 64]) })";

enum class Weights : uint8_t { kFloats, kBlocks, kBlocksThatMayRound };

struct Variant {
  const char* name;
  Weights weights;
  bool has_mask;
};
constexpr auto kVariants =
    std::to_array<Variant>({{"causal", Weights::kFloats, false},
                            {"padded", Weights::kFloats, true},
                            {"4-bit", Weights::kBlocks, false},
                            {"4-bit-rounded", Weights::kBlocksThatMayRound, true}});

// A statement that gives the name a tensor of whole numbers over `divisor`, which f16 holds.
std::string Constant(const std::string& name, DType dtype, int64_t rows, int64_t columns,
                     std::pair<int64_t, int64_t> range, int divisor, Random& random) {
  std::vector<std::string> numbers(rows * columns);
  for (std::string& number : numbers)
    number = std::to_string(random.Int(range.first, range.second));
  return "\n" + name + " = " + std::string(DTypeName(dtype)) + "[" + std::to_string(rows) + "," +
         std::to_string(columns) + "]{" + support::Join(numbers, ",") + "}" +
         (divisor != 1 ? " / " + std::to_string(divisor) : "");
}

std::string TextOf(const Variant& variant, Random& random) {
  constexpr int64_t kColumns = 8 * kHeadSize;
  std::string text = kHeader;
  for (const char* table : {"cos", "sin"})
    text += Constant(table, TN_F32, kCapacity, kHeadSize / 2, {-64, 64}, 64, random);
  if (variant.weights == Weights::kFloats) {
    text += Constant("w", TN_F32, kWidth, kColumns, {-64, 64}, 256, random);
  } else {
    text += Constant("w", TN_U4, kWidth, kColumns, {0, 15}, 1, random);
    text += Constant("scales", TN_F32, 2, kColumns, {-16, 16}, 512, random);
    text += Constant("zero_points", TN_U4, 2, kColumns, {6, 9}, 1, random);
    text += "\nw = DequantizeLinear<axis = 0, block_size = 32>(w, scales, zero_points)";
  }
  text += "\nqkv = MatMul<may_round_input = ";
  text += variant.weights == Weights::kBlocksThatMayRound ? "1" : "0";
  text += ">(RMSNormalization(x, Expand(1.0, [64])), w)";
  return text + kRotation + (variant.has_mask ? kMaskedAttention : kCausalAttention) + kFooter;
}

Tensor FirstSteps(const Tensor& cache, int64_t steps) {
  Tensor first(TN_F32, {kBatch, kCacheHeads, steps, kHeadSize});
  for (int64_t line = 0; steps > 0 && line < kBatch * kCacheHeads; ++line) {
    std::ranges::copy(
        cache.elements<float>().subspan(line * cache.dims()[2] * kHeadSize, steps * kHeadSize),
        &first.elements<float>()[line * steps * kHeadSize]);
  }
  return first;
}

// The inputs but for the cache. Without a mask, the second row's positions still differ.
std::vector<Tensor> InputsOf(int64_t length, int64_t tokens, bool half, Random& random) {
  const Tensor positions(TN_I64, {kBatch, tokens});
  const Tensor mask(TN_BOOL, {kBatch, length + tokens});
  for (int64_t row = 0; row < kBatch; ++row) {
    for (int64_t i = 0; i < length + tokens; ++i) {
      mask.elements<bool>()[row * (length + tokens) + i] = i >= row * kPadding;
      if (i < length) continue;
      positions.elements<int64_t>()[row * tokens + i - length] =
          std::max<int64_t>(i - row * kPadding, 0);
    }
  }
  return {MakeTensor(TN_F32, {kBatch, tokens, kWidth}, {"range", -1, 1}, {half}, random), positions,
          mask};
}

void Decode(Session& session, const Program& program, const Program& oracle,
            const Comparison& comparison) {
  Random random(session.settings().seed);
  Executor executor(program);
  std::vector<Tensor> caches(2, FirstSteps({}, 0));
  for (const auto [keep, tokens] : kTurns) {
    if (keep >= 0) {
      executor.TruncateState(keep);
      for (Tensor& cache : caches) cache = FirstSteps(cache, keep);
    }
    const int64_t length = caches[0].dims()[2];
    std::vector<Tensor> inputs = InputsOf(length, tokens, session.device().half, random);
    std::vector<Tensor> outputs = executor.Run(inputs);
    for (const char* name : {"past_key", "past_value"}) outputs.push_back(executor.State(name));
    inputs.insert(inputs.end(), caches.begin(), caches.end());
    const std::vector<Tensor> expected = OrUnverified([&] { return Executor(oracle).Run(inputs); });
    const std::string problem = Disagreement(outputs, expected, comparison);
    Require(problem.empty(), "with " + std::to_string(tokens) + " new tokens after " +
                                 (keep >= 0 ? "a cut back to " : "") + std::to_string(length) +
                                 ", where outputs 1 and 2 are the keys and values: " + problem);
    caches = {expected[1], expected[2]};
  }
}

Route RunDecoder(Session& session, const Variant& variant) {
  Random random(session.settings().seed);
  const Graph graph = Graph::Parse(session.runtime(), TextOf(variant, random));
  const Program oracle = session.CompileOracle(graph);
  const Device& device = session.device();
  Placement placement;
  // Only without validation is the cache written in place.
  for (const bool validate : {true, false}) {
    Options options = session.DeviceOptions(validate, validate ? 3 : 1, /*quantized=*/true);
    options.Set("devices", device.id + ",reference");
    options.Set("state:past_*", "present_*").Set("state_axis:past_*", "2");
    const Program program =
        session.Compile(graph, options.Set("state_capacity", std::to_string(kCapacity)));
    placement = PlacementOf(program);
    if (std::ranges::count(placement.steps, device.id, &Step::device) == 0)
      throw UnclaimedError(Error(TN_UNSUPPORTED, "it takes no node of a decoder"));
    Comparison comparison = session.ComparisonFor(AccuracyOf(""), {});
    // Rounding to a byte is as coarse as bf16, and happens once.
    if (placement.may_round && !comparison.bf16) {
      comparison = {.accuracy = {.narrow_factor = 8, .scale = comparison.accuracy.scale},
                    .bf16 = true};
    }
    Decode(session, program, oracle, comparison);
  }
  return placement.route;
}

}  // namespace

void AddDecoderCases(Cases& cases) {
  for (const Variant& variant : kVariants) {
    cases.push_back({std::string("graph/decoder/") + variant.name,
                     [&variant](Session& session) { return RunDecoder(session, variant); }});
  }
}

}  // namespace tenon::conformance
