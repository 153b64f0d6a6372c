#include "cli/child.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "cli/file.h"
#include "cli/text.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

// An exception must end the child, not unwind into its copy of the parent's stack.
[[noreturn]] void RunChild(const std::function<std::string()>& work, int result) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  WriteAll(result, work());
  _exit(0);
}

}  // namespace

Child::Child(const std::function<std::string()>& work, int64_t timeout_seconds)
    : timeout_seconds_(timeout_seconds), result_(memfd_create("result", MFD_CLOEXEC)) {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  if (result_ >= 0) process_ = fork();
  if (process_ == 0) RunChild(work, result_);
  if (process_ < 0) {
    const std::string reason = std::strerror(errno);
    close(result_);
    throw Error(TN_INTERNAL, "cannot start a process: " + reason);
  }
}

Child::~Child() {
  close(result_);
  // A process that is stuck in a driver may never die, so it is not waited for.
  if (process_ > 0) kill(process_, SIGKILL);
}

Child::Outcome Child::Wait() {
  int status = 0;
  while (waitpid(process_, &status, WNOHANG) != process_) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start_;
    if (waited.count() > static_cast<double>(timeout_seconds_)) {
      kill(process_, SIGKILL);
      return {.failure = "hung for " + Count(timeout_seconds_, "second")};
    }
    usleep(2000);
  }
  process_ = -1;
  if (WIFSIGNALED(status)) return {.failure = Format("crashed (%s)", strsignal(WTERMSIG(status)))};
  std::string text(lseek(result_, 0, SEEK_END), '\0');
  if (text.empty() || pread(result_, text.data(), text.size(), 0) != std::ssize(text)) {
    return {.failure = Format("ended the process with status %d", WEXITSTATUS(status))};
  }
  return {.text = text};
}

}  // namespace tenon::cli
