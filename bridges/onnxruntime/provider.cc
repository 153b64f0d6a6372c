#include "bridges/onnxruntime/provider.h"

#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "bridges/onnxruntime/fused_node.h"
#include "bridges/onnxruntime/offered_graph.h"
#include "bridges/onnxruntime/partition.h"

namespace tenon::bridge {
namespace {

std::set<size_t> IdsOf(const std::vector<const OrtNode*>& nodes) {
  std::set<size_t> ids;
  for (const OrtNode* node : nodes) ids.insert(Get<size_t>(Api().Node_GetId, node));
  return ids;
}

}  // namespace

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger)
    : OrtEp{}, settings_(session, logger) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Guard([&] { static_cast<Provider*>(self)->Claim(graph, claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** parts, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** results, OrtNode** /*context_nodes*/) noexcept {
    return Guard([&] {
      for (size_t i = 0; i < count; ++i) {
        results[i] = std::make_unique<FusedNode>(nodes[i],
                                                 static_cast<Provider*>(self)->ProgramFor(parts[i]))
                         .release();
      }
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(nodes[i]);
  };
}

void Provider::Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  compiled_.clear();
  OfferedGraph offered(graph);
  const std::vector<Part> parts = Partition(offered, settings_);
  OrtNodeFusionOptions fusion{};
  fusion.ort_version_supported = kApiVersion;
  fusion.drop_constant_initializers = true;
  size_t taken = 0;
  for (const Part& part : parts) {
    std::vector<const OrtNode*> nodes;
    for (const size_t index : part.nodes) nodes.push_back(offered.nodes()[index].raw);
    CheckOrt(Api().GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(),
                                                                 &fusion));
    if (part.program) compiled_.emplace(IdsOf(nodes), *part.program);
    taken += nodes.size();
  }
  const bool is_body = Get<const OrtNode*>(Api().Graph_GetParentNode, graph) != nullptr;
  Log(settings_.logger(), taken > 0 || is_body ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
      "Tenon takes " + std::to_string(taken) + " of " + std::to_string(offered.nodes().size()) +
          " nodes for " + settings_.devices() + ", in parts: " + std::to_string(parts.size()));
}

Program Provider::ProgramFor(const OrtGraph* part) {
  const auto nodes = GetList<const OrtNode*>(Api().Graph_GetNumNodes, Api().Graph_GetNodes, part);
  if (auto known = compiled_.extract(IdsOf(nodes))) return std::move(known.mapped());
  OfferedGraph offered(part);
  NodeSet all(nodes.size());
  std::iota(all.begin(), all.end(), 0);
  return Program(offered.Import(settings_.runtime(), all), settings_.CompileOptions());
}

}  // namespace tenon::bridge
