// Turns a recipe's float graph into a quantised one, as a quantisation tool would: it puts each
// node between DequantizeLinear and QuantizeLinear, with scales that are calibrated on `reference`.
// So any op that has float recipes has quantised cases too. The host forms its quantised nodes from
// these groups.
#ifndef TENON_CONFORMANCE_GENERATION_QUANTIZED_GRAPH_H_
#define TENON_CONFORMANCE_GENERATION_QUANTIZED_GRAPH_H_

#include <functional>
#include <string>
#include <vector>

#include "conformance/generation/quantizer.h"
#include "conformance/generation/recipe.h"

namespace tenon::conformance {

enum class WeightScales : uint8_t { kOne, kPerChannel, kPerBlock };

// How a graph is quantised.
struct Scheme {
  DType input = 0;   // Of the first operand. 0 leaves the graph in floats.
  DType other = 0;   // Of further operands that are not weights.
  DType result = 0;  // Of each node's.
  DType weights = 0;
  WeightScales scales = WeightScales::kOne;
  Style style = Style::kPlain;
  bool float_edges = false;  // The graph quantises its inputs, and dequantises its outputs.

  explicit operator bool() const { return input != 0; }
  std::string Encode() const;
  static Scheme Decode(const std::string& text);
  // For a report.
  std::string Describe() const;
};

struct QuantizedGraph {
  Instance instance;  // Its `constants` are the real numbers that they stand for.
  // From inputs of the float graph to those of this one.
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> convert;
};

QuantizedGraph Quantize(const Runtime& runtime, const Instance& real, const Scheme& scheme,
                        uint64_t seed);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_QUANTIZED_GRAPH_H_
