/* Memory that the host cannot map, and queues that do their work only when it is waited for. */
#ifndef TENON_CONFORMANCE_FAULTS_C_DEVICE_H_
#define TENON_CONFORMANCE_FAULTS_C_DEVICE_H_

#include "compute.h"
#include "tenon/plugin.h"

enum { kAlignment = 64 };

/* Neither is safe on two threads at once. */
extern const tn_memory_api kMemory;
extern const tn_queue_api kQueues;

/* Null for an empty buffer. */
void* AddressOf(const tn_buffer* buffer);
void EnqueueJob(void* queue, Compute* compute, const Job* job);

/* Gives `bytes` of zeros, for `free`. */
tn_status* NewZeroed(tn_context* context, size_t bytes, void** made);

#endif /* TENON_CONFORMANCE_FAULTS_C_DEVICE_H_ */
