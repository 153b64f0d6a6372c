/* The smallest plugin in C: one device in host memory, with one kernel. It needs only a C99
 * compiler and one header:
 *
 *   cc -shared -fPIC -I TENON/include plugin.c -o libtenon_minimal_c.so
 *   tenon conform ./libtenon_minimal_c.so */
#include "tenon/plugin.h"

/* Tenon has made the output, with the right shape, and skips the call if that is empty. */
static tn_status* relu(tn_context* context, const tn_call* call) {
  (void)context;
  const float* x = call->inputs[0]->data;
  float* y = call->outputs[0]->data;
  const uint64_t count = call->outputs[0]->buffer.bytes / sizeof(float);
  for (uint64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i]; /* NaN stays NaN. */
  return NULL; /* Success. A failure comes from context->host->error. */
}

/* Each table starts with its size, and what it leaves out is zero, which means the default. That is
 * how this binary stays valid when later versions of the tables grow. */
static const tn_kernel relu_kernel = {.size = sizeof(tn_kernel), .launch = relu};

static const tn_claim relu_claim = {
    .size = sizeof(tn_claim), .op = "Relu", .dtypes = TN_DTYPE_BIT(TN_F32), .kernel = &relu_kernel};

static const tn_claim* const claims[] = {&relu_claim};

static tn_status* list_devices(tn_context* context) {
  const tn_device_info info = {.size = sizeof info, .name = "The smallest device in C"};
  return context->host->add_device(context, &info);
}

static tn_status* init(tn_context* context, const tn_backend** result) {
  static const tn_backend backend = {.size = sizeof(tn_backend),
                                     .list_devices = list_devices,
                                     .claims = claims,
                                     .num_claims = sizeof claims / sizeof claims[0]};
  (void)context;
  *result = &backend;
  return NULL;
}

const tn_plugin* tn_plugin_entry(void) {
  static const tn_plugin plugin = {.size = sizeof(tn_plugin),
                                   .abi_version = TN_ABI_VERSION,
                                   .flags = TN_PLUGIN_REENTRANT,
                                   .name = "minimal_c",
                                   .vendor = "Tenon's samples",
                                   .version = "1.0",
                                   .init = init};
  return &plugin;
}
