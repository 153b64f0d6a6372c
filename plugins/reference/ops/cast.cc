// Conversions between dtypes.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"

namespace tenon::reference {
namespace {

// f8e8m0 holds only powers of two, from 2^-127 (code 0) to 2^127 (code 254), and NaN.
uint64_t EncodePowerOfTwo(double value, std::string_view round_mode, bool saturate) {
  constexpr int kNanCode = 255;
  if (std::isnan(value)) return kNanCode;
  const double magnitude = std::fabs(value);
  if (magnitude < 0x1p-127) return saturate ? 0 : kNanCode;
  if (magnitude > 0x1p127) return saturate ? kNanCode - 1 : kNanCode;
  const int exponent = std::ilogb(magnitude);
  const double mantissa = std::ldexp(magnitude, -exponent);
  const bool up = round_mode == "nearest" ? mantissa >= 1.5 : round_mode == "up" && mantissa > 1;
  return exponent + 127 + (up ? 1 : 0);
}

void WriteFloats(Arg to, const Floats& values, AttributeView attributes) {
  const DType dtype = to.dtype();
  if (!Contains(kTinyFloats, dtype)) return Write(to, values);
  const bool saturate = attributes.Int("saturate") != 0;
  const std::string_view round_mode = attributes.String("round_mode");
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreBits(dtype, to.data(), i,
              dtype == TN_F8E8M0 ? EncodePowerOfTwo(values[i], round_mode, saturate)
                                 : EncodeFloat(dtype, values[i], saturate));
  }
}

void CastNumbers(Arg from, Arg to, AttributeView attributes) {
  if (IsFloat(from)) return WriteFloats(to, ReadFloats(from), attributes);
  const Vector<Exact> whole = Read<Exact>(from);
  if (!IsFloat(to)) return Write(to, whole);
  Floats values(whole.size());
  for (size_t i = 0; i < whole.size(); ++i) values[i] = ToDouble(whole[i], to.dtype());
  WriteFloats(to, values, attributes);
}

// `*count` elements as a tensor of their own. `first` lies at the start of a byte.
tn_arg Piece(Arg of, int64_t first, const int64_t* count) {
  return {sizeof(tn_arg), TN_KIND_TENSOR,
          of.dtype(),     1,
          count,          of.data<char>() + ByteSize(of.dtype(), first)};
}

// The shortest text that reads back as the same number.
std::string Format(Arg from, int64_t index) {
  const DType dtype = from.dtype();
  if (dtype == TN_U64) return std::to_string(LoadBits(dtype, from.data(), index));
  if (!IsFloat(from)) return std::to_string(LoadInt(dtype, from.data(), index));
  const double value = LoadDouble(dtype, from.data(), index);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  std::array<char, 32> text{};
  char* const end = text.data() + text.size();
  return {text.data(), dtype == TN_F64
                           ? std::to_chars(text.data(), end, value).ptr
                           : std::to_chars(text.data(), end, static_cast<float>(value)).ptr};
}

template <typename T>
bool ParseAs(std::string_view text, Arg to, AttributeView attributes) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  const tn_arg number = Scalar(DTypeOf<T>(), &value);
  CastNumbers(Arg(&number), to, attributes);
  return true;
}

void Parse(std::string_view text, Arg to, int64_t index, AttributeView attributes) {
  std::string_view number = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  number = number.substr(0, number.find_last_not_of(" \t\r\n") + 1);
  if (number.starts_with('+') && !number.starts_with("+-")) number.remove_prefix(1);

  uint64_t element = 0;
  const tn_arg raw = Scalar(to.dtype(), &element);
  const Arg scalar(&raw);
  const bool whole = !IsFloat(to) && (ParseAs<int64_t>(number, scalar, attributes) ||
                                      ParseAs<uint64_t>(number, scalar, attributes));
  if (!whole && !ParseAs<double>(number, scalar, attributes)) {
    Invalid("the string \"" + std::string(text.substr(0, 64)) +
            "\" is not a number that f64 holds");
  }
  CopyElements(&element, 0, to, index);
}

void Cast(const Call& call) {
  const Arg from = call.input(0);
  const Arg to = call.output();
  const int64_t count = to.count();
  if (from.dtype() == to.dtype()) {
    CopyAll(from, to);
  } else if (to.dtype() == TN_STRING) {
    for (int64_t i = 0; i < count; ++i) to.data<tn_string>()[i] = call.MakeString(Format(from, i));
  } else if (from.dtype() == TN_STRING) {
    for (int64_t i = 0; i < count; ++i) {
      Parse(ToStringView(from.data<tn_string>()[i]), to, i, call.attributes());
    }
  } else {
    // In pieces, so that a large weight is never held in double precision.
    constexpr int64_t kPiece = 4096;
    for (int64_t first = 0; first < count; first += kPiece) {
      const int64_t length = std::min(kPiece, count - first);
      const tn_arg source = Piece(from, first, &length);
      const tn_arg target = Piece(to, first, &length);
      CastNumbers(Arg(&source), Arg(&target), call.attributes());
    }
  }
}

void BitCast(const Call& call) {
  const Arg to = call.output();
  CopyAll(call.input(0), to);
  if (to.dtype() == TN_BOOL) Write(to, ReadInts(to));  // A bool is 0 or 1.
}

constexpr DTypeSet kCastable = kAllDTypes & ~DTypes(TN_C64, TN_C128);

constexpr Kernel kKernels[] = {
    {"BitCast", kAllDTypes & ~DTypes(TN_STRING), BitCast},
    {"Cast", kCastable, Cast, 2},
    {"CastLike", kCastable, Cast},
};

}  // namespace

Family CastKernels() { return kKernels; }

}  // namespace tenon::reference
