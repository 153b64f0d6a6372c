#include "core/plugin/call_context.h"

#include "core/plugin/view.h"
#include "core/system/fork.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

constexpr std::string_view kOutOfOrder = "a call out of order: ";

Status OutOfOrder(std::string_view function, std::string_view phase) {
  return WithCause(Internal(kOutOfOrder, "`", function, "` may be called only in ", phase),
                   Cause::kCallOutOfOrder);
}

// How many statuses this thread has given to plugins and not got back.
thread_local int64_t statuses_out = 0;

tn_status* Lend(tn_status* status) {
  if (status != nullptr) ++statuses_out;
  return status;
}

// The fork depth at which a library's driver was first called, which may be now. It takes no lock,
// since a fork may come at any time.
uint32_t NoteDriverUse(const void* library) {
  struct Use {
    const void* library;
    uint32_t fork_depth;
    const Use* next;
  };
  static constinit std::atomic<const Use*> latest = nullptr;
  for (const Use* use = latest; use != nullptr; use = use->next) {
    if (use->library == library) return use->fork_depth;
  }
  auto* use = new Use{library, ForkDepth(), latest};
  while (!latest.compare_exchange_weak(use->next, use)) {
  }
  return use->fork_depth;
}

StatusOr<DimSpan> ReadShape(int32_t rank, const int64_t* dims) {
  if (rank < 0 || (rank > 0 && dims == nullptr))
    return Internal("a kernel asked for no valid shape");
  const DimSpan shape(dims, rank);
  TN_RETURN_IF_ERROR(CheckLimits(shape));
  if (!AllKnown(shape)) return Internal("a kernel asked for a negative dimension");
  return shape;
}

}  // namespace

Status Services::AddDevice(const tn_device_info&) {
  return OutOfOrder("add_device", "`list_devices` and `list_targets`");
}
Status Services::SetType(uint32_t, DType, int32_t, const int64_t*) {
  return OutOfOrder("set_type", "`infer`");
}
Status Services::Fuse(const tn_fusion&) { return OutOfOrder("fuse", "`rewrite`"); }
Status Services::CanFuse(std::span<const tn_node* const>) {
  return OutOfOrder("can_fuse", "`rewrite`");
}
Status Services::Expand(const tn_node*, std::string_view) {
  return OutOfOrder("expand", "`rewrite` and `decompose`");
}
Status Services::HandBack(const tn_node*, std::string_view) {
  return OutOfOrder("hand_back", "`rewrite` and the `prepare` of a fused node");
}
Status Services::StoreWeight(tn_context*, const tn_weight&, const tn_arg**) {
  return OutOfOrder("store_weight", "`create` and `prepare`");
}
Status Services::AllocateOutput(uint32_t, DimSpan) {
  return OutOfOrder("allocate_output", "`launch`");
}
Status Services::MakeString(std::string_view, tn_string*) {
  return OutOfOrder("make_string", "`launch`");
}
Status Services::GetItems(const tn_arg*, uint64_t, uint64_t*, const tn_arg**) {
  return OutOfOrder("get_item", "`launch`");
}
Status Services::AppendItem(uint32_t, const tn_arg*) {
  return OutOfOrder("append_item", "`launch`");
}
Status Services::AppendTensor(uint32_t, DimSpan, const tn_arg**) {
  return OutOfOrder("append_tensor", "`launch`");
}
Status Services::ChargeMemory(uint64_t) {
  return OutOfOrder("charge_memory", "`create`, `prepare` and `launch`");
}

// No exception leaves these, since a plugin's frames lie above them.
struct HostFunctions {
  static CallContext& Of(tn_context* context) { return *static_cast<CallContext*>(context); }

  // Runs `body`. If memory runs out, the callback fails when it returns.
  template <typename Body>
  static void Guard(tn_context* context, const Body& body) noexcept {
    try {
      body(Of(context));
    } catch (const std::exception&) {
      Of(context).misuse_ = absl::ResourceExhaustedError("");
    }
  }

  template <typename Body>
  static Status Serve(tn_context* context, const Body& body) noexcept {
    struct NoServices final : Services {};
    Status status = absl::ResourceExhaustedError("");
    Guard(context, [&](CallContext& self) {
      NoServices none;
      status = body(self.services_ != nullptr ? *self.services_ : none);
      if (self.environment_.validate && CauseDetail(status, Cause::kCallOutOfOrder)) {
        self.misuse_ = ValidationFinding(MessageOf(status));
      }
    });
    return status;
  }

  template <typename Body>
  static tn_status* Fallible(tn_context* context, const Body& body) noexcept {
    return Lend(ToC(Serve(context, body)));
  }

  static tn_status* Error(int32_t code, const char* message) {
    return Lend(ToC(code, message != nullptr ? message : "no reason given"));
  }
  static int32_t StatusCode(const tn_status* status) {
    return status != nullptr ? status->code : int32_t{TN_OK};
  }
  static const char* StatusMessage(const tn_status* status) {
    return status != nullptr ? status->message.c_str() : "";
  }
  static void ReleaseStatus(tn_status* status) {
    if (status != nullptr) --statuses_out;
    ReleaseC(status);
  }

  static void WriteLog(tn_context* context, int32_t level, const char* message) {
    Guard(context, [&](CallContext& self) {
      self.environment_.log.Write(level, Cat(self.plugin_.name(), ": ", TextOrEmpty(message)));
    });
  }

  static const char* Option(tn_context* context, const char* key) {
    const char* value = nullptr;
    Guard(context, [&](CallContext& self) {
      const auto& options = self.environment_.plugin_options;
      if (options.empty()) return;
      self.plugin_.NoteOptionRead(TextOrEmpty(key));
      const auto found = options.find(Cat(self.plugin_.name(), ".", TextOrEmpty(key)));
      if (found != options.end()) value = found->second.c_str();
    });
    return value;
  }

  static void ParallelFor(tn_context* context, uint64_t count, tn_task task, void* user) {
    ThreadPool* pool = Of(context).environment_.pool.get();
    return pool != nullptr ? pool->ParallelFor(count, task, user)
                           : ThreadPool::SerialFor(count, task, user);
  }

  static tn_status* Progress(tn_context* context, const char* what, double fraction) {
    return Fallible(context, [&](Services& services) -> Status {
      TN_RETURN_IF_ERROR(CheckStop());
      TN_RETURN_IF_ERROR(services.Interruption());
      const ProgressCallback& callback = Of(context).environment_.progress;
      const bool stop = what != nullptr && callback.call != nullptr &&
                        callback.call(callback.user.get(), what, fraction) != 0;
      return stop ? MakeError(TN_CANCELLED, {"the application cancelled the work"}) : Ok();
    });
  }

  static bool KeepsSpans(const CallContext& self) {
    return self.environment_.trace != nullptr || self.environment_.validate;
  }
  static void BeginSpan(tn_context* context, const char* name) {
    if (!KeepsSpans(Of(context))) return;
    Guard(context,
          [&](CallContext& self) { self.spans_.emplace_back(TextOrEmpty(name), Trace::Now()); });
  }
  static void EndSpan(tn_context* context) {
    if (!KeepsSpans(Of(context))) return;
    Guard(context, [&](CallContext& self) {
      if (self.spans_.empty()) {
        if (self.environment_.validate)
          self.misuse_ = ValidationFinding(Cat(kOutOfOrder, "`end_span` with no span open"));
        return;
      }
      const auto& [name, start] = self.spans_.back();
      if (Trace* trace = self.environment_.trace.get()) {
        trace->Add({name.starts_with("compile") ? "compile" : "plugin", name, start, Trace::Now()});
      }
      self.spans_.pop_back();
    });
  }

  static std::string_view Bytes(const void* data, uint64_t size) {
    return {static_cast<const char*>(data), size};
  }
  static Tensor OwnBytes(std::string bytes) {
    const auto kept = std::make_shared<std::string>(std::move(bytes));
    return Tensor::Borrow(TN_U8, Dims{std::ssize(*kept)}, {kept, kept->data()});
  }
  static std::string PrecompiledKey(std::string_view key) {
    return Digest().Add("cache entry").Add(key).Hex();
  }
  // No tensor for a miss.
  static Tensor FindCached(CallContext& self, std::string_view key) {
    Precompiled* precompiled = self.cache_scope_->precompiled.get();
    const std::string own_key = precompiled != nullptr ? PrecompiledKey(key) : "";
    if (const CompiledEntry* entry = precompiled != nullptr ? precompiled->Find(own_key) : nullptr)
      return entry->data;
    Tensor found;
    if (const FileCache* cache = self.environment_.cache.get()) {
      if (auto bytes = cache->Get(Digest(self.cache_scope_->prefix).Add(key)))
        found = OwnBytes(*std::move(bytes));
    }
    if (precompiled != nullptr && precompiled->records()) precompiled->Record({own_key, found});
    if (!found && self.services_ != nullptr) self.services_->NoteCacheMiss();
    return found;
  }
  static int32_t CacheGet(tn_context* context, const void* key, uint64_t key_bytes,
                          tn_string* entry) {
    bool hit = false;
    Guard(context, [&](CallContext& self) {
      const Tensor found =
          self.cache_scope_ != nullptr ? FindCached(self, Bytes(key, key_bytes)) : Tensor();
      Count(found ? self.environment_.counters->cache_hits
                  : self.environment_.counters->cache_misses);
      if (!found) return;
      self.lent_.push_back(found);
      *entry = {static_cast<const char*>(found.data()), found.bytes()};
      hit = true;
    });
    return hit ? 1 : 0;
  }
  static void CachePut(tn_context* context, const void* key_data, uint64_t key_bytes,
                       const void* entry_data, uint64_t entry_bytes) {
    Guard(context, [&](CallContext& self) {
      if (self.cache_scope_ == nullptr) return;
      const std::string_view key = Bytes(key_data, key_bytes);
      const std::string_view entry = Bytes(entry_data, entry_bytes);
      if (const FileCache* cache = self.environment_.cache.get())
        cache->Put(Digest(self.cache_scope_->prefix).Add(key), entry);
      Precompiled* precompiled = self.cache_scope_->precompiled.get();
      if (precompiled == nullptr) return;
      if (precompiled->records())
        precompiled->Record({PrecompiledKey(key), OwnBytes(std::string(entry))});
      // The plugin could not use the compiled file's entry, and has made its own.
      if (self.services_ != nullptr) self.services_->NoteCacheMiss();
    });
  }

  static const void* GetExtension(tn_context*, const char*, uint32_t) { return nullptr; }

  static const void* Read(tn_context* context, const tn_value* value) {
    const Tensor* data = value != nullptr ? View::DataOf(value) : nullptr;
    const void* result = nullptr;
    if (data == nullptr) return nullptr;
    Guard(context, [&](CallContext& self) {
      // A plugin may ask again for each element, which must not copy the tensor each time.
      if (!self.read_.contains(data)) {
        StatusOr<Tensor> aligned = data->Aligned();
        if (!aligned.ok()) return void(self.misuse_ = aligned.status());
        self.read_[data] = *std::move(aligned);
      }
      result = self.read_[data].data();
    });
    return result;
  }

  static tn_status* AddDevice(tn_context* context, const tn_device_info* info) {
    return Fallible(context, [&](Services& s) { return s.AddDevice(CopyTable(info)); });
  }
  static tn_status* SetType(tn_context* context, uint32_t index, int32_t dtype, int32_t rank,
                            const int64_t* dims) {
    return Fallible(context, [&](Services& s) { return s.SetType(index, dtype, rank, dims); });
  }
  static tn_status* Fuse(tn_context* context, const tn_fusion* fusion) {
    return Fallible(context, [&](Services& s) { return s.Fuse(CopyTable(fusion)); });
  }
  static int32_t CanFuse(tn_context* context, const tn_node* const* nodes, uint32_t count) {
    return Serve(context, [&](Services& s) { return s.CanFuse({nodes, count}); }).ok() ? 1 : 0;
  }
  static tn_status* Expand(tn_context* context, const tn_node* node, const char* text) {
    return Fallible(context, [&](Services& s) { return s.Expand(node, TextOrEmpty(text)); });
  }
  static tn_status* HandBack(tn_context* context, const tn_node* node, const char* reason) {
    return Fallible(context, [&](Services& s) { return s.HandBack(node, TextOrEmpty(reason)); });
  }
  static tn_status* StoreWeight(tn_context* context, const tn_weight* weight,
                                const tn_arg** stored) {
    return Fallible(context,
                    [&](Services& s) { return s.StoreWeight(context, CopyTable(weight), stored); });
  }
  static tn_status* AllocateOutput(tn_context* context, uint32_t index, int32_t rank,
                                   const int64_t* dims) {
    return Fallible(context, [&](Services& s) -> Status {
      TN_ASSIGN_OR_RETURN(const DimSpan shape, ReadShape(rank, dims));
      return s.AllocateOutput(index, shape);
    });
  }
  static tn_status* MakeString(tn_context* context, const char* data, uint64_t length,
                               tn_string* result) {
    return Fallible(context, [&](Services& s) { return s.MakeString({data, length}, result); });
  }
  static uint64_t CountItems(tn_context* context, const tn_arg* container) {
    uint64_t count = 0;
    Serve(context, [&](Services& s) {
      return s.GetItems(container, 0, &count, nullptr);
    }).IgnoreError();
    return count;
  }
  static const tn_arg* GetItem(tn_context* context, const tn_arg* container, uint64_t index) {
    uint64_t count = 0;
    const tn_arg* item = nullptr;
    Serve(context, [&](Services& s) {
      return s.GetItems(container, index, &count, &item);
    }).IgnoreError();
    return item;
  }
  static tn_status* AppendItem(tn_context* context, uint32_t index, const tn_arg* item) {
    return Fallible(context, [&](Services& s) { return s.AppendItem(index, item); });
  }
  static tn_status* AppendTensor(tn_context* context, uint32_t index, int32_t rank,
                                 const int64_t* dims, const tn_arg** tensor) {
    return Fallible(context, [&](Services& s) -> Status {
      TN_ASSIGN_OR_RETURN(const DimSpan shape, ReadShape(rank, dims));
      return s.AppendTensor(index, shape, tensor);
    });
  }
  static tn_status* ChargeMemory(tn_context* context, uint64_t bytes) {
    return Fallible(context, [&](Services& s) { return s.ChargeMemory(bytes); });
  }

  static constexpr tn_host kTable = {
      .size = sizeof(tn_host),
      .abi_version = TN_ABI_VERSION,
      .error = Error,
      .status_code = StatusCode,
      .status_message = StatusMessage,
      .status_release = ReleaseStatus,
      .log = WriteLog,
      .option = Option,
      .parallel_for = ParallelFor,
      .progress = Progress,
      .begin_span = BeginSpan,
      .end_span = EndSpan,
      .cache_get = CacheGet,
      .cache_put = CachePut,
      .get_extension = GetExtension,
      .add_device = AddDevice,
      .read_value = Read,
      .set_type = SetType,
      .fuse = Fuse,
      .can_fuse = CanFuse,
      .expand = Expand,
      .hand_back = HandBack,
      .store_weight = StoreWeight,
      .allocate_output = AllocateOutput,
      .make_string = MakeString,
      .count_items = CountItems,
      .get_item = GetItem,
      .append_item = AppendItem,
      .append_tensor = AppendTensor,
      .charge_memory = ChargeMemory,
  };
};

CallContext::CallContext(const Plugin& plugin, const Environment& environment, Services* services)
    : tn_context(NewTable<tn_context>()),
      plugin_(plugin),
      environment_(environment),
      services_(services) {
  threads = environment.threads;
  host = &HostFunctions::kTable;
  flags = environment.fast_precision ? TN_CONTEXT_FAST_PRECISION : 0;
  if (plugin.backend().memory || plugin.backend().queues)
    driver_fork_depth_ = NoteDriverUse(plugin.identity());
}

bool CallContext::is_left_behind() const {
  const uint32_t depth = ForkDepth();
  return depth > 0 && (driver_fork_depth_.value_or(depth) != depth ||
                       (plugin_.lock() != nullptr && plugin_.lock()->is_abandoned()));
}

Status CallContext::LeftBehindError() const {
  return MakeError(TN_DEVICE_LOST,
                   {"the plugin ", plugin_.name(),
                    " was in use before this process was forked, and cannot work in the "
                    "child; fork before it is first used, or spawn a new process"});
}

void CallContext::Begin() { statuses_before_ = statuses_out; }

Status CallContext::End(tn_status* result) {
  if (result != nullptr) --statuses_out;
  Status status = FromC(result);
  if (!misuse_.ok()) {
    status = CodeOf(misuse_) == TN_OUT_OF_MEMORY ? OutOfMemory("out of host memory") : misuse_;
    misuse_ = Ok();
  } else if (environment_.validate && status.ok()) {
    if (!spans_.empty())
      status = ValidationFinding(Cat("the span ", Quoted(spans_[0].first), " was left open"));
    if (statuses_out > statuses_before_)
      status = ValidationFinding("a status was leaked: return it, or discard it");
  }
  for (const auto& [source, tensor] : read_) tensor.Evict();
  read_.clear();
  for (const Tensor& entry : lent_) entry.Evict();
  lent_.clear();
  spans_.clear();
  return status;
}

}  // namespace tenon::core
