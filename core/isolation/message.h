// Messages between an application and its worker, which are written straight into shared memory.
#ifndef TENON_CORE_ISOLATION_MESSAGE_H_
#define TENON_CORE_ISOLATION_MESSAGE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "core/system/file.h"

namespace tenon::core {

class OpRegistry;

// Holds one message at a time, in memory that another process can map. The memory never shrinks,
// so neither side can make the other's mapping fault. Throws std::bad_alloc if it cannot grow.
class Writer {
 public:
  void Clear();
  // Gives up the memory. The next message gets its own.
  void Abandon() { *this = {}; }

  // Takes whatever codec.h has a Write for.
  template <typename... Items>
  void operator()(const Items&... items) {
    (Write(*this, items), ...);
  }
  void Bytes(const void* data, uint64_t bytes);
  // Aligned for any kernel. Large data that the message holds already is not written again, so it
  // must stay where it is until the message is complete.
  void Blob(const void* data, uint64_t bytes);

  uint64_t size() const { return size_; }
  // The memory's file if it is new or has grown since the last call, and otherwise -1.
  int TakeNews() { return std::exchange(has_grown_, false) ? file_.get() : -1; }

 private:
  void Grow(uint64_t bytes);

  Descriptor file_;
  std::unique_ptr<const MappedFile> mapping_;
  uint64_t size_ = 0;
  bool has_grown_ = false;
  std::map<std::pair<const void*, uint64_t>, uint64_t> blobs_;  // Offsets.
};

// Maps the file of another process's Writer. Null if it cannot be done.
std::shared_ptr<const MappedFile> MapMessages(const Descriptor& file);

// A worker's memory may be damaged, so nothing in a message is taken on trust. Once something is
// wrong, all that follows reads as zeros and `ok` is false.
class Reader {
 public:
  Reader(std::shared_ptr<const MappedFile> mapping, uint64_t size);

  // Fills in whatever codec.h has a Read for, and gives `ok`.
  template <typename... Items>
  bool operator()(Items&... items) {
    (Read(*this, items), ...);
    return ok_;
  }
  std::string_view Bytes(uint64_t bytes);
  // No copy: it changes with the writer's next message, unless the writer abandoned the memory.
  std::shared_ptr<const void> Blob(uint64_t bytes);
  // The length of a list whose items take at least a byte each.
  uint64_t Count();

  bool ok() const { return ok_; }
  bool Require(bool condition) { return ok_ = ok_ && condition; }

  const OpRegistry* ops = nullptr;  // For nodes.
  int depth = 0;                    // Of the values that are being read, within each other.

 private:
  std::shared_ptr<const MappedFile> mapping_;
  std::string_view message_;
  uint64_t next_ = 0;
  bool ok_ = true;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_MESSAGE_H_
