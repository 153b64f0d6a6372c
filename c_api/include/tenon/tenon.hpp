// The C++20 application API: tenon.h with RAII and exceptions. Header-only. tenon.h states each
// call's contract. tenon/ops.hpp adds one function for each op, and tenon/function.hpp tracing.
//
//   tenon::Runtime runtime;
//   tenon::Program program(tenon::Graph::Load(runtime, "model.onnx"), {{"devices", "cpu"}});
//   std::vector<tenon::Tensor> outputs = tenon::Executor(program).Run({input});
//
// Copies of an object share what it holds. Nothing in a namespace or folder called `internal` is
// part of the API, nor is a member that names a type from there.
#ifndef TENON_TENON_HPP_
#define TENON_TENON_HPP_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/attributes.hpp"
#include "tenon/dtype.hpp"
#include "tenon/error.hpp"
#include "tenon/tenon.h"

namespace tenon {

// Releases the status, and throws it if it is a failure.
inline void Check(tn_status* status) {
  if (status == nullptr) return;
  const std::unique_ptr<tn_status, void (*)(tn_status*)> owner(status, tn_status_release);
  throw Error(tn_status_code(status), tn_status_message(status));
}

namespace internal {

// Calls a C function whose last argument receives a T*.
template <typename T, typename Function, typename... Args>
T* Make(Function function, Args... args) {
  T* result = nullptr;
  Check(function(args..., &result));
  return result;
}

template <typename Function, typename... Args>
std::string Text(Function function, Args... args) {
  const std::unique_ptr<tn_text, void (*)(tn_text*)> text(Make<tn_text>(function, args...),
                                                          tn_text_release);
  return std::string(ToStringView(tn_text_view(text.get())));
}

template <typename Function, typename... Args>
std::string TypeText(Function function, Args... args) {
  const std::unique_ptr<tn_type, void (*)(tn_type*)> type(Make<tn_type>(function, args...),
                                                          tn_type_release);
  tn_type_info info{};
  info.size = sizeof info;
  Check(tn_type_describe(type.get(), &info));
  return info.text;
}

template <typename T, void (*kRelease)(T*)>
class Handle {
 public:
  Handle() = default;
  // Takes over a handle of the C API.
  explicit Handle(T* raw) : raw_(raw, kRelease) {}
  T* raw() const { return raw_.get(); }

 private:
  std::shared_ptr<T> raw_;
};

template <typename Container>
uint32_t Count(const Container& items) {
  return static_cast<uint32_t>(items.size());
}

}  // namespace internal

class Options : public internal::Handle<tn_options, tn_options_release> {
 public:
  Options() : Handle(internal::Make<tn_options>(tn_options_create)) {}
  Options(std::initializer_list<std::pair<std::string, std::string>> settings) : Options() {
    for (const auto& [key, value] : settings) Set(key, value);
  }
  Options& Set(const std::string& key, const std::string& value) {
    Check(tn_options_set(raw(), key.c_str(), value.c_str()));
    return *this;
  }
};

class Runtime : public internal::Handle<tn_runtime, tn_runtime_release> {
 public:
  explicit Runtime(const Options& options = {})
      : Handle(internal::Make<tn_runtime>(tn_runtime_create, options.raw())) {}

  // Returns the plugins' names, with commas between.
  std::string LoadPlugin(const std::string& path) const {
    return internal::Text(tn_runtime_load_plugin, raw(), path.c_str());
  }
  std::string DevicesJson(const char* plugin = nullptr) const {
    return internal::Text(tn_runtime_devices, raw(), plugin);
  }
  std::string OpsJson(const char* device = nullptr) const {
    return internal::Text(tn_runtime_ops, raw(), device);
  }
  std::string OpJson(const std::string& name) const {
    return internal::Text(tn_runtime_op, raw(), name.c_str());
  }
};

class Tensor : public internal::Handle<tn_tensor, tn_tensor_release> {
 public:
  using Dims = std::vector<int64_t>;

  // No tensor, until one is assigned.
  Tensor() = default;
  explicit Tensor(tn_tensor* raw) : Handle(raw) {
    info_.size = sizeof info_;
    Check(tn_tensor_describe(raw, &info_));
  }
  // A copy of `data`, or zeros.
  Tensor(DType dtype, const Dims& dims, const void* data = nullptr)
      : Tensor(internal::Make<tn_tensor>(tn_tensor_create, dtype, Rank(dims), dims.data(), data)) {}
  template <typename T>
  static Tensor From(const Dims& dims, const std::vector<T>& elements) {
    if (std::ssize(elements) != ElementCount(dims)) {
      throw Error(TN_INVALID, std::to_string(elements.size()) +
                                  " elements for a shape that holds " +
                                  std::to_string(ElementCount(dims)));
    }
    return {DTypeOf<T>(), dims, elements.data()};
  }
  // No copy: `data` must outlive the tensor and every binding of it.
  static Tensor Wrap(DType dtype, const Dims& dims, void* data) {
    return Tensor(internal::Make<tn_tensor>(tn_tensor_wrap, dtype, Rank(dims), dims.data(), data,
                                            nullptr, nullptr));
  }
  static Tensor Container(int32_t kind, DType dtype, const std::vector<Tensor>& items) {
    std::vector<const tn_tensor*> raw_items;
    raw_items.reserve(items.size());
    for (const Tensor& item : items) raw_items.push_back(item.raw());
    return Tensor(internal::Make<tn_tensor>(tn_tensor_create_container, kind, dtype,
                                            raw_items.data(), raw_items.size()));
  }
  static Tensor FromOnnx(std::string_view bytes, int32_t kind = TN_KIND_TENSOR) {
    return Tensor(internal::Make<tn_tensor>(tn_tensor_from_onnx, kind, bytes.data(), bytes.size()));
  }
  std::string ToOnnx() const { return internal::Text(tn_tensor_to_onnx, raw()); }

  std::string type() const { return internal::TypeText(tn_tensor_type, raw()); }
  int32_t kind() const { return info_.kind; }
  DType dtype() const { return info_.dtype; }
  Dims dims() const { return {info_.dims, info_.dims + info_.rank}; }
  // The same with no copy, for as long as the tensor lives.
  std::span<const int64_t> dims_view() const { return {info_.dims, info_.dims + info_.rank}; }
  int64_t count() const { return static_cast<int64_t>(info_.count); }
  uint64_t bytes() const { return info_.bytes; }
  void* data() const { return info_.data; }
  // Empty for host memory.
  std::string_view device() const { return info_.device != nullptr ? info_.device : ""; }
  template <typename T>
  std::span<T> elements() const {
    if (kind() != TN_KIND_TENSOR || dtype() != DTypeOf<T>() || !device().empty()) {
      throw Error(TN_INVALID, "this is not a tensor of " + std::string(DTypeName(DTypeOf<T>())) +
                                  " in host memory");
    }
    return {static_cast<T*>(data()), info_.count};
  }
  Tensor Item(uint64_t index) const {
    return Tensor(internal::Make<tn_tensor>(tn_tensor_item, raw(), index));
  }
  Tensor ToHost() const { return Tensor(internal::Make<tn_tensor>(tn_tensor_to_host, raw())); }

 private:
  static int32_t Rank(const Dims& dims) { return static_cast<int32_t>(dims.size()); }

  tn_tensor_info info_{};
};

class Value;

class Graph : public internal::Handle<tn_graph, tn_graph_release> {
 public:
  using Handle::Handle;
  explicit Graph(const Runtime& runtime)
      : Handle(internal::Make<tn_graph>(tn_graph_create, runtime.raw())) {}
  static Graph Load(const Runtime& runtime, const std::string& path, const Options& options = {}) {
    return Graph(
        internal::Make<tn_graph>(tn_graph_load, runtime.raw(), path.c_str(), options.raw()));
  }
  static Graph LoadMemory(const Runtime& runtime, std::string_view bytes,
                          const Options& options = {}) {
    return Graph(internal::Make<tn_graph>(tn_graph_load_memory, runtime.raw(), bytes.data(),
                                          bytes.size(), options.raw()));
  }
  static Graph Parse(const Runtime& runtime, const std::string& text) {
    return Graph(internal::Make<tn_graph>(tn_graph_parse, runtime.raw(), text.c_str()));
  }
  // One that changes by itself from now on.
  Graph Copy() const { return Graph(internal::Make<tn_graph>(tn_graph_copy, raw())); }
  void Save(const std::string& path) const { Check(tn_graph_save(raw(), path.c_str())); }
  std::string SaveMemory() const { return internal::Text(tn_graph_save_memory, raw()); }
  void SaveCompiled(const std::string& path, const Options& options = {}) const {
    Check(tn_graph_save_compiled(raw(), options.raw(), path.c_str()));
  }

  Value Input(const std::string& name, const std::string& type) const;
  Value Constant(const Tensor& tensor) const;
  // Any op, a plugin's too. See tn_node_spec. An input that is a tensor becomes a constant.
  std::vector<Value> Node(const std::string& op, const std::vector<Value>& inputs,
                          const Attributes& attributes = {}, uint32_t num_outputs = 0,
                          const std::vector<Graph>& bodies = {}, uint32_t num_captures = 0) const;
  void Output(const Value& value, const char* name = nullptr) const;

  std::string DescribeJson(bool with_nodes = false) const {
    return internal::Text(tn_graph_describe, raw(), with_nodes ? 1 : 0);
  }
  // An entry of the model's metadata_props. Throws TN_NOT_FOUND if there is none with that key.
  std::string Metadata(const std::string& key) const {
    return internal::Text(tn_graph_metadata, raw(), key.c_str());
  }
  Graph Extract(const std::vector<int32_t>& inputs, const std::vector<int32_t>& outputs) const {
    return Graph(internal::Make<tn_graph>(tn_graph_extract, raw(), inputs.data(),
                                          internal::Count(inputs), outputs.data(),
                                          internal::Count(outputs)));
  }

 private:
  int32_t IdOf(const Value& value) const;
};

// What ops take and give: a tensor, or a value of a graph that is being built, which is said to be
// traced. A default one stands for an input that is left out.
class Value {
 public:
  Value() = default;
  Value(Graph graph, int32_t id) : graph_(std::move(graph)), id_(id) {}
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}

  bool is_traced() const { return id_ != TN_NO_VALUE; }
  bool is_tensor() const { return tensor_.raw() != nullptr; }
  const Graph& graph() const { return graph_; }
  int32_t id() const { return id_; }
  const Tensor& tensor() const {
    if (is_tensor()) return tensor_;
    throw Error(TN_INVALID,
                is_traced() ? "this " + type() + " is traced, and has no data until its graph runs"
                            : "a value is needed, and was left out");
  }
  std::string type() const {
    return is_traced() ? internal::TypeText(tn_graph_value_type, graph_.raw(), id_)
                       : tensor().type();
  }

 private:
  Graph graph_;
  int32_t id_ = TN_NO_VALUE;
  Tensor tensor_;
};

inline int32_t Graph::IdOf(const Value& value) const {
  if (value.is_tensor()) return Constant(value.tensor()).id();
  if (value.id() != TN_NO_VALUE && value.graph().raw() != raw()) {
    throw Error(TN_INVALID, "a value of one graph was used in another");
  }
  return value.id();
}

inline Value Graph::Input(const std::string& name, const std::string& type) const {
  int32_t id = TN_NO_VALUE;
  Check(tn_graph_add_input(raw(), name.c_str(), type.c_str(), &id));
  return {*this, id};
}

inline Value Graph::Constant(const Tensor& tensor) const {
  int32_t id = TN_NO_VALUE;
  Check(tn_graph_add_constant(raw(), tensor.raw(), &id));
  return {*this, id};
}

inline std::vector<Value> Graph::Node(const std::string& op, const std::vector<Value>& inputs,
                                      const Attributes& attributes, uint32_t num_outputs,
                                      const std::vector<Graph>& bodies,
                                      uint32_t num_captures) const {
  std::vector<int32_t> ids;
  ids.reserve(inputs.size());
  for (const Value& input : inputs) ids.push_back(IdOf(input));
  std::vector<const tn_graph*> raw_bodies;
  raw_bodies.reserve(bodies.size());
  for (const Graph& body : bodies) raw_bodies.push_back(body.raw());
  tn_node_spec spec{};
  spec.size = sizeof spec;
  spec.num_outputs = num_outputs;
  spec.op = op.c_str();
  spec.inputs = ids.data();
  spec.attributes = attributes.view().data();
  spec.bodies = raw_bodies.data();
  spec.num_inputs = internal::Count(ids);
  spec.num_attributes = internal::Count(attributes.view());
  spec.num_bodies = internal::Count(raw_bodies);
  spec.num_captures = num_captures;
  int32_t next = TN_NO_VALUE;
  Check(tn_graph_add_node(raw(), &spec, &next));
  std::vector<Value> outputs(static_cast<size_t>(tn_graph_value_count(raw()) - next));
  for (Value& output : outputs) output = {*this, next++};
  return outputs;
}

inline void Graph::Output(const Value& value, const char* name) const {
  Check(tn_graph_add_output(raw(), IdOf(value), name));
}

// See tn_node_support. Empty text stands for null.
struct NodeSupport {
  std::string name;
  std::string device;
  std::string reason;
  bool borrowed = false;
};

class Program : public internal::Handle<tn_program, tn_program_release> {
 public:
  explicit Program(const Graph& graph, const Options& options = {})
      : Handle(internal::Make<tn_program>(tn_program_compile, graph.raw(), options.raw())) {}

  // For each node of the graph, whether the devices in `options` take it.
  static std::vector<NodeSupport> Query(const Graph& graph, const Options& options = {}) {
    std::vector<NodeSupport> nodes;
    const auto visit = [](void* user, const tn_node_support* node) {
      const auto text = [](const char* or_null) { return or_null != nullptr ? or_null : ""; };
      static_cast<std::vector<NodeSupport>*>(user)->push_back(
          {node->name, text(node->device), text(node->reason), node->borrowed != 0});
    };
    Check(tn_program_query(graph.raw(), options.raw(), visit, &nodes));
    return nodes;
  }

  uint32_t num_inputs() const { return tn_program_input_count(raw()); }
  uint32_t num_outputs() const { return tn_program_output_count(raw()); }
  // Null past the end.
  const char* input_name(uint32_t index) const { return tn_program_input_name(raw(), index); }
  const char* output_name(uint32_t index) const { return tn_program_output_name(raw(), index); }
  uint32_t FindInput(const std::string& name) const { return Find(tn_program_find_input, name); }
  uint32_t FindOutput(const std::string& name) const { return Find(tn_program_find_output, name); }

  Graph PlacedGraph() const { return Graph(internal::Make<tn_graph>(tn_program_graph, raw())); }
  std::string ReportJson() const { return internal::Text(tn_program_report, raw()); }
  std::string StatisticsJson() const { return internal::Text(tn_program_statistics, raw()); }
  std::string TakeTraceJson() const { return internal::Text(tn_program_trace, raw()); }

 private:
  uint32_t Find(decltype(tn_program_find_input) find, const std::string& name) const {
    uint32_t index = 0;
    Check(find(raw(), name.c_str(), &index));
    return index;
  }
};

class Executor : public internal::Handle<tn_executor, tn_executor_release> {
 public:
  explicit Executor(const Program& program)
      : Handle(internal::Make<tn_executor>(tn_executor_create, program.raw())), program_(program) {}

  void BindInput(uint32_t index, const Tensor& tensor) {
    Check(tn_executor_bind_input(raw(), index, tensor.raw()));
  }
  void BindInput(const std::string& name, const Tensor& tensor) {
    BindInput(program_.FindInput(name), tensor);
  }
  void BindOutput(uint32_t index, const Tensor& tensor) {
    Check(tn_executor_bind_output(raw(), index, tensor.raw()));
  }
  void KeepOnDevice(uint32_t index, bool keep = true) {
    Check(tn_executor_keep_on_device(raw(), index, keep ? 1 : 0));
  }
  std::string OutputType(uint32_t index) {
    return internal::TypeText(tn_executor_output_type, raw(), index);
  }
  void SetSeed(uint64_t seed) { Check(tn_executor_set_seed(raw(), seed)); }
  void SetTimeout(uint64_t milliseconds) { Check(tn_executor_set_timeout(raw(), milliseconds)); }

  void Run() { Check(tn_executor_run(raw())); }
  // Binds the inputs in order, runs, and returns every output.
  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) {
    for (uint32_t i = 0; i < inputs.size(); ++i) BindInput(i, inputs[i]);
    Run();
    std::vector<Tensor> outputs(program_.num_outputs());
    for (uint32_t i = 0; i < outputs.size(); ++i) outputs[i] = Output(i);
    return outputs;
  }
  void Start() { Check(tn_executor_start(raw())); }
  void Wait() { Check(tn_executor_wait(raw())); }
  void Cancel() { tn_executor_cancel(raw()); }
  void Trim() { Check(tn_executor_trim(raw())); }

  Tensor Output(uint32_t index) {
    return Tensor(internal::Make<tn_tensor>(tn_executor_output, raw(), index));
  }
  Tensor Output(const std::string& name) { return Output(program_.FindOutput(name)); }

  // For a program with state: docs/state.md.
  uint64_t StateLength() {
    uint64_t length = 0;
    Check(tn_executor_state_length(raw(), &length));
    return length;
  }
  void ResetState() { Check(tn_executor_reset_state(raw())); }
  void TruncateState(uint64_t length) { Check(tn_executor_truncate_state(raw(), length)); }
  Tensor State(const std::string& name) {
    return Tensor(internal::Make<tn_tensor>(tn_executor_state, raw(), name.c_str()));
  }
  void SetState(const std::string& name, const Tensor& tensor) {
    Check(tn_executor_set_state(raw(), name.c_str(), tensor.raw()));
  }

 private:
  Program program_;
};

}  // namespace tenon

#endif  // TENON_TENON_HPP_
