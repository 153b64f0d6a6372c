// A device with one kernel, for an op that it leaves to the application to define.
#include <algorithm>

#include "tenon/sdk.hpp"

namespace {

namespace sdk = tenon::sdk;

void Cube(const sdk::Call& call) {
  const auto x = call.input(0).elements<const float>();
  std::transform(x.begin(), x.end(), call.output().data<float>(),
                 [](float value) { return value * value * value; });
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("Cuber");
  registry.Claim("demo.Cube", tenon::DTypes(TN_F32), Cube);
}

}  // namespace

TENON_PLUGIN("cuber", "Tenon", "1", TN_PLUGIN_REENTRANT, Register)
