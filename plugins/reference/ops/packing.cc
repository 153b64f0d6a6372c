// Pack and Unpack, which store small codes tightly in words.
#include <bit>
#include <string>

#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

// Each `group_size` codes are the digits of one number, which takes `width` bits.
struct Layout {
  explicit Layout(AttributeView attributes)
      : radix(attributes.Int("radix", int64_t{1} << attributes.Int("bits"))),
        group_size(attributes.Int("group_size", 1)) {
    for (int64_t i = 0; i < group_size; ++i) limit *= radix;
    width = static_cast<int64_t>(std::bit_width(limit - 1));
  }

  uint64_t radix;
  int64_t group_size;
  uint64_t limit = 1;  // Every group's number is below it.
  int64_t width;
};

// The rows along `axis` of a tensor of words, as streams of bits.
class BitRows {
 public:
  BitRows(Arg words, int64_t axis)
      : words_(words), rows_(words.dims(), {axis}), word_bits_(DTypeBits(words.dtype())) {}

  uint64_t Get(int64_t row, int64_t bit) const {
    return Word(rows_.Offset(row, bit / word_bits_)) >> bit % word_bits_ & 1;
  }
  void Set(int64_t row, int64_t bit) const {
    const int64_t at = rows_.Offset(row, bit / word_bits_);
    StoreBits(words_.dtype(), words_.data(), at, Word(at) | uint64_t{1} << bit % word_bits_);
  }

 private:
  uint64_t Word(int64_t at) const { return LoadBits(words_.dtype(), words_.data(), at); }

  Arg words_;
  Groups rows_;
  int64_t word_bits_;
};

void Pack(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  if (y.count() == 0) return;
  const Layout layout(call.attributes());
  const Groups rows(x.dims(), {AxisOf(call, x)});
  const BitRows bits(y, AxisOf(call, x));
  std::fill_n(y.data<uint8_t>(), ByteSize(y.dtype(), y.count()), 0);
  for (int64_t row = 0; row < rows.count(); ++row) {
    for (int64_t first = 0; first < rows.size(); first += layout.group_size) {
      uint64_t number = 0;
      for (int64_t i = std::min(first + layout.group_size, rows.size()); i-- > first;) {
        const uint8_t code = x.data<uint8_t>()[rows.Offset(row, i)];
        if (code >= layout.radix) {
          Invalid("the code " + std::to_string(code) + " is not below " +
                  std::to_string(layout.radix));
        }
        number = number * layout.radix + code;
      }
      for (int64_t k = 0; k < layout.width; ++k) {
        if ((number >> k & 1) != 0) bits.Set(row, first / layout.group_size * layout.width + k);
      }
    }
  }
}

void Unpack(const Call& call) {
  const Arg y = call.output();
  if (y.count() == 0) return;
  const Layout layout(call.attributes());
  const Groups rows(y.dims(), {AxisOf(call, y)});
  const BitRows bits(call.input(0), AxisOf(call, y));
  for (int64_t row = 0; row < rows.count(); ++row) {
    for (int64_t first = 0; first < rows.size(); first += layout.group_size) {
      uint64_t number = 0;
      for (int64_t k = 0; k < layout.width; ++k) {
        number |= bits.Get(row, first / layout.group_size * layout.width + k) << k;
      }
      if (number >= layout.limit) {
        Invalid("the group " + std::to_string(number) + " is not below " +
                std::to_string(layout.limit));
      }
      for (int64_t i = first; i < std::min(first + layout.group_size, rows.size()); ++i) {
        y.data<uint8_t>()[rows.Offset(row, i)] = static_cast<uint8_t>(number % layout.radix);
        number /= layout.radix;
      }
    }
  }
}

constexpr Kernel kKernels[] = {
    {"Pack", DTypes(TN_U8), Pack},
    {"Unpack", DTypes(TN_U8, TN_U32), Unpack},
};

}  // namespace

Family PackingKernels() { return kKernels; }

}  // namespace tenon::reference
