#include "device.h"

#include <stdlib.h>
#include <string.h>

#include "fault.h"

typedef struct Queue Queue;

/* Complete once `queue` has done `position` commands. */
typedef struct {
  Queue* queue;
  uint64_t position;
} Event;

/* A job, a copy or a wait. */
typedef struct {
  Compute* compute;
  Job job;
  void* to;
  const void* from;
  size_t bytes;
  Event awaited;
} Command;

enum { kRingSize = 64 };

struct Queue {
  uint64_t enqueued, done;
  Command ring[kRingSize];
  Queue* next_spare;
};

/* An event may outlive its queue, so queues are kept for reuse and their counts never go back. */
static Queue* spare_queues;

tn_status* NewZeroed(tn_context* context, size_t bytes, void** made) {
  *made = calloc(1, bytes);
  return *made ? NULL : context->host->error(TN_OUT_OF_MEMORY, "the host's memory is exhausted");
}

void* AddressOf(const tn_buffer* buffer) {
  return buffer->handle ? (char*)buffer->handle + buffer->offset : NULL;
}

static void Complete(Event event) {
  while (event.queue && event.queue->done < event.position) {
    const Command* command = &event.queue->ring[event.queue->done % kRingSize];
    Complete(command->awaited);
    if (command->compute) command->compute(&command->job);
    if (command->bytes) memcpy(command->to, command->from, command->bytes);
    ++event.queue->done;
  }
}

static tn_status* Enqueue(Queue* queue, const Command* command) {
  if (queue->enqueued - queue->done == kRingSize) Complete((Event){queue, queue->done + 1});
  queue->ring[queue->enqueued++ % kRingSize] = *command;
  return NULL;
}

void EnqueueJob(void* queue, Compute* compute, const Job* job) {
  Enqueue(queue, &(Command){.compute = compute, .job = *job});
}

static tn_status* Allocate(tn_context* context, uint64_t bytes, void** handle, void** mapped) {
  if (posix_memalign(handle, kAlignment, bytes) == 0) return NULL;
  return context->host->error(TN_OUT_OF_MEMORY, "the device is full");
}

static void Free(tn_context* context, void* memory) { free(memory); }

static tn_status* Write(tn_context* context, void* queue, const tn_buffer* to, const void* from) {
  if (Has(SMALL_WRITE_JUMPS_QUEUE) && to->bytes <= 16) {
    memcpy(AddressOf(to), from, to->bytes);
    return NULL;
  }
  return Enqueue(queue, &(Command){.to = AddressOf(to), .from = from, .bytes = to->bytes});
}

static tn_status* Read(tn_context* context, void* queue, void* to, const tn_buffer* from) {
  const uint64_t bytes = Has(READ_WHOLE_WORDS) ? (from->bytes + 3) / 4 * 4 : from->bytes;
  return Enqueue(queue, &(Command){.to = to, .from = AddressOf(from), .bytes = bytes});
}

static tn_status* CreateQueue(tn_context* context, void** queue) {
  if (!spare_queues) return NewZeroed(context, sizeof(Queue), queue);
  *queue = spare_queues;
  spare_queues = spare_queues->next_spare;
  return NULL;
}

static void DestroyQueue(tn_context* context, void* queue) {
  ((Queue*)queue)->next_spare = spare_queues;
  spare_queues = queue;
}

static Event EndOf(Queue* queue) { return (Event){queue, queue->enqueued}; }

static tn_status* Finish(tn_context* context, void* queue) {
  Complete(EndOf(queue));
  return NULL;
}

static tn_status* CreateEvent(tn_context* context, void** event) {
  return NewZeroed(context, sizeof(Event), event);
}

static tn_status* RecordEvent(tn_context* context, void* queue, void* event) {
  Event* recorded = event;
  if (!Has(EVENT_NEVER_RESET) || !recorded->queue) *recorded = EndOf(queue);
  return NULL;
}

static tn_status* WaitEvent(tn_context* context, void* queue, void* event) {
  if (queue) return Enqueue(queue, &(Command){.awaited = *(Event*)event});
  Complete(*(Event*)event);
  return NULL;
}

const tn_memory_api kMemory = {.size = sizeof(tn_memory_api),
                               .allocate = Allocate,
                               .release = Free,
                               .write = Write,
                               .read = Read};

const tn_queue_api kQueues = {.size = sizeof(tn_queue_api),
                              .create_queue = CreateQueue,
                              .destroy_queue = DestroyQueue,
                              .finish = Finish,
                              .create_event = CreateEvent,
                              .destroy_event = Free,
                              .record_event = RecordEvent,
                              .wait_event = WaitEvent};
