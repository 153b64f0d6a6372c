/* A plugin with one device, and the fault that a macro names. With none it is sound. */
#include <signal.h>
#include <unistd.h>

#include "tenon/plugin.h"

void tenon_test_absent(void);

static tn_status* ListDevices(tn_context* context) {
  const tn_device_info device = {.size = sizeof device, .name = "Sound"};
#if defined(FAULT_unresolved) || defined(FAULT_orphaned)
  tenon_test_absent();
#elif defined(FAULT_listing_crashes)
  raise(SIGILL);
#elif defined(FAULT_listing_hangs)
  pause();
#endif
  return context->host->add_device(context, &device);
}

static tn_status* Init(tn_context* context, const tn_backend** result) {
  static tn_backend backend = {.size = sizeof backend, .list_devices = ListDevices};
  (void)context;
  *result = &backend;
#if defined(FAULT_null_slot)
  backend.list_devices = NULL;
#elif defined(FAULT_init_fails)
  return context->host->error(TN_UNSUPPORTED, "the licence server is down");
#elif defined(FAULT_init_crashes)
  raise(SIGILL);
#endif
  return NULL;
}

const tn_plugin* tn_plugin_entry(void) {
  static tn_plugin plugin = {
      .size = sizeof plugin, .abi_version = TN_ABI_VERSION, .name = NAME, .init = Init};
#if defined(FAULT_other_major)
  plugin.abi_version = 2 << 16;
#elif defined(FAULT_impostor)
  plugin.name = "relu_only";
#endif
  return &plugin;
}
