// A child process, and the channel to it. The suite loads a plugin only in such workers, so that a
// crash or a hang does not end the run. supervisor.h decides what they do.
#ifndef TENON_CONFORMANCE_RUNNING_WORKER_H_
#define TENON_CONFORMANCE_RUNNING_WORKER_H_

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tenon::conformance {

using Message = std::vector<std::string>;

// One end of a connection between two processes.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  int descriptor() const { return descriptor_; }
  // If the other end is gone, the next Receive says so.
  void Send(const Message& message) const;
  // Nothing once the other end is gone.
  std::optional<Message> Receive() const;

 private:
  int descriptor_;
};

// Seconds on a clock that never goes back.
double Now();

// The child is a fork with no exec, so the parent must never have opened a driver itself. It dies
// with its parent, and what it prints is kept for EndAndExplain.
class Worker {
 public:
  explicit Worker(const std::function<void(const Channel&)>& body);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  const Channel& channel() const { return channel_; }
  // Forgets what it has printed so far.
  void ClearOutput() const;
  // For a worker whose channel has closed or, with `hung_for` seconds, one that does not answer.
  // Ends it, and says how it died and what it last printed. Empty if it exited with status 0.
  std::string EndAndExplain(int64_t hung_for = 0);

  // The place of one that has a message or has died. Nothing if the deadline comes first.
  static std::optional<size_t> AwaitAny(const std::vector<const Worker*>& workers, double deadline);

 private:
  int Reap();

  pid_t process_ = 0;
  Channel channel_{-1};
  int output_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_WORKER_H_
