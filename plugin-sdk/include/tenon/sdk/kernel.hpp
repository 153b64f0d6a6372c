// Kernels. The simplest is a function, `void Relu(const Call&)`. A class can use every phase:
//
//   class Conv {
//    public:
//     explicit Conv(Creating& creating);                      // optional
//     Plan Prepare(Preparing& preparing) const;               // optional; Plan is any type
//     Binding Bind(const Call& call, const Plan& plan) const; // optional; Binding is any type
//     void Launch(const Call& call, const Plan& plan, Binding& binding) const;
//     static void Accept(const Node& node);                   // optional; may Decline()
//     static constexpr uint32_t kFlags = TN_KERNEL_...;       // optional
//   };
//
// Launch leaves out the arguments of the phases that the class does not have.
#ifndef TENON_SDK_KERNEL_HPP_
#define TENON_SDK_KERNEL_HPP_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tenon/attributes.hpp"
#include "tenon/sdk/context.hpp"
#include "tenon/sdk/node.hpp"

namespace tenon::sdk {

// A value with its memory. May be absent, as an optional input that was left out is.
class Arg {
 public:
  Arg() = default;
  explicit Arg(const tn_arg* arg) : arg_(arg) {}

  explicit operator bool() const { return arg_ != nullptr; }
  const tn_arg* raw() const { return arg_; }
  int32_t kind() const { return arg_->kind; }
  DType dtype() const { return arg_->dtype; }
  int rank() const { return arg_->rank; }
  Dims dims() const { return {arg_->dims, static_cast<size_t>(std::max(rank(), 0))}; }
  int64_t dim(int64_t axis) const { return arg_->dims[axis < 0 ? axis + rank() : axis]; }
  int64_t count() const { return ElementCount(dims()); }
  uint64_t bytes() const { return arg_->buffer.bytes; }
  const tn_buffer& buffer() const { return arg_->buffer; }
  // Null if absent.
  template <typename T = void>
  T* data() const {
    return arg_ != nullptr ? static_cast<T*>(arg_->data) : nullptr;
  }
  template <typename T>
  std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(count())};
  }

 private:
  const tn_arg* arg_ = nullptr;
};

// What `bind` and `launch` see.
class Call : public Context {
 public:
  Call(tn_context* context, const tn_call* call, AttributeView attributes = {})
      : Context(context), call_(call), attributes_(attributes) {}

  const tn_call* raw_call() const { return call_; }
  size_t num_inputs() const { return call_->num_inputs; }
  size_t num_outputs() const { return call_->num_outputs; }
  Arg input(size_t i) const { return Arg(i < num_inputs() ? call_->inputs[i] : nullptr); }
  Arg output(size_t i = 0) const { return Arg(i < num_outputs() ? call_->outputs[i] : nullptr); }
  Arg scratch() const { return Arg(call_->scratch); }
  template <typename Queue>
  Queue& queue() const {
    return *static_cast<Queue*>(call_->queue);
  }
  // Of a kernel that is a function. A class reads its attributes when it is created.
  AttributeView attributes() const { return attributes_; }

  Arg AllocateOutput(size_t index, Dims dims) const {
    Check(host().allocate_output(raw(), static_cast<uint32_t>(index),
                                 static_cast<int32_t>(dims.size()), dims.data()));
    return output(index);
  }
  tn_string MakeString(std::string_view text) const {
    tn_string result{};
    Check(host().make_string(raw(), text.data(), text.size(), &result));
    return result;
  }
  uint64_t CountItems(Arg container) const { return host().count_items(raw(), container.raw()); }
  Arg Item(Arg container, uint64_t index) const {
    return Arg(host().get_item(raw(), container.raw(), index));
  }
  void AppendItem(size_t output, Arg item) const {
    Check(host().append_item(raw(), static_cast<uint32_t>(output), item.raw()));
  }
  Arg AppendTensor(size_t output, Dims dims) const {
    const tn_arg* tensor = nullptr;
    Check(host().append_tensor(raw(), static_cast<uint32_t>(output),
                               static_cast<int32_t>(dims.size()), dims.data(), &tensor));
    return Arg(tensor);
  }

 private:
  const tn_call* call_;
  AttributeView attributes_;
};

// What `create` and `prepare` share.
class NodeContext : public Context {
 public:
  NodeContext(tn_context* context, const tn_node* node) : Context(context), node_(context, node) {}

  const Node& node() const { return node_; }
  Value input(size_t i) const { return node_.input(i); }
  Value output(size_t i = 0) const { return node_.output(i); }
  AttributeView attributes() const { return node_.attributes(); }

  // Calls `fill(void* destination)` only if the program has nothing yet under these sources and
  // this tag. The result may be kept in the kernel or plan that is being made.
  template <typename Fill>
  Arg StoreWeight(const std::vector<Value>& sources, const std::string& tag, uint64_t bytes,
                  const Fill& fill) const {
    std::vector<const tn_value*> raw_sources;
    raw_sources.reserve(sources.size());
    for (const Value& source : sources) raw_sources.push_back(source.raw());
    tn_weight weight{};
    weight.size = sizeof weight;
    weight.num_sources = static_cast<uint32_t>(raw_sources.size());
    weight.sources = raw_sources.data();
    weight.tag = tag.c_str();
    weight.bytes = bytes;
    weight.user = const_cast<Fill*>(&fill);
    weight.fill = [](tn_context* context, void* user, void* destination) {
      return internal::Guard(context, [&] { (*static_cast<const Fill*>(user))(destination); });
    };
    const tn_arg* stored = nullptr;
    Check(host().store_weight(raw(), &weight, &stored));
    return Arg(stored);
  }

 private:
  Node node_;
};

class Creating : public NodeContext {
 public:
  Creating(tn_context* context, const void* user, const tn_node* node, tn_created* result)
      : NodeContext(context, node), user_(user), result_(result) {}

  // What was given to the Registry with this kernel.
  template <typename T>
  const T& user() const {
    return *static_cast<const T*>(user_);
  }
  // Says that `Launch` never reads this input.
  void SkipInput(size_t i) {
    if (i < node().num_inputs()) result_->unread_inputs[i] = 1;
  }

 private:
  const void* user_;
  tn_created* result_;
};

class Preparing : public NodeContext {
 public:
  Preparing(tn_context* context, const tn_node* node, tn_prepared* result)
      : NodeContext(context, node), result_(result) {}

  void SetScratch(uint64_t bytes) { result_->scratch_bytes = bytes; }
  void SetOutputBytes(size_t output, uint64_t bytes) { result_->outputs[output]->bytes = bytes; }
  void AllowOverwrite(size_t output, size_t input) {
    if (input < 32) result_->outputs[output]->may_overwrite |= 1U << input;
  }
  void AllowView(size_t output, size_t input, uint64_t offset) {
    result_->outputs[output]->view_of = static_cast<uint32_t>(input + 1);
    result_->outputs[output]->view_offset = offset;
  }

 private:
  tn_prepared* result_;
};

using KernelFunction = void (*)(const Call&);

namespace internal {

template <typename K>
concept HasPrepare = requires(const K& kernel, Preparing& preparing) { kernel.Prepare(preparing); };
template <typename K>
using PlanOf = decltype(std::declval<const K&>().Prepare(std::declval<Preparing&>()));
template <typename K>
concept HasBind = HasPrepare<K> && requires(const K& kernel, const Call& call,
                                            const PlanOf<K>& plan) { kernel.Bind(call, plan); };
template <typename K>
using BindingOf = decltype(std::declval<const K&>().Bind(std::declval<const Call&>(),
                                                         std::declval<const PlanOf<K>&>()));

template <typename T>
void Delete(tn_context* /*context*/, void* object) {
  delete static_cast<T*>(object);
}

template <typename K>
void Launch(tn_context* context, const tn_call* raw) {
  const K& kernel = *static_cast<const K*>(raw->state);
  const Call call(context, raw);
  if constexpr (HasBind<K>) {
    kernel.Launch(call, *static_cast<const PlanOf<K>*>(raw->plan),
                  *static_cast<BindingOf<K>*>(raw->binding));
  } else if constexpr (HasPrepare<K>) {
    kernel.Launch(call, *static_cast<const PlanOf<K>*>(raw->plan));
  } else {
    kernel.Launch(call);
  }
}

class FunctionKernel {
 public:
  explicit FunctionKernel(Creating& creating)
      : function_(creating.user<KernelFunction>()), attributes_(creating.attributes()) {}
  void Launch(const Call& call) const {
    function_(Call(call.raw(), call.raw_call(), attributes_.view()));
  }

 private:
  KernelFunction function_;
  Attributes attributes_;
};

}  // namespace internal

// The C table for a kernel class.
template <typename K>
tn_kernel MakeKernel(const void* user = nullptr) {
  using internal::Guard;
  tn_kernel table{};
  table.size = sizeof table;
  if constexpr (requires { K::kFlags; }) table.flags = K::kFlags;
  table.user = user;
  table.create = [](tn_context* context, const void* data, const tn_node* node, tn_created* out) {
    return Guard(context, [&] {
      if constexpr (std::is_constructible_v<K, Creating&>) {
        Creating creating(context, data, node, out);
        out->state = new K(creating);
      } else {
        out->state = new K();
      }
    });
  };
  table.destroy = internal::Delete<K>;
  if constexpr (internal::HasPrepare<K>) {
    using Plan = internal::PlanOf<K>;
    table.prepare = [](tn_context* context, const void* state, const tn_node* node,
                       tn_prepared* out) {
      return Guard(context, [&] {
        Preparing preparing(context, node, out);
        out->plan = new Plan(static_cast<const K*>(state)->Prepare(preparing));
      });
    };
    table.unprepare = internal::Delete<Plan>;
    if constexpr (internal::HasBind<K>) {
      table.bind = [](tn_context* context, const tn_call* call, void** binding) {
        return Guard(context, [&] {
          *binding = new internal::BindingOf<K>(
              static_cast<const K*>(call->state)
                  ->Bind(Call(context, call), *static_cast<const Plan*>(call->plan)));
        });
      };
      table.unbind = internal::Delete<internal::BindingOf<K>>;
    }
  }
  table.launch = [](tn_context* context, const tn_call* call) {
    return Guard(context, [&] { internal::Launch<K>(context, call); });
  };
  return table;
}

}  // namespace tenon::sdk

#endif  // TENON_SDK_KERNEL_HPP_
