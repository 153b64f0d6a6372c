#include "conformance/running/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace tenon::conformance {
namespace {

constexpr uint32_t kLongestField = 1 << 26;  // More means that the worker's memory is damaged.
constexpr off_t kOutputKept = 1500;

bool ReadExactly(int descriptor, void* data, size_t bytes) {
  for (auto* at = static_cast<char*>(data); bytes > 0;) {
    const ssize_t count = read(descriptor, at, bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    at += count;
    bytes -= count;
  }
  return true;
}

std::optional<uint32_t> ReadLength(int descriptor) {
  uint32_t length = 0;
  if (!ReadExactly(descriptor, &length, sizeof length) || length > kLongestField) return {};
  return length;
}

void AppendLength(std::string& bytes, size_t length) {
  const auto narrow = static_cast<uint32_t>(length);
  bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
}

[[noreturn]] void RunChild(const std::function<void(const Channel&)>& body, int socket,
                           int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  try {
    body(Channel(socket));
    _exit(0);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  } catch (...) {
    std::fputs("an exception came out of the plugin", stderr);
  }
  _exit(1);
}

}  // namespace

void Channel::Send(const Message& message) const {
  std::string bytes;
  AppendLength(bytes, message.size());
  for (const std::string& field : message) {
    AppendLength(bytes, field.size());
    bytes += field;
  }
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = send(descriptor_, &bytes[sent], bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

std::optional<Message> Channel::Receive() const {
  const auto fields = ReadLength(descriptor_);
  if (!fields) return {};
  Message message;
  while (message.size() < *fields) {
    const auto length = ReadLength(descriptor_);
    if (!length) return {};
    if (!ReadExactly(descriptor_, message.emplace_back(*length, '\0').data(), *length)) return {};
  }
  return message;
}

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Worker::Worker(const std::function<void(const Channel&)>& body)
    : output_(memfd_create("worker output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const bool connected = output_ >= 0 && fcntl(output_, F_SETFL, O_APPEND) == 0 &&
                         socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  process_ = connected ? fork() : -1;
  if (process_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
  }
  close(ends[process_ == 0 ? 0 : 1]);
  if (process_ == 0) RunChild(body, ends[1], output_);
  channel_ = Channel(ends[0]);
  // A worker may hang with half of a message sent.
  const timeval patience{.tv_sec = 30};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

Worker::~Worker() {
  if (process_ > 0) Reap();
  close(channel_.descriptor());
  close(output_);
}

int Worker::Reap() {
  kill(process_, SIGKILL);
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  return status;
}

void Worker::ClearOutput() const { [[maybe_unused]] const int failed = ftruncate(output_, 0); }

std::string Worker::EndAndExplain(int64_t hung_for) {
  // A process that is already exiting keeps its own status in spite of the kill.
  const int status = Reap();
  std::string text;
  if (hung_for > 0) {
    text = "hung: no answer in " + std::to_string(hung_for) + " s";
  } else if (WIFSIGNALED(status)) {
    text = std::string("crashed: ") + strsignal(WTERMSIG(status));
    if (WTERMSIG(status) == SIGSEGV) text += " (a read past the end of an input does this too)";
  } else if (WEXITSTATUS(status) != 0) {
    text = "crashed: the process exited with status " + std::to_string(WEXITSTATUS(status));
  } else {
    return "";
  }
  // A sanitizer's report says the most at its start.
  std::string output(kOutputKept, '\0');
  output.resize(std::max<ssize_t>(pread(output_, output.data(), output.size(), 0), 0));
  output.erase(output.find_last_not_of('\n') + 1);
  return output.empty() ? text : text + ", after printing:\n" + output;
}

std::optional<size_t> Worker::AwaitAny(const std::vector<const Worker*>& workers, double deadline) {
  std::vector<pollfd> entries;
  for (const Worker* worker : workers) {
    entries.push_back({worker != nullptr ? worker->channel_.descriptor() : -1, POLLIN, 0});
  }
  do {
    const double seconds = std::min(std::max(deadline - Now(), 0.0), 3600.0);
    poll(entries.data(), entries.size(), static_cast<int>(seconds * 1000) + 1);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].revents != 0) return i;
    }
  } while (Now() < deadline);
  return {};
}

}  // namespace tenon::conformance
