// Command buffers, the barriers in them, copies through staging memory, and replay.
#ifndef TENON_PLUGINS_VULKAN_QUEUE_H_
#define TENON_PLUGINS_VULKAN_QUEUE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plugins/vulkan/device.h"

namespace tenon::vulkan {

// A command buffer. It comes after all work submitted before it, and its results are visible to the
// host. Within it there is a barrier only where a command touches bytes that one since the last
// barrier wrote, or writes bytes that one read.
class Commands {
 public:
  explicit Commands(const Device& device);

  VkCommandBuffer get() const { return buffer_; }
  void Begin(VkCommandBufferUsageFlags usage);
  // Precedes a command that reads and writes these ranges. A null handle stands for none.
  void Order(std::span<const tn_buffer> reads, const tn_buffer& write);
  void Dispatch(const Device::Binding& binding);
  void End();

 private:
  void Barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);

  VkDevice device_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer buffer_ = VK_NULL_HANDLE;
  std::vector<tn_buffer> reads_;
  std::vector<tn_buffer> writes_;
};

// One submission, with the staging memory of its copies.
class Batch;

// A command buffer for each submission.
class Device::Recording {
 public:
  explicit Recording(const Device& device);

  void Dispatch(const Binding& binding);
  void End() { parts_.back().End(); }
  const std::deque<Commands>& parts() const { return parts_; }

 private:
  void BeginPart();

  const Device& device_;
  gpu::WorkMeter meter_;
  std::deque<Commands> parts_;
};

class Device::Event {
 public:
  explicit Event(Device& device) : checks_(device.checks_) {}
  void Wait() const;

 private:
  friend class Queue;
  const gpu::CheckTable& checks_;
  std::vector<std::shared_ptr<Batch>> batches_;
  std::shared_ptr<const Buffer> flag_;  // Its queue's, if that has one.
  gpu::StickyFailure failure_;
};

class Device::Queue {
 public:
  explicit Queue(Device& device) : device_(device), meter_(device.limits_.max_submission_work) {}

  tn_buffer Flag();
  void Run(const Binding& binding);
  void Write(const tn_buffer& to, const void* from);
  void Read(void* to, const tn_buffer& from);
  void Finish();
  void Record(Event& event);
  void WaitFor(Event& event);
  void BeginRecording();
  std::unique_ptr<Recording> EndRecording();
  void Replay(Recording& recording);
  void Stamp();
  void CollectStamps(std::span<uint64_t> nanoseconds);

 private:
  Batch& OpenBatch();
  // The open batch, with room to stage `bytes`.
  Batch& BatchWithRoom(uint64_t bytes);
  void Submit(const Commands* then = nullptr);
  // Waits for submitted batches until at most `most` are left, and takes back all that are done.
  void Retire(size_t most);

  Device& device_;
  gpu::WorkMeter meter_;          // Of the open batch.
  std::shared_ptr<Buffer> flag_;  // Mapped, so that reading it takes no command.
  std::shared_ptr<Batch> open_;
  std::vector<std::shared_ptr<Batch>> submitted_;
  std::vector<std::shared_ptr<Batch>> spare_;
  std::unique_ptr<Recording> recording_;
  std::vector<Owned<VkQueryPool>> query_pools_;
  uint32_t stamps_ = 0;
  std::optional<uint64_t> last_stamp_;
  uint64_t ticks_ = 0;  // From the first stamp ever to the last that was collected.
  gpu::StickyFailure failure_;
};

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_QUEUE_H_
