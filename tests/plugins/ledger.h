// What a test shares with the `opaque` device in its own process, by giving the address as the
// option `opaque.ledger`. It must outlive the device.
#ifndef TENON_TESTS_PLUGINS_LEDGER_H_
#define TENON_TESTS_PLUGINS_LEDGER_H_

#include <atomic>
#include <cstdint>

#include "tenon/base.h"

namespace tenon::testing {

struct Ledger {
  // What the device has made and the host has not yet freed.
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> objects = 0;

  // Each step that can fail counts this down, and the one that reaches 0 fails.
  std::atomic<int64_t> until_failure = 0;
  std::atomic<int32_t> failure = TN_OUT_OF_MEMORY;
};

}  // namespace tenon::testing

#endif  // TENON_TESTS_PLUGINS_LEDGER_H_
