// Reads the ZIP archives that .npz files are, with libzip. The command takes a model's inputs from
// them: see inputs.h.
#ifndef TENON_CLI_ZIP_H_
#define TENON_CLI_ZIP_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace tenon::cli {

bool IsZip(std::string_view bytes);

// Throws TN_INVALID for a damaged archive.
class ZipArchive {
 public:
  // The bytes must outlive the archive.
  explicit ZipArchive(std::string_view bytes);

  const std::vector<std::string>& Names() const { return names_; }
  // One of Names(), with its checksum verified. Memory grows with the data that is really there,
  // not with the size that the archive claims.
  std::string Read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<std::string> names_;  // In the order of libzip's indices.
};

}  // namespace tenon::cli

#endif  // TENON_CLI_ZIP_H_
