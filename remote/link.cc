#include "remote/link.h"

#include <google/protobuf/io/coded_stream.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tenon::remote {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors cross as they lie in memory");

using core::Cat;
using std::chrono::milliseconds;

// Raise the first when this end learns something new, and the second when it forgets something old.
constexpr uint32_t kProtocol = 1;
constexpr uint32_t kOldestProtocol = 1;

// The two differ, so that a terminal's echo is not taken for an answer.
constexpr std::string_view kBoardGreeting = "tenon serve\n";
constexpr std::string_view kWorkstationGreeting = "tenon relay\n";

constexpr uint32_t kLargestEnvelope = 1 << 28;
constexpr size_t kBufferBytes = 1 << 16;
constexpr std::chrono::seconds kHeartbeat(1);

}  // namespace

bool Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  constexpr int kDeepest = 200;
  if (bytes.size() > kLargestEnvelope) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kDeepest);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

Link::Link(End end, Descriptor in, Descriptor out, milliseconds patience)
    : end_(end),
      in_(std::move(in)),
      out_(std::move(out)),
      patience_(std::max<milliseconds>(patience, 3 * kHeartbeat)) {}

Link::~Link() {
  if (const std::lock_guard lock(closing_mutex_); !std::exchange(is_closing_, true))
    closing_changed_.notify_all();
  if (heart_.joinable()) heart_.join();
}

Status Link::Garbled(std::string_view how) const {
  return Lost("the ", other_end(), " sent ", how);
}

StatusOr<proto::Hello> Link::Greet(proto::Hello hello) {
  if (end_ == End::kBoard) support::WriteAll(out_.get(), kBoardGreeting);
  TN_RETURN_IF_ERROR(AwaitGreeting());
  if (end_ == End::kWorkstation) support::WriteAll(out_.get(), kWorkstationGreeting);
  hello.set_tenon_version(TENON_VERSION);
  hello.set_protocol(kProtocol);
  hello.set_oldest_protocol(kOldestProtocol);
  proto::Envelope envelope;
  *envelope.mutable_hello() = std::move(hello);
  Send(envelope);
  TN_ASSIGN_OR_RETURN(envelope, Receive());
  if (!envelope.has_hello()) return Garbled("no Hello");
  TN_RETURN_IF_ERROR(CheckVersions(envelope.hello()));
  return std::move(*envelope.mutable_hello());
}

Status Link::AwaitGreeting() {
  const std::string_view expected = end_ == End::kBoard ? kWorkstationGreeting : kBoardGreeting;
  std::string text;
  while (expected.starts_with(text)) {
    if (text == expected) return core::Ok();
    char byte = 0;
    TN_RETURN_IF_ERROR(ReceiveRaw({&byte, 1}));
    text += byte;
  }
  if (end_ == End::kBoard) return Garbled("no greeting");
  if (text.ends_with('\r') && text.size() == expected.size()) {
    return Lost(
        "the link is a terminal, which changes bytes; start it without one, as `ssh -T` and ",
        "`adb shell -T` do");
  }
  constexpr size_t kMostShown = 200;
  std::array<char, kMostShown> more = {};
  while (text.size() < kMostShown) {
    const StatusOr<size_t> count = ReceiveSome(more, milliseconds(100));
    if (!count.ok()) break;
    text.append(more.data(), *count);
  }
  text.resize(std::min(text.find(expected.substr(0, expected.size() - 1)), kMostShown));
  text.erase(text.find_last_not_of(std::string_view("\0\r\n", 3)) + 1);
  return Lost(
      "the link printed ", core::Quoted(text), " where `tenon serve` was expected. If that is a ",
      "login banner, or comes from a start-up file such as ~/.bashrc, silence it or send it to ",
      "standard error");
}

Status Link::CheckVersions(const proto::Hello& theirs) const {
  const bool ours_is_old = kProtocol < theirs.oldest_protocol();
  if (!ours_is_old && theirs.protocol() >= kOldestProtocol) return core::Ok();
  const std::string_view this_end = end_ == End::kBoard ? "board" : "workstation";
  return Lost("the ", other_end(), " has Tenon ", core::Quoted(theirs.tenon_version()),
              ", which cannot talk to the ", this_end,
              "'s " TENON_VERSION "; upgrade Tenon on the ", ours_is_old ? this_end : other_end());
}

void Link::SendHeartbeats() {
  proto::Envelope envelope;
  std::unique_lock lock(closing_mutex_);
  while (!closing_changed_.wait_for(lock, kHeartbeat, [&] { return is_closing_; })) {
    envelope.mutable_heartbeat()->set_progress(progress_);
    if (!Send(envelope)) return;
  }
}

bool Link::Send(const proto::Envelope& envelope, std::span<const std::string_view> raw) {
  const auto length = static_cast<uint32_t>(std::min<size_t>(envelope.ByteSizeLong(), UINT32_MAX));
  std::string buffer(reinterpret_cast<const char*>(&length), sizeof length);
  envelope.AppendToString(&buffer);
  const std::lock_guard lock(sending_);
  const auto write = [&](std::string_view bytes) {
    if (cannot_send_ || !support::WriteAll(out_.get(), bytes)) cannot_send_ = true;
  };
  for (const std::string_view part : raw) {
    if (part.size() < kBufferBytes) {
      buffer += part;
      continue;
    }
    write(std::exchange(buffer, {}));
    write(part);
  }
  write(buffer);
  return !cannot_send_;
}

// Time is counted in glances, so that a suspended process does not blame the other end.
StatusOr<size_t> Link::ReceiveSome(std::span<char> to, milliseconds patience) {
  constexpr milliseconds kGlance(100);
  for (milliseconds waited{}; waited < patience; waited += kGlance) {
    pollfd watched{in_.get(), POLLIN, 0};
    if (poll(&watched, 1, static_cast<int>(kGlance.count())) <= 0) {
      if (cannot_send_) return Lost("the link was cut");
      continue;
    }
    const ssize_t count = TEMP_FAILURE_RETRY(read(in_.get(), to.data(), to.size()));
    if (count > 0) return static_cast<size_t>(count);
    if (count == 0 || errno != EAGAIN) return Lost("the link was cut");
  }
  return Lost("the ", other_end(), " has been silent for ", patience.count() / 1000, " seconds");
}

Status Link::ReceiveRaw(std::span<char> to, bool is_progress) {
  while (!to.empty()) {
    TN_ASSIGN_OR_RETURN(const size_t count, ReceiveSome(to, patience_));
    to = to.subspan(count);
    if (!is_progress) continue;
    ++progress_;
    on_progress_();
  }
  return core::Ok();
}

StatusOr<proto::Envelope> Link::Receive() {
  uint32_t length = 0;
  TN_RETURN_IF_ERROR(ReceiveRaw({reinterpret_cast<char*>(&length), sizeof length}, false));
  if (length > kLargestEnvelope)
    return Garbled(Cat("a message of ", length, " bytes, which is too long"));
  // Memory is taken only for bytes that have come.
  std::string bytes;
  while (bytes.size() < length) {
    const size_t start = bytes.size();
    bytes.resize(std::min<size_t>(length, start + kBufferBytes));
    TN_RETURN_IF_ERROR(ReceiveRaw(std::span(bytes).subspan(start), length >= kBufferBytes));
  }
  proto::Envelope envelope;
  if (!Parse(bytes, envelope)) return Garbled("a malformed message");
  if (envelope.has_goodbye()) return Lost("on the ", other_end(), ", ", envelope.goodbye().text());
  if (envelope.has_heartbeat()) {
    if (cannot_send_) return Lost("the link was cut");
    const uint64_t progress = envelope.heartbeat().progress();
    if (std::exchange(their_progress_, progress) != progress) on_progress_();
  }
  return envelope;
}

}  // namespace tenon::remote
