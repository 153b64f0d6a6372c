#include "core/onnx/losses.h"

#include <set>

#include "core/base/text.h"

namespace tenon::core {
namespace {

// Calls `visit` for every message within `part`, at any depth, and for `part` if it is one.
template <typename Part>
void Walk(const Part& part, const auto& visit) {
  if constexpr (wire::IsMessage<Part>) {
    visit(part);
    Part::Fields(part, [&](int /*number*/, const auto& member) { Walk(member, visit); });
  } else if constexpr (requires(Part box) { box.Edit(); }) {
    if (part) Walk(*part, visit);
  } else if constexpr (requires { requires wire::IsMessage<typename Part::value_type>; }) {
    for (const auto& item : part) Walk(item, visit);
  }
}

// The parts of a model that no output depends on, each as a phrase for a message.
std::multiset<std::string> ListExtras(const wire::Model& model) {
  std::set<std::string_view> read;  // A graph's inputs count: their initializers are defaults.
  std::set<std::pair<std::string_view, std::string_view>> called;
  Walk(model, [&]<typename Part>(const Part& part) {
    if constexpr (std::same_as<Part, wire::Node>) {
      read.insert(part.inputs.begin(), part.inputs.end());
      called.emplace(part.domain, part.op);
    } else if constexpr (std::same_as<Part, wire::Graph>) {
      for (const wire::Port& port : part.inputs) read.insert(port.name);
      for (const wire::Port& port : part.outputs) read.insert(port.name);
    }
  });
  std::multiset<std::string> extras;
  const auto add = [&](bool is_there, std::string_view kind, std::string_view text = {}) {
    if (is_there) extras.insert(text.empty() ? Cat(kind) : Cat(kind, " ", Quoted(text)));
  };
  add(!model.training.bytes().empty(), "training_info");
  add(!model.configuration.bytes().empty(), "device configuration");
  Walk(model, [&]<typename Part>(const Part& part) {
    if constexpr (requires { part.doc; }) add(!part.doc.empty(), "doc string", part.doc);
    if constexpr (requires { part.denotation; })
      add(!part.denotation.empty(), "denotation", part.denotation);
    if constexpr (requires { part.metadata; }) {
      for (const auto& [key, value] : part.metadata) add(true, "metadata", Cat(key, "=", value));
    }
    if constexpr (std::same_as<Part, wire::Node>) {
      add(!part.configuration.bytes().empty(), "device configuration");
    } else if constexpr (std::same_as<Part, wire::Attribute>) {
      add(part.name.starts_with("__"), "attribute", part.name);
    } else if constexpr (std::same_as<Part, wire::Function>) {
      add(!called.contains({part.domain, part.name}), "unused function", part.name);
    } else if constexpr (std::same_as<Part, wire::Graph>) {
      add(!part.quantization.bytes().empty(), "quantization_annotation");
      for (const wire::Tensor& tensor : part.initializers)
        add(!read.contains(tensor.name), "unused initializer", tensor.name);
      for (const wire::SparseTensor& sparse : part.sparse_initializers)
        add(!read.contains(sparse.values->name), "unused initializer", sparse.values->name);
    }
  });
  return extras;
}

}  // namespace

std::string FindLoss(const wire::Model& old, const wire::Model& saved) {
  std::multiset<std::string> kept = ListExtras(saved);
  for (const std::string& extra : ListExtras(old)) {
    if (!kept.extract(extra)) return extra;
  }
  return "";
}

}  // namespace tenon::core
