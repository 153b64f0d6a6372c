// Rules of the ABI that show through programs and executors.
#include <cstdlib>
#include <future>

#include "conformance/cases/cases.h"
#include "conformance/cases/probe.h"
#include "conformance/cases/stress.h"
#include "conformance/running/trial.h"

namespace tenon::conformance {
namespace {

// Graphs that differ in one thing, which a compile cache's key must therefore hold.
constexpr auto kTwins = std::to_array<std::pair<const char*, const char*>>({
    {"op", "{Add|Sub|Mul}(T[3,9], T[3,9])"},
    {"scalar", "Mul(T[3,9], T[]({2|3|2.5})!)"},
    {"last-weight", "Add(T[2,9], T(1,1,1,1,1,1,1,1,{1|2})!)"},
    {"order", "x = T[4,4]; y = T[4,4]; {Sub|MatMul}({x, y|y, x|x, x})"},
    {"shape", "Add(T[{2,6|3,4|6,2}], T[{|1}]!)"},
    {"broadcast", "Add(T[4,4], T[{4,1|1,4}])"},
    {"axis", "Softmax<axis={0|1}>(T[4,4])"},
    {"float", "LeakyRelu<alpha={0.25|0.5}>(T[4,4])"},
    {"list", "Transpose<perm=[{0,2,1|1,0,2}]>(T[4,4,4])"},
    {"pads", "Conv<pads=[{1,1,0,0|0,0,1,1}]>(T[1,2,4,4], T[2,2,2,2]!)"},
    {"plan-time", "ReduceSum<keepdims=0>(T[4,4], i64({0|1}))"},
    {"dtype", "Add({f32[9], f32[9]|i32[9], i32[9]})"},
});

void ReleaseOrder(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  std::array<int, 3> order = {0, 1, 2};
  const Runtime runtime = session.NewRuntime();
  do {
    std::optional<Program> program = Program(probe.GraphIn(runtime), probe.options());
    std::array<std::optional<Executor>, 2> executors = {Executor(*program), Executor(*program)};
    executors[0]->KeepOnDevice(0);
    const Tensor kept = executors[0]->Run(probe.Inputs(0))[0];
    for (const int next : order) {
      if (executors[1]) probe.RunAndExpect(*executors[1], next, "after its siblings were released");
      next == 2 ? program.reset() : executors[next].reset();
    }
    probe.Expect({kept.ToHost()}, probe.Inputs(0), "an output that outlived its program");
  } while (std::next_permutation(order.begin(), order.end()));
}

// The devices of two runtimes are open at once, and the first to open closes first.
void TwoRuntimes(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  const auto open = [&](const Runtime& runtime) {
    return Executor(Program(probe.GraphIn(runtime), probe.options()));
  };
  std::optional<Executor> first = open(session.NewRuntime());
  const Runtime runtime = session.NewRuntime();
  Executor second = open(runtime);
  probe.RunAndExpect(*first, 0, "with the device open twice");
  probe.RunAndExpect(second, 1, "with the device open twice");
  first.reset();
  for (Executor executor : {second, open(runtime)}) {
    probe.RunAndExpect(executor, 2, "after another runtime closed the device");
  }
}

void Reopen(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  for (const char* when : {"when the device is first opened", "after the device was closed"}) {
    Executor executor(Program(probe.GraphIn(session.NewRuntime()), probe.options()));
    probe.RunAndExpect(executor, 0, when);
  }
}

void ExitWithLiveHandles(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  Executor executor(probe.Compile(probe.options()));
  probe.RunAndExpect(executor, 0, "in a new process");
  std::exit(0);
}

void OutputAsInput(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  const Program program = probe.Compile(probe.options());
  std::array<Executor, 2> executors = {Executor(program), Executor(program)};
  for (Executor& executor : executors) executor.KeepOnDevice(0);
  Tensor value = probe.Inputs(0)[0];
  for (int run = 0; run < 6; ++run) {
    const Tensor next = executors[run / 2 % 2].Run({value})[0];
    probe.Expect({next.ToHost()}, {value.ToHost()}, "with an earlier output, kept on the device");
    value = next;
  }
}

// The caller's memory is rewritten in place between runs.
void CallersMemory(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  Executor executor(probe.Compile(probe.options()));
  const Tensor input = AtEndOfPage(probe.Inputs(0)[0]);
  const Tensor output = AtEndOfPage(input);
  executor.BindInput(0, input);
  executor.BindOutput(0, output);
  for (int draw = 0; draw < 5; ++draw) {
    std::memcpy(input.data(), probe.Inputs(draw)[0].data(), input.bytes());
    executor.Run();
    probe.Expect({output}, probe.Inputs(draw), "with bound memory that has new contents");
    if (draw == 2) executor.Trim();
  }
}

// More shapes than any cache of plans holds, on two executors that share those plans.
void ManyShapes(Session& session, const std::string& recipe) {
  Probe probe(session, recipe, true);
  const Program program = probe.Compile(probe.options());
  const int64_t count = PlacementOf(program).expensive ? 4 : 48;
  std::vector<Sizes>& shapes = probe.trial().shapes;
  shapes.resize(1);
  while (std::ssize(shapes) < count) {
    shapes.push_back({{'a', 3}, {'n', std::ssize(shapes)}});
  }
  std::array<Executor, 2> executors = {Executor(program), Executor(program)};
  Random random(session.settings().seed);
  for (int64_t run = 0; run < 3 * count; ++run) {
    const std::vector<Tensor> inputs = probe.Inputs(run, random.Int(0, count - 1));
    probe.Expect(executors[run % 2].Run(inputs), inputs,
                 "after " + std::to_string(run) + " runs on other shapes");
  }
}

void ManyRuns(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  Executor executor(probe.Compile(probe.options()));
  const std::array<std::vector<Tensor>, 3> inputs = {probe.Inputs(0), probe.Inputs(1),
                                                     probe.Inputs(2)};
  int run = 0;
  const auto once = [&] {
    const std::vector<Tensor>& now = inputs[run++ % 3];
    probe.Expect(executor.Run(now), now, "in run " + std::to_string(run));
  };
  while (run < 300) once();
  CheckNoLeak("one executor runs ten times", [&] {
    for (int i = 0; i < 10; ++i) once();
  });
}

// More launches in one run than a ring of command buffers is likely to hold.
void LongChain(Session& session, const std::string& recipe) {
  const bool unary = recipe.find('!') == std::string::npos;
  const bool in_floats = session.device().Claims(recipe.substr(0, recipe.find('(')));
  if (!in_floats || (!unary && !recipe.starts_with("Add")))
    Skip("the device has no op that can be repeated safely");
  const int length = session.device().half ? 20 : 300;
  std::string chain = "v0 = T[a,n]~halves; one = T[]~pow2; ";
  for (int i = 0; i < length; ++i) {
    chain += (i + 1 < length ? "v" + std::to_string(i + 1) + " = " : "") +
             recipe.substr(0, recipe.find('(')) + "(v" + std::to_string(i) +
             (unary ? "); " : ", one); ");
  }
  Trial trial = MakeTrial(chain, TN_F32, session.device(), 0, 0, Constants::kNone, false);
  trial.unguarded = true;
  RunTrial(session, trial);
}

// The work may fail, but only with `code`.
void Attempt(int32_t code, const std::string& otherwise, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() == TN_UNSUPPORTED) throw;
    Require(error.code() == code, otherwise + ": " + error.what());
  }
}

void RunWithin(const Probe& probe, int64_t budget) {
  Attempt(TN_OUT_OF_MEMORY, "a spent budget was not reported as TN_OUT_OF_MEMORY", [&] {
    Executor executor(probe.Compile(probe.options().Set("memory_budget", std::to_string(budget))));
    probe.RunAndExpect(executor, 0, "under a memory budget");
  });
}

// Wherever a budget runs out, the failure is TN_OUT_OF_MEMORY and leaves the device usable.
void Budget(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  for (int64_t budget = 16; budget <= 1 << 20; budget *= 4) RunWithin(probe, budget);
  Executor executor(probe.Compile(probe.options()));
  probe.RunAndExpect(executor, 1, "after running out of memory");
}

constexpr const char* kNotCancelled = "cancelling was not reported as TN_CANCELLED";

// Compiles and runs several times, and cancels at a later report of progress each time.
void CancelAtEachReport(const Probe& probe) {
  for (int allowed = 0; allowed < 3; ++allowed) {
    const Options options = probe.options();
    Check(tn_options_set_progress(
        options.raw(),
        [](void* left, const char*, double) { return --*static_cast<int64_t*>(left) < 0 ? 1 : 0; },
        [](void* left) { delete static_cast<int64_t*>(left); }, new int64_t(allowed)));
    Attempt(TN_CANCELLED, kNotCancelled,
            [&] { Executor(probe.Compile(options)).Run(probe.Inputs(0)); });
  }
}

void Cancel(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  CancelAtEachReport(probe);
  Executor executor(probe.Compile(probe.options()));
  for (int draw = 0; draw < 4; ++draw) {
    const std::vector<Tensor> inputs = probe.Inputs(draw);
    executor.BindInput(0, inputs[0]);
    executor.Start();
    executor.Cancel();
    Attempt(TN_CANCELLED, kNotCancelled, [&] { executor.Wait(); });
    probe.RunAndExpect(executor, draw + 1, "after a run was cancelled");
  }
}

// A callback fails when a host function that it calls does.
void FailureLeaks(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  CheckNoLeak("work is cancelled, and runs out of memory", [&] {
    CancelAtEachReport(probe);
    for (const int64_t budget : {16, 1024}) RunWithin(probe, budget);
  });
}

// The host replaces a queue that failed, and opens a lost device again for the next program.
void AfterFailure(Session& session, const std::string& /*recipe*/) {
  if (!session.device().Claims("Gather"))
    Skip("the device has no Gather, which the case makes fail");
  const Graph graph =
      Graph::Parse(session.runtime(), "(f32[3] x, i64[2] i) => (y) { y = Gather(x, i) }");
  const auto open = [&] {
    return Executor(session.Compile(graph, session.DeviceOptions(false, 1)));
  };
  const auto gather = [](Executor& executor, int64_t index) {
    return executor.Run(
        {Tensor::From<float>({3}, {1, 2, 3}), Tensor::From<int64_t>({2}, {0, index})});
  };
  Executor executor = open();
  for (int round = 0; round < 3; ++round) {
    try {
      gather(executor, 3);
      Skip("an index out of range does not fail the run");
    } catch (const Error& error) {
      if (error.code() == TN_UNSUPPORTED) throw;
      if (error.code() == TN_DEVICE_LOST) executor = open();
    }
    try {
      Require(SameBits(gather(executor, 2), {Tensor::From<float>({2}, {1, 3})}),
              "the run after a failed one gave wrong results");
    } catch (const Error& error) {
      Fail(std::string("a failure outlasted its run: ") + error.what());
    }
  }
}

// Each opening of a device has its own options, and precision is the one that all plugins know.
void TwoPrecisions(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  Executor earlier(probe.Compile(probe.options()));
  Executor fast(probe.Compile(probe.options().Set("precision", "fast")));
  fast.Run(probe.Inputs(0));
  Executor later(probe.Compile(probe.options()));
  for (Executor executor : {earlier, later}) {
    probe.RunAndExpect(executor, 1, "while another program allows fast precision");
  }
}

// Two threads take programs for different shapes through every phase, on one device.
void CompileAtOnce(Session& session, const std::string& recipe) {
  Probe probe(session, recipe, true);
  probe.trial().shapes = {{{'a', 3}, {'n', 5}}, {{'a', 2}, {'n', 9}}};
  const int rounds = PlacementOf(probe.Compile(probe.options())).expensive ? 2 : 8;
  const auto work = [&](const Graph& graph, size_t shape) {
    for (int round = 0; round < rounds; ++round) {
      const std::vector<Tensor> inputs = probe.Inputs(round, shape);
      probe.Expect(Executor(Program(graph, probe.options())).Run(inputs), inputs,
                   "a race: with two programs compiled and run at once");
    }
  };
  const Graph graph = probe.GraphIn(session.runtime());
  std::future<void> other = std::async(std::launch::async, work, graph.Copy(), 1);
  work(graph, 0);
  other.get();
}

void Traced(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  Executor executor(probe.Compile(probe.options().Set("trace", "true")));
  for (int draw = 0; draw < 4; ++draw) probe.RunAndExpect(executor, draw, "with a timeline kept");
}

// Every step happens on a thread of its own, which has ended before the next begins.
void AnyThread(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  const auto elsewhere = [](const std::function<void()>& work) {
    std::async(std::launch::async, work).get();
  };
  std::optional<Executor> executor;
  elsewhere(
      [&] { executor.emplace(Program(probe.GraphIn(session.NewRuntime()), probe.options())); });
  for (int draw = 0; draw < 3; ++draw) {
    elsewhere([&] { probe.RunAndExpect(*executor, draw, "on another thread than the last call"); });
  }
  elsewhere([&] { executor.reset(); });
}

void CachedWeights(Session& session, const std::string& recipe) {
  Trial trial = ProbeTrial(session.device(), recipe, 0, false);
  for (const uint64_t seed : {1, 2, 1}) {
    trial.spec.seed = seed;
    RunTrial(session, trial);
  }
}

Route RunTwins(Session& session, const std::string& recipe) {
  Route route = Route::kNone;
  for (int turn = 0; turn < 2 * WidestChoice(recipe); ++turn) {
    Trial trial = MakeTrial(recipe, TN_F32, session.device(), 0, turn, Constants::kMarked, false);
    trial.spec.seed = 0;
    try {
      route = std::max(route, RunTrial(session, trial).route);
    } catch (const Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
    }
  }
  if (route == Route::kNone) Skip("the device runs none of these graphs");
  return route;
}

struct ProgramCase {
  const char* name;
  void (*run)(Session&, const std::string& recipe);
  bool needs_new_process = false;
};

constexpr auto kProgramCases = std::to_array<ProgramCase>({
    {"lifetime/exit", ExitWithLiveHandles, true},
    {"lifetime/reopen", Reopen, true},
    {"lifetime/two-runtimes", TwoRuntimes},
    {"lifetime/release-order", ReleaseOrder},
    {"run/output-as-input", OutputAsInput},
    {"run/callers-memory", CallersMemory},
    {"run/many-shapes", ManyShapes},
    {"run/many-runs", ManyRuns},
    {"run/long-chain", LongChain},
    {"run/budget", Budget},
    {"run/cancel", Cancel},
    {"run/trace", Traced},
    {"run/any-thread", AnyThread},
    {"run/compile-at-once", CompileAtOnce},
    {"run/precision", TwoPrecisions},
    {"run/after-failure", AfterFailure},
    {"leaks/failures", FailureLeaks},
    {"cache/weights", CachedWeights},
});

}  // namespace

void AddProgramCases(const Device& device, Cases& cases) {
  for (const ProgramCase& row : kProgramCases) {
    Case& added = cases.emplace_back(ProbeCase(device, row.name, row.run));
    added.needs_new_process = row.needs_new_process;
    added.exits = row.run == ExitWithLiveHandles;
  }
  for (const auto& [name, twins] : kTwins) {
    cases.push_back({std::string("contract/cache/") + name,
                     [text = twins](Session& session) { return RunTwins(session, text); }});
  }
}

}  // namespace tenon::conformance
