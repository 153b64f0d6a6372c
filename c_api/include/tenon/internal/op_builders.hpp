// What the generated functions of tenon/ops.hpp are written with. Header-only.
#ifndef TENON_INTERNAL_OP_BUILDERS_HPP_
#define TENON_INTERNAL_OP_BUILDERS_HPP_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenon/call.hpp"

namespace tenon::ops::internal {

// Collects the attributes that are set.
class Pack {
 public:
  Pack& operator()(const char* name, int64_t value) { return Done(list.SetInt(name, value)); }
  Pack& operator()(const char* name, float value) { return Done(list.SetFloat(name, value)); }
  Pack& operator()(const char* name, const std::string& value) {
    return Done(list.SetString(name, value));
  }
  Pack& operator()(const char* name, const std::vector<int64_t>& values, bool required = false) {
    return values.empty() && !required ? *this : Done(list.SetInts(name, values));
  }
  Pack& operator()(const char* name, const std::vector<float>& values) {
    return values.empty() ? *this : Done(list.SetFloats(name, values));
  }
  Pack& operator()(const char* name, const std::vector<std::string>& values) {
    return values.empty() ? *this : Done(list.SetStrings(name, values));
  }
  Pack& operator()(const char* name, const Tensor& value) {
    const Tensor host = value.ToHost();
    return Done(list.SetTensor(name, host.dtype(), host.dims(), host.data()));
  }
  template <typename T>
  Pack& operator()(const char* name, const std::optional<T>& value) {
    return value ? (*this)(name, *value) : *this;
  }

  Attributes list;

 private:
  Pack& Done(const Attributes&) { return *this; }
};

inline std::vector<Value> Join(std::vector<Value> first, const std::vector<Value>& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

template <uint32_t kOutputs>
auto Results(const std::vector<Value>& outputs) {
  if constexpr (kOutputs == 1) {
    return outputs[0];
  } else {
    std::array<Value, kOutputs> all;
    std::copy(outputs.begin(), outputs.end(), all.begin());
    return all;
  }
}

template <uint32_t kOutputs>
auto Build(const Graph& graph, const char* op, const std::vector<Value>& inputs,
           const Pack& attributes = {}) {
  return Results<kOutputs>(graph.Node(op, inputs, attributes.list, kOutputs));
}

template <uint32_t kOutputs>
auto Build(const char* op, const std::vector<Value>& inputs, const Pack& attributes = {}) {
  return Results<kOutputs>(Call(op, inputs, attributes.list, kOutputs));
}

// `captures` become the last inputs of the node and of each body.
inline std::vector<Value> BuildMany(const char* op, const std::vector<Value>& inputs,
                                    uint32_t num_outputs, const Pack& attributes,
                                    const std::vector<Graph>& bodies = {},
                                    const std::vector<Value>& captures = {}) {
  return Call(op, Join(inputs, captures), attributes.list, num_outputs, bodies,
              static_cast<uint32_t>(captures.size()));
}

}  // namespace tenon::ops::internal

#endif  // TENON_INTERNAL_OP_BUILDERS_HPP_
