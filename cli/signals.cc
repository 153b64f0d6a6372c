#include "cli/signals.h"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string_view>

#include "cli/command.h"
#include "support/atomic_file.h"
#include "support/file.h"

namespace tenon::cli {
namespace {

struct FatalSignal {
  int number;
  std::string_view message;
  bool is_crash;
};

constexpr std::array<FatalSignal, 9> kFatalSignals = {{
    {SIGINT, "interrupted", false},
    {SIGTERM, "terminated", false},
    {SIGHUP, "the terminal was closed", false},
    {SIGSEGV, "crashed on a bad memory access (SIGSEGV)", true},
    {SIGBUS, "crashed on a bad memory access, or a mapped file that shrank (SIGBUS)", true},
    {SIGILL, "crashed on an illegal instruction (SIGILL)", true},
    {SIGTRAP, "crashed on a trap (SIGTRAP)", true},
    {SIGFPE, "crashed on an arithmetic fault (SIGFPE)", true},
    {SIGABRT, "a plugin, driver or library aborted (SIGABRT)", true},
}};

pid_t main_process = 0;

const void* FaultingInstruction([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return reinterpret_cast<const void*>(context.uc_mcontext.gregs[REG_RIP]);
#elif defined(__aarch64__)
  return reinterpret_cast<const void*>(context.uc_mcontext.pc);
#else
  return nullptr;
#endif
}

void Exit(int /*number*/) { _exit(kExitFailed); }

void OnFatalSignal(int number, siginfo_t* /*info*/, void* context) {
  if (getpid() != main_process) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  support::AbandonWrite();
  // dladdr takes the loader's lock, which another thread may hold for good.
  std::signal(SIGALRM, Exit);
  alarm(2);
  for (const FatalSignal& fatal : kFatalSignals) {
    if (fatal.number != number) continue;
    support::WriteAll(STDERR_FILENO, isatty(STDERR_FILENO) != 0 ? "\nerror: " : "error: ");
    support::WriteAll(STDERR_FILENO, fatal.message);
    Dl_info library{};
    if (fatal.is_crash && number != SIGABRT &&
        dladdr(FaultingInstruction(*static_cast<ucontext_t*>(context)), &library) != 0) {
      support::WriteAll(STDERR_FILENO, " in ");
      support::WriteAll(STDERR_FILENO, library.dli_fname);
    }
    support::WriteAll(STDERR_FILENO, "\n");
  }
  _exit(kExitFailed);
}

}  // namespace

void IgnoreWriteSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void ExitOnFatalSignals() {
  main_process = getpid();
  // A stack of its own lets the handler report an overflow of the main one.
  static std::array<char, 1 << 16> handler_stack;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
    stack = {.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
    sigaltstack(&stack, nullptr);
  }
  for (const FatalSignal& fatal : kFatalSignals) {
    // What nohup ignores stays ignored, and what a sanitizer handles stays its own.
    struct sigaction action {};
    if (sigaction(fatal.number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = OnFatalSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(fatal.number, &action, nullptr);
  }
}

}  // namespace tenon::cli
