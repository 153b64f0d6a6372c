// Runs the decomposition of a standard op for one node (docs/decompositions.md). It follows the
// block's `if`, `for` and `use` lines, fills in each statement that it reaches (formula.h), and
// hands that plain graph text to an Expansion, which adds the nodes.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_INTERPRETER_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_INTERPRETER_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/ops/decompositions/expansion.h"
#include "core/ops/decompositions/source.h"

namespace tenon::core {

// The result of a formula: something that is known while the node is decomposed, unlike the values
// of the graph. The first alternative is `unknown`. Truth values and dtypes are integers.
using Fact = std::variant<std::monostate, int64_t, double, std::string, Dims>;

// Keeps the first failure, and runs no line after it.
class Interpreter {
 public:
  explicit Interpreter(Expansion& expansion) : expansion_(expansion) {}

  Expansion& expansion() const { return expansion_; }
  const InferContext& node() const { return expansion_.context(); }
  const Status& status() const { return status_; }

  void Run(std::span<const SourceLine> lines);
  // Runs a step of the .graph files, or a built-in one.
  void Use(std::string_view step, const std::vector<Fact>& arguments);

  // Null if there is no such variable.
  const Fact* Find(std::string_view variable) const;
  void Set(std::string_view variable, Fact fact);

  // Says why the node cannot be decomposed, unless `status` is Ok.
  void Refuse(const Status& status);
  // Reports a mistake in the line being run.
  void Fail(std::string_view message);

  // The alternative that `fact` must hold.
  template <typename T>
  T As(const Fact& fact) {
    if (const T* value = std::get_if<T>(&fact)) return *value;
    Fail("a formula has a value of the wrong type");
    return {};
  }

 private:
  void RunLine(const SourceLine& line);
  // Runs `lines` with variables that last only that long.
  void RunWith(std::span<const std::string_view> variables, std::span<const Fact> facts,
               std::span<const SourceLine> lines);

  Expansion& expansion_;
  std::map<std::string, Fact, std::less<>> variables_;
  const SourceLine* line_ = nullptr;
  Status status_;
};

// The ops that a block may use: its `parts` line or else those that its statements call, and Cast
// if it always widens. Aliases and duplicates are not removed.
StatusOr<std::vector<std::string>> PartsOfBlock(const SourceLine& block);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_INTERPRETER_H_
