// Python runs a signal's handler only when the main thread is back in the interpreter, but at once
// writes the signal's number to its wakeup descriptor. That is a pipe here while work runs, and a
// thread waits at the other end. Unlike a handler of our own, this leaves alone whatever
// signal.signal() or another library installs.
#include "interrupts.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <exception>
#include <optional>
#include <system_error>
#include <thread>
#include <tuple>

#include "interpreter.h"

namespace tenon::python {
namespace {

class Watcher {
 public:
  // Null on any thread but the main one. Needs the interpreter's lock.
  static Watcher* OfThisThread() {
    if (!main_thread_) {
      [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, Forget);
      main_thread_ =
          nb::cast<unsigned long>(CallInModule("threading", "main_thread").attr("ident"));
    }
    if (PyThread_get_thread_ident() != *main_thread_) return nullptr;
    if (instance_ == nullptr) instance_ = new Watcher;
    return instance_;
  }

  // `executor` is null for a compile.
  void Begin(tn_executor* executor) {
    const std::lock_guard lock(mutex_);
    outer_descriptor_ = SetWakeup(pipe_[1]);
    watching_ = true;
    executor_ = executor;
  }
  // Whether SIGINT has come since Begin.
  bool End() {
    const std::lock_guard lock(mutex_);
    watching_ = false;
    const bool was_interrupted = std::exchange(interrupted_, false);
    try {
      SetWakeup(outer_descriptor_);
    } catch (const nb::python_error&) {  // Its owner has closed it.
      SetWakeup(outer_descriptor_ = -1);
    }
    return was_interrupted;
  }
  bool interrupted() {
    const std::lock_guard lock(mutex_);
    return interrupted_;
  }

 private:
  Watcher() {
    if (pipe2(pipe_.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::system_category());
    fcntl(pipe_[1], F_SETFL, O_NONBLOCK);
    // The application's signals are not for this thread.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread{};
    const int failure = pthread_create(&thread, nullptr, Watch, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (failure != 0) {
      Close();
      throw std::system_error(failure, std::system_category(), "cannot start a thread");
    }
    pthread_detach(thread);
  }

  // Gives the one before.
  int SetWakeup(int descriptor) const { return nb::cast<int>(set_wakeup_(descriptor)); }

  void Close() const {
    for (const int end : pipe_) close(end);
  }

  // A forked child has no watching thread, and may have another main one.
  static void Forget() {
    if (instance_ != nullptr && instance_->watching_) {
      // Python still writes to that number, which must neither reach the parent nor be reused.
      const int nowhere = open("/dev/null", O_WRONLY | O_NONBLOCK);
      dup3(nowhere, instance_->pipe_[1], O_CLOEXEC);
      close(nowhere);
    } else if (instance_ != nullptr) {
      instance_->Close();
    }
    instance_ = nullptr;
    main_thread_.reset();
  }

  static void* Watch(void* user) {
    auto& self = *static_cast<Watcher*>(user);
    for (unsigned char number = 0; read(self.pipe_[0], &number, 1) == 1;) {
      std::unique_lock lock(self.mutex_);
      // An event loop hears of signals this way too.
      if (self.outer_descriptor_ >= 0) std::ignore = write(self.outer_descriptor_, &number, 1);
      self.interrupted_ = self.watching_ && number == SIGINT;
      // Again and again, since a run that is only just starting forgets a cancellation.
      while (self.interrupted_) {
        tn_executor_cancel(self.executor_);
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        lock.lock();
      }
    }
    return nullptr;
  }

  static inline Watcher* instance_ = nullptr;
  static inline std::optional<unsigned long> main_thread_;

  const nb::object set_wakeup_ = nb::module_::import_("signal").attr("set_wakeup_fd");
  std::array<int, 2> pipe_{};
  std::mutex mutex_;
  bool watching_ = false;
  bool interrupted_ = false;
  tn_executor* executor_ = nullptr;
  int outer_descriptor_ = -1;
};

// Of the work that this thread is doing.
thread_local Watcher* current_watcher = nullptr;

void RunSignalHandlers() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

template <typename Work>
void Interruptibly(tn_executor* executor, bool may_start_over, const Work& work) {
  for (;;) {
    RunSignalHandlers();
    Watcher* watcher = current_watcher = Watcher::OfThisThread();
    if (watcher != nullptr) watcher->Begin(executor);
    std::exception_ptr failure;
    bool cancelled = false;
    try {
      const Unlocked unlocked;
      work();
    } catch (const Error& error) {
      cancelled = error.code() == TN_CANCELLED;
      failure = std::current_exception();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    const bool interrupted = watcher != nullptr && watcher->End();
    if (failure == nullptr) return;
    if (interrupted && cancelled && may_start_over) continue;
    RunSignalHandlers();
    std::rethrow_exception(failure);
  }
}

}  // namespace

Program InterruptibleRunner::Compile(const Graph& graph, Options& options) {
  const auto progress = [](void*, const char*, double) -> int32_t {
    return current_watcher != nullptr && current_watcher->interrupted() ? 1 : 0;
  };
  Check(tn_options_set_progress(options.raw(), progress, nullptr, nullptr));
  std::optional<Program> program;
  Interruptibly(nullptr, true, [&] { program.emplace(graph, options); });
  return *std::move(program);
}

void InterruptibleRunner::Run(Executor& executor) {
  Interruptibly(executor.raw(), true, [&] { executor.Run(); });
}

void InterruptibleRunner::RunBriefly(Executor& executor) {
  const Unlocked unlocked;
  executor.Run();
}

void InterruptibleRunner::Wait(Executor& executor) {
  Interruptibly(executor.raw(), false, [&] { executor.Wait(); });
}

}  // namespace tenon::python
