/* Stands in front of the Vulkan loader, to which it is linked. It prints each barrier and dispatch
 * that is recorded, each submission and pipeline, and each module that preserves NaNs, and has the
 * fault that TENON_TEST_FAULT names. */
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
  if (Has("no_barriers") || Has("no_hardware")) return;
  fputs("<barrier>\n", stderr);
  const PFN_vkCmdPipelineBarrier real = REAL(vkCmdPipelineBarrier);
  real(commands, from, to, flags, num_memory, memory, num_buffers, buffers, num_images, images);
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t* count,
                                    VkPhysicalDevice* devices) {
  static int struck = 0;
  if (devices != NULL && Has("list_grows") && struck++ == 0) {
    *count = 0;
    return VK_INCOMPLETE;
  }
  return REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
}

enum { kFewAllocations = 16, kSmallHeap = 4096 };

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device,
                                   VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  if (Has("few_allocations")) properties->limits.maxMemoryAllocationCount = kFewAllocations;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                    VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  VkPhysicalDeviceFloatControlsProperties* floats = properties->pNext;
  if (floats == NULL ||
      floats->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)
    return;
  if (Has("no_nan")) floats->shaderSignedZeroInfNanPreserveFloat32 = VK_FALSE;
  if (Has("no_nan_in_f64")) floats->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
}

/* With one of these there are two memory types, and only the second is of use. */
static int HasTwoTypes(void) {
  return Has("small_heap") || Has("full_heap") || Has("special_type");
}

static uint32_t real_type = 0;

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                         VkPhysicalDeviceMemoryProperties* memory) {
  REAL(vkGetPhysicalDeviceMemoryProperties)(device, memory);
  /* RADV without a GPU has no heap, and runs nothing. */
  if (Has("no_hardware")) {
    memory->memoryTypeCount = memory->memoryHeapCount = 1;
    memory->memoryHeaps[0] = (VkMemoryHeap){1 << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    memory->memoryTypes[0] =
        (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                       0};
  }
  if (!HasTwoTypes()) return;
  const VkMemoryPropertyFlags coherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (real_type = 0; (memory->memoryTypes[real_type].propertyFlags & coherent) == 0;) ++real_type;
  memory->memoryTypeCount = memory->memoryHeapCount = 2;
  for (uint32_t i = 0; i < 2; ++i) {
    memory->memoryTypes[i] = (VkMemoryType){
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | coherent, i};
    memory->memoryHeaps[i] = (VkMemoryHeap){1 << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  }
  if (Has("small_heap")) memory->memoryHeaps[0].size = kSmallHeap;
  if (Has("special_type")) {
    memory->memoryTypes[0].propertyFlags |= VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;
  }
}

void vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
  if (HasTwoTypes() || Has("no_hardware")) needs->memoryTypeBits = 3;
}

static int allocations = 0;

/* What the specification forbids ends the process. */
VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  const int first = info->memoryTypeIndex == 0;
  if (Has("no_memory") || (first && Has("full_heap"))) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (first && (Has("special_type") || (Has("small_heap") && info->allocationSize > kSmallHeap)))
    abort();
  if (++allocations > kFewAllocations && Has("few_allocations")) abort();
  VkMemoryAllocateInfo real = *info;
  if (HasTwoTypes()) real.memoryTypeIndex = real_type;
  return REAL(vkAllocateMemory)(device, &real, allocator, memory);
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  --allocations;
  REAL(vkFreeMemory)(device, memory, allocator);
}

/* Instructions of SPIR-V, with their lengths in words, and two of their operands. */
enum {
  kOpExtInstOfOneOperand = 6 << 16 | 12,
  kOpExecutionMode = 4 << 16 | 16,
  kOpTypeFloat = 3 << 16 | 22,
  kOpConstant32 = 4 << 16 | 43,
  kOpConstant64 = 5 << 16 | 43,
  kOpFMul = 5 << 16 | 133,
  kOpFDiv = 5 << 16 | 136,
  kPreserveMode = 4461,
  kSqrt = 31
};

/* A loose quotient or root is nearer to zero than it should be by about 2 ulp of f32, in f64 too.
 */
VkResult vkCreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  uint32_t* const words = malloc(3 * info->codeSize);
  uint32_t* to = words + 5;
  memcpy(words, info->pCode, 5 * sizeof *words);
  uint32_t f32 = 0;
  uint32_t f64 = 0;
  const uint32_t nearly_one_f32 = words[3]++;
  const uint32_t nearly_one_f64 = words[3]++;
  for (const uint32_t* op = info->pCode + 5; op < info->pCode + info->codeSize / 4;
       op += *op >> 16) {
    uint32_t* const copy = memcpy(to, op, (*op >> 16) * sizeof *op);
    to += *op >> 16;
    if (*op == kOpExecutionMode && op[2] == kPreserveMode)
      fprintf(stderr, "<preserves %u>\n", op[3]);
    if (!Has("loose_division")) continue;
    if (*op == kOpTypeFloat && op[2] == 32) {
      f32 = op[1];
      const uint32_t constant[] = {kOpConstant32, f32, nearly_one_f32, 0x3f7ffffe};
      to = mempcpy(to, constant, sizeof constant);
    } else if (*op == kOpTypeFloat && op[2] == 64) {
      f64 = op[1];
      const uint32_t constant[] = {kOpConstant64, f64, nearly_one_f64, 0xc0000000, 0x3fefffff};
      to = mempcpy(to, constant, sizeof constant);
    } else if ((*op == kOpFDiv || (*op == kOpExtInstOfOneOperand && op[4] == kSqrt)) &&
               (op[1] == f32 || op[1] == f64)) {
      copy[2] = words[3]++;
      const uint32_t factor = op[1] == f32 ? nearly_one_f32 : nearly_one_f64;
      const uint32_t product[] = {kOpFMul, op[1], op[2], copy[2], factor};
      to = mempcpy(to, product, sizeof product);
    }
  }
  VkShaderModuleCreateInfo changed = *info;
  changed.codeSize = (size_t)(to - words) * sizeof *words;
  changed.pCode = words;
  const VkResult result = REAL(vkCreateShaderModule)(device, &changed, allocator, module);
  free(words);
  return result;
}

VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                  const VkComputePipelineCreateInfo* infos,
                                  const VkAllocationCallbacks* allocator, VkPipeline* pipelines) {
  const VkSpecializationInfo* constants = infos->stage.pSpecializationInfo;
  fputs("<pipeline ", stderr);
  for (uint32_t i = 0; i < constants->mapEntryCount; ++i)
    fprintf(stderr, "%d,", ((const int32_t*)constants->pData)[i]);
  fputs(">\n", stderr);
  return REAL(vkCreateComputePipelines)(device, cache, count, infos, allocator, pipelines);
}

VkResult vkCreateFence(VkDevice device, const VkFenceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkFence* fence) {
  *fence = VK_NULL_HANDLE;
  return Has("no_hardware") ? VK_SUCCESS : REAL(vkCreateFence)(device, info, allocator, fence);
}

#define NEEDS_HARDWARE(name, parameters, arguments) \
  VkResult name parameters { return Has("no_hardware") ? VK_SUCCESS : REAL(name) arguments; }

NEEDS_HARDWARE(vkResetFences, (VkDevice device, uint32_t count, const VkFence* fences),
               (device, count, fences))
NEEDS_HARDWARE(vkResetCommandPool,
               (VkDevice device, VkCommandPool pool, VkCommandPoolResetFlags flags),
               (device, pool, flags))
NEEDS_HARDWARE(vkBeginCommandBuffer,
               (VkCommandBuffer commands, const VkCommandBufferBeginInfo* info), (commands, info))
NEEDS_HARDWARE(vkEndCommandBuffer, (VkCommandBuffer commands), (commands))

void vkCmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                     const VkBufferCopy* regions) {
  if (!Has("no_hardware")) REAL(vkCmdCopyBuffer)(commands, from, to, count, regions);
}

VkResult vkWaitForFences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                         uint64_t timeout) {
  static int calls = 0;
  if (Has("no_hardware")) return VK_SUCCESS;
  if (Has("failed_waits") && ++calls % 3 != 0) {
    return calls % 3 == 1 ? VK_TIMEOUT : VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  return REAL(vkWaitForFences)(device, count, fences, all, timeout);
}

VkResult vkGetFenceStatus(VkDevice device, VkFence fence) {
  if (Has("no_hardware")) return VK_SUCCESS;
  const VkResult result = REAL(vkGetFenceStatus)(device, fence);
  const int is_lost = result == VK_SUCCESS && dispatches > 0 && Has("lost_in_a_wait");
  return is_lost ? VK_ERROR_DEVICE_LOST : result;
}

/* The faults here strike once: the first time that there is a dispatch to run. */
VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  static int struck = 0;
  fputs("<submit>\n", stderr);
  if (Has("no_hardware")) return VK_SUCCESS;
  if (dispatches > 0 && !struck) {
    struck = 1;
    if (Has("lost")) return VK_ERROR_DEVICE_LOST;
    if (Has("no_memory_once")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  return REAL(vkQueueSubmit)(queue, count, infos, fence);
}
