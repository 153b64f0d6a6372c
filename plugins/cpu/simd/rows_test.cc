#include "plugins/cpu/simd/rows.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace tenon::cpu {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Every exponent with both signs, the special numbers, and a fine grid where the functions bend.
std::vector<float> Arguments() {
  std::vector<float> x = {0.0F, -0.0F, kInf, -kInf, kNan, 88.72F, 88.73F, -103.9F};
  for (uint64_t bits = 1; bits <= UINT32_MAX; bits += 1'000'003) {
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -4000; i <= 4000; ++i) x.push_back(static_cast<float>(i) / 397);
  return x;
}

struct Function {
  Unary kind;
  double (*exact)(double);
  double absolute;  // Allowed beside the relative error.
  double relative = 4e-7;
};

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return x > 50 ? x : std::log1p(std::exp(x)); }

TEST(Rows, FunctionsAreAccurateForEveryKindOfFloat) {
  const std::vector<Function> functions = {
      {Unary::kExp, [](double x) { return std::exp(x); }, 2e-45},
      {Unary::kTanh, [](double x) { return std::tanh(x); }, 0},
      {Unary::kErf, [](double x) { return std::erf(x); }, 2e-45},
      {Unary::kSqrt, [](double x) { return std::sqrt(x); }, 0},
      {Unary::kSigmoid, Sigmoid, 2e-38},
      {Unary::kGelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, 1e-7},
      {Unary::kGeluTanh,
       [](double x) {
         return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
       },
       1e-7},
      {Unary::kClamp, [](double x) { return x < -1 ? -1 : (x > 2 ? 2 : x); }, 0},
      {Unary::kFloor, [](double x) { return std::floor(x); }, 0, 0},
      {Unary::kCeil, [](double x) { return std::ceil(x); }, 0, 0},
      {Unary::kRound, [](double x) { return std::nearbyint(x); }, 0, 0},
      {Unary::kLog, [](double x) { return std::log(x); }, 0},
      {Unary::kSin, [](double x) { return std::sin(x); }, 1e-10},
      {Unary::kCos, [](double x) { return std::cos(x); }, 1e-10},
      {Unary::kAsin, [](double x) { return std::asin(x); }, 0},
      {Unary::kAcos, [](double x) { return std::acos(x); }, 0},
      {Unary::kAtan, [](double x) { return std::atan(x); }, 0},
      {Unary::kElu, [](double x) { return 2 * (x < 0 ? -std::expm1(x) : x); }, 0},
      {Unary::kSoftplus, Softplus, 3e-45, 6e-7},
      {Unary::kMish, [](double x) { return x * std::tanh(Softplus(x)); }, 2e-43, 6e-7},
      {Unary::kNeg, [](double x) { return -x; }, 0},
      {Unary::kAbs, [](double x) { return std::abs(x); }, 0},
  };
  const std::vector<float> x = Arguments();
  std::vector<float> y(x.size());
  for (const Isa& isa : SupportedIsas()) {
    const RowRoutines routines = SelectRowRoutines(isa.target);
    for (const Function& function : functions) {
      SCOPED_TRACE(testing::Message() << isa.name << " " << static_cast<int>(function.kind));
      routines.unary[static_cast<size_t>(function.kind)](x.data(), y.data(), x.size(), 1, 0,
                                                         {function.kind, -1, 2});
      for (size_t i = 0; i < x.size(); ++i) {
        const double exact = function.exact(x[i]);
        const auto rounded = static_cast<float>(exact);
        if (std::isnan(exact)) {
          ASSERT_TRUE(std::isnan(y[i])) << x[i];
        } else if (std::isinf(rounded) || x[i] == 0) {
          ASSERT_EQ(std::bit_cast<uint32_t>(y[i]), std::bit_cast<uint32_t>(rounded)) << x[i];
        } else {
          ASSERT_NEAR(y[i], exact, function.relative * std::abs(exact) + function.absolute) << x[i];
        }
      }
    }
  }
}

TEST(Rows, MaxAndMinKeepNanFromEitherSide) {
  const std::vector<float> a = {kNan, 1, 1, -kInf};
  const std::vector<float> b = {1, kNan, 2, 3};
  for (const Isa& isa : SupportedIsas()) {
    for (const Binary kind : {Binary::kMax, Binary::kMin}) {
      std::vector<float> y(4);
      SelectRowRoutines(isa.target)
          .binary[static_cast<size_t>(kind)][0](a.data(), b.data(), y.data(), 4);
      EXPECT_TRUE(std::isnan(y[0]) && std::isnan(y[1])) << isa.name;
      EXPECT_EQ(y[2], kind == Binary::kMax ? 2 : 1) << isa.name;
      EXPECT_EQ(y[3], kind == Binary::kMax ? 3 : -kInf) << isa.name;
    }
  }
}

TEST(Rows, DividingByZeroGivesInfinityOrNan) {
  const std::vector<float> a = {1, -1, 1, 0};
  const std::vector<float> b = {0, 0, -0.0F, 0};
  for (const Isa& isa : SupportedIsas()) {
    const RowRoutines routines = SelectRowRoutines(isa.target);
    std::vector<float> y(4);
    routines.binary[static_cast<size_t>(Binary::kDiv)][0](a.data(), b.data(), y.data(), 4);
    EXPECT_TRUE(y[0] == kInf && y[1] == -kInf && y[2] == -kInf && std::isnan(y[3])) << isa.name;
    routines.unary[static_cast<size_t>(Unary::kReciprocal)](b.data(), y.data(), 4, 1, 0, {});
    EXPECT_EQ(y, (std::vector{kInf, kInf, -kInf, kInf})) << isa.name;
  }
}

TEST(Rows, HalvesRoundToEvenAndKeepTheirRange) {
  const std::vector<float> x = {1,     1 + 0x1p-11F, 1 + 0x3p-11F, 65519, 65520,
                                -kInf, 0x1p-24F,     0x1p-25F,     -0.0F};
  const std::vector<uint16_t> halves = {0x3C00, 0x3C00, 0x3C02, 0x7BFF, 0x7C00,
                                        0xFC00, 1,      0,      0x8000};
  const std::vector<float> rounded = {1, 1, 1 + 0x1p-9F, 65504, kInf, -kInf, 0x1p-24F, 0, 0};
  for (const Isa& isa : SupportedIsas()) {
    const RowRoutines routines = SelectRowRoutines(isa.target);
    if (routines.to_f16 == nullptr) continue;
    std::vector<uint16_t> narrow(x.size());
    std::vector<float> wide(x.size());
    routines.to_f16(x.data(), nullptr, nullptr, narrow.data(), x.size());
    routines.from_f16(halves.data(), nullptr, nullptr, wide.data(), x.size());
    EXPECT_EQ(narrow, halves) << isa.name;
    EXPECT_EQ(wide, rounded) << isa.name;
  }
}

TEST(Rows, QuantizingRoundsToEvenAndSaturates) {
  const std::vector<float> x = {1, 3, 5, -1, -3, -7, 1e30F, -kInf, 503};
  const std::vector<uint8_t> expected = {3, 5, 5, 3, 1, 0, 255, 0, 255};
  for (const Isa& isa : SupportedIsas()) {
    std::vector<uint8_t> y(x.size());
    SelectRowRoutines(isa.target).quantize(x.data(), 2, 3, false, y.data(), x.size());
    EXPECT_EQ(y, expected) << isa.name;
  }
}

}  // namespace
}  // namespace tenon::cpu
