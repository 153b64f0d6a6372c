// What a run of the suite is asked to do. `tenon conform` fills this from its flags, and passes it
// to suite.h.
#ifndef TENON_CONFORMANCE_RUNNING_SETTINGS_H_
#define TENON_CONFORMANCE_RUNNING_SETTINGS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tenon::conformance {

// What a complete report is held to, beyond its cases.
struct Requirements {
  std::string waivers;               // A file.
  std::vector<std::string> require;  // "primitives", or files of ops.
  std::string baseline;              // An earlier report.
};

struct WorkerResult;

struct Settings {
  std::string plugin;                // A library or manifest. Empty uses the plugin path.
  std::vector<std::string> helpers;  // More plugins to load.
  std::vector<std::string> devices;  // Empty means all of the plugin's or, with no plugin, "cpu".
  std::vector<std::string> options;  // "KEY=VALUE", for every compile.
  bool isolate = false;
  std::string remote;  // The command that reaches a board, where `plugin` and `helpers` then are.
  // With that: has the board call RunContractCase. It calls `still_working` now and then.
  WorkerResult (*run_on_board)(const Settings& settings, const std::string& device,
                               const std::string& id,
                               const std::function<void()>& still_working) = nullptr;

  bool full = false;
  uint64_t seed = 0;
  std::vector<std::string> filters;  // Shell patterns for ids. One that starts with '-' excludes.
  std::vector<std::string> onnx_tests;
  std::vector<std::string> models;
  int64_t shard = 1;
  int64_t shards = 1;

  int64_t jobs = 1;
  bool fail_fast = false;        // Start no case after one has failed, and shrink none.
  int64_t timeout_seconds = 60;  // For one case.
  std::string reproducers;       // The folder for them. Empty saves none.
  Requirements requirements;
  std::function<void(const std::string& id, double fraction)> progress;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_SETTINGS_H_
