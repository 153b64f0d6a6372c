#include "core/ops/standard/table.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/ops/decompositions/interpreter.h"
#include "core/ops/text/signature.h"

namespace tenon::core {
namespace {

struct Entry {
  const OpRow* row = nullptr;
  std::once_flag once;
  std::unique_ptr<OpDef> op;
};

// In order of name, newest version first. Never freed, since graphs may outlive static destructors.
std::span<Entry> Entries() {
  static const std::span<Entry> entries = [] {
    std::vector<const OpRow*> rows;
    for (const auto family : {ElementwiseOps, ShapeOps, IndexingOps, ReductionOps, ConvolutionOps,
                              MatrixOps, NormalizationOps, ImageOps, SignalOps, PackingOps,
                              RandomOps, ContainerOps, ControlFlowOps}) {
      for (const OpRow& row : family()) rows.push_back(&row);
    }
    std::sort(rows.begin(), rows.end(), [](const OpRow* a, const OpRow* b) {
      return a->name != b->name ? a->name < b->name : a->version > b->version;
    });
    const std::span<Entry> all(new Entry[rows.size()], rows.size());
    for (size_t i = 0; i < rows.size(); ++i) all[i].row = rows[i];
    return all;
  }();
  return entries;
}

Entry* FindEntry(std::string_view name) {
  const std::span<Entry> entries = Entries();
  const auto found = std::partition_point(
      entries.begin(), entries.end(), [&](const Entry& entry) { return entry.row->name < name; });
  return found != entries.end() && found->row->name == name ? &*found : nullptr;
}

Status Define(const OpRow& row, std::string_view block, OpDef& op) {
  op.name = row.name;
  op.version = row.version;
  op.erratum = row.erratum;
  op.doc = row.doc;
  op.traits = row.traits;
  op.infer = row.infer;
  TN_ASSIGN_OR_RETURN(const Function header, ParseFunction(row.signature));
  TN_RETURN_IF_ERROR(SetSignature(op, header));

  const SourceLine* decomposition = FindOpBlock(block);
  if (decomposition == nullptr) return Ok();
  op.decompose = [decomposition](Expansion& expansion) {
    Interpreter interpreter(expansion);
    interpreter.Run(decomposition->body);
    return interpreter.status();
  };
  TN_ASSIGN_OR_RETURN(op.parts, PartsOfBlock(*decomposition));
  std::replace(op.parts.begin(), op.parts.end(), std::string("CastLike"), std::string("Cast"));
  std::erase_if(op.parts, [](const std::string& part) {
    const Entry* entry = FindEntry(part);
    return entry != nullptr && (entry->row->traits & (kAlias | kShapeOnly)) != 0;
  });
  std::sort(op.parts.begin(), op.parts.end());
  op.parts.erase(std::unique(op.parts.begin(), op.parts.end()), op.parts.end());
  return Ok();
}

const OpDef* DefinitionOf(Entry& entry) {
  std::call_once(entry.once, [&] {
    entry.op = std::make_unique<OpDef>(DefineOp(*entry.row, entry.row->name));
    Entry* next = &entry + 1;
    if (next != std::to_address(Entries().end()) && next->row->name == entry.row->name) {
      entry.op->previous = DefinitionOf(*next);
    }
  });
  return entry.op.get();
}

}  // namespace

OpDef DefineOp(const OpRow& row, std::string_view block) {
  OpDef op;
  if (const Status status = Define(row, block, op); !status.ok()) {
    op.doc = MessageOf(status);
    op.infer = [status](InferContext&) { return Internal(MessageOf(status)); };
  }
  return op;
}

const OpDef* FindStandardOp(std::string_view name) {
  Entry* entry = FindEntry(name);
  return entry == nullptr ? nullptr : DefinitionOf(*entry);
}

std::vector<const OpDef*> AllStandardOps() {
  std::vector<const OpDef*> ops;
  for (Entry& entry : Entries()) {
    if (ops.empty() || ops.back()->name != entry.row->name) ops.push_back(DefinitionOf(entry));
  }
  return ops;
}

Status InferSameShape(InferContext& c) {
  c.CopyShape(0, 0);
  return Ok();
}

Status InferBroadcast(InferContext& c) {
  Dims dims;
  bool ranked = true;
  for (size_t i = 0; i < c.operands().size(); ++i) {
    ranked = ranked && c.ranked(i);
    if (c.ranked(i)) TN_RETURN_IF_ERROR(Broadcast(dims, c.dims(i)));
  }
  if (ranked) c.SetDims(0, dims);
  return Ok();
}

}  // namespace tenon::core
