// The families of ops, each a table in a file of its own, and the steps that they share.
#ifndef TENON_PLUGINS_ONNXRUNTIME_OPS_FAMILIES_H_
#define TENON_PLUGINS_ONNXRUNTIME_OPS_FAMILIES_H_

#include <span>
#include <string_view>

#include "plugins/onnxruntime_ops/recipe.h"

namespace tenon::onnxruntime_ops {

struct OpRow {
  const char* name;  // Without "com.microsoft.".
  const char* doc;   // docs/onnxruntime-ops.md shows it.
  // In graph text. It has a body if all nodes of the op have the same recipe. A saved file has
  // every default written out, so an attribute that only recent releases of ONNX Runtime know is
  // declared without one.
  const char* definition;
  void (*write)(Recipe&);  // Null with a body.
  const char* example;     // For `tenon conform`.
  uint32_t flags = 0;      // TN_OP_...
};

std::span<const OpRow> AliasOps();
std::span<const OpRow> AttentionOps();
std::span<const OpRow> BlockQuantizedOps();
std::span<const OpRow> FusedOps();
std::span<const OpRow> IntegerProductOps();
std::span<const OpRow> NormalizationOps();
std::span<const OpRow> QLinearOps();

// Gives `y` from the integers `a` and `b`, their `_scale` and `_zero_point`, and `bias` if the node
// has one. The host recognises these statements as one quantised product.
void AddIntegerProduct(Recipe& r);

// Gives `real_NAME` from the integers `NAME`, `NAME_scale` and `NAME_zero_point`.
void AddDequantize(Recipe& r, std::string_view name);

// The attributes of a convolution or a pooling, as a definition declares them. An empty `auto_pad`
// means "NOTSET".
#define TENON_WINDOW_DECLARED \
  R"(string auto_pad = "NOTSET"|"SAME_UPPER"|"SAME_LOWER"|"VALID"|"", ints pads?, ints strides?)"
#define TENON_CONV_DECLARED \
  TENON_WINDOW_DECLARED ", ints kernel_shape?, ints dilations?, int group = 1"

// The same, as a call passes them on.
inline std::string WindowAttributes(const Recipe& r) {
  return Fill("$0pads = @pads, strides = @strides, kernel_shape = @kernel_shape",
              {r.attributes().String("auto_pad").empty() ? "" : "auto_pad = @auto_pad, "});
}
inline std::string ConvAttributes(const Recipe& r) {
  return WindowAttributes(r) + ", dilations = @dilations, group = @group";
}

}  // namespace tenon::onnxruntime_ops

#endif  // TENON_PLUGINS_ONNXRUNTIME_OPS_FAMILIES_H_
