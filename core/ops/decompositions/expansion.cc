#include "core/ops/decompositions/expansion.h"

#include <algorithm>

#include "core/ops/text/text_builder.h"

namespace tenon::core {
namespace {

// Removes the nodes from `first_node` on that `outputs` do not need, and their constants.
void Prune(Graph& graph, size_t first_node, size_t first_value, const ValueIds& outputs) {
  std::vector<bool> needed(graph.values.size() - first_value);
  const auto is_needed = [&](ValueId id) {
    if (id == kNone) return false;
    return id >= first_value ? needed[id - first_value]
                             : std::ranges::find(outputs, id) != outputs.end();
  };
  for (size_t i = graph.nodes.size(); i-- > first_node;) {
    Node& node = graph.nodes[i];
    if (std::ranges::none_of(node.outputs, is_needed)) {
      node.op = nullptr;
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input != kNone && input >= first_value) needed[input - first_value] = true;
    }
  }
  graph.nodes.erase(std::remove_if(graph.nodes.begin() + first_node, graph.nodes.end(),
                                   [](const Node& node) { return node.op == nullptr; }),
                    graph.nodes.end());
  for (size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) graph.values[first_value + i].constant = {};
  }
}

}  // namespace

Expansion::Expansion(Graph& graph, const Node& node, const OpRegistry& registry,
                     DevicePrecision precision)
    : graph_(graph),
      registry_(registry),
      precision_(precision),
      node_(node),
      values_(node.inputs.size()),
      operands_(node.inputs.size()),
      output_types_(node.outputs.size()),
      context_(node_, operands_, output_types_),
      first_node_(graph.nodes.size()),
      first_value_(graph.values.size()),
      random_state_(graph.random_state),
      builder_(std::make_unique<TextBuilder>(graph, registry, node_.attributes.view(), &node_)),
      results_(node.outputs.size(), kNone) {
  for (size_t i = 0; i < values_.size(); ++i) {
    if (node.inputs[i] == kNone) continue;
    values_[i] = graph.values[node.inputs[i]];
    operands_[i] = {&values_[i].type, values_[i].constant ? &values_[i].constant : nullptr};
  }
  for (size_t i = 0; i < output_types_.size(); ++i) {
    if (Wants(i)) output_types_[i] = graph.type(node.outputs[i]);
  }
  BindParameters(node.op->inputs, node.op->outputs);
}

Expansion::~Expansion() {
  if (finished_) return;
  graph_.nodes.resize(first_node_);
  graph_.values.resize(first_value_);
  graph_.random_state = random_state_;
}

template <typename Parameters>
void Expansion::BindParameters(const Parameters& inputs, const Parameters& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Term term{{node_.input(i)}};
    if (inputs[i].variadic) {
      term.values.assign(node_.inputs.begin() + std::min(i, node_.inputs.size()),
                         node_.inputs.end());
    }
    builder_->Bind(inputs[i].name, std::move(term));
  }
  output_names_.clear();
  for (const auto& output : outputs) output_names_.push_back(output.name);
}

void Expansion::Run(std::string_view text) {
  if (!status_.ok()) return;
  const StatusOr<std::vector<Statement>> statements = ParseStatements(text);
  status_ = statements.ok() ? builder_->Run(*statements, text) : statements.status();
}

Status Expansion::RunFunction(const Function& function, std::string_view text) {
  TN_REQUIRE(function.has_body, "the text has no statements");
  const auto covers = [](const std::vector<ParameterText>& parameters, const ValueIds& ids) {
    return ids.size() <= parameters.size() || (!parameters.empty() && parameters.back().variadic) ||
           std::all_of(ids.begin() + parameters.size(), ids.end(),
                       [](ValueId id) { return id == kNone; });
  };
  TN_REQUIRE(covers(function.inputs, node_.inputs) && covers(function.outputs, node_.outputs),
             "the node has ", node_.inputs.size(), " inputs and ", node_.outputs.size(),
             " outputs, but the text names ", function.inputs.size(), " and ",
             function.outputs.size());
  for (const tn_attribute* item : function.defaults.view()) {
    if (!node_.attributes.view().Has(item->name)) node_.attributes.Set(*item);
  }
  builder_ = std::make_unique<TextBuilder>(graph_, registry_, node_.attributes.view(), &node_);
  BindParameters(function.inputs, function.outputs);
  return builder_->Run(function.statements, text);
}

Status Expansion::RunGraph(const Graph& graph) {
  std::vector<ValueId> here(graph.values.size(), kNone);
  for (size_t i = 0; i < graph.inputs.size(); ++i) here[graph.inputs[i]] = node_.input(i);
  const auto read = [&](ValueId id) {
    if (id == kNone) return kNone;
    const Value& value = graph.values[id];
    if (here[id] == kNone) here[id] = graph_.AddConstant(value.constant, value.name);
    return here[id];
  };
  for (Node node : graph.nodes) {
    for (ValueId& id : node.inputs) id = read(id);
    for (ValueId& id : node.outputs) {
      if (id != kNone) id = here[id] = graph_.AddValue("");
    }
    TN_RETURN_IF_ERROR(builder_->Emit(std::move(node)).status());
  }
  for (size_t i = 0; i < results_.size(); ++i) results_[i] = read(graph.outputs[i].value);
  return Ok();
}

void Expansion::SetConstant(std::string_view name, Tensor tensor) {
  builder_->Bind(name, {{graph_.AddConstant(std::move(tensor))}});
}

void Expansion::SetInput(std::string_view name, size_t input) {
  builder_->Bind(name, {{node_.input(input)}});
}

void Expansion::SetRandomState(std::string_view name) {
  if (graph_.random_state == kNone) {
    graph_.random_state = graph_.AddValue("random_state", TypeSpec::Tensor(TN_I64, Dims{2}));
  }
  builder_->Bind(name, {{graph_.random_state}});
}

void Expansion::SetOutput(size_t output, std::string_view name) {
  const StatusOr<Term> term = builder_->Lookup(name);
  if (term.ok() && !term->IsLeftOut() && !term->literal) results_[output] = term->values[0];
}

std::optional<Dims> Expansion::Ints(std::string_view name) {
  const StatusOr<Term> term = builder_->Lookup(name);
  if (!status_.ok() || !term.ok() || term->IsLeftOut()) return std::nullopt;
  const Tensor* data = term->literal ? &term->literal : builder_->OperandOf(term->values[0]).data;
  if (data == nullptr) return std::nullopt;
  return data->ToInts();
}

void Expansion::Widen() {
  widened_ = true;
  for (size_t i = 0; i < node_.op->inputs.size(); ++i) {
    if (context_.has(i) && Contains(DTypes(TN_F16, TN_BF16) | kTinyFloats, context_.dtype(i))) {
      const std::string& name = node_.op->inputs[i].name;
      Run(Cat(name, " = Cast<to = f32>(", name, ")"));
    }
  }
}

// A value that a new node makes, and that stands for no other output.
StatusOr<ValueId> Expansion::Result(size_t output) {
  const TypeSpec& type = output_types_[output];
  ValueId id = results_[output];
  if (id == kNone) {
    const size_t named = std::min(output, output_names_.size() - 1);
    TN_ASSIGN_OR_RETURN(Term term, builder_->Lookup(output_names_[named]));
    if (output_names_.size() < results_.size() && named + 1 == output_names_.size() &&
        output - named < term.values.size()) {
      term.values = {term.values[output - named]};
    }
    TN_ASSIGN_OR_RETURN(id, builder_->ValueOf(term, type.dtype()));
  }
  if (widened_) {
    TN_ASSIGN_OR_RETURN(id, builder_->Call("Cast", {id}, Attributes().SetInt("to", type.dtype())));
  }
  TN_REQUIRE(type.dtype() == 0 || type.IsCompatibleWith(graph_.type(id)), "output ", output,
             " must be ", type.ToString(), ", but the text makes it ", graph_.type(id).ToString());
  if (id >= first_value_ && !graph_.values[id].constant && id != graph_.random_state &&
      std::find(results_.begin(), results_.begin() + output, id) == results_.begin() + output) {
    return id;
  }
  const ValueId copy = graph_.AddValue("", graph_.type(id));
  graph_.nodes.push_back({registry_.Find("Identity"), node_.name, {id}, {copy}});
  graph_.nodes.back().origin = node_.origin;
  return copy;
}

Status Expansion::Finish() {
  TN_RETURN_IF_ERROR(status_);
  for (size_t i = 0; i < results_.size(); ++i) {
    TN_ASSIGN_OR_RETURN(results_[i], Wants(i) ? Result(i) : StatusOr<ValueId>(kNone));
  }
  std::vector<ValueId> renamed(graph_.values.size() - first_value_, kNone);
  for (size_t i = 0; i < results_.size(); ++i) {
    if (!Wants(i)) continue;
    renamed[results_[i] - first_value_] = node_.outputs[i];
    if (output_types_[i].dtype() == 0)
      graph_.values[node_.outputs[i]].type = graph_.type(results_[i]);
  }
  for (Node& node : std::span(graph_.nodes).subspan(first_node_)) {
    for (ValueIds* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (id != kNone && id >= first_value_ && renamed[id - first_value_] != kNone) {
          id = renamed[id - first_value_];
        }
      }
    }
  }
  Prune(graph_, first_node_, first_value_, node_.outputs);
  finished_ = true;
  return Ok();
}

Status Decompose(Graph& graph, const Node& node, const OpRegistry& registry,
                 DevicePrecision precision) {
  if (node.op->decompose == nullptr) return Unsupported(node.op->name, " has no decomposition");
  Expansion expansion(graph, node, registry, precision);
  Status status = node.op->decompose(expansion);
  if (status.ok()) status = expansion.Finish();
  return status.ok() ? status : Unsupported("it cannot be decomposed: ", MessageOf(status));
}

Status Expand(Graph& graph, const Node& node, std::string_view text, const OpRegistry& registry) {
  TN_ASSIGN_OR_RETURN(const Function function, ParseFunction(text));
  Expansion expansion(graph, node, registry);
  TN_RETURN_IF_ERROR(expansion.RunFunction(function, text));
  return expansion.Finish();
}

}  // namespace tenon::core
