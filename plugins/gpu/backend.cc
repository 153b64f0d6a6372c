#include "plugins/gpu/backend.h"

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::gpu {
namespace {

std::array<std::span<const OpRow>, 6> Families() {
  return {DecoderOps(), ElementwiseOps(), MovementOps(),
          ProductOps(), RecurrentOps(),   ReductionOps()};
}

const OpRow& RowOf(std::string_view op) {
  for (const std::span<const OpRow> family : Families()) {
    for (const OpRow& row : family) {
      if (row.op == op) return row;
    }
  }
  throw Error(TN_INTERNAL, std::string(op) + " was not claimed");
}

}  // namespace

std::vector<const OpRow*> AllOps() {
  std::vector<const OpRow*> rows;
  for (const std::span<const OpRow> family : Families()) {
    for (const OpRow& row : family) rows.push_back(&row);
  }
  return rows;
}

void Accept(const Limits& limits, const Node& node) {
  const OpRow& row = RowOf(node.op());
  if (!node.is_quantized()) RequireDTypes(node, kMovable);
  if (row.computes) RequireArithmetic(limits, ArithmeticOf(node.input(0).dtype()));
  if (row.accept != nullptr) row.accept(limits, node);
  const Value stored = row.stored != nullptr ? row.stored(limits, node) : Value();
  for (const std::vector<Value>& values : {node.inputs(), node.outputs()}) {
    for (const Value& value : values) {
      if (value && value != stored) RequireBindable(limits, value);
    }
  }
}

void FinishClaim(const OpRow& row, tn_claim& claim) {
  claim.version = row.version;
  if (!std::string_view(row.op).starts_with("tenon.Quantized")) return;
  claim.flags = TN_CLAIM_PER_CHANNEL | TN_CLAIM_PER_BLOCK;
  claim.weight_dtypes = DTypes(TN_I8, TN_U8, TN_I4, TN_U4, TN_I2, TN_U2);
}

Buffers Resolve(const Dispatch& dispatch, const sdk::Call& call) {
  Buffers buffers = {};
  for (int slot = 0; slot < kSlots; ++slot) {
    const Operand& operand = dispatch.operands[slot];
    tn_buffer& buffer = buffers[slot];
    switch (operand.source) {
      case Operand::Source::kNone: break;
      case Operand::Source::kInput: buffer = call.input(operand.index).buffer(); break;
      case Operand::Source::kOutput: buffer = call.output(operand.index).buffer(); break;
      case Operand::Source::kStored: buffer = operand.range; break;
      case Operand::Source::kScratch:
        buffer = call.scratch().buffer();
        buffer.offset += operand.range.offset;
        buffer.bytes = operand.range.bytes;
        break;
    }
    if (buffer.bytes == 0) buffer = {};
  }
  return buffers;
}

}  // namespace tenon::gpu
