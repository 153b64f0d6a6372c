// Branches and loops that mean the same at once and in a traced function. Header-only.
#ifndef TENON_CONTROL_FLOW_HPP_
#define TENON_CONTROL_FLOW_HPP_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "tenon/call.hpp"
#include "tenon/structure.hpp"

namespace tenon {
namespace internal {

inline const Value& CheckOne(const Value& value, DType dtype, const char* what) {
  const TypeSpec type = value.type();
  const auto dims = type.dims();
  if (type.kind() != TN_KIND_TENSOR || type.dtype() != dtype ||
      std::any_of(dims.begin(), dims.end(), [](int64_t dim) { return dim >= 0 && dim != 1; })) {
    throw Error(TN_INVALID, std::string(what) + " must be one " + std::string(DTypeName(dtype)) +
                                ", and is " + type.ToString());
  }
  return value;
}

template <typename T>
T Fetch(const Value& value) {
  const Tensor host = value.tensor().ToHost();
  // The owner of wrapped memory may write any byte but 0 for true, which a C++ bool cannot hold.
  if constexpr (std::is_same_v<T, bool>) return *static_cast<const uint8_t*>(host.data()) != 0;
  return host.elements<T>()[0];
}

inline TypeSpec CommonType(const TypeSpec& a, const TypeSpec& b, const char* rule) {
  try {
    return TypeSpec::Common(a, b);
  } catch (const Error&) {
    throw Error(TN_INVALID, std::string(rule) + ", but for shapes: " + a.ToString() + " is not " +
                                b.ToString());
  }
}

// The trace of one body, with its own inputs and outputs.
struct BodyTrace {
  explicit BodyTrace(Trace* outer) : trace(outer) {}

  void AddOutputs(const std::vector<Value>& values) {
    for (const Value& value : values) outputs.push_back(trace.Adopt(value).id());
  }

  Trace trace;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

// Adds an If or a Loop, and gives its first `num_results` outputs. After their own, the bodies and
// the node get an input and an output for each state that any body uses, and then the captures.
inline std::vector<Value> AddControlNode(const std::string& op, std::vector<Value> inputs,
                                         const std::vector<BodyTrace*>& bodies,
                                         size_t num_results) {
  Trace& outer = *Trace::Current();
  std::vector<std::shared_ptr<State>> states;
  std::vector<Value> captures;
  for (const BodyTrace* body : bodies) {
    for (const Trace::Slot& slot : body->trace.slots()) {
      if (std::count(states.begin(), states.end(), slot.state) == 0) states.push_back(slot.state);
    }
  }
  if (num_results + states.size() == 0) return {};
  for (BodyTrace* body : bodies) {
    for (const auto& state : states) {
      body->inputs.push_back(body->trace.SlotOf(state).input.id());
      body->AddOutputs({body->trace.SlotOf(state).latest});
    }
    for (const Value& capture : body->trace.captures()) {
      const auto same = [&](const Value& other) { return other.id() == capture.id(); };
      if (std::none_of(captures.begin(), captures.end(), same)) captures.push_back(capture);
    }
  }
  std::vector<Graph> graphs;
  for (BodyTrace* body : bodies) {
    for (const Value& capture : captures) body->inputs.push_back(body->trace.Adopt(capture).id());
    graphs.push_back(body->trace.graph().Extract(body->inputs, body->outputs));
  }
  for (const auto& state : states) inputs.push_back(Trace::ValueOf(state));
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  for (Value& input : inputs) input = outer.Adopt(input);
  // A loop carries the states, and a branch only reads them.
  const size_t num_captures = captures.size() + (op == "If" ? states.size() : 0);
  std::vector<Value> outputs =
      outer.graph().Node(op, inputs, {}, static_cast<uint32_t>(num_results + states.size()), graphs,
                         static_cast<uint32_t>(num_captures));
  for (size_t i = 0; i < states.size(); ++i) Trace::ValueOf(states[i]) = outputs[num_results + i];
  outputs.resize(num_results);
  return outputs;
}

inline Structure Branch(const Value& condition, const std::function<Structure()>& if_true,
                        const std::function<Structure()>& if_false) {
  const auto take = [](const std::function<Structure()>& branch) -> Structure {
    return WithoutGenerators(branch(), "a branch's result");
  };
  CheckOne(condition, TN_BOOL, "the condition");
  if (!condition.is_traced() || !IsTracing()) {
    return take(Fetch<bool>(condition) ? if_true : if_false);
  }
  const auto record = [&](BodyTrace& body, const std::function<Structure()>& branch) {
    const Trace::Scope scope(&body.trace);
    Structure result = take(branch);
    body.AddOutputs(result.Flatten());
    return result;
  };
  BodyTrace first(Trace::Current());
  BodyTrace second(Trace::Current());
  const Structure result = record(first, if_true);
  CommonType(result.type(), record(second, if_false).type(), "the branches must give one type");
  return result.With(AddControlNode("If", {condition}, {&first, &second}, first.outputs.size()));
}

inline Structure Repeat(const std::function<Value(const Structure&)>& condition,
                        const std::function<Structure(const Structure&)>& body, Structure carried,
                        const Value& max_iterations) {
  constexpr const char* kRule = "the body must give the type that it takes";
  const auto holds = [&](const Structure& now) -> Value {
    return CheckOne(condition(now), TN_BOOL, "the condition");
  };
  WithoutGenerators(carried, "what a loop carries");
  const bool bounded = max_iterations.is_traced() || max_iterations.is_tensor();
  if (bounded) CheckOne(max_iterations, TN_I64, "max_iterations");
  if (!IsTracing()) {
    for (int64_t left = bounded ? Fetch<int64_t>(max_iterations) : INT64_MAX;
         Fetch<bool>(holds(carried)) && left > 0; --left) {
      Structure next = body(carried);
      CommonType(carried.type(), next.type(), kRule);
      carried = std::move(next);
    }
    return carried;
  }
  std::vector<Value> inputs = carried.Flatten();
  const size_t count = inputs.size();
  inputs.insert(inputs.begin(), {max_iterations, holds(carried)});
  // A body that changes a shape is traced again with that size unknown, until the types settle.
  for (TypeSpec type = carried.type();;) {
    BodyTrace loop(Trace::Current());
    std::vector<Value> values = {loop.trace.Input("iteration", "i64[]"),
                                 loop.trace.Input("going", "bool[]")};
    for (const TypeSpec& leaf : type.Flatten()) {
      values.push_back(loop.trace.Input("carried", leaf.ToString()));
    }
    for (const Value& value : values) loop.inputs.push_back(value.id());
    {
      const Trace::Scope scope(&loop.trace);
      const Structure next = body(carried.With({values.begin() + 2, values.end()}));
      if (TypeSpec wider = CommonType(type, next.type(), kRule); wider != type) {
        type = std::move(wider);
        continue;
      }
      loop.AddOutputs({holds(next)});
      loop.AddOutputs(next.Flatten());
    }
    return carried.With(AddControlNode("Loop", inputs, {&loop}, count));
  }
}

}  // namespace internal

// The result of one of two functions without arguments. `condition` is one bool. If it is traced,
// both are, and their results may differ only in shapes.
template <typename IfTrue, typename IfFalse>
auto Cond(const Value& condition, const IfTrue& if_true, const IfFalse& if_false) {
  return FromStructure<std::invoke_result_t<IfTrue>>(internal::Branch(
      condition, [&] { return ToStructure(if_true()); }, [&] { return ToStructure(if_false()); }));
}

// Replaces `initial` with what `body` makes of it for as long as `condition` gives true, and at
// most `max_iterations` times if that i64 is given. The body may change shapes, but nothing else of
// the type.
template <typename Condition, typename Body, typename Initial>
auto WhileLoop(const Condition& condition, const Body& body, const Initial& initial,
               const Value& max_iterations = {}) {
  using Carried = std::invoke_result_t<Body, Initial>;
  return FromStructure<Carried>(internal::Repeat(
      [&](const Structure& now) -> Value { return condition(FromStructure<Carried>(now)); },
      [&](const Structure& now) { return ToStructure(body(FromStructure<Carried>(now))); },
      ToStructure(initial), max_iterations));
}

}  // namespace tenon

#endif  // TENON_CONTROL_FLOW_HPP_
