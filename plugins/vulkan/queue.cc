#include "plugins/vulkan/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace tenon::vulkan {
namespace {

constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// These two bound the host memory that uploading a model's weights takes.
constexpr uint64_t kMaxStagingBytes = 16 << 20;
constexpr size_t kMaxSubmitted = 8;
constexpr uint32_t kQueriesInPool = 256;

bool Overlaps(const tn_buffer& range, const std::vector<tn_buffer>& others) {
  return std::any_of(others.begin(), others.end(), [&](const tn_buffer& other) {
    return range.handle == other.handle && range.offset < other.offset + other.bytes &&
           other.offset < range.offset + range.bytes;
  });
}

VkBuffer BufferOf(const tn_buffer& range) {
  return static_cast<const Buffer*>(range.handle)->buffer.get();
}

// After a wait for an event, later work of the queue may be raising the flag meanwhile.
uint32_t ReadFlag(const Buffer* flag) {
  if (flag == nullptr) return 0;
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(flag->mapped)).load();
}

// Gives success or a loss. After any other result the work may still be running, and its memory
// must not be let go.
VkResult Await(VkDevice device, VkFence fence) {
  for (int failures = 0; failures < 1000; ++failures) {
    VkResult result = VK_TIMEOUT;
    while (result == VK_TIMEOUT)
      result = vk().WaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX);
    if (result == VK_ERROR_DEVICE_LOST) break;
    // A wait may end in success because the device was lost.
    if (result == VK_SUCCESS) {
      return vk().GetFenceStatus(device, fence) == VK_ERROR_DEVICE_LOST ? VK_ERROR_DEVICE_LOST
                                                                        : VK_SUCCESS;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return VK_ERROR_DEVICE_LOST;
}

}  // namespace

Commands::Commands(const Device& device)
    : device_(device.get()),
      pool_(TENON_VK_CREATE(CommandPool, device_,
                            .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                            .queueFamilyIndex = device.adapter().queue_family)) {
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         pool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  Check(vk().AllocateCommandBuffers(device_, &info, &buffer_), "vkAllocateCommandBuffers");
}

void Commands::Begin(VkCommandBufferUsageFlags usage) {
  Check(vk().ResetCommandPool(device_, pool_.get(), 0), "vkResetCommandPool");
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage};
  Check(vk().BeginCommandBuffer(buffer_, &info), "vkBeginCommandBuffer");
  Barrier(kStages, kReads | kWrites);
}

void Commands::Barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vk().CmdPipelineBarrier(buffer_, kStages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  reads_.clear();
  writes_.clear();
}

void Commands::Order(std::span<const tn_buffer> reads, const tn_buffer& write) {
  constexpr size_t kMostTracked = 256;  // Keeps a long sequence of independent commands linear.
  const auto is_stale = [&](const tn_buffer& range) { return Overlaps(range, writes_); };
  if (is_stale(write) || Overlaps(write, reads_) ||
      std::any_of(reads.begin(), reads.end(), is_stale) || writes_.size() == kMostTracked) {
    Barrier(kStages, kReads | kWrites);
  }
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  writes_.push_back(write);
}

// The flag counts as read: shaders change it only by atomics, which need no barrier between them.
void Commands::Dispatch(const Device::Binding& binding) {
  Order(std::span(binding.buffers()).first(gpu::kInputSlots), binding.buffers().back());
  binding.Record(buffer_);
}

void Commands::End() {
  Barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  Check(vk().EndCommandBuffer(buffer_), "vkEndCommandBuffer");
}

// Its queue fills and submits it. After that any thread may wait for it.
class Batch {
 public:
  explicit Batch(Device& device)
      : device_(device),
        commands_(device),
        fence_(TENON_VK_CREATE(Fence, device.get(), .sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO)) {
  }

  Commands& commands() { return commands_; }

  void Begin() {
    const std::lock_guard lock(mutex_);
    Check(vk().ResetFences(device_.get(), 1, &fence_.get()), "vkResetFences");
    commands_.Begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    staged_ = 0;
  }

  // False if copies that are staged already leave no room. The next use then gets more.
  bool MakeRoom(uint64_t bytes) {
    wanted_ = std::max(wanted_, std::min(std::bit_ceil(staged_ + bytes), kMaxStagingBytes));
    if (staged_ == 0 && staging_.bytes < wanted_) staging_ = device_.MakeHostBuffer(wanted_);
    return staged_ + bytes <= staging_.bytes;
  }

  void Upload(const tn_buffer& to, const char* from) {
    std::memcpy(staging_.mapped + staged_, from, to.bytes);
    commands_.Order({}, to);
    Copy(staging_.buffer.get(), BufferOf(to), {staged_, to.offset, to.bytes});
  }

  void Download(char* to, const tn_buffer& from) {
    downloads_.push_back({to, staged_, from.bytes});
    commands_.Order({&from, 1}, {});
    Copy(BufferOf(from), staging_.buffer.get(), {from.offset, staged_, from.bytes});
  }

  // Whether Wait() has yet to write to host memory.
  bool HasDownloads() {
    const std::lock_guard lock(mutex_);
    return !downloads_.empty();
  }

  void Submit(const Commands* then) {
    commands_.End();
    const std::array buffers = {commands_.get(), then != nullptr ? then->get() : VK_NULL_HANDLE};
    device_.Submit(std::span(buffers).first(then != nullptr ? 2 : 1), fence_.get());
  }

  bool IsDone() const { return vk().GetFenceStatus(device_.get(), fence_.get()) != VK_NOT_READY; }

  void Wait() {
    const VkResult result = Await(device_.get(), fence_.get());
    const std::lock_guard lock(mutex_);
    if (result != VK_SUCCESS) downloads_.clear();
    Check(result, "vkWaitForFences");
    for (const Pending& download : downloads_) {
      std::memcpy(download.to, staging_.mapped + download.offset, download.bytes);
    }
    downloads_.clear();
  }

 private:
  struct Pending {
    char* to;
    uint64_t offset;
    uint64_t bytes;
  };

  void Copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region) {
    vk().CmdCopyBuffer(commands_.get(), from, to, 1, &region);
    staged_ += region.size;
  }

  Device& device_;
  Commands commands_;
  Owned<VkFence> fence_;
  Buffer staging_;
  uint64_t staged_ = 0;
  uint64_t wanted_ = 64 << 10;
  std::mutex mutex_;
  std::vector<Pending> downloads_;
};

Device::Recording::Recording(const Device& device)
    : device_(device), meter_(device.limits_.max_submission_work) {
  BeginPart();
}

void Device::Recording::BeginPart() {
  meter_.Reset();
  parts_.emplace_back(device_).Begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
}

void Device::Recording::Dispatch(const Binding& binding) {
  if (!meter_.HasRoom(binding.work())) {
    End();
    BeginPart();
  }
  meter_.Add(binding.work());
  parts_.back().Dispatch(binding);
}

void Device::Event::Wait() const {
  for (const std::shared_ptr<Batch>& batch : batches_) batch->Wait();
  failure_.Rethrow();
  checks_.ThrowIfRaised(ReadFlag(flag_.get()));
}

void Device::Queue::Retire(size_t most) {
  while (!submitted_.empty() && (submitted_.size() > most || submitted_.front()->IsDone())) {
    spare_.push_back(std::move(submitted_.front()));
    submitted_.erase(submitted_.begin());
    spare_.back()->Wait();
  }
}

Batch& Device::Queue::OpenBatch() {
  if (open_) return *open_;
  Retire(kMaxSubmitted);
  // One that an event still holds must keep its fence.
  const auto unused = std::find_if(spare_.begin(), spare_.end(),
                                   [](const auto& batch) { return batch.use_count() == 1; });
  std::shared_ptr<Batch> batch =
      unused != spare_.end() ? *unused : std::make_shared<Batch>(device_);
  if (unused != spare_.end()) spare_.erase(unused);
  batch->Begin();
  open_ = std::move(batch);
  return *open_;
}

Batch& Device::Queue::BatchWithRoom(uint64_t bytes) {
  while (!OpenBatch().MakeRoom(bytes)) Submit();
  return *open_;
}

void Device::Queue::Submit(const Commands* then) {
  if (!open_) return;
  meter_.Reset();
  submitted_.reserve(submitted_.size() + 1);
  std::shared_ptr<Batch> batch = std::move(open_);
  batch->Submit(then);
  submitted_.push_back(std::move(batch));
}

tn_buffer Device::Queue::Flag() {
  if (!flag_) {
    flag_ = std::make_shared<Buffer>(device_.MakeHostBuffer(sizeof(uint32_t)));
    std::memset(flag_->mapped, 0, flag_->bytes);
  }
  return {flag_.get(), 0, flag_->bytes};
}

void Device::Queue::Run(const Binding& binding) {
  failure_.Attempt([&] {
    if (recording_) return recording_->Dispatch(binding);
    if (!meter_.HasRoom(binding.work())) Submit();
    meter_.Add(binding.work());
    OpenBatch().commands().Dispatch(binding);
  });
}

void Device::Queue::Write(const tn_buffer& to, const void* from) {
  failure_.Attempt([&] {
    for (uint64_t done = 0; done < to.bytes; done += kMaxStagingBytes) {
      const tn_buffer part{to.handle, to.offset + done,
                           std::min(kMaxStagingBytes, to.bytes - done)};
      BatchWithRoom(part.bytes).Upload(part, static_cast<const char*>(from) + done);
    }
  });
}

void Device::Queue::Read(void* to, const tn_buffer& from) {
  failure_.Attempt([&] {
    for (uint64_t done = 0; done < from.bytes; done += kMaxStagingBytes) {
      const tn_buffer part{from.handle, from.offset + done,
                           std::min(kMaxStagingBytes, from.bytes - done)};
      BatchWithRoom(part.bytes).Download(static_cast<char*>(to) + done, part);
    }
  });
}

void Device::Queue::Finish() {
  failure_.Keep([&] { failure_.Attempt([&] { Submit(); }); });
  open_.reset();
  // Even after a failure, nothing may be left running.
  while (!submitted_.empty()) failure_.Keep([&] { Retire(0); });
  failure_.Attempt([&] { device_.checks_.ThrowIfRaised(ReadFlag(flag_.get())); });
}

void Device::Queue::Record(Event& event) {
  event.batches_.clear();
  failure_.Keep([&] { failure_.Attempt([&] { Submit(); }); });
  event.batches_ = submitted_;
  event.flag_ = flag_;
  event.failure_ = failure_;
}

// The event's work was submitted already, and every command buffer begins with a barrier. Only what
// it reads back into host memory, and a flag that it may raise, need the host to wait.
void Device::Queue::WaitFor(Event& event) {
  failure_.Attempt([&] {
    event.failure_.Rethrow();
    if (event.flag_) return event.Wait();
    for (const std::shared_ptr<Batch>& batch : event.batches_) {
      if (batch->HasDownloads()) batch->Wait();
    }
  });
}

void Device::Queue::BeginRecording() { recording_ = std::make_unique<Recording>(device_); }

std::unique_ptr<Device::Recording> Device::Queue::EndRecording() {
  std::unique_ptr<Recording> recording = std::move(recording_);
  recording->End();
  return recording;
}

void Device::Queue::Replay(Recording& recording) {
  failure_.Attempt([&] {
    if (!meter_.HasRoom(device_.limits_.max_submission_work)) Submit();
    for (const Commands& part : recording.parts()) {
      OpenBatch();
      Submit(&part);
    }
  });
}

void Device::Queue::Stamp() {
  failure_.Attempt([&] {
    if (stamps_ == query_pools_.size() * kQueriesInPool) {
      query_pools_.push_back(TENON_VK_CREATE(
          QueryPool, device_.get(), .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
          .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = kQueriesInPool));
    }
    VkCommandBuffer commands = OpenBatch().commands().get();
    VkQueryPool pool = query_pools_[stamps_ / kQueriesInPool].get();
    const uint32_t query = stamps_++ % kQueriesInPool;
    vk().CmdResetQueryPool(commands, pool, query, 1);
    vk().CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query);
  });
}

void Device::Queue::CollectStamps(std::span<uint64_t> nanoseconds) {
  const uint32_t count = std::exchange(stamps_, 0);
  if (count != nanoseconds.size()) sdk::Invalid("another number of timestamps was taken");
  for (uint32_t first = 0; first < count; first += kQueriesInPool) {
    const uint32_t queries = std::min(kQueriesInPool, count - first);
    Check(vk().GetQueryPoolResults(device_.get(), query_pools_[first / kQueriesInPool].get(), 0,
                                   queries, queries * sizeof(uint64_t), &nanoseconds[first],
                                   sizeof(uint64_t), VK_QUERY_RESULT_64_BIT),
          "vkGetQueryPoolResults");
  }
  // The counter may be narrower than 64 bits, and wrap.
  const Adapter& adapter = device_.adapter();
  const uint64_t mask = UINT64_MAX >> (64 - adapter.timestamp_bits);
  for (uint64_t& time : nanoseconds) {
    ticks_ += (time - last_stamp_.value_or(time)) & mask;
    last_stamp_ = time;
    time = static_cast<uint64_t>(static_cast<double>(ticks_) *
                                 adapter.properties.limits.timestampPeriod);
  }
}

}  // namespace tenon::vulkan
