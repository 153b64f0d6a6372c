// Ops that make a tensor from a few numbers.
#include <array>
#include <cmath>

#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

void ConstantOfShape(const Call& call) {
  constexpr float kDefault = 0;
  const tn_attribute* value = call.attributes().Find("value");
  const Arg y = call.output();
  const int64_t count = y.count();
  for (int64_t i = 0; i < count; ++i) {
    CopyElements(value != nullptr ? value->data : &kDefault, 0, y, i);
  }
}

template <typename T>
void RangeAs(const Call& call) {
  const T start = Read<T>(call.input(0))[0];
  const T delta = Read<T>(call.input(2))[0];
  Vector<T> values(call.output().count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<T>(i) * delta;
  Write(call.output(), values);
}
void Range(const Call& call) {
  IsFloat(call.output()) ? RangeAs<double>(call) : RangeAs<uint64_t>(call);
}

void EyeLike(const Call& call) {
  const Arg y = call.output();
  const int64_t k = call.attributes().Int("k");
  Ints values(y.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = i % y.dim(1) - i / y.dim(1) == k;
  Write(y, values);
}

void OneHot(const Call& call) {
  const Arg y = call.output();
  const int64_t axis = AxisOf(call, y);
  const int64_t depth = y.dim(axis);
  // An index that a double would round is far out of range either way.
  const Floats indices = ReadFloats(call.input(0));
  const Groups lines(y.dims(), {axis});
  Ints hot(y.count());
  for (int64_t line = 0; line < lines.count(); ++line) {
    const double index = std::trunc(indices[line]);
    if (index >= static_cast<double>(-depth) && index < static_cast<double>(depth)) {
      hot[lines.Offset(line, Axis(static_cast<int64_t>(index), depth))] = 1;
    }
  }
  CopyByOffsets(call.input(2), hot, y);
}

uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: "Parallel random numbers: as easy as 1, 2, 3".
std::array<uint32_t, 4> Philox(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * counter[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * counter[2];
    counter = {High(second) ^ counter[1] ^ key[0], Low(second), High(first) ^ counter[3] ^ key[1],
               Low(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

void RandomBits(const Call& call) {
  const Vector<uint64_t> state = Read<uint64_t>(call.input(0));
  const std::span<uint32_t> words = call.output().elements<uint32_t>();
  std::array<uint32_t, 4> block{};
  for (uint64_t i = 0; i < words.size(); ++i) {
    if (i % 4 == 0) {
      block = Philox({Low(i / 4), High(i / 4), Low(state[1]), High(state[1])},
                     {Low(state[0]), High(state[0])});
    }
    words[i] = block[i % 4];
  }
}

constexpr Kernel kKernels[] = {
    {"ConstantOfShape", kAllDTypes, ConstantOfShape},
    {"EyeLike", kNumbersAndBool, EyeLike},
    {"OneHot", kAllDTypes, OneHot},
    {"Range", kNumbers, Range},
    {"tenon.RandomBits", DTypes(TN_U32), RandomBits},
};

}  // namespace

Family GeneratorKernels() { return kKernels; }

}  // namespace tenon::reference
