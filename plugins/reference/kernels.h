// The reference kernels, for the reference plugin and for plugins that borrow them.
#ifndef TENON_PLUGINS_REFERENCE_KERNELS_H_
#define TENON_PLUGINS_REFERENCE_KERNELS_H_

#include <cstdint>

namespace tenon::sdk {
class Registry;
}  // namespace tenon::sdk

namespace tenon::reference {

// Claims every op that needs a kernel, with these TN_CLAIM_ flags. The kernels are re-entrant, work
// in host memory and allocate their temporaries on the heap.
void AddKernels(sdk::Registry& registry, uint32_t claim_flags);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_KERNELS_H_
