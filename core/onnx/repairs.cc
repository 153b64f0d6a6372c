#include "core/onnx/repairs.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/onnx/any_size.h"
#include "core/onnx/retired_ops.h"
#include "core/onnx/upgrade.h"
#include "core/ops/infer.h"

namespace tenon::core {
namespace {

// A node as the file has it, in the form of the file's opset.
struct FileNode {
  AttributeView attributes() const { return node.attributes.view(); }
  // With no dtype if the input is left out.
  TypeSpec InputType(size_t i) const {
    return node.input(i) == kNone ? TypeSpec() : graph.type(node.input(i));
  }
  // No tensor unless the input is a constant that no caller can replace.
  Tensor InputData(size_t i) const {
    const Value* value = node.input(i) == kNone ? nullptr : &graph.values[node.input(i)];
    return value == nullptr || value->is_default ? Tensor() : value->constant;
  }
  // Makes `result` the value of `expression`: graph text in which `x` and `other` are the inputs.
  Status Compute(ValueId result, std::string_view expression, ValueIds inputs) {
    const Node part{.op = registry.Find("Identity"),
                    .name = node.name,
                    .inputs = std::move(inputs),
                    .outputs = {result}};
    return ExpandForAnySize(graph, part, Cat("(x, other) => (y) { y = ", expression, " }"),
                            registry);
  }
  // Replaces input `i` with an expression in which it is `x`.
  Status ConvertInput(size_t i, std::string_view expression, ValueId other = kNone) {
    const ValueId x = std::exchange(node.inputs[i], graph.AddValue(""));
    return Compute(node.inputs[i], expression, {x, other});
  }

  Graph& graph;
  const OpRegistry& registry;
  int64_t opset;
  Node node;
  DType result_dtype = 0;  // If set, the first output is to be cast to it.
};

// A real signal needs a last axis of size 1, which PyTorch's exporter leaves out.
Status SignalWithComponentAxis(FileNode& file) {
  const TypeSpec signal = file.InputType(0);
  if (signal.rank() == 2) return file.ConvertInput(0, "Unsqueeze(x, [2])");
  if (signal.has_rank() || signal.dtype() == 0) return Ok();
  return file.ConvertInput(0, "Reshape<allowzero = 1>(x, [Shape(x), 1][:3])");
}

bool EqualIgnoringCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, absl::ascii_tolower, absl::ascii_tolower);
}

Status ActivationsInAnyCase(FileNode& file) {
  constexpr std::string_view kNames[] = {
      "Relu",       "Tanh",        "Sigmoid", "Affine",   "LeakyRelu", "ThresholdedRelu",
      "ScaledTanh", "HardSigmoid", "Elu",     "Softsign", "Softplus"};
  std::vector<std::string> names;
  for (const tn_string& given : file.node.attributes.view().Strings("activations")) {
    std::string& name = names.emplace_back(ToStringView(given));
    for (const std::string_view standard : kNames) {
      if (EqualIgnoringCase(name, standard)) name = standard;
    }
  }
  if (!names.empty()) file.node.attributes.SetStrings("activations", names);
  return Ok();
}

void InAnyCase(FileNode& file, std::string_view attribute, std::string_view choice) {
  if (EqualIgnoringCase(file.attributes().String(attribute), choice))
    file.node.attributes.SetString(attribute, choice);
}

Status ModeInAnyCase(FileNode& file) {
  InAnyCase(file, "mode", "avg");
  InAnyCase(file, "mode", "max");
  return Ok();
}

// ONNX Runtime reads any text that it does not know as "none", so "Add" has two meanings.
Status NoReductionInAnyCase(FileNode& file) {
  InAnyCase(file, "reduction", "none");
  return Ok();
}

// Only `nearest` rounds, so for the other modes any rounding will do.
Status WithoutUnusedRounding(FileNode& file) {
  if (file.attributes().String("mode", "nearest") != "nearest")
    file.node.attributes.Erase("nearest_mode");
  return Ok();
}

Dims WithoutRepeats(DimSpan axes, int rank) {
  Dims distinct;
  std::unordered_set<int64_t> seen;
  for (const int64_t axis : axes) {
    const bool from_end = axis < 0 && axis >= -rank;
    if (seen.insert(from_end ? axis + rank : axis).second) distinct.push_back(axis);
  }
  return distinct;
}

// The axes are a set.
Status EachAxisOnce(FileNode& file) {
  const int rank = file.InputType(0).rank();
  if (const DimSpan axes = file.attributes().Ints("axes"); axes.size() > 1)
    file.node.attributes.SetInts("axes", WithoutRepeats(axes, rank));
  const Tensor axes = file.InputData(1);
  if (axes.dtype() != TN_I64 || axes.dims().size() != 1) return Ok();
  const Dims distinct = WithoutRepeats(axes.ToInts(), rank);
  if (std::ssize(distinct) < axes.count())
    file.node.inputs[1] = file.graph.AddConstant(Tensor::FromInts(distinct));
  return Ok();
}

// A list, such as a shape, that is given as a scalar or as a matrix.
Status AsList(FileNode& file, size_t input) {
  const TypeSpec type = file.InputType(input);
  if (!type.is_tensor() || !type.has_rank() || type.dtype() == 0 || type.rank() == 1) return Ok();
  return file.ConvertInput(input, "Reshape<allowzero = 1>(x, [Size(x)])");
}

Status SecondInputAsList(FileNode& file) { return AsList(file, 1); }

// Each row of the matrix would be one axis, so only a single row has a meaning.
Status PadsAsList(FileNode& file) {
  const TypeSpec pads = file.InputType(1);
  return pads.rank() == 2 && pads.dims()[0] == 1 ? AsList(file, 1) : Ok();
}

Status ScalesAndSizesAsLists(FileNode& file) {
  if (file.opset < 11) return AsList(file, 1);
  TN_RETURN_IF_ERROR(AsList(file, 2));
  return AsList(file, 3);
}

// An empty list of lengths stands for none, and so for equal parts.
Status WithoutEmptyLengths(FileNode& file) {
  if (file.InputType(1).count() == 0) file.node.inputs[1] = kNone;
  return Ok();
}

// Only the slope should be broadcast, but here it has an axis that the input lacks.
Status InputBroadcastToSlope(FileNode& file) {
  const TypeSpec x = file.InputType(0);
  const TypeSpec slope = file.InputType(1);
  if (file.opset < 7 || !x.has_rank() || !slope.has_rank()) return Ok();
  bool is_larger = slope.rank() > x.rank();
  for (int i = 1; i <= std::min(x.rank(), slope.rank()); ++i)
    is_larger |= x.dims()[x.rank() - i] == 1 && slope.dims()[slope.rank() - i] > 1;
  return is_larger ? file.ConvertInput(0, "Expand(x, Shape(other))", file.node.inputs[1]) : Ok();
}

// One scale or bias for all the channels.
Status ScaleForEveryChannel(FileNode& file) {
  if (file.opset < 21 || file.InputType(0).rank() < 2 || file.InputType(0).dims()[1] == 1)
    return Ok();
  for (const size_t i : {1, 2}) {
    if (file.InputType(i).rank() != 1 || file.InputType(i).count() != 1) continue;
    TN_RETURN_IF_ERROR(file.ConvertInput(i, "Expand(x, Shape(other)[1:2])", file.node.inputs[0]));
  }
  return Ok();
}

// The default axes are all but the channels' of an image, and an input may have fewer.
Status AllAxesButChannels(FileNode& file) {
  if (file.opset < 9 || file.attributes().Has("axes")) return Ok();
  if (file.InputType(0).rank() == 2) file.node.attributes.SetInts("axes", {0});
  if (file.InputType(0).rank() == 3) file.node.attributes.SetInts("axes", {0, 2});
  return Ok();
}

// The schemas of these ops allow any other attribute, and give it no effect.
Status OnlyKnownAttributes(FileNode& file) {
  const Attributes given = file.node.attributes;
  for (const tn_attribute* attribute : given.view()) {
    if (!IsAmong(attribute->name, "axis epsilon stash_type"))
      file.node.attributes.Erase(attribute->name);
  }
  // No dtype is 0, so that asks for none in particular.
  if (given.view().Int("stash_type", TN_F32) == 0) file.node.attributes.Erase("stash_type");
  return Ok();
}

// ONNX Runtime's own normalisations absorb the casts around them. The result has the dtype of the
// scale, which need not be that of the input.
Status OneDTypeThroughout(FileNode& file) {
  const DType x = file.InputType(0).dtype();
  const DType scale = file.InputType(1).dtype();
  if (x == scale || !Contains(kFloats, x) || !Contains(kFloats, scale)) return Ok();
  const DType common = x == TN_F64 || scale == TN_F64 ? TN_F64 : TN_F32;
  for (size_t i = 0; i < file.node.inputs.size(); ++i) {
    const DType dtype = file.InputType(i).dtype();
    if (dtype != common && dtype == (i == 0 ? x : scale))
      TN_RETURN_IF_ERROR(file.ConvertInput(i, Cat("Cast<to = ", DTypeName(common), ">(x)")));
  }
  if (scale != common) file.result_dtype = scale;
  return Ok();
}

// Below opset 17 the op is ONNX Runtime's.
Status OneDTypeIfEarly(FileNode& file) { return file.opset < 17 ? OneDTypeThroughout(file) : Ok(); }

// ONNX Runtime takes only 1 for true in these, and ONNX's own code anything but 0.
Status CheckFlags(FileNode& file) {
  for (const char* name :
       {"allowzero", "ceil_mode", "keepdims", "largest", "noop_with_empty_axes"}) {
    const int64_t flag = file.attributes().Int(name);
    TN_REQUIRE(flag == 0 || flag == 1, "attribute ", name, " is ", flag,
               ", but must be 0 or 1: runtimes disagree on what other numbers mean");
  }
  return Ok();
}

constexpr std::string_view kReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare";

// Every row that matches is applied, in this order.
constexpr struct {
  std::string_view ops;
  Status (*apply)(FileNode&);
} kRepairs[] = {
    {"ArgMax ArgMin AveragePool LpPool MaxPool Reshape TopK", CheckFlags},
    {"Compress Expand", SecondInputAsList},
    {"GRU LSTM RNN", ActivationsInAnyCase},
    {"GroupNormalization", ScaleForEveryChannel},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", OnlyKnownAttributes},
    {"LayerNormalization", OneDTypeIfEarly},
    {"MeanVarianceNormalization", AllAxesButChannels},
    {"PRelu", InputBroadcastToSlope},
    {"Pad", PadsAsList},
    {kReductions, CheckFlags},
    {kReductions, EachAxisOnce},
    {"Resize Upsample", ScalesAndSizesAsLists},
    {"Resize", WithoutUnusedRounding},
    {"RoiAlign", ModeInAnyCase},
    {"STFT", SignalWithComponentAxis},
    {"ScatterElements ScatterND", NoReductionInAnyCase},
    {"SimplifiedLayerNormalization", OneDTypeThroughout},
    {"Split", WithoutEmptyLengths},
    {"Squeeze", EachAxisOnce},
};

}  // namespace

Status AddRepaired(Graph& graph, std::string_view op, int64_t opset, Node node,
                   const OpRegistry& registry) {
  const ValueId result = node.output();
  FileNode file{graph, registry, opset, std::move(node)};
  for (const auto& row : kRepairs) {
    const Status status = IsAmong(op, row.ops) ? row.apply(file) : Ok();
    if (status.ok()) continue;
    const std::string& name = file.node.name.empty() ? graph.values[result].name : file.node.name;
    return Within(status, op, " ", Quoted(name));
  }
  const auto add = [&](Node repaired) {
    return IsRetired(op, opset) ? AddRetired(graph, op, std::move(repaired), registry)
                                : AddUpgraded(graph, op, opset, std::move(repaired), registry);
  };
  if (file.result_dtype == 0) return add(std::move(file.node));
  file.node.outputs[0] = graph.AddValue(Cat(graph.values[result].name, "/wide"));
  TN_RETURN_IF_ERROR(add(file.node));
  return file.Compute(result, Cat("Cast<to = ", DTypeName(file.result_dtype), ">(x)"),
                      {file.node.outputs[0]});
}

}  // namespace tenon::core
