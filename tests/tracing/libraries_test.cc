// The current device and trace are the same in every shared library of a process.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <thread>

#include "tenon/function.hpp"

namespace tenon {
namespace {

class Library {
 public:
  explicit Library(const std::string& kind)
      : handle_(dlopen(
            (std::string(std::getenv("TENON_TEST_LIBRARY_DIR")) + "/libtracing_" + kind + ".so")
                .c_str(),
            RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { dlclose(handle_); }

  std::string device() const { return Find<const char*()>("library_device")(); }
  void SetDefault(const char* devices) const {
    Find<void(const char*)>("library_set_default")(devices);
  }
  Value Call(const char* op) const {
    Value result;
    Find<void(const char*, Value*)>("library_call")(op, &result);
    return result;
  }

 private:
  template <typename Signature>
  Signature* Find(const char* name) const {
    return reinterpret_cast<Signature*>(dlsym(handle_, name));
  }

  void* handle_;
};

class LibrariesTest : public testing::TestWithParam<const char*> {
 protected:
  void TearDown() override { Device::SetDefault(Device(Runtime(), "cpu")); }
};

// First, so that the variables which everyone goes on to use are the library's.
TEST_P(LibrariesTest, ItsDefaultOutlivesTheLibrary) {
  Library(GetParam()).SetDefault("reference");
  EXPECT_EQ(Device::Current().devices(), "reference");
}

TEST_P(LibrariesTest, AScopeReachesTheLibraryOnItsOwnThreadOnly) {
  const Library library(GetParam());
  {
    const DeviceScope scope(Device("reference"));
    EXPECT_EQ(library.device(), "reference");
    std::thread([&] { EXPECT_EQ(library.device(), "cpu"); }).join();
  }
  EXPECT_EQ(library.device(), "cpu");
}

TEST_P(LibrariesTest, ItsOpsJoinTheTrace) {
  const Library library(GetParam());
  const Function function([&](const Value& x) {
    const Value negated = library.Call("Neg");
    EXPECT_TRUE(negated.is_traced());
    return Call("Add", {x, negated})[0];
  });
  const Value sum = function(Value(Tensor::From<float>({2}, {10, 10})));
  EXPECT_EQ(sum.tensor().elements<float>()[1], 8);
}

INSTANTIATE_TEST_SUITE_P(, LibrariesTest, testing::Values("hidden", "scripted"),
                         [](const auto& test) { return std::string(test.param); });

TEST(TwoLibrariesTest, DoNotDrawTheSameRandomNumbers) {
  // The seed is a count of the runs so far, which would be in step if each had its own.
  const auto draw = [](const char* kind) {
    return Library(kind).Call("RandomUniformLike").tensor().elements<float>()[0];
  };
  EXPECT_NE(draw("hidden"), draw("scripted"));
}

#ifdef __GLIBCXX__
TEST(TwoLibrariesTest, AChoiceThatCannotBeSharedIsAnError) {
  const Library library("debug");
  library.SetDefault("cpu");
  EXPECT_EQ(library.device(), "cpu");
  EXPECT_THROW(Device::Current(), Error);
  {
    const DeviceScope scope(Device(Runtime(), "reference"));
    EXPECT_NE(library.device().find("another C++ standard library"), std::string::npos);
  }
  EXPECT_EQ(library.device(), "cpu");
  Device::SetDefault(Device(Runtime(), "cpu"));
  EXPECT_NE(library.device().find("another C++ standard library"), std::string::npos);
}
#endif

}  // namespace
}  // namespace tenon
