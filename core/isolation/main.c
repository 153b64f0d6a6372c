/* tenon-worker LIBRARY APPLICATION: the process in which isolated plugins run. All of its work is
 * done by the libtenon that started it, so it needs no search path of its own. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("Tenon starts this program itself. See: tenon run --help, under --isolate\n", stderr);
    return 2;
  }
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  void (*serve)(int32_t application) = NULL;
  if (library != NULL) *(void**)&serve = dlsym(library, "tn_internal_serve");
  if (serve == NULL) {
    fprintf(stderr, "tenon-worker: %s\n", dlerror());
    return 1;
  }
  serve((int32_t)strtol(argv[2], NULL, 10));
  return 1;
}
