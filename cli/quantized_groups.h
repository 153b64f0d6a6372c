// The quantised nodes that a device declined, found again in the program that was placed without
// them. A placement report shows only their members, such as DequantizeLinear, Conv and
// QuantizeLinear, each with `dequantized_from`, and with the weights folded to floats.
#ifndef TENON_CLI_QUANTIZED_GROUPS_H_
#define TENON_CLI_QUANTIZED_GROUPS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/json.h"

namespace tenon::cli {

// What a claim must allow to be offered a quantised node: see tn_claim.
struct ClaimNeeds {
  std::set<std::string> dtypes;
  std::set<std::string> weight_dtypes;
  std::set<std::string> flags;  // "TN_CLAIM_PER_CHANNEL", ...

  void Add(const ClaimNeeds& other);
};

struct QuantizedGroup {
  std::string op;                // "tenon.QuantizedConv".
  std::vector<int64_t> members;  // Nodes of the placed graph, the last first.
  int64_t principal = -1;        // The member that does the op's work.
  ClaimNeeds needs;
};

// Whether a member with the op `member` does the work of a group whose op is `quantized_op`.
bool IsPrincipal(const std::string& member, const std::string& quantized_op);

// `members` has each member's `dequantized_from`, by its number in `placed`. That and `model`, the
// graph as it was loaded, are descriptions with nodes. `ops` has the ops report's entries by name.
std::vector<QuantizedGroup> FindQuantizedGroups(const std::map<int64_t, std::string>& members,
                                                const Json& placed, const Json& model,
                                                const std::map<std::string, Json>& ops);

}  // namespace tenon::cli

#endif  // TENON_CLI_QUANTIZED_GROUPS_H_
