#include "core/plugin/plugin.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/stat.h>

#include <bit>
#include <map>

#include "core/base/limits.h"
#include "core/ops/infer.h"
#include "core/plugin/call_context.h"
#include "core/plugin/manifest.h"
#include "core/plugin/view.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

// One for each library in the process, however many runtimes load it.
Mutex* LockOf(const void* identity) {
  static Mutex guard;
  static auto* const kLocks = new std::map<const void*, Mutex>;
  const std::lock_guard lock(guard);
  return &(*kLocks)[identity];
}

// The dynamic loader calls a library for another processor missing, and dies of a truncated one.
Status CheckLibraryFile(const std::string& path) {
  TN_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  const std::string_view bytes = file->bytes();
  ElfW(Ehdr) header{};
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof header)
    return Invalid("it is not a shared library");
  std::memcpy(&header, bytes.data(), sizeof header);
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&LockOf), &self);
  const auto* own = static_cast<const ElfW(Ehdr)*>(self.dli_fbase);
  if (header.e_machine != own->e_machine || header.e_ident[EI_CLASS] != own->e_ident[EI_CLASS]) {
    return Invalid("it is built for another architecture (ELF machine ", header.e_machine,
                   "; this process has ", own->e_machine, ")");
  }
  const auto lacks = [&](uint64_t offset, uint64_t length) {
    return offset > bytes.size() || length > bytes.size() - offset;
  };
  ElfW(Phdr) segment{};
  bool truncated = lacks(header.e_phoff, header.e_phnum * sizeof segment);
  for (size_t i = 0; !truncated && i < header.e_phnum; ++i) {
    std::memcpy(&segment, bytes.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    truncated = segment.p_type == PT_LOAD && lacks(segment.p_offset, segment.p_filesz);
  }
  return truncated ? Invalid("the library is truncated") : Ok();
}

Status ExplainLoaderError(const std::string& path, std::string_view error) {
  if (error.starts_with(path + ": ")) error.remove_prefix(path.size() + 2);
  if (error.find("undefined symbol") != std::string_view::npos)
    return Invalid("it uses a symbol that none of its libraries has: ", error);
  if (error.find("cannot open shared object file") != std::string_view::npos)
    return Invalid("a library that it needs is missing: ", error);
  return Invalid(error);
}

std::string BuildIdOfFile(const std::string& path) {
  struct stat about {};
  stat(path.c_str(), &about);
  return Digest()
      .Add(Cat(path, ":", about.st_size, ":", about.st_ctim.tv_sec, ":", about.st_ctim.tv_nsec))
      .Hex();
}

class DeviceLister final : public Services {
 public:
  explicit DeviceLister(const std::string& plugin) : plugin_(plugin) {}

  Status AddDevice(const tn_device_info& info) override {
    if (info.name == nullptr) return Internal("a device lacks the required `name`");
    if (info.alignment > 4096 || (info.alignment != 0 && !std::has_single_bit(info.alignment))) {
      return Internal("a device's alignment of ", info.alignment,
                      " is not a power of two up to 4096");
    }
    DeviceInfo device{Cat(plugin_, ":", devices.size()), info.name,
                      TextOrEmpty(info.driver_version), info, TextOrEmpty(info.target)};
    device.table.name = device.table.driver_version = device.table.target = nullptr;
    devices.push_back(std::move(device));
    return Ok();
  }

  std::vector<DeviceInfo> devices;

 private:
  const std::string& plugin_;
};

class TypeSetter final : public Services {
 public:
  explicit TypeSetter(std::span<TypeSpec> outputs) : outputs_(outputs) {}

  Status SetType(uint32_t index, DType dtype, int32_t rank, const int64_t* dims) override {
    if (!IsDType(dtype) || rank > kMaxRank || (rank > 0 && dims == nullptr)) {
      return Internal("`set_type` was given no valid type");
    }
    if (index >= outputs_.size()) return Ok();  // The node leaves this output out.
    outputs_[index] =
        rank < 0 ? TypeSpec::Unranked(dtype) : TypeSpec::Tensor(dtype, DimSpan(dims, rank));
    return Ok();
  }

 private:
  std::span<TypeSpec> outputs_;
};

class TextTaker final : public Services {
 public:
  Status Expand(const tn_node*, std::string_view given) override {
    if (text) return Internal("`decompose` called `expand` twice");
    text = given;
    return Ok();
  }

  std::optional<std::string> text;
};

// `infer` sees every output, and data that may hold for one plan only. `decompose` sees which
// outputs are left out, and the data of constants.
enum class Phase { kInfer, kDecompose };

Status CallWithNode(CallContext& context, decltype(tn_op::infer) callback, const void* user,
                    const InferContext& inference, Phase phase) {
  // The node's own value numbers may repeat, or belong to no graph, so these are by position.
  const std::span<const Operand> operands = inference.operands();
  const TypeSpec unknown;
  View view([&](ValueId id) {
    if (id >= std::ssize(operands)) return ValueFacts{"", &unknown};
    const Tensor* data = operands[id].data;
    return ValueFacts{
        "", operands[id].type, data,
        data != nullptr && phase == Phase::kDecompose ? uint32_t{TN_VALUE_CONSTANT} : 0U};
  });
  Node node = inference.node();
  for (size_t i = 0; i < node.inputs.size(); ++i)
    node.inputs[i] = operands[i].type != nullptr ? i : kNone;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (phase == Phase::kInfer || node.outputs[i] != kNone) node.outputs[i] = operands.size() + i;
  }
  return context.Call(callback, user, view.Single(node));
}

StatusOr<std::string> DecomposeByPlugin(const Plugin& plugin, const Environment& environment,
                                        const tn_op& op, const InferContext& node) {
  TextTaker taker;
  CallContext context(plugin, environment, &taker);
  TN_RETURN_IF_ERROR(CallWithNode(context, op.decompose, op.user, node, Phase::kDecompose));
  if (!taker.text)
    return Internal("the `decompose` of plugin ", plugin.name(), " did not call `expand`");
  return *std::move(taker.text);
}

Status InferByPlugin(const Plugin& plugin, const Environment& environment, const tn_op& op,
                     InferContext& inference) {
  for (TypeSpec& output : inference.outputs()) output = TypeSpec();
  TypeSetter setter(inference.outputs());
  CallContext context(plugin, environment, &setter);
  TN_RETURN_IF_ERROR(CallWithNode(context, op.infer, op.user, inference, Phase::kInfer));
  for (const TypeSpec& output : inference.outputs()) {
    if (output.dtype() == 0)
      return Internal("the `infer` of plugin ", plugin.name(), " left an output without a type");
  }
  return Ok();
}

}  // namespace

std::string AbiVersionToString(uint32_t version) {
  return Cat(TN_ABI_MAJOR(version), ".", TN_ABI_MINOR(version));
}

Status Plugin::ReadDescription(const tn_plugin* description) {
  if (description == nullptr) return Invalid("tn_plugin_entry gave null");
  description_ = CopyTable(description);
  const std::string host = AbiVersionToString(TN_ABI_VERSION);
  if (TN_ABI_MAJOR(description_.abi_version) != TN_ABI_MAJOR(TN_ABI_VERSION)) {
    return Invalid("it is built for ABI ", AbiVersionToString(description_.abi_version),
                   ", and this Tenon has ABI ", host);
  }
  if (description_.min_abi_version > TN_ABI_VERSION) {
    return Invalid("it needs ABI ", AbiVersionToString(description_.min_abi_version),
                   " or later, and this Tenon has ABI ", host);
  }
  name_ = TextOrEmpty(description_.name);
  TN_RETURN_IF_ERROR(CheckPluginName(name_));
  if (description_.init == nullptr) return Invalid("tn_plugin lacks the required `init`");
  build_id_ = description_.build_id != nullptr ? description_.build_id : BuildIdOfFile(path_);
  if ((description_.flags & TN_PLUGIN_REENTRANT) == 0) lock_ = LockOf(identity_);
  return Ok();
}

StatusOr<std::shared_ptr<const Plugin>> Plugin::Load(const std::string& path,
                                                     const Environment& environment) {
  auto plugin = std::make_shared<Plugin>();
  TN_ASSIGN_OR_RETURN(plugin->path_, RealPath(path));
  const Status status = [&]() -> Status {
    TN_RETURN_IF_ERROR(CheckLibraryFile(plugin->path_));
    void* library = dlopen(plugin->path_.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library == nullptr) return ExplainLoaderError(plugin->path_, TextOrEmpty(dlerror()));
    void* entry = dlsym(library, "tn_plugin_entry");
    if (entry == nullptr)
      return Invalid("it is not a Tenon plugin: it does not export tn_plugin_entry");
    plugin->identity_ = entry;
    TN_RETURN_IF_ERROR(
        plugin->ReadDescription(reinterpret_cast<decltype(&tn_plugin_entry)>(entry)()));
    const tn_backend* table = nullptr;
    const Status init = CallContext(*plugin, environment).Call(plugin->description_.init, &table);
    if (!init.ok()) return Invalid("`init` failed: ", MessageOf(init));
    TN_ASSIGN_OR_RETURN(plugin->backend_, Backend::Read(table));
    return Ok();
  }();
  if (!status.ok()) return Within(status, "cannot load ", path);
  environment.log.Write(TN_LOG_INFO,
                        Cat("loaded the plugin ", plugin->name_, " from ", plugin->path_));
  return plugin;
}

StatusOr<std::vector<DeviceInfo>> Plugin::ListDevices(const Environment& environment) const {
  if (backend_.is_op_library()) return NotFound(name_, " is an op library, which has no devices");
  DeviceLister lister(name_);
  TN_RETURN_IF_ERROR(CallContext(*this, environment, &lister).Call(backend_.table.list_devices));
  if (lister.devices.empty()) return NotFound("the plugin lists no device, and gives no reason");
  return std::move(lister.devices);
}

StatusOr<std::vector<DeviceInfo>> Plugin::ListTargets(const Environment& environment) const {
  DeviceLister lister(name_);
  if (backend_.table.list_targets == nullptr) return std::move(lister.devices);
  TN_RETURN_IF_ERROR(CallContext(*this, environment, &lister).Call(backend_.table.list_targets));
  for (DeviceInfo& target : lister.devices) {
    if (target.target.empty()) return Internal("a target lacks the required `target`");
    target.id = name_ + ":0";
    target.is_target = true;
  }
  return std::move(lister.devices);
}

std::string Plugin::PortableBuildId() const {
  if (description_.build_id != nullptr) return build_id_;
  const auto file = MappedFile::Open(path_);
  // The library may have been rebuilt since it was loaded.
  return file.ok() && BuildIdOfFile(path_) == build_id_ ? Checksum((*file)->bytes()) : build_id_;
}

PluginFacts Plugin::Facts(const Environment& environment) const {
  std::vector<std::string> targets;
  for (const DeviceInfo& target : ListTargets(environment).value_or(std::vector<DeviceInfo>()))
    targets.push_back(target.target);
  return {.name = name_,
          .path = path_,
          .vendor = TextOrEmpty(description_.vendor),
          .version = version(),
          .build_id = build_id_,
          .abi_version = description_.abi_version,
          .reentrant = lock_ == nullptr,
          .host_memory = !backend_.memory,
          .op_library = backend_.is_op_library(),
          .ops = CustomOps(environment),
          .targets = std::move(targets)};
}

void Plugin::NoteOptionRead(const std::string& key) const {
  const std::lock_guard lock(options_mutex_);
  options_read_.insert(key);
}

std::set<std::string> Plugin::OptionsRead() const {
  const std::lock_guard lock(options_mutex_);
  return options_read_;
}

std::vector<CustomOp> Plugin::CustomOps(const Environment& environment) const {
  std::vector<CustomOp> ops;
  for (const tn_op& table : backend_.public_ops) {
    CustomOp& op = ops.emplace_back();
    op.name = table.name;
    op.version = std::max(table.version, 1U);
    op.plugin = name_;
    op.doc = TextOrEmpty(table.doc);
    op.definition = table.definition;
    op.data_dependent = (table.flags & TN_OP_DATA_DEPENDENT) != 0;
    if (table.infer != nullptr) {
      op.infer = [self = shared_from_this(), environment, table](InferContext& inference) {
        return InferByPlugin(*self, environment, table, inference);
      };
    }
    op.from_library = backend_.is_op_library();
    if (table.decompose != nullptr) {
      op.write_decomposition = [self = shared_from_this(), environment,
                                table](const InferContext& node) {
        return DecomposeByPlugin(*self, environment, table, node);
      };
    }
    for (const tn_example* raw : std::span(table.examples, table.num_examples)) {
      const tn_example example = CopyTable(raw);
      op.examples.emplace_back(TextOrEmpty(example.graph), TextOrEmpty(example.expected));
    }
  }
  return ops;
}

}  // namespace tenon::core
