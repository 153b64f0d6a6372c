// What can be learned of a model from its names alone: which op or function each node means, an
// order in which the nodes can run, and whether anything is missing or too large.
#ifndef TENON_CORE_ONNX_SURVEY_H_
#define TENON_CORE_ONNX_SURVEY_H_

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/ops/registry.h"
#include "support/onnx_wire.h"

namespace tenon::core {

using WireNodes = std::vector<wire::Node>;

// "Conv", or "domain.Name" outside the default domain.
std::string OpNameOf(const wire::Node& node);
// `Conv "stem/conv"`, for messages.
std::string Describe(const wire::Node& node);
// The attributes that hold the op's bodies, in the order of Node::bodies.
std::vector<std::string_view> BodyNames(std::string_view op);

// Each node comes after those whose outputs it or its bodies read. An order that is good already is
// kept. Fails on a cycle.
StatusOr<std::vector<const wire::Node*>> SortNodes(const WireNodes& nodes);

// Refers to the model and the registry.
class Survey {
 public:
  Survey(const wire::Model& model, const OpRegistry& registry);

  // Refuses, before anything is expanded, a model past the limits, or one with ops that Tenon
  // lacks, all of which the error lists.
  Status Check();

  // The model's function that `node` calls, or null. A plugin's op of that name comes first.
  const wire::Function* Callee(const wire::Node& node) const;
  // The version of the default domain inside `function`, or outside any if that is null. 0 if the
  // model states none.
  int64_t Opset(const wire::Function* function) const;

 private:
  struct Extent {
    int64_t nodes = 0;  // Saturates just past the limit.
    int calls = 0;      // The depth of the deepest.
    int64_t bytes = 0;  // Of names and attributes, which each call copies. Saturates likewise.
  };
  struct Missing {
    std::string reason;
    std::string first_node;
    int64_t nodes = 0;
  };

  StatusOr<Extent> Measure(const WireNodes& nodes, int64_t opset, int depth);
  StatusOr<Extent> MeasureCall(const wire::Function& function, int depth);
  void NoteIfMissing(const wire::Node& node, int64_t opset);

  const wire::Model& model_;
  const OpRegistry& registry_;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const wire::Function*>
      functions_;
  std::map<const wire::Function*, Extent> extents_;  // `nodes` is -1 while it is being measured.
  std::map<std::string, Missing> missing_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_SURVEY_H_
