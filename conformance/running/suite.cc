#include "conformance/running/suite.h"

#include <filesystem>
#include <set>

#include "conformance/judging/judge.h"
#include "conformance/running/supervisor.h"
#include "conformance/running/temporary_folder.h"
#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr int kMostExplained = 12;
constexpr int kShrinkAttempts = 80;
constexpr int kShrinkAttemptsAfterCrash = 20;
constexpr double kShrinkSeconds = 10;
// After so many hangs or crashes in one op or group, its other cases are not tried.
constexpr int kMostHangs = 2;
constexpr int kMostCrashes = 20;
constexpr int kMostUnreachable = 3;

bool IsManifest(const std::string& path) { return support::Matches("*.[jJ][sS][oO][nN]", path); }

// A device to test or, with a `problem`, one that could not be found.
struct Target {
  Device device;
  std::optional<CaseEnded> problem;
  // If set, this plugin is tested, and the device only runs its examples. `device.library` is its.
  std::string op_library = {};
};

// Runs in a worker. The reply is an error, or else the name and the path of the op library under
// test (or "" twice), the devices' report, and each one's ops.
Message QueryDevices(const Settings& settings, const std::string& wanted) {
  try {
    const Runtime runtime(Options{{"cache_dir", ""}, {"remote", settings.remote}});
    for (const std::string& helper : settings.helpers) runtime.LoadPlugin(helper);
    std::string plugin = wanted.substr(0, wanted.find(':'));
    std::string op_library;
    std::string path;
    if (!settings.plugin.empty()) {
      const std::string loaded = runtime.LoadPlugin(settings.plugin);
      path = OpLibraryPath(runtime.DevicesJson(loaded.c_str()));
      if (!path.empty()) op_library = loaded;
      if (plugin.empty()) plugin = op_library.empty() ? loaded : "reference";
    }
    Message reply = {op_library, path, runtime.DevicesJson(plugin.c_str())};
    std::string reasons;
    for (const Device& device : ParseDevices(reply[2], reasons)) {
      const bool chosen = wanted.empty() || wanted == device.id || wanted + ":0" == device.id;
      reply.push_back(chosen ? runtime.OpsJson(device.id.c_str()) : "");
    }
    return reply;
  } catch (const Error& error) {
    return {error.what()};
  }
}

// The device that is `wanted`, or with "" all of the plugin's.
std::vector<Target> FindTargetsNamed(const Settings& settings, const std::string& wanted) {
  Worker worker([&](const Channel& channel) { channel.Send(QueryDevices(settings, wanted)); });
  const bool late =
      !Worker::AwaitAny({&worker}, Now() + static_cast<double>(settings.timeout_seconds));
  const std::optional<Message> reply = late ? std::nullopt : worker.channel().Receive();
  Device missing{.id = wanted.empty() ? settings.plugin : wanted};
  if (!IsManifest(settings.plugin) && settings.remote.empty()) missing.library = settings.plugin;
  if (!reply) {
    return {
        {missing, CaseEnded(Outcome::kCrashed,
                            "while it was loaded and asked for its devices, the plugin ended: " +
                                worker.EndAndExplain(late ? settings.timeout_seconds : 0))}};
  }
  if (reply->size() == 1) return {{missing, CaseEnded(Outcome::kFailed, reply->front())}};
  std::vector<Target> targets;
  std::string reasons;
  size_t next = 3;
  for (Device& device : ParseDevices((*reply)[2], reasons)) {
    const std::string& ops = reply->at(next++);
    if (ops.empty()) continue;
    ParseOps(ops, device);
    if (!reply->front().empty()) device.library = (*reply)[1];
    targets.push_back({std::move(device), std::nullopt, reply->front()});
  }
  if (!targets.empty()) return targets;
  return {{missing, CaseEnded(Outcome::kFailed, "there is no such device" +
                                                    (reasons.empty() ? "" : ": " + reasons))}};
}

std::vector<Target> FindTargets(const Settings& settings) {
  std::vector<std::string> wanted = settings.devices;
  if (wanted.empty()) wanted = {settings.plugin.empty() ? "cpu" : ""};
  std::vector<Target> targets;
  std::set<std::string> seen;
  for (const std::string& name : wanted) {
    for (Target& target : FindTargetsNamed(settings, name)) {
      if (seen.insert(target.device.id).second) targets.push_back(std::move(target));
    }
  }
  return targets;
}

bool Selected(const std::vector<std::string>& filters, const std::string& id) {
  bool any_includes = false;
  bool included = false;
  for (const std::string& filter : filters) {
    const bool excludes = filter.starts_with('-');
    const std::string pattern = filter.substr(excludes ? 1 : 0);
    const bool matches = support::Matches(pattern, id) || support::Matches(pattern + "/*", id);
    if (excludes && matches) return false;
    any_includes |= !excludes;
    included |= matches;
  }
  return included || !any_includes;
}

// Those that watch the plugin from within its process.
Cases ContractCases(const Target& target) {
  Cases cases;
  if (!target.device.library.empty()) AddBinaryCases(cases);
  if (target.problem) return cases;
  AddLibraryCases(cases);
  if (!target.op_library.empty()) return cases;
  AddHandshakeCases(cases);
  AddProgramCases(target.device, cases);
  AddCompiledFileCases(target.device, cases);
  AddDeviceCases(cases);
  AddLongLifeCases(target.device, cases);
  return cases;
}

Case OnBoard(const Case& test) {
  return {test.id, [id = test.id](Session& session) {
            const Settings& settings = session.settings();
            const WorkerResult result = settings.run_on_board(settings, session.device().id, id,
                                                              [&] { session.announce({}); });
            if (result.outcome == Outcome::kPassed) return result.route;
            throw CaseEnded(result.outcome, result.message, result.route);
          }};
}

constexpr const char* kLoadCase = "contract/load";

Route Load(Session& session) {
  session.runtime();
  return Route::kNone;
}

// Fills `claims` as DeviceRecord has them.
Cases ListCases(const Settings& settings, const Target& target, std::vector<std::string>& claims) {
  Cases cases = ContractCases(target);
  if (!settings.remote.empty()) std::ranges::transform(cases, cases.begin(), OnBoard);
  if (!target.problem) cases.insert(cases.begin(), {kLoadCase, Load});
  if (!target.op_library.empty()) {
    for (const OpInfo& op : target.device.ops) {
      if (op.plugin == target.op_library) AddExampleCases(op, cases);
    }
    std::erase_if(cases, [&](const Case& test) { return !Selected(settings.filters, test.id); });
    return cases;
  }
  if (!target.problem) {
    AddOpCases(settings, target.device, cases);
    AddStretchCases(settings, target.device, cases);
    AddGraphCases(settings, target.device, cases);
    AddDecoderCases(cases);
    AddQuantizedCases(settings, target.device, cases);
    AddModelCases(settings, target.device, cases);
    AddModelNodeCases(settings, target.device, cases);
  }
  std::set<std::string> filtered_ops;
  std::erase_if(cases, [&](const Case& test) {
    if (Selected(settings.filters, test.id)) return false;
    filtered_ops.insert(test.op);
    return true;
  });
  for (const OpInfo& op : target.device.ops) {
    // The host may pass a borrowed kernel over for the op's decomposition.
    if (op.native != 0 && !filtered_ops.contains(op.name)) claims.push_back(op.name);
  }
  for (const QuantizedOp& op : target.device.quantized_ops) {
    if (!op.claims.empty() && !filtered_ops.contains(op.name)) claims.push_back(op.name);
  }
  if (target.problem) {
    cases.push_back({kLoadCase, [ended = *target.problem](Session&) -> Route { throw ended; }});
  }
  return cases;
}

DeviceRecord RecordOf(const Device& device, const Cases& cases) {
  DeviceRecord record{device.id, device.name, {}, std::ssize(cases)};
  if (!device.driver_version.empty()) record.description += ", driver " + device.driver_version;
  if (!device.plugin_version.empty()) record.description += ", plugin " + device.plugin_version;
  if (device.half) record.description += ", half precision";
  if (device.software) record.description += ", software";
  for (const OpInfo& op : device.ops) {
    if (!op.primitive) continue;
    record.primitives.push_back(op.name + (Contains(op.dtypes, TN_F32) ? " f32" : ""));
  }
  return record;
}

std::string RerunCommand(const Settings& settings, const Target& target, const std::string& id) {
  std::string command = "tenon conform";
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) command += flag + support::ShellWord(value);
  };
  if (!settings.plugin.empty()) add(" ", {settings.plugin});
  add(" --plugin ", settings.helpers);
  if (target.device.id != settings.plugin) add(" --device ", {target.device.id});
  add(" --option ", settings.options);
  if (settings.isolate) command += " --isolate";
  if (!settings.remote.empty()) add(" --remote ", {settings.remote});
  if (settings.full) command += " --tier full";
  if (settings.seed != 0) add(" --seed ", {std::to_string(settings.seed)});
  if (id.starts_with("onnx/")) add(" --onnx-tests ", settings.onnx_tests);
  if (id.starts_with("model/")) add(" --model ", settings.models);
  add(" --filter ", {id});
  return command;
}

// "op/Conv", "graph/random".
std::string GroupOf(const std::string& id) { return id.substr(0, id.find('/', id.find('/') + 1)); }

// Runs one device's share of the cases.
class Scheduler {
 public:
  Scheduler(const WorkerContext& context, const Target& target, std::span<Result> results)
      : context_(context), target_(target), results_(results) {}

  // Returns how many cases it ran, which is all of them unless it is to stop at a failure.
  size_t Run() {
    std::vector<Supervisor> supervisors;
    const size_t jobs = std::min<size_t>(context_.settings.jobs, results_.size());
    while (supervisors.size() < jobs) supervisors.emplace_back(context_);
    std::vector<size_t> assigned(jobs);
    for (size_t next = 0; finished_ < (stopping_ ? next : results_.size());) {
      std::vector<const Worker*> workers;
      size_t earliest = jobs;
      for (size_t i = 0; i < jobs; ++i) {
        for (; !stopping_ && supervisors[i].busy_worker() == nullptr && next < results_.size();
             ++next) {
          if (GivenUp(next)) continue;
          supervisors[i].StartCase(results_[next].index);
          assigned[i] = next;
        }
        workers.push_back(supervisors[i].busy_worker());
        if (workers[i] != nullptr &&
            (earliest == jobs || supervisors[i].deadline() < supervisors[earliest].deadline())) {
          earliest = i;
        }
      }
      if (earliest == jobs) continue;
      const std::optional<size_t> ready =
          Worker::AwaitAny(workers, supervisors[earliest].deadline());
      const size_t i = ready.value_or(earliest);
      if (const auto answer = supervisors[i].Advance(!ready)) Record(assigned[i], *answer);
    }
    supervisors.clear();
    ExplainFailures();
    return finished_;
  }

 private:
  bool GivenUp(size_t place) {
    if (unreachable_ >= kMostUnreachable) {
      Record(place, {.outcome = Outcome::kFailed,
                     .message = "not run, since the board cannot be reached",
                     .unreachable = true});
      return true;
    }
    const std::string group = GroupOf(results_[place].id);
    if (hangs_[group] < kMostHangs && crashes_[group] < kMostCrashes) return false;
    Record(place, {Outcome::kFailed, Route::kNone,
                   "not run, since " + group + " keeps crashing or hanging"});
    return true;
  }

  void Record(size_t place, const WorkerResult& answer) {
    Result& result = results_[place];
    result.outcome = answer.outcome;
    result.route = answer.route;
    result.refusal = answer.refusal;
    result.message = answer.message;
    result.seconds = answer.seconds;
    unreachable_ = answer.unreachable ? unreachable_ + 1 : 0;
    if (result.bad()) {
      stopping_ = context_.settings.fail_fast;
      result.command = RerunCommand(context_.settings, target_, result.id);
      if (!answer.trial.empty()) failures_[place] = answer;
      hangs_[GroupOf(result.id)] += answer.hung ? 1 : 0;
      crashes_[GroupOf(result.id)] += answer.outcome == Outcome::kCrashed ? 1 : 0;
    }
    if (!answer.trial.empty() && (result.bad() || result.lacks_answer())) {
      result.graph = Describe(Decode(answer.trial));
    }
    ++finished_;
    ShowProgress(result.id, static_cast<double>(finished_) / static_cast<double>(results_.size()));
  }

  void ShowProgress(const std::string& what, double fraction) const {
    if (context_.settings.progress) context_.settings.progress(what, fraction);
  }

  // Shrinks and saves the first failure of each op or group.
  void ExplainFailures() {
    Supervisor supervisor(context_);
    std::set<std::string> groups;
    for (const auto& [place, answer] : failures_) {
      Result& result = results_[place];
      if (groups.size() == kMostExplained || !groups.insert(GroupOf(result.id)).second) continue;
      ShowProgress("shrinking " + result.id, 1);
      Trial trial = Decode(answer.trial);
      if (!answer.hung && !stopping_) trial = Smallest(supervisor, trial, result);
      result.graph = Describe(trial);
      if (context_.settings.reproducers.empty()) continue;
      const std::string folder =
          context_.settings.reproducers + "/" +
          support::ReplaceAll(support::ReplaceAll(result.device, ":", "") + "/" + result.id, "/",
                              "-");
      const WorkerResult saved = supervisor.Save(trial, folder);
      if (saved.outcome == Outcome::kPassed) {
        result.reproducer = folder;
      } else {
        result.message += "\nNo reproducer was saved: " + saved.message;
      }
    }
  }

  static Trial Smallest(Supervisor& supervisor, const Trial& trial, Result& result) {
    const double end = Now() + kShrinkSeconds;
    const auto fails = [&](const Trial& smaller) {
      if (Now() > end) return false;
      const WorkerResult answer = supervisor.Retry(smaller);
      if (answer.outcome == result.outcome) result.message = answer.message;
      return answer.outcome == result.outcome;
    };
    if (fails(trial)) {
      const bool crashed = result.outcome == Outcome::kCrashed;
      return Shrink(trial, crashed ? kShrinkAttemptsAfterCrash : kShrinkAttempts, fails);
    }
    result.message += "\nIt did not fail again alone: suspect timing, or what earlier cases left.";
    return trial;
  }

  const WorkerContext& context_;
  const Target& target_;
  std::span<Result> results_;
  size_t finished_ = 0;
  bool stopping_ = false;
  int unreachable_ = 0;  // Cases in a row.
  std::map<size_t, WorkerResult> failures_;
  std::map<std::string, int> hangs_;
  std::map<std::string, int> crashes_;
};

void CheckSettings(const Settings& settings) {
  if (settings.fail_fast && !settings.requirements.waivers.empty()) {
    throw Error(TN_INVALID,
                "--fail-fast would stop at a failure that --waivers excuses: give only one");
  }
  Options options;
  ApplyOptions(settings.options, options);
  std::vector<std::string> paths;
  if (settings.remote.empty()) {
    paths = settings.helpers;
    paths.insert(paths.begin(), settings.plugin);
  }
  for (const auto* list : {&settings.onnx_tests, &settings.models}) {
    paths.insert(paths.end(), list->begin(), list->end());
  }
  std::error_code error;
  for (const std::string& path : paths) {
    if (path.empty() || std::filesystem::exists(path, error)) continue;
    throw Error(TN_NOT_FOUND, "there is no file " + path +
                                  (path == settings.plugin && path.find('.') == std::string::npos
                                       ? "\nName an installed plugin with --device " + path
                                       : ""));
  }
  if (settings.plugin.empty() || IsManifest(settings.plugin) || !settings.remote.empty()) return;
  if (support::IsFolder(settings.plugin) ||
      !support::ReadFile(settings.plugin).starts_with("\177ELF")) {
    throw Error(TN_INVALID, settings.plugin + " is not a shared library or a manifest");
  }
}

Report MakeReport(const Settings& settings, bool run) {
  CheckSettings(settings);
  Report report{settings.full ? "full" : "quick", settings.seed, settings.filters};
  const TemporaryFolder cache;
  for (const Target& target : FindTargets(settings)) {
    std::vector<std::string> claims;
    const Cases cases = ListCases(settings, target, claims);
    report.devices.emplace_back(RecordOf(target.device, cases)).claims = claims;
    const size_t first = report.results.size();
    for (int64_t i = settings.shard - 1; i < std::ssize(cases); i += settings.shards) {
      report.results.push_back({target.device.id, cases[i].id, cases[i].op,
                                std::string(cases[i].op.empty() ? "" : DTypeName(cases[i].dtype)),
                                i, Outcome::kSkipped});
    }
    const WorkerContext context{settings, target.device, cases, cache.path()};
    if (run) {
      const size_t done =
          Scheduler(context, target, std::span(report.results).subspan(first)).Run();
      report.results.resize(first + done);
    }
    // Every shard must fail for want of its device.
    if (target.problem && (std::ssize(cases) - 1) % settings.shards != settings.shard - 1) {
      report.results.push_back({.device = target.device.id,
                                .id = cases.back().id,
                                .outcome = target.problem->outcome(),
                                .message = target.problem->what()});
    }
  }
  return report;
}

}  // namespace

Report RunSuite(const Settings& settings) {
  const Judge judge(settings.requirements);
  Report report = MakeReport(settings, true);
  judge.Apply(report);
  return report;
}

WorkerResult RunContractCase(const Settings& settings, const std::string& device,
                             const std::string& id) {
  const Target target = FindTargetsNamed(settings, device).front();
  if (target.problem) return {target.problem->outcome(), Route::kNone, target.problem->what()};
  const Cases cases = ContractCases(target);
  const auto found = std::ranges::find(cases, id, &Case::id);
  if (found == cases.end())
    return {Outcome::kFailed, Route::kNone, "the board's Tenon has no such case; upgrade it"};
  const TemporaryFolder cache;
  const WorkerContext context{settings, target.device, cases, cache.path()};
  Supervisor supervisor(context);
  supervisor.StartCase(found - cases.begin());
  return supervisor.Await();
}

Report ListSuite(const Settings& settings) { return MakeReport(settings, false); }

}  // namespace tenon::conformance
