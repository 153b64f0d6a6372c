// Compiles and runs in this process. It joins the compiler, the executor and the reports behind the
// interface that the C API and a worker process use, and is the top of core/runtime.
#ifndef TENON_CORE_RUNTIME_LOCAL_LOCAL_ENGINE_H_
#define TENON_CORE_RUNTIME_LOCAL_LOCAL_ENGINE_H_

#include "core/runtime/interface/program.h"

namespace tenon::core {

Engine& LocalEngine();

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_LOCAL_LOCAL_ENGINE_H_
