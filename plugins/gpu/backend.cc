#include "plugins/gpu/backend.h"

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::gpu {
namespace {

std::array<std::span<const OpRow>, 4> Families() {
  return {ElementwiseOps(), MovementOps(), ProductOps(), ReductionOps()};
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
  RequireDTypes(node, kMovable);
  if (row.computes) RequireArithmetic(limits, ArithmeticOf(node.input(0).dtype()));
  if (row.accept != nullptr) row.accept(limits, node);
  const Value stored = row.stored != nullptr ? row.stored(limits, node) : Value();
  for (const std::vector<Value>& values : {node.inputs(), node.outputs()}) {
    for (const Value& value : values) {
      if (value && value != stored) RequireBindable(limits, value);
    }
  }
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
        buffer.bytes = operand.range.bytes;
        break;
    }
    if (buffer.bytes == 0) buffer = {};
  }
  return buffers;
}

}  // namespace tenon::gpu
