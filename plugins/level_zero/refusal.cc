#include "refusal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <span>
#include <vector>

#include "compiled_graph.h"
#include "lowering.h"

namespace tenon::level_zero {
namespace {

using Nodes = std::span<const sdk::Node>;

// Holds back what the whole process prints, and prints it all in the end.
class HeldOutput {
 public:
  HeldOutput() {
    std::fflush(stdout);
    if (real_ >= 0 && held_ >= 0) dup2(held_, STDOUT_FILENO);
  }
  HeldOutput(const HeldOutput&) = delete;
  HeldOutput& operator=(const HeldOutput&) = delete;
  ~HeldOutput() {
    std::fflush(stdout);
    if (real_ >= 0) dup2(real_, STDOUT_FILENO);
    char part[4096];
    ssize_t bytes = 0;
    for (off_t at = 0; (bytes = pread(held_, part, sizeof part, at)) > 0; at += bytes)
      std::fwrite(part, 1, bytes, stdout);
    std::fflush(stdout);
    close(held_);
    close(real_);
  }

  std::string Beginning() const {
    std::fflush(stdout);
    std::string text(1 << 16, '\0');
    text.resize(std::max<ssize_t>(pread(held_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  static inline std::mutex mutex;
  std::lock_guard<std::mutex> lock_{mutex};
  int real_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  int held_ = memfd_create("npu-compiler-output", MFD_CLOEXEC);
};

bool IsRefused(const sdk::Node& fused, Nodes part) {
  const Ir network = Lower(fused, part).network;
  if (network.results().empty()) return false;
  fused.context().Progress("find what the NPU's compiler refuses", 0);
  return !CompiledGraph::Compiles(fused.context(), network);
}

// The smallest refused parts of one that is refused.
void Bisect(const sdk::Node& fused, Nodes part, std::vector<Nodes>& found) {
  const size_t before = found.size();
  for (const Nodes half : {part.first(part.size() / 2), part.subspan(part.size() / 2)}) {
    if (part.size() > 1 && IsRefused(fused, half)) Bisect(fused, half, found);
  }
  if (found.size() == before) found.push_back(part);
}

// Intel's compiler mostly logs only that it failed, and prints why on standard output.
std::string PrintedReason(const sdk::Node& fused, Nodes part) {
  const HeldOutput output;
  IsRefused(fused, part);
  const std::string printed = output.Beginning();
  constexpr std::string_view kMark = "[vpux-compiler] ";
  const size_t mark = printed.find(kMark);
  if (mark == std::string::npos) return "";
  const size_t start = mark + kMark.size();
  return "; the compiler printed: " +
         printed.substr(start, printed.find_first_of("\n\x1b", start) - start);
}

}  // namespace

void DeclineRefusedNodes(const sdk::Node& fused, const std::string& log) {
  const std::vector<sdk::Node> nodes = fused.body().nodes();
  std::vector<Nodes> refused;
  Bisect(fused, nodes, refused);
  // Where only nodes together are refused, leaving out one in the middle parts them.
  std::vector<sdk::Node> culprits;
  for (Nodes part : refused) {
    part = part.subspan(part.size() / 2);
    const auto real = std::ranges::find_if_not(part, &sdk::Node::is_alias);
    culprits.push_back(real != part.end() ? *real : part[0]);
  }
  BlameNodes(culprits, log + PrintedReason(fused, refused[0]));
}

}  // namespace tenon::level_zero
