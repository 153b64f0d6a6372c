// The ops that run on a GPU, in four families. Each family is one file of this folder, with a table
// that has a row for each of its ops. backend.h claims the ops from these tables.
#ifndef TENON_PLUGINS_GPU_OPS_FAMILIES_H_
#define TENON_PLUGINS_GPU_OPS_FAMILIES_H_

#include <span>
#include <string>

#include "plugins/gpu/lowering.h"
#include "tenon/sdk/rewriter.hpp"

namespace tenon::gpu {

std::span<const OpRow> ElementwiseOps();
std::span<const OpRow> MovementOps();
std::span<const OpRow> ProductOps();
std::span<const OpRow> ReductionOps();

// Fuses each product with the additions and the activation after it, into a node of the private op
// `op`, which kFusedProduct runs.
void FuseProducts(sdk::Rewriter& rewriter, const std::string& op);
extern const OpRow kFusedProduct;

// Fuses chains of element-wise nodes likewise. kFusedChain runs those.
void FuseChains(sdk::Rewriter& rewriter, const std::string& op);
extern const OpRow kFusedChain;

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_OPS_FAMILIES_H_
