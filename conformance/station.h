// Hands cases to a worker, one at a time, and replaces the worker when it dies.
#ifndef TENON_CONFORMANCE_STATION_H_
#define TENON_CONFORMANCE_STATION_H_

#include <memory>
#include <optional>
#include <string>

#include "conformance/cases.h"
#include "conformance/trial.h"
#include "conformance/worker.h"

namespace tenon::conformance {

// All that a worker inherits.
struct Plan {
  const Settings& settings;
  const Device& device;
  const Cases& cases;
  std::string cache;
};

struct Answer {
  Outcome outcome = Outcome::kPassed;
  Route route = Route::kNone;
  std::string message;
  Message trial;  // The last that the case began, if any.
  bool hung = false;
  double seconds = 0;
};

class Station {
 public:
  explicit Station(const Plan& plan) : plan_(plan) {}

  void StartCase(size_t index);
  // Null unless it is at work.
  const Worker* busy_worker() const { return busy_ ? worker_.get() : nullptr; }
  double deadline() const { return deadline_; }
  // To be called when the worker has a message or has died or, with `late`, is past its deadline.
  // Gives the answer if the work is over.
  std::optional<Answer> Advance(bool late);

  // These wait for the answer.
  Answer Retry(const Trial& trial);
  Answer Save(const Trial& trial, const std::string& folder);

 private:
  void Start(const Message& request, const Case* test);
  Answer Await();

  const Plan& plan_;
  std::unique_ptr<Worker> worker_;
  bool busy_ = false;
  const Case* case_ = nullptr;
  double started_ = 0;
  double deadline_ = 0;
  Message trial_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_STATION_H_
