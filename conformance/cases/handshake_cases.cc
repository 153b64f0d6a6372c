// The entry point, `init`, the tables that a plugin registers, and listing devices.
#include <link.h>

#include <set>

#include "conformance/cases/bare_host.h"
#include "conformance/cases/cases.h"
#include "conformance/cases/stress.h"
#include "support/text.h"
#include "tenon/internal/spelling.hpp"

namespace tenon::conformance {
namespace {

constexpr uint32_t kDeviceFlags = TN_DEVICE_SOFTWARE | TN_DEVICE_HALF_PRECISION;

std::set<std::string> LoadedLibraries() {
  std::set<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* user) {
        static_cast<std::set<std::string>*>(user)->insert(info->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

void RequireNoTrace(const std::string& what, const std::function<void()>& work) {
  const int64_t threads = CountThreads();
  const int64_t descriptors = CountDescriptors();
  work();
  Require(CountThreads() == threads, what + " started a thread");
  Require(CountDescriptors() == descriptors, what + " left a file open");
}

void RequireNoDriver(const std::string& what, const std::function<void()>& work) {
  const std::set<std::string> before = LoadedLibraries();
  RequireNoTrace(what, work);
  for (const std::string& name : LoadedLibraries())
    Require(before.contains(name), what + " must load no driver, but it loaded " + name);
}

// An application that never uses the plugin's devices must not pay for it.
Route NoSideEffects(Session& session) {
  const tn_plugin* plugin = nullptr;
  RequireNoTrace("loading the library and calling tn_plugin_entry",
                 [&] { plugin = EnterPlugin(session.device().library); });
  const tn_plugin first = Padded(plugin);
  const tn_plugin second = Padded(EnterPlugin(session.device().library));
  Require(plugin == EnterPlugin(session.device().library) &&
              std::memcmp(&first, &second, sizeof first) == 0,
          "tn_plugin_entry does not give the same description each time");
  RequireNoDriver("init", [&] { BareHost(session).RequireTidy(); });
  return Route::kNone;
}

// The bytes of every table that the backend leads to.
std::string Snapshot(const tn_backend* root) {
  std::string bytes;
  const auto add = [&](const auto* table) {
    const auto copy = Padded(table);
    bytes.append(reinterpret_cast<const char*>(&copy), sizeof copy);
    return copy;
  };
  const tn_backend backend = add(root);
  add(backend.memory);
  add(backend.queues);
  add(backend.convert_layout);
  for (const tn_claim* claim : std::span(backend.claims, backend.num_claims))
    add(add(claim).kernel);
  for (const tn_op* op : std::span(backend.ops, backend.num_ops)) add(add(op).kernel);
  return bytes;
}

Route InitAgain(Session& session) {
  const tn_backend* first = &BareHost(session).backend();
  const std::string before = Snapshot(first);
  const tn_backend* second = &BareHost(session).backend();
  Require(first == second && Snapshot(second) == before,
          "a second init gave another backend, or changed the first");
  return Route::kNone;
}

Route Unchanged(Session& session) {
  BareHost host(session);
  const std::string before = Snapshot(&host.backend());
  const OpenDevice device(host, session.device().index);
  Require(Snapshot(&host.backend()) == before,
          "a registered table changed when the device was listed and opened; narrow claims with "
          "tn_device_info's `dtypes`, or in `accepts`");
  return Route::kNone;
}

// A table that is longer than the plugin's version has it makes a later host read what is not
// there, and a bit that is unknown now will mean something then.
template <typename T>
T Checked(const T* table, const tn_plugin& plugin, const std::string& name) {
  Require(plugin.abi_version > TN_ABI_VERSION || table->size <= sizeof(T),
          name + " states a size of " + std::to_string(table->size) + ", but its ABI version has " +
              std::to_string(sizeof(T)) + " bytes");
  const T copy = Padded(table);
  if constexpr (requires { copy.reserved; }) {
    Require(plugin.abi_version > TN_ABI_VERSION || copy.reserved == 0,
            name + " has a reserved member that is not zero");
  }
  return copy;
}

template <typename T>
void CheckFlagged(const T* table, const tn_plugin& plugin, const std::string& name,
                  uint32_t known) {
  if (table == nullptr) return;
  const uint32_t flags = Checked(table, plugin, name).flags;
  Require(plugin.abi_version > TN_ABI_VERSION || (flags & ~known) == 0,
          name + " has flags that its ABI version does not define");
}

Route Tables(Session& session) {
  BareHost host(session);
  const tn_plugin& plugin = host.plugin();
  CheckFlagged(&plugin, plugin, "tn_plugin", TN_PLUGIN_REENTRANT);
  Require(plugin.min_abi_version <= plugin.abi_version, "min_abi_version is above abi_version");
  const tn_backend backend = Checked(&host.backend(), plugin, "tn_backend");
  if (backend.memory != nullptr) Checked(backend.memory, plugin, "tn_memory_api");
  if (backend.queues != nullptr) Checked(backend.queues, plugin, "tn_queue_api");
  CheckFlagged(backend.convert_layout, plugin, "convert_layout", TN_KERNEL_EXPENSIVE_PREPARE);
  for (const tn_claim* claim : std::span(backend.claims, backend.num_claims)) {
    const std::string name = std::string(" of ") + claim->op;
    // Version 1.1 added the flags of quantised claims.
    constexpr uint32_t kQuantizedFlags = TN_CLAIM_PER_CHANNEL | TN_CLAIM_PER_BLOCK;
    const bool is_first = plugin.abi_version == TN_MAKE_ABI_VERSION(1, 0);
    CheckFlagged(claim, plugin, "the claim" + name,
                 TN_CLAIM_BORROWED | (is_first ? 0 : kQuantizedFlags));
    CheckFlagged(Padded(claim).kernel, plugin, "the kernel" + name, TN_KERNEL_EXPENSIVE_PREPARE);
  }
  for (const tn_op* op : std::span(backend.ops, backend.num_ops)) {
    const std::string name = op->name;
    CheckFlagged(op, plugin, "the op " + name, TN_OP_PRIVATE | TN_OP_DATA_DEPENDENT);
    const tn_op copy = Padded(op);
    CheckFlagged(copy.kernel, plugin, "the kernel of " + name, TN_KERNEL_EXPENSIVE_PREPARE);
    if ((copy.flags & TN_OP_PRIVATE) != 0) continue;
    for (const tn_example* example : std::span(copy.examples, copy.num_examples)) {
      Checked(example, plugin, "an example of " + name);
    }
  }
  for (const ListedDevice& device : host.ListDevices())
    CheckFlagged(&device.info, plugin, "tn_device_info", kDeviceFlags);
  return Route::kNone;
}

bool IsOp(const Runtime& runtime, const std::string& name) {
  tn_text* definition = nullptr;
  tn_status* status = tn_runtime_op(runtime.raw(), name.c_str(), &definition);
  const bool found = status == nullptr;
  tn_status_release(status);
  tn_text_release(definition);
  return found;
}

// The host passes over a claim that matches nothing, since it may be for a later Tenon or for
// another plugin's op. It then has no cases, so only this one can find a slip in it.
Route Claims(Session& session) {
  BareHost host(session);
  const tn_backend backend = Padded(&host.backend());
  const Device& device = session.device();
  std::vector<std::string> names;
  for (const OpInfo& op : device.ops) names.push_back(op.name);
  for (const QuantizedOp& op : device.quantized_ops) names.push_back(op.name);
  std::vector<std::string> slips;
  std::vector<std::string> foreign;
  for (const tn_claim* table : std::span(backend.claims, backend.num_claims)) {
    const tn_claim claim = Padded(table);
    const std::string op = claim.op;
    const std::string start = device.plugin + " claims \"" + op + '"';
    if ((claim.dtypes & ~TN_DTYPE_BIT(0)) == 0) {
      slips.push_back(start + " for no dtype: `dtypes` is a set of TN_DTYPE_BITs");
    }
    if (IsOp(session.runtime(), op) || std::ranges::count(names, op) > 0) continue;
    const bool is_others = op.find('.') != std::string::npos && !op.starts_with("tenon.") &&
                           !op.starts_with(device.plugin + ".");
    if (is_others || host.plugin().abi_version > TN_ABI_VERSION) {
      foreign.push_back(op);
      continue;
    }
    const std::string* meant = tenon::internal::NearestName(op, names);
    slips.push_back(start + ", which is not an op" +
                    (meant != nullptr ? "; did you mean \"" + *meant + "\"?" : ""));
  }
  Require(slips.empty(), support::Join(slips, "\n"));
  if (!foreign.empty()) {
    throw CaseEnded(Outcome::kUnverified,
                    "no op here has the claimed name " + support::Join(foreign, ", "));
  }
  return Route::kNone;
}

Route ListDevices(Session& session) {
  BareHost host(session);
  const auto names = [&] {
    std::vector<std::string> result;
    for (const ListedDevice& device : host.ListDevices()) result.push_back(device.name);
    return support::Join(result, ", ");
  };
  const std::string first = names();
  for (int again = 0; again < 2; ++again) {
    const std::string now = names();
    Require(now == first, "list_devices gave " + first + " and then " + now);
  }
  host.RequireTidy();
  return Route::kNone;
}

// A workstation lists the targets, and has no driver.
Route Targets(Session& session) {
  BareHost host(session);
  if (Padded(&host.backend()).list_targets == nullptr) Skip("the plugin lists no targets");
  std::vector<ListedDevice> targets;
  RequireNoDriver("list_targets", [&] { targets = host.ListTargets(); });
  std::set<std::string> names;
  for (const ListedDevice& each : targets) {
    CheckFlagged(&each.info, host.plugin(), "a target's tn_device_info", kDeviceFlags);
    Require(!each.target.empty(), "list_targets gave a chip with no `target`");
    Require(names.insert(each.target).second, "list_targets gave " + each.target + " twice");
  }
  host.RequireTidy();
  return Route::kNone;
}

// Any other code would keep an application from compiling again for a file that does not fit.
Route UnknownOrigin(Session& session) {
  BareHost host(session, /*newer=*/true);
  const OpenDevice device(host, session.device().index);
  if (device.backend().accepts_origin == nullptr) Skip("the plugin has no accepts_origin");
  for (const char* text : {"", "unheard of"}) {
    auto* origin = host.structs().New<tn_origin>();
    origin->version = origin->build_id = origin->target = text;
    origin->device_name = origin->driver_version = text;
    const auto [code, message] =
        BareHost::Take(device.backend().accepts_origin(device.context(), origin));
    Require(code == TN_OK || code == TN_UNSUPPORTED,
            "accepts_origin must refuse with TN_UNSUPPORTED, but it failed: " + message);
  }
  host.RequireTidy();
  return Route::kNone;
}

Route Extensions(Session& session) {
  BareHost host(session);
  const OpenDevice device(host, session.device().index);
  for (const char* name : {"", "tenon", "tenon.replay.next", "acme.unheard_of"}) {
    Require(device.Extension<void>(name, 1) == nullptr,
            std::string("get_extension gave a table for the unknown name \"") + name + "\"");
  }
  for (const char* name : {TN_REPLAY_EXTENSION, TN_TIMESTAMP_EXTENSION}) {
    Require(device.Extension<void>(name, 1000) == nullptr,
            std::string("get_extension gave a table for an unknown version of ") + name);
  }
  // The host passes over a table with a gap, so the plugin would only be slower for it.
  if (const auto* table = device.Extension<tn_replay_api>(TN_REPLAY_EXTENSION, 1)) {
    const tn_replay_api api = Checked(table, host.plugin(), "tn_replay_api");
    Require(api.begin && api.end && api.replay && api.destroy, "tn_replay_api lacks a callback");
  }
  if (const auto* table = device.Extension<tn_timestamp_api>(TN_TIMESTAMP_EXTENSION, 1)) {
    const tn_timestamp_api api = Checked(table, host.plugin(), "tn_timestamp_api");
    Require(api.stamp && api.collect, "tn_timestamp_api lacks a callback");
  }
  host.RequireTidy();
  return Route::kNone;
}

}  // namespace

void AddLibraryCases(Cases& cases) {
  cases.push_back(
      {.id = "contract/handshake/side-effects", .run = NoSideEffects, .needs_new_process = true});
  cases.push_back(
      {.id = "contract/handshake/init-again", .run = InitAgain, .needs_new_process = true});
  cases.push_back({"contract/handshake/tables", Tables});
}

void AddHandshakeCases(Cases& cases) {
  cases.push_back(
      {.id = "contract/handshake/unchanged", .run = Unchanged, .needs_new_process = true});
  cases.push_back({"contract/handshake/claims", Claims});
  cases.push_back({"contract/handshake/list-devices", ListDevices});
  cases.push_back({.id = "contract/handshake/targets", .run = Targets, .needs_new_process = true});
  cases.push_back({"contract/handshake/origin", UnknownOrigin});
  cases.push_back({"contract/handshake/extensions", Extensions});
}

}  // namespace tenon::conformance
