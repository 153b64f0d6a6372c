#include "plugins/opencl/device.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

namespace tenon::opencl {

// The text of dialect.cl or of a file of plugins/gpu/shaders.
std::string_view Embedded(std::string_view name);

namespace {

// The start of dialect.cl's Arguments.
struct Header {
  std::array<cl_ulong, gpu::kSlots> offsets;
  std::array<cl_int, gpu::kSelectors> selectors;
};

std::string SourceOf(std::string_view shader) {
  std::string source;
  for (const char* name : {"dialect.cl", "interface.inc", "elements.inc"}) source += Embedded(name);
  const size_t family = shader.find('_');
  if (family != std::string_view::npos)
    source += Embedded(std::string(shader.substr(0, family)) + ".inc");
  return source += Embedded(std::string(shader) + ".inc");
}

std::string BuildOptions(const Adapter& adapter, const gpu::Variant& variant) {
  std::string options = "-cl-std=CL1.2 -w";
  options += adapter.rounds_division ? " -cl-fp32-correctly-rounded-divide-sqrt -DROUNDS_DIVISION=1"
                                     : " -DROUNDS_DIVISION=0";
  options += IsFloating(variant.arithmetic) ? " -DFLOATING=1" : " -DFLOATING=0";
  options += IsWide(variant.arithmetic) ? " -DWIDE=1" : " -DWIDE=0";
  options += " -DGROUP_SIZE=" + std::to_string(variant.group_size);
  options += " -DVECTOR_WIDTH=" + std::to_string(adapter.limits.direct.vector_width);
  if (variant.selectors[gpu::kOutputSlot] == 0) return options;
  const char* before = " -DSELECTORS=";
  for (const int32_t selector : variant.selectors) {
    options += std::exchange(before, ",") + std::to_string(selector);
  }
  return options;
}

std::string BuildLog(cl_program program, cl_device_id device) {
  size_t bytes = 0;
  cl().GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::vector<char> log(bytes + 1);
  cl().GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  return log.data();
}

// After a command was terminated the whole context may be gone, and drivers tell of that with any
// code, such as CL_OUT_OF_RESOURCES. Only memory that is committed at its first use is less grave.
void CheckWork(cl_int result, const char* call) {
  if (result == CL_SUCCESS || result == CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return Check(result, call);
  throw sdk::Error(TN_DEVICE_LOST, "the device aborted a command (" + std::string(call) +
                                       " gave OpenCL error " + std::to_string(result) + ")");
}

// A command that fails on the device says why in its event.
void Await(cl_event event) {
  const cl_int waited = cl().WaitForEvents(1, &event);
  cl_int status = CL_COMPLETE;
  cl().GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  CheckWork(status < 0 ? status : waited, "clWaitForEvents");
}

template <typename T>
T QueryKernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what) {
  T value = 0;
  Check(cl().GetKernelWorkGroupInfo(kernel, device, what, sizeof value, &value, nullptr),
        "clGetKernelWorkGroupInfo");
  return value;
}

gpu::Specialization LeastToSpecialize(const sdk::Context& context) {
  constexpr std::array kLevels = {gpu::Specialization::kWorthwhile, gpu::Specialization::kOptional,
                                  gpu::Specialization::kRequired};
  return kLevels[gpu::ChoiceOption(context, "specialize", {"auto", "always", "never"})];
}

}  // namespace

Device::Pipeline::Pipeline(const Device& device, const gpu::Variant& variant,
                           std::optional<std::string_view> binary) {
  cl_device_id id = device.adapter_.device;
  const std::string source = binary ? "" : SourceOf(variant.shader);
  const char* text = source.c_str();
  const size_t bytes = binary ? binary->size() : source.size();
  const auto* code = reinterpret_cast<const unsigned char*>(binary.value_or("").data());
  program_ = binary ? Create("clCreateProgramWithBinary", cl().CreateProgramWithBinary,
                             device.context_.get(), 1, &id, &bytes, &code, nullptr)
                    : Create("clCreateProgramWithSource", cl().CreateProgramWithSource,
                             device.context_.get(), 1, &text, &bytes);
  const std::string options = BuildOptions(device.adapter_, variant);
  const cl_int built = cl().BuildProgram(program_.get(), 1, &id, options.c_str(), nullptr, nullptr);
  if (built == CL_BUILD_PROGRAM_FAILURE) {
    throw sdk::Error(TN_INTERNAL, "the driver did not compile " + variant.Module() + ": " +
                                      BuildLog(program_.get(), id));
  }
  Check(built, "clBuildProgram");
  const Owned<cl_kernel> kernel = MakeKernel();
  max_group_size_ =
      static_cast<int64_t>(QueryKernel<size_t>(kernel.get(), id, CL_KERNEL_WORK_GROUP_SIZE));
  // The driver may add local memory of its own. Smaller groups need less.
  if (QueryKernel<cl_ulong>(kernel.get(), id, CL_KERNEL_LOCAL_MEM_SIZE) >
      static_cast<cl_ulong>(device.adapter_.limits.max_local_bytes)) {
    max_group_size_ = std::min<int64_t>(max_group_size_, variant.group_size / 2);
  }
}

std::string Device::Pipeline::Serialize() const {
  size_t bytes = 0;
  cl().GetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr);
  if (bytes == 0) return "";
  std::string binary(bytes, '\0');
  char* data = binary.data();
  const cl_int got =
      cl().GetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return got == CL_SUCCESS ? binary : "";
}

Owned<cl_kernel> Device::Pipeline::MakeKernel() const {
  return Create("clCreateKernel", cl().CreateKernel, program_.get(), "Run");
}

Device::Binding::Binding(Device& device, const Pipeline& pipeline, const gpu::Dispatch& dispatch,
                         const gpu::Buffers& buffers)
    : kernel_(pipeline.MakeKernel()),
      group_size_(dispatch.variant.group_size),
      first_thread_(dispatch.first_group * group_size_),
      threads_(dispatch.groups * group_size_),
      work_(dispatch.work),
      may_raise_flag_(dispatch.check != nullptr) {
  Header header{{}, dispatch.variant.selectors};
  for (int slot = 0; slot < gpu::kSlots; ++slot) header.offsets[slot] = buffers[slot].offset;
  std::array<char, sizeof header + gpu::kMaxParameterBytes> bytes = {};
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(bytes.data() + sizeof header, dispatch.parameters.data(), dispatch.parameters.size());
  arguments_ = Create("clCreateBuffer", cl().CreateBuffer, device.context_.get(),
                      CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
  for (int i = 0; i <= gpu::kSlots; ++i) {
    // Not every driver takes a null buffer, so an empty slot gets one that is never read.
    void* handle =
        i > 0 && buffers[i - 1].handle != nullptr ? buffers[i - 1].handle : arguments_.get();
    Check(cl().SetKernelArg(kernel_.get(), i, sizeof handle, &handle), "clSetKernelArg");
  }
}

void Device::Binding::Enqueue(cl_command_queue queue) const {
  Check(cl().EnqueueNDRangeKernel(queue, kernel_.get(), 1, &first_thread_, &threads_, &group_size_,
                                  0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
}

void Device::Event::Wait() const {
  failure_.Rethrow();
  if (marker_) Await(marker_.get());
  checks_.ThrowIfRaised(flag_copy_);
}

Device::Queue::Queue(Device& device)
    : device_(device),
      queue_(Create("clCreateCommandQueue", cl().CreateCommandQueue, device.context_.get(),
                    device.adapter_.device, CL_QUEUE_PROFILING_ENABLE)),
      unflushed_(device.limits_.max_submission_work) {}

tn_buffer Device::Queue::Flag() {
  cl_uint lowered = 0;
  if (!flag_) {
    flag_ = Create("clCreateBuffer", cl().CreateBuffer, device_.context_.get(),
                   CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof lowered, &lowered);
  }
  return {flag_.get(), 0, sizeof lowered};
}

void Device::Queue::ReadFlag(cl_uint& copy) {
  if (flag_may_be_raised_) Read(&copy, Flag());
}

void Device::Queue::Run(const Binding& binding) {
  flag_may_be_raised_ = flag_may_be_raised_ || binding.may_raise_flag();
  failure_.Attempt([&] {
    if (!unflushed_.HasRoom(binding.work())) {
      Check(cl().Flush(queue_.get()), "clFlush");
      unflushed_.Reset();
    }
    unflushed_.Add(binding.work());
    binding.Enqueue(queue_.get());
  });
}

void Device::Queue::Write(const tn_buffer& to, const void* from) {
  failure_.Attempt([&] {
    Check(cl().EnqueueWriteBuffer(queue_.get(), static_cast<cl_mem>(to.handle), CL_FALSE, to.offset,
                                  to.bytes, from, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  });
}

void Device::Queue::Read(void* to, const tn_buffer& from) {
  failure_.Attempt([&] {
    Check(cl().EnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(from.handle), CL_FALSE,
                                 from.offset, from.bytes, to, 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
  });
}

Owned<cl_event> Device::Queue::Mark() {
  cl_event event = nullptr;
  Check(cl().EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event),
        "clEnqueueMarkerWithWaitList");
  return Owned<cl_event>(event);
}

void Device::Queue::Finish() {
  failure_.Keep([&] { ReadFlag(flag_copy_); });
  flag_may_be_raised_ = false;
  unflushed_.Reset();
  // Only an event tells of a command that failed; only clFinish is sure to outlast a failure.
  cl_event raw = nullptr;
  const cl_int marked = cl().EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &raw);
  const Owned<cl_event> marker(marked == CL_SUCCESS ? raw : nullptr);
  const cl_int finished = cl().Finish(queue_.get());
  failure_.Attempt([&] {
    CheckWork(finished, "clFinish");
    Check(marked, "clEnqueueMarkerWithWaitList");
    Await(marker.get());
    device_.checks_.ThrowIfRaised(flag_copy_);
  });
}

void Device::Queue::Record(Event& event) {
  event.reads_flag_ = flag_may_be_raised_;
  event.flag_copy_ = 0;
  failure_.Keep([&] {
    ReadFlag(event.flag_copy_);
    event.marker_ = Mark();
    Check(cl().Flush(queue_.get()), "clFlush");
  });
  event.failure_ = failure_;
}

void Device::Queue::WaitFor(Event& event) {
  failure_.Attempt([&] {
    event.failure_.Rethrow();
    // Only the host can tell whether the event's work raised the flag.
    if (event.reads_flag_) return event.Wait();
    cl_event marker = event.marker_.get();
    if (marker == nullptr) return;
    Check(cl().EnqueueBarrierWithWaitList(queue_.get(), 1, &marker, nullptr),
          "clEnqueueBarrierWithWaitList");
  });
}

void Device::Queue::Stamp() {
  failure_.Attempt([&] { stamps_.push_back(Mark()); });
}

void Device::Queue::CollectStamps(std::span<uint64_t> nanoseconds) {
  const std::vector<Owned<cl_event>> stamps = std::exchange(stamps_, {});
  if (stamps.size() != nanoseconds.size()) sdk::Invalid("another number of timestamps was taken");
  for (size_t i = 0; i < stamps.size(); ++i) {
    Check(cl().GetEventProfilingInfo(stamps[i].get(), CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                                     &nanoseconds[i], nullptr),
          "clGetEventProfilingInfo");
    // OpenCL orders the times of one command, but not those of two markers.
    nanoseconds[i] = last_stamp_ = std::max(last_stamp_, nanoseconds[i]);
  }
}

void Device::List(sdk::DeviceList& list) {
  for (const Adapter& adapter : Adapters()) {
    list.Add({.flags = adapter.is_software ? uint32_t{TN_DEVICE_SOFTWARE} : 0,
              .name = adapter.name.c_str(),
              .driver_version = adapter.driver_version.c_str(),
              .kind = adapter.kind,
              .alignment = static_cast<uint32_t>(adapter.limits.alignment),
              .max_buffer_bytes = static_cast<uint64_t>(adapter.limits.LargestBuffer(list)),
              .memory_bytes = adapter.memory_bytes});
  }
}

Device::Device(const sdk::Context& context, uint32_t index)
    : adapter_(Adapters().at(index)),
      limits_(adapter_.limits.WithOptions(context)),
      least_to_specialize_(LeastToSpecialize(context)),
      pipelines_(limits_.max_idle_pipelines) {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(adapter_.platform), 0};
  context_ = Create("clCreateContext", cl().CreateContext, properties.data(), 1, &adapter_.device,
                    nullptr, nullptr);
}

sdk::Allocation Device::Allocate(uint64_t bytes) {
  if (bytes > limits_.max_buffer_bytes) Check(CL_INVALID_BUFFER_SIZE, "clCreateBuffer");
  return {
      Create("clCreateBuffer", cl().CreateBuffer, context_.get(), CL_MEM_READ_WRITE, bytes, nullptr)
          .release()};
}

void Device::Release(void* handle) { Releaser()(static_cast<cl_mem>(handle)); }

// A build takes up to seconds, so short dispatches share one program for all dtypes and modes.
std::shared_ptr<const Device::Pipeline> Device::Compile(const sdk::Context& context,
                                                        const gpu::Dispatch& dispatch) {
  gpu::Variant variant = dispatch.variant;
  if (dispatch.specialization < least_to_specialize_) variant.selectors = {};
  return pipelines_.Get(context, variant, [&](std::optional<std::string_view> binary) {
    return std::make_unique<Pipeline>(*this, variant, binary);
  });
}

}  // namespace tenon::opencl
