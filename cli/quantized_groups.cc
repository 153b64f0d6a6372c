#include "cli/quantized_groups.h"

#include <algorithm>
#include <ranges>

#include "cli/model.h"

namespace tenon::cli {
namespace {

constexpr const char* kPerChannel = "TN_CLAIM_PER_CHANNEL";

// A graph's description, with the way from a value to the node that gives it.
class DescribedGraph {
 public:
  explicit DescribedGraph(const Json& graph)
      : nodes_(graph["nodes"].items()), values_(graph["values"].items()) {
    for (const Json& node : nodes_) {
      for (const Json& id : node["outputs"].items()) producers_[id.integer()] = node;
    }
    for (size_t id = 0; id < values_.size(); ++id) by_name_[values_[id]["name"].text()] = id;
  }

  const Json& node(int64_t id) const { return nodes_[id]; }
  // These give null, or -1, for what is not there.
  Json value(int64_t id) const { return id >= 0 ? values_[id] : Json(); }
  Json Producer(int64_t id) const {
    return id >= 0 && producers_.contains(id) ? producers_.at(id) : Json();
  }
  int64_t Find(const std::string& name) const {
    return by_name_.contains(name) ? by_name_.at(name) : -1;
  }

  std::string DType(int64_t id) const {
    return id >= 0 ? std::string(DTypeName(ParseInput(values_[id]).dtype)) : "";
  }
  bool HasSeveralElements(int64_t id) const {
    return id >= 0 &&
           std::ranges::any_of(ParseInput(values_[id]).dims, [](int64_t size) { return size > 1; });
  }

 private:
  std::vector<Json> nodes_;
  std::vector<Json> values_;
  std::map<int64_t, Json> producers_;
  std::map<std::string, int64_t> by_name_;
};

int64_t Input(const Json& node, size_t i) {
  const std::vector<Json> inputs = node["inputs"].items();
  return i < inputs.size() ? inputs[i].integer() : -1;
}

int64_t Output(const Json& node) { return node["outputs"].items()[0].integer(); }

bool IsDequantize(const Json& node) { return node["op"].text() == "DequantizeLinear"; }
bool IsIntegerProduct(const Json& node) { return node["op"].text().ends_with("Integer"); }

// An operand of a quantised node.
struct Operand {
  std::string dtype;
  std::string flag = {};  // What a claim needs for such weights, if anything.
};

class GroupReader {
 public:
  GroupReader(const Json& placed, const Json& model) : placed_(placed), model_(model) {}

  const DescribedGraph& placed() const { return placed_; }

  // Whether the node, which comes just before a group's principal or one such as itself, prepares
  // an input of the group: it dequantises one, or multiplies the scales of an integer product.
  bool Prepares(int64_t id, const QuantizedGroup& group) const {
    const Json& node = placed_.node(id);
    if (IsDequantize(node)) return true;
    return node["op"].text() == "Mul" && IsIntegerProduct(placed_.node(group.principal)) &&
           Reader(group, Output(node)) >= 0;
  }

  ClaimNeeds Needs(const QuantizedGroup& group, const Json& op) const {
    const std::string name = op["name"].text();
    const bool is_product =
        name == "Conv" || name == "ConvTranspose" || name == "Gemm" || name == "MatMul";
    const int weights = is_product ? 1 : name == "Gather" ? 0 : -1;
    std::vector<Operand> operands = Operands(group, op);
    if (is_product) operands.resize(2);  // A bias is nearly always turned into i32.
    ClaimNeeds needs;
    for (int i = 0; i < std::ssize(operands); ++i) {
      (i == weights ? needs.weight_dtypes : needs.dtypes).insert(operands[i].dtype);
      if (i == weights && !operands[i].flag.empty()) needs.flags.insert(operands[i].flag);
    }
    needs.dtypes.insert(placed_.DType(Output(placed_.node(group.members.front()))));
    return needs;
  }

 private:
  // The member that reads a value, or -1.
  int64_t Reader(const QuantizedGroup& group, int64_t value) const {
    for (const int64_t member : group.members) {
      for (const Json& id : placed_.node(member)["inputs"].items()) {
        if (id.integer() == value) return member;
      }
    }
    return -1;
  }

  std::vector<Operand> Operands(const QuantizedGroup& group, const Json& op) const {
    const Json& node = placed_.node(group.principal);
    if (IsDequantize(node)) return {Dequantized(placed_, node)};
    if (IsIntegerProduct(node)) return IntegerFactors(group);
    if (node["op"].text().starts_with("QLinear")) {
      return {{placed_.DType(Input(node, 0))},
              {placed_.DType(Input(node, 3)),
               placed_.HasSeveralElements(Input(node, 4)) ? kPerChannel : ""}};
    }
    std::vector<Operand> operands;
    const std::vector<Json> parameters = op["inputs"].items();
    const std::string name = op["name"].text();
    // The others are parameters, such as the value of Pad, which no claim is asked about.
    const size_t count =
        name == "Pad" || name == "Pow" || name == "Resize" ? 1 : node["inputs"].items().size();
    for (size_t i = 0; i < count; ++i) {
      const bool is_plan_time = i < parameters.size() && parameters[i]["plan_time"].is_true();
      if (placed_.DType(Input(node, i)) == "f32" && !is_plan_time) {
        operands.push_back(FloatOperand(group, Input(node, i)));
      }
    }
    return operands;
  }

  // The scales follow the product, in one Mul.
  std::vector<Operand> IntegerFactors(const QuantizedGroup& group) const {
    const Json& product = placed_.node(group.principal);
    const Operand x{placed_.DType(Input(product, 0))};
    Operand weights{placed_.DType(Input(product, 1))};
    if (placed_.HasSeveralElements(Input(product, 3))) weights.flag = kPerChannel;
    for (const int64_t member : group.members) {
      const Json& node = placed_.node(member);
      if (node["op"].text() != "Mul") continue;
      for (const int64_t id : {Input(node, 0), Input(node, 1)}) {
        if (placed_.value(id)["constant"].is_true() && placed_.HasSeveralElements(id)) {
          weights.flag = kPerChannel;
        }
      }
    }
    return {x, weights};
  }

  Operand FloatOperand(const QuantizedGroup& group, int64_t id) const {
    for (const int64_t member : group.members) {
      const Json& node = placed_.node(member);
      if (IsDequantize(node) && Output(node) == id) return Dequantized(placed_, node);
    }
    if (!placed_.value(id)["constant"].is_true()) return {"f32"};
    // Folded weights keep the name that they have in the model, where a Transpose or a Reshape may
    // lie between them and their DequantizeLinear.
    Json node = model_.Producer(model_.Find(placed_.value(id)["name"].text()));
    while (!node.is_null() && !IsDequantize(node)) node = model_.Producer(Input(node, 0));
    return node.is_null() ? Operand{"f32"} : Dequantized(model_, node);
  }

  static Operand Dequantized(const DescribedGraph& graph, const Json& dequantize) {
    const int64_t scale = Input(dequantize, 1);
    Operand operand{graph.DType(Input(dequantize, 0))};
    if (graph.HasSeveralElements(scale)) {
      const bool is_blocked = dequantize["attributes"]["block_size"].integer() > 0;
      operand.flag = is_blocked ? "TN_CLAIM_PER_BLOCK" : kPerChannel;
    }
    return operand;
  }

  DescribedGraph placed_;
  DescribedGraph model_;
};

constexpr std::string_view kPrefix = "tenon.Quantized";

}  // namespace

void ClaimNeeds::Add(const ClaimNeeds& other) {
  dtypes.insert(other.dtypes.begin(), other.dtypes.end());
  weight_dtypes.insert(other.weight_dtypes.begin(), other.weight_dtypes.end());
  flags.insert(other.flags.begin(), other.flags.end());
}

bool IsPrincipal(const std::string& member, const std::string& quantized_op) {
  if (!quantized_op.starts_with(kPrefix)) return false;
  const std::string op = quantized_op.substr(kPrefix.size());
  if (op == "Identity") return member == "DequantizeLinear";
  return member == op || member == "QLinear" + op || member == op + "Integer";
}

std::vector<QuantizedGroup> FindQuantizedGroups(const std::map<int64_t, std::string>& members,
                                                const Json& placed, const Json& model,
                                                const std::map<std::string, Json>& ops) {
  const GroupReader reader(placed, model);
  // A group's members are consecutive: those that prepare its inputs, the principal, and then those
  // that finish its result.
  std::vector<QuantizedGroup> groups;
  for (const auto& [id, op] : members | std::views::reverse) {
    const bool continues = !groups.empty() && groups.back().op == op &&
                           groups.back().members.back() == id + 1 &&
                           (groups.back().principal < 0 || reader.Prepares(id, groups.back()));
    QuantizedGroup& group = continues ? groups.back() : groups.emplace_back(QuantizedGroup{op});
    group.members.push_back(id);
    if (group.principal < 0 && IsPrincipal(reader.placed().node(id)["op"].text(), op)) {
      group.principal = id;
    }
  }
  std::erase_if(groups, [](const QuantizedGroup& group) { return group.principal < 0; });
  std::ranges::reverse(groups);
  for (QuantizedGroup& group : groups) {
    group.needs = reader.Needs(group, ops.at(group.op.substr(kPrefix.size())));
  }
  return groups;
}

}  // namespace tenon::cli
