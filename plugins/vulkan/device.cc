#include "plugins/vulkan/device.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "plugins/vulkan/matrices.h"
#include "plugins/vulkan/spirv.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::vulkan {

namespace {

constexpr uint32_t kParametersBinding = gpu::kSlots;
constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCoherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
// The host reads memory that it does not cache very slowly.
constexpr VkMemoryPropertyFlags kCached = kCoherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

VkDescriptorType TypeOfBinding(uint32_t binding) {
  return binding == kParametersBinding ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                       : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

VkDevice Open(const Adapter& adapter, const gpu::Limits& limits) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkPhysicalDeviceFeatures features{.shaderFloat64 = limits.has_f64,
                                          .shaderInt64 = limits.has_i64};
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR, nullptr, VK_TRUE};
  void* optional = adapter.has_integer_dot ? &dot : nullptr;
  MatrixFeatures matrices(optional);
  if (limits.matrices) optional = &matrices.first;
  VkPhysicalDeviceShaderFloat16Int8Features halves{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, optional, VK_TRUE};
  VkPhysicalDevice16BitStorageFeatures shorts{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, &halves, VK_TRUE};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = adapter.has_extended ? &shorts : optional,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(adapter.extensions.size()),
      .ppEnabledExtensionNames = adapter.extensions.data(),
      .pEnabledFeatures = &features};
  VkDevice device = VK_NULL_HANDLE;
  Check(vk().CreateDevice(adapter.device, &info, nullptr, &device), "vkCreateDevice");
  return device;
}

}  // namespace

Device::Pipeline::Pipeline(const Device& device, const gpu::Variant& variant,
                           std::optional<std::string_view> cache_data) {
  const Adapter& adapter = device.adapter_;
  std::string_view code;
  if (adapter.has_extended && device.features_ != Features::kNone)
    code = Embedded(variant.Module() + ".extended.spv");
  const bool is_extended = !code.empty();
  if (!is_extended) code = Embedded(variant.Module() + ".spv");
  if (code.empty()) throw sdk::Error(TN_INTERNAL, "there is no module " + variant.Module());
  std::vector<FloatMode> modes = is_extended ? adapter.exact_half_modes : std::vector<FloatMode>();
  const bool converts_halves = !modes.empty() || device.features_ == Features::kAll;
  for (const uint32_t width : adapter.preserved_widths)
    modes.push_back({kPreserveSpecialValues, width});
  const std::vector<uint32_t> words =
      WithFloatModes({reinterpret_cast<const uint32_t*>(code.data()), code.size() / 4}, modes);
  const auto module = TENON_VK_CREATE(ShaderModule, device.get(),
                                      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = 4 * words.size(), .pCode = words.data());
  const auto cache = TENON_VK_CREATE(PipelineCache, device.get(),
                                     .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                     .initialDataSize = cache_data.value_or("").size(),
                                     .pInitialData = cache_data.value_or("").data());
  // In the order of dialect.comp's constant ids.
  std::array<int32_t, gpu::kSelectors + 3> constants = {};
  constants.fill(variant.group_size);
  constants.back() = converts_halves ? 1 : 0;
  std::copy(variant.selectors.begin(), variant.selectors.end(), constants.begin());
  std::array<VkSpecializationMapEntry, constants.size()> entries = {};
  for (uint32_t i = 0; i < entries.size(); ++i) entries[i] = {i, 4 * i, 4};
  const VkSpecializationInfo specialization{entries.size(), entries.data(), sizeof constants,
                                            constants.data()};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags =
                    variant.shader == "product_matrices"
                        ? VkFlags{VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT}
                        : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &specialization},
      .layout = device.pipeline_layout_.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  Check(vk().CreateComputePipelines(device.get(), cache.get(), 1, &info, nullptr, &pipeline),
        "vkCreateComputePipelines");
  pipeline_ = Owned<VkPipeline>(device.get(), pipeline, vk().DestroyPipeline);

  size_t bytes = 0;
  if (cache_data || vk().GetPipelineCacheData(device.get(), cache.get(), &bytes, nullptr) < 0)
    return;
  cache_data_.resize(bytes);
  const VkResult got =
      vk().GetPipelineCacheData(device.get(), cache.get(), &bytes, cache_data_.data());
  cache_data_.resize(got == VK_SUCCESS ? bytes : 0);
}

Device::Binding::Binding(Device& device, const Pipeline& pipeline, const gpu::Dispatch& dispatch,
                         const gpu::Buffers& buffers)
    : device_(device),
      pipeline_(pipeline.get()),
      first_group_(dispatch.first_group),
      end_group_(dispatch.first_group + dispatch.groups),
      work_(dispatch.work),
      buffers_(buffers),
      descriptors_(device.TakeDescriptors()) {
  std::memcpy(descriptors_.parameters->mapped + descriptors_.offset, dispatch.parameters.data(),
              dispatch.parameters.size());
  std::array<VkDescriptorBufferInfo, gpu::kSlots + 1> ranges = {};
  std::array<VkWriteDescriptorSet, ranges.size()> writes = {};
  for (uint32_t i = 0; i < ranges.size(); ++i) {
    // A slot that is empty, and never read, gets the parameters too.
    ranges[i] = {descriptors_.parameters->buffer.get(), descriptors_.offset,
                 gpu::kMaxParameterBytes};
    if (i < gpu::kSlots && buffers_[i].handle != nullptr) {
      // Shaders reach whole words. The alignment keeps the last one inside the allocation.
      buffers_[i].bytes = sdk::RoundUp(static_cast<int64_t>(buffers_[i].bytes), 4);
      ranges[i] = {static_cast<const Buffer*>(buffers_[i].handle)->buffer.get(), buffers_[i].offset,
                   buffers_[i].bytes};
    }
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = descriptors_.set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = TypeOfBinding(i),
                 .pBufferInfo = &ranges[i]};
  }
  vk().UpdateDescriptorSets(device.get(), writes.size(), writes.data(), 0, nullptr);
}

Device::Binding::~Binding() {
  const std::lock_guard lock(device_.descriptors_mutex_);
  device_.free_descriptors_.push_back(descriptors_);
}

void Device::Binding::Record(VkCommandBuffer commands) const {
  VkPipelineLayout layout = device_.pipeline_layout_.get();
  vk().CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
  vk().CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                             &descriptors_.set, 0, nullptr);
  for (int64_t first = first_group_; first < end_group_; first += device_.max_groups_) {
    const auto first_group = static_cast<int32_t>(first);
    vk().CmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4, &first_group);
    vk().CmdDispatch(commands, std::min(device_.max_groups_, end_group_ - first), 1, 1);
  }
}

void Device::List(sdk::DeviceList& list) {
  for (const Adapter& adapter : Adapters()) {
    const bool is_software = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    list.Add({.flags = is_software ? uint32_t{TN_DEVICE_SOFTWARE} : 0,
              .name = adapter.properties.deviceName,
              .driver_version = adapter.driver_version.c_str(),
              .kind = is_software ? TN_DEVICE_CPU : TN_DEVICE_GPU,
              .alignment = static_cast<uint32_t>(adapter.limits.alignment),
              .max_buffer_bytes = static_cast<uint64_t>(adapter.limits.LargestBuffer(list)),
              .memory_bytes = adapter.memory_bytes});
  }
}

Device::Device(const sdk::Context& context, uint32_t index)
    : adapter_(Adapters().at(index)),
      features_(
          static_cast<Features>(gpu::ChoiceOption(context, "features", {"auto", "none", "all"}))),
      limits_(adapter_.limits.WithOptions(context)),
      max_groups_(gpu::LimitOption(context, "max_groups",
                                   adapter_.properties.limits.maxComputeWorkGroupCount[0], 1)),
      maps_memory_(gpu::ChoiceOption(context, "staging", {"0", "1"}) == 0 &&
                   adapter_.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU),
      device_(Open(adapter_, limits_)),
      pipelines_(limits_.max_idle_pipelines) {
  if (features_ != Features::kAuto)
    limits_.has_integer_dot = features_ == Features::kAll && adapter_.has_integer_dot;
  if (features_ == Features::kNone) limits_.matrices.reset();
  vk().GetDeviceQueue(get(), adapter_.queue_family, 0, &queue_);
  std::array<VkDescriptorSetLayoutBinding, gpu::kSlots + 1> bindings = {};
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    bindings[i] = {i, TypeOfBinding(i), 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  set_layout_ = TENON_VK_CREATE(DescriptorSetLayout, get(),
                                .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                .bindingCount = bindings.size(), .pBindings = bindings.data());
  const VkPushConstantRange first_group{VK_SHADER_STAGE_COMPUTE_BIT, 0, 4};
  pipeline_layout_ =
      TENON_VK_CREATE(PipelineLayout, get(), .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                      .setLayoutCount = 1, .pSetLayouts = &set_layout_.get(),
                      .pushConstantRangeCount = 1, .pPushConstantRanges = &first_group);
}

std::shared_ptr<Slab> Device::MakeSlab(uint64_t bytes, uint32_t type, bool maps) const {
  const int64_t most = adapter_.properties.limits.maxMemoryAllocationCount;
  if (census_.use_count() > most) {
    throw sdk::Error(TN_OUT_OF_MEMORY,
                     "the driver allows no more than " + std::to_string(most) + " allocations");
  }
  auto slab = std::make_shared<Slab>();
  slab->census = census_;
  slab->bytes = bytes;
  slab->memory = Owned<VkDeviceMemory>(
      get(), "vkAllocateMemory", vk().AllocateMemory, vk().FreeMemory,
      VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, bytes, type});
  void* mapped = nullptr;
  if (maps) {
    Check(vk().MapMemory(get(), slab->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
  }
  slab->mapped = static_cast<char*>(mapped);
  return slab;
}

// A driver may allow as few as 4096 allocations. So small buffers share them, and larger ones do
// too once half are taken.
void Device::Place(Buffer& buffer, const VkMemoryRequirements& needs, uint32_t type, bool maps) {
  const uint64_t heap_bytes =
      adapter_.memory.memoryHeaps[adapter_.memory.memoryTypes[type].heapIndex].size;
  if (needs.size > heap_bytes)
    throw sdk::Error(TN_OUT_OF_MEMORY, "the device has no heap so large");
  const std::lock_guard lock(slabs_mutex_);
  const bool scarce = census_.use_count() > adapter_.properties.limits.maxMemoryAllocationCount / 2;
  const uint64_t slab_bytes = std::min<uint64_t>(scarce ? 64 << 20 : 1 << 20, heap_bytes);
  uint64_t offset = 0;
  if (needs.size > slab_bytes / 8) {
    buffer.slab = MakeSlab(needs.size, type, maps);
  } else {
    std::weak_ptr<Slab>& filling = filling_[type][maps ? 1 : 0];
    buffer.slab = filling.lock();
    const uint64_t alignment = std::max<uint64_t>(needs.alignment, limits_.alignment);
    if (buffer.slab) offset = (buffer.slab->used + alignment - 1) / alignment * alignment;
    if (!buffer.slab || offset + needs.size > buffer.slab->bytes) {
      filling = buffer.slab = MakeSlab(slab_bytes, type, maps);
      offset = 0;
    }
    buffer.slab->used = offset + needs.size;
  }
  Check(vk().BindBufferMemory(get(), buffer.buffer.get(), buffer.slab->memory.get(), offset),
        "vkBindBufferMemory");
  if (maps) buffer.mapped = buffer.slab->mapped + offset;
}

// Takes the first memory type that has one of `choices` and room, since a type may lie in a small
// heap. Maps it if that choice is coherent.
Buffer Device::MakeBuffer(uint64_t bytes, std::span<const VkMemoryPropertyFlags> choices) {
  Buffer result{.bytes = bytes};
  result.buffer = TENON_VK_CREATE(
      Buffer, get(), .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  VkMemoryRequirements needs{};
  vk().GetBufferMemoryRequirements(get(), result.buffer.get(), &needs);
  sdk::Error failure(TN_INTERNAL, "the driver has no memory type for storage buffers");
  for (const VkMemoryPropertyFlags wanted : choices) {
    for (uint32_t type = 0; type < adapter_.memory.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = adapter_.memory.memoryTypes[type].propertyFlags;
      if ((needs.memoryTypeBits >> type & 1) == 0 || (flags & wanted) != wanted) continue;
      // The other flags, such as AMD's device coherence, need a feature or a special use.
      if ((flags & ~(kLocal | kCached)) != 0) continue;
      try {
        Place(result, needs, type, (wanted & kCoherent) != 0);
        return result;
      } catch (const sdk::Error& error) {
        if (error.code() != TN_OUT_OF_MEMORY) throw;
        failure = error;
      }
    }
  }
  throw sdk::Error(failure);
}

Buffer Device::MakeHostBuffer(uint64_t bytes) {
  return MakeBuffer(bytes, std::array{kCached, kCoherent});
}

sdk::Allocation Device::Allocate(uint64_t bytes) {
  if (bytes > limits_.max_buffer_bytes) Check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "vkAllocateMemory");
  constexpr std::array kChoices = {kLocal | kCached, kLocal};
  auto* buffer = new Buffer(MakeBuffer(bytes, std::span(kChoices).subspan(maps_memory_ ? 0 : 1)));
  // A mapping need only be aligned to 64, and the device may state up to 256.
  const bool is_aligned = reinterpret_cast<uintptr_t>(buffer->mapped) % limits_.alignment == 0;
  return {buffer, is_aligned ? buffer->mapped : nullptr};
}

void Device::Release(void* handle) { delete static_cast<Buffer*>(handle); }

std::shared_ptr<const Device::Pipeline> Device::Compile(const sdk::Context& context,
                                                        const gpu::Dispatch& dispatch) {
  return pipelines_.Get(context, dispatch.variant, [&](std::optional<std::string_view> data) {
    return std::make_unique<Pipeline>(*this, dispatch.variant, data);
  });
}

void Device::Submit(std::span<const VkCommandBuffer> commands, VkFence fence) {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = static_cast<uint32_t>(commands.size()),
                          .pCommandBuffers = commands.data()};
  const std::lock_guard lock(queue_mutex_);
  Check(vk().QueueSubmit(queue_, 1, &info, fence), "vkQueueSubmit");
}

Device::Descriptors Device::TakeDescriptors() {
  constexpr uint32_t kSets = 128;
  const std::lock_guard lock(descriptors_mutex_);
  if (free_descriptors_.empty()) {
    // No device asks for a coarser alignment of descriptors than 256.
    constexpr uint64_t kStride = sdk::RoundUp(gpu::kMaxParameterBytes, 256);
    const std::array<VkDescriptorPoolSize, 2> sizes = {
        {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kSets * gpu::kSlots},
         {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, kSets}}};
    auto block = std::make_unique<DescriptorBlock>();
    block->parameters = MakeHostBuffer(kSets * kStride);
    block->pool = TENON_VK_CREATE(
        DescriptorPool, get(), .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = kSets, .poolSizeCount = sizes.size(), .pPoolSizes = sizes.data());
    const std::vector<VkDescriptorSetLayout> layouts(kSets, set_layout_.get());
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           block->pool.get(), kSets, layouts.data()};
    std::array<VkDescriptorSet, kSets> sets = {};
    Check(vk().AllocateDescriptorSets(get(), &info, sets.data()), "vkAllocateDescriptorSets");
    const Buffer* parameters = &descriptor_blocks_.emplace_back(std::move(block))->parameters;
    // With room for all, giving one back cannot fail.
    free_descriptors_.reserve(descriptor_blocks_.size() * kSets);
    for (uint32_t i = 0; i < kSets; ++i)
      free_descriptors_.push_back({sets[i], parameters, i * kStride});
  }
  const Descriptors taken = free_descriptors_.back();
  free_descriptors_.pop_back();
  return taken;
}

}  // namespace tenon::vulkan
