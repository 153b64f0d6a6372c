// Messages between an application and its worker, which are written straight into shared memory.
//
// A message is some frames, which hold the data of its tensors, and a text of protobuf fields. In
// the memory lie the frames, each aligned for any kernel, then a list of their sizes, then the
// text.
#ifndef TENON_CORE_IPC_MESSAGE_H_
#define TENON_CORE_IPC_MESSAGE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/proto_fields.h"
#include "core/ipc/kind.h"
#include "core/system/file.h"

namespace tenon::core {

// Where the parts of a message lie.
struct Layout {
  uint64_t frame_bytes = 0;  // With their padding.
  uint64_t num_frames = 0;
  uint64_t text_bytes = 0;
};

// Holds one message at a time, in memory that another process can map. The memory never shrinks,
// so neither side can make the other's mapping fault. Throws std::bad_alloc if it cannot grow.
class Outbox {
 public:
  void Clear();
  // Gives up the memory. The next message gets its own.
  void Abandon() { *this = {}; }

  // These give the frame's number. Large data that the message holds already is not written again,
  // so it must stay where it is until the message is complete.
  uint64_t AddFrame(const void* data, uint64_t bytes);
  uint64_t AddBlankFrame(uint64_t bytes);
  // Valid until the message grows.
  std::span<char> frame(uint64_t index) const;
  // Completes the message.
  Layout AddText(std::string_view text);

  // The memory's file if it is new or has grown since the last call, and otherwise -1.
  int TakeNews() { return std::exchange(has_grown_, false) ? file_.get() : -1; }

 private:
  char* At(uint64_t offset) const { return const_cast<char*>(mapping_->bytes().data()) + offset; }
  // Gives the offset.
  uint64_t Append(uint64_t bytes);
  void Grow(uint64_t bytes);

  Descriptor file_;
  std::unique_ptr<const MappedFile> mapping_;
  uint64_t size_ = 0;
  bool has_grown_ = false;
  std::vector<uint64_t> offsets_;  // By frame, as is `sizes_`.
  std::vector<uint64_t> sizes_;
  std::map<std::pair<const void*, uint64_t>, uint64_t> known_;  // Frames, by their source.
};

// Maps the file of another process's Outbox. Null if it cannot be done.
std::shared_ptr<const MappedFile> MapMessages(const Descriptor& file);

// It changes with the sender's next message, unless its kind IsKept.
struct Message {
  // A worker's memory may be damaged, so the layout is checked. If it is wrong, so is `source`.
  static Message Open(Kind kind, std::shared_ptr<const MappedFile> mapping, const Layout& layout);

  Reader Read() { return {text, source}; }

  Kind kind = Kind::kFailure;
  std::string_view text;
  Reader::Source source;
};

}  // namespace tenon::core

#endif  // TENON_CORE_IPC_MESSAGE_H_
