#include "core/ipc/process.h"

#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/ipc/channel.h"

namespace tenon::core {
namespace {

// Nothing if the number may be another process's by now: the application has reaped it or ignores
// SIGCHLD, or this is not its parent. `si_pid` is 0 while it runs.
std::optional<siginfo_t> Peek(pid_t id) {
  siginfo_t state{};
  if (id == 0 || waitid(P_PID, id, &state, WEXITED | WNOHANG | WNOWAIT) != 0) return std::nullopt;
  return state;
}

}  // namespace

Status Process::Start(const std::vector<std::string>& arguments,
                      std::initializer_list<Inherited> files, Group group) {
  std::vector<char*> words;
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup tidy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (group == Group::kOwn ? POSIX_SPAWN_SETPGROUP : 0));
  int error = 0;
  for (const auto& [file, number] : files) {
    if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, file.get(), number);
  }
  if (error == 0) error = posix_spawn(&id_, words[0], &actions, &attributes, words.data(), environ);
  if (error == 0) return Ok();
  id_ = 0;
  const std::string action = Cat("start the program ", arguments[0]);
  errno = error;
  return SystemFailure(action);
}

bool Process::IsRunning() const {
  const std::optional<siginfo_t> state = Peek(id_);
  return state && state->si_pid == 0;
}

bool Process::AwaitEnd(std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  for (const Clock::time_point start = Clock::now(); IsRunning();) {
    const Clock::duration waited = Clock::now() - start;
    if (waited >= patience) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50) + waited / 8);
  }
  return true;
}

std::string Process::End(std::chrono::milliseconds patience) {
  // One that is stuck in a driver may never die.
  constexpr std::chrono::seconds kTimeToDie(5);
  AwaitEnd(patience);
  // A process that is already exiting keeps its own status in spite of this.
  if (Peek(id_)) {
    kill(-id_, SIGKILL);
    kill(id_, SIGKILL);
  }
  const std::optional<siginfo_t> state = AwaitEnd(kTimeToDie) ? Peek(id_) : std::nullopt;
  if (state) waitpid(id_, nullptr, WNOHANG);
  id_ = 0;
  if (!state) return std::string(kEndedUnseen);
  if (state->si_code == CLD_EXITED) return Cat("exited with status ", state->si_status);
  if (state->si_status == SIGKILL) return std::string(kKilled);
  return Cat("crashed (", strsignal(state->si_status), ")");
}

}  // namespace tenon::core
