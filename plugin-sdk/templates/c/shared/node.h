/* Reading a node: its operands, their shapes, and its attributes. */
#ifndef NODE_H_
#define NODE_H_

#include <stdint.h>
#include <string.h>

#include "tenon/plugin.h"

/* These two give null for an optional operand that is left out. */
static inline const tn_value* node_input(const tn_node* node, uint32_t i) {
  return i < node->num_inputs ? node->inputs[i] : NULL;
}

static inline const tn_value* node_output(const tn_node* node, uint32_t i) {
  return i < node->num_outputs ? node->outputs[i] : NULL;
}

static inline int64_t element_count(const tn_value* value) {
  uint64_t count = 1; /* Unsigned, since the other dimensions of an empty tensor may be huge. */
  for (int32_t axis = 0; axis < value->rank; ++axis) count *= (uint64_t)value->dims[axis];
  return (int64_t)count;
}

/* Null if it is absent. One that has a default in ONNX never is. */
static inline const tn_attribute* node_attribute(const tn_node* node, const char* name) {
  for (uint32_t i = 0; i < node->num_attributes; ++i) {
    if (strcmp(node->attributes[i]->name, name) == 0) return node->attributes[i];
  }
  return NULL;
}

/* Item `i` of an attribute that is a list of integers, or with 0, one that is an integer. */
static inline int64_t node_int(const tn_node* node, const char* name, uint64_t i,
                               int64_t otherwise) {
  const tn_attribute* attribute = node_attribute(node, name);
  if (attribute == NULL || i >= attribute->count) return otherwise;
  return ((const int64_t*)attribute->data)[i];
}

static inline float node_float(const tn_node* node, const char* name, float otherwise) {
  const tn_attribute* attribute = node_attribute(node, name);
  return attribute != NULL ? *(const float*)attribute->data : otherwise;
}

/* Whether an attribute that is a string holds this text. */
static inline int node_string_is(const tn_node* node, const char* name, const char* text) {
  const tn_attribute* attribute = node_attribute(node, name);
  if (attribute == NULL) return 0;
  const tn_string* string = attribute->data;
  return string->length == strlen(text) &&
         (string->length == 0 || memcmp(string->data, text, string->length) == 0);
}

/* One spatial axis of a convolution or a pooling. For each `k` below `kernel`, output `o` reads the
 * input at o * stride - pad_begin + k * dilation, which may lie in the padding. */
typedef struct window_axis {
  int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
} window_axis;

/* For a node with known shapes; spatial axis 0 is the tensor's axis 2. A convolution passes its
 * weights, which decide the kernel, and a pooling null. */
static inline window_axis node_window(const tn_node* node, const tn_value* weights, uint32_t i) {
  window_axis axis = {
      .input = node->inputs[0]->dims[i + 2],
      .output = node->outputs[0]->dims[i + 2],
      .kernel = weights != NULL ? weights->dims[i + 2] : node_int(node, "kernel_shape", i, 1),
      .stride = node_int(node, "strides", i, 1),
      .dilation = node_int(node, "dilations", i, 1)};
  const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
  const int64_t padding = reach > axis.input ? reach - axis.input : 0;
  if (node_string_is(node, "auto_pad", "NOTSET")) {
    axis.pad_begin = node_int(node, "pads", i, 0);
    axis.pad_end = node_int(node, "pads", i + node->inputs[0]->rank - 2, 0);
  } else if (!node_string_is(node, "auto_pad", "VALID")) {
    const int is_upper = node_string_is(node, "auto_pad", "SAME_UPPER");
    axis.pad_begin = is_upper ? padding / 2 : padding - padding / 2;
    axis.pad_end = padding - axis.pad_begin;
  }
  return axis;
}

#endif /* NODE_H_ */
