#include "plugins/cpu/compute/machine.h"

#include <unistd.h>

namespace tenon::cpu {
namespace {

size_t L2Bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const auto bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) {
    return std::clamp(static_cast<size_t>(bytes), size_t{256} << 10U, size_t{2} << 20U);
  }
#endif
  return size_t{512} << 10U;
}

}  // namespace

Machine::Machine(const Isa& chosen)
    : isa(chosen),
      tiles(SelectTileRoutines(chosen.target)),
      rows(SelectRowRoutines(chosen.target)),
      pixels(SelectPixelRoutines(chosen.target)),
      bytes(SelectByteRoutines(chosen.target)),
      cache(SelectCacheRoutines(chosen.target)),
      blocks(SelectBlockRoutines(chosen)),
      integer_winograd(SelectIntegerWinogradRoutines(chosen.target)),
      l2_bytes(L2Bytes()) {}

}  // namespace tenon::cpu
