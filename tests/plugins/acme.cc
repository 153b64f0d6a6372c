// A vendor's own ops: one with a decomposition, and one whose output shape depends on data.
#include <algorithm>

#include "tenon/sdk.hpp"

namespace {

namespace sdk = tenon::sdk;

void Scale(const sdk::Call& call) {
  const auto x = call.input(0).elements<const float>();
  const float by = call.attributes().Float("by");
  std::transform(x.begin(), x.end(), call.output().data<float>(),
                 [&](float value) { return value * by; });
}

void Positives(const sdk::Call& call) {
  const auto x = call.input(0).elements<const float>();
  const auto positive = [](float value) { return value > 0; };
  const int64_t count = std::count_if(x.begin(), x.end(), positive);
  std::copy_if(x.begin(), x.end(), call.AllocateOutput(0, {&count, 1}).data<float>(), positive);
}

void InferPositives(const sdk::Inferring& inferring) {
  if (inferring.node().input(0).rank() > 1) sdk::Invalid("it takes a vector");
  const int64_t length = TN_UNKNOWN;
  inferring.SetType(0, TN_F32, {&length, 1});
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("Acme One");
  registry.Op({.name = "acme.Scale",
               .doc = "Multiplies by a constant.",
               .definition = "<float by = 1.0>(float x) => (float y) { y = x * @by }",
               .examples = {{"(f32[2,3] x) => (y) { y = acme.Scale<by = 2.5>(x) }", nullptr}}});
  registry.Op({.name = "acme.Positives",
               .doc = "The elements above zero.",
               .definition = "(f32 x) => (f32 y)",
               .infer = InferPositives,
               .examples = {{"(f32[9] x) => (y) { y = acme.Positives(x) }",
                             "(f32[9] x) => (y) { y = Compress(x, Greater(x, 0)) }"}},
               .flags = TN_OP_DATA_DEPENDENT});
  registry.Claim("acme.Scale", tenon::DTypes(TN_F32), Scale);
  registry.Claim("acme.Positives", tenon::DTypes(TN_F32), Positives);
}

}  // namespace

TENON_PLUGIN("acme", "Acme", "1", TN_PLUGIN_REENTRANT, Register)
