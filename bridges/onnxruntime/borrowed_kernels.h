// Finds out where ONNX Runtime's kernel would do better than Tenon's. A device may borrow a general
// kernel for an op that it has not tuned, and such a kernel is right but slow.
#ifndef TENON_BRIDGES_ONNXRUNTIME_BORROWED_KERNELS_H_
#define TENON_BRIDGES_ONNXRUNTIME_BORROWED_KERNELS_H_

#include <string>

#include "bridges/onnxruntime/ort.h"

namespace tenon::bridge {

bool UsesBorrowedKernel(const Program& program);

// Whether ONNX Runtime has kernels of its own for the model, which is the bytes of an ONNX file. It
// lacks many for dtypes other than f32, and offers providers no list, so this opens a session.
bool OnnxRuntimeRuns(const std::string& model);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_BORROWED_KERNELS_H_
