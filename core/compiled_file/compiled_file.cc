#include "core/compiled_file/compiled_file.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/json_writer.h"
#include "core/base/proto_fields.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

// The messages of compiled_file.proto.
struct EntryRecord {
  std::string key;
  std::optional<uint64_t> blob;
};
struct PartRecord {
  Origin origin;
  std::vector<EntryRecord> entries;
};

auto FieldsOf(EntryRecord& x) { return std::tie(x.key, x.blob); }
auto FieldsOf(PartRecord& x) { return std::tie(x.origin, x.entries); }

std::string_view PluginOfOption(std::string_view key) {
  const size_t end = key.find_first_of(".:");
  return end != std::string_view::npos && key[end] == '.' ? key.substr(0, end) : "";
}

// Whether an option says what to compute, as against how this machine should go about it.
bool IsStored(const std::string& key) {
  constexpr std::array kStored = {"devices", "precision",  "fuse",           "optimize",
                                  "shape",   "shapes",     "max_shape",      "replace",
                                  "state",   "state_axis", "state_capacity", "last_step"};
  return !PluginOfOption(key).empty() ||
         std::ranges::count(kStored, key.substr(0, key.find(':'))) > 0;
}

std::string ShapeText(const Dims& dims) {
  std::vector<std::string> sizes;
  for (const int64_t dim : dims) sizes.push_back(IsKnown(dim) ? Cat(dim) : "?");
  return Join(sizes, "x");
}

Blob BlobOf(const Tensor& tensor, bool is_resident = false) {
  return {{tensor.shared_data(), tensor.bytes()}, is_resident};
}

// The model is blob 0, and its weights follow.
StatusOr<std::vector<Blob>> ModelBlobs(const Graph& graph, const OpRegistry& registry) {
  std::vector<Blob> blobs(1);
  const auto keep = [&](const Tensor& weight) {
    blobs.push_back(BlobOf(weight));
    return Cat(blobs.size() - 1);
  };
  TN_ASSIGN_OR_RETURN(std::string model, SerializeModelApart(graph, registry, keep));
  const auto kept = std::make_shared<std::string>(std::move(model));
  blobs[0].contents = {{kept, kept->data()}, kept->size()};
  return blobs;
}

StatusOr<Graph> ImportFrom(const std::vector<Blob>& blobs, uint64_t model,
                           const OpRegistry& registry) {
  ImportOptions options;
  for (size_t i = 0; i < blobs.size(); ++i) options.external_data[Cat(i)] = blobs[i].contents;
  return ParseModel(blobs[model].contents.view(), options, registry);
}

std::vector<PartRecord> AddEntries(const std::vector<CompiledPart>& parts,
                                   std::vector<Blob>& blobs) {
  std::vector<PartRecord> records;
  for (const CompiledPart& part : parts) records.push_back({part.origin});
  for (const bool is_resident : {false, true}) {
    for (size_t i = 0; i < parts.size(); ++i) {
      for (const CompiledEntry& entry : parts[i].entries) {
        if (entry.is_host_weight != is_resident) continue;
        EntryRecord& record = records[i].entries.emplace_back(EntryRecord{entry.key});
        if (!entry.data) continue;
        record.blob = blobs.size();
        blobs.push_back(BlobOf(entry.data, is_resident));
      }
    }
  }
  return records;
}

}  // namespace

Settings CompiledFile::SettingsWith(const Settings& given) const {
  Settings merged = given;
  // A shape that the file was compiled for needs no other graph than the one that it was made from.
  std::erase_if(merged, [&](const auto& setting) {
    const auto& [key, shape] = setting;
    if (!key.starts_with("shape:")) return false;
    const auto stated = settings.find("shapes" + key.substr(key.find(':')));
    return stated != settings.end() && std::ranges::count(Split(stated->second, ','), shape) > 0;
  });
  if (settings.contains("devices")) merged.emplace("devices", settings.at("devices"));
  const auto is_listed = [&](std::string_view plugin) {
    return std::ranges::any_of(Split(merged["devices"], ','), [&](std::string_view device) {
      return device.substr(0, device.find(':')) == plugin;
    });
  };
  for (const auto& [key, value] : settings) {
    const std::string_view plugin = PluginOfOption(key);
    if (plugin.empty() || is_listed(plugin)) merged.emplace(key, value);
  }
  return merged;
}

std::string CompiledFile::Describe() const {
  JsonWriter json;
  json.BeginObject().Field("tenon_version", tenon_version).Key("options").BeginObject();
  for (const auto& [key, value] : settings) json.Field(key, value);
  json.End().Key("parts").BeginArray();
  for (const auto& [origin, entries] : parts->parts) {
    json.BeginObject().Field("plugin", origin.plugin).Field("version", origin.version);
    json.Field("build_id", origin.build_id).Field("device_name", origin.device_name);
    json.Field("driver_version", origin.driver_version).Field("target", origin.target);
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (const CompiledEntry& entry : entries) {
      if (!entry.data) continue;
      ++count;
      bytes += entry.data.bytes();
    }
    json.Field("entries", count).Field("bytes", bytes).End();
  }
  return json.End().End().Take();
}

bool IsCompiledFile(const std::string& path) {
  std::array<char, kMagicBytes> start = {};
  const Status read = WithRegularFile(path, [&](int file, const struct stat&) {
    return pread(file, start.data(), start.size(), 0) >= 0 ? Ok() : FileError("read", path);
  });
  return read.ok() &&
         (StartsLikeContainer({start.data(), start.size()}) || path.ends_with(".tenon"));
}

StatusOr<LoadedFile> OpenCompiledFile(const Container& container, const OpRegistry& registry) {
  const std::vector<Blob>& blobs = container.blobs;
  const auto file = std::make_shared<CompiledFile>();
  const auto parts = std::make_shared<CompiledParts>();
  file->parts = parts;
  uint64_t model = 0;
  std::vector<PartRecord> records;
  Reader::Source source;
  Reader in(container.contents, source);
  in(file->tenon_version, model, file->settings, records);
  in.Require(model < blobs.size() && file->settings.contains("devices"));
  for (const auto& [key, value] : file->settings) in.Require(IsStored(key));
  for (const PartRecord& record : records) {
    CompiledPart& part = parts->parts.emplace_back(CompiledPart{record.origin});
    for (const auto& [key, place] : record.entries) {
      CompiledEntry& entry = part.entries.emplace_back(CompiledEntry{key});
      if (!place || !in.Require(*place < blobs.size())) continue;
      const FileContents& contents = blobs[*place].contents;
      entry.data = Tensor::Borrow(TN_U8, Dims{static_cast<int64_t>(contents.bytes)}, contents.data,
                                  contents.is_mapped);
      entry.is_host_weight = blobs[*place].is_resident;
    }
  }
  if (!in.ok()) return Invalid("the compiled file is damaged: its index is malformed");
  for (const Blob& blob : blobs) {
    if (blob.is_resident) continue;
    parts->checksums[{blob.contents.data.get(), blob.contents.bytes}] = blob.checksum;
    parts->weights = blob.contents.data;
  }
  TN_ASSIGN_OR_RETURN(Graph graph, ImportFrom(blobs, model, registry));
  return LoadedFile{std::move(graph), file};
}

Settings SettingsToCompileWith(const CompileOptions& options) {
  Settings settings = options.settings;
  settings["devices"] = Join(options.devices, ",");
  for (const auto& [name, shapes] : options.stated_shapes) {
    Dims common = shapes[0];
    std::vector<std::string> texts;
    for (const Dims& dims : shapes) {
      for (size_t axis = 0; axis < std::min(dims.size(), common.size()); ++axis) {
        if (dims[axis] != common[axis]) common[axis] = kUnknown;
      }
      texts.push_back(ShapeText(dims));
    }
    settings["shapes:" + name] = Join(texts, ",");
    // With state, an input such as a mask grows from one run to the next.
    if (options.states.empty()) settings.emplace("shape:" + name, ShapeText(common));
  }
  return settings;
}

Status SaveCompiledFile(const Graph& graph, const std::shared_ptr<Catalog>& catalog, Engine& engine,
                        const CompileOptions& options, std::string_view tenon_version,
                        const std::string& path) {
  Container container;
  TN_ASSIGN_OR_RETURN(container.blobs, ModelBlobs(graph, catalog->ops()));
  // Devices get the very graph that a load will give them, or their keys might differ.
  TN_ASSIGN_OR_RETURN(Graph as_loaded, ImportFrom(container.blobs, 0, catalog->ops()));
  TN_ASSIGN_OR_RETURN(const std::vector<CompiledPart> parts,
                      engine.Precompile(std::move(as_loaded), catalog, options));
  Settings stored = options.settings;
  std::erase_if(stored, [](const auto& setting) { return !IsStored(setting.first); });
  Writer contents;
  contents(tenon_version, uint64_t{0}, stored, AddEntries(parts, container.blobs));
  container.contents = contents.bytes();
  return WriteContainer(container, path);
}

}  // namespace tenon::core
