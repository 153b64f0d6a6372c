// A graph that ops are being recorded into. Not part of the API.
#ifndef TENON_INTERNAL_TRACE_HPP_
#define TENON_INTERNAL_TRACE_HPP_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tenon/internal/process_wide.hpp"
#include "tenon/tenon.hpp"

namespace tenon::internal {

// A value that is replaced as ops run, always by one of the same type.
struct State {
  Value value;
  std::string type;
  std::optional<Graph> made_in;  // The graph of the trace that it was made in, if any.
};

// That of a function, or of a body within one. Graphs have no effects, so a state from outside
// becomes an input, and whoever finishes the trace makes its latest value an output.
class Trace {
 public:
  struct Slot {
    std::shared_ptr<State> state;
    Value input;
    Value latest;
  };

  // Makes a trace, or null, the thread's current one.
  class Scope {
   public:
    explicit Scope(Trace* trace) : before_(std::exchange(Current(), trace)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { Current() = before_; }

   private:
    Trace* before_;
  };

  explicit Trace(const Runtime& runtime) : runtime_(runtime), graph_(runtime) {}
  explicit Trace(Trace* outer) : runtime_(outer->runtime_), graph_(runtime_), outer_(outer) {}
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  static Trace*& Current() { return ProcessWide<OwnCurrent>("trace", kClassLayout); }

  const Graph& graph() const { return graph_; }
  // The values of the outer trace that this one reads.
  const std::vector<Value>& captures() const { return captures_; }
  const std::vector<Slot>& slots() const { return slots_; }

  // `wanted`, or something like it that no input or output has yet.
  std::string TakeName(std::string wanted) {
    while (wanted.empty() || !names_.insert(wanted).second) wanted += '_';
    return wanted;
  }
  Value Input(const std::string& name, const std::string& type) {
    return graph_.Input(TakeName(name), type);
  }

  bool Sees(const Value& traced) const {
    return traced.graph().raw() == graph_.raw() || (outer_ != nullptr && outer_->Sees(traced));
  }

  // The value of this graph that stands for `value`.
  Value Adopt(const Value& value) {
    if (value.is_tensor()) {
      auto& [tensor, constant] = constants_[value.tensor().raw()];
      if (!constant.is_traced()) constant = graph_.Constant(tensor = value.tensor());
      return constant;
    }
    if (!value.is_traced() || value.graph().raw() == graph_.raw()) return value;
    if (!Sees(value)) {
      throw Error(TN_INVALID, "this " + value.type() +
                                  " belongs to another traced function, branch or loop body; "
                                  "return it from there, rather than store it");
    }
    const Value outer = outer_->Adopt(value);
    Value& input = captured_[outer.id()];
    if (!input.is_traced()) {
      input = Input("capture_" + std::to_string(captures_.size()), outer.type());
      captures_.push_back(outer);
    }
    return input;
  }

  Slot& SlotOf(const std::shared_ptr<State>& state, const std::string& name = "state") {
    for (Slot& slot : slots_) {
      if (slot.state == state) return slot;
    }
    const Value input = Input(name, state->type);
    return slots_.emplace_back(Slot{state, input, input});
  }

  // Where the state's present value is, for ops that are recorded into `trace`, which may be null.
  static Value& ValueOf(const std::shared_ptr<State>& state, Trace* trace = Current()) {
    if (trace == nullptr || (state->made_in && state->made_in->raw() == trace->graph_.raw())) {
      return state->value;
    }
    return trace->SlotOf(state).latest;
  }

 private:
  static Trace*& OwnCurrent() {
    thread_local Trace* current = nullptr;
    return current;
  }

  Runtime runtime_;
  Graph graph_;
  Trace* outer_ = nullptr;
  std::set<std::string> names_;
  std::map<const tn_tensor*, std::pair<Tensor, Value>> constants_;
  std::vector<Value> captures_;
  std::map<int32_t, Value> captured_;  // By the number of the outer value.
  std::vector<Slot> slots_;
};

}  // namespace tenon::internal

#endif  // TENON_INTERNAL_TRACE_HPP_
