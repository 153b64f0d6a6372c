// The structs that an application and its worker send to each other. core/ipc/kind.h lists the
// messages, and remote/protocol.proto describes every field.
#ifndef TENON_CORE_ISOLATION_PROTOCOL_H_
#define TENON_CORE_ISOLATION_PROTOCOL_H_

#include <cstdint>
#include <string>

#include "core/ipc/kind.h"
#include "core/isolation/codec.h"
#include "core/runtime/interface/program.h"

namespace tenon::core {

// What a worker needs to know of the runtime that it works for.
struct WorkerSetup {
  int32_t log_level = 0;
  std::string cache_folder;  // Empty for none. A board puts its own in the place of any other.
  uint64_t cache_bytes = 0;
  Settings plugin_options;
};

// An Operand that owns what it knows.
struct SentOperand {
  std::optional<TypeSpec> type;
  Tensor data;
};

// A Status.
struct SentStatus {
  static SentStatus Of(const Status& status) {
    return {CodeOf(status), std::string(MessageOf(status))};
  }
  Status ToStatus() const { return code == TN_OK ? Ok() : MakeError(code, {message}); }

  int32_t code = TN_OK;
  std::string message;
};

inline auto FieldsOf(SentStatus& x) { return std::tie(x.code, x.message); }
inline auto FieldsOf(SentOperand& x) { return std::tie(x.type, x.data); }
inline auto FieldsOf(WorkerSetup& x) {
  return std::tie(x.log_level, x.cache_folder, x.cache_bytes, x.plugin_options);
}
inline auto FieldsOf(Signature& x) { return std::tie(x.inputs, x.defaults, x.outputs, x.states); }
inline auto FieldsOf(NodeSupport& x) { return std::tie(x.device, x.reason, x.borrowed); }
inline auto FieldsOf(DeviceInfo& x) {
  return std::tie(x.id, x.name, x.driver_version, x.table.kind, x.table.flags, x.table.alignment,
                  x.table.max_buffer_bytes, x.table.memory_bytes, x.table.dtypes, x.target);
}
// Without the callbacks, which stay with the plugin.
inline auto FieldsOf(CustomOp& x) {
  return std::tie(x.name, x.version, x.plugin, x.doc, x.definition, x.examples, x.data_dependent,
                  x.from_library);
}
inline auto FieldsOf(PluginFacts& x) {
  return std::tie(x.name, x.path, x.vendor, x.version, x.build_id, x.abi_version, x.reentrant,
                  x.host_memory, x.op_library, x.ops, x.targets);
}
inline auto FieldsOf(CompositeOp& x) { return std::tie(x.name, x.doc, x.graphs); }
inline auto FieldsOf(CompiledEntry& x) { return std::tie(x.key, x.data, x.is_host_weight); }
inline auto FieldsOf(CompiledPart& x) { return std::tie(x.origin, x.entries); }
inline auto FieldsOf(CompiledParts& x) { return std::tie(x.parts); }

inline void Encode(Writer& out, const Port& port) {
  out(port.name, port.type, port.largest.has_value(), port.largest.value_or(Dims()));
}
inline void Decode(Reader& in, Port& port) {
  bool is_bounded = false;
  in(port.name, port.type, is_bounded, port.largest.emplace());
  if (!is_bounded) port.largest.reset();
}

inline void Encode(Writer& out, const Listing& x) {
  out(x.name, x.path, x.named_at, SentStatus::Of(x.problem), x.shadowed, x.domains);
}
inline void Decode(Reader& in, Listing& x) {
  SentStatus problem;
  in(x.name, x.path, x.named_at, problem, x.shadowed, x.domains);
  x.problem = problem.ToStatus();
}

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_PROTOCOL_H_
