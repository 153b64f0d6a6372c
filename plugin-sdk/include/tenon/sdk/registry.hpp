// Collects what a plugin registers, and exports it.
#ifndef TENON_SDK_REGISTRY_HPP_
#define TENON_SDK_REGISTRY_HPP_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tenon/sdk/context.hpp"
#include "tenon/sdk/device.hpp"
#include "tenon/sdk/kernel.hpp"
#include "tenon/sdk/rewriter.hpp"

namespace tenon::sdk {

// Sees a node before it is placed, and may Decline() it.
using AcceptFunction = void (*)(const Node&);

// What a public op's `infer` sees.
class Inferring : public Context {
 public:
  Inferring(tn_context* context, const tn_node* node) : Context(context), node_(context, node) {}
  const Node& node() const { return node_; }
  void SetType(size_t output, DType dtype, Dims dims) const {
    Check(host().set_type(raw(), static_cast<uint32_t>(output), dtype,
                          static_cast<int32_t>(dims.size()), dims.data()));
  }
  // The output has the dtype and the shape of `like`.
  void SetType(size_t output, const Value& like) const {
    Check(host().set_type(raw(), static_cast<uint32_t>(output), like.dtype(), like.rank(),
                          like.raw()->dims));
  }

 private:
  Node node_;
};

// See tn_op.
struct PublicOp {
  const char* name = nullptr;
  const char* doc = nullptr;
  const char* definition = nullptr;
  void (*infer)(const Inferring&) = nullptr;
  std::vector<std::pair<const char*, const char*>> examples = {};  // Graph, and expected or null.
  uint32_t flags = 0;
  // For a definition without a body: the statements that stand for this node. They find the inputs
  // under the definition's names, and assign the outputs. It may call Invalid() or Decline().
  std::string (*decompose)(const Node&) = nullptr;
};

// A plugin that registers ops and no device is an op library.
//
// Names and `user` pointers must last for the life of the process, as literals and statics do.
class Registry {
 public:
  Registry() { backend_.size = sizeof backend_; }
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry() = default;

  // One device that works in host memory and has no state. See tn_device_info for `target`.
  void HostDevice(const char* name, const char* target = nullptr) {
    host_device_name_ = name;
    host_device_target_ = target;
    backend_.list_devices = [](tn_context* context) {
      tn_device_info info{};
      info.size = sizeof info;
      info.name = Instance().host_device_name_;
      info.target = Instance().host_device_target_;
      return context->host->add_device(context, &info);
    };
  }
  // Devices of a class: see device.hpp.
  template <typename D>
  void Device() {
    internal::FillDeviceCallbacks<D>(backend_);
  }

  // The chips that the plugin can compile for when none is there. See `list_targets`.
  void Targets(void (*list)(DeviceList&)) {
    list_targets_ = list;
    backend_.list_targets = [](tn_context* context) {
      return internal::Guard(context, [&] {
        DeviceList targets(context);
        Instance().list_targets_(targets);
      });
    };
  }
  // Sees what made a compiled file's entries, and may Decline() them. See `accepts_origin`.
  void AcceptsOrigin(void (*accept)(const Context&, const tn_origin&)) {
    accept_origin_ = accept;
    backend_.accepts_origin = [](tn_context* context, const tn_origin* origin) {
      return internal::Guard(context,
                             [&] { Instance().accept_origin_(Context(context), *origin); });
    };
  }

  // Each Claim returns the claim, so that its flags or version can be set.
  tn_claim& Claim(const char* op, DTypeSet dtypes, KernelFunction function,
                  AcceptFunction accept = nullptr) {
    return Claim<internal::FunctionKernel>(op, dtypes, Keep(function), accept);
  }
  // For a kernel class: see kernel.hpp. `accept` takes the place of the class's own.
  template <typename K>
  tn_claim& Claim(const char* op, DTypeSet dtypes, const void* user = nullptr,
                  AcceptFunction accept = nullptr) {
    if constexpr (requires { K::Accept; }) {
      if (accept == nullptr) accept = K::Accept;
    }
    tn_claim& claim = ClaimForRewrite(op, dtypes, accept);
    claim.kernel = Keep(MakeKernel<K>(user));
    return claim;
  }
  // For an op that only the rewrite serves.
  tn_claim& ClaimForRewrite(const char* op, DTypeSet dtypes, AcceptFunction accept = nullptr) {
    tn_claim* claim = Keep(tn_claim{});
    claim->size = sizeof *claim;
    claim->op = op;
    claim->dtypes = dtypes;
    if (accept != nullptr) {
      claim->user = Keep(accept);
      claim->accepts = [](tn_context* context, const void* user, const tn_node* node) {
        return internal::Guard(
            context, [&] { (*static_cast<const AcceptFunction*>(user))(Node(context, node)); });
      };
    }
    claims_.push_back(claim);
    return *claim;
  }

  // An op that only the rewrite makes, with its kernel class.
  template <typename K>
  void PrivateOp(const char* name, const void* user = nullptr) {
    tn_op& op = AddOp(name);
    op.flags = TN_OP_PRIVATE;
    op.kernel = Keep(MakeKernel<K>(user));
  }
  // An op that models and builders can use. Claim it to give it a kernel.
  void Op(const PublicOp& spec) {
    tn_op& op = AddOp(spec.name);
    op.flags = spec.flags;
    op.doc = spec.doc;
    op.definition = spec.definition;
    op.user = Keep(spec);
    if (spec.decompose != nullptr) {
      op.decompose = [](tn_context* context, const void* user, const tn_node* node) {
        return internal::Guard(context, [&] {
          const auto* self = static_cast<const PublicOp*>(user);
          const std::string statements = self->decompose(Node(context, node));
          const std::string text = std::string(self->definition) + " {\n" + statements + "\n}";
          Context(context).Check(context->host->expand(context, node, text.c_str()));
        });
      };
    }
    if (spec.infer != nullptr) {
      op.infer = [](tn_context* context, const void* user, const tn_node* node) {
        return internal::Guard(
            context, [&] { static_cast<const PublicOp*>(user)->infer(Inferring(context, node)); });
      };
    }
    auto* examples = Keep(std::vector<const tn_example*>());
    for (const auto& [graph, expected] : spec.examples) {
      examples->push_back(Keep(tn_example{sizeof(tn_example), 0, graph, expected}));
    }
    op.examples = examples->data();
    op.num_examples = static_cast<uint32_t>(examples->size());
  }

  void Rewrite(void (*rewrite)(Rewriter&)) {
    rewrite_ = rewrite;
    backend_.rewrite = [](tn_context* context, const tn_subgraph* offered) {
      return internal::Guard(context, [&] {
        Rewriter rewriter(context, offered);
        Instance().rewrite_(rewriter);
      });
    };
  }
  template <typename K>
  void LayoutConverter() {
    backend_.convert_layout = Keep(MakeKernel<K>());
  }

  // The `init` callback of a plugin whose registrations `kRegister` makes.
  template <void (*kRegister)(Registry&)>
  static tn_status* Init(tn_context* context, const tn_backend** backend) {
    return internal::Guard(context, [&] {
      static const tn_backend* const kBackend = Instance().Build(kRegister);
      *backend = kBackend;
    });
  }

 private:
  // One for each plugin, since the SDK's symbols are hidden. Never destroyed: handles may be
  // released after static destructors have run.
  static Registry& Instance() {
    static auto* const kInstance = new Registry;
    return *kInstance;
  }

  const tn_backend* Build(void (*add_all)(Registry&)) {
    claims_.clear();  // An earlier attempt may have thrown half-way.
    ops_.clear();
    add_all(*this);
    backend_.claims = claims_.data();
    backend_.num_claims = static_cast<uint32_t>(claims_.size());
    backend_.ops = ops_.data();
    backend_.num_ops = static_cast<uint32_t>(ops_.size());
    return &backend_;
  }

  template <typename T>
  T* Keep(T object) {
    auto kept = std::make_shared<T>(std::move(object));
    kept_.push_back(kept);
    return kept.get();
  }

  tn_op& AddOp(const char* name) {
    tn_op* op = Keep(tn_op{});
    op->size = sizeof *op;
    op->name = name;
    ops_.push_back(op);
    return *op;
  }

  tn_backend backend_{};
  std::vector<const tn_claim*> claims_;
  std::vector<const tn_op*> ops_;
  std::vector<std::shared_ptr<void>> kept_;
  const char* host_device_name_ = nullptr;
  const char* host_device_target_ = nullptr;
  void (*list_targets_)(DeviceList&) = nullptr;
  void (*accept_origin_)(const Context&, const tn_origin&) = nullptr;
  void (*rewrite_)(Rewriter&) = nullptr;
};

}  // namespace tenon::sdk

// Defines the plugin's one export. `add_all` is a `void(tenon::sdk::Registry&)`.
#define TENON_PLUGIN(name, vendor, version, flags, add_all)                   \
  extern "C" const tn_plugin* tn_plugin_entry() {                             \
    static const tn_plugin kPlugin = {sizeof(tn_plugin),                      \
                                      TN_ABI_VERSION,                         \
                                      0,                                      \
                                      flags,                                  \
                                      name,                                   \
                                      vendor,                                 \
                                      version,                                \
                                      nullptr,                                \
                                      ::tenon::sdk::Registry::Init<add_all>}; \
    return &kPlugin;                                                          \
  }

#endif  // TENON_SDK_REGISTRY_HPP_
