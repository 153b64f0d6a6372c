// Copies and arithmetic between arrays that are walked with different steps.

#ifndef TENON_PLUGINS_CPU_COMPUTE_STRIDED_H_
#define TENON_PLUGINS_CPU_COMPUTE_STRIDED_H_

#include <array>
#include <cstddef>
#include <vector>

#include "plugins/cpu/compute/machine.h"

namespace tenon::cpu {

// Element offsets, or steps, in a result and in its one or two sources.
struct Offsets {
  ptrdiff_t y = 0;
  ptrdiff_t a = 0;
  ptrdiff_t b = 0;
};

struct Loop {
  size_t count = 1;
  Offsets step;
};

// Nested loops, put in the result's memory order and merged where they continue each other.
class LoopNest {
 public:
  LoopNest() = default;
  explicit LoopNest(std::vector<Loop> loops);

  // Outermost first. None has a count of 1.
  const std::vector<Loop>& loops() const { return loops_; }
  size_t iterations() const;
  // Takes a loop out of the nest.
  Loop Remove(size_t index);
  Offsets At(size_t iteration) const;

  // Calls `visit(offsets)` for the iterations from `begin` to `end`.
  template <typename Visit>
  void ForEach(size_t begin, size_t end, const Visit& visit) const {
    const Loop inner = loops_.empty() ? Loop{} : loops_.back();
    while (begin < end) {
      Offsets at = At(begin);
      const size_t stop = std::min(end, begin - begin % inner.count + inner.count);
      for (; begin < stop; ++begin) {
        visit(at);
        at = {at.y + inner.step.y, at.a + inner.step.a, at.b + inner.step.b};
      }
    }
  }

 private:
  std::vector<Loop> loops_;
};

// y = a, for elements of 1, 2, 4, 8 or 16 bytes. The arrays must not overlap.
class StridedCopy {
 public:
  // `start` holds the offsets of the first element.
  StridedCopy(std::vector<Loop> loops, size_t element_bytes, Offsets start = {});

  // Whether it copies one unbroken run.
  bool contiguous() const { return nest_.loops().empty() && across_.count == 1 && Unbroken(); }
  void Run(const Machine& machine, const Workers& workers, const void* a, void* y) const;

 private:
  bool Unbroken() const { return along_.count == 1 || (along_.step.y == 1 && along_.step.a == 1); }
  void CopyPlane(const Machine& machine, const std::byte* a, std::byte* y, size_t count) const;

  LoopNest nest_;
  Loop along_;   // The innermost loop.
  Loop across_;  // The loop that reads consecutive elements, if that is another.
  size_t element_bytes_;
  Offsets start_;
};

// y = a, where b is not zero.
class MaskedCopy {
 public:
  explicit MaskedCopy(std::vector<Loop> loops);
  void Run(const Workers& workers, const float* a, const uint8_t* b, float* y) const;

 private:
  LoopNest nest_;
  Loop along_;
};

// y = activation(a op b). The result is dense in some order of the loops.
class Broadcast {
 public:
  Broadcast(const Machine& machine, Binary op, std::vector<Loop> loops, Activation activation = {});

  // If the whole is one short call of a routine: that routine and its count. Otherwise null.
  BinaryFunction direct() const;
  size_t run() const { return along_.count; }
  void Run(const Workers& workers, const float* a, const float* b, float* y) const;

 private:
  LoopNest nest_;
  Loop along_;
  BinaryFunction function_ = nullptr;
  Activation activation_;
  UnaryFunction activate_ = nullptr;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_STRIDED_H_
