// The module, its errors, and the passing of tensors to and from other libraries.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "module.h"
#include "tenon/type_spec.hpp"

namespace tenon::python {
namespace {

using Code = nb::dlpack::dtype_code;
constexpr size_t kMaxRank = 32;

struct DTypeRow {
  DType dtype;
  Code code;
  std::string_view formats;  // Its letters in the buffer protocol. None if NumPy lacks it.
};

constexpr std::array<DTypeRow, 20> kDTypes = {{
    {TN_F32, Code::Float, "f"},
    {TN_I64, Code::Int, "lq"},
    {TN_I32, Code::Int, "il"},
    {TN_F64, Code::Float, "d"},
    {TN_F16, Code::Float, "e"},
    {TN_BOOL, Code::Bool, "?"},
    {TN_U8, Code::UInt, "B"},
    {TN_I8, Code::Int, "b"},
    {TN_U16, Code::UInt, "H"},
    {TN_I16, Code::Int, "h"},
    {TN_U32, Code::UInt, "IL"},
    {TN_U64, Code::UInt, "LQ"},
    {TN_C64, Code::Complex, "Z"},
    {TN_C128, Code::Complex, "Z"},
    {TN_BF16, Code::Bfloat, ""},
    {TN_F8E4M3FN, Code::Float8_E4M3FN, ""},
    {TN_F8E4M3FNUZ, Code::Float8_E4M3FNUZ, ""},
    {TN_F8E5M2, Code::Float8_E5M2, ""},
    {TN_F8E5M2FNUZ, Code::Float8_E5M2FNUZ, ""},
    {TN_F8E8M0, Code::Float8_E8M0FNU, ""},
}};

template <typename Test>
const DTypeRow* FindRow(const Test& test) {
  for (const DTypeRow& row : kDTypes) {
    if (test(row)) return &row;
  }
  return nullptr;
}

nb::dlpack::dtype DLPackType(const DTypeRow& row) {
  return {static_cast<uint8_t>(row.code), static_cast<uint8_t>(DTypeBits(row.dtype)), 1};
}

// The last holder of a tensor may be any thread, even once the interpreter has gone.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (view.obj == nullptr || !nb::is_alive()) return;
    if (const nb::gil_scoped_acquire lock; lock.is_valid()) PyBuffer_Release(&view);
  }

  Py_buffer view{};
};

// Over memory that `owner` keeps valid.
template <typename Owner>
Tensor Borrow(DType dtype, std::span<const int64_t> dims, const void* data,
              std::unique_ptr<Owner> owner) {
  tn_tensor* raw = internal::Make<tn_tensor>(
      tn_tensor_wrap, dtype, static_cast<int32_t>(dims.size()), dims.data(),
      const_cast<void*>(data), [](void* user) { delete static_cast<Owner*>(user); }, owner.get());
  std::ignore = owner.release();
  return Tensor(raw);
}

// As tn_tensor_wrap asks, which for c64 is more than NumPy does.
bool IsAligned(const void* data, DType dtype) {
  return reinterpret_cast<uintptr_t>(data) % std::clamp(DTypeBits(dtype) / 8, 1, 8) == 0;
}

// The bytes of `object` as a tensor of this type, with no copy.
Value Reinterpret(nb::handle object, DType dtype, const Tensor::Dims& dims) {
  auto buffer = std::make_unique<Buffer>();
  if (PyObject_GetBuffer(object.ptr(), &buffer->view, PyBUF_C_CONTIGUOUS) != 0) {
    throw nb::python_error();
  }
  if (dtype == TN_STRING || ByteSize(dtype, ElementCount(dims)) != buffer->view.len) {
    throw Error(TN_INVALID, "the bytes are not those of a tensor of this type");
  }
  const void* data = buffer->view.buf;
  return Borrow(dtype, dims, data, std::move(buffer));
}

nb::bytes Checksum(nb::handle object) {
  Buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer.view, PyBUF_C_CONTIGUOUS) != 0)
    throw nb::python_error();
  const XXH128_hash_t hash = [&] {
    const Unlocked unlocked;
    return XXH3_128bits(buffer.view.buf, buffer.view.len);
  }();
  return nb::bytes(&hash, sizeof hash);
}

bool IsDense(const nb::ndarray<nb::ro>& array) {
  uint64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape(axis)) {
    if (array.shape(axis) != 1 && static_cast<uint64_t>(array.stride(axis)) != stride) return false;
  }
  return true;
}

// A dense copy, also of elements that lie apart or out of order.
Tensor Gathered(const nb::ndarray<nb::ro>& array, DType dtype, const Tensor::Dims& dims) {
  Tensor dense(dtype, dims);
  if (IsDense(array)) {
    std::memcpy(dense.data(), array.data(), dense.bytes());
    return dense;
  }
  const auto size = static_cast<int64_t>(array.itemsize());
  Tensor::Dims at(dims.size());
  int64_t offset = 0;
  for (int64_t i = 0; i < dense.count(); ++i) {
    std::memcpy(static_cast<char*>(dense.data()) + i * size,
                static_cast<const char*>(array.data()) + offset * size, size);
    for (size_t axis = dims.size(); axis-- > 0; at[axis] = 0) {
      offset += array.stride(axis);
      if (++at[axis] < dims[axis]) break;
      offset -= array.stride(axis) * dims[axis];
    }
  }
  return dense;
}

// How a DLManagedTensorVersioned starts. nanobind checks no version, and has only one of the flags.
struct VersionedHeader {
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kIsCopied = 2;

  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(VersionedHeader*);
  uint64_t flags;
};

// Null for a capsule from before version 1.
VersionedHeader* HeaderOf(nb::handle capsule) {
  constexpr const char* kName = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  return static_cast<VersionedHeader*>(PyCapsule_GetPointer(capsule.ptr(), kName));
}

[[noreturn]] void Refuse(const std::string& why) {
  const nb::object raised = CallInModule("tenon._errors", "DLPackError", why);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
  throw nb::python_error();
}

// A capsule that is refused here is left unused, and so calls its own deleter.
uint64_t FlagsOf(nb::handle capsule) {
  const VersionedHeader* header = HeaderOf(capsule);
  if (header == nullptr) return 0;
  if (header->major != nb::dlpack::major_version) {
    Refuse("the array comes in DLPack " + std::to_string(header->major) + ", and Tenon reads 1");
  }
  return header->flags;
}

DType DTypeOf(const nb::dlpack::dtype& type) {
  const DTypeRow* row = FindRow([&](const DTypeRow& r) { return DLPackType(r) == type; });
  if (row != nullptr) return row->dtype;
  Refuse("Tenon takes no elements of DLPack's type " + std::to_string(type.code) + " with " +
         std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) + " lanes");
}

// `copy` is true for always, false for never, and empty for only if it must be.
Value FromDLPack(nb::handle capsule, std::optional<bool> copy, bool to_write) {
  const uint64_t flags = FlagsOf(capsule);
  const bool is_copy = (flags & VersionedHeader::kIsCopied) != 0;
  if (copy == false && is_copy) Refuse("the array's library gave a copy of it");
  if (to_write && (flags & VersionedHeader::kReadOnly) != 0) Refuse("the array is read-only");
  auto array = std::make_unique<nb::ndarray<nb::ro>>();
  if (PyCapsule_CheckExact(capsule.ptr()) == 0 || !nb::try_cast(capsule, *array)) {
    Refuse("__dlpack__ gave no unused capsule of a tensor");
  }
  const DType dtype = DTypeOf(array->dtype());
  if (array->device_type() != nb::device::cpu::value &&
      array->device_type() != nb::device::cuda_host::value &&
      array->device_type() != nb::device::rocm_host::value) {
    Refuse(
        "the array is on a device of another library; move it to the CPU, or have that done "
        "with tenon.from_dlpack(array, copy=True)");
  }
  const Tensor::Dims dims(array->shape_ptr(), array->shape_ptr() + array->ndim());
  const void* data = array->data();
  if (array->size() == 0) return Tensor(dtype, dims);
  if (array->data_handle() == nullptr) Refuse("the array has elements but no data");
  const bool in_place = IsAligned(data, dtype) && IsDense(*array);
  if (!in_place && copy == false)
    Refuse("the array is not dense and aligned, so it must be copied");
  const Tensor tensor = !in_place || (copy == true && !is_copy)
                            ? Gathered(*array, dtype, dims)
                            : Borrow(dtype, dims, data, std::move(array));
  if (to_write) return tensor;
  const Tensor strict = WithStrictBools(tensor);
  if (copy == false && strict.data() != tensor.data()) {
    Refuse("the array has bools that are neither 0 nor 1, so it must be copied");
  }
  return strict;
}

// Null if DLPack has no such elements.
const DTypeRow* RowOf(const Tensor& tensor) {
  if (tensor.kind() != TN_KIND_TENSOR) return nullptr;
  return FindRow([&](const DTypeRow& row) { return row.dtype == tensor.dtype(); });
}

Tensor OnHost(const Value& value) {
  const Tensor& tensor = value.tensor();
  if (tensor.device().empty()) return tensor;
  const Unlocked unlocked;
  return tensor.ToHost();
}

// A view of `self`, which is in host memory. An empty one points at `nothing`.
template <typename... Traits>
nb::object Export(nb::handle self, const Tensor& tensor, const DTypeRow& row, void* nothing) {
  std::array<size_t, kMaxRank> shape;
  std::copy(tensor.dims_view().begin(), tensor.dims_view().end(), shape.begin());
  return nb::cast(nb::ndarray<Traits...>(tensor.count() > 0 ? tensor.data() : nothing,
                                         tensor.dims_view().size(), shape.data(), self, nullptr,
                                         DLPackType(row)),
                  nb::rv_policy::reference);
}

nb::object ToNumPy(nb::pointer_and_handle<Value> self) {
  if (self.p->is_tensor() && self.p->tensor().device().empty()) {
    const Tensor& tensor = self.p->tensor();
    if (const DTypeRow* row = RowOf(tensor); row != nullptr && !row->formats.empty()) {
      static uint64_t nothing = 0;  // NumPy takes a null pointer for a request to allocate.
      return Export<nb::numpy, nb::ro>(self.h, tensor, *row, &nothing);
    }
  }
  return CallInModule("tenon._arrays", "convert_to_numpy", self.h);
}

Tensor CopyOf(const Tensor& tensor) {
  const std::span<const int64_t> dims = tensor.dims_view();
  return Tensor(internal::Make<tn_tensor>(tn_tensor_create, tensor.dtype(),
                                          static_cast<int32_t>(dims.size()), dims.data(),
                                          tensor.data()));
}

nb::object ToDLPack(const Value& value, bool versioned, bool copy) {
  const DTypeRow* row = RowOf(value.tensor());
  if (row == nullptr) Refuse("a " + value.type() + " cannot be given by DLPack; use its numpy()");
  const Tensor host = copy ? CopyOf(OnHost(value)) : OnHost(value);
  const nb::object owner = nb::cast(Value(host));
  const nb::object view = Export<nb::array_api>(owner, host, *row, nullptr);
  nb::object capsule = view.attr("__dlpack__")(
      nb::arg("max_version") = nb::make_tuple(versioned ? nb::dlpack::major_version : 0, 0));
  if (VersionedHeader* header = HeaderOf(capsule)) {
    const bool is_copy = copy || !value.tensor().device().empty();
    header->flags =
        (is_copy ? VersionedHeader::kIsCopied : 0) | (copy ? 0 : VersionedHeader::kReadOnly);
  }
  return capsule;
}

nb::list Strings(const Value& value) {
  nb::list all;
  for (const tn_string& text : value.tensor().elements<tn_string>()) {
    all.append(ToBytes(ToStringView(text)));
  }
  return all;
}

Value FromStrings(const std::vector<nb::bytes>& texts, const Tensor::Dims& dims) {
  std::vector<tn_string> views;
  for (const nb::bytes& text : texts) views.push_back({text.c_str(), text.size()});
  return Tensor::From(dims, views);
}

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised =
        CallInModule("tenon._errors", "of_status", error.code(), ToBytes(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void BindTypes(nb::module_& module) {
  nb::class_<TypeSpec>(module, "Type")
      .def(nb::init<const std::string&>())
      .def("text", &TypeSpec::ToString)
      .def("kind", &TypeSpec::kind)
      .def("dtype", &TypeSpec::dtype)
      .def("rank", &TypeSpec::rank)
      .def("dim",
           [](const TypeSpec& self, size_t axis) {
             return axis < self.dims().size() ? self.dims()[axis] : int64_t{TN_UNKNOWN};
           })
      .def("dim_name", &TypeSpec::dim_name)
      .def("name", &TypeSpec::name)
      .def("fields",
           [](const TypeSpec& self) {
             nb::list all;
             for (const auto& [name, type] : self.fields()) all.append(nb::make_tuple(name, type));
             return all;
           })
      .def("is_compatible_with", &TypeSpec::IsCompatibleWith)
      .def_static("common", &TypeSpec::Common)
      .def_static("quote", &TypeSpec::Quote);
}

}  // namespace

Tensor WithStrictBools(const Tensor& tensor) {
  if (tensor.dtype() != TN_BOOL || tensor.kind() != TN_KIND_TENSOR || !tensor.device().empty()) {
    return tensor;
  }
  uint8_t bits = 0;
  for (const uint8_t byte : std::span(static_cast<const uint8_t*>(tensor.data()), tensor.bytes())) {
    bits |= byte;
  }
  return bits > 1 ? CopyOf(tensor) : tensor;  // tn_tensor_create makes each 0 or 1.
}

// The buffer protocol, which NumPy answers several times faster than DLPack.
Tensor ViewOfArray(nb::handle object) {
  static PyObject* array_type = nullptr;
  if (array_type == nullptr) {
    array_type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  }
  if (PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(array_type)) == 0) return {};
  auto buffer = std::make_unique<Buffer>();
  const Py_buffer& view = buffer->view;
  if (PyObject_GetBuffer(object.ptr(), &buffer->view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return {};
  }
  const DTypeRow* row = FindRow([&](const DTypeRow& r) {
    return DTypeBits(r.dtype) == 8 * view.itemsize &&
           r.formats.find(view.format[0]) != std::string_view::npos;
  });
  if (row == nullptr || !IsAligned(view.buf, row->dtype)) return {};
  std::array<int64_t, PyBUF_MAX_NDIM> dims;
  std::copy_n(view.shape, view.ndim, dims.begin());
  return Borrow(row->dtype, std::span(dims).first(view.ndim), view.buf, std::move(buffer));
}

void BindTensors(nb::module_& module) {
  BindTypes(module);
  nb::class_<Value>(module, "Tensor", nb::is_final(),
                    "A tensor, or a sequence or optional of them. It is traced if it stands for a "
                    "value of a graph. tenon.asarray, ops and runs make them.")
      .def_prop_ro("is_traced", &Value::is_traced, "Whether it has no data until its graph runs.")
      .def("numpy", &ToNumPy,
           "A read-only array, with no copy if the data is in host memory.\n\n"
           "For a sequence it is a list of them, and for an optional its item or None.")
      .def(
          "to_host", [](const Value& self) { return Value(OnHost(self)); },
          "The same value in host memory. Copies only from a device.")
      .def(
          "to_onnx", [](const Value& self) { return ToBytes(self.tensor().ToOnnx()); },
          "The bytes of ONNX's TensorProto, SequenceProto or OptionalProto.")
      .def("_type", &Value::type)
      .def("_kind",
           [](const Value& self) {
             return self.is_tensor() ? self.tensor().kind() : TypeSpec(self.type()).kind();
           })
      .def("_dtype",
           [](const Value& self) {
             return self.is_tensor() ? self.tensor().dtype() : TypeSpec(self.type()).dtype();
           })
      .def("_dims", [](const Value& self) { return self.tensor().dims(); })
      .def("_count", [](const Value& self) { return self.tensor().count(); })
      .def("_device", [](const Value& self) { return self.tensor().device(); })
      .def("_item", [](const Value& self, uint64_t i) { return Value(self.tensor().Item(i)); })
      .def("_strings", &Strings)
      .def("_bytes",
           [](const Value& self) -> Value {
             const Tensor host = OnHost(self);
             if (host.kind() != TN_KIND_TENSOR || host.dtype() == TN_STRING) {
               throw Error(TN_INVALID, host.type() + " is not plain bytes");
             }
             return Borrow(TN_U8, std::array{static_cast<int64_t>(host.bytes())}, host.data(),
                           std::make_unique<Tensor>(host));
           })
      .def("_dlpack", &ToDLPack);

  module.def("view_of_array", [](nb::handle array) -> std::optional<Value> {
    Tensor view = ViewOfArray(array);
    return view.raw() != nullptr ? std::optional<Value>(WithStrictBools(view)) : std::nullopt;
  });
  module.def("reinterpret", &Reinterpret);
  module.def("checksum", &Checksum);
  module.def("from_dlpack", &FromDLPack, nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("from_strings", &FromStrings);
  module.def("from_onnx", [](const nb::bytes& data, int32_t kind) {
    return Value(Tensor::FromOnnx(ViewOf(data), kind));
  });
  module.def("container", [](int32_t kind, DType dtype, const std::vector<Value>& values) {
    std::vector<Tensor> items;
    for (const Value& value : values) items.push_back(value.tensor());
    return Value(Tensor::Container(kind, dtype, items));
  });
}

}  // namespace tenon::python

NB_MODULE(_core, module) {
  // The caches of programs last as long as the process, and so does what they hold.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(tenon::python::Translate);
  module.attr("version") = tn_version();
  module.attr("abi_version") = tn_abi_version();
  tenon::python::BindTensors(module);
  tenon::python::BindPrograms(module);
  tenon::python::BindTracing(module);
}
