#include "core/ops/text/text_builder.h"

#include <bit>

#include "core/ops/build.h"
#include "core/ops/standard/control_flow.h"
#include "core/ops/text/literal.h"

namespace tenon::core {
namespace {

// For a literal whose type variable no value has bound. `main` may be 0.
DType DTypeForLiteral(const Tensor& literal, DTypeSet allowed, DType main) {
  const bool real = Contains(kFloats, literal.dtype());
  if (real && Contains(allowed & kFloats, main)) return main;
  const DType natural = real ? TN_F32 : literal.dtype();
  if (Contains(allowed, natural)) return natural;
  return Contains(allowed, TN_I64) ? TN_I64 : std::countr_zero(allowed);
}

// Arithmetic on literal numbers gives a literal. No tensor for any other call.
Tensor FoldLiterals(std::string_view op, const std::vector<Term>& arguments) {
  if (arguments.size() != (op == "Neg" ? 1 : 2)) return {};
  bool whole = true;
  for (const Term& argument : arguments) {
    if (!Contains(kNumbers, argument.literal.dtype()) || !argument.literal.dims().empty())
      return {};
    whole = whole && argument.literal.dtype() == TN_I64;
  }
  const Tensor left = op == "Neg" ? Tensor::IntScalar(TN_I64, 0) : arguments[0].literal;
  const Tensor& right = arguments.back().literal;
  const bool subtract = op == "Sub" || op == "Neg";
  if (!subtract && op != "Add" && op != "Mul" && op != "Div") return {};
  if (!whole) {
    const double a = left.DoubleAt(0);
    const double b = right.DoubleAt(0);
    return Tensor::Scalar(TN_F64, subtract      ? a - b
                                  : op == "Add" ? a + b
                                  : op == "Mul" ? a * b
                                                : a / b);
  }
  if (op == "Div") {
    return right.IntAt(0) > 0 ? Tensor::IntScalar(TN_I64, left.IntAt(0) / right.IntAt(0))
                              : Tensor();
  }
  const auto a = static_cast<uint64_t>(left.IntAt(0));
  const auto b = static_cast<uint64_t>(right.IntAt(0));
  return Tensor::IntScalar(TN_I64, static_cast<int64_t>(subtract      ? a - b
                                                        : op == "Add" ? a + b
                                                                      : a * b));
}

}  // namespace

TextBuilder::TextBuilder(Graph& graph, const OpRegistry& registry, AttributeView attributes,
                         const Node* subject)
    : inference_(graph), registry_(registry), attributes_(attributes), subject_(subject) {
  if (subject == nullptr) return;
  prefix_ = subject->name;
  if (prefix_.empty() && subject->output() != kNone) prefix_ = graph.values[subject->output()].name;
  if (prefix_.empty()) prefix_ = subject->op->name;
}

void TextBuilder::Bind(std::string_view name, Term term) {
  names_.insert_or_assign(std::string(name), std::move(term));
}

StatusOr<Term> TextBuilder::Lookup(std::string_view name) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  TN_REQUIRE(outer_ != nullptr, Quoted(name), " is not defined");
  TN_ASSIGN_OR_RETURN(Term term, outer_->Lookup(name));
  for (ValueId& id : term.values) {
    if (id == kNone) continue;
    const Value& value = outer_->graph().values[id];
    if (value.constant) {
      id = graph().AddConstant(value.constant, value.name);
      continue;
    }
    const auto [capture, is_new] = captures_.try_emplace(id);
    if (is_new) capture->second = graph().AddValue(value.name, WithoutShape(value.type));
    id = capture->second;
  }
  return term;
}

StatusOr<ValueId> TextBuilder::ValueOf(const Term& term, DType dtype) {
  if (term.literal) {
    if (dtype == 0) dtype = DTypeForLiteral(term.literal, kAllDTypes, 0);
    TN_ASSIGN_OR_RETURN(Tensor tensor, ConvertLiteral(term.literal, dtype));
    // A decomposition serves every dtype of its op with one text, so it may mean to truncate.
    if (Root().subject_ == nullptr) TN_RETURN_IF_ERROR(CheckNoFractionIsLost(term.literal, dtype));
    return graph().AddConstant(std::move(tensor));
  }
  TN_REQUIRE(!term.IsLeftOut(), "a value that is left out is needed");
  TN_REQUIRE(term.values.size() == 1, "one value is needed, not ", term.values.size());
  return term.values[0];
}

StatusOr<ValueIds> TextBuilder::Emit(Node node) {
  if (subject_ == nullptr) return AddNode(inference_, std::move(node));
  if (node.op->name == "Cast" && node.inputs.size() == 1 && node.outputs.empty() &&
      node.input(0) != kNone &&
      graph().type(node.input(0)).dtype() == node.attributes.view().Int("to")) {
    return node.inputs;
  }
  node.name = Cat(prefix_, "/", node.op->name);
  // A random op's stream follows from its name, so no two may have the same.
  if (node.op->Is(kStateful)) node.name += Cat("_", stateful_nodes_++);
  node.origin = subject_->origin;
  TN_ASSIGN_OR_RETURN(ValueIds outputs, AddNode(inference_, std::move(node)));
  const Tensor* data = OperandOf(outputs[0]).data;
  if (data != nullptr && !graph().values[outputs[0]].constant) {
    graph().values[outputs[0]].constant = *data;
    graph().nodes.pop_back();
  }
  return outputs;
}

StatusOr<ValueId> TextBuilder::Call(std::string_view op, ValueIds inputs, Attributes attributes) {
  TN_ASSIGN_OR_RETURN(const ValueIds outputs,
                      Emit({registry_.Find(op), "", std::move(inputs), {}, std::move(attributes)}));
  return outputs[0];
}

Status TextBuilder::Locate(const Status& failure, size_t offset) {
  return std::exchange(Root().located_, true) ? failure : Within(failure, PlaceIn(text_, offset));
}

StatusOr<Term> TextBuilder::Evaluate(const Expression& expression) {
  const auto evaluate = [&]() -> StatusOr<Term> {
    switch (expression.kind) {
      case Expression::kName: return Lookup(expression.name);
      case Expression::kLeftOut: return Term{{kNone}};
      case Expression::kLiteral: return Term{{}, expression.tensor};
      case Expression::kTensor: return Term{{graph().AddConstant(expression.tensor)}};
      case Expression::kBytesOf: return EvaluateBytesOf(expression);
      case Expression::kCall: return EvaluateCall(expression, {});
      case Expression::kList: return EvaluateList(expression);
      case Expression::kOtherwise: {
        TN_ASSIGN_OR_RETURN(Term first, Evaluate(expression.arguments[0]));
        if (first.IsLeftOut()) return Evaluate(expression.arguments[1]);
        return first;
      }
      case Expression::kAttribute: break;
    }
    const tn_attribute* attribute = attributes_.Find(expression.name);
    if (attribute == nullptr) return Term{{kNone}};
    TN_ASSIGN_OR_RETURN(Tensor value, AttributeToTensor(*attribute));
    if (attribute->type == TN_ATTRIBUTE_TENSOR) return Term{{graph().AddConstant(value)}};
    return Term{{}, std::move(value)};
  };
  StatusOr<Term> term = evaluate();
  if (!term.ok()) return Locate(term.status(), expression.offset);
  return term;
}

StatusOr<Term> TextBuilder::EvaluateBytesOf(const Expression& expression) {
  TN_ASSIGN_OR_RETURN(const Term term, Lookup(expression.name));
  TN_ASSIGN_OR_RETURN(const ValueId id, ValueOf(term));
  const Value source = graph().values[id];
  const TypeSpec& type = expression.type;
  TN_REQUIRE(source.constant, Quoted(expression.name), " is not a constant");
  // Not every pattern of bits is a value of these.
  constexpr DTypeSet kExcluded = DTypes(TN_BOOL, TN_STRING);
  TN_REQUIRE(!Contains(kExcluded, type.dtype()) && source.constant.dtype() != TN_STRING,
             source.type.ToString(), " cannot be read as ", type.ToString());
  TN_RETURN_IF_ERROR(Tensor::CheckType(type.dtype(), type.dims()));
  const uint64_t bytes = ByteSize(type.dtype(), type.count());
  TN_REQUIRE(bytes == source.constant.bytes(), type.ToString(), " needs ", bytes, " bytes, and ",
             Quoted(expression.name), " has ", source.constant.bytes());
  return Term{
      {graph().AddConstant(source.constant.Reinterpreted(type.dtype(), type.dims()), source.name)}};
}

StatusOr<Term> TextBuilder::EvaluateList(const Expression& list) {
  std::vector<Term> items;
  for (const Expression& argument : list.arguments) {
    TN_ASSIGN_OR_RETURN(Term item, Evaluate(argument));
    if (item.literal) {
      item.literal = item.literal.Reshaped(Dims{item.literal.count()});
      if (list.arguments.size() == 1) return item;
    } else {
      TN_ASSIGN_OR_RETURN(ValueId id, ValueOf(item));
      if (graph().type(id).rank() != 1) {
        const ValueId flat = graph().AddConstant(Tensor::FromInts(Dims{-1}));
        TN_ASSIGN_OR_RETURN(id, Call("Reshape", {id, flat}));
      }
      item.values = {id};
    }
    items.push_back(std::move(item));
  }
  if (items.size() == 1) return items[0];
  TN_ASSIGN_OR_RETURN(const ValueIds parts, TypeLiterals(*registry_.Find("Concat"), items));
  TN_ASSIGN_OR_RETURN(const ValueId joined, Call("Concat", parts, Attributes().SetInt("axis", 0)));
  return Term{{joined}};
}

Status TextBuilder::EvaluateAttributes(const Expression& call, Node& node) {
  const OpDef& op = *node.op;
  for (size_t i = 0; i < call.attribute_names.size(); ++i) {
    if (call.attribute_names[i] == "may_round_input" && IsAmong(op.name, "Gemm MatMul")) {
      TN_ASSIGN_OR_RETURN(const Term flag, Evaluate(call.attribute_values[i]));
      TN_REQUIRE(flag.literal.dtype() == TN_I64 && flag.literal.dims().empty(),
                 "may_round_input must be 0 or 1");
      node.may_round_input = flag.literal.IntAt(0) != 0;
      continue;
    }
    TN_ASSIGN_OR_RETURN(const AttributeDef* definition, op.FindAttribute(call.attribute_names[i]));
    TN_ASSIGN_OR_RETURN(const Term term, Evaluate(call.attribute_values[i]));
    if (term.IsLeftOut()) continue;
    Tensor value = term.literal;
    if (!value || definition->type == TN_ATTRIBUTE_TENSOR) {
      TN_ASSIGN_OR_RETURN(const ValueId id, ValueOf(term));
      value = graph().values[id].constant;
    }
    TN_REQUIRE(value, "attribute ", definition->name, " must be a constant");
    TN_RETURN_IF_ERROR(SetAttribute(node.attributes, *definition, value));
  }
  return Ok();
}

// Each argument is a literal or one value.
StatusOr<ValueIds> TextBuilder::TypeLiterals(const OpDef& op, const std::vector<Term>& arguments) {
  TN_REQUIRE(arguments.empty() || !op.inputs.empty(), op.name, " takes no inputs");
  std::vector<DType> bound(op.variables.size());
  std::vector<const Tensor*> widest(op.variables.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Term& argument = arguments[i];
    const int variable = op.input(i).variable;
    if (!argument.literal) {
      if (!argument.IsLeftOut()) bound[variable] = graph().type(argument.values[0]).dtype();
    } else if (widest[variable] == nullptr || Contains(kFloats, argument.literal.dtype())) {
      widest[variable] = &argument.literal;
    }
  }
  ValueIds inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int variable = op.input(i).variable;
    if (!arguments[i].literal) {
      inputs.push_back(arguments[i].values[0]);
      continue;
    }
    DType dtype = bound[variable];
    if (op.Is(kControlFlow) && op.input(i).variadic) {
      dtype = 0;
    } else if (dtype == 0) {
      dtype = DTypeForLiteral(*widest[variable], op.variables[variable], bound[0]);
    }
    TN_ASSIGN_OR_RETURN(inputs.emplace_back(), ValueOf(arguments[i], dtype));
  }
  return inputs;
}

Status TextBuilder::AttachBodies(const Expression& call, Node& node) {
  TN_REQUIRE(call.bodies.size() == node.op->num_bodies(), node.op->name, " takes ",
             node.op->num_bodies(), " bodies, not ", call.bodies.size());
  if (call.bodies.empty()) return Ok();
  while (node.inputs.size() + 1 < node.op->inputs.size()) node.inputs.push_back(kNone);
  std::vector<Operand> operands;
  for (const ValueId input : node.inputs) operands.push_back(OperandOf(input));
  TN_ASSIGN_OR_RETURN(std::vector<TypeSpec> types, BodyInputTypes(node, operands));
  for (TypeSpec& type : types) type = WithoutShape(type);  // AddNode gives the shapes.

  std::vector<OpenBody> bodies(call.bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    TN_REQUIRE(call.bodies[i].inputs.size() == types.size(), "the body must have ", types.size(),
               " inputs, not ", call.bodies[i].inputs.size());
    TextBuilder inner(bodies[i].graph, registry_, attributes_, nullptr);
    inner.subject_ = subject_;
    inner.prefix_ = prefix_;
    inner.outer_ = this;
    TN_RETURN_IF_ERROR(inner.BuildGraph(call.bodies[i], text_, types));
    bodies[i].captured = std::move(inner.captures_);
  }
  CloseBodies(graph(), std::move(bodies), node);
  return Ok();
}

StatusOr<Term> TextBuilder::EvaluateCall(const Expression& call,
                                         std::span<const std::string> targets) {
  Node node{registry_.Find(call.name)};
  if (node.op == nullptr) return NotFound("there is no op ", Quoted(call.name));
  std::vector<Term> arguments;
  for (const Expression& argument : call.arguments) {
    TN_ASSIGN_OR_RETURN(Term term, Evaluate(argument));
    for (const ValueId id : term.values) arguments.push_back({{id}});
    if (term.literal) arguments.push_back(std::move(term));
  }
  TN_RETURN_IF_ERROR(EvaluateAttributes(call, node));
  if (Tensor folded = FoldLiterals(call.name, arguments)) return Term{{}, std::move(folded)};
  if (call.name == "CastLike" && arguments.size() == 2 &&
      (arguments[0].literal || subject_ != nullptr)) {
    TN_ASSIGN_OR_RETURN(const ValueId like, ValueOf(arguments[1]));
    const DType dtype = graph().type(like).dtype();
    if (arguments[0].literal) {
      TN_ASSIGN_OR_RETURN(const ValueId constant, ValueOf(arguments[0], dtype));
      return Term{{constant}};
    }
    node.op = registry_.Find("Cast");
    node.attributes.SetInt("to", dtype);
    arguments.pop_back();
  }
  TN_ASSIGN_OR_RETURN(node.inputs, TypeLiterals(*node.op, arguments));
  TN_RETURN_IF_ERROR(AttachBodies(call, node));
  for (const std::string& target : targets) {
    node.outputs.push_back(target == "_" ? kNone : graph().AddValue(""));
  }
  TN_ASSIGN_OR_RETURN(ValueIds outputs, Emit(std::move(node)));
  return Term{std::move(outputs)};
}

Status TextBuilder::Run(const std::vector<Statement>& statements, std::string_view text) {
  text_ = text;
  for (const auto& [targets, value] : statements) {
    const size_t first_new = graph().values.size();
    const bool several = targets.size() > 1;
    StatusOr<Term> term =
        several && value.kind == Expression::kCall ? EvaluateCall(value, targets) : Evaluate(value);
    if (term.ok() && several && term->values.size() != targets.size()) {
      term = Invalid(targets.size(), " values are needed");
    }
    if (!term.ok()) return Locate(term.status(), value.offset);
    for (size_t i = 0; i < targets.size(); ++i) {
      Term part = several ? Term{{term->values[i]}} : *term;
      if (subject_ == nullptr && !part.IsLeftOut() && !part.literal &&
          part.values[0] >= first_new) {
        graph().values[part.values[0]].name = targets[i];
      }
      Bind(targets[i], std::move(part));
    }
  }
  return Ok();
}

Status TextBuilder::BuildGraph(const Function& function, std::string_view text,
                               std::span<const TypeSpec> types) {
  text_ = text;
  TN_REQUIRE(function.has_body, "a graph needs statements between '{' and '}'");
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    const ParameterText& input = function.inputs[i];
    if (!input.type && i >= types.size()) {
      return Locate(Invalid("input ", input.name, " needs a type, such as f32[2,n]"), input.offset);
    }
    if (names_.contains(input.name)) {
      return Locate(Invalid("input ", input.name, " is declared twice"), input.offset);
    }
    Bind(input.name, {{graph().AddInput(input.name, input.type ? *input.type : types[i])}});
  }
  TN_RETURN_IF_ERROR(Run(function.statements, text));
  for (const ParameterText& output : function.outputs) {
    const StatusOr<Term> term = Lookup(output.name);
    StatusOr<ValueId> id =
        term.ok() ? ValueOf(*term, output.type ? output.type->dtype() : 0) : term.status();
    if (id.ok() && output.type && !output.type->IsCompatibleWith(graph().type(*id))) {
      id = Invalid("output ", output.name, " is ", graph().type(*id).ToString(), ", not ",
                   output.type->ToString());
    }
    if (!id.ok()) return Locate(id.status(), output.offset);
    graph().outputs.push_back({output.name, *id});
  }
  return Ok();
}

StatusOr<Graph> ParseGraph(std::string_view text, const OpRegistry& registry) {
  TN_ASSIGN_OR_RETURN(const Function function, ParseFunction(text));
  Graph graph{"main"};
  TN_RETURN_IF_ERROR(
      TextBuilder(graph, registry, function.defaults.view(), nullptr).BuildGraph(function, text));
  return graph;
}

}  // namespace tenon::core
