#include "core/system/container.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "core/base/text.h"

namespace tenon::core {
namespace {

// The kernel's files state no size. Empty if there is none.
std::string ReadKernelFile(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  if (file == nullptr) return "";
  std::array<char, 8192> text{};
  return {text.data(), std::fread(text.data(), 1, text.size(), file.get())};
}

// Lowers `limit` to the first number of `text`, over the second if there is one. "max" and -1 stand
// for no limit.
void Lower(double& limit, const std::string& text) {
  const std::vector<std::string_view> words = Split(text, ' ');
  const int64_t amount = words.empty() ? 0 : ParseInt(words[0]).value_or(0);
  const int64_t period = words.size() < 2 ? 1 : ParseInt(words[1]).value_or(0);
  if (amount > 0 && period > 0)
    limit = std::min(limit, static_cast<double>(amount) / static_cast<double>(period));
}

}  // namespace

ContainerLimits ReadContainerLimits(const std::string& root) {
  ContainerLimits limits;
  const std::string groups = ReadKernelFile(root + "/proc/self/cgroup");
  for (const std::string_view line : Split(groups, '\n')) {
    // NUMBER:CONTROLLERS:PATH, with no controllers in version 2.
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string controllers = Cat(",", line.substr(first + 1, second - first - 1), ",");
    // In a container the path may be the machine's, of which only the top is there.
    for (std::string_view path = line.substr(second + 1);; path = path.substr(0, path.rfind('/'))) {
      const auto read = [&](std::string_view tree, std::string_view name) {
        return ReadKernelFile(Cat(root, "/sys/fs/cgroup", tree, path, "/", name));
      };
      if (controllers == ",,") {
        Lower(limits.processors, read("", "cpu.max"));
        Lower(limits.memory_bytes, read("", "memory.max"));
      }
      if (controllers.find(",cpu,") != std::string::npos) {
        Lower(limits.processors,
              Cat(read("/cpu", "cpu.cfs_quota_us"), " ", read("/cpu", "cpu.cfs_period_us")));
      }
      if (controllers.find(",memory,") != std::string::npos)
        Lower(limits.memory_bytes, read("/memory", "memory.limit_in_bytes"));
      if (path.find('/') == std::string_view::npos) break;
    }
  }
  return limits;
}

}  // namespace tenon::core
