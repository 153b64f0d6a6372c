// A compiled file loads or is refused. The input is tried as a whole file, and as the index's
// contents in a file whose checksums are right, which a mutation would hardly find.
#include "core/compiled_file/compiled_file.h"

#include <array>

#include "core/base/digest.h"
#include "core/ops/build.h"
#include "tests/fuzz/target.h"

namespace tenon::fuzz {
namespace {

const core::OpRegistry& Ops() {
  static const core::OpRegistry kOps;
  return kOps;
}

void Open(const core::Container& container) {
  const core::StatusOr<core::LoadedFile> file = core::OpenCompiledFile(container, Ops());
  if (!file.ok()) return;
  Require(file->compiled->Describe().ends_with('}'), "a file has no description");
  Require(file->compiled->SettingsWith({{"shape:x", "2"}}).contains("devices"),
          "it has no devices");
}

core::Blob ModelBlob() {
  const core::Graph graph = core::ParseGraph("(f32[n] x) => (y) { y = Relu(x) }", Ops()).value();
  const auto model = std::make_shared<std::string>(core::SerializeModel(graph, Ops()).value());
  return {{{model, model->data()}, model->size()}};
}

}  // namespace

void TryInput(std::string_view bytes) {
  if (const core::StatusOr<core::Container> whole = core::ParseContainer(bytes); whole.ok())
    Open(*whole);
  static const core::Blob kModel = ModelBlob();
  Open({std::string(bytes), {kModel, {kModel.contents, true}}});
  // The input as the index itself.
  const uint64_t padded = (bytes.size() + 63) / 64 * 64;
  const std::array<uint64_t, 3> sizes = {1, 64 + padded + 128, bytes.size()};
  std::string file = "\x89TENON\r\n" +
                     std::string(reinterpret_cast<const char*>(&sizes), sizeof sizes) +
                     core::Checksum(bytes) + std::string(bytes);
  file.resize(sizes[1]);
  if (const core::StatusOr<core::Container> built = core::ParseContainer(file); built.ok())
    Open(*built);
}

}  // namespace tenon::fuzz
