/* A device that works in host memory. Each kernel has done its work when it returns. */
#include "tenon/plugin.h"

#include <stdlib.h>

#include "ops.h"

/* When the node's shapes are new. With no `create`, the state is the kernel's `user`. */
static tn_status* prepare(tn_context* context, const void* state, const tn_node* node,
                          tn_prepared* result) {
  task* made = NULL;
  tn_status* status = create_task(context, state, node, &made);
  result->plan = made;
  return status;
}

static void* address_of(const tn_arg* arg) { return arg != NULL ? arg->data : NULL; }

/* When its tensors have moved. */
static tn_status* bind_operands(tn_context* context, const tn_call* call, void** binding) {
  operands* all = create_operands(call->num_inputs, call->num_outputs);
  if (all == NULL) return out_of_memory(context);
  void** next = all->addresses;
  for (uint32_t i = 0; i < call->num_inputs; ++i) *next++ = address_of(call->inputs[i]);
  for (uint32_t i = 0; i < call->num_outputs; ++i) *next++ = address_of(call->outputs[i]);
  *binding = all;
  return NULL;
}

/* In every run. */
static tn_status* launch(tn_context* context, const tn_call* call) {
  const task* work = call->plan;
  return status_of(context, TN_INVALID, work->run(work->plan, call->binding));
}

static void free_object(tn_context* context, void* object) {
  (void)context;
  free(object);
}

#define CLAIM(name, types, how)                                             \
  &(const tn_claim){.size = sizeof(tn_claim),                               \
                    .op = name,                                             \
                    .dtypes = types,                                        \
                    .user = &how,                                           \
                    .accepts = accept_node,                                 \
                    .kernel = &(const tn_kernel){.size = sizeof(tn_kernel), \
                                                 .user = &how,              \
                                                 .prepare = prepare,        \
                                                 .unprepare = free_object,  \
                                                 .bind = bind_operands,     \
                                                 .unbind = free_object,     \
                                                 .launch = launch}},

static const tn_claim* const claims[] = {FOR_EACH_OP(CLAIM)};

/* If the hardware is missing, return TN_NOT_FOUND with what to install. */
static tn_status* list_devices(tn_context* context) {
  const tn_device_info info = {.size = sizeof info, .name = "my_plugin in host memory"};
  return context->host->add_device(context, &info);
}

const tn_backend backend = {.size = sizeof(tn_backend),
                            .list_devices = list_devices,
                            .claims = claims,
                            .num_claims = sizeof claims / sizeof claims[0]};
