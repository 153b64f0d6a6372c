// A new, empty folder, which is removed with all that it holds.
#ifndef TENON_CONFORMANCE_RUNNING_TEMPORARY_FOLDER_H_
#define TENON_CONFORMANCE_RUNNING_TEMPORARY_FOLDER_H_

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "tenon-conform-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw Error(TN_INVALID, "cannot make the folder " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_TEMPORARY_FOLDER_H_
