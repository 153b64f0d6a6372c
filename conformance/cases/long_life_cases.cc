// Faults that show only after much use: a ring that wraps, a counter that overflows, a pool or a
// cache that fills. Every launch and copy here changes a result that is checked.
#include <deque>

#include "conformance/cases/bare_kernel.h"
#include "conformance/cases/probe.h"

namespace tenon::conformance {
namespace {

// Past a ring of 4,096 entries, and past a 16-bit counter.
constexpr int64_t kMany = 4500;
constexpr int64_t kVeryMany = 67'000;

// Three inputs take turns. Since no ring's length is a multiple of three, stale data is wrong data.
void Repeat(const Probe& probe, int64_t runs) {
  Executor executor(probe.Compile(probe.options()));
  std::array<Sample, 3> samples;
  for (int64_t run = 0; run < runs; ++run) {
    Sample& sample = samples[run % 3];
    if (run < 3) sample.inputs = probe.Inputs(run);
    const std::vector<Tensor> outputs = executor.Run(sample.inputs);
    if (run >= 3 && SameBits(outputs, sample.expected)) continue;
    const std::string when = "in run " + std::to_string(run + 1) + " of one executor";
    probe.Expect(outputs, sample.inputs, when);
    Require(run < 3, when + ": the same inputs gave other bits than before");
    sample.expected = {Tensor(outputs[0].dtype(), outputs[0].dims(), outputs[0].data())};
  }
}

void Runs(Session& session, const std::string& recipe) {
  Repeat(Probe(session, recipe), session.settings().full ? kVeryMany : kMany);
}

void Launches(Session& session, const std::string& /*recipe*/) {
  constexpr int kLength = 61;
  const bool adds = session.device().Claims("Add");
  if (!adds && !session.device().Claims("Neg")) {
    Skip("the device has no op that can be repeated safely");
  }
  // Sums of halves are exact, in half precision too.
  std::string chain = "t = T[2,8]~halves; step = T[2,8]~pow2; ";
  for (int i = 1; i <= kLength; ++i) {
    chain += std::string(i < kLength ? "t = " : "") + (adds ? "Add(t, step); " : "Neg(t); ");
  }
  Repeat(Probe(session, chain), kVeryMany / kLength);
}

// More shapes than a cache or a pool has room for, and then the first ones again.
void Plans(Session& session, const std::string& recipe) {
  constexpr int64_t kWidths = 33;
  Probe probe(session, recipe, true);
  const Program program = probe.Compile(probe.options());
  const int64_t count = PlacementOf(program).expensive ? 40 : 1100;
  Executor executor(program);
  for (int64_t run = 0; run < count + 5; ++run) {
    const int64_t shape = run % count;
    probe.trial().shapes = {{{'a', 1 + shape / kWidths}, {'n', 1 + shape % kWidths}}};
    probe.RunAndExpect(executor, run, "after " + std::to_string(run) + " other shapes");
  }
}

// Many programs live at once, each with its own weights, and executors come and go.
void Programs(Session& session, const std::string& recipe) {
  std::deque<Probe> probes;
  std::vector<Program> programs;
  do {
    const Probe& probe = probes.emplace_back(session, recipe, false, probes.size());
    programs.push_back(probe.Compile(probe.options()));
    Executor(programs.back()).Run(probe.Inputs(0));
  } while (programs.size() < (PlacementOf(programs[0]).expensive ? 20 : 270));
  for (size_t i = 0; i < programs.size(); ++i) {
    Executor executor(programs[i]);
    probes[i].RunAndExpect(executor, 1,
                           "in program " + std::to_string(i + 1) + " of many that live at once");
  }
}

// All is enqueued before the first wait.
void Backlog(DeviceFixture& fixture) {
  fixture.NeedQueues();
  Scaling node(fixture);
  const auto start = [](size_t i) { return static_cast<int>(1 + i % 499); };
  std::vector<std::string_view> outputs;
  while (outputs.size() < kMany) {
    node.SetInput(start(outputs.size()));
    node.kernel.Launch();
    outputs.emplace_back(node.kernel.ReadOutput());
  }
  // A copy may be what makes a device submit its work, so these have none between them.
  node.SetInput(500);
  for (int64_t i = 0; i < kMany; ++i) node.kernel.Launch();
  node.ExpectOutput(500, "after many launches in a row, on a queue that nothing waited for");
  for (size_t i = 0; i < outputs.size(); ++i) {
    RequireSameBytes(
        outputs[i], node.Expected(start(i)),
        "after launch " + std::to_string(i + 1) + " on a queue that nothing waited for");
  }
}

// An allocation with a mark at each end, which another that overlaps it would spoil.
class MarkedBlock {
 public:
  MarkedBlock(DeviceFixture& fixture, void* queue, uint64_t bytes)
      : fixture_(fixture), queue_(queue), ends_{0, bytes - kMark} {
    const OpenDevice& device = fixture.device;
    BareHost::Succeed(
        device.backend().memory->allocate(device.context(), bytes, &block_.handle, &block_.mapped),
        "with little memory in use, allocate");
    mark_ = fixture.Noise(kMark);
    for (const uint64_t at : ends_) fixture.device.Write(queue, block_, at, mark_);
  }
  MarkedBlock(const MarkedBlock&) = delete;
  MarkedBlock& operator=(const MarkedBlock&) = delete;
  ~MarkedBlock() {
    const OpenDevice& device = fixture_.device;
    if (const tn_queue_api* queues = device.backend().queues) {
      BareHost::Take(queues->finish(device.context(), queue_));
    }
    device.backend().memory->release(device.context(), block_.handle);
  }

  void Check(const std::string& when) const {
    const std::string& first = fixture_.Read(queue_, block_, ends_[0], kMark);
    const std::string& last = fixture_.Read(queue_, block_, ends_[1], kMark);
    fixture_.device.Finish(queue_);
    RequireSameBytes(first, mark_, when);
    RequireSameBytes(last, mark_, when);
  }

 private:
  static constexpr uint64_t kMark = 8;

  DeviceFixture& fixture_;
  void* queue_;
  std::array<uint64_t, 2> ends_;
  OpenDevice::Block block_;
  std::string_view mark_;
};

// `kLive` allocations of up to `kBytes` are replaced at random.
template <int64_t kLive, int64_t kBytes>
void Allocations(DeviceFixture& fixture) {
  fixture.NeedMemory();
  const auto alignment = static_cast<int64_t>(fixture.device.alignment());
  const auto limit = static_cast<int64_t>(fixture.device.info().max_buffer_bytes / kLive);
  const int64_t most = limit > 0 ? std::min(kBytes, limit) : kBytes;
  void* queue = fixture.device.NewQueue();
  Random random(kLive);
  std::deque<std::optional<MarkedBlock>> blocks(kLive);
  for (int64_t made = 0; made < kMany; ++made) {
    std::optional<MarkedBlock>& block = blocks[made < kLive ? made : random.Int(0, kLive - 1)];
    if (block) block->Check("after " + std::to_string(made) + " allocations");
    block.emplace(fixture, queue, random.Int(1, most / alignment) * alignment);
  }
}

}  // namespace

void AddLongLifeCases(const Device& device, Cases& cases) {
  cases.insert(
      cases.end(),
      {ProbeCase(device, "long-life/runs", Runs), ProbeCase(device, "long-life/launches", Launches),
       ProbeCase(device, "long-life/plans", Plans),
       ProbeCase(device, "long-life/programs", Programs),
       DeviceCaseOf("long-life/backlog", Backlog),
       DeviceCaseOf("long-life/small-allocations", Allocations<1100, 1024>),
       DeviceCaseOf("long-life/large-allocations", Allocations<16, 1 << 19>)});
}

}  // namespace tenon::conformance
