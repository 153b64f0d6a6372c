/* What the plugin `orphaned` is linked with, and cannot find when it is loaded. */
__attribute__((visibility("default"))) void tenon_test_absent(void) {}
