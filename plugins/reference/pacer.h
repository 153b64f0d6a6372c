// Lets a kernel be cancelled whose work can far exceed the size of its tensors.
#ifndef TENON_PLUGINS_REFERENCE_PACER_H_
#define TENON_PLUGINS_REFERENCE_PACER_H_

#include <algorithm>
#include <cstdint>

#include "plugins/reference/temporaries.h"
#include "tenon/sdk/context.hpp"

namespace tenon::reference {

// A step is about one turn of an innermost loop. Both functions throw if the run should end.
class Pacer {
 public:
  explicit Pacer(const sdk::Context& context) : context_(context) {}

  void Count(int64_t steps) {
    steps_ += steps;
    if (steps_ < kStepsBetweenLooks) return;
    steps_ = 0;
    context_.Progress(nullptr, 0);
  }

  // A task may not ask the host, so the loop is run in batches.
  template <typename Task>
  void ParallelFor(int64_t count, int64_t steps_each, const Task& task) {
    const Ledger uncharged(nullptr);
    const int64_t batch =
        int64_t{context_.threads()} * (1 + 16 * kStepsBetweenLooks / (steps_each + 1));
    for (int64_t first = 0; first < count; first += batch) {
      const int64_t size = std::min(batch, count - first);
      context_.ParallelFor(size,
                           [&](int64_t index, uint32_t worker) { task(first + index, worker); });
      Count(size * steps_each);
    }
  }

 private:
  static constexpr int64_t kStepsBetweenLooks = 1 << 18;

  sdk::Context context_;
  int64_t steps_ = 0;
};

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_PACER_H_
