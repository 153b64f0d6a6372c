// Decompositions of the random ops, down to integer arithmetic.
#include <bit>

#include "core/ops/decompositions/table.h"

namespace tenon::core {
namespace {

// Philox4x32-10 (Salmon and others, 2011). Each 32-bit word is held in a u64, so that one product
// gives both its halves.
Status RandomBits(Expansion& e) {
  e.Run(
      "word = 0x100000000  mask = word - 1  count = ReduceProd<keepdims = 0>(shape)"
      "  state = Cast<to = u64>(state)  low = BitwiseAnd(state, mask)  high = state / word"
      "  block = Cast<to = u64>(Unsqueeze(Range(0, (count + 3) / 4, 1), [1]))"
      "  c0 = BitwiseAnd(block, mask)  c1 = block / word  c2 = low[1]  c3 = high[1]"
      "  k0 = low[0]  k1 = high[0]");
  for (int round = 0; round < 10; ++round) {
    e.Run(
        "p0 = c0 * 0xD2511F53  p1 = c2 * 0xCD9E8D57"
        "  c0 = BitwiseXor(BitwiseXor(p1 / word, c1), k0)  c1 = BitwiseAnd(p1, mask)"
        "  c2 = BitwiseXor(BitwiseXor(p0 / word, c3), k1)  c3 = BitwiseAnd(p0, mask)"
        "  k0 = BitwiseAnd(k0 + 0x9E3779B9, mask)  k1 = BitwiseAnd(k1 + 0xBB67AE85, mask)");
  }
  e.Run(
      "y = Reshape<allowzero = 1>(Cast<to = u32>([Concat<axis = 1>(c0, c1, c2, c3)][:count]), "
      "shape)");
  return Ok();
}

// As many of each word's top bits as the dtype holds exactly.
Status StatelessUniform(Expansion& e) {
  const int64_t dtype = e.context().Int("dtype");
  const int bits = dtype == TN_F64 ? 32 : dtype == TN_F32 ? 24 : dtype == TN_F16 ? 11 : 8;
  e.Run("y = Cast<to = @dtype>(tenon.RandomBits(state, shape) / $0) * (1.0 / $1)",
        int64_t{1} << (32 - bits), int64_t{1} << bits);
  return Ok();
}

// Box and Muller's method.
Status StatelessNormal(Expansion& e) {
  e.Run(
      "u = Cast<to = $0>(tenon.RandomBits(state, [shape, 2]) / 256)  unit = 1.0 / 0x1000000"
      "  radius = Sqrt(-2 * Log((Gather<axis = -1>(u, 0) + 1) * unit))"
      "  y = radius * Cos(Gather<axis = -1>(u, 1) * unit * 6.283185307179586)",
      e.context().Int("dtype") == TN_F64 ? "f64" : "f32");
  return Ok();
}

// A bijection that sends nearby numbers far apart: the finaliser of SplitMix64.
uint64_t Scatter(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Names the node's own `state`, the `shape` of its output and that output's `dtype`.
Status NameStream(Expansion& e) {
  const InferContext& c = e.context();
  const tn_attribute* seed = c.attributes().Find("seed");
  uint64_t stream = 0;
  if (seed == nullptr) {
    // Parts of one decomposition share an origin, so the name tells them apart.
    stream = Scatter(static_cast<uint64_t>(c.node().origin) + 2);
    for (const char letter : c.node().name) stream = Scatter(stream + static_cast<uint8_t>(letter));
  } else {
    stream = seed->type == TN_ATTRIBUTE_INT ? static_cast<uint64_t>(c.Int("seed"))
                                            : std::bit_cast<uint32_t>(c.attributes().Float("seed"));
  }
  e.SetRandomState("state");
  e.Run("state = state + [$0, 0]  dtype = $1  shape = $2", Scatter(stream), c.outputs()[0].dtype(),
        c.has(0) ? "Shape(x)" : "@shape");
  return Ok();
}

Status Dropout(Expansion& e) {
  const InferContext& c = e.context();
  if (!c.has(2) || c.Scalar(2).Is(0) || (c.data(1) != nullptr && c.data(1)->DoubleAt(0) == 0)) {
    e.Run("y = x  mask = Expand(true, Shape(x))");
    return Ok();
  }
  e.Widen();
  TN_RETURN_IF_ERROR(NameStream(e));
  e.Run(
      "ratio = Where(Reshape(training_mode, []), CastLike(Reshape(ratio ?? 0.5, []), x), 0)"
      "  mask = Not(Less(CastLike(tenon.RandomUniform(state, shape), x), ratio))"
      "  y = Where(mask, x / (1 - ratio), 0)");
  return Ok();
}

// In halves, since the distance between the bounds may overflow.
constexpr std::string_view kUniform =
    "y = (tenon.RandomUniform<dtype = dtype>(state, shape) * ((@high - @low) / 2) + @low / 2) * 2";
constexpr std::string_view kNormal =
    "y = tenon.RandomNormal<dtype = dtype>(state, shape) * @scale + @mean";

constexpr DecompositionRow kRows[] = {
    {"tenon.RandomBits", 0, "", RandomBits,
     "Add BitwiseAnd BitwiseXor Cast Concat Div Gather Mul Range Slice"},
    {"tenon.RandomUniform", 0, "", StatelessUniform, "Cast Div Mul tenon.RandomBits"},
    {"tenon.RandomNormal", kWiden, "", StatelessNormal,
     "Add Cos Div Gather Log Mul Sqrt tenon.RandomBits"},
    {"tenon.RandomSplit", 0,
     "words = Cast<to = i64>(tenon.RandomBits(state, [2, 2]))  next = state + [0, 1]"
     "  fork = Gather<axis = 1>(words, 0) + Gather<axis = 1>(words, 1) * 0x100000000"},

    {"RandomUniform", 0, kUniform, NameStream},
    {"RandomUniformLike", 0, kUniform, NameStream},
    {"RandomNormal", 0, kNormal, NameStream},
    {"RandomNormalLike", 0, kNormal, NameStream},
    {"Bernoulli", kWiden, "y = Less(CastLike(tenon.RandomUniform(state, shape), x), x)", NameStream,
     "Add Less tenon.RandomUniform"},
    // Counts the classes whose cumulative weight a draw has passed.
    {"Multinomial", kWiden,
     "sums = Unsqueeze(CumSum(Exp(x - ReduceMax(x, [1])), 1), [1])"
     "  u = CastLike(tenon.RandomUniform(state, [shape[0], @sample_size, 1]), x)"
     "  passed = LessOrEqual(Slice(sums, [0], [-1], [2]), u * Gather<axis = 2>(sums, [-1]))"
     "  y = ReduceSum<keepdims = 0>(Cast<to = @dtype>(passed), [2])",
     NameStream,
     "Add CumSum Exp Gather LessOrEqual Mul ReduceMax ReduceSum Slice Sub tenon.RandomUniform"},
    {"Dropout", 0, "", Dropout, "Add Div Expand Less Not Sub Where tenon.RandomUniform"},
};

}  // namespace

std::span<const DecompositionRow> RandomDecompositions() { return kRows; }

}  // namespace tenon::core
