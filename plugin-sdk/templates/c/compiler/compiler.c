#include "compiler.h"

#include <stdlib.h>
#include <string.h>

#include "node.h"
#include "ops.h"

enum { ALIGNMENT = 64 };

/* Where a value lies during a run. */
enum { NOWHERE, INPUT, OUTPUT, SCRATCH };
typedef struct place {
  uint64_t space;
  uint64_t at; /* Which input or output, or how far into the scratch. */
} place;

typedef struct instruction {
  task* work;
  uint32_t num_inputs;
  uint32_t num_outputs;
  place* places; /* The inputs', then the outputs'. */
} instruction;

struct executable {
  uint64_t scratch_bytes;
  uint32_t count;
  instruction instructions[];
};

struct linked {
  const executable* code;
  operands* operands[]; /* For each instruction. */
};

static uint64_t byte_count(const tn_value* value) {
  const uint64_t count = (uint64_t)element_count(value);
  switch (value->dtype) {
    case TN_C128: return count * 16;
    case TN_F64:
    case TN_I64:
    case TN_U64:
    case TN_C64: return count * 8;
    case TN_F32:
    case TN_I32:
    case TN_U32: return count * 4;
    case TN_F16:
    case TN_BF16:
    case TN_I16:
    case TN_U16: return count * 2;
    case TN_I4:
    case TN_U4:
    case TN_F4E2M1: return (count + 1) / 2;
    case TN_I2:
    case TN_U2: return (count + 3) / 4;
    case TN_STRING: return count * sizeof(tn_string);
    default: return count;
  }
}

/* Reshape and its like are offered with the nodes around them. They change no byte. */
static const char* prepare_alias(tn_context* context, const tn_node* node, void* plan) {
  (void)context;
  *(uint64_t*)plan = byte_count(node->outputs[0]);
  return NULL;
}

static const char* run_alias(const void* plan, const operands* all) {
  memcpy(output(all, 0), input(all, 0), *(const uint64_t*)plan);
  return NULL;
}

static const routine alias_routine = {
    .prepare = prepare_alias, .plan_bytes = sizeof(uint64_t), .run = run_alias};

#define RETURN_IF_NAMED(name, types, how) \
  if (strcmp(node->op, name) == 0) return &how;

/* A node that is offered has an op that was claimed, or else is an alias. */
static const routine* routine_of(const tn_node* node) {
  FOR_EACH_OP(RETURN_IF_NAMED)
  return &alias_routine;
}

static int has_work(const tn_node* node) {
  for (uint32_t i = 0; i < node->num_outputs; ++i) {
    if (node->outputs[i] != NULL && element_count(node->outputs[i]) > 0) return 1;
  }
  return 0;
}

/* Fills `places`, by each value's index. Weights are inputs like any other, and no two values
 * share memory. */
static void lay_out(const tn_subgraph* graph, place* places) {
  for (uint32_t i = 0; i < graph->num_inputs; ++i) {
    places[graph->inputs[i]->index] = (place){INPUT, i};
  }
  for (uint32_t i = 0; i < graph->num_outputs; ++i) {
    places[graph->outputs[i]->index] = (place){OUTPUT, i};
  }
  uint64_t end = 0;
  for (uint32_t i = 0; i < graph->num_values; ++i) {
    const uint64_t bytes = byte_count(graph->values[i]);
    if (places[i].space != NOWHERE || bytes == 0) continue;
    places[i] = (place){SCRATCH, end};
    end += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }
}

/* The layout is this compiler's binary. What goes into the compile cache also goes into compiled
 * files, so it holds no addresses, and its key holds all that it depends on. */
static tn_status* load_or_lay_out(tn_context* context, const tn_subgraph* graph, place* places) {
  const tn_host* host = context->host;
  const size_t key_bytes =
      (2 + graph->num_values + graph->num_inputs + graph->num_outputs) * sizeof(uint64_t);
  uint64_t* key = malloc(key_bytes);
  if (key == NULL) return out_of_memory(context);
  uint64_t* next = key;
  *next++ = graph->num_values;
  *next++ = graph->num_inputs;
  for (uint32_t i = 0; i < graph->num_values; ++i) *next++ = byte_count(graph->values[i]);
  for (uint32_t i = 0; i < graph->num_inputs; ++i) *next++ = graph->inputs[i]->index;
  for (uint32_t i = 0; i < graph->num_outputs; ++i) *next++ = graph->outputs[i]->index;

  const size_t bytes = graph->num_values * sizeof(place);
  tn_status* status = NULL;
  tn_string entry;
  if (host->cache_get(context, key, key_bytes, &entry) && entry.length == bytes) {
    memcpy(places, entry.data, bytes);
  } else {
    host->begin_span(context, "compile a subgraph");
    status = host->progress(context, "compiling", 0); /* The application may cancel. */
    if (status == NULL) {
      lay_out(graph, places);
      host->cache_put(context, key, key_bytes, places, bytes);
    }
    host->end_span(context);
  }
  free(key);
  return status;
}

static tn_status* emit(tn_context* context, const tn_node* node, const place* places,
                       instruction* next) {
  const uint32_t count = node->num_inputs + node->num_outputs;
  next->num_inputs = node->num_inputs;
  next->num_outputs = node->num_outputs;
  next->places = calloc(count, sizeof(place));
  if (next->places == NULL) return out_of_memory(context);
  for (uint32_t i = 0; i < count; ++i) {
    const tn_value* value =
        i < node->num_inputs ? node->inputs[i] : node->outputs[i - node->num_inputs];
    if (value != NULL) next->places[i] = places[value->index];
  }
  return create_task(context, routine_of(node), node, &next->work);
}

tn_status* compile(tn_context* context, const tn_subgraph* graph, executable** result) {
  executable* code = calloc(1, sizeof(executable) + graph->num_nodes * sizeof(instruction));
  place* places = calloc(graph->num_values, sizeof(place));
  if (code == NULL || places == NULL) {
    free(code);
    free(places);
    return out_of_memory(context);
  }
  tn_status* status = load_or_lay_out(context, graph, places);
  for (uint32_t i = 0; i < graph->num_values; ++i) {
    const uint64_t end = places[i].at + byte_count(graph->values[i]);
    if (places[i].space == SCRATCH && end > code->scratch_bytes) code->scratch_bytes = end;
  }
  for (uint32_t i = 0; i < graph->num_nodes && status == NULL; ++i) {
    if (!has_work(graph->nodes[i])) continue;
    status = emit(context, graph->nodes[i], places, &code->instructions[code->count++]);
  }
  free(places);
  if (status == NULL) {
    *result = code;
  } else {
    free_executable(code);
  }
  return status;
}

uint64_t scratch_bytes(const executable* code) { return code->scratch_bytes; }

void free_executable(executable* code) {
  for (uint32_t i = 0; i < code->count; ++i) {
    free(code->instructions[i].work);
    free(code->instructions[i].places);
  }
  free(code);
}

static void* address_of(place where, const tn_call* call) {
  switch (where.space) {
    case INPUT: return call->inputs[where.at]->data;
    case OUTPUT: return call->outputs[where.at]->data;
    case SCRATCH: return (char*)call->scratch->data + where.at;
    default: return NULL;
  }
}

linked* link_executable(const executable* code, const tn_call* call) {
  linked* program = calloc(1, sizeof(linked) + code->count * sizeof(void*));
  if (program == NULL) return NULL;
  program->code = code;
  for (uint32_t i = 0; i < code->count; ++i) {
    const instruction* next = &code->instructions[i];
    operands* all = program->operands[i] = create_operands(next->num_inputs, next->num_outputs);
    if (all == NULL) {
      free_linked(program);
      return NULL;
    }
    for (uint32_t j = 0; j < next->num_inputs + next->num_outputs; ++j) {
      all->addresses[j] = address_of(next->places[j], call);
    }
  }
  return program;
}

const char* run_linked(const linked* program) {
  const char* failure = NULL;
  for (uint32_t i = 0; i < program->code->count && failure == NULL; ++i) {
    const task* work = program->code->instructions[i].work;
    failure = work->run(work->plan, program->operands[i]);
  }
  return failure;
}

void free_linked(linked* program) {
  for (uint32_t i = 0; i < program->code->count; ++i) free(program->operands[i]);
  free(program);
}
