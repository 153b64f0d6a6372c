// Vectors whose memory counts against the program's budget while a kernel runs.
#ifndef TENON_PLUGINS_REFERENCE_TEMPORARIES_H_
#define TENON_PLUGINS_REFERENCE_TEMPORARIES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "tenon/sdk/context.hpp"

namespace tenon::reference {

// While it lives, it charges `context` for the most that this thread's Vectors hold at once. With a
// null context it charges nothing.
class Ledger {
 public:
  explicit Ledger(const sdk::Context* context);
  ~Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  // Throws if the budget has no room.
  static void Take(uint64_t bytes);
  static void Give(uint64_t bytes);

 private:
  const sdk::Context* context_;
  Ledger* outer_;
  uint64_t held_ = 0;
  uint64_t allowed_ = uint64_t{64} << 10;  // Shapes and small operands are not worth a call.
};

template <typename T>
struct ChargingAllocator {
  using value_type = T;

  ChargingAllocator() = default;
  template <typename Other>
  explicit ChargingAllocator(const ChargingAllocator<Other>& /*other*/) {}
  bool operator==(const ChargingAllocator&) const = default;

  T* allocate(size_t count) {
    Ledger::Take(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    std::allocator<T>().deallocate(memory, count);
    Ledger::Give(count * sizeof(T));
  }
};

template <typename T>
using Vector = std::vector<T, ChargingAllocator<T>>;

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_TEMPORARIES_H_
