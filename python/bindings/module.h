// The parts of the extension module tenon._core. The package around it is what users see.
#ifndef TENON_PYTHON_BINDINGS_MODULE_H_
#define TENON_PYTHON_BINDINGS_MODULE_H_

#include <nanobind/nanobind.h>

#include <string_view>

#include "interpreter.h"
#include "tenon/tenon.hpp"

namespace tenon::python {

void BindTensors(nb::module_& module);
void BindPrograms(nb::module_& module);
void BindTracing(nb::module_& module);

// A view of a NumPy array, which it keeps alive. No tensor for any other object, or if the array
// would have to be converted.
Tensor ViewOfArray(nb::handle object);

// The tensor itself or, if it holds bools that are neither 0 nor 1, a copy in which they are. Other
// libraries take any byte for true, and kernels do not.
Tensor WithStrictBools(const Tensor& tensor);

inline nb::bytes ToBytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }
inline std::string_view ViewOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace tenon::python

#endif  // TENON_PYTHON_BINDINGS_MODULE_H_
