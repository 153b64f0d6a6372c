#include "core/isolation/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/isolation/channel.h"
#include "core/isolation/service.h"

namespace tenon::core {
namespace {

// The channel whose call this thread is working on.
thread_local Channel* current = nullptr;

// Messages for the log from other threads, which wait for the next call's thread to send them.
struct Backlog {
  std::mutex mutex;
  std::vector<std::pair<int32_t, std::string>> messages;
};

Backlog& TheBacklog() {
  static auto* const kBacklog = new Backlog;
  return *kBacklog;
}

// Gives whether the application wants the call to stop.
template <typename... Items>
bool Tell(Kind kind, const Items&... items) {
  current->Compose()(items...);
  const std::optional<Channel::Message> reply =
      current->Send(kind) ? current->Receive() : std::nullopt;
  return !reply || reply->kind != Kind::kProceed;
}

void SendBacklog() {
  std::unique_lock lock(TheBacklog().mutex);
  const auto messages = std::exchange(TheBacklog().messages, {});
  lock.unlock();
  for (const auto& [level, text] : messages) Tell(Kind::kLog, level, text);
}

void WriteLog(void* /*user*/, int32_t level, const char* message) {
  constexpr size_t kMostWaiting = 1000;
  if (const std::lock_guard lock(TheBacklog().mutex); TheBacklog().messages.size() < kMostWaiting)
    TheBacklog().messages.emplace_back(level, message);
  if (current != nullptr) SendBacklog();
}

int32_t ReportProgress(void* /*user*/, const char* what, double fraction) {
  return current != nullptr && Tell(Kind::kProgress, std::string_view(what), fraction) ? 1 : 0;
}

bool WantsOut() { return current != nullptr && Tell(Kind::kStillWorking); }

// False if the application has closed the channel.
bool AnswerCall(Service& service, Channel& channel, Channel::Message& request) {
  Status failure;
  try {
    current = &channel;
    absl::Cleanup done = [] { current = nullptr; };
    const StatusOr<Service::Answer> answer = service.Handle(request.kind, request.contents);
    SendBacklog();
    std::move(done).Invoke();
    failure = answer.status();
    if (answer.ok()) (*answer)(channel.Compose());
  } catch (const std::bad_alloc&) {
    failure = OutOfMemory("out of host memory in the worker process");
  } catch (const std::length_error&) {
    failure = OutOfMemory("out of host memory in the worker process");
  } catch (const std::exception& error) {
    failure = Internal(error.what());
  }
  if (failure.ok()) return channel.Send(Kind::kAnswer, request.kind == Kind::kPlacedGraph);
  channel.Compose()(failure);
  return channel.Send(Kind::kFailure);
}

void ServeChannel(Service& service, Descriptor socket) {
  Channel channel(std::move(socket));
  while (std::optional<Channel::Message> request = channel.Receive()) {
    if (request->kind == Kind::kQuit) {
      service.Clear();
      std::exit(0);
    }
    if (!AnswerCall(service, channel, *request)) return;
  }
}

// A plugin must not read the application's input, print among its results, or keep its files open.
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

}  // namespace

// This thread runs no plugin's code, so it is always free to notice that the application is gone.
// The socket alone would not tell, since a child that the application forked holds it open, and
// PR_SET_PDEATHSIG would fire when the thread that started this process ends. If this process is
// stopped at the time, the kernel hangs up on its group, which is then an orphan.
void Serve(pid_t application, SettingsParser parse) {
  constexpr int kMillisecondsWithoutPidfd = 100;
  LetGoOfTheApplicationsFiles();
  Service service(parse, {WriteLog, {ReportProgress}, WantsOut});
  const Descriptor parent(static_cast<int>(syscall(SYS_pidfd_open, application, 0)));
  while (getppid() == application) {
    std::array<pollfd, 2> watched = {{{kControlSocket, POLLIN, 0}, {parent.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), parent ? -1 : kMillisecondsWithoutPidfd);
    if (watched[1].revents != 0) break;
    if (watched[0].revents == 0) continue;
    Descriptor socket;
    if (!ReceivePacket(kControlSocket, socket)) break;
    std::thread(ServeChannel, std::ref(service), std::move(socket)).detach();
  }
  kill(-getpid(), SIGKILL);
  _exit(1);
}

}  // namespace tenon::core
