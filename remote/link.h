// One end of the byte stream between a workstation and a board: the greeting, then envelopes and
// raw bytes, as protocol.proto describes them. It knows nothing of calls, which are for
// multiplexer.h.
#ifndef TENON_REMOTE_LINK_H_
#define TENON_REMOTE_LINK_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include "core/system/file.h"
#include "protocol.pb.h"

namespace tenon::remote {

using core::Descriptor;
using core::Status;
using core::StatusOr;

enum class End : uint8_t { kWorkstation, kBoard };

inline constexpr std::chrono::seconds kUsualPatience(60);

template <typename... Pieces>
Status Lost(const Pieces&... why) {
  return core::MakeError(TN_DEVICE_LOST, {why...});
}

// For a message whose graphs may be nested as deeply as Tenon allows.
bool Parse(std::string_view bytes, google::protobuf::MessageLite& message);

// One thread receives, and any may send. Nothing that arrives is taken on trust. Every failure is
// TN_DEVICE_LOST, and is final. SIGPIPE must be ignored.
class Link {
 public:
  // Receiving fails once the other end has been silent for `patience`.
  Link(End end, Descriptor in, Descriptor out, std::chrono::milliseconds patience);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  End end() const { return end_; }

  // Comes first, and gives the other end's Hello. `hello` needs no versions.
  StatusOr<proto::Hello> Greet(proto::Hello hello = {});
  // Comes next. It starts a thread, so fork before it: qemu-user fails in the child otherwise.
  void StartHeartbeats() { heart_ = std::thread(&Link::SendHeartbeats, this); }
  // If it fails, so does receiving.
  bool Send(const proto::Envelope& envelope, std::span<const std::string_view> raw = {});
  // A Goodbye is a failure.
  StatusOr<proto::Envelope> Receive();
  Status ReceiveRaw(std::span<char> to, bool is_progress = true);
  // The thread that receives calls this while a long message or a tensor is on its way, in either
  // direction.
  void set_on_progress(std::function<void()> call) { on_progress_ = std::move(call); }

  // What a message on the link that makes no sense fails with.
  Status Garbled(std::string_view how) const;

 private:
  std::string_view other_end() const { return end_ == End::kBoard ? "workstation" : "board"; }
  Status AwaitGreeting();
  Status CheckVersions(const proto::Hello& theirs) const;
  // Gives at least one byte.
  StatusOr<size_t> ReceiveSome(std::span<char> to, std::chrono::milliseconds patience);
  void SendHeartbeats();

  const End end_;
  const Descriptor in_;
  const Descriptor out_;
  const std::chrono::milliseconds patience_;
  std::atomic<bool> cannot_send_ = false;
  std::atomic<uint64_t> progress_ = 0;
  uint64_t their_progress_ = 0;
  std::function<void()> on_progress_ = [] {};
  std::mutex sending_;
  std::mutex closing_mutex_;
  std::condition_variable closing_changed_;
  bool is_closing_ = false;
  std::thread heart_;
};

}  // namespace tenon::remote

#endif  // TENON_REMOTE_LINK_H_
