// A device that has Relu, and fails as its input says. Its option `at` names a phase to abort in.
#include "frail.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "tenon/sdk.hpp"

namespace tenon::testing {
namespace {

[[noreturn]] void Hang(const sdk::Context& context) {
  context.Log(TN_LOG_INFO, "hanging");
  for (;;) pause();
}

void Accept(const sdk::Node& node) {
  const sdk::Context context(node.context());
  const std::string at = context.Option("at").value_or("");
  if (at == "compile") std::abort();
  if (at == "compile_hang") Hang(context);
}

void Relu(const sdk::Call& call) {
  const std::span<const float> x = call.input(0).elements<const float>();
  const float order = x[0];
  call.output().data<float>()[0] = order;
  if (order == kAbort) std::abort();
  if (order == kTrap) __builtin_trap();
  if (order == kExit) _exit(7);
  if (order == kHang) Hang(call);
  if (order == kLoseDevice) throw sdk::Error(TN_DEVICE_LOST, "the cable was pulled");
  if (order == kRefuse) sdk::Invalid("not this one");
  if (order == kBabble) {
    std::array<char, 16> nonsense{};
    nonsense.fill('?');
    for (int socket = 4; socket < 64; ++socket) send(socket, nonsense.data(), nonsense.size(), 0);
  }
  if (order == kChatter) {
    std::thread([&] { call.Log(TN_LOG_INFO, "from a thread"); }).join();
    call.Progress("halfway", 0.5);
  }
  std::transform(x.begin(), x.end(), call.output().data<float>(),
                 [](float value) { return std::max(value, 0.0F); });
}

void InferOrAbort(const sdk::Inferring& inferring) {
  if (inferring.node().input(0).rank() != 0) std::abort();
  inferring.SetType(0, TN_F32, {});
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("Frail");
  registry.Claim("Relu", DTypes(TN_F32), Relu, Accept);
  registry.Op({.name = "frail.Scalar", .definition = "(f32 x) => (f32 y)", .infer = InferOrAbort});
}

}  // namespace
}  // namespace tenon::testing

TENON_PLUGIN("frail", "Tenon", "1", TN_PLUGIN_REENTRANT, tenon::testing::Register)
