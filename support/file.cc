#include "support/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "support/atomic_file.h"
#include "support/text.h"
#include "tenon/error.hpp"

namespace tenon::support {
namespace {

// Static, so that a signal handler on any thread can read it.
std::array<char, PATH_MAX> temporary_path;
std::atomic<bool> writing = false;

// Reports errno. A full or failing disk is no fault of the call.
[[noreturn]] void Fail(const char* action, const std::string& path) {
  const int error = errno;
  const bool machine = error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO;
  throw Error(machine ? TN_INTERNAL : TN_INVALID,
              std::string("cannot ") + action + " " + path + ": " + std::strerror(error));
}

void NoteDraft(const std::string& draft) {
  std::snprintf(temporary_path.data(), temporary_path.size(), "%s", draft.c_str());
  writing = true;
}

}  // namespace

std::string ReadFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat info {};
  if (file == nullptr || fstat(fileno(file.get()), &info) != 0) Fail("read", path);
  if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) {
    throw Error(TN_INVALID, "cannot read " + path + ": it is a device, not a file");
  }
  std::string contents;
  if (S_ISREG(info.st_mode)) contents.reserve(info.st_size);
  std::array<char, 1 << 16> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) Fail("read", path);
  return contents;
}

std::string ReadTypedText(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string text = ReadFile(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') < 2)
    throw Error(TN_INVALID, path + ": line 1: the file is UTF-16 or UTF-32; save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return ReplaceAll(ReplaceAll(std::move(text), "\r\n", "\n"), "\r", "\n");
}

void WriteFile(const std::string& path, std::string_view contents) {
  const std::error_code error = WriteFileAtomically(path, {&contents, 1}, {.on_draft = NoteDraft});
  writing = false;
  errno = error.value();
  if (error) Fail("write", path);
}

void AbandonWrite() {
  if (writing.exchange(false)) unlink(temporary_path.data());
}

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  errno = error.value();
  if (error) Fail("make the folder", path);
}

}  // namespace tenon::support
