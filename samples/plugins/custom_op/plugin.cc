// A plugin with an op of its own: gated.SwiGlu, the activation of many language models. An ONNX
// file has it as the op SwiGlu in the domain "gated". app.cc and app.py build it in code.
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "tenon/sdk.hpp"

namespace {

namespace sdk = tenon::sdk;

// The attributes with their defaults, the inputs and outputs with their dtypes, and then the
// decomposition. With that, every other device runs the op, and conformance has something to check
// the kernel against.
constexpr const char* kDefinition = R"(
  <float beta = 1.0>(float x) => (float y) {
    gate, value = Split<axis = -1, num_outputs = 2>(x)
    y = gate * Sigmoid(gate * @beta) * value
  })";

// Runs when a node is added to a graph, where sizes may be unknown, and again for each new shape.
void Infer(const sdk::Inferring& inferring) {
  const sdk::Value x = inferring.node().input(0);
  if (x.rank() == TN_UNKNOWN) return inferring.SetType(0, x);
  if (x.rank() == 0) sdk::Invalid("it cannot split a scalar");
  const int64_t width = x.dim(-1);
  if (width > 0 && width % 2 != 0) {
    sdk::Invalid("the last axis has two halves, so its size cannot be " + std::to_string(width));
  }
  std::vector<int64_t> dims(x.dims().begin(), x.dims().end());
  dims.back() = width < 0 ? int64_t{TN_UNKNOWN} : width / 2;
  inferring.SetType(0, x.dtype(), dims);
}

void SwiGlu(const sdk::Call& call) {
  const float beta = call.attributes().Float("beta");
  const int64_t half = call.output().dim(-1);
  const int64_t rows = call.output().count() / half;
  call.ParallelFor(rows, [&](int64_t row, uint32_t /*worker*/) {
    const float* gate = call.input(0).data<float>() + row * 2 * half;
    const float* value = gate + half;
    float* y = call.output().data<float>() + row * half;
    for (int64_t i = 0; i < half; ++i) y[i] = gate[i] / (1 + std::exp(-beta * gate[i])) * value[i];
  });
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("A device with a gated activation");
  registry.Op(
      {.name = "gated.SwiGlu",
       .doc = "Swish of the first half of the last axis, times the second half.",
       .definition = kDefinition,
       .infer = Infer,
       // Conformance runs these, with several sizes for each named dimension.
       .examples = {{"(f32[rows,6] x) => (y) { y = gated.SwiGlu(x) }", nullptr},
                    {"(f32[2,n,64] x) => (y) { y = gated.SwiGlu<beta = 1.702>(x) }", nullptr}}});
  registry.Claim("gated.SwiGlu", tenon::DTypes(TN_F32), SwiGlu);
}

}  // namespace

TENON_PLUGIN("gated", "Tenon's samples", "1.0", TN_PLUGIN_REENTRANT, Register)
