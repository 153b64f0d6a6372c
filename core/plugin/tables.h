// The host's own, checked copies of the tables that a plugin registers. The layers above read
// these, so only core/plugin deals with tables of older or newer versions.
#ifndef TENON_CORE_PLUGIN_TABLES_H_
#define TENON_CORE_PLUGIN_TABLES_H_

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "tenon/plugin.h"

namespace tenon::core {

// Another side's struct at this side's size: what it lacks is zero, and what it adds is left out.
template <typename T>
T CopyTable(const T* table) {
  T copy{};
  std::memcpy(&copy, table,
              std::min<size_t>(table->size / sizeof(uint32_t) * sizeof(uint32_t), sizeof copy));
  return copy;
}

// Zeros, with `size` set.
template <typename T>
T NewTable() {
  T table{};
  table.size = sizeof table;
  return table;
}

inline std::string TextOrEmpty(const char* text) { return text != nullptr ? text : ""; }

struct Claim {
  tn_claim table;
  std::optional<tn_kernel> kernel;
};

struct Backend {
  // Refuses tables that lack what the ABI requires.
  static StatusOr<Backend> Read(const tn_backend* table);

  bool is_op_library() const { return table.list_devices == nullptr; }

  tn_backend table;
  std::optional<tn_memory_api> memory;
  std::optional<tn_queue_api> queues;
  std::optional<tn_kernel> convert_layout;
  std::map<std::string, std::vector<Claim>, std::less<>> claims;  // By op.
  std::map<std::string, tn_kernel, std::less<>> private_ops;
  std::vector<tn_op> public_ops;
};

// Refuses an attribute that cannot be copied safely.
Status CheckAttribute(const tn_attribute& attribute);

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_TABLES_H_
