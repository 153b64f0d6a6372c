// A graph that ONNX Runtime offers, of which any part can be imported into Tenon.
#ifndef TENON_BRIDGES_ONNXRUNTIME_OFFERED_GRAPH_H_
#define TENON_BRIDGES_ONNXRUNTIME_OFFERED_GRAPH_H_

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "bridges/onnxruntime/onnx_writer.h"
#include "bridges/onnxruntime/ort.h"

namespace tenon::bridge {

// Places in OfferedGraph::nodes, in rising order.
using NodeSet = std::vector<size_t>;

// Valid as long as the OrtGraph is. What it imports lasts longer, and has its own copy of weights.
class OfferedGraph {
 public:
  struct Node {
    const OrtNode* raw = nullptr;
    std::string op;
    std::string domain;
    std::string name;                 // No other node has it.
    std::vector<std::string> inputs;  // With what its bodies read, and without those left out.
    std::vector<std::string> outputs;
    NodeSet producers;                 // Of its inputs.
    bool reads_only_constants = true;  // Apart from what its producers give.
    std::string refusal;  // Why the bridge cannot take it, whatever the devices. Or empty.
  };

  explicit OfferedGraph(const OrtGraph* graph);

  // In an order in which they can run.
  const std::vector<Node>& nodes() const { return nodes_; }

  // What the nodes make that is needed outside them.
  std::vector<std::string> ResultsOf(const NodeSet& part) const;
  // Its inputs and outputs have the names that ONNX Runtime knows them by.
  Graph Import(const Runtime& runtime, const NodeSet& part);
  // An ONNX file of one node, in which constants are inputs like any other.
  std::string WriteAlone(size_t index) const;

 private:
  struct Value {
    const OrtValueInfo* raw = nullptr;
    bool is_constant = false;
    bool is_graph_output = false;
    std::optional<size_t> producer;
    NodeSet consumers;
    std::optional<Tensor> copy;  // Of a constant, once it has been needed.
  };

  void AddNode(const OrtNode* raw, std::string name);
  wire::Model EmptyModel() const;
  Value& Note(const OrtValueInfo* raw);
  wire::Tensor HandOver(const std::string& name, const std::string& location,
                        const Options& options);

  int64_t ir_version_;
  std::map<std::string, int64_t> opsets_;
  std::vector<Node> nodes_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_OFFERED_GRAPH_H_
