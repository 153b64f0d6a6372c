// Runs a program of Tenon as one node of ONNX Runtime's graph.
#ifndef TENON_BRIDGES_ONNXRUNTIME_FUSED_NODE_H_
#define TENON_BRIDGES_ONNXRUNTIME_FUSED_NODE_H_

#include <cstdint>
#include <mutex>
#include <vector>

#include "bridges/onnxruntime/ort.h"

namespace tenon::bridge {

class FusedNode : public OrtNodeComputeInfo {
 public:
  // The node's inputs and outputs are matched with the program's by name.
  FusedNode(const OrtNode* node, Program program);

 private:
  // Any number of threads may run a session at once. Each run borrows an executor.
  void Run(OrtKernelContext* context);
  Executor Borrow();

  Program program_;
  std::vector<size_t> inputs_;     // For each of the program's, the node's.
  std::vector<uint32_t> outputs_;  // For each of the node's, the program's.
  std::mutex mutex_;
  std::vector<Executor> idle_;
};

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_FUSED_NODE_H_
