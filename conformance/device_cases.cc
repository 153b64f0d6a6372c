// Memory, queues, events, extensions and one kernel, called directly in ways that the ABI allows
// but that today's host may never use.
#include "conformance/bare_kernel.h"
#include "conformance/cases.h"
#include "conformance/stress.h"

namespace tenon::conformance {
namespace {

using Block = OpenDevice::Block;

// Frees the status.
int32_t CodeOf(tn_status* status) { return BareHost::Take(status).first; }

void Offsets(Bench& bench) {
  bench.NeedMemory();
  constexpr size_t kBytes = 8192;
  void* queue = bench.device.NewQueue();
  const Block block = bench.device.Allocate(kBytes);
  std::string model = bench.Noise(kBytes);
  bench.device.Write(queue, block, 0, bench.Noise(0) = model);
  for (const size_t bytes : {1, 2, 3, 4, 7, 64, 257, 4099}) {
    for (const size_t offset : {size_t{0}, size_t{1}, size_t{6}, size_t{256}, kBytes - bytes}) {
      const std::string where =
          std::to_string(bytes) + " bytes at offset " + std::to_string(offset);
      const std::string& data = bench.Noise(bytes);
      bench.device.Write(queue, block, offset, data);
      model.replace(offset, bytes, data);
      Same(bench.ReadNow(queue, block, kBytes), model, "after a write of " + where);

      std::string& into = bench.Noise(bytes + 32);
      const std::string expected = std::string(into).replace(3, bytes, data);
      const tn_buffer part{block.handle, offset, bytes};
      BareHost::Succeed(
          bench.device.backend().memory->read(bench.device.context(), queue, &into[3], &part),
          "read");
      bench.device.Finish(queue);
      Same(into, expected, "in the host memory around a read of " + where);
    }
  }
}

// Larger than a staging buffer is likely to be.
void LargeCopy(Bench& bench) {
  bench.NeedMemory();
  const uint64_t limit = bench.device.info().max_buffer_bytes;
  const size_t bytes = std::min<uint64_t>(9 << 20, limit != 0 ? limit / 2 : ~uint64_t{0}) + 5;
  void* queue = bench.device.NewQueue();
  const Block block = bench.device.Allocate(bytes);
  const std::string& data = bench.Noise(bytes);
  bench.device.Write(queue, block, 0, data);
  Same(bench.ReadNow(queue, block, bytes), data, "after a large write and read");
}

void Disjoint(Bench& bench) {
  bench.NeedMemory();
  void* queue = bench.device.NewQueue();
  for (const char* when :
       {"with many allocations alive", "with allocations made after a release"}) {
    std::vector<std::pair<Block, std::string_view>> blocks;
    for (uint64_t i = 0; i < 40; ++i) {
      const uint64_t bytes = bench.device.alignment() * (1 + (i * 7 + when[5]) % 23);
      blocks.emplace_back(bench.device.Allocate(bytes), bench.Noise(bytes));
      bench.device.Write(queue, blocks.back().first, 0, blocks.back().second);
    }
    for (const auto& [block, data] : blocks)
      Same(bench.ReadNow(queue, block, data.size()), data, when);
    bench.device.ReleaseAll();
    queue = bench.device.NewQueue();
  }
}

void Mapping(Bench& bench) {
  bench.NeedMemory();
  void* queue = bench.device.NewQueue();
  for (const size_t bytes : {4096, 8, 1000, 24}) {
    const Block block = bench.device.Allocate(bytes);
    if (block.mapped == nullptr) Skip("the device's memory is not mapped");
    Require(
        reinterpret_cast<uintptr_t>(block.mapped) % std::max(bench.device.info().alignment, 1U) ==
            0,
        "mapped memory is not aligned as the device states");
    const std::string& first = bench.Noise(bytes);
    std::memcpy(block.mapped, first.data(), bytes);
    Same(bench.ReadNow(queue, block, bytes), first, "in a read of what was stored in the mapping");
    const std::string& second = bench.Noise(bytes);
    bench.device.Write(queue, block, 0, second);
    bench.device.Finish(queue);
    Same({static_cast<char*>(block.mapped), bytes}, second, "in the mapping after a write");
  }
}

constexpr uint64_t kTooMuch = (uint64_t{1} << 60) + 4096;

// Nothing if the device is exhausted, which a driver may find only when the memory is first used.
std::optional<Block> TryAllocate(Bench& bench, uint64_t bytes) {
  OpenDevice& device = bench.device;
  const tn_memory_api& api = *device.backend().memory;
  tn_context* context = device.context();
  Block block;
  tn_status* status = api.allocate(context, bytes, &block.handle, &block.mapped);
  if (status == nullptr) {
    device.Defer([=] { api.release(context, block.handle); });
    void* queue = device.NewQueue();
    const tn_buffer start{block.handle, 0, 1};
    status = api.write(context, queue, &start, "");
    if (status == nullptr && device.backend().queues != nullptr) {
      status = device.backend().queues->finish(context, queue);
    }
  }
  const auto [code, message] = BareHost::Take(status);
  Require(code == TN_OK || code == TN_OUT_OF_MEMORY,
          std::to_string(bytes) +
              " bytes were refused with another code than TN_OUT_OF_MEMORY: " + message);
  return code == TN_OK ? std::optional(block) : std::nullopt;
}

// Far enough to need more than 32 bits, but a software device's memory is the machine's own.
void Largest(Bench& bench) {
  bench.NeedMemory();
  const tn_device_info& info = bench.device.info();
  if (info.max_buffer_bytes == 0) Skip("the device states no largest buffer");
  const uint64_t most = (info.flags & TN_DEVICE_SOFTWARE) != 0 ? 1 << 28 : uint64_t{4097} << 20;
  const uint64_t alignment = bench.device.alignment();
  const uint64_t bytes = std::min(info.max_buffer_bytes, most) / alignment * alignment;
  const std::optional<Block> block = TryAllocate(bench, bytes);
  if (!block) {
    bench.device.ReleaseAll();
    for (int i = 0; i < 3; ++i) {
      if (!TryAllocate(bench, (bytes / 2 + alignment - 1) / alignment * alignment)) {
        Skip("the device has no room now for its largest buffer");
      }
    }
    Fail("max_buffer_bytes is too high: " + std::to_string(bytes) +
         " bytes were refused, with room for three buffers of half that");
  }
  // An offset that loses its high bits lands on an earlier one of these.
  std::vector<uint64_t> offsets = {0};
  for (uint64_t at = 8; at + 8 <= bytes; at *= 2) offsets.push_back(at);
  if (bytes >= offsets.back() + 16) offsets.push_back(bytes - 8);
  void* queue = bench.device.NewQueue();
  std::vector<std::string_view> written;
  for (const uint64_t at : offsets) {
    bench.device.Write(queue, *block, at, written.emplace_back(bench.Noise(8)));
  }
  for (size_t i = 0; i < offsets.size(); ++i) {
    const std::string& read = bench.Read(queue, *block, offsets[i], 8);
    bench.device.Finish(queue);
    Same(read, written[i],
         "after writes all over the largest buffer, at offset " + std::to_string(offsets[i]));
  }
}

void OutOfMemory(Bench& bench) {
  bench.NeedMemory();
  Require(!TryAllocate(bench, kTooMuch), "allocate claimed to give 2^60 bytes");
  void* queue = bench.device.NewQueue();
  const Block block = bench.device.Allocate(100);
  const std::string& data = bench.Noise(100);
  bench.device.Write(queue, block, 0, data);
  Same(bench.ReadNow(queue, block, 100), data, "after running out of memory");
}

// Large and small copies alternate, since a device may send them by different ways.
void Order(Bench& bench) {
  bench.NeedMemory();
  constexpr size_t kBytes = 1 << 17;
  void* queue = bench.device.NewQueue();
  bench.device.Finish(queue);
  const Block block = bench.device.Allocate(kBytes);
  std::string model(kBytes, '\0');
  std::vector<std::pair<std::string_view, std::string>> reads;
  for (size_t i = 0; i < 80; ++i) {
    const std::string& data = bench.Noise(i % 16 == 0 ? kBytes : 16 + i);
    bench.device.Write(queue, block, 0, data);
    model.replace(0, data.size(), data);
    if (i % 3 != 0) reads.emplace_back(bench.Read(queue, block, 0, 200), model.substr(0, 200));
  }
  bench.device.Finish(queue);
  for (const auto& [actual, expected] : reads) {
    Same(actual, expected, "with reads and writes in order on one queue, after finish");
  }
}

void TwoQueues(Bench& bench) {
  bench.NeedMemory();
  std::array<void*, 2> queues = {bench.device.NewQueue(), bench.device.NewQueue()};
  for (const size_t first : {0, 1}) {
    std::array<std::string_view, 2> written;
    std::array<std::string_view, 2> read;
    for (const size_t i : {0, 1}) {
      const Block block = bench.device.Allocate(5000);
      bench.device.Write(queues[i], block, 0, written[i] = bench.Noise(5000));
      read[i] = bench.Read(queues[i], block, 0, 5000);
    }
    for (const size_t i : {first, 1 - first}) {
      bench.device.Finish(queues[i]);
      Same(read[i], written[i], "with work on two queues, after this one's finish");
    }
  }
}

void HostWaits(Bench& bench) {
  bench.NeedMemory();
  constexpr size_t kBytes = 1 << 18;
  void* queue = bench.device.NewQueue();
  void* event = bench.device.NewEvent();
  bench.Record(queue, event);
  bench.Wait(nullptr, event);
  const Block block = bench.device.Allocate(kBytes);
  for (int round = 0; round < 3; ++round) {
    const std::string& data = bench.Noise(kBytes);
    bench.device.Write(queue, block, 0, data);
    const std::string& copy = bench.Read(queue, block, 0, kBytes);
    bench.Record(queue, event);
    bench.Wait(nullptr, event);
    Same(copy, data, "after the host waited for an event that was recorded again");
    bench.Wait(nullptr, event);
  }
}

void QueueWaits(Bench& bench) {
  bench.NeedMemory();
  constexpr size_t kBytes = 1 << 18;
  std::array<void*, 2> queues = {bench.device.NewQueue(), bench.device.NewQueue()};
  void* event = bench.device.NewEvent();
  const Block block = bench.device.Allocate(kBytes);
  for (int round = 0; round < 4; ++round) {
    const std::array<std::string_view, 2> data = {bench.Noise(kBytes), bench.Noise(kBytes)};
    std::string& copy = bench.Noise(kBytes);
    void* writer = queues[round % 2];
    void* reader = queues[1 - round % 2];
    for (int i = 0; i < 8; ++i) bench.device.Write(writer, block, 0, data[i == 7 ? 1 : 0]);
    bench.Record(writer, event);
    bench.Wait(reader, event);
    bench.device.Read(reader, copy, block, 0);
    bench.device.Finish(reader);
    Same(copy, data[1], "in a read on a queue that waited for the writing queue's event");
    bench.device.Finish(writer);
  }
}

void Timestamps(Bench& bench) {
  const auto* api = bench.device.Extension<tn_timestamp_api>(TN_TIMESTAMP_EXTENSION, 1);
  if (api == nullptr) Skip("the device has no timestamps");
  void* queue = bench.device.NewQueue();
  const Block block = bench.device.Allocate(1 << 16);
  const std::string& data = bench.Noise(1 << 16);
  uint64_t last = 0;
  for (const size_t count : {3, 70, 2}) {
    for (size_t i = 0; i < count; ++i) {
      bench.device.Write(queue, block, 0, data);
      BareHost::Succeed(api->stamp(bench.device.context(), queue), "stamp");
    }
    bench.device.Finish(queue);
    constexpr uint64_t kUnset = ~uint64_t{0};
    std::vector<uint64_t> times(count + 1, kUnset);
    BareHost::Succeed(api->collect(bench.device.context(), queue, times.data(), count), "collect");
    Require(times[count] == kUnset && times[count - 1] != kUnset, "collect gave another count");
    Require(times[0] >= last && std::is_sorted(times.begin(), times.end()),
            "timestamps go backwards, or collect did not forget the earlier ones");
    last = times[count - 1];
  }
}

// The first element-wise op that the plugin has a kernel for. On positive whole numbers, each of
// them multiplies by a factor.
class Scaling {
 public:
  explicit Scaling(Bench& bench, bool fleeting = false)
      : row_(Find(bench)),
        kernel(bench, FindClaim(bench, row_.op), std::vector<DType>(row_.inputs, TN_F32), {},
               fleeting) {}

  void SetInput(int start) {
    for (size_t i = 0; i < row_.inputs; ++i) kernel.SetInput(i, start);
  }
  void ExpectOutput(int start, const std::string& when) {
    kernel.ExpectOutput(start * row_.factor, row_.factor, when);
  }

 private:
  struct Row {
    std::string_view op;
    int factor;
    size_t inputs = 1;
  };

  static Row Find(const Bench& bench) {
    for (const Row& row : {Row{"Add", 2, 2}, {"Relu", 1}, {"Neg", -1}, {"Abs", 1}, {"Floor", 1}}) {
      if (FindClaim(bench, row.op) != nullptr) return row;
    }
    Skip("the plugin has no kernel for a plain element-wise op");
  }

  Row row_;

 public:
  BareKernel kernel;
};

template <bool kFleeting>
void OneKernel(Bench& bench) {
  Scaling node(bench, kFleeting);
  for (const int start : {1, 50}) {
    node.SetInput(start);
    node.kernel.Launch();
    node.SetInput(7);
    node.ExpectOutput(start,
                      kFleeting ? "with each node and call wiped after its callback returned"
                                : "after a write, a launch, another write and a read on one queue");
  }
}

const tn_replay_api& NeedReplay(const Bench& bench) {
  const auto* api = bench.device.Extension<tn_replay_api>(TN_REPLAY_EXTENSION, 1);
  if (api == nullptr) Skip("the device does not record");
  return *api;
}

void Replay(Bench& bench) {
  const tn_replay_api& api = NeedReplay(bench);
  Scaling node(bench);
  BareKernel& kernel = node.kernel;
  tn_context* context = bench.device.context();
  node.SetInput(1);
  kernel.ClearOutput();
  BareHost::Succeed(api.begin(context, kernel.queue()), "begin");
  kernel.Launch();
  void* recording = nullptr;
  BareHost::Succeed(api.end(context, kernel.queue(), &recording), "end");
  bench.device.Defer([=] { api.destroy(context, recording); });
  kernel.ExpectOutput(0, 0, "after a launch that was to be recorded and not run");
  for (const int start : {10, 20}) {
    for (const int input : {3, start}) {
      node.SetInput(input);
      BareHost::Succeed(api.replay(context, kernel.queue(), recording), "replay");
    }
    node.ExpectOutput(start, "after two replays with no wait between");
  }
}

// What `end` finds when the first launch failed before it recorded anything.
void EmptyRecording(Bench& bench) {
  const tn_replay_api& api = NeedReplay(bench);
  Scaling node(bench);
  tn_context* context = bench.device.context();
  node.SetInput(1);
  node.kernel.ClearOutput();
  BareHost::Succeed(api.begin(context, node.kernel.queue()), "begin");
  void* recording = nullptr;
  if (CodeOf(api.end(context, node.kernel.queue(), &recording)) != TN_OK) {
    Skip("the device refuses an empty recording");
  }
  api.destroy(context, recording);
  node.kernel.Launch();
  node.ExpectOutput(1, "in a launch after a recording that was ended empty");
}

// An index out of range is the one failure that can be asked of a sound device. One that runs on
// without noticing is within its rights.
void StickyFailure(Bench& bench) {
  bench.NeedMemory();
  bench.NeedQueues();
  const tn_claim* claim = FindClaim(bench, "Gather");
  if (claim == nullptr) Skip("the plugin has no kernel for Gather, which the case makes fail");
  OpenDevice& device = bench.device;
  tn_context* context = device.context();
  const tn_queue_api api = Padded(device.backend().queues);
  const auto gather = [&] {
    return BareKernel(bench, claim, {TN_F32, TN_I64}, Attributes().SetInt("axis", 0));
  };
  BareKernel failing = gather();
  void* other = device.NewQueue();
  void* event = bench.has_events() ? device.NewEvent() : nullptr;
  const Block block = device.Allocate(64);
  const std::string& before = bench.Noise(64);
  device.Write(other, block, 0, before);
  device.Finish(other);

  failing.SetInput(0, 1);
  failing.SetInput(1, BareKernel::kCount - 1);
  CodeOf(failing.TryLaunch());
  const bool recorded =
      event != nullptr && CodeOf(api.record_event(context, failing.queue(), event)) == TN_OK;
  const int32_t waited = recorded ? CodeOf(api.wait_event(context, nullptr, event)) : TN_OK;
  const int32_t code = CodeOf(api.finish(context, failing.queue()));
  if (code == TN_OK && waited == TN_OK) Skip("an index out of range does not fail the queue");
  Require(code != TN_OK, "`finish` succeeded after a wait for an event had returned a failure");
  Require(!recorded || waited == code,
          "a wait for an event that was recorded after a failure did not return that failure");

  const tn_buffer whole{block.handle, 0, before.size()};
  CodeOf(device.backend().memory->write(context, failing.queue(), &whole, bench.Noise(64).data()));
  Require(CodeOf(api.finish(context, failing.queue())) == code,
          "a failure is sticky, but a second `finish` did not return it");
  if (code == TN_DEVICE_LOST) return;
  Same(bench.ReadNow(other, block, 64), before,
       "work on a queue that has failed must be dropped, but after a write there");
  if (recorded) {
    const int32_t held = CodeOf(api.wait_event(context, other, event));
    const int32_t finished = CodeOf(api.finish(context, other));
    Require(held == code || finished == code,
            "a queue that waited for the event of a failed queue did not get the failure");
  }
  BareKernel sound = gather();
  sound.SetInput(0, 1);
  sound.SetInput(1, BareKernel::kCount - 1, -1);
  sound.Launch();
  sound.ExpectOutput(BareKernel::kCount, -1, "on the queue that replaced one that failed");
}

void Leaks(Bench& bench) {
  OpenDevice& device = bench.device;
  if (device.backend().memory == nullptr && device.backend().queues == nullptr) {
    Skip("the device has neither memory nor queues");
  }
  const std::string& data = bench.Noise(5000);
  CheckNoLeak("a buffer, a queue and an event are made, used and released", [&] {
    void* queue = device.NewQueue();
    device.Write(queue, device.Allocate(data.size()), 0, data);
    if (bench.has_events()) bench.Record(queue, device.NewEvent());
    device.ReleaseAll();
  });
}

void OpenLeaks(Bench& bench) {
  const tn_backend& backend = bench.device.backend();
  if (backend.open_device == nullptr) Skip("the plugin has nothing to open");
  tn_context* context = bench.host.NewContext();
  CheckNoLeak("the device is opened and closed", [&] {
    void* device = context->device = nullptr;
    BareHost::Succeed(backend.open_device(context, bench.index, &device), "open_device");
    context->device = device;
    if (backend.close_device != nullptr) backend.close_device(context);
  });
}

void ListingLeaks(Bench& bench) {
  CheckNoLeak("the devices are listed", [&] { bench.host.ListDevices(); });
}

void ExhaustionLeaks(Bench& bench) {
  bench.NeedMemory();
  CheckNoLeak("an allocation is refused", [&] {
    TryAllocate(bench, kTooMuch);
    bench.device.ReleaseAll();
  });
}

struct DeviceCase {
  const char* name;
  void (*run)(Bench&);
  bool newer_host = false;
};

constexpr auto kDeviceCases = std::to_array<DeviceCase>({
    {"structs/shortest", OneKernel<false>},
    {"structs/longer", OneKernel<false>, true},
    {"structs/lifetime", OneKernel<true>},
    {"memory/offsets", Offsets},
    {"memory/large-copy", LargeCopy},
    {"memory/disjoint", Disjoint},
    {"memory/mapping", Mapping},
    {"memory/largest", Largest},
    {"memory/exhaustion", OutOfMemory},
    {"queue/order", Order},
    {"queue/two-queues", TwoQueues},
    {"queue/failure", StickyFailure},
    {"event/host-waits", HostWaits},
    {"event/queue-waits", QueueWaits},
    {"extension/timestamps", Timestamps},
    {"extension/replay", Replay},
    {"extension/empty-recording", EmptyRecording},
    {"leaks/objects", Leaks},
    {"leaks/open", OpenLeaks},
    {"leaks/listing", ListingLeaks},
    {"leaks/exhaustion", ExhaustionLeaks},
});

}  // namespace

void AddDeviceCases(Cases& cases) {
  for (const DeviceCase& row : kDeviceCases) {
    cases.push_back({std::string("contract/") + row.name, [&row](Session& session) {
                       Bench bench(session, row.newer_host);
                       row.run(bench);
                       bench.device.ReleaseAll();
                       bench.host.RequireTidy();
                       return Route::kNone;
                     }});
  }
}

}  // namespace tenon::conformance
