// Sums of products: matrix multiplication and convolution. Each sum runs in the order of its index,
// so the result does not depend on the number of threads.
#ifndef TENON_PLUGINS_REFERENCE_PRODUCT_H_
#define TENON_PLUGINS_REFERENCE_PRODUCT_H_

#include <vector>

#include "plugins/reference/values.h"

namespace tenon::reference {

// NumPy's matmul. T is double, or uint64_t for integers.
template <typename T>
Vector<T> MatrixProduct(const sdk::Context& context, const Vector<T>& a, Dims a_dims,
                        const Vector<T>& b, Dims b_dims);

// Conv without its bias. The input and the output have the shapes of the call's first ones.
Floats Convolve(const Call& call, const Floats& x, const Floats& weights, Dims weight_dims);

// Adds the bias of each channel, if there is one, to a tensor of [batch, channels, ...].
void AddBias(Floats& values, Dims dims, Arg bias);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_PRODUCT_H_
