// A device that runs only Relu, and not on narrow rows. Its option `fault` makes a launch fail.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "tenon/sdk.hpp"

namespace {

void Accept(const tenon::sdk::Node& node) {
  const tenon::sdk::Value x = node.input(0);
  if (x.rank() > 0 && x.dims().back() == 4) tenon::sdk::Decline("rows of 4 are <too narrow>");
}

void Relu(const tenon::sdk::Call& call) {
  const std::string fault = call.Option("fault").value_or("");
  if (fault == "lose") throw tenon::sdk::Error(TN_DEVICE_LOST, "the cable was pulled");
  if (fault == "crash") __builtin_trap();
  if (fault == "hang") std::fputs("hanging\n", stderr);
  while (fault == "hang") pause();
  const std::span<const float> x = call.input(0).elements<const float>();
  std::transform(x.begin(), x.end(), call.output().data<float>(),
                 [](float value) { return std::max(value, 0.0F); });
}

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Relu only");
  registry.Claim("Relu", tenon::DTypes(TN_F32), Relu, Accept);
}

}  // namespace

TENON_PLUGIN("relu_only", "Tenon", "1.0", TN_PLUGIN_REENTRANT, Register)
