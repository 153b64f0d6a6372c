// Adds to a graph the nodes that parsed statements of graph text (graph_text.h) call for. It serves
// both whole graphs and the text that stands in for one node (decompositions/expansion.h).
#ifndef TENON_CORE_OPS_TEXT_TEXT_BUILDER_H_
#define TENON_CORE_OPS_TEXT_TEXT_BUILDER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/graph_inference.h"
#include "core/ops/registry.h"
#include "core/ops/text/graph_text.h"

namespace tenon::core {

// What a name or an expression stands for: a literal that has no dtype yet, or any number of
// values.
struct Term {
  ValueIds values;
  Tensor literal;

  bool IsLeftOut() const { return !literal && (values.empty() || values[0] == kNone); }
};

class TextBuilder {
 public:
  // `@name` reads `attributes`. If the text stands in for `subject`, new nodes take their names and
  // origin from it, and what follows from known shapes becomes a constant.
  TextBuilder(Graph& graph, const OpRegistry& registry, AttributeView attributes,
              const Node* subject);

  Graph& graph() const { return inference_.graph(); }
  Operand OperandOf(ValueId id) const { return inference_.OperandOf(id); }

  void Bind(std::string_view name, Term term);
  StatusOr<Term> Lookup(std::string_view name);
  // The one value of a term. A literal gets `dtype` or, with 0, i64 or f32.
  StatusOr<ValueId> ValueOf(const Term& term, DType dtype = 0);
  // An op with one output.
  StatusOr<ValueId> Call(std::string_view op, ValueIds inputs, Attributes attributes = {});
  // Any node, as for AddNode.
  StatusOr<ValueIds> Emit(Node node);

  // `text` is what the statements were parsed from, for errors.
  Status Run(const std::vector<Statement>& statements, std::string_view text);
  // Gives the graph the function's inputs, statements and outputs. Inputs take `types` where the
  // text has none.
  Status BuildGraph(const Function& function, std::string_view text,
                    std::span<const TypeSpec> types = {});

 private:
  TextBuilder& Root() { return outer_ != nullptr ? outer_->Root() : *this; }
  // Says where a failure is, unless it has been said.
  Status Locate(const Status& failure, size_t offset);
  StatusOr<Term> Evaluate(const Expression& expression);
  StatusOr<Term> EvaluateBytesOf(const Expression& expression);
  StatusOr<Term> EvaluateList(const Expression& list);
  StatusOr<Term> EvaluateCall(const Expression& call, std::span<const std::string> targets);
  Status EvaluateAttributes(const Expression& call, Node& node);
  StatusOr<ValueIds> TypeLiterals(const OpDef& op, const std::vector<Term>& arguments);
  Status AttachBodies(const Expression& call, Node& node);

  GraphInference inference_;
  const OpRegistry& registry_;
  AttributeView attributes_;
  const Node* subject_;
  std::string prefix_;
  std::map<std::string, Term, std::less<>> names_;
  std::string_view text_;
  int stateful_nodes_ = 0;
  bool located_ = false;
  // Of a body: the builder around it, and its own value for each outer one that it reads.
  TextBuilder* outer_ = nullptr;
  std::map<ValueId, ValueId> captures_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_TEXT_TEXT_BUILDER_H_
