// The contents of a model's files, in a form that nobody can change.
//
// A program needs its weights for as long as it lives: new shapes may have them packed again, or
// sent to another device. Mapping the user's file would expose it to whoever writes to that, and
// reading it into the heap would double the memory of a model whose weights are all packed. So a
// large file is copied to a temporary file that has no name, and that is mapped. Its pages take
// memory only while they are in use, and the system removes it when the process ends.
#ifndef TENON_CORE_SYSTEM_FILE_SNAPSHOT_H_
#define TENON_CORE_SYSTEM_FILE_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/status.h"

namespace tenon::core {

struct FileContents {
  std::string_view view() const { return {static_cast<const char*>(data.get()), bytes}; }

  std::shared_ptr<const void> data;
  uint64_t bytes = 0;
  bool is_mapped = false;  // EvictMappedPages may be used on it.
};

// The copy goes to TMPDIR or /var/tmp. It is in memory if the file is small, or if that folder
// cannot take it. Fails if the file is written to meanwhile. It ends after `most_bytes`.
StatusOr<FileContents> SnapshotFile(const std::string& path, uint64_t most_bytes = UINT64_MAX);

// No copy: the contents follow the file, and reading them is fatal once it has been cut short.
StatusOr<FileContents> MapFileInPlace(const std::string& path);

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_FILE_SNAPSHOT_H_
