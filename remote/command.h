// The user's command that reaches a board, such as "ssh board tenon serve", while it runs.
#ifndef TENON_REMOTE_COMMAND_H_
#define TENON_REMOTE_COMMAND_H_

#include <chrono>
#include <memory>
#include <string>

#include "core/ipc/process.h"
#include "remote/link.h"

namespace tenon::remote {

class Command {
 public:
  // Runs it with /bin/sh, in this process's group. What it writes to standard error is passed on.
  static StatusOr<std::unique_ptr<Command>> Start(const std::string& command,
                                                  std::chrono::milliseconds patience);

  Link& link() { return *link_; }
  // Link::Greet, with advice and Explain if it fails.
  Status Connect(proto::Hello hello = {});
  // Ends the command, and adds to the link's failure how it ended and what it last printed.
  Status Explain(const Status& failure);

 private:
  struct Printed;

  core::Process process_;
  std::unique_ptr<Link> link_;
  std::shared_ptr<Printed> printed_;
};

}  // namespace tenon::remote

#endif  // TENON_REMOTE_COMMAND_H_
