// Runs an element-wise node, or a chain of them, in one pass over memory.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <vector>

#include "plugins/cpu/kernels/elementwise/program.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

constexpr size_t kBlock = 1024;
constexpr size_t kMostElementBytes = 8;

// How an input's elements follow one another, in the order in which the outputs' lie in memory.
class Source {
 public:
  Source(const sdk::Value& x, const sdk::Value& y) : bytes_(ElementBytes(x)) {
    nest_ = LoopNest(LoopsOver(y.dims(), StepsOf(y), BroadcastSteps(x, y.dims().size())));
    if (!nest_.loops().empty()) along_ = nest_.Remove(nest_.loops().size() - 1);
    is_repeated_ = x.count() == 1;
    is_in_order_ = !is_repeated_ && nest_.loops().empty() && along_.step.a == 1;
    copy_ = WithSize(x.dtype(), []<typename T>(T) { return &Source::Copy<T>; });
  }

  size_t bytes() const { return bytes_; }
  bool is_repeated() const { return is_repeated_; }
  bool is_in_order() const { return is_in_order_; }

  // Copies the elements that `count` outputs read, from output `first` on.
  void Gather(const void* x, size_t first, size_t count, void* to) const {
    (this->*copy_)(x, first, count, to);
  }

 private:
  template <typename T>
  void Copy(const void* x, size_t first, size_t count, void* to) const {
    T* y = static_cast<T*>(to);
    const ptrdiff_t step = along_.step.a;
    size_t skipped = first % along_.count;
    nest_.ForEach(first / along_.count, DivideUp(first + count, along_.count),
                  [&](const Offsets& at) {
                    const T* from = static_cast<const T*>(x) + at.a + Signed(skipped) * step;
                    const size_t length = std::min(count, along_.count - std::exchange(skipped, 0));
                    if (step == 0) {
                      Fill(y, length, *from);
                    } else if (step == 1) {
                      std::copy_n(from, length, y);
                    } else {
                      for (size_t i = 0; i < length; ++i) y[i] = from[Signed(i) * step];
                    }
                    y += length;
                    count -= length;
                  });
  }

  size_t bytes_;
  LoopNest nest_;
  Loop along_;
  bool is_repeated_ = false;
  bool is_in_order_ = false;
  void (Source::*copy_)(const void*, size_t, size_t, void*) const = nullptr;
};

class ChainKernel {
 public:
  struct Plan {
    size_t count = 0;
    size_t block = 0;
    std::vector<std::optional<Source>> sources;  // By input.
    std::vector<size_t> output_bytes;            // Of an element.
    std::vector<BinaryFunction> binaries;        // By instruction.
    // A thread's scratch holds a pointer for each slot, and then a block for each.
    size_t pointer_bytes = 0;
    size_t block_bytes = 0;
    size_t own_bytes = 0;
  };

  static void Accept(const sdk::Node& node) {
    if (!IsElementwise(node)) sdk::Decline("its dtypes are not tuned for");
  }

  explicit ChainKernel(sdk::Creating& creating) : program_(MachineOf(creating), creating.node()) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    StateOutputBytes(preparing);
    const sdk::Node node = preparing.node();
    const sdk::Value y = preparing.output();
    Plan plan{.count = Size(y.count()), .block = std::min(kBlock, Size(y.count()))};
    for (const sdk::Value& output : node.outputs()) {
      if (!std::ranges::equal(output.dims(), y.dims())) sdk::Decline("its results differ in shape");
      plan.output_bytes.push_back(ElementBytes(output));
    }
    for (const sdk::Value& x : node.inputs())
      plan.sources.push_back(x ? std::optional(Source(x, y)) : std::nullopt);
    const auto is_repeated = [&](size_t slot) {
      return slot < plan.sources.size() && plan.sources[slot]->is_repeated();
    };
    for (const Instruction& instruction : program_.instructions) {
      const Repeated repeated = is_repeated(instruction.sources[1])   ? Repeated::kSecond
                                : is_repeated(instruction.sources[0]) ? Repeated::kFirst
                                                                      : Repeated::kNeither;
      plan.binaries.push_back(instruction.binary
                                  ? MachineOf(preparing).binary(*instruction.binary, repeated)
                                  : nullptr);
    }
    plan.pointer_bytes = RoundUp(program_.slots * sizeof(void*), 64);
    // An odd number of cache lines, so that the blocks fall in different sets of the cache.
    plan.block_bytes = (DivideUp(plan.block * kMostElementBytes, 64) | 1U) * 64;
    plan.own_bytes = plan.pointer_bytes + program_.slots * plan.block_bytes;
    preparing.SetScratch(preparing.threads() * plan.own_bytes);
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    std::atomic<bool> divided_by_zero = false;
    const size_t cost = plan.block * DivideUp(program_.instructions.size(), 2);
    WorkersOf(call).Split(
        DivideUp(plan.count, plan.block), cost, [&](size_t begin, size_t end, size_t part) {
          std::byte* own = call.scratch().data<std::byte>() + part * plan.own_bytes;
          if (!RunBlocks(call, plan, begin, end, own)) divided_by_zero = true;
        });
    if (divided_by_zero) sdk::Invalid("integer division by zero");
  }

 private:
  bool RunBlocks(const sdk::Call& call, const Plan& plan, size_t begin, size_t end,
                 std::byte* own) const {
    const Machine& machine = MachineOf(call);
    auto** const slots = reinterpret_cast<void**>(own);
    for (size_t i = 0; i < program_.slots; ++i)
      slots[i] = own + plan.pointer_bytes + i * plan.block_bytes;
    for (size_t block = begin; block < end; ++block) {
      const size_t first = block * plan.block;
      const size_t count = std::min(plan.block, plan.count - first);
      for (size_t i = 0; i < plan.sources.size(); ++i) {
        const std::optional<Source>& source = plan.sources[i];
        if (!source) continue;
        if (source->is_in_order()) {
          slots[i] = call.input(i).data<std::byte>() + first * source->bytes();
        } else if (block == begin || !source->is_repeated()) {
          source->Gather(call.input(i).data(), first, count, slots[i]);
        }
      }
      for (size_t i = 0; i < plan.output_bytes.size(); ++i)
        slots[plan.sources.size() + i] =
            call.output(i).data<std::byte>() + first * plan.output_bytes[i];
      for (size_t i = 0; i < program_.instructions.size(); ++i) {
        const Instruction& instruction = program_.instructions[i];
        const void* a = slots[instruction.sources[0]];
        const void* b = slots[instruction.sources[1]];
        void* y = slots[instruction.target];
        if (instruction.function != nullptr) {
          if (!instruction.function(a, b, slots[instruction.sources[2]], y, count)) return false;
        } else if (instruction.binary) {
          plan.binaries[i](static_cast<const float*>(a), static_cast<const float*>(b),
                           static_cast<float*>(y), count);
        } else {
          machine.unary(instruction.activation.kind)(static_cast<const float*>(a),
                                                     static_cast<float*>(y), count, 1, 0,
                                                     instruction.activation);
        }
      }
    }
    return true;
  }

  ElementProgram program_;
};

}  // namespace

void AddChainKernels(sdk::Registry& registry) {
  for (const auto& [op, dtypes] : FunctionOps()) registry.Claim<ChainKernel>(op, dtypes);
  registry.Claim<ChainKernel>("Clip", kPlainNumbers);
  registry.Claim<ChainKernel>("Cast", kNumbers | DTypes(TN_BOOL));
  registry.PrivateOp<ChainKernel>(kChainOp);
}

}  // namespace tenon::cpu
