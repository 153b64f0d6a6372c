#include "core/system/trace.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "core/base/json_writer.h"

namespace tenon::core {

int64_t Trace::Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Trace::Add(Event event) {
  std::string track = Cat("thread ", gettid());
  if (event.on_device) track = Cat(event.device, ", queue of ", track);
  const std::lock_guard lock(mutex_);
  events_.emplace_back(std::move(track), std::move(event));
}

void Trace::AddSince(int64_t start, const char* category, std::string_view name) noexcept {
  try {
    Add({category, std::string(name), start, Now()});
  } catch (const std::exception&) {
    // The caller is a destructor.
  }
}

std::string Trace::TakeJson() {
  const std::lock_guard lock(mutex_);
  JsonWriter json;
  json.BeginObject().Key("traceEvents").BeginArray();
  const auto begin = [&](std::string_view phase, std::string_view name, int64_t track) {
    json.BeginObject()
        .Field("ph", phase)
        .Field("name", name)
        .Field("pid", 1)
        .Field("tid", track + 1);
  };
  std::vector<std::string> tracks;
  for (const auto& [track, event] : events_) {
    const int64_t number = std::ranges::find(tracks, track) - tracks.begin();
    if (number == std::ssize(tracks)) {
      begin("M", "thread_name", number);
      json.Key("args").BeginObject().Field("name", tracks.emplace_back(track)).End().End();
    }
    begin("X", event.name, number);
    json.Field("cat", event.category);
    json.Field("ts", static_cast<double>(event.start - origin_) / 1e3);
    json.Field("dur", static_cast<double>(event.end - event.start) / 1e3);
    json.Key("args").BeginObject();
    if (!event.op.empty()) json.Field("op", event.op);
    if (!event.device.empty()) json.Field("device", event.device);
    if (event.borrowed) json.Field("borrowed", true);
    json.End().End();
  }
  events_.clear();
  return json.End().End().Take();
}

}  // namespace tenon::core
