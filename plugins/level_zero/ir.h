// Writes a network as OpenVINO IR 11, which is what the NPU driver's compiler reads.
#ifndef TENON_PLUGINS_LEVEL_ZERO_IR_H_
#define TENON_PLUGINS_LEVEL_ZERO_IR_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph_extension.h"
#include "tenon/dtype.hpp"

namespace tenon::level_zero {

using Shape = std::vector<int64_t>;

// The first output of a layer. The compiler takes no empty tensor, so one has no layer.
struct Tensor {
  DType dtype = 0;
  Shape dims;
  int layer = -1;
  size_t port = 0;
  Shape layer_dims = dims;  // A Reshape layer is added only if one that reads it needs that.

  Tensor Reshaped(const Shape& other) const { return {dtype, other, layer, port, layer_dims}; }
  int64_t count() const { return ElementCount(dims); }
  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  bool empty() const { return count() == 0; }
};

// Attributes, as XML. Join them with +.
std::string Attribute(std::string_view name, std::string_view text);
std::string Attribute(std::string_view name, int64_t number);
std::string Attribute(std::string_view name, std::span<const int64_t> numbers);
std::string FloatAttribute(std::string_view name, float number);
std::string BoolAttribute(std::string_view name, bool value);

std::string_view ElementTypeName(DType dtype);
zegraph::Precision ArgumentPrecision(DType dtype);

class Ir {
 public:
  // Goes into the names of later layers, which the compiler's log quotes.
  void SetSource(std::string_view name);

  Tensor Parameter(DType dtype, const Shape& dims);
  void Result(const Tensor& tensor);
  Tensor Constant(DType dtype, const Shape& dims, const void* data);
  // `type` is one of layer_types.h. The name is made up unless it is given.
  Tensor Layer(std::string_view type, const std::vector<Tensor>& inputs, DType dtype,
               const Shape& dims, const std::string& attributes, std::string_view name = {});

  const std::vector<Tensor>& parameters() const { return parameters_; }
  const std::vector<Tensor>& results() const { return results_; }
  size_t weight_bytes() const { return weight_bytes_; }
  // In the format zegraph::kOpenVinoIr.
  std::string Pack(zegraph::CompilerVersion version) const;
  std::string BuildFlags() const;

 private:
  // Always a layer of its own.
  Tensor AddReshape(const Tensor& tensor);
  int Append(std::string_view type, uint32_t opset, const std::vector<Tensor>& inputs,
             const std::vector<Tensor>& outputs, const std::string& attributes,
             std::string_view name = {});

  int num_layers_ = 0;
  std::string source_;
  std::string layers_;
  std::string edges_;
  std::vector<std::string> weights_;
  size_t weight_bytes_ = 0;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> results_;
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_IR_H_
