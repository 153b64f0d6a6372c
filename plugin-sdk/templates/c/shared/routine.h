/* How an op is computed, in a form that does not depend on where its tensors lie. */
#ifndef ROUTINE_H_
#define ROUTINE_H_

#include <stddef.h>
#include <stdint.h>

#include "tenon/plugin.h"

/* A node with a tensor of a higher rank is declined, so plans can hold shapes in arrays. */
enum { MAX_RANK = 32 };

/* Where one node's tensors lie. They are dense and row-major. */
typedef struct operands {
  uint32_t num_inputs;
  uint32_t num_outputs;
  void* addresses[]; /* The inputs', then the outputs'. */
} operands;

/* These two give null for a tensor that is left out, and perhaps for one that is empty. */
static inline const void* input(const operands* all, uint32_t i) {
  return i < all->num_inputs ? all->addresses[i] : NULL;
}

static inline void* output(const operands* all, uint32_t i) {
  return i < all->num_outputs ? all->addresses[all->num_inputs + i] : NULL;
}

/* Each function returns null, or a string literal that says why it could not do its part. */
typedef struct routine {
  /* Optional. Runs before the node is placed, when ranks and dimensions may be negative, which
   * means unknown. A reason leaves the node to the next device. */
  const char* (*accept)(const tn_node* node);
  /* Runs when the node's shapes are new, and fills `plan_bytes` of zeros with all that `run` needs:
   * the node is gone by then. A reason declines these shapes. */
  const char* (*prepare)(tn_context* context, const tn_node* node, void* plan);
  size_t plan_bytes; /* The sizeof what `prepare` fills. */
  /* Writes every element of each output, allocates nothing, and may run on several threads at once.
   * A reason means wrong data, such as an index that is out of range, and fails the run. */
  const char* (*run)(const void* plan, const operands* all);
} routine;

/* A routine that was prepared for one node's shapes. Release it with free(). */
typedef struct task {
  const char* (*run)(const void* plan, const operands* all);
  int64_t plan[];
} task;

/* The `accepts` of a tn_claim whose `user` is a routine. */
tn_status* accept_node(tn_context* context, const void* user, const tn_node* node);

tn_status* create_task(tn_context* context, const routine* how, const tn_node* node, task** result);

/* With null addresses, or null if there is no memory. Release it with free(). */
operands* create_operands(uint32_t num_inputs, uint32_t num_outputs);

/* Null for a null message, and otherwise a failure. */
tn_status* status_of(tn_context* context, int32_t code, const char* message);
tn_status* out_of_memory(tn_context* context);

#endif /* ROUTINE_H_ */
