/* Stands in front of the Vulkan loader, to which it is linked. It prints each barrier and dispatch
 * that is recorded, and has the fault that TENON_TEST_FAULT names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#include "fault.h"

#pragma GCC visibility push(default)
#include <vulkan/vulkan_core.h>
#pragma GCC visibility pop

static int dispatches = 0;

void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  fprintf(stderr, "<dispatch %u>\n", x);
  ++dispatches;
  REAL(vkCmdDispatch)(commands, x, y, z);
}

void vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                          VkPipelineStageFlags to, VkDependencyFlags flags, uint32_t num_memory,
                          const VkMemoryBarrier* memory, uint32_t num_buffers,
                          const VkBufferMemoryBarrier* buffers, uint32_t num_images,
                          const VkImageMemoryBarrier* images) {
  if (Has("no_barriers")) return;
  fputs("<barrier>\n", stderr);
  const PFN_vkCmdPipelineBarrier real = REAL(vkCmdPipelineBarrier);
  real(commands, from, to, flags, num_memory, memory, num_buffers, buffers, num_images, images);
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  if (Has("no_memory")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(vkAllocateMemory)(device, info, allocator, memory);
}

/* The faults here strike once: the first time that there is a dispatch to run. */
VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  static int struck = 0;
  if (dispatches > 0 && !struck) {
    struck = 1;
    if (Has("lost")) return VK_ERROR_DEVICE_LOST;
    if (Has("no_memory_once")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  return REAL(vkQueueSubmit)(queue, count, infos, fence);
}
