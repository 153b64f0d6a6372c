// What plugins made ahead of time, for a compiled file: their entries of the compile cache, and the
// weights that they packed. A plugin knows nothing of this. It asks the cache and the weight store
// as always, and they answer from here. core/compiled_file has the file itself.
#ifndef TENON_CORE_PLUGIN_PRECOMPILED_H_
#define TENON_CORE_PLUGIN_PRECOMPILED_H_

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/log.h"
#include "core/system/mutex.h"
#include "core/types/tensor.h"

namespace tenon::core {

// See tn_origin.
struct Origin {
  std::string plugin;
  std::string version;
  std::string build_id;
  std::string device_name;
  std::string driver_version;
  std::string target;
  std::string settings;  // The precision, and the plugin's options.
};

inline auto FieldsOf(Origin& x) {
  return std::tie(x.plugin, x.version, x.build_id, x.device_name, x.driver_version, x.target,
                  x.settings);
}

// How `made` differs from a device that is present. Empty if the device can use what it made.
std::string Difference(const Origin& made, const Origin& present);

struct CompiledEntry {
  std::string key;
  Tensor data;  // Of u8. None if the plugin looked for the key, and then did without it.
  bool is_host_weight = false;  // Runs read it where it lies.
};

// All that one device made.
struct CompiledPart {
  Origin origin;
  std::vector<CompiledEntry> entries;
};

struct CompiledParts {
  std::vector<CompiledPart> parts;
  // The checksums of the graph's weights, by address and size, so that none is read twice.
  std::map<std::pair<const void*, uint64_t>, std::string> checksums = {};
  std::shared_ptr<const void> weights = nullptr;  // Keeps those addresses taken.
};

// How a program uses or makes compiled parts. See tn_options_set.
struct PrecompileOptions {
  // Such a program has its devices to itself, since a shared one remembers what it compiled.
  bool any() const { return parts != nullptr || !may_compile || records; }

  std::shared_ptr<const CompiledParts> parts;
  bool may_compile = true;
  bool records = false;
  std::string target;
};

// One open device's entries. Thread-safe.
class Precompiled {
 public:
  Precompiled(const PrecompileOptions& options, Origin present, Log log);

  // The parts that this plugin made with these settings, until one is chosen.
  std::vector<const CompiledPart*> Candidates() const;
  // These two are for the time in which the device opens.
  void Use(const CompiledPart& part);
  void NoteMismatch(std::string reason) { mismatch_ = std::move(reason); }
  // Empty if a part is in use.
  const std::string& mismatch() const { return mismatch_; }
  const Origin& present() const { return present_; }

  std::string WeightKey(std::span<const Tensor> sources, std::string_view tag,
                        uint64_t bytes) const;
  // Null if the part has no such key.
  const CompiledEntry* Find(const std::string& key) const;
  // For what must be made now. Fails if that is forbidden, and warns the first time otherwise.
  Status AllowCompiling();

  bool records() const { return options_.records; }
  // An entry with data takes the place of one without.
  void Record(CompiledEntry entry);
  CompiledPart TakeRecord();

 private:
  const PrecompileOptions options_;
  const Origin present_;
  const Log log_;
  std::string mismatch_;
  std::map<std::string_view, const CompiledEntry*> entries_;
  Mutex mutex_;  // Guards what follows.
  bool has_warned_ = false;
  std::vector<CompiledEntry> recorded_;
  std::map<std::string, size_t> places_;  // In `recorded_`.
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_PRECOMPILED_H_
