// Versions, statuses, text and runtimes.
#include "core/api/handles.h"
#include "core/isolation/supervisor.h"
#include "core/plugin/manifest.h"
#include "core/runtime/local/local_engine.h"
#include "core/runtime/reports/op_report.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

std::optional<std::string_view> OptionalText(const char* text) {
  return text != nullptr ? std::optional<std::string_view>(text) : std::nullopt;
}

// A status starts with its code, and a handle with a tag that is no code.
bool IsStatus(const tn_status* status) {
  return status != nullptr && status->code > TN_OK && status->code <= TN_INTERNAL;
}

}  // namespace

Engine& tenon::core::EngineOf(const Catalog& catalog, const std::vector<std::string>& devices) {
  Supervisor* supervisor = Supervisor::Of(catalog);
  return supervisor != nullptr && devices[0] != kLocalReference ? *supervisor : LocalEngine();
}

const char* tn_version() { return TENON_VERSION; }
uint32_t tn_abi_version() { return TN_ABI_VERSION; }

int32_t tn_status_code(const tn_status* status) {
  if (status == nullptr) return TN_OK;
  return IsStatus(status) ? status->code : int32_t{TN_INVALID};
}
const char* tn_status_message(const tn_status* status) {
  if (status == nullptr) return "";
  return IsStatus(status) ? status->message.c_str()
                          : "this is a handle of another type, not a status";
}
void tn_status_release(tn_status* status) {
  if (IsStatus(status)) ReleaseC(status);
}

tn_string tn_text_view(const tn_text* text) {
  return IsUsable(text) ? tn_string{text->bytes.c_str(), text->bytes.size()} : tn_string{"", 0};
}
void tn_text_release(tn_text* text) { Release(text); }

tn_status* tn_runtime_create(const tn_options* options, tn_runtime** runtime) {
  return Guard(__func__, {runtime}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(options, OptionsOrDefaults(options));
    Environment environment;
    environment.log = options->log.value_or(Log::FromEnvironment());
    environment.plugin_options = options->compile.plugin_options;
    const std::string cache = options->cache_dir.value_or(FileCache::DefaultFolder());
    if (!cache.empty())
      environment.cache = std::make_shared<FileCache>(cache, options->cache_bytes);
    std::unique_ptr<Supervisor> supervisor;
    const bool is_remote = !options->remote.empty();
    if (options->isolate || is_remote) {
      const int32_t level = environment.log.sink != nullptr ? environment.log.level : 0;
      supervisor = std::make_unique<Supervisor>(
          WorkerOptions{LibraryPath(),
                        environment.log,
                        std::chrono::milliseconds(options->isolate_timeout_ms),
                        {level, cache, options->cache_bytes, environment.plugin_options},
                        options->remote});
    }
    std::vector<std::string> folders = is_remote ? std::vector<std::string>() : PluginSearchPath();
    for (const std::string_view folder : Split(options->plugin_path, ':')) {
      if (!folder.empty() && !is_remote) folders.emplace_back(folder);
    }
    auto catalog =
        std::make_shared<Catalog>(std::move(environment), folders, std::move(supervisor));
    if (is_remote) TN_RETURN_IF_ERROR(catalog->AdoptRemotePlugins().status());
    *runtime = new tn_runtime{{}, std::move(catalog)};
    return Ok();
  });
}

tn_status* tn_runtime_load_plugin(tn_runtime* runtime, const char* path, tn_text** names) {
  return Guard(__func__, {runtime, path}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const std::vector<std::string> loaded, runtime->catalog->LoadPlugins(path));
    return names != nullptr ? GiveText(Join(loaded, ","), names) : Ok();
  });
}

tn_status* tn_runtime_devices(tn_runtime* runtime, const char* plugin, tn_text** json) {
  return Guard(__func__, {runtime, json}, [&] {
    return GiveText(runtime->catalog->DescribeDevices(OptionalText(plugin)), json);
  });
}

tn_status* tn_runtime_ops(tn_runtime* runtime, const char* device, tn_text** json) {
  return Guard(__func__, {runtime, json}, [&] {
    Catalog& catalog = *runtime->catalog;
    return GiveText(device != nullptr ? EngineOf(catalog, {device}).ReportOps(catalog, device)
                                      : ReportOps(catalog, std::nullopt),
                    json);
  });
}

void tn_runtime_release(tn_runtime* runtime) { Release(runtime); }
