// Ops that put elements, or constants, in places that follow from shapes and a few numbers.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string_view>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/indexing/indexed_copy.h"

namespace tenon::cpu {
namespace {

int64_t Wrapped(int64_t index, int64_t period) { return (index % period + period) % period; }

class PadKernel {
 public:
  static IndexedCopy Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    const sdk::Value x = preparing.input(0);
    const sdk::Value y = preparing.output();
    const std::vector<int64_t> pads = node.input(1).ReadInts();
    if (std::ranges::any_of(pads, [](int64_t pad) { return pad < INT32_MIN || pad > INT32_MAX; }))
      sdk::Decline("its pads are too large");
    const std::vector<int64_t> axes = node.input(3) ? node.input(3).ReadInts() : Steps();
    Steps before(x.dims().size());
    for (size_t i = 0; i < pads.size() / 2; ++i)
      before[axes.empty() ? i : sdk::NormalizeAxis(axes[i], x.rank())] = pads[i];
    const std::string_view mode = node.attributes().String("mode");
    // Negative pads crop first, and the rest extend what is left.
    return {preparing, [&](size_t axis, int64_t index) {
              const int64_t first = std::max<int64_t>(-before[axis], 0);
              const int64_t kept = std::min(y.dims()[axis] - before[axis], x.dims()[axis]) - first;
              const int64_t at = index - before[axis] - first;
              if (at >= 0 && at < kept) return first + at;
              if (kept <= 0 || mode == "constant") return IndexedCopy::kFill;
              if (mode == "wrap") return first + Wrapped(at, kept);
              if (mode == "edge" || kept == 1) return first + (at < 0 ? 0 : kept - 1);
              const int64_t folded = Wrapped(at, 2 * (kept - 1));
              return first + std::min(folded, 2 * (kept - 1) - folded);
            }};
  }

  static void Launch(const sdk::Call& call, const IndexedCopy& copy) {
    copy.Run(WorkersOf(call), call.input(0).data(), call.input(2).data(), call.output().data());
  }
};

class TileKernel {
 public:
  static IndexedCopy Prepare(sdk::Preparing& preparing) {
    const sdk::Value x = preparing.input(0);
    return {preparing, [&](size_t axis, int64_t index) { return index % x.dims()[axis]; }};
  }

  static void Launch(const sdk::Call& call, const IndexedCopy& copy) {
    copy.Run(WorkersOf(call), call.input(0).data(), nullptr, call.output().data());
  }
};

void FillWith(const sdk::Arg& y, const void* element) {
  WithSize(y.dtype(), [&]<typename T>(T value) {
    if (element != nullptr) std::memcpy(&value, element, sizeof value);
    if (value == T()) return void(std::memset(y.data(), 0, y.bytes()));
    Fill(y.data<T>(), Size(y.count()), value);
  });
}

void ConstantOfShape(const sdk::Call& call) {
  const tn_attribute* value = call.attributes().Find("value");
  FillWith(call.output(), value != nullptr ? value->data : nullptr);
}

void EyeLike(const sdk::Call& call) {
  const sdk::Arg y = call.output();
  const int64_t k = std::clamp(call.attributes().Int("k"), -y.dim(0), y.dim(1));
  FillWith(y, nullptr);
  for (int64_t row = std::max<int64_t>(-k, 0); row < y.dim(0) && row + k < y.dim(1); ++row)
    StoreDouble(y.dtype(), y.data(), row * y.dim(1) + row + k, 1);
}

void OneHot(const sdk::Call& call) {
  const sdk::Arg y = call.output();
  const sdk::Arg indices = call.input(0);
  const auto [outer, depth, inner] = sdk::SplitAt(y.dims(), call.attributes().Int("axis"));
  const size_t bytes = ByteSize(y.dtype(), 1);
  const auto* values = call.input(2).data<const std::byte>();
  FillWith(y, values);
  for (int64_t i = 0; i < outer * inner; ++i) {
    const double index = std::trunc(LoadDouble(indices.dtype(), indices.data(), i));
    if (!(index >= static_cast<double>(-depth) && index < static_cast<double>(depth))) continue;
    const int64_t place =
        (i / inner * depth + Wrapped(static_cast<int64_t>(index), depth)) * inner + i % inner;
    std::memcpy(y.data<std::byte>() + Size(place) * bytes, values + bytes, bytes);
  }
}

void AcceptWholeResult(const sdk::Node& node) {
  if (!Contains(kWholeBytes, node.output().dtype())) sdk::Decline("its result is not whole bytes");
}

void MakeRange(const sdk::Call& call) {
  WithType(call.output().dtype(), [&]<typename T>(T) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, Wrapping<T>>;
    const auto start = static_cast<Wide>(*call.input(0).data<const T>());
    const auto delta = static_cast<Wide>(*call.input(2).data<const T>());
    T* y = call.output().data<T>();
    for (int64_t i = 0, count = call.output().count(); i < count; ++i)
      y[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
  });
}

void Trilu(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const int64_t height = x.dim(-2);
  const int64_t width = x.dim(-1);
  const int64_t k = call.input(1) ? std::clamp(Indices(call.input(1))[0], -height, width) : 0;
  const bool upper = call.attributes().Int("upper") != 0;
  const size_t bytes = ByteSize(x.dtype(), 1);
  const size_t row_bytes = Size(width) * bytes;
  WorkersOf(call).Split(Size(x.count() / width), Size(width), [&](size_t row, size_t end, size_t) {
    for (; row < end; ++row) {
      const int64_t edge = Signed(row) % height + k + (upper ? 0 : 1);
      const size_t left = Size(std::clamp<int64_t>(edge, 0, width)) * bytes;
      const size_t kept = row * row_bytes + (upper ? left : 0);
      std::byte* y = call.output().data<std::byte>();
      std::memset(y + row * row_bytes + (upper ? 0 : left), 0, upper ? left : row_bytes - left);
      std::memcpy(y + kept, x.data<const std::byte>() + kept, upper ? row_bytes - left : left);
    }
  });
}

void ReverseSequence(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const int64_t time_axis = call.attributes().Int("time_axis");
  const int64_t steps = x.dim(time_axis);
  const size_t bytes = ByteSize(x.dtype(), ElementCount(x.dims().subspan(2)));
  for (int64_t item = 0; item < x.dim(1 - time_axis); ++item) {
    const auto length = Signed(CheckedLength(Indices(call.input(1))[Size(item)], steps));
    const auto place = [&](int64_t t) {
      return Size(time_axis == 0 ? t * x.dim(1) + item : item * steps + t) * bytes;
    };
    for (int64_t t = 0; t < steps; ++t) {
      std::memcpy(call.output().data<std::byte>() + place(t),
                  x.data<const std::byte>() + place(t < length ? length - 1 - t : t), bytes);
    }
  }
}

void MaxUnpool(const sdk::Call& call) {
  const auto* x = call.input(0).data<const float>();
  const auto* places = call.input(1).data<const int64_t>();
  auto* y = call.output().data<float>();
  const int64_t size = call.output().count();
  FillWith(call.output(), nullptr);
  for (int64_t i = 0, count = call.input(0).count(); i < count; ++i) {
    if (places[i] < 0 || places[i] >= size) RefuseIndex(places[i], size);
    y[places[i]] = x[i];
  }
}

class BitCastKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.output().dtype() == TN_BOOL) sdk::Decline("its result must be made 0 or 1");
  }
  static size_t Prepare(sdk::Preparing& preparing) {
    preparing.AllowView(0, 0, 0);
    return preparing.output().bytes();
  }
  static void Launch(const sdk::Call& call, size_t bytes) {
    std::memcpy(call.output().data(), call.input(0).data(), bytes);
  }
};

// Philox4x32-10.
void RandomBits(const sdk::Call& call) {
  const uint64_t key = call.input(0).data<const uint64_t>()[0];
  const uint64_t stream = call.input(0).data<const uint64_t>()[1];
  const size_t count = Size(call.output().count());
  auto* y = call.output().data<uint32_t>();
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32U); };
  WorkersOf(call).Split(DivideUp(count, 4), 32, [=](size_t at, size_t end, size_t) {
    for (; at < end; ++at) {
      std::array<uint32_t, 4> words = {low(at), high(at), low(stream), high(stream)};
#pragma GCC unroll 10
      for (uint32_t round = 0; round < 10; ++round) {
        const uint64_t first = uint64_t{0xD2511F53} * words[0];
        const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
        words = {high(second) ^ words[1] ^ (low(key) + round * 0x9E3779B9U), low(second),
                 high(first) ^ words[3] ^ (high(key) + round * 0xBB67AE85U), low(first)};
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        if (4 * at + i < count) y[4 * at + i] = words[i];
      }
    }
  });
}

}  // namespace

void AddArrangingKernels(sdk::Registry& registry) {
  registry.Claim<PadKernel>("Pad", kWholeBytes);
  registry.Claim<TileKernel>("Tile", kWholeBytes);
  registry.Claim<BitCastKernel>("BitCast", kWholeBytes);
  registry.Claim("ConstantOfShape", kWholeBytes, ConstantOfShape);
  registry.Claim("EyeLike", kNumbers | DTypes(TN_BOOL), EyeLike, AcceptWholeResult);
  registry.Claim("MaxUnpool", kF32Only, MaxUnpool).version = 2;
  registry.Claim("OneHot", kWholeBytes, OneHot);
  registry.Claim("Range", kPlainNumbers, MakeRange);
  registry.Claim("Trilu", kWholeBytes, Trilu);
  registry.Claim("ReverseSequence", kWholeBytes, ReverseSequence);
  registry.Claim("tenon.RandomBits", DTypes(TN_U32), RandomBits);
  registry.PrivateOp<PadKernel>(kPadOp);
}

}  // namespace tenon::cpu
