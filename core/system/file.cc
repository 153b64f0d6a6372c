#include "core/system/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace tenon::core {

Status FileError(std::string_view action, const std::string& path, int error) {
  const int32_t code = error == ENOENT   ? TN_NOT_FOUND
                       : error == ENOMEM ? TN_OUT_OF_MEMORY
                                         : TN_INVALID;
  return MakeError(code,
                   {"cannot ", action, " ", path, ": ", std::generic_category().message(error)});
}

Status WithRegularFile(const std::string& path,
                       const std::function<Status(int, const struct stat&)>& use) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return FileError("open", path);
  struct stat about {};
  if (fstat(file.get(), &about) != 0) return FileError("read", path);
  if (S_ISREG(about.st_mode)) return use(file.get(), about);
  return Invalid(path,
                 S_ISDIR(about.st_mode) ? " is a folder, not a file" : " is not a regular file");
}

std::shared_ptr<const MappedFile> MappedFile::Map(int descriptor, size_t bytes) {
  const auto file = std::make_shared<MappedFile>(std::string_view());
  void* mapping = bytes > 0 ? mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  if (mapping == MAP_FAILED) return nullptr;
  file->bytes_ = {static_cast<const char*>(mapping), bytes};
  return file;
}

StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::string& path) {
  std::shared_ptr<const MappedFile> file;
  TN_RETURN_IF_ERROR(WithRegularFile(path, [&](int descriptor, const struct stat& about) {
    file = Map(descriptor, about.st_size);
    return file != nullptr ? Ok() : FileError("map", path);
  }));
  return file;
}

StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_bytes) {
  std::string bytes;
  TN_RETURN_IF_ERROR(WithRegularFile(path, [&](int descriptor, const struct stat& about) {
    if (about.st_size > max_bytes)
      return Invalid(path, " is past the limit of ", max_bytes, " bytes");
    bytes.resize(about.st_size);
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t got = read(descriptor, &bytes[done], bytes.size() - done);
      if (got < 0 && errno != EINTR) return FileError("read", path);
      if (got == 0) bytes.resize(done);
      if (got > 0) done += got;
    }
    return Ok();
  }));
  return bytes;
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  const absl::Cleanup closer = [&] { closedir(folder); };
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return a == b || (stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
                    first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

StatusOr<std::string> RealPath(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  if (real == nullptr) return FileError("open", path);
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

Status WriteFile(const std::string& path, std::span<const std::string_view> parts,
                 const support::WriteOptions& options) {
  const std::error_code error = support::WriteFileAtomically(path, parts, options);
  return error ? FileError("write", path, error.value()) : Ok();
}

}  // namespace tenon::core
