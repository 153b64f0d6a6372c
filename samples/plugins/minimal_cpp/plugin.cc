// The smallest plugin in C++: one device in host memory, with one kernel.
#include <algorithm>

#include "tenon/sdk.hpp"

namespace {

// Tenon has made the output, with the right shape. To fail, throw.
void Relu(const tenon::sdk::Call& call) {
  const auto x = call.input(0).elements<const float>();
  std::transform(x.begin(), x.end(), call.output().data<float>(),
                 [](float value) { return value < 0 ? 0 : value; });  // NaN stays NaN.
}

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("The smallest device in C++");
  registry.Claim("Relu", tenon::DTypes(TN_F32), Relu);
}

}  // namespace

TENON_PLUGIN("minimal_cpp", "Tenon's samples", "1.0", TN_PLUGIN_REENTRANT, Register)
