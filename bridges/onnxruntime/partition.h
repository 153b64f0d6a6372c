// Decides which nodes Tenon takes. It asks Tenon itself, by compiling, so that a node is judged as
// in any application: with its attributes, its shapes, its decomposition and its neighbours.
#ifndef TENON_BRIDGES_ONNXRUNTIME_PARTITION_H_
#define TENON_BRIDGES_ONNXRUNTIME_PARTITION_H_

#include <optional>
#include <vector>

#include "bridges/onnxruntime/offered_graph.h"
#include "bridges/onnxruntime/settings.h"

namespace tenon::bridge {

struct Part {
  NodeSet nodes;
  // None if a device failed, as by running out of memory. The part is taken all the same, so that
  // the application hears of it when the part is compiled again.
  std::optional<Program> program;
};

// Logs the reason for each node that it leaves to ONNX Runtime.
std::vector<Part> Partition(OfferedGraph& graph, const Settings& settings);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_PARTITION_H_
