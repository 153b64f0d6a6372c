#include "core/runtime/reports/op_report.h"

#include <algorithm>
#include <map>

#include "core/base/json_writer.h"
#include "core/ops/quantized_ops.h"
#include "core/runtime/kernels/claims.h"

namespace tenon::core {
namespace {

// How a device runs the ops, going by its claims alone.
class Coverage {
 public:
  Coverage(const FoundDevice& device, const OpRegistry& ops) : device_(device), ops_(ops) {}

  void Write(const OpDef& op, JsonWriter& json) {
    std::map<std::string_view, std::vector<std::string_view>> lists = {
        {"native", {}}, {"borrowed", {}}, {"decomposed", {}}, {"unsupported", {}}};
    for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
      if (Contains(MainDTypes(op), dtype)) lists[How(op, dtype)].push_back(DTypeName(dtype));
    }
    json.Field("host", IsHosts(op));
    for (const auto& [key, dtypes] : lists) json.Key(key).List(dtypes);
    json.Key("quantized_claims").BeginArray();
    if (const OpDef* quantized = QuantizedOpOf(op)) WriteQuantizedClaims(*quantized, json);
    json.End();
  }

 private:
  static bool IsHosts(const OpDef& op) { return op.Is(kAlias | kShapeOnly | kControlFlow); }

  void WriteQuantizedClaims(const OpDef& op, JsonWriter& json) const {
    const auto& claims = device_.plugin->backend().claims;
    const auto found = claims.find(op.name);
    if (found == claims.end()) return;
    const DTypeSet narrowed =
        device_.info.table.dtypes != 0 ? device_.info.table.dtypes : kAllDTypes;
    for (const Claim& each : found->second) {
      const tn_claim& claim = each.table;
      if (claim.version > op.version) continue;
      const DTypeSet dtypes = claim.dtypes & narrowed;
      json.BeginObject().Key("dtypes").List(DTypeNames(dtypes)).Key("weight_dtypes");
      json.List(DTypeNames(claim.weight_dtypes != 0 ? claim.weight_dtypes : dtypes));
      json.Field("per_channel", (claim.flags & TN_CLAIM_PER_CHANNEL) != 0);
      json.Field("per_block", (claim.flags & TN_CLAIM_PER_BLOCK) != 0).End();
    }
  }

  std::string_view How(const OpDef& op, DType dtype) {
    const Backend& backend = device_.plugin->backend();
    if (dtype == TN_STRING && (backend.memory || backend.queues)) return "unsupported";
    if (IsHosts(op)) return "native";
    if (const auto claims = backend.claims.find(op.name);
        claims != backend.claims.end() && !op.Is(kStateful)) {
      for (const Claim& claim : claims->second) {
        if (Covers(claim, device_.info.table, op, dtype))
          return (claim.table.flags & TN_CLAIM_BORROWED) != 0 ? "borrowed" : "native";
      }
    }
    const auto [entry, is_new] = decomposes_.try_emplace({&op, dtype}, false);
    if (is_new && op.decompose) {
      entry->second = std::ranges::all_of(
          PartsOf(op, ops_), [&](const OpDef* part) { return RunsPart(*part, dtype); });
    }
    return entry->second ? "decomposed" : "unsupported";
  }

  // A part works in the op's own dtype where it can, and otherwise in whichever it takes.
  bool RunsPart(const OpDef& part, DType dtype) {
    const DTypeSet allowed = MainDTypes(part);
    for (DType other = 1; other <= kLastDType; ++other) {
      if (Contains(allowed, other) && (other == dtype || !Contains(allowed, dtype)) &&
          How(part, other) != "unsupported")
        return true;
    }
    return false;
  }

  const FoundDevice& device_;
  const OpRegistry& ops_;
  std::map<std::pair<const OpDef*, DType>, bool> decomposes_;
};

}  // namespace

StatusOr<std::string> ReportOps(Catalog& catalog, std::optional<std::string_view> device) {
  FoundDevice found;
  if (device) {
    TN_ASSIGN_OR_RETURN(found, catalog.FindDevice(catalog.ExpandAuto({std::string(*device)},
                                                                     catalog.environment())[0],
                                                  catalog.environment()));
  }
  Coverage coverage(found, catalog.ops());
  JsonWriter json;
  json.BeginObject().Key("device");
  device ? json.Item(found.info.id) : json.Item(nullptr);
  json.Key("ops").BeginArray();
  for (const OpDef* op : catalog.ops().All()) {
    WriteOpFields(*op, json.BeginObject());
    const OpDef* quantized = QuantizedOpOf(*op);
    json.Key("quantized_op");
    quantized != nullptr ? json.Item(quantized->name) : json.Item(nullptr);
    if (device) coverage.Write(*op, json);
    json.End();
  }
  return json.End().End().Take();
}

}  // namespace tenon::core
