#include "conformance/cases/device_fixture.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tenon::conformance {

Case DeviceCaseOf(const std::string& name, void (*function)(DeviceFixture&), bool newer_host) {
  return {"contract/" + name, [=](Session& session) {
            DeviceFixture fixture(session, newer_host);
            function(fixture);
            fixture.device.ReleaseAll();
            fixture.host.RequireTidy();
            return Route::kNone;
          }};
}

void RequireSameBytes(std::string_view actual, std::string_view expected, const std::string& when) {
  const size_t at =
      std::mismatch(actual.begin(), actual.end(), expected.begin()).first - actual.begin();
  if (at == actual.size()) return;
  // Work that is only late still shows in `actual`.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  Fail(when + ", byte " + std::to_string(at) + " of " + std::to_string(actual.size()) +
       " is wrong" +
       (actual == expected ? "\nAll were right a moment later, so a wait is missing: `finish` or "
                             "`wait_event` returned before the work was done"
                           : ""));
}

}  // namespace tenon::conformance
