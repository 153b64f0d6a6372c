#include "core/onnx/weights_file.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Whether this is a regular file, and no link, with these contents.
bool Holds(const fs::path& path, std::span<const std::string_view> parts) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored))) return false;
  std::ifstream file(path, std::ios::binary);
  std::string block;
  for (std::string_view rest : parts) {
    for (; !rest.empty(); rest.remove_prefix(block.size())) {
      block.resize(std::min<size_t>(rest.size(), 1 << 20));
      if (!file.read(block.data(), std::ssize(block)) || !rest.starts_with(block)) return false;
    }
  }
  return file.peek() == EOF;
}

}  // namespace

Status SaveWithWeightsFile(
    const std::string& path, std::span<const std::string_view> weights,
    const std::function<StatusOr<std::string>(const std::string& location)>& serialize) {
  // If `path` is a link into another folder, readers look for the weights beside whichever name
  // they opened. The weights go beside the model's file, and a link to them beside `path`.
  const fs::path model = support::FollowLinks(path);
  const fs::path folder = model.parent_path() / ".";
  const fs::path link_folder = fs::path(path).parent_path() / ".";
  const bool needs_link = !IsSameFile(folder, link_folder);
  std::string location;
  for (int number = 1;; ++number) {
    location = Cat(model.filename().string(), number > 1 ? Cat(".", number) : "", ".data");
    const fs::path link = link_folder / location;
    if (needs_link && Exists(link) && !IsSameFile(link, folder / location)) continue;
    if (!Exists(folder / location) || Holds(folder / location, weights)) break;
  }
  TN_ASSIGN_OR_RETURN(const std::string bytes, serialize(location));

  std::vector<fs::path> made;
  const absl::Cleanup undo = [&] {
    for (const fs::path& file : made) unlink(file.c_str());
  };
  const fs::path data = model.parent_path() / location;
  if (!Exists(data)) {
    TN_RETURN_IF_ERROR(
        WriteFile(data, weights, {.mode = support::WriteMode::kCreate, .like = path}));
    made.push_back(data);
  }
  if (const fs::path link = link_folder / location; needs_link && !Exists(link)) {
    std::error_code error;
    const fs::path target = fs::relative(data, link_folder, error);
    if (!error) fs::create_symlink(target, link, error);
    if (error) return FileError("write", link, error.value());
    made.push_back(link);
  }
  const std::string_view parts[] = {bytes};
  TN_RETURN_IF_ERROR(WriteFile(path, parts));
  made.clear();
  return Ok();
}

}  // namespace tenon::core
