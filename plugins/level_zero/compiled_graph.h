// A network that the driver has compiled and made ready to run.
#ifndef TENON_PLUGINS_LEVEL_ZERO_COMPILED_GRAPH_H_
#define TENON_PLUGINS_LEVEL_ZERO_COMPILED_GRAPH_H_

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "device.h"
#include "ir.h"

namespace tenon::level_zero {

// The compiler would not take a network. The message has its build log.
class Refusal : public sdk::Error {
 public:
  explicit Refusal(const std::string& message) : Error(TN_UNSUPPORTED, message) {}
};

class CompiledGraph {
 public:
  // Takes the native binary from the compile cache, or else compiles and puts it there. If the
  // compiler refuses, throws a Refusal. `what` names the work in progress reports and traces.
  CompiledGraph(const sdk::Context& context, const Ir& network, const std::string& what);
  // Only tries, and keeps nothing.
  static bool Compiles(const sdk::Context& context, const Ir& network);

  // A closed list that runs the graph on this memory: the inputs', then the outputs'.
  Owned<ze_command_list_handle_t> Record(const std::vector<void*>& arguments) const;

 private:
  explicit CompiledGraph(Device& device);

  ze_result_t Create(zegraph::Format format, std::string_view data, const std::string& flags);
  void Compile(std::string_view packed, const std::string& flags);
  void CheckArguments(const Ir& network, uint32_t count) const;
  void Initialize(uint32_t stages);

  Device& device_;
  const zegraph::Table& graphs_;
  Owned<zegraph::GraphHandle> graph_;
  mutable std::mutex arguments_mutex_;  // The driver keeps the arguments that are set in the graph.
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_COMPILED_GRAPH_H_
