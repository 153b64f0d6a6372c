// tenon-relay COMMAND APPLICATION TIMEOUT_MS: the process that stands in for a worker on a board.
//
// It is a program of its own because it links the protobuf library, which in the application's
// process would clash with any other version.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>
#include <cstdio>

#include "core/ipc/child.h"
#include "remote/command.h"
#include "remote/multiplexer.h"

namespace tenon::remote {
namespace {

// This process is not in the terminal's foreground, so a program that asked for a password there
// would be stopped for good. With no terminal it fails at once, and says why.
void LetGoOfTheTerminal() {
  if (const Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC)); terminal)
    ioctl(terminal.get(), TIOCNOTTY);
}

// The application kills this process's group once it has heard of the failure, or of the exit.
void RunLink(Command& command, Multiplexer& multiplexer) {
  const Status connected = command.Connect();
  const bool was_heard =
      multiplexer.Fail(connected.ok() ? command.Explain(multiplexer.Run()) : connected);
  // If no call was in progress it need not hear, since its next call starts a new relay.
  if (connected.ok() && !was_heard && !multiplexer.is_quitting()) kill(0, SIGKILL);
  while (!multiplexer.is_quitting()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  _exit(0);
}

}  // namespace
}  // namespace tenon::remote

int main(int argc, char** argv) {
  namespace core = tenon::core;
  namespace remote = tenon::remote;
  if (argc != 4 || getpgrp() != getpid()) {
    std::fputs("Tenon starts this program itself. See: tenon run --help, under --remote\n", stderr);
    return 2;
  }
  core::LetGoOfTheApplicationsFiles();
  remote::LetGoOfTheTerminal();
  const std::chrono::milliseconds timeout(core::ParseInt(argv[3]).value_or(0));
  const auto command =
      remote::Command::Start(argv[1], timeout.count() > 0 ? timeout : remote::kUsualPatience);
  if (!command.ok()) {
    std::fprintf(stderr, "tenon-relay: %s\n",
                 std::string(core::MessageOf(command.status())).c_str());
    return 1;
  }
  remote::Multiplexer multiplexer((*command)->link());
  std::thread(remote::RunLink, std::ref(**command), std::ref(multiplexer)).detach();
  core::AcceptChannels(static_cast<pid_t>(core::ParseInt(argv[2]).value_or(0)),
                       [&](core::Descriptor socket) { multiplexer.Attach(std::move(socket)); });
}
