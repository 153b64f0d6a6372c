#include "plugins/reference/temporaries.h"

#include <pthread.h>

#include <algorithm>

namespace tenon::reference {
namespace {

// Each thread's innermost ledger. A thread_local in a plugin crashes Clang 16's leak checker.
class Innermost {
 public:
  Innermost() : has_key_(pthread_key_create(&key_, nullptr) == 0) {}
  ~Innermost() {
    if (has_key_) pthread_key_delete(key_);
    has_key_ = false;
  }

  Ledger* Get() const {
    return has_key_ ? static_cast<Ledger*>(pthread_getspecific(key_)) : nullptr;
  }
  void Set(Ledger* ledger) const {
    if (has_key_) pthread_setspecific(key_, ledger);
  }

 private:
  pthread_key_t key_ = 0;
  bool has_key_;
};

Innermost innermost;

}  // namespace

Ledger::Ledger(const sdk::Context* context) : context_(context), outer_(innermost.Get()) {
  innermost.Set(this);
}

Ledger::~Ledger() { innermost.Set(outer_); }

void Ledger::Take(uint64_t bytes) {
  Ledger* ledger = innermost.Get();
  if (ledger == nullptr || ledger->context_ == nullptr) return;
  const uint64_t held = ledger->held_ + bytes;
  if (held > ledger->allowed_) {
    ledger->context_->ChargeMemory(held - ledger->allowed_);
    ledger->allowed_ = held;
  }
  ledger->held_ = held;
}

void Ledger::Give(uint64_t bytes) {
  if (Ledger* ledger = innermost.Get()) ledger->held_ -= std::min(bytes, ledger->held_);
}

}  // namespace tenon::reference
