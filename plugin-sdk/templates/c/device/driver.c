#define _POSIX_C_SOURCE 200809L

#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { RING_SIZE = 256 };

typedef struct command {
  enum { COPY, LAUNCH, BARRIER } kind;
  void* to;
  const void* from;
  uint64_t bytes;
  const task* work;
  const operands* all;
  driver_fence fence;
} command;

struct driver_queue {
  pthread_t thread;
  pthread_mutex_t mutex; /* Guards what follows. */
  pthread_cond_t changed;
  command ring[RING_SIZE];
  uint64_t submitted;
  uint64_t ended;
  const char* failure;
  int closing;
};

void* driver_allocate(uint64_t bytes) {
  void* memory = NULL;
  return posix_memalign(&memory, DRIVER_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

void driver_free(void* handle) { free(handle); }

void* driver_address(void* handle, uint64_t offset) {
  return handle != NULL ? (char*)handle + offset : NULL;
}

/* Why the command failed, or null. */
static const char* execute(const command* next) {
  switch (next->kind) {
    case COPY: memcpy(next->to, next->from, next->bytes); return NULL;
    case LAUNCH: return next->work->run(next->work->plan, next->all);
    default: return driver_wait(next->fence);
  }
}

static void* serve(void* argument) {
  driver_queue* queue = argument;
  pthread_mutex_lock(&queue->mutex);
  for (;;) {
    while (queue->ended == queue->submitted && !queue->closing) {
      pthread_cond_wait(&queue->changed, &queue->mutex);
    }
    if (queue->ended == queue->submitted) break;
    if (queue->failure == NULL) {
      const command next = queue->ring[queue->ended % RING_SIZE];
      pthread_mutex_unlock(&queue->mutex);
      const char* failure = execute(&next);
      pthread_mutex_lock(&queue->mutex);
      queue->failure = failure;
    }
    ++queue->ended;
    pthread_cond_broadcast(&queue->changed);
  }
  pthread_mutex_unlock(&queue->mutex);
  return NULL;
}

static void free_queue(driver_queue* queue) {
  pthread_cond_destroy(&queue->changed);
  pthread_mutex_destroy(&queue->mutex);
  free(queue);
}

driver_queue* driver_create_queue(void) {
  driver_queue* queue = calloc(1, sizeof *queue);
  if (queue == NULL) return NULL;
  pthread_mutex_init(&queue->mutex, NULL);
  pthread_cond_init(&queue->changed, NULL);
  if (pthread_create(&queue->thread, NULL, serve, queue) == 0) return queue;
  free_queue(queue);
  return NULL;
}

void driver_destroy_queue(driver_queue* queue) {
  pthread_mutex_lock(&queue->mutex);
  queue->closing = 1;
  pthread_cond_broadcast(&queue->changed);
  pthread_mutex_unlock(&queue->mutex);
  pthread_join(queue->thread, NULL);
  free_queue(queue);
}

static void submit(driver_queue* queue, command next) {
  pthread_mutex_lock(&queue->mutex);
  while (queue->submitted - queue->ended == RING_SIZE) {
    pthread_cond_wait(&queue->changed, &queue->mutex);
  }
  queue->ring[queue->submitted++ % RING_SIZE] = next;
  pthread_cond_broadcast(&queue->changed);
  pthread_mutex_unlock(&queue->mutex);
}

void driver_copy(driver_queue* queue, void* to, const void* from, uint64_t bytes) {
  submit(queue, (command){.kind = COPY, .to = to, .from = from, .bytes = bytes});
}

void driver_launch(driver_queue* queue, const task* work, const operands* all) {
  submit(queue, (command){.kind = LAUNCH, .work = work, .all = all});
}

void driver_barrier(driver_queue* queue, driver_fence fence) {
  submit(queue, (command){.kind = BARRIER, .fence = fence});
}

driver_fence driver_end(driver_queue* queue) {
  pthread_mutex_lock(&queue->mutex);
  const driver_fence end = {queue, queue->submitted};
  pthread_mutex_unlock(&queue->mutex);
  return end;
}

const char* driver_wait(driver_fence fence) {
  driver_queue* queue = fence.queue;
  pthread_mutex_lock(&queue->mutex);
  while (queue->ended < fence.position) pthread_cond_wait(&queue->changed, &queue->mutex);
  const char* failure = queue->failure;
  pthread_mutex_unlock(&queue->mutex);
  return failure;
}
