// Runs on the pretend host, where Add has a version 2. The plugin of 1.0 fails on any node that it
// is shown in another form than version 1's.
#include <gtest/gtest.h>

#include "tenon/tenon.hpp"

namespace tenon {
namespace {

Program Compile(const std::string& statements, const std::string& devices,
                const std::string& b = "f32") {
  const Runtime runtime;
  runtime.LoadPlugin(FROZEN_PLUGIN);
  runtime.LoadPlugin(NEWER_PLUGIN);
  const std::string text = "(f32[2] a, " + b + "[2] b) => (y) { " + statements + " }";
  return Program(Graph::Parse(runtime, text), {{"devices", devices}});
}

std::vector<float> Result(const Program& program) {
  const Tensor y = Executor(program).Run(
      {Tensor::From<float>({2}, {1, -5}), Tensor::From<float>({2}, {2, 3})})[0];
  return {y.elements<float>().begin(), y.elements<float>().end()};
}

bool Reports(const Program& program, const std::string& part) {
  return program.ReportJson().find(part) != std::string::npos;
}

TEST(OpVersionsTest, AnOldClaimGetsEveryNodeThatItsVersionCanExpress) {
  for (const char* statement : {"y = Add(a, b)", "y = Add<gain = 1.0, mode = \"wrap\">(a, b)",
                                "y = Add(a, b, _)", "y, _ = Add(a, b)"}) {
    EXPECT_EQ(Result(Compile(statement, "frozen")), (std::vector<float>{3, -2})) << statement;
  }
}

TEST(OpVersionsTest, SoDoRewritesExpansionsAndFolding) {
  const Program fused = Compile("y = Relu(a + b)", "frozen");
  EXPECT_TRUE(Reports(fused, "frozen.AddRelu"));
  EXPECT_EQ(Result(fused), (std::vector<float>{3, 0}));
  EXPECT_EQ(Result(Compile("y = a - b", "frozen")), (std::vector<float>{-1, -8}));
  const Program folded = Compile("y = a * Add(f32[2]{1, 2}, f32[2]{3, 4})", "frozen");
  EXPECT_FALSE(Reports(folded, "\"Add\""));
  EXPECT_EQ(Result(folded), (std::vector<float>{4, -30}));
}

TEST(OpVersionsTest, TheOtherNodesAreDeclinedWithTheReasonAndGoToANewClaim) {
  const struct {
    const char* statement;
    const char* reason;
    const char* b = "f32";
  } cases[] = {
      {"y = Add<gain = 2.0>(a, b)", "there is no attribute \"gain\""},
      {"y = Add<mode = \"clamp\">(a, b)", "there is no attribute \"mode\""},
      {"y = Add<axes = [0]>(a, b)", "there is no attribute \"axes\""},
      {"y = Add(a, b, a)", "it has 3 inputs"},
      {"y, count = Add(a, b)", "it has 2 outputs"},
      {"y = Add(a, b)", "input b has dtype bool", "bool"},
      {"y = Add(a, b)", "input b has dtype f64", "f64"},
  };
  for (const auto& [statement, reason, b] : cases) {
    SCOPED_TRACE(statement);
    try {
      Compile(statement, "frozen", b);
      ADD_FAILURE() << "it was taken";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), TN_UNSUPPORTED);
      EXPECT_PRED_FORMAT2(testing::IsSubstring,
                          std::string("it has Add at version 1, where ") + reason, error.what());
    }
    EXPECT_TRUE(Reports(Compile(statement, "frozen,newer", b), "\"device\":\"newer:0\",\"op\""));
  }
}

}  // namespace
}  // namespace tenon
