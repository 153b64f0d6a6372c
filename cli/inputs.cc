#include "cli/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "cli/console.h"
#include "cli/npy.h"
#include "cli/text.h"
#include "cli/zip.h"
#include "support/file.h"
#include "tenon/elements.hpp"

namespace tenon::cli {
namespace {

// What people pass in place of an array.
struct WrongFormat {
  std::string_view magic;
  std::string_view name;
};
constexpr std::array<WrongFormat, 4> kWrongFormats = {{
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x1f\x8b", "compressed with gzip"},
    {"version https://git-lfs", "a Git LFS pointer, whose file was never fetched"},
}};

[[noreturn]] void RefuseFormat(std::string_view bytes) {
  std::string what = bytes.empty() ? "empty" : "not a .npy, .npz or .pb file";
  for (const WrongFormat& format : kWrongFormats) {
    if (bytes.starts_with(format.magic)) what = format.name;
  }
  throw Error(TN_INVALID, "it is " + what + "\nSave the input with numpy.save(path, array).");
}

bool Fits(const InputSpec& input, const Tensor::Dims& dims) {
  const auto fits = [](int64_t wanted, int64_t dim) { return wanted < 0 || wanted == dim; };
  return !input.ranked || std::ranges::equal(input.dims, dims, fits);
}

std::string ShapeAdvice(const InputSpec& input, const Tensor::Dims& dims) {
  Tensor::Dims batched = dims;
  batched.insert(batched.begin(), 1);
  if (Fits(input, batched)) return "\nAdd the batch dimension: array[None]";
  if (dims.size() == 4 && Fits(input, {dims[0], dims[3], dims[1], dims[2]})) {
    return "\nIt looks like NHWC where NCHW is needed. Put the channels first: array.transpose(0, "
           "3, 1, 2)";
  }
  if (dims.size() == 4 && Fits(input, {dims[0], dims[2], dims[3], dims[1]})) {
    return "\nIt looks like NCHW where NHWC is needed. Put the channels last: array.transpose(0, "
           "2, 3, 1)";
  }
  if (input.overridden) return "\nThat shape comes from --shape.";
  if (dims.size() != input.dims.size()) return "";
  return "\nTo override the model's shape: --shape " + input.name + "=" + DimsText(dims, "x");
}

// Empty if the tensor is right for the input.
std::string Mismatch(const InputSpec& input, const Tensor& tensor) {
  if (input.kind != TN_KIND_TENSOR) return "";
  std::string advice;
  if (tensor.dtype() != input.dtype) {
    const std::string_view name = NumpyName(input.dtype);
    const std::string_view given = NumpyName(tensor.dtype());
    advice = name.empty()
                 ? "\nGive this type as an ONNX .pb file."
                 : "\nConvert it from " +
                       std::string(given.empty() ? DTypeName(tensor.dtype()) : given) + " to " +
                       std::string(name) + ": array.astype(\"" + std::string(name) + "\")";
  } else if (Fits(input, tensor.dims())) {
    return "";
  }
  if (!Fits(input, tensor.dims())) advice += ShapeAdvice(input, tensor.dims());
  return "it holds " + TypeText(tensor) + ", but input " + Quote(input.name) + " is " + input.type +
         advice;
}

// Gathers the tensors of --input. Those that have no file stay null.
class InputReader {
 public:
  InputReader(const Model& model, const std::vector<std::string>& flags)
      : specs_(model.inputs()), num_ordinary_(static_cast<int>(specs_.size())) {
    // A compiled file may have been made for a shape that its model does not declare.
    for (InputSpec& spec : specs_) {
      for (const Tensor::Dims& dims : model.StatedShapes(spec.name)) {
        for (size_t axis = 0; !spec.overridden && axis < std::min(dims.size(), spec.dims.size());
             ++axis)
          if (dims[axis] != spec.dims[axis]) spec.dims[axis] = TN_UNKNOWN;
      }
    }
    specs_.insert(specs_.end(), model.defaults().begin(), model.defaults().end());
    tensors_.resize(specs_.size());
    // Named files first, so that the others take the inputs that are left.
    std::vector<std::string> unnamed;
    for (const std::string& flag : flags) {
      const auto [index, path] = model.SplitAtInput(flag);
      if (index >= 0) {
        if (path.empty()) throw Error(TN_INVALID, "--input " + flag + " names no file");
        Read(path, index);
      } else if (flag.find('=') != std::string::npos && access(flag.c_str(), F_OK) != 0) {
        model.RefuseInputName(flag.substr(0, flag.find('=')));
      } else {
        unnamed.push_back(flag);
      }
    }
    for (const std::string& path : unnamed) Read(path, -1);
  }

  // One for each of the model's inputs, which from now on include the defaults that were given.
  std::vector<Tensor> TensorsFor(Model& model) const {
    std::vector<Tensor> tensors(tensors_.begin(), tensors_.begin() + num_ordinary_);
    std::set<std::string> replaced;
    for (size_t i = num_ordinary_; i < specs_.size(); ++i) {
      if (tensors_[i].raw() == nullptr) continue;
      replaced.insert(specs_[i].name);
      tensors.push_back(tensors_[i]);
    }
    model.ReplaceDefaults(replaced);
    model.Admit(tensors);
    return tensors;
  }

 private:
  void Read(const std::string& path, int index) {
    const std::string bytes = support::ReadFile(path);
    try {
      if (IsZip(bytes)) return ReadArchive(path, ZipArchive(bytes), index);
      if (!IsNpy(bytes) && !path.ends_with(".pb")) RefuseFormat(bytes);
      if (index < 0) index = FirstUnset();
      Set(index, IsNpy(bytes) ? ParseNpy(bytes) : Tensor::FromOnnx(bytes, specs_[index].kind));
    } catch (const Error& error) {
      throw Error(error.code(), path + ": " + error.what());
    }
  }

  void ReadArchive(const std::string& path, const ZipArchive& archive, int index) {
    const std::vector<std::string>& members = archive.Names();
    if (std::ranges::any_of(members,
                            [](const std::string& name) { return name.ends_with("/data.pkl"); })) {
      throw Error(TN_INVALID,
                  "it is a PyTorch file\nSave the input with numpy.save(path, tensor.numpy()).");
    }
    const auto has = [&](const std::string& name) {
      return std::ranges::count(members, name + ".npy") > 0;
    };
    std::vector<std::string> unused = members;
    for (int i = 0; i < std::ssize(specs_); ++i) {
      if (index >= 0 ? i != index : tensors_[i].raw() != nullptr) continue;
      // numpy.savez numbers the arrays that it is given no names for.
      const bool by_name = has(specs_[i].name) || i >= num_ordinary_;
      const std::string name = by_name ? specs_[i].name : "arr_" + std::to_string(i);
      if (!has(name)) continue;
      Set(i, ParseNpy(archive.Read(name + ".npy")));
      std::erase(unused, name + ".npy");
    }
    if (unused.size() < members.size()) {
      // A misspelt name gives no other sign, if the input has a default.
      if (index < 0 && !unused.empty() && std::ssize(specs_) > num_ordinary_)
        PrintNote(path + " has arrays that are not used: " + Printable(Join(unused, ", ")));
      return;
    }
    if (members.size() == 1 && (index >= 0 || num_ordinary_ == 1)) {
      return Set(index >= 0 ? index : FirstUnset(), ParseNpy(archive.Read(members[0])));
    }
    const std::string& wanted = specs_[index >= 0 ? index : FirstUnset()].name;
    throw Error(TN_INVALID, "it has no array named " + Quote(wanted) + "; it holds " +
                                (members.empty() ? "nothing" : Join(members, ", ")));
  }

  int FirstUnset() const {
    for (int i = 0; i < num_ordinary_; ++i) {
      if (tensors_[i].raw() == nullptr) return i;
    }
    throw Error(TN_INVALID, "one file too many: the model takes " + Count(num_ordinary_, "input"));
  }

  void Set(int index, Tensor tensor) {
    const InputSpec& input = specs_[index];
    if (tensors_[index].raw() != nullptr) {
      throw Error(TN_INVALID, "input " + Quote(input.name) + " is given twice");
    }
    if (const std::string why = Mismatch(input, tensor); !why.empty()) throw Error(TN_INVALID, why);
    if (input.kind == TN_KIND_OPTIONAL && tensor.kind() == TN_KIND_TENSOR) {
      tensor = Tensor::Container(TN_KIND_OPTIONAL, tensor.dtype(), {tensor});
    }
    tensors_[index] = tensor;
  }

  std::vector<InputSpec> specs_;  // The ordinary inputs, and then those that have a default.
  int num_ordinary_;
  std::vector<Tensor> tensors_;
};

// The sizes that files and --shape give to the names of free dimensions.
std::map<std::string, int64_t> NamedSizes(const Model& model, const std::vector<Tensor>& tensors) {
  std::map<std::string, int64_t> sizes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const InputSpec& input = model.inputs()[i];
    const Tensor::Dims dims = tensors[i].raw() != nullptr ? tensors[i].dims() : input.dims;
    if (dims.size() != input.dim_names.size()) continue;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const std::string& name = input.dim_names[axis];
      if (dims[axis] >= 0 && !name.empty()) sizes.emplace(name, dims[axis]);
    }
  }
  return sizes;
}

// The engine's sequence is fixed by the standard; that of its distributions is not.
Tensor SeededTensor(DType dtype, const Tensor::Dims& dims, std::mt19937_64& random) {
  Tensor tensor(dtype, dims);
  const bool complex = dtype == TN_C64 || dtype == TN_C128;
  if (complex) dtype = dtype == TN_C64 ? TN_F32 : TN_F64;
  for (int64_t i = 0; i < tensor.count() * (complex ? 2 : 1); ++i) {
    const uint64_t bits = random() >> 40;
    const double value = Contains(kFloats | kTinyFloats, dtype)
                             ? static_cast<double>(bits) * 0x1p-23 - 1
                             : static_cast<double>(bits & 1);
    StoreDouble(dtype, tensor.data(), i, value);
  }
  return tensor;
}

}  // namespace

void InputFlags::AddTo(std::vector<Flag>& flags) {
  flags.insert(flags.end(),
               {{"--input", "NAME=FILE", &files, "Read an input from a .npy, .npz or .pb file"},
                {"--seed", "N", &seed, "Seeds made-up inputs and random ops (default: 0)"}});
}

std::vector<Tensor> ReadGivenInputs(Model& model, const InputFlags& flags) {
  return InputReader(model, flags.files).TensorsFor(model);
}

std::vector<Tensor> ReadInputs(Model& model, const InputFlags& flags) {
  std::vector<Tensor> tensors = ReadGivenInputs(model, flags);
  std::vector<std::string> missing;
  Table table("  ");
  for (size_t i = 0; i < tensors.size(); ++i) {
    const InputSpec& input = model.inputs()[i];
    if (tensors[i].raw() != nullptr) continue;
    missing.push_back("--input " + input.name + "=FILE");
    table.Add({input.name, input.type});
  }
  if (missing.empty()) return tensors;
  throw Error(TN_INVALID, Count(std::ssize(missing), "input") +
                              (missing.size() == 1 ? " is" : " are") + " missing\n" + table.Text() +
                              "Give a .npy, .npz or .pb file for each: " + missing[0]);
}

std::vector<Tensor> ReadOrSeedInputs(Model& model, const InputFlags& flags) {
  std::vector<Tensor> tensors = ReadGivenInputs(model, flags);
  std::map<std::string, int64_t> sizes = NamedSizes(model, tensors);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const InputSpec& input = model.inputs()[i];
    if (tensors[i].raw() != nullptr) continue;
    const std::string subject = "input " + Quote(input.name) + " is " + input.type;
    if (input.kind != TN_KIND_TENSOR || input.dtype == TN_STRING) {
      throw Error(TN_INVALID, subject + ", which cannot be made up\nGive it a file: --input " +
                                  input.name + "=FILE");
    }
    const std::string advice = "--shape " + input.name + "=";
    const std::vector<Tensor::Dims> stated = model.StatedShapes(input.name);
    if (!input.ranked && stated.empty()) {
      throw Error(TN_INVALID, subject + ", of any rank\nGive it a shape: " + advice + "1x3x8x8");
    }
    Tensor::Dims dims = stated.empty() || input.overridden ? input.dims : stated[0];
    bool guessed = false;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] >= 0) continue;
      // A name is noted only the first time that it is guessed.
      const std::string name = input.overridden ? "" : input.dim_names[axis];
      const auto [size, is_new] = sizes.emplace(name, 1);
      guessed |= is_new || name.empty();
      dims[axis] = size->second;
    }
    if (guessed) PrintNote(subject + "; assuming " + advice + DimsText(dims, "x"));
    // A stream for each input, so that giving one a file leaves the others as they were.
    std::mt19937_64 random(static_cast<uint64_t>(flags.seed) * 1'000'003 + i);
    tensors[i] = SeededTensor(input.dtype, dims, random);
  }
  return tensors;
}

}  // namespace tenon::cli
