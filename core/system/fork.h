// Tells whether this process is a forked child, which has its parent's memory but only one of its
// threads. Locks, thread pools, workers and calls into plugins depend on that.
#ifndef TENON_CORE_SYSTEM_FORK_H_
#define TENON_CORE_SYSTEM_FORK_H_

#include <cstdint>

namespace tenon::core {

// How many forks lie between the process that loaded the library and this one. What was noted at
// another depth was done by an ancestor.
uint32_t ForkDepth();

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_FORK_H_
