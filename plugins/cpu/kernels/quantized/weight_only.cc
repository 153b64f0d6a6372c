// Products of floats with quantised weights, and embeddings from such weights, as language models
// have them. Where a model uses one matrix as both, they share its packed form.

#include <optional>
#include <string>

#include "plugins/cpu/integer/block_matrix.h"
#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/quantized/quantized.h"

namespace tenon::cpu {
namespace {

// A node's weights, as a matrix whose columns are a product's results or a table's entries.
class Weights {
 public:
  explicit Weights(const sdk::Node& node)
      : is_table_(RealOp(node) == "Gather"),
        value_(node.input(is_table_ ? 0 : 1)),
        steps_(node.input_quantization(is_table_ ? 0 : 1)),
        column_axis_(is_table_ || node.attributes().Int("transB") != 0 ? 0 : 1) {}

  void Accept() const {
    if (!value_.is_constant() || value_.rank() != 2 || value_.count() == 0)
      sdk::Decline("its weights are not a constant matrix");
    if (steps_.axis() == (steps_.block_size() > 0 ? column_axis_ : 1 - column_axis_))
      sdk::Decline("its scales vary along the other axis");
    // Each block is padded to a whole group.
    if (block_size() < kGroupSize / 2 && block_size() < depth())
      sdk::Decline("its blocks have fewer than 16 weights");
  }

  size_t depth() const { return Size(value_.dim(1 - column_axis_)); }
  size_t columns() const { return Size(value_.dim(column_axis_)); }

  BlockMatrix Describe(const Machine& machine) const {
    return {machine, depth(), columns(), block_size(), bits(), CommonZeroPoint()};
  }

  const void* Store(sdk::Creating& creating, const BlockMatrix& matrix) const {
    const std::optional<uint8_t> common = CommonZeroPoint();
    const std::string tag = std::string(MachineOf(creating).isa.name) + " blocks of " +
                            std::to_string(block_size()) + (column_axis_ == 0 ? " nk " : " kn ") +
                            (common ? std::to_string(*common) : "");
    const auto fill = [&](void* destination) {
      matrix.Pack(WorkersOf(creating), Source(), destination);
    };
    creating.SkipInput(is_table_ ? 0 : 1);
    return creating
        .StoreWeight({value_, steps_.scales(), common ? sdk::Value() : steps_.zero_points()}, tag,
                     matrix.bytes(), fill)
        .data();
  }

 private:
  size_t bits() const { return DTypeBits(value_.dtype()); }
  size_t block_size() const {
    return steps_.block_size() > 0 ? Size(steps_.block_size()) : depth();
  }

  SmallIntegers Read(const sdk::Value& integers) const {
    return {integers ? static_cast<const uint8_t*>(integers.Read()) : nullptr, bits(),
            Contains(DTypes(TN_I8, TN_I4, TN_I2), value_.dtype())};
  }

  std::optional<uint8_t> CommonZeroPoint() const {
    const SmallIntegers points = Read(steps_.zero_points());
    const size_t count = steps_.zero_points() ? Size(steps_.zero_points().count()) : 0;
    for (size_t i = 1; i < count; ++i) {
      if (points.Unsigned(i) != points.Unsigned(0)) return std::nullopt;
    }
    return static_cast<uint8_t>(points.Unsigned(0));
  }

  BlockSource Source() const {
    const bool by_column = column_axis_ == 0;
    BlockSource source{.weights = Read(value_),
                       .column_step = by_column ? depth() : 1,
                       .row_step = by_column ? 1 : columns(),
                       .scales = steps_.scales().Read<float>(),
                       .zero_points = Read(steps_.zero_points())};
    if (steps_.axis() >= 0) {
      source.scale_column_step = by_column ? DivideUp(depth(), block_size()) : 1;
      source.scale_block_step = by_column ? 1 : columns();
    }
    return source;
  }

  bool is_table_;
  sdk::Value value_;
  sdk::Quantization steps_;
  int column_axis_;
};

class ProductKernel {
 public:
  static void Accept(const sdk::Node& node) {
    const Weights weights(node);
    weights.Accept();
    if (node.attributes().Int("transA") != 0) sdk::Decline("its first input is transposed");
    const sdk::Value bias = node.input(2);
    if (bias && (Size(bias.count()) != weights.columns() || bias.dim(-1) != bias.count()))
      sdk::Decline("its bias is not a row");
  }

  explicit ProductKernel(sdk::Creating& creating)
      : matrix_(Weights(creating.node()).Describe(MachineOf(creating))),
        packed_(Weights(creating.node()).Store(creating, matrix_)),
        rounds_(matrix_.CanRound() &&
                (creating.fast_precision() || creating.node().may_round_input())) {}

  // Gives the number of rows.
  size_t Prepare(sdk::Preparing& preparing) const {
    const size_t rows = Size(preparing.output().count() / preparing.output().dim(-1));
    preparing.SetScratch(matrix_.ScratchBytes(rows, rounds_, preparing.threads()));
    return rows;
  }

  void Launch(const sdk::Call& call, size_t rows) const {
    matrix_.Multiply(WorkersOf(call), call.input(0).data<const float>(), rows, packed_,
                     call.input(2).data<const float>(), rounds_, call.output().data<float>(),
                     call.scratch().data());
  }

 private:
  BlockMatrix matrix_;
  const void* packed_;
  bool rounds_;
};

class EmbeddingKernel {
 public:
  static void Accept(const sdk::Node& node) {
    Weights(node).Accept();
    if (node.attributes().Int("axis") % 2 != 0) sdk::Decline("it does not gather rows");
  }

  explicit EmbeddingKernel(sdk::Creating& creating)
      : matrix_(Weights(creating.node()).Describe(MachineOf(creating))),
        packed_(Weights(creating.node()).Store(creating, matrix_)) {}

  void Launch(const sdk::Call& call) const {
    const Indices indices(call.input(1));
    const size_t count = Size(call.input(1).count());
    const int64_t entries = call.input(0).dim(0);
    const size_t width = Size(call.input(0).dim(1));
    indices.Check(count, entries);
    WorkersOf(call).Split(count, 4 * width, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i) {
        matrix_.ReadColumn(packed_, indices.Place(i, entries),
                           call.output().data<float>() + i * width);
      }
    });
  }

 private:
  BlockMatrix matrix_;
  const void* packed_;
};

void TakeAnyWeights(tn_claim& claim) {
  claim.flags = TN_CLAIM_PER_CHANNEL | TN_CLAIM_PER_BLOCK;
  claim.weight_dtypes = kBytes | kTinyInts;
}

}  // namespace

void AddWeightOnlyKernels(sdk::Registry& registry) {
  for (const char* op : {"tenon.QuantizedGemm", "tenon.QuantizedMatMul"})
    TakeAnyWeights(registry.Claim<ProductKernel>(op, kF32Only));
  TakeAnyWeights(registry.Claim<EmbeddingKernel>("tenon.QuantizedGather", kF32Only));
}

}  // namespace tenon::cpu
