#include "core/base/digest.h"

#include <gtest/gtest.h>

#include <set>
#include <string>

namespace tenon::core {
namespace {

TEST(Digest, DependsOnThePiecesTheirBoundsAndTheirOrder) {
  const std::set<std::string> digests = {
      Digest().Hex(),
      Digest().Add("").Hex(),
      Digest().Add("").Add("").Hex(),
      Digest().Add("abc").Hex(),
      Digest().Add("ab").Add("c").Hex(),
      Digest().Add("a").Add("bc").Hex(),
      Digest().Add("c").Add("ab").Hex(),
  };
  EXPECT_EQ(digests.size(), 7);
  EXPECT_TRUE(digests.contains(Digest().Add("abc").Hex()));
  for (const std::string& digest : digests) EXPECT_EQ(digest.size(), 32);
}

}  // namespace
}  // namespace tenon::core
