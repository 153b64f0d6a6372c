#include "plugins/cpu/rewrite/chains.h"

#include <algorithm>
#include <utility>

namespace tenon::cpu {
namespace {

// With more, a block of each of a chain's inputs no longer stays in the cache.
constexpr size_t kLongestChain = 64;

}  // namespace

bool MayHaveSameShape(const sdk::Value& a, const sdk::Value& b) {
  const auto may_be_equal = [](int64_t x, int64_t y) {
    return x == y || (std::min(x, y) < 0 && std::max(x, y) != 1);
  };
  return a.rank() >= 0 && a.rank() == b.rank() &&
         std::ranges::equal(a.dims(), b.dims(), may_be_equal);
}

Chain OpenChains::Take(const sdk::Value& result) {
  const auto found = result ? chain_of_.find(result.index()) : chain_of_.end();
  if (found == chain_of_.end()) return {};
  Chain chain = std::move(chains_.extract(found->second).mapped());
  for (const sdk::Node& node : chain) chain_of_.erase(node.output().index());
  return chain;
}

std::vector<Chain> OpenChains::TakeReadBy(const sdk::Node& node, bool joins) {
  std::vector<Chain> closed;
  std::vector<uint32_t> joined;
  size_t length = 1;
  for (const sdk::Value& x : node.inputs()) {
    const auto found = x ? chain_of_.find(x.index()) : chain_of_.end();
    if (found == chain_of_.end() || std::ranges::count(joined, found->second) > 0) continue;
    const size_t more = chains_.at(found->second).size();
    if (joins && length + more <= kLongestChain && MayHaveSameShape(x, node.output())) {
      length += more;
      joined.push_back(found->second);
    } else {
      closed.push_back(Take(x));
    }
  }
  return closed;
}

void OpenChains::Add(const sdk::Node& node) {
  Chain chain = {node};
  for (const sdk::Value& x : node.inputs()) std::ranges::copy(Take(x), std::back_inserter(chain));
  std::ranges::sort(chain, {}, &sdk::Node::index);
  for (const sdk::Node& member : chain) chain_of_[member.output().index()] = node.index();
  chains_[node.index()] = std::move(chain);
}

std::vector<Chain> OpenChains::TakeAll() {
  std::vector<Chain> closed;
  for (auto& [last, chain] : std::exchange(chains_, {})) closed.push_back(std::move(chain));
  chain_of_.clear();
  return closed;
}

sdk::Fusion EdgesOf(const Chain& chain) {
  sdk::Fusion fusion{kChainOp, chain};
  const auto is_member = [&](const sdk::Node& node) { return std::ranges::count(chain, node) > 0; };
  for (const sdk::Node& node : chain) {
    for (const sdk::Value& x : node.inputs()) {
      if (x && !is_member(x.producer()) && std::ranges::count(fusion.inputs, x) == 0)
        fusion.inputs.push_back(x);
    }
    const sdk::Value y = node.output();
    if (node == chain.back() || y.is_output() || !std::ranges::all_of(y.consumers(), is_member))
      fusion.outputs.push_back(y);
  }
  return fusion;
}

}  // namespace tenon::cpu
