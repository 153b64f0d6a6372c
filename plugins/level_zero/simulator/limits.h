// The shapes and attributes that Intel's compiler 7.29 was seen to refuse, crash on or hang on.
#ifndef TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_LIMITS_H_
#define TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_LIMITS_H_

#include <openvino/core/node.hpp>
#include <string_view>

namespace tenon::npu_simulator {

// Which limit the layer is past. Empty if none.
std::string_view LimitPassed(const ov::Node& layer);

}  // namespace tenon::npu_simulator

#endif  // TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_LIMITS_H_
