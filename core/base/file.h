// Reads and writes whole files.
#ifndef TENON_CORE_BASE_FILE_H_
#define TENON_CORE_BASE_FILE_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/status.h"

namespace tenon::core {

// A regular file, mapped read-only.
class MappedFile {
 public:
  // The error names the path and the cause.
  static StatusOr<std::shared_ptr<const MappedFile>> Open(const std::string& path);

  explicit MappedFile(std::string_view mapping) : bytes_(mapping) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// Takes a part of a MappedFile out of the process's memory. It is read again when touched.
void EvictMappedPages(const void* data, size_t bytes);

// For a file that someone may cut short meanwhile, which would be fatal to a mapping.
StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_bytes);

// The names in a folder, sorted, without those that start with a dot. None if it cannot be read.
std::vector<std::string> ListFolder(const std::string& path);

// Absolute, with links followed.
StatusOr<std::string> RealPath(const std::string& path);

// Writes `parts`, one after another, so that `path` has either its old contents or all the new.
Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> parts);

}  // namespace tenon::core

#endif  // TENON_CORE_BASE_FILE_H_
