/* An integer-only device that works in host memory. It claims no floats, so Tenon gives it only
 * nodes whose every operand and result has 8 bits. */
#include "tenon/plugin.h"

#include <stdlib.h>
#include <string.h>

#include "ops.h"

/* Each kernel's `user`. With no `create`, that is also its state. */
typedef struct functions {
  prepare_function* prepare;
  run_function* run;
} functions;

static tn_status* status_of(tn_context* context, const char* reason) {
  if (reason == NULL) return NULL;
  return context->host->error(reason == out_of_memory ? TN_OUT_OF_MEMORY : TN_UNSUPPORTED, reason);
}

/* Before the node is placed. A reason leaves it to the next device. */
static tn_status* accept_node(tn_context* context, const void* user, const tn_node* node) {
  (void)user;
  return status_of(context, check_limits(context, node));
}

/* When the node's shapes are new. */
static tn_status* prepare_node(tn_context* context, const void* state, const tn_node* node,
                               tn_prepared* result) {
  const functions* op = state;
  const char* reason = check_limits(context, node);
  if (reason == NULL) reason = op->prepare(context, node, result);
  tn_status* status =
      reason != NULL ? status_of(context, reason) : store_channels(context, node, result->plan);
  if (status != NULL) {
    free(result->plan);
    result->plan = NULL;
  }
  return status;
}

static void free_job(tn_context* context, void* job) {
  (void)context;
  free(job);
}

/* In every run. */
static tn_status* launch(tn_context* context, const tn_call* call) {
  (void)context;
  const functions* op = call->state;
  op->run(call);
  return NULL;
}

/* The weights may have these dtypes too, unless the claim's `weight_dtypes` is set. */
#define BYTES (TN_DTYPE_BIT(TN_U8) | TN_DTYPE_BIT(TN_I8))

#define CLAIM(name, claim_flags, prepare_op, run_op)                                             \
  &(const tn_claim){.size = sizeof(tn_claim),                                                    \
                    .flags = claim_flags,                                                        \
                    .op = name,                                                                  \
                    .dtypes = BYTES,                                                             \
                    .accepts = accept_node,                                                      \
                    .kernel = &(const tn_kernel){.size = sizeof(tn_kernel),                      \
                                                 .user = &(const functions){prepare_op, run_op}, \
                                                 .prepare = prepare_node,                        \
                                                 .unprepare = free_job,                          \
                                                 .launch = launch}},

static const tn_claim* const claims[] = {FOR_EACH_OP(CLAIM)};

static const tn_device_info device_info = {.size = sizeof(tn_device_info),
                                           .name = "my_plugin, a simulated integer chip",
                                           .target = "my_plugin-v1"};

/* If the hardware is missing, return TN_NOT_FOUND with what to install. */
static tn_status* list_devices(tn_context* context) {
  return context->host->add_device(context, &device_info);
}

/* The chips that `tenon compile --target` can compile for, on a machine that has none. */
static tn_status* list_targets(tn_context* context) {
  return context->host->add_device(context, &device_info);
}

/* A compiled file comes from the workstation's build of this plugin, which is not the board's.
 * Raise the plugin's version whenever the stored weights would change, or old files will seem to
 * fit. */
static tn_status* accepts_origin(tn_context* context, const tn_origin* origin) {
  if (strcmp(origin->target, device_info.target) != 0)
    return context->host->error(TN_UNSUPPORTED, "it was made for another chip");
  if (strcmp(origin->version, tn_plugin_entry()->version) != 0)
    return context->host->error(TN_UNSUPPORTED, "it was made by another version of the plugin");
  return NULL;
}

static tn_status* init(tn_context* context, const tn_backend** result) {
  (void)context;
  static const tn_backend backend = {.size = sizeof(tn_backend),
                                     .list_devices = list_devices,
                                     .claims = claims,
                                     .num_claims = sizeof claims / sizeof claims[0],
                                     .list_targets = list_targets,
                                     .accepts_origin = accepts_origin};
  *result = &backend;
  return NULL;
}

/* The library's one export. Quantised nodes came with version 1.1 of the ABI. */
const tn_plugin* tn_plugin_entry(void) {
  static const tn_plugin plugin = {.size = sizeof(tn_plugin),
                                   .abi_version = TN_ABI_VERSION,
                                   .min_abi_version = TN_MAKE_ABI_VERSION(1, 1),
                                   .flags = TN_PLUGIN_REENTRANT,
                                   .name = "my_plugin",
                                   .vendor = "Your company",
                                   .version = "0.1.0",
                                   .init = init};
  return &plugin;
}
