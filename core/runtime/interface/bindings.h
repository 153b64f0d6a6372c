// A program's inputs and outputs as the application sees them, and what it has bound to the inputs.
#ifndef TENON_CORE_RUNTIME_INTERFACE_BINDINGS_H_
#define TENON_CORE_RUNTIME_INTERFACE_BINDINGS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/runtime/memory/memory.h"

namespace tenon::core {

// One input or output.
struct Port {
  std::string name;
  TypeSpec type;
  std::optional<Dims> largest = {};  // From the option max_shape.
};

// The index of the first input that has a default. It lies far from the others' indices, so that a
// caller who binds one input too many gets an error, and does not replace a weight.
inline constexpr uint32_t kFirstDefault = 1 << 30;

struct Signature {
  // An ordinary input, or one that has a default. Null if the index is of neither.
  const Port* FindInput(uint32_t index) const;

  std::vector<Port> inputs;
  std::vector<Port> defaults;
  std::vector<Port> outputs;
  std::vector<Port> states;  // Their inputs. Neither those nor their outputs are listed above.
};

class InputBindings {
 public:
  // `signature` must outlive every call.
  explicit InputBindings(const Signature& signature)
      : signature_(signature), values_(signature.inputs.size()) {}

  // Null, which is only for an input that has a default, restores that.
  Status Bind(uint32_t index, const RuntimeValue* value);
  Status CheckAllBound() const;

  // The ordinary inputs, and then what replaces the defaults of `replaced`.
  const std::vector<std::optional<RuntimeValue>>& values() const { return values_; }
  // Places among the defaults, ascending.
  const std::vector<uint32_t>& replaced() const { return replaced_; }
  // Whether a shape, or which defaults are replaced, has changed since the last call.
  bool TakeChange() { return std::exchange(has_changed_, false); }

 private:
  const Signature& signature_;
  std::vector<std::optional<RuntimeValue>> values_;
  std::vector<uint32_t> replaced_;
  bool has_changed_ = false;
};

bool HasType(const RuntimeValue& value, const TypeSpec& type);

// An input of bools as kernels need it: itself if each byte is 0 or 1, or else a copy in which they
// are. Its owner may write to it between runs, so every run asks again.
StatusOr<RuntimeValue> WithStrictBools(const RuntimeValue& input);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_INTERFACE_BINDINGS_H_
