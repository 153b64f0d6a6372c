// NumPy's .npy format.
#ifndef TENON_CLI_NPY_H_
#define TENON_CLI_NPY_H_

#include <string>
#include <string_view>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// "float32", or empty for a dtype that NumPy lacks. It has no strings of varying length.
std::string_view NumpyName(DType dtype);

bool IsNpy(std::string_view bytes);

// Reads any version, byte order and memory order; arrays of text become strings in UTF-8. Throws
// TN_INVALID, and allocates nothing for a size that the bytes do not back.
Tensor ParseNpy(std::string_view bytes);

// For a tensor in host memory whose dtype has a NumpyName.
std::string ToNpy(const Tensor& tensor);

}  // namespace tenon::cli

#endif  // TENON_CLI_NPY_H_
