#include "core/ipc/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "core/ipc/channel.h"

namespace tenon::core {

void LetGoOfTheApplicationsFiles() {
  if (syscall(SYS_close_range, kControlSocket + 1, ~0U, 0) != 0) {
    for (const std::string& name : ListFolder("/proc/self/fd")) {
      if (const int64_t number = ParseInt(name).value_or(0); number > kControlSocket)
        close(static_cast<int>(number));
    }
  }
  fcntl(kControlSocket, F_SETFD, FD_CLOEXEC);
  const bool has_standard_error = fcntl(STDERR_FILENO, F_GETFD) >= 0;
  close(STDIN_FILENO);
  open("/dev/null", O_RDWR);
  if (!has_standard_error) dup2(STDIN_FILENO, STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  // Printing must not stop or kill it, though it is not in the terminal's foreground group.
  std::signal(SIGTTOU, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

// The socket alone would not tell that the application is gone, since a child that it forked holds
// that open, and PR_SET_PDEATHSIG would fire when the thread that started this process ends. If
// this process is stopped at the time, the kernel hangs up on its group, which is then an orphan.
void AcceptChannels(pid_t application, const std::function<void(Descriptor)>& accept) {
  constexpr int kMillisecondsWithoutPidfd = 100;
  const Descriptor parent(static_cast<int>(syscall(SYS_pidfd_open, application, 0)));
  while (getppid() == application) {
    std::array<pollfd, 2> watched = {{{kControlSocket, POLLIN, 0}, {parent.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), parent ? -1 : kMillisecondsWithoutPidfd);
    if (watched[1].revents != 0) break;
    if (watched[0].revents == 0) continue;
    Descriptor socket;
    if (!ReceivePacket(kControlSocket, socket)) break;
    accept(std::move(socket));
  }
  kill(-getpid(), SIGKILL);
  _exit(1);
}

}  // namespace tenon::core
