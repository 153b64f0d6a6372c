/* A simulated accelerator, with memory of its own and queues that run on threads. Replace it with
 * calls to your driver. */
#ifndef DRIVER_H_
#define DRIVER_H_

#include <stdint.h>

#include "routine.h"

enum { DRIVER_ALIGNMENT = 64 };

/* A handle to the memory, or null if there is no room. */
void* driver_allocate(uint64_t bytes);
void driver_free(void* handle);
/* The device's address of a byte. Only commands may use it. */
void* driver_address(void* handle, uint64_t offset);

/* Runs commands in order. After one has failed it drops the rest. */
typedef struct driver_queue driver_queue;

/* A point in a queue's work: the end of its first `position` commands. */
typedef struct driver_fence {
  driver_queue* queue;
  uint64_t position;
} driver_fence;

/* Null if there is no room. */
driver_queue* driver_create_queue(void);
void driver_destroy_queue(driver_queue* queue);

/* The commands. Each returns at once, unless the queue is full, so what it points to must last
 * until it ends. A barrier holds back later commands until the fence is reached. */
void driver_copy(driver_queue* queue, void* to, const void* from, uint64_t bytes);
void driver_launch(driver_queue* queue, const task* work, const operands* all);
void driver_barrier(driver_queue* queue, driver_fence fence);

/* The end of all that was submitted so far. */
driver_fence driver_end(driver_queue* queue);
/* Returns when the fence is reached, with what made its queue fail, or null. */
const char* driver_wait(driver_fence fence);

#endif /* DRIVER_H_ */
