// Checks what an application binds to a program's inputs and outputs.
#ifndef TENON_CORE_RUNTIME_BINDINGS_H_
#define TENON_CORE_RUNTIME_BINDINGS_H_

#include <optional>
#include <span>

#include "core/runtime/program.h"

namespace tenon::core {

using Ports = std::span<const Program::Port>;

Status CheckInputBinding(Ports inputs, uint32_t index, const Datum& datum);
Status CheckAllBound(Ports inputs, std::span<const std::optional<Datum>> bound);
// An input of bools as kernels need it: itself if each byte is 0 or 1, or else a copy in which they
// are. Its owner may write to it between runs, so every run asks again.
StatusOr<Datum> WithStrictBools(const Datum& input);

Status CheckOutputIndex(Ports outputs, uint32_t index);
// Null undoes a binding.
Status CheckOutputBinding(Ports outputs, uint32_t index, const Datum* datum);
// Whether what a run made fits the tensor that the output is bound to.
Status CheckDestination(const Program::Port& output, const Datum& made, const Datum& destination);
Status CheckResult(Ports outputs, uint32_t index, bool has_results);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_BINDINGS_H_
