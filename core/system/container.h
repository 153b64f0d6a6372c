// What the process's control groups allow it: a container's limits, or a service's.
#ifndef TENON_CORE_SYSTEM_CONTAINER_H_
#define TENON_CORE_SYSTEM_CONTAINER_H_

#include <cmath>
#include <string>

namespace tenon::core {

// Infinite where there is no limit.
struct ContainerLimits {
  double processors = HUGE_VAL;
  double memory_bytes = HUGE_VAL;
};

// The tightest of its own groups' and their ancestors', in either version of cgroups. `root` stands
// before /proc and /sys.
ContainerLimits ReadContainerLimits(const std::string& root = "");

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_CONTAINER_H_
