#include "core/onnx/weights_file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "core/system/file.h"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// A "model" here is the location of its weights, and then some padding.
class WeightsFileTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "weights-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    model_ = folder_ / "m";
  }
  void TearDown() override { fs::remove_all(folder_); }

  static Status Save(const fs::path& path, std::string_view weights) {
    const std::string_view parts[] = {weights.substr(0, 1), weights.substr(1)};
    return SaveWithWeightsFile(
        path, parts, [](const std::string& location) { return location + std::string(999, ' '); });
  }
  static std::string WeightsOf(const fs::path& path) {
    const std::string model = ReadFile(path, 2000).value();
    return ReadFile(path.parent_path() / model.substr(0, model.find(' ')), 2000).value();
  }
  // Leaves room for the weights, but not for the model.
  static void LimitFileSize(rlim_t bytes = 100) {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = std::min(bytes, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
  }

  fs::path folder_;
  fs::path model_;
};

TEST_F(WeightsFileTest, AModelThatSharesTheOldWeightsKeepsThem) {
  ASSERT_EQ(Save(model_, "old"), Ok());
  fs::copy_file(model_, folder_ / "backup");
  for (const char* weights : {"new", "ol", "older"}) {
    ASSERT_EQ(Save(model_, weights), Ok());
    EXPECT_EQ(WeightsOf(model_), weights);
    EXPECT_EQ(WeightsOf(folder_ / "backup"), "old");
  }
}

TEST_F(WeightsFileTest, TheSameWeightsAreNotWrittenTwice) {
  for (const char* weights : {"old", "old", "new", "new", "old"}) {
    ASSERT_EQ(Save(model_, weights), Ok());
    EXPECT_EQ(WeightsOf(model_), weights);
  }
  EXPECT_EQ(ListFolder(folder_), (Names{"m", "m.2.data", "m.data"}));
}

TEST_F(WeightsFileTest, AFailureLeavesTheFolderAsItWas) {
  ASSERT_EQ(Save(model_, "old"), Ok());
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  LimitFileSize();
  const Status status = Save(model_, "new");
  LimitFileSize(RLIM_INFINITY);
  std::signal(SIGXFSZ, handler);
  EXPECT_NE(status, Ok());
  EXPECT_EQ(WeightsOf(model_), "old");
  EXPECT_EQ(ListFolder(folder_), (Names{"m", "m.data"}));
}

TEST_F(WeightsFileTest, AProcessThatDiesBetweenTheFilesLeavesTheOldPair) {
  ASSERT_EQ(Save(model_, "old"), Ok());
  const auto save = [&] {
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    LimitFileSize();
    Save(model_, "new").IgnoreError();
  };
  EXPECT_EXIT(save(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(fs::exists(folder_ / "m.2.data"));
  EXPECT_EQ(WeightsOf(model_), "old");
}

TEST_F(WeightsFileTest, TheWeightsAreAsPrivateAsTheModel) {
  ASSERT_EQ(Save(model_, "old"), Ok());
  const fs::perms mine = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(model_, mine);
  ASSERT_EQ(Save(model_, "new"), Ok());
  EXPECT_EQ(fs::status(folder_ / "m.2.data").permissions(), mine);
}

TEST_F(WeightsFileTest, BothNamesOfALinkedModelFindTheWeights) {
  fs::create_directory(folder_ / "store");
  fs::create_symlink("store/v1", model_);
  for (const char* weights : {"old", "new", "old"}) {
    ASSERT_EQ(Save(model_, weights), Ok());
    EXPECT_EQ(WeightsOf(model_), weights);
    EXPECT_EQ(WeightsOf(folder_ / "store/v1"), weights);
  }
  EXPECT_TRUE(fs::is_symlink(model_));
}

}  // namespace
}  // namespace tenon::core
