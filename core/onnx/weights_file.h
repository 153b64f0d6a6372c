// Saves a model whose weights lie in a second file.
//
// Two files cannot be replaced at once, and another model may read the same weights file. So an
// existing one is never written to or removed: the weights go under a name that is free, and
// replacing the model, which names them, is the one step that changes what a reader sees.
#ifndef TENON_CORE_ONNX_WEIGHTS_FILE_H_
#define TENON_CORE_ONNX_WEIGHTS_FILE_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/status.h"

namespace tenon::core {

// `serialize` gives the model's bytes for the location of its weights. A file that already holds
// just these weights is used again. After a failure the folder is as it was.
Status SaveWithWeightsFile(
    const std::string& path, std::span<const std::string_view> weights,
    const std::function<StatusOr<std::string>(const std::string& location)>& serialize);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_WEIGHTS_FILE_H_
