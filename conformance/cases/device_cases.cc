// Memory, queues, events, extensions and one kernel, called directly in ways that the ABI allows
// but that today's host may never use.
#include "conformance/cases/bare_kernel.h"
#include "conformance/cases/cases.h"
#include "conformance/cases/stress.h"

namespace tenon::conformance {
namespace {

using Block = OpenDevice::Block;

// Frees the status.
int32_t CodeOf(tn_status* status) { return BareHost::Take(status).first; }

void Offsets(DeviceFixture& fixture) {
  fixture.NeedMemory();
  constexpr size_t kBytes = 8192;
  void* queue = fixture.device.NewQueue();
  const Block block = fixture.device.Allocate(kBytes);
  std::string model = fixture.Noise(kBytes);
  fixture.device.Write(queue, block, 0, fixture.Noise(0) = model);
  for (const size_t bytes : {1, 2, 3, 4, 7, 64, 257, 4099}) {
    for (const size_t offset : {size_t{0}, size_t{1}, size_t{6}, size_t{256}, kBytes - bytes}) {
      const std::string where =
          std::to_string(bytes) + " bytes at offset " + std::to_string(offset);
      const std::string& data = fixture.Noise(bytes);
      fixture.device.Write(queue, block, offset, data);
      model.replace(offset, bytes, data);
      RequireSameBytes(fixture.ReadNow(queue, block, kBytes), model, "after a write of " + where);

      std::string& into = fixture.Noise(bytes + 32);
      const std::string expected = std::string(into).replace(3, bytes, data);
      const tn_buffer part{block.handle, offset, bytes};
      BareHost::Succeed(
          fixture.device.backend().memory->read(fixture.device.context(), queue, &into[3], &part),
          "read");
      fixture.device.Finish(queue);
      RequireSameBytes(into, expected, "in the host memory around a read of " + where);
    }
  }
}

// Larger than a staging buffer is likely to be.
void LargeCopy(DeviceFixture& fixture) {
  fixture.NeedMemory();
  const uint64_t limit = fixture.device.info().max_buffer_bytes;
  const size_t bytes = std::min<uint64_t>(9 << 20, limit != 0 ? limit / 2 : ~uint64_t{0}) + 5;
  void* queue = fixture.device.NewQueue();
  const Block block = fixture.device.Allocate(bytes);
  const std::string& data = fixture.Noise(bytes);
  fixture.device.Write(queue, block, 0, data);
  RequireSameBytes(fixture.ReadNow(queue, block, bytes), data, "after a large write and read");
}

// Sizes on both sides of each that a staging buffer may have, at ever larger offsets. No wait comes
// between the copies, so that such a buffer is still in use when the next one needs it.
void CopySizes(DeviceFixture& fixture) {
  fixture.NeedMemory();
  const uint64_t limit = fixture.device.info().max_buffer_bytes;
  std::vector<size_t> sizes;
  size_t total = 0;
  for (size_t power = 256; power <= 1 << 21 && (limit == 0 || 8 * power <= limit); power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 3});
    total += 3 * power + 2;
  }
  void* queue = fixture.device.NewQueue();
  const Block block = fixture.device.Allocate(std::max<size_t>(total, 1));
  std::vector<std::string_view> written;
  std::vector<std::string_view> read;
  for (size_t at = 0; const size_t bytes : sizes) {
    fixture.device.Write(queue, block, at, written.emplace_back(fixture.Noise(bytes)));
    at += bytes;
  }
  for (size_t at = 0; const size_t bytes : sizes) {
    read.emplace_back(fixture.Read(queue, block, at, bytes));
    at += bytes;
  }
  fixture.device.Finish(queue);
  for (size_t i = 0; i < sizes.size(); ++i) {
    RequireSameBytes(read[i], written[i],
                     "after a write and a read of " + std::to_string(sizes[i]) + " bytes");
  }
}

void Disjoint(DeviceFixture& fixture) {
  fixture.NeedMemory();
  void* queue = fixture.device.NewQueue();
  for (const char* when :
       {"with many allocations alive", "with allocations made after a release"}) {
    std::vector<std::pair<Block, std::string_view>> blocks;
    for (uint64_t i = 0; i < 40; ++i) {
      const uint64_t bytes = fixture.device.alignment() * (1 + (i * 7 + when[5]) % 23);
      blocks.emplace_back(fixture.device.Allocate(bytes), fixture.Noise(bytes));
      fixture.device.Write(queue, blocks.back().first, 0, blocks.back().second);
    }
    for (const auto& [block, data] : blocks)
      RequireSameBytes(fixture.ReadNow(queue, block, data.size()), data, when);
    fixture.device.ReleaseAll();
    queue = fixture.device.NewQueue();
  }
}

void Mapping(DeviceFixture& fixture) {
  fixture.NeedMemory();
  void* queue = fixture.device.NewQueue();
  for (const size_t bytes : {4096, 8, 1000, 24}) {
    const Block block = fixture.device.Allocate(bytes);
    if (block.mapped == nullptr) Skip("the device's memory is not mapped");
    Require(
        reinterpret_cast<uintptr_t>(block.mapped) % std::max(fixture.device.info().alignment, 1U) ==
            0,
        "mapped memory is not aligned as the device states");
    const std::string& first = fixture.Noise(bytes);
    std::memcpy(block.mapped, first.data(), bytes);
    RequireSameBytes(fixture.ReadNow(queue, block, bytes), first,
                     "in a read of what was stored in the mapping");
    const std::string& second = fixture.Noise(bytes);
    fixture.device.Write(queue, block, 0, second);
    fixture.device.Finish(queue);
    RequireSameBytes({static_cast<char*>(block.mapped), bytes}, second,
                     "in the mapping after a write");
  }
}

constexpr uint64_t kTooMuch = (uint64_t{1} << 60) + 4096;

// Nothing if the device is exhausted, which a driver may find only when the memory is first used.
std::optional<Block> TryAllocate(DeviceFixture& fixture, uint64_t bytes) {
  OpenDevice& device = fixture.device;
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
void Largest(DeviceFixture& fixture) {
  fixture.NeedMemory();
  const tn_device_info& info = fixture.device.info();
  if (info.max_buffer_bytes == 0) Skip("the device states no largest buffer");
  const uint64_t most = (info.flags & TN_DEVICE_SOFTWARE) != 0 ? 1 << 28 : uint64_t{4097} << 20;
  const uint64_t alignment = fixture.device.alignment();
  const uint64_t bytes = std::min(info.max_buffer_bytes, most) / alignment * alignment;
  const std::optional<Block> block = TryAllocate(fixture, bytes);
  if (!block) {
    fixture.device.ReleaseAll();
    for (int i = 0; i < 3; ++i) {
      if (!TryAllocate(fixture, (bytes / 2 + alignment - 1) / alignment * alignment)) {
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
  void* queue = fixture.device.NewQueue();
  std::vector<std::string_view> written;
  for (const uint64_t at : offsets) {
    fixture.device.Write(queue, *block, at, written.emplace_back(fixture.Noise(8)));
  }
  for (size_t i = 0; i < offsets.size(); ++i) {
    const std::string& read = fixture.Read(queue, *block, offsets[i], 8);
    fixture.device.Finish(queue);
    RequireSameBytes(
        read, written[i],
        "after writes all over the largest buffer, at offset " + std::to_string(offsets[i]));
  }
}

void OutOfMemory(DeviceFixture& fixture) {
  fixture.NeedMemory();
  Require(!TryAllocate(fixture, kTooMuch), "allocate claimed to give 2^60 bytes");
  void* queue = fixture.device.NewQueue();
  const Block block = fixture.device.Allocate(100);
  const std::string& data = fixture.Noise(100);
  fixture.device.Write(queue, block, 0, data);
  RequireSameBytes(fixture.ReadNow(queue, block, 100), data, "after running out of memory");
}

// Large and small copies alternate, since a device may send them by different ways.
void Order(DeviceFixture& fixture) {
  fixture.NeedMemory();
  constexpr size_t kBytes = 1 << 17;
  void* queue = fixture.device.NewQueue();
  fixture.device.Finish(queue);
  const Block block = fixture.device.Allocate(kBytes);
  std::string model(kBytes, '\0');
  std::vector<std::pair<std::string_view, std::string>> reads;
  for (size_t i = 0; i < 80; ++i) {
    const std::string& data = fixture.Noise(i % 16 == 0 ? kBytes : 16 + i);
    fixture.device.Write(queue, block, 0, data);
    model.replace(0, data.size(), data);
    if (i % 3 != 0) reads.emplace_back(fixture.Read(queue, block, 0, 200), model.substr(0, 200));
  }
  fixture.device.Finish(queue);
  for (const auto& [actual, expected] : reads) {
    RequireSameBytes(actual, expected, "with reads and writes in order on one queue, after finish");
  }
}

void TwoQueues(DeviceFixture& fixture) {
  fixture.NeedMemory();
  std::array<void*, 2> queues = {fixture.device.NewQueue(), fixture.device.NewQueue()};
  for (const size_t first : {0, 1}) {
    std::array<std::string_view, 2> written;
    std::array<std::string_view, 2> read;
    for (const size_t i : {0, 1}) {
      const Block block = fixture.device.Allocate(5000);
      fixture.device.Write(queues[i], block, 0, written[i] = fixture.Noise(5000));
      read[i] = fixture.Read(queues[i], block, 0, 5000);
    }
    for (const size_t i : {first, 1 - first}) {
      fixture.device.Finish(queues[i]);
      RequireSameBytes(read[i], written[i], "with work on two queues, after this one's finish");
    }
  }
}

void HostWaits(DeviceFixture& fixture) {
  fixture.NeedMemory();
  constexpr size_t kBytes = 1 << 18;
  void* queue = fixture.device.NewQueue();
  void* event = fixture.device.NewEvent();
  fixture.Record(queue, event);
  fixture.Wait(nullptr, event);
  const Block block = fixture.device.Allocate(kBytes);
  for (int round = 0; round < 3; ++round) {
    const std::string& data = fixture.Noise(kBytes);
    fixture.device.Write(queue, block, 0, data);
    const std::string& copy = fixture.Read(queue, block, 0, kBytes);
    fixture.Record(queue, event);
    fixture.Wait(nullptr, event);
    RequireSameBytes(copy, data, "after the host waited for an event that was recorded again");
    fixture.Wait(nullptr, event);
  }
}

void QueueWaits(DeviceFixture& fixture) {
  fixture.NeedMemory();
  constexpr size_t kBytes = 1 << 18;
  std::array<void*, 2> queues = {fixture.device.NewQueue(), fixture.device.NewQueue()};
  void* event = fixture.device.NewEvent();
  const Block block = fixture.device.Allocate(kBytes);
  for (int round = 0; round < 4; ++round) {
    const std::array<std::string_view, 2> data = {fixture.Noise(kBytes), fixture.Noise(kBytes)};
    std::string& copy = fixture.Noise(kBytes);
    void* writer = queues[round % 2];
    void* reader = queues[1 - round % 2];
    for (int i = 0; i < 8; ++i) fixture.device.Write(writer, block, 0, data[i == 7 ? 1 : 0]);
    fixture.Record(writer, event);
    fixture.Wait(reader, event);
    fixture.device.Read(reader, copy, block, 0);
    fixture.device.Finish(reader);
    RequireSameBytes(copy, data[1],
                     "in a read on a queue that waited for the writing queue's event");
    fixture.device.Finish(writer);
  }
}

void Timestamps(DeviceFixture& fixture) {
  const auto* api = fixture.device.Extension<tn_timestamp_api>(TN_TIMESTAMP_EXTENSION, 1);
  if (api == nullptr) Skip("the device has no timestamps");
  void* queue = fixture.device.NewQueue();
  const Block block = fixture.device.Allocate(1 << 16);
  const std::string& data = fixture.Noise(1 << 16);
  uint64_t last = 0;
  for (const size_t count : {3, 70, 2}) {
    for (size_t i = 0; i < count; ++i) {
      fixture.device.Write(queue, block, 0, data);
      BareHost::Succeed(api->stamp(fixture.device.context(), queue), "stamp");
    }
    fixture.device.Finish(queue);
    constexpr uint64_t kUnset = ~uint64_t{0};
    std::vector<uint64_t> times(count + 1, kUnset);
    BareHost::Succeed(api->collect(fixture.device.context(), queue, times.data(), count),
                      "collect");
    Require(times[count] == kUnset && times[count - 1] != kUnset, "collect gave another count");
    Require(times[0] >= last && std::is_sorted(times.begin(), times.end()),
            "timestamps go backwards, or collect did not forget the earlier ones");
    last = times[count - 1];
  }
}

template <bool kFleeting, bool kQuantized = false>
void OneKernel(DeviceFixture& fixture) {
  Scaling node(fixture, kFleeting, kQuantized);
  for (const int start : {1, 50}) {
    node.SetInput(start);
    node.kernel.Launch();
    node.SetInput(7);
    node.ExpectOutput(start,
                      kFleeting ? "with each node and call wiped after its callback returned"
                                : "after a write, a launch, another write and a read on one queue");
  }
}

const tn_replay_api& NeedReplay(const DeviceFixture& fixture) {
  const auto* api = fixture.device.Extension<tn_replay_api>(TN_REPLAY_EXTENSION, 1);
  if (api == nullptr) Skip("the device does not record");
  return *api;
}

void Replay(DeviceFixture& fixture) {
  const tn_replay_api& api = NeedReplay(fixture);
  Scaling node(fixture);
  BareKernel& kernel = node.kernel;
  tn_context* context = fixture.device.context();
  node.SetInput(1);
  kernel.ClearOutput();
  BareHost::Succeed(api.begin(context, kernel.queue()), "begin");
  kernel.Launch();
  void* recording = nullptr;
  BareHost::Succeed(api.end(context, kernel.queue(), &recording), "end");
  fixture.device.Defer([=] { api.destroy(context, recording); });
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
void EmptyRecording(DeviceFixture& fixture) {
  const tn_replay_api& api = NeedReplay(fixture);
  Scaling node(fixture);
  tn_context* context = fixture.device.context();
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
void StickyFailure(DeviceFixture& fixture) {
  fixture.NeedMemory();
  fixture.NeedQueues();
  const tn_claim* claim = FindClaim(fixture, "Gather");
  if (claim == nullptr) Skip("the plugin has no kernel for Gather, which the case makes fail");
  OpenDevice& device = fixture.device;
  tn_context* context = device.context();
  const tn_queue_api api = Padded(device.backend().queues);
  const auto gather = [&] {
    return BareKernel(fixture, claim, {TN_F32, TN_I64}, Attributes().SetInt("axis", 0));
  };
  BareKernel failing = gather();
  void* other = device.NewQueue();
  void* event = fixture.has_events() ? device.NewEvent() : nullptr;
  const Block block = device.Allocate(64);
  const std::string& before = fixture.Noise(64);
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
  CodeOf(
      device.backend().memory->write(context, failing.queue(), &whole, fixture.Noise(64).data()));
  Require(CodeOf(api.finish(context, failing.queue())) == code,
          "a failure is sticky, but a second `finish` did not return it");
  if (code == TN_DEVICE_LOST) return;
  RequireSameBytes(fixture.ReadNow(other, block, 64), before,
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

void Leaks(DeviceFixture& fixture) {
  OpenDevice& device = fixture.device;
  if (device.backend().memory == nullptr && device.backend().queues == nullptr) {
    Skip("the device has neither memory nor queues");
  }
  const std::string& data = fixture.Noise(5000);
  CheckNoLeak("a buffer, a queue and an event are made, used and released", [&] {
    void* queue = device.NewQueue();
    device.Write(queue, device.Allocate(data.size()), 0, data);
    if (fixture.has_events()) fixture.Record(queue, device.NewEvent());
    device.ReleaseAll();
  });
}

void OpenLeaks(DeviceFixture& fixture) {
  const tn_backend& backend = fixture.device.backend();
  if (backend.open_device == nullptr) Skip("the plugin has nothing to open");
  tn_context* context = fixture.host.NewContext();
  CheckNoLeak("the device is opened and closed", [&] {
    void* device = context->device = nullptr;
    BareHost::Succeed(backend.open_device(context, fixture.index, &device), "open_device");
    context->device = device;
    if (backend.close_device != nullptr) backend.close_device(context);
  });
}

void ListingLeaks(DeviceFixture& fixture) {
  CheckNoLeak("the devices are listed", [&] { fixture.host.ListDevices(); });
}

void ExhaustionLeaks(DeviceFixture& fixture) {
  fixture.NeedMemory();
  CheckNoLeak("an allocation is refused", [&] {
    TryAllocate(fixture, kTooMuch);
    fixture.device.ReleaseAll();
  });
}

struct DeviceCase {
  const char* name;
  void (*run)(DeviceFixture&);
  bool newer_host = false;
};

constexpr auto kDeviceCases = std::to_array<DeviceCase>({
    {"structs/shortest", OneKernel<false>},
    {"structs/longer", OneKernel<false>, true},
    {"structs/lifetime", OneKernel<true>},
    {"structs/quantized-shortest", OneKernel<false, true>},
    {"structs/quantized-longer", OneKernel<false, true>, true},
    {"structs/quantized-lifetime", OneKernel<true, true>},
    {"memory/offsets", Offsets},
    {"memory/large-copy", LargeCopy},
    {"memory/copy-sizes", CopySizes},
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
    cases.push_back(DeviceCaseOf(row.name, row.run, row.newer_host));
  }
}

}  // namespace tenon::conformance
