#include "absl/cleanup/cleanup.h"
#include "core/api/handles.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

// Whether another thread was at work in the executor when an ancestor of this process forked.
bool IsLeftBehind(const tn_executor& handle) {
  return handle.fork_depth.load(std::memory_order_relaxed) != ForkDepth() &&
         (handle.in_use.load(std::memory_order_acquire) || handle.runner.joinable());
}

// Guard, for a function that needs the executor to itself. `body` receives it.
template <typename Body>
tn_status* GuardAlone(const char* function, tn_executor* handle, const Body& body,
                      Required first = {}, Required second = {}) {
  return Guard(function, {handle, first, second}, [&]() -> Status {
    if (IsLeftBehind(*handle)) {
      return Unsupported(
          function, ": the executor was running when this process was forked; create a new one");
    }
    if (handle->in_use.exchange(true, std::memory_order_acquire)) {
      return Invalid(function, ": another thread is using the executor; give each thread its own");
    }
    const absl::Cleanup done = [&] { handle->in_use.store(false, std::memory_order_release); };
    handle->fork_depth.store(ForkDepth(), std::memory_order_relaxed);
    if (handle->runner.joinable() && std::string_view(function) != "tn_executor_wait") {
      return Invalid(function, ": a run was started; call tn_executor_wait first");
    }
    return body(*handle->executor);
  });
}

}  // namespace

tn_status* tn_executor_create(const tn_program* program, tn_executor** executor) {
  return Guard(__func__, {program, executor}, [&] {
    std::unique_ptr<Executor> made = program->program->NewExecutor();
    *executor = new tn_executor{{}, std::move(made)};
    return Ok();
  });
}

tn_status* tn_executor_bind_input(tn_executor* executor, uint32_t index, const tn_tensor* tensor) {
  const bool restores = tensor == nullptr && index >= kFirstDefault;
  const auto bind = [&](Executor& self) {
    return self.BindInput(index, restores ? nullptr : &tensor->value);
  };
  return GuardAlone(__func__, executor, bind, restores ? Required() : tensor);
}

tn_status* tn_executor_bind_output(tn_executor* executor, uint32_t index, tn_tensor* tensor) {
  const bool unbinds = tensor == nullptr;
  const auto bind = [&](Executor& self) {
    return self.BindOutput(index, unbinds ? nullptr : &tensor->value);
  };
  return GuardAlone(__func__, executor, bind, unbinds ? Required() : tensor);
}

tn_status* tn_executor_keep_on_device(tn_executor* executor, uint32_t index, int32_t keep) {
  return GuardAlone(__func__, executor,
                    [&](Executor& self) { return self.KeepOnDevice(index, keep != 0); });
}

tn_status* tn_executor_output_type(tn_executor* executor, uint32_t index, tn_type** type) {
  const auto body = [&](Executor& self) { return GiveType(self.OutputType(index), type); };
  return GuardAlone(__func__, executor, body, type);
}

tn_status* tn_executor_set_seed(tn_executor* executor, uint64_t seed) {
  return GuardAlone(__func__, executor, [&](Executor& self) {
    self.random_state() = {seed, 0};
    return Ok();
  });
}

tn_status* tn_executor_set_timeout(tn_executor* executor, uint64_t milliseconds) {
  return GuardAlone(__func__, executor, [&](Executor& self) {
    self.SetTimeout(milliseconds);
    return Ok();
  });
}

tn_status* tn_executor_run(tn_executor* executor) {
  return GuardAlone(__func__, executor, [&](Executor& self) {
    self.Arm();
    return self.Run();
  });
}

tn_status* tn_executor_start(tn_executor* executor) {
  return GuardAlone(__func__, executor, [&](Executor& self) {
    self.Arm();
    executor->runner = std::thread([executor, &self] {
      executor->outcome = Guard("tn_executor_start", {}, [&] { return self.Run(); });
    });
    return Ok();
  });
}

tn_status* tn_executor_wait(tn_executor* executor) {
  return GuardAlone(__func__, executor, [&](Executor&) {
    if (!executor->runner.joinable()) return Invalid("tn_executor_wait: no run was started");
    executor->runner.join();
    return FromC(std::exchange(executor->outcome, nullptr));
  });
}

void tn_executor_cancel(tn_executor* executor) {
  if (IsUsable(executor)) executor->executor->Cancel();
}

tn_status* tn_executor_output(tn_executor* executor, uint32_t index, tn_tensor** tensor) {
  const auto body = [&](Executor& self) -> Status {
    TN_ASSIGN_OR_RETURN(const RuntimeValue* result, self.Result(index));
    return GiveTensor(*result, tensor);
  };
  return GuardAlone(__func__, executor, body, tensor);
}

tn_status* tn_executor_state_length(tn_executor* executor, uint64_t* length) {
  const auto body = [&](Executor& self) -> Status {
    TN_ASSIGN_OR_RETURN(const State* state, self.FindState());
    *length = state->length();
    return Ok();
  };
  return GuardAlone(__func__, executor, body, length);
}

tn_status* tn_executor_reset_state(tn_executor* executor) {
  return GuardAlone(__func__, executor, [&](Executor& self) -> Status {
    TN_ASSIGN_OR_RETURN(State* const state, self.FindState());
    return state->Reset();
  });
}

tn_status* tn_executor_truncate_state(tn_executor* executor, uint64_t length) {
  return GuardAlone(__func__, executor, [&](Executor& self) -> Status {
    TN_ASSIGN_OR_RETURN(State* const state, self.FindState());
    return state->Truncate(length);
  });
}

tn_status* tn_executor_state(tn_executor* executor, const char* name, tn_tensor** tensor) {
  const auto body = [&](Executor& self) { return GiveTensor(self.GetState(name), tensor); };
  return GuardAlone(__func__, executor, body, name, tensor);
}

tn_status* tn_executor_set_state(tn_executor* executor, const char* name, const tn_tensor* tensor) {
  const auto body = [&](Executor& self) { return self.SetState(name, tensor->value); };
  return GuardAlone(__func__, executor, body, name, tensor);
}

tn_status* tn_executor_trim(tn_executor* executor) {
  return GuardAlone(__func__, executor, [&](Executor& self) {
    self.Trim();
    return Ok();
  });
}

void tn_executor_release(tn_executor* executor) {
  if (!IsUsable(executor) || IsLeftBehind(*executor)) return;
  // This call cannot refuse, so it ends another thread's run sooner than free what that is using.
  while (executor->in_use.exchange(true, std::memory_order_acquire)) {
    executor->executor->Cancel();
    std::this_thread::yield();
  }
  if (executor->runner.joinable()) {
    executor->executor->Cancel();
    executor->runner.join();
    ReleaseC(executor->outcome);
  }
  Release(executor);
}
