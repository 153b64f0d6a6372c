// What the targets `board` and `relay` share: the input is all that the other end of a link sends
// after its Hello. What the multiplexer lets through is then read as libtenon would read it.
#ifndef TENON_TESTS_FUZZ_LINK_H_
#define TENON_TESTS_FUZZ_LINK_H_

#include <fcntl.h>
#include <sys/mman.h>

#include "core/isolation/protocol.h"
#include "core/ops/build.h"
#include "remote/multiplexer.h"
#include "tests/fuzz/target.h"

namespace tenon::fuzz {

inline core::Descriptor FileOf(std::string_view bytes) {
  core::Descriptor file(memfd_create("link", MFD_CLOEXEC));
  Require(support::WriteAll(file.get(), bytes) && lseek(file.get(), 0, SEEK_SET) == 0, "no memfd");
  return file;
}

inline core::Descriptor Nowhere() {
  return core::Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC));
}

// Touches the first and last byte, so that the sanitizer or the system sees a wrong size.
inline void Use(const core::Tensor& tensor) {
  if (!tensor || tensor.bytes() == 0) return;
  const volatile auto* bytes = static_cast<const char*>(tensor.data());
  static_cast<void>(bytes[0] + bytes[tensor.bytes() - 1]);
}
inline void Use(const core::HostValue& value) {
  Use(value.tensor);
  for (const core::HostValue& item : value.items) Use(item);
}
inline void Use(const std::vector<core::HostValue>& values) {
  for (const core::HostValue& value : values) Use(value);
}
inline void Use(const core::Graph& graph) {
  for (const core::Value& value : graph.values) Use(value.constant);
  Require(!core::DescribeGraph(graph, true).empty(), "a graph has no description");
}
inline void Use(const auto& /*plain*/) {}

template <typename... Fields>
void ReadAs(core::Message& message) {
  static const core::OpRegistry kOps;
  message.source.ops = &kOps;
  std::tuple<Fields...> fields;
  if (std::apply(message.Read(), fields))
    std::apply([](const auto&... each) { (Use(each), ...); }, fields);
}

// Every message that is waiting on the channel.
inline void Drain(core::Channel& channel, void (*read)(core::Message&)) {
  fcntl(channel.socket(), F_SETFL, O_NONBLOCK);
  bool is_late = false;
  while (std::optional<core::Message> message = channel.Receive(&is_late)) {
    Require(message->source.problem.empty(), "the multiplexer wrote a message with a wrong layout");
    read(*message);
  }
}

}  // namespace tenon::fuzz

#endif  // TENON_TESTS_FUZZ_LINK_H_
