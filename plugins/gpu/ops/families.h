// The ops that run on a GPU, in families. Each family is one file of this folder, with a table
// that has a row for each of its ops. backend.h claims the ops from these tables.
#ifndef TENON_PLUGINS_GPU_OPS_FAMILIES_H_
#define TENON_PLUGINS_GPU_OPS_FAMILIES_H_

#include <span>
#include <string>

#include "plugins/gpu/lowering.h"
#include "tenon/sdk/rewriter.hpp"

namespace tenon::gpu {

std::span<const OpRow> DecoderOps();
std::span<const OpRow> ElementwiseOps();
std::span<const OpRow> MovementOps();
std::span<const OpRow> ProductOps();
std::span<const OpRow> RecurrentOps();
std::span<const OpRow> ReductionOps();

// The operand as an unsigned integer of its size, so that dtypes of one size share their pipelines.
Operand AsBits(Operand operand);
// The walk's first strides read `input` from element `from`; its second write `output` from `to`.
// An absent input is zeros.
void Move(Lowering& lowering, const Operand& input, const Operand& output, const Walk& walk,
          int64_t from = 0, int64_t to = 0);
// For an op that changes a part of its first input: lets the host give the output the same memory.
void CopyUnlessInPlace(Lowering& lowering, const Value& input, const Value& output);

// Fuses each product with the additions and the activation after it, into a node of the private op
// `op`, which kFusedProduct runs.
void FuseProducts(sdk::Rewriter& rewriter, const std::string& op);
extern const OpRow kFusedProduct;

// Fuses chains of element-wise nodes likewise. kFusedChain runs those.
void FuseChains(sdk::Rewriter& rewriter, const std::string& op);
extern const OpRow kFusedChain;

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_OPS_FAMILIES_H_
