/* Puts a struct right before an unreadable page, so that going past its size is a crash. */
#ifndef FROZEN_FENCE_H_
#define FROZEN_FENCE_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static inline void* FenceBytes(const void* data, size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start + page, page, PROT_NONE) != 0) abort();
  return memcpy(start + page - bytes, data, bytes);
}

static inline void Unfence(const void* fenced) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  munmap((void*)((uintptr_t)fenced / page * page), 2 * page);
}

/* A new, fenced struct of `type`, with its size and these members. */
#define FENCED(type, ...) ((type*)FenceBytes(&(type){sizeof(type), __VA_ARGS__}, sizeof(type)))

#endif /* FROZEN_FENCE_H_ */
