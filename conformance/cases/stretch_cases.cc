// Cases that take a device's own kernels past the small, tame nodes of op_cases.cc: large sizes,
// attributes in combination, the values that models have, and real layers. They are many, so each
// runs just once with validation and once without.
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

// Adds the cases of one op, or of one pattern, in one dtype.
class Stretcher {
 public:
  Stretcher(const Settings& settings, std::string prefix, std::string op, DType dtype, Cases& cases)
      : seed_(settings.seed),
        prefix_(std::move(prefix)),
        op_(std::move(op)),
        dtype_(dtype),
        cases_(cases) {}

  void AddSmall(const std::string& name, const std::string& recipe, Constants constants) {
    Add(name, name, recipe, constants, [](Trial&) {});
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

// An op's first dtype gets everything. A kernel's other dtypes mostly share its loops, so they get
// what depends on the dtype, and one large size. The full tier gives f16 everything too.
void StretchOp(const Settings& settings, const OpInfo& op, DType dtype, Cases& cases) {
  const bool main = dtype == FirstDType(op.native) || (settings.full && dtype == TN_F16);
  Stretcher stretcher(settings, "op/" + op.name + "/" + std::string(DTypeName(dtype)) + "/",
                      op.name, dtype, cases);
  for (const auto& [label, recipe] : ModelValuesFor(op.name, dtype)) {
    stretcher.AddSmall("values/" + label, recipe, Constants::kMarked);
  }
  if (main) {
    for (size_t i = 0;
         const auto& [label, recipe] : CombinationsFor(op.name, dtype, settings.full)) {
      const bool weights = Mix(settings.seed + i++, label) % 2 == 0;
      stretcher.AddSmall("combined/" + label, recipe,
                         weights ? Constants::kAllButFirst : Constants::kMarked);
    }
  }
  std::vector<Sweep> sweeps = SweepsFor(op.name, dtype, settings.full);
  if (!main && !settings.full && !Contains(DTypes(TN_F16, TN_BF16, TN_I32, TN_I64), dtype)) {
    sweeps.resize(std::min<size_t>(sweeps.size(), 1));
  }
  for (const Sweep& sweep : sweeps) {
    for (const int64_t size : sweep.sizes) {
      if (main || size == kModerateSize) stretcher.AddLarge(sweep, size);
    }
  }
  if (!main) return;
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
