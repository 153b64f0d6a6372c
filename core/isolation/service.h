// The catalog, programs and executors in a worker process, and the requests that use them.
#ifndef TENON_CORE_ISOLATION_SERVICE_H_
#define TENON_CORE_ISOLATION_SERVICE_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/ipc/channel.h"
#include "core/isolation/server.h"

namespace tenon::core {

// How work in progress reaches the application's thread that waits for it.
struct Caller {
  decltype(Log::sink) log;
  ProgressCallback progress;
  bool (*wants_out)();
  int64_t (*nanoseconds)();  // A clock that stands still while the application is being asked.
};

// Thread-safe, once kStart has been answered.
class Service {
 public:
  // Writes an answer. It is run once the work is over, which may have sent messages of its own.
  using Answer = Contents;

  Service(SettingsParser parse, Caller caller) : parse_(parse), caller_(std::move(caller)) {}

  StatusOr<Answer> Handle(Kind kind, Reader& in);
  // Frees everything, and so closes the devices.
  void Clear();

 private:
  struct Running {
    std::mutex mutex;  // The application may have given up on a call that is still in progress.
    std::unique_ptr<Executor> executor;
    uint64_t runs = 0;  // That succeeded here.
  };

  StatusOr<Answer> Start(Reader& in);
  StatusOr<Answer> HandleForPlugin(Kind kind, Reader& in);
  StatusOr<Answer> HandleForNode(Kind kind, Reader& in);
  StatusOr<Answer> HandleForGraph(Kind kind, Reader& in);
  StatusOr<Answer> HandleForProgram(Kind kind, Reader& in);
  StatusOr<Answer> HandleForExecutor(Kind kind, Reader& in,
                                     const std::shared_ptr<Program>& program);
  void Release(uint64_t number);

  const SettingsParser parse_;
  const Caller caller_;
  std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<Catalog> catalog_;
  std::map<uint64_t, std::shared_ptr<Program>> programs_;
  std::map<uint64_t, std::shared_ptr<Running>> executors_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_SERVICE_H_
