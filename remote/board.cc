#include "remote/board.h"

#include <fcntl.h>

#include <csignal>
#include <limits>

#include "conformance/running/suite.h"
#include "remote/command.h"
#include "remote/multiplexer.h"

extern "C" void tn_internal_serve(int32_t application);  // core/api/worker.cc

namespace tenon::remote {
namespace {

template <typename T>
T OrThrow(StatusOr<T> result) {
  if (!result.ok())
    throw Error(core::CodeOf(result.status()), std::string(core::MessageOf(result.status())));
  return *std::move(result);
}

// ---- The board
// -----------------------------------------------------------------------------------

// Plugins run in a child, so that this process outlives their crashes and can say what happened,
// and can end them when the link is cut. It is not a new program, which qemu-user could not start.
class Worker {
 public:
  Worker() : Worker(OrThrow(core::MakeSocketPair())) {}

  StatusOr<Descriptor> OpenChannel() const {
    TN_ASSIGN_OR_RETURN(auto ends, core::MakeSocketPair());
    core::SendPacket(control_.get(), {core::Kind::kNewChannel}, ends.second.get());
    return std::move(ends.first);
  }
  bool IsRunning() {
    const std::lock_guard lock(mutex_);
    return process_.IsRunning();
  }
  std::string End() {
    const std::lock_guard lock(mutex_);
    return process_.End();
  }

 private:
  explicit Worker(std::pair<Descriptor, Descriptor> ends)
      : process_(Fork(ends.second)), control_(std::move(ends.first)) {}

  static pid_t Fork(const Descriptor& control) {
    const pid_t parent = getpid();
    const pid_t id = fork();
    if (id < 0) throw Error(TN_OUT_OF_MEMORY, "cannot start a worker process");
    setpgid(id, id);  // On both sides, so that it holds whichever runs first.
    if (id > 0) return id;
    dup2(control.get(), core::kControlSocket);
    tn_internal_serve(parent);
    _exit(1);
  }

  std::mutex mutex_;
  core::Process process_;
  Descriptor control_;
};

// The link may be stuck, so the goodbye gets only a moment. Workers die with this process.
[[noreturn]] void SayGoodbye(Link& link, std::string_view why, int status) {
  alarm(2);
  proto::Envelope envelope;
  envelope.mutable_goodbye()->set_text(std::string(why));
  link.Send(envelope);
  _exit(status);
}

[[noreturn]] void ServeCalls(Link& link, uint64_t cache_bytes) {
  Worker worker;
  link.StartHeartbeats();
  Multiplexer multiplexer(
      link, {[&] { return worker.OpenChannel(); }, core::FileCache::DefaultFolder(), cache_bytes});
  std::mutex ending;  // Never released.
  std::thread([&] {
    const Status failure = multiplexer.Run();
    ending.lock();
    worker.End();
    SayGoodbye(link, core::MessageOf(failure), 1);
  }).detach();
  while (worker.IsRunning()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  ending.lock();
  const std::string fate = worker.End();
  SayGoodbye(link, "the worker process " + fate, fate == core::Process::kEndedWell ? 0 : 1);
}

proto::CaseResult RunCase(const proto::ContractCase& request) {
  const conformance::Settings settings{
      .plugin = request.plugin(),
      .helpers = {request.helpers().begin(), request.helpers().end()},
      .options = {request.options().begin(), request.options().end()},
      .full = request.full_tier(),
      .seed = request.seed(),
      .timeout_seconds = request.timeout_seconds()};
  const conformance::WorkerResult result =
      conformance::RunContractCase(settings, request.device(), request.id());
  proto::CaseResult answer;
  answer.set_outcome(static_cast<int32_t>(result.outcome));
  answer.set_route(static_cast<int32_t>(result.route));
  answer.set_refusal(static_cast<int32_t>(result.refusal));
  answer.set_message(result.message);
  return answer;
}

[[noreturn]] void ServeCase(Link& link, const proto::ContractCase& request) {
  conformance::Worker runner([&](const conformance::Channel& channel) {
    channel.Send({RunCase(request).SerializeAsString()});
  });
  link.StartHeartbeats();
  std::thread([&] {
    while (link.Receive().ok()) {
    }
    _exit(1);
  }).detach();
  conformance::Worker::AwaitAny({&runner}, std::numeric_limits<double>::infinity());
  const std::optional<conformance::Message> reply = runner.channel().Receive();
  proto::Envelope envelope;
  if (!reply || !Parse(reply->at(0), *envelope.mutable_case_result()))
    SayGoodbye(link, "the suite " + runner.EndAndExplain(), 1);
  _exit(link.Send(envelope) ? 0 : 1);
}

// ---- The workstation
// -----------------------------------------------------------------------------

proto::Hello HelloWithCase(const conformance::Settings& settings, const std::string& device,
                           const std::string& id) {
  proto::Hello hello;
  proto::ContractCase& request = *hello.mutable_contract_case();
  request.set_id(id);
  request.set_device(device);
  request.set_plugin(settings.plugin);
  for (const std::string& helper : settings.helpers) request.add_helpers(helper);
  for (const std::string& option : settings.options) request.add_options(option);
  request.set_full_tier(settings.full);
  request.set_seed(settings.seed);
  request.set_timeout_seconds(settings.timeout_seconds);
  return hello;
}

StatusOr<proto::CaseResult> AwaitResult(Command& command, proto::Hello hello,
                                        const std::function<void()>& still_working) {
  TN_RETURN_IF_ERROR(command.Connect(std::move(hello)));
  // The board times the case itself.
  for (;; still_working()) {
    const StatusOr<proto::Envelope> envelope = command.link().Receive();
    if (!envelope.ok()) return command.Explain(envelope.status());
    if (envelope->has_case_result()) return envelope->case_result();
  }
}

// A number from the board, as one of an enum that has these names.
template <typename Enum>
Enum Checked(int32_t number, std::span<const std::string_view> names) {
  if (number < 0 || number >= std::ssize(names))
    throw Error(TN_DEVICE_LOST,
                "the board sent a result that this Tenon does not know; upgrade it");
  return static_cast<Enum>(number);
}

}  // namespace

void Serve(uint64_t cache_bytes) {
  std::signal(SIGPIPE, SIG_IGN);
  // Nothing that a plugin prints may reach the link.
  Link link(End::kBoard, Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)),
            Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), kUsualPatience);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const proto::Hello hello = OrThrow(link.Greet());
  if (!hello.has_contract_case()) ServeCalls(link, cache_bytes);
  ServeCase(link, hello.contract_case());
}

conformance::WorkerResult RunOnBoard(const conformance::Settings& settings,
                                     const std::string& device, const std::string& id,
                                     const std::function<void()>& still_working) {
  const std::unique_ptr<Command> command = OrThrow(Command::Start(settings.remote, kUsualPatience));
  const proto::CaseResult result =
      OrThrow(AwaitResult(*command, HelloWithCase(settings, device, id), still_working));
  command->Explain(core::Ok()).IgnoreError();  // It gets the time to end by itself.
  return {Checked<conformance::Outcome>(result.outcome(), conformance::kOutcomeNames),
          Checked<conformance::Route>(result.route(), conformance::kRouteNames), result.message(),
          Checked<conformance::Refusal>(result.refusal(), conformance::kRefusalNames)};
}

}  // namespace tenon::remote
