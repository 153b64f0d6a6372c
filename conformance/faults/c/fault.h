/* The second plugin with known faults: see ../fault.h. It is written in C against plugin.h alone,
 * so it shares no code or assumption with the SDK. This header says which one fault a build has,
 * and the rows of ../faults.txt that start with "c/" list the builds. */
#ifndef TENON_CONFORMANCE_FAULTS_C_FAULT_H_
#define TENON_CONFORMANCE_FAULTS_C_FAULT_H_

#include <stdbool.h>

typedef enum {
  NO_FAULT,
  SOFTMAX_MAX_FROM_ZERO,      /* A row far below zero underflows. */
  ARGMAX_TIE_ACROSS_BLOCKS,   /* A later block of 64 wins a tie. */
  ROUND_BY_MAGIC_NUMBER,      /* Wrong past 2^22. */
  DIV_THROUGH_DOUBLE,         /* Wrong past 2^53. */
  MOD_ADJUSTS_ZERO,           /* A remainder of 0 becomes a negative divisor. */
  LESS_BY_SUBTRACTION,        /* The difference overflows. */
  BROADCAST_BY_COUNT,         /* Add takes [n,1] and [n] for one shape. */
  GEMM_COLUMN_BIAS_AS_ROW,    /* Only where the result is square. */
  CUMSUM_DROPS_CARRY,         /* A block of 256 carries only the one before it. */
  VARIANCE_IN_ONE_PASS,       /* It cancels where the mean dwarfs the spread. */
  GATHER_UNSIGNED_I32,        /* A negative i32 index is clamped. */
  BOUNDS_READ_IN_BIND,        /* Clip keeps its bounds from `bind`. */
  PLAN_KEYED_BY_COUNT,        /* Softmax reuses the plan of [a,b] for [b,a]. */
  EXCLUSIVE_SUM_IN_PLACE,     /* It writes an element before it reads it. */
  WEIGHT_TAG_OMITS_TRANSPOSE, /* Two Gemms share one packing of a weight. */
  FUSION_SWAPS_OPERANDS,      /* c - a * b becomes a * b - c. */
  WORKSPACE_IN_PLAN,          /* Executors share Softmax's row. */
  READ_WHOLE_WORDS,           /* `read` rounds its size up to 4. */
  SMALL_WRITE_JUMPS_QUEUE,    /* Up to 16 bytes are written at once. */
  EVENT_NEVER_RESET,          /* An event stays complete when recorded again. */
} Fault;

typedef struct {
  const char* name;
  Fault fault;
  bool queued; /* The device has its own memory and queues. */
} Variant;

/* The build generates its definition, one for each plugin. */
extern const Variant kVariant;

static inline bool Has(Fault fault) { return kVariant.fault == fault; }

#endif /* TENON_CONFORMANCE_FAULTS_C_FAULT_H_ */
