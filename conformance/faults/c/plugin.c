/* What the plugin registers: its device, its claims and its one fusion. */
#include "tenon/plugin.h"

#include <string.h>

#include "device.h"
#include "fault.h"
#include "phases.h"

static const struct {
  const char* op;
  int32_t dtype;
  Compute* compute;
} kOps[] = {
    {"Add", TN_F32, Add},         {"Sub", TN_F32, Sub},
    {"Mul", TN_F32, Mul},         {"Div", TN_I64, Div},
    {"Mod", TN_I64, Mod},         {"Less", TN_I64, Less},
    {"Round", TN_F32, Round},     {"Clip", TN_F32, Clip},
    {"Softmax", TN_F32, Softmax}, {"ArgMax", TN_F32, ArgMax},
    {"CumSum", TN_F32, CumSum},   {"Gather", TN_F32, Gather},
    {"Gemm", TN_F32, Gemm},       {"LayerNormalization", TN_F32, LayerNormalization},
};
enum { kNumOps = sizeof(kOps) / sizeof(kOps[0]) };

static const char kMulSub[] = "c.MulSub";

static tn_status* ListDevices(tn_context* context) {
  const tn_device_info info = {.size = sizeof(tn_device_info),
                               .flags = TN_DEVICE_SOFTWARE,
                               .name = "A small device",
                               .kind = kVariant.queued ? TN_DEVICE_OTHER : TN_DEVICE_CPU,
                               .alignment = kVariant.queued ? kAlignment : 0};
  return context->host->add_device(context, &info);
}

static tn_status* Accepts(tn_context* context, const void* user, const tn_node* node) {
  for (uint32_t i = 1; i < node->num_outputs; ++i) {
    if (node->outputs[i] && node->outputs[i]->dtype != TN_F32) {
      return context->host->error(TN_UNSUPPORTED, "statistics are kept in f32");
    }
  }
  return NULL;
}

/* Fuses a Sub with a Mul that nothing else reads. */
static tn_status* FuseProduct(tn_context* context, const tn_node* sub) {
  for (int side = 0; side < 2; ++side) {
    const tn_value* product = sub->inputs[side];
    const tn_node* nodes[] = {product->producer, sub};
    if (!nodes[0] || strcmp(nodes[0]->op, "Mul") != 0 || product->num_consumers != 1 ||
        (product->flags & TN_VALUE_OUTPUT) || !context->host->can_fuse(context, nodes, 2)) {
      continue;
    }
    const int64_t reverse = Has(FUSION_SWAPS_OPERANDS) ? 0 : side;
    const tn_attribute order = {.size = sizeof(tn_attribute),
                                .type = TN_ATTRIBUTE_INT,
                                .name = "reverse",
                                .data = &reverse,
                                .count = 1};
    const tn_attribute* attributes[] = {&order};
    const tn_value* inputs[] = {nodes[0]->inputs[0], nodes[0]->inputs[1], sub->inputs[1 - side]};
    const tn_fusion fusion = {.size = sizeof(tn_fusion),
                              .op = kMulSub,
                              .nodes = nodes,
                              .inputs = inputs,
                              .attributes = attributes,
                              .num_nodes = 2,
                              .num_inputs = 3,
                              .num_attributes = 1};
    return context->host->fuse(context, &fusion);
  }
  return NULL;
}

static tn_status* Rewrite(tn_context* context, const tn_subgraph* offered) {
  tn_status* status = NULL;
  for (uint32_t i = 0; !status && i < offered->num_nodes; ++i) {
    if (strcmp(offered->nodes[i]->op, "Sub") == 0) status = FuseProduct(context, offered->nodes[i]);
  }
  return status;
}

static tn_backend backend;
static tn_plugin plugin;

static tn_status* Init(tn_context* context, const tn_backend** result) {
  *result = &backend;
  return NULL;
}

/* Runs as the library loads, since the tables depend on kVariant, which is not a C constant. */
__attribute__((constructor)) static void FillTables(void) {
  static tn_kernel kernels[kNumOps], fused_kernel;
  static tn_claim claims[kNumOps];
  static const tn_claim* claim_list[kNumOps];
  static Compute* const fused_compute = MulSub;
  static const tn_op fused = {
      .size = sizeof(tn_op), .flags = TN_OP_PRIVATE, .name = kMulSub, .kernel = &fused_kernel};
  static const tn_op* const op_list[] = {&fused};

  fused_kernel = KernelFor(&fused_compute);
  for (int i = 0; i < kNumOps; ++i) {
    kernels[i] = KernelFor(&kOps[i].compute);
    claims[i] = (tn_claim){.size = sizeof(tn_claim),
                           .op = kOps[i].op,
                           .dtypes = TN_DTYPE_BIT(kOps[i].dtype),
                           .accepts = Accepts,
                           .kernel = &kernels[i]};
    claim_list[i] = &claims[i];
  }
  backend = (tn_backend){.size = sizeof(tn_backend),
                         .list_devices = ListDevices,
                         .memory = kVariant.queued ? &kMemory : NULL,
                         .queues = kVariant.queued ? &kQueues : NULL,
                         .claims = claim_list,
                         .ops = op_list,
                         .num_claims = kNumOps,
                         .num_ops = 1,
                         .rewrite = Rewrite};
  plugin = (tn_plugin){.size = sizeof(tn_plugin),
                       .abi_version = TN_ABI_VERSION,
                       .flags = kVariant.queued ? 0 : TN_PLUGIN_REENTRANT,
                       .name = kVariant.name,
                       .init = Init};
}

const tn_plugin* tn_plugin_entry(void) { return &plugin; }
