#include "remote/multiplexer.h"

#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "remote/arrival.h"

namespace tenon::remote {
namespace {

using core::Kind;
using Clock = std::chrono::steady_clock;

// Other channels get their turn between pieces.
constexpr uint64_t kPieceBytes = 1 << 20;
// A constant that is smaller than this costs less to send than to ask about.
constexpr uint64_t kSmallestWeight = 256;
constexpr size_t kMostStreams = 1024;
constexpr std::chrono::milliseconds kBetweenSignsOfLife(100);

bool HoldsWeights(Kind kind) {
  return core::IsRequest(kind) && kind != Kind::kRun && kind != Kind::kOutputType &&
         kind != Kind::kSetState;
}

bool IsReply(Kind kind) { return kind == Kind::kProceed || kind == Kind::kStop; }

proto::Envelope EnvelopeFor(uint64_t channel) {
  proto::Envelope envelope;
  envelope.set_channel(channel);
  return envelope;
}

}  // namespace

// One channel, which has the same number at both ends.
struct Multiplexer::Stream {
  // Ends the application's call. The last message may still be being read, so this gets new memory.
  void Fail(const Status& failure) {
    if (!std::exchange(is_in_call, false)) return;
    channel.outbox().Abandon();
    channel.Send(Kind::kFailure, [&](core::Writer& out) {
      out(std::pair(core::CodeOf(failure), core::MessageOf(failure)));
    });
  }

  const uint64_t number;
  core::Channel channel;
  bool is_in_call = false;  // On the workstation.
  // The other end has the turn, so the thread in Run may use `arrival` and the channel's outbox.
  bool may_receive = false;
  bool is_arriving = false;
  std::optional<Arrival> arrival = {};
  std::optional<proto::Wanted> wanted = {};
};

Multiplexer::~Multiplexer() {
  std::unique_lock lock(mutex_);
  failure_.Update(Lost("the link was closed"));
  for (const auto& [number, stream] : streams_) shutdown(stream->channel.socket(), SHUT_RDWR);
  changed_.notify_all();
  changed_.wait(lock, [&] { return threads_ == 0; });
}

std::shared_ptr<Multiplexer::Stream> Multiplexer::AddStream(uint64_t number, Descriptor socket) {
  const std::shared_ptr<Stream> stream(new Stream{number, core::Channel(std::move(socket))});
  stream->may_receive = link_.end() == End::kBoard;
  std::thread([this, stream] { SendFrom(*stream); }).detach();
  ++threads_;
  return streams_[number] = stream;
}

void Multiplexer::Attach(Descriptor socket) {
  const std::lock_guard lock(mutex_);
  AddStream(++streams_attached_, std::move(socket));
}

bool Multiplexer::Fail(const Status& failure) {
  const std::lock_guard lock(mutex_);
  failure_ = failure;
  bool any = false;
  for (const auto& [number, stream] : streams_) {
    any |= stream->is_in_call;
    stream->Fail(failure);
  }
  changed_.notify_all();
  return any;
}

// The application counts a silent worker as hung, and a slow link is not that.
void Multiplexer::ShowLife() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() - life_shown_ < kBetweenSignsOfLife) return;
  life_shown_ = Clock::now();
  for (const auto& [number, stream] : streams_) {
    if (stream->is_in_call) stream->channel.Signal(Kind::kAlive);
  }
}

// ---- From the link to a channel ---------------------------------------------------------------

Status Multiplexer::Run() {
  if (const std::lock_guard lock(mutex_); !std::exchange(is_running_, true)) changed_.notify_all();
  link_.set_on_progress([this] { ShowLife(); });
  try {
    while (true) {
      TN_ASSIGN_OR_RETURN(proto::Envelope envelope, link_.Receive());
      TN_RETURN_IF_ERROR(Take(std::move(envelope)));
    }
  } catch (const std::bad_alloc&) {
    return Lost("there is no memory for a message");
  }
}

Status Multiplexer::Take(proto::Envelope envelope) {
  // A later version may send more than this one knows of.
  if (envelope.has_heartbeat() || envelope.what_case() == proto::Envelope::WHAT_NOT_SET)
    return core::Ok();
  std::unique_lock lock(mutex_);
  const auto found = streams_.find(envelope.channel());
  std::shared_ptr<Stream> stream = found != streams_.end() ? found->second : nullptr;
  if (stream == nullptr && envelope.has_message() && board_.open_channel) {
    if (threads_ >= kMostStreams) return link_.Garbled("too many calls at once");
    TN_ASSIGN_OR_RETURN(Descriptor socket, board_.open_channel());
    stream = AddStream(envelope.channel(), std::move(socket));
  }
  if (stream == nullptr) {
    return envelope.has_close() ? core::Ok() : link_.Garbled("a message for no call");
  }
  if (envelope.has_close()) {
    streams_.erase(stream->number);
    shutdown(stream->channel.socket(), SHUT_RDWR);
    return core::Ok();
  }
  if (envelope.has_wanted()) {
    stream->wanted = std::move(*envelope.mutable_wanted());
    changed_.notify_all();
    return core::Ok();
  }
  if (!stream->may_receive ||
      !(stream->is_arriving ? envelope.has_piece() : envelope.has_message()))
    return link_.Garbled("a message out of turn");
  stream->is_arriving = true;
  lock.unlock();
  if (envelope.has_message()) {
    TN_RETURN_IF_ERROR(BeginArrival(*stream, std::move(*envelope.mutable_message())));
  } else {
    TN_RETURN_IF_ERROR(stream->arrival->Continue(link_, envelope.piece().bytes()));
  }
  if (stream->arrival->is_complete()) Deliver(*stream);
  return core::Ok();
}

Status Multiplexer::BeginArrival(Stream& stream, proto::Message message) {
  const bool on_board = link_.end() == End::kBoard;
  proto::Body& body = *message.mutable_body();
  const auto kind = static_cast<Kind>(body.kind_case());
  if (body.kind_case() == proto::Body::KIND_NOT_SET)
    return link_.Garbled("a call that this Tenon " TENON_VERSION " does not know; upgrade it");
  if (on_board != (core::IsRequest(kind) || IsReply(kind)) ||
      (IsReply(kind) && message.frames_size() > 0)) {
    return link_.Garbled("a message out of turn");
  }
  if (body.has_compiled())
    body.mutable_compiled()->set_weight_bytes_sent(weight_bytes_sent_.exchange(0));
  if (body.has_start()) {
    proto::Start::Setup& setup = *body.mutable_start()->mutable_setup();
    if (!setup.cache_folder().empty()) setup.set_cache_folder(board_.cache_folder);
    setup.set_cache_bytes(board_.cache_bytes);
    if (!setup.cache_folder().empty() && !weights_)
      weights_.emplace(board_.cache_folder + "/weights", board_.cache_bytes);
  }
  Arrival& arrival = stream.arrival.emplace(std::move(message), stream.channel.outbox(),
                                            weights_ ? &*weights_ : nullptr);
  if (IsReply(kind)) return core::Ok();  // The request must stay where it is.
  proto::Envelope reply = EnvelopeFor(stream.number);
  TN_ASSIGN_OR_RETURN(*reply.mutable_wanted(), arrival.Begin());
  // The workstation never sends from this thread, so the two cannot both wait on a full pipe.
  if (on_board && arrival.has_checksums()) link_.Send(reply);
  return core::Ok();
}

void Multiplexer::Deliver(Stream& stream) {
  const Kind kind = stream.arrival->kind();
  const core::Layout layout = IsReply(kind) ? core::Layout() : stream.arrival->Finish();
  const std::lock_guard lock(mutex_);
  stream.arrival.reset();
  stream.may_receive = stream.is_arriving = false;
  if (core::EndsCall(kind)) stream.is_in_call = false;
  IsReply(kind) ? stream.channel.Signal(kind) : stream.channel.SendOutbox(kind, layout);
}

// ---- From a channel to the link ---------------------------------------------------------------

void Multiplexer::SendFrom(Stream& stream) {
  const bool on_workstation = link_.end() == End::kWorkstation;
  while (const std::optional<core::Message> message = stream.channel.Receive()) {
    std::unique_lock lock(mutex_);
    if (message->kind == Kind::kQuit) {
      is_quitting_ = true;
    } else if (on_workstation && core::IsRequest(message->kind)) {
      stream.is_in_call = true;
    }
    changed_.wait(lock, [&] { return is_running_ || !failure_.ok(); });
    if (!failure_.ok()) {
      stream.Fail(failure_);
      continue;
    }
    lock.unlock();
    Send(stream, *message);
  }
  std::unique_lock lock(mutex_);
  stream.is_in_call = false;
  const bool tells = on_workstation && is_running_ && failure_.ok();
  // The answer to a call that was given up on must still have somewhere to go.
  if (on_workstation && !stream.may_receive) streams_.erase(stream.number);
  if (tells && !stream.may_receive) {
    lock.unlock();
    proto::Envelope envelope = EnvelopeFor(stream.number);
    envelope.mutable_close();
    link_.Send(envelope);
    lock.lock();
  }
  --threads_;
  changed_.notify_all();
}

void Multiplexer::Send(Stream& stream, const core::Message& message) {
  proto::Envelope envelope = EnvelopeFor(stream.number);
  std::optional<proto::Body> body = message.source.problem.empty() ? BodyOf(message) : std::nullopt;
  if (!body) {
    const Status failure = core::Internal("a message for the other end is malformed, or too long");
    if (link_.end() == End::kWorkstation) {
      const std::lock_guard lock(mutex_);
      return stream.Fail(failure);
    }
    envelope.mutable_goodbye()->set_text(std::string(core::MessageOf(failure)));
    link_.Send(envelope);
    return;
  }
  *envelope.mutable_message()->mutable_body() = *std::move(body);
  bool has_weights = false;
  bool has_bytes = false;
  for (const std::string_view bytes : message.source.frames) {
    proto::Frame& frame = *envelope.mutable_message()->add_frames();
    frame.set_bytes(bytes.size());
    has_bytes |= !bytes.empty();
    if (!HoldsWeights(message.kind) || bytes.size() < kSmallestWeight) continue;
    frame.set_checksum(core::Checksum(bytes));
    has_weights = true;
  }
  if (const std::lock_guard lock(mutex_); true) {
    stream.wanted.reset();
    // If the board has kept every frame, it may answer before this thread knows.
    stream.may_receive = !has_bytes || has_weights;
  }
  link_.Send(envelope);
  if (!has_bytes) return;
  const auto frames = has_weights ? AwaitWanted(stream, message) : message.source.frames;
  if (frames) SendPieces(stream, *frames, has_weights);
}

// Nothing if there is nothing to send.
std::optional<std::vector<std::string_view>> Multiplexer::AwaitWanted(
    Stream& stream, const core::Message& message) {
  std::unique_lock lock(mutex_);
  // The board is reading its weights, which may be slow. If it has hung, its heartbeats stop.
  while (!changed_.wait_for(lock, kBetweenSignsOfLife,
                            [&] { return stream.wanted || !failure_.ok(); })) {
    if (stream.is_in_call) stream.channel.Signal(Kind::kAlive);
  }
  if (!failure_.ok()) return std::nullopt;
  std::vector<std::string_view> frames;
  for (const uint64_t index : stream.wanted->frames()) {
    if (index < message.source.frames.size() && !message.source.frames[index].empty())
      frames.push_back(message.source.frames[index]);
  }
  if (frames.empty() || stream.is_arriving || !stream.may_receive) return std::nullopt;
  stream.may_receive = false;
  return frames;
}

void Multiplexer::SendPieces(Stream& stream, const std::vector<std::string_view>& frames,
                             bool are_weights) {
  uint64_t total = 0;
  for (const std::string_view frame : frames) total += frame.size();
  auto next = frames.begin();
  std::string_view rest;
  Clock::time_point asked = Clock::now();
  for (uint64_t sent = 0; sent < total;) {
    proto::Envelope envelope = EnvelopeFor(stream.number);
    const uint64_t bytes = std::min(kPieceBytes, total - sent);
    envelope.mutable_piece()->set_bytes(bytes);
    std::vector<std::string_view> parts;
    for (uint64_t left = bytes; left > 0; left -= parts.back().size()) {
      if (rest.empty()) rest = *next++;
      rest.remove_prefix(parts.emplace_back(rest.substr(0, left)).size());
      if (are_weights && parts.back().size() >= kSmallestWeight)
        weight_bytes_sent_ += parts.back().size();
    }
    sent += bytes;
    if (const std::lock_guard lock(mutex_); sent == total) stream.may_receive = true;
    if (!link_.Send(envelope, parts) || sent == total) return;
    ShowLife();
    if (!are_weights || (sent > kPieceBytes && Clock::now() - asked < kBetweenSignsOfLife))
      continue;
    asked = Clock::now();
    if (!WantsToGoOn(stream, static_cast<double>(sent) / static_cast<double>(total))) return;
  }
}

// Tells the application's progress callback. If that cancels, the board forgets the channel.
bool Multiplexer::WantsToGoOn(Stream& stream, double fraction) {
  constexpr std::string_view kWhat = "sending weights to the board";
  std::unique_lock lock(mutex_);
  if (!stream.is_in_call) return false;
  stream.channel.Send(Kind::kProgress, core::From(kWhat, fraction));
  lock.unlock();
  const std::optional<core::Message> reply = stream.channel.Receive();
  if (reply && reply->kind == Kind::kProceed) return true;
  proto::Envelope envelope = EnvelopeFor(stream.number);
  envelope.mutable_close();
  link_.Send(envelope);
  lock.lock();
  stream.Fail(core::MakeError(TN_CANCELLED, {"the application cancelled the work"}));
  return false;
}

}  // namespace tenon::remote
