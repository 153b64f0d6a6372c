// DequantizePacked. Each of GGUF's formats has a function that gives element `i` of a block. They
// compute in f32, in the order that ONNX prescribes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "plugins/reference/families.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/values.h"
#include "support/gguf_formats.h"

namespace tenon::reference {
namespace {

float Real(int value) { return static_cast<float>(value); }

struct Block {
  const uint8_t* bytes;
  const int32_t* codebook;

  // The `width` bits, at most 9, from bit `shift` of the bytes that start at `offset`.
  int Bits(int offset, int shift, int width) const {
    const uint8_t* at = bytes + offset + shift / 8;
    const int next = shift % 8 + width > 8 ? at[1] : 0;
    return (*at | next << 8) >> shift % 8 & ((1 << width) - 1);
  }
  // Field `i` of a list whose fields follow one another.
  int Field(int offset, int width, int i) const { return Bits(offset, i * width, width); }
  // Field `i` where each run of `run` bytes gives first the lowest field of all its bytes, then the
  // next, and so on.
  int Plane(int offset, int width, int run, int i) const {
    const int per_byte = 8 / width;
    return Bits(offset + i / run / per_byte * run + i % run, i / run % per_byte * width, width);
  }
  float Signed(int offset) const { return static_cast<int8_t>(bytes[offset]); }
  float Half(int offset) const { return HalfValue(bytes[offset] | bytes[offset + 1] << 8); }
  float Entry(int index) const { return Real(codebook[index]); }
};

float Q1(Block b, int i) { return b.Half(0) * Real(2 * b.Field(2, 1, i) - 1); }
float Q2(Block b, int i) { return b.Half(0) * Real(b.Field(2, 2, i) - 1); }
float Q4(Block b, int i) { return b.Half(0) * Real(b.Plane(2, 4, 16, i) - 8); }
float Q4WithOffset(Block b, int i) { return b.Half(0) * Real(b.Plane(4, 4, 16, i)) + b.Half(2); }
int FiveBits(Block b, int offset, int i) {
  return b.Plane(offset + 4, 4, 16, i) | b.Field(offset, 1, i) << 4;
}
float Q5(Block b, int i) { return b.Half(0) * Real(FiveBits(b, 2, i) - 16); }
float Q5WithOffset(Block b, int i) { return b.Half(0) * Real(FiveBits(b, 4, i)) + b.Half(2); }
float Q8(Block b, int i) { return b.Half(0) * b.Signed(2 + i); }
float Q8WithSum(Block b, int i) { return b.Half(0) * b.Signed(4 + i); }

// The K formats scale each group of 16 or 32 elements again.
float Q2K(Block b, int i) {
  const int scales = b.bytes[i / 16];
  return b.Half(80) * Real(scales & 15) * Real(b.Plane(16, 2, 32, i)) -
         b.Half(82) * Real(scales >> 4);
}

float Q3K(Block b, int i) {
  const int scale = b.Plane(96, 4, 8, i / 16) | b.Plane(104, 2, 4, i / 16) << 4;
  const int code = b.Plane(32, 2, 32, i) | b.Plane(0, 1, 32, i) << 2;
  return b.Half(108) * Real(scale - 32) * Real(code - 4);
}

// Twelve bytes hold a scale and a minimum of 6 bits for each of the eight groups.
float WithScaleAndMinimum(Block b, int group, int code) {
  const auto six_bits = [&](int which) {
    const int byte = b.bytes[4 + 4 * which + group % 4];
    return Real(group < 4 ? byte & 63 : b.Field(8 + group, 4, which) | byte >> 6 << 4);
  };
  return b.Half(0) * six_bits(0) * Real(code) - b.Half(2) * six_bits(1);
}
float Q4K(Block b, int i) { return WithScaleAndMinimum(b, i / 32, b.Plane(16, 4, 32, i)); }
float Q5K(Block b, int i) {
  return WithScaleAndMinimum(b, i / 32, b.Plane(48, 4, 32, i) | b.Plane(16, 1, 32, i) << 4);
}

float Q6K(Block b, int i) {
  const int code = b.Plane(0, 4, 64, i) | b.Plane(128, 2, 32, i) << 4;
  return b.Half(208) * b.Signed(192 + i / 16) * Real(code - 32);
}

float Q8K(Block b, int i) {
  float scale = 0;
  std::memcpy(&scale, b.bytes, sizeof scale);
  return scale * b.Signed(4 + i);
}

// A row of the codebook holds eight elements of -1, 0 or 1, which are all moved by an eighth.
float Iq1(Block b, int i, float d, int scale, int row, int down) {
  return d * Real(2 * scale + 1) * (b.Entry(row * 8 + i % 8) + (down != 0 ? -0.125F : 0.125F));
}

float Iq1S(Block b, int i) {
  const int word = 34 + i / 32 * 2;
  const int row = b.bytes[2 + i / 8] | b.Field(word, 3, i / 8 % 4) << 8;
  return Iq1(b, i, b.Half(0), b.Bits(word, 12, 3), row, b.Bits(word, 15, 1));
}

float Iq1M(Block b, int i) {
  int d = 0;
  for (int word = 0; word < 4; ++word) d |= b.Bits(48 + 2 * word, 12, 4) << 4 * word;
  const int nibble = b.Field(32, 4, i / 8);
  const int row = b.bytes[i / 8] | (nibble & 7) << 8;
  return Iq1(b, i, HalfValue(d), b.Field(48 + i / 64 * 2, 3, i / 16 % 4), row, nibble & 8);
}

// Seven bits give the signs of eight elements, an even number of which are negative.
int EvenSign(int signs, int i) {
  return i % 8 == 7 ? std::popcount(static_cast<unsigned>(signs)) % 2 : signs >> i % 8 & 1;
}

// The codebooks of IQ2 and IQ3 hold magnitudes.
float WithSign(Block b, int scale, float unit, int entry, int negative) {
  return b.Half(0) * (Real(scale) + 0.5F) * unit * b.Entry(entry) * Real(1 - 2 * negative);
}

float Iq2Xxs(Block b, int i) {
  const int group = 2 + i / 32 * 8;
  const int lane = i / 8 % 4;
  return WithSign(b, b.Bits(group + 4, 28, 4), 0.25F, b.bytes[group + lane] * 8 + i % 8,
                  EvenSign(b.Field(group + 4, 7, lane), i));
}

float Iq2Xs(Block b, int i) {
  const int word = 2 + i / 8 * 2;
  return WithSign(b, b.Field(66, 4, i / 16), 0.25F, b.Bits(word, 0, 9) * 8 + i % 8,
                  EvenSign(b.Bits(word, 9, 7), i));
}

float Iq2S(Block b, int i) {
  const int row = b.bytes[2 + i / 8] | b.Field(66, 2, i / 8) << 8;
  return WithSign(b, b.Field(74, 4, i / 16), 0.25F, row * 8 + i % 8, b.Field(34, 1, i));
}

float Iq3Xxs(Block b, int i) {
  const int word = 66 + i / 32 * 4;
  return WithSign(b, b.Bits(word, 28, 4), 0.5F, b.bytes[2 + i / 4] * 4 + i % 4,
                  EvenSign(b.Field(word, 7, i / 8 % 4), i));
}

float Iq3S(Block b, int i) {
  const int row = b.bytes[2 + i / 4] | b.Field(66, 1, i / 4) << 8;
  return WithSign(b, b.Field(106, 4, i / 32), 2, row * 4 + i % 4, b.Field(74, 1, i));
}

float Iq4Nl(Block b, int i) { return b.Half(0) * b.Entry(b.Plane(2, 4, 16, i)); }

float Iq4Xs(Block b, int i) {
  const int scale = b.Field(4, 4, i / 32) | b.Field(2, 2, i / 32) << 4;
  return b.Half(0) * Real(scale - 32) * b.Entry(b.Plane(8, 4, 16, i));
}

// A byte is a fraction of 256 whose digits in base 3 are the codes, in runs of 32, 16 and 4 bytes.
float Tq1(Block b, int i) {
  const auto [offset, run] = i < 160   ? std::pair(0, 32)
                             : i < 240 ? std::pair(32, 16)
                                       : std::pair(48, 4);
  const int place = i - 5 * offset;
  int fraction = b.bytes[offset + place % run];
  for (int digit = 0; digit < place / run; ++digit) fraction = fraction * 3 % 256;
  return b.Half(52) * Real(fraction * 3 / 256 - 1);
}

float Tq2(Block b, int i) { return b.Half(64) * Real(b.Plane(0, 2, 32, i) - 1); }

// The codebook of these two holds twice the values of f4e2m1, so their scales are halved.
float Mxfp4(Block b, int i) {
  return std::ldexp(1.0F, b.bytes[0] - 128) * b.Entry(b.Plane(1, 4, 16, i));
}

float Nvfp4(Block b, int i) {
  const int code = b.bytes[i / 16];
  const int exponent = code >> 3 & 15;
  const int mantissa = code == 127 ? 0 : (code & 7) + (exponent > 0 ? 8 : 0);
  return std::ldexp(Real(mantissa), std::max(exponent, 1) - 11) * b.Entry(b.Plane(4, 4, 8, i));
}

struct Decoder {
  std::string_view format;
  float (*element)(Block, int);
};

constexpr Decoder kDecoders[] = {
    {"gguf:q1_0", Q1},           {"gguf:q2_0", Q2},        {"gguf:q4_0", Q4},
    {"gguf:q4_1", Q4WithOffset}, {"gguf:q5_0", Q5},        {"gguf:q5_1", Q5WithOffset},
    {"gguf:q8_0", Q8},           {"gguf:q8_1", Q8WithSum}, {"gguf:q2_k", Q2K},
    {"gguf:q3_k", Q3K},          {"gguf:q4_k", Q4K},       {"gguf:q5_k", Q5K},
    {"gguf:q6_k", Q6K},          {"gguf:q8_k", Q8K},       {"gguf:iq1_s", Iq1S},
    {"gguf:iq1_m", Iq1M},        {"gguf:iq2_xxs", Iq2Xxs}, {"gguf:iq2_xs", Iq2Xs},
    {"gguf:iq2_s", Iq2S},        {"gguf:iq3_xxs", Iq3Xxs}, {"gguf:iq3_s", Iq3S},
    {"gguf:iq4_nl", Iq4Nl},      {"gguf:iq4_xs", Iq4Xs},   {"gguf:tq1_0", Tq1},
    {"gguf:tq2_0", Tq2},         {"gguf:mxfp4", Mxfp4},    {"gguf:nvfp4", Nvfp4},
};
static_assert(std::size(kDecoders) == std::size(support::kGgufFormats));

// Weights are large, so this writes each element straight to the output.
void DequantizePacked(const Call& call) {
  const std::string_view name = call.attributes().String("format");
  const support::GgufFormat& format = support::FindGgufFormat(name);
  const auto element = std::ranges::find(kDecoders, name, &Decoder::format)->element;
  const std::vector<int32_t> codebook = format.Codebook();
  const uint8_t* const bytes = call.input(0).data<uint8_t>();
  const Arg y = call.output();
  Pacer(call).ParallelFor(y.count() / format.elements, format.elements,
                          [&](int64_t index, uint32_t) {
                            const Block block{bytes + index * format.bytes, codebook.data()};
                            for (int i = 0; i < format.elements; ++i) {
                              const int64_t at = index * format.elements + i;
                              if (y.dtype() == TN_F32) {
                                y.data<float>()[at] = element(block, i);
                              } else {
                                StoreDouble(y.dtype(), y.data(), at, element(block, i));
                              }
                            }
                          });
}

constexpr Kernel kKernels[] = {{"DequantizePacked", kFloats, DequantizePacked}};

}  // namespace

Family GgufKernels() { return kKernels; }

}  // namespace tenon::reference
