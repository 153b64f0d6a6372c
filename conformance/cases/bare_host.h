// A minimal stand-in for Tenon's core, with which the handshake and device cases call a plugin's
// tables directly. It can make calls that the ABI allows and today's core never makes, and it
// notices when the plugin misuses a host function.
#ifndef TENON_CONFORMANCE_CASES_BARE_HOST_H_
#define TENON_CONFORMANCE_CASES_BARE_HOST_H_

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "conformance/generation/data.h"
#include "conformance/running/session.h"
#include "tenon/plugin.h"

namespace tenon::conformance {

// Opens the library, and calls its one export.
const tn_plugin* EnterPlugin(const std::string& library);

// Holds structs as a host of some minor version would make them. Each ends at an unreadable page.
class Structs {
 public:
  // With `longer`, each has further members that this version does not know.
  explicit Structs(bool longer) : extra_(longer ? 64 : 0) {}

  template <typename T>
  T* New() {
    return static_cast<T*>(Allocate(sizeof(T)));
  }
  // Fails if a struct's size, or a member that the plugin cannot know, was written.
  void RequireIntact() const;

 private:
  void* Allocate(uint32_t known);

  uint32_t extra_;
  std::vector<std::pair<std::unique_ptr<FencedMemory>, uint32_t>> blocks_;
};

struct ListedDevice {
  tn_device_info info;
  std::string name;
  std::string target;
};

class BareHost {
 public:
  // Calls `init`. With `newer` it is a host of a later minor version.
  explicit BareHost(const Session& session, bool newer = false);
  BareHost(const BareHost&) = delete;
  BareHost& operator=(const BareHost&) = delete;
  ~BareHost();

  const tn_plugin& plugin() const { return *plugin_; }
  const tn_backend& backend() const { return *backend_; }
  Structs& structs() { return structs_; }
  tn_context* NewContext(void* device = nullptr);
  // Its callback has returned.
  static void Expire(tn_context* context) { context->threads = 0; }
  std::vector<ListedDevice> ListDevices();
  std::vector<ListedDevice> ListTargets();
  // A scalar constant, whose data `read_value` gives.
  tn_value* NewScalar(float number);

  // The status's code and message. It frees the status.
  static std::pair<int32_t, std::string> Take(tn_status* status);
  // Ends the case unless the status is null.
  static void Succeed(tn_status* status, const std::string& call);
  // Fails if the plugin has dropped a status, left a span open, misused a context, or harmed a
  // struct.
  void RequireTidy() const;

 private:
  static const tn_host* Table(bool newer);
  std::vector<ListedDevice> List(tn_status* (*list)(tn_context*), const std::string& name);
  // Every host function that takes a context starts with this.
  static void Enter(const tn_context* context, bool allowed_in_task = false);
  template <typename... Arguments>
  static void Refuse(tn_status* (*&function)(tn_context*, Arguments...));
  template <typename Result, typename... Arguments>
  static void Ignore(Result (*&function)(tn_context*, Arguments...));

  // Host functions get no pointer to their host, and cases run one at a time.
  static inline BareHost* current = nullptr;

  const Session& session_;
  bool newer_;
  Structs structs_;
  const tn_plugin* plugin_;
  const tn_backend* backend_ = nullptr;
  std::vector<ListedDevice> listed_;
  std::map<const tn_value*, float> scalars_;
  int64_t statuses_before_;
  tn_context* listing_context_ = NewContext();
  int open_spans_ = 0;
  int running_loops_ = 0;
  std::thread::id thread_ = std::this_thread::get_id();
  std::atomic<const char*> misuse_ = nullptr;
};

// The session's device, open on a bare host. What is made from it is released with it.
class OpenDevice {
 public:
  struct Block {
    void* handle = nullptr;
    void* mapped = nullptr;
  };

  OpenDevice(BareHost& host, uint32_t index);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  tn_context* context() const { return context_; }
  const tn_backend& backend() const { return backend_; }
  const tn_device_info& info() const { return info_; }
  uint64_t alignment() const { return std::max<uint64_t>(info_.alignment, 8); }
  // Null if the plugin has none.
  template <typename T>
  const T* Extension(const char* name, uint32_t version) const {
    if (!TN_HAS(tn_backend, &backend_, get_extension) || backend_.get_extension == nullptr) {
      return nullptr;
    }
    return static_cast<const T*>(backend_.get_extension(context_, name, version));
  }

  // Each of these does the same in host memory, or nothing, where the device lacks that table.
  Block Allocate(uint64_t bytes);
  void* NewQueue();
  void Write(void* queue, const Block& to, uint64_t offset, std::string_view from);
  void Read(void* queue, std::string& to, const Block& from, uint64_t offset);
  void Finish(void* queue);

  void* NewEvent();
  // Runs at release, after the queues are finished and before what was made earlier is freed.
  void Defer(std::function<void()> release) { releases_.push_back(std::move(release)); }
  // Frees all that was made, and leaves the device open.
  void ReleaseAll();

 private:
  tn_backend backend_{};  // Zero where the plugin's is shorter.
  tn_context* context_;
  tn_device_info info_{};
  std::vector<void*> queues_;
  std::vector<std::function<void()>> releases_;
};

// A table of the plugin's, with zeros for the members that it is too short to have.
template <typename T>
T Padded(const T* table) {
  T copy{};
  if (table != nullptr) std::memcpy(&copy, table, std::min<size_t>(table->size, sizeof copy));
  return copy;
}

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_BARE_HOST_H_
