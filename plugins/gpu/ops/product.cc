// MatMul, Gemm and Conv, alone or with the additions and the activation that follow them.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plugins/gpu/ops/families.h"
#include "plugins/gpu/ops/product_schedule.h"
#include "plugins/gpu/ops/quantized_weights.h"

namespace tenon::gpu {
namespace {

// The product first, then what was fused into it.
std::vector<Node> ProductNodes(const Node& node) {
  return node.raw()->body != nullptr ? node.body().nodes() : std::vector{node};
}

// Quantised weights, or a constant f32 matrix that is wide enough to be packed into panels, or
// none.
Value PackableMatrix(const Limits& limits, const Node& node) {
  const std::vector<Node> nodes = ProductNodes(node);
  const Value b = nodes[0].input(1);
  if (nodes[0].is_quantized()) return b;
  if (nodes[0].op() == "Conv" || !b.is_constant() || b.rank() != 2 || b.dtype() != TN_F32)
    return {};
  int uses = 0;
  for (const Node& each : nodes) {
    for (const Value& input : each.inputs()) uses += input == b ? 1 : 0;
  }
  const int64_t columns = b.dim(nodes[0].attributes().Int("transB") != 0 ? 0 : 1);
  const bool packs = uses == 1 && b.count() > 0 && 2 * columns >= limits.panel() &&
                     b.count() / columns * limits.panel() * 4 <= limits.max_buffer_bytes;
  return packs ? b : Value();
}

// Each piece holds as many whole panels as one buffer can.
std::vector<Piece> StorePanels(const sdk::Creating& creating, const Limits& limits,
                               const Value& b) {
  const Node product = ProductNodes(creating.node())[0];
  if (product.is_quantized()) return QuantizedWeights(product).Store(creating, limits);
  const bool transposed = product.attributes().Int("transB") != 0;
  const int64_t depth = b.dim(transposed ? 1 : 0);
  const int64_t columns = b.dim(transposed ? 0 : 1);
  const int64_t panel = limits.panel();
  const int64_t most =
      std::min(limits.max_buffer_bytes / 4, kMaxElements) / (depth * panel) * panel;
  std::vector<Piece> pieces;
  for (int64_t first = 0; first < columns; first += most) {
    const int64_t count = std::min(most, columns - first);
    const auto fill = [&](void* destination) {
      const auto* from = b.Read<float>();
      auto* to = static_cast<float*>(destination);
      for (int64_t left = first; left < first + count; left += panel) {
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t j = left; j < left + panel; ++j) {
            *to++ = j < columns ? from[transposed ? j * depth + k : k * columns + j] : 0;
          }
        }
      }
    };
    const std::string tag = std::string(transposed ? "rows " : "columns ") + std::to_string(first) +
                            "+" + std::to_string(count) + " by " + std::to_string(panel);
    pieces.push_back(
        {StorePiece(creating, b, tag, sdk::RoundUp(count, panel) * depth, fill), first, count});
  }
  return pieces;
}

// Sets the activation of `product`, if `node` is one that it can end with.
bool TakeActivation(const Node& node, Product& product) {
  ProductParameters& shape = product.shape;
  if (node.op() == "Gelu") {
    product.ending = node.attributes().String("approximate") == "tanh" ? kOpGeluTanh : kOpGelu;
  } else if (node.op() == "Swish" && node.attributes().Float("alpha") == 1) {
    product.ending = kOpSilu;
  } else if (node.op() == "Relu") {
    shape.low = 0;
  } else if (node.op() == "LeakyRelu") {
    shape.slope = node.attributes().Float("alpha");
  } else if (node.op() == "Clip") {
    for (const size_t i : {1, 2}) {
      const Value bound = node.input(i);
      if (!bound) continue;
      if (!bound.is_constant() || std::isnan(bound.ReadScalar().value_or(NAN))) return false;
      (i == 1 ? shape.low : shape.high) = static_cast<float>(*bound.ReadScalar());
    }
  } else {
    return false;
  }
  return true;
}

// The Sigmoid and the Mul, if `x` is read only by x * Sigmoid(x).
std::vector<Node> SiluOf(const Value& x) {
  std::vector<Node> readers = x.consumers();
  if (readers.size() != 2 || x.is_output()) return {};
  if (readers[0].op() == "Mul") std::swap(readers[0], readers[1]);
  const bool is_silu = readers[0].op() == "Sigmoid" && readers[1].op() == "Mul" &&
                       readers[0].output().sole_consumer() == readers[1];
  return is_silu ? readers : std::vector<Node>();
}

// The other input of an addition to `sum`.
Value AddendOf(const Node& add, const Value& sum) {
  const bool adds = (add.op() == "Add" || add.op() == "Sum") && add.num_inputs() == 2;
  return adds ? add.input(add.input(0) == sum ? 1 : 0) : Value();
}

// Strides over the output's axes, for the bias and the residual.
using AddendStrides = std::array<std::vector<int64_t>, 2>;

void SetBatch(Product& product, const Walk& batch) {
  product.shape.batch_rank = FillAxes(batch, product.shape.batch);
  product.batch = ElementCount(batch.dims);
}

void DescribeMatMul(const Node& node, AddendStrides addends, Product& product) {
  std::vector<int64_t> a = ToVector(node.input(0).dims());
  std::vector<int64_t> b = ToVector(node.input(1).dims());
  std::vector<int64_t> y = ToVector(node.output().dims());
  if (b.size() == 1) {
    b = {b[0], 1};
    y.push_back(1);
  }
  if (a.size() == 1) {
    a.insert(a.begin(), 1);
    y.insert(y.end() - 1, 1);
  }
  const size_t row = y.size() - 2;
  const size_t column = y.size() - 1;
  Walk walk{y, {sdk::BroadcastStrides(a, y), sdk::BroadcastStrides(b, y), addends[0], addends[1]}};
  for (std::vector<int64_t>& strides : walk.strides) strides.resize(y.size());
  const bool transposes_a = node.attributes().Int("transA") != 0;
  if (transposes_a) std::swap(walk.strides[0][row], walk.strides[0][column]);
  if (node.attributes().Int("transB") != 0)
    std::swap(walk.strides[1][row], walk.strides[1][column]);

  ProductParameters& p = product.shape;
  p.depth = ToInt(transposes_a ? a[0] : a.back());
  p.columns = ToInt(y[column]);
  p.a_depth = ToInt(walk.strides[0][column]);
  p.b_depth = ToInt(std::exchange(walk.strides[1][row], 0));
  p.b_column = ToInt(walk.strides[1][column]);
  p.bias_column = ToInt(walk.strides[2][column]);
  p.residual_column = ToInt(walk.strides[3][column]);
  // Batch axes that share one B merge into the rows.
  walk.dims[column] = 1;
  walk = sdk::Coalesce(walk);
  p.rows = 1;
  if (walk.strides[1].back() == 0) {
    p.rows = ToInt(std::exchange(walk.dims.back(), 1));
    p.a_row = ToInt(walk.strides[0].back());
    p.bias_row = ToInt(walk.strides[2].back());
    p.residual_row = ToInt(walk.strides[3].back());
  }
  SetBatch(product, sdk::Coalesce(walk));
}

// Each image and group is one product of [filters, channels x taps] by [channels x taps, pixels].
void DescribeConv(const Node& node, const AddendStrides& addends, Product& product) {
  const Dims x = node.input(0).dims();
  const Dims w = node.input(1).dims();
  const Dims y = node.output().dims();
  const int64_t groups = node.attributes().Int("group", 1);
  const std::vector<sdk::WindowAxis> window = sdk::Window(node, node.input(1));
  ProductParameters& p = product.shape;
  FillSpans(window, p.spans);
  product.reads_windows =
      std::any_of(window.begin(), window.end(), [](const sdk::WindowAxis& axis) {
        return axis.kernel != 1 || axis.stride != 1 || axis.pad_begin != 0 || axis.pad_end != 0;
      });
  const Walk pixels = sdk::Coalesce(
      {ToVector(y.subspan(2)),
       {ToVector(Dims(addends[0]).subspan(2)), ToVector(Dims(addends[1]).subspan(2))}});
  if (pixels.dims.size() > 1) sdk::Decline("an addend is broadcast along only some spatial axes");
  p.rows = ToInt(w[0] / groups);
  p.depth = p.a_row = ToInt(ElementCount(w.subspan(1)));
  p.columns = ToInt(pixels.dims[0]);
  p.a_depth = p.b_column = 1;
  p.b_depth = ToInt(ElementCount(x.subspan(2)));
  p.bias_row = ToInt(addends[0][1]);
  p.bias_column = ToInt(pixels.strides[0][0]);
  p.residual_row = ToInt(addends[1][1]);
  p.residual_column = ToInt(pixels.strides[1][0]);
  SetBatch(product, sdk::Coalesce({{y[0], groups},
                                   {{0, int64_t{p.rows} * p.depth},
                                    {x[1] * p.b_depth, w[1] * p.b_depth},
                                    {addends[0][0], p.rows * addends[0][1]},
                                    {addends[1][0], p.rows * addends[1][1]}}}));
}

void AcceptQuantizedProduct(const Limits& limits, const Node& node) {
  QuantizedWeights(node).Accept(limits);
  if (node.attributes().Int("transA") != 0) sdk::Decline("its first input is transposed");
  if (node.input(2) && node.input(2).dtype() != TN_F32) sdk::Decline("its bias is not f32");
}

void LowerOnCells(Lowering& lowering, const Node& node, Product product) {
  if (product.batch != 1) sdk::Decline("an addend is broadcast along only some of its rows");
  const QuantizedWeights weights(node);
  product.weight_bits = weights.bits();
  product.has_zero_points = weights.has_zero_points();
  product.may_round_a = node.may_round_input() || lowering.preparing().fast_precision();
  ProductParameters& p = product.shape;
  p.zero_point = static_cast<float>(weights.bias());
  for (const Piece& piece : lowering.pieces()) {
    product.b = piece.data;
    p.first_column = ToInt(piece.first);
    p.columns = ToInt(piece.count);
    p.cells = ToInt(weights.CountCells(piece.count));
    ScheduleProduct(lowering, product);
  }
}

void LowerProduct(Lowering& lowering, const Node& node) {
  const std::vector<Node> nodes = ProductNodes(node);
  const Node& first = nodes[0];
  const bool is_conv = first.op() == "Conv";
  const Dims y = first.output().dims();
  if (ToVector(y) != ToVector(node.output().dims()))
    sdk::Decline("an addend is larger than the product");

  Product product;
  ProductParameters& p = product.shape;
  p.alpha = first.attributes().Float("alpha", 1);
  std::array<Value, 2> addends = {first.input(2), Value()};
  if (addends[0]) p.beta = first.attributes().Float("beta", 1);
  for (size_t i = 1; i < nodes.size(); ++i) {
    if (nodes[i].op() == "Sigmoid" || nodes[i].op() == "Mul") {
      product.ending = kOpSilu;
    } else if (!TakeActivation(nodes[i], product)) {
      addends[addends[0] ? 1 : 0] = AddendOf(nodes[i], nodes[i - 1].output());
    }
  }
  AddendStrides strides;
  for (size_t i = 0; i < addends.size(); ++i) {
    strides[i] = sdk::BroadcastStrides(addends[i] ? addends[i].dims() : Dims(), y);
  }
  if (is_conv && first.input(2)) {
    strides[0].assign(y.size(), 0);
    strides[0][1] = 1;
  }
  is_conv ? DescribeConv(first, strides, product) : DescribeMatMul(first, strides, product);
  product.a = lowering.Of(first.input(is_conv ? 1 : 0));
  product.bias = lowering.Of(addends[0]);
  product.residual = lowering.Of(addends[1]);
  product.y = lowering.Of(node.output());
  p.has_bias = addends[0] && p.beta != 0;
  p.has_residual = static_cast<bool>(addends[1]);
  p.panel = p.y_columns = p.columns;

  if (lowering.pieces().empty()) {
    product.b = lowering.Of(first.input(is_conv ? 0 : 1));
    return ScheduleProduct(lowering, product);
  }
  if (first.is_quantized()) return LowerOnCells(lowering, first, product);
  product.is_packed = true;
  p.panel = p.b_depth = lowering.limits().panel();
  p.b_column = 1;
  p.b_panel = p.depth * p.panel;
  for (const Piece& piece : lowering.pieces()) {
    product.b = piece.data;
    p.first_column = ToInt(piece.first);
    p.columns = ToInt(piece.count);
    ScheduleProduct(lowering, product);
  }
}

// Whether the product's shader can add `addend`, as far as shapes are known yet.
bool CanAdd(const Node& product, const Value& addend) {
  const Value y = product.output();
  if (!addend || addend.rank() < 0 || addend.rank() > y.rank() || IsBroadcast(y, addend))
    return false;
  // The rows of a quantised product must stay one axis: see LowerOnCells.
  if (product.is_quantized() && IsBroadcast(addend, y) && addend.rank() > 1) return false;
  if (product.op() != "Conv") return product.input(0).rank() >= 2 && product.input(1).rank() >= 2;
  std::array<bool, 2> kinds = {};
  for (int axis = -1; axis >= 2 - y.rank(); --axis) {
    if (y.dim(axis) != 1) kinds[-axis > addend.rank() || addend.dim(axis) == 1 ? 1 : 0] = true;
  }
  return !kinds[0] || !kinds[1];
}

constexpr OpRow kProductRows[] = {
    {"Conv", kFloats, LowerProduct, true, 0, AcceptWindow},
    {"Gemm", kFloats, LowerProduct, true, 0, nullptr, PackableMatrix, StorePanels},
    {"MatMul", kSummable, LowerProduct, true, 0, nullptr, PackableMatrix, StorePanels},
    {"tenon.QuantizedGemm", DTypes(TN_F32), LowerProduct, true, 0, AcceptQuantizedProduct,
     PackableMatrix, StorePanels},
    {"tenon.QuantizedMatMul", DTypes(TN_F32), LowerProduct, true, 0, AcceptQuantizedProduct,
     PackableMatrix, StorePanels},
};

}  // namespace

std::span<const OpRow> ProductOps() { return kProductRows; }

const OpRow kFusedProduct = {"", 0, LowerProduct, true, 0, nullptr, PackableMatrix, StorePanels};

void FuseProducts(sdk::Rewriter& rewriter, const std::string& op) {
  for (const Node& node : rewriter.nodes()) {
    const bool is_product =
        std::ranges::any_of(kProductRows, [&](const OpRow& row) { return row.op == node.op(); });
    if (!is_product || node.output().dtype() != TN_F32) continue;
    std::vector<Node> group = {node};
    Node next = node.output().sole_consumer();
    for (int addends = node.input(2) ? 1 : 0; addends < 2; ++addends) {
      if (!rewriter.IsFree(next) || !CanAdd(node, AddendOf(next, group.back().output()))) break;
      group.push_back(next);
      next = next.output().sole_consumer();
    }
    Product unused;
    if (rewriter.IsFree(next) && TakeActivation(next, unused)) {
      group.push_back(next);
    } else if (const std::vector<Node> silu = SiluOf(group.back().output());
               !silu.empty() && rewriter.IsFree(silu[0]) && rewriter.IsFree(silu[1])) {
      group.insert(group.end(), silu.begin(), silu.end());
    }
    if (group.size() > 1) rewriter.Fuse({op, group, {}, {group.back().output()}});
  }
}

}  // namespace tenon::gpu
