#include "conformance/station.h"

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
Route Perform(const Plan& plan, Session& session, const Message& request) {
  if (request[0] == "case") return plan.cases.at(std::stoull(request[1])).run(session);
  const Trial trial = Decode({request.begin() + 2, request.end()});
  if (request[0] == "retry") return RunTrial(session, trial).route;
  SaveTrial(session, trial, request[1]);
  return Route::kNone;
}

// Replies are {"trial", trial...} and, once for each request, {"done" or "spent", outcome, route,
// message}. A worker that is spent takes no more.
void Serve(const Plan& plan, const Channel& channel) {
  const auto state = ProcessState();
  Session session(plan.settings, plan.device, plan.cache);
  session.announce = [&](const Message& trial) { channel.Send(Prefixed({"trial"}, trial)); };
  while (const std::optional<Message> request = channel.Receive()) {
    Answer answer;
    bool spent = false;
    try {
      answer.route = Perform(plan, session, *request);
    } catch (const Stop& stop) {
      answer = {stop.outcome(), Route::kNone, stop.what()};
    } catch (const Error& error) {
      answer = {error.code() == TN_UNSUPPORTED ? Outcome::kUnsupported : Outcome::kFailed,
                Route::kNone, error.what()};
      spent = error.code() == TN_DEVICE_LOST;
    }
    const auto after = ProcessState();
    for (size_t i = 0; i < state.size(); ++i) {
      if (after[i] == state[i]) continue;
      answer = {Outcome::kFailed, Route::kNone,
                std::string("the plugin changed ") + state[i].first + " of the process"};
      spent = true;
    }
    channel.Send({spent ? "spent" : "done", std::to_string(static_cast<int>(answer.outcome)),
                  std::to_string(static_cast<int>(answer.route)), answer.message});
  }
}

}  // namespace

void Station::Start(const Message& request, const Case* test) {
  case_ = test;
  if (test != nullptr && test->fresh) worker_.reset();
  if (worker_ == nullptr) {
    worker_ = std::make_unique<Worker>([&](const Channel& channel) { Serve(plan_, channel); });
  }
  worker_->ClearOutput();
  worker_->channel().Send(request);
  busy_ = true;
  trial_.clear();
  started_ = Now();
  deadline_ = started_ + static_cast<double>(plan_.settings.timeout_seconds);
}

void Station::StartCase(size_t index) {
  Start({"case", std::to_string(index)}, &plan_.cases[index]);
}

std::optional<Answer> Station::Advance(bool late) {
  const std::optional<Message> reply = late ? std::nullopt : worker_->channel().Receive();
  if (reply && reply->size() > 1 && reply->front() == "trial") {
    trial_.assign(reply->begin() + 1, reply->end());
    deadline_ = Now() + static_cast<double>(plan_.settings.timeout_seconds);
    return {};
  }
  Answer answer{.trial = trial_, .hung = late, .seconds = Now() - started_};
  busy_ = false;
  if (reply && reply->size() == 4) {
    answer.outcome = static_cast<Outcome>(std::stoi((*reply)[1]));
    answer.route = static_cast<Route>(std::stoi((*reply)[2]));
    answer.message = (*reply)[3];
    if (reply->front() == "spent" || (case_ != nullptr && case_->fresh)) worker_.reset();
    return answer;
  }
  answer.message = worker_->Obituary(late ? plan_.settings.timeout_seconds : 0);
  worker_.reset();
  if (answer.message.empty() && case_ != nullptr && case_->exits) return answer;
  if (answer.message.empty()) answer.message = "crashed: the plugin made the process exit";
  answer.outcome = Outcome::kCrashed;
  return answer;
}

Answer Station::Await() {
  while (true) {
    if (auto answer = Advance(!Worker::AwaitAny({worker_.get()}, deadline_))) return *answer;
  }
}

Answer Station::Retry(const Trial& trial) {
  Start(Prefixed({"retry", ""}, Encode(trial)), nullptr);
  return Await();
}

Answer Station::Save(const Trial& trial, const std::string& folder) {
  Start(Prefixed({"save", folder}, Encode(trial)), nullptr);
  return Await();
}

}  // namespace tenon::conformance
