#include "tests/isolation/isolated.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace tenon::testing {

Isolated::Isolated(const std::vector<std::string>& plugins, int timeout_ms) {
  const auto sink = [](void* user, int32_t level, const char* message) {
    constexpr std::string_view kStarted = "started the worker process ";
    Isolated& self = *static_cast<Isolated*>(user);
    const std::lock_guard lock(self.mutex_);
    EXPECT_GT(level, TN_LOG_WARNING) << message;
    if (self.messages_.emplace_back(message).starts_with(kStarted))
      self.worker_ = std::stoi(message + kStarted.size());
  };
  const Options options = {{"isolate", "true"}, {"isolate_timeout_ms", std::to_string(timeout_ms)}};
  Check(tn_options_set_log_sink(options.raw(), TN_LOG_INFO, sink, nullptr, this));
  runtime_.emplace(options);
  for (const std::string& name : plugins) {
    runtime_->LoadPlugin(std::string(std::getenv("TENON_BUILD_DIR")) + "/test-plugins/" +
                         (name == "frail" ? "isolation/" : "") + name + ".json");
  }
}

Isolated::~Isolated() {
  runtime_.reset();
  EXPECT_EQ(StateOf(worker_), 0) << "the worker outlived its runtime";
}

Program Isolated::Compile(const std::string& text, const Options& options) const {
  return Program(Graph::Parse(runtime(), text), options);
}

pid_t Isolated::worker() {
  const std::lock_guard lock(mutex_);
  return worker_;
}

int Isolated::Heard(const std::string& text) {
  const std::lock_guard lock(mutex_);
  const auto has_text = [&](const std::string& message) {
    return message.find(text) != message.npos;
  };
  return static_cast<int>(std::ranges::count_if(std::exchange(messages_, {}), has_text));
}

char StateOf(pid_t process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
  return line.empty() ? '\0' : line[line.rfind(')') + 2];
}

bool Eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

int Mappings(pid_t process, const std::string& text) {
  std::ifstream maps("/proc/" + std::to_string(process) + "/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find(text) != line.npos ? 1 : 0;
  return count;
}

}  // namespace tenon::testing
