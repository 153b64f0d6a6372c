// Takes one node through every phase of a plugin's kernel (create, prepare, bind, launch) on the
// bare host, with no graph or program. device_cases.cc uses it to put work on a queue.
#ifndef TENON_CONFORMANCE_CASES_BARE_KERNEL_H_
#define TENON_CONFORMANCE_CASES_BARE_KERNEL_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "conformance/cases/device_fixture.h"
#include "tenon/attributes.hpp"

namespace tenon::conformance {

// The plugin's claim of the op in this dtype with a kernel, or null.
const tn_claim* FindClaim(const DeviceFixture& fixture, std::string_view op, DType dtype = TN_F32);

// The bytes of BareKernel::kCount numbers: start, start + step, ...
std::string Ramp(DType dtype, int start, int step);

class BareKernel {
 public:
  static constexpr int64_t kCount = 37;  // Of each input, and of the one output.

  // Each kernel has a queue of its own. With `wipe_arguments`, what a callback was shown is wiped
  // as soon as the ABI allows. The output is f32, unless the op is quantised: then it has the
  // inputs' dtype, and a scale that is as many times theirs as there are inputs.
  BareKernel(DeviceFixture& fixture, const tn_claim* claim, std::vector<DType> inputs,
             Attributes attributes = {}, bool wipe_arguments = false);
  BareKernel(const BareKernel&) = delete;
  BareKernel& operator=(const BareKernel&) = delete;
  // Releases all that was made on the fixture's device.
  ~BareKernel() { fixture_.device.ReleaseAll(); }

  void* queue() const { return call_->queue; }
  tn_status* TryLaunch();
  void Launch() { BareHost::Succeed(TryLaunch(), "launch"); }

  // These enqueue a write of start, start + step, ...
  void SetInput(size_t input, int start, int step = 1);
  void ClearOutput();
  // Enqueues a read, whose bytes are there after a wait.
  const std::string& ReadOutput();
  void ExpectOutput(int start, int step, const std::string& when);

 private:
  // Calls a callback that is shown the node, and ends the case if that fails.
  void Show(const std::string& name,
            const std::function<tn_status*(tn_context*, const tn_node*)>& callback);
  void Undo(void (*release)(tn_context*, void*), void* object);
  // Gives the node its quantisations, and returns them.
  std::vector<tn_quantization*> Quantize(tn_node* node);
  bool IsQuantized() const { return std::string_view(claim_.op).starts_with("tenon.Quantized"); }
  const tn_arg* MakeArg(DType dtype, const int64_t* count);

  DeviceFixture& fixture_;
  Structs& structs_;
  tn_claim claim_;
  tn_kernel kernel_;
  std::vector<DType> dtypes_;  // Of the inputs, and then of the output.
  Attributes attributes_;
  bool wipe_arguments_;
  tn_call* call_;
  std::vector<const tn_arg*> args_;
  std::vector<OpenDevice::Block> blocks_;
  int64_t scratch_bytes_ = 0;
};

// The first element-wise op that the plugin has a kernel for. On positive whole numbers, each of
// them multiplies by a factor.
class Scaling {
 public:
  explicit Scaling(DeviceFixture& fixture, bool wipe_arguments = false, bool only_quantized = false)
      : row_(Find(fixture, only_quantized)),
        kernel(fixture, FindClaim(fixture, row_.op, row_.dtype),
               std::vector<DType>(row_.inputs, row_.dtype), {}, wipe_arguments) {}

  void SetInput(int start) {
    for (size_t i = 0; i < row_.inputs; ++i) kernel.SetInput(i, start);
  }
  std::string Expected(int start) const {
    return Ramp(row_.dtype, start * row_.factor, row_.factor);
  }
  void ExpectOutput(int start, const std::string& when) {
    kernel.ExpectOutput(start * row_.factor, row_.factor, when);
  }

 private:
  struct Row {
    std::string_view op;
    int factor;
    size_t inputs = 1;
    DType dtype = TN_F32;
  };

  static Row Find(const DeviceFixture& fixture, bool only_quantized) {
    for (const Row& row : {Row{"Add", 2, 2}, {"Relu", 1}, {"Neg", -1}, {"Abs", 1}, {"Floor", 1}}) {
      if (!only_quantized && FindClaim(fixture, row.op) != nullptr) return row;
    }
    for (const DType dtype : {TN_U8, TN_I8, TN_I16, TN_U16}) {
      for (const Row& row :
           {Row{"tenon.QuantizedAdd", 1, 2, dtype}, {"tenon.QuantizedIdentity", 1, 1, dtype}}) {
        if (FindClaim(fixture, row.op, dtype) != nullptr) return row;
      }
    }
    if (only_quantized) Skip("the plugin has no kernel for a quantised Add or Identity");
    Skip("the plugin has no kernel for a plain element-wise op");
  }

  Row row_;

 public:
  BareKernel kernel;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_BARE_KERNEL_H_
