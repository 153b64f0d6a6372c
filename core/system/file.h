// Reads and writes whole files, with errors that name them. A model's files are read through
// file_snapshot.h.
#ifndef TENON_CORE_SYSTEM_FILE_H_
#define TENON_CORE_SYSTEM_FILE_H_

#include <sys/stat.h>

#include <cerrno>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/status.h"
#include "support/atomic_file.h"
#include "support/descriptor.h"

namespace tenon::core {

using support::Descriptor;

// "cannot ACTION PATH: CAUSE", with the code that suits the cause.
Status FileError(std::string_view action, const std::string& path, int error = errno);

// Opens a regular file to read, for as long as `use` runs.
Status WithRegularFile(const std::string& path,
                       const std::function<Status(int descriptor, const struct stat& about)>& use);

// A regular file, mapped read-only.
class MappedFile {
 public:
  // The error names the path and the cause.
  static StatusOr<std::shared_ptr<const MappedFile>> Open(const std::string& path);
  // Null, with errno set, if it fails. The descriptor may be closed afterwards.
  static std::shared_ptr<const MappedFile> Map(int descriptor, size_t bytes);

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

// With the slash at its end.
std::string FolderOf(const std::string& path);
// Whether both names lead to one file.
bool IsSameFile(const std::string& a, const std::string& b);

// Absolute, with links followed.
StatusOr<std::string> RealPath(const std::string& path);

// support::WriteFileAtomically, with an error that names the path.
Status WriteFile(const std::string& path, std::span<const std::string_view> parts,
                 const support::WriteOptions& options = {});

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_FILE_H_
