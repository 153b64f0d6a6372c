// A device with its own memory, whose queues put off all work until something waits for it. A
// missing wait therefore shows on every run.
#include <fcntl.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <exception>
#include <utility>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

using Job = std::function<void()>;

char* Address(const tn_buffer& buffer) {
  return static_cast<char*>(buffer.handle) +
         (FAULT(offset_in_24_bits) ? buffer.offset & 0xffffff : buffer.offset);
}

Job Silenced(const Job& job) {
  return [job] {
    try {
      job();
    } catch (const sdk::Error&) {
      return;
    }
  };
}

class LazyDevice {
 public:
  class Queue;

  struct Recording {
    std::vector<Job> jobs;
  };

  class Event {
   public:
    explicit Event(LazyDevice& /*device*/) {}
    void Wait() const {
      try {
        reach();
      } catch (const sdk::Error&) {
        if (!FAULT(event_hides_failure)) throw;
      }
    }

    Job reach;  // Does the work that it stands for, and throws if that failed.
  };

  class Queue {
   public:
    explicit Queue(LazyDevice& /*device*/) {}

    void Add(Job job) {
      if (recording_ != nullptr)
        recording_->jobs.push_back(FAULT(replay_hides_failure) ? Silenced(job) : job);
      if (recording_ == nullptr || FAULT(runs_while_recording)) pending_.push_back(std::move(job));
    }
    void Launch(Job job) {
      ++launches_;
      if (FAULT(ring_loses_launch) && launches_ % 4096 == 0) return;
      if (FAULT(full_ring_drops_launch) && pending_.size() >= 2048) return;
      Add(std::move(job));
    }
    void Finish() {
      const bool long_queue = FAULT(finish_misses_long_queue) && pending_.size() > 64;
      RunTo(done_ + (long_queue ? 64 : pending_.size()));
      pending_.clear();
      if (failure_) {
        std::rethrow_exception(FAULT(finish_clears_failure) ? std::exchange(failure_, {})
                                                            : failure_);
      }
    }
    void Write(const tn_buffer& to, const void* from) {
      char* address = Address(to);
      if (FAULT(write_rounds_offset)) address -= to.offset % 4;
      const Job job = [=] {
        if (to.handle == &uncommitted) throw sdk::Error(TN_OUT_OF_MEMORY, "full after all");
        std::memcpy(address, from, FAULT(staging_size_wraps) && to.bytes == 65536 ? 0 : to.bytes);
      };
      FAULT(small_write_jumps_queue) && to.bytes < 256 ? job() : Add(job);
    }
    void Read(void* to, const tn_buffer& from) {
      const uint64_t bytes = FAULT(read_rounds_size_up) && from.bytes == 3 ? 4 : from.bytes;
      Add([=] { std::memcpy(to, Address(from), bytes); });
    }
    void Record(Event& event) {
      if (FAULT(event_stays_complete) && event.reach) return;
      event.reach = [this, end = done_ + pending_.size()] {
        RunTo(end);
        if (failure_) std::rethrow_exception(failure_);
      };
    }
    void WaitFor(Event& event) {
      if (FAULT(queue_does_not_wait)) return;
      Add([reach = event.reach] {
        try {
          reach();
        } catch (const sdk::Error&) {
          if (!FAULT(waiting_queue_runs_on)) throw;
        }
      });
    }
    void BeginRecording() { recording_ = std::make_unique<Recording>(); }
    std::unique_ptr<Recording> EndRecording() {
      if (FAULT(empty_recording_never_ends) && recording_->jobs.empty()) return nullptr;
      return std::move(recording_);
    }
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
        if (failure_ && !FAULT(works_on_after_failure)) continue;
        try {
          job();
        } catch (const sdk::Error&) {
          failure_ = std::current_exception();
          if (FAULT(failure_ends_device)) driver_is_up = false;
        }
      }
    }

    std::deque<Job> pending_;
    uint64_t done_ = 0;
    uint64_t launches_ = 0;
    std::exception_ptr failure_;
    std::unique_ptr<Recording> recording_;
    std::vector<uint64_t> stamps_;
  };

  static void List(sdk::DeviceList& list) {
    if (FAULT(listing_opens_device)) open("/dev/null", O_RDONLY);
    static int listings = 0;
    list.Add({.name = FAULT(lists_in_any_order) && ++listings % 2 == 0 ? "Other" : "Lazy device",
              .kind = TN_DEVICE_GPU,
              .alignment = kAlignment,
              .max_buffer_bytes = FAULT(overstates_largest_buffer) ? 2 * kLargest : kLargest});
  }

  LazyDevice(const sdk::Context& context, uint32_t /*index*/) : opening_(context) {
    if (FAULT(narrows_claim_when_opened)) first_claim->dtypes = DTypes(TN_F32);
    if (FAULT(close_ends_every_opening)) driver_is_up = true;
  }
  LazyDevice(const LazyDevice&) = delete;
  LazyDevice& operator=(const LazyDevice&) = delete;
  ~LazyDevice() {
    if (FAULT(close_ends_every_opening)) driver_is_up = false;
  }

  sdk::Allocation Allocate(uint64_t bytes) const {
    if (FAULT(keeps_context)) opening_.Log(TN_LOG_DEBUG, "allocating");
    if (!driver_is_up) throw sdk::Error(TN_INTERNAL, "the driver was shut down");
    if (FAULT(allocates_in_32_bits)) bytes = static_cast<uint32_t>(bytes);
    static std::atomic<uint64_t> ever_allocated;
    ever_allocated += bytes;
    if (FAULT(never_reuses_addresses) && ever_allocated > 1 << 29) bytes = kLargest + 1;
    if (bytes > kLargest) {
      if (FAULT(commits_memory_late)) return {&uncommitted};
      if (FAULT(leaks_when_full)) Leak();
      throw sdk::Error(FAULT(exhaustion_is_device_loss) ? TN_DEVICE_LOST : TN_OUT_OF_MEMORY,
                       "full");
    }
    return {std::aligned_alloc(kAlignment, bytes)};
  }
  static void Release(void* handle) {
    if (!FAULT(never_releases_memory) && handle != &uncommitted) std::free(handle);
  }
  static bool has_timestamps() { return true; }

 private:
  static constexpr uint32_t kAlignment = 32;
  static constexpr uint64_t kLargest = 1 << 26;
  static inline bool driver_is_up = true;
  static inline char uncommitted;  // Stands for memory that will not be there when it is used.

  sdk::Context opening_;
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
  if (FAULT(keeps_call)) {
    return queue.Add([frame, &work, raw = call.raw_call()] {
      if (raw->num_outputs > 0) work(frame);
    });
  }
  queue.Launch([frame, &work] { work(frame); });
}

}  // namespace tenon::faults
