// Checks what an application binds to a program's inputs and outputs.
#ifndef TENON_CORE_RUNTIME_BINDINGS_H_
#define TENON_CORE_RUNTIME_BINDINGS_H_

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/runtime/program.h"

namespace tenon::core {

using Ports = std::span<const Program::Port>;

// The index of the first input that has a default. It lies far from the others' indices, so that a
// caller who binds one input too many gets an error, and does not replace a weight.
inline constexpr uint32_t kFirstDefault = 1 << 30;

// Null if the index is of neither kind of input.
const Program::Port* FindInputPort(Ports inputs, Ports defaults, uint32_t index);

// What is bound to the inputs of a program, which must outlive this.
class InputBindings {
 public:
  InputBindings(Ports inputs, Ports defaults)
      : inputs_(inputs), defaults_(defaults), values_(inputs.size()) {}

  // Null, which is only for an input that has a default, restores that.
  Status Bind(uint32_t index, const Datum* datum);
  Status CheckAllBound() const;

  // The ordinary inputs, and then what replaces the defaults of `replaced`.
  const std::vector<std::optional<Datum>>& values() const { return values_; }
  // Places among the defaults, ascending.
  const std::vector<uint32_t>& replaced() const { return replaced_; }
  // Whether a shape, or which defaults are replaced, has changed since the last call.
  bool TakeChange() { return std::exchange(has_changed_, false); }

  // Checks a tensor that an output is to be bound to. Null undoes a binding.
  Status CheckOutput(Ports outputs, uint32_t index, const Datum* datum) const;

 private:
  Ports inputs_;
  Ports defaults_;
  std::vector<std::optional<Datum>> values_;
  std::vector<uint32_t> replaced_;
  bool has_changed_ = false;
};

// An input of bools as kernels need it: itself if each byte is 0 or 1, or else a copy in which they
// are. Its owner may write to it between runs, so every run asks again.
StatusOr<Datum> WithStrictBools(const Datum& input);

Status CheckOutputIndex(Ports outputs, uint32_t index);
// Whether what a run made fits the tensor that the output is bound to.
Status CheckDestination(const Program::Port& output, const Datum& made, const Datum& destination);
Status CheckResult(Ports outputs, uint32_t index, bool has_results);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_BINDINGS_H_
