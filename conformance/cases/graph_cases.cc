// Graphs of several nodes, for rewrites, layouts and compilers.
#include "conformance/cases/cases.h"
#include "conformance/cases/stress.h"
#include "conformance/generation/combinations.h"
#include "conformance/running/trial.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

struct Pattern {
  std::string_view name;
  std::string_view recipe;
};

// What real models are made of, with the near misses that a fusion must not take for them.
constexpr auto kPatterns = std::to_array<Pattern>({
    {"dense", "{Relu|Tanh|Sigmoid}(Add(MatMul(T[{m|a,h},k], T[k,n]~-0.3:0.3!), T[n]!))"},
    {"element-wise", "x = T[a,n]; Relu(Add(Mul(x, T[{a,n|n|}]), T[{a,n|n|a,1}]!))"},
    {"residual",
     "x = T[p,n,h,w]; t = Relu(Conv<pads=[1,1,1,1]>(x, T[m,n,3,3]~-0.1:0.1!, T[m]!));"
     "u = Conv(t, T[n,m,1,1]~-0.3:0.3!{|, T[n]!}); Relu(Add({u, x|x, u}))"},
    {"attention",
     "s = MatMul(T[p,a,h,k]~-1:1, Transpose<perm=[0,1,3,2]>(T[p,a,n,k]~-1:1));"
     "t = {Mul(s, T[](0.25)!)|Div(s, T[](4)!)|Add(Mul(s, T[](0.25)!), T[{p,1,1,n|h,n}]~mask)};"
     "MatMul(Softmax(t), T[p,a,n,b])"},
    {"attention-other-axis",
     "s = Mul(MatMul(T[a,h,b], T[a,b,h]), T[{|h|a,1,1}]~0.1:0.5!);"
     "MatMul(Softmax<axis={1|-2|0}>(s), T[a,h,c])"},
    {"attention-block",
     "x = T[p,h,a*8]; heads = i64(0,0,a,8)!;"
     "query = Reshape(Add(MatMul(x, T[a*8,a*8]~-0.2:0.2!), T[a*8]~-1:1!), heads);"
     "key = Reshape(MatMul(x, T[a*8,a*8]~-0.2:0.2!), heads);"
     "value = Reshape(MatMul(x, T[a*8,a*8]~-0.2:0.2!), heads);"
     "s = MatMul(Transpose<perm=[0,2,1,3]>(query), Transpose<perm=[0,2,3,1]>(key));"
     "t = MatMul(Softmax(Div(s, T[](4)!)), Transpose<perm=[0,2,1,3]>(value));"
     "u = Reshape(Transpose<perm=[0,2,1,3]>(t), i64(0,0,a*8)!);"
     "LayerNormalization(Add(MatMul(u, T[a*8,a*8]~-0.2:0.2!), x), T[a*8]!, T[a*8]!)"},
    {"layer-norm",
     "x = T[h,h]; axes = i64({-1|1|0})!; t = Sub(x, ReduceMean(x, axes));"
     "v = ReduceMean({Pow(t, T[](2)!)|Mul(t, t)|Pow(t, T[](4)!)}, axes);"
     "Add(Mul(Div(t, Sqrt(Add(v, T[]({0.00001|0.5})!))), T[{h|h,1}]!), T[h]!)"},
    {"gelu",
     "x = T[a,n]; t = Add(Erf(Div(x, T[]({1.4142135|1.4142135|1.5})!)), T[]({1|1|2})!);"
     "{Mul(Mul(x, t), T[](0.5)!)|Mul(Mul(x, T[](0.5)!), t)|Mul(Mul(T[a,n], t), T[](0.5)!)}"},
    {"gated", "x = T[a,n]; Mul({x|T[a,n]}, {Sigmoid|HardSigmoid}(x))"},
    {"gated-halves",
     "t, u = Split<axis=1, num_outputs=2>(T[a,2*n]); Mul({t|u}, {Sigmoid|Gelu|Tanh}(u))"},
    {"softmax",
     "x = T[h,h]; t = Exp(Sub(x, ReduceMax(x, i64(1)!))); Div(t, ReduceSum(t, i64({1|0})!))"},
    {"batch-norm",
     "t = Conv{(T[p,a,h,w], T[a*b,a|<group=$a>(T[p,a,h,w], T[a*b,1},3,3]~-0.3:0.3!{|, T[a*b]!});"
     "Relu(BatchNormalization<epsilon={0.00001|0.5}>(t, T[a*b]!, T[a*b]!, T[a*b]!, "
     "T[a*b]~0.5:2!))"},
    {"pad-window",
     "t = Pad{||<mode=\"edge\">}(T[p,a,h,w]~-2:1, i64(0,0,1,1,0,0,1,q)!{|, T[](1)!});"
     "{Conv(t, T[b,a,3,3]!)|MaxPool<kernel_shape=[2,2]>(t)|AveragePool<kernel_shape=[2,2]>(t)}"},
    {"inverted-bottleneck",
     "x = T[p,a,h,w]; t = Clip(Conv(x, T[n,a,1,1]~-1:1!, T[n]!), T[](0)!, T[]({6|1})!);"
     "u = Conv<group=$n, pads=[1,1,1,1]>(t, T[n,1,3,3]~-0.3:0.3!, T[n]!);"
     "Add(Conv(Relu(u), T[a,n,1,1]~-0.2:0.2!), x)"},
    {"squeeze-excite",
     "x = Conv(T[p,a,h,w], T[n,a,1,1]~-1:1!); t = {GlobalAveragePool|GlobalMaxPool}(x);"
     "Mul(x, Sigmoid(Conv(t, T[n,n,1,1]~-0.2:0.2!)))"},
    {"branches",
     "x = Relu(Conv(T[p,a,h,w], T[k,a,1,1]~-1:1!));"
     "t = Concat<axis=1>(Conv(x, T[m,k,1,1]~-0.2:0.2!), Conv<pads=[1,1,1,1]>(x, "
     "T[n,k,3,3]~-0.1:0.1!));"
     "{MaxPool|AveragePool}<kernel_shape=[3,3], strides=[2,2], ceil_mode={0|1}>(t)"},
    {"channel-shuffle",
     "x = Conv<group=$a>(T[1,a*c,h,w], T[a*b,c,1,1]~-1:1!);"
     "t = Transpose<perm=[0,2,1,3,4]>(Reshape(x, i64(1,a,b,h,w)!));"
     "Conv<group=$(a*b)>(Reshape(t, i64(1,a*b,h,w)!), T[a*b,1,3,3]~-0.3:0.3!)"},
    {"classifier",
     "t = GlobalAveragePool(Relu(Conv<strides=[2,2]>(T[p,3,h,w], T[k,3,3,3]~-0.3:0.3!)));"
     "Softmax(Gemm<transB=1>(Flatten(t), T[n,k]~-0.3:0.3!, T[n]!))"},
    {"transposes",
     "t = Transpose<perm=[{1,2,0|2,0,1|0,2,1}]>(T[h,h,h]~-1:1);"
     "{Transpose<perm=[1,2,0]>(t)|MatMul(t, T[h,n]!)|MatMul(T[n,h], t)|Add(t, T[h]!)}"},
    {"shared-weight",
     "x = T[n,n]~-1:1; weight = T[n,n]~-1:1!; Gemm(x, weight); Gemm<transB=1>(x, weight);"
     "Gemm<alpha=0.5>(x, weight)"},
    {"shared-weight-sides",
     "x = T[n,n]~-1:1; weight = T[n,n]~-1:1!; MatMul(x, weight); MatMul(weight, x); Add(x, "
     "weight)"},
    {"shared-filter",
     "x = T[1,a,h,w]; weight = T[n,a,3,3]~-0.3:0.3!; Conv(x, weight, T[n]!); Conv(x, weight, "
     "T[n]!);"
     "Conv<strides=[2,2]>(x, weight); Mul(Conv(x, weight), T[n,1,1]!)"},
    {"views",
     "x = Add(T[a+1,n], T[n]); t = Slice(x, i64(1)!, i64(99)!); Add(t, t);"
     "Concat<axis=0>(x, Mul(t, t), t); Reshape(x, i64(-1)!)"},
    {"shape-arithmetic",
     "x = Add(T[a,b,n], T[n]!); s = Concat<axis=0>(Shape<end=1>(x), i64(-1)!);"
     "Mul(Reshape(x, s), T[]!)"},
    {"casts", "Mul(Cast<to=$T>(Cast<to=$({i32|bool|f16})>(T[a,n]~-9:9)), T[n]!)"},
    {"embedding",
     "t = Add(Gather(T[l,h]!, i64[p,n]~0:l-1), T[n,h]); LayerNormalization(t, T[h]!, T[h]!)"},
    {"masked", "x = T[a,n]; Softmax(Where(Less(x, T[n]), x, T[](-9)!))"},
    {"quantized",
     "t = QuantizeLinear(T[m,k]~halves, T[](0.25)!, u8[](128)!);"
     "MatMul(DequantizeLinear(t, T[](0.25)!, u8[](128)!), DequantizeLinear(i8[k,n]!, "
     "T[](0.125)!))"},
    {"data-dependent", "t = Compress<axis=0>(Add(T[h,n], T[n]), bool[h]); Mul(t, T[n]!)"},
    {"if",
     "x = Add(T[a,n], T[n]!); Mul(If(bool[]) () => (u) { u = Mul(x, x) } "
     "() => (v) { v = Add(x, x) }, x)"},
    {"loop",
     "x = T[a,n]; r = T[n]~0.2:0.5!; Loop(i64[](h), bool[](1)!, x) (i, go, t) => (go, u) "
     "{ u = Add(Mul(t, r), x) }"},
});

// Each first node is paired with each second, since a fusion can start with any pair.
struct Producer {
  std::string_view recipe;
  std::string_view shape;
  std::string_view channels;  // The shape of a value for each channel.
};

constexpr auto kProducers = std::to_array<Producer>({
    {"MatMul(T[m,h], T[h,n]~-0.5:0.5!)", "m,n", "n"},
    {"Gemm<alpha={1.0|0.5}, beta={1.0|2.0}>(T[m,h], T[h,n]~-0.5:0.5!{|, T[n]!})", "m,n", "n"},
    {"Conv<pads=[1,1,1,1]>(T[p,a,h,w], T[n,a,3,3]~-0.2:0.2!{|, T[n]!})", "p,n,h,w", "n,1,1"},
    {"ConvTranspose(T[p,a,h,w], T[a,n,1,1]~-0.5:0.5!{|, T[n]!})", "p,n,h,w", "n,1,1"},
    {"Add(T[m,n], T[{m,n|n}]!)", "m,n", "n"},
    {"Sub(T[m,n], T[{m,n|}]!)", "m,n", "n"},
    {"Mul(T[m,n], T[{m,n|n|}]!)", "m,n", "n"},
    {"Relu(T[m,n])", "m,n", "n"},
    {"Neg(T[m,n])", "m,n", "n"},
    {"Transpose(T[n,m])", "m,n", "n"},
    {"MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(T[p,n,h,w])", "p,n,h,w", "n,1,1"},
    {"BatchNormalization(T[p,n,h,w], T[n]!, T[n]~-1:1!, T[n]~-1:1!, T[n]~1:2!)", "p,n,h,w",
     "n,1,1"},
});

// SAME and CHANNELS are the producer's shapes.
constexpr auto kConsumers = std::to_array<std::string_view>({
    "Relu(t)",
    "Neg(t)",
    "Tanh(t)",
    "Sigmoid(t)",
    "LeakyRelu<alpha={0.25|2.0}>(t)",
    "Gelu<approximate=\"{none|tanh}\">(t)",
    "Clip(t, {T[](-0.5)!, T[](1)!|_, T[]|T[](0)!})",
    "Add({t, T[CHANNELS]!|T[SAME], t|t, t|t, T[2,SAME]|t, T[]!})",
    "Sub({t, T[CHANNELS]!|T[CHANNELS]!, t|T[SAME], t})",
    "Mul({t, T[CHANNELS]!|T[]!, t|t, T[SAME]|t, t})",
    "Div({t, T[CHANNELS]~1:2!|t, T[]~1:2!})",
    "Softmax<axis={-1|0}>(t)",
    "ReduceSum(t, i64({-1|0})!)",
    "Transpose(t)",
});

// For producers whose sizes are all equal, so that a count does not tell which axis is meant.
constexpr auto kSquareConsumers = std::to_array<std::string_view>({
    "Add(t, T[{n|n,1|n,1,1}]!)",
    "Mul(t, T[{n|n,1|n,1,1}]!)",
    "BatchNormalization(t, T[n]!, T[n]!, T[n]!, T[n]~0.5:2!)",
});

// A fusion that was written for f32 must not take other dtypes.
constexpr auto kOtherDTypePairs = std::to_array<std::array<const char*, 3>>({
    {"Add", "Relu", "Relu(Add(T[a,n], T[n]!))"},
    {"Mul", "Add", "Add(Mul(T[a,n], T[n]!), T[a,n])"},
    {"Add", "Sub", "Sub(Add(T[a,n], T[a,n]), T[n]!)"},
    {"MatMul", "Add", "Add(MatMul(T[a,b], T[b,n]!), T[n]!)"},
    {"Conv", "Relu", "Relu(Conv(T[1,a,h,w], T[b,a,1,1]!))"},
});

std::string OpOf(std::string_view recipe) {
  return std::string(recipe.substr(0, recipe.find_first_of("<(")));
}

// Random matrices of a few related shapes, kept small enough that rounding does not build up.
class RandomGraph {
 public:
  RandomGraph(const Device& device, uint64_t seed) : device_(device), random_(seed) {}

  std::string Make(int nodes) {
    Define("T[m,n]", {"", "m", "n", 2});
    Define("T[m,n]", {"", "m", "n", 2});
    for (int tries = 0; tries < 20 * nodes && std::ssize(values_) < nodes + 2; ++tries) Grow();
    for (size_t i = 2; i < values_.size(); ++i) {
      if (!values_[i].read || random_.OneIn(6)) text_ += "Identity(" + values_[i].name + "); ";
    }
    return values_.size() > 2 ? text_ : "";
  }

 private:
  struct Matrix {
    std::string name;
    std::string rows;
    std::string columns;
    double bound;
    bool read = false;
  };

  void Define(const std::string& recipe, Matrix matrix) {
    matrix.name = "v" + std::to_string(values_.size());
    matrix.read = false;
    text_ += matrix.name + " = " + recipe + "; ";
    values_.push_back(matrix);
  }

  void Grow() {
    const int64_t count = std::ssize(values_);
    const int64_t first = random_.Int(random_.OneIn(3) ? 0 : count - 2, count - 1);
    const Matrix x = values_[first];
    const int64_t second = random_.Int(0, count - 1);
    const Matrix y = values_[second];
    const bool fits =
        (y.rows == x.rows || y.rows == "1") && (y.columns == x.columns || y.columns == "1");
    const std::string other = fits ? y.name : "T[{" + x.columns + "||" + x.rows + ",1}]!";
    const double other_bound = fits ? y.bound : 2;
    const std::string both = random_.OneIn(2) ? x.name + ", " + other : other + ", " + x.name;
    const std::string width = random_.OneIn(2) ? "n" : "h";
    const auto like = [&](double bound) { return Matrix{"", x.rows, x.columns, bound}; };
    const std::vector<std::pair<std::string, Matrix>> moves = {
        {"Add(" + both + ")", like(x.bound + other_bound)},
        {"Sub(" + both + ")", like(x.bound + other_bound)},
        {"Mul(" + both + ")", like(x.bound * other_bound)},
        {"Max(" + both + ")", like(std::max(x.bound, other_bound))},
        {"Relu(" + x.name + ")", like(x.bound)},
        {"Neg(" + x.name + ")", like(x.bound)},
        {"Abs(" + x.name + ")", like(x.bound)},
        {"Tanh(" + x.name + ")", like(1)},
        {"Sigmoid(" + x.name + ")", like(1)},
        {"Softmax<axis={0|1}>(" + x.name + ")", like(1)},
        {"MatMul(" + x.name + ", T[" + x.columns + "," + width + "]~-0.1:0.1!)",
         {"", x.rows, width, x.bound}},
        {"Transpose(" + x.name + ")", {"", x.columns, x.rows, x.bound}},
        {"ReduceMax(" + x.name + ", i64(1)!)", {"", x.rows, "1", x.bound}},
        {"ReduceMean(" + x.name + ", i64(0)!)", {"", "1", x.columns, x.bound}},
        {"Slice(" + x.name + ", i64(-1)!, i64(999)!)", {"", "1", x.columns, x.bound}},
        {"Concat<axis=0>(" + x.name + ", " + x.name + ")", {"", "2*" + x.rows, x.columns, x.bound}},
    };
    const size_t move = random_.Int(0, std::ssize(moves) - 1);
    const auto& [recipe, result] = moves[move];
    if (!device_.Claims(OpOf(recipe)) || result.bound > 12 || result.rows.size() > 3) return;
    values_[first].read = true;
    values_[second].read |= fits && recipe.find(both) != std::string::npos;
    Define(recipe, result);
  }

  const Device& device_;
  Random random_;
  std::vector<Matrix> values_;
  std::string text_;
};

// Runs the trial and, where the device fused, again with each of some intermediates also needed
// elsewhere.
Route RunWithTaps(Session& session, Trial trial, int64_t most_taps) {
  trial.unguarded = true;
  const Placement placement = RunTrial(session, trial);
  if (!placement.fused || most_taps == 0) return Agreed(placement);
  std::vector<std::string> readers = {""};
  for (const char* op : {"Add", "Neg", "Relu"}) {
    if (readers.size() == 1 && session.device().Claims(op)) readers.emplace_back(op);
  }
  Random random(trial.spec.seed);
  std::vector<int64_t> taps = random.Permutation(CountIntermediates(session, trial));
  taps.resize(std::min(std::ssize(taps), placement.expensive ? 1 : most_taps));
  if (placement.expensive) readers = {random.Pick(readers)};
  trial.unguarded = false;
  for (const int64_t tap : taps) {
    for (const std::string& reader : readers) {
      trial.tap = tap;
      trial.tap_op = reader;
      try {
        RunTrial(session, trial);
      } catch (const Error& error) {
        if (error.code() != TN_UNSUPPORTED) throw;
      }
    }
  }
  return Agreed(placement);
}

class GraphCases {
 public:
  GraphCases(const Settings& settings, Cases& cases) : settings_(settings), cases_(cases) {}

  // Mostly as models are, with constant weights, but in every eighth turn with none.
  void Add(const std::string& name, const std::string& recipe, int turns, int64_t most_taps,
           DType dtype = TN_F32) {
    for (int turn = 0; turn < turns; ++turn) {
      const auto make = Maker(name, recipe, turn, dtype);
      cases_.push_back({"graph/" + name + "/" + std::to_string(turn), [=](Session& session) {
                          return RunWithTaps(session, make(session), most_taps);
                        }});
    }
  }

  // Whatever the seed, every three of the recipe's choices meet.
  void AddCombinations(const std::string& name, const std::string& recipe) {
    if (std::ssize(AllTexts(ChoicesOf(recipe))) == WidestChoice(recipe)) return;
    for (int index = 0; const std::string& text : Cover(recipe, 3)) {
      AddOnce(name + "/combined/" + std::to_string(index++), text, 0);
    }
  }

  // With a `size`, each variable of the recipe has it.
  void AddOnce(const std::string& name, const std::string& recipe, int64_t size) {
    cases_.push_back(
        {"graph/" + name, [size, make = Maker(name, recipe, 0, TN_F32)](Session& session) {
           Trial trial = make(session);
           trial.brief = true;
           for (auto& entry : trial.shapes[0]) entry.second = size > 0 ? size : entry.second;
           return RunWithTaps(session, trial, 0);
         }});
  }

  void AddStress(const std::string& name, const std::string& recipe) {
    const auto make = Maker(name, recipe, 0, TN_F32);
    cases_.push_back({"graph/" + name + "/threads", [=](Session& session) {
                        return CheckThreads(session, make(session)), Route::kNone;
                      }});
    cases_.push_back({"graph/" + name + "/leaks", [=](Session& session) {
                        return CheckLeaks(session, make(session)), Route::kNone;
                      }});
  }

 private:
  std::function<Trial(const Session&)> Maker(const std::string& name, const std::string& recipe,
                                             int turn, DType dtype) const {
    return [=, seed = Mix(settings_.seed, name)](const Session& session) {
      const bool weightless = turn % 8 == 7;
      return MakeTrial(recipe, dtype, session.device(), seed, turn,
                       weightless ? Constants::kNone : Constants::kMarked, turn % 3 == 1);
    };
  }

  const Settings& settings_;
  Cases& cases_;
};

}  // namespace

void AddGraphCases(const Settings& settings, const Device& device, Cases& cases) {
  constexpr size_t kStressedPatterns = 4;
  GraphCases graphs(settings, cases);
  for (size_t i = 0; i < kPatterns.size(); ++i) {
    const std::string name(kPatterns[i].name);
    const std::string recipe(kPatterns[i].recipe);
    const int widest = WidestChoice(recipe);
    graphs.Add(name, recipe, settings.full ? std::max(3 * widest, 8) : std::max(widest, 2),
               settings.full ? 8 : 3);
    graphs.AddCombinations(name, recipe);
    if (i < kStressedPatterns) graphs.AddStress(name, recipe);
  }
  for (const Producer& producer : kProducers) {
    for (const std::string_view consumer : kConsumers) {
      if (!device.Claims(OpOf(producer.recipe)) || !device.Claims(OpOf(consumer))) continue;
      std::string recipe = "t = " + std::string(producer.recipe) + "; " + std::string(consumer);
      recipe = support::ReplaceAll(support::ReplaceAll(recipe, "SAME", producer.shape), "CHANNELS",
                                   producer.channels);
      graphs.Add("pair/" + OpOf(producer.recipe) + "-" + OpOf(consumer), recipe,
                 WidestChoice(settings.full ? recipe : std::string(consumer)), 1);
      // The host appends a fusion's unlisted constants, which a kernel may take for the bias.
      const std::string unbiased = support::ReplaceAll(recipe, "{|, T[n]!}", "");
      if (unbiased != recipe && consumer.find('!') != std::string_view::npos) {
        graphs.Add("pair/" + OpOf(producer.recipe) + "-" + OpOf(consumer) + "/no-bias", unbiased,
                   WidestChoice(std::string(consumer)), 0);
      }
    }
    for (const std::string_view consumer : kSquareConsumers) {
      if (!device.Claims(OpOf(producer.recipe)) || !device.Claims(OpOf(consumer))) continue;
      const std::string name = "pair/" + OpOf(producer.recipe) + "-" + OpOf(consumer) + "/square/";
      for (int index = 0; const std::string& text : AllTexts(ChoicesOf(std::string(consumer)))) {
        graphs.AddOnce(name + std::to_string(index++),
                       "t = " + std::string(producer.recipe) + "; " + text, 4);
      }
    }
  }
  for (DType dtype = TN_F32 + 1; dtype <= kLastDType; ++dtype) {
    for (const auto& [first, second, recipe] : kOtherDTypePairs) {
      if (!device.Claims(first, dtype) || !device.Claims(second, dtype)) continue;
      graphs.Add(std::string("pair/") + first + "-" + second + "/" + std::string(DTypeName(dtype)),
                 recipe, 1, 1, dtype);
    }
  }
  for (int i = 0; i < (settings.full ? 100 : 20); ++i) {
    const std::string name = "random/" + std::to_string(i);
    const std::string recipe = RandomGraph(device, Mix(settings.seed, name)).Make(3 + i % 12);
    if (!recipe.empty()) graphs.Add(name, recipe, 2, 0);
  }
}

}  // namespace tenon::conformance
