/* A library that crashes, hangs or exits as it is loaded, as FAULT says. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tenon/plugin.h"

__attribute__((constructor)) static void Misbehave(void) {
  puts("A noisy plugin writes to standard output.");
  fflush(stdout);
  /* Sanitizers leave this signal alone. */
  if (strcmp(FAULT, "crashes") == 0) raise(SIGILL);
  while (strcmp(FAULT, "hangs") == 0) pause();
  _exit(0);
}

const tn_plugin* tn_plugin_entry(void) { return NULL; }
