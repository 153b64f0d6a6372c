#include "core/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace tenon::core {
namespace {

Status SystemError(std::string_view action, const std::string& path) {
  const int error = errno;
  const int32_t code = error == ENOENT   ? TN_NOT_FOUND
                       : error == ENOMEM ? TN_OUT_OF_MEMORY
                                         : TN_INVALID;
  return MakeError(code,
                   {"cannot ", action, " ", path, ": ", std::generic_category().message(error)});
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError("open", path);
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat about {};
  if (fstat(descriptor, &about) != 0) return SystemError("read", path);
  if (!S_ISREG(about.st_mode)) {
    return Invalid(path,
                   S_ISDIR(about.st_mode) ? " is a folder, not a file" : " is not a regular file");
  }
  if (about.st_size == 0) return std::make_shared<const MappedFile>(std::string_view());
  void* mapping = mmap(nullptr, about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED) return SystemError("map", path);
  return std::make_shared<const MappedFile>(
      std::string_view(static_cast<const char*>(mapping), about.st_size));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void EvictMappedPages(const void* data, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t into_page = start % sysconf(_SC_PAGESIZE);
  madvise(reinterpret_cast<void*>(start - into_page), bytes + into_page, MADV_DONTNEED);
}

Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> parts) {
  const std::string draft = Cat(path, ".", gettid(), ".partial");
  unlink(draft.c_str());
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError("write", path);
  Status status;
  for (const std::string_view part : parts) {
    if (status.ok() && !WriteAll(descriptor, part)) status = SystemError("write", path);
  }
  if (close(descriptor) != 0 && status.ok()) status = SystemError("write", path);
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) status = SystemError("write", path);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace tenon::core
