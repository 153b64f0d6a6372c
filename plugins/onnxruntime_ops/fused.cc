// A product or an addition together with the activation that follows it. They are taken apart, and
// each device fuses them again in its own way.
#include <algorithm>
#include <utility>

#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

struct Activation {
  std::string_view name;
  std::string_view statement;  // $0 and $1 are its parameters.
  // The attributes of a FusedGemm that hold them. A FusedConv lists them in this order.
  std::string_view first = {};
  std::string_view second = {};
};

constexpr std::string_view kAlpha = "activation_alpha";
constexpr std::string_view kBeta = "activation_beta";
constexpr Activation kActivations[] = {
    {"", ""},
    {"Clip", "y = Clip(y, $0, $1)", kAlpha, kBeta},
    {"Elu", "y = Elu<alpha = $0>(y)", kAlpha},
    {"HardSigmoid", "y = HardSigmoid<alpha = $0, beta = $1>(y)", kAlpha, kBeta},
    {"HardSwish", "y = HardSwish(y)"},
    {"LeakyRelu", "y = LeakyRelu<alpha = $0>(y)", kAlpha},
    {"ParametricSoftplus", "y = Softplus(y * $1) * $0", kAlpha, kBeta},
    {"Relu", "y = Relu(y)"},
    {"ScaledTanh", "y = Tanh(y * $1) * $0", kAlpha, kBeta},
    {"Selu", "y = Selu<alpha = $0, gamma = $1>(y)", kAlpha, "activation_gamma"},
    {"Sigmoid", "y = Sigmoid(y)"},
    {"Softplus", "y = Softplus(y)"},
    {"Softsign", "y = Softsign(y)"},
    {"Tanh", "y = Tanh(y)"},
    {"ThresholdedRelu", "y = ThresholdedRelu<alpha = $0>(y)", kAlpha},
};

// Applies the node's activation to `y`.
void AddActivation(Recipe& r, std::span<const float> parameters, const Activation& activation) {
  const size_t needed = (activation.first.empty() ? 0 : 1) + (activation.second.empty() ? 0 : 1);
  Recipe::Require(parameters.size() >= needed, "the activation $0 needs $1 parameters, and has $2",
                  {activation.name, needed, parameters.size()});
  r.Add(activation.statement, {needed > 0 ? parameters[0] : 0, needed > 1 ? parameters[1] : 0});
}

const Activation& FindActivation(const Recipe& r) {
  const std::string_view name = r.attributes().String("activation");
  const auto* found = std::ranges::find(kActivations, name, &Activation::name);
  if (found == std::end(kActivations))
    sdk::Decline(Fill("the activation \"$0\" is not supported", {name}));
  return *found;
}

void FusedConv(Recipe& r) {
  r.Add("y = Conv<$0>(x, w, b)", {ConvAttributes(r)});
  if (r.Has("z")) r.Add("y = y + z");
  AddActivation(r, r.attributes().Floats("activation_params"), FindActivation(r));
}

void FusedGemm(Recipe& r) {
  const Activation& activation = FindActivation(r);
  std::vector<float> parameters;
  for (const std::string_view name : {activation.first, activation.second}) {
    if (r.attributes().Has(name)) parameters.push_back(r.Float(name));
  }
  r.Add("y = Gemm<alpha = @alpha, beta = @beta, transA = @transA, transB = @transB>(a, b, c)");
  AddActivation(r, parameters, activation);
}

// `batch_inside` says that the operand is [rows, batch..., columns].
void AddTranspose(Recipe& r, std::string_view operand, bool transposed, bool batch_inside) {
  if (!transposed && !batch_inside) return;
  if (!batch_inside && r.Input(operand).rank() < 0) {
    // A vector counts as one row, and so keeps its order.
    return r.Add(R"(dims = Shape($0)
                    matrix = Concat<axis = 0>([1], dims)[-2:]
                    $0 = Transpose<perm = [0, 2, 1]>(Reshape($0, [-1, matrix]))
                    $0 = Reshape($0, [dims[:-2], dims[-1:], dims[-2:-1]]))",
                 {operand});
  }
  const int rank = r.Rank(operand);
  Recipe::Require(!batch_inside || rank >= 3, "$0 has no batch axes to move", {operand});
  if (rank < 2) return;
  Ints order = Range(0, rank);
  if (batch_inside) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transposed) std::swap(order[rank - 2], order[rank - 1]);
  r.Add("$0 = Transpose<perm = $1>($0)", {operand, order});
}

void FusedMatMul(Recipe& r) {
  AddTranspose(r, "a", r.Int("transA") != 0, r.Int("transBatchA") != 0);
  AddTranspose(r, "b", r.Int("transB") != 0, r.Int("transBatchB") != 0);
  if (r.Float("alpha") == 1) return r.Add("y = MatMul(a, b)");
  r.Widen({"a", "b"});
  r.Add("y = MatMul(a, b) * @alpha");
  r.Narrow({"y"});
}

void FastGelu(Recipe& r) {
  if (r.Has("bias")) r.Add("x = x + bias");
  r.Add(R"(y = Gelu<approximate = "tanh">(x))");
}

void QuickGelu(Recipe& r) {
  r.Add(r.Float("alpha") == 1 ? "y = x * Sigmoid(x)" : "y = x * Sigmoid(x * @alpha)");
}

constexpr OpRow kOps[] = {
    {"BiasGelu", "`Add`, `Gelu`.", "(float x, float bias) => (float y) { y = Gelu(x + bias) }",
     nullptr, "(f32[n,8] x, f32[8] b) => (y) { y = com.microsoft.BiasGelu(x, b) }"},
    {"FastGelu", "`Add`, `Gelu` by tanh.", "(float x, float bias?) => (float y)", FastGelu,
     "(f32[n,8] x, f32[8] b) => (y) { y = com.microsoft.FastGelu(x, b) }"},
    {"FusedConv", "`Conv`, `Add`, the activation.",
     "<" TENON_CONV_DECLARED ", string activation?, floats activation_params?>"
     "(float x, float w, float b?, float z?) => (float y)",
     FusedConv,
     R"((f32[1,2,5,5] x, f32[3,2,3,3] w) => (y) {
          y = com.microsoft.FusedConv<activation = "Relu">(x, w) })"},
    {"FusedGemm", "`Gemm`, the activation.",
     "<float alpha = 1.0, float beta = 1.0, int transA = 0, int transB = 0, string activation?,"
     " float activation_alpha?, float activation_beta?, float activation_gamma?>"
     "(float a, float b, float c?) => (float y)",
     FusedGemm,
     R"((f32[n,4] a, f32[4,3] b) => (y) {
          y = com.microsoft.FusedGemm<activation = "Tanh">(a, b) })"},
    {"FusedMatMul", "`Transpose`, `MatMul`, `Mul`.",
     "<float alpha = 1.0, int transA = 0, int transB = 0, int transBatchA = 0, int transBatchB = 0>"
     "(float a, float b) => (float y)",
     FusedMatMul,
     "(f32[n,4] a, f32[3,4] b) => (y) { y = com.microsoft.FusedMatMul<transB = 1>(a, b) }"},
    {"Gelu", "`Gelu`.", "(float x) => (float y) { y = Gelu(x) }", nullptr,
     "(f32[n,8] x) => (y) { y = com.microsoft.Gelu(x) }"},
    {"QuickGelu", "`Sigmoid`, `Mul`.", "<float alpha = 1.702>(float x) => (float y)", QuickGelu,
     "(f32[n,8] x) => (y) { y = com.microsoft.QuickGelu(x) }"},
    {"TransposeMatMul", "The earlier name of `FusedMatMul`.",
     "<float alpha = 1.0, int transA = 0, int transB = 0>(float a, float b) => (float y)",
     FusedMatMul,
     "(f32[4,n] a, f32[4,3] b) => (y) { y = com.microsoft.TransposeMatMul<transA = 1>(a, b) }"},
};

}  // namespace

std::span<const OpRow> FusedOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
