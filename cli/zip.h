// Reads the ZIP archives that .npz files are: stored or deflated, with or without ZIP64.
#ifndef TENON_CLI_ZIP_H_
#define TENON_CLI_ZIP_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

bool IsZip(std::string_view bytes);

// Throws TN_INVALID for a damaged archive.
class ZipArchive {
 public:
  // The bytes must outlive the archive.
  explicit ZipArchive(std::string_view bytes);

  std::vector<std::string> Names() const;
  // One of Names(), with its checksum verified. Memory grows with the data that is really there,
  // not with the size that the archive claims.
  std::string Read(const std::string& name) const;

 private:
  struct Member {
    std::string name;
    uint64_t flags, method, checksum, size, stored_size, offset;
  };

  std::string_view bytes_;
  std::vector<Member> members_;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_ZIP_H_
