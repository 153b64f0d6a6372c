/* A plugin as a vendor shipped it for ABI 1.0: a device with its own memory, queues that put work
 * off, events, both extensions, an op of its own, and a rewrite with a layout. Each struct that it
 * gives the host is fenced, and it fails on a node that version 1 of the op cannot have.
 *
 * Options: with `most`, `prepare` declines a result of more elements than that. `error` is added
 * to each result, to give the conformance suite something to report. */
#include "tenon/plugin.h"

#include <stdio.h>
#include <time.h>

#include "fence.h"

enum { kMaxRank = 32, kReversed = 1 };
typedef enum { kCopy, kAdd, kMul, kRelu, kScale, kAddRelu, kReverse } Op;

typedef struct Device {
  uint64_t most;
  float error;
} Device;

typedef struct State {
  Op op;
  const tn_arg* weight; /* Stands for the second input, if it is not null. */
} State;

typedef struct Plan {
  int64_t rank;
  int64_t count;
  int64_t dims[kMaxRank];
  int64_t strides[2][kMaxRank];
} Plan;

typedef struct Command {
  Op op;
  float error;
  const Plan* plan;
  void* to;
  const void* from[2];
  uint64_t bytes;
} Command;

typedef struct List {
  char* bytes;
  size_t used;
  size_t capacity;
} List;

typedef struct Queue {
  List commands;
  List stamps;
} Queue;

static void* New(size_t bytes) {
  void* memory = calloc(1, bytes);
  if (memory == NULL) abort();
  return memory;
}

static void Free(tn_context* context, void* memory) {
  (void)context;
  free(memory);
}

static tn_status* Append(List* list, const void* data, size_t bytes) {
  if (list->used + bytes > list->capacity) {
    list->capacity = 2 * (list->used + bytes);
    list->bytes = realloc(list->bytes, list->capacity);
    if (list->bytes == NULL) abort();
  }
  if (bytes > 0) memcpy(list->bytes + list->used, data, bytes);
  list->used += bytes;
  return NULL;
}

static void* AddressOf(const tn_buffer* buffer) {
  return (void*)((uintptr_t)buffer->handle + buffer->offset);
}

static int64_t CountOf(const tn_value* value) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < value->rank; ++axis) count *= value->dims[axis];
  return count;
}

/* ---- Devices, memory and queues ---- */

static tn_status* ListDevices(tn_context* context) {
  const tn_device_info* info =
      FENCED(tn_device_info, .flags = TN_DEVICE_SOFTWARE, .name = "A device of 1.0",
             .driver_version = "1", .kind = TN_DEVICE_GPU, .alignment = 16,
             .max_buffer_bytes = 1 << 28, .memory_bytes = 1 << 30, .dtypes = TN_DTYPE_BIT(TN_F32));
  tn_status* status = context->host->add_device(context, info);
  Unfence(info);
  return status;
}

static tn_status* OpenDevice(tn_context* context, uint32_t index, void** result) {
  if (index != 0) return context->host->error(TN_NOT_FOUND, "there is one device");
  const char* most = context->host->option(context, "most");
  const char* error = context->host->option(context, "error");
  Device* device = *result = New(sizeof(Device));
  device->most = most != NULL ? strtoull(most, NULL, 10) : UINT64_MAX;
  device->error = error != NULL ? (float)strtol(error, NULL, 10) : 0;
  context->host->log(context, TN_LOG_DEBUG, "opened");
  return NULL;
}

static void CloseDevice(tn_context* context) { free(context->device); }

static tn_status* Allocate(tn_context* context, uint64_t bytes, void** handle, void** mapped) {
  (void)mapped;
  if (bytes <= 1 << 28 && (*handle = malloc(bytes)) != NULL) return NULL;
  return context->host->error(TN_OUT_OF_MEMORY, "the device is full");
}

static tn_status* Enqueue(void* queue, Command command) {
  return Append(&((Queue*)queue)->commands, &command, sizeof command);
}

static tn_status* Write(tn_context* context, void* queue, const tn_buffer* to, const void* from) {
  (void)context;
  return Enqueue(queue, (Command){.to = AddressOf(to), .from = {from}, .bytes = to->bytes});
}

static tn_status* Read(tn_context* context, void* queue, void* to, const tn_buffer* from) {
  (void)context;
  return Enqueue(queue, (Command){.to = to, .from = {AddressOf(from)}, .bytes = from->bytes});
}

static void Execute(const Command* command) {
  const Plan* plan = command->plan;
  const Op op = command->op;
  if (op == kCopy) memcpy(command->to, command->from[0], command->bytes);
  for (int64_t i = 0; op != kCopy && i < plan->count; ++i) {
    float x[2] = {0, 0};
    for (int k = 0; k < 2 && command->from[k] != NULL; ++k) {
      int64_t at = 0;
      for (int64_t axis = plan->rank, rest = i; axis-- > 0; rest /= plan->dims[axis]) {
        at += rest % plan->dims[axis] * plan->strides[k][axis];
      }
      x[k] = ((const float*)command->from[k])[at];
    }
    float y = op == kMul || op == kScale ? x[0] * x[1] : command->from[1] ? x[0] + x[1] : x[0];
    if ((op == kRelu || op == kAddRelu) && y < 0) y = 0;
    if (command->error != 0) y += command->error;
    ((float*)command->to)[op == kAddRelu || op == kReverse ? plan->count - 1 - i : i] = y;
  }
}

static tn_status* Finish(tn_context* context, void* queue) {
  (void)context;
  List* list = &((Queue*)queue)->commands;
  for (size_t at = 0; at < list->used; at += sizeof(Command)) Execute((Command*)(list->bytes + at));
  list->used = 0;
  return NULL;
}

/* An event needs no state, since it is complete once it is recorded. */
static tn_status* CreateQueueOrEvent(tn_context* context, void** result) {
  (void)context;
  *result = New(sizeof(Queue));
  return NULL;
}

static void DestroyQueue(tn_context* context, void* queue) {
  free(((Queue*)queue)->commands.bytes);
  free(((Queue*)queue)->stamps.bytes);
  Free(context, queue);
}

static tn_status* RecordEvent(tn_context* context, void* queue, void* event) {
  (void)event;
  return Finish(context, queue);
}

static tn_status* WaitEvent(tn_context* context, void* queue, void* event) {
  (void)context, (void)queue, (void)event;
  return NULL;
}

/* ---- Extensions. A recording is a queue that never runs. ---- */

static tn_status* EndRecording(tn_context* context, void* queue, void** recording) {
  (void)context;
  *recording = New(sizeof(Queue));
  ((Queue*)*recording)->commands = ((Queue*)queue)->commands;
  ((Queue*)queue)->commands = (List){0};
  return NULL;
}

static tn_status* Replay(tn_context* context, void* queue, void* recording) {
  (void)context;
  const List* recorded = &((Queue*)recording)->commands;
  return Append(&((Queue*)queue)->commands, recorded->bytes, recorded->used);
}

static tn_status* Stamp(tn_context* context, void* queue) {
  Finish(context, queue);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  return Append(&((Queue*)queue)->stamps, &nanoseconds, sizeof nanoseconds);
}

static tn_status* Collect(tn_context* context, void* queue, uint64_t* nanoseconds, uint64_t count) {
  List* stamps = &((Queue*)queue)->stamps;
  if (stamps->used != count * 8) return context->host->error(TN_INTERNAL, "stamps were miscounted");
  if (count > 0) memcpy(nanoseconds, stamps->bytes, stamps->used);
  stamps->used = 0;
  return NULL;
}

static const tn_replay_api* replay_api;
static const tn_timestamp_api* timestamp_api;

static const void* GetExtension(tn_context* context, const char* name, uint32_t version) {
  (void)context;
  if (version == 1 && strcmp(name, TN_REPLAY_EXTENSION) == 0) return replay_api;
  return version == 1 && strcmp(name, TN_TIMESTAMP_EXTENSION) == 0 ? timestamp_api : NULL;
}

/* ---- Kernels ---- */

static tn_status* CheckNode(tn_context* context, const void* user, const tn_node* node) {
  (void)user;
  const uint32_t scales = strcmp(node->op, "frozen.Scale") == 0;
  const uint32_t inputs = scales || strcmp(node->op, "Relu") == 0 ? 1 : 2;
  int fits = node->version == 1 && node->num_attributes == scales && node->num_inputs == inputs &&
             node->num_outputs == 1;
  for (uint32_t i = 0; fits && i < inputs; ++i) fits = node->inputs[i]->dtype == TN_F32;
  return fits ? NULL : context->host->error(TN_INTERNAL, "this is no node of version 1");
}

static tn_status* Fill(tn_context* context, void* user, void* destination) {
  (void)context;
  const tn_string* source = user;
  memcpy(destination, source->data, source->length);
  return NULL;
}

static tn_status* StoreWeight(tn_context* context, const tn_value* source, const char* tag,
                              tn_string data, const tn_arg** stored) {
  const tn_weight* weight = FENCED(tn_weight, .num_sources = 1, .sources = &source, .tag = tag,
                                   .bytes = data.length, .fill = Fill, .user = &data);
  tn_status* status = context->host->store_weight(context, weight, stored);
  Unfence(weight);
  return status;
}

static tn_status* Create(tn_context* context, const void* user, const tn_node* node,
                         tn_created* result) {
  State state = {*(const Op*)user, NULL};
  tn_status* status = NULL;
  if (state.op != kReverse) {
    status = CheckNode(context, NULL, state.op == kAddRelu ? node->body->nodes[0] : node);
  }
  if (status != NULL) return status;
  const tn_value* second = node->num_inputs > 1 ? node->inputs[1] : NULL;
  if (state.op == kAddRelu && (node->num_attributes != 1 || node->attributes[0]->count != 1)) {
    status = context->host->error(TN_INTERNAL, "the fusion lost its attribute");
  } else if (state.op == kScale) {
    char tag[32];
    snprintf(tag, sizeof tag, "%a", *(const float*)node->attributes[0]->data);
    const tn_string by = {node->attributes[0]->data, sizeof(float)};
    status = StoreWeight(context, NULL, tag, by, &state.weight);
  } else if (second != NULL && (second->flags & TN_VALUE_CONSTANT) && CountOf(second) > 0) {
    const tn_string data = {context->host->read_value(context, second),
                            (uint64_t)CountOf(second) * sizeof(float)};
    status = StoreWeight(context, second, "copy", data, &state.weight);
    result->unread_inputs[1] = 1;
  }
  if (status == NULL) result->state = memcpy(New(sizeof state), &state, sizeof state);
  return status;
}

typedef struct Striding {
  const tn_node* node;
  Plan* plan;
} Striding;

static void SetStrides(void* user, uint64_t index, uint32_t worker) {
  (void)worker;
  const Striding* striding = user;
  const tn_value* input = striding->node->inputs[index];
  int64_t stride = 1;
  for (int32_t back = 1; back <= input->rank; stride *= input->dims[input->rank - back++]) {
    if (input->dims[input->rank - back] == 1) continue;
    striding->plan->strides[index][striding->plan->rank - back] = stride;
  }
}

static tn_status* Prepare(tn_context* context, const void* state, const tn_node* node,
                          tn_prepared* result) {
  const tn_host* host = context->host;
  const Op op = ((const State*)state)->op;
  const tn_value* output = node->outputs[0];
  if ((uint64_t)CountOf(output) > ((const Device*)context->device)->most) {
    return host->error(TN_UNSUPPORTED, "the result is too large");
  }
  tn_status* status = host->progress(context, "planning", 0);
  if (status != NULL) return status;
  host->begin_span(context, "plan");
  Plan* plan = result->plan = New(sizeof(Plan));
  plan->rank = output->rank;
  plan->count = CountOf(output);
  for (int32_t axis = 0; axis < output->rank; ++axis) plan->dims[axis] = output->dims[axis];
  host->parallel_for(context, node->num_inputs, SetStrides, &(Striding){node, plan});
  tn_string entry;
  if (op == kAddRelu && !host->cache_get(context, plan, sizeof *plan, &entry)) {
    host->cache_put(context, plan, sizeof *plan, plan, sizeof *plan);
  } else if (op == kAddRelu) {
    memcpy(plan, entry.data, sizeof *plan);
  }
  host->end_span(context);
  result->outputs[0]->bytes = (uint64_t)plan->count * sizeof(float);
  result->outputs[0]->may_overwrite = op == kRelu || op == kScale;
  return NULL;
}

static tn_status* Bind(tn_context* context, const tn_call* call, void** binding) {
  const State* state = call->state;
  const tn_arg* second = state->weight;
  if (second == NULL && call->num_inputs > 1) second = call->inputs[1];
  *(Command*)(*binding = New(sizeof(Command))) = (Command){
      .op = state->op,
      .error = ((const Device*)context->device)->error,
      .plan = call->plan,
      .to = AddressOf(&call->outputs[0]->buffer),
      .from = {AddressOf(&call->inputs[0]->buffer), second ? AddressOf(&second->buffer) : NULL}};
  return NULL;
}

static tn_status* Launch(tn_context* context, const tn_call* call) {
  (void)context;
  return Enqueue(call->queue, *(const Command*)call->binding);
}

/* ---- Ops of its own, and the rewrite ---- */

static tn_status* InferScale(tn_context* context, const void* user, const tn_node* node) {
  (void)user;
  const tn_value* x = node->inputs[0];
  return context->host->set_type(context, 0, x->dtype, x->rank, x->dims);
}

static tn_status* FuseAddRelu(tn_context* context, const tn_node* add) {
  const tn_value* sum = add->outputs[0];
  if (sum->num_consumers != 1 || (sum->flags & TN_VALUE_OUTPUT)) return NULL;
  const tn_node* nodes[] = {add, sum->consumers[0]};
  if (strcmp(nodes[1]->op, "Relu") != 0 || !context->host->can_fuse(context, nodes, 2)) return NULL;
  const tn_attribute* attribute = FENCED(tn_attribute, .type = TN_ATTRIBUTE_INT, .name = "nodes",
                                         .data = &(int64_t){2}, .count = 1);
  const tn_fusion* fusion =
      FENCED(tn_fusion, .op = "frozen.AddRelu", .nodes = nodes, .inputs = add->inputs,
             .outputs = nodes[1]->outputs, .attributes = &attribute,
             .output_layouts = &(uint64_t){kReversed}, .num_nodes = 2, .num_inputs = 2,
             .num_outputs = 1, .num_attributes = 1);
  tn_status* status = context->host->fuse(context, fusion);
  Unfence(fusion);
  Unfence(attribute);
  return status;
}

static tn_status* Rewrite(tn_context* context, const tn_subgraph* offered) {
  const tn_host* host = context->host;
  tn_status* status = NULL;
  for (uint32_t i = 0; status == NULL && i < offered->num_nodes; ++i) {
    const tn_node* node = offered->nodes[i];
    if ((node->flags & TN_NODE_ALIAS) || (status = CheckNode(context, NULL, node))) continue;
    if (strcmp(node->op, "Add") == 0) status = FuseAddRelu(context, node);
    if (strcmp(node->op, "Sub") != 0) continue;
    status = host->expand(context, node, "(a, b) => (y) { y = a + frozen.Scale<by = -1.0>(b) }");
    if (host->status_code(status) != TN_UNSUPPORTED) continue;
    tn_status* refusal = status;
    status = host->hand_back(context, node, host->status_message(refusal));
    host->status_release(refusal);
  }
  return status;
}

/* ---- Tables ---- */

static const tn_backend* backend;
static const tn_plugin* plugin;

static tn_status* Init(tn_context* context, const tn_backend** result) {
  if (!TN_HAS(tn_host, context->host, append_tensor)) {
    return context->host->error(TN_INTERNAL, "the host's table is shorter than in 1.0");
  }
  *result = backend;
  return NULL;
}

static const tn_kernel* KernelOf(Op op) {
  static const Op kOps[] = {kCopy, kAdd, kMul, kRelu, kScale, kAddRelu, kReverse};
  return FENCED(tn_kernel, .user = &kOps[op], .create = Create, .destroy = Free, .prepare = Prepare,
                .unprepare = Free, .bind = Bind, .unbind = Free, .launch = Launch);
}

static const tn_claim* ClaimOf(const char* op, const tn_kernel* kernel) {
  return FENCED(tn_claim, .op = op, .version = 1, .dtypes = TN_DTYPE_BIT(TN_F32),
                .accepts = CheckNode, .kernel = kernel);
}

__attribute__((constructor)) static void MakeTables(void) {
  static const tn_claim* claims[5];
  static const tn_op* ops[2];
  static const tn_example* example;
  claims[0] = ClaimOf("Add", KernelOf(kAdd));
  claims[1] = ClaimOf("Mul", KernelOf(kMul));
  claims[2] = ClaimOf("Relu", KernelOf(kRelu));
  claims[3] = ClaimOf("frozen.Scale", KernelOf(kScale));
  claims[4] = ClaimOf("Sub", NULL);
  example = FENCED(tn_example, .graph = "(f32[n,3] x) => (y) { y = frozen.Scale<by = 2.0>(x) }",
                   .expected = "(f32[n,3] x) => (y) { y = x + x }");
  ops[0] = FENCED(tn_op, .name = "frozen.Scale", .num_examples = 1, .doc = "x * by.",
                  .definition = "<float by = 1.0>(f32 x) => (f32 y) { y = x * @by }",
                  .infer = InferScale, .examples = &example);
  ops[1] =
      FENCED(tn_op, .flags = TN_OP_PRIVATE, .name = "frozen.AddRelu", .kernel = KernelOf(kAddRelu));
  const tn_memory_api* memory =
      FENCED(tn_memory_api, .allocate = Allocate, .release = Free, .write = Write, .read = Read);
  const tn_queue_api* queues =
      FENCED(tn_queue_api, .create_queue = CreateQueueOrEvent, .destroy_queue = DestroyQueue,
             .finish = Finish, .create_event = CreateQueueOrEvent, .destroy_event = Free,
             .record_event = RecordEvent, .wait_event = WaitEvent);
  replay_api = FENCED(tn_replay_api, .begin = Finish, .end = EndRecording, .replay = Replay,
                      .destroy = DestroyQueue);
  timestamp_api = FENCED(tn_timestamp_api, .stamp = Stamp, .collect = Collect);
  backend = FENCED(tn_backend, .list_devices = ListDevices, .open_device = OpenDevice,
                   .close_device = CloseDevice, .memory = memory, .queues = queues,
                   .claims = claims, .ops = ops, .num_claims = 5, .num_ops = 2, .rewrite = Rewrite,
                   .convert_layout = KernelOf(kReverse), .get_extension = GetExtension);
  plugin = FENCED(tn_plugin, .abi_version = TN_ABI_VERSION, .name = "frozen", .vendor = "Tenon",
                  .version = "1.0", .build_id = "1.0", .init = Init);
}

const tn_plugin* tn_plugin_entry(void) { return plugin; }
