// What a node becomes on a GPU: a list of dispatches. A dispatch is one launch of a shader from
// shaders/, with its operands and parameters. It is plain data that names no GPU API: the code in
// ops/ makes it, and a plugin's device class compiles and runs it.
#ifndef TENON_PLUGINS_GPU_DISPATCH_H_
#define TENON_PLUGINS_GPU_DISPATCH_H_

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/gpu/checks.h"
#include "tenon/dtype.hpp"
#include "tenon/plugin.h"

namespace tenon::gpu {

#define TN_GPU_CODE(name, value) inline constexpr int name = value;
#define TN_GPU_RECORD(name) struct name
#include "plugins/gpu/shaders/interface.inc"
#undef TN_GPU_CODE
#undef TN_GPU_RECORD

inline constexpr int kOutputSlot = kInputSlots;
inline constexpr int kSlots = kInputSlots + 1;
inline constexpr int kSelectors = kSlots + kModes;
inline constexpr size_t kMaxParameterBytes = sizeof(IndexParameters);

// The type T of shaders/elements.inc. Narrower dtypes are widened to one of these.
enum class Arithmetic { kF32, kF64, kI32, kI64 };

constexpr bool IsFloating(Arithmetic t) { return t == Arithmetic::kF32 || t == Arithmetic::kF64; }
constexpr bool IsWide(Arithmetic t) { return t == Arithmetic::kF64 || t == Arithmetic::kI64; }

// One compiled form of a shader.
struct Variant {
  std::string_view shader;  // A file of shaders/, without its ending.
  Arithmetic arithmetic = Arithmetic::kF32;
  int32_t group_size = 1;
  std::array<int32_t, kSelectors> selectors = {};  // Each slot's dtype, then the modes.

  auto operator<=>(const Variant&) const = default;

  // "map.f32"
  std::string Module() const {
    return std::string(shader) + (IsFloating(arithmetic) ? ".f" : ".i") +
           (IsWide(arithmetic) ? "64" : "32");
  }
};

// Memory that a shader reads or writes, named before there is any.
struct Operand {
  enum class Source { kNone, kInput, kOutput, kScratch, kStored };

  Source source = Source::kNone;
  DType dtype = 0;
  size_t index = 0;      // Among the node's inputs or outputs.
  tn_buffer range = {};  // Of a stored weight, or within the scratch memory.

  explicit operator bool() const { return source != Source::kNone; }
};

// How much a dispatch gains from having its selectors compiled in.
enum class Specialization {
  kOptional,    // It is short, and a compile would cost more than it saves.
  kWorthwhile,  // It is long.
  kRequired,    // Its modes size arrays.
};

struct Dispatch {
  Variant variant;
  Specialization specialization = Specialization::kOptional;
  int64_t first_group = 0;  // Not 0 in the later parts of a dispatch that was cut.
  int64_t groups = 0;
  int64_t work = 0;  // See Limits::max_submission_work.
  // It copies all of its first input, and so is left out where the output is that same memory.
  bool is_copy = false;
  std::array<Operand, kSlots> operands = {};
  std::vector<char> parameters;  // A record of interface.inc.
  // Set if the shader checks its data. It then needs the queue's flag in kFlagSlot.
  std::shared_ptr<const CheckTable::Entry> check;
};

// A dispatch's operands, once they have memory. An empty one has a null handle.
using Buffers = std::array<tn_buffer, kSlots>;

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_DISPATCH_H_
