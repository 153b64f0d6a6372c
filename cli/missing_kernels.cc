#include "cli/missing_kernels.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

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

// Adds up, for each op and dtype, the nodes that a program's first device declined.
class Survey {
 public:
  Survey(const Runtime& runtime, const Program& program) {
    const Json report = Json::Parse(program.ReportJson());
    device_ = report["devices"].texts().front();
    for (const Json& op : Json::Parse(runtime.OpsJson(device_.c_str()))["ops"].items()) {
      ops_[op["name"].text()] = op;
    }
    const Json graph = Json::Parse(program.PlacedGraph().DescribeJson(/*with_nodes=*/true));
    nodes_ = graph["nodes"].items();
    values_ = graph["values"].items();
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
      const bool claimed = Has(op, "native", dtype) || Has(op, "borrowed", dtype);
      std::set<std::string> parts;
      if (!claimed) AddMissingParts(op, dtype, parts);
      Json& kernel = kernels.emplace_back();
      kernel.Set("device", device_).Set("op", op).Set("dtype", dtype).Set("nodes", gap.nodes);
      kernel.Set("share", total_work_ > 0 ? gap.work / total_work_ : 0.0);
      kernel.Set("parts", std::vector<Json>(parts.begin(), parts.end()));
      const bool expected_to_run = !Has(op, "unsupported", dtype);
      kernel.Set("declined", expected_to_run ? Json(gap.reason) : Json());
    }
    return kernels;
  }

 private:
  using Key = std::pair<std::string, std::string>;  // The op and its main dtype.
  struct Gap {
    int64_t nodes = 0;
    double work = 0;
    std::string reason;  // Of the first node.
  };

  Json Op(const std::string& name) const { return ops_.contains(name) ? ops_.at(name) : Json(); }

  bool Has(const std::string& op, const char* list, const std::string& dtype) const {
    const std::vector<std::string> dtypes = Op(op)[list].texts();
    return std::ranges::find(dtypes, dtype) != dtypes.end();
  }

  void AddSteps(const Json& graph, bool in_body) {
    for (const Json& step : graph["steps"].items()) {
      for (const Json& body : step["bodies"].items()) AddSteps(body, /*in_body=*/true);
      if (step["kind"].text() != "kernel") continue;
      // The reports have no list of a body's values, so its steps count by their results.
      if (in_body) {
        const InputSpec result = ParseInput(Json().Set("type", step["output_types"].items()[0]));
        AddNode(step, {step["op"].text(), {}, result, Elements(result)});
        continue;
      }
      for (const Json& id : step["nodes"].items()) AddNode(step, TypesOf(nodes_[id.integer()]));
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
    Gap& gap = gaps_[{node.op, MainDType(node)}];
    ++gap.nodes;
    gap.work += work;
    for (const Json& refusal : step["declined"].items()) {
      if (gap.reason.empty() && refusal["device"].text() == device_) {
        gap.reason = refusal["reason"].text();
      }
    }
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
  std::vector<Json> nodes_;
  std::vector<Json> values_;
  std::map<Key, Gap> gaps_;
  double total_work_ = 0;
};

}  // namespace

std::vector<Json> FindMissingKernels(const Model& model, const std::string& devices) {
  // `reference` fuses nothing, so each node that is declined becomes a step with its own reason.
  std::vector<std::string> list = Split(devices, ',');
  list.insert(list.begin() + 1, "reference");
  try {
    const Program program(model.graph(), model.CompileOptions().Set("devices", Join(list, ",")));
    return Survey(model.runtime(), program).Kernels();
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
    const std::vector<std::string> parts = kernel["parts"].texts();
    std::string note = parts.empty() ? "" : "or its parts, at most: " + Join(parts, " ");
    if (!kernel["declined"].is_null()) note = "declined: " + kernel["declined"].text();
    table.Add({kernel["op"].text(), kernel["dtype"].text(),
               std::to_string(kernel["nodes"].integer()),
               Format("%.1f%%", 100 * kernel["share"].number()), note});
  }
  return "What to write next for " + Printable(kernels[0]["device"].text()) + "\n" + table.Text();
}

}  // namespace tenon::cli
