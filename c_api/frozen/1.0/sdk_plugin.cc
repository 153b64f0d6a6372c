// A plugin as a vendor wrote it with the SDK of 1.0. It is compiled with today's headers.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "tenon/sdk.hpp"

namespace {

namespace sdk = tenon::sdk;

constexpr tenon::DTypeSet kF32 = tenon::DTypes(TN_F32);

// It works in host memory, and its work is done when each call returns.
class Device {
 public:
  static void List(sdk::DeviceList& list) {
    tn_device_info info{};
    info.name = "A device of the SDK of 1.0";
    list.Add(info);
  }
  Device(const sdk::Context& context, uint32_t /*index*/) {
    context.Log(TN_LOG_DEBUG, context.Option("greeting").value_or("opened"));
  }

  struct Event {
    explicit Event(Device& /*device*/) {}
    void Wait() {}
  };
  struct Queue {
    explicit Queue(Device& /*device*/) {}
    void Finish() {}
    void Record(Event& /*event*/) {}
    void WaitFor(Event& /*event*/) {}
  };
};

void LeakyRelu(const sdk::Call& call) {
  const float alpha = call.attributes().Float("alpha");
  const std::span<float> x = call.input(0).elements<float>();
  call.ParallelFor(call.output().count(), [&](int64_t i, uint32_t /*worker*/) {
    call.output().data<float>()[i] = x[i] < 0 ? alpha * x[i] : x[i];
  });
}

// Of one node of `old.Scale`, or of a fused row of them.
class Scale {
 public:
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;
  static void Accept(const sdk::Node& node) { sdk::RequireDTypes(node, kF32); }

  explicit Scale(sdk::Creating& creating) {
    const float by = creating.attributes().Float("by");
    by_ = creating.StoreWeight({}, std::string(tenon::DTypeName(TN_F32)) + std::to_string(by),
                               sizeof by, [&](void* to) { std::memcpy(to, &by, sizeof by); });
  }
  int64_t Prepare(sdk::Preparing& preparing) const {
    const sdk::TraceSpan span(preparing, "compile");
    preparing.Progress("compiling", 0);
    if (!preparing.output().has_shape()) sdk::Decline("the shape is not known");
    if (!preparing.CacheGet("key")) preparing.CachePut("key", "entry");
    preparing.AllowOverwrite(0, 0);
    preparing.SetScratch(0);
    return preparing.output().count();
  }
  float* Bind(const sdk::Call& call, const int64_t& /*count*/) const {
    return call.output().data<float>();
  }
  void Launch(const sdk::Call& call, const int64_t& count, float*& y) const {
    const float* x = call.input(0).data<float>();
    std::transform(x, x + count, y, [&](float value) { return value * *by_.data<float>(); });
  }

 private:
  sdk::Arg by_;
};

void InferScale(const sdk::Inferring& inferring) {
  const sdk::Value x = inferring.node().input(0);
  if (x.dtype() != TN_F32) sdk::Invalid("it takes f32");
  inferring.SetType(0, x);
}

void Rewrite(sdk::Rewriter& rewriter) {
  for (const sdk::Node& node : rewriter.nodes()) {
    const sdk::Node next = node.output().sole_consumer();
    if (!rewriter.IsFree(node) || node.op() != "old.Scale" || next.op() != "old.Scale") continue;
    const float by = node.attributes().Float("by") * next.attributes().Float("by");
    rewriter.Fuse({.op = "old.Scales",
                   .nodes = {node, next},
                   .attributes = tenon::Attributes().SetFloat("by", by)});
  }
}

void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  registry.Claim("LeakyRelu", kF32, LeakyRelu).version = 1;
  registry.Op(
      {.name = "old.Scale",
       .doc = "x * by.",
       .definition = "<float by = 1.0>(x) => (y) { y = x * @by }",
       .infer = InferScale,
       .examples = {{"(f32[n] x) => (y) { y = old.Scale<by = 2.0>(old.Scale<by = 4.0>(x)) }",
                     "(f32[n] x) => (y) { y = x * 8 }"}}});
  registry.Claim<Scale>("old.Scale", kF32);
  registry.PrivateOp<Scale>("old.Scales");
  registry.Rewrite(Rewrite);
}

}  // namespace

TENON_PLUGIN("frozen_sdk", "Tenon", "1.0", TN_PLUGIN_REENTRANT, Register)
