// Cases for integer chips. A plugin that claims a quantised op gets them as op/tenon.QuantizedOP.
// One that claims QuantizeLinear, DequantizeLinear and the float op may fuse such a group itself,
// and gets them as graph/qdq/OP. Both get chains of such nodes, as graph/qdq-chain.
#include <algorithm>
#include <set>

#include "conformance/cases/cases.h"
#include "conformance/cases/stress.h"
#include "conformance/generation/quantized_table.h"
#include "conformance/running/trial.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

using Claim = QuantizedOp::Claim;

// Each in the order in which models are likeliest to have them.
constexpr std::array<DType, 4> kActivations = {TN_U8, TN_I8, TN_I16, TN_U16};
constexpr std::array<DType, 8> kWeights = {TN_I8, TN_U8, TN_I4,  TN_U4,
                                           TN_I2, TN_U2, TN_I16, TN_U16};

std::vector<DType> Among(std::span<const DType> order, DTypeSet dtypes) {
  std::vector<DType> found;
  for (const DType dtype : order) {
    if (Contains(dtypes, dtype)) found.push_back(dtype);
  }
  return found;
}

bool IsIn(const std::string& op, std::string_view names) {
  return (" " + std::string(names) + " ").find(" " + op + " ") != std::string::npos;
}

std::string NameOf(Style style) { return std::string(kStyleNames[static_cast<size_t>(style)]); }
std::string NameOf(DType dtype) { return std::string(DTypeName(dtype)); }

// All that makes one case's trial.
struct Form {
  std::string recipe;
  Scheme scheme;
  int turn = 0;
  bool free_dims = false;
  bool roomy = false;  // It has enough elements to show a bias.
  Constants constants = Constants::kMarked;
};

Trial TrialOf(const Form& form, const Device& device, uint64_t seed) {
  Trial trial =
      MakeTrial(form.recipe, TN_F32, device, seed, form.turn, form.constants, form.free_dims);
  trial.scheme = form.scheme;
  trial.spec.limits.moderate = true;
  trial.unguarded = trial.long_sums = true;
  trial.brief = form.roomy;
  for (auto& [name, size] : trial.shapes[0]) {
    if (form.roomy && name == 'n') size += 64;
    if (form.roomy && (name == 'a' || name == 'b' || name == 'k' || name == 'm'))
      size = std::max<int64_t>(size, 4);
  }
  return trial;
}

// How many of an op's cases one dtype gets.
enum class Depth : uint8_t { kSample, kSome, kAll };

// The cases of one op in one dtype, for one claim.
class OpCases {
 public:
  // `claimed` is the name of the quantised op, or empty where the device gets the group.
  OpCases(const Settings& settings, std::string prefix, std::string op, std::string claimed,
          const Claim& claim, DType dtype, Cases& cases)
      : settings_(settings),
        prefix_(std::move(prefix)),
        op_(std::move(op)),
        claimed_(std::move(claimed)),
        claim_(claim),
        dtype_(dtype),
        recipes_(QuantizedRecipesFor(op_)),
        cases_(cases) {
    if (IsProduct(op_) || (op_ == "Gather" && dtype == TN_F32))
      weights_ = Among(kWeights, claim.weight_dtypes);
  }

  void Add(Depth depth) {
    if (recipes_.empty()) {
      if (claimed_.empty()) return;
      return Push("generator", [](Session&) -> Route {
        throw CaseEnded(Outcome::kUnverified, "the suite has no generator for this op");
      });
    }
    if (dtype_ == TN_F32) return AddFloats(depth);
    if (!claimed_.empty() && OnlyMovesData()) return AddMoves();
    AddStyles(depth);
    AddRecipes(depth);
    if (depth == Depth::kSample) return;
    AddWeights();
    if (claimed_.empty()) return;
    AddMixed();
    if (depth == Depth::kAll) AddStress();
  }

  // QuantizeLinear at the start, and DequantizeLinear at the end.
  void AddFloatEdges() {
    if (recipes_.empty()) return;
    for (const Style style : {Style::kPlain, Style::kSymmetric}) {
      Form form = Usual(style, style == Style::kPlain ? 0 : 1);
      form.scheme.float_edges = true;
      AddForm("float-edges." + std::to_string(form.turn), form);
      if (!settings_.full && !IsProduct(op_)) return;
    }
  }

 private:
  void Push(const std::string& name, std::function<Route(Session&)> run) {
    cases_.push_back({prefix_ + name, std::move(run), claimed_, dtype_});
  }

  uint64_t Seed(const std::string& name) const {
    return Mix(settings_.seed, prefix_ + name.substr(0, name.find('.')));
  }

  void AddForm(const std::string& name, const Form& form) {
    Push(name, [form, seed = Seed(name), claimed = claimed_](Session& session) {
      try {
        Placement placement = RunTrial(session, TrialOf(form, session.device(), seed));
        if (!claimed.empty() && placement.route != Route::kNone &&
            std::ranges::count(placement.quantized, claimed) == 0) {
          placement.route = Route::kDecomposed;
        }
        return Agreed(placement);
      } catch (const UnclaimedError& error) {
        // The graph's own ops are not claimed, but the node that they form is.
        if (claimed.empty()) throw;
        throw Error(error.code(), error.what());
      }
    });
  }

  Form FormOf(const std::string& recipe, Style style, int turn) const {
    Form form{recipe, {dtype_, dtype_, dtype_, weights_.empty() ? 0 : weights_[0]}, turn};
    form.scheme.style = style;
    if (claim_.per_channel && !weights_.empty() && turn % 3 != 1)
      form.scheme.scales = WeightScales::kPerChannel;
    // A quantised node's parameters are constants.
    if (IsIn(op_, "Pad Pow Resize")) form.constants = Constants::kAllButFirst;
    return form;
  }

  // The first recipe, if none has that label.
  const std::string& Labelled(const char* label) const {
    const auto found = std::ranges::find(recipes_, label, &LabelledRecipe::label);
    return (found != recipes_.end() ? *found : recipes_[0]).text;
  }

  Form Usual(Style style, int turn = 0) const {
    Form form = FormOf(Labelled("usual"), style, turn);
    form.roomy = true;
    return form;
  }

  // Blocks need a depth of several, and leave a bias in floats.
  Form Blocked(Style style, int turn) const {
    Form form = FormOf(Labelled("no-bias"), style, turn);
    form.scheme.scales = WeightScales::kPerBlock;
    return form;
  }

  bool OnlyMovesData() const {
    return IsIn(op_,
                "DepthToSpace Expand Gather GlobalMaxPool MaxPool Slice SpaceToDepth Split Tile "
                "Transpose");
  }

  // The host requantises apart from such an op, and runs the op on the integers themselves. So its
  // quantised form is left for the dtypes that the standard op lacks.
  void AddMoves() {
    if (!IsIn(op_, "GlobalMaxPool MaxPool") || (op_ == "MaxPool" && DTypeBits(dtype_) == 8)) {
      return Push("plain.0", [op = op_](Session&) -> Route {
        throw Error(TN_UNSUPPORTED, "the host gives such a node as the ordinary " + op +
                                        " on integers: claim that in this dtype");
      });
    }
    for (size_t row = 0; row < recipes_.size(); ++row) {
      for (int turn = 0; turn < WidestChoice(recipes_[row].text); ++turn) {
        AddForm(std::to_string(row) + "." + std::to_string(turn),
                FormOf(recipes_[row].text, Style::kSameScale, turn));
      }
    }
  }

  bool Suits(Style style) const {
    switch (style) {
      case Style::kSameScale: return !IsProduct(op_) && op_ != "Identity";
      case Style::kUnitRange: return IsIn(op_, "HardSigmoid Sigmoid Softmax Tanh");
      case Style::kWeightZeros: return !weights_.empty();
      case Style::kSpreadScales: return !weights_.empty() && claim_.per_channel;
      // These move the operands, or round them to 0, and so may leave the op's domain.
      case Style::kLowZero:
      case Style::kHighZero:
      case Style::kLargeFactor:
        return !IsIn(op_, "Acos Acosh Asin Atanh Div Log Mod Pow Reciprocal ReduceLogSum Sqrt Tan");
      default: return true;
    }
  }

  void AddStyles(Depth depth) {
    using enum Style;
    std::vector<Style> styles = {kPlain, kSaturating};
    if (depth >= Depth::kSome) {
      styles.insert(styles.end(), {kSymmetric, kSameScale, kUnitRange, kLowZero, kHighZero, kRelu,
                                   kClip, kWeightZeros, kSpreadScales});
    }
    if (depth == Depth::kAll || DTypeBits(dtype_) > 8) styles.push_back(kSmallFactor);
    if (depth == Depth::kAll) styles.insert(styles.end(), {kPowersOfTwo, kLargeFactor});
    const int turns = settings_.full ? 3 : depth == Depth::kAll && IsProduct(op_) ? 2 : 1;
    for (const Style style : styles) {
      for (int turn = 0; Suits(style) && turn < turns; ++turn) {
        AddForm(NameOf(style) + "." + std::to_string(turn), Usual(style, turn));
      }
    }
  }

  // Most cases of a recipe are plain. The others are for chips that accept only such nodes.
  Style StyleInTurn(size_t count) const {
    if (count % 4 == 1) return Style::kSymmetric;
    if (count % 4 != 3) return Style::kPlain;
    return !weights_.empty()          ? Style::kWeightZeros
           : Suits(Style::kSameScale) ? Style::kSameScale
                                      : Style::kPowersOfTwo;
  }

  void AddRecipes(Depth depth) {
    for (size_t row = 0, count = 0; row < recipes_.size(); ++row) {
      const auto& [label, text] = recipes_[row];
      const bool is_sum = label.starts_with("large-sums");
      if (label == "float-bias" || (label == "big" && !(settings_.full && depth == Depth::kAll)))
        continue;
      if (depth == Depth::kSample && !is_sum) continue;
      const bool all_choices = depth == Depth::kAll && (settings_.full || !IsTable());
      const int turns = all_choices ? WidestChoice(text) * (settings_.full ? 2 : 1) : 1;
      for (int turn = 0; turn < turns; ++turn) {
        Form form = FormOf(text, is_sum || turn == 0 ? Style::kPlain : StyleInTurn(++count), turn);
        // Scales for each channel fix the number of channels, as constant weights do.
        form.free_dims = label != "variable-weights" && !is_sum && label != "big" &&
                         (row == 0 || (row + turn) % 4 == 3);
        if (label.empty() && turn % 3 == 2) form.constants = Constants::kAllButFirst;
        const bool is_named = !label.empty() && label != "big";
        AddForm((is_named ? label : std::to_string(row)) + "." + std::to_string(turn), form);
      }
    }
  }

  // An element-wise op of one operand, in which shapes matter little.
  bool IsTable() const {
    return recipes_[0].text.find("(T[a,n]") != std::string::npos &&
           recipes_[0].text.find("], ") == std::string::npos &&
           !IsIn(op_, "Softmax LogSoftmax Hardmax Pad");
  }

  // Each dtype of weights with each kind of scales.
  void AddWeights() {
    for (const DType weights : weights_) {
      const auto add = [&](const std::string& name, Form form) {
        form.scheme.weights = weights;
        if (dtype_ == TN_F32 && form.scheme.style == Style::kPlain)
          form.scheme.style = Style::kWeightsOnly;
        AddForm("weights-" + NameOf(weights) + name, form);
      };
      add(".0", Usual(Style::kPlain, 1));
      add(".1", Usual(Style::kWeightZeros, 0));
      if (claim_.per_channel) add("-per-channel.0", Usual(Style::kPlain, 0));
      if (!claim_.per_block) continue;
      add("-per-block.0", Blocked(Style::kPlain, 0));
      add("-per-block.1", Blocked(Style::kWeightZeros, 1));
      add("-per-block.2", Blocked(Style::kSpreadScales, 2));
    }
  }

  // A node may read one of the claim's dtypes and write another.
  void AddMixed() {
    for (const DType other : Among(kActivations, claim_.dtypes & ~DTypes(dtype_))) {
      Form form = Usual(Style::kPlain);
      form.scheme.result = other;
      AddForm("to-" + NameOf(other) + ".0", form);
      if (!IsIn(op_, "Add Concat Div Max Min Mul Sub")) continue;
      form.scheme.other = other;
      form.scheme.result = dtype_;
      AddForm("with-" + NameOf(other) + ".0", form);
    }
  }

  // What a claim gets by having f32 among its dtypes.
  void AddFloats(Depth depth) {
    AddWeights();
    for (size_t row = 1; !weights_.empty() && depth == Depth::kAll && row < recipes_.size();
         ++row) {
      const auto& [label, text] = recipes_[row];
      if (label == "variable-weights") continue;  // The host then leaves the float op.
      Form form = FormOf(text, Style::kWeightsOnly, 0);
      form.free_dims = row % 3 == 1;
      AddForm(label + ".0", form);
    }
    for (const DType dtype : Among(kActivations, claim_.dtypes)) {
      Form form = Usual(Style::kPlain);
      form.scheme.input = form.scheme.other = form.scheme.result = dtype;
      if (IsProduct(op_)) {
        Form unrounded = form;
        unrounded.scheme.result = TN_F32;
        unrounded.scheme.style = Style::kFloatResult;
        AddForm("result-from-" + NameOf(dtype) + ".0", unrounded);
        if (recipes_.back().label != "float-bias") continue;
        form.recipe = recipes_.back().text;
        AddForm("bias-with-" + NameOf(dtype) + ".0", form);
      } else if (!OnlyMovesData()) {
        form.scheme.style = Style::kFloatConstant;
        form.constants = Constants::kAllButFirst;
        if (!IsTable()) AddForm("constant-with-" + NameOf(dtype) + ".0", form);
      }
    }
  }

  void AddStress() {
    Form form = FormOf(Labelled("usual"), Style::kPlain, 0);
    const uint64_t seed = Seed("stress");
    if (settings_.full || !IsTable() || op_ == "Sigmoid") {
      Push("threads.0", [=](Session& session) {
        return CheckThreads(session, TrialOf(form, session.device(), seed)), Route::kNone;
      });
      Push("leaks.0", [=](Session& session) {
        return CheckLeaks(session, TrialOf(form, session.device(), seed)), Route::kNone;
      });
    }
    // Two nodes with other scales find a table or a multiplier that is kept outside its node.
    form.recipe += "; " + form.recipe;
    AddForm("together.0", form);
  }

  const Settings& settings_;
  std::string prefix_;
  std::string op_;
  std::string claimed_;
  Claim claim_;
  DType dtype_;
  std::vector<LabelledRecipe> recipes_;
  std::vector<DType> weights_;
  Cases& cases_;
};

// Whether the device may fuse the group of this float op itself.
bool TakesGroup(const Device& device, const std::string& op, DType dtype) {
  return device.Claims("QuantizeLinear") && device.Claims("DequantizeLinear", dtype) &&
         (op == "Identity" || device.Claims(op));
}

// The device's first claim of the op's quantised form in this dtype, or null.
const Claim* ClaimOf(const Device& device, const std::string& op, DType dtype) {
  const auto found = std::ranges::find(device.quantized_ops, op, &QuantizedOp::op);
  if (found == device.quantized_ops.end()) return nullptr;
  for (const Claim& claim : found->claims) {
    if (Contains(claim.dtypes, dtype)) return &claim;
  }
  return nullptr;
}

// What tools make, since a plugin that fuses groups does not say which it takes.
constexpr Claim kUsualGroups = {DTypes(TN_U8, TN_I8), DTypes(TN_U8, TN_I8), true};

void AddClaimed(const Settings& settings, const QuantizedOp& op, Cases& cases) {
  std::set<DType> seen;
  for (size_t index = 0; index < op.claims.size(); ++index) {
    const Claim& claim = op.claims[index];
    std::vector<DType> dtypes = Among(kActivations, claim.dtypes);
    if (Contains(claim.dtypes, TN_F32)) dtypes.push_back(TN_F32);
    for (const DType dtype : dtypes) {
      std::string prefix = "op/" + op.name + "/" + NameOf(dtype) + "/";
      if (!seen.insert(dtype).second) prefix += "claim" + std::to_string(index) + "/";
      const bool matters = IsProduct(op.op) || op.op == "Add" || DTypeBits(dtype) > 8;
      const Depth depth = settings.full || dtype == dtypes[0] ? Depth::kAll
                          : matters                           ? Depth::kSome
                                                              : Depth::kSample;
      OpCases(settings, prefix, op.op, op.name, claim, dtype, cases).Add(depth);
    }
  }
}

void AddGroups(const Settings& settings, const Device& device, const std::string& op,
               Cases& cases) {
  const bool is_common =
      IsProduct(op) || IsIn(op,
                            "Add AveragePool Concat GlobalAveragePool HardSwish "
                            "Identity LeakyRelu MaxPool Mul Pad ReduceMean Resize "
                            "Sigmoid Softmax Sub Tanh");
  if (!is_common && (!settings.full || op == "Gather")) return;
  bool is_first = true;
  for (const DType dtype : Among(kActivations, kUsualGroups.dtypes)) {
    const Claim* claim = ClaimOf(device, op, dtype);
    const bool has_edges =
        device.Claims("QuantizeLinear") && device.Claims("DequantizeLinear", dtype);
    if (claim != nullptr ? !has_edges : !TakesGroup(device, op, dtype)) continue;
    OpCases group(settings, "graph/qdq/" + op + "/" + NameOf(dtype) + "/", op, "",
                  claim != nullptr ? *claim : kUsualGroups, dtype, cases);
    const bool matters = settings.full ? is_common : is_first && (IsProduct(op) || op == "Add");
    if (claim == nullptr) group.Add(matters ? Depth::kSome : Depth::kSample);
    if (is_first || settings.full || IsProduct(op)) group.AddFloatEdges();
    is_first = false;
  }
}

// Returns false if the device lacks one of the chain's ops in this dtype.
bool AddChain(const Settings& settings, const Device& device, const Chain& chain, DType dtype,
              bool is_first, Cases& cases) {
  Form form{std::string(chain.recipe), {dtype, dtype, dtype}};
  for (const std::string& op : support::Split(chain.ops, ' ')) {
    const Claim* claim = ClaimOf(device, op, dtype);
    const bool takes_group = DTypeBits(dtype) == 8 && TakesGroup(device, op, dtype);
    if (claim == nullptr && (takes_group || (op == "MaxPool" && device.Claims(op, dtype))))
      claim = &kUsualGroups;
    if (claim == nullptr) return false;
    const std::vector<DType> weights = Among(kWeights, claim->weight_dtypes);
    if (!IsProduct(op) || weights.empty()) continue;
    form.scheme.weights = weights[0];
    if (claim->per_channel) form.scheme.scales = WeightScales::kPerChannel;
  }
  const std::string name = "graph/qdq-chain/" + std::string(chain.name) + "/" + NameOf(dtype) + "/";
  const int widest = std::max(WidestChoice(form.recipe), 2);
  const int turns = settings.full ? 3 * widest : is_first ? widest : 1;
  for (; form.turn < turns; ++form.turn) {
    form.scheme.style = form.turn % 3 == 1 ? Style::kSymmetric : Style::kPlain;
    form.scheme.float_edges = form.turn % 4 == 1 && TakesGroup(device, "Identity", dtype);
    form.free_dims = form.turn % 4 == 2;
    cases.push_back({name + std::to_string(form.turn),
                     [form, seed = Mix(settings.seed, name)](Session& session) {
                       return Agreed(RunTrial(session, TrialOf(form, session.device(), seed)));
                     }});
  }
  return true;
}

}  // namespace

Scheme PlainestScheme(const Device& device, const std::string& op) {
  for (const DType dtype : kActivations) {
    const Claim* claim = ClaimOf(device, op, dtype);
    if (claim == nullptr) continue;
    const std::vector<DType> weights = Among(kWeights, IsProduct(op) ? claim->weight_dtypes : 0);
    return {dtype,
            dtype,
            dtype,
            weights.empty() ? 0 : weights[0],
            WeightScales::kOne,
            Style::kSymmetric};
  }
  return {};
}

void AddQuantizedCases(const Settings& settings, const Device& device, Cases& cases) {
  for (const QuantizedOp& op : device.quantized_ops) AddClaimed(settings, op, cases);
  for (const QuantizedOp& op : device.quantized_ops) AddGroups(settings, device, op.op, cases);
  for (const Chain& chain : QuantizedChains()) {
    bool is_first = true;
    for (const DType dtype : kActivations) {
      if (AddChain(settings, device, chain, dtype, is_first, cases)) is_first = false;
    }
  }
}

}  // namespace tenon::conformance
