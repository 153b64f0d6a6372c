// A worker process, and the calls that the application makes to it.
#ifndef TENON_CORE_ISOLATION_WORKER_H_
#define TENON_CORE_ISOLATION_WORKER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "core/ipc/channel.h"
#include "core/ipc/process.h"
#include "core/isolation/protocol.h"
#include "core/system/fork.h"
#include "core/system/mutex.h"

namespace tenon::core {

struct WorkerOptions {
  std::string library;  // libtenon's own file.
  Log log;
  // How long a call may go without a word from the worker. Zero is for ever.
  std::chrono::milliseconds timeout{};
  WorkerSetup setup;
  // If set, the process is only a relay, to the `tenon serve` that this command starts.
  std::string remote;
};

struct Call {
  Kind kind;
  std::string_view doing;  // For messages: "during a run".
  Contents write;
  // May be null. What it reads lasts only until it returns, unless the answer IsKept.
  std::function<Status(Reader&)> read = nullptr;
  ProgressCallback progress = {};
};

// A Call::read that only fills these in.
template <typename... Items>
auto Into(Items&... items) {
  return [&items...](Reader& in) {
    in(items...);
    return Ok();
  };
}

// For a program or an executor. No two are the same in one application.
uint64_t NewNumber();

// Thread-safe, and calls overlap. Its process ends when it is destroyed.
class Worker {
 public:
  static StatusOr<std::shared_ptr<Worker>> Start(const WorkerOptions& options);

  explicit Worker(const WorkerOptions& options);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // If the process dies or does not answer, it is ended, and every call gives TN_DEVICE_LOST with
  // Cause::kWorkerLost. Heeds CheckStop.
  Status Perform(const Call& call);
  // Frees a program or executor, if the process still lives.
  void Release(uint64_t number) noexcept;
  // False once the process has ended or one of its devices was lost, and in a forked child.
  bool IsUsable();
  // Gives back the shared memory that no call is using.
  void CloseIdleChannels();
  // Ends the process without letting its plugins tidy up.
  void Kill();

 private:
  bool IsRunning();
  StatusOr<std::unique_ptr<Channel>> TakeChannel();
  Status Converse(Channel& channel, const Call& call, bool& complete);
  StatusOr<Message> AwaitMessage(Channel& channel, const Call& call);
  // Ends the process. Without a `cause`, the way that it ended is the cause.
  Status Lose(const Call& call, std::string_view cause = {});

  const Log log_;
  const std::string_view subject_;  // For messages.
  const std::chrono::milliseconds timeout_;
  Descriptor control_;
  const uint32_t fork_depth_ = ForkDepth();
  Mutex mutex_;  // Guards what follows, and is not held during a call.
  Process process_;
  std::vector<std::unique_ptr<Channel>> idle_;
  std::string fate_;  // Empty until the process is ended.
  bool has_lost_device_ = false;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_WORKER_H_
