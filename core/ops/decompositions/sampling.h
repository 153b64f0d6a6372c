// Sampling between pixels, for the decompositions that need it.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_SAMPLING_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_SAMPLING_H_

#include "core/ops/expansion.h"

namespace tenon::core {

// Gives `y` from `x` and `grid` as GridSample does, with its defaults where the node lacks its
// attributes. With `in_pixels` the grid holds indices, rather than numbers from -1 to 1.
void SampleImage(Expansion& e, bool in_pixels);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_SAMPLING_H_
