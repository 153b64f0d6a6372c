// A device that is only inspected. It has one quantised claim, and that takes floats too.
#include "tenon/sdk.hpp"

namespace {

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Quantised additions");
  registry.ClaimForRewrite("tenon.QuantizedAdd", tenon::DTypes(TN_U8, TN_F32));
  registry.Rewrite([](tenon::sdk::Rewriter& /*rewriter*/) {});
}

}  // namespace

TENON_PLUGIN("quantized_add", "Tenon", "1", 0, Register)
