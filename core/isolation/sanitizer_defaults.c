/* For a worker that is built with a sanitizer. Both of these misjudge the thread-local storage of a
 * library that was opened at run time, as libtenon is here. */
#include "tenon/base.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming) */

/* It guesses the size of that storage from its address, and the leak check dies of a bad guess. */
TN_EXPORT const char* __asan_default_options(void) { return "intercept_tls_get_addr=0"; }

/* It does not see the lock under which the loader frees the storage of a detached thread. */
TN_EXPORT const char* __tsan_default_suppressions(void) { return "race:ld-linux\n"; }

/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */
