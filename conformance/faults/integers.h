// The arithmetic of an integer chip, which two kinds of faulty plugin share. The kind "integer"
// claims quantised ops. The kind "fusing" claims float ops, and finds the groups itself.
#ifndef TENON_CONFORMANCE_FAULTS_INTEGERS_H_
#define TENON_CONFORMANCE_FAULTS_INTEGERS_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "conformance/faults/fault.h"

namespace tenon::faults {

using Shape = std::vector<int64_t>;

// A quantisation, copied out of its node.
struct Steps {
  std::vector<double> scales;
  std::vector<double> zero_points;  // Empty for 0.
  int axis = -1;
  int64_t min = 0;
  int64_t max = 0;

  int64_t zero_point(size_t i = 0) const {
    return zero_points.empty() ? 0 : static_cast<int64_t>(zero_points[i]);
  }
};

// Real numbers, each as an integer times a scale.
struct Scaled {
  Shape dims;
  std::vector<int64_t> integers;
  std::vector<double> scales;
  int64_t zero_point = 0;  // That was taken off.
};

// What an op needs of its node.
struct Operation {
  std::string op;
  Shape dims;  // Of the result.
  Shape strides;
  Shape dilations;
  Shape pads;
  int64_t groups = 1;
};

// Declines a node that Compute cannot do. `op` is the name without "tenon.Quantized".
Operation ReadOperation(const sdk::Node& node, std::string_view op);

Scaled Load(DType dtype, const Shape& dims, const void* data, const Steps& steps);
Scaled Compute(const Operation& operation, const std::vector<Scaled>& inputs);
void Requantize(const Scaled& x, const Steps& steps, DType dtype, void* result);

// The chip's two conversions at the edges of a model.
void QuantizeFloats(const float* x, int64_t count, const Steps& steps, DType dtype, void* result);
void WriteFloats(const Scaled& x, float* result);

}  // namespace tenon::faults

#endif  // TENON_CONFORMANCE_FAULTS_INTEGERS_H_
