#include "core/system/file_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/log.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

constexpr std::string_view kEnding = ".tenon-cache";

// The checksum covers the key, so an entry under another's name is a miss too.
std::string Header(Digest key, std::string_view entry) {
  return Cat("tenon-cache 2 ", key.Add(entry).Hex(), "\n");
}

void MakeFolders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

}  // namespace

std::string FileCache::DefaultFolder() {
  if (std::string own = EnvironmentVariable("TENON_CACHE_DIR"); !own.empty()) return own;
  if (const std::string xdg = EnvironmentVariable("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/tenon";
  }
  const std::string home = EnvironmentVariable("HOME");
  return home.empty() ? "" : home + "/.cache/tenon";
}

std::string FileCache::PathOf(const Digest& key) const {
  return Cat(folder_, "/", key.Hex(), kEnding);
}

std::optional<std::string> FileCache::Get(const Digest& key) const {
  const std::string path = PathOf(key);
  StatusOr<std::string> file = ReadFile(path, max_bytes_);
  if (!file.ok()) return std::nullopt;
  const size_t start = file->find('\n') + 1;
  if (start == 0 || !file->starts_with(Header(key, std::string_view(*file).substr(start)))) {
    return std::nullopt;
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::move(file->erase(0, start));
}

void FileCache::Put(const Digest& key, std::string_view entry) const {
  const std::string header = Header(key, entry);
  if (header.size() + entry.size() > max_bytes_) return;
  MakeFolders(folder_);
  MakeRoom(header.size() + entry.size());
  WriteFile(PathOf(key), std::array<std::string_view, 2>{header, entry},
            {.mode = support::WriteMode::kDisposable})
      .IgnoreError();
}

void FileCache::MakeRoom(uint64_t bytes) const {
  if (std::cmp_greater_equal(room_.fetch_sub(static_cast<int64_t>(bytes)), bytes)) return;
  const uint64_t spare = std::min(max_bytes_ / 16, max_bytes_ - bytes);
  std::vector<std::tuple<int64_t, uint64_t, std::string>> entries;  // Time, size and path.
  uint64_t total = 0;
  for (const std::string& name : ListFolder(folder_)) {
    // This takes in the drafts that a killed process left, and nobody else's files.
    struct stat about {};
    std::string path = Cat(folder_, "/", name);
    if (name.find(kEnding) == std::string::npos || stat(path.c_str(), &about) != 0) continue;
    entries.emplace_back(about.st_mtim.tv_sec * 1'000'000 + about.st_mtim.tv_nsec / 1000,
                         about.st_size, std::move(path));
    total += about.st_size;
  }
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total > max_bytes_ - bytes - spare && unlink(path.c_str()) == 0) total -= size;
  }
  room_ = static_cast<int64_t>(spare);
}

}  // namespace tenon::core
