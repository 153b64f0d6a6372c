// Parses graph text (docs/graph-text.md) into a syntax tree. text_builder.h turns its statements
// into nodes, and signature.h its header into an op's definition.
#ifndef TENON_CORE_OPS_TEXT_GRAPH_TEXT_H_
#define TENON_CORE_OPS_TEXT_GRAPH_TEXT_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/op_def.h"

namespace tenon::core {

struct Function;

struct Expression {
  enum Kind {
    kName,
    kLeftOut,
    kLiteral,    // Its `tensor` is i64, f64 or string until a use gives it a dtype.
    kTensor,     // A constant with a dtype of its own.
    kBytesOf,    // The bytes of the constant `name`, read as `type`.
    kAttribute,  // @name
    kCall,       // Of the op `name`. Arithmetic and indexing are calls too.
    kList,       // The elements of `arguments`, joined.
    kOtherwise,  // The first of two `arguments`, unless it is left out.
  };

  Kind kind = kLeftOut;
  size_t offset = 0;  // In the text.
  std::string name;
  Tensor tensor;
  TypeSpec type;
  std::vector<Expression> arguments;
  std::vector<std::string> attribute_names;
  std::vector<Expression> attribute_values;
  std::vector<Function> bodies;
};

struct Statement {
  std::vector<std::string> targets;  // "_" where an output is left out.
  Expression value;
};

struct ParameterText {
  size_t offset = 0;
  std::string name;
  std::optional<TypeSpec> type;
  std::string kind;    // The word before `dtypes`, if any.
  std::string dtypes;  // Such as "float|i32". Empty if there is a `type`, or neither.
  bool optional = false;
  bool variadic = false;
  bool plan_time = false;
  bool main = false;
};

struct Function {
  std::vector<AttributeDef> attributes;
  Attributes defaults;
  std::vector<ParameterText> inputs;
  std::vector<ParameterText> outputs;
  bool has_body = false;
  std::vector<Statement> statements;
};

// Errors give the line and column.
StatusOr<Function> ParseFunction(std::string_view text);
StatusOr<std::vector<Statement>> ParseStatements(std::string_view text);

// "line 2, column 7"
std::string PlaceIn(std::string_view text, size_t offset);

// The ops that the statements call, in order of name, each once.
std::vector<std::string> CalledOps(const std::vector<Statement>& statements);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_TEXT_GRAPH_TEXT_H_
