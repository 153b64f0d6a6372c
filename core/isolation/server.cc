#include "core/isolation/server.h"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/ipc/channel.h"
#include "core/ipc/child.h"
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

// How long this thread has waited for the application's replies.
thread_local int64_t nanoseconds_waited = 0;

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
int64_t NanosecondsAtWork() { return Nanoseconds() - nanoseconds_waited; }

// Gives whether the application wants the call to stop.
template <typename... Items>
bool Tell(Kind kind, const Items&... items) {
  const int64_t start = Nanoseconds();
  const std::optional<Message> reply =
      current->Send(kind, From(items...)) ? current->Receive() : std::nullopt;
  nanoseconds_waited += Nanoseconds() - start;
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
bool AnswerCall(Service& service, Channel& channel, Message& request) {
  Status failure;
  try {
    current = &channel;
    absl::Cleanup done = [] { current = nullptr; };
    Reader in = request.Read();
    const StatusOr<Service::Answer> answer = service.Handle(request.kind, in);
    SendBacklog();
    std::move(done).Invoke();
    if (answer.ok()) return channel.Send(AnswerTo(request.kind), *answer);
    failure = answer.status();
  } catch (const std::bad_alloc&) {
    failure = OutOfMemory("out of host memory in the worker process");
  } catch (const std::length_error&) {
    failure = OutOfMemory("out of host memory in the worker process");
  } catch (const std::exception& error) {
    failure = Internal(error.what());
  }
  return channel.Send(Kind::kFailure, [&](Writer& out) { out(SentStatus::Of(failure)); });
}

void ServeChannel(Service& service, Descriptor socket) {
  Channel channel(std::move(socket));
  while (std::optional<Message> request = channel.Receive()) {
    if (request->kind == Kind::kQuit) {
      service.Clear();
      std::exit(0);
    }
    if (!AnswerCall(service, channel, *request)) return;
  }
}

}  // namespace

// This thread runs no plugin's code, so it is always free to notice that the application is gone.
void Serve(pid_t application, SettingsParser parse) {
  LetGoOfTheApplicationsFiles();
  Service service(parse, {WriteLog, {ReportProgress}, WantsOut, NanosecondsAtWork});
  AcceptChannels(application, [&](Descriptor socket) {
    std::thread(ServeChannel, std::ref(service), std::move(socket)).detach();
  });
}

}  // namespace tenon::core
