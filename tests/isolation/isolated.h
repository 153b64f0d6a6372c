// A runtime whose plugins are isolated, and what it logs.
#ifndef TENON_TESTS_ISOLATION_ISOLATED_H_
#define TENON_TESTS_ISOLATION_ISOLATED_H_

#include <sys/types.h>

#include <mutex>
#include <optional>

#include "tests/runtime/harness.h"

namespace tenon::testing {

// It must outlive what is made from it. Any warning fails the test, and so does a sanitizer's
// finding in the worker, which gives that a bad exit status.
class Isolated {
 public:
  explicit Isolated(const std::vector<std::string>& plugins = {}, int timeout_ms = 120'000);
  Isolated(const Isolated&) = delete;
  Isolated& operator=(const Isolated&) = delete;
  ~Isolated();

  const Runtime& runtime() const { return *runtime_; }
  Program Compile(const std::string& text, const Options& options = {}) const;

  // The last that was started.
  pid_t worker();
  // How many messages since the last call have this in them.
  int Heard(const std::string& text);

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
  pid_t worker_ = 0;
  std::optional<Runtime> runtime_;
};

// The letter that `ps` shows, or 0 if there is no such process.
char StateOf(pid_t process);
// False if it has not come true after a minute.
bool Eventually(const std::function<bool()>& condition);
// The lines of its /proc/PID/maps that have this in them.
int Mappings(pid_t process, const std::string& text = "");

}  // namespace tenon::testing

#endif  // TENON_TESTS_ISOLATION_ISOLATED_H_
