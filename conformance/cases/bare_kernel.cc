#include "conformance/cases/bare_kernel.h"

#include "conformance/generation/data.h"
#include "tenon/elements.hpp"

namespace tenon::conformance {
namespace {

void Accept(tn_status* status, const std::string& call) {
  const auto [code, message] = BareHost::Take(status);
  if (code == TN_UNSUPPORTED) throw CaseEnded(Outcome::kUnsupported, message);
  Require(code == TN_OK, call + " failed: " + message);
}

template <typename T>
void Wipe(T* table) {
  *table = {.size = table->size};
}

}  // namespace

std::string Ramp(DType dtype, int start, int step) {
  std::string bytes(ByteSize(dtype, BareKernel::kCount), '\0');
  for (int i = 0; i < BareKernel::kCount; ++i)
    StoreDouble(dtype, bytes.data(), i, start + step * i);
  return bytes;
}

const tn_claim* FindClaim(const DeviceFixture& fixture, std::string_view op, DType dtype) {
  const tn_backend& backend = fixture.device.backend();
  for (const tn_claim* table : std::span(backend.claims, backend.num_claims)) {
    const tn_claim claim = Padded(table);
    if (claim.op == op && claim.version <= 1 && claim.kernel != nullptr &&
        Contains(claim.dtypes, dtype)) {
      return table;
    }
  }
  return nullptr;
}

BareKernel::BareKernel(DeviceFixture& fixture, const tn_claim* claim, std::vector<DType> inputs,
                       Attributes attributes, bool wipe_arguments)
    : fixture_(fixture),
      structs_(fixture.host.structs()),
      claim_(Padded(claim)),
      kernel_(Padded(claim_.kernel)),
      dtypes_(std::move(inputs)),
      attributes_(std::move(attributes)),
      wipe_arguments_(wipe_arguments),
      call_(structs_.New<tn_call>()) {
  call_->num_inputs = static_cast<uint32_t>(dtypes_.size());
  call_->num_outputs = 1;
  call_->queue = fixture.device.NewQueue();
  call_->state = kernel_.user;
  dtypes_.push_back(IsQuantized() ? dtypes_[0] : DType{TN_F32});
  if (claim_.accepts != nullptr) {
    Show("accepts", [&](tn_context* context, const tn_node* node) {
      return claim_.accepts(context, claim_.user, node);
    });
  }
  if (kernel_.create != nullptr) {
    std::vector<uint8_t> unread(call_->num_inputs);
    auto* created = structs_.New<tn_created>();
    created->unread_inputs = unread.data();
    Show("create", [&](tn_context* context, const tn_node* node) {
      return kernel_.create(context, kernel_.user, node, created);
    });
    call_->state = created->state;
    Undo(kernel_.destroy, created->state);
  }
  if (kernel_.prepare != nullptr) {
    auto* prepared = structs_.New<tn_prepared>();
    auto* plan = structs_.New<tn_output_plan>();
    prepared->outputs = &plan;
    Show("prepare", [&](tn_context* context, const tn_node* node) {
      return kernel_.prepare(context, call_->state, node, prepared);
    });
    call_->plan = prepared->plan;
    scratch_bytes_ = static_cast<int64_t>(prepared->scratch_bytes);
    Undo(kernel_.unprepare, prepared->plan);
  }
  for (const DType dtype : dtypes_) args_.push_back(MakeArg(dtype, &kCount));
  call_->inputs = args_.data();
  call_->outputs = &args_.back();
  call_->scratch = MakeArg(TN_U8, &scratch_bytes_);
  if (kernel_.bind != nullptr) {
    Accept(kernel_.bind(fixture.device.context(), call_, &call_->binding), "bind");
    Undo(kernel_.unbind, call_->binding);
  }
}

void BareKernel::Show(const std::string& name,
                      const std::function<tn_status*(tn_context*, const tn_node*)>& callback) {
  std::vector<tn_value*> values;
  for (const DType dtype : dtypes_) {
    auto* value = structs_.New<tn_value>();
    value->name = "value";
    value->dtype = dtype;
    value->rank = 1;
    value->index = static_cast<uint32_t>(values.size());
    value->dims = &kCount;
    values.push_back(value);
  }
  const auto list = std::make_shared<std::vector<const tn_value*>>(values.begin(), values.end());
  fixture_.device.Defer([list] {});
  auto* node = structs_.New<tn_node>();
  node->name = "node";
  node->op = claim_.op;
  node->version = 1;
  node->inputs = list->data();
  node->outputs = &list->back();
  node->attributes = attributes_.view().data();
  node->num_inputs = call_->num_inputs;
  node->num_outputs = 1;
  node->num_attributes = static_cast<uint32_t>(attributes_.view().size());
  const auto quantizations = IsQuantized() ? Quantize(node) : std::vector<tn_quantization*>();
  tn_context* context = fixture_.host.NewContext(fixture_.device.context()->device);
  tn_status* status = callback(context, node);
  BareHost::Expire(context);
  if (wipe_arguments_) {
    Wipe(node);
    for (tn_value* value : values) Wipe(value);
    for (tn_quantization* quantization : quantizations) Wipe(quantization);
  }
  Accept(status, name);
}

std::vector<tn_quantization*> BareKernel::Quantize(tn_node* node) {
  std::vector<tn_quantization*> made;
  for (const DType dtype : dtypes_) {
    const bool is_output = made.size() == node->num_inputs;
    auto* quantization = made.emplace_back(structs_.New<tn_quantization>());
    quantization->axis = -1;
    quantization->scale =
        fixture_.host.NewScalar(is_output ? static_cast<float>(node->num_inputs) : 1);
    quantization->min = static_cast<int32_t>(IntegerRange(dtype).first);
    quantization->max = static_cast<int32_t>(IntegerRange(dtype).second);
  }
  const auto list = std::make_shared<std::vector<const tn_quantization*>>(made.begin(), made.end());
  fixture_.device.Defer([list] {});
  node->input_quantization = list->data();
  node->output_quantization = &list->back();
  return made;
}

void BareKernel::Undo(void (*release)(tn_context*, void*), void* object) {
  tn_context* context = fixture_.device.context();
  if (release != nullptr) fixture_.device.Defer([=] { release(context, object); });
}

const tn_arg* BareKernel::MakeArg(DType dtype, const int64_t* count) {
  const uint64_t bytes = ByteSize(dtype, *count);
  const OpenDevice::Block& block =
      blocks_.emplace_back(bytes > 0 ? fixture_.device.Allocate(bytes) : OpenDevice::Block{});
  auto* arg = structs_.New<tn_arg>();
  arg->dtype = dtype;
  arg->rank = 1;
  arg->dims = count;
  arg->data = block.mapped;
  arg->buffer = {block.handle, 0, bytes};
  return arg;
}

tn_status* BareKernel::TryLaunch() {
  // A call that was bound stays valid until it is unbound.
  if (!wipe_arguments_ || kernel_.bind != nullptr)
    return kernel_.launch(fixture_.device.context(), call_);
  auto* copy = structs_.New<tn_call>();
  *copy = *call_;
  tn_status* status = kernel_.launch(fixture_.device.context(), copy);
  Wipe(copy);
  return status;
}

void BareKernel::SetInput(size_t input, int start, int step) {
  fixture_.device.Write(queue(), blocks_[input], 0,
                        fixture_.Noise(0) = Ramp(dtypes_[input], start, step));
}

void BareKernel::ClearOutput() { SetInput(call_->num_inputs, 0, 0); }

const std::string& BareKernel::ReadOutput() {
  return fixture_.Read(queue(), blocks_[call_->num_inputs], 0, ByteSize(dtypes_.back(), kCount));
}

void BareKernel::ExpectOutput(int start, int step, const std::string& when) {
  const std::string expected = Ramp(dtypes_.back(), start, step);
  RequireSameBytes(fixture_.ReadNow(queue(), blocks_[call_->num_inputs], expected.size()), expected,
                   when);
}

}  // namespace tenon::conformance
