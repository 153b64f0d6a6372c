// A forked child has the parent's memory but only one of its threads.
#ifndef TENON_CORE_BASE_FORK_H_
#define TENON_CORE_BASE_FORK_H_

#include <cstdint>

namespace tenon::core {

// How many forks lie between the process that loaded the library and this one. What was noted at
// another depth was done by an ancestor.
uint32_t ForkDepth();

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_FORK_H_
