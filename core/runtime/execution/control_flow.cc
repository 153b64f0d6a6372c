#include "core/runtime/execution/control_flow.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/ops/infer.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

void CopyElements(const RuntimeValue& to, int64_t to_index, const RuntimeValue& from,
                  int64_t from_index, int64_t count) {
  const int64_t size = DTypeBits(to.dtype) / 8;
  if (size > 0 && count > 0) {
    std::memcpy(static_cast<char*>(to.data()) + to_index * size,
                static_cast<const char*>(from.data()) + from_index * size, count * size);
  }
  for (int64_t i = 0; size == 0 && i < count; ++i) {
    StoreBits(to.dtype, to.data(), to_index + i, LoadBits(to.dtype, from.data(), from_index + i));
  }
}

// Copies between `part` and the slice of `whole` at `index` on `axis`.
void CopySlice(const RuntimeValue& whole, size_t axis, int64_t index, const RuntimeValue& part,
               bool into_whole) {
  const int64_t inner = ElementCount(DimSpan(whole.dims).subspan(axis + 1));
  const int64_t outer = inner > 0 ? ElementCount(DimSpan(whole.dims).first(axis)) : 0;
  for (int64_t i = 0; i < outer; ++i) {
    const int64_t at = (i * whole.dims[axis] + index) * inner;
    into_whole ? CopyElements(whole, at, part, i * inner, inner)
               : CopyElements(part, i * inner, whole, at, inner);
  }
}

class ControlFlow final : public StageRunner {
 public:
  ControlFlow(const Stage& stage, Frame& frame)
      : frame_(frame),
        workspace_(frame.workspace()),
        graph_(frame.schedule().graph()),
        node_(graph_.nodes[stage.host_node]),
        own_inputs_(node_.inputs.size() - node_.num_captures),
        inputs_(node_.inputs.size() + 2),
        outputs_(node_.outputs.size()) {
    for (const auto& body : stage.bodies) bodies_.emplace_back(*body, workspace_);
    const std::string& op = node_.op->name;
    run_ = op == "If"            ? &ControlFlow::RunIf
           : op == "Loop"        ? &ControlFlow::RunLoop
           : op == "Scan"        ? &ControlFlow::RunScan
           : op == "SequenceMap" ? &ControlFlow::RunSequenceMap
                                 : &ControlFlow::RunIdentity;
  }

  Status Run() override {
    Status status = (this->*run_)();
    // Nothing that a device may still be reading from the host is let go of.
    status.Update(workspace_.AwaitUploads());
    for (Frame& body : bodies_) body.Clear();
    for (std::vector<Port>* ports : {&inputs_, &outputs_}) {
      for (Port& port : *ports) port.Clear();
    }
    return status.ok() ? status : Within(status, Describe(graph_, node_));
  }

 private:
  // What the host keeps for one input or output.
  struct Port {
    void Clear() {
      value.Clear();
      whole.Clear();
      parts.clear();
    }

    BlockPool pool;
    RuntimeValue value;
    BlockPool whole_pool;
    RuntimeValue whole;
    std::vector<RuntimeValue> parts;
  };

  const RuntimeValue& Input(size_t i) { return frame_.value(node_.inputs[i]); }

  Status SetOutput(size_t i, const RuntimeValue& value) {
    if (node_.output(i) == kNone) return Ok();
    // What an optional holds is in the host's memory.
    const bool wrapped = !graph_.type(node_.outputs[i]).is_tensor();
    if (wrapped)
      TN_RETURN_IF_ERROR(
          workspace_.Bring(value, kHostSpace, outputs_[i].whole_pool, outputs_[i].whole));
    frame_.Set(node_.outputs[i], wrapped ? outputs_[i].whole : value);
    return Ok();
  }

  StatusOr<int64_t> ReadScalar(const RuntimeValue& value, std::string_view what) {
    if (!value.is_tensor() || ElementCount(value.dims) != 1)
      return Invalid(what, " is ", value.type().ToString(), ", not one number");
    TN_RETURN_IF_ERROR(workspace_.Bring(value, kHostSpace, scalar_.pool, scalar_.value));
    const int64_t number = LoadInt(value.dtype, scalar_.value.data(), 0);
    scalar_.Clear();
    return number;
  }

  Status AllocateZeros(RuntimeValue& value, BlockPool& pool) {
    TN_RETURN_IF_ERROR(CheckLimits(value.dims));
    TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, pool, value));
    if (DTypeBits(value.dtype) < 8 && value.bytes() > 0)
      std::memset(value.data(), 0, value.bytes());
    return Ok();
  }

  Status SetScalarInput(Frame& body, size_t index, Port& port, int64_t number) {
    const Graph& graph = body.schedule().graph();
    const TypeSpec& type = graph.type(graph.inputs[index]);
    body.value(graph.inputs[index]).Clear();
    port.value.dtype = type.dtype();
    port.value.dims.assign(type.dims().size(), 1);
    TN_RETURN_IF_ERROR(AllocateZeros(port.value, port.pool));
    StoreBits(type.dtype(), port.value.data(), 0, number);
    body.SetInput(index, port.value);
    return Ok();
  }

  Status BeginIteration() {
    TN_RETURN_IF_ERROR(workspace_.stop.Check());
    return workspace_.AwaitUploads();
  }

  void SetCaptures(Frame& body) {
    const size_t first = body.schedule().graph().inputs.size() - node_.num_captures;
    for (int32_t i = 0; i < node_.num_captures; ++i)
      body.SetInput(first + i, Input(own_inputs_ + i));
  }

  Status Collect(size_t output, const RuntimeValue& part) {
    if (node_.output(output) == kNone) return Ok();
    Port& port = outputs_[output];
    return workspace_.Bring(part, kHostSpace, port.pool, port.parts.emplace_back());
  }

  // The shape of a body's output had it run on the inputs that it has now.
  static Dims ShapeWithoutRunning(Frame& body, size_t output) {
    Graph graph = body.schedule().graph();
    Dims dims = graph.type(graph.outputs[output].value).dims();
    for (const ValueId id : graph.inputs) {
      if (body.value(id).is_tensor() && body.value(id).dtype != 0)
        graph.values[id].type = body.value(id).type();
    }
    if (InferTypes(graph).ok()) dims = graph.type(graph.outputs[output].value).dims();
    for (int64_t& dim : dims) dim = std::max<int64_t>(dim, 0);
    return dims;
  }

  Status Stack(size_t output, size_t body_output, int64_t axis, bool reverse) {
    if (node_.output(output) == kNone) return Ok();
    Port& port = outputs_[output];
    const int64_t count = std::ssize(port.parts);
    RuntimeValue& whole = port.value;
    whole.dtype = graph_.type(node_.outputs[output]).dtype();
    whole.dims = count > 0 ? port.parts[0].dims : ShapeWithoutRunning(bodies_[0], body_output);
    TN_ASSIGN_OR_RETURN(const size_t at, ResolveAxis(axis, std::ssize(whole.dims) + 1));
    whole.dims.insert(whole.dims.begin() + at, count);
    TN_RETURN_IF_ERROR(AllocateZeros(whole, port.whole_pool));
    for (int64_t i = 0; i < count; ++i) {
      if (!port.parts[i].is_tensor() || port.parts[i].dims != port.parts[0].dims) {
        return Invalid("output ", output, " is ", port.parts[0].type().ToString(),
                       " in iteration 0 and ", port.parts[i].type().ToString(), " in iteration ",
                       i);
      }
      CopySlice(whole, at, reverse ? count - 1 - i : i, port.parts[i], /*into_whole=*/true);
    }
    whole.OwnStrings();
    return SetOutput(output, whole);
  }

  Status RunIdentity() { return SetOutput(0, Input(0)); }

  Status RunIf() {
    TN_ASSIGN_OR_RETURN(const int64_t condition, ReadScalar(Input(0), "the condition"));
    Frame& body = bodies_[condition != 0 ? 0 : 1];
    SetCaptures(body);
    TN_RETURN_IF_ERROR(body.Run());
    for (size_t i = 0; i < node_.outputs.size(); ++i)
      TN_RETURN_IF_ERROR(SetOutput(i, body.output(i)));
    return Ok();
  }

  // Keeps a result for the next iteration. One that is to go in an optional comes to the host.
  Status Carry(size_t input, const RuntimeValue& result) {
    Port& port = inputs_[input];
    if (!Input(input).is_tensor())
      return workspace_.Bring(result, kHostSpace, port.pool, port.value);
    port.value = result;
    return Ok();
  }

  Status RunLoop() {
    Frame& body = bodies_[0];
    const size_t carried = std::max<size_t>(own_inputs_, 2) - 2;
    const bool counted = own_inputs_ > 0 && node_.inputs[0] != kNone;
    const bool conditional = own_inputs_ > 1 && node_.inputs[1] != kNone;
    TN_ASSIGN_OR_RETURN(const int64_t trips,
                        counted ? ReadScalar(Input(0), "the trip count") : INT64_MAX);
    TN_ASSIGN_OR_RETURN(int64_t condition, conditional ? ReadScalar(Input(1), "the condition") : 1);
    SetCaptures(body);
    for (size_t i = 0; i < carried; ++i) body.SetInput(2 + i, inputs_[2 + i].value = Input(2 + i));
    for (int64_t trip = 0; trip < trips && condition != 0; ++trip) {
      TN_RETURN_IF_ERROR(BeginIteration());
      TN_RETURN_IF_ERROR(SetScalarInput(body, 0, inputs_[0], trip));
      TN_RETURN_IF_ERROR(SetScalarInput(body, 1, inputs_[1], 1));
      for (size_t i = 0; i < carried; ++i) body.SetInput(2 + i, inputs_[2 + i].value);
      TN_RETURN_IF_ERROR(body.Run());
      if (conditional) {
        TN_ASSIGN_OR_RETURN(condition, ReadScalar(body.output(0), "the body's condition"));
      }
      for (size_t i = 0; i < carried; ++i) TN_RETURN_IF_ERROR(Carry(2 + i, body.output(1 + i)));
      for (size_t i = carried; i < node_.outputs.size(); ++i)
        TN_RETURN_IF_ERROR(Collect(i, body.output(1 + i)));
    }
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      TN_RETURN_IF_ERROR(i < carried ? SetOutput(i, inputs_[2 + i].value)
                                     : Stack(i, 1 + i, 0, false));
    }
    return Ok();
  }

  int64_t ListItem(std::string_view attribute, size_t i) const {
    const DimSpan list = node_.attributes.view().Ints(attribute);
    return i < list.size() ? list[i] : 0;
  }

  // Brings the scanned inputs to the host, and gives their common length.
  StatusOr<int64_t> FetchScanned(size_t states) {
    int64_t length = kUnknown;
    for (size_t i = states; i < own_inputs_; ++i) {
      Port& port = inputs_[i];
      TN_RETURN_IF_ERROR(workspace_.Bring(Input(i), kHostSpace, port.whole_pool, port.whole));
      TN_ASSIGN_OR_RETURN(const size_t axis, ResolveAxis(ListItem("scan_input_axes", i - states),
                                                         std::ssize(port.whole.dims)));
      if (IsKnown(length) && port.whole.dims[axis] != length) {
        return Invalid("the scanned inputs have lengths ", length, " and ", port.whole.dims[axis]);
      }
      length = port.whole.dims[axis];
      port.value.dtype = port.whole.dtype;
      port.value.dims = port.whole.dims;
      port.value.dims.erase(port.value.dims.begin() + axis);
    }
    return length;
  }

  Status RunScan() {
    Frame& body = bodies_[0];
    const size_t states = own_inputs_ - node_.attributes.view().Int("num_scan_inputs");
    TN_ASSIGN_OR_RETURN(const int64_t length, FetchScanned(states));
    SetCaptures(body);
    for (size_t i = 0; i < states; ++i) inputs_[i].value = Input(i);
    for (size_t i = 0; i < own_inputs_; ++i) body.SetInput(i, inputs_[i].value);
    for (int64_t step = 0; step < length; ++step) {
      TN_RETURN_IF_ERROR(BeginIteration());
      for (size_t i = states; i < own_inputs_; ++i) {
        Port& port = inputs_[i];
        TN_RETURN_IF_ERROR(AllocateZeros(port.value, port.pool));
        CopySlice(
            port.whole,
            *ResolveAxis(ListItem("scan_input_axes", i - states), std::ssize(port.whole.dims)),
            ListItem("scan_input_directions", i - states) != 0 ? length - 1 - step : step,
            port.value, /*into_whole=*/false);
        port.value.OwnStrings();
      }
      for (size_t i = 0; i < own_inputs_; ++i) body.SetInput(i, inputs_[i].value);
      TN_RETURN_IF_ERROR(body.Run());
      for (size_t i = 0; i < states; ++i) inputs_[i].value = body.output(i);
      for (size_t i = states; i < node_.outputs.size(); ++i)
        TN_RETURN_IF_ERROR(Collect(i, body.output(i)));
    }
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      TN_RETURN_IF_ERROR(i < states ? SetOutput(i, inputs_[i].value)
                                    : Stack(i, i, ListItem("scan_output_axes", i - states),
                                            ListItem("scan_output_directions", i - states) != 0));
    }
    return Ok();
  }

  Status RunSequenceMap() {
    Frame& body = bodies_[0];
    const size_t length = Input(0).items->size();
    for (size_t i = 1; i < own_inputs_; ++i) {
      if (!Input(i).is_tensor() && Input(i).items->size() != length) {
        return Invalid("the sequences have lengths ", length, " and ", Input(i).items->size());
      }
    }
    SetCaptures(body);
    for (size_t item = 0; item < length; ++item) {
      TN_RETURN_IF_ERROR(BeginIteration());
      for (size_t i = 0; i < own_inputs_; ++i)
        body.SetInput(i, Input(i).is_tensor() ? Input(i) : (*Input(i).items)[item]);
      TN_RETURN_IF_ERROR(body.Run());
      for (size_t i = 0; i < node_.outputs.size(); ++i)
        TN_RETURN_IF_ERROR(Collect(i, body.output(i)));
    }
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      if (node_.outputs[i] == kNone) continue;
      TN_RETURN_IF_ERROR(SetOutput(
          i, RuntimeValue::Container(TypeSpec::kSequence, graph_.type(node_.outputs[i]).dtype(),
                                     outputs_[i].parts)));
    }
    return Ok();
  }

  Frame& frame_;
  Workspace& workspace_;
  const Graph& graph_;
  const Node& node_;
  const size_t own_inputs_;  // Without the captures.
  Status (ControlFlow::*run_)();
  std::deque<Frame> bodies_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  Port scalar_;
};

}  // namespace

std::unique_ptr<StageRunner> MakeControlFlow(const Stage& stage, Frame& frame) {
  return std::make_unique<ControlFlow>(stage, frame);
}

}  // namespace tenon::core
