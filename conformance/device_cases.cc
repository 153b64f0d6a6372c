// Memory, queues, events, extensions and one kernel, called directly in ways that the ABI allows
// but that today's host may never use.
#include <chrono>
#include <deque>
#include <thread>

#include "conformance/bare_host.h"
#include "conformance/cases.h"
#include "conformance/stress.h"

namespace tenon::conformance {
namespace {

using Block = OpenDevice::Block;

class Bench {
 public:
  Bench(const Session& session, bool newer)
      : host(session, newer), index(session.device().index), device(host, index) {}

  // Host memory that stays until the device's work is done.
  std::string& Noise(size_t bytes) {
    std::string& text = memory_.emplace_back(bytes, '\0');
    for (char& byte : text) byte = static_cast<char>(random_.Next());
    return text;
  }
  // The result is there after a wait.
  std::string& Read(void* queue, const Block& from, uint64_t offset, size_t bytes) {
    std::string& to = Noise(bytes);
    device.Read(queue, to, from, offset);
    return to;
  }
  const std::string& ReadNow(void* queue, const Block& from, size_t bytes) {
    const std::string& to = Read(queue, from, 0, bytes);
    device.Finish(queue);
    return to;
  }
  void NeedMemory() const {
    if (device.backend().memory == nullptr) Skip("the device works in host memory");
  }
  void Record(void* queue, void* event) const {
    BareHost::Succeed(device.backend().queues->record_event(device.context(), queue, event),
                      "record_event");
  }
  void Wait(void* queue, void* event) const {
    BareHost::Succeed(device.backend().queues->wait_event(device.context(), queue, event),
                      "wait_event");
  }

 private:
  std::deque<std::string> memory_;
  Random random_{1};

 public:
  BareHost host;
  uint32_t index;
  OpenDevice device;
};

void Same(std::string_view actual, std::string_view expected, const std::string& when) {
  const size_t at =
      std::mismatch(actual.begin(), actual.end(), expected.begin()).first - actual.begin();
  if (at == actual.size()) return;
  // `actual` is the memory that the device writes to, so work that is only late shows there.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  Fail(when + ", byte " + std::to_string(at) + " of " + std::to_string(actual.size()) +
       " is wrong" +
       (actual == expected ? "\nAll were right a moment later, so a wait is missing: `finish` or "
                             "`wait_event` returned before the work was done"
                           : ""));
}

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

void OutOfMemory(Bench& bench) {
  bench.NeedMemory();
  Block block;
  const auto [code, message] = BareHost::Take(bench.device.backend().memory->allocate(
      bench.device.context(), (uint64_t{1} << 60) + 4096, &block.handle, &block.mapped));
  Require(code != TN_OK, "allocate claimed to give 2^60 bytes");
  Require(code == TN_OUT_OF_MEMORY,
          "allocate refused 2^60 bytes with another code than TN_OUT_OF_MEMORY: " + message);
  void* queue = bench.device.NewQueue();
  block = bench.device.Allocate(100);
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

// One element-wise node on f32[kCount], taken through every phase by hand.
class BareKernel {
 public:
  explicit BareKernel(Bench& bench) : bench_(bench), structs_(bench.host.structs()) {
    FindClaim();
    tn_context* context = bench.device.context();
    call_->queue = bench.device.NewQueue();
    tn_node* node = MakeNode();
    if (claim_.accepts != nullptr) Accept(claim_.accepts(context, claim_.user, node), "accepts");
    call_->state = kernel_.user;
    if (kernel_.create != nullptr) {
      auto* created = structs_.New<tn_created>();
      created->unread_inputs = unread_.data();
      Accept(kernel_.create(context, kernel_.user, node, created), "create");
      call_->state = created->state;
      Undo(kernel_.destroy, created->state);
    }
    auto* prepared = structs_.New<tn_prepared>();
    if (kernel_.prepare != nullptr) {
      auto* plan = structs_.New<tn_output_plan>();
      prepared->outputs = &plan;
      Accept(kernel_.prepare(context, call_->state, node, prepared), "prepare");
      call_->plan = prepared->plan;
      Undo(kernel_.unprepare, prepared->plan);
    }
    MakeCall(prepared->scratch_bytes);
    if (kernel_.bind != nullptr) {
      Accept(kernel_.bind(context, call_, &call_->binding), "bind");
      Undo(kernel_.unbind, call_->binding);
    }
  }
  BareKernel(const BareKernel&) = delete;
  BareKernel& operator=(const BareKernel&) = delete;
  ~BareKernel() { bench_.device.ReleaseAll(); }

  void* queue() const { return call_->queue; }
  void Launch() { BareHost::Succeed(kernel_.launch(bench_.device.context(), call_), "launch"); }
  void SetInput(float start) { Store(input_, start, 1); }
  void ClearOutput() { Store(output_, 0, 0); }
  void ExpectOutput(float start, const std::string& when) {
    Same(bench_.ReadNow(queue(), output_, kBytes), Ramp(start * factor_, factor_), when);
  }
  void ExpectCleared(const std::string& when) {
    Same(bench_.ReadNow(queue(), output_, kBytes), Ramp(0, 0), when);
  }

 private:
  static constexpr int64_t kCount = 37;
  static constexpr size_t kBytes = kCount * sizeof(float);

  static std::string Ramp(float start, float step) {
    std::array<float, kCount> elements{};
    for (size_t i = 0; i < kCount; ++i) elements[i] = start + step * static_cast<float>(i);
    return {reinterpret_cast<const char*>(elements.data()), kBytes};
  }
  void Store(const Block& block, float start, float step) {
    bench_.device.Write(queue(), block, 0, bench_.Noise(0) = Ramp(start, step));
  }
  static void Accept(tn_status* status, const std::string& call) {
    const auto [code, message] = BareHost::Take(status);
    if (code == TN_UNSUPPORTED) throw Stop(Outcome::kUnsupported, message);
    Require(code == TN_OK, call + " failed: " + message);
  }
  void Undo(void (*release)(tn_context*, void*), void* object) {
    tn_context* context = bench_.device.context();
    if (release != nullptr) bench_.device.Defer([=] { release(context, object); });
  }

  void FindClaim() {
    // On positive whole numbers each of these multiplies by a factor.
    constexpr auto kOps = std::to_array<std::pair<std::string_view, float>>(
        {{"Add", 2}, {"Relu", 1}, {"Neg", -1}, {"Abs", 1}, {"Floor", 1}});
    const tn_backend& backend = bench_.device.backend();
    for (const auto& [op, factor] : kOps) {
      for (const tn_claim* claim : std::span(backend.claims, backend.num_claims)) {
        claim_ = Padded(claim);
        if (claim_.op != op || claim_.kernel == nullptr || !Contains(claim_.dtypes, TN_F32))
          continue;
        kernel_ = Padded(claim_.kernel);
        factor_ = factor;
        call_->num_inputs = op == "Add" ? 2 : 1;
        return;
      }
    }
    Skip("the plugin has no kernel for a plain element-wise op");
  }

  tn_node* MakeNode() {
    for (uint32_t i = 0; i < values_.size(); ++i) {
      auto* value = structs_.New<tn_value>();
      value->name = "value";
      value->dtype = TN_F32;
      value->rank = 1;
      value->index = i;
      value->dims = &kCount;
      values_[i] = value;
    }
    auto* node = structs_.New<tn_node>();
    node->name = "node";
    node->op = claim_.op;
    node->version = 1;
    node->inputs = &values_[0];
    node->outputs = &values_[2];
    node->num_inputs = call_->num_inputs;
    node->num_outputs = 1;
    return node;
  }

  const tn_arg* MakeArg(DType dtype, const int64_t* count, const Block& block) {
    auto* arg = structs_.New<tn_arg>();
    arg->dtype = dtype;
    arg->rank = 1;
    arg->dims = count;
    arg->data = block.mapped;
    arg->buffer = {block.handle, 0, ByteSize(dtype, *count)};
    return arg;
  }

  void MakeCall(uint64_t scratch_bytes) {
    input_ = bench_.device.Allocate(kBytes);
    output_ = bench_.device.Allocate(kBytes);
    args_ = {MakeArg(TN_F32, &kCount, input_), MakeArg(TN_F32, &kCount, input_),
             MakeArg(TN_F32, &kCount, output_)};
    scratch_bytes_ = static_cast<int64_t>(scratch_bytes);
    call_->scratch = MakeArg(TN_U8, &scratch_bytes_,
                             scratch_bytes > 0 ? bench_.device.Allocate(scratch_bytes) : Block{});
    call_->inputs = &args_[0];
    call_->outputs = &args_[2];
    call_->num_outputs = 1;
  }

  Bench& bench_;
  Structs& structs_;
  tn_call* call_ = structs_.New<tn_call>();
  tn_claim claim_{};
  tn_kernel kernel_{};
  float factor_ = 1;
  std::array<const tn_value*, 3> values_{};
  std::array<const tn_arg*, 3> args_{};
  std::array<uint8_t, 2> unread_{};
  int64_t scratch_bytes_ = 0;
  Block input_;
  Block output_;
};

void OneKernel(Bench& bench) {
  BareKernel kernel(bench);
  for (const float start : {1.0F, 50.0F}) {
    kernel.SetInput(start);
    kernel.Launch();
    kernel.SetInput(7);
    kernel.ExpectOutput(start, "after a write, a launch, another write and a read on one queue");
  }
}

void Replay(Bench& bench) {
  const auto* api = bench.device.Extension<tn_replay_api>(TN_REPLAY_EXTENSION, 1);
  if (api == nullptr) Skip("the device does not record");
  BareKernel kernel(bench);
  tn_context* context = bench.device.context();
  kernel.SetInput(1);
  kernel.ClearOutput();
  BareHost::Succeed(api->begin(context, kernel.queue()), "begin");
  kernel.Launch();
  void* recording = nullptr;
  BareHost::Succeed(api->end(context, kernel.queue(), &recording), "end");
  bench.device.Defer([=] { api->destroy(context, recording); });
  kernel.ExpectCleared("after a launch that was to be recorded and not run");
  for (const float start : {10.0F, 20.0F}) {
    for (const float input : {3.0F, start}) {
      kernel.SetInput(input);
      BareHost::Succeed(api->replay(context, kernel.queue(), recording), "replay");
    }
    kernel.ExpectOutput(start, "after two replays with no wait between");
  }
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
    if (Padded(device.backend().queues).create_event != nullptr) {
      bench.Record(queue, device.NewEvent());
    }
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

struct DeviceCase {
  const char* name;
  void (*run)(Bench&);
  bool newer_host = false;
};

constexpr auto kDeviceCases = std::to_array<DeviceCase>({
    {"structs/shortest", OneKernel},
    {"structs/longer", OneKernel, true},
    {"memory/offsets", Offsets},
    {"memory/large-copy", LargeCopy},
    {"memory/disjoint", Disjoint},
    {"memory/mapping", Mapping},
    {"memory/exhaustion", OutOfMemory},
    {"queue/order", Order},
    {"queue/two-queues", TwoQueues},
    {"event/host-waits", HostWaits},
    {"event/queue-waits", QueueWaits},
    {"extension/timestamps", Timestamps},
    {"extension/replay", Replay},
    {"leaks/objects", Leaks},
    {"leaks/open", OpenLeaks},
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
