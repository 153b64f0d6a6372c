#include "cli/missing_kernels.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cli/quantized_groups.h"
#include "cli/text.h"

namespace tenon::cli {
namespace {

// A node's op with the types of its operands, as far as they are known.
struct NodeTypes {
  std::string op;
  std::vector<InputSpec> inputs;
  InputSpec output;
  double largest_operand = 0;  // In elements, weights apart.
};

// Of the axes from `first` up to `end`; a negative one counts from the back. A free size is 1.
double Elements(const InputSpec& type, int64_t first = 0, int64_t end = INT64_MAX) {
  const int64_t rank = std::ssize(type.dims);
  double count = 1;
  for (int64_t axis = std::max<int64_t>(first < 0 ? first + rank : first, 0);
       axis < std::min(end < 0 ? end + rank : end, rank); ++axis) {
    const int64_t size = type.dims[axis];
    count *= static_cast<double>(size < 0 ? 1 : size);
  }
  return count;
}

// Multiplications for the ops that are products, and elements for the rest.
double Work(const NodeTypes& node) {
  const auto input = [&](size_t i) {
    return i < node.inputs.size() ? node.inputs[i] : InputSpec();
  };
  const std::string& op = node.op;
  double products = 0;
  if (op == "Conv" || op == "ConvInteger" || op == "DeformConv" || op == "QLinearConv") {
    products = Elements(node.output) * Elements(input(op == "QLinearConv" ? 3 : 1), 1);
  } else if (op == "ConvTranspose") {
    products = Elements(input(0)) * Elements(input(1), 1);
  } else if (op == "MatMul" || op == "MatMulInteger" || op == "QLinearMatMul") {
    products = Elements(node.output) * Elements(input(0), -1);
  } else if (op == "Gemm") {
    products = Elements(input(0)) * Elements(node.output, -1);
  } else if (op == "Attention") {
    products = 2 * Elements(input(0)) * Elements(input(1), -2, -1);
  } else if (op == "RNN" || op == "GRU" || op == "LSTM") {
    products = Elements(input(0), 0, -1) * (Elements(input(1)) + Elements(input(2)));
  }
  return std::max(products, node.largest_operand);
}

// Members of a quantised node whose work a kernel for it does in passing.
bool OnlyConverts(const std::string& op) {
  return op == "DequantizeLinear" || op == "QuantizeLinear" || op == "Cast" || op == "Relu" ||
         op == "Clip";
}

bool IsFloat(const std::string& dtype) { return Contains(kFloats, DTypeFromName(dtype)); }

std::vector<Json> List(const std::set<std::string>& texts) { return {texts.begin(), texts.end()}; }

// Adds up, for each op and dtype, the nodes that a program's first device declined.
class Survey {
 public:
  Survey(const Model& model, const Program& program) {
    const Json report = Json::Parse(program.ReportJson());
    device_ = report["devices"].texts().front();
    for (const Json& op : Json::Parse(model.runtime().OpsJson(device_.c_str()))["ops"].items()) {
      ops_[op["name"].text()] = op;
      NoteClaims(op);
    }
    const Json graph = Json::Parse(program.PlacedGraph().DescribeJson(/*with_nodes=*/true));
    nodes_ = graph["nodes"].items();
    values_ = graph["values"].items();
    AddGroups(report, graph, model.graph());
    AddSteps(report, /*in_body=*/false);
  }

  std::vector<Json> Kernels() const {
    std::vector<std::pair<Key, Gap>> gaps(gaps_.begin(), gaps_.end());
    std::ranges::stable_sort(gaps, [](const auto& a, const auto& b) {
      return std::pair(a.second.work, a.second.nodes) > std::pair(b.second.work, b.second.nodes);
    });
    std::vector<Json> kernels;
    for (const auto& [key, gap] : gaps) {
      const auto& [op, dtype] = key;
      const bool is_quantized = dtype.empty();
      const bool claimed = Has(op, "native", dtype) || Has(op, "borrowed", dtype);
      std::set<std::string> parts;
      if (!claimed) AddMissingParts(op, dtype, parts);
      const std::set<std::string> dtypes = is_quantized ? gap.needs.dtypes : std::set{dtype};
      Json& kernel = kernels.emplace_back();
      kernel.Set("device", device_).Set("op", op);
      kernel.Set("dtype", dtypes.empty() ? "" : *dtypes.begin()).Set("nodes", gap.nodes);
      kernel.Set("share", total_work_ > 0 ? gap.work / total_work_ : 0.0).Set("parts", List(parts));
      const bool expected_to_run =
          is_quantized ? quantized_claims_.contains(op) : !Has(op, "unsupported", dtype);
      kernel.Set("declined", expected_to_run ? Json(gap.reason) : Json());
      kernel.Set("dtypes", List(dtypes)).Set("weight_dtypes", List(gap.needs.weight_dtypes));
      kernel.Set("flags", List(gap.needs.flags));
      kernel.Set("quantized_op", gap.quantized_op.empty() ? Json() : Json(gap.quantized_op));
    }
    return kernels;
  }

 private:
  // The op and its main dtype. One claim of a quantised op covers several, so it has none.
  using Key = std::pair<std::string, std::string>;
  struct Gap {
    int64_t nodes = 0;
    double work = 0;
    std::string reason;        // Of the first node.
    ClaimNeeds needs;          // Of a quantised op.
    std::string quantized_op;  // Of any other: what could be claimed in its place.
  };

  Json Op(const std::string& name) const { return ops_.contains(name) ? ops_.at(name) : Json(); }

  bool Has(const std::string& op, const char* list, const std::string& dtype) const {
    const std::vector<std::string> dtypes = Op(op)[list].texts();
    return std::ranges::find(dtypes, dtype) != dtypes.end();
  }

  void NoteClaims(const Json& op) {
    for (const Json& claim : op["quantized_claims"].items()) {
      quantized_claims_.insert(op["quantized_op"].text());
      if (std::ranges::any_of(claim["dtypes"].texts(), IsFloat)) computes_floats_ = true;
    }
    // An integer chip may well have a way to quantise the model's input.
    if (op["host"].is_true() || op["name"].text() == "QuantizeLinear") return;
    for (const char* list : {"native", "borrowed"}) {
      if (std::ranges::any_of(op[list].texts(), IsFloat)) computes_floats_ = true;
    }
  }

  // Such a device is never told to write a kernel that reads or writes floats.
  bool IsIntegerChip() const { return !quantized_claims_.empty() && !computes_floats_; }

  // The quantised nodes that the device declined, outside bodies.
  void AddGroups(const Json& report, const Json& placed, const Graph& model) {
    std::map<int64_t, std::string> members;
    std::map<int64_t, Json> steps;
    for (const Json& step : report["steps"].items()) {
      if (step["dequantized_from"].is_null() || step["device"].text() == device_) continue;
      for (const Json& id : step["nodes"].items()) {
        members[id.integer()] = step["dequantized_from"].text();
        steps[id.integer()] = step;
      }
    }
    if (members.empty()) return;
    const Json described = Json::Parse(model.DescribeJson(/*with_nodes=*/true));
    for (const QuantizedGroup& group : FindQuantizedGroups(members, placed, described, ops_)) {
      grouped_.insert(group.members.begin(), group.members.end());
      const Json& step = steps.at(group.principal);
      const double work = Work(TypesOf(nodes_[group.principal]));
      total_work_ += work;
      if (quantized_claims_.empty()) {
        AddMembers(group, step, work);
      } else if (!IsIntegerChip() || std::ranges::none_of(group.needs.dtypes, IsFloat)) {
        AddGap({group.op, ""}, step, work).needs.Add(group.needs);
      }
    }
  }

  // A device without quantised claims takes all of a group's members or none, so the group's work
  // waits for each that it lacks. If it lacks none, it has declined the principal.
  void AddMembers(const QuantizedGroup& group, const Json& step, double work) {
    const auto key_of = [&](int64_t id) {
      const NodeTypes node = TypesOf(nodes_[id]);
      return Key(node.op, MainDType(node));
    };
    const Key principal = key_of(group.principal);
    std::set<Key> missing;
    for (const int64_t id : group.members) {
      if (const Key key = key_of(id); Has(key.first, "unsupported", key.second))
        missing.insert(key);
    }
    if (missing.empty()) missing.insert(principal);
    for (const Key& key : missing) {
      Gap& gap = AddGap(key, step, work);
      if (key == principal && !OnlyConverts(key.first)) gap.quantized_op = group.op;
    }
  }

  void AddSteps(const Json& graph, bool in_body) {
    for (const Json& step : graph["steps"].items()) {
      for (const Json& body : step["bodies"].items()) AddSteps(body, /*in_body=*/true);
      if (step["kind"].text() != "kernel") continue;
      if (in_body) {
        AddStepOfBody(step);
      } else if (!step["quantized"].items().empty() && step["device"].text() == device_) {
        total_work_ += QuantizedWork(step);
      } else {
        for (const Json& id : step["nodes"].items()) {
          if (!grouped_.contains(id.integer())) AddNode(step, TypesOf(nodes_[id.integer()]));
        }
      }
    }
  }

  double QuantizedWork(const Json& step) const {
    double work = 0;
    NodeTypes node;
    for (const Json& id : step["nodes"].items()) {
      node = TypesOf(nodes_[id.integer()]);
      if (!OnlyConverts(node.op)) work += Work(node);
    }
    return work > 0 ? work : Elements(node.output);
  }

  // The reports have no list of a body's values, so its steps count by their results.
  void AddStepOfBody(const Json& step) {
    const InputSpec result = ParseInput(Json().Set("type", step["output_types"].items()[0]));
    const std::string op = step["op"].text();
    const std::string group = step["dequantized_from"].text();
    if (group.empty() || quantized_claims_.empty() || step["device"].text() == device_) {
      return AddNode(step, {op, {}, result, Elements(result)});
    }
    if (IsPrincipal(op, group)) {
      total_work_ += Elements(result);
      AddGap({group, ""}, step, Elements(result));
    }
    if (gaps_.contains({group, ""}) && (op == "QuantizeLinear" || op.starts_with("QLinear"))) {
      gaps_[{group, ""}].needs.dtypes.emplace(DTypeName(result.dtype));
    }
  }

  NodeTypes TypesOf(const Json& node) const {
    NodeTypes types{.op = node["op"].text()};
    const auto type_of = [&](const Json& id) {
      if (id.integer() < 0) return InputSpec();
      const Json& value = values_[id.integer()];
      InputSpec type = ParseInput(value);
      if (!value["constant"].is_true()) {
        types.largest_operand = std::max(types.largest_operand, Elements(type));
      }
      return type;
    };
    for (const Json& id : node["inputs"].items()) types.inputs.push_back(type_of(id));
    types.output = type_of(node["outputs"].items()[0]);
    return types;
  }

  void AddNode(const Json& step, const NodeTypes& node) {
    if (Op(node.op)["host"].is_true()) return;
    const double work = Work(node);
    total_work_ += work;
    if (step["device"].text() == device_) return;
    const std::string dtype = MainDType(node);
    const bool has_floats = IsFloat(dtype) || Contains(kFloats, node.output.dtype);
    if (IsIntegerChip() && (has_floats || node.op == "QuantizeLinear")) return;
    AddGap({node.op, dtype}, step, work);
  }

  Gap& AddGap(const Key& key, const Json& step, double work) {
    Gap& gap = gaps_[key];
    ++gap.nodes;
    gap.work += work;
    for (const Json& refusal : step["declined"].items()) {
      if (gap.reason.empty() && refusal["device"].text() == device_) {
        gap.reason = refusal["reason"].text();
      }
    }
    return gap;
  }

  std::string MainDType(const NodeTypes& node) const {
    const Json op = Op(node.op);
    const std::vector<Json> inputs = op["inputs"].items();
    for (size_t i = 0; i < std::min(inputs.size(), node.inputs.size()); ++i) {
      if (inputs[i]["type"].text() == op["main_type"].text() && node.inputs[i].dtype != 0) {
        return std::string(DTypeName(node.inputs[i].dtype));
      }
    }
    return std::string(DTypeName(node.output.dtype));
  }

  // The kernels that the op's decomposition can lead to, and that the device lacks.
  void AddMissingParts(const std::string& op, const std::string& dtype,
                       std::set<std::string>& missing) const {
    for (const std::string& part : Op(op)["parts"].texts()) {
      const bool lacks = Has(part, "dtypes", dtype)
                             ? Has(part, "unsupported", dtype)
                             : Op(part)["unsupported"].texts() == Op(part)["dtypes"].texts();
      if (!lacks) continue;
      if (Op(part)["parts"].items().empty()) missing.insert(part);
      if (part != op) AddMissingParts(part, dtype, missing);
    }
  }

  std::string device_;
  std::map<std::string, Json> ops_;
  std::set<std::string> quantized_claims_;  // The quantised ops that the device claims.
  bool computes_floats_ = false;
  std::set<int64_t> grouped_;  // The nodes that AddGroups has counted.
  std::vector<Json> nodes_;
  std::vector<Json> values_;
  std::map<Key, Gap> gaps_;
  double total_work_ = 0;
};

std::string Notes(const Json& kernel) {
  std::vector<std::string> notes;
  const auto add = [&](const char* start, const char* list, const char* separator) {
    const std::vector<std::string> items = kernel[list].texts();
    if (!items.empty()) notes.push_back(start + Join(items, separator));
  };
  add("weights: ", "weight_dtypes", " ");
  add("flags: ", "flags", " | ");
  if (!kernel["quantized_op"].is_null()) notes.push_back("or " + kernel["quantized_op"].text());
  if (kernel["declined"].is_null()) {
    add("or its parts, at most: ", "parts", " ");
  } else {
    notes.push_back("declined: " + kernel["declined"].text());
  }
  return Join(notes, "; ");
}

}  // namespace

std::vector<Json> FindMissingKernels(const Model& model, const std::string& devices) {
  // `reference` fuses nothing, so each node that is declined becomes a step with its own reason.
  std::vector<std::string> list = Split(devices, ',');
  list.insert(list.begin() + 1, "reference");
  try {
    const Program program(model.graph(), model.CompileOptions().Set("devices", Join(list, ",")));
    return Survey(model, program).Kernels();
  } catch (const Error& error) {
    if (error.code() != TN_UNSUPPORTED) throw;
    return {};
  }
}

std::string MissingKernelsText(const std::vector<Json>& kernels) {
  if (kernels.empty()) return "";
  Table table("  ", "llrr");
  table.Add({"OP", "DTYPE", "NODES", "WORK", "NOTES"});
  for (const Json& kernel : kernels) {
    table.Add({kernel["op"].text(), Join(kernel["dtypes"].texts(), " "),
               std::to_string(kernel["nodes"].integer()),
               Format("%.1f%%", 100 * kernel["share"].number()), Notes(kernel)});
  }
  return "What to write next for " + Printable(kernels[0]["device"].text()) + "\n" + table.Text();
}

}  // namespace tenon::cli
