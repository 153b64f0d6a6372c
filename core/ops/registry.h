// The ops that a runtime knows.
#ifndef TENON_CORE_OPS_REGISTRY_H_
#define TENON_CORE_OPS_REGISTRY_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/json_writer.h"
#include "core/ops/op_def.h"
#include "core/system/mutex.h"

namespace tenon::core {

// An op that a plugin defines (see tn_op), or an application.
struct CustomOp {
  std::string name;
  uint32_t version = 1;
  std::string plugin;
  std::string doc;
  std::string definition;
  std::function<Status(InferContext&)> infer;  // Null infers through the decomposition.
  std::vector<std::pair<std::string, std::string>> examples;  // Graph, and expected or "".
  bool data_dependent = false;
  // For a definition without statements: its decomposition, and the ops that this uses.
  std::function<Status(Expansion&)> decompose;
  std::vector<std::string> called;
  // Or else a plugin's callback, whose ops are not known until it has seen a node.
  DecompositionWriter write_decomposition;
  bool from_library = false;
};

// Thread-safe. Definitions stay where they are for as long as the registry lives.
class OpRegistry {
 public:
  // Holds the standard ops. Cheap. `load_more` is called, with no lock held, before Find gives up
  // on a name that has a domain.
  explicit OpRegistry(std::function<void(std::string_view name)> load_more = nullptr);
  ~OpRegistry();

  // Null if there is no such op.
  const OpDef* Find(std::string_view name) const;
  // In the order of their names.
  std::vector<const OpDef*> All() const;
  // Adds all or, if one is malformed or its name is taken, none.
  // A decomposition may use the ops that are there already, and those before it in `ops`.
  Status Add(std::vector<CustomOp> ops);

 private:
  const OpDef* FindCustom(std::string_view name) const;

  std::function<void(std::string_view name)> load_more_;
  mutable Mutex mutex_;
  std::map<std::string, std::unique_ptr<const OpDef>, std::less<>> custom_;
};

// Writes the definition as fields of the object that `json` has open.
void WriteOpFields(const OpDef& op, JsonWriter& json);

// The dtypes that the op allows as its main one.
DTypeSet MainDTypes(const OpDef& op);

// The ops, other than aliases and shape arithmetic, that the decomposition may use directly.
std::vector<const OpDef*> PartsOf(const OpDef& op, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_REGISTRY_H_
