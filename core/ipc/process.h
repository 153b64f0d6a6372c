// A child process, as its parent sees it: starting it, ending it, and learning how it died.
#ifndef TENON_CORE_IPC_PROCESS_H_
#define TENON_CORE_IPC_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/system/file.h"

namespace tenon::core {

// For one thread at a time. In a forked child of its parent it counts as ended, and is left alone.
class Process {
 public:
  Process() = default;
  // Takes charge of a child that was forked.
  explicit Process(pid_t id) : id_(id) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { End(); }

  // A terminal's Ctrl-C does not reach a process that leads a group, and what it starts ends with
  // it.
  enum class Group { kOwn, kParents };
  // One of the parent's files, and the number that it has in the child.
  struct Inherited {
    const Descriptor& file;
    int number;
  };

  // Runs the program `arguments[0]`, with no signal blocked or ignored.
  Status Start(const std::vector<std::string>& arguments, std::initializer_list<Inherited> files,
               Group group);

  pid_t id() const { return id_; }
  bool IsRunning() const;
  // Kills it, unless it ends within `patience`, and says how it ended: "crashed (Aborted)".
  std::string End(std::chrono::milliseconds patience = {});

  static constexpr std::string_view kEndedWell = "exited with status 0";
  static constexpr std::string_view kKilled = "was killed";
  // The application reaps all of its children itself.
  static constexpr std::string_view kEndedUnseen = "ended";

 private:
  bool AwaitEnd(std::chrono::milliseconds patience) const;

  pid_t id_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_IPC_PROCESS_H_
