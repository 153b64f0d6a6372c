// The fixture that each case of device_cases.cc is given: the device under test, open on a bare
// host, and host memory for copies to and from it.
#ifndef TENON_CONFORMANCE_CASES_DEVICE_FIXTURE_H_
#define TENON_CONFORMANCE_CASES_DEVICE_FIXTURE_H_

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <string_view>

#include "conformance/cases/bare_host.h"
#include "conformance/cases/cases.h"

namespace tenon::conformance {

class DeviceFixture {
 public:
  using Block = OpenDevice::Block;

  DeviceFixture(const Session& session, bool newer)
      : host(session, newer), index(session.device().index), device(host, index) {}

  // Host memory that stays until the device's work is done.
  std::string& Noise(size_t bytes) {
    std::string& text = memory_.emplace_back(bytes, '\0');
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
      const uint64_t word = random_.Next();
      std::memcpy(text.data() + at, &word, std::min(sizeof word, bytes - at));
    }
    return text;
  }
  // The result is there after a wait.
  std::string& Read(void* queue, const Block& from, uint64_t offset, size_t bytes) {
    std::string& to = Noise(bytes);
    device.Read(queue, to, from, offset);
    return to;
  }
  const std::string& ReadNow(void* queue, const Block& from, size_t bytes) {
    const std::string& to = Read(queue, from, 0, bytes);
    device.Finish(queue);
    return to;
  }
  void NeedMemory() const {
    if (device.backend().memory == nullptr) Skip("the device works in host memory");
  }
  void NeedQueues() const {
    if (device.backend().queues == nullptr) Skip("the device has no queues");
  }
  bool has_events() const { return Padded(device.backend().queues).create_event != nullptr; }
  void Record(void* queue, void* event) const {
    BareHost::Succeed(device.backend().queues->record_event(device.context(), queue, event),
                      "record_event");
  }
  void Wait(void* queue, void* event) const {
    BareHost::Succeed(device.backend().queues->wait_event(device.context(), queue, event),
                      "wait_event");
  }

 private:
  std::deque<std::string> memory_;
  Random random_{1};

 public:
  BareHost host;
  uint32_t index;
  OpenDevice device;
};

// The case "contract/NAME", which calls `function` and then requires that all is released.
Case DeviceCaseOf(const std::string& name, void (*function)(DeviceFixture&),
                  bool newer_host = false);

// Fails unless the bytes are equal. `actual` is the memory that the device wrote to.
void RequireSameBytes(std::string_view actual, std::string_view expected, const std::string& when);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_DEVICE_FIXTURE_H_
