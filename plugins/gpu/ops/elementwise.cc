// Element-wise ops, alone and in chains: all are programs of the map shader, or of divide.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/gpu/ops/families.h"

namespace tenon::gpu {
namespace {

// The steps of one dispatch of map.
class MapProgram {
 public:
  // An operand of a step: a place in the shader's list of values, or a number.
  struct Term {
    int place = 0;
    std::optional<float> number = {};
  };

  static Term Number(float value) { return {0, value}; }

  Term Read(const Value& value) {
    for (const auto& [known, term] : terms_) {
      if (known == value) return term;
    }
    // Slot 0 tells the shader the main dtype, so it always holds a tensor.
    if (!inputs_.empty() && value.dtype() == TN_F32 && value.is_constant() && value.count() == 1) {
      return Number(static_cast<float>(*value.ReadScalar()));
    }
    inputs_.push_back(value);
    return Define(value, {static_cast<int>(inputs_.size()) - 1});
  }
  Term Define(const Value& value, Term term) { return terms_.emplace_back(value, term).second; }

  Term Step(int op, Term a, Term b = {0, {}}, Term c = {0, {}}) {
    StepConstants& constants = constants_.emplace_back();
    int code = op;
    int shift = 8;
    int numbers = 0;
    for (const Term& term : {a, b, c}) {
      if (term.number) (numbers == 0 ? constants.alpha : constants.beta) = *term.number;
      code |= ((term.number ? kAlpha + numbers++ : term.place) & 15) << shift;
      shift += 8;
    }
    too_many_numbers_ = too_many_numbers_ || numbers > 2;
    steps_.push_back(code);
    return {kFirstResult + static_cast<int>(steps_.size()) - 1};
  }

  bool fits() const {
    return inputs_.size() <= kInputSlots && steps_.size() <= kMaxSteps && !too_many_numbers_;
  }

  // The last step's result is `output`.
  void Lower(Lowering& lowering, Arithmetic arithmetic, const Value& output) const {
    if (!fits()) sdk::Decline("it has more inputs or steps than one dispatch can take");
    MapParameters parameters{};
    std::copy(constants_.begin(), constants_.end(), parameters.constants);
    parameters.count = ToInt(output.count());
    const bool elementary =
        IsFloating(arithmetic) && std::any_of(steps_.begin(), steps_.end(), IsElementary);
    Launch launch{elementary ? "map_elementary" : "map_basic",
                  arithmetic,
                  {},
                  lowering.Of(output),
                  {},
                  output.count()};
    // Integers are not chained, so a division of them is the only step.
    if (!IsFloating(arithmetic) && Divides(steps_[0])) {
      launch.shader = "divide";
      lowering.AddCheck(launch, parameters, "integer division by zero");
    }
    Walk walk{ToVector(output.dims()), {}};
    for (const Value& input : inputs_) {
      const Operand operand = launch.inputs.emplace_back(lowering.Of(input));
      walk.strides.push_back(sdk::BroadcastStrides(input.dims(), output.dims()));
      // Narrower elements share words, which one thread would read while another writes.
      if (input.count() == output.count() && input.bytes() == output.bytes() &&
          DTypeBits(input.dtype()) >= 32) {
        lowering.preparing().AllowOverwrite(0, operand.index);
      }
    }
    launch.modes = {FillAxes(sdk::Coalesce(walk), parameters.axes),
                    static_cast<int>(steps_.size())};
    launch.modes.insert(launch.modes.end(), steps_.begin(), steps_.end());
    lowering.Add(launch, parameters);
  }

 private:
  static bool IsElementary(int step) {
    const int op = step & 255;
    return op == kOpPow || op == kOpFmod ||
           (op >= kOpExp && op <= kOpGeluTanh && op != kOpHardSigmoid);
  }

  static bool Divides(int step) {
    const int op = step & 255;
    return op == kOpDiv || op == kOpMod || op == kOpFmod || op == kOpPow;
  }

  std::vector<Value> inputs_;
  std::vector<std::pair<Value, Term>> terms_;
  std::vector<int> steps_;
  std::vector<StepConstants> constants_;
  bool too_many_numbers_ = false;
};

namespace steps {

// Each adds the steps of a node to a program. `op` is its row's.
using Term = MapProgram::Term;

Term Apply(MapProgram& program, const Node& node, int op) {
  std::array<Term, 3> terms = {};
  for (size_t i = 0; i < node.num_inputs(); ++i) terms[i] = program.Read(node.input(i));
  return program.Step(op, terms[0], terms[1], terms[2]);
}

Term Fold(MapProgram& program, const Node& node, int op) {
  Term result = program.Read(node.input(0));
  if (node.num_inputs() == 1) return program.Step(kOpCopy, result);
  for (size_t i = 1; i < node.num_inputs() && program.fits(); ++i) {
    result = program.Step(op, result, program.Read(node.input(i)));
  }
  return result;
}

Term Pow(MapProgram& program, const Node& node, int op) {
  const Term base = program.Read(node.input(0));
  const Term exponent = program.Read(node.input(1));
  if (exponent.number != 2.0F && exponent.number != 3.0F) return program.Step(op, base, exponent);
  const Term square = program.Step(kOpMul, base, base);
  return exponent.number == 2.0F ? square : program.Step(kOpMul, square, base);
}

Term Mod(MapProgram& program, const Node& node, int op) {
  return Apply(program, node, node.attributes().Int("fmod") != 0 ? kOpFmod : op);
}

Term Shift(MapProgram& program, const Node& node, int op) {
  return Apply(program, node, node.attributes().String("direction") == "LEFT" ? op : kOpShiftRight);
}

Term Clip(MapProgram& program, const Node& node, int op) {
  Term x = program.Read(node.input(0));
  if (node.input(1)) x = program.Step(kOpMax, x, program.Read(node.input(1)));
  if (node.input(2)) return program.Step(kOpMin, x, program.Read(node.input(2)));
  return node.input(1) ? x : program.Step(op, x);
}

Term WithAttributes(MapProgram& program, const Node& node, int op) {
  return program.Step(op, program.Read(node.input(0)),
                      MapProgram::Number(node.attributes().Float("alpha")),
                      MapProgram::Number(node.attributes().Float("beta")));
}

Term Gelu(MapProgram& program, const Node& node, int op) {
  return Apply(program, node, node.attributes().String("approximate") == "tanh" ? kOpGeluTanh : op);
}

Term Swish(MapProgram& program, const Node& node, int op) {
  const Term x = program.Read(node.input(0));
  const Term scaled = program.Step(kOpMul, x, MapProgram::Number(node.attributes().Float("alpha")));
  return program.Step(kOpMul, x, program.Step(op, scaled));
}

Term Cast(MapProgram& program, const Node& node, int op) {
  const Term x = program.Read(node.input(0));
  const DType to = node.output().dtype();
  if (!Contains(kByteFloats, to) || node.attributes().Int("saturate", 1) == 0) {
    return program.Step(op, x);
  }
  const double largest = DecodeFloat(to, EncodeFloat(to, 1e9, /*saturate=*/true));
  return program.Step(kOpSaturate, x, MapProgram::Number(static_cast<float>(largest)));
}

Term Range(MapProgram& program, const Node& node, int op) {
  const Term start = program.Read(node.input(0));
  return program.Step(op, start, program.Step(kOpMul, {kPosition}, program.Read(node.input(2))));
}

}  // namespace steps

struct MapRow {
  const char* op;
  DTypeSet dtypes;
  int code;
  steps::Term (*add_steps)(MapProgram&, const Node&, int) = steps::Apply;
};

constexpr DTypeSet kBool = DTypes(TN_BOOL);
constexpr MapRow kMapRows[] = {
    {"Abs", kNumbers, kOpAbs},
    {"Add", kNumbers, kOpAdd},
    {"And", kBool, kOpAnd},
    {"BitShift", kUnsignedInts, kOpShiftLeft, steps::Shift},
    {"BitwiseAnd", kInts, kOpAnd},
    {"BitwiseNot", kInts, kOpInvert},
    {"BitwiseOr", kInts, kOpOr},
    {"BitwiseXor", kInts, kOpXor},
    {"Cast", kMovable, kOpCopy, steps::Cast},
    {"Ceil", kFloats, kOpCeil},
    {"Clip", kNumbers, kOpCopy, steps::Clip},
    {"Cos", kFloats, kOpCos},
    {"Div", kNumbers, kOpDiv},
    {"Equal", kComputable, kOpEqual},
    {"Erf", kFloats, kOpErf},
    {"Exp", kFloats, kOpExp},
    {"Floor", kFloats, kOpFloor},
    {"Gelu", kNarrowFloats, kOpGelu, steps::Gelu},
    {"Greater", kNumbers, kOpGreater},
    {"GreaterOrEqual", kNumbers, kOpGreaterOrEqual},
    {"HardSigmoid", kFloats, kOpHardSigmoid, steps::WithAttributes},
    {"IsNaN", kFloats | kByteFloats, kOpIsNan},
    {"LeakyRelu", kFloats, kOpPRelu, steps::WithAttributes},
    {"Less", kNumbers, kOpLess},
    {"LessOrEqual", kNumbers, kOpLessOrEqual},
    {"Log", kFloats, kOpLog},
    {"Max", kNumbers, kOpMax, steps::Fold},
    {"Min", kNumbers, kOpMin, steps::Fold},
    {"Mod", kNumbers, kOpMod, steps::Mod},
    {"Mul", kNumbers, kOpMul},
    {"Neg", kFloats | kSignedInts, kOpNeg},
    {"Not", kBool, kOpNot},
    {"Or", kBool, kOpOr},
    {"PRelu", kFloats | DTypes(TN_I32, TN_I64, TN_U32, TN_U64), kOpPRelu},
    {"Pow", kFloats | DTypes(TN_I32, TN_I64), kOpPow, steps::Pow},
    {"Range", DTypes(TN_F32, TN_F64, TN_I16, TN_I32, TN_I64), kOpAdd, steps::Range},
    {"Reciprocal", kFloats, kOpReciprocal},
    {"Relu", kFloats | kSignedInts, kOpRelu},
    {"Round", kFloats, kOpRound},
    {"Sigmoid", kFloats, kOpSigmoid},
    {"Sign", kNumbers, kOpSign},
    {"Sin", kFloats, kOpSin},
    {"Sqrt", kFloats, kOpSqrt},
    {"Sub", kNumbers, kOpSub},
    {"Sum", kFloats, kOpAdd, steps::Fold},
    {"Swish", kNarrowFloats, kOpSigmoid, steps::Swish},
    {"Tanh", kFloats, kOpTanh},
    {"Where", kComputable, kOpWhere},
    {"Xor", kBool, kOpXor},
};

const MapRow* FindMapRow(std::string_view op) {
  for (const MapRow& row : kMapRows) {
    if (row.op == op) return &row;
  }
  return nullptr;
}

// For nodes in an order in which they can run.
MapProgram BuildMap(const std::vector<Node>& nodes) {
  MapProgram program;
  for (const Node& node : nodes) {
    const MapRow& row = *FindMapRow(node.op());
    program.Define(node.output(), row.add_steps(program, node, row.code));
  }
  return program;
}

// The narrowest type that is exact for all of a node's values.
Arithmetic MapArithmetic(const Node& node) {
  DTypeSet dtypes = DTypes(node.output().dtype());
  for (const Value& input : node.inputs()) dtypes |= input ? DTypes(input.dtype()) : 0;
  const bool has_long = (dtypes & DTypes(TN_I64, TN_U64)) != 0;
  if ((dtypes & (kFloats | kByteFloats)) == 0)
    return has_long ? Arithmetic::kI64 : Arithmetic::kI32;
  if (Contains(dtypes, TN_F64)) return Arithmetic::kF64;
  if (node.op() != "Cast") {
    return has_long || Contains(kInts, node.output().dtype()) ? Arithmetic::kF64 : Arithmetic::kF32;
  }
  if (!has_long) return Arithmetic::kF32;
  return (dtypes & (DTypes(TN_U64) | kByteFloats)) != 0 ? Arithmetic::kF64 : Arithmetic::kI64;
}

void AcceptMap(const Limits& limits, const Node& node) {
  RequireArithmetic(limits, MapArithmetic(node));
  if (!BuildMap({node}).fits()) sdk::Decline("it has more inputs than one dispatch can bind");
}

void LowerMap(Lowering& lowering, const Node& node) {
  BuildMap({node}).Lower(lowering, MapArithmetic(node), node.output());
}

void LowerChain(Lowering& lowering, const Node& fused) {
  BuildMap(fused.body().nodes()).Lower(lowering, Arithmetic::kF32, fused.output());
}

// Only f32 is chained: in a narrower dtype the values between the nodes would go unrounded.
bool IsChainable(const Node& node) {
  if (FindMapRow(node.op()) == nullptr || node.op() == "Range") return false;
  const std::vector<Value> inputs = node.inputs();
  return node.output().dtype() == TN_F32 &&
         std::all_of(inputs.begin(), inputs.end(), [](const Value& input) {
           return !input || input.dtype() == TN_F32 || input.dtype() == TN_BOOL;
         });
}

constexpr auto kElementwiseRows = [] {
  std::array<OpRow, std::size(kMapRows)> rows = {};
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i] = {kMapRows[i].op, kMapRows[i].dtypes, LowerMap, false, 0, AcceptMap};
  return rows;
}();

}  // namespace

std::span<const OpRow> ElementwiseOps() { return kElementwiseRows; }

const OpRow kFusedChain = {"", 0, LowerChain};

// Grows each chain backwards from its last node, so that only that node's value is needed outside.
void FuseChains(sdk::Rewriter& rewriter, const std::string& op) {
  const std::vector<Node> nodes = rewriter.nodes();
  for (auto last = nodes.rbegin(); last != nodes.rend(); ++last) {
    if (!rewriter.IsFree(*last) || !IsChainable(*last)) continue;
    std::vector<Node> chain = {*last};
    const auto holds = [&](const Node& node) {
      return std::find(chain.begin(), chain.end(), node) != chain.end();
    };
    const auto take = [&](const Value& value) {
      const Node producer = value.producer();
      if (!rewriter.IsFree(producer) || holds(producer) || !IsChainable(producer) ||
          value.is_output() || IsBroadcast(value, last->output())) {
        return false;
      }
      const std::vector<Node> consumers = value.consumers();
      if (!std::all_of(consumers.begin(), consumers.end(), holds)) return false;
      std::vector<Node> longer = chain;
      const auto later = [&](const Node& node) { return node.index() > producer.index(); };
      longer.insert(std::find_if(longer.begin(), longer.end(), later), producer);
      if (!BuildMap(longer).fits()) return false;
      chain = longer;
      return true;
    };
    for (bool grew = true; grew;) {
      grew = false;
      for (const Node& node : std::vector<Node>(chain)) {
        for (const Value& input : node.inputs()) grew = take(input) || grew;
      }
    }
    if (chain.size() > 1) rewriter.Fuse({op, chain, {}, {last->output()}});
  }
}

}  // namespace tenon::gpu
