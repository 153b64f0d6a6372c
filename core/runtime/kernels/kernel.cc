#include "core/runtime/kernels/kernel.h"

#include <cstring>

#include "core/base/limits.h"
#include "core/plugin/view.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

constexpr uint64_t kMaxBytes = 16 * kMaxElements;

class WeightServices final : public Services {
 public:
  WeightServices(const KernelSite& site, std::vector<std::shared_ptr<const Weight>>& held)
      : site_(site), held_(held) {}

  Status StoreWeight(tn_context* context, const tn_weight& weight, const tn_arg** stored) override {
    if (weight.fill == nullptr) return Internal("tn_weight lacks the required `fill`");
    if (weight.bytes > std::min(site_.space.max_buffer_bytes, kMaxBytes)) {
      return Unsupported("a weight of ", weight.bytes,
                         " bytes is past the device's largest buffer");
    }
    std::vector<Tensor> sources;
    for (const tn_value* source : std::span(weight.sources, weight.num_sources)) {
      const Tensor* data = source != nullptr ? View::DataOf(source) : nullptr;
      if (source != nullptr && data == nullptr) {
        return Internal("a weight is to be made from ", Quoted(source->name),
                        ", which is not known yet");
      }
      sources.push_back(data != nullptr ? *data : Tensor());
    }
    TN_ASSIGN_OR_RETURN(
        auto made, site_.weights.Derived(
                       *site_.device, site_.space, sources, TextOrEmpty(weight.tag), weight.bytes,
                       [&](void* to) { return FromC(weight.fill(context, weight.user, to)); }));
    *stored = &held_.emplace_back(std::move(made))->argument;
    return Ok();
  }

  Status HandBack(const tn_node* node, std::string_view reason) override {
    if (site_.handed_back == nullptr) return Services::HandBack(node, reason);
    if (node == nullptr || node->body != nullptr)
      return Internal("in `prepare`, `hand_back` takes a node of the fused node's body");
    site_.handed_back->push_back(node->index);
    return Ok();
  }

  Status ChargeMemory(uint64_t bytes) override {
    TN_ASSIGN_OR_RETURN(auto made, site_.weights.StandIn(site_.space, bytes));
    held_.push_back(std::move(made));
    return Ok();
  }

  void NoteCacheMiss() override {
    if (const auto& precompiled = site_.device->precompiled())
      refusal_ = precompiled->AllowCompiling();
  }

  Status Interruption() override { return refusal_; }

 private:
  Status refusal_;
  const KernelSite& site_;
  std::vector<std::shared_ptr<const Weight>>& held_;
};

// `take` gives an owner to what the callback made, which must be freed even if the plugin compiled
// it against the application's will.
template <typename Take, typename Callback, typename... Args>
Status CallAt(const KernelSite& site, std::vector<std::shared_ptr<const Weight>>& weights,
              const Take& take, Callback callback, Args... args) {
  TN_RETURN_IF_ERROR(CheckStop());
  WeightServices services(site, weights);
  Status status = DeviceContext(*site.device, site.environment, &services).Call(callback, args...);
  if (status.ok()) take();
  return services.Interruption().ok() ? status : services.Interruption();
}

size_t HashOf(const ShapeKey& key) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(key.data()), key.size() * sizeof key[0]});
}

}  // namespace

void AppendToKey(ShapeKey& key, DType dtype, DimSpan dims, const void* data) {
  key.push_back(std::ssize(dims));
  key.insert(key.end(), dims.begin(), dims.end());
  if (data == nullptr) return;
  const auto append = [&](const void* bytes, uint64_t size) {
    const size_t at = key.size();
    key.resize(at + (size + 7) / 8);
    if (size > 0) std::memcpy(&key[at], bytes, size);
  };
  if (dtype != TN_STRING) return append(data, ByteSize(dtype, ElementCount(dims)));
  for (const tn_string& text : std::span(static_cast<const tn_string*>(data), ElementCount(dims))) {
    key.push_back(static_cast<int64_t>(text.length));
    append(text.data, text.length);
  }
}

Prepared::~Prepared() {
  if (kernel != nullptr) DeviceContext(*kernel->device_).Free(kernel->table_.unprepare, plan);
}

StatusOr<std::shared_ptr<Kernel>> Kernel::Create(const KernelSite& site, const tn_kernel& table,
                                                 const tn_node* node) {
  auto kernel = std::make_shared<Kernel>(table);
  kernel->device_ = site.device;
  kernel->unread_.resize(node->num_inputs);
  if (table.create == nullptr) return kernel;
  auto result = NewTable<tn_created>();
  result.unread_inputs = kernel->unread_.data();
  const auto take = [&] {
    kernel->state_ = result.state;
    kernel->created_ = true;
  };
  TN_RETURN_IF_ERROR(CallAt(site, kernel->weights_, take, table.create, table.user, node, &result));
  return kernel;
}

Kernel::~Kernel() {
  if (created_) DeviceContext(*device_).Free(table_.destroy, state_);
}

StatusOr<std::shared_ptr<const Prepared>> Kernel::Prepare(
    const KernelSite& site, const ShapeKey& key, size_t num_outputs,
    const std::function<const tn_node*()>& show) {
  const size_t hash = table_.prepare != nullptr ? HashOf(key) : 0;
  for (const auto& [its_hash, entry] : prepared_) {
    auto earlier = its_hash == hash ? entry.lock() : nullptr;
    if (earlier != nullptr && (table_.prepare == nullptr || earlier->key == key)) return earlier;
  }
  auto prepared = std::make_shared<Prepared>();
  prepared->outputs.assign(num_outputs, NewTable<tn_output_plan>());
  if (table_.prepare != nullptr) {
    std::vector<tn_output_plan*> outputs;
    outputs.reserve(num_outputs);
    for (tn_output_plan& output : prepared->outputs) outputs.push_back(&output);
    auto result = NewTable<tn_prepared>();
    result.outputs = outputs.data();
    // Nothing may throw between the plugin's making a plan and its having an owner.
    prepared->key = key;
    Count(site.environment.counters->prepares);
    const auto take = [&] {
      prepared->kernel = shared_from_this();
      prepared->plan = result.plan;
    };
    TN_RETURN_IF_ERROR(
        CallAt(site, prepared->weights, take, table_.prepare, state(), show(), &result));
    prepared->scratch_bytes = result.scratch_bytes;
    uint64_t most = result.scratch_bytes;
    for (const tn_output_plan& output : prepared->outputs) most = std::max(most, output.bytes);
    if (most > kMaxBytes) return OutOfMemory("`prepare` asked for ", most, " bytes");
  }
  if (prepared_.size() == prepared_.capacity())
    std::erase_if(prepared_, [](const auto& entry) { return entry.second.expired(); });
  prepared_.emplace_back(hash, prepared);
  return prepared;
}

}  // namespace tenon::core
