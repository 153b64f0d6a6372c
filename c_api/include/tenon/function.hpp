// Traced functions, and ops that are made of them. Header-only.
//
//   tenon::Function layer([&](const Value& x) { return ops::Relu(ops::MatMul(x, w)); },
//                         {"f32[batch,4]"});
//   const Value y = layer(input);
//   layer.Trace().Save("layer.onnx");
#ifndef TENON_FUNCTION_HPP_
#define TENON_FUNCTION_HPP_

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/call.hpp"
#include "tenon/structure.hpp"

namespace tenon {

// A type for each of the first arguments. Where there is none, each type has a trace of its own.
using Signature = std::vector<std::optional<TypeSpec>>;

// The traces and programs of one function, for callers that know its C++ type only at run time. Its
// arguments are the fields of one composite. Thread-safe.
class FunctionCache {
 public:
  using Body = std::function<Structure(const Structure& arguments)>;

  explicit FunctionCache(Signature signature = {}) : signature_(std::move(signature)) {}

  // Runs the program for these arguments on the current device, after tracing `body` and compiling
  // if there is none. Within another trace it just calls `body`.
  Structure Call(const Structure& arguments, const Body& body) {
    const std::string type = TraceType(arguments);
    const std::vector<Value> values = arguments.Flatten();
    if (IsTracing() || std::any_of(values.begin(), values.end(), std::mem_fn(&Value::is_traced))) {
      return internal::WithoutGenerators(body(arguments), "a function's result");
    }
    const Device device = Device::Current();
    const std::string key = internal::KeyOf(device) + type;
    return internal::DropIfLost(
        programs_, key, [&] { return Run(*Prepare(device, type, body), arguments, values); });
  }

  // The graph for arguments like these. A generator's state is one more input and output.
  Graph Trace(const Structure& arguments, const Body& body) {
    return Traced(Device::Current().runtime(), TraceType(arguments), body)->graph.Copy();
  }
  // The same, for arguments of this composite type, whatever the signature.
  Graph Trace(const TypeSpec& arguments, const Body& body) {
    return Traced(Device::Current().runtime(), arguments.ToString(), body)->graph.Copy();
  }

  const Signature& signature() const { return signature_; }
  // How often the body has been traced.
  uint64_t trace_count() const { return trace_count_; }

  // Defines a composite op of the current device's runtime, by one trace for each type of
  // arguments. See tn_runtime_register_op.
  void RegisterOp(const std::string& name, const std::string& doc,
                  const std::vector<TypeSpec>& arguments, const Body& body) {
    const Runtime runtime = Device::Current().runtime();
    std::vector<Graph> graphs;
    std::vector<const tn_graph*> raw;
    for (const TypeSpec& type : arguments) {
      const std::shared_ptr<const Recording> traced = Traced(runtime, type.ToString(), body);
      if (!traced->states.empty()) {
        throw Error(TN_INVALID, "the op " + name + " cannot use a generator: pass it a state");
      }
      raw.push_back(graphs.emplace_back(traced->graph).raw());
    }
    Check(tn_runtime_register_op(runtime.raw(), name.c_str(), doc.c_str(), raw.data(),
                                 internal::Count(raw)));
  }

 private:
  static constexpr size_t kKept = 64;

  using States = std::vector<std::shared_ptr<internal::State>>;

  // The graph takes the arguments' values and then `states`, and gives the result's values and then
  // the same states. The first of them stand in for the generators among the arguments.
  struct Recording {
    Runtime runtime;
    Graph graph;
    Structure result;
    States states;
  };
  struct Prepared {
    std::shared_ptr<const Recording> recording;
    std::optional<internal::Compiled> compiled;  // None if there is nothing to compute.
  };

  // The type of the trace that serves these arguments.
  std::string TraceType(const Structure& arguments) const {
    const std::vector<Structure::Field>& fields = arguments.fields();
    if (signature_.size() > fields.size()) {
      throw Error(TN_INVALID, "the signature has " + std::to_string(signature_.size()) +
                                  " types, for " + std::to_string(fields.size()) + " arguments");
    }
    std::map<std::string, int64_t> sizes;
    std::string text = "arguments{";
    for (size_t i = 0; i < fields.size(); ++i) {
      const auto& [name, argument] = fields[i];
      text += (i > 0 ? "," : "") + TypeSpec::Quote(name) + ':';
      if (i < signature_.size() && signature_[i]) {
        CheckArgument(name, argument.type(), *signature_[i], sizes);
        text += signature_[i]->ToString();
      } else {
        text += argument.TypeText();
      }
    }
    return text + '}';
  }

  // `sizes` are those that named dimensions have had so far.
  static void CheckArgument(const std::string& name, const TypeSpec& given, const TypeSpec& wanted,
                            std::map<std::string, int64_t>& sizes) {
    const auto refuse = [&](const std::string& more) {
      throw Error(TN_INVALID, "argument " + name + " must be " + wanted.ToString() + more +
                                  ", and is " + given.ToString());
    };
    if (!given.IsCompatibleWith(wanted)) refuse("");
    const std::vector<TypeSpec> parts = given.Flatten();
    const std::vector<TypeSpec> patterns = wanted.Flatten();
    for (size_t i = 0; i < parts.size(); ++i) {
      for (size_t axis = 0; axis < parts[i].dims().size(); ++axis) {
        const std::string dim(patterns[i].dim_name(axis));
        const int64_t size = parts[i].dims()[axis];
        if (dim.empty() || size < 0 || sizes.try_emplace(dim, size).first->second == size) continue;
        refuse(" with " + dim + " = " + std::to_string(sizes[dim]));
      }
    }
  }

  // A structure of `type` whose values are new inputs. Its generators are added to `states`.
  static Structure Placeholder(internal::Trace& trace, const TypeSpec& type,
                               const std::string& path,
                               std::vector<std::pair<std::string, Structure>>& generators) {
    if (type.kind() != TN_KIND_COMPOSITE) return trace.Input(path, type.ToString());
    if (type.name() == internal::kGeneratorName) {
      const auto state = std::make_shared<internal::State>(internal::State{{}, "i64[2]", {}});
      return generators.emplace_back(path, Structure(state)).second;
    }
    std::vector<Structure::Field> fields;
    for (const auto& [name, inner] : type.fields()) {
      fields.emplace_back(
          name, Placeholder(trace, inner, path.empty() ? name : path + '.' + name, generators));
    }
    return {std::string(type.name()), std::move(fields)};
  }

  static void AddOutputs(internal::Trace& trace, const Structure& result, const std::string& path) {
    if (result.is_value()) {
      trace.graph().Output(trace.Adopt(result.value()), trace.TakeName(path).c_str());
    }
    for (const auto& [name, inner] : result.fields()) AddOutputs(trace, inner, path + '.' + name);
  }

  std::shared_ptr<const Recording> Traced(const Runtime& runtime, const TypeSpec& type,
                                          const Body& body) {
    const std::string key =
        std::to_string(reinterpret_cast<uintptr_t>(runtime.raw())) + type.ToString();
    return recordings_.Get(key, [&] {
      ++trace_count_;
      internal::Trace trace(runtime);
      const internal::Trace::Scope scope(&trace);
      std::vector<std::pair<std::string, Structure>> generators;
      const Structure arguments = Placeholder(trace, type, "", generators);
      for (const auto& [path, generator] : generators) trace.SlotOf(generator.state(), path);
      const Structure result = internal::WithoutGenerators(body(arguments), "a function's result");
      AddOutputs(trace, result, "output");
      States states;
      for (const internal::Trace::Slot& slot : trace.slots()) {
        trace.graph().Output(trace.Adopt(slot.latest), trace.TakeName("next_state").c_str());
        states.push_back(slot.state);
      }
      // A copy, since the body may have kept a value, through which nodes can still be added.
      return std::make_shared<const Recording>(
          Recording{runtime, trace.graph().Copy(),
                    result.With(std::vector<Value>(result.Flatten().size())), std::move(states)});
    });
  }

  std::shared_ptr<Prepared> Prepare(const Device& device, const std::string& type,
                                    const Body& body) {
    return programs_.Get(internal::KeyOf(device) + type, [&] {
      auto prepared = std::make_shared<Prepared>();
      prepared->recording = Traced(device.runtime(), type, body);
      const Recording& recording = *prepared->recording;
      if (!recording.result.Flatten().empty() || !recording.states.empty()) {
        prepared->compiled.emplace(device, recording.graph);
      }
      return prepared;
    });
  }

  static Structure Run(Prepared& prepared, const Structure& arguments,
                       const std::vector<Value>& values) {
    const Recording& recording = *prepared.recording;
    if (!prepared.compiled) return recording.result;
    States states = recording.states;
    size_t passed = 0;
    arguments.ForEach([&](const Structure& part) {
      if (part.state() != nullptr) states.at(passed++) = part.state();
    });
    std::vector<Tensor> inputs;
    for (const Value& value : values) inputs.push_back(value.tensor());
    for (const auto& state : states) {
      if (std::count(states.begin(), states.end(), state) > 1) {
        throw Error(TN_INVALID,
                    "a generator reaches the function twice, as arguments or as an argument and "
                    "from outside, and would give the same numbers twice; split it");
      }
      inputs.push_back(state->value.tensor());
    }
    const std::vector<Value> outputs = prepared.compiled->Run(inputs);
    for (size_t i = 0; i < states.size(); ++i) {
      states[i]->value = outputs[outputs.size() - states.size() + i];
    }
    return recording.result.With(outputs);
  }

  const Signature signature_;
  std::atomic<uint64_t> trace_count_ = 0;
  internal::RecentCache<const Recording> recordings_{kKept};
  internal::RecentCache<Prepared> programs_{kKept};
};

template <typename Prototype>
class Function;

// Traces its body once for each type of arguments, and compiles that once for each device. Tensors
// that the body finds elsewhere than in its arguments become constants. Copies share the cache, and
// any number of threads may call one.
template <typename Result, typename... Arguments>
class Function<Result(Arguments...)> {
 public:
  explicit Function(std::function<Result(Arguments...)> body,
                    const std::vector<TypeSpec>& signature = {})
      : cache_(std::make_shared<FunctionCache>(Signature(signature.begin(), signature.end()))),
        body_([typed = std::move(body)](const Structure& arguments) {
          return ToStructure(std::apply(
              typed, FromStructure<std::tuple<std::remove_cvref_t<Arguments>...>>(arguments)));
        }) {}

  Result operator()(const std::remove_cvref_t<Arguments>&... arguments) const {
    return FromStructure<Result>(cache_->Call(ToStructure(std::tie(arguments...)), body_));
  }

  // The graph for arguments of these types or, with none, for the signature. Its inputs are called
  // "0", "1.field" and so on.
  Graph Trace(const std::vector<TypeSpec>& types = {}) const {
    return cache_->Trace(TypeOfArguments(types), body_);
  }
  uint64_t trace_count() const { return cache_->trace_count(); }

  // Makes this the decomposition of a new op, "domain.Name", for the signature or else for each of
  // `signatures`. The op's inputs and outputs are the values of the arguments and of the result.
  void RegisterOp(const std::string& name, const std::string& doc = "",
                  const std::vector<std::vector<TypeSpec>>& signatures = {{}}) const {
    std::vector<TypeSpec> types;
    for (const std::vector<TypeSpec>& each : signatures) types.push_back(TypeOfArguments(each));
    cache_->RegisterOp(name, doc, types, body_);
  }

 private:
  TypeSpec TypeOfArguments(std::vector<TypeSpec> types) const {
    if (types.empty()) {
      for (const std::optional<TypeSpec>& type : cache_->signature()) types.push_back(*type);
    }
    if (types.size() != sizeof...(Arguments)) {
      throw Error(TN_INVALID, "the function needs a type for each of its " +
                                  std::to_string(sizeof...(Arguments)) + " arguments, and has " +
                                  std::to_string(types.size()));
    }
    std::vector<TypeSpec::Field> fields;
    for (const TypeSpec& type : types) fields.emplace_back(std::to_string(fields.size()), type);
    return TypeSpec::Composite("arguments", fields);
  }

  std::shared_ptr<FunctionCache> cache_;
  FunctionCache::Body body_;
};

namespace internal {
template <typename Prototype>
Prototype* PrototypeOf(std::function<Prototype>);
template <typename Body>
using Prototype = std::remove_pointer_t<decltype(PrototypeOf(std::function{std::declval<Body>()}))>;
}  // namespace internal

template <typename Body>
Function(Body) -> Function<internal::Prototype<Body>>;
template <typename Body>
Function(Body, std::vector<TypeSpec>) -> Function<internal::Prototype<Body>>;

}  // namespace tenon

#endif  // TENON_FUNCTION_HPP_
