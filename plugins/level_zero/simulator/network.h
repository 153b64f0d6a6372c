// The simulator's compiler and processor: OpenVINO's IR reader and back ends, held to the limits
// of Intel's NPU compiler. Failures are std::exceptions whose text is the build log.
#ifndef TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_NETWORK_H_
#define TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_NETWORK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/level_zero/graph_extension.h"

namespace tenon::npu_simulator {

inline constexpr zegraph::CompilerVersion kCompilerVersion = {6, 1};
inline constexpr uint32_t kNewestOpset = 11;

struct Argument {
  zegraph::Direction direction;
  zegraph::Precision precision;
  uint32_t metadata_type;
  std::vector<size_t> dims;
  size_t bytes;
  std::string layer_name;
  std::vector<std::string> tensor_names;
};

class Network {
 public:
  // `packed` is in the format zegraph::kOpenVinoIr.
  Network(std::string_view packed, std::string_view build_flags);
  ~Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  const std::vector<Argument>& arguments() const { return arguments_; }
  // Takes memory for each argument.
  void Run(const std::vector<void*>& memory);

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
  std::vector<Argument> arguments_;
};

// The names of the layers that Network would take, as "<a><b>".
std::string SupportedLayers(std::string_view packed);

}  // namespace tenon::npu_simulator

#endif  // TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_NETWORK_H_
