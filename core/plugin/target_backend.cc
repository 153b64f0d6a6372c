#include "core/plugin/target_backend.h"

#include <span>

namespace tenon::core {
namespace {

void KeepFromRunning(tn_kernel& kernel) {
  kernel.bind = nullptr;
  kernel.unbind = nullptr;
  kernel.launch = [](tn_context*, const tn_call* call) -> tn_status* {
    for (const tn_arg* output : std::span(call->outputs, call->num_outputs)) {
      if (output != nullptr && output->data != nullptr)
        std::memset(output->data, 0, output->buffer.bytes);
    }
    return nullptr;
  };
}

tn_memory_api NoMemory() {
  auto api = NewTable<tn_memory_api>();
  api.allocate = [](tn_context*, uint64_t, void** handle, void**) -> tn_status* {
    static char nothing = 0;
    *handle = &nothing;
    return nullptr;
  };
  api.write = [](tn_context*, void*, const tn_buffer*, const void*) -> tn_status* {
    return nullptr;
  };
  api.read = [](tn_context*, void*, void* to, const tn_buffer* from) -> tn_status* {
    std::memset(to, 0, from->bytes);
    return nullptr;
  };
  return api;
}

tn_queue_api NoQueues() {
  auto api = NewTable<tn_queue_api>();
  api.create_queue = [](tn_context*, void**) -> tn_status* { return nullptr; };
  api.finish = [](tn_context*, void*) -> tn_status* { return nullptr; };
  return api;
}

}  // namespace

Backend BackendForTarget(const Backend& real) {
  Backend backend = real;
  backend.table.get_extension = nullptr;
  if (backend.memory) backend.memory = NoMemory();
  if (backend.queues) backend.queues = NoQueues();
  if (backend.convert_layout) KeepFromRunning(*backend.convert_layout);
  for (auto& [name, kernel] : backend.private_ops) KeepFromRunning(kernel);
  for (auto& [op, claims] : backend.claims) {
    for (Claim& claim : claims) {
      if (claim.kernel) KeepFromRunning(*claim.kernel);
    }
  }
  return backend;
}

}  // namespace tenon::core
