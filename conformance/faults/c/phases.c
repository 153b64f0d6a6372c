#include "phases.h"

#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "fault.h"

typedef struct {
  Compute* compute;
  Attributes attributes;
  AxisSplit last_split; /* For PLAN_KEYED_BY_COUNT. */
} State;

typedef struct {
  AxisSplit split;
  const tn_arg* packed; /* Gemm's constant b as [n, depth], or null. */
  float workspace[];    /* For WORKSPACE_IN_PLAN. */
} Plan;

typedef struct {
  float bounds[kMaxArgs]; /* For BOUNDS_READ_IN_BIND. */
} Binding;

static double Number(const tn_node* node, const char* name) {
  for (uint32_t i = 0; i < node->num_attributes; ++i) {
    const tn_attribute* attribute = node->attributes[i];
    if (strcmp(attribute->name, name) != 0) continue;
    if (attribute->type == TN_ATTRIBUTE_FLOAT) return *(const float*)attribute->data;
    return (double)*(const int64_t*)attribute->data;
  }
  return 0;
}

static tn_status* Create(tn_context* context, const void* user, const tn_node* node,
                         tn_created* result) {
  tn_status* status = NewZeroed(context, sizeof(State), &result->state);
  if (status) return status;
  State* state = result->state;
  state->compute = *(Compute* const*)user;
  state->attributes = (Attributes){.axis = (int64_t)Number(node, "axis"),
                                   .last_index = Number(node, "select_last_index") != 0,
                                   .exclusive = Number(node, "exclusive") != 0,
                                   .reverse = Number(node, "reverse") != 0,
                                   .fmod = Number(node, "fmod") != 0,
                                   .trans_a = Number(node, "transA") != 0,
                                   .trans_b = Number(node, "transB") != 0,
                                   .alpha = (float)Number(node, "alpha"),
                                   .beta = (float)Number(node, "beta"),
                                   .epsilon = (float)Number(node, "epsilon")};
  return NULL;
}

static void Discard(tn_context* context, void* made) { free(made); }

typedef struct {
  const tn_value* b;
  bool transposed;
} Packing;

static tn_status* FillPacked(tn_context* context, void* user, void* destination) {
  const Packing* packing = user;
  const float* b = context->host->read_value(context, packing->b);
  const int64_t rows = packing->b->dims[0], columns = packing->b->dims[1];
  for (int64_t i = 0; i < rows * columns; ++i) {
    ((float*)destination)[packing->transposed ? i : i % columns * rows + i / columns] = b[i];
  }
  return NULL;
}

static tn_status* Pack(tn_context* context, Packing packing, const tn_arg** packed) {
  const int64_t count = packing.b->dims[0] * packing.b->dims[1];
  if (!(packing.b->flags & TN_VALUE_CONSTANT) || count == 0) return NULL;
  const tn_weight weight = {
      .size = sizeof(tn_weight),
      .num_sources = 1,
      .sources = &packing.b,
      .tag = packing.transposed && !Has(WEIGHT_TAG_OMITS_TRANSPOSE) ? "b transposed" : "b",
      .bytes = (uint64_t)count * sizeof(float),
      .fill = FillPacked,
      .user = &packing};
  return context->host->store_weight(context, &weight, packed);
}

static int64_t CountOf(AxisSplit split) { return split.outer * split.length * split.inner; }

static bool RanksFit(const tn_value* const* values, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    if (values[i] && values[i]->rank > kMaxRank) return false;
  }
  return true;
}

static tn_status* Prepare(tn_context* context, const void* shared, const tn_node* node,
                          tn_prepared* result) {
  const State* state = shared;
  if (!RanksFit(node->inputs, node->num_inputs) || !RanksFit(node->outputs, node->num_outputs)) {
    return context->host->error(TN_UNSUPPORTED, "a tensor has too many axes");
  }
  AxisSplit split = SplitAt(node->inputs[0]->dims, node->inputs[0]->rank, state->attributes.axis);
  const tn_arg* packed = NULL;
  if (state->compute == Softmax) {
    if (Has(PLAN_KEYED_BY_COUNT)) {
      if (CountOf(state->last_split) == CountOf(split)) split = state->last_split;
      ((State*)shared)->last_split = split;
    }
    result->scratch_bytes = (uint64_t)split.length * sizeof(float);
  } else if (state->compute == CumSum) {
    result->outputs[0]->may_overwrite = !state->attributes.exclusive || Has(EXCLUSIVE_SUM_IN_PLACE);
  } else if (state->compute == Gemm) {
    tn_status* status =
        Pack(context, (Packing){node->inputs[1], state->attributes.trans_b}, &packed);
    if (status) return status;
  }
  const size_t extra = Has(WORKSPACE_IN_PLAN) ? result->scratch_bytes : 0;
  tn_status* status = NewZeroed(context, sizeof(Plan) + extra, &result->plan);
  if (status) return status;
  Plan* plan = result->plan;
  plan->split = split;
  plan->packed = packed;
  return NULL;
}

static void* DataOf(const tn_arg* arg) {
  return kVariant.queued ? AddressOf(&arg->buffer) : arg->data;
}

static void Describe(const tn_arg* const* args, uint32_t count, Tensor* tensors) {
  for (uint32_t i = 0; i < count; ++i) {
    if (!args[i]) continue;
    Tensor* tensor = &tensors[i];
    *tensor = (Tensor){DataOf(args[i]), args[i]->dtype, args[i]->rank, 1, {0}};
    for (int32_t d = 0; d < tensor->rank; ++d) tensor->count *= tensor->dims[d] = args[i]->dims[d];
  }
}

static bool KeepsBounds(const tn_call* call) {
  return Has(BOUNDS_READ_IN_BIND) && ((const State*)call->state)->compute == Clip;
}

static tn_status* Bind(tn_context* context, const tn_call* call, void** binding) {
  tn_status* status = NewZeroed(context, sizeof(Binding), binding);
  if (status || !KeepsBounds(call)) return status;
  for (uint32_t i = 1; i < call->num_inputs; ++i) {
    if (call->inputs[i]) ((Binding*)*binding)->bounds[i] = *(const float*)call->inputs[i]->data;
  }
  return NULL;
}

static tn_status* Launch(tn_context* context, const tn_call* call) {
  const State* state = call->state;
  const Plan* plan = call->plan;
  Job job = {.attributes = state->attributes, .split = plan->split};
  job.workspace = Has(WORKSPACE_IN_PLAN) ? (float*)plan->workspace : DataOf(call->scratch);
  Describe(call->inputs, call->num_inputs, job.in);
  Describe(call->outputs, call->num_outputs, job.out);
  if (plan->packed) {
    job.in[1].data = DataOf(plan->packed);
    job.attributes.trans_b = true;
  }
  for (int i = 1; KeepsBounds(call) && i < kMaxArgs; ++i) {
    if (job.in[i].data) job.in[i].data = &((Binding*)call->binding)->bounds[i];
  }
  if (kVariant.queued) {
    EnqueueJob(call->queue, state->compute, &job);
    return NULL;
  }
  return state->compute(&job) ? NULL : context->host->error(TN_INVALID, "a bad index or divisor");
}

tn_kernel KernelFor(Compute* const* compute) {
  return (tn_kernel){.size = sizeof(tn_kernel),
                     .user = compute,
                     .create = Create,
                     .destroy = Discard,
                     .prepare = Prepare,
                     .unprepare = Discard,
                     .bind = Bind,
                     .unbind = Discard,
                     .launch = Launch};
}
