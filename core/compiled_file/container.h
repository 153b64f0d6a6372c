// The bytes of a compiled file: a header, an index and checksummed blobs. What the blobs mean is
// for compiled_file.h to say. docs/compiled-files.md gives the format.
#ifndef TENON_CORE_COMPILED_FILE_CONTAINER_H_
#define TENON_CORE_COMPILED_FILE_CONTAINER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/system/file_snapshot.h"

namespace tenon::core {

struct Blob {
  FileContents contents;
  // It is read into memory of its own, and so is not copied twice. Such blobs come last.
  bool is_resident = false;
  std::string checksum = {};  // Set by reading.
};

struct Container {
  std::string contents;  // A Contents of compiled_file.proto.
  std::vector<Blob> blobs;
};

inline constexpr size_t kMagicBytes = 8;
bool StartsLikeContainer(std::string_view bytes);

Status WriteContainer(const Container& container, const std::string& path);
// These check every byte. What happens to the file or the bytes afterwards has no effect, but with
// `in_place`, which is the option map_files.
StatusOr<Container> ReadContainer(const std::string& path, bool in_place);
StatusOr<Container> ParseContainer(std::string_view bytes);

}  // namespace tenon::core

#endif  // TENON_CORE_COMPILED_FILE_CONTAINER_H_
