#include "conformance/cases/bare_host.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <utility>

namespace tenon::conformance {
namespace {

constexpr char kUnknownMember = 0x5a;

struct Status {
  int32_t code;
  std::string message;
};

std::atomic<int64_t> live_statuses;

tn_status* NewStatus(int32_t code, const char* message) {
  ++live_statuses;
  return reinterpret_cast<tn_status*>(new Status{code, message != nullptr ? message : ""});
}

const Status& Open(const tn_status* status) { return *reinterpret_cast<const Status*>(status); }

void Discard(tn_status* status) {
  live_statuses -= status != nullptr ? 1 : 0;
  delete reinterpret_cast<Status*>(status);
}

}  // namespace

const tn_plugin* EnterPlugin(const std::string& library) {
  const std::string path = library.find('/') == std::string::npos ? "./" + library : library;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) Fail(dlerror());
  const auto entry = reinterpret_cast<decltype(&tn_plugin_entry)>(dlsym(handle, "tn_plugin_entry"));
  Require(entry != nullptr, "the library does not export tn_plugin_entry");
  const tn_plugin* plugin = entry();
  Require(plugin != nullptr, "tn_plugin_entry gave null");
  return plugin;
}

void* Structs::Allocate(uint32_t known) {
  const uint32_t size = known + extra_;
  auto* bytes = static_cast<char*>(
      blocks_.emplace_back(std::make_unique<FencedMemory>(size), known).first->data());
  std::memcpy(bytes, &size, sizeof size);
  std::memset(bytes + known, kUnknownMember, extra_);
  return bytes;
}

void Structs::RequireIntact() const {
  for (const auto& [memory, known] : blocks_) {
    const auto* bytes = static_cast<const char*>(memory->data());
    uint32_t size = 0;
    std::memcpy(&size, bytes, sizeof size);
    Require(size == known + extra_, "it overwrote the size of one of the host's structs");
    Require(std::string_view(bytes + known, extra_) == std::string(extra_, kUnknownMember),
            "it wrote to members of a longer struct that its version does not have");
  }
}

void BareHost::Enter(const tn_context* context, bool allowed_in_task) {
  if (std::this_thread::get_id() != current->thread_) {
    current->misuse_ = "it passed a context to the host on another thread than the callback's";
  } else if (context->threads == 0) {
    current->misuse_ = "it passed a context to the host after its callback had returned";
  } else if (current->running_loops_ > 0 && !allowed_in_task) {
    current->misuse_ = "a task of parallel_for called a host function that needs a context";
  }
}

template <typename... Arguments>
void BareHost::Refuse(tn_status* (*&function)(tn_context*, Arguments...)) {
  function = [](tn_context* context, Arguments...) {
    Enter(context);
    return NewStatus(TN_UNSUPPORTED, "this case's host does not have that function");
  };
}

template <typename Result, typename... Arguments>
void BareHost::Ignore(Result (*&function)(tn_context*, Arguments...)) {
  function = [](tn_context* context, Arguments...) {
    Enter(context);
    return Result();
  };
}

const tn_host* BareHost::Table(bool newer) {
  const auto make = [](bool longer) {
    // A plugin may keep the table for the life of the process.
    static auto* const kKept = new std::array<Structs, 2>{Structs(false), Structs(true)};
    auto* host = (*kKept)[longer ? 1 : 0].New<tn_host>();
    host->abi_version = TN_ABI_VERSION + (longer ? 9 : 0);
    host->error = NewStatus;
    host->status_code = [](const tn_status* s) { return s != nullptr ? Open(s).code : 0; };
    host->status_message = [](const tn_status* s) { return Open(s).message.c_str(); };
    host->status_release = Discard;
    host->option = [](tn_context* context, const char* key) -> const char* {
      Enter(context);
      const std::string prefix = std::string(current->plugin_->name) + "." + key + "=";
      for (const std::string& option : current->session_.settings().options) {
        if (option.starts_with(prefix)) return &option[prefix.size()];
      }
      return nullptr;
    };
    host->parallel_for = [](tn_context* context, uint64_t count, tn_task task, void* user) {
      Enter(context, true);
      ++current->running_loops_;
      for (uint64_t i = 0; i < count; ++i) task(user, i, 0);
      --current->running_loops_;
    };
    host->begin_span = [](tn_context* context, const char*) {
      Enter(context);
      ++current->open_spans_;
    };
    host->end_span = [](tn_context* context) {
      Enter(context);
      --current->open_spans_;
    };
    host->read_value = [](tn_context* context, const tn_value* value) -> const void* {
      Enter(context);
      const auto found = current->scalars_.find(value);
      return found != current->scalars_.end() ? &found->second : nullptr;
    };
    host->add_device = [](tn_context* context, const tn_device_info* info) -> tn_status* {
      Enter(context);
      const tn_device_info copy = Padded(info);
      current->listed_.push_back(
          {copy, copy.name != nullptr ? copy.name : "", copy.target != nullptr ? copy.target : ""});
      return nullptr;
    };
    std::apply([](auto&... functions) { (Ignore(functions), ...); },
               std::tie(host->log, host->progress, host->cache_get, host->cache_put,
                        host->get_extension, host->can_fuse, host->allocate_output,
                        host->count_items, host->get_item, host->charge_memory));
    std::apply(
        [](auto&... functions) { (Refuse(functions), ...); },
        std::tie(host->set_type, host->fuse, host->expand, host->hand_back, host->store_weight,
                 host->make_string, host->append_item, host->append_tensor));
    return host;
  };
  static const std::array<const tn_host*, 2> kTables = {make(false), make(true)};
  return kTables[newer ? 1 : 0];
}

BareHost::BareHost(const Session& session, bool newer)
    : session_(session),
      newer_(newer),
      structs_(newer),
      plugin_(EnterPlugin(session.device().library)),
      statuses_before_(live_statuses) {
  current = this;
  tn_context* context = NewContext();
  Succeed(plugin_->init(context, &backend_), "init");
  Expire(context);
  Require(backend_ != nullptr, "init gave no backend");
}

BareHost::~BareHost() { current = nullptr; }

tn_context* BareHost::NewContext(void* device) {
  auto* context = structs_.New<tn_context>();
  context->threads = 1;
  context->device = device;
  context->host = Table(newer_);
  return context;
}

tn_value* BareHost::NewScalar(float number) {
  auto* value = structs_.New<tn_value>();
  value->name = "scalar";
  value->flags = TN_VALUE_CONSTANT;
  value->dtype = TN_F32;
  scalars_[value] = number;
  return value;
}

std::vector<ListedDevice> BareHost::List(tn_status* (*list)(tn_context*), const std::string& name) {
  listed_.clear();
  if (list != nullptr) Succeed(list(listing_context_), name);
  return listed_;
}

std::vector<ListedDevice> BareHost::ListDevices() {
  return List(backend_->list_devices, "list_devices");
}

std::vector<ListedDevice> BareHost::ListTargets() {
  return List(Padded(backend_).list_targets, "list_targets");
}

std::pair<int32_t, std::string> BareHost::Take(tn_status* status) {
  const Status copy = status != nullptr ? Open(status) : Status{TN_OK, ""};
  Discard(status);
  return {copy.code, copy.message};
}

void BareHost::Succeed(tn_status* status, const std::string& call) {
  Require(status == nullptr, call + " failed: " + Take(status).second);
}

void BareHost::RequireTidy() const {
  Require(live_statuses == statuses_before_, "a status was neither returned nor discarded");
  Require(open_spans_ == 0, "begin_span and end_span do not pair up");
  if (const char* misuse = misuse_) Fail(misuse);
  structs_.RequireIntact();
}

OpenDevice::OpenDevice(BareHost& host, uint32_t index)
    : backend_(Padded(&host.backend())), context_(host.NewContext()) {
  const std::vector<ListedDevice> listed = host.ListDevices();
  Require(index < listed.size(), "list_devices gave fewer devices than before");
  info_ = listed[index].info;
  if (backend_.open_device == nullptr) return;
  void* device = nullptr;
  BareHost::Succeed(backend_.open_device(context_, index, &device), "open_device");
  BareHost::Expire(std::exchange(context_, host.NewContext(device)));
}

OpenDevice::~OpenDevice() {
  ReleaseAll();
  if (backend_.close_device != nullptr) backend_.close_device(context_);
}

void OpenDevice::ReleaseAll() {
  for (void* queue : queues_) BareHost::Take(backend_.queues->finish(context_, queue));
  queues_.clear();
  for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
}

OpenDevice::Block OpenDevice::Allocate(uint64_t bytes) {
  bytes = (bytes + alignment() - 1) / alignment() * alignment();
  Block block;
  if (backend_.memory == nullptr) {
    block.mapped = std::aligned_alloc(alignment(), bytes);
    Defer([block] { std::free(block.mapped); });
  } else {
    BareHost::Succeed(backend_.memory->allocate(context_, bytes, &block.handle, &block.mapped),
                      "allocate of " + std::to_string(bytes) + " bytes");
    Defer([this, block] { backend_.memory->release(context_, block.handle); });
  }
  return block;
}

void* OpenDevice::NewQueue() {
  if (backend_.queues == nullptr) return nullptr;
  void* queue = nullptr;
  BareHost::Succeed(backend_.queues->create_queue(context_, &queue), "create_queue");
  queues_.push_back(queue);
  Defer([this, queue] { backend_.queues->destroy_queue(context_, queue); });
  return queue;
}

void* OpenDevice::NewEvent() {
  if (Padded(backend_.queues).create_event == nullptr) Skip("the device has no events");
  void* event = nullptr;
  BareHost::Succeed(backend_.queues->create_event(context_, &event), "create_event");
  Defer([this, event] { backend_.queues->destroy_event(context_, event); });
  return event;
}

void OpenDevice::Write(void* queue, const Block& to, uint64_t offset, std::string_view from) {
  const tn_buffer buffer{to.handle, offset, from.size()};
  if (backend_.memory != nullptr) {
    return BareHost::Succeed(backend_.memory->write(context_, queue, &buffer, from.data()),
                             "write");
  }
  Finish(queue);
  std::memcpy(static_cast<char*>(to.mapped) + offset, from.data(), from.size());
}

void OpenDevice::Read(void* queue, std::string& to, const Block& from, uint64_t offset) {
  const tn_buffer buffer{from.handle, offset, to.size()};
  if (backend_.memory != nullptr) {
    return BareHost::Succeed(backend_.memory->read(context_, queue, to.data(), &buffer), "read");
  }
  Finish(queue);
  std::memcpy(to.data(), static_cast<char*>(from.mapped) + offset, to.size());
}

void OpenDevice::Finish(void* queue) {
  if (backend_.queues == nullptr) return;
  BareHost::Succeed(backend_.queues->finish(context_, queue), "finish");
}

}  // namespace tenon::conformance
