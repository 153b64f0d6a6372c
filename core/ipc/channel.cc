#include "core/ipc/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace tenon::core {
namespace {

// A packet, with room for one descriptor.
struct Envelope {
  explicit Envelope(const Packet& contents) : packet(contents) {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  Packet packet;
  iovec part{&packet, sizeof packet};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Status SystemFailure(std::string_view action) {
  const int error = errno;
  const bool exhausted = error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE;
  return MakeError(exhausted ? TN_OUT_OF_MEMORY : TN_INTERNAL,
                   {"cannot ", action, ": ", std::generic_category().message(error)});
}

StatusOr<std::pair<Descriptor, Descriptor>> MakeSocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemFailure("connect to a worker process");
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

bool SendPacket(int socket, const Packet& packet, int attachment) {
  Envelope envelope(packet);
  if (attachment >= 0) {
    cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
    control->cmsg_len = CMSG_LEN(sizeof attachment);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &attachment, sizeof attachment);
  } else {
    envelope.header.msg_controllen = 0;
  }
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof packet;
}

std::optional<Packet> ReceivePacket(int socket, Descriptor& attachment, bool* is_late) {
  Envelope envelope({});
  const auto receive = [&] { return recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC); };
  const ssize_t bytes = is_late != nullptr ? receive() : TEMP_FAILURE_RETRY(receive());
  if (is_late != nullptr) *is_late = bytes < 0 && (errno == EAGAIN || errno == EINTR);
  if (bytes <= 0) return std::nullopt;
  if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
      control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(control), sizeof number);
    attachment = Descriptor(number);
  }
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) return std::nullopt;
  // What is no packet becomes a failure with no code, which its reader takes for nonsense.
  const bool is_whole = bytes == sizeof(Packet) && (envelope.header.msg_flags & MSG_TRUNC) == 0;
  return is_whole ? envelope.packet : Packet();
}

bool Channel::Send(Kind kind, const Contents& contents) {
  outbox_.Clear();
  const Writer::FrameAdder add_frame = std::bind_front(&Outbox::AddFrame, &outbox_);
  Writer out(&add_frame);
  contents(out);
  return SendOutbox(kind, outbox_.AddText(out.bytes()));
}

bool Channel::SendOutbox(Kind kind, const Layout& layout) {
  const bool sent = SendPacket(socket(), {.kind = kind, .layout = layout}, outbox_.TakeNews());
  if (IsKept(kind)) outbox_.Abandon();
  return sent;
}

std::optional<Message> Channel::Receive(bool* is_late) {
  Descriptor memory;
  const std::optional<Packet> packet = ReceivePacket(socket(), memory, is_late);
  if (!packet) return std::nullopt;
  if (memory) inbox_ = MapMessages(memory);
  return Message::Open(packet->kind, IsKept(packet->kind) ? std::move(inbox_) : inbox_,
                       packet->layout);
}

}  // namespace tenon::core
