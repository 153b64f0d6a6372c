// Lets the header-only C++ API keep one copy of a variable for the whole process.
#include <dlfcn.h>

#include "core/api/handles.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

struct Entry {
  std::string name;
  const void* address;
  const Entry* next;
};

// The list only grows, and takes no lock, which a fork could leave held.
std::atomic<const Entry*> entries = nullptr;

// The program itself needs no such help, so a failure is ignored.
void KeepLoaded(const void* address) {
  Dl_info library{};
  if (dladdr(address, &library) == 0) return;
  if (dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

const void* FirstOf(const char* name, const void* address) {
  const Entry* head = entries.load();
  auto added = std::make_unique<Entry>(Entry{name, address, nullptr});
  do {
    for (const Entry* entry = head; entry != nullptr; entry = entry->next) {
      if (entry->name == name) return entry->address;
    }
    added->next = head;
  } while (!entries.compare_exchange_strong(head, added.get()));
  return added.release()->address;
}

}  // namespace

tn_status* tn_process_share(const char* name, const void* address, const void** first) {
  return Guard(__func__, {name, address, first}, [&] {
    KeepLoaded(address);
    *first = FirstOf(name, address);
    return Ok();
  });
}
