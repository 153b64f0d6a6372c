/* Stands in front of the OpenCL loader, to which it is linked. It prints each program that is made
 * from source and each flush, and has the fault that TENON_TEST_FAULT names. */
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
  if (!Has("no_hardware"))
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, result);
  /* The text is for another compiler, and this driver gets one that it builds at once. */
  fprintf(stderr, "<text>%.*s</text>\n", (int)lengths[0], texts[0]);
  const char* empty = "kernel void Run() {}";
  return REAL(clCreateProgramWithSource)(context, 1, &empty, NULL, result);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void(CL_CALLBACK* notify)(cl_program, void*),
                      void* user) {
  if (Has("no_hardware")) fprintf(stderr, "<options>%s</options>\n", options);
  return REAL(clBuildProgram)(program, count, devices, Has("no_hardware") ? "" : options, notify,
                              user);
}

cl_int clFlush(cl_command_queue queue) {
  fputs("<submit>\n", stderr);
  return REAL(clFlush)(queue);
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

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void* value,
                       size_t* bytes) {
  if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && Has("no_deprecated_query")) return CL_INVALID_VALUE;
  const cl_int result = REAL(clGetDeviceInfo)(device, what, room, value, bytes);
  if (value == NULL) return result;
  if ((what == CL_DEVICE_PROFILE || what == CL_DEVICE_EXTENSIONS) && Has("embedded")) {
    *(char*)value = '\0';
  }
  if (what == CL_DEVICE_SINGLE_FP_CONFIG) {
    if (Has("no_nan")) *(cl_device_fp_config*)value = CL_FP_ROUND_TO_NEAREST;
    if (Has("loose_division"))
      *(cl_device_fp_config*)value = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
  }
  return result;
}

enum { kSmallGroup = 48 };

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info what, size_t room, void* value,
                                size_t* bytes) {
  const cl_int result = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, room, value, bytes);
  if (what == CL_KERNEL_WORK_GROUP_SIZE && Has("small_groups")) *(size_t*)value = kSmallGroup;
  if (what == CL_KERNEL_LOCAL_MEM_SIZE && Has("more_local_memory")) {
    size_t group[3];
    REAL(clGetKernelWorkGroupInfo)
    (kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group, NULL);
    if (group[0] > kSmallGroup) *(cl_ulong*)value = CL_ULONG_MAX;
  }
  return result;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void* value,
                               size_t* bytes) {
  static int calls = 0;
  const cl_int result = REAL(clGetEventProfilingInfo)(event, what, room, value, bytes);
  if (++calls % 2 == 0 && Has("unordered_times")) *(cl_ulong*)value -= 100000000;
  return result;
}

static int launches = 0;

cl_int clFinish(cl_command_queue queue) {
  const cl_int result = REAL(clFinish)(queue);
  return launches > 0 && Has("lost_in_a_wait") ? CL_OUT_OF_RESOURCES : result;
}

/* The lost queue and the lack of memory strike once. */
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* threads, const size_t* group,
                              cl_uint num_waits, const cl_event* waits, cl_event* event) {
  if (group[0] > kSmallGroup && (Has("small_groups") || Has("more_local_memory"))) {
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  if (++launches == 1 && Has("lost")) return CL_INVALID_COMMAND_QUEUE;
  if (launches == 1 && Has("no_memory_once")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, threads, group, num_waits, waits,
                                      event);
}
