// Cases that take a device's own kernels past the small, tame nodes of op_cases.cc: large sizes,
// attributes in combination, the values that models have, and real layers. They are many, so most
// run on just one draw of data.
#include <algorithm>
#include <functional>

#include "conformance/cases/cases.h"
#include "conformance/generation/combinations.h"
#include "conformance/generation/large.h"
#include "conformance/generation/realistic.h"
#include "conformance/running/trial.h"

namespace tenon::conformance {
namespace {

// What devices fuse, with the ops that a device must claim to be tried on it.
struct Pattern {
  const char* name;
  std::array<const char*, 2> ops;
  const char* recipe;
};

constexpr auto kPatterns = std::to_array<Pattern>({
    {"dense",
     {"MatMul", "Relu"},
     "Relu(Add(MatMul(T[@rows,@depth], T[@depth,@columns]!), T[@columns]!))"},
    {"transposed",
     {"Transpose", "MatMul"},
     "MatMul(Transpose<perm=[0,2,1]>(T[@batch,@depth,2]), T[@batch,@depth,2])"},
    {"element-wise", {"Mul", "Relu"}, "Relu(Mul(T[@rows,@columns], T[@columns]!))"},
    {"residual",
     {"Conv", "Add"},
     "x = T[@batch,1,@height,1]; Relu(Add(Conv<pads=[1,0,1,0]>(x, T[1,1,3,1]!, T[1]!), x))"},
    {"attention",
     {"MatMul", "Softmax"},
     "s = MatMul(T[1,@heads,@queries,2], Transpose<perm=[0,1,3,2]>(T[1,@heads,@keys,2]));"
     "MatMul(Softmax(Mul(s, T[](0.25)!)), T[1,@heads,@keys,2]~0:2)"},
    {"padded-attention",
     {"MatMul", "Softmax"},
     "s = MatMul(T[2,1,a,2], Transpose<perm=[0,1,3,2]>(T[2,1,@keys,2]));"
     "MatMul(Softmax(Add(Mul(s, T[](0.25)!), T[2,1,1,@keys]~leftpad)), T[2,1,@keys,2])"},
});

// Runs it as its height and then its width grow by 1, twice. With a stride, that can leave the
// output's shape as it was, and a plan that is kept for that reason is wrong.
void AddNeighbours(Trial& trial) {
  const Sizes first = trial.shapes[0];
  if (!first.contains('h') && !first.contains('w')) return;
  const std::string pinned = Instantiate(trial.spec, first, 0).pinned;
  if (pinned.find_first_of("hw") != std::string::npos) return;
  trial.spec.free_dims = true;
  for (const char name : {'h', 'h', 'w', 'w'}) {
    if (first.contains(name)) ++trial.shapes.emplace_back(Sizes(trial.shapes.back()))[name];
  }
}

// Adds the cases of one op, or of one pattern, in one dtype.
class Stretcher {
 public:
  Stretcher(const Settings& settings, std::string prefix, std::string op, DType dtype, Cases& cases)
      : seed_(settings.seed),
        prefix_(std::move(prefix)),
        op_(std::move(op)),
        dtype_(dtype),
        cases_(cases) {}

  void AddValues(const LabelledRecipe& values) {
    Add("values/" + values.label, values.label, values.text, Constants::kMarked,
        [](Trial& trial) { trial.brief = false; });
  }

  void AddCombination(const LabelledRecipe& combination) {
    const bool weights = Mix(seed_, combination.label) % 2 == 0;
    Add("combined/" + combination.label, combination.label, combination.text,
        weights ? Constants::kAllButFirst : Constants::kMarked, AddNeighbours);
  }

  void AddLayer(const LabelledRecipe& layer) {
    Add("layer/" + layer.label, layer.label, layer.text, Constants::kMarked,
        [](Trial& trial) { trial.long_sums = true; });
  }

  // All sizes of a sweep share their seed, so that only the size can make a device decline one.
  void AddLarge(const Sweep& sweep, int64_t size) {
    Add("large/" + sweep.what + "/" + std::to_string(size), sweep.what, sweep.recipe,
        Constants::kMarked, [size](Trial& trial) {
          Stretch(trial.shapes[0], size);
          trial.long_sums = true;
          trial.brief = size != kModerateSize;
        });
  }

  // One executor meets a small size, then a large one, and then the small one again.
  void AddGrowing(const Sweep& sweep) {
    Add("growing/" + sweep.what, sweep.what, sweep.recipe, Constants::kNone, [](Trial& trial) {
      trial.shapes.resize(2, trial.shapes[0]);
      Stretch(trial.shapes[0], 3);
      Stretch(trial.shapes[1], kModerateSize);
      trial.spec.free_dims = trial.long_sums = true;
      trial.brief = false;
    });
  }

 private:
  void Add(const std::string& name, const std::string& seed_name, const std::string& recipe,
           Constants constants, const std::function<void(Trial&)>& adjust) {
    const auto run = [=, op = op_, dtype = dtype_,
                      seed = Mix(seed_, prefix_ + seed_name)](Session& session) {
      Trial trial = MakeTrial(recipe, dtype, session.device(), seed, 0, constants, false);
      trial.op = op;
      trial.brief = trial.unguarded = true;
      adjust(trial);
      try {
        return Agreed(RunTrial(session, trial));
      } catch (const Error& error) {
        // A device's memory is one of its limits.
        if (error.code() != TN_OUT_OF_MEMORY || !trial.long_sums) throw;
        throw Error(TN_UNSUPPORTED, error.what());
      }
    };
    cases_.push_back({prefix_ + name, run, op_, dtype_});
  }

  uint64_t seed_;
  std::string prefix_;
  std::string op_;
  DType dtype_;
  Cases& cases_;
};

// Whether its size can change from run to run: it is in no attribute, and counts no operands.
bool CanGrow(const Sweep& sweep) {
  return sweep.recipe.find_first_of("$#") == std::string::npos &&
         std::ranges::count(sweep.sizes, kModerateSize) > 0;
}

// An op's first dtype gets everything. A kernel's other dtypes mostly share its loops, so they get
// the values and a sample of the rest, which is larger for the dtypes that models use most.
void StretchOp(const Settings& settings, const OpInfo& op, DType dtype, Cases& cases) {
  constexpr size_t kSampleStep = 7;
  constexpr size_t kMostGrowing = 2;
  const bool main = dtype == FirstDType(op.native) || (settings.full && dtype == TN_F16);
  const bool common = settings.full || Contains(DTypes(TN_F16, TN_BF16, TN_I32, TN_I64), dtype);
  Stretcher stretcher(settings, "op/" + op.name + "/" + std::string(DTypeName(dtype)) + "/",
                      op.name, dtype, cases);
  for (const LabelledRecipe& values : ModelValuesFor(op.name, dtype)) stretcher.AddValues(values);
  if (main || common) {
    const std::vector<LabelledRecipe> all = CombinationsFor(op.name, dtype, settings.full);
    for (size_t i = 0; i < all.size(); i += main ? 1 : kSampleStep)
      stretcher.AddCombination(all[i]);
  }
  std::vector<Sweep> sweeps = SweepsFor(op.name, dtype, settings.full);
  if (!main && !common) sweeps.resize(std::min<size_t>(sweeps.size(), 1));
  for (const Sweep& sweep : sweeps) {
    for (const int64_t size : sweep.sizes) {
      // f16 cannot hold the larger of these, should a kernel count in it.
      if (main || size == kModerateSize || (dtype == TN_F16 && size == kPast16Bits)) {
        stretcher.AddLarge(sweep, size);
      }
    }
  }
  if (!main) return;
  std::erase_if(sweeps, std::not_fn(CanGrow));
  if (!settings.full) sweeps.resize(std::min(sweeps.size(), kMostGrowing));
  for (const Sweep& sweep : sweeps) stretcher.AddGrowing(sweep);
  for (const LabelledRecipe& layer : LayersFor(op.name, dtype, settings.full)) {
    stretcher.AddLayer(layer);
  }
}

}  // namespace

void AddStretchCases(const Settings& settings, const Device& device, Cases& cases) {
  for (const OpInfo& op : device.ops) {
    if (!op.plugin.empty() || op.stateful) continue;
    for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
      if (Contains(op.native, dtype)) StretchOp(settings, op, dtype, cases);
    }
  }
  for (const Pattern& pattern : kPatterns) {
    if (!device.Claims(pattern.ops[0]) || !device.Claims(pattern.ops[1])) continue;
    Stretcher stretcher(settings, std::string("graph/") + pattern.name + "/", "", TN_F32, cases);
    for (const Sweep& sweep : SweepsOf({"", pattern.recipe}, settings.full)) {
      for (const int64_t size : sweep.sizes) stretcher.AddLarge(sweep, size);
    }
  }
}

}  // namespace tenon::conformance
