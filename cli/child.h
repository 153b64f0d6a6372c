// Runs work that may crash or hang in a process of its own.
#ifndef TENON_CLI_CHILD_H_
#define TENON_CLI_CHILD_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace tenon::cli {

class Child {
 public:
  struct Outcome {
    std::string text;     // What the work returned.
    std::string failure;  // If it never did, why: "crashed (Segmentation fault)".
  };

  // Forks, so the caller must have no other thread. What the work prints goes to standard error.
  Child(const std::function<std::string()>& work, int64_t timeout_seconds);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Kills the child if its time runs out. Call it once.
  Outcome Wait();

 private:
  int64_t timeout_seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int result_ = -1;  // A file in memory: unlike a pipe, it never fills up and blocks the child.
  pid_t process_ = -1;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_CHILD_H_
