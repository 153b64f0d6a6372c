#include "core/runtime/execution/validation.h"

#include <algorithm>
#include <cstring>

#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint64_t kGuardBytes = 256;
// As floats, the first is a small number and the second a NaN, which spreads if it is read.
constexpr uint8_t kGarbage = 0xa5;
constexpr uint8_t kOtherGarbage = 0xff;

template <typename... Pieces>
Status Finding(const Pieces&... message) {
  return ValidationFinding(Cat(message...));
}

// One argument's place in the private copy.
struct Region {
  Argument argument;
  std::string name = {};
  size_t buffer = 0;
  uint64_t offset = 0;
  Bytes contents = {};  // Of an input.
  bool is_input = false;

  uint64_t bytes() const { return argument.buffer.bytes; }
};

struct Buffer {
  uint64_t bytes = 0;
  std::shared_ptr<Memory> memory = {};
  Bytes before = {};
  Bytes after = {};
};

// What a launch finds in memory that is not an input, and where its outputs lie.
struct Trial {
  uint8_t outputs;
  uint8_t scratch;
  uint8_t guards;
  int output = kNone;  // This one overwrites `input`.
  int input = kNone;
};

class Validator {
 public:
  Validator(const LaunchToCheck& launch, int device, Workspace& workspace)
      : launch_(launch),
        call_(launch.call),
        workspace_(workspace),
        queue_(workspace.queue(device)),
        space_(workspace.target.space_for(device)) {
    space_.account = nullptr;
  }

  Status Run() {
    if (!LayOut()) return Ok();
    TN_RETURN_IF_ERROR(FetchInputs());
    TN_ASSIGN_OR_RETURN(const auto first, Try({kGarbage, kGarbage, kGarbage}));
    TN_ASSIGN_OR_RETURN(const auto second, Try({kOtherGarbage, kOtherGarbage, kOtherGarbage}));
    for (uint32_t i = 0; i < call_.num_outputs; ++i) {
      if (call_.outputs[i] == nullptr || launch_.facts.output_layout(i) != 0) continue;
      if (first[i] != second[i]) return Explain(i, first[i], second[i]);
      TN_RETURN_IF_ERROR(CheckOffers(i, first[i]));
    }
    return Ok();
  }

 private:
  // False if the launch cannot be copied.
  bool LayOut() {
    const auto add = [&](const tn_arg* arg, std::string name, bool is_input) {
      regions_.push_back({arg != nullptr ? AsArgument(arg) : Argument(), std::move(name)});
      regions_.back().is_input = is_input;
      return arg == nullptr || (arg->kind == TN_KIND_TENSOR && arg->dtype != TN_STRING &&
                                arg->rank >= 0 && AllKnown(DimSpan(arg->dims, arg->rank)));
    };
    bool plain = true;
    for (uint32_t i = 0; i < call_.num_inputs; ++i)
      plain &= add(call_.inputs[i], Cat("input ", i), true);
    for (uint32_t i = 0; i < call_.num_outputs; ++i)
      plain &= add(call_.outputs[i], Cat("output ", i), false);
    add(call_.scratch, "the scratch", false);
    const uint64_t guard = RoundUp(kGuardBytes, space_.granule());
    for (Region& region : regions_) {
      if (region.bytes() == 0) continue;
      // No more aligned than the device asks for, wherever the host may hand over such memory.
      const bool loose = space_.alignment == 0 && region.is_input &&
                         launch_.facts.input_layout(&region - regions_.data()) == 0;
      const uint64_t skew = loose ? ElementAlignment(region.argument.dtype) : 0;
      const uint64_t room = RoundUp(skew + region.bytes(), space_.granule()) + 2 * guard;
      if (room > space_.max_buffer_bytes) return false;
      if (buffers_.empty() || buffers_.back().bytes + room > space_.max_buffer_bytes)
        buffers_.emplace_back();
      region.buffer = buffers_.size() - 1;
      region.offset = buffers_.back().bytes + guard + skew;
      buffers_.back().bytes += room;
    }
    return plain;
  }

  Status Read(const Memory& from, uint64_t offset, Bytes& to) {
    if (space_.device != nullptr) return queue_.Read(to.data(), from, offset, to.size());
    std::memcpy(to.data(), static_cast<const char*>(from.data) + offset, to.size());
    return Ok();
  }

  Status FetchInputs() {
    for (Buffer& buffer : buffers_) {
      TN_ASSIGN_OR_RETURN(buffer.memory, Memory::Allocate(space_, buffer.bytes));
    }
    Status status;
    for (Region& region : regions_) {
      if (!region.is_input || region.bytes() == 0) continue;
      region.contents.resize(region.bytes());
      status.Update(Read(*region.argument.memory, region.argument.buffer.offset, region.contents));
    }
    status.Update(queue_.Finish());
    return status;
  }

  // Gives the outputs.
  StatusOr<std::vector<Bytes>> Try(const Trial& trial) {
    std::vector<Region> placed;
    for (const Region& region : regions_)
      placed.push_back(
          {region.argument, region.name, region.buffer, region.offset, {}, region.is_input});
    if (trial.output != kNone) {
      placed[call_.num_inputs + trial.output].buffer = placed[trial.input].buffer;
      placed[call_.num_inputs + trial.output].offset = placed[trial.input].offset;
    }
    for (Buffer& buffer : buffers_) buffer.before.assign(buffer.bytes, trial.guards);
    for (const Region& region : regions_) {
      if (region.bytes() == 0) continue;
      uint8_t* start = &buffers_[region.buffer].before[region.offset];
      std::memset(start, &region == &regions_.back() ? trial.scratch : trial.outputs,
                  region.bytes());
      std::copy(region.contents.begin(), region.contents.end(), start);
    }
    TN_RETURN_IF_ERROR(Launch(placed));

    std::vector<Bytes> outputs(call_.num_outputs);
    for (size_t i = call_.num_inputs; i < placed.size(); ++i) {
      if (placed[i].bytes() == 0) continue;
      Buffer& buffer = buffers_[placed[i].buffer];
      const uint8_t* start = &buffer.after[placed[i].offset];
      if (i + 1 < placed.size())
        outputs[i - call_.num_inputs].assign(start, start + placed[i].bytes());
      std::memcpy(&buffer.before[placed[i].offset], start, placed[i].bytes());
    }
    for (size_t i = 0; i < buffers_.size(); ++i) TN_RETURN_IF_ERROR(CheckUntouched(i, placed));
    return outputs;
  }

  Status Launch(std::vector<Region>& placed) {
    std::vector<const tn_arg*> pointers;
    for (size_t i = 0; i < placed.size(); ++i) {
      Region& region = placed[i];
      if (region.bytes() > 0)
        region.argument.Place(buffers_[region.buffer].memory.get(), region.offset, region.bytes());
      const bool absent =
          i + 1 < placed.size() &&
          (i < call_.num_inputs ? call_.inputs[i] : call_.outputs[i - call_.num_inputs]) == nullptr;
      pointers.push_back(absent ? nullptr : &region.argument);
    }
    tn_call call = call_;
    call.inputs = pointers.data();
    call.outputs = call.inputs + call.num_inputs;
    call.scratch = pointers.back();
    call.binding = nullptr;
    const tn_kernel& table = launch_.kernel.table();
    if (table.bind != nullptr)
      TN_RETURN_IF_ERROR(queue_.context().Call(table.bind, &call, &call.binding));

    Status status;
    for (Buffer& buffer : buffers_)
      status.Update(queue_.Write(*buffer.memory, 0, buffer.bytes, buffer.before.data()));
    queue_.MarkBusy();
    workspace_.services.SetCall(&call);
    if (status.ok()) status = queue_.context().Call(table.launch, &call);
    workspace_.services.SetCall(nullptr);
    for (Buffer& buffer : buffers_) {
      buffer.after.resize(buffer.bytes);
      if (status.ok()) status = Read(*buffer.memory, 0, buffer.after);
    }
    status.Update(queue_.Finish());
    if (table.bind != nullptr) queue_.context().Free(table.unbind, call.binding);
    return status;
  }

  Status CheckUntouched(size_t index, const std::vector<Region>& placed) const {
    const Buffer& buffer = buffers_[index];
    if (buffer.before == buffer.after) return Ok();
    const int64_t at =
        std::ranges::mismatch(buffer.before, buffer.after).in1 - buffer.before.begin();
    const auto distance = [&](const Region& region) {
      const int64_t into = at - static_cast<int64_t>(region.offset);
      if (region.bytes() == 0 || region.buffer != index) return INT64_MAX;
      return std::max<int64_t>({-into, into + 1 - static_cast<int64_t>(region.bytes()), 0});
    };
    const Region& near = *std::ranges::min_element(placed, {}, distance);
    const int64_t into = at - static_cast<int64_t>(near.offset);
    if (distance(near) == 0) return Finding("it modified ", near.name, ", at byte ", into);
    return Finding("it wrote outside a buffer, at byte ", into, " of ", near.name, ", which has ",
                   near.bytes());
  }

  // Changes one kind of garbage at a time, to find which the output depends on.
  Status Explain(uint32_t output, const Bytes& first, const Bytes& second) {
    const size_t at = std::ranges::mismatch(first, second).in1 - first.begin();
    const size_t element = at * 8 / DTypeBits(call_.outputs[output]->dtype);
    const std::pair<Trial, std::string_view> causes[] = {
        {{kGarbage, kGarbage, kGarbage}, "differs between two launches on the same inputs"},
        {{kGarbage, kOtherGarbage, kGarbage}, "depends on what the scratch held before the launch"},
        {{kGarbage, kGarbage, kOtherGarbage}, "depends on memory outside the kernel's buffers"},
    };
    for (const auto& [trial, cause] : causes) {
      TN_ASSIGN_OR_RETURN(const auto again, Try(trial));
      if (again[output] != first)
        return Finding("output ", output, " ", cause, ", from element ", element);
    }
    const bool unwritten = first[at] == kGarbage && second[at] == kOtherGarbage;
    return Finding("output ", output,
                   unwritten ? " is left unwritten"
                             : " depends on what it held before the launch, as if unwritten",
                   ", from element ", element);
  }

  Status CheckOffers(uint32_t output, const Bytes& result) {
    const tn_output_plan& offer = launch_.prepared.outputs[output];
    for (uint32_t input = 0; input < std::min(call_.num_inputs, 32U); ++input) {
      if ((offer.may_overwrite >> input & 1) == 0 || result.empty() ||
          regions_[input].bytes() < result.size())
        continue;
      TN_ASSIGN_OR_RETURN(
          const auto again,
          Try({kGarbage, kGarbage, kGarbage, static_cast<int>(output), static_cast<int>(input)}));
      if (again[output] != result) {
        return Finding("`may_overwrite` allows output ", output, " over input ", input,
                       ", which gives another result");
      }
    }
    if (offer.view_of == 0) return Ok();
    const Bytes& whole = regions_[std::min<size_t>(offer.view_of, regions_.size()) - 1].contents;
    if (offer.view_offset > whole.size() || result.size() > whole.size() - offer.view_offset ||
        !std::equal(result.begin(), result.end(), whole.begin() + offer.view_offset)) {
      return Finding("output ", output, " is not the view of input ", offer.view_of - 1,
                     " that `prepare` said it is");
    }
    return Ok();
  }

  const LaunchToCheck& launch_;
  const tn_call& call_;
  Workspace& workspace_;
  Queue& queue_;
  Space space_;
  std::vector<Region> regions_;  // Inputs, outputs, and the scratch.
  std::vector<Buffer> buffers_;
};

}  // namespace

Status Validate(const LaunchToCheck& launch, int device, Workspace& workspace) {
  return Validator(launch, device, workspace).Run();
}

}  // namespace tenon::core
