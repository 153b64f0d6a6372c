#include "core/isolation/worker.h"

#include <sys/socket.h>

#include <atomic>

#include "core/system/stop.h"

namespace tenon::core {
namespace {

using Clock = std::chrono::steady_clock;

// How often a caller that waits looks at the clock, the process and its own cancellation.
constexpr timeval kGlance = {0, 10'000};
// A call stops only between kernels, so one that was asked to has this long before it is killed.
constexpr std::chrono::seconds kTimeToStop(2);
constexpr std::chrono::seconds kTimeToQuit(10);

constexpr std::string_view kGarbled = "gave an answer that makes no sense";

std::string DurationText(std::chrono::milliseconds duration) {
  const int64_t count = duration.count();
  if (count % 1000 != 0) return Cat(count, " ms");
  return Cat(count / 1000, count == 1000 ? " second" : " seconds");
}

}  // namespace

uint64_t NewNumber() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

Worker::Worker(const WorkerOptions& options)
    : log_(options.log),
      subject_(options.remote.empty() ? "the worker process " : "the link to the board "),
      timeout_(options.timeout) {}

StatusOr<std::shared_ptr<Worker>> Worker::Start(const WorkerOptions& options) {
  auto worker = std::make_shared<Worker>(options);
  {
    TN_ASSIGN_OR_RETURN(auto ends, MakeSocketPair());
    const std::string folder = FolderOf(options.library) + "tenon/";
    TN_RETURN_IF_ERROR(worker->process_.Start(
        options.remote.empty()
            ? std::vector{folder + "tenon-worker", options.library, Cat(getpid())}
            : std::vector{folder + "tenon-relay", options.remote, Cat(getpid()),
                          Cat(options.timeout.count())},
        {{ends.second, kControlSocket}}, Process::Group::kOwn));
    worker->control_ = std::move(ends.first);
  }
  options.log.Write(TN_LOG_INFO, Cat("started the worker process ", worker->process_.id()));
  TN_RETURN_IF_ERROR(worker->Perform({Kind::kStart, "as it started", From(options.setup)}));
  return worker;
}

// Drivers get the chance to close their devices and write their own caches.
Worker::~Worker() {
  try {
    if (!IsRunning()) return;
    const StatusOr<std::unique_ptr<Channel>> channel = TakeChannel();
    if (!channel.ok() || !(*channel)->Signal(Kind::kQuit)) return;
    const auto patience = timeout_.count() > 0
                              ? std::min<std::chrono::milliseconds>(timeout_, kTimeToQuit)
                              : kTimeToQuit;
    const std::string fate = process_.End(patience);
    if (fate != Process::kEndedWell && fate != Process::kEndedUnseen)
      log_.Write(TN_LOG_WARNING, Cat(subject_, fate, " while closing its devices"));
  } catch (const std::bad_alloc&) {
    return;  // The process is killed all the same.
  }
}

bool Worker::IsRunning() {
  if (fork_depth_ != ForkDepth()) return false;
  const std::lock_guard lock(mutex_);
  return process_.IsRunning();
}

bool Worker::IsUsable() {
  if (!IsRunning()) return false;
  const std::lock_guard lock(mutex_);
  return !has_lost_device_;
}

void Worker::CloseIdleChannels() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

void Worker::Kill() {
  const std::lock_guard lock(mutex_);
  process_.End();
}

void Worker::Release(uint64_t number) noexcept {
  try {
    if (!IsRunning()) return;
    const Status status = Perform({Kind::kRelease, "while freeing memory", From(number)});
    if (!status.ok()) log_.Write(TN_LOG_WARNING, std::string(MessageOf(status)));
  } catch (const std::bad_alloc&) {
    return;  // The memory is freed when the process ends.
  }
}

Status Worker::Lose(const Call& call, std::string_view cause) {
  const std::lock_guard lock(mutex_);
  if (fate_.empty()) {
    const std::string end = process_.End();
    fate_ = cause.empty() ? end : cause;
    idle_.clear();
  }
  return WithCause(MakeError(TN_DEVICE_LOST, {subject_, fate_, " ", call.doing}),
                   Cause::kWorkerLost);
}

// The latest to be used comes first, so that one thread's inputs keep their address in the worker.
StatusOr<std::unique_ptr<Channel>> Worker::TakeChannel() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Channel> channel = std::move(idle_.back());
    idle_.pop_back();
    return channel;
  }
  TN_ASSIGN_OR_RETURN(auto ends, MakeSocketPair());
  // With this, one system call both waits for an answer and takes it.
  if (setsockopt(ends.first.get(), SOL_SOCKET, SO_RCVTIMEO, &kGlance, sizeof kGlance) != 0)
    return SystemFailure("connect to the worker process");
  // If the worker is gone, the channel closes and so says the same.
  if (!SendPacket(control_.get(), {Kind::kNewChannel}, ends.second.get()) && errno == EAGAIN)
    return SystemFailure("connect to the worker process");
  return std::make_unique<Channel>(std::move(ends.first));
}

Status Worker::Perform(const Call& call) {
  TN_ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel, TakeChannel());
  bool complete = false;
  Status status = Converse(*channel, call, complete);
  // Only this side knows whether it was a timeout.
  if (CodeOf(status) == TN_CANCELLED && !CheckStop().ok()) status = CheckStop();
  const std::lock_guard lock(mutex_);
  has_lost_device_ |= CodeOf(status) == TN_DEVICE_LOST;
  if (complete && fate_.empty()) idle_.push_back(std::move(channel));
  return status;
}

Status Worker::Converse(Channel& channel, const Call& call, bool& complete) {
  for (bool sent = channel.Send(call.kind, call.write); sent;) {
    TN_ASSIGN_OR_RETURN(Message message, AwaitMessage(channel, call));
    Reader in = message.Read();
    std::string text;
    if (int32_t level = 0; message.kind == Kind::kLog && in(level, text)) {
      log_.Write(level, text);
      sent = channel.Signal(Kind::kProceed);
    } else if (double fraction = 0; message.kind == Kind::kProgress && in(text, fraction)) {
      const bool stop = !CheckStop().ok() ||
                        (call.progress.call != nullptr &&
                         call.progress.call(call.progress.user.get(), text.c_str(), fraction) != 0);
      sent = channel.Signal(stop ? Kind::kStop : Kind::kProceed);
    } else if (message.kind == Kind::kStillWorking) {
      sent = channel.Signal(CheckStop().ok() ? Kind::kProceed : Kind::kStop);
    } else {
      Status status;
      if (SentStatus failure; message.kind == Kind::kFailure) {
        if (in(failure) && in.Require(failure.code != TN_OK)) status = failure.ToStatus();
      } else if (in.Require(message.kind == AnswerTo(call.kind)) && call.read) {
        status = call.read(in);
      }
      complete = in.ok();
      return complete ? status : Lose(call, Cat(kGarbled, " (", in.source().problem, ")"));
    }
  }
  return Lose(call);
}

StatusOr<Message> Worker::AwaitMessage(Channel& channel, const Call& call) {
  std::optional<Clock::time_point> stopping_since;
  // Counted in glances, so that time for which the whole job was suspended is not held against it.
  std::chrono::milliseconds waited{};
  for (Clock::time_point last = Clock::now();;) {
    bool is_late = false;
    std::optional<Message> message = channel.Receive(&is_late);
    if (message && message->kind != Kind::kAlive) return *std::move(message);
    if (message) {
      waited = {};
    } else if (!is_late) {
      return Lose(call);
    }
    const Clock::time_point now = Clock::now();
    const auto glance = std::chrono::floor<std::chrono::milliseconds>(now - last);
    waited += std::min<std::chrono::milliseconds>(glance, std::chrono::seconds(1));
    last += glance;
    if (Status stop = CheckStop(); !stop.ok()) {
      if (!stopping_since) stopping_since = now;
      if (now - *stopping_since > kTimeToStop) {
        Lose(call, "was killed, for not heeding a cancellation,").IgnoreError();
        return stop;
      }
    }
    if (timeout_.count() > 0 && waited >= timeout_)
      return Lose(call, Cat("hung for ", DurationText(timeout_)));
    // The socket stays open if a process that was forked from either end has a copy of it.
    if (!IsRunning()) return Lose(call);
  }
}

}  // namespace tenon::core
