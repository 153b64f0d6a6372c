// How a shader reports bad data, such as an index that is out of range.
//
// A shader cannot fail, and waiting after each one that might would stall the device. So each queue
// has a flag: one word of memory, at first 0. A shader that meets bad data stays inside its buffers
// and stores the number of its check in the flag, unless another is there already. The queue reads
// the flag when the host next waits for it, and turns the number into an error. The flag is never
// cleared, since the host replaces a queue that has failed.
#ifndef TENON_PLUGINS_GPU_CHECKS_H_
#define TENON_PLUGINS_GPU_CHECKS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "tenon/sdk/context.hpp"

namespace tenon::gpu {

// The messages of the checks in all of one device's plans. Any thread may use it.
class CheckTable {
 public:
  // Keeps a message in the table, which must outlive it.
  class Entry {
   public:
    Entry(CheckTable& table, std::string message) : table_(table) {
      const std::lock_guard lock(table.mutex_);
      do {
        number_ = ++table.last_number_;
      } while (number_ == 0 || table.messages_.contains(number_));
      table.messages_.emplace(number_, std::move(message));
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      const std::lock_guard lock(table_.mutex_);
      table_.messages_.erase(number_);
    }

    uint32_t number() const { return number_; }

   private:
    CheckTable& table_;
    uint32_t number_ = 0;
  };

  // `flag` is what a queue's flag held after a wait. Throws TN_INVALID unless that is 0.
  void ThrowIfRaised(uint32_t flag) const {
    if (flag == 0) return;
    const std::lock_guard lock(mutex_);
    const auto found = messages_.find(flag);
    sdk::Invalid(found != messages_.end() ? found->second : "a kernel was given invalid data");
  }

 private:
  mutable std::mutex mutex_;
  std::map<uint32_t, std::string> messages_;
  uint32_t last_number_ = 0;
};

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_CHECKS_H_
