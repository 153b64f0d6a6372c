// A device that claims an op of the library `shelf`, and has an op of its own with `decompose`.
#include <algorithm>
#include <string>

#include "tenon/sdk.hpp"

namespace {

void Double(const tenon::sdk::Call& call) {
  std::ranges::transform(call.input(0).elements<const float>(), call.output().data<float>(),
                         [](float value) { return 2 * value; });
}

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Doubles");
  registry.Claim("org.example.Scale", tenon::DTypes(TN_F32), Double,
                 [](const tenon::sdk::Node& node) {
                   if (node.attributes().Int("by") != 2 || node.input(1) || node.output(1))
                     tenon::sdk::Decline("it only doubles");
                 });
  registry.Op({.name = "doubler.Twice",
               .definition = "(f32 x) => (f32 y)",
               .decompose = [](const tenon::sdk::Node&) { return std::string("y = x + x"); }});
  registry.Claim("doubler.Twice", tenon::DTypes(TN_F32), Double);
}

}  // namespace

TENON_PLUGIN("doubler", "Tenon's tests", "1.0", TN_PLUGIN_REENTRANT, Register)
