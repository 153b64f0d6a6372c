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

// Long runs are cut into pieces of this many elements, for threads to share and caches to hold.
inline constexpr size_t kPiece = 4096;

constexpr ptrdiff_t Signed(size_t value) { return static_cast<ptrdiff_t>(value); }

constexpr Offsets Advance(const Offsets& from, const Offsets& step, size_t times) {
  return {from.y + step.y * Signed(times), from.a + step.a * Signed(times),
          from.b + step.b * Signed(times)};
}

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

// Calls `visit(offsets, count)` for runs of `along` that cover it in each iteration of `nest`.
template <typename Visit>
void ForRuns(const Workers& workers, const LoopNest& nest, const Loop& along, size_t piece,
             size_t cost, const Visit& visit) {
  const size_t pieces = DivideUp(along.count, piece);
  cost *= std::min(along.count, piece);
  workers.Split(nest.iterations() * pieces, cost, [&](size_t at, size_t end, size_t) {
    if (pieces == 1) {
      nest.ForEach(at, end, [&](const Offsets& offsets) { visit(offsets, along.count); });
      return;
    }
    for (; at < end; ++at) {
      const size_t first = at % pieces * piece;
      visit(Advance(nest.At(at / pieces), along.step, first), std::min(piece, along.count - first));
    }
  });
}

// Loops as runs, in which the result's elements are consecutive, and each source's are too or else
// are one element that is repeated.
class Runs {
 public:
  explicit Runs(std::vector<Loop> loops);

  Repeated repeated() const { return repeated_; }
  size_t length() const { return along_.count; }
  bool is_single() const { return nest_.loops().empty() && along_.count <= kPiece; }

  // Calls `visit(offsets, count)` for each.
  template <typename Visit>
  void ForEach(const Workers& workers, const Visit& visit) const {
    ForRuns(workers, nest_, along_, kPiece, 1, visit);
  }

 private:
  LoopNest nest_;
  Loop along_;
  Repeated repeated_ = Repeated::kNeither;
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

// y = activation(a op b). The result is dense in some order of the loops.
class Broadcast {
 public:
  Broadcast(const Machine& machine, Binary op, std::vector<Loop> loops, Activation activation = {});

  // If the whole is one short call of a routine: that routine and its count. Otherwise null.
  BinaryFunction direct() const;
  size_t run() const { return runs_.length(); }
  void Run(const Workers& workers, const float* a, const float* b, float* y) const;

 private:
  Runs runs_;
  BinaryFunction function_ = nullptr;
  Activation activation_;
  UnaryFunction activate_ = nullptr;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_STRIDED_H_
