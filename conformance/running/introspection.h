// What libtenon says about devices, ops, graphs and programs, parsed from its JSON reports into
// structs. The suite is a client of the public API, so this is how it learns what a device claims
// and how a graph was placed.
#ifndef TENON_CONFORMANCE_RUNNING_INTROSPECTION_H_
#define TENON_CONFORMANCE_RUNNING_INTROSPECTION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

struct OpInfo {
  struct Example {
    std::string graph;
    std::string expected;  // Empty leaves it to the decomposition.
  };

  std::string name;
  bool primitive = false;
  bool decomposes = false;
  bool stateful = false;
  std::string plugin;  // Of an op that a plugin defines.
  std::vector<Example> examples;
  // The inputs that have the op's main dtype, which is the one that claims are for. In a node that
  // has none of them, the first output has it.
  std::vector<size_t> main_inputs;
  DTypeSet dtypes = 0;
  DTypeSet native = 0;
  DTypeSet borrowed = 0;
  DTypeSet decomposed = 0;
};

// The quantised form of a standard op, and the device's claims of it.
struct QuantizedOp {
  struct Claim {
    DTypeSet dtypes = 0;
    DTypeSet weight_dtypes = 0;
    bool per_channel = false;
    bool per_block = false;
  };

  std::string name;  // "tenon.QuantizedConv".
  std::string op;    // "Conv".
  std::vector<Claim> claims;
};

// Whether the op sums products of its first input and weights.
inline bool IsProduct(const std::string& op) {
  return op == "Conv" || op == "ConvTranspose" || op == "Gemm" || op == "MatMul";
}

struct Device {
  std::string id;
  uint32_t index = 0;
  std::string name;
  std::string driver_version;
  std::string plugin;
  std::string plugin_version;
  std::string abi_version;  // That the plugin was built for, such as "1.0".
  std::string library;
  std::string target;  // Empty unless the plugin can compile for it when it is not there.
  bool half = false;
  bool software = false;
  bool host_memory = false;
  std::vector<OpInfo> ops;                 // All but those that the host does itself.
  std::vector<QuantizedOp> quantized_ops;  // Those that it does not claim too.

  // Whether it has a kernel of its own, or a rewrite, for the op.
  bool Claims(const std::string& op, DType dtype = TN_F32) const;
};

// The devices in the report of tn_runtime_devices, without their ops. Appends to `reasons` why
// plugins have none.
std::vector<Device> ParseDevices(const std::string& json, std::string& reasons);
// The library of the one plugin in such a report, or "" if it is no op library.
std::string OpLibraryPath(const std::string& json);
// Fills in the device's `ops` and `quantized_ops`.
void ParseOps(const std::string& json, Device& device);

// Whether the device claims the op and dtype of each node that needs a kernel, in bodies too.
bool ClaimsEveryNode(const Device& device, const Graph& graph);

// How a device came to run a case, from most to least its own work.
enum class Route : uint8_t { kNone, kNative, kBorrowed, kDecomposed };

struct Step {
  std::string device;
  std::string op;
  std::string name;
  std::vector<std::string> ops;
  std::vector<int32_t> nodes;
  std::vector<int32_t> outputs;
};

struct Placement {
  std::vector<Step> steps;  // Kernels and control flow, in order.
  Route route = Route::kNone;
  bool only_borrowed = true;  // None of its kernels is the device's own.
  bool in_parts = false;      // An op was decomposed, or the plugin expanded it.
  bool fused = false;
  bool expensive = false;
  bool may_round = false;              // The model lets some kernel round its input to bytes.
  std::vector<std::string> quantized;  // The quantised ops that the device took as such.
};

Placement PlacementOf(const Program& program);

struct GraphInfo {
  struct Node {
    std::string op;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
    std::string name;
    std::string attributes;  // As JSON. Empty if that does not tell all, as with bodies.
  };

  std::vector<std::string> input_names;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<std::string> types;  // Of each value.
  std::vector<bool> constant;      // Likewise.
  std::vector<Node> nodes;
};

GraphInfo GraphInfoOf(const Graph& graph);
// The node's attributes in graph text, such as "<axis=1>".
std::string AttributesText(const GraphInfo::Node& node);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_INTROSPECTION_H_
