#include "core/runtime/kernels/target.h"

#include <algorithm>

#include "core/runtime/kernels/evaluator.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

// The one pool of that size for all programs that share, for as long as any of them lives.
std::shared_ptr<ThreadPool> SharedPool(uint32_t threads) {
  static Mutex guard;
  static auto* const kPools = new std::map<uint32_t, std::weak_ptr<ThreadPool>>;
  const std::lock_guard lock(guard);
  std::shared_ptr<ThreadPool> pool = (*kPools)[threads].lock();
  if (pool == nullptr) pool = std::make_shared<ThreadPool>(threads, ThreadPool::External());
  (*kPools)[threads] = pool;
  return pool;
}

Environment MakeEnvironment(const Environment& base, const CompileOptions& options) {
  Environment environment = base;
  environment.counters = std::make_shared<Counters>();
  environment.plugin_options = options.plugin_options;
  environment.fast_precision = options.fast_precision;
  const std::string validate = EnvironmentVariable("TENON_VALIDATE");
  environment.validate =
      options.validate.value_or(!validate.empty() && validate != "0" && validate != "false");
  environment.threads = options.threads > 0 ? options.threads : UsableProcessors();
  if (options.pool.run != nullptr) environment.threads = options.pool.threads;
  environment.pool = options.share_threads && options.pool.run == nullptr
                         ? SharedPool(environment.threads)
                         : std::make_shared<ThreadPool>(environment.threads, options.pool);
  environment.progress = options.progress;
  if (options.trace) environment.trace = std::make_shared<Trace>();
  return environment;
}

}  // namespace

StatusOr<std::unique_ptr<Target>> Target::Open(std::shared_ptr<Catalog> catalog,
                                               const CompileOptions& options) {
  auto target = std::make_unique<Target>();
  target->environment = MakeEnvironment(catalog->environment(), options);
  target->fuse = options.fuse;
  target->optimize = options.optimize;
  target->run_timeout_ms = options.run_timeout_ms;
  TN_RETURN_IF_ERROR(catalog->CheckPluginOptions(target->environment));

  const auto add_space = [&](std::shared_ptr<Device> device, const std::string& name,
                             uint64_t capacity) {
    auto account = std::make_shared<Account>();
    account->name = name;
    account->budget = options.memory_budget > 0 ? options.memory_budget
                      : capacity > 0            ? capacity
                                                : PhysicalMemoryBytes();
    account->counters = target->environment.counters;
    target->spaces.push_back({std::move(device), std::move(account)});
    return static_cast<int>(target->spaces.size() - 1);
  };
  add_space(nullptr, "host", 0);
  for (const std::string& id : catalog->ExpandAuto(options.devices, target->environment)) {
    TN_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device,
                        catalog->OpenDevice(id, target->environment, options.precompile));
    if (std::ranges::count(target->devices, device->id(), &Device::id) > 0) continue;
    const tn_device_info& info = device->info();
    const int index =
        device->is_host() ? kHostSpace : add_space(device, device->id(), info.memory_bytes);
    Space& space = target->spaces[index];
    space.alignment = std::max<uint64_t>(space.alignment, info.alignment);
    if (info.max_buffer_bytes > 0 && !device->is_host()) {
      space.max_buffer_bytes =
          std::max(info.max_buffer_bytes / space.granule(), uint64_t{1}) * space.granule();
    }
    target->devices.push_back(device);
    target->space_of.push_back(index);
  }
  if (const std::string& chip = options.precompile.target;
      options.precompile.records && !chip.empty() &&
      std::ranges::none_of(target->devices, &Device::is_target)) {
    return NotFound("there is no target ", Quoted(chip), ": no plugin of ",
                    Join(options.devices, ","), " can compile without its device");
  }
  target->evaluate = MakeEvaluator(*catalog);
  target->fold = [&weights = target->weights,
                  evaluate =
                      MakeEvaluator(*catalog, {nullptr, target->spaces[kHostSpace].account})](
                     const Node& node, std::span<const Tensor* const> inputs,
                     std::span<const TypeSpec> types) {
    StatusOr<std::vector<Tensor>> results = evaluate(node, inputs, types);
    if (results.ok() && !node.op->Is(kAlias)) weights.NoteFolded(*results);
    return results;
  };
  target->catalog = std::move(catalog);
  return target;
}

int Target::device_of(int space) const {
  return static_cast<int>(std::ranges::find(space_of, space) - space_of.begin());
}

}  // namespace tenon::core
