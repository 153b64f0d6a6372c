#include "plugins/cpu/kernels/elementwise/program.h"

#include <algorithm>
#include <map>

#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/rewrite/patterns.h"

namespace tenon::cpu {
namespace {

constexpr DTypeSet kHalves = DTypes(TN_F16, TN_BF16);

DType MainDType(const sdk::Node& node) { return node.input(node.op() == "Where" ? 1 : 0).dtype(); }

// A cast of a 16-bit float goes by way of f32, unless that could round a number twice.
bool IsTunedCast(DType from, DType to) {
  const DTypeSet exact = to == TN_F16 ? kInts : DTypes(TN_U8, TN_I8, TN_U16, TN_I16);
  if (Contains(kHalves, to)) return Contains(exact | kHalves | DTypes(TN_F32, TN_BOOL), from);
  return Contains(kPlainNumbersAndBool | kHalves, from) && Contains(kPlainNumbersAndBool, to);
}

class Compiler {
 public:
  Compiler(const Machine& machine, const sdk::Node& whole, ElementProgram& program)
      : machine_(machine),
        program_(program),
        first_temporary_(whole.num_inputs() + whole.num_outputs()) {
    for (size_t i = 0; i < whole.num_inputs(); ++i) slots_.emplace(whole.input(i).raw(), i);
    for (size_t i = 0; i < whole.num_outputs(); ++i)
      slots_.emplace(whole.output(i).raw(), whole.num_inputs() + i);
    program_.slots = first_temporary_;
  }

  void Compile(const std::vector<sdk::Node>& nodes) {
    std::map<const tn_node*, ActivationPattern> patterns;  // By each of their nodes.
    for (const sdk::Node& node : nodes) {
      if (const std::optional<ActivationPattern> pattern = FindGatedActivation(node)) {
        if (std::ranges::any_of(pattern->nodes,
                                [&](auto& it) { return patterns.contains(it.raw()); }))
          continue;
        for (const sdk::Node& member : pattern->nodes) patterns[member.raw()] = *pattern;
      }
    }
    for (const sdk::Node& node : nodes) {
      const auto found = patterns.find(node.raw());
      if (found == patterns.end()) {
        Add(node);
      } else if (const ActivationPattern& pattern = found->second; node.output() == pattern.y) {
        Emit({.activation = pattern.activation}, {SlotOf(pattern.x)}, SlotOf(pattern.y));
      }
    }
    ShareTemporaries();
  }

 private:
  size_t SlotOf(const sdk::Value& value) {
    const auto [entry, is_new] = slots_.try_emplace(value.raw(), program_.slots);
    if (is_new) ++program_.slots;
    return entry->second;
  }

  // Operands that are left out repeat the first.
  size_t Emit(Instruction instruction, std::initializer_list<size_t> sources, size_t target) {
    instruction.sources.fill(*sources.begin());
    std::ranges::copy(sources, instruction.sources.begin());
    instruction.target = target;
    program_.instructions.push_back(instruction);
    return target;
  }

  static Instruction Combining(std::string_view op, const sdk::Node& node) {
    const std::optional<Binary> binary = BinaryOf(op);
    if (binary && MainDType(node) == TN_F32) return {.binary = binary};
    return {.function = FindFunction(op, MainDType(node), node.attributes())};
  }

  void AddCast(size_t x, DType from, DType to, size_t y) {
    if (FindCast(machine_, from, to) == nullptr) {
      x = Emit({.function = FindCast(machine_, from, TN_F32)}, {x}, program_.slots++);
      from = TN_F32;
    }
    Emit({.function = FindCast(machine_, from, to)}, {x}, y);
  }

  void Add(const sdk::Node& node) {
    const std::string_view op = node.op();
    const size_t x = SlotOf(node.input(0));
    const size_t y = SlotOf(node.output());
    if (const std::optional<Activation> activation = ActivationOf(node)) {
      Emit({.activation = *activation}, {x}, y);
    } else if (op == "Cast") {
      AddCast(x, node.input(0).dtype(), node.output().dtype(), y);
    } else if (op == "Pow" && node.input(1).dtype() != MainDType(node)) {
      const std::array<size_t, 3> wide = {program_.slots++, program_.slots++, program_.slots++};
      for (size_t i = 0; i < 2; ++i)
        AddCast(SlotOf(node.input(i)), node.input(i).dtype(), TN_F64, wide[i]);
      Emit({.function = FindFunction(op, TN_F64)}, {wide[0], wide[1]}, wide[2]);
      AddCast(wide[2], TN_F64, MainDType(node), y);
    } else if (op == "Where") {
      Emit(Combining(op, node), {x, SlotOf(node.input(1)), SlotOf(node.input(2))}, y);
    } else if (op == "Clip") {
      const auto bound = [&](size_t i, size_t otherwise) {
        return node.input(i) ? SlotOf(node.input(i)) : otherwise;
      };
      const size_t raised = Emit(Combining("Max", node), {x, bound(1, x)}, program_.slots++);
      Emit(Combining("Min", node), {raised, bound(2, raised)}, y);
    } else if (node.num_inputs() == 1) {
      // The sum of one tensor is itself, as its maximum is.
      Emit(Combining(op == "Sum" ? "Max" : op, node), {x}, y);
    } else {
      const Instruction instruction = Combining(op, node);
      for (size_t i = 1, so_far = x; i < node.num_inputs(); ++i) {
        so_far = Emit(instruction, {so_far, SlotOf(node.input(i))},
                      i + 1 == node.num_inputs() ? y : program_.slots++);
      }
    }
  }

  // Numbers the temporaries again, so that a later one takes the place of one that is done with.
  void ShareTemporaries() {
    std::vector<size_t> last_use(program_.slots);
    for (size_t i = 0; i < program_.instructions.size(); ++i) {
      for (const size_t source : program_.instructions[i].sources) last_use[source] = i;
    }
    std::vector<size_t> places(program_.slots);
    std::vector<size_t> unused;
    program_.slots = first_temporary_;
    for (size_t i = 0; i < program_.instructions.size(); ++i) {
      Instruction& instruction = program_.instructions[i];
      if (instruction.target >= first_temporary_) {
        if (unused.empty()) unused.push_back(program_.slots++);
        instruction.target = places[instruction.target] = unused.back();
        unused.pop_back();
      }
      for (size_t& source : instruction.sources) {
        if (source < first_temporary_) continue;
        if (last_use[source] == i) {
          unused.push_back(places[source]);
          last_use[source] = SIZE_MAX;
        }
        source = places[source];
      }
    }
  }

  const Machine& machine_;
  ElementProgram& program_;
  size_t first_temporary_;
  std::map<const tn_value*, size_t> slots_;
};

}  // namespace

ElementProgram::ElementProgram(const Machine& machine, const sdk::Node& node) {
  Compiler(machine, node, *this)
      .Compile(node.raw()->body != nullptr ? node.body().nodes() : std::vector{node});
}

bool IsElementwise(const sdk::Node& node) {
  const std::string_view op = node.op();
  if (!node.input(0) || !node.output()) return false;
  if (ActivationOf(node)) return true;
  if (op == "Cast") return IsTunedCast(node.input(0).dtype(), node.output().dtype());
  if (op == "Pow" && node.input(1).dtype() != node.input(0).dtype())
    return Contains(DTypes(TN_F32, TN_F64), node.input(0).dtype());
  return FindFunction(op == "Clip" ? "Max" : op, MainDType(node), node.attributes()) != nullptr;
}

}  // namespace tenon::cpu
