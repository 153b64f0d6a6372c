// The plugin SDK: C++20 helpers over tenon/plugin.h. Header-only.
//
//   void Relu(const tenon::sdk::Call& call) { ... }
//   void Register(tenon::sdk::Registry& registry) {
//     registry.HostDevice("Acme One");
//     registry.Claim("Relu", tenon::DTypes(TN_F32), Relu);
//   }
//   TENON_PLUGIN("acme", "Acme", "1.0", TN_PLUGIN_REENTRANT, Register)
//
// Nothing in the namespace `internal` is part of the API.
#ifndef TENON_SDK_HPP_
#define TENON_SDK_HPP_

#include "tenon/sdk/context.hpp"
#include "tenon/sdk/device.hpp"
#include "tenon/sdk/geometry.hpp"
#include "tenon/sdk/kernel.hpp"
#include "tenon/sdk/node.hpp"
#include "tenon/sdk/registry.hpp"
#include "tenon/sdk/rewriter.hpp"

#endif  // TENON_SDK_HPP_
