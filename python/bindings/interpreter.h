// The only ways in which the bindings give up the interpreter's lock, and call Python.
#ifndef TENON_PYTHON_BINDINGS_INTERPRETER_H_
#define TENON_PYTHON_BINDINGS_INTERPRETER_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace tenon::python {

namespace nb = nanobind;

// An interpreter that is ending stops a daemon thread by unwinding its stack, which C++ frames
// without the lock do not survive. So the thread sleeps here instead, as in Python 3.14.
template <typename Action>
auto SleepIfStopped(const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

// Gives up the lock for as long as it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    SleepIfStopped([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

template <typename... Arguments>
nb::object CallPython(nb::handle callable, const Arguments&... arguments) {
  const nb::tuple all = nb::make_tuple(arguments...);
  PyObject* result =
      SleepIfStopped([&] { return PyObject_Call(callable.ptr(), all.ptr(), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <typename... Arguments>
nb::object CallInModule(const char* module, const char* function, const Arguments&... arguments) {
  return CallPython(nb::object(nb::module_::import_(module).attr(function)), arguments...);
}

}  // namespace tenon::python

#endif  // TENON_PYTHON_BINDINGS_INTERPRETER_H_
