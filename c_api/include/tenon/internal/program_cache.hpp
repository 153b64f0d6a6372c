// Keeps programs, and executors for them, between calls. Not part of the API.
#ifndef TENON_INTERNAL_PROGRAM_CACHE_HPP_
#define TENON_INTERNAL_PROGRAM_CACHE_HPP_

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/device.hpp"

namespace tenon::internal {

// The entries that were used last. Thread-safe. No entry is made or destroyed under its lock, since
// either may call the application.
template <typename T>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  // `make` returns a shared_ptr<T>. Threads that miss at once each call it, and the first wins.
  template <typename Make>
  std::shared_ptr<T> Get(const std::string& key, const Make& make) {
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = places_.find(key); found != places_.end()) return Touch(found->second);
    }
    Entries made;
    made.emplace_front(key, make());
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = places_.try_emplace(made.front().first, made.begin());
    if (!is_new) return Touch(place->second);
    entries_.splice(entries_.begin(), made);
    if (entries_.size() > capacity_) MoveOut(std::prev(entries_.end()), made);
    return entries_.front().second;
  }

  void Erase(const std::string& key) {
    Entries gone;
    const std::lock_guard lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) MoveOut(found->second, gone);
  }

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<T>>>;
  using Place = typename Entries::iterator;

  std::shared_ptr<T> Touch(Place place) {
    entries_.splice(entries_.begin(), entries_, place);
    return place->second;
  }
  void MoveOut(Place place, Entries& to) {
    places_.erase(place->first);
    to.splice(to.end(), entries_, place);
  }

  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_;  // The latest first.
  std::map<std::string_view, Place> places_;
};

// A graph that is compiled for a device, and whose results stay there. Thread-safe.
class Compiled {
 public:
  Compiled(Device device, const Graph& graph)
      : device_(std::move(device)), program_(device_.Compile(graph)) {}

  // An idle executor holds on to its last inputs and outputs, so it is kept only if they come to at
  // most `most_bytes_held`.
  std::vector<Value> Run(const std::vector<Tensor>& inputs, uint64_t most_bytes_held = UINT64_MAX) {
    std::unique_ptr<Executor> executor = TakeExecutor();
    // ONNX's random ops must not repeat themselves in a new executor or program, or another
    // library.
    executor->SetSeed(ProcessWide<OwnRuns>("runs")++);
    bool small = true;
    uint64_t held = 0;
    const auto hold = [&](const Tensor& tensor) -> const Tensor& {
      held += tensor.bytes();
      small = small && held <= most_bytes_held &&
              (tensor.kind() == TN_KIND_TENSOR || most_bytes_held == UINT64_MAX);
      return tensor;
    };
    for (uint32_t i = 0; i < inputs.size(); ++i) executor->BindInput(i, hold(inputs[i]));
    Runner::Current().load()->Run(*executor);
    std::vector<Value> outputs(program_.num_outputs());
    for (uint32_t i = 0; i < outputs.size(); ++i) outputs[i] = hold(executor->Output(i));
    if (!small) return outputs;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(executor));
    return outputs;
  }

 private:
  static std::atomic<uint64_t>& OwnRuns() {
    static std::atomic<uint64_t> runs = 0;
    return runs;
  }

  std::unique_ptr<Executor> TakeExecutor() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      std::unique_ptr<Executor> executor = std::move(idle_.back());
      idle_.pop_back();
      return executor;
    }
    auto executor = std::make_unique<Executor>(program_);
    for (uint32_t i = 0; i < program_.num_outputs(); ++i) executor->KeepOnDevice(i);
    return executor;
  }

  const Device device_;  // Keeps its key from being reused.
  const Program program_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Executor>> idle_;
};

// Calls `run`. If the device is lost, it drops the entry, so that the next call opens it again.
template <typename T, typename Run>
auto DropIfLost(RecentCache<T>& cache, const std::string& key, const Run& run) {
  try {
    return run();
  } catch (const Error& error) {
    if (error.code() == TN_DEVICE_LOST) cache.Erase(key);
    throw;
  }
}

}  // namespace tenon::internal

#endif  // TENON_INTERNAL_PROGRAM_CACHE_HPP_
