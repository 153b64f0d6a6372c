#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

void Register(sdk::Registry& registry) {
  if (IsKind("special")) {
    registry.HostDevice("Special cases");
    AddDecoderKernels(registry);
    return AddSpecialCases(registry);
  }
  if (IsKind("integer") || IsKind("fusing")) {
    registry.HostDevice("Fixed-point arithmetic");
    return IsKind("integer") ? AddIntegerChip(registry) : AddFusingChip(registry);
  }
  registry.Op(
      {.name = "faulty.Scale",
       .definition =
           "<float by = 1.0>(x) => (y) { s = Constant<value_float = @by>()  y = Mul(x, s) }",
       .examples = {{"(f32[2,9] x) => (y) { y = faulty.Scale<by = 2.5>(x) }", nullptr}},
       .flags = FAULT(op_has_unknown_flag) ? 1U << 20 : 0});
  if (FAULT(misspells_claim)) registry.ClaimForRewrite("ReLU", DTypes(TN_F32));
  for (const OpEntry& row : OpEntries()) {
    sdk::AcceptFunction accept = row.accept;
    if (FAULT(declines_everything))
      accept = [](const sdk::Node&) { sdk::Decline("<not> \"today\" & ]]> \x01\xff"); };
    if (FAULT(declines_exp) && std::string_view(row.op) == "Exp") {
      accept = [](const sdk::Node&) { sdk::Decline("it is not ready"); };
    }
    if (IsKind("compiler")) {
      registry.ClaimForRewrite(row.op, row.dtypes, accept);
    } else {
      tn_claim& claim = registry.Claim<Kernel>(row.op, row.dtypes, &row, accept);
      if (first_claim == nullptr) first_claim = &claim;
    }
  }
  IsKind("device") ? AddDevice(registry) : registry.HostDevice("Plain <loops> & \"friends\"");
  if (IsKind("compiler")) {
    registry.HostDevice("Compiled loops", "loops");
    registry.Targets([](sdk::DeviceList& list) {
      if (FAULT(targets_start_driver)) std::thread([] { pause(); }).detach();
      if (FAULT(lists_target_twice)) list.Add({.name = "Absent too", .target = "loops"});
      list.Add({.name = "Absent", .target = "loops"});
    });
    if (FAULT(other_origin_is_error))
      registry.AcceptsOrigin([](const sdk::Context&, const tn_origin&) { sdk::Invalid("stale"); });
  }
  IsKind("compiler") ? AddCompiler(registry) : AddFusions(registry);
  if (FAULT(starts_thread_in_init)) std::thread([] { pause(); }).detach();
  if (FAULT(crashes_at_exit)) std::atexit(std::abort);
  if (FAULT(crashes_in_init)) std::abort();
}

tn_status* Init(tn_context* context, const tn_backend** backend) {
  if (FAULT(refuses_newer_host) && context->host->abi_version != TN_ABI_VERSION) {
    return context->host->error(TN_UNSUPPORTED, "the host has another version");
  }
  if (tn_status* status = sdk::Registry::Init<Register>(context, backend)) return status;
  if (FAULT(new_backend_for_each_init)) *backend = new tn_backend(**backend);
  if (FAULT(extension_of_any_version) || FAULT(extension_lacks_callback)) {
    static const tn_backend* const kRight = *backend;
    static tn_backend wrong = *kRight;
    wrong.get_extension = [](tn_context* open, const char* name, uint32_t version) -> const void* {
      if (FAULT(extension_of_any_version)) return kRight->get_extension(open, name, 1);
      static const tn_timestamp_api kEmpty = {.size = sizeof(tn_timestamp_api)};
      return std::string_view(name) == TN_TIMESTAMP_EXTENSION && version == 1 ? &kEmpty : nullptr;
    };
    *backend = &wrong;
  }
  return nullptr;
}

}  // namespace
}  // namespace tenon::faults

extern "C" const tn_plugin* tn_plugin_entry() {
  static const tn_plugin kPlugin = {
      .size = sizeof(tn_plugin),
      .abi_version = FAULT(built_for_first_abi) ? TN_MAKE_ABI_VERSION(1, 0) : TN_ABI_VERSION,
      .flags = TN_PLUGIN_REENTRANT,
      .name = "faulty",
      .init = tenon::faults::Init};
  return &kPlugin;
}
