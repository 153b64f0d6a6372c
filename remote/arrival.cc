#include "remote/arrival.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/system/host_memory.h"

namespace tenon::remote {
namespace {

core::Digest KeyOf(const proto::Frame& frame) { return core::Digest().Add(frame.checksum()); }

}  // namespace

std::optional<proto::Body> BodyOf(const core::Message& message) {
  std::string wrapped;
  protozero::pbf_writer(wrapped).add_bytes(static_cast<uint32_t>(message.kind), message.text.data(),
                                           message.text.size());
  proto::Body body;
  if (!Parse(wrapped, body) || body.kind_case() == proto::Body::KIND_NOT_SET) return std::nullopt;
  return body;
}

bool Arrival::has_checksums() const {
  return std::ranges::any_of(message_.frames(), &proto::Frame::has_checksum);
}

StatusOr<proto::Wanted> Arrival::Begin() {
  uint64_t room = core::PhysicalMemoryBytes();
  for (const proto::Frame& frame : message_.frames()) {
    if (frame.bytes() > room) return Lost("a message needs more memory than this machine has");
    room -= frame.bytes();
  }
  outbox_.Clear();
  proto::Wanted wanted;
  for (int i = 0; i < message_.frames_size(); ++i) {
    const proto::Frame& frame = message_.frames(i);
    outbox_.AddBlankFrame(frame.bytes());
    const std::optional<std::string> kept =
        weights_ != nullptr && frame.has_checksum() ? weights_->Get(KeyOf(frame)) : std::nullopt;
    if (kept && kept->size() == frame.bytes()) {
      std::ranges::copy(*kept, outbox_.frame(i).begin());
      continue;
    }
    wanted.add_frames(i);
    wanted_.push_back(i);
    missing_bytes_ += frame.bytes();
  }
  return wanted;
}

Status Arrival::Continue(Link& link, uint64_t bytes) {
  if (bytes > missing_bytes_) return link.Garbled("more bytes than its message has");
  missing_bytes_ -= bytes;
  while (bytes > 0) {
    const std::span<char> whole = outbox_.frame(wanted_[next_]);
    const std::span<char> part = whole.subspan(filled_, std::min(bytes, whole.size() - filled_));
    TN_RETURN_IF_ERROR(link.ReceiveRaw(part));
    bytes -= part.size();
    filled_ += part.size();
    if (filled_ < whole.size()) break;
    const proto::Frame& frame = message_.frames(wanted_[next_++]);
    filled_ = 0;
    if (!frame.has_checksum()) continue;
    const std::string_view weight(whole.data(), whole.size());
    if (core::Checksum(weight) != frame.checksum())
      return link.Garbled("a weight that does not match its checksum");
    // Each is kept as it comes, so a transfer that is cut need not start over.
    if (weights_ != nullptr) weights_->Put(KeyOf(frame), weight);
  }
  return core::Ok();
}

core::Layout Arrival::Finish() {
  // The library writes the one field that it knows before any that it does not.
  const std::string wrapped = message_.body().SerializeAsString();
  protozero::pbf_reader body(wrapped);
  body.next();
  const protozero::data_view text = body.get_view();
  return outbox_.AddText({text.data(), text.size()});
}

}  // namespace tenon::remote
