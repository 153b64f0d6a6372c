// Applies an op by name. tenon/ops.hpp has a function for each standard op. Header-only.
#ifndef TENON_CALL_HPP_
#define TENON_CALL_HPP_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tenon/device.hpp"
#include "tenon/internal/program_cache.hpp"
#include "tenon/internal/trace.hpp"
#include "tenon/tenon.hpp"

namespace tenon {
namespace internal {

inline void AppendBytes(std::string& key, const void* data, uint64_t bytes) {
  key.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
  if (bytes > 0) key.append(static_cast<const char*>(data), bytes);
}

// All that decides the program of one node.
inline std::string KeyOfCall(const std::string& op, const std::vector<Value>& inputs,
                             AttributeView attributes, uint32_t num_outputs) {
  std::string key = op + ' ' + std::to_string(num_outputs);
  for (const Value& input : inputs) key += ' ' + (input.is_tensor() ? input.type() : "_");
  for (const tn_attribute* attribute : attributes) {
    const DType dtype = Attributes::ElementType(*attribute);
    key += ' ' + std::string(attribute->name) + '=' + std::to_string(dtype);
    AppendBytes(key, attribute->dims, sizeof(int64_t) * static_cast<uint64_t>(attribute->rank));
    for (uint64_t i = 0; dtype == TN_STRING && i < attribute->count; ++i) {
      const tn_string& text = static_cast<const tn_string*>(attribute->data)[i];
      AppendBytes(key, text.data, text.length);
    }
    if (dtype != TN_STRING) {
      AppendBytes(key, attribute->data, ByteSize(dtype, static_cast<int64_t>(attribute->count)));
    }
  }
  return key;
}

inline std::vector<Value> RunAtOnce(const std::string& op, const std::vector<Value>& inputs,
                                    const Attributes& attributes, uint32_t num_outputs,
                                    const std::vector<Graph>& bodies, uint32_t num_captures) {
  constexpr size_t kProgramsKept = 512;
  constexpr uint64_t kMostBytesHeld = 128 << 10;
  static auto* const kCache = new RecentCache<Compiled>(kProgramsKept);
  const Device device = Device::Current();
  const auto compile = [&] {
    const Graph graph(device.runtime());
    std::vector<Value> ports(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].is_tensor()) ports[i] = graph.Input(std::to_string(i), inputs[i].type());
    }
    for (const Value& output :
         graph.Node(op, ports, attributes, num_outputs, bodies, num_captures)) {
      graph.Output(output);
    }
    return std::make_shared<Compiled>(device, graph);
  };
  std::vector<Tensor> tensors;
  for (const Value& input : inputs) {
    if (input.is_tensor()) tensors.push_back(input.tensor());
  }
  if (!bodies.empty()) return compile()->Run(tensors);
  const std::string key = KeyOf(device) + KeyOfCall(op, inputs, attributes.view(), num_outputs);
  return DropIfLost(*kCache, key,
                    [&] { return kCache->Get(key, compile)->Run(tensors, kMostBytesHeld); });
}

}  // namespace internal

// Whether ops are now recorded into a traced function, rather than run.
inline bool IsTracing() { return internal::Trace::Current() != nullptr; }

// Adds a node to the function that is being traced, or else to the graph that an input belongs to.
// With neither it runs the op at once on the current device, where the results stay. The arguments
// are those of Graph::Node.
inline std::vector<Value> Call(const std::string& op, const std::vector<Value>& inputs,
                               const Attributes& attributes = {}, uint32_t num_outputs = 0,
                               const std::vector<Graph>& bodies = {}, uint32_t num_captures = 0) {
  internal::Trace* trace = internal::Trace::Current();
  for (const Value& input : inputs) {
    if (!input.is_traced()) continue;
    if (trace != nullptr && trace->Sees(input)) break;
    return input.graph().Node(op, inputs, attributes, num_outputs, bodies, num_captures);
  }
  if (trace == nullptr) {
    return internal::RunAtOnce(op, inputs, attributes, num_outputs, bodies, num_captures);
  }
  std::vector<Value> adopted;
  adopted.reserve(inputs.size());
  for (const Value& input : inputs) adopted.push_back(trace->Adopt(input));
  return trace->graph().Node(op, adopted, attributes, num_outputs, bodies, num_captures);
}

}  // namespace tenon

#endif  // TENON_CALL_HPP_
