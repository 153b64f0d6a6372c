// A connection between two processes. The socket carries only the news that a message is ready.
#ifndef TENON_CORE_IPC_CHANNEL_H_
#define TENON_CORE_IPC_CHANNEL_H_

#include <functional>
#include <optional>
#include <utility>

#include "core/ipc/message.h"

namespace tenon::core {

struct Packet {
  Kind kind = Kind::kFailure;
  uint32_t padding = 0;
  Layout layout = {};
};

// Names the cause that `errno` holds.
Status SystemFailure(std::string_view action);

StatusOr<std::pair<Descriptor, Descriptor>> MakeSocketPair();
// Never waits. False if the other end is gone, or has long stopped listening.
bool SendPacket(int socket, const Packet& packet, int attachment = -1);
// Waits. Nothing if the other end is gone. With `is_late`, the socket's timeout or a signal also
// ends the wait, and sets that.
std::optional<Packet> ReceivePacket(int socket, Descriptor& attachment, bool* is_late = nullptr);

using Contents = std::function<void(Writer&)>;

// The contents that are these, which must last until the message is sent.
template <typename... Items>
auto From(const Items&... items) {
  return [&items...](Writer& out) { out(items...); };
}

// The two ends take turns. One thread may send while another receives.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }

  // Sends a message in the place of the last one. False as SendPacket.
  bool Send(Kind kind, const Contents& contents);
  // The same in two steps, for a caller who fills the outbox itself.
  Outbox& outbox() { return outbox_; }
  bool SendOutbox(Kind kind, const Layout& layout);
  // Sends a message that has no contents, and leaves the last one where it is.
  bool Signal(Kind kind) const { return SendPacket(socket(), {kind}); }
  // As ReceivePacket.
  std::optional<Message> Receive(bool* is_late = nullptr);

 private:
  Descriptor socket_;
  Outbox outbox_;
  std::shared_ptr<const MappedFile> inbox_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_IPC_CHANNEL_H_
