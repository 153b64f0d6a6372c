#include "core/types/type_spec.h"

#include <gtest/gtest.h>

namespace tenon::core {
namespace {

TypeSpec Type(std::string_view text) { return TypeSpec::Parse(text).value(); }
std::string Common(std::string_view a, std::string_view b) {
  return TypeSpec::Common(Type(a), Type(b)).value().ToString();
}

TEST(TypeSpec, PrintsWhatItParsed) {
  for (const char* text :
       {"f32[batch,3,224,224]", "i64[]", "bf16[*]", "u4[?,0]", R"(f32["past + 1","a\"b"])",
        "optional<sequence<string[n]>>", "Slices{values:f32[?,4],indices:i64[?]}"}) {
    EXPECT_EQ(Type(text).ToString(), text);
  }
}

TEST(TypeSpec, RefusesWhatIsMalformedOrPastTheLimits) {
  std::string deep;
  std::string long_shape = "f32[1";
  for (int i = 0; i < 32; ++i) {
    deep += "sequence<";
    long_shape += ",1";
  }
  for (const std::string& text : std::vector<std::string>{
           "", "float[2]", "f32", "f32[2", "f32[-1]", "f32[2]x", "f32[2x]",
           "f32[99999999999,99999999999]", "f32[\"open]", deep + "f32[]", long_shape + "]"}) {
    EXPECT_EQ(CodeOf(TypeSpec::Parse(text).status()), TN_INVALID) << text;
  }
}

TEST(TypeSpec, IsCompatibleWhereSomeValueHasBothTypes) {
  EXPECT_TRUE(Type("f32[n,3]").IsCompatibleWith(Type("f32[2,?]")));
  EXPECT_TRUE(Type("sequence<f32[*]>").IsCompatibleWith(Type("sequence<f32[2]>")));
  for (const char* other : {"f32[2,4]", "f32[2]", "f64[2,3]", "optional<f32[2,3]>"}) {
    EXPECT_FALSE(Type("f32[n,3]").IsCompatibleWith(Type(other))) << other;
  }
}

TEST(TypeSpec, TheCommonTypeKeepsWhatBothHave) {
  EXPECT_EQ(Common("f32[n,3,4]", "f32[n,3,5]"), "f32[n,3,?]");
  EXPECT_EQ(Common("f32[2]", "f32[2,1]"), "f32[*]");
  EXPECT_EQ(Common("P{a:i8[1],b:f32[n]}", "P{a:i8[2],b:f32[n]}"), "P{a:i8[?],b:f32[n]}");
  EXPECT_FALSE(TypeSpec::Common(Type("f32[2]"), Type("i32[2]")).ok());
}

TEST(TypeSpec, ACompositeFlattensInOrder) {
  EXPECT_EQ(Type("P{a:Q{x:i8[1],y:u8[]},b:sequence<f32[2]>}").Flatten(),
            (std::vector{Type("i8[1]"), Type("u8[]"), Type("sequence<f32[2]>")}));
}

TEST(TypeSpecNames, AnEmptyOneIsNone) {
  EXPECT_EQ(*TypeSpec::Parse(R"(f32["",""])"), *TypeSpec::Parse("f32[?,?]"));
}

}  // namespace
}  // namespace tenon::core
