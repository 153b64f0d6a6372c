#include "core/runtime/memory/item_list.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace tenon::core {
namespace {

struct CountsCopies {
  explicit CountsCopies(int* counter) : copies(counter) {}
  CountsCopies(const CountsCopies& other) : copies(other.copies) { ++*copies; }
  int* copies;
};

TEST(ItemList, AChainOfAppendsCopiesEachItemOnce) {
  int copies = 0;
  std::vector<ItemList<CountsCopies>> lists(1);
  for (int i = 0; i < 1000; ++i) {
    lists.push_back(lists.back());
    lists.back().Append(CountsCopies(&copies));
  }
  EXPECT_EQ(copies, 1000);
  EXPECT_EQ(lists[400].size(), 400);
}

TEST(ItemList, AListThatThreadsMayShareIsNotGrownInPlace) {
  const ItemList<int> shared({1, 2});
  ItemList<int> longer = shared;
  longer.Append(3);
  EXPECT_NE(&longer[0], &shared[0]);
}

TEST(ItemList, AppendingToAnyCopyLeavesTheOthersAsTheyWere) {
  std::mt19937 random(1);
  std::vector<ItemList<int>> lists = {ItemList<int>(std::vector{-1})};
  std::vector<std::vector<int>> expected = {{-1}};
  for (int item = 0; item < 300; ++item) {
    const size_t source = random() % 2 == 0 ? lists.size() - 1 : random() % lists.size();
    lists.push_back(lists[source]);
    lists.back().Append(item);
    expected.push_back(expected[source]);
    expected.back().push_back(item);
  }
  for (size_t i = 0; i < lists.size(); ++i)
    EXPECT_EQ(std::vector(lists[i].begin(), lists[i].end()), expected[i]);
}

}  // namespace
}  // namespace tenon::core
