/* A device with memory of its own, and queues on which work runs after the call has returned.
 * This file maps what Tenon asks for onto the driver. */
#include "tenon/plugin.h"

#include <stdlib.h>

#include "driver.h"
#include "ops.h"

static void free_object(tn_context* context, void* object) {
  (void)context;
  free(object);
}

/* ---- Memory --------------------------------------------------------------------------------- */

static tn_status* allocate(tn_context* context, uint64_t bytes, void** handle, void** mapped) {
  (void)mapped; /* Only for memory that the host can read and write where it lies. */
  *handle = driver_allocate(bytes);
  return status_of(context, TN_OUT_OF_MEMORY, *handle == NULL ? "the device is full" : NULL);
}

static void release(tn_context* context, void* handle) {
  (void)context;
  driver_free(handle);
}

static tn_status* write_buffer(tn_context* context, void* queue, const tn_buffer* to,
                               const void* from) {
  (void)context;
  driver_copy(queue, driver_address(to->handle, to->offset), from, to->bytes);
  return NULL;
}

static tn_status* read_buffer(tn_context* context, void* queue, void* to, const tn_buffer* from) {
  (void)context;
  driver_copy(queue, to, driver_address(from->handle, from->offset), from->bytes);
  return NULL;
}

static const tn_memory_api memory = {.size = sizeof(tn_memory_api),
                                     .allocate = allocate,
                                     .release = release,
                                     .write = write_buffer,
                                     .read = read_buffer};

/* ---- Queues: each executor has its own ------------------------------------------------------ */

static tn_status* create_queue(tn_context* context, void** queue) {
  *queue = driver_create_queue();
  return *queue != NULL ? NULL : out_of_memory(context);
}

static void destroy_queue(tn_context* context, void* queue) {
  (void)context;
  driver_destroy_queue(queue);
}

/* This driver fails only on wrong data. One that can lose its device returns TN_DEVICE_LOST. */
static tn_status* finish(tn_context* context, void* queue) {
  return status_of(context, TN_INVALID, driver_wait(driver_end(queue)));
}

/* With events, Tenon can give other devices work while this one is busy. */
static tn_status* create_event(tn_context* context, void** event) {
  *event = calloc(1, sizeof(driver_fence));
  return *event != NULL ? NULL : out_of_memory(context);
}

static tn_status* record_event(tn_context* context, void* queue, void* event) {
  (void)context;
  *(driver_fence*)event = driver_end(queue);
  return NULL;
}

static tn_status* wait_event(tn_context* context, void* queue, void* event) {
  const driver_fence* fence = event;
  if (queue == NULL) return status_of(context, TN_INVALID, driver_wait(*fence));
  driver_barrier(queue, *fence);
  return NULL;
}

static const tn_queue_api queues = {.size = sizeof(tn_queue_api),
                                    .create_queue = create_queue,
                                    .destroy_queue = destroy_queue,
                                    .finish = finish,
                                    .create_event = create_event,
                                    .destroy_event = free_object,
                                    .record_event = record_event,
                                    .wait_event = wait_event};

/* ---- Kernels: Tenon keeps a plan and a binding until the work that uses them is done -------- */

/* When the node's shapes are new. This is the place to compile or pick the device's code. With no
 * `create`, the state is the kernel's `user`. */
static tn_status* prepare(tn_context* context, const void* state, const tn_node* node,
                          tn_prepared* result) {
  task* made = NULL;
  tn_status* status = create_task(context, state, node, &made);
  result->plan = made;
  return status;
}

static void* address_of(const tn_arg* arg) {
  return arg != NULL ? driver_address(arg->buffer.handle, arg->buffer.offset) : NULL;
}

/* When its tensors have moved. This is the place to make descriptors or command lists. */
static tn_status* bind_operands(tn_context* context, const tn_call* call, void** binding) {
  operands* all = create_operands(call->num_inputs, call->num_outputs);
  if (all == NULL) return out_of_memory(context);
  void** next = all->addresses;
  for (uint32_t i = 0; i < call->num_inputs; ++i) *next++ = address_of(call->inputs[i]);
  for (uint32_t i = 0; i < call->num_outputs; ++i) *next++ = address_of(call->outputs[i]);
  *binding = all;
  return NULL;
}

/* In every run. It only enqueues. */
static tn_status* launch(tn_context* context, const tn_call* call) {
  (void)context;
  driver_launch(call->queue, call->plan, call->binding);
  return NULL;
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

/* ---- The plugin ----------------------------------------------------------------------------- */

/* If the hardware is missing, return TN_NOT_FOUND with what to install. */
static tn_status* list_devices(tn_context* context) {
  const tn_device_info info = {.size = sizeof info,
                               .flags = TN_DEVICE_SOFTWARE,
                               .name = "my_plugin on a simulated accelerator",
                               .kind = TN_DEVICE_GPU,
                               .alignment = DRIVER_ALIGNMENT};
  return context->host->add_device(context, &info);
}

/* A driver with a context of its own adds `open_device`, and finds it in `context->device`. */
const tn_backend backend = {.size = sizeof(tn_backend),
                            .list_devices = list_devices,
                            .memory = &memory,
                            .queues = &queues,
                            .claims = claims,
                            .num_claims = sizeof claims / sizeof claims[0]};
