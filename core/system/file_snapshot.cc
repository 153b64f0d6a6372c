#include "core/system/file_snapshot.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "core/base/log.h"
#include "core/system/file.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

// Below this, memory is quicker, and saves one of the process's limited number of mappings.
constexpr uint64_t kSmallestOnDisk = 1 << 20;

struct Extent {
  off_t begin;
  off_t end;
};

// The parts of a file that are not holes. The others read as zeros, and need no copying.
std::vector<Extent> FindExtents(int file, off_t size) {
  std::vector<Extent> extents;
  for (off_t at = 0; at < size; at = extents.back().end) {
    const off_t data = lseek(file, at, SEEK_DATA);
    if (data >= size || (data < 0 && errno == ENXIO)) break;
    const off_t begin = std::max(data, at);
    const off_t hole = lseek(file, begin, SEEK_HOLE);
    extents.push_back({begin, hole > begin ? std::min(hole, size) : size});
  }
  return extents;
}

// `copy(offset, bytes)` answers as read does. False if it failed, or if the file ended early.
template <typename Copy>
bool CopyExtents(const std::vector<Extent>& extents, const Copy& copy) {
  for (auto [at, end] : extents) {
    while (at < end) {
      const ssize_t count = copy(at, end - at);
      if (count == 0 || (count < 0 && errno != EINTR)) return false;
      at += std::max<ssize_t>(count, 0);
    }
  }
  return true;
}

// A copy may take half of the free space, so that it does not fill the disk for everyone else.
bool HasRoom(int file, const std::vector<Extent>& extents) {
  uint64_t bytes = 0;
  for (const Extent& extent : extents) bytes += extent.end - extent.begin;
  struct statvfs disk {};
  return fstatvfs(file, &disk) == 0 && bytes <= disk.f_bavail * disk.f_frsize / 2;
}

bool CopyFile(int from, int to, off_t size) {
  // Btrfs and XFS can share the blocks until one of the files is written to.
  if (ioctl(to, FICLONE, from) == 0) return ftruncate(to, size) == 0;
  const std::vector<Extent> extents = FindExtents(from, size);
  return HasRoom(to, extents) && ftruncate(to, size) == 0 &&
         CopyExtents(extents, [&](off_t offset, size_t bytes) {
           return lseek(to, offset, SEEK_SET) < 0 ? -1 : sendfile(to, from, &offset, bytes);
         });
}

FileContents ContentsOf(const std::shared_ptr<const MappedFile>& file) {
  return {{file, file->bytes().data()}, file->bytes().size(), /*is_mapped=*/true};
}

// No data if it cannot be done.
FileContents CopyToTemporaryFile(int file, off_t size) {
  // A file that grows past this limit raises a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return {};
  // Not /tmp, which is often in memory.
  const std::string folder = EnvironmentVariable("TMPDIR");
  const Descriptor copy(open(folder.empty() ? "/var/tmp" : folder.c_str(),
                             O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600));
  if (!copy || !CopyFile(file, copy.get(), size)) return {};
  const auto mapped = MappedFile::Map(copy.get(), size);
  return mapped != nullptr ? ContentsOf(mapped) : FileContents();
}

StatusOr<FileContents> CopyToMemory(int file, off_t size, const std::string& path) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateZeros(size));
  const auto read = [&](off_t offset, size_t bytes) {
    errno = EIO;  // For a file that ends early.
    return pread(file, static_cast<char*>(memory.get()) + offset, bytes, offset);
  };
  if (!CopyExtents(FindExtents(file, size), read)) return FileError("read", path);
  return FileContents{memory, static_cast<uint64_t>(size)};
}

bool IsUnchanged(int file, const struct stat& before) {
  struct stat now {};
  return fstat(file, &now) == 0 && now.st_size == before.st_size &&
         now.st_mtim.tv_sec == before.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == before.st_mtim.tv_nsec;
}

}  // namespace

StatusOr<FileContents> SnapshotFile(const std::string& path, uint64_t most_bytes) {
  StatusOr<FileContents> contents = FileContents();
  TN_RETURN_IF_ERROR(WithRegularFile(path, [&](int file, const struct stat& about) {
    const auto size = static_cast<off_t>(std::min<uint64_t>(about.st_size, most_bytes));
    if (size >= kSmallestOnDisk) contents = CopyToTemporaryFile(file, size);
    if (contents->data == nullptr) contents = CopyToMemory(file, size, path);
    if (IsUnchanged(file, about)) return Ok();
    return Invalid(path, " changed while it was being read; load it again once it is complete");
  }));
  return contents;
}

StatusOr<FileContents> MapFileInPlace(const std::string& path) {
  TN_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  return ContentsOf(file);
}

}  // namespace tenon::core
