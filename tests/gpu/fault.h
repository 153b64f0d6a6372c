/* For the libraries that stand in front of a loader. */
#ifndef TENON_TESTS_GPU_FAULT_H_
#define TENON_TESTS_GPU_FAULT_H_

#include <stdlib.h>
#include <string.h>

/* The loader's own function. */
#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static inline int Has(const char* fault) {
  const char* wanted = getenv("TENON_TEST_FAULT");
  return wanted != NULL && strcmp(wanted, fault) == 0;
}

#endif /* TENON_TESTS_GPU_FAULT_H_ */
