#include "support/atomic_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/descriptor.h"

namespace tenon::support {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

std::error_code LastError() { return {errno, std::generic_category()}; }

// With the slash at its end, or empty for the working folder.
std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool WriteParts(const Descriptor& file, std::span<const std::string_view> parts) {
  return std::ranges::all_of(parts, [&](auto part) { return WriteAll(file.get(), part); });
}

// The new file, until it takes its place. Each step returns false, with errno set, if it fails.
class Draft {
 public:
  explicit Draft(const std::string& target) : target_(target) {
    constexpr size_t kLongestStem = NAME_MAX - 32;
    name_ = target.substr(0, FolderOf(target).size() + kLongestStem) + "." +
            std::to_string(gettid()) + ".partial";
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(name_.c_str()); }

  const std::string& name() const { return name_; }
  const Descriptor& file() const { return file_; }

  // A file that has no name until it is whole leaves nothing behind, however the process ends.
  bool Open(mode_t permissions) {
    unlink(name_.c_str());
    if (access("/proc/self/fd", X_OK) == 0) {
      const std::string folder = FolderOf(target_) + ".";
      file_ = Descriptor(open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, permissions));
    }
    is_nameless_ = file_.get() >= 0;
    if (!is_nameless_)
      file_ = Descriptor(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
    return file_.get() >= 0;
  }

  bool Close() {
    const std::string open_file = "/proc/self/fd/" + std::to_string(file_.get());
    return (!is_nameless_ ||
            linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0) &&
           file_.Close();
  }

  bool Publish(bool may_replace) const {
    if (may_replace) return rename(name_.c_str(), target_.c_str()) == 0;
    // NFS lacks the flag, and FAT lacks links.
    return renameat2(AT_FDCWD, name_.c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(name_.c_str(), target_.c_str()) == 0);
  }

 private:
  std::string target_;
  std::string name_;
  Descriptor file_;
  bool is_nameless_ = false;
};

// False if the file has an access control list that could not be copied.
bool CopyExtendedAttributes(const std::string& from, int to) {
  fremovexattr(to, kAccessList);  // The folder's default, which the old file need not have.
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(listxattr(from.c_str(), names.data(), names.size()), 0));
  std::string value(XATTR_SIZE_MAX, '\0');
  bool has_its_list = true;
  for (size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) {
    const char* name = &names[at];
    const ssize_t size = getxattr(from.c_str(), name, value.data(), value.size());
    const bool copied = size >= 0 && fsetxattr(to, name, value.data(), size, 0) == 0;
    if (!copied && std::strcmp(name, kAccessList) == 0) has_its_list = false;
  }
  return has_its_list;
}

// As far as the process is allowed to, and never so that more people can read the new file than
// the old: the group's rights are kept only together with the group and the access control list.
void CopyOwnerAndPermissions(const std::string& from, const struct stat& about, int to) {
  const bool has_its_group = fchown(to, about.st_uid, about.st_gid) == 0 ||
                             fchown(to, static_cast<uid_t>(-1), about.st_gid) == 0;
  const bool has_its_list = CopyExtendedAttributes(from, to);
  const mode_t others_as_group = (about.st_mode & S_IRWXO) << 3;
  const mode_t group = has_its_group && has_its_list ? S_IRWXG : others_as_group;
  fchmod(to, about.st_mode & (S_IRWXU | group | S_IRWXO));
}

// Some file systems cannot be asked to.
bool Sync(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP; }

std::error_code WriteToStream(const std::string& path, std::span<const std::string_view> parts) {
  Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  return stream && WriteParts(stream, parts) && stream.Close() ? std::error_code() : LastError();
}

}  // namespace

std::error_code WriteFileAtomically(const std::string& path,
                                    std::span<const std::string_view> parts,
                                    const WriteOptions& options) {
  const bool replaces = options.mode == WriteMode::kReplace;
  const bool lasts = options.mode != WriteMode::kDisposable;
  const std::string& old_file = replaces ? path : options.like;
  struct stat old {};
  const bool has_old = stat(old_file.c_str(), &old) == 0;
  // This is also where the system refuses a stranger's link in a folder such as /tmp.
  if (replaces && !has_old && errno != ENOENT) return LastError();
  // /dev/stdout may lead to a regular file that the shell holds open.
  if (replaces && has_old &&
      (!S_ISREG(old.st_mode) || path == "/dev/stdout" || path == "/dev/stderr")) {
    return WriteToStream(path, parts);
  }

  const std::string target = replaces ? FollowLinks(path) : path;
  const std::string folder = FolderOf(target) + ".";
  Draft draft(target);
  if (options.on_draft) options.on_draft(draft.name());
  if (!draft.Open(has_old ? 0600 : 0666) || !WriteParts(draft.file(), parts)) return LastError();
  if (has_old) CopyOwnerAndPermissions(old_file, old, draft.file().get());
  if ((lasts && !Sync(draft.file().get())) || !draft.Close() ||
      !draft.Publish(/*may_replace=*/options.mode != WriteMode::kCreate)) {
    return LastError();
  }
  // The file is in place, so the call has succeeded even if its folder cannot be opened for this.
  if (lasts) Sync(Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return {};
}

std::string FollowLinks(const std::string& path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::string end = path;
  std::array<char, PATH_MAX> text{};
  for (int i = 0; i < kMostLinks; ++i) {
    const ssize_t length = readlink(end.c_str(), text.data(), text.size());
    if (length <= 0) break;
    end = (text[0] == '/' ? "" : FolderOf(end)) + std::string(text.data(), length);
  }
  return end;
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace tenon::support
