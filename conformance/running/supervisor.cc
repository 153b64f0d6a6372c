#include "conformance/running/supervisor.h"

#include <unistd.h>

#include <cfenv>
#include <clocale>

namespace tenon::conformance {
namespace {

// What an application would not expect a plugin to change.
std::vector<std::pair<const char*, std::string>> ProcessState() {
  volatile float tiny = 0x1p-126F;
  tiny = tiny / 4;
  std::array<char, 4096> folder{};
  return {
      {"the rounding mode", std::to_string(std::fegetround())},
      {"the handling of subnormal numbers", tiny * 4 == 0 ? "flushed" : "kept"},
      {"the locale", std::setlocale(LC_ALL, nullptr)},
      {"the current folder", getcwd(folder.data(), folder.size()) != nullptr ? folder.data() : ""}};
}

Message Prefixed(Message head, const Message& rest) {
  head.insert(head.end(), rest.begin(), rest.end());
  return head;
}

// A request is {"case", index}, {"retry", "", trial...} or {"save", folder, trial...}.
Route Perform(const WorkerContext& context, Session& session, const Message& request) {
  if (request[0] == "case") return context.cases.at(std::stoull(request[1])).run(session);
  const Trial trial = Decode({request.begin() + 2, request.end()});
  if (request[0] == "retry") return RunTrial(session, trial).route;
  SaveTrial(session, trial, request[1]);
  return Route::kNone;
}

// A board that has crashed may be starting again, so it gets half of a case's time.
std::optional<std::string> WhyUnreachable(Session& session) {
  const double end = Now() + static_cast<double>(session.settings().timeout_seconds) / 2;
  while (!session.settings().remote.empty()) {
    try {
      session.runtime();
      break;
    } catch (const Error& error) {
      if (Now() > end) return error.what();
      sleep(1);
    }
  }
  return std::nullopt;
}

// Replies are {"trial", trial...} and, once for each request, {"done", "retired" or "unreachable",
// outcome, route, message, refusal}. Only a worker that is done takes more requests. A trial that
// is empty is only a sign of life.
void Serve(const WorkerContext& context, const Channel& channel) {
  const auto state = ProcessState();
  Session session(context.settings, context.device, context.cache);
  session.announce = [&](const Message& trial) { channel.Send(Prefixed({"trial"}, trial)); };
  while (const std::optional<Message> request = channel.Receive()) {
    if (const std::optional<std::string> why = WhyUnreachable(session)) {
      channel.Send(
          {"unreachable", std::to_string(static_cast<int>(Outcome::kFailed)), "0", *why, "0"});
      continue;
    }
    WorkerResult answer;
    bool retired = false;
    try {
      answer.route = Perform(context, session, *request);
    } catch (const CaseEnded& ended) {
      answer = {ended.outcome(), ended.route(), ended.what()};
    } catch (const UnclaimedError& error) {
      answer = {Outcome::kUnsupported, Route::kNone, error.what(), Refusal::kUnclaimed};
    } catch (const Error& error) {
      answer = {error.code() == TN_UNSUPPORTED ? Outcome::kUnsupported : Outcome::kFailed,
                Route::kNone, error.what()};
      retired = error.code() == TN_DEVICE_LOST;
      if (retired && !context.settings.remote.empty()) answer.outcome = Outcome::kCrashed;
    }
    if (answer.outcome == Outcome::kUnsupported && answer.refusal == Refusal::kNone) {
      answer.refusal = Refusal::kDeclined;
    }
    const auto after = ProcessState();
    for (size_t i = 0; i < state.size(); ++i) {
      if (after[i] == state[i]) continue;
      answer = {Outcome::kFailed, Route::kNone,
                std::string("the plugin changed ") + state[i].first + " of the process"};
      retired = true;
    }
    channel.Send({retired ? "retired" : "done", std::to_string(static_cast<int>(answer.outcome)),
                  std::to_string(static_cast<int>(answer.route)), answer.message,
                  std::to_string(static_cast<int>(answer.refusal))});
  }
}

}  // namespace

void Supervisor::Start(const Message& request, const Case* test) {
  case_ = test;
  if (test != nullptr && test->needs_new_process) worker_.reset();
  if (worker_ == nullptr) {
    worker_ = std::make_unique<Worker>([&](const Channel& channel) { Serve(context_, channel); });
  }
  worker_->ClearOutput();
  worker_->channel().Send(request);
  busy_ = true;
  trial_.clear();
  started_ = Now();
  deadline_ = started_ + static_cast<double>(context_.settings.timeout_seconds);
}

void Supervisor::StartCase(size_t index) {
  Start({"case", std::to_string(index)}, &context_.cases[index]);
}

std::optional<WorkerResult> Supervisor::Advance(bool late) {
  const std::optional<Message> reply = late ? std::nullopt : worker_->channel().Receive();
  if (reply && !reply->empty() && reply->front() == "trial") {
    trial_.assign(reply->begin() + 1, reply->end());
    deadline_ = Now() + static_cast<double>(context_.settings.timeout_seconds);
    return {};
  }
  WorkerResult answer{.trial = trial_, .hung = late, .seconds = Now() - started_};
  busy_ = false;
  if (reply && reply->size() == 5) {
    answer.outcome = static_cast<Outcome>(std::stoi((*reply)[1]));
    answer.route = static_cast<Route>(std::stoi((*reply)[2]));
    answer.message = (*reply)[3];
    answer.refusal = static_cast<Refusal>(std::stoi((*reply)[4]));
    answer.unreachable = reply->front() == "unreachable";
    if (reply->front() != "done" || (case_ != nullptr && case_->needs_new_process)) worker_.reset();
    return answer;
  }
  answer.message = worker_->EndAndExplain(late ? context_.settings.timeout_seconds : 0);
  worker_.reset();
  if (answer.message.empty() && case_ != nullptr && case_->exits) return answer;
  if (answer.message.empty()) answer.message = "crashed: the plugin made the process exit";
  answer.outcome = Outcome::kCrashed;
  return answer;
}

WorkerResult Supervisor::Await() {
  while (true) {
    if (auto answer = Advance(!Worker::AwaitAny({worker_.get()}, deadline_))) return *answer;
  }
}

WorkerResult Supervisor::Retry(const Trial& trial) {
  Start(Prefixed({"retry", ""}, Encode(trial)), nullptr);
  return Await();
}

WorkerResult Supervisor::Save(const Trial& trial, const std::string& folder) {
  Start(Prefixed({"save", folder}, Encode(trial)), nullptr);
  return Await();
}

}  // namespace tenon::conformance
