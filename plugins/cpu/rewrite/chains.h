// Collects element-wise nodes into chains, each of which can run as one pass over memory.

#ifndef TENON_PLUGINS_CPU_REWRITE_CHAINS_H_
#define TENON_PLUGINS_CPU_REWRITE_CHAINS_H_

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

// Connected nodes, in the graph's order, whose results seem to have one shape.
using Chain = std::vector<sdk::Node>;

// Is shown a graph's nodes in order. A chain stays open to later nodes until something outside it
// reads one of its results, so no path leaves a chain and comes back.
class OpenChains {
 public:
  // Closes the chains that the node reads from, but for those that it is about to join.
  std::vector<Chain> TakeReadBy(const sdk::Node& node, bool joins);
  // Makes one chain of the node and of the open ones that it reads from.
  void Add(const sdk::Node& node);
  std::vector<Chain> TakeAll();

 private:
  Chain Take(const sdk::Value& result);

  std::map<uint32_t, Chain> chains_;                 // By the index of the last node.
  std::unordered_map<uint32_t, uint32_t> chain_of_;  // By the index of a result.
};

// The chain's group, with every input and every result that is needed outside it.
sdk::Fusion EdgesOf(const Chain& chain);

// Whether nothing that is known yet says that one of the two is broadcast.
bool MayHaveSameShape(const sdk::Value& a, const sdk::Value& b);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_REWRITE_CHAINS_H_
