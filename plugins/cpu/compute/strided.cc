#include "plugins/cpu/compute/strided.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace tenon::cpu {
namespace {

bool Continues(const Loop& outer, const Loop& inner) {
  const Offsets end = Advance({}, inner.step, inner.count);
  return outer.step.y == end.y && outer.step.a == end.a && outer.step.b == end.b;
}

template <size_t kBytes>
void CopyElements(const std::byte* a, std::byte* y, Loop outer, Loop inner) {
  constexpr auto kSize = static_cast<ptrdiff_t>(kBytes);
  const ptrdiff_t count = Signed(inner.count);
  for (ptrdiff_t i = 0; i < Signed(outer.count); ++i) {
    const std::byte* from = a + i * outer.step.a * kSize;
    std::byte* to = y + i * outer.step.y * kSize;
    // The commonest strided read, in a form that the compiler vectorises.
    if (kBytes == 4 && inner.step.y == 1 && inner.step.a == 2) {
      for (ptrdiff_t j = 0; j < count; ++j)
        std::memcpy(to + j * kSize, from + 2 * j * kSize, kBytes);
      continue;
    }
#pragma GCC unroll 4
    for (ptrdiff_t j = 0; j < count; ++j) {
      std::memcpy(to + j * inner.step.y * kSize, from + j * inner.step.a * kSize, kBytes);
    }
  }
}

}  // namespace

LoopNest::LoopNest(std::vector<Loop> loops) {
  std::erase_if(loops, [](const Loop& loop) { return loop.count == 1; });
  std::ranges::sort(loops, [](const Loop& a, const Loop& b) { return a.step.y > b.step.y; });
  for (const Loop& loop : loops) {
    if (!loops_.empty() && Continues(loops_.back(), loop)) {
      loops_.back() = {loops_.back().count * loop.count, loop.step};
    } else {
      loops_.push_back(loop);
    }
  }
}

size_t LoopNest::iterations() const {
  size_t product = 1;
  for (const Loop& loop : loops_) product *= loop.count;
  return product;
}

Loop LoopNest::Remove(size_t index) {
  const Loop loop = loops_[index];
  loops_.erase(loops_.begin() + Signed(index));
  return loop;
}

Offsets LoopNest::At(size_t iteration) const {
  Offsets at;
  for (size_t i = loops_.size(); i-- > 0 && iteration > 0; iteration /= loops_[i].count) {
    at = Advance(at, loops_[i].step, iteration % loops_[i].count);
  }
  return at;
}

StridedCopy::StridedCopy(std::vector<Loop> loops, size_t element_bytes, Offsets start)
    : nest_(std::move(loops)), element_bytes_(element_bytes), start_(start) {
  if (!nest_.loops().empty()) along_ = nest_.Remove(nest_.loops().size() - 1);
  for (size_t i = 0; i < nest_.loops().size() && along_.step.a != 1; ++i) {
    if (nest_.loops()[i].step.a == 1) {
      across_ = nest_.Remove(i);
      break;
    }
  }
}

void StridedCopy::CopyPlane(const Machine& machine, const std::byte* a, std::byte* y,
                            size_t count) const {
  if (across_.count == 1 && Unbroken()) {
    std::memcpy(y, a, count * element_bytes_);
    return;
  }
  if (element_bytes_ == sizeof(float) && along_.step.y == 1 && along_.step.a > 0) {
    constexpr size_t kSmallestSquare = 8;
    const auto* from = reinterpret_cast<const float*>(a);
    const auto stride = static_cast<size_t>(along_.step.a);
    auto* to = reinterpret_cast<float*>(y);
    if (std::min(count, across_.count) >= kSmallestSquare) {
      machine.rows.transpose(from, stride, count, across_.count, to,
                             static_cast<size_t>(across_.step.y));
      return;
    }
    if (count >= 2 && count <= 4 && across_.count >= kMaxLanes && across_.step.y == Signed(count)) {
      machine.rows.interleave(from, stride, count, across_.count, to);
      return;
    }
  }
  if (element_bytes_ <= 2 && along_.step.y == 1 && along_.step.a > 0 &&
      std::min(count, across_.count) * element_bytes_ >= 16) {
    if (const auto transpose = machine.rows.transpose_small[element_bytes_ - 1]) {
      transpose(a, static_cast<size_t>(along_.step.a), count, across_.count, y,
                static_cast<size_t>(across_.step.y));
      return;
    }
  }
  static constexpr std::array kCopies = {CopyElements<1>, CopyElements<2>, CopyElements<4>,
                                         CopyElements<8>, CopyElements<16>};
  Loop outer = across_;
  Loop inner{count, along_.step};
  if (outer.count > inner.count) std::swap(outer, inner);
  kCopies[static_cast<size_t>(std::countr_zero(element_bytes_))](a, y, outer, inner);
}

void StridedCopy::Run(const Machine& machine, const Workers& workers, const void* a,
                      void* y) const {
  if (along_.count == 0 || across_.count == 0 || nest_.iterations() == 0) return;
  const ptrdiff_t size = Signed(element_bytes_);
  const size_t piece = RoundUp(DivideUp(kPiece, across_.count), 4 * kMaxLanes);
  ForRuns(workers, nest_, along_, piece, across_.count, [&](const Offsets& at, size_t count) {
    CopyPlane(machine, static_cast<const std::byte*>(a) + (start_.a + at.a) * size,
              static_cast<std::byte*>(y) + (start_.y + at.y) * size, count);
  });
}

Runs::Runs(std::vector<Loop> loops) : nest_(std::move(loops)) {
  if (nest_.loops().empty()) return;
  const Offsets step = nest_.loops().back().step;
  if (step.y != 1 || step.a > 1 || step.b > 1 || step.a + step.b == 0) return;
  along_ = nest_.Remove(nest_.loops().size() - 1);
  if (step.a == 0) repeated_ = Repeated::kFirst;
  if (step.b == 0) repeated_ = Repeated::kSecond;
}

Broadcast::Broadcast(const Machine& machine, Binary op, std::vector<Loop> loops,
                     Activation activation)
    : runs_(std::move(loops)),
      function_(machine.binary(op, runs_.repeated())),
      activation_(activation) {
  if (activation.kind != Unary::kIdentity) activate_ = machine.unary(activation.kind);
}

BinaryFunction Broadcast::direct() const {
  return runs_.is_single() && activate_ == nullptr ? function_ : nullptr;
}

void Broadcast::Run(const Workers& workers, const float* a, const float* b, float* y) const {
  runs_.ForEach(workers, [&](const Offsets& at, size_t count) {
    function_(a + at.a, b + at.b, y + at.y, count);
    if (activate_ != nullptr) activate_(y + at.y, y + at.y, count, 1, 0, activation_);
  });
}

}  // namespace tenon::cpu
