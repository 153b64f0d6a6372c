// Cases for each op and dtype that a device claims, or has by decomposition.
#include <bit>

#include "conformance/cases/bad_data.h"
#include "conformance/cases/cases.h"
#include "conformance/cases/stress.h"
#include "conformance/generation/op_table.h"
#include "conformance/running/trial.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

struct Mode {
  Constants constants;
  bool free_dims;
};

// Their number is prime, so that they meet every alternative of a choice in the end.
constexpr std::array<Mode, 7> kModes = {{
    {Constants::kNone, true},
    {Constants::kAllButFirst, false},
    {Constants::kRandom, false},
    {Constants::kAllButFirst, true},
    {Constants::kNone, false},
    {Constants::kMarked, true},
    {Constants::kRandom, false},
}};

// How thoroughly one op is tried in one dtype.
enum class Depth : uint8_t {
  kMain,     // The first dtype of the device's own kernel.
  kOther,    // Its other dtypes, and the first of a borrowed or decomposed op.
  kMinimal,  // The other dtypes of those.
};

class OpCases {
 public:
  OpCases(const Settings& settings, const OpInfo& op, DType dtype, Cases& cases)
      : full_(settings.full),
        op_(op.name),
        dtype_(dtype),
        native_(Contains(op.native, dtype)),
        decomposed_(Contains(op.decomposed, dtype)),
        seed_(Mix(Mix(settings.seed, op.name), DTypeName(dtype))),
        recipes_(RecipesFor(op.name, dtype)),
        cases_(cases) {
    if (native_) {
      depth_ = dtype == FirstDType(op.native) ? Depth::kMain : Depth::kOther;
    } else {
      depth_ = dtype == FirstDType(op.borrowed | op.decomposed) ? Depth::kOther : Depth::kMinimal;
    }
  }

  void Add() {
    if (recipes_.empty()) {
      if (decomposed_) return;
      return Push("generator", [](Session&) -> Route {
        throw CaseEnded(Outcome::kUnverified, "the suite has no generator for this op and dtype");
      });
    }
    for (size_t row = 0; row < recipes_.size(); ++row) {
      for (int turn = 0; turn < Turns(row); ++turn) AddTurn(row, turn);
    }
    if (depth_ != Depth::kMinimal) {
      for (const NamedRecipe& recipe : NamedRecipesFor(op_)) AddNamed(recipe);
    }
    if (Contains(kInts, dtype_) && !decomposed_)
      AddBadData("zero-divisor", ZeroDivisorRecipe(op_), CheckZeroDivisor);
    if (depth_ != Depth::kMain) return;
    AddPair();
    AddAnyRank();
    for (size_t row = 0; row < std::min<size_t>(recipes_.size(), full_ ? 3 : 1); ++row) {
      if (!recipes_[row].big) AddStress(row);
    }
    AddBadData("bad-index", BadIndexRecipe(op_), CheckBadIndex);
  }

 private:
  using MakeFunction = std::function<Trial(const Session&)>;

  void Push(const std::string& name, std::function<Route(Session&)> run) {
    cases_.push_back({"op/" + op_ + "/" + std::string(DTypeName(dtype_)) + "/" + name,
                      std::move(run), op_, dtype_});
  }

  int Turns(size_t row) const {
    if (recipes_[row].big) return depth_ == Depth::kMain ? (full_ ? 2 : 1) : 0;
    const int widest = WidestChoice(recipes_[row].text);
    if (depth_ == Depth::kMain) return std::max(widest, 3) * (full_ ? 3 : 1);
    if (depth_ == Depth::kMinimal) return row == 0 || (full_ && !decomposed_) ? 1 : 0;
    if (decomposed_) return row == 0 || full_ ? 1 : 0;
    // These hold the values that only some dtypes get wrong.
    const bool extremes = recipes_[row].text.find("~{") != std::string::npos ||
                          recipes_[row].text.find("]~near") != std::string::npos || op_ == "Cast";
    return full_ || extremes ? widest : 1;
  }

  MakeFunction Maker(const std::string& recipe, size_t row, int turn, Mode mode) const {
    return [=, op = op_, dtype = dtype_, decomposed = decomposed_,
            seed = Mix(seed_, std::to_string(row))](const Session& session) {
      Trial trial =
          MakeTrial(recipe, dtype, session.device(), seed, turn, mode.constants, mode.free_dims);
      trial.op = op;
      trial.decomposed = trial.spec.limits.moderate = decomposed;
      return trial;
    };
  }

  void AddTrial(const std::string& name, const MakeFunction& make) {
    Push(name, [make, unguarded = native_](Session& session) {
      Trial trial = make(session);
      trial.unguarded = unguarded;
      return Agreed(RunTrial(session, trial));
    });
  }

  void AddTurn(size_t row, int turn) {
    // The first case of an op is its most usual form, which a choosy device is likeliest to take.
    const bool usual = recipes_[row].big || (row == 0 && turn == 0);
    const size_t start = depth_ == Depth::kMain ? 3 * (row % 2) : Mix(seed_, "mode") % 7 + row;
    const Mode mode = usual ? Mode{Constants::kMarked, false} : kModes[(start + turn) % 7];
    AddTrial(std::to_string(row) + "." + std::to_string(turn),
             Maker(recipes_[row].text, row, turn, mode));
  }

  void AddNamed(const NamedRecipe& recipe) {
    const std::string text(recipe.text);
    for (int turn = 0; turn < WidestChoice(text); ++turn) {
      AddTrial(std::string(recipe.name) + "." + std::to_string(turn),
               Maker(text, 0, turn, {Constants::kMarked, false}));
    }
  }

  // Several nodes of the op in one program find state that a kernel keeps outside its node.
  void AddPair() {
    std::vector<std::string> nodes;
    for (const int turn : {0, 1}) nodes.push_back(Choose(recipes_[0].text, dtype_, seed_, turn));
    if (recipes_.size() > 1) nodes.push_back(Choose(recipes_[1].text, dtype_, seed_, 0));
    AddTrial("together", Maker(support::Join(nodes, "; "), 0, 0, {Constants::kMarked, false}));
  }

  // `accepts`, `rewrite` and `create` then see no rank, and must decline or wait for `prepare`.
  void AddAnyRank() {
    AddTrial("any-rank", [make = Maker(recipes_[0].text, 0, 0, {Constants::kMarked, false})](
                             const Session& session) {
      Trial trial = make(session);
      trial.spec.free_ranks = true;
      return trial;
    });
  }

  void AddStress(size_t row) {
    const MakeFunction make = Maker(recipes_[row].text, row, 0, {Constants::kMarked, false});
    Push("threads." + std::to_string(row),
         [make](Session& session) { return CheckThreads(session, make(session)), Route::kNone; });
    Push("leaks." + std::to_string(row),
         [make](Session& session) { return CheckLeaks(session, make(session)), Route::kNone; });
  }

  void AddBadData(const std::string& name, const std::string& recipe,
                  void (*check)(Session&, const Trial&)) {
    for (int turn = 0; !recipe.empty() && turn < WidestChoice(recipe); ++turn) {
      Push(name + "." + std::to_string(turn),
           [check, make = Maker(recipe, 0, turn, {Constants::kNone, false})](Session& session) {
             return check(session, make(session)), Route::kNone;
           });
    }
  }

  bool full_;
  std::string op_;
  DType dtype_;
  bool native_;
  bool decomposed_;
  uint64_t seed_;
  std::vector<OpRecipe> recipes_;
  Cases& cases_;
  Depth depth_;
};

}  // namespace

DType FirstDType(DTypeSet dtypes) {
  for (const DType dtype : {TN_F32, TN_I32, TN_I64, TN_F16}) {
    if (Contains(dtypes, dtype)) return dtype;
  }
  return dtypes != 0 ? std::countr_zero(dtypes) : 0;
}

void AddOpCases(const Settings& settings, const Device& device, Cases& cases) {
  for (const OpInfo& op : device.ops) {
    if (!op.plugin.empty() || op.stateful) continue;
    for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
      if (Contains(op.native | op.borrowed | op.decomposed, dtype)) {
        OpCases(settings, op, dtype, cases).Add();
      }
    }
  }
}

}  // namespace tenon::conformance
