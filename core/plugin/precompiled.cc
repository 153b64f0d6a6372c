#include "core/plugin/precompiled.h"

#include <algorithm>
#include <mutex>

#include "core/base/digest.h"
#include "tenon/attributes.hpp"

namespace tenon::core {

std::string Difference(const Origin& made, const Origin& present) {
  if (made.device_name.empty() && made.target != present.target) {
    return Cat("it was made for the target ", made.target, ", which ", Quoted(present.device_name),
               " is not");
  }
  if (!made.device_name.empty() && made.device_name != present.device_name)
    return Cat("it was made on ", Quoted(made.device_name), ", not ", Quoted(present.device_name));
  if (!made.device_name.empty() && made.driver_version != present.driver_version) {
    return Cat("it was made with the driver ", Quoted(made.driver_version), ", not ",
               Quoted(present.driver_version));
  }
  if (made.build_id == present.build_id) return "";
  return Cat("it was made by another build of the plugin, of version ", Quoted(made.version));
}

Precompiled::Precompiled(const PrecompileOptions& options, Origin present, Log log)
    : options_(options), present_(std::move(present)), log_(std::move(log)) {
  if (options_.parts == nullptr) {
    mismatch_ = "the model is not a compiled file";
    return;
  }
  mismatch_ = "the compiled file holds nothing for this plugin";
  for (const CompiledPart& part : options_.parts->parts) {
    if (part.origin.plugin == present_.plugin) {
      mismatch_ = Cat("it was made with the settings (", part.origin.settings, "), not (",
                      present_.settings, ")");
    }
  }
}

std::vector<const CompiledPart*> Precompiled::Candidates() const {
  std::vector<const CompiledPart*> candidates;
  if (options_.parts == nullptr || mismatch_.empty()) return candidates;
  for (const CompiledPart& part : options_.parts->parts) {
    if (part.origin.plugin == present_.plugin && part.origin.settings == present_.settings)
      candidates.push_back(&part);
  }
  return candidates;
}

void Precompiled::Use(const CompiledPart& part) {
  mismatch_.clear();
  for (const CompiledEntry& entry : part.entries) entries_.emplace(entry.key, &entry);
}

std::string Precompiled::WeightKey(std::span<const Tensor> sources, std::string_view tag,
                                   uint64_t bytes) const {
  const auto checksum_of = [&](const Tensor& source) {
    if (options_.parts != nullptr) {
      const auto known = options_.parts->checksums.find({source.data(), source.bytes()});
      if (known != options_.parts->checksums.end()) return known->second;
    }
    return Checksum({static_cast<const char*>(source.data()), source.bytes()});
  };
  Digest key;
  key.Add(Cat("weight of ", bytes)).Add(tag);
  for (const Tensor& source : sources) {
    key.Add(source ? source.type().ToString() : "");
    if (source && source.dtype() != TN_STRING) key.Add(checksum_of(source));
    for (const tn_string& text : source.strings()) key.Add(ToStringView(text));
  }
  return key.Hex();
}

const CompiledEntry* Precompiled::Find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second : nullptr;
}

Status Precompiled::AllowCompiling() {
  const std::string why =
      mismatch_.empty() ? "the compiled file was made for other shapes or options" : mismatch_;
  if (!options_.may_compile) return Invalid("it must compile, which is forbidden: ", why);
  if (options_.parts == nullptr) return Ok();
  if (const std::lock_guard lock(mutex_); std::exchange(has_warned_, true)) return Ok();
  log_.Write(TN_LOG_WARNING, Cat(present_.plugin, " compiles the model again: ", why));
  return Ok();
}

void Precompiled::Record(CompiledEntry entry) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = places_.emplace(entry.key, recorded_.size());
  if (is_new) {
    recorded_.push_back(std::move(entry));
  } else if (entry.data) {
    recorded_[place->second] = std::move(entry);
  }
}

CompiledPart Precompiled::TakeRecord() {
  const std::lock_guard lock(mutex_);
  places_.clear();
  return {present_, std::exchange(recorded_, {})};
}

}  // namespace tenon::core
