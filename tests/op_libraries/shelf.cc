// An op library with a sound op, one whose decomposition changes from call to call, and one whose
// decomposition is whatever its node asks for.
#include <atomic>
#include <string>

#include "tenon/sdk.hpp"

namespace {

using tenon::sdk::Node;

std::string DecomposeScale(const Node& node) {
  if (node.attributes().Int("by") < 0) tenon::sdk::Invalid("by must not be negative");
  std::string text = node.input(1) ? "y = x * @by + bias" : "y = x * @by";
  if (node.output(1))
    text += "  constant = i64[]{" + std::to_string(int{node.input(0).is_constant()}) + "}";
  return text;
}

void Register(tenon::sdk::Registry& registry) {
  registry.Op({.name = "org.example.Scale",
               .definition = "<int by>(f32 x, f32 bias?) => (f32 y, i64 constant?)",
               .examples = {{"(f32[n] x) => (y) { y = org.example.Scale<by = 2>(x) }",
                             "(f32[n] x) => (y) { y = x + x }"},
                            {"(f32[n] x) => (y) { y = org.example.Scale<by = 3>(x) }",
                             "(f32[n] x) => (y) { y = x + x }"}},  // Wrong, for the suite to find.
               .decompose = DecomposeScale});
  registry.Op({.name = "org.example.Drift",
               .definition = "(f32 x) => (f32 y)",
               .examples = {{"(f32[n] x) => (y) { y = org.example.Drift(x) }", nullptr}},
               .decompose = [](const Node&) {
                 static std::atomic<int> calls = 0;
                 return "y = x + " + std::to_string(++calls);
               }});
  registry.Op({.name = "org.example.Any",
               .definition = "<string text>(f32 x) => (f32 y)",
               .decompose = [](const Node& node) {
                 return std::string(node.attributes().String("text"));
               }});
}

}  // namespace

TENON_PLUGIN("shelf", "Tenon's tests", "1.0", TN_PLUGIN_REENTRANT, Register)
