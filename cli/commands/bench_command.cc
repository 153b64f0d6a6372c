#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <map>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/decoder.h"
#include "cli/inputs.h"
#include "cli/json.h"
#include "cli/model.h"
#include "cli/text.h"
#include "support/file.h"

namespace tenon::cli {
namespace {

constexpr int64_t kLeastRuns = 3;
constexpr int64_t kMostProfiledRuns = 20;

struct BenchOptions {
  ModelFlags model;
  InputFlags inputs;
  int64_t runs = 0;
  double seconds = 1;
  int64_t warmup = 1;
  int64_t generate = 0;
  bool no_profile = false;
  bool json = false;
};

class Stopwatch {
 public:
  // The milliseconds since the last lap.
  double Lap() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double, std::milli>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Times runs where they happen. What a board's runs spend on the link is kept apart.
class RunTimer {
 public:
  RunTimer(const Program& program, bool is_remote) : program_(program), is_remote_(is_remote) {}

  // In milliseconds.
  double Time(const std::function<void()>& runs) {
    const double before = BoardMilliseconds();
    Stopwatch stopwatch;
    runs();
    const double whole = stopwatch.Lap();
    const double own = is_remote_ ? BoardMilliseconds() - before : whole;
    elapsed_ms_ += whole;
    if (is_remote_) transfers_.push_back(whole - own);
    return own;
  }
  double elapsed_ms() const { return elapsed_ms_; }
  // Those since the last call.
  std::vector<double> TakeTransfers() { return std::exchange(transfers_, {}); }

 private:
  double BoardMilliseconds() const {
    return is_remote_ ? Json::Parse(program_.StatisticsJson())["remote"]["run_ms"].number() : 0;
  }

  const Program& program_;
  const bool is_remote_;
  double elapsed_ms_ = 0;
  std::vector<double> transfers_;
};

// In milliseconds.
std::vector<double> TimeRuns(Executor& executor, RunTimer& timer, const BenchOptions& options) {
  for (int64_t i = 0; i < options.warmup; ++i) executor.Run();
  std::vector<double> times;
  const double end = timer.elapsed_ms() + (options.runs > 0 ? 0 : 1000 * options.seconds);
  const int64_t least = options.runs > 0 ? options.runs : kLeastRuns;
  while (timer.elapsed_ms() < end || std::ssize(times) < least)
    times.push_back(timer.Time([&] { executor.Run(); }));
  return times;
}

double Quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const double above = sorted[std::min(below + 1, sorted.size() - 1)];
  return sorted[below] + (above - sorted[below]) * (position - static_cast<double>(below));
}

// Of this program alone, or 0 without /proc. The ru_maxrss of getrusage survives exec, and so
// starts at the peak of whatever process launched this one.
int64_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

// What is timed: runs on the same inputs, or the tokens of --generate.
struct Workload {
  std::function<Options()> options;
  std::vector<Json> inputs;
  // Makes the first run, and leaves the executor ready for `step`.
  std::function<void(Executor&)> start;
  std::function<void(Executor&)> step;
  // After `start`. Gives the time of each step, and may add to the result.
  std::function<std::vector<double>(Executor&, RunTimer&, Json& result)> time;
};

Json InputJson(const std::string& name, const std::string& type) {
  return Json().Set("name", name).Set("type", type);
}

Workload SteadyRuns(Model& model, const BenchOptions& options) {
  const std::vector<Tensor> inputs = ReadOrSeedInputs(model, options.inputs);
  std::vector<Json> types;
  for (size_t i = 0; i < inputs.size(); ++i)
    types.push_back(InputJson(model.inputs()[i].name, TypeText(inputs[i])));
  return {[&model] { return model.CompileOptions(); }, types,
          [inputs](Executor& executor) { executor.Run(inputs); },
          [](Executor& executor) { executor.Run(); },
          [&options](Executor& executor, RunTimer& timer, Json&) {
            return TimeRuns(executor, timer, options);
          }};
}

// The prompt gives the first token, and each step another. One step is always timed.
Workload Generation(Model& model, const BenchOptions& options) {
  if (options.runs > 0) throw Error(TN_INVALID, "give --generate or --runs, and not both");
  const Decoder decoder(model, options.inputs);
  const int64_t steps = std::max<int64_t>(options.generate - 1, 1);
  const auto token = std::make_shared<int64_t>();
  const auto start = [=](Executor& executor) { *token = decoder.Feed(executor, decoder.prompt()); };
  const auto step = [=](Executor& executor) { *token = decoder.Feed(executor, {token.get(), 1}); };
  const auto time = [=, &options](Executor& executor, RunTimer& timer, Json& result) {
    executor.ResetState();
    result.Set("prefill_ms", timer.Time([&] { start(executor); }));
    timer.TakeTransfers();
    std::vector<Json> tokens = {*token};
    std::vector<double> times;
    for (; std::ssize(times) < steps; tokens.emplace_back(*token))
      times.push_back(timer.Time([&] { step(executor); }));
    tokens.resize(options.generate);
    result.Set("prompt_tokens", std::ssize(decoder.prompt())).Set("tokens", tokens);
    return times;
  };
  const std::string type = std::string(DTypeName(decoder.ids().dtype)) + "[1," +
                           std::to_string(decoder.prompt().size()) + "]";
  return {[=] { return decoder.CompileOptions(steps); },
          {InputJson(decoder.ids().name, type)},
          start,
          step,
          time};
}

Json Measure(const Model& model, const Workload& workload, const BenchOptions& options,
             double import_ms) {
  Stopwatch stopwatch;
  const Program program = model.Compile(workload.options().Set("trace", "false"));
  Executor executor(program);
  const double compile_and_send_ms = stopwatch.Lap();
  const Json board = Json::Parse(program.StatisticsJson())["remote"];
  const double compile_ms = board.is_null() ? compile_and_send_ms : board["compile_ms"].number();
  executor.SetSeed(options.inputs.seed);
  RunTimer timer(program, !board.is_null());
  const double first_run_ms = timer.Time([&] { workload.start(executor); });
  timer.TakeTransfers();
  Json result = Json().Set("version", int64_t{1});
  std::vector<double> times = workload.time(executor, timer, result);
  std::ranges::sort(times);
  if (std::vector<double> transfers = timer.TakeTransfers(); !transfers.empty()) {
    std::ranges::sort(transfers);
    result.Set("transfer", Json()
                               .Set("load_ms", compile_and_send_ms - compile_ms)
                               .Set("weight_bytes", board["weight_bytes_sent"])
                               .Set("median_ms", Quantile(transfers, 0.5)));
  }

  const int64_t peak_resident_bytes = PeakResidentBytes();
  const Json statistics = Json::Parse(program.StatisticsJson());
  int64_t peak_bytes = 0;
  for (const Json& memory : statistics["memory"].items())
    peak_bytes += memory["peak_bytes"].integer();
  const Json report = Json::Parse(program.ReportJson());
  if (options.generate > 0)
    result.Set("decode_ms", Quantile(times, 0.5)).Set("state_not_fixed", report["state_not_fixed"]);
  return result.Set("model", options.model.path)
      .Set("devices", report["devices"])
      .Set("inputs", workload.inputs)
      .Set("load_ms", import_ms + compile_ms)
      .Set("compile_ms", compile_ms)
      .Set("first_run_ms", first_run_ms)
      .Set("runs", static_cast<int64_t>(times.size()))
      .Set("median_ms", Quantile(times, 0.5))
      .Set("min_ms", times.front())
      .Set("p90_ms", Quantile(times, 0.9))
      .Set("max_ms", times.back())
      .Set("peak_bytes", peak_bytes)
      .Set("peak_resident_bytes", peak_resident_bytes)
      .Set("statistics", statistics);
}

// The mean time of each op on each device in one run, slowest first.
std::vector<Json> TotalByOp(const std::vector<Json>& events, int64_t runs) {
  struct Total {
    int64_t calls = 0;
    double microseconds = 0;
    double borrowed_microseconds = 0;
  };
  std::map<std::pair<std::string, std::string>, Total> totals;
  for (const Json& event : events) {
    const std::string category = event["cat"].text();
    if (category != "node" && category != "copy") continue;
    const Json args = event["args"];
    Total& total =
        totals[{category == "copy" ? "(copy)" : args["op"].text(), args["device"].text()}];
    ++total.calls;
    total.microseconds += event["dur"].number();
    if (args["borrowed"].is_true()) total.borrowed_microseconds += event["dur"].number();
  }
  const double per_run_ms = 1e-3 / static_cast<double>(runs);
  std::vector<Json> ops;
  for (const auto& [key, total] : totals) {
    ops.push_back(Json()
                      .Set("op", key.first)
                      .Set("device", key.second)
                      .Set("calls", (total.calls + runs - 1) / runs)
                      .Set("ms", total.microseconds * per_run_ms)
                      .Set("borrowed_ms", total.borrowed_microseconds * per_run_ms));
  }
  std::ranges::stable_sort(ops, std::greater(), [](const Json& op) { return op["ms"].number(); });
  return ops;
}

// Tracing slows runs down, so it gets a program of its own, once the timed one is gone.
std::vector<Json> Profile(const Model& model, const Workload& workload, const BenchOptions& options,
                          int64_t runs) {
  const Program program = model.Compile(workload.options().Set("trace", "true"));
  Executor executor(program);
  executor.SetSeed(options.inputs.seed);
  workload.start(executor);
  Json trace = Json::Parse(program.TakeTraceJson());
  for (int64_t i = 0; i < runs; ++i) workload.step(executor);
  const std::vector<Json> steady = Json::Parse(program.TakeTraceJson())["traceEvents"].items();
  if (!options.model.trace.empty()) {
    std::vector<Json> events = trace["traceEvents"].items();
    events.insert(events.end(), steady.begin(), steady.end());
    support::WriteFile(options.model.trace, trace.Set("traceEvents", events).Compact());
  }
  return TotalByOp(steady, runs);
}

// `total` is the time of all the ops.
std::string OpsText(const std::vector<Json>& ops, double total) {
  const auto share = [&](double ms) { return Format("%.1f%%", 100 * ms / total); };
  double borrowed = 0;
  for (const Json& op : ops) borrowed += op["borrowed_ms"].number();
  Table table("", "llrrrl");
  std::vector<std::string> heading = {"OP", "DEVICE", "CALLS", "TIME", "SHARE"};
  if (borrowed > 0) heading.emplace_back("NOTES");
  table.Add(heading);
  for (const Json& op : ops) {
    const double ms = op["ms"].number();
    std::vector<std::string> row = {op["op"].text(), op["device"].text(),
                                    std::to_string(op["calls"].integer()), FormatMilliseconds(ms),
                                    share(ms)};
    if (const double part = op["borrowed_ms"].number(); part > 0) {
      row.push_back(part < ms ? FormatMilliseconds(part) + " on a borrowed kernel"
                              : "borrowed kernel");
    }
    table.Add(row);
  }
  if (borrowed == 0) return table.Text();
  return table.Text() + "\n" + share(borrowed) +
         " of the time goes to borrowed kernels, which are right but not tuned.\n"
         "`tenon inspect` shows their nodes.\n";
}

std::string Text(const Json& result) {
  const auto time = [&](const char* key) { return FormatMilliseconds(result[key].number()); };
  Table summary;
  summary.Add({"devices", Join(result["devices"].texts(), ", ")});
  for (const Json& input : result["inputs"].items()) {
    summary.Add({"input", input["name"].text() + " " + input["type"].text()});
  }
  summary.Add({"load", time("load_ms")});
  summary.Add({"first run", time("first_run_ms")});
  const auto speed = [&](const char* key, int64_t tokens) {
    return Format(" (%.1f tokens a second)",
                  1e3 * static_cast<double>(tokens) / result[key].number());
  };
  if (result["tokens"].is_null()) {
    summary.Add({"median", time("median_ms") + " over " + Count(result["runs"].integer(), "run") +
                               " (fastest " + time("min_ms") + ", 90% within " + time("p90_ms") +
                               ")"});
  } else {
    std::vector<std::string> tokens;
    for (const Json& token : result["tokens"].items())
      tokens.push_back(std::to_string(token.integer()));
    summary.Add(
        {"prefill", time("prefill_ms") + speed("prefill_ms", result["prompt_tokens"].integer())});
    summary.Add({"decode", time("decode_ms") + speed("decode_ms", 1)});
    summary.Add({"tokens", Join(tokens, " ")});
  }
  const Json transfer = result["transfer"];
  if (!transfer.is_null()) {
    summary.Add({"transfer",
                 FormatMilliseconds(transfer["median_ms"].number()) + " more for each run, and " +
                     FormatMilliseconds(transfer["load_ms"].number()) + " more to load, with " +
                     FormatBytes(transfer["weight_bytes"].integer()) + " of weights sent"});
  }
  if (const Json why = result["state_not_fixed"]; !why.is_null())
    summary.Add({"cache", "grows, so each token is planned anew: " + why.text()});
  summary.Add(
      {"peak memory",
       FormatBytes(result["peak_bytes"].integer()) + " of tensors" +
           (transfer.is_null()
                ? ", " + FormatBytes(result["peak_resident_bytes"].integer()) + " resident in all"
                : "")});
  double total = 0;
  for (const Json& op : result["ops"].items()) total += op["ms"].number();
  return summary.Text() + (total == 0 ? "" : "\n" + OpsText(result["ops"].items(), total));
}

int Bench(const BenchOptions& options) {
  Stopwatch stopwatch;
  Model model(options.model);
  const double import_ms = stopwatch.Lap();
  const Workload workload = (options.generate > 0 ? Generation : SteadyRuns)(model, options);
  Json result = Measure(model, workload, options, import_ms);
  if (!options.no_profile || !options.model.trace.empty()) {
    const int64_t runs = std::clamp<int64_t>(result["runs"].integer() / 4, 1, kMostProfiledRuns);
    result.Set("ops", Profile(model, workload, options, runs));
  }
  Print(options.json ? result.Indented() : Text(result));
  return kExitSuccess;
}

}  // namespace

Command BenchCommand() {
  const auto options = std::make_shared<BenchOptions>();
  std::vector<Flag> flags;
  options->model.AddTo(flags);
  options->inputs.AddTo(flags);
  flags.insert(
      flags.end(),
      {{"--seconds", "N", &options->seconds, "How long to time runs for (default: 1)"},
       {.name = "--runs",
        .value = "N",
        .field = &options->runs,
        .help = "Time this many runs, however long they take",
        .least = 1},
       {.name = "--generate",
        .value = "N",
        .field = &options->generate,
        .help = "Decode N tokens with a language model, greedily",
        .least = 1},
       {"--warmup", "N", &options->warmup, "Untimed runs after the first (default: 1)"},
       {"--no-profile", "", &options->no_profile, "Leave out the table of ops, and its compile"},
       JsonFlag(&options->json)});
  return {"bench", "Time a model's load and runs, and each op", flags,
          [options] { return Bench(*options); }};
}

}  // namespace tenon::cli
