// A device with its own memory, whose queues put off all work until something waits for it. A
// missing wait therefore shows on every run.
#include <cstdlib>
#include <deque>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

using Job = std::function<void()>;

char* Address(const tn_buffer& buffer) { return static_cast<char*>(buffer.handle) + buffer.offset; }

class LazyDevice {
 public:
  class Queue;

  struct Recording {
    std::vector<Job> jobs;
  };

  class Event {
   public:
    explicit Event(LazyDevice& /*device*/) {}
    void Wait() const { reach(); }

    Job reach;  // Does the work that it stands for.
  };

  class Queue {
   public:
    explicit Queue(LazyDevice& /*device*/) {}

    void Add(Job job) {
      if (recording_ != nullptr) recording_->jobs.push_back(job);
      if (recording_ == nullptr || FAULT(runs_while_recording)) pending_.push_back(std::move(job));
    }
    void Finish() {
      const bool long_queue = FAULT(finish_misses_long_queue) && pending_.size() > 64;
      RunTo(done_ + (long_queue ? 64 : pending_.size()));
      pending_.clear();
    }
    void Write(const tn_buffer& to, const void* from) {
      char* address = Address(to);
      if (FAULT(write_rounds_offset)) address -= to.offset % 4;
      const Job job = [=] { std::memcpy(address, from, to.bytes); };
      FAULT(small_write_jumps_queue) && to.bytes < 256 ? job() : Add(job);
    }
    void Read(void* to, const tn_buffer& from) {
      const uint64_t bytes = FAULT(read_rounds_size_up) && from.bytes == 3 ? 4 : from.bytes;
      Add([=] { std::memcpy(to, Address(from), bytes); });
    }
    void Record(Event& event) {
      if (FAULT(event_stays_complete) && event.reach) return;
      event.reach = [this, end = done_ + pending_.size()] { RunTo(end); };
    }
    void WaitFor(Event& event) {
      if (!FAULT(queue_does_not_wait)) Add(event.reach);
    }
    void BeginRecording() { recording_ = std::make_unique<Recording>(); }
    std::unique_ptr<Recording> EndRecording() { return std::move(recording_); }
    void Replay(Recording& recording) {
      const size_t skipped = FAULT(replay_drops_last) && recording.jobs.size() > 1 ? 1 : 0;
      pending_.insert(pending_.end(), recording.jobs.begin(), recording.jobs.end() - skipped);
    }
    void Stamp() {
      Add([this] { stamps_.push_back(done_); });
    }
    void CollectStamps(std::span<uint64_t> nanoseconds) {
      std::copy_n(stamps_.begin(), nanoseconds.size(), nanoseconds.begin());
      if (!FAULT(keeps_old_timestamps)) stamps_.clear();
    }

   private:
    void RunTo(uint64_t end) {
      while (done_ < end) {
        const Job job = std::move(pending_.front());
        pending_.pop_front();
        ++done_;
        job();
      }
    }

    std::deque<Job> pending_;
    uint64_t done_ = 0;
    std::unique_ptr<Recording> recording_;
    std::vector<uint64_t> stamps_;
  };

  static void List(sdk::DeviceList& list) {
    list.Add({.name = "Lazy device", .kind = TN_DEVICE_GPU, .alignment = kAlignment});
  }

  LazyDevice(const sdk::Context& /*context*/, uint32_t /*index*/) {
    if (FAULT(close_ends_every_opening)) driver_is_up = true;
  }
  LazyDevice(const LazyDevice&) = delete;
  LazyDevice& operator=(const LazyDevice&) = delete;
  ~LazyDevice() {
    if (FAULT(close_ends_every_opening)) driver_is_up = false;
  }

  static sdk::Allocation Allocate(uint64_t bytes) {
    if (!driver_is_up) throw sdk::Error(TN_INTERNAL, "the driver was shut down");
    if (FAULT(allocates_in_32_bits)) bytes = static_cast<uint32_t>(bytes);
    if (bytes > uint64_t{1} << 32) {
      throw sdk::Error(FAULT(exhaustion_is_device_loss) ? TN_DEVICE_LOST : TN_OUT_OF_MEMORY,
                       "full");
    }
    return {std::aligned_alloc(kAlignment, bytes)};
  }
  static void Release(void* handle) {
    if (!FAULT(never_releases_memory)) std::free(handle);
  }
  static bool has_timestamps() { return true; }

 private:
  static constexpr uint32_t kAlignment = 32;
  static inline bool driver_is_up = true;
};

}  // namespace

void AddDevice(sdk::Registry& registry) { registry.Device<LazyDevice>(); }

void Enqueue(const sdk::Call& call, const Work& work) {
  const auto address = [](const sdk::Arg& arg) { return arg ? Address(arg.buffer()) : nullptr; };
  Frame frame{.scratch = address(call.scratch())};
  for (size_t i = 0; i < call.num_inputs(); ++i) frame.inputs.push_back(address(call.input(i)));
  for (size_t i = 0; i < call.num_outputs(); ++i) frame.outputs.push_back(address(call.output(i)));
  if (FAULT(ignores_offset) && call.num_inputs() == 2)
    frame.inputs[1] = call.input(1).buffer().handle;
  auto& queue = call.queue<LazyDevice::Queue>();
  if (FAULT(reuses_argument_block)) {
    static Frame arguments;
    static const Work* kernel;
    arguments = frame;
    kernel = &work;
    return queue.Add([] { (*kernel)(arguments); });
  }
  queue.Add([frame, &work] { work(frame); });
}

}  // namespace tenon::faults
