#include "support/atomic_file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace tenon::support {
namespace {

namespace fs = std::filesystem;

class AtomicFileTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "atomic-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    path_ = folder_ / "file";
  }
  void TearDown() override { fs::remove_all(folder_); }

  static std::error_code Write(const fs::path& path, std::string_view text,
                               const WriteOptions& options = {}) {
    return WriteFileAtomically(path, std::array{text.substr(0, 1), text.substr(1)}, options);
  }
  static std::string Read(const fs::path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }
  static struct stat About(const fs::path& path) {
    struct stat about {};
    EXPECT_EQ(stat(path.c_str(), &about), 0);
    return about;
  }
  ptrdiff_t CountFiles() const { return std::distance(fs::directory_iterator(folder_), {}); }

  fs::path folder_;
  fs::path path_;
};

TEST_F(AtomicFileTest, KeepsPermissionsWhateverTheUmask) {
  const mode_t before = umask(027);
  ASSERT_FALSE(Write(path_, "first"));
  EXPECT_EQ(About(path_).st_mode & 0777, 0640);
  for (const mode_t permissions : {0600, 0664, 0755, 0444}) {
    fs::permissions(path_, static_cast<fs::perms>(permissions));
    ASSERT_FALSE(Write(path_, "again"));
    EXPECT_EQ(About(path_).st_mode & 0777, permissions);
  }
  umask(before);
  EXPECT_EQ(Read(path_), "again");
  EXPECT_EQ(CountFiles(), 1);
}

TEST_F(AtomicFileTest, KeepsTheOwner) {
  ASSERT_FALSE(Write(path_, "first"));
  if (chown(path_.c_str(), 1234, 5678) != 0) GTEST_SKIP() << "only root can give a file away";
  ASSERT_FALSE(Write(path_, "again"));
  EXPECT_EQ(About(path_).st_uid, 1234);
  EXPECT_EQ(About(path_).st_gid, 5678);
}

TEST_F(AtomicFileTest, KeepsExtendedAttributes) {
  ASSERT_FALSE(Write(path_, "first"));
  if (setxattr(path_.c_str(), "user.origin", "lab", 3, 0) != 0)
    GTEST_SKIP() << "the file system has none";
  ASSERT_FALSE(Write(path_, "again"));
  std::string value(3, ' ');
  EXPECT_EQ(getxattr(path_.c_str(), "user.origin", value.data(), value.size()), 3);
  EXPECT_EQ(value, "lab");
}

TEST_F(AtomicFileTest, WritesThroughLinksEvenToNothing) {
  fs::create_directory(folder_ / "store");
  fs::create_symlink("store/latest", path_);
  fs::create_symlink("v1", folder_ / "store/latest");
  for (const char* text : {"first", "again"}) {
    ASSERT_FALSE(Write(path_, text));
    EXPECT_TRUE(fs::is_symlink(path_) && fs::is_symlink(folder_ / "store/latest"));
    EXPECT_EQ(Read(folder_ / "store/v1"), text);
  }
  fs::create_symlink("circle", folder_ / "circle");
  EXPECT_EQ(Write(folder_ / "circle", "text"), std::errc::too_many_symbolic_link_levels);
}

TEST_F(AtomicFileTest, ACacheEntryReplacesALink) {
  ASSERT_FALSE(Write(folder_ / "other", "kept"));
  fs::create_symlink("other", path_);
  ASSERT_FALSE(Write(path_, "entry", {.mode = WriteMode::kDisposable}));
  EXPECT_EQ(Read(path_), "entry");
  EXPECT_EQ(Read(folder_ / "other"), "kept");
}

TEST_F(AtomicFileTest, CreatingLeavesAnExistingFileAlone) {
  ASSERT_FALSE(Write(path_, "first"));
  fs::permissions(path_, fs::perms::owner_read);
  const WriteOptions options{.mode = WriteMode::kCreate, .like = path_};
  EXPECT_EQ(Write(path_, "again", options), std::errc::file_exists);
  EXPECT_EQ(Read(path_), "first");
  ASSERT_FALSE(Write(folder_ / "beside", "new", options));
  EXPECT_EQ(About(folder_ / "beside").st_mode & 0777, 0400);
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(AtomicFileTest, TakesTheLongestName) {
  EXPECT_FALSE(Write(folder_ / std::string(NAME_MAX, 'n'), "text"));
}

TEST_F(AtomicFileTest, AFailedWriteLeavesOnlyTheOldFile) {
  ASSERT_FALSE(Write(path_, "first"));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::error_code error = Write(path_, std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(error, std::errc::file_too_large);
  EXPECT_EQ(Read(path_), "first");
  EXPECT_EQ(CountFiles(), 1);
}

}  // namespace
}  // namespace tenon::support
