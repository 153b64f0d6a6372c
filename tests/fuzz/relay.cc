// Whatever a board sends in answer to a call, tenon-relay and the application read it safely.
#include <array>
#include <future>

#include "tests/fuzz/link.h"

namespace tenon::fuzz {
namespace {

using core::AnswerTo;
using core::HostValue;
using core::Kind;

void ReadAnswer(core::Message& message) {
  using Names = std::vector<std::string>;
  const auto answers = [&](Kind request) { return message.kind == AnswerTo(request); };
  if (message.kind == Kind::kFailure) return ReadAs<core::SentStatus>(message);
  if (message.kind == Kind::kProgress) return ReadAs<std::string, double>(message);
  if (answers(Kind::kLoadPlugin)) return ReadAs<core::PluginFacts, Names, Names>(message);
  if (answers(Kind::kListDevices)) return ReadAs<std::vector<core::DeviceInfo>>(message);
  if (answers(Kind::kFindPlugins)) return ReadAs<std::vector<core::Listing>, Names>(message);
  if (answers(Kind::kInfer)) return ReadAs<std::vector<core::TypeSpec>>(message);
  if (answers(Kind::kQuery)) return ReadAs<std::vector<core::NodeSupport>>(message);
  if (answers(Kind::kCompile)) return ReadAs<core::Signature, uint64_t, uint64_t>(message);
  if (answers(Kind::kPrecompile)) return ReadAs<std::vector<core::CompiledPart>>(message);
  if (answers(Kind::kPlacedGraph)) return ReadAs<core::Graph>(message);
  if (answers(Kind::kRun))
    return ReadAs<uint64_t, core::RandomState, std::vector<HostValue>>(message);
  if (answers(Kind::kGetState)) return ReadAs<uint64_t, HostValue>(message);
  ReadAs<std::string>(message);
}

}  // namespace

// The input arrives once the call has gone out, as a board's answer would.
void TryInput(std::string_view bytes) {
  std::array<int, 2> up{};
  std::array<int, 2> down{};
  Require(pipe(up.data()) == 0 && pipe(down.data()) == 0, "no pipe");
  const core::Descriptor sent(up[0]);
  core::Descriptor answers(down[1]);
  remote::Link link(remote::End::kWorkstation, core::Descriptor(down[0]), core::Descriptor(up[1]),
                    remote::kUsualPatience);
  remote::Multiplexer multiplexer(link);
  auto [near, far] = core::MakeSocketPair().value();
  multiplexer.Attach(std::move(far));
  core::Channel application(std::move(near));
  application.Send(Kind::kRelease, core::From(1));
  std::future<core::Status> end = std::async(std::launch::async, [&] { return multiplexer.Run(); });
  char first = 0;
  // libFuzzer's timer interrupts the read now and then.
  Require(TEMP_FAILURE_RETRY(read(sent.get(), &first, 1)) == 1, "no call");
  Require(support::WriteAll(answers.get(), bytes), "the answer was not taken");
  answers.Close();
  multiplexer.Fail(end.get());
  Drain(application, ReadAnswer);
}

}  // namespace tenon::fuzz
