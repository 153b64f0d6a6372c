/* The library's one export, which says whose plugin this is. */
#include "tenon/plugin.h"

extern const tn_backend backend; /* In plugin.c. */

static tn_status* init(tn_context* context, const tn_backend** result) {
  (void)context;
  *result = &backend;
  return NULL;
}

const tn_plugin* tn_plugin_entry(void) {
  static const tn_plugin plugin = {.size = sizeof(tn_plugin),
                                   .abi_version = TN_ABI_VERSION,
                                   .flags = TN_PLUGIN_REENTRANT,
                                   .name = "my_plugin",
                                   .vendor = "Your company",
                                   .version = "0.1.0",
                                   .init = init};
  return &plugin;
}
