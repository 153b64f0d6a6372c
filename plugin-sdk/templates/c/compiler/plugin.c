/* A device that compiles whole subgraphs for fixed shapes. It claims ops but has no kernel for any
 * of them: its rewrite fuses them into nodes of one private op, whose kernel is the compiler. */
#include "tenon/plugin.h"

#include <string.h>

#include "compiler.h"
#include "ops.h"

#define SUBGRAPH_OP "my_plugin.Subgraph"

/* ---- The private op ------------------------------------------------------------------------- */

/* When the shapes are new. Every shape in the body is known by now. */
static tn_status* prepare(tn_context* context, const void* state, const tn_node* node,
                          tn_prepared* result) {
  (void)state;
  executable* code = NULL;
  tn_status* status = compile(context, node->body, &code);
  if (status != NULL) return status;
  result->plan = code;
  result->scratch_bytes = scratch_bytes(code);
  return NULL;
}

static void unprepare(tn_context* context, void* plan) {
  (void)context;
  free_executable(plan);
}

/* When the tensors or the scratch have moved. */
static tn_status* bind_operands(tn_context* context, const tn_call* call, void** binding) {
  *binding = link_executable(call->plan, call);
  return *binding != NULL ? NULL : out_of_memory(context);
}

static void unbind_operands(tn_context* context, void* binding) {
  (void)context;
  free_linked(binding);
}

/* In every run. */
static tn_status* launch(tn_context* context, const tn_call* call) {
  return status_of(context, TN_INVALID, run_linked(call->binding));
}

static const tn_kernel subgraph_kernel = {.size = sizeof(tn_kernel),
                                          .flags = TN_KERNEL_EXPENSIVE_PREPARE,
                                          .prepare = prepare,
                                          .unprepare = unprepare,
                                          .bind = bind_operands,
                                          .unbind = unbind_operands,
                                          .launch = launch};

static const tn_op subgraph_op = {
    .size = sizeof(tn_op), .flags = TN_OP_PRIVATE, .name = SUBGRAPH_OP, .kernel = &subgraph_kernel};

static const tn_op* const ops[] = {&subgraph_op};

/* ---- The rewrite ---------------------------------------------------------------------------- */

/* How many of the first nodes can be one group. A group may not both feed, and wait for, a node of
 * another device. Whatever is fusable stays so when it is shortened, so this can bisect. */
static uint32_t longest_group(tn_context* context, const tn_node* const* nodes, uint32_t count) {
  uint32_t fits = 1;
  uint32_t fails = count + 1;
  for (uint32_t trial = count; fits + 1 < fails; trial = (fits + fails) / 2) {
    if (context->host->can_fuse(context, nodes, trial)) {
      fits = trial;
    } else {
      fails = trial;
    }
  }
  return fits;
}

static int only_aliases(const tn_node* const* nodes, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    if ((nodes[i]->flags & TN_NODE_ALIAS) == 0) return 0;
  }
  return 1;
}

/* Sees the nodes that the claims accepted, and fuses them into as few nodes as it can. Aliases
 * alone are left to Tenon, which does them with no copy. */
static tn_status* rewrite(tn_context* context, const tn_subgraph* offered) {
  tn_status* status = NULL;
  for (uint32_t done = 0; done < offered->num_nodes && status == NULL;) {
    const tn_node* const* nodes = offered->nodes + done;
    const uint32_t count = longest_group(context, nodes, offered->num_nodes - done);
    const tn_fusion fusion = {
        .size = sizeof fusion, .op = SUBGRAPH_OP, .nodes = nodes, .num_nodes = count};
    if (!only_aliases(nodes, count)) status = context->host->fuse(context, &fusion);
    done += count;
  }
  return status;
}

/* ---- The plugin ----------------------------------------------------------------------------- */

#define CLAIM(name, types, how)               \
  &(const tn_claim){.size = sizeof(tn_claim), \
                    .op = name,               \
                    .dtypes = types,          \
                    .user = &how,             \
                    .accepts = accept_node},

static const tn_claim* const claims[] = {FOR_EACH_OP(CLAIM)};

static const tn_device_info device_info = {.size = sizeof(tn_device_info),
                                           .name = "my_plugin with a subgraph compiler",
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
 * Raise the plugin's version whenever the compiled code would change, or old files will seem to
 * fit. */
static tn_status* accepts_origin(tn_context* context, const tn_origin* origin) {
  if (strcmp(origin->target, device_info.target) != 0)
    return context->host->error(TN_UNSUPPORTED, "it was made for another chip");
  if (strcmp(origin->version, tn_plugin_entry()->version) != 0)
    return context->host->error(TN_UNSUPPORTED, "it was made by another version of the plugin");
  return NULL;
}

const tn_backend backend = {.size = sizeof(tn_backend),
                            .list_devices = list_devices,
                            .claims = claims,
                            .ops = ops,
                            .num_claims = sizeof claims / sizeof claims[0],
                            .num_ops = sizeof ops / sizeof ops[0],
                            .rewrite = rewrite,
                            .list_targets = list_targets,
                            .accepts_origin = accepts_origin};
