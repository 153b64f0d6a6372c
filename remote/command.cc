#include "remote/command.h"

#include <fcntl.h>

#include <array>
#include <future>

#include "core/ipc/channel.h"

namespace tenon::remote {
namespace {

constexpr size_t kMostKept = 600;
constexpr std::chrono::milliseconds kTimeToEnd(500);

struct Pipe {
  Descriptor from;
  Descriptor to;
};

StatusOr<Pipe> MakePipe() {
  constexpr int kRoomForAnImage = 1 << 20;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return core::SystemFailure("make a pipe");
  fcntl(ends[0], F_SETPIPE_SZ, kRoomForAnImage);
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

// The end of the command's standard error.
struct Command::Printed {
  void PassOn(const Descriptor& from) {
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0;
         (count = TEMP_FAILURE_RETRY(read(from.get(), buffer.data(), buffer.size()))) > 0;) {
      support::WriteAll(STDERR_FILENO, {buffer.data(), static_cast<size_t>(count)});
      const std::lock_guard lock(mutex);
      text.append(buffer.data(), count);
      text.erase(0, text.size() - std::min(text.size(), kMostKept));
    }
    ended.set_value();
  }

  std::promise<void> ended;
  std::future<void> has_ended = ended.get_future();
  std::mutex mutex;
  std::string text;
};

StatusOr<std::unique_ptr<Command>> Command::Start(const std::string& command,
                                                  std::chrono::milliseconds patience) {
  TN_ASSIGN_OR_RETURN(Pipe input, MakePipe());
  TN_ASSIGN_OR_RETURN(Pipe output, MakePipe());
  TN_ASSIGN_OR_RETURN(Pipe errors, MakePipe());
  auto started = std::make_unique<Command>();
  TN_RETURN_IF_ERROR(started->process_.Start(
      {"/bin/sh", "-c", command},
      {{input.from, STDIN_FILENO}, {output.to, STDOUT_FILENO}, {errors.to, STDERR_FILENO}},
      core::Process::Group::kParents));
  started->link_ = std::make_unique<Link>(End::kWorkstation, std::move(output.from),
                                          std::move(input.to), patience);
  started->printed_ = std::make_shared<Printed>();
  std::thread(&Printed::PassOn, started->printed_, std::move(errors.from)).detach();
  return started;
}

Status Command::Connect(proto::Hello hello) {
  Status status = link_->Greet(std::move(hello)).status();
  if (status.ok()) {
    link_->StartHeartbeats();
    return status;
  }
  return Lost(
      "cannot reach the board: ", core::MessageOf(Explain(status)),
      "\nThe command must start `tenon serve`, of Tenon 1.1 or later, and ask for no password");
}

Status Command::Explain(const Status& failure) {
  const std::string fate = process_.End(kTimeToEnd);
  printed_->has_ended.wait_for(kTimeToEnd / 5);
  const std::lock_guard lock(printed_->mutex);
  std::string& text = printed_->text;
  text.erase(text.find_last_not_of("\r\n") + 1);
  // If it was killed, that was by End, and says nothing of the cause.
  const bool tells = fate != core::Process::kKilled && fate != core::Process::kEndedWell;
  return Lost(core::MessageOf(failure), tells ? "; the remote command " + fate : "",
              text.empty() ? "" : "\nIt last printed: " + text);
}

}  // namespace tenon::remote
