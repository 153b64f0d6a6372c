// Lets long work run without the interpreter's lock, and end at Ctrl-C.
#ifndef TENON_PYTHON_BINDINGS_INTERRUPTS_H_
#define TENON_PYTHON_BINDINGS_INTERRUPTS_H_

#include "tenon/device.hpp"

namespace tenon::python {

// Each call needs the interpreter's lock, and gives it up meanwhile. On the main thread SIGINT
// cancels the work, and what Python's handler raises is thrown. If it raises nothing, a compile or
// a run starts over, which is safe because neither has effects.
class InterruptibleRunner final : public internal::Runner {
 public:
  Program Compile(const Graph& graph, Options& options) override;
  void Run(Executor& executor) override;
  // For a run that will be over before anyone could miss Ctrl-C. Listening for that takes system
  // calls, which cost more than such a run.
  static void RunBriefly(Executor& executor);
  // A run that was started cannot start over, so it stays cancelled.
  static void Wait(Executor& executor);
};

}  // namespace tenon::python

#endif  // TENON_PYTHON_BINDINGS_INTERRUPTS_H_
