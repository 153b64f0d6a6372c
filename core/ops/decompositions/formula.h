// Formulas: the expressions in a decomposition that are worked out while a node is decomposed, such
// as the condition of an `if` or what follows a `$` (docs/decompositions.md). They add no nodes.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_FORMULA_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_FORMULA_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/ops/decompositions/interpreter.h"

namespace tenon::core {

// Evaluates text as it reads it. Both sides of `and`, `or` and `if` are evaluated, which is safe
// since a question that has no answer gives `unknown`. Mistakes go to Interpreter::Fail.
class Formula {
 public:
  Formula(std::string_view text, Interpreter& interpreter)
      : rest_(text), interpreter_(interpreter) {}

  std::string_view rest() const { return rest_; }

  Fact Read();
  Fact ReadToEnd();
  // A literal, a name, a call, or a formula in parentheses.
  Fact ReadPrimary();
  // "(a, b)"
  std::vector<Fact> ReadArguments();
  std::string_view ReadName();
  void Expect(std::string_view token);

 private:
  bool Accept(std::string_view token);
  void Fail(std::string_view message);
  std::vector<Fact> ReadItems(std::string_view closer);
  Fact ReadOr();
  Fact ReadAnd();
  Fact ReadComparison();
  Fact ReadSum();
  Fact ReadProduct();
  Fact ReadOperand();
  Fact ReadNumber();
  Fact Lookup(std::string_view name);

  std::string_view rest_;
  Interpreter& interpreter_;
};

// Whether it is an integer other than 0.
bool IsTrue(const Fact& fact);
// An integer or a real number, and NaN for anything else.
double ToReal(const Fact& fact);
// "[1,2]": a list as graph text.
std::string ListText(DimSpan numbers);

// Replaces each `$name`, `$name(arguments)` and `$(formula)` with its value, as graph text.
std::string FillIn(std::string_view text, Interpreter& interpreter);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_FORMULA_H_
