// Carries the channels of core/ipc over a link, so that an application's worker can be on a board.
//
// There is one at each end. The workstation's, in tenon-relay, looks to the application like a
// worker. The board's, in `tenon serve`, looks to its worker like an application.
#ifndef TENON_REMOTE_MULTIPLEXER_H_
#define TENON_REMOTE_MULTIPLEXER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "core/ipc/channel.h"
#include "core/system/file_cache.h"
#include "remote/link.h"

namespace tenon::remote {

// What only a board's multiplexer has.
struct Board {
  // Gives the socket of a new channel to the worker.
  std::function<StatusOr<Descriptor>()> open_channel;
  std::string cache_folder;
  uint64_t cache_bytes = 0;  // For compiled code, and as many again for weights.
};

// Each channel has a thread that sends its messages. The one in Run delivers all that arrive.
class Multiplexer {
 public:
  explicit Multiplexer(Link& link, Board board = {}) : link_(link), board_(std::move(board)) {}
  Multiplexer(const Multiplexer&) = delete;
  Multiplexer& operator=(const Multiplexer&) = delete;
  ~Multiplexer();

  // On the workstation: takes a channel from the application. Its calls wait for Run or Fail.
  void Attach(Descriptor socket);
  // Comes after the greeting, and lasts until the link fails.
  Status Run();
  // On the workstation: ends every call, now and later, with the failure. False if none is in
  // progress.
  bool Fail(const Status& failure);
  // Whether the application has asked its worker to quit.
  bool is_quitting() const { return is_quitting_; }

 private:
  struct Stream;

  std::shared_ptr<Stream> AddStream(uint64_t number, Descriptor socket);
  Status Take(proto::Envelope envelope);
  Status BeginArrival(Stream& stream, proto::Message message);
  void Deliver(Stream& stream);
  void ShowLife();

  void SendFrom(Stream& stream);
  void Send(Stream& stream, const core::Message& message);
  std::optional<std::vector<std::string_view>> AwaitWanted(Stream& stream,
                                                           const core::Message& message);
  void SendPieces(Stream& stream, const std::vector<std::string_view>& frames, bool are_weights);
  bool WantsToGoOn(Stream& stream, double fraction);

  Link& link_;
  const Board board_;
  std::optional<core::FileCache> weights_;
  std::atomic<uint64_t> weight_bytes_sent_ = 0;
  std::atomic<bool> is_quitting_ = false;

  // Guards what follows, and the streams' state. Never held while the link is used.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint64_t, std::shared_ptr<Stream>> streams_;
  uint64_t streams_attached_ = 0;
  int threads_ = 0;
  bool is_running_ = false;
  Status failure_;
  std::chrono::steady_clock::time_point life_shown_;
};

}  // namespace tenon::remote

#endif  // TENON_REMOTE_MULTIPLEXER_H_
