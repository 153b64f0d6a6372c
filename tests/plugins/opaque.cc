// A device like a GPU: the host cannot see its memory, and work runs later, on a thread for each
// queue. Its options make it awkward:
//   max_buffer_bytes  the largest buffer
//   max_rows          declines an output whose first dimension is larger, or is stated to become so
//   fail_at           the step with this number fails, from 1: any call that makes or enqueues
//                     something, or the work itself
//   fail_code         with this code
//   ledger            the address of a Ledger, which then decides those two
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "tests/plugins/ledger.h"
#include "tests/plugins/primitive_kernels.h"

namespace tenon::testing {
namespace {

using Work = std::function<void()>;
using Storage = std::vector<uint64_t>;

int64_t NumberOption(const sdk::Context& context, const char* key, int64_t otherwise) {
  const std::optional<std::string> text = context.Option(key);
  return text ? std::stoll(*text) : otherwise;
}

void* AddressOf(const tn_buffer& buffer) {
  if (buffer.handle == nullptr) return nullptr;
  Storage& storage = *static_cast<Storage*>(buffer.handle);
  if (buffer.offset + buffer.bytes > storage.size() * sizeof(uint64_t))
    throw sdk::Error(TN_INTERNAL, "a buffer is out of range");
  return reinterpret_cast<char*>(storage.data()) + buffer.offset;
}

// Held by each object that the host must free.
using Receipt = std::shared_ptr<void>;

class Device {
 public:
  static constexpr uint32_t kAlignment = 256;

  class Queue;
  struct Recording {
    Receipt receipt;
    std::vector<Work> work;
  };
  class Event {
   public:
    explicit Event(Device& device) : receipt_(device.Make()) {}
    void Wait() const;

   private:
    friend class Queue;
    Receipt receipt_;
    Queue* queue_ = nullptr;
    uint64_t position_ = 0;
  };

  static void List(sdk::DeviceList& list) {
    list.Add(
        {.flags = TN_DEVICE_SOFTWARE,
         .name = "Opaque memory and queues",
         .kind = TN_DEVICE_GPU,
         .alignment = kAlignment,
         .max_buffer_bytes = static_cast<uint64_t>(NumberOption(list, "max_buffer_bytes", 0))});
  }

  Device(const sdk::Context& context, uint32_t /*index*/)
      : max_rows(NumberOption(context, "max_rows", INT64_MAX)),
        ledger_(reinterpret_cast<Ledger*>(
            NumberOption(context, "ledger", reinterpret_cast<intptr_t>(&own_ledger_)))) {
    own_ledger_.until_failure = NumberOption(context, "fail_at", 0);
    own_ledger_.failure =
        static_cast<int32_t>(NumberOption(context, "fail_code", TN_OUT_OF_MEMORY));
  }

  sdk::Allocation Allocate(uint64_t bytes) {
    MayFail();
    auto* storage = new Storage(bytes / sizeof(uint64_t), ~uint64_t{0});
    ledger_->bytes += BytesOf(*storage);
    return {storage};
  }
  void Release(void* handle) {
    const std::unique_ptr<Storage> storage(static_cast<Storage*>(handle));
    ledger_->bytes -= BytesOf(*storage);
  }

  void MayFail() {
    if (--ledger_->until_failure == 0)
      throw sdk::Error(ledger_->failure, "the failure that was asked for");
  }
  Receipt Make() {
    MayFail();
    ++ledger_->objects;
    return {ledger_, [](Ledger* ledger) { --ledger->objects; }};
  }

  const int64_t max_rows;

 private:
  static int64_t BytesOf(const Storage& storage) {
    return static_cast<int64_t>(storage.size() * sizeof(uint64_t));
  }

  Ledger own_ledger_;
  Ledger* const ledger_;
};

// Nothing starts until someone waits or records an event, so a host that forgets to is found out.
class Device::Queue {
 public:
  explicit Queue(Device& device)
      : device_(device), receipt_(device.Make()), thread_([this] { Serve(); }) {}
  ~Queue() {
    Change([&] { closing_ = true; });
    thread_.join();
  }

  void Enqueue(Work work) {
    device_.MayFail();
    if (recording_ != nullptr) return recording_->work.push_back(std::move(work));
    Change([&] { work_.push_back(std::move(work)); });
    ++enqueued_;
  }
  void Write(const tn_buffer& to, const void* from) {
    Enqueue([=] { std::memcpy(AddressOf(to), from, to.bytes); });
  }
  void Read(void* to, const tn_buffer& from) {
    Enqueue([=] { std::memcpy(to, AddressOf(from), from.bytes); });
  }
  void Finish() { WaitUntil(enqueued_); }

  void Record(Event& event) {
    event.queue_ = this;
    event.position_ = enqueued_;
    Change([&] { allowed_ = enqueued_; });
  }
  void WaitFor(Event& event) {
    Enqueue([event] { event.Wait(); });
  }
  void WaitUntil(uint64_t position) {
    Change([&] { allowed_ = std::max(allowed_, position); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_ >= position; });
    if (failure_ != TN_OK) throw sdk::Error(failure_, message_);
  }

  void BeginRecording() { recording_ = std::make_unique<Recording>(Recording{device_.Make()}); }
  std::unique_ptr<Recording> EndRecording() { return std::move(recording_); }
  void Replay(Recording& recording) {
    for (const Work& work : recording.work) Enqueue([&work] { work(); });
  }

 private:
  void Change(const Work& change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  void Serve() {
    for (std::unique_lock lock(mutex_);; ++done_, changed_.notify_all()) {
      changed_.wait(lock, [&] { return closing_ || done_ < allowed_; });
      if (closing_) return;
      const Work work = std::move(work_.front());
      work_.pop_front();
      if (failure_ != TN_OK) continue;
      lock.unlock();
      try {
        device_.MayFail();
        work();
        lock.lock();
      } catch (const sdk::Error& error) {
        lock.lock();
        failure_ = error.code();
        message_ = error.what();
      }
    }
  }

  Device& device_;
  Receipt receipt_;
  uint64_t enqueued_ = 0;
  std::unique_ptr<Recording> recording_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable changed_;
  std::deque<Work> work_;
  uint64_t allowed_ = 0;
  uint64_t done_ = 0;
  bool closing_ = false;
  int32_t failure_ = TN_OK;
  std::string message_;
  std::thread thread_;
};

void Device::Event::Wait() const { queue_->WaitUntil(position_); }

class Kernel {
 public:
  struct Plan {
    Receipt receipt;
  };
  struct Binding {
    Receipt receipt;
    std::vector<HostKernel::Operand> inputs;
    std::vector<HostKernel::Operand> outputs;
  };

  explicit Kernel(sdk::Creating& creating)
      : receipt_(creating.device<Device>().Make()), kernel_(creating.node()) {
    const sdk::Dims largest = creating.output().max_dims();
    if (creating.output().dim(0) < 0 && !largest.empty() &&
        largest[0] > creating.device<Device>().max_rows) {
      sdk::Decline("it may have too many rows");
    }
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    Device& device = preparing.device<Device>();
    if (preparing.output().dim(0) > device.max_rows) sdk::Decline("it has too many rows");
    return {device.Make()};
  }

  Binding Bind(const sdk::Call& call, const Plan& /*plan*/) const {
    Binding binding{call.device<Device>().Make()};
    for (size_t i = 0; i < call.num_inputs(); ++i) binding.inputs.push_back(Resolve(call.input(i)));
    for (size_t i = 0; i < call.num_outputs(); ++i)
      binding.outputs.push_back(Resolve(call.output(i)));
    return binding;
  }

  void Launch(const sdk::Call& call, const Plan& /*plan*/, Binding& binding) const {
    call.queue<Device::Queue>().Enqueue(
        [this, &binding] { kernel_.Run(binding.inputs, binding.outputs); });
  }

 private:
  static HostKernel::Operand Resolve(const sdk::Arg& arg) {
    if (!arg) return {};
    if (arg.buffer().offset % Device::kAlignment != 0)
      throw sdk::Error(TN_INTERNAL, "a buffer is not aligned");
    return {arg.dtype(), {arg.dims().begin(), arg.dims().end()}, AddressOf(arg.buffer())};
  }

  Receipt receipt_;
  HostKernel kernel_;
};

void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  for (const char* op : PrimitiveOps())
    registry.Claim<Kernel>(op, DTypes(TN_F32, TN_I32, TN_I64, TN_BOOL));
}

}  // namespace
}  // namespace tenon::testing

TENON_PLUGIN("opaque", "Tenon", "1", TN_PLUGIN_REENTRANT, tenon::testing::Register)
