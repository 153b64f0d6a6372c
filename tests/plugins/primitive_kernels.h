// The reference kernels of the primitive ops, for test plugins to run in their own ways.
#ifndef TENON_TESTS_PLUGINS_PRIMITIVE_KERNELS_H_
#define TENON_TESTS_PLUGINS_PRIMITIVE_KERNELS_H_

#include <span>
#include <vector>

#include "tenon/sdk.hpp"

namespace tenon::testing {

std::span<const char* const> PrimitiveOps();

// Claims the primitive ops, and no others, with the reference kernels.
void ClaimPrimitives(sdk::Registry& registry);

// The reference kernel of one node, which any thread can run on any host memory.
class HostKernel {
 public:
  // A tensor that outlasts the callback that told of it.
  struct Operand {
    DType dtype = 0;  // 0 if it is left out.
    std::vector<int64_t> dims;
    void* data = nullptr;
  };

  explicit HostKernel(const sdk::Node& node);
  void Run(const std::vector<Operand>& inputs, const std::vector<Operand>& outputs) const;

 private:
  tn_host host_;
  sdk::KernelFunction run_;
  Attributes attributes_;
};

}  // namespace tenon::testing

#endif  // TENON_TESTS_PLUGINS_PRIMITIVE_KERNELS_H_
