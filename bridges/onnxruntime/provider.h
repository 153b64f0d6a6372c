// The execution provider of one session.
#ifndef TENON_BRIDGES_ONNXRUNTIME_PROVIDER_H_
#define TENON_BRIDGES_ONNXRUNTIME_PROVIDER_H_

#include <map>
#include <set>

#include "bridges/onnxruntime/ort.h"
#include "bridges/onnxruntime/settings.h"

namespace tenon::bridge {

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* session, const OrtLogger* logger);

 private:
  void Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  Program ProgramFor(const OrtGraph* part);

  Settings settings_;
  // What the last Claim compiled, by the ids of the nodes. ONNX Runtime has the parts of one graph
  // compiled before it offers the next.
  std::map<std::set<size_t>, Program> compiled_;
};

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_PROVIDER_H_
