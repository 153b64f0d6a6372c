// Collects the dispatches of one node. The op families in this folder are written against it.
#ifndef TENON_SDK_INTERNAL_GPU_LOWERING_HPP_
#define TENON_SDK_INTERNAL_GPU_LOWERING_HPP_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tenon/sdk/geometry.hpp"
#include "tenon/sdk/internal/gpu/dispatch.hpp"
#include "tenon/sdk/internal/gpu/limits.hpp"
#include "tenon/sdk/kernel.hpp"

namespace tenon::sdk::gpu {

inline constexpr DTypeSet kByteFloats =
    DTypes(TN_F8E4M3FN, TN_F8E4M3FNUZ, TN_F8E5M2, TN_F8E5M2FNUZ);
inline constexpr DTypeSet kComputable = kNumbers | DTypes(TN_BOOL);
inline constexpr DTypeSet kMovable = kComputable | kByteFloats;

// Shaders index with 32-bit integers, and a grid may pass the last element by a group.
inline constexpr int64_t kMaxElements = std::numeric_limits<int32_t>::max() - 65536;

inline int ToInt(int64_t value) {
  if (value > kMaxElements || value < -kMaxElements) {
    Decline("a size or step of " + std::to_string(value) + " does not fit 32-bit indices");
  }
  return static_cast<int>(value);
}

constexpr Arithmetic ArithmeticOf(DType dtype) {
  if (Contains(kFloats | kByteFloats, dtype)) {
    return dtype == TN_F64 ? Arithmetic::kF64 : Arithmetic::kF32;
  }
  return DTypeBits(dtype) == 64 ? Arithmetic::kI64 : Arithmetic::kI32;
}

inline void RequireArithmetic(const Limits& limits, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kF64 && !limits.has_f64) Decline("this device has no f64");
  if (arithmetic == Arithmetic::kI64 && !limits.has_i64) Decline("this device has no i64");
}

inline void RequireBindable(const Limits& limits, const Value& value) {
  if (!value.has_shape()) return;
  if (value.bytes() > limits.max_buffer_bytes) {
    Decline('"' + std::string(value.name()) + "\" has " + std::to_string(value.bytes()) +
            " bytes, and this device binds at most " + std::to_string(limits.max_buffer_bytes));
  }
  ToInt(value.count());
}

// A part of a constant that was stored on its own: some columns of a matrix, or some elements.
struct Piece {
  Operand data;
  int64_t first;
  int64_t count;
};

template <typename Fill>
Operand StorePiece(const Creating& creating, const Value& source, const std::string& tag,
                   int64_t elements, const Fill& fill) {
  const Arg stored = creating.StoreWeight({source}, tag, ByteSize(source.dtype(), elements), fill);
  return {Operand::Source::kStored, source.dtype(), 0, stored.buffer()};
}

// Fills `axes` from a walk with up to five operands, and returns how many it took.
inline int FillAxes(const Walk& walk, std::span<Axis> axes) {
  if (walk.dims.size() > axes.size()) {
    Decline("its shapes need " + std::to_string(walk.dims.size()) +
            " axes after merging, and the shader has " + std::to_string(axes.size()));
  }
  constexpr std::array kStrides = {&Axis::s0, &Axis::s1, &Axis::s2, &Axis::s3, &Axis::s4};
  for (size_t i = 0; i < walk.dims.size(); ++i) {
    axes[i].size = ToInt(walk.dims[i]);
    for (size_t k = 0; k < walk.strides.size(); ++k)
      axes[i].*kStrides[k] = ToInt(walk.strides[k][i]);
  }
  return static_cast<int>(walk.dims.size());
}

inline std::vector<int64_t> ToVector(Dims dims) { return {dims.begin(), dims.end()}; }

// A window of fewer than three axes takes the last places.
inline void FillSpans(const std::vector<WindowAxis>& window, std::span<Span, 3> spans) {
  if (window.size() > spans.size()) Decline("it has more than 3 spatial axes");
  std::fill(spans.begin(), spans.end(), Span{1, 1, 1, 1, 1, 0, 0, 0});
  Span* span = spans.data() + (spans.size() - window.size());
  for (const WindowAxis& axis : window) {
    ToInt(axis.output * ToInt(axis.stride) + axis.kernel * ToInt(axis.dilation) + axis.pad_end);
    *span++ = {ToInt(axis.input),    ToInt(axis.output),    ToInt(axis.kernel),  ToInt(axis.stride),
               ToInt(axis.dilation), ToInt(axis.pad_begin), ToInt(axis.pad_end), 0};
  }
}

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
};

class Lowering {
 public:
  Lowering(Preparing& preparing, const Limits& limits, const std::vector<Piece>& pieces,
           CheckTable& checks)
      : preparing_(preparing), limits_(limits), pieces_(pieces), checks_(checks) {}

  const Limits& limits() const { return limits_; }
  // What the op stored when its kernel was created.
  const std::vector<Piece>& pieces() const { return pieces_; }
  Preparing& preparing() const { return preparing_; }

  // An input or output of the node that is being prepared, or none for an absent value.
  Operand Of(const Value& value) const {
    if (!value) return {};
    RequireBindable(limits_, value);
    const Node& node = preparing_.node();
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) == value) return {Operand::Source::kInput, value.dtype(), i};
    }
    for (size_t i = 0; i < node.num_outputs(); ++i) {
      if (node.output(i) == value) return {Operand::Source::kOutput, value.dtype(), i};
    }
    throw Error(TN_INTERNAL, '"' + std::string(value.name()) + "\" lies inside a fused node");
  }

  // All scratch operands of a node start at the same byte.
  Operand Scratch(DType dtype, int64_t count) {
    const uint64_t bytes = ByteSize(dtype, ToInt(count));
    scratch_bytes_ = std::max(scratch_bytes_, bytes);
    preparing_.SetScratch(scratch_bytes_);
    return {Operand::Source::kScratch, dtype, 0, {nullptr, 0, bytes}};
  }

  // How many threads should share each of `lines` lines of `length` elements.
  int Lanes(int64_t lines, int64_t length, bool contiguous) const {
    // Where lines lie side by side, threads that take one each read neighbouring elements.
    const bool alone = limits_.is_cpu || (!contiguous && lines >= 256 * limits_.compute_units);
    const auto wanted = static_cast<uint64_t>(std::max<int64_t>(length / (alone ? 256 : 4), 1));
    return static_cast<int>(std::min<uint64_t>(std::bit_floor(wanted), limits_.group_size()));
  }

  // For a shader that checks its data: if it raises the flag, the run fails with `problem`.
  template <typename Parameters>
  void AddCheck(Launch& launch, Parameters& parameters, const std::string& problem) {
    const Node& node = preparing_.node();
    const std::string name(node.name().empty() ? node.output().name() : node.name());
    const std::string culprit = std::string(node.op()) + (name.empty() ? "" : " \"" + name + '"');
    launch.check = std::make_shared<CheckTable::Entry>(checks_, culprit + ": " + problem);
    parameters.check = static_cast<int>(launch.check->number());
  }

  template <typename Parameters>
  void Add(const Launch& launch, const Parameters& parameters) {
    static_assert(sizeof parameters <= kMaxParameterBytes);
    AddBytes(launch, {reinterpret_cast<const char*>(&parameters), sizeof parameters});
  }

  std::vector<Dispatch> Take() { return std::move(dispatches_); }

 private:
  void AddBytes(const Launch& launch, std::span<const char> parameters) {
    constexpr int64_t kWorthCompiling = 1 << 15;
    if (ToInt(launch.threads) == 0) return;
    RequireArithmetic(limits_, launch.arithmetic);
    if (launch.iterations > limits_.max_iterations) {
      Decline("a thread would loop " + std::to_string(launch.iterations) +
              " times, and this driver stops at " + std::to_string(limits_.max_iterations));
    }
    Dispatch& dispatch = dispatches_.emplace_back();
    Variant& variant = dispatch.variant;
    variant = {launch.shader, launch.arithmetic,
               launch.group_size != 0 ? launch.group_size : limits_.group_size()};
    std::copy(launch.inputs.begin(), launch.inputs.end(), dispatch.operands.begin());
    dispatch.operands[kOutputSlot] = launch.output;
    for (int slot = 0; slot < kSlots; ++slot)
      variant.selectors[slot] = dispatch.operands[slot].dtype;
    std::copy(launch.modes.begin(), launch.modes.end(), variant.selectors.begin() + kSlots);
    dispatch.groups = CeilDiv(launch.threads, variant.group_size);
    dispatch.parameters.assign(parameters.begin(), parameters.end());
    dispatch.check = launch.check;
    if (launch.modes_size_arrays) {
      dispatch.specialization = Specialization::kRequired;
    } else if (launch.threads * launch.iterations >= kWorthCompiling) {
      dispatch.specialization = Specialization::kWorthwhile;
    }
  }

  Preparing& preparing_;
  const Limits& limits_;
  const std::vector<Piece>& pieces_;
  CheckTable& checks_;
  std::vector<Dispatch> dispatches_;
  uint64_t scratch_bytes_ = 0;
};

// How one op runs.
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
  std::vector<Piece> (*store)(const Creating&, const Limits&, const Value&) = nullptr;
};

}  // namespace tenon::sdk::gpu

#endif  // TENON_SDK_INTERNAL_GPU_LOWERING_HPP_
