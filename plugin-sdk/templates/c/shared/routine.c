#include "routine.h"

#include <stdlib.h>

tn_status* status_of(tn_context* context, int32_t code, const char* message) {
  return message != NULL ? context->host->error(code, message) : NULL;
}

tn_status* out_of_memory(tn_context* context) {
  return context->host->error(TN_OUT_OF_MEMORY, "out of host memory");
}

tn_status* accept_node(tn_context* context, const void* user, const tn_node* node) {
  const routine* how = user;
  return status_of(context, TN_UNSUPPORTED, how->accept != NULL ? how->accept(node) : NULL);
}

static int ranks_fit(const tn_value* const* values, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    if (values[i] != NULL && values[i]->rank > MAX_RANK) return 0;
  }
  return 1;
}

tn_status* create_task(tn_context* context, const routine* how, const tn_node* node,
                       task** result) {
  if (how->prepare == NULL || how->plan_bytes == 0 || how->run == NULL) {
    return status_of(context, TN_INTERNAL, "a routine needs `prepare`, `plan_bytes` and `run`");
  }
  if (!ranks_fit(node->inputs, node->num_inputs) || !ranks_fit(node->outputs, node->num_outputs)) {
    return status_of(context, TN_UNSUPPORTED, "a tensor has too many axes");
  }
  task* made = calloc(1, sizeof(task) + how->plan_bytes);
  if (made == NULL) return out_of_memory(context);
  made->run = how->run;
  const char* refusal = how->prepare(context, node, made->plan);
  if (refusal != NULL) {
    free(made);
    return status_of(context, TN_UNSUPPORTED, refusal);
  }
  *result = made;
  return NULL;
}

operands* create_operands(uint32_t num_inputs, uint32_t num_outputs) {
  operands* all = calloc(1, sizeof(operands) + ((size_t)num_inputs + num_outputs) * sizeof(void*));
  if (all == NULL) return NULL;
  all->num_inputs = num_inputs;
  all->num_outputs = num_outputs;
  return all;
}
