#include "core/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// No bytes in the file stand for a sparse tensor's zeros, so their number needs its own limit.
constexpr uint64_t kMaxDensifiedBytes = uint64_t{4} << 30;

Status CheckShape(DimSpan dims) {
  TN_RETURN_IF_ERROR(CheckLimits(dims));
  return AllKnown(dims) ? Ok() : Invalid("it has a negative dimension");
}

Status CheckSize(DType dtype, DimSpan dims, uint64_t needed, uint64_t present,
                 std::string_view unit) {
  if (needed == present) return Ok();
  return Invalid(DTypeName(dtype), DimsToString(dims), " needs ", needed, " ", unit,
                 ", but the file holds ", present);
}

Status CheckBytes(DType dtype, DimSpan dims, uint64_t present) {
  if (dtype == TN_STRING) return Invalid("strings cannot be stored as raw or external bytes");
  return CheckSize(dtype, dims, ByteSize(dtype, ElementCount(dims)), present, "bytes");
}

// Each number holds the bits of one element, or one byte of packed elements of 4 or 2 bits.
template <typename Numbers>
StatusOr<Tensor> Narrow(DType dtype, DimSpan dims, const Numbers& numbers) {
  const bool holds_bytes = DTypeBits(dtype) <= 4;
  const DType unit = holds_bytes ? DType{TN_U8} : dtype;
  const int64_t count = ElementCount(dims);
  const uint64_t needed = holds_bytes ? ByteSize(dtype, count) : count;
  TN_RETURN_IF_ERROR(CheckSize(dtype, dims, needed, numbers.size(), "numbers"));
  TN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Create(dtype, dims));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const auto bits = static_cast<uint64_t>(numbers[i]);
    StoreBits(unit, tensor.mutable_data(), i,
              dtype == TN_BOOL ? std::min<uint64_t>(bits, 1) : bits);
  }
  return tensor;
}

// With no links in it. Empty if there is no such file.
std::string Resolved(const std::string& path) { return RealPath(path).value_or(""); }

bool IsInside(const std::string& real_path, const std::string& folder) {
  const std::string real_folder = Resolved(folder);
  return real_folder == "/" || (!real_folder.empty() && real_path.starts_with(real_folder + "/"));
}

// A Hugging Face cache has CACHE/REPOSITORY/snapshots/REVISION/..., whose files are links into a
// folder `blobs` of the repository or of the whole cache.
bool IsCachedBlob(const std::string& real_path, const std::string& folder) {
  const std::string real_folder = Resolved(folder);
  const size_t snapshots = real_folder.rfind("/snapshots/");
  if (snapshots == std::string::npos) return false;
  const std::string repository = real_folder.substr(0, snapshots);
  return real_path.starts_with(repository + "/blobs/") ||
         real_path.starts_with(FolderOf(repository) + "blobs/");
}

Status CheckLocation(const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Invalid("that is not a file name");
  }
  if (location.starts_with('/')) {
    return Invalid("the location is absolute, and must be relative to the model's folder");
  }
  if (Cat("/", location, "/").find("/../") != std::string::npos) {
    return Invalid("the location has \"..\", which may climb out of the model's folder");
  }
  return Ok();
}

// The place in the dense tensor of entry `entry`, or -1 if that is outside.
int64_t DensePosition(const Tensor& indices, int64_t entry, DimSpan dims) {
  const int64_t count = ElementCount(dims);
  const DimSpan bounds = indices.dims().size() == 1 ? DimSpan(&count, 1) : dims;
  int64_t position = 0;
  for (size_t axis = 0; axis < bounds.size(); ++axis) {
    const int64_t index = indices.IntAt(entry * std::ssize(bounds) + axis);
    if (index < 0 || index >= bounds[axis] || count == 0) return -1;
    position = position * bounds[axis] + index;
  }
  return position;
}

}  // namespace

StatusOr<FileContents> OpenModelFile(const std::string& path, const ImportOptions& options) {
  return options.map_files ? MapFileInPlace(path) : SnapshotFile(path);
}

Status CheckDType(int32_t dtype) {
  if (IsDType(dtype)) return Ok();
  if (dtype <= 0) return Invalid("it has no element type");
  return Unsupported("it has element type ", dtype, ", and Tenon knows ONNX's up to ", kLastDType);
}

StatusOr<Tensor> TensorReader::Read(const wire::Tensor& proto) {
  TN_RETURN_IF_ERROR(CheckDType(proto.dtype.value_or(0)));
  if (proto.segment) return Unsupported("it is stored in segments");
  const DimSpan dims = proto.dims;
  TN_RETURN_IF_ERROR(CheckShape(dims));
  TN_ASSIGN_OR_RETURN(Tensor tensor,
                      proto.is_external != 0 ? ReadExternal(proto, dims) : ReadInline(proto, dims));
  if (tensor.dtype() == TN_BOOL && HasLooseBools(tensor.data(), tensor.bytes()))
    return Tensor::Copy(TN_BOOL, dims, tensor.data());
  return tensor;
}

template <int kWidth>
StatusOr<Tensor> TensorReader::ReadElements(DType dtype, DimSpan dims,
                                            const wire::Elements<kWidth>& elements) const {
  // Below this, a copy costs less than the page of the file that a view would keep in memory.
  constexpr size_t kSmallestBorrowed = 1024;
  const std::string_view data = elements.bytes();
  TN_RETURN_IF_ERROR(CheckBytes(dtype, dims, data.size()));
  if (source_.file.data != nullptr && elements.borrowed.size() >= kSmallestBorrowed)
    return Tensor::Borrow(dtype, dims, {source_.file.data, data.data()}, source_.file.is_mapped);
  return Tensor::Copy(dtype, dims, data.data());
}

StatusOr<Tensor> TensorReader::ReadInline(const wire::Tensor& proto, DimSpan dims) const {
  const DType dtype = *proto.dtype;
  if (!proto.raw.bytes().empty()) return ReadElements(dtype, dims, proto.raw);
  switch (dtype) {
    case TN_F32:
    case TN_C64: return ReadElements(dtype, dims, proto.floats);
    case TN_F64:
    case TN_C128: return ReadElements(dtype, dims, proto.doubles);
    case TN_I64: return Narrow(dtype, dims, proto.int64s);
    case TN_U32:
    case TN_U64: return Narrow(dtype, dims, proto.uint64s);
    case TN_STRING: break;
    default: return Narrow(dtype, dims, proto.int32s);
  }
  TN_RETURN_IF_ERROR(CheckSize(dtype, dims, ElementCount(dims), proto.strings.size(), "strings"));
  std::vector<tn_string> strings;
  for (const std::string& text : proto.strings) strings.push_back({text.data(), text.size()});
  return Tensor::Copy(dtype, dims, strings.data());
}

StatusOr<Tensor> TensorReader::ReadExternal(const wire::Tensor& proto, DimSpan dims) {
  const DType dtype = *proto.dtype;
  std::string location;
  uint64_t offset = 0;
  uint64_t length = ByteSize(dtype, ElementCount(dims));
  for (const wire::Entry& entry : proto.external) {
    if (entry.key == "location") location = entry.value;
    if (entry.key != "offset" && entry.key != "length") continue;
    const std::optional<int64_t> number = ParseInt(entry.value);
    if (!number || *number < 0) {
      return Invalid("its external data has the ", entry.key, " ", Quoted(entry.value));
    }
    // To ONNX Runtime a length of 0 is one that is not stated.
    if (*number > 0) (entry.key == "offset" ? offset : length) = *number;
  }
  TN_RETURN_IF_ERROR(CheckBytes(dtype, dims, length));
  const auto given = source_.options.external_data.find(location);
  const StatusOr<FileContents> whole =
      given != source_.options.external_data.end() ? given->second : OpenExternal(location);
  if (!whole.ok()) return Within(whole.status(), "external data ", Quoted(location));
  if (offset > whole->bytes || length > whole->bytes - offset) {
    return Invalid("external data ", Quoted(location), " is truncated: it has ", whole->bytes,
                   " bytes, and the tensor needs ", length, " from offset ", offset);
  }
  if (length == 0) return Tensor::Create(dtype, dims);
  const char* data = static_cast<const char*>(whole->data.get()) + offset;
  return Tensor::Borrow(dtype, dims, {whole->data, data}, whole->is_mapped);
}

StatusOr<FileContents> TensorReader::OpenExternal(const std::string& location) {
  TN_RETURN_IF_ERROR(CheckLocation(location));
  const bool in_memory = source_.path.empty();
  if (in_memory && source_.options.external_dir.empty()) {
    return Invalid("there is no folder to find it in; set the option external_dir, or hand the ",
                   "data over with tn_options_add_external_data");
  }
  const std::string folder =
      in_memory ? source_.options.external_dir + "/" : FolderOf(source_.path);
  std::string path = Resolved(folder + location);
  if (const auto known = opened_.find(path); known != opened_.end()) return known->second;
  if (path.empty()) {
    path = folder + location;  // Opening it says why it cannot be resolved.
  } else if (!IsInside(path, folder) && !IsCachedBlob(path, folder) &&
             (in_memory || !IsInside(path, FolderOf(Resolved(source_.path))))) {
    return Invalid("it is a link to ", path, ", which is outside the model's folder");
  }
  TN_ASSIGN_OR_RETURN(const FileContents file, OpenModelFile(path, source_.options));
  if (file.view().starts_with("version https://git-lfs"))
    return Invalid("it is a Git LFS pointer; fetch the weights themselves with `git lfs pull`");
  return opened_[path] = file;
}

StatusOr<Tensor> TensorReader::Read(const wire::SparseTensor& proto) {
  const DimSpan dims = proto.dims;
  TN_RETURN_IF_ERROR(CheckShape(dims));
  TN_ASSIGN_OR_RETURN(const Tensor values, Read(*proto.values));
  const DType dtype = values.dtype();
  const int64_t entries = values.count();
  Tensor indices;
  if (entries > 0) {
    TN_ASSIGN_OR_RETURN(indices, Read(*proto.indices));
    if (!Contains(kSignedInts, indices.dtype()) ||
        (indices.dims() != Dims{entries} && indices.dims() != Dims{entries, std::ssize(dims)})) {
      return Invalid("its ", entries, " values have indices of type ", indices.type().ToString());
    }
  }
  densified_bytes_ += ByteSize(dtype, ElementCount(dims));
  if (densified_bytes_ > kMaxDensifiedBytes) {
    return Invalid("made dense, the sparse tensors pass the limit of ", kMaxDensifiedBytes >> 30,
                   " GiB");
  }
  for (int64_t entry = 0; entry < entries; ++entry) {
    if (DensePosition(indices, entry, dims) < 0)
      return Invalid("its index ", entry, " lies outside ", DimsToString(dims));
  }
  TN_ASSIGN_OR_RETURN(Tensor dense, Tensor::Create(dtype, dims));
  const uint64_t width = ByteSize(dtype, 1);
  for (int64_t entry = 0; entry < entries; ++entry) {
    const int64_t at = DensePosition(indices, entry, dims);
    if (DTypeBits(dtype) < 8) {
      StoreBits(dtype, dense.mutable_data(), at, LoadBits(dtype, values.data(), entry));
    } else {
      std::memcpy(static_cast<char*>(dense.mutable_data()) + at * width,
                  static_cast<const char*>(values.data()) + entry * width, width);
    }
  }
  // So far the text of strings belongs to `values`.
  if (dtype == TN_STRING) return Tensor::Copy(dtype, dims, dense.data());
  return dense;
}

}  // namespace tenon::core
