// Whatever a workstation sends, `tenon serve` and its worker read it safely.
#include <deque>

#include "tests/fuzz/link.h"

namespace tenon::fuzz {
namespace {

using core::HostValue;
using core::Kind;

void ReadRequest(core::Message& message) {
  switch (message.kind) {
    case Kind::kStart: return ReadAs<core::WorkerSetup>(message);
    case Kind::kMirror: return ReadAs<std::vector<core::Listing>>(message);
    case Kind::kRegisterOp: return ReadAs<core::CompositeOp>(message);
    case Kind::kInfer:
    case Kind::kDecompose:
      return ReadAs<core::Node, std::vector<core::SentOperand>, std::vector<core::TypeSpec>>(
          message);
    case Kind::kQuery:
    case Kind::kCompile:
    case Kind::kPrecompile:
      return ReadAs<core::Settings, core::Graph, uint64_t, std::optional<core::CompiledParts>>(
          message);
    case Kind::kRun:
      return ReadAs<uint64_t, uint64_t, uint64_t, std::vector<uint32_t>, std::vector<HostValue>,
                    uint64_t, core::RandomState>(message);
    case Kind::kSetState: return ReadAs<uint64_t, uint64_t, uint64_t, uint32_t, HostValue>(message);
    default: return ReadAs<std::vector<std::string>>(message);
  }
}

}  // namespace

void TryInput(std::string_view bytes) {
  std::deque<core::Channel> channels;
  const auto open_channel = [&]() -> core::StatusOr<core::Descriptor> {
    TN_ASSIGN_OR_RETURN(auto ends, core::MakeSocketPair());
    channels.emplace_back(std::move(ends.second));
    return std::move(ends.first);
  };
  remote::Link link(remote::End::kBoard, FileOf(bytes), Nowhere(), remote::kUsualPatience);
  remote::Multiplexer multiplexer(link, {open_channel, core::FileCache::DefaultFolder(), 1 << 16});
  Require(core::CodeOf(multiplexer.Run()) == TN_DEVICE_LOST, "the link ended with another code");
  for (core::Channel& channel : channels) Drain(channel, ReadRequest);
}

}  // namespace tenon::fuzz
