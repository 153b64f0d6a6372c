// The definitions of the standard ops. Each family has its rows and their shape inference in
// FAMILY.cc, and their decompositions in FAMILY.graph. docs/contributing.md shows how to add an op.
#ifndef TENON_CORE_OPS_STANDARD_TABLE_H_
#define TENON_CORE_OPS_STANDARD_TABLE_H_

#include <span>
#include <string_view>
#include <vector>

#include "core/ops/infer.h"

namespace tenon::core {

struct OpRow {
  std::string_view name;
  std::string_view signature;  // A header of graph text (docs/graph-text.md).
  std::string_view doc;
  Status (*infer)(InferContext&);
  uint32_t traits = 0;
  uint32_t version = 1;  // A released row stays as it is: see docs/compatibility.md.
  decltype(OpDef::erratum) erratum = nullptr;
};

std::span<const OpRow> ElementwiseOps();
std::span<const OpRow> ShapeOps();
std::span<const OpRow> IndexingOps();
std::span<const OpRow> ReductionOps();
std::span<const OpRow> ConvolutionOps();
std::span<const OpRow> MatrixOps();
std::span<const OpRow> NormalizationOps();
std::span<const OpRow> ImageOps();
std::span<const OpRow> SignalOps();
std::span<const OpRow> PackingOps();
std::span<const OpRow> RandomOps();
std::span<const OpRow> ContainerOps();
std::span<const OpRow> ControlFlowOps();

// `block` is the name of its decomposition in the .graph files. A malformed row, which the tests
// would show, gives an op that refuses every node.
OpDef DefineOp(const OpRow& row, std::string_view block);

// These give the newest versions.
// A definition is made when it is first asked for, and lasts as long as the process.
const OpDef* FindStandardOp(std::string_view name);
std::vector<const OpDef*> AllStandardOps();

// The first output has the first input's shape.
Status InferSameShape(InferContext& c);
// The first output has the shape to which all inputs broadcast.
Status InferBroadcast(InferContext& c);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_STANDARD_TABLE_H_
