#include "core/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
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

bool Link(int descriptor, const std::string& path) {
  std::array<char, 32> open_file{};
  std::snprintf(open_file.data(), open_file.size(), "/proc/self/fd/%d", descriptor);
  return linkat(AT_FDCWD, open_file.data(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// Opens a regular file for as long as `use(descriptor, size)` runs.
template <typename Use>
auto WithFile(const std::string& path, const Use& use) -> decltype(use(0, 0)) {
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
  return use(descriptor, about.st_size);
}

}  // namespace

StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::string& path) {
  return WithFile(
      path, [&](int descriptor, size_t size) -> StatusOr<std::shared_ptr<const MappedFile>> {
        void* mapping =
            size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
        if (mapping == MAP_FAILED) return SystemError("map", path);
        return std::make_shared<const MappedFile>(
            std::string_view(static_cast<const char*>(mapping), size));
      });
}

StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_bytes) {
  return WithFile(path, [&](int descriptor, size_t size) -> StatusOr<std::string> {
    if (size > max_bytes) return Invalid(path, " is past the limit of ", max_bytes, " bytes");
    std::string bytes(size, '\0');
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t got = read(descriptor, &bytes[done], bytes.size() - done);
      if (got < 0 && errno != EINTR) return SystemError("read", path);
      if (got == 0) bytes.resize(done);
      if (got > 0) done += got;
    }
    return bytes;
  });
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  const absl::Cleanup closer = [&] { closedir(folder); };
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

StatusOr<std::string> RealPath(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  if (real == nullptr) return SystemError("open", path);
  return std::string(real.get());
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
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  unlink(draft.c_str());
  // A file that has no name until it is whole leaves nothing behind, however the process ends.
  const bool can_link = access("/proc/self/fd", X_OK) == 0;
  int descriptor = can_link ? open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
  const bool nameless = descriptor >= 0;
  if (!nameless) descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError("write", path);
  const bool whole =
      std::all_of(parts.begin(), parts.end(),
                  [&](std::string_view part) { return WriteAll(descriptor, part); }) &&
      (!nameless || Link(descriptor, draft));
  if (close(descriptor) == 0 && whole && rename(draft.c_str(), path.c_str()) == 0) return Ok();
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return SystemError("write", path);
}

}  // namespace tenon::core
