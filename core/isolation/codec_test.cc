#include "core/isolation/codec.h"

#include <gtest/gtest.h>

#include <random>

#include "core/ops/build.h"

namespace tenon::core {
namespace {

constexpr const char* kGraph = R"((i64[] n, f32[batch,?] x, sequence<f32[*]> list) => (y, list) {
  y = Loop(n, _, LeakyRelu<alpha = 0.5>(x)) (i64[] i, bool[] c, f32[?,?] v) => (c, w) {
    w = Transpose<perm = [1, 0]>(v) + [1.5] } })";

std::shared_ptr<const MappedFile> MemoryOf(Writer& writer) {
  return MapMessages(Descriptor(dup(writer.TakeNews())));
}

TEST(Codec, AGraphComesBackAsItWas) {
  const OpRegistry ops;
  const Graph graph = *ParseGraph(kGraph, ops);
  Writer out;
  out(graph);
  Reader in(MemoryOf(out), out.size());
  in.ops = &ops;
  Graph copy;
  ASSERT_TRUE(in(copy));
  EXPECT_EQ(DescribeGraph(copy, true), DescribeGraph(graph, true));
  EXPECT_EQ(copy.nodes[0].attributes.view().Float("alpha"), 0.5);
  for (size_t id = 0; id < graph.values.size(); ++id) EXPECT_EQ(copy.type(id), graph.type(id));
}

TEST(Codec, AWeightThatIsUsedTwiceIsSentOnce) {
  const Tensor weight = Tensor::FromInts(Dims(100'000, 7));
  Writer out;
  out(std::string("odd"), weight, weight);
  EXPECT_LT(out.size(), weight.bytes() + 200);
  std::string text;
  Tensor first;
  Tensor second;
  ASSERT_TRUE(Reader(MemoryOf(out), out.size())(text, first, second));
  EXPECT_TRUE(first.SameAs(weight));
  EXPECT_EQ(first.data(), second.data());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data()) % 64, 0);
}

TEST(Codec, ADamagedMessageIsRefusedOrGivesAGraphThatCanBeUsed) {
  const OpRegistry ops;
  Writer out;
  out(*ParseGraph(kGraph, ops));
  const auto memory = MemoryOf(out);
  const auto reads = [&](uint64_t size) {
    Reader in(memory, size);
    in.ops = &ops;
    Graph graph;
    return in(graph) && !DescribeGraph(graph, true).empty();
  };
  for (uint64_t size = 0; size < out.size(); ++size) ASSERT_FALSE(reads(size)) << size;
  EXPECT_FALSE(reads(memory->bytes().size() + 1));
  std::mt19937 random(1);
  int refused = 0;
  for (uint64_t at = 0; at < out.size(); ++at) {
    char& byte = const_cast<char&>(memory->bytes()[at]);
    const char original = std::exchange(byte, static_cast<char>(random()));
    refused += reads(out.size()) ? 0 : 1;
    byte = original;
  }
  EXPECT_GT(refused, out.size() / 4);
  EXPECT_TRUE(reads(out.size()));
}

}  // namespace
}  // namespace tenon::core
