/* A small compiler: it turns a subgraph with fixed shapes into a list of tasks, and lays out the
 * values between them. Replace it with calls to your compiler and its runtime. */
#ifndef COMPILER_H_
#define COMPILER_H_

#include <stdint.h>

#include "routine.h"

typedef struct executable executable;
/* An executable with the addresses of one set of tensors. */
typedef struct linked linked;

tn_status* compile(tn_context* context, const tn_subgraph* graph, executable** result);
/* What one run needs for the values that stay inside the subgraph. */
uint64_t scratch_bytes(const executable* code);
void free_executable(executable* code);

/* Null if there is no memory. The executable must outlive the result. */
linked* link_executable(const executable* code, const tn_call* call);
/* What was wrong with the data, or null. */
const char* run_linked(const linked* program);
void free_linked(linked* program);

#endif /* COMPILER_H_ */
