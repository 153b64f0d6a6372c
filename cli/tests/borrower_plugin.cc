// A device whose kernel for Neg is its own, and whose kernels for Relu count as borrowed, except
// the one for f64.
#include <algorithm>
#include <cstdint>
#include <functional>

#include "tenon/sdk.hpp"

namespace {

void Neg(const tenon::sdk::Call& call) {
  std::ranges::transform(call.input(0).elements<const float>(), call.output().data<float>(),
                         std::negate());
}

template <typename T>
void Relu(const tenon::sdk::Call& call) {
  std::ranges::transform(call.input(0).elements<const T>(), call.output().data<T>(),
                         [](T value) { return std::max<T>(value, 0); });
}

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Borrower");
  registry.Claim("Neg", tenon::DTypes(TN_F32), Neg);
  registry.Claim("Relu", tenon::DTypes(TN_F64), Relu<double>);
  registry.Claim("Relu", tenon::DTypes(TN_F32), Relu<float>).flags = TN_CLAIM_BORROWED;
  registry.Claim("Relu", tenon::DTypes(TN_I16), Relu<int16_t>).flags = TN_CLAIM_BORROWED;
}

}  // namespace

TENON_PLUGIN("borrower", "Tenon", "1.0", TN_PLUGIN_REENTRANT, Register)
