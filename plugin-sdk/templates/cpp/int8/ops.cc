// The host's side of each op: it reads a quantised node and fills a job for the chip. All floating
// point is here, where scales become multipliers and tables, and none of it is done in a run.
// Tenon has checked each node's shapes, attributes and scales by the time that it gets here.
#include "ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "chip.h"
#include "tenon/sdk/quantization.h"

namespace plugin {
namespace {

// ---- Operands ----------------------------------------------------------------------------------

const uint8_t* In(const sdk::Call& call, size_t i) { return call.input(i).data<uint8_t>(); }
uint8_t* Out(const sdk::Call& call) { return call.output().data<uint8_t>(); }

// The integers of a plain op, such as MaxPool on u8, have no quantisation and stand for themselves.
chip::Format FormatOf(const sdk::Value& value, const sdk::Quantization& quantization) {
  const bool is_signed = value.dtype() == TN_I8;
  if (!quantization) return {is_signed, 0, is_signed ? -128 : 0, is_signed ? 127 : 255};
  return {is_signed, quantization.zero_point(), quantization.min(), quantization.max()};
}

chip::Format InputFormat(const sdk::Node& node, size_t i) {
  return FormatOf(node.input(i), node.input_quantization(i));
}

chip::Format OutputFormat(const sdk::Node& node) {
  return FormatOf(node.output(), node.output_quantization());
}

// How many steps of the output one step of an input is.
double Ratio(const sdk::Node& node, size_t i) {
  if (!node.is_quantized()) return 1;
  return double{node.input_quantization(i).scale()} / node.output_quantization().scale();
}

chip::View Broadcast(sdk::Dims from, sdk::Dims to) {
  const sdk::Walk walk = sdk::Coalesce({{to.begin(), to.end()}, {sdk::BroadcastStrides(from, to)}});
  return {walk.dims, walk.strides[0]};
}

chip::Window WindowOf(const std::vector<sdk::WindowAxis>& axes) {
  chip::Window window;
  for (const sdk::WindowAxis& axis : axes) {
    window.axes.push_back(
        {axis.input, axis.output, axis.kernel, axis.stride, axis.dilation, axis.pad_begin});
    window.inputs *= axis.input;
    window.outputs *= axis.output;
    window.taps *= axis.kernel;
  }
  return window;
}

// ---- Conv, Gemm and MatMul ---------------------------------------------------------------------

// The most steps that an element can be from its zero point.
int64_t MostSteps(bool is_signed, int32_t zero_point) {
  const int32_t lowest = is_signed ? -128 : 0;
  return std::max(zero_point - lowest, lowest + 255 - zero_point);
}

int64_t OutputChannels(const sdk::Node& node) {
  const sdk::Value w = node.input(1);
  if (node.op() == "tenon.QuantizedConv" || node.attributes().Int("transB") != 0) return w.dim(0);
  return w.rank() > 1 ? w.dim(-1) : 1;
}

// The terms in one sum.
int64_t Depth(const sdk::Node& node) {
  const sdk::Value w = node.input(1);
  if (node.op() == "tenon.QuantizedConv") return tenon::ElementCount(w.dims().subspan(1));
  return w.rank() == 1 || node.attributes().Int("transB") != 0 ? w.dim(-1) : w.dim(-2);
}

// Declines the node if some input could overflow a sum. The weights' shape is nearly always known
// before the input's, so this can be done in time for `tenon inspect` to say so.
void AcceptProduct(const sdk::Node& node) {
  const sdk::Value w = node.input(1);
  if (!w.has_shape() || w.count() == 0) return;
  const chip::Format x = InputFormat(node, 0);
  for (int64_t c = 0, channels = OutputChannels(node); c < channels; ++c) {
    const int64_t largest_term =
        MostSteps(x.is_signed, x.zero_point) *
        MostSteps(w.dtype() == TN_I8, node.input_quantization(1).zero_point(c));
    if (Depth(node) > INT32_MAX / largest_term) sdk::Decline("its sums could overflow 32 bits");
  }
}

// The table of channels is a stored weight. Tenon keeps one for all shapes, and a compiled file
// brings it ready made. Pack the weights themselves in the same way, if your chip wants them in
// another order.
chip::Product ProductOf(const sdk::Node& node) {
  AcceptProduct(node);
  const sdk::Quantization weights = node.input_quantization(1);
  const auto count = static_cast<size_t>(OutputChannels(node));
  const auto fill = [&](void* destination) {
    const auto* bias = node.input(2) ? node.input(2).Read<int32_t>() : nullptr;
    const double ratio = Ratio(node, 0);
    for (size_t c = 0; c < count; ++c) {
      static_cast<chip::Channel*>(destination)[c] = {weights.zero_point(c),
                                                     bias != nullptr ? bias[c] : 0,
                                                     tn_make_multiplier(ratio * weights.scale(c))};
    }
  };
  const std::vector<sdk::Value> sources = {node.input_quantization(0).scales(), weights.scales(),
                                           weights.zero_points(), node.input(2),
                                           node.output_quantization().scales()};
  const sdk::Arg table = sdk::NodeContext(node.context().raw(), node.raw())
                             .StoreWeight(sources, "channels", count * sizeof(chip::Channel), fill);
  return {InputFormat(node, 0),
          OutputFormat(node),
          node.input(1).dtype() == TN_I8,
          {table.data<const chip::Channel>(), count}};
}

Routine PrepareConv(const sdk::Node& node) {
  const chip::Conv job{.product = ProductOf(node),
                       .batch = node.input(0).dim(0),
                       .groups = node.attributes().Int("group"),
                       .group_channels = node.input(1).dim(1),
                       .window = WindowOf(sdk::Window(node, node.input(1)))};
  return {[job](const sdk::Call& call) {
            chip::Run(job, In(call, 0), In(call, 1), Out(call), call.scratch().data<int16_t>());
          },
          Depth(node) * sizeof(int16_t)};
}

Routine MatMulRoutine(const chip::MatMul& job) {
  return {[job](const sdk::Call& call) { chip::Run(job, In(call, 0), In(call, 1), Out(call)); }};
}

// Either matrix may be transposed. In a quantised Gemm, `alpha` and `beta` are 1.
Routine PrepareGemm(const sdk::Node& node) {
  const bool x_transposed = node.attributes().Int("transA") != 0;
  const bool w_transposed = node.attributes().Int("transB") != 0;
  const int64_t rows = node.output().dim(0);
  const int64_t depth = Depth(node);
  return MatMulRoutine({.product = ProductOf(node),
                        .rows = rows,
                        .depth = depth,
                        .x_rows = {{rows}, {x_transposed ? 1 : depth}},
                        .w_rows = {},
                        .x_step = x_transposed ? rows : 1,
                        .w_step = w_transposed ? 1 : OutputChannels(node),
                        .w_column_step = w_transposed ? depth : 1});
}

// [..., m, k] times [..., k, n], with the leading axes broadcast. A vector counts as one row on the
// left, or one column on the right.
Routine PrepareMatMul(const sdk::Node& node) {
  const sdk::Value x = node.input(0);
  const sdk::Value w = node.input(1);
  const int64_t m = x.rank() > 1 ? x.dim(-2) : 1;
  const int64_t k = Depth(node);
  const int64_t n = OutputChannels(node);
  const sdk::Dims batch = node.output().dims().first(std::max({x.rank(), w.rank(), 2}) - 2);
  const auto rows_of = [&](const sdk::Value& operand, int64_t matrix_size, int64_t row_step) {
    chip::View view = Broadcast(operand.dims().first(std::max(operand.rank() - 2, 0)), batch);
    for (int64_t& stride : view.strides) stride *= matrix_size;
    view.dims.push_back(m);
    view.strides.push_back(row_step);
    return view;
  };
  return MatMulRoutine({.product = ProductOf(node),
                        .rows = tenon::ElementCount(batch) * m,
                        .depth = k,
                        .x_rows = rows_of(x, m * k, k),
                        .w_rows = rows_of(w, k * n, 0),
                        .x_step = 1,
                        .w_step = n,
                        .w_column_step = 1});
}

// ---- Pooling and means -------------------------------------------------------------------------

// How many taps of the window at `position` lie in the input, or in that and its padding.
int64_t CountTaps(const std::vector<sdk::WindowAxis>& axes, int64_t position, bool with_padding) {
  int64_t count = 1;
  for (size_t i = axes.size(); i-- > 0; position /= axes[i].output) {
    const sdk::WindowAxis& axis = axes[i];
    int64_t inside = 0;
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t at = position % axis.output * axis.stride - axis.pad_begin + k * axis.dilation;
      if (with_padding ? at < axis.input + axis.pad_end : at >= 0 && at < axis.input) ++inside;
    }
    count *= inside;
  }
  return count;
}

Routine PreparePool(const sdk::Node& node, bool takes_largest) {
  const std::vector<sdk::WindowAxis> axes = sdk::Window(node);
  chip::Pool job{.x = InputFormat(node, 0),
                 .y = OutputFormat(node),
                 .takes_largest = takes_largest,
                 .batch = node.input(0).dim(0),
                 .channels = node.input(0).dim(1),
                 .window = WindowOf(axes)};
  const double ratio = Ratio(node, 0);
  const bool with_padding = node.attributes().Int("count_include_pad") != 0;
  for (int64_t position = 0; position < job.window.outputs; ++position) {
    const int64_t taps = CountTaps(axes, position, with_padding);
    if (taps == 0) sdk::Decline("a window holds nothing but padding");
    job.multipliers.push_back(tn_make_multiplier(takes_largest ? ratio : ratio / taps));
  }
  return {[job](const sdk::Call& call) {
            chip::Run(job, In(call, 0), Out(call), call.scratch().data<int16_t>());
          },
          job.channels * job.window.taps * sizeof(int16_t)};
}

Routine PrepareAveragePool(const sdk::Node& node) { return PreparePool(node, false); }
Routine PrepareMaxPool(const sdk::Node& node) { return PreparePool(node, true); }

void AcceptMaxPool(const sdk::Node& node) {
  if (node.output(1)) sdk::Decline("the chip does not give indices");
}

Routine PrepareMean(const sdk::Node& node, const std::vector<bool>& is_summed) {
  const sdk::Dims dims = node.input(0).dims();
  const std::vector<int64_t> strides = sdk::Strides(dims);
  chip::Reduce job{InputFormat(node, 0), OutputFormat(node), node.output().count()};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    chip::View& view = is_summed[axis] ? job.summed : job.kept;
    view.dims.push_back(dims[axis]);
    view.strides.push_back(strides[axis]);
  }
  job.terms = tenon::ElementCount(job.summed.dims);
  if (job.terms == 0) sdk::Decline("it is a mean of no elements");
  job.multiplier = tn_make_multiplier(Ratio(node, 0) / job.terms);
  return {[job](const sdk::Call& call) { chip::Run(job, In(call, 0), Out(call)); }};
}

Routine PrepareReduceMean(const sdk::Node& node) {
  return PrepareMean(node, sdk::ReducedAxes(node));
}

Routine PrepareGlobalAveragePool(const sdk::Node& node) {
  std::vector<bool> is_summed = {false, false};  // The batch and the channels.
  is_summed.resize(node.input(0).rank(), true);
  return PrepareMean(node, is_summed);
}

// ---- Add, Concat and Identity ------------------------------------------------------------------

Routine PrepareAdd(const sdk::Node& node) {
  // The common scale is so fine that rounding the factors to integers hardly moves a result.
  const double unit = std::max(Ratio(node, 0), Ratio(node, 1)) / (1 << 30);
  const chip::Add job{.a = InputFormat(node, 0),
                      .b = InputFormat(node, 1),
                      .y = OutputFormat(node),
                      .count = node.output().count(),
                      .a_view = Broadcast(node.input(0).dims(), node.output().dims()),
                      .b_view = Broadcast(node.input(1).dims(), node.output().dims()),
                      .a_factor = std::llround(Ratio(node, 0) / unit),
                      .b_factor = std::llround(Ratio(node, 1) / unit),
                      .multiplier = tn_make_multiplier(unit)};
  return {[job](const sdk::Call& call) { chip::Run(job, In(call, 0), In(call, 1), Out(call)); }};
}

// Each input has a quantisation of its own. Identity, which requantises, is the Concat of one input
// along axis 0. It is also how a Relu or Clip arrives that follows no other op.
Routine PrepareConcat(const sdk::Node& node) {
  const sdk::Value y = node.output();
  const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), y.rank());
  const int64_t rows = tenon::ElementCount(y.dims().first(axis));
  std::vector<chip::Rescale> jobs;
  int64_t start = 0;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    jobs.push_back({.x = InputFormat(node, i),
                    .y = OutputFormat(node),
                    .rows = rows,
                    .length = node.input(i).count() / rows,
                    .y_length = y.count() / rows,
                    .y_start = start,
                    .multiplier = tn_make_multiplier(Ratio(node, i))});
    start += jobs.back().length;
  }
  return {[jobs](const sdk::Call& call) {
    for (size_t i = 0; i < jobs.size(); ++i) chip::Run(jobs[i], In(call, i), Out(call));
  }};
}

// ---- Functions of one element ------------------------------------------------------------------

// An input has only 256 values, so the host works out the result for each.
Routine PrepareTable(const sdk::Node& node, const std::function<double(double)>& function) {
  const sdk::Quantization x = node.input_quantization(0);
  const sdk::Quantization y = node.output_quantization();
  chip::LookUp job{.count = node.output().count()};
  for (int32_t integer = x.min(); integer <= x.max(); ++integer) {
    const double real = function((integer - x.zero_point()) * double{x.scale()});
    // As a multiplier of 1, any number is rounded and saturated safely: an infinity or NaN too.
    job.table[static_cast<uint8_t>(integer)] = static_cast<uint8_t>(
        tn_requantize(1, tn_make_multiplier(real / y.scale()), y.zero_point(), y.min(), y.max()));
  }
  return {[job](const sdk::Call& call) { chip::Run(job, In(call, 0), Out(call)); }};
}

Routine PrepareSigmoid(const sdk::Node& node) {
  return PrepareTable(node, [](double x) { return 1 / (1 + std::exp(-x)); });
}

// One row for each op.
constexpr Op kOps[] = {
    {"tenon.QuantizedAdd", PrepareAdd},
    {"tenon.QuantizedAveragePool", PrepareAveragePool},
    {"tenon.QuantizedConcat", PrepareConcat},
    {"tenon.QuantizedConv", PrepareConv, TN_CLAIM_PER_CHANNEL, AcceptProduct},
    {"tenon.QuantizedGemm", PrepareGemm, TN_CLAIM_PER_CHANNEL, AcceptProduct},
    {"tenon.QuantizedGlobalAveragePool", PrepareGlobalAveragePool},
    {"tenon.QuantizedIdentity", PrepareConcat},
    {"tenon.QuantizedMatMul", PrepareMatMul, TN_CLAIM_PER_CHANNEL, AcceptProduct},
    {"tenon.QuantizedReduceMean", PrepareReduceMean},
    {"tenon.QuantizedSigmoid", PrepareSigmoid},
    {"MaxPool", PrepareMaxPool, 0, AcceptMaxPool},
};

}  // namespace

std::span<const Op> Ops() { return kOps; }

}  // namespace plugin
