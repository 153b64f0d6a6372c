#include "conformance/cases/leak_sources.h"

#include <dlfcn.h>
#include <mcheck.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <span>
#include <sstream>
#include <utility>

#include "support/file.h"

namespace tenon::conformance {
namespace {

constexpr int kCycles = 16;

// Empty unless the tracing allocator is loaded.
std::string TraceOfHeap(const std::function<void()>& cycle) {
  const int file = memfd_create("heap-trace", MFD_CLOEXEC);
  if (file < 0) return "";
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  setenv("MALLOC_TRACE", path.c_str(), 1);
  mtrace();
  for (int i = 0; i < kCycles; ++i) cycle();
  muntrace();
  std::string trace = support::ReadFile(path);
  close(file);
  return trace;
}

bool IsRuntime(std::string_view library) {
  return library.find("/libstdc++.") != std::string_view::npos ||
         library.find("/libc.") != std::string_view::npos;
}

// The C++ library calls malloc for everyone's `new`. An object tends to point into the library that
// made it, as to its table of virtual functions.
std::string SourceOf(const std::string& caller, void* block, int64_t bytes) {
  if (!IsRuntime(caller)) return "were allocated by " + caller;
  for (const void* word : std::span(static_cast<void**>(block), bytes / sizeof(void*))) {
    Dl_info found{};
    if (dladdr(word, &found) != 0 && !IsRuntime(found.dli_fname))
      return std::string("point into ") + found.dli_fname;
  }
  return "came through " + caller + ", for a library that is not known";
}

// A line is "@ LIBRARY:(FUNCTION)[CALLER] SIGN ADDRESS SIZE". The signs + and > allocate.
std::map<std::string, int64_t> KeptBySource(const std::string& trace) {
  std::map<void*, std::pair<std::string, int64_t>> blocks;
  std::istringstream lines(trace);
  for (std::string line; std::getline(lines, line);) {
    const size_t caller_end = line.rfind("] ");
    if (caller_end == std::string::npos) continue;
    std::istringstream event(line.substr(caller_end + 2));
    char sign = 0;
    void* address = nullptr;
    int64_t bytes = 0;
    event >> sign >> address >> std::hex >> bytes;
    blocks.erase(address);
    if (sign == '+' || sign == '>') blocks[address] = {line.substr(2, line.find(':') - 2), bytes};
  }
  std::map<std::string, int64_t> kept;
  for (const auto& [address, block] : blocks)
    kept[SourceOf(block.first, address, block.second)] += block.second;
  return kept;
}

}  // namespace

std::string DescribeLeakSources(const std::function<void()>& cycle) {
  const std::string trace = TraceOfHeap(cycle);
  if (trace.empty()) {
    return "\nit may be the driver's: to see which library keeps the memory, rerun with "
           "LD_PRELOAD=libc_malloc_debug.so.0";
  }
  std::string text;
  for (const auto& [source, bytes] : KeptBySource(trace)) {
    if (bytes < kCycles) continue;
    text += "\nabout " + std::to_string(bytes / kCycles) + " bytes of it " + source;
  }
  return text;
}

}  // namespace tenon::conformance
