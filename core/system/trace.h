// Records a timeline of what a program's compile and runs did, for the option `trace`.
#ifndef TENON_CORE_SYSTEM_TRACE_H_
#define TENON_CORE_SYSTEM_TRACE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/system/mutex.h"

namespace tenon::core {

// Thread-safe.
class Trace {
 public:
  struct Event {
    const char* category = "";
    std::string name;
    int64_t start = 0;  // On the clock of Now().
    int64_t end = 0;
    std::string op = {};
    std::string device = {};
    bool on_device = false;  // Shown on the device's own track, not the calling thread's.
    bool borrowed = false;   // It is a launch of a borrowed kernel.
  };

  // Nanoseconds.
  static int64_t Now();

  void Add(Event event);
  // An event that ends now. It is dropped if it cannot be stored.
  void AddSince(int64_t start, const char* category, std::string_view name) noexcept;
  // The events so far, in the Trace Event format. Forgets them.
  std::string TakeJson();

 private:
  const int64_t origin_ = Now();
  Mutex mutex_;
  std::vector<std::pair<std::string, Event>> events_;  // With the name of the track.
};

// An event that lasts as long as this does. Does nothing without a trace.
class TraceScope {
 public:
  TraceScope(Trace* trace, const char* category, std::string_view name)
      : trace_(trace),
        category_(category),
        name_(name),
        start_(trace != nullptr ? Trace::Now() : 0) {}
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() {
    if (trace_ != nullptr) trace_->AddSince(start_, category_, name_);
  }

 private:
  Trace* trace_;
  const char* category_;
  std::string_view name_;
  int64_t start_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_TRACE_H_
