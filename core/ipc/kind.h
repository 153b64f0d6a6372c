// The kinds of message between an application and its worker. remote/protocol.proto gives what each
// holds, under the same number.
//
// The worker starts with one socket, on which it only listens. The application sends it a new
// socket, a channel, for each call that is to be in progress at the same time as the others, and
// the worker gives each channel a thread.
#ifndef TENON_CORE_IPC_KIND_H_
#define TENON_CORE_IPC_KIND_H_

#include <cstdint>

namespace tenon::core {

inline constexpr int kControlSocket = 3;

enum class Kind : uint32_t {
  // From the application, to start a call.
  kStart = 1,
  kLoadPlugin,
  kListDevices,
  kFindPlugins,
  kMirror,
  kAddPluginOps,
  kRegisterOp,
  kInfer,
  kDecompose,
  kReportOps,
  kQuery,
  kCompile,
  kPrecompile,
  kReport,
  kPlacedGraph,
  kOutputType,
  kRun,
  kResetState,
  kTruncateState,
  kGetState,
  kSetState,
  kTrim,
  kRelease,
  kQuit,  // There is no answer.

  // From the worker, while a call is in progress. It then waits for kProceed or kStop.
  kLog = 80,
  kProgress,
  kStillWorking,
  // These have no contents, so the request stays in the shared memory.
  kProceed,
  kStop,

  // From the worker, to end a call: this, or AnswerTo the call's kind.
  kFailure = 100,

  // These never cross to a board, and get no reply.
  kNewChannel = 200,  // On the first socket.
  kAlive,             // The link to a board is busy moving data.
};

constexpr bool IsRequest(Kind kind) { return kind < Kind::kLog; }
constexpr Kind AnswerTo(Kind request) {
  return Kind{static_cast<uint32_t>(Kind::kFailure) + static_cast<uint32_t>(request)};
}
constexpr bool EndsCall(Kind kind) { return kind >= Kind::kFailure && kind < Kind::kNewChannel; }

// Whether the receiver goes on using the message's tensors, which are then a graph's constants.
constexpr bool IsKept(Kind kind) {
  return kind == Kind::kRegisterOp || kind == Kind::kQuery || kind == Kind::kCompile ||
         kind == Kind::kPrecompile || kind == AnswerTo(Kind::kPrecompile) ||
         kind == AnswerTo(Kind::kPlacedGraph);
}

}  // namespace tenon::core

#endif  // TENON_CORE_IPC_KIND_H_
