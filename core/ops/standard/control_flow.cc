#include "core/ops/standard/control_flow.h"

#include <algorithm>

#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

bool IsLoop(const Node& node) { return node.op->name == "Loop"; }
size_t OwnInputs(const Node& node) { return node.inputs.size() - node.num_captures; }

const TypeSpec& BodyOutput(const InferContext& c, size_t i, size_t body = 0) {
  const Graph& graph = *c.node().bodies[body];
  return graph.type(graph.outputs[i].value);
}

Status CheckOutputCount(const InferContext& c) {
  const size_t count = c.outputs().size();
  const Carried carried = CarriedValues(c.node());
  for (const auto& body : c.node().bodies) {
    TN_REQUIRE(body->outputs.size() == carried.body_output + count, "a body has ",
               body->outputs.size(), " outputs, but must have ", carried.body_output + count);
  }
  TN_REQUIRE(count >= carried.count, "it has ", count, " outputs for ", carried.count,
             " carried values");
  return Ok();
}

Status InferIf(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckOutputCount(c));
  TN_RETURN_IF_ERROR(c.CheckOneElement(0));
  const Number condition = c.Scalar(0);
  for (size_t i = 0; i < c.outputs().size(); ++i) {
    StatusOr<TypeSpec> common = TypeSpec::Common(BodyOutput(c, i, 0), BodyOutput(c, i, 1));
    if (!common.ok()) return Within(common.status(), "output ", i, " of the branches");
    c.SetType(i, condition.known ? BodyOutput(c, i, condition.Is(0) ? 1 : 0) : *common);
  }
  return Ok();
}

// An attribute that is absent, or has `count` numbers.
StatusOr<Dims> ReadList(const InferContext& c, std::string_view name, size_t count) {
  const DimSpan list = c.attributes().Ints(name);
  TN_REQUIRE(list.empty() || list.size() == count, name, " has ", list.size(),
             " numbers, but must have ", count);
  for (const int64_t number : list) {
    TN_REQUIRE(!name.ends_with("directions") || number == 0 || number == 1, name,
               " must hold only 0 and 1");
  }
  return list.empty() ? Dims(count, 0) : Dims(list.begin(), list.end());
}

// Sets the outputs of a Loop or Scan. The others are stacked on a new axis of `iterations`.
Status InferIterations(InferContext& c, int64_t iterations) {
  TN_RETURN_IF_ERROR(CheckOutputCount(c));
  const Carried carried = CarriedValues(c.node());
  const size_t stacked = c.outputs().size() - carried.count;
  TN_ASSIGN_OR_RETURN(const Dims axes, ReadList(c, "scan_output_axes", stacked));
  TN_RETURN_IF_ERROR(ReadList(c, "scan_output_directions", stacked).status());
  for (size_t i = 0; i < c.outputs().size(); ++i) {
    const TypeSpec& result = BodyOutput(c, carried.body_output + i);
    if (i < carried.count) {
      TN_ASSIGN_OR_RETURN(const TypeSpec type, CarriedType(c.type(carried.body_input + i), result));
      c.SetType(i, type.kind() == result.kind() ? type : type.element());
      continue;
    }
    TN_REQUIRE(result.is_tensor(), "output ", i, " stacks tensors, not ", result.ToString());
    c.SetDType(i, result.dtype());
    if (!result.has_rank()) continue;
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i - carried.count], result.rank() + 1));
    Dims dims = result.dims();
    dims.insert(dims.begin() + axis, iterations);
    c.SetDims(i, dims);
  }
  return Ok();
}

Status InferLoop(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(0));
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  TN_RETURN_IF_ERROR(InferIterations(c, kUnknown));
  const TypeSpec& condition = BodyOutput(c, 0);
  TN_REQUIRE(condition.is_tensor() && condition.dtype() == TN_BOOL &&
                 (!condition.has_shape() || condition.count() == 1),
             "the body's first output must be one bool, not ", condition.ToString());
  return Ok();
}

// Appends to `slices` the type of one step of each input that is scanned, and gives their number.
StatusOr<int64_t> ReadScanInputs(const InferContext& c, std::vector<TypeSpec>& slices) {
  const int64_t count = c.Int("num_scan_inputs");
  TN_REQUIRE(count > 0 && count <= OwnInputs(c.node()), "num_scan_inputs ", count,
             " is out of range");
  TN_ASSIGN_OR_RETURN(const Dims axes, ReadList(c, "scan_input_axes", count));
  TN_RETURN_IF_ERROR(ReadList(c, "scan_input_directions", count).status());
  int64_t steps = kUnknown;
  for (int64_t k = 0; k < count; ++k) {
    const size_t i = CarriedValues(c.node()).count + k;
    slices.push_back(c.type(i));
    if (!c.ranked(i)) continue;
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[k], c.rank(i)));
    Dims dims = c.dims(i);
    TN_REQUIRE(Unify(steps, dims[axis]), "input ", i, " has ", dims[axis], " steps, not ", steps);
    dims.erase(dims.begin() + axis);
    slices.back() = TypeSpec::Tensor(c.dtype(i), dims);
  }
  return steps;
}

Status InferScan(InferContext& c) {
  std::vector<TypeSpec> slices;
  TN_ASSIGN_OR_RETURN(const int64_t steps, ReadScanInputs(c, slices));
  return InferIterations(c, steps);
}

Status InferSequenceMap(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckOutputCount(c));
  for (size_t i = 0; i < c.outputs().size(); ++i) {
    const TypeSpec& item = BodyOutput(c, i);
    TN_REQUIRE(item.is_tensor(), "the body's output ", i, " must be a tensor");
    Dims dims = item.dims();  // A symbol of the body may differ from one item to the next.
    std::replace_if(dims.begin(), dims.end(), IsSymbol, kUnknown);
    c.SetType(i, TypeSpec::Sequence(item.has_rank() ? TypeSpec::Tensor(item.dtype(), dims) : item));
  }
  return Ok();
}

constexpr OpRow kOps[] = {
    {"If", "(bool condition) => (value any ys...)", "Runs one of two bodies.", InferIf,
     kControlFlow},
    {"Loop", "(i64 count?, bool condition?, value any initial...?) => (value any ys...*)",
     "Runs a body a number of times, or while a condition holds.", InferLoop, kControlFlow},
    {"Scan",
     "<int num_scan_inputs, ints scan_input_axes?, ints scan_input_directions?,"
     " ints scan_output_axes?, ints scan_output_directions?>(any xs...) => (any ys...)",
     "Runs a body for each slice of its last inputs, carrying state.", InferScan, kControlFlow},
    {"SequenceMap",
     "(sequence plain-bf16 items, data plain-bf16' more...?) => (sequence plain-bf16' ys...)",
     "Runs a body for each tensor of a sequence.", InferSequenceMap, kControlFlow},
};

}  // namespace

Carried CarriedValues(const Node& node) {
  if (IsLoop(node)) return {OwnInputs(node) - 2, 2, 1};
  if (node.op->name != "Scan") return {};
  const auto scanned = static_cast<size_t>(node.attributes.view().Int("num_scan_inputs"));
  return {OwnInputs(node) - std::min(scanned, OwnInputs(node))};
}

StatusOr<TypeSpec> CarriedType(const TypeSpec& given, const TypeSpec& returned) {
  const bool unwrapped = given.kind() == TypeSpec::kOptional && returned.kind() != given.kind();
  StatusOr<TypeSpec> common =
      TypeSpec::Common(given, unwrapped ? TypeSpec::Optional(returned) : returned);
  if (!common.ok()) return Within(common.status(), "the body changes a carried value's type");
  return common;
}

StatusOr<std::vector<TypeSpec>> BodyInputTypes(const Node& node, std::span<const Operand> inputs) {
  const InferContext c(node, inputs, {});
  const Carried carried = CarriedValues(node);
  for (size_t i = carried.body_input; i < inputs.size(); ++i) {
    TN_REQUIRE(c.has(i), "input ", i, " is required");
  }
  std::vector<TypeSpec> types;
  if (IsLoop(node)) types = {TypeSpec::Tensor(TN_I64, {}), TypeSpec::Tensor(TN_BOOL, {})};
  for (size_t i = 0; i < carried.count; ++i) types.push_back(c.type(carried.body_input + i));
  if (node.op->name == "Scan") TN_RETURN_IF_ERROR(ReadScanInputs(c, types).status());
  for (size_t i = 0; node.op->name == "SequenceMap" && i < OwnInputs(node); ++i) {
    types.push_back(c.type(i).kind() == TypeSpec::kSequence ? c.type(i).element() : c.type(i));
  }
  for (size_t i = OwnInputs(node); i < inputs.size(); ++i) types.push_back(c.type(i));
  return types;
}

size_t OutputCountOfBodies(const Node& node) {
  const size_t count = node.bodies[0]->outputs.size();
  return count - std::min(count, CarriedValues(node).body_output);
}

std::span<const OpRow> ControlFlowOps() { return kOps; }

}  // namespace tenon::core
