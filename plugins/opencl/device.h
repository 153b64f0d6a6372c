// An open OpenCL device, as plugins/gpu/backend.h asks for it.
#ifndef TENON_PLUGINS_OPENCL_DEVICE_H_
#define TENON_PLUGINS_OPENCL_DEVICE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/gpu/driver.h"
#include "plugins/opencl/driver.h"
#include "tenon/sdk/device.hpp"

namespace tenon::opencl {

class Device {
 public:
  static constexpr const char* kProductOp = "opencl.Product";
  static constexpr const char* kChainOp = "opencl.Chain";

  // A built program, with the one kernel "Run".
  class Pipeline {
   public:
    // A variant whose selectors are all zero reads them from each dispatch.
    Pipeline(const Device& device, const gpu::Variant& variant,
             std::optional<std::string_view> binary);
    std::string Serialize() const;
    Owned<cl_kernel> MakeKernel() const;
    int64_t max_group_size() const { return max_group_size_; }

   private:
    Owned<cl_program> program_;
    int64_t max_group_size_ = 0;
  };

  // A kernel with all its arguments set.
  class Binding {
   public:
    Binding(Device& device, const Pipeline& pipeline, const gpu::Dispatch& dispatch,
            const gpu::Buffers& buffers);
    void Enqueue(cl_command_queue queue) const;
    int64_t work() const { return work_; }
    bool may_raise_flag() const { return may_raise_flag_; }

   private:
    Owned<cl_mem> arguments_;
    Owned<cl_kernel> kernel_;
    size_t group_size_;
    size_t first_thread_;
    size_t threads_;
    int64_t work_;
    bool may_raise_flag_;
  };

  class Queue;

  class Event {
   public:
    explicit Event(Device& device) : checks_(device.checks_) {}
    void Wait() const;

   private:
    friend class Queue;
    const gpu::CheckTable& checks_;
    Owned<cl_event> marker_;
    bool reads_flag_ = false;
    cl_uint flag_copy_ = 0;  // The queue's flag, once the marker is reached.
    gpu::StickyFailure failure_;
  };

  class Queue {
   public:
    explicit Queue(Device& device);
    tn_buffer Flag();
    void Run(const Binding& binding);
    void Write(const tn_buffer& to, const void* from);
    void Read(void* to, const tn_buffer& from);
    void Finish();
    void Record(Event& event);
    void WaitFor(Event& event);
    void Stamp();
    void CollectStamps(std::span<uint64_t> nanoseconds);

   private:
    Owned<cl_event> Mark();
    // Enqueues a copy of the flag, unless nothing since the last Finish() can have raised it.
    void ReadFlag(cl_uint& copy);

    Device& device_;
    Owned<cl_command_queue> queue_;
    gpu::WorkMeter unflushed_;
    Owned<cl_mem> flag_;
    bool flag_may_be_raised_ = false;
    cl_uint flag_copy_ = 0;
    std::vector<Owned<cl_event>> stamps_;
    uint64_t last_stamp_ = 0;
    gpu::StickyFailure failure_;
  };

  static void List(sdk::DeviceList& list);
  Device(const sdk::Context& context, uint32_t index);

  const gpu::Limits& limits() const { return limits_; }
  gpu::CheckTable& checks() { return checks_; }
  bool has_timestamps() const { return true; }
  sdk::Allocation Allocate(uint64_t bytes);
  void Release(void* handle);
  std::shared_ptr<const Pipeline> Compile(const sdk::Context& context,
                                          const gpu::Dispatch& dispatch);

 private:
  const Adapter& adapter_;
  gpu::Limits limits_;
  gpu::Specialization least_to_specialize_;
  Owned<cl_context> context_;
  gpu::PipelineTable<Pipeline> pipelines_;
  gpu::CheckTable checks_;
};

}  // namespace tenon::opencl

#endif  // TENON_PLUGINS_OPENCL_DEVICE_H_
