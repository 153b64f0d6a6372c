#include "core/onnx/downgrade.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/onnx/upgrade.h"

namespace tenon::core {
namespace {

enum What {
  kOp,         // The op itself.
  kAttribute,  // The attribute `name`, with other than its default.
  kPresent,    // A value in one of `slots`.
  kAbsent,     // No value there.
  kTypes,      // One of `dtypes` there, in a `holder`.
  kOwnDType,   // Another dtype there than in `other_slot`.
};
enum Holder { kTensor, kSequence, kOptional, kOptionalSequence };
constexpr int kFirstOutputSlot = 16;

// Something that an opset first allowed.
struct Novelty {
  std::string_view ops;
  int opset;
  What what;
  uint32_t slots;  // A bit for each of the op's inputs, then from kFirstOutputSlot its outputs.
  std::string_view name;
  Holder holder;
  DTypeSet dtypes;
  int other_slot;
};

constexpr Novelty kHistory[] = {
#include "core/onnx/history.inc"
};

const std::vector<const Novelty*>& HistoryOf(std::string_view op) {
  static const auto* const by_op = [] {
    auto* index = new std::unordered_map<std::string_view, std::vector<const Novelty*>>{{"", {}}};
    for (const Novelty& row : kHistory) {
      for (const std::string_view name : Split(row.ops, ' ')) (*index)[name].push_back(&row);
    }
    return index;
  }();
  return by_op->at(by_op->contains(op) ? op : "");
}

struct Subject {
  const Graph& graph;
  const Node& node;

  AttributeView attributes() const { return node.attributes.view(); }
  const TypeSpec& type(size_t input) const { return graph.type(node.input(input)); }

  // The values that stand for one of the op's parameters: several if it is variadic.
  ValueIds ValuesIn(int slot) const {
    const bool is_output = slot >= kFirstOutputSlot;
    const size_t index = is_output ? slot - kFirstOutputSlot : slot;
    const size_t last = (is_output ? node.op->outputs : node.op->inputs).size() - 1;
    const ValueIds& all = is_output ? node.outputs : node.inputs;
    ValueIds values;
    for (size_t i = index; i < all.size() - (is_output ? 0 : node.num_captures); ++i) {
      if (std::min(i, last) == index && all[i] != kNone) values.push_back(all[i]);
    }
    return values;
  }

  // The data of the row's input, if the attribute that it once was can hold it.
  Tensor MovableData(const MovedAttribute& row) const {
    if (node.input(row.input) == kNone || !IsAmong(node.op->name, row.ops)) return {};
    const Tensor& data = graph.values[node.input(row.input)].constant;
    if (!data || data.count() == 0) return {};
    if (row.form != MovedAttribute::kElement) return data;
    if (!Contains(kFloats, data.dtype())) return {};
    return data.DoubleAt(0) == static_cast<float>(data.DoubleAt(0)) ? data : Tensor();
  }
  bool IsMovable(int slot) const {
    return std::ranges::any_of(
        kMovedAttributes, [&](const auto& row) { return row.input == slot && MovableData(row); });
  }

  // Whether leaving the attribute out would keep the meaning.
  bool IsImplied(std::string_view name) const {
    const tn_attribute* own = attributes().Find(name);
    if (own == nullptr) return true;
    if (name == "num_outputs") return SplitsEvenly();
    if (name == "dilations") {
      const auto dilations = attributes().Ints(name);
      return std::ranges::all_of(dilations, [](int64_t d) { return d == 1; });
    }
    const AttributeView defaults = node.op->defaults.view();
    return defaults.Has(name) && own->count == 1 && attributes().Int(name) == defaults.Int(name) &&
           attributes().Float(name) == defaults.Float(name) &&
           attributes().String(name) == defaults.String(name);
  }
  bool SplitsEvenly() const {
    if (!type(0).has_rank()) return false;
    const int64_t axis = attributes().Int("axis");
    const int64_t size = type(0).dims()[axis < 0 ? axis + type(0).rank() : axis];
    return IsKnown(size) && size % std::ssize(node.outputs) == 0;
  }
};

Holder HolderOf(const TypeSpec& type) {
  if (type.is_tensor()) return kTensor;
  if (type.kind() == TypeSpec::kSequence) return kSequence;
  return type.element().is_tensor() ? kOptional : kOptionalSequence;
}

bool UsesSlot(const Subject& subject, const Novelty& row, int slot) {
  const ValueIds values = subject.ValuesIn(slot);
  if (row.what == kAbsent) return values.empty();
  if (row.what == kPresent) return !values.empty() && !subject.IsMovable(slot);
  const ValueIds others = subject.ValuesIn(row.other_slot);
  return std::ranges::any_of(values, [&](ValueId value) {
    const TypeSpec& type = subject.graph.type(value);
    if (row.what == kTypes) {
      return HolderOf(type) == row.holder && Contains(row.dtypes, type.dtype());
    }
    return !others.empty() && subject.graph.type(others[0]).dtype() != type.dtype();
  });
}

bool Uses(const Subject& subject, const Novelty& row) {
  if (row.what == kOp) return true;
  if (row.what == kAttribute) return !subject.IsImplied(row.name);
  for (int slot = 0; slot < 2 * kFirstOutputSlot; ++slot) {
    if ((row.slots >> slot & 1) != 0 && UsesSlot(subject, row, slot)) return true;
  }
  return false;
}

bool Always(const Subject& /*subject*/) { return true; }

bool CountsAxesFromEnd(const Subject& subject) {
  if (subject.attributes().Int("axis") < 0) return true;
  const auto listed = subject.attributes().Ints("axes");
  Dims axes(listed.begin(), listed.end());
  for (const MovedAttribute& row : kMovedAttributes) {
    if (row.name != "axes" || !IsAmong(subject.node.op->name, row.ops) ||
        subject.node.input(row.input) == kNone) {
      continue;
    }
    const Tensor data = subject.MovableData(row);
    axes = data ? data.ToInts() : Dims{-1};
  }
  return std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; });
}

bool IsBeforeLastAxis(const Subject& subject) {
  const int64_t axis = subject.attributes().Int("axis");
  return axis != -1 && (!subject.type(0).has_rank() || axis != subject.type(0).rank() - 1);
}

// Since opset 22 such a window is left out of the output.
bool MayStartWindowInPadding(const Subject& subject) {
  if (subject.attributes().Int("ceil_mode") == 0) return false;
  const auto kernel = subject.attributes().Ints("kernel_shape");
  const auto element = [&](std::string_view name, size_t i, int64_t otherwise) {
    const auto list = subject.attributes().Ints(name);
    return i < list.size() ? list[i] : otherwise;
  };
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t reach = MulDims(kernel[axis] - 1, element("dilations", axis, 1));
    const int64_t pad = element("pads", kernel.size() + axis, 0);
    if (AddDims(pad, element("strides", axis, 1)) - 1 > reach) return true;
  }
  return false;
}

// What the schemas' text, rather than their signatures, first allowed. No ops means every op.
constexpr struct {
  std::string_view ops;
  int opset;
  bool (*applies)(const Subject&);
} kMeanings[] = {
    {"Max Mean Min Sum", 8, Always},
    {"", 11, CountsAxesFromEnd},
    {"Clip ConvTranspose Gather If Loop OneHot Resize Scan", 11, Always},
    {"Hardmax LogSoftmax Softmax", 13, IsBeforeLastAxis},
    {"DequantizeLinear QuantizeLinear", 13, [](const Subject& s) { return s.type(1).rank() != 0; }},
    {"RoiAlign", 16, Always},
    {"ScatterElements ScatterND", 18,
     [](const Subject& s) { return IsAmong(s.attributes().String("reduction"), "max min"); }},
    {"Pad", 19, [](const Subject& s) { return s.attributes().String("mode") == "wrap"; }},
    {"Resize", 19,
     [](const Subject& s) {
       return s.attributes().String("coordinate_transformation_mode") == "half_pixel_symmetric";
     }},
    {"DFT", 20, [](const Subject& s) { return s.node.input(2) == kNone; }},
    {"GridSample", 20, [](const Subject& s) { return s.type(0).rank() != 4; }},
    {"GroupNormalization", 21, Always},
    {"AveragePool LpPool MaxPool", 22, MayStartWindowInPadding},
};

void SetMoved(const MovedAttribute& row, const Tensor& data, Attributes& attributes) {
  if (row.form == MovedAttribute::kElement) {
    attributes.SetFloat(row.name, static_cast<float>(data.DoubleAt(0)));
  } else if (row.form == MovedAttribute::kList) {
    attributes.SetInts(row.name, data.ToInts());
  } else {
    attributes.SetInt(row.name, data.IntAt(0));
  }
}

// Tenon takes an empty list for none, and passes over `pads` beside `auto_pad`. ONNX allows
// neither.
void EraseIdleAttributes(Node& node) {
  if (node.attributes.view().String("auto_pad", "NOTSET") != "NOTSET")
    node.attributes.Erase("pads");
  for (const AttributeDef& definition : node.op->attributes) {
    const tn_attribute* own = node.attributes.view().Find(definition.name);
    if (own != nullptr && own->count == 0 && own->type != TN_ATTRIBUTE_TENSOR &&
        !definition.required && !node.op->defaults.view().Has(definition.name)) {
      node.attributes.Erase(definition.name);
    }
  }
}

}  // namespace

int LowestOpset(const Graph& graph, const Node& node) {
  const Subject subject{graph, node};
  int lowest = kFirstSavedOpset;
  for (const Novelty* row : HistoryOf(node.op->name)) {
    if (row->opset > lowest && Uses(subject, *row)) lowest = row->opset;
  }
  for (const auto& row : kMeanings) {
    if (row.opset > lowest && (row.ops.empty() || IsAmong(node.op->name, row.ops)) &&
        row.applies(subject)) {
      lowest = row.opset;
    }
  }
  return lowest;
}

bool IsWithdrawn(const Graph& graph, const Node& node, int opset) {
  return opset >= kFirstWithdrawingOpset &&
         IsAmong(node.op->name, "ReduceLogSum ReduceLogSumExp") &&
         Contains(kInts, graph.type(node.input(0)).dtype());
}

Node Downgraded(const Graph& graph, Node node, int opset) {
  for (const Novelty* row : HistoryOf(node.op->name)) {
    if (row->what == kAttribute && row->opset > opset) node.attributes.Erase(row->name);
  }
  for (const MovedAttribute& row : kMovedAttributes) {
    const Tensor data = row.opset > opset ? Subject{graph, node}.MovableData(row) : Tensor();
    if (!data) continue;
    SetMoved(row, data, node.attributes);
    node.inputs[row.input] = kNone;
  }
  if (node.op->name.find('.') == std::string::npos) EraseIdleAttributes(node);
  if (node.op->name == "GridSample" && opset < 20) {
    const std::string_view mode = node.attributes.view().String("mode");
    if (mode != "nearest") node.attributes.SetString("mode", Cat("bi", mode));
  }
  if (node.op->name == "HammingWindow" && opset >= 29) {  // There the defaults are other ones.
    node.attributes.SetFloat("alpha", 25.0F / 46).SetFloat("beta", 21.0F / 46);
  }
  while (!node.op->Is(kControlFlow) && !node.inputs.empty() && node.inputs.back() == kNone) {
    node.inputs.pop_back();
  }
  return node;
}

}  // namespace tenon::core
