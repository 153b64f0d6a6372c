// Supervises one worker process: sends it one case at a time, turns a crash or a hang into that
// case's result, and starts a new worker when the old one has died. suite.cc has one supervisor for
// each of --jobs.
#ifndef TENON_CONFORMANCE_RUNNING_SUPERVISOR_H_
#define TENON_CONFORMANCE_RUNNING_SUPERVISOR_H_

#include <memory>
#include <optional>
#include <string>

#include "conformance/cases/cases.h"
#include "conformance/running/trial.h"
#include "conformance/running/worker.h"

namespace tenon::conformance {

// What a worker needs to run cases. It inherits this when it is forked.
struct WorkerContext {
  const Settings& settings;
  const Device& device;
  const Cases& cases;
  std::string cache;
};

// How a request to a worker ended.
struct WorkerResult {
  Outcome outcome = Outcome::kPassed;
  Route route = Route::kNone;
  std::string message;
  Refusal refusal = Refusal::kNone;
  Message trial;  // The last that the case began, if any.
  bool hung = false;
  double seconds = 0;
  bool unreachable = false;  // The board was.
};

class Supervisor {
 public:
  explicit Supervisor(const WorkerContext& context) : context_(context) {}

  void StartCase(size_t index);
  // Null unless it is at work.
  const Worker* busy_worker() const { return busy_ ? worker_.get() : nullptr; }
  double deadline() const { return deadline_; }
  // To be called when the worker has a message or has died or, with `late`, is past its deadline.
  // Gives the answer if the work is over.
  std::optional<WorkerResult> Advance(bool late);
  // Advances until the work is over.
  WorkerResult Await();

  // Run a trial again, and save it as a reproducer. Both wait for the result.
  WorkerResult Retry(const Trial& trial);
  WorkerResult Save(const Trial& trial, const std::string& folder);

 private:
  void Start(const Message& request, const Case* test);

  const WorkerContext& context_;
  std::unique_ptr<Worker> worker_;
  bool busy_ = false;
  const Case* case_ = nullptr;
  double started_ = 0;
  double deadline_ = 0;
  Message trial_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_SUPERVISOR_H_
