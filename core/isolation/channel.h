// A connection between two processes. The socket carries only the news that a message is ready.
#ifndef TENON_CORE_ISOLATION_CHANNEL_H_
#define TENON_CORE_ISOLATION_CHANNEL_H_

#include <optional>
#include <utility>

#include "core/isolation/codec.h"
#include "core/isolation/protocol.h"

namespace tenon::core {

struct Packet {
  Kind kind = Kind::kFailure;
  uint32_t abandoned = 0;  // Whether the sender has given up the memory of this message.
  uint64_t bytes = 0;
};

// Names the cause that `errno` holds.
Status SystemFailure(std::string_view action);

StatusOr<std::pair<Descriptor, Descriptor>> MakeSocketPair();
// Never waits. False if the other end is gone, or has long stopped listening.
bool SendPacket(int socket, const Packet& packet, int attachment = -1);
// Waits. Nothing if the other end is gone. With `is_late`, the socket's timeout or a signal also
// ends the wait, and sets that.
std::optional<Packet> ReceivePacket(int socket, Descriptor& attachment, bool* is_late = nullptr);

// For one thread at a time. The two ends take turns.
class Channel {
 public:
  struct Message {
    Kind kind;
    Reader contents;
  };

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }

  // Starts a message, in the place of the last one.
  Writer& Compose();
  // Sends it. With `for_keeps`, what the other end reads in it stays valid. False as SendPacket.
  bool Send(Kind kind, bool for_keeps = false);
  // Sends a message that has no contents, and leaves the last one where it is.
  bool Signal(Kind kind) const { return SendPacket(socket(), {kind}); }
  // As ReceivePacket.
  std::optional<Message> Receive(bool* is_late = nullptr);

 private:
  Descriptor socket_;
  Writer outbox_;
  std::shared_ptr<const MappedFile> inbox_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_CHANNEL_H_
