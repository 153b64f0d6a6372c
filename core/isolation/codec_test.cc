#include "core/isolation/codec.h"

#include <gtest/gtest.h>

#include <random>

#include "core/ipc/channel.h"
#include "core/ops/build.h"

namespace tenon::core {
namespace {

constexpr const char* kGraph = R"((i64[] n, f32[batch,?] x, sequence<f32[*]> list) => (y, list) {
  y = Loop(n, _, LeakyRelu<alpha = 0.5>(x)) (i64[] i, bool[] c, f32[?,?] v) => (c, w) {
    w = Transpose<perm = [1, 0]>(v) + [1.5] } })";

template <typename... Items>
Message Sent(const Items&... items) {
  auto [near, far] = *MakeSocketPair();
  EXPECT_TRUE(Channel(std::move(near)).Send(Kind::kCompile, From(items...)));
  return Channel(std::move(far)).Receive().value_or(Message());
}

TEST(Codec, AGraphComesBackAsItWas) {
  const OpRegistry ops;
  const Graph graph = *ParseGraph(kGraph, ops);
  Message message = Sent(graph);
  message.source.ops = &ops;
  Graph copy;
  ASSERT_TRUE(message.Read()(copy));
  EXPECT_EQ(DescribeGraph(copy, true), DescribeGraph(graph, true));
  EXPECT_EQ(copy.nodes[0].attributes.view().Float("alpha"), 0.5);
  for (size_t id = 0; id < graph.values.size(); ++id) EXPECT_EQ(copy.type(id), graph.type(id));
}

TEST(Codec, AWeightThatIsUsedTwiceIsSentOnce) {
  const Tensor weight = Tensor::FromInts(Dims(100'000, 7));
  Message message = Sent(Tensor::Scalar(TN_U8, 1), weight, weight);
  EXPECT_EQ(message.source.frames.size(), 2);
  Tensor odd;
  Tensor first;
  Tensor second;
  ASSERT_TRUE(message.Read()(odd, first, second));
  EXPECT_TRUE(first.SameAs(weight));
  EXPECT_EQ(first.data(), second.data());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data()) % 64, 0);
}

TEST(Codec, AnotherVersionMayHaveMoreFieldsOrFewer) {
  std::pair<int, std::string> shorter;
  int after = 0;
  EXPECT_TRUE(Sent(std::tuple(-1, "a", 2.5), 7).Read()(shorter, after));
  EXPECT_EQ(shorter, std::pair(-1, std::string("a")));
  EXPECT_EQ(after, 7);
  EXPECT_TRUE(Sent(shorter).Read()(shorter, after));
  EXPECT_EQ(after, 0);
}

TEST(Codec, ANodeThatReadsWhatNothingMakesIsRefused) {
  const OpRegistry ops;
  Graph graph = *ParseGraph("(f32[2] x) => (y) { y = Relu(Neg(x)) }", ops);
  std::swap(graph.nodes[0], graph.nodes[1]);
  Message message = Sent(graph);
  message.source.ops = &ops;
  EXPECT_FALSE(message.Read()(graph));
}

TEST(Codec, ADamagedMessageIsRefusedOrGivesAGraphThatCanBeUsed) {
  const OpRegistry ops;
  const Message whole = Sent(*ParseGraph(kGraph, ops));
  const auto reads = [&](std::string_view text) {
    Reader::Source source = whole.source;
    source.ops = &ops;
    Graph graph;
    return Reader(text, source)(graph) && !DescribeGraph(graph, true).empty();
  };
  std::string text(whole.text);
  for (size_t size = 1; size < text.size(); ++size)
    ASSERT_FALSE(reads(text.substr(0, size))) << size;
  std::mt19937 random(1);
  int refused = 0;
  for (char& byte : text) {
    const char original = std::exchange(byte, static_cast<char>(random()));
    refused += reads(text) ? 0 : 1;
    byte = original;
  }
  EXPECT_GT(refused, text.size() / 4);
  EXPECT_TRUE(reads(text));
}

}  // namespace
}  // namespace tenon::core
