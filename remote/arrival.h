// A message that is arriving over the link, on its way into the shared memory of a channel.
#ifndef TENON_REMOTE_ARRIVAL_H_
#define TENON_REMOTE_ARRIVAL_H_

#include <cstdint>
#include <vector>

#include "core/ipc/message.h"
#include "core/system/file_cache.h"
#include "remote/link.h"

namespace tenon::remote {

class Arrival {
 public:
  // `weights`, which may be null, are those that a board keeps. Both must outlive it.
  Arrival(proto::Message message, core::Outbox& outbox, const core::FileCache* weights)
      : message_(std::move(message)), outbox_(outbox), weights_(weights) {}

  // Makes room for the frames, and fills those that were kept. Gives the others.
  StatusOr<proto::Wanted> Begin();
  // Reads the raw bytes that follow a Piece.
  Status Continue(Link& link, uint64_t bytes);
  bool is_complete() const { return missing_bytes_ == 0; }
  // Once it is complete: adds the text.
  core::Layout Finish();

  core::Kind kind() const { return static_cast<core::Kind>(message_.body().kind_case()); }
  bool has_checksums() const;

 private:
  proto::Message message_;
  core::Outbox& outbox_;
  const core::FileCache* weights_;
  std::vector<int> wanted_;
  size_t next_ = 0;      // In `wanted_`.
  uint64_t filled_ = 0;  // Of that frame.
  uint64_t missing_bytes_ = 0;
};

// The Body that holds a message's text. Nothing if the text is not what protocol.proto describes.
std::optional<proto::Body> BodyOf(const core::Message& message);

}  // namespace tenon::remote

#endif  // TENON_REMOTE_ARRIVAL_H_
