// The helpers for integer chips, against exact arithmetic in 128 bits.
#include "tenon/sdk/quantization.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace {

// By floor division, where the header works on magnitudes.
int32_t Exact(int64_t sum, tn_multiplier multiplier) {
  if (multiplier.shift > 120) return 0;
  const __int128 product = __int128{sum} * multiplier.value;
  const __int128 divisor = __int128{1} << multiplier.shift;
  __int128 result = product >> multiplier.shift;
  const __int128 twice_rest = 2 * (product - result * divisor);
  if (twice_rest > divisor || (twice_rest == divisor && result % 2 != 0)) ++result;
  return static_cast<int32_t>(std::clamp<__int128>(result, INT32_MIN, INT32_MAX));
}

// Powers of two and their neighbours, of both signs, and three times them, which makes ties.
template <typename T>
std::vector<T> Edges() {
  std::vector<T> edges = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  for (int bit = 0; bit < std::numeric_limits<T>::digits; ++bit) {
    const T power = T{1} << bit;
    for (const T edge : {power - 1, power, power + 1, power / 2 * 3}) {
      edges.insert(edges.end(), {edge, -edge});
    }
  }
  return edges;
}

TEST(ApplyMultiplier, IsExactAtTheEdgesOfEveryArgument) {
  for (const int64_t sum : Edges<int64_t>()) {
    for (const int32_t value : {INT32_MIN, -3, 0, 1, 1 << 30, (1 << 30) + 1, 3 << 29, INT32_MAX}) {
      for (uint32_t shift = 0; shift < 100; ++shift) {
        ASSERT_EQ(tn_apply_multiplier(sum, {value, shift}), Exact(sum, {value, shift}))
            << sum << " * " << value << " >> " << shift;
      }
      ASSERT_EQ(tn_apply_multiplier(sum, {value, UINT32_MAX}), 0);
    }
  }
}

TEST(ApplyMultiplier, IsExactForRandomArgumentsOfEverySize) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 500000; ++i) {
    const int64_t sum = static_cast<int64_t>(random()) >> random() % 64;
    const auto value = static_cast<int32_t>(random());
    const tn_multiplier multiplier = {value >> random() % 32, static_cast<uint32_t>(random() % 96)};
    ASSERT_EQ(tn_apply_multiplier(sum, multiplier), Exact(sum, multiplier))
        << sum << " * " << multiplier.value << " >> " << multiplier.shift;
  }
}

TEST(Requantize, RoundsTiesToEvenBeforeItAddsTheZeroPointAndThenSaturates) {
  const tn_multiplier half = tn_make_multiplier(0.5);
  std::vector<int32_t> results;
  for (const int64_t sum : {-99, -3, -1, 1, 3, 5, 99}) {
    results.push_back(tn_requantize(sum, half, 7, 0, 20));
  }
  EXPECT_EQ(results, (std::vector{0, 5, 7, 7, 9, 9, 20}));
  EXPECT_EQ(tn_requantize(INT64_MAX, half, INT32_MAX, -128, 127), 127);
  EXPECT_EQ(tn_requantize(INT64_MIN, half, INT32_MIN, -128, 127), -128);
}

TEST(MakeMultiplier, Keeps31BitsOfRatiosOfEverySizeAndSign) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 20000; ++i) {
    // The first are just below a power of two, where the value would round up to 2^31.
    const double fraction = i < 500 ? 1 - 1e-12 : 0.5 + std::ldexp(random() >> 12, -53);
    const double ratio = std::ldexp(i % 2 == 0 ? fraction : -fraction, 31 - i % 95);
    const tn_multiplier multiplier = tn_make_multiplier(ratio);
    ASSERT_GE(std::abs(multiplier.value), 1 << 30) << ratio;
    ASSERT_NEAR(std::ldexp(multiplier.value, -static_cast<int>(multiplier.shift)), ratio,
                std::ldexp(std::abs(ratio), -31) * (1 + 1e-9));
  }
}

TEST(MakeMultiplier, GivesRightResultsForRatiosOutsideItsRange) {
  const auto apply = [](int64_t sum, double ratio) {
    return tn_requantize(sum, tn_make_multiplier(ratio), 3, -32768, 32767);
  };
  for (const double tiny : {0.0, 5e-324, -1e-300, 0x1p-65, double{NAN}}) {
    EXPECT_EQ(apply(INT64_MIN, tiny), 3) << tiny;
  }
  EXPECT_EQ(apply(INT64_MAX, 0x1.8p-64), 4);
  for (const double huge : {0x1p31, 1e300, double{INFINITY}}) {
    EXPECT_EQ(apply(1, huge), 32767);
    EXPECT_EQ(apply(1, -huge), -32768);
    EXPECT_EQ(apply(0, huge), 3);
  }
}

// A host whose values hold their data, which is null if only the run knows it.
class Reading : public testing::Test {
 protected:
  struct Value : tn_value {
    Value(int32_t type, const void* bytes) : tn_value{.dtype = type}, data(bytes) {}
    const void* data;
  };

  tn_host host_ = {.read_value = [](tn_context* /*context*/, const tn_value* value) {
    return static_cast<const Value*>(value)->data;
  }};
  tn_context context_ = {.host = &host_};
};

TEST_F(Reading, ZeroPointsOfEveryDType) {
  alignas(4) const uint8_t bytes[] = {0xE4, 0x7F, 0x01, 0x80, 0xFE, 0xFF, 0xFF, 0xFF};
  const std::pair<int32_t, std::vector<int32_t>> cases[] = {
      {TN_U8, {228, 127, 1}},    {TN_I8, {-28, 127, 1}},      {TN_U16, {32740, 32769}},
      {TN_I16, {32740, -32767}}, {TN_I32, {-2147385372, -2}}, {TN_U4, {4, 14, 15, 7}},
      {TN_I4, {4, -2, -1, 7}},   {TN_U2, {0, 1, 2, 3, 3}},    {TN_I2, {0, 1, -2, -1, -1}}};
  for (const auto& [dtype, expected] : cases) {
    const Value points(dtype, bytes);
    const tn_quantization several = {.axis = 0, .zero_point = &points};
    const tn_quantization one = {.axis = -1, .zero_point = &points};
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      EXPECT_EQ(tn_read_zero_point(&context_, &several, i), expected[i]) << dtype << " at " << i;
      EXPECT_EQ(tn_read_zero_point(&context_, &one, i), expected[0]);
    }
  }
}

TEST_F(Reading, ScalesAndWhatIsAbsent) {
  const float numbers[] = {0.5F, 0.25F};
  const Value scales(TN_F32, numbers);
  const tn_quantization several = {.axis = 1, .scale = &scales};
  const tn_quantization one = {.axis = -1, .scale = &scales};
  EXPECT_EQ(tn_read_scale(&context_, &several, 1), 0.25F);
  EXPECT_EQ(tn_read_scale(&context_, &one, 1), 0.5F);
  EXPECT_EQ(tn_read_scale(&context_, nullptr, 0), 1);
  for (const tn_quantization* none : std::vector<const tn_quantization*>{&one, nullptr}) {
    EXPECT_EQ(tn_read_zero_point(&context_, none, 1), 0);
  }
}

}  // namespace
