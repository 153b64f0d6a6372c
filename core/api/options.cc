#include <algorithm>

#include "core/api/handles.h"
#include "core/plugin/manifest.h"

namespace tenon::core {
namespace {

constexpr int64_t kMaxThreads = 1024;

template <typename T>
Status ReadNumber(std::string_view text, int64_t most, T& number) {
  const int64_t parsed = ParseInt(text).value_or(-1);
  if (parsed < 0 || parsed > most)
    return Invalid(Quoted(text), " is not a whole number from 0 to ", most);
  number = parsed;
  return Ok();
}

template <typename T>
Status ReadChoice(std::string_view text, std::string_view no, std::string_view yes, T& choice) {
  if (text != no && text != yes) return Invalid(Quoted(text), " is neither ", no, " nor ", yes);
  choice = text == yes;
  return Ok();
}

Status ReadMembership(std::string_view text, const std::string& name, std::set<std::string>& set) {
  bool is_member = false;
  TN_RETURN_IF_ERROR(ReadChoice(text, "false", "true", is_member));
  set.erase(name);
  if (is_member) set.insert(name);
  return Ok();
}

Status ReadShape(std::string_view text, Dims& shape) {
  Dims dims;
  for (const std::string_view part : Split(text, 'x')) {
    dims.push_back(ParseInt(part).value_or(kUnknown));
    if (part != "?" && !IsKnown(dims.back()))
      return Invalid(Quoted(text), " is not a shape, such as 1x3x224x224 or ?x128");
  }
  TN_RETURN_IF_ERROR(CheckLimits(dims));
  shape = dims;
  return Ok();
}

Status ReadShape(std::string_view text, const std::string& input,
                 std::map<std::string, Dims>& shapes) {
  Dims dims;
  TN_RETURN_IF_ERROR(ReadShape(text, dims));
  shapes[input] = dims;
  return Ok();
}

Status ReadStatedShapes(std::string_view text, const std::string& input,
                        std::map<std::string, std::vector<Dims>>& stated) {
  std::vector<Dims> shapes;
  for (const std::string_view part : Split(text, ',')) {
    TN_RETURN_IF_ERROR(ReadShape(part, shapes.emplace_back()));
    if (!AllKnown(shapes.back())) return Invalid(Quoted(part), " leaves a dimension free");
  }
  if (shapes.empty()) shapes.emplace_back();  // That of a scalar.
  stated[input] = shapes;
  return Ok();
}

Status ReadAxis(std::string_view text, const std::string& name,
                std::map<std::string, int64_t>& axes) {
  const std::optional<int64_t> axis = ParseInt(text);
  if (!axis) return Invalid(Quoted(text), " is not an axis, such as 2 or -1");
  axes[name] = *axis;
  return Ok();
}

Status ReadDevices(std::string_view text, std::vector<std::string>& devices) {
  const std::vector<std::string_view> ids = Split(text, ',');
  if (ids.empty() || std::ranges::count(ids, "") > 0) {
    return Invalid(Quoted(text), " is not a list of devices, such as vulkan:1,cpu");
  }
  if (ids.size() > 1 && std::ranges::count(ids, kLocalReference) > 0)
    return Invalid(kLocalReference, " must be the only device");
  devices.assign(ids.begin(), ids.end());
  return Ok();
}

Status Set(tn_options& options, const std::string& key, const std::string& value) {
  CompileOptions& compile = options.compile;
  if (key == "cache_bytes") return ReadNumber(value, INT64_MAX, options.cache_bytes);
  if (key == "isolate") return ReadChoice(value, "false", "true", options.isolate);
  if (key == "isolate_timeout_ms") return ReadNumber(value, INT64_MAX, options.isolate_timeout_ms);
  if (key == "devices") return ReadDevices(value, compile.devices);
  if (key == "threads") return ReadNumber(value, kMaxThreads, compile.threads);
  if (key == "share_threads") return ReadChoice(value, "false", "true", compile.share_threads);
  if (key == "precision") return ReadChoice(value, "exact", "fast", compile.fast_precision);
  if (key == "memory_budget") return ReadNumber(value, INT64_MAX, compile.memory_budget);
  if (key == "compile_timeout_ms") return ReadNumber(value, INT64_MAX, compile.compile_timeout_ms);
  if (key == "run_timeout_ms") return ReadNumber(value, INT64_MAX, compile.run_timeout_ms);
  if (key == "fuse") return ReadChoice(value, "false", "true", compile.fuse);
  if (key == "optimize") return ReadChoice(value, "false", "true", compile.optimize);
  if (key == "validate") return ReadChoice(value, "false", "true", compile.validate);
  if (key == "trace") return ReadChoice(value, "false", "true", compile.trace);
  if (key == "map_files") return ReadChoice(value, "false", "true", options.load.map_files);
  if (key == "state_capacity") return ReadNumber(value, INT32_MAX, compile.state_capacity);
  if (key == "allow_compiling")
    return ReadChoice(value, "false", "true", compile.precompile.may_compile);
  const std::string name = key.substr(key.find(':') + 1);
  if (key.starts_with("replace:")) return ReadMembership(value, name, compile.replaced);
  if (key.starts_with("shape:")) return ReadShape(value, name, compile.shapes);
  if (key.starts_with("output:")) {
    int64_t place = 0;
    TN_RETURN_IF_ERROR(ReadNumber(value, INT32_MAX, place));
    compile.outputs[name] = place;
    return Ok();
  }
  if (key.starts_with("shapes:")) return ReadStatedShapes(value, name, compile.stated_shapes);
  if (key.starts_with("max_shape:")) return ReadShape(value, name, compile.max_shapes);
  if (key.starts_with("state_axis:")) return ReadAxis(value, name, compile.state_axes);
  if (key.starts_with("last_step:")) return ReadAxis(value, name, compile.last_steps);
  if (key.starts_with("state:")) {
    if (value.empty()) return Invalid("it needs the name of an output");
    compile.states[name] = value;
  } else if (key == "cache_dir") {
    options.cache_dir = value;
  } else if (key == "remote") {
    options.remote = value;
  } else if (key == "target") {
    compile.precompile.target = value;
  } else if (key == "plugin_path") {
    options.plugin_path = value;
  } else if (key == "external_dir") {
    options.load.external_dir = value;
  } else if (const size_t dot = key.find('.');
             dot != std::string::npos && CheckPluginName(key.substr(0, dot)).ok()) {
    compile.plugin_options[key] = value;
  } else {
    return Invalid("there is no such option; a plugin's is written PLUGIN.KEY");
  }
  return Ok();
}

// Points to `user`, and releases it with its last copy.
std::shared_ptr<void> Borrow(void (*release)(void*), void* user) {
  const auto loan = std::make_shared<Loan>();
  loan->Take(release, user);
  return {loan, user};
}

}  // namespace

StatusOr<const tn_options*> OptionsOrDefaults(const tn_options* options) {
  static const auto* const kDefaults = new tn_options;
  if (options == nullptr) return kDefaults;
  if (!IsUsable(options)) return Invalid("the options are a handle of another type");
  return options;
}

StatusOr<CompileOptions> ParseCompileOptions(const Settings& settings) {
  tn_options options;
  for (const auto& [key, value] : settings) TN_RETURN_IF_ERROR(Set(options, key, value));
  options.compile.settings = settings;
  return options.compile;
}

}  // namespace tenon::core

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

tn_status* tn_options_create(tn_options** options) {
  return Guard(__func__, {options}, [&] {
    *options = new tn_options;
    return Ok();
  });
}

tn_status* tn_options_set(tn_options* options, const char* key, const char* value) {
  return Guard(__func__, {options, key, value}, [&] {
    const Status status = Set(*options, key, value);
    if (status.ok()) options->compile.settings[key] = value;
    return status.ok() ? status : Within(status, "option ", Quoted(key));
  });
}

tn_status* tn_options_add_external_data(tn_options* options, const char* location, const void* data,
                                        uint64_t bytes, void (*release)(void*), void* user) {
  return Guard(__func__, {options, location, data}, [&] {
    const auto loan = std::make_shared<Loan>();
    options->load.external_data[location] = {{loan, data}, bytes};
    loan->Take(release, user);
    return Ok();
  });
}

tn_status* tn_options_set_log_sink(tn_options* options, int32_t level,
                                   void (*sink)(void*, int32_t, const char*),
                                   void (*release)(void*), void* user) {
  return Guard(__func__, {options}, [&] {
    options->log = Log{level, sink, Borrow(release, user)};
    return Ok();
  });
}

tn_status* tn_options_set_thread_pool(tn_options* options, uint32_t threads,
                                      void (*run)(void*, uint64_t, tn_task, void*),
                                      void (*release)(void*), void* user) {
  return Guard(__func__, {options}, [&] {
    if (run == nullptr || threads == 0 || threads > kMaxThreads) {
      return Invalid("a thread pool needs `run`, and from 1 to ", kMaxThreads, " threads");
    }
    options->compile.pool = {run, Borrow(release, user), threads};
    return Ok();
  });
}

tn_status* tn_options_set_progress(tn_options* options,
                                   int32_t (*progress)(void*, const char*, double),
                                   void (*release)(void*), void* user) {
  return Guard(__func__, {options}, [&] {
    options->compile.progress = {progress, Borrow(release, user)};
    return Ok();
  });
}

void tn_options_release(tn_options* options) { Release(options); }
