#include "core/onnx/upgrade.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

#include "core/ops/build.h"
#include "core/ops/decompositions/later_forms.h"

namespace tenon::core {
namespace {

Status WrongType(std::string_view attribute) {
  return Invalid("the attribute ", Quoted(attribute), " has the wrong type");
}

// A node on its way into a graph. The first failure sticks, and later steps then do nothing.
class Draft {
 public:
  Draft(Graph& into, std::string_view op_name, Node draft, const OpRegistry& ops)
      : graph(into), registry(ops), op(op_name), node(std::move(draft)), original_op_(op_name) {
    if (!node.outputs.empty()) first_output_ = node.outputs[0];
    name_ = node.name;
  }

  const Status& status() const { return status_; }
  AttributeView attributes() const { return node.attributes.view(); }
  // An upgrade may replace the attribute that it reads, so AddNode would never see a wrong type.
  int64_t Int(std::string_view name, int64_t otherwise = 0) {
    return Checked(name, TN_ATTRIBUTE_INT).Int(name, otherwise);
  }
  float Float(std::string_view name, float otherwise = 0) {
    return Checked(name, TN_ATTRIBUTE_FLOAT).Float(name, otherwise);
  }
  std::string_view String(std::string_view name, std::string_view otherwise = {}) {
    return Checked(name, TN_ATTRIBUTE_STRING).String(name, otherwise);
  }
  // Of an input that may be missing, which AddNode will then report.
  TypeSpec InputType(size_t i) const {
    return node.input(i) == kNone ? TypeSpec() : graph.type(node.input(i));
  }
  // No tensor unless the input is a constant that no caller can replace.
  Tensor InputData(size_t i) const {
    const Value* value = node.input(i) == kNone ? nullptr : &graph.values[node.input(i)];
    return value == nullptr || value->is_default ? Tensor() : value->constant;
  }
  void SetInput(size_t i, ValueId value) {
    if (node.inputs.size() <= i) node.inputs.resize(i + 1, kNone);
    node.inputs[i] = value;
  }

  void Fail(const Status& failure) {
    if (status_.ok()) status_ = Within(failure, original_op_, " ", Quoted(Name()));
  }
  ValueId Constant(StatusOr<Tensor> tensor) {
    if (tensor.ok()) return graph.AddConstant(*std::move(tensor));
    Fail(tensor.status());
    return kNone;
  }
  ValueId Ints(const Dims& values) { return Constant(Tensor::FromInts(values)); }

  // Adds a helper node with one output, which is `result` or else a new value.
  ValueId Add(std::string_view helper, ValueIds inputs, Attributes settings = {},
              ValueId result = kNone) {
    Node part{.name = Cat(Name(), "/", helper),
              .inputs = std::move(inputs),
              .outputs = {result != kNone ? result : graph.AddValue("")},
              .attributes = std::move(settings)};
    result = part.outputs[0];
    Append(helper, std::move(part));
    return result;
  }
  // Adds the node itself, once.
  void Finish() {
    if (!std::exchange(finished_, true)) Append(op, std::move(node));
  }
  // Adds the node with a new value as output `i`, and makes the old one of that with `helper`.
  void FinishThrough(size_t i, std::string_view helper, ValueIds more_inputs, Attributes settings) {
    if (i >= node.outputs.size()) return;
    more_inputs.insert(more_inputs.begin(), graph.AddValue(""));
    const ValueId result = std::exchange(node.outputs[i], more_inputs[0]);
    Finish();
    Add(helper, std::move(more_inputs), std::move(settings), result);
  }
  // Runs the node on its first input as a matrix, split before `axis`, and restores the shape.
  void FinishFlattened(int64_t axis) {
    const ValueId shape = Add("Shape", {node.input(0)});
    SetInput(0, Add("Flatten", {node.input(0)}, Attributes().SetInt("axis", axis)));
    FinishThrough(0, "Reshape", {shape}, Attributes().SetInt("allowzero", 1));
  }

  Graph& graph;
  const OpRegistry& registry;
  std::string_view op;
  Node node;

 private:
  AttributeView Checked(std::string_view name, int32_t type) {
    const tn_attribute* attribute = attributes().Find(name);
    if (attribute != nullptr && attribute->type != type) Fail(WrongType(name));
    return attributes();
  }
  const std::string& Name() const {
    return name_.empty() && first_output_ != kNone ? graph.values[first_output_].name : name_;
  }
  void Append(std::string_view op_name, Node part) {
    if (!status_.ok()) return;
    part.op = registry.Find(op_name);
    if (part.op == nullptr) return Fail(Unsupported("Tenon has no op ", op_name));
    const Status added = AddNode(graph, std::move(part)).status();
    if (op_name == original_op_) status_ = added;
    if (!added.ok()) Fail(added);
  }

  std::string_view original_op_;
  std::string name_;
  ValueId first_output_ = kNone;
  bool finished_ = false;
  Status status_;
};

StatusOr<Tensor> AsInput(const tn_attribute& attribute, MovedAttribute::Form form, DType dtype) {
  constexpr int32_t kTypes[] = {TN_ATTRIBUTE_INTS, TN_ATTRIBUTE_INT, TN_ATTRIBUTE_INT,
                                TN_ATTRIBUTE_FLOATS, TN_ATTRIBUTE_FLOAT};
  if (attribute.type != kTypes[form]) return WrongType(attribute.name);
  if (form == MovedAttribute::kElement) {
    if (!Contains(kNumbers, dtype)) return Invalid("its first input must hold numbers");
    return Tensor::Scalar(dtype, *static_cast<const float*>(attribute.data));
  }
  const Dims dims(form == MovedAttribute::kScalar ? 0 : 1, static_cast<int64_t>(attribute.count));
  return Tensor::Copy(Attributes::ElementType(attribute), dims, attribute.data);
}

void MoveAttributes(Draft& draft, int64_t opset) {
  for (const MovedAttribute& row : kMovedAttributes) {
    const tn_attribute* attribute = opset < row.opset ? draft.attributes().Find(row.name) : nullptr;
    if (attribute == nullptr || !IsAmong(draft.op, row.ops)) continue;
    // An empty list meant the same as none.
    if (attribute->count > 0 || !IsAmong(draft.op, "Squeeze Split")) {
      const DType dtype = draft.InputType(0).dtype();
      draft.SetInput(row.input, draft.Constant(AsInput(*attribute, row.form, dtype)));
    }
    draft.node.attributes.Erase(row.name);
  }
}

// Gives the second input dimensions of 1 at its end, so that its first lines up with `axis`.
void AlignSecondInput(Draft& draft, int64_t axis) {
  const int rank = draft.InputType(0).rank();
  const int own = draft.InputType(1).rank();
  if (rank < 0 || own < 0) return draft.Fail(Unsupported("before opset 7 it needs known ranks"));
  if (axis < -rank || axis > rank - own) {
    return draft.Fail(Invalid("a rank of ", own, " does not fit in ", rank, " at axis ", axis));
  }
  Dims axes(std::max<int64_t>(rank - own - (axis < 0 ? axis + rank : axis), 0));
  std::iota(axes.begin(), axes.end(), own);
  if (axes.empty()) return;
  draft.SetInput(1, draft.Add("Unsqueeze", {draft.node.input(1), draft.Ints(axes)}));
}

void BroadcastFromAxis(Draft& draft) {
  if (draft.Int("broadcast") != 0 && draft.attributes().Has("axis") &&
      draft.InputType(1).rank() != 0) {
    AlignSecondInput(draft, draft.Int("axis"));
  }
  draft.node.attributes.Erase("axis");
  draft.node.attributes.Erase("broadcast");
}

void SlopePerChannel(Draft& draft) {
  const TypeSpec x = draft.InputType(0);
  const TypeSpec slope = draft.InputType(1);
  if (slope.rank() != 1 || (x.has_rank() ? x.rank() <= 2 : slope.count() == 1)) return;
  AlignSecondInput(draft, 1);
}

// More outputs meant training, unless `is_test` denied it. The last two, which were for the
// gradient, are gone.
void TrainingFromOutputs(Draft& draft) {
  ValueIds& outputs = draft.node.outputs;
  if (draft.Int("is_test") != 0 && !outputs.empty()) outputs.resize(1);
  draft.node.attributes.Erase("is_test");
  if (outputs.size() < 2) return;
  if (outputs.size() == 2) outputs.push_back(draft.graph.AddValue(""));
  outputs.resize(3);
  draft.node.attributes.SetInt("training_mode", 1);
}

// With `spatial` 0 each element of a sample has its own statistics, as if it were a channel.
void StatisticsPerElement(Draft& draft) {
  const bool spatial = draft.Int("spatial", 1) != 0;
  draft.node.attributes.Erase("spatial");
  // Exporters also wrote 0 with statistics per channel.
  if (spatial || draft.InputType(1).rank() == 1) return;
  if (draft.node.outputs.size() > 1) return draft.Fail(Unsupported("it trains with spatial=0"));
  for (size_t i = 1; i < draft.node.inputs.size(); ++i) {
    draft.SetInput(i, draft.Add("Reshape", {draft.node.input(i), draft.Ints({-1})}));
  }
  draft.FinishFlattened(1);
}

// An input of rank 1 is a batch with one channel.
void VectorAsColumn(Draft& draft) {
  if (draft.InputType(0).rank() != 1) return;
  draft.SetInput(0, draft.Add("Unsqueeze", {draft.node.input(0), draft.Ints({1})}));
  draft.FinishThrough(0, "Squeeze", {draft.Ints({1})}, {});
}

// ONNX Runtime takes this for NOTSET.
void WithoutEmptyAutoPad(Draft& draft) {
  if (draft.String("auto_pad").empty()) draft.node.attributes.Erase("auto_pad");
}

// A bound that was left out was that of f32, so no infinity got through.
void FiniteBounds(Draft& draft) {
  const DType dtype = draft.InputType(0).dtype();
  if (dtype != TN_F32 && dtype != TN_F64) return;
  constexpr float kLargest = std::numeric_limits<float>::max();
  for (const size_t i : {1, 2}) {
    if (draft.node.input(i) != kNone) continue;
    draft.SetInput(i, draft.Constant(Tensor::Scalar(dtype, i == 1 ? -kLargest : kLargest)));
  }
}

// Exporters left `is_test` out of models for inference, and ONNX's own converter reads them so.
void TrainingFromIsTest(Draft& draft) {
  if (draft.Int("is_test", 1) == 0) {
    const float ratio = draft.Float("ratio", 0.5F);
    draft.SetInput(1, draft.Constant(Tensor::Copy(TN_F32, {}, &ratio)));
    draft.SetInput(2, draft.Constant(Tensor::IntScalar(TN_BOOL, 1)));
  }
  draft.node.attributes.Erase("is_test");
}

void WithoutRatio(Draft& draft) { draft.node.attributes.Erase("ratio"); }

void MaskOfDataType(Draft& draft) {
  draft.FinishThrough(1, "Cast", {}, Attributes().SetInt("to", draft.InputType(0).dtype()));
}

// These worked on all the axes from `axis` on, as one.
void OverTrailingAxes(Draft& draft) {
  const int64_t axis = draft.Int("axis", 1);
  draft.node.attributes.SetInt("axis", -1);
  const TypeSpec type = draft.InputType(0);
  if (axis != -1 && (!type.has_rank() || axis != type.rank() - 1)) draft.FinishFlattened(axis);
}

void EqualParts(Draft& draft) {
  if (draft.node.input(1) != kNone) return;
  draft.node.attributes.SetInt("num_outputs", std::ssize(draft.node.outputs));
}

void TransformSecondAxis(Draft& draft) {
  if (draft.node.input(2) == kNone) draft.SetInput(2, draft.Constant(Tensor::IntScalar(TN_I64, 1)));
}

void ModeWithoutRank(Draft& draft) {
  const std::string mode(draft.String("mode"));
  if (mode.starts_with("bi")) draft.node.attributes.SetString("mode", mode.substr(2));
}

void ScalesFromHeightAndWidth(Draft& draft) {
  if (draft.node.input(1) != kNone) return;
  const float scales[] = {1, 1, draft.Float("height_scale", 1), draft.Float("width_scale", 1)};
  draft.SetInput(1, draft.Constant(Tensor::Copy(TN_F32, Dims{4}, scales)));
  draft.node.attributes.Erase("height_scale");
  draft.node.attributes.Erase("width_scale");
}

// The nearest neighbour was found by rounding down along axes that grow, and up along those that
// shrink. Where there may be both, one Resize does each.
void AsymmetricResize(Draft& draft) {
  const Tensor known = draft.InputData(1);
  bool grows = true;
  bool shrinks = draft.op == "Resize" && draft.String("mode", "nearest") == "nearest";
  if (shrinks && known.dtype() == TN_F32) {
    grows = shrinks = false;
    for (int64_t axis = 0; axis < known.count(); ++axis) {
      grows |= known.DoubleAt(axis) > 1;
      shrinks |= known.DoubleAt(axis) < 1;
    }
  }
  ValueId image = draft.node.input(0);
  ValueId scales = draft.node.input(1);
  Attributes& attributes = draft.node.attributes;
  attributes.SetString("coordinate_transformation_mode", "asymmetric");
  attributes.SetString("nearest_mode", "ceil");
  if (grows && shrinks) {
    const ValueId one = draft.Constant(Tensor::Scalar(TN_F32, 1));
    image = draft.Add("Resize", {image, kNone, draft.Add("Min", {scales, one})}, attributes);
    scales = draft.Add("Max", {scales, one});
  }
  if (grows || !shrinks) attributes.SetString("nearest_mode", "floor");
  draft.node.inputs = {image, kNone, scales};
  draft.op = "Resize";
}

// An empty tensor stood for an input that is left out, and exporters still write it so.
void WithoutEmptyInputs(Draft& draft) {
  for (size_t i = 1; i < draft.node.inputs.size(); ++i) {
    if (draft.InputType(i).count() == 0) draft.SetInput(i, kNone);
  }
}

// tf_half_pixel_for_nn reads output i at (i + 0.5) / scale. That is where an asymmetric Resize to
// twice the size reads output 2i + 1. Axes that keep their size are left alone, as in ONNX Runtime.
void AsOddPixelsOfTwiceTheSize(Draft& draft) {
  if (draft.Int("antialias") != 0 || draft.attributes().Has("axes") ||
      draft.String("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return draft.Fail(Unsupported("tf_half_pixel_for_nn was removed in opset 13, and has no ",
                                  "meaning with the attributes that came later"));
  }
  const size_t slot = draft.node.input(2) != kNone ? 2 : 3;
  const ValueId given = draft.node.input(slot);
  if (given == kNone) return draft.Fail(Invalid("it needs either scales or sizes"));
  const ValueId unchanged = slot == 2 ? draft.Constant(Tensor::Scalar(TN_F32, 1))
                                      : draft.Add("Shape", {draft.node.input(0)});
  const ValueId is_kept = draft.Add("Equal", {given, unchanged});
  const auto by_axis = [&](int64_t if_kept, int64_t if_resized) {
    return draft.Add("Where", {is_kept, draft.Ints({if_kept}), draft.Ints({if_resized})});
  };
  draft.SetInput(slot, draft.Add("Where", {is_kept, given, draft.Add("Add", {given, given})}));
  draft.node.attributes.SetString("coordinate_transformation_mode", "asymmetric");
  draft.FinishThrough(0, "Slice",
                      {by_axis(0, 1), by_axis(INT64_MAX, INT64_MAX), kNone, by_axis(1, 2)}, {});
}

void WithoutTensorFlowPixels(Draft& draft) {
  if (draft.String("coordinate_transformation_mode") != "tf_half_pixel_for_nn") return;
  const std::string_view rounding = draft.String("nearest_mode", "round_prefer_floor");
  if (draft.String("mode", "nearest") != "nearest" ||
      !IsAmong(rounding, "floor round_prefer_floor")) {
    return AsOddPixelsOfTwiceTheSize(draft);
  }
  // The coordinates are half a pixel past half_pixel's, which here another rounding makes up for.
  draft.node.attributes
      .SetString("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil")
      .SetString("coordinate_transformation_mode", "half_pixel");
}

void RegionsWithoutShift(Draft& draft) {
  if (draft.attributes().Has("coordinate_transformation_mode")) return;
  draft.node.attributes.SetString("coordinate_transformation_mode", "output_half_pixel");
}

// A negative index selected nothing, where now it counts from the end.
void NegativeIndicesOff(Draft& draft) {
  const Attributes to_i64 = Attributes().SetInt("to", TN_I64);
  const ValueId indices = draft.Add("Cast", {draft.node.input(0)}, to_i64);
  const ValueId negative =
      draft.Add("Less", {indices, draft.Constant(Tensor::IntScalar(TN_I64, 0))});
  const ValueId depth = draft.Add("Squeeze", {draft.Add("Cast", {draft.node.input(1)}, to_i64)});
  draft.SetInput(0, draft.Add("Where", {negative, depth, indices}));
}

// The scale and the bias had an element for each group, and now have one for each channel.
void ScalePerChannel(Draft& draft) {
  const int64_t groups = draft.Int("num_groups");
  if (groups <= 0) return;
  const ValueId channels =
      draft.Add("Shape", {draft.node.input(0)}, Attributes().SetInt("start", 1).SetInt("end", 2));
  const ValueId per_group = draft.Add("Div", {channels, draft.Ints({groups})});
  for (const size_t i : {1, 2}) {
    const ValueId column = draft.Add("Reshape", {draft.node.input(i), draft.Ints({groups, 1})});
    const ValueId repeated = draft.Add("Expand", {column, per_group});
    draft.SetInput(i, draft.Add("Reshape", {repeated, draft.Ints({-1})}));
  }
}

// Scans only the first `length` steps, and fills the rest of each scanned output with zeros.
void ScanFirstSteps(Draft& draft, ValueId length) {
  Node& node = draft.node;
  const int64_t count = std::ssize(node.inputs) - node.num_captures;
  const int64_t states = count - draft.Int("num_scan_inputs");
  if (states < 0 || states >= count) return;
  const ValueId zero = draft.Ints({0});
  const ValueId end = draft.Add("Cast", {draft.Add("Reshape", {length, draft.Ints({1})})},
                                Attributes().SetInt("to", TN_I64));
  const ValueId steps = draft.Add("Shape", {node.inputs[states]}, Attributes().SetInt("end", 1));
  const ValueId pads =
      draft.Add("Concat", {zero, draft.Add("Sub", {steps, end})}, Attributes().SetInt("axis", 0));
  for (int64_t i = states; i < count; ++i) {
    node.inputs[i] = draft.Add("Slice", {node.inputs[i], zero, end});
  }
  const ValueIds results = node.outputs;
  for (size_t i = states; i < results.size(); ++i) node.outputs[i] = draft.graph.AddValue("");
  const ValueIds shorter = node.outputs;
  draft.Finish();
  for (size_t i = states; i < results.size(); ++i) {
    draft.Add("Pad", {shorter[i], pads, kNone, zero}, {}, results[i]);
  }
}

// Every input and output had a batch axis first: that is a Scan over the batch of a Scan of today.
void ScanOverBatch(Draft& draft) {
  Node& outer = draft.node;
  if (std::ssize(outer.inputs) <= outer.num_captures) return;
  const bool has_lengths = outer.inputs[0] != kNone;
  if (!has_lengths) outer.inputs.erase(outer.inputs.begin());
  const int64_t batched = std::ssize(outer.inputs) - outer.num_captures;
  auto body = std::make_shared<Graph>();
  Node scan = outer;
  if (const tn_attribute* directions = draft.attributes().Find("directions")) {
    scan.attributes.Set("scan_input_directions", *directions).Erase("directions");
  }
  for (int64_t i = 0; i < std::ssize(scan.inputs); ++i) {
    TypeSpec type = draft.InputType(i);
    if (i < batched && type.rank() > 0) {
      type = TypeSpec::Tensor(type.dtype(), DimSpan(type.dims()).subspan(1));
    }
    scan.inputs[i] = body->AddInput("", std::move(type));
  }
  for (ValueId& output : scan.outputs) {
    output = body->AddValue("");
    body->outputs.push_back({"", output});
  }
  if (has_lengths) scan.inputs.erase(scan.inputs.begin());
  Draft inner(*body, "Scan", std::move(scan), draft.registry);
  if (has_lengths) ScanFirstSteps(inner, body->inputs[0]);
  inner.Finish();
  if (!inner.status().ok()) return draft.Fail(inner.status());
  outer.attributes = Attributes().SetInt("num_scan_inputs", batched);
  outer.bodies = {std::move(body)};
}

void AsScatterElements(Draft& draft) { draft.op = "ScatterElements"; }

void Binarize(Draft& draft) {
  const DType dtype = draft.InputType(0).dtype();
  const DType exact = dtype == TN_F32 ? TN_F32 : TN_F64;
  if (dtype != exact) {
    draft.SetInput(0, draft.Add("Cast", {draft.node.input(0)}, Attributes().SetInt("to", exact)));
  }
  const float threshold = draft.Float("threshold");
  draft.node.inputs.push_back(draft.Constant(Tensor::Scalar(exact, threshold)));
  draft.node.attributes.Erase("threshold");
  draft.op = "Greater";
  draft.FinishThrough(0, "Cast", {}, Attributes().SetInt("to", dtype));
}

// The indices count as one list, and a vector as a matrix of one row.
void SelectFeatures(Draft& draft) {
  draft.SetInput(0, draft.Add("Expand", {draft.node.input(0), draft.Ints({1, 1})}));
  draft.SetInput(1, draft.Add("Reshape", {draft.node.input(1), draft.Ints({-1})}));
  draft.node.attributes.SetInt("axis", -1);
  draft.op = "Gather";
}

// Since opset 27 it takes 16-bit floats, and counts in f32.
void RangeInFloat(Draft& draft) {
  const DType dtype = draft.InputType(0).dtype();
  if (dtype != TN_F16 && dtype != TN_BF16) return;
  for (ValueId& input : draft.node.inputs) {
    input = draft.Add("Cast", {input}, Attributes().SetInt("to", TN_F32));
  }
  draft.FinishThrough(0, "Cast", {}, Attributes().SetInt("to", dtype));
}

struct Span {
  int first;
  int last;
  bool Has(int64_t opset) const { return first <= opset && opset <= last; }
};

// Attributes that say nothing about the result of inference. No ops means every op.
constexpr struct {
  std::string_view ops;
  Span opsets;
  std::string_view name;
} kDropped[] = {
    {"", {1, 5}, "consumed_inputs"},
    {"Gemm", {1, 6}, "broadcast"},
    {"GRU LSTM RNN", {1, 6}, "output_sequence"},
    {"Range", {27, kLastKnownOpset}, "stash_type"},
};

// Every row that matches is applied, in this order, after attributes have moved to inputs.
constexpr struct {
  std::string_view ops;
  Span opsets;
  void (*apply)(Draft&);
} kUpgrades[] = {
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", {1, 6}, BroadcastFromAxis},
    {"AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv",
     {1, kLastKnownOpset},
     WithoutEmptyAutoPad},
    {"BatchNormalization", {1, 13}, TrainingFromOutputs},
    {"BatchNormalization", {1, 8}, StatisticsPerElement},
    {"BatchNormalization", {1, kLastKnownOpset}, VectorAsColumn},
    {"Clip", {6, 10}, FiniteBounds},
    {"DFT", {17, 19}, TransformSecondAxis},
    {"Dropout", {1, 6}, TrainingFromIsTest},
    {"Dropout", {1, 11}, WithoutRatio},
    {"Dropout", {1, 9}, MaskOfDataType},
    {"GridSample Upsample", {1, 19}, ModeWithoutRank},
    {"GroupNormalization", {18, 20}, ScalePerChannel},
    {"Hardmax LogSoftmax Softmax", {1, 12}, OverTrailingAxes},
    {"OneHot", {9, 10}, NegativeIndicesOff},
    {"PRelu", {1, 6}, SlopePerChannel},
    {"Range", {27, kLastKnownOpset}, RangeInFloat},
    {"Resize", {11, kLastKnownOpset}, WithoutEmptyInputs},
    {"Resize", {11, kLastKnownOpset}, WithoutTensorFlowPixels},
    {"Resize", {10, 10}, AsymmetricResize},
    {"RoiAlign", {10, 15}, RegionsWithoutShift},
    {"Scan", {8, 8}, ScanOverBatch},
    {"Scatter", {1, kLastKnownOpset}, AsScatterElements},
    {"Split", {1, 17}, EqualParts},
    {"Upsample", {1, 6}, ScalesFromHeightAndWidth},
    {"Upsample", {1, kLastKnownOpset}, AsymmetricResize},
    {"ai.onnx.ml.ArrayFeatureExtractor", {0, kLastKnownOpset}, SelectFeatures},
    {"ai.onnx.ml.Binarizer", {0, kLastKnownOpset}, Binarize},
};

// Forms that differ from Tenon's and have no upgrade.
constexpr struct {
  std::string_view ops;
  Span opsets;
} kRefused[] = {
    {"GlobalLpPool LpPool Pad Split", {1, 1}},
    {"Concat", {1, 3}},
    {"Cast Selu Tile", {1, 5}},
};

}  // namespace

std::string WhyNotImported(std::string_view op, int64_t opset, const OpRegistry& registry) {
  if (opset > kLastKnownOpset) {
    return Cat("the model has opset ", opset, ", and the last that Tenon knows is ",
               kLastKnownOpset);
  }
  for (const auto& row : kRefused) {
    if (row.opsets.Has(opset) && IsAmong(op, row.ops)) {
      return Cat("its form in opset ", opset, " is not imported; convert the model to an opset ",
                 "from 6 to ", kLastKnownOpset);
    }
  }
  const auto rewrites = [&](const auto& row) { return IsAmong(op, row.ops); };
  if (registry.Find(op) != nullptr || std::ranges::any_of(kUpgrades, rewrites)) {
    return "";
  }
  if (op.find('.') != std::string_view::npos) {
    return "no plugin defines it, and the model has no function for it";
  }
  if (op == "ImageDecoder") return "Tenon decodes no images; pass the pixels as an input";
  return Cat("it is not an op of ONNX up to opset ", kLastKnownOpset);
}

Status AddUpgraded(Graph& graph, std::string_view op, int64_t opset, Node node,
                   const OpRegistry& registry) {
  node.op = FindLaterForm(op, opset);
  if (node.op != nullptr) return AddLaterForm(graph, std::move(node), registry);
  Draft draft(graph, op, std::move(node), registry);
  for (const auto& row : kDropped) {
    if (row.opsets.Has(opset) &&
        (row.ops.empty() ? op.find('.') == op.npos : IsAmong(op, row.ops))) {
      draft.node.attributes.Erase(row.name);
    }
  }
  MoveAttributes(draft, opset);
  for (const auto& row : kUpgrades) {
    if (row.opsets.Has(opset) && IsAmong(op, row.ops) && draft.status().ok()) row.apply(draft);
  }
  draft.Finish();
  return draft.status();
}

}  // namespace tenon::core
