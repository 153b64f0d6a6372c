// Fuses nodes, and keeps images channels-last from one convolution to the next.

#ifndef TENON_PLUGINS_CPU_REWRITE_REWRITE_H_
#define TENON_PLUGINS_CPU_REWRITE_REWRITE_H_

#include "tenon/sdk.hpp"

namespace tenon::cpu {

void Rewrite(sdk::Rewriter& rewriter);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_REWRITE_REWRITE_H_
