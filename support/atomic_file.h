// Writes a file so that it has either its old contents or all of the new, whenever the process
// ends. Every file that the library, the command and the conformance suite write goes through here.
#ifndef TENON_SUPPORT_ATOMIC_FILE_H_
#define TENON_SUPPORT_ATOMIC_FILE_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace tenon::support {

enum class WriteMode : uint8_t {
  // For a user's file. Links are followed, the file keeps its owner, permissions and extended
  // attributes, and it is on the disk before the call returns. A pipe or device is written to.
  kReplace,
  // The same, but if the name is taken this fails with EEXIST.
  kCreate,
  // For a cache entry, which is checked when it is read: whatever has the name is replaced, and
  // nothing is waited for.
  kDisposable,
};

struct WriteOptions {
  WriteMode mode = WriteMode::kReplace;
  // For kCreate: the file, if it exists, whose owner and permissions the new one takes.
  std::string like = {};
  // Hears the name of the draft before that exists, so that a signal handler can remove it. Where
  // the file system allows, a draft has a name only for the moment before it replaces the file.
  std::function<void(const std::string&)> on_draft = {};
};

// Writes `parts`, one after another.
std::error_code WriteFileAtomically(const std::string& path,
                                    std::span<const std::string_view> parts,
                                    const WriteOptions& options = {});

// Where a write to `path` goes: the end of its chain of links, which need not exist.
std::string FollowLinks(const std::string& path);

// False, with errno set, if the descriptor did not take it all. Safe in a signal handler.
bool WriteAll(int descriptor, std::string_view bytes);

}  // namespace tenon::support

#endif  // TENON_SUPPORT_ATOMIC_FILE_H_
