// What an application and its worker say to each other.
//
// The worker starts with one socket, on which it only listens. The application sends it a new
// socket, a channel, for each call that is to be in progress at the same time as the others, and
// the worker gives each channel a thread.
#ifndef TENON_CORE_ISOLATION_PROTOCOL_H_
#define TENON_CORE_ISOLATION_PROTOCOL_H_

#include <cstdint>
#include <map>
#include <string>

#include "core/runtime/interface/program.h"

namespace tenon::core {

// The library's file may be replaced while an application runs, and a new worker loads the new one.
inline constexpr uint32_t kProtocolVersion = 4;

inline constexpr int kControlSocket = 3;

// Each comment gives what a request holds -> what its answer holds. The application numbers
// programs and executors. `Inputs` are the two lists of InputBindings: replaced, then values. A
// request to an executor starts with `Executor`: its program, its own number, and how many runs the
// application has taken the results of. Every answer to one starts with the length of its state.
enum class Kind : uint32_t {
  kNewChannel,  // On the first socket.

  // From the application, on a channel.
  kStart,          // kProtocolVersion, WorkerSetup
  kLoadPlugin,     // Path -> PluginFacts, the names of the ops with `infer`, and with `decompose`
  kListDevices,    // Path -> DeviceInfos
  kMirror,         // Listings
  kAddPluginOps,   // Path
  kRegisterOp,     // CompositeOp
  kInfer,          // Node, SentOperands, types -> types
  kDecompose,      // Node, SentOperands, types -> graph text
  kReportOps,      // Device -> JSON
  kQuery,          // Settings, Graph -> NodeSupports
  kCompile,        // Program, Settings, Graph -> Signature
  kReport,         // Program, ProgramReport -> JSON
  kPlacedGraph,    // Program -> Graph
  kOutputType,     // Executor, Inputs, index -> type
  kRun,            // Executor, Inputs, timeout, random state -> random state, outputs
  kResetState,     // Executor
  kTruncateState,  // Executor, length
  kGetState,       // Executor, index -> value
  kSetState,       // Executor, index, value
  kTrim,           // Executor
  kRelease,        // Program or executor
  kQuit,           // There is no answer.

  // From the worker, while a call is in progress. It waits for kProceed or kStop, which are empty,
  // so that the request stays in the shared memory.
  kLog,       // Level, text
  kProgress,  // Text, fraction
  kStillWorking,
  kProceed,
  kStop,

  // From the worker, to end a call.
  kAnswer,
  kFailure,  // Status
};

// What a worker needs to know of the runtime that it works for.
struct WorkerSetup {
  int32_t log_level = 0;
  std::string cache_folder;  // Empty for none.
  uint64_t cache_bytes = 0;
  Settings plugin_options;
};

// An Operand that owns what it knows.
struct SentOperand {
  std::optional<TypeSpec> type;
  Tensor data;
};

inline auto FieldsOf(SentOperand& x) { return std::tie(x.type, x.data); }
inline auto FieldsOf(WorkerSetup& x) {
  return std::tie(x.log_level, x.cache_folder, x.cache_bytes, x.plugin_options);
}
inline auto FieldsOf(Port& x) { return std::tie(x.name, x.type, x.largest); }
inline auto FieldsOf(Signature& x) { return std::tie(x.inputs, x.defaults, x.outputs, x.states); }
inline auto FieldsOf(NodeSupport& x) { return std::tie(x.device, x.reason, x.borrowed); }
inline auto FieldsOf(DeviceInfo& x) {
  return std::tie(x.id, x.name, x.driver_version, x.table.kind, x.table.flags, x.table.alignment,
                  x.table.max_buffer_bytes, x.table.memory_bytes, x.table.dtypes);
}
// Without the callbacks, which stay with the plugin.
inline auto FieldsOf(CustomOp& x) {
  return std::tie(x.name, x.version, x.plugin, x.doc, x.definition, x.examples, x.data_dependent,
                  x.from_library);
}
inline auto FieldsOf(PluginFacts& x) {
  return std::tie(x.name, x.path, x.vendor, x.version, x.build_id, x.abi_version, x.reentrant,
                  x.host_memory, x.op_library, x.ops);
}
inline auto FieldsOf(Listing& x) {
  return std::tie(x.name, x.path, x.named_at, x.problem, x.shadowed, x.domains);
}
inline auto FieldsOf(CompositeOp& x) { return std::tie(x.name, x.doc, x.graphs); }

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_PROTOCOL_H_
