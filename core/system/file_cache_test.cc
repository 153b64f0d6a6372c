#include "core/system/file_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/system/file.h"

namespace tenon::core {
namespace {

class Cache : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const std::string& name : ListFolder(folder_)) unlink((folder_ + "/" + name).c_str());
    rmdir(folder_.c_str());
  }
  static Digest Key(std::string_view text) { return Digest().Add(text); }

  const std::string folder_ = Cat(::testing::TempDir(), "tenon-cache-test-", getpid());
};

TEST_F(Cache, AnyDamageIsAMiss) {
  const FileCache cache(folder_, 1000);
  cache.Put(Key("a"), "compiled\ncode");
  EXPECT_EQ(cache.Get(Key("a")), "compiled\ncode");
  EXPECT_EQ(cache.Get(Key("b")), std::nullopt);
  const std::string path = folder_ + "/" + ListFolder(folder_).at(0);
  const std::string whole = ReadFile(path, 1000).value();
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {whole.substr(0, i), flipped}) {
      ASSERT_TRUE(WriteFile(path, std::array<std::string_view, 1>{damaged}).ok());
      EXPECT_EQ(cache.Get(Key("a")), std::nullopt) << i;
    }
  }
}

TEST_F(Cache, StaysWithinItsSize) {
  const FileCache cache(folder_, 1000);
  for (int i = 0; i < 10; ++i) cache.Put(Key(Cat(i)), std::string(400, 'x'));
  cache.Put(Key("too large"), std::string(1000, 'x'));
  EXPECT_EQ(ListFolder(folder_).size(), 2);
  EXPECT_NE(cache.Get(Key("9")), std::nullopt);
}

TEST_F(Cache, ManySmallEntriesStayWithinItsSize) {
  const FileCache cache(folder_, 16000);
  uint64_t total = 0;
  for (int i = 0; i < 200; ++i) {
    cache.Put(Key(Cat(i)), std::string(i, 'x'));
    total = 0;
    for (const std::string& name : ListFolder(folder_))
      total += ReadFile(folder_ + "/" + name, 1000).value().size();
    ASSERT_LE(total, 16000) << i;
  }
  EXPECT_GT(total, 14000);
}

TEST_F(Cache, AProcessThatDiesInMidWriteLeavesNothing) {
  const auto die_writing = [&] {
    const rlimit small = {1000, 1000};
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    FileCache(folder_, 1 << 20).Put(Key("a"), std::string(5000, 'x'));
  };
  EXPECT_EXIT(die_writing(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(ListFolder(folder_), std::vector<std::string>());
}

TEST_F(Cache, AFolderThatCannotBeWrittenIsNoError) {
  const FileCache cache("/dev/null/cache", 1000);
  cache.Put(Key("a"), "code");
  EXPECT_EQ(cache.Get(Key("a")), std::nullopt);
}

// A limit on the size of files makes a write stop half way, as a full disk does.
TEST_F(Cache, AFullDiskKeepsTheOldEntryAndLeavesNoPartOfTheNew) {
  const FileCache cache(folder_, 10000);
  cache.Put(Key("a"), "code");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{500, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  for (const char* key : {"a", "b"}) cache.Put(Key(key), std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.Get(Key("a")), "code");
  EXPECT_EQ(cache.Get(Key("b")), std::nullopt);
  EXPECT_EQ(ListFolder(folder_).size(), 1);
}

}  // namespace
}  // namespace tenon::core
