#include "plugins/level_zero/simulator/network.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <openvino/op/convert.hpp>
#include <openvino/op/op.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/runtime/core.hpp>
#include <stdexcept>

#include "plugins/level_zero/simulator/limits.h"

namespace tenon::npu_simulator {
namespace {

// Layers that Intel's compiler imports or rewrites, short of those for detection, audio and RNNs.
constexpr std::string_view kKnownLayers =
    "Parameter,Result,Constant,Convert,Abs,Acos,Acosh,Add,Asin,Asinh,Atan,Atanh,AvgPool,"
    "BatchNormInference,Broadcast,Ceiling,Clamp,Concat,Convolution,ConvolutionBackpropData,Cos,"
    "Cosh,CumSum,DepthToSpace,Divide,Elu,Equal,Erf,Exp,FakeQuantize,Floor,FloorMod,Gather,"
    "GatherElements,GatherND,Gelu,Greater,GreaterEqual,GroupConvolution,"
    "GroupConvolutionBackpropData,HSigmoid,HSwish,HardSigmoid,Interpolate,LRN,Less,LessEqual,Log,"
    "LogSoftmax,LogicalAnd,LogicalNot,LogicalOr,LogicalXor,MVN,MatMul,MaxPool,Maximum,Minimum,"
    "Mish,Mod,Multiply,Negative,NormalizeL2,NotEqual,OneHot,PRelu,Pad,Power,ReduceL1,ReduceL2,"
    "ReduceLogicalAnd,ReduceLogicalOr,ReduceMax,ReduceMean,ReduceMin,ReduceProd,ReduceSum,Relu,"
    "Reshape,Round,ScatterUpdate,Select,Selu,ShuffleChannels,Sigmoid,Sign,Sin,Sinh,Slice,SoftPlus,"
    "Softmax,"
    "SpaceToDepth,Split,Sqrt,SquaredDifference,Squeeze,StridedSlice,Subtract,Swish,Tan,Tanh,Tile,"
    "TopK,Transpose,Unsqueeze,VariadicSplit";

struct ElementType {
  ov::element::Type_t type;
  std::string_view flag;
  zegraph::Precision precision;
  uint32_t metadata_type;
};

constexpr ElementType kArgumentTypes[] = {
    {ov::element::Type_t::f32, "FP32", zegraph::Precision::kF32, 5},
    {ov::element::Type_t::f16, "FP16", zegraph::Precision::kF16, 4},
    {ov::element::Type_t::i8, "I8", zegraph::Precision::kI8, 8},
    {ov::element::Type_t::i32, "I32", zegraph::Precision::kI32, 10},
    {ov::element::Type_t::i64, "I64", zegraph::Precision::kI64, 11},
    {ov::element::Type_t::u8, "U8", zegraph::Precision::kU8, 14},
};

void Require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

bool Lists(std::string_view list, const std::string& item) {
  return ("," + std::string(list) + ",").find("," + item + ",") != std::string::npos;
}

// Never destroyed: clients release graphs after static destructors have run.
ov::Core& Core() {
  static auto* const kCore = new ov::Core;
  return *kCore;
}

float NearestHalf(float value) {
  const float size = std::fabs(value);
  if (std::isnan(value)) return value;
  if (size >= 65520.0F) return std::copysign(INFINITY, value);
  // Subnormal halves are as far apart as the floats just above 0.5.
  if (size < 0x1p-14F) return std::copysign((size + 0.5F) - 0.5F, value);
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU);
}

// The CPU plugin computes f16 in f32 on most processors, and drops pairs of Convert layers. It does
// run a layer that it has never heard of, through `evaluate`.
class RoundToHalf : public ov::op::Op {
 public:
  OPENVINO_OP("RoundToHalf", "simulator");

  explicit RoundToHalf(const ov::Output<ov::Node>& input) : Op({input}) {
    constructor_validate_and_infer_types();
  }
  void validate_and_infer_types() override {
    set_output_type(0, get_input_element_type(0), get_input_partial_shape(0));
  }
  std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
    return std::make_shared<RoundToHalf>(inputs.at(0));
  }
  bool has_evaluate() const override { return true; }
  bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override {
    outputs[0].set_shape(inputs[0].get_shape());
    std::memmove(outputs[0].data(), inputs[0].data(), inputs[0].get_byte_size());
    if (outputs[0].get_element_type() == ov::element::f32) {
      auto* values = static_cast<float*>(outputs[0].data());
      std::transform(values, values + outputs[0].get_size(), values, NearestHalf);
    }
    return true;
  }
};

// A layer with one output, computed by OpenVINO's reference code and not by the CPU plugin's
// kernel.
class ByReference : public ov::op::Op {
 public:
  OPENVINO_OP("ByReference", "simulator");

  ByReference(const ov::OutputVector& inputs, const ov::Node& layer) : Op(inputs) {
    ov::OutputVector detached;
    for (const auto& input : inputs) {
      detached.emplace_back(
          std::make_shared<ov::op::v0::Parameter>(input.get_element_type(), input.get_shape()));
    }
    layer_ = layer.clone_with_new_inputs(detached);
    constructor_validate_and_infer_types();
  }
  void validate_and_infer_types() override {
    set_output_type(0, get_input_element_type(0), layer_->get_output_shape(0));
  }
  std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
    return std::make_shared<ByReference>(inputs, *layer_);
  }
  bool has_evaluate() const override { return true; }
  bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override {
    return layer_->evaluate(outputs, inputs);
  }

 private:
  std::shared_ptr<ov::Node> layer_;
};

// The CPU plugin's kernel turns exp(NaN) into infinity.
void AvoidInexactKernels(const ov::Model& model) {
  for (const auto& layer : model.get_ordered_ops()) {
    if (!Lists("Exp", layer->get_type_name())) continue;
    layer->output(0).replace(std::make_shared<ByReference>(layer->input_values(), *layer));
  }
}

// Makes f16 layers compute in f32, as the CPU plugin would: the NPU's sums are wider than f16.
void WidenHalves(const ov::Model& model) {
  using ov::op::v0::Convert;
  for (const auto& layer : model.get_ordered_ops()) {
    if (layer->get_output_element_type(0) != ov::element::f16) continue;
    if (const auto convert = ov::as_type_ptr<Convert>(layer)) {
      convert->set_destination_type(ov::element::f32);
    } else if (ov::is_type<ov::op::v0::Result>(layer)) {
      layer->set_argument(0, std::make_shared<Convert>(layer->input_value(0), ov::element::f16));
    } else if (layer->get_input_size() == 0) {
      const auto readers = layer->get_output_target_inputs(0);
      const auto wide = std::make_shared<Convert>(layer, ov::element::f32);
      for (const ov::Input<ov::Node>& reader : readers) reader.replace_source_output(wide);
    }
  }
  model.validate_nodes_and_infer_types();
}

// The CPU plugin takes some 50 ms to compile anything, and conformance has thousands of tiny
// graphs.
bool SuitsReferenceCode(const ov::Model& model) {
  constexpr size_t kMostElements = size_t{1} << 21;
  size_t elements = 0;
  for (const auto& layer : model.get_ordered_ops()) {
    if (layer->get_input_size() > 0 && !layer->has_evaluate()) return false;
    elements += ov::shape_size(layer->get_output_shape(0));
  }
  return elements <= kMostElements && std::getenv("TENON_NPU_SIMULATOR_ALWAYS_CPU") == nullptr;
}

// Rounds every input, weight and layer's result. The hardware rounds no more often than this.
void RoundEveryTensor(const ov::Model& model) {
  for (const auto& layer : model.get_ordered_ops()) {
    for (const ov::Output<ov::Node>& output : layer->outputs()) {
      if (!output.get_element_type().is_real()) continue;
      const auto readers = output.get_target_inputs();
      const auto rounded = std::make_shared<RoundToHalf>(output);
      for (const ov::Input<ov::Node>& reader : readers) {
        // Scales are the compiler's business, and never reach the hardware as a tensor.
        const bool is_scale = reader.get_index() > 0 &&
                              std::string_view(reader.get_node()->get_type_name()) == "Interpolate";
        if (!is_scale) reader.replace_source_output(rounded);
      }
    }
  }
}

std::string_view TakeBytes(std::string_view& packed, uint64_t size) {
  Require(size <= packed.size(), "the buffer is shorter than its sizes say");
  const std::string_view taken = packed.substr(0, size);
  packed.remove_prefix(size);
  return taken;
}

template <typename T>
T Take(std::string_view& packed) {
  T value;
  std::memcpy(&value, TakeBytes(packed, sizeof value).data(), sizeof value);
  return value;
}

std::shared_ptr<ov::Model> Read(std::string_view packed) {
  const auto version = Take<zegraph::CompilerVersion>(packed);
  Require(version.major_number == kCompilerVersion.major_number &&
              version.minor_number == kCompilerVersion.minor_number,
          "the buffer is for another version of the compiler");
  Require(Take<uint32_t>(packed) == 2, "the buffer must have two parts");
  const std::string xml(TakeBytes(packed, Take<uint64_t>(packed)));
  const std::string_view weights = TakeBytes(packed, Take<uint64_t>(packed));
  ov::Tensor tensor;
  if (!weights.empty()) {
    tensor = ov::Tensor(ov::element::u8, {weights.size()});
    std::memcpy(tensor.data(), weights.data(), weights.size());
  }
  return Core().read_model(xml, tensor);
}

// Empty if the compiler takes the layer.
std::string Objection(const ov::Node& layer) {
  const std::string type = layer.get_type_name();
  const char* withheld = std::getenv("TENON_NPU_SIMULATOR_WITHOUT");
  if (!Lists(kKnownLayers, type) || (withheld != nullptr && Lists(withheld, type))) {
    return "is not supported";
  }
  const std::string opset = layer.get_type_info().version_id;
  if (!opset.starts_with("opset") || std::stoul(opset.substr(5)) > kNewestOpset) {
    return "is of " + opset + ", which is too new";
  }
  for (const auto& output : layer.outputs()) {
    if (output.get_partial_shape().is_dynamic()) return "has a shape that is not static";
    if (ov::shape_size(output.get_shape()) == 0) return "has an empty output";
  }
  return "";
}

// Like Intel's compiler, which does not foresee these in a query, it only prints the reason.
void RequireWithinLimits(const ov::Node& layer) {
  const char* refused = std::getenv("TENON_NPU_SIMULATOR_REFUSE");
  const std::string limit(refused != nullptr && Lists(refused, layer.get_type_name())
                              ? "is refused"
                              : LimitPassed(layer));
  if (limit.empty()) return;
  std::printf("[ERROR] [vpux-compiler] the %s layer %s\n", layer.get_type_name(), limit.c_str());
  std::fflush(stdout);
  throw std::runtime_error("Compilation failed");
}

Argument Describe(const ov::Output<ov::Node>& port, zegraph::Direction direction,
                  std::string& precision_flag) {
  const std::string& name = port.get_node()->get_friendly_name();
  const ov::Shape& shape = port.get_shape();
  Require(shape.size() <= zegraph::kMaxRank, "argument " + name + " has more than 5 dimensions");
  for (const ElementType& row : kArgumentTypes) {
    if (port.get_element_type() != row.type) continue;
    precision_flag = row.flag;
    return {direction,
            row.precision,
            row.metadata_type,
            shape,
            ov::shape_size(shape) * port.get_element_type().size(),
            name,
            {port.get_names().begin(), port.get_names().end()}};
  }
  throw std::runtime_error("argument " + name + " is " + port.get_element_type().get_type_name());
}

// Removes `key="..."` from the front of the build flags, and gives its value for each index.
std::vector<std::string> TakeFlag(std::string_view& flags, const std::string& key, size_t count) {
  flags.remove_prefix(std::min(flags.find_first_not_of(' '), flags.size()));
  const size_t start = key.size() + 2;
  const size_t end = flags.find('"', start);
  Require(flags.starts_with(key + "=\"") && end != std::string_view::npos,
          "the next build flag must be " + key);
  std::string_view list = flags.substr(start, end - start);
  flags.remove_prefix(end + 1);
  std::vector<std::string> values;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(' '));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::string index = std::to_string(values.size()) + ":";
    Require(item.starts_with(index), key + " must go by index");
    values.emplace_back(item.substr(index.size()));
  }
  Require(values.size() == count, key + " must list every argument");
  return values;
}

void AddArguments(const std::vector<ov::Output<ov::Node>>& ports, zegraph::Direction direction,
                  std::string_view& flags, std::vector<Argument>& arguments) {
  const std::string prefix = direction == zegraph::Direction::kInput ? "--inputs" : "--outputs";
  const auto precisions = TakeFlag(flags, prefix + "_precisions", ports.size());
  const auto layouts = TakeFlag(flags, prefix + "_layouts", ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    std::string precision;
    arguments.push_back(Describe(ports[i], direction, precision));
    Require(precisions[i] == precision, prefix + "_precisions must say " + precision);
    const size_t rank = arguments.back().dims.size();
    Require(rank == 0 ? layouts[i] == "**SCALAR**"
                      : layouts[i].size() == rank &&
                            Lists("C,NC,CHW,HWC,NCHW,NHWC,NCDHW,NDHWC", layouts[i]),
            prefix + "_layouts has " + layouts[i] + " for rank " + std::to_string(rank));
  }
}

// Remembers the last few small graphs. The CPU plugin's heap creeps with each compile, which a
// client that loads one graph over and over would take for a leak of its own.
ov::InferRequest CompileForCpu(const std::shared_ptr<ov::Model>& model, std::string_view packed) {
  constexpr size_t kMostGraphs = 8;
  constexpr size_t kMostBytes = size_t{1} << 20;
  static auto& recent = *new std::vector<std::pair<std::string, ov::InferRequest>>;
  for (const auto& [key, request] : recent) {
    if (key == packed) return request;
  }
  const ov::AnyMap settings = {{"INFERENCE_PRECISION_HINT", "f32"},
                               {"INFERENCE_NUM_THREADS", "1"},
                               {"ENABLE_CPU_PINNING", "NO"},
                               {"SNIPPETS_MODE", "DISABLE"}};
  ov::InferRequest request = Core().compile_model(model, "CPU", settings).create_infer_request();
  if (packed.size() <= kMostBytes) recent.emplace_back(packed, request);
  if (recent.size() > kMostGraphs) recent.erase(recent.begin());
  return request;
}

}  // namespace

struct Network::Compiled {
  std::shared_ptr<ov::Model> model;  // Null where the CPU plugin runs it.
  ov::InferRequest request;
  ov::TensorVector inputs;
  ov::TensorVector outputs;
};

Network::Network(std::string_view packed, std::string_view build_flags) {
  const std::shared_ptr<ov::Model> model = Read(packed);
  for (const std::string key : {"is_new_api", "use_indices_for_io_metadata"}) {
    const auto entry = model->get_rt_info().find(key);
    Require(entry != model->get_rt_info().end() && entry->second.as<std::string>() == "YES",
            "rt_info must set " + key);
  }
  for (const auto& layer : model->get_ordered_ops()) {
    const std::string objection = Objection(*layer);
    Require(objection.empty(), "layer \"" + layer->get_friendly_name() + "\" of type " +
                                   layer->get_type_name() + " " + objection);
    RequireWithinLimits(*layer);
  }
  AddArguments(model->inputs(), zegraph::Direction::kInput, build_flags, arguments_);
  AddArguments(model->outputs(), zegraph::Direction::kOutput, build_flags, arguments_);
  Require(build_flags.find_first_not_of(' ') == std::string_view::npos ||
              build_flags.starts_with(" --config"),
          "only --config may follow the four build flags");

  WidenHalves(*model);
  compiled_ = std::make_unique<Compiled>();
  for (const auto& port : model->inputs()) compiled_->inputs.emplace_back(port);
  for (const auto& port : model->outputs()) compiled_->outputs.emplace_back(port);
  if (SuitsReferenceCode(*model)) {
    RoundEveryTensor(*model);
    compiled_->model = model;
    return;
  }
  AvoidInexactKernels(*model);
  RoundEveryTensor(*model);
  compiled_->request = CompileForCpu(model, packed);
}

Network::~Network() = default;

void Network::Run(const std::vector<void*>& memory) {
  auto& [model, request, inputs, outputs] = *compiled_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::memcpy(inputs[i].data(), memory[i], arguments_[i].bytes);
    if (model == nullptr) request.set_input_tensor(i, inputs[i]);
  }
  if (model != nullptr) {
    Require(model->evaluate(outputs, inputs), "OpenVINO's reference code failed");
  } else {
    request.infer();
  }
  for (size_t i = 0, at = inputs.size(); i < outputs.size(); ++i, ++at) {
    ov::Tensor output = model != nullptr ? outputs[i] : request.get_output_tensor(i);
    std::memcpy(memory[at], output.data(), arguments_[at].bytes);
  }
}

std::string SupportedLayers(std::string_view packed) {
  const std::shared_ptr<ov::Model> model = Read(packed);
  std::string names;
  for (const auto& layer : model->get_ordered_ops()) {
    if (Objection(*layer).empty()) names += "<" + layer->get_friendly_name() + ">";
  }
  return names;
}

}  // namespace tenon::npu_simulator
