// Ops that rearrange elements: by strides (the move shader) or by indices (the index shader).
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/gpu/ops/families.h"

namespace tenon::gpu {
namespace {

void AddMove(Lowering& lowering, const Operand& input, const Operand& output, const Walk& walk,
             int64_t from, int64_t to, bool is_copy) {
  const int64_t count = ElementCount(walk.dims);
  if (count == 0) return;
  MoveParameters parameters{.count = ToInt(count), .from = ToInt(from), .to = ToInt(to)};
  const int rank = FillAxes(sdk::Coalesce(walk), parameters.axes);
  Launch launch{"move",         Arithmetic::kI32,  {AsBits(input)},
                AsBits(output), {rank, kEdgeNone}, count};
  launch.is_copy = is_copy;
  lowering.Add(launch, parameters);
}

// Fills all of `output` from a view of the node's first input, which the host may take as it is if
// it is dense.
void CopyView(Lowering& lowering, const Node& node, size_t output, Dims dims,
              const std::vector<int64_t>& strides, int64_t from = 0) {
  const Walk walk{ToVector(dims), {strides, sdk::Strides(dims)}};
  const Walk merged = sdk::Coalesce(walk);
  if (ElementCount(dims) > 0 && merged.dims.size() == 1 && merged.strides[0] == merged.strides[1]) {
    lowering.preparing().AllowView(output, 0, ByteSize(node.input(0).dtype(), from));
  }
  Move(lowering, lowering.Of(node.input(0)), lowering.Of(node.output(output)), walk, from);
}

void LowerTranspose(Lowering& lowering, const Node& node) {
  const std::vector<int64_t> dense = sdk::Strides(node.input(0).dims());
  const Dims perm = node.attributes().Ints("perm");
  std::vector<int64_t> strides(dense.rbegin(), dense.rend());
  for (size_t i = 0; i < perm.size(); ++i)
    strides[i] = dense[sdk::NormalizeAxis(perm[i], node.output().rank())];
  CopyView(lowering, node, 0, node.output().dims(), strides);
}

void LowerSlice(Lowering& lowering, const Node& node) {
  std::vector<int64_t> strides = sdk::Strides(node.input(0).dims());
  const std::vector<sdk::SliceAxis> axes = sdk::SliceAxes(node);
  int64_t from = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    from += axes[i].start * strides[i];
    strides[i] *= axes[i].step;
  }
  CopyView(lowering, node, 0, node.output().dims(), strides, from);
}

// Also serves BitCast, whose shapes are equal.
void LowerExpand(Lowering& lowering, const Node& node) {
  const Dims dims = node.output().dims();
  CopyView(lowering, node, 0, dims, sdk::BroadcastStrides(node.input(0).dims(), dims));
}

void LowerTile(Lowering& lowering, const Node& node) {
  const Dims input = node.input(0).dims();
  const std::vector<int64_t> dense = sdk::Strides(input);
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
  for (size_t i = 0; i < input.size(); ++i) {
    dims.insert(dims.end(), {node.output().dims()[i] / input[i], input[i]});
    strides.insert(strides.end(), {0, dense[i]});
  }
  CopyView(lowering, node, 0, dims, strides);
}

void LowerSplit(Lowering& lowering, const Node& node) {
  const int64_t axis = node.attributes().Int("axis");
  const sdk::AxisSplit whole = sdk::SplitAt(node.input(0).dims(), axis);
  const std::vector<int64_t> sizes =
      node.input(1) ? node.input(1).ReadInts() : std::vector<int64_t>();
  int64_t at = 0;
  for (size_t i = 0; i < node.num_outputs(); ++i) {
    if (const Value part = node.output(i)) {
      CopyView(lowering, node, i, part.dims(), sdk::Strides(node.input(0).dims()),
               at * whole.inner);
      at += part.dim(axis);
    } else {
      at += sizes.empty() ? sdk::CeilDiv(whole.length, static_cast<int64_t>(node.num_outputs()))
                          : sizes[i];
    }
  }
}

void LowerConcat(Lowering& lowering, const Node& node) {
  const int64_t axis = node.attributes().Int("axis");
  const sdk::AxisSplit whole = sdk::SplitAt(node.output().dims(), axis);
  int64_t to = 0;
  for (const Value& part : node.inputs()) {
    const int64_t run = part.count() / whole.outer;
    Move(lowering, lowering.Of(part), lowering.Of(node.output()),
         {{whole.outer, run}, {{run, 1}, {whole.length * whole.inner, 1}}}, 0, to);
    to += run;
  }
}

void LowerConstantOfShape(Lowering& lowering, const Node& node) {
  const Value output = node.output();
  std::array<int, 2> bits = {};
  if (const tn_attribute* value = node.attributes().Find("value")) {
    std::memcpy(bits.data(), value->data, ByteSize(output.dtype(), 1));
  }
  MoveParameters parameters{
      .count = ToInt(output.count()), .fill_low = bits[0], .fill_high = bits[1]};
  parameters.axes[0] = {.size = parameters.count, .s1 = 1};
  lowering.Add(
      {"move", Arithmetic::kI32, {}, AsBits(lowering.Of(output)), {1, kEdgeNone}, output.count()},
      parameters);
}

// Negative pads crop the input before its edges are repeated, reflected or wrapped.
void LowerPad(Lowering& lowering, const Node& node) {
  const Value input = node.input(0);
  const Value output = node.output();
  const std::vector<int64_t> pads = node.input(1).ReadInts();
  std::vector<int64_t> listed(input.dims().size());
  std::iota(listed.begin(), listed.end(), 0);
  if (node.input(3)) listed = node.input(3).ReadInts();
  std::vector<int64_t> before(input.dims().size());
  for (size_t i = 0; i < listed.size(); ++i)
    before[sdk::NormalizeAxis(listed[i], input.rank())] = pads[i];
  const std::string_view mode = node.attributes().String("mode");
  const int edge = mode == "edge"      ? kEdgeRepeat
                   : mode == "reflect" ? kEdgeReflect
                   : mode == "wrap"    ? kEdgeWrap
                                       : kEdgeConstant;

  const std::vector<int64_t> reads = sdk::Strides(input.dims());
  const std::vector<int64_t> writes = sdk::Strides(output.dims());
  MoveParameters parameters{.count = ToInt(output.count())};
  int rank = 0;
  bool last_is_whole = false;
  for (int i = 0; i < input.rank(); ++i) {
    const int64_t size = output.dim(i);
    const int64_t crop = std::clamp<int64_t>(-before[i], 0, input.dim(i));
    const int64_t extent = std::clamp<int64_t>(size - before[i], crop, input.dim(i)) - crop;
    if (extent == 0 && edge != kEdgeConstant) sdk::Invalid("only a constant can pad an empty axis");
    parameters.from += ToInt(extent > 0 ? crop * reads[i] : 0);
    const bool is_whole = before[i] == 0 && size == input.dim(i);
    const int merged = is_whole && last_is_whole ? parameters.axes[--rank].size : 1;
    if (rank == kMaxAxes) sdk::Decline("it pads more axes than the shader has");
    parameters.axes[rank++] = {.size = ToInt(merged * size),
                               .s0 = ToInt(reads[i]),
                               .s1 = ToInt(writes[i]),
                               .before = ToInt(std::max<int64_t>(before[i], 0)),
                               .extent = ToInt(merged * extent)};
    last_is_whole = is_whole;
  }
  const Value fill = node.input(2) && node.input(2).count() > 0 ? node.input(2) : Value();
  lowering.Add({"move",
                Arithmetic::kI32,
                {AsBits(lowering.Of(input)), AsBits(lowering.Of(fill))},
                AsBits(lowering.Of(output)),
                {rank, edge},
                output.count()},
               parameters);
}

// How a gather or scatter addresses its data: a walk with strides in the data, the indices and
// the updates, and `depth` axes from `first` on that the indices choose.
struct Addressing {
  Walk walk;
  size_t first;
  size_t depth;

  int Fill(const Value& data, IndexParameters& parameters) const {
    const std::vector<int64_t> dense = sdk::Strides(data.dims());
    FillAxes({ToVector(data.dims().subspan(first, depth)),
              {ToVector(Dims(dense).subspan(first, depth))}},
             parameters.indexed);
    parameters.depth = static_cast<int>(depth);
    parameters.count = ToInt(ElementCount(walk.dims));
    return FillAxes(sdk::Coalesce(walk), parameters.axes);
  }

  // The error for an index that is out of range.
  std::string Problem(const Value& data) const {
    std::string sizes;
    for (const int64_t size : data.dims().subspan(first, depth))
      sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
    return "an index is out of range for " +
           (depth == 1 ? "a dimension of " + sizes : "dimensions of [" + sizes + "]");
  }
};

Addressing AddressElements(const Node& node) {
  const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), node.input(0).rank());
  const Dims dims = node.input(1).dims();
  std::vector<int64_t> in_data = sdk::Strides(node.input(0).dims());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i != axis && dims[i] > node.input(0).dims()[i]) {
      sdk::Invalid("the indices are longer than the data on axis " + std::to_string(i));
    }
  }
  in_data[axis] = 0;
  return {{ToVector(dims), {in_data, sdk::Strides(dims), sdk::Strides(dims)}}, axis, 1};
}

// The walk is over [outer, tuples, slice]. With `batched`, each outer position has its own tuples.
Addressing AddressSlices(const Node& node, size_t first, size_t depth, Dims tuple_dims,
                         bool batched) {
  const Dims data = node.input(0).dims();
  const int64_t tuples = ElementCount(tuple_dims);
  const int64_t slice = ElementCount(data.subspan(first + depth));
  const auto width = static_cast<int64_t>(depth);
  return {{{ElementCount(data.first(first)), tuples, slice},
           {{ElementCount(data.subspan(first)), 0, 1},
            {batched ? tuples * width : 0, width, 0},
            {tuples * slice, slice, 1}}},
          first,
          depth};
}

Addressing AddressTuples(const Node& node) {
  const auto batch = static_cast<size_t>(node.attributes().Int("batch_dims"));
  const Dims indices = node.input(1).dims();
  return AddressSlices(node, batch, static_cast<size_t>(indices.back()),
                       indices.subspan(batch, indices.size() - batch - 1), true);
}

void Gather(Lowering& lowering, const Node& node, const Addressing& addressing) {
  const Value data = node.input(0);
  IndexParameters parameters{};
  const int rank = addressing.Fill(data, parameters);
  std::vector<Piece> pieces = lowering.pieces();
  if (pieces.empty()) pieces = {{lowering.Of(data), 0, data.count()}};
  Launch launch{"index",
                Arithmetic::kI32,
                {{}, lowering.Of(node.input(1))},
                AsBits(lowering.Of(node.output())),
                {rank, kIndexGather},
                parameters.count};
  lowering.AddCheck(launch, parameters, addressing.Problem(data));
  for (const Piece& piece : pieces) {
    launch.inputs[0] = AsBits(piece.data);
    parameters.data_begin = ToInt(piece.first);
    parameters.data_end = ToInt(piece.first + piece.count);
    lowering.Add(launch, parameters);
  }
}

void LowerGather(Lowering& lowering, const Node& node) {
  const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), node.input(0).rank());
  Gather(lowering, node, AddressSlices(node, axis, 1, node.input(1).dims(), false));
}
void LowerGatherElements(Lowering& lowering, const Node& node) {
  Gather(lowering, node, AddressElements(node));
}
void LowerGatherND(Lowering& lowering, const Node& node) {
  Gather(lowering, node, AddressTuples(node));
}

// A table of embeddings may be larger than one buffer.
Value OversizeTable(const Limits& limits, const Node& node) {
  const Value table = node.input(0);
  return table.is_constant() && table.bytes() > limits.max_buffer_bytes ? table : Value();
}

std::vector<Piece> StoreTable(const sdk::Creating& creating, const Limits& limits,
                              const Value& table) {
  const auto size = static_cast<int64_t>(ByteSize(table.dtype(), 1));
  std::vector<Piece> pieces;
  for (int64_t first = 0; first < table.count(); first += pieces.back().count) {
    const int64_t count = std::min(limits.max_buffer_bytes / size, table.count() - first);
    const auto fill = [&](void* to) {
      std::memcpy(to, table.Read<char>() + first * size, static_cast<size_t>(count * size));
    };
    const std::string tag = "elements " + std::to_string(first) + "+" + std::to_string(count);
    pieces.push_back({StorePiece(creating, table, tag, count, fill), first, count});
  }
  return pieces;
}

int ScatterMode(const Node& node) {
  const std::string_view reduction = node.attributes().String("reduction");
  if (reduction == "add" || reduction == "mul") return reduction == "add" ? kIndexAdd : kIndexMul;
  return reduction == "max" ? kIndexMax : reduction == "min" ? kIndexMin : kIndexAssign;
}

void AcceptScatter(const Limits& limits, const Node& node) {
  if (ScatterMode(node) != kIndexAssign)
    RequireArithmetic(limits, ArithmeticOf(node.output().dtype()));
}

// Updates can only meet along the walk's axis `serial`, so one thread takes that whole axis.
void Scatter(Lowering& lowering, const Node& node, Addressing addressing, size_t serial) {
  constexpr int64_t kUpdatesAtOnce = 4096;
  const Value data = node.input(0);
  CopyUnlessInPlace(lowering, data, node.output());
  Walk& walk = addressing.walk;
  const int64_t updates = std::exchange(walk.dims[serial], 1);
  IndexParameters parameters{.index_step = ToInt(walk.strides[1][serial]),
                             .update_step = ToInt(walk.strides[2][serial])};
  const int mode = ScatterMode(node);
  Launch launch{"index",
                ArithmeticOf(data.dtype()),
                {lowering.Of(node.input(2)), lowering.Of(node.input(1))},
                lowering.Of(node.output()),
                {addressing.Fill(data, parameters), mode},
                parameters.count};
  if (mode == kIndexAssign) {
    launch.arithmetic = Arithmetic::kI32;
    launch.inputs[0] = AsBits(launch.inputs[0]);
    launch.output = AsBits(launch.output);
  }
  lowering.AddCheck(launch, parameters, addressing.Problem(data));
  for (int64_t first = 0; first < updates; first += kUpdatesAtOnce) {
    launch.iterations = std::min(kUpdatesAtOnce, updates - first);
    parameters.first_update = ToInt(first);
    parameters.last_update = ToInt(first + launch.iterations);
    lowering.Add(launch, parameters);
  }
}

void LowerScatterElements(Lowering& lowering, const Node& node) {
  const Addressing addressing = AddressElements(node);
  Scatter(lowering, node, addressing, addressing.first);
}
void LowerScatterND(Lowering& lowering, const Node& node) {
  Scatter(lowering, node, AddressTuples(node), 1);
}

constexpr OpRow kMovementRows[] = {
    {"BitCast", kMovable, LowerExpand, false},
    {"Concat", kComputable, LowerConcat, false},
    {"ConstantOfShape", kMovable, LowerConstantOfShape, false, 0b1},
    {"Expand", kComputable, LowerExpand, false, 0b10},
    {"Gather", kComputable, LowerGather, false, 0, nullptr, OversizeTable, StoreTable},
    {"GatherElements", kComputable, LowerGatherElements, false},
    {"GatherND", kComputable, LowerGatherND, false},
    {"Pad", kMovable, LowerPad, false, 0b1010},
    {"ScatterElements", kComputable, LowerScatterElements, false, 0, AcceptScatter},
    {"ScatterND", kComputable, LowerScatterND, false, 0, AcceptScatter},
    {"Slice", kComputable, LowerSlice, false, 0b11110},
    {"Split", kComputable, LowerSplit, false, 0b10},
    {"Tile", kComputable, LowerTile, false, 0b10},
    {"Transpose", kMovable, LowerTranspose, false},
};

}  // namespace

std::span<const OpRow> MovementOps() { return kMovementRows; }

Operand AsBits(Operand operand) {
  const int bits = DTypeBits(operand.dtype);
  if (operand)
    operand.dtype = bits == 8 ? TN_U8 : bits == 16 ? TN_U16 : bits == 32 ? TN_U32 : TN_U64;
  return operand;
}

void Move(Lowering& lowering, const Operand& input, const Operand& output, const Walk& walk,
          int64_t from, int64_t to) {
  AddMove(lowering, input, output, walk, from, to, /*is_copy=*/false);
}

void CopyUnlessInPlace(Lowering& lowering, const Value& input, const Value& output) {
  // The input may not be the indices or the updates too.
  const std::vector<Value> inputs = lowering.preparing().node().inputs();
  if (std::count(inputs.begin(), inputs.end(), input) == 1)
    lowering.preparing().AllowOverwrite(0, 0);
  AddMove(lowering, lowering.Of(input), lowering.Of(output), {{input.count()}, {{1}, {1}}}, 0, 0,
          /*is_copy=*/true);
}

}  // namespace tenon::gpu
