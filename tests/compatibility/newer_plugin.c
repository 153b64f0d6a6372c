/* A plugin for the pretend headers of pretend.py. It fills the member that they add to each of its
 * structs, and fails unless the host's structs have that member exactly if the host is as new.
 * It has Add at both versions.
 *
 * With DEMANDING it requires the new version. With CUT_SHORT, the added member of its description
 * lies in an unreadable page. With SHORTER, its backend is fenced and ends before any host's. */
#include <stdint.h>

#include "fence.h"
#include "tenon/plugin.h"

#ifndef DEMANDING
#define DEMANDING 0
#endif
#ifndef SHORTER
#define SHORTER 0
#endif
#ifndef CUT_SHORT
#define CUT_SHORT 0
#endif

#define NEWER(type, ...) \
  { sizeof(type), __VA_ARGS__, .added = UINT64_MAX }
#define AGREES(type, pointer) \
  (TN_HAS(type, pointer, added) ? IsNew(context) && (pointer)->added == 0 : !IsNew(context))

static int IsNew(const tn_context* context) { return context->host->abi_version >= TN_ABI_VERSION; }

static tn_status* Require(tn_context* context, int holds) {
  if (holds && AGREES(tn_context, context) && AGREES(tn_host, context->host)) return NULL;
  return context->host->error(TN_INTERNAL, "what the host gave does not fit its version");
}

static tn_status* ListDevices(tn_context* context) {
  const tn_device_info info = NEWER(tn_device_info, .name = IsNew(context) ? "new" : "old");
  return context->host->add_device(context, &info);
}

static tn_status* Accepts(tn_context* context, const void* user, const tn_node* node) {
  (void)user;
  return Require(context, (node->version == 2) == (node->num_attributes > 0) &&
                              AGREES(tn_node, node) && AGREES(tn_value, node->inputs[0]));
}

static tn_status* Rewrite(tn_context* context, const tn_subgraph* offered) {
  return Require(context, AGREES(tn_subgraph, offered));
}

static tn_status* Create(tn_context* context, const void* user, const tn_node* node,
                         tn_created* result) {
  (void)user, (void)node;
  return Require(context, AGREES(tn_created, result));
}

static tn_status* Prepare(tn_context* context, const void* state, const tn_node* node,
                          tn_prepared* result) {
  (void)state;
  const tn_value *a = node->inputs[0], *b = node->inputs[1];
  int same = a->rank == b->rank;
  for (int32_t axis = 0; same && axis < a->rank; ++axis) same = a->dims[axis] == b->dims[axis];
  if (!same) return context->host->error(TN_UNSUPPORTED, "it does not broadcast");
  return Require(context,
                 AGREES(tn_prepared, result) && AGREES(tn_output_plan, result->outputs[0]));
}

static tn_status* Launch(tn_context* context, const tn_call* call) {
  const float *a = call->inputs[0]->data, *b = call->inputs[1]->data;
  const tn_arg* y = call->outputs[0];
  for (uint64_t i = 0; i < y->buffer.bytes / sizeof(float); ++i) ((float*)y->data)[i] = a[i] + b[i];
  return Require(context, AGREES(tn_call, call) && AGREES(tn_arg, call->inputs[0]) &&
                              AGREES(tn_arg, y) && AGREES(tn_arg, call->scratch));
}

static const tn_kernel kKernel =
    NEWER(tn_kernel, .create = Create, .prepare = Prepare, .launch = Launch);
#define CLAIM(number)                                                                    \
  &(const tn_claim)NEWER(tn_claim, .op = "Add", .version = (number), .accepts = Accepts, \
                         .dtypes = TN_DTYPE_BIT(TN_F32), .kernel = &kKernel)
static const tn_claim* const kClaims[] = {CLAIM(2), CLAIM(1)};
static const tn_backend kBackend = NEWER(tn_backend, .list_devices = ListDevices, .claims = kClaims,
                                         .num_claims = 2, .rewrite = Rewrite);

static tn_status* Init(tn_context* context, const tn_backend** backend) {
  (void)context;
  tn_backend shorter = kBackend;
  shorter.size = offsetof(tn_backend, rewrite);
  *backend = SHORTER ? FenceBytes(&shorter, shorter.size) : &kBackend;
  return NULL;
}

const tn_plugin* tn_plugin_entry(void) {
  static const tn_plugin kPlugin =
      NEWER(tn_plugin, .abi_version = TN_ABI_VERSION,
            .min_abi_version = DEMANDING ? TN_ABI_VERSION : 0, .name = "newer", .init = Init);
  return CUT_SHORT ? FenceBytes(&kPlugin, offsetof(tn_plugin, added)) : &kPlugin;
}
