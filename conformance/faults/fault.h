// Plugins with known faults, which prove that the conformance suite can fail. This folder holds one
// small, correct plugin that is written with the C++ SDK. It is linked once for each of its rows in
// faults.txt, with that row's fault turned on, and can act as each of the ABI's three kinds of
// plugin. c/ holds a second one.
#ifndef TENON_CONFORMANCE_FAULTS_FAULT_H_
#define TENON_CONFORMANCE_FAULTS_FAULT_H_

#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#include "tenon/sdk.hpp"

extern "C" const char kFaultName[];
extern "C" const char kFaultKind[];  // As in faults.txt, such as "host" or "integer".

// Whether this binary has the fault.
#define FAULT(name)                                                \
  ([] {                                                            \
    static const bool kOn = std::string_view(kFaultName) == #name; \
    return kOn;                                                    \
  }())

namespace tenon::faults {

inline bool IsKind(std::string_view kind) { return kind == kFaultKind; }

inline void Leak() { [[maybe_unused]] void* volatile lost = std::malloc(24); }

inline tn_claim* first_claim = nullptr;

// The memory of one launch.
struct Frame {
  std::vector<void*> inputs;
  std::vector<void*> outputs;
  void* scratch = nullptr;
  tn_context* context = nullptr;  // Null where the work outlasts the call.

  template <typename T = float>
  const T* in(size_t i) const {
    return static_cast<const T*>(inputs[i]);
  }
  template <typename T = float>
  T* out(size_t i = 0) const {
    return static_cast<T*>(outputs[i]);
  }
};

using Work = std::function<void(const Frame&)>;

// What a planner is given. `preparing` is null for a node inside a fused one.
struct Planning {
  sdk::Node node;
  sdk::Preparing* preparing = nullptr;
  uint64_t scratch_bytes = 0;
};

struct OpEntry {
  const char* op;
  DTypeSet dtypes;
  Work (*plan)(Planning&);
  sdk::AcceptFunction accept = nullptr;
};

// kernels.cc
std::span<const OpEntry> OpEntries();
// The kernel of every op: its `user` is the OpEntry.
class Kernel {
 public:
  explicit Kernel(sdk::Creating& creating);
  Work Prepare(sdk::Preparing& preparing) const;
  static void Launch(const sdk::Call& call, const Work& work);

 private:
  const OpEntry& entry_;
  mutable Work first_plan_;
};

// device.cc
void AddDevice(sdk::Registry& registry);
void Enqueue(const sdk::Call& call, const Work& work);

// special_cases.cc
void AddSpecialCases(sdk::Registry& registry);

// decoder.cc
void AddDecoderKernels(sdk::Registry& registry);
// Of an Attention node.
const float* KeysToRead(const sdk::Call& call);

// integer_chips.cc
void AddIntegerChip(sdk::Registry& registry);
void AddFusingChip(sdk::Registry& registry);

// rewrites.cc
void AddFusions(sdk::Registry& registry);
void AddCompiler(sdk::Registry& registry);

}  // namespace tenon::faults

#endif  // TENON_CONFORMANCE_FAULTS_FAULT_H_
