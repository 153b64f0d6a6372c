// What a program is compiled for: its options, its open devices in order of preference, and their
// memory. Placement, scheduling, planning and execution are all handed the same Target.
#ifndef TENON_CORE_RUNTIME_KERNELS_TARGET_H_
#define TENON_CORE_RUNTIME_KERNELS_TARGET_H_

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/passes/folding.h"
#include "core/plugin/catalog.h"
#include "core/runtime/memory/weight_store.h"

namespace tenon::core {

// Options as tn_options_set was given them.
using Settings = std::map<std::string, std::string>;

// See tn_options_set.
struct CompileOptions {
  std::vector<std::string> devices = {"cpu"};
  uint32_t threads = 0;
  bool share_threads = false;
  ThreadPool::External pool;
  bool fast_precision = false;
  std::set<std::string> replaced;
  std::map<std::string, int64_t> outputs;  // The API chooses these before it compiles.
  std::map<std::string, Dims> shapes;
  std::map<std::string, Dims> max_shapes;
  std::map<std::string, std::vector<Dims>> stated_shapes;
  std::map<std::string, std::string> states;
  std::map<std::string, int64_t> state_axes;
  int64_t state_capacity = 0;
  std::map<std::string, int64_t> last_steps;
  uint64_t memory_budget = 0;
  uint64_t compile_timeout_ms = 0;
  uint64_t run_timeout_ms = 0;
  bool fuse = true;
  bool optimize = true;
  std::optional<bool> validate;
  bool trace = false;
  std::map<std::string, std::string> plugin_options;
  PrecompileOptions precompile;
  ProgressCallback progress;
  Settings settings;  // The text that these were made from, for a worker process.
};

// Only `weights` changes once it is open.
struct Target {
  static StatusOr<std::unique_ptr<Target>> Open(std::shared_ptr<Catalog> catalog,
                                                const CompileOptions& options);

  const Space& space_for(int device) const { return spaces[space_of[device]]; }
  // The device whose own a space is.
  int device_of(int space) const;

  std::shared_ptr<Catalog> catalog;
  Environment environment;
  bool fuse = true;
  bool optimize = true;
  uint64_t run_timeout_ms = 0;
  std::vector<std::shared_ptr<Device>> devices;  // In order of preference.
  std::vector<Space> spaces;
  std::vector<int> space_of;  // By device.
  Evaluator evaluate;
  // The same, for constants that the program keeps: they count among `weights`, and in the budget.
  Evaluator fold;

  // Held while anything is placed, created or planned. It guards `weights` and all caches of
  // schedules, plans and prepared kernels.
  Mutex compiling;
  WeightStore weights{environment};
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_KERNELS_TARGET_H_
