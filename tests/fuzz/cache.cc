// A file in the compile cache is a hit only if it is just what the cache would have written.
#include <array>

#include "core/system/file.h"
#include "core/system/file_cache.h"
#include "tests/fuzz/target.h"

void tenon::fuzz::TryInput(std::string_view bytes) {
  constexpr uint64_t kMaxBytes = 1 << 20;
  const std::string folder = core::FileCache::DefaultFolder();
  const core::FileCache cache(folder, kMaxBytes);
  const core::Digest key = core::Digest().Add("key");

  cache.Put(key, bytes);
  Require(cache.Get(key) == bytes, "an entry did not come back");
  const std::vector<std::string> names = core::ListFolder(folder);
  Require(names.size() == 1, "TENON_CACHE_DIR must name a folder of this target's own");
  const std::string path = folder + "/" + names[0];

  // The input as the whole file, and after the header of a true entry.
  const std::string whole = core::ReadFile(path, kMaxBytes).value();
  const std::string header = whole.substr(0, whole.size() - bytes.size());
  for (const std::string& file :
       {std::string(bytes), header + std::string(bytes.substr(bytes.size() / 2))}) {
    Require(core::WriteFile(path, std::array<std::string_view, 1>{file},
                            {.mode = support::WriteMode::kDisposable})
                .ok(),
            path);
    const std::optional<std::string> entry = cache.Get(key);
    if (!entry) continue;
    cache.Put(key, *entry);
    Require(core::ReadFile(path, kMaxBytes).value() == file, "a damaged entry was a hit");
  }
}
