// Keeps data on disk for the next process, within a bound. The compile cache is one, and a board
// keeps the weights that it was sent in another.
#ifndef TENON_CORE_SYSTEM_FILE_CACHE_H_
#define TENON_CORE_SYSTEM_FILE_CACHE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/digest.h"

namespace tenon::core {

// One file for each entry: a line with the format's version and a checksum, then the bytes. Any
// number of threads and processes may share the folder. Nothing here fails: a fault is a miss.
class FileCache {
 public:
  static constexpr uint64_t kDefaultBytes = uint64_t{2} << 30;
  // TENON_CACHE_DIR, or "tenon" under the XDG cache folder. Empty if there is neither.
  static std::string DefaultFolder();

  FileCache(std::string folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> Get(const Digest& key) const;
  // Makes room by removing the entries that were used longest ago. Each further writer at the same
  // time can take the folder a sixteenth past its size, until the next one makes room.
  void Put(const Digest& key, std::string_view entry) const;

 private:
  std::string PathOf(const Digest& key) const;
  void MakeRoom(uint64_t bytes) const;

  std::string folder_;
  uint64_t max_bytes_;
  // What may still be written before the folder is measured again, which takes long if it is full.
  mutable std::atomic<int64_t> room_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_FILE_CACHE_H_
