/* Stands in front of the OpenCL loader, to which it is linked. It prints each program that is made
 * from source, and has the fault that TENON_TEST_FAULT names. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <dlfcn.h>
#include <stdio.h>

#include "fault.h"

#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* result) {
  fputs("<source>\n", stderr);
  return REAL(clCreateProgramWithSource)(context, count, texts, lengths, result);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries,
                                     cl_int* statuses, cl_int* result) {
  *result = CL_INVALID_BINARY;
  if (Has("no_binaries")) return NULL;
  return REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses,
                                         result);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* data,
                      cl_int* result) {
  *result = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return Has("no_memory") ? NULL : REAL(clCreateBuffer)(context, flags, bytes, data, result);
}

/* The faults here strike once. */
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* threads, const size_t* group,
                              cl_uint num_waits, const cl_event* waits, cl_event* event) {
  static int launches = 0;
  if (++launches == 1 && Has("lost")) return CL_INVALID_COMMAND_QUEUE;
  if (launches == 1 && Has("no_memory_once")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, threads, group, num_waits, waits,
                                      event);
}
