// Lowering is the step that turns a node with known shapes into dispatches (dispatch.h). It happens
// when the host prepares the node's kernel. Each op has a function for it in ops/, and this is what
// those functions are written with.
#ifndef TENON_PLUGINS_GPU_LOWERING_H_
#define TENON_PLUGINS_GPU_LOWERING_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/gpu/dispatch.h"
#include "plugins/gpu/limits.h"
#include "tenon/sdk/geometry.hpp"
#include "tenon/sdk/kernel.hpp"

namespace tenon::gpu {

using sdk::Dims;
using sdk::Node;
using sdk::Value;
using sdk::Walk;

inline constexpr DTypeSet kByteFloats =
    DTypes(TN_F8E4M3FN, TN_F8E4M3FNUZ, TN_F8E5M2, TN_F8E5M2FNUZ);
inline constexpr DTypeSet kNarrowFloats = DTypes(TN_F32, TN_F16, TN_BF16);
inline constexpr DTypeSet kComputable = kNumbers | DTypes(TN_BOOL);
inline constexpr DTypeSet kSummable = kFloats | DTypes(TN_I32, TN_I64, TN_U32, TN_U64);
inline constexpr DTypeSet kMovable = kComputable | kByteFloats;

// Shaders index with 32-bit integers, and a grid may pass the last element by a group.
inline constexpr int64_t kMaxElements = std::numeric_limits<int32_t>::max() - 65536;

// Narrows a size or stride for a shader, and declines the node if it does not fit.
int ToInt(int64_t value);

constexpr Arithmetic ArithmeticOf(DType dtype) {
  if (Contains(kFloats | kByteFloats, dtype)) {
    return dtype == TN_F64 ? Arithmetic::kF64 : Arithmetic::kF32;
  }
  return DTypeBits(dtype) == 64 ? Arithmetic::kI64 : Arithmetic::kI32;
}

// These decline the node if the device cannot compute in that type, or bind so large a value.
void RequireArithmetic(const Limits& limits, Arithmetic arithmetic);
void RequireBindable(const Limits& limits, const Value& value);

// A part of a constant that was stored on its own: some columns of a matrix, or some elements.
struct Piece {
  Operand data;
  int64_t first;
  int64_t count;
};

template <typename Fill>
Operand StorePiece(const sdk::Creating& creating, const Value& source, const std::string& tag,
                   int64_t elements, const Fill& fill) {
  const sdk::Arg stored =
      creating.StoreWeight({source}, tag, ByteSize(source.dtype(), elements), fill);
  return {Operand::Source::kStored, source.dtype(), 0, stored.buffer()};
}

// Fills `axes` from a walk with up to five operands, and returns how many it took.
int FillAxes(const Walk& walk, std::span<Axis> axes);

inline std::vector<int64_t> ToVector(Dims dims) { return {dims.begin(), dims.end()}; }

// Whether `value` is known to be stretched where it is broadcast to `whole`.
bool IsBroadcast(const Value& value, const Value& whole);

// Declines a convolution or pooling whose window FillSpans could not describe.
void AcceptWindow(const Limits& limits, const Node& node);

// A window of fewer than three axes takes the last places.
void FillSpans(const std::vector<sdk::WindowAxis>& window, std::span<Span, 3> spans);

// One dispatch, as an op family states it.
struct Launch {
  std::string_view shader;
  Arithmetic arithmetic;
  std::vector<Operand> inputs;
  Operand output;
  std::vector<int> modes;
  int64_t threads;
  int64_t iterations = 1;  // About how often one thread goes round its loops.
  int group_size = 0;      // 0 takes the device's usual one.
  bool modes_size_arrays = false;
  std::shared_ptr<const CheckTable::Entry> check = {};  // From Lowering::AddCheck.
  bool is_copy = false;                                 // See Dispatch.
  int64_t rounds_per_iteration = 1;  // Of the loops that are unrolled, which are work too.
};

// Collects the dispatches of one node.
class Lowering {
 public:
  Lowering(sdk::Preparing& preparing, const Limits& limits, const std::vector<Piece>& pieces,
           CheckTable& checks)
      : preparing_(preparing), limits_(limits), pieces_(pieces), checks_(checks) {}

  const Limits& limits() const { return limits_; }
  // What the op stored when its kernel was created.
  const std::vector<Piece>& pieces() const { return pieces_; }
  sdk::Preparing& preparing() const { return preparing_; }

  // An input or output of the node that is being prepared, or none for an absent value.
  Operand Of(const Value& value) const;

  // Scratch memory that the next call of either gives out again, and that it does not.
  Operand Scratch(DType dtype, int64_t count);
  Operand KeptScratch(DType dtype, int64_t count);

  // How many threads should share each of `lines` lines of `length` elements.
  int Lanes(int64_t lines, int64_t length, bool contiguous) const;

  // For a shader that checks its data: if it raises the flag, the run fails with `problem`.
  template <typename Parameters>
  void AddCheck(Launch& launch, Parameters& parameters, const std::string& problem) {
    launch.check = NewCheck(problem);
    parameters.check = static_cast<int>(launch.check->number());
  }

  template <typename Parameters>
  void Add(const Launch& launch, const Parameters& parameters) {
    static_assert(sizeof parameters <= kMaxParameterBytes);
    AddBytes(launch, {reinterpret_cast<const char*>(&parameters), sizeof parameters});
  }

  std::vector<Dispatch> Take() { return std::move(dispatches_); }

 private:
  std::shared_ptr<const CheckTable::Entry> NewCheck(const std::string& problem);
  void AddBytes(const Launch& launch, std::span<const char> parameters);
  void AddInParts(Dispatch dispatch, const Launch& launch);

  sdk::Preparing& preparing_;
  const Limits& limits_;
  const std::vector<Piece>& pieces_;
  CheckTable& checks_;
  std::vector<Dispatch> dispatches_;
  uint64_t scratch_bytes_ = 0;
  uint64_t kept_bytes_ = 0;
};

// How one op runs: a row in the table of its family.
struct OpRow {
  const char* op;
  DTypeSet dtypes;
  void (*lower)(Lowering&, const Node&);
  // Whether it does arithmetic in its first input's dtype, and does not just move bits.
  bool computes = true;
  // Bit i: no shader reads input i, whose data only decides shapes.
  uint32_t unread = 0;
  // Declines what `lower` cannot do, as far as that shows before shapes are known.
  void (*accept)(const Limits&, const Node&) = nullptr;
  // The constant, if any, that `store` puts on the device in a form of its own.
  Value (*stored)(const Limits&, const Node&) = nullptr;
  std::vector<Piece> (*store)(const sdk::Creating&, const Limits&, const Value&) = nullptr;
  uint32_t version = 1;  // Of the op.
};

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_LOWERING_H_
