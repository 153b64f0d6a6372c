#include "cli/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>

#include "cli/text.h"

namespace tenon::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct NumpyType {
  DType dtype;
  std::string_view code;
  std::string_view name;
};
constexpr std::array<NumpyType, 14> kNumpyTypes = {{
    {TN_F16, "f2", "float16"},
    {TN_F32, "f4", "float32"},
    {TN_F64, "f8", "float64"},
    {TN_I8, "i1", "int8"},
    {TN_I16, "i2", "int16"},
    {TN_I32, "i4", "int32"},
    {TN_I64, "i8", "int64"},
    {TN_U8, "u1", "uint8"},
    {TN_U16, "u2", "uint16"},
    {TN_U32, "u4", "uint32"},
    {TN_U64, "u8", "uint64"},
    {TN_BOOL, "b1", "bool"},
    {TN_C64, "c8", "complex64"},
    {TN_C128, "c16", "complex128"},
}};

NumpyType TypeOf(DType dtype) {
  for (const NumpyType& type : kNumpyTypes) {
    if (type.dtype == dtype) return type;
  }
  return {};
}

[[noreturn]] void Refuse(const std::string& why) { throw Error(TN_INVALID, why); }

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  Tensor::Dims dims;
};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    Header header;
    bool has_shape = false;
    Expect("{");
    while (!Take("}")) {
      const std::string_view key = String();
      Expect(":");
      if (key == "descr") {
        if (Take("[")) Refuse("it holds a structured array; save each field by itself");
        header.descr = String();
      } else if (key == "fortran_order") {
        header.fortran_order = Take("True");
        if (!header.fortran_order) Expect("False");
      } else if (key == "shape") {
        header.dims = Shape();
        has_shape = true;
      } else {
        Malformed();
      }
      Take(",");
    }
    if (header.descr.empty() || !has_shape) Malformed();
    return header;
  }

 private:
  [[noreturn]] static void Malformed() { Refuse("its .npy header is malformed"); }

  bool Take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) Malformed();
  }

  std::string_view String() {
    const bool single = Take("'");
    if (!single) Expect("\"");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) Malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Tensor::Dims Shape() {
    Tensor::Dims dims;
    Expect("(");
    while (!Take(")")) {
      int64_t dim = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim).ptr;
      if (dim < 0) Malformed();
      dims.push_back(dim);
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2 wrote long integers so.
      Take(",");
    }
    return dims;
  }

  std::string_view rest_;
};

// How one element is stored.
struct Element {
  DType dtype = 0;
  size_t bytes = 0;
  size_t word_bytes = 0;  // The unit that has a byte order.
  bool big_endian = false;
};

Element ParseDescr(std::string_view descr) {
  const bool big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const NumpyType& type : kNumpyTypes) {
    if (type.code != code) continue;
    const size_t bytes = ByteSize(type.dtype, 1);
    return {type.dtype, bytes, code[0] == 'c' ? bytes / 2 : bytes, big_endian};
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    uint32_t length = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), length);
    const size_t word_bytes = code[0] == 'U' ? 4 : 1;
    if (length > 0) return {TN_STRING, length * word_bytes, word_bytes, big_endian};
  }
  if (code.starts_with('O')) {
    Refuse(
        "it holds pickled Python objects\nSave an array of numbers, or of text: array.astype(str)");
  }
  Refuse("NumPy's type " + Quote(descr) + " is not a tensor type" +
         (code.starts_with('V') ? "\nGive bfloat16 and smaller types as an ONNX .pb file." : ""));
}

void CheckSize(const Tensor::Dims& dims, size_t element_bytes, size_t present) {
  uint64_t needed = std::ranges::count(dims, 0) > 0 ? 0 : element_bytes;
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(needed, dim, &needed)) Refuse("its shape is impossibly large");
  }
  if (needed == present) return;
  Refuse(std::string(needed > present ? "it is truncated" : "it has data past its array") +
         ": its shape needs " + std::to_string(needed) + " bytes, and there are " +
         std::to_string(present));
}

// Copies the elements to `out` in row-major order and the host's byte order.
void Unpack(const Header& header, const Element& element, std::string_view data, char* out) {
  if (data.empty()) return;
  if (header.fortran_order) {
    const Tensor::Dims& dims = header.dims;
    std::vector<size_t> strides(dims.size(), element.bytes);
    for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
    std::vector<int64_t> index(dims.size());
    for (size_t from = 0, to = 0; from < data.size(); from += element.bytes) {
      std::memcpy(out + to, data.data() + from, element.bytes);
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        to += strides[axis];
        if (++index[axis] < dims[axis]) break;
        to -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  } else {
    std::memcpy(out, data.data(), data.size());
  }
  char* const end = out + data.size();
  if (element.big_endian) {
    for (char* word = out; word < end; word += element.word_bytes) {
      std::reverse(word, word + element.word_bytes);
    }
  }
  if (element.dtype == TN_BOOL) std::replace_if(out, end, std::identity(), 1);
}

std::string Utf32ToUtf8(std::string_view words) {
  std::string text;
  for (size_t at = 0; at < words.size(); at += 4) {
    uint32_t code = 0;
    std::memcpy(&code, words.data() + at, 4);
    if (code > 0x10ffff) Refuse("its text is not Unicode");
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
    text.append(reinterpret_cast<const char*>(bytes.data()), length);
  }
  return text;
}

Tensor ParseStrings(const Header& header, const Element& element, std::string_view data) {
  std::string padded(data.size(), '\0');
  Unpack(header, element, data, padded.data());
  std::vector<std::string> texts(data.size() / element.bytes);
  std::vector<tn_string> views;
  for (std::string& text : texts) {
    text = padded.substr(views.size() * element.bytes, element.bytes);
    if (element.word_bytes == 4) text = Utf32ToUtf8(text);
    text.erase(text.find_last_not_of('\0') + 1);
    views.push_back({text.data(), text.size()});
  }
  return {TN_STRING, header.dims, views.data()};
}

}  // namespace

std::string_view NumpyName(DType dtype) { return TypeOf(dtype).name; }

bool IsNpy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor ParseNpy(std::string_view bytes) {
  if (!IsNpy(bytes)) Refuse("it does not hold a .npy array");
  const auto take = [&bytes](size_t count) {
    if (count > bytes.size()) Refuse("it is truncated within its .npy header");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const int version = static_cast<unsigned char>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) {
    Refuse("it has .npy version " + std::to_string(version) + ", and only 1 to 3 are known");
  }
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const Header header = HeaderParser(take(length)).Parse();
  const Element element = ParseDescr(header.descr);
  CheckSize(header.dims, element.bytes, bytes.size());
  if (element.dtype == TN_STRING) return ParseStrings(header, element, bytes);
  Tensor tensor(element.dtype, header.dims);
  Unpack(header, element, bytes, static_cast<char*>(tensor.data()));
  return tensor;
}

std::string ToNpy(const Tensor& tensor) {
  std::string header = "{'descr': '";
  header += DTypeBits(tensor.dtype()) == 8 ? '|' : '<';
  header += std::string(TypeOf(tensor.dtype()).code) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t dim : tensor.dims()) header += std::to_string(dim) + ", ";
  header += "), }";
  // The data starts at a multiple of 64 bytes, after the magic, version, length and a newline.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  bytes += header;
  if (tensor.bytes() > 0) bytes.append(static_cast<const char*>(tensor.data()), tensor.bytes());
  return bytes;
}

}  // namespace tenon::cli
