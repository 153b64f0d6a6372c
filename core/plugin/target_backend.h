// Stands in for a chip that a plugin compiles for, and that is not there.
#ifndef TENON_CORE_PLUGIN_TARGET_BACKEND_H_
#define TENON_CORE_PLUGIN_TARGET_BACKEND_H_

#include "core/plugin/tables.h"

namespace tenon::core {

// The plugin's tables, but with memory, queues and launches that do nothing and give zeros. A run
// on it prepares every kernel as a run on the chip would, and nobody sees its results.
Backend BackendForTarget(const Backend& real);

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_TARGET_BACKEND_H_
