#include "conformance/judging/tolerance.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tenon::conformance {
namespace {

Tensor Row(const std::vector<float>& elements) {
  return Tensor::From({1, 1, std::ssize(elements)}, elements);
}

bool Agrees(const char* op, const std::vector<float>& actual, const std::vector<float>& expected,
            bool half = false) {
  return Disagreement({Row(actual)}, {Row(expected)}, {AccuracyOf(op), half}).empty();
}

TEST(Tolerance, HalfPrecisionPassesOnlyWhereItIsDeclared) {
  for (const char* op : {"Add", "Exp", "Tanh", "Softmax", "MatMul", "Conv", "acme.Op"}) {
    EXPECT_TRUE(Agrees(op, {std::nextafter(1.0F, 2.0F)}, {1})) << op;
    EXPECT_FALSE(Agrees(op, {1.0002F}, {1})) << op;
    EXPECT_TRUE(Agrees(op, {1.0002F}, {1}, true)) << op;
    EXPECT_FALSE(Agrees(op, {1.05F}, {1}, true)) << op;
  }
}

TEST(Tolerance, MovedDataIsExact) {
  EXPECT_FALSE(Agrees("Transpose", {std::nextafter(1.0F, 2.0F)}, {1}));
  EXPECT_FALSE(Agrees("Transpose", {0.0F}, {-0.0F}));
  EXPECT_TRUE(Agrees("Max", {0.0F}, {-0.0F}));
}

TEST(Tolerance, NonFiniteValuesMustMatch) {
  EXPECT_TRUE(Agrees("Add", {-NAN, INFINITY}, {NAN, INFINITY}));
  EXPECT_FALSE(Agrees("Add", {NAN}, {1}));
  EXPECT_FALSE(Agrees("Add", {1}, {NAN}));
  EXPECT_FALSE(Agrees("Add", {-INFINITY}, {INFINITY}));
  EXPECT_FALSE(Agrees("MatMul", {INFINITY, 2}, {INFINITY, 1}));
}

TEST(Tolerance, NanSpreadsWithinAConvolutionsTileOnly) {
  std::vector<float> expected(12, 1);
  expected[0] = NAN;
  std::vector<float> actual = expected;
  actual[7] = NAN;
  EXPECT_TRUE(Agrees("Conv", actual, expected));
  EXPECT_FALSE(Agrees("MatMul", actual, expected));
  actual[8] = NAN;
  EXPECT_FALSE(Agrees("Conv", actual, expected));
}

TEST(Tolerance, IntegersDifferInTheirLastBit) {
  const auto scalar = [](int64_t value) { return Tensor::From<int64_t>({}, {value}); };
  EXPECT_NE(Disagreement({scalar(1LL << 60)}, {scalar((1LL << 60) + 1)}, {AccuracyOf("Add")}), "");
}

TEST(Tolerance, NamesTheWorstElement) {
  EXPECT_EQ(
      Disagreement({Row({2, 2, 9})}, {Row({1, 2, 3})}, {AccuracyOf("Sub")}).substr(0, 92),
      "output 0: 2 of 3 elements of f32[1,1,3] are wrong; the worst, at [0,0,2], is 9 instead "
      "of 3 ");
}

}  // namespace
}  // namespace tenon::conformance
