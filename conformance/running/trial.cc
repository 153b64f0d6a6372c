#include "conformance/running/trial.h"

#include <algorithm>

#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr int kFreeShapes = 6;
constexpr size_t kExpensiveShapes = 2;

std::string SizesText(const Sizes& sizes) {
  std::vector<std::string> pieces;
  for (const auto& [name, size] : sizes) {
    pieces.push_back(std::string(1, name) + "=" + std::to_string(size));
  }
  return support::Join(pieces, ",");
}

std::vector<int32_t> Intermediates(const Graph& graph) {
  const GraphInfo graph_info = GraphInfoOf(graph);
  std::vector<int32_t> values;
  for (const GraphInfo::Node& node : graph_info.nodes) {
    if (node.op != "Constant" && std::find(graph_info.outputs.begin(), graph_info.outputs.end(),
                                           node.outputs[0]) == graph_info.outputs.end()) {
      values.push_back(node.outputs[0]);
    }
  }
  return values;
}

// One shape runs twice, with other data, and several end with the first again.
std::vector<Sample> MakeSamples(Session& session, const Trial& trial, const TrialGraph& built,
                                size_t most_shapes, const Program& oracle) {
  std::vector<Sizes> shapes = trial.shapes;
  shapes.resize(std::min(shapes.size(), most_shapes));
  if (!trial.brief) shapes.push_back(shapes[0]);
  std::vector<Sample> samples;
  for (const Sizes& sizes : shapes) {
    const std::vector<Tensor> inputs =
        samples.empty() ? built.instance().inputs : built.Inputs(sizes, samples.size());
    samples.push_back({inputs, OrUnverified([&] { return Executor(oracle).Run(inputs); }),
                       trial.scheme ? session.InSteps(built.graph(), inputs) : nullptr});
  }
  return samples;
}

QuantizedGraph Build(Session& session, const Trial& trial) {
  Instance instance = Instantiate(trial.spec, trial.shapes[0], 0);
  if (!trial.scheme) return {std::move(instance), [](const auto& inputs) { return inputs; }};
  const Runtime& runtime = session.runtime();
  return OrUnverified([&] { return Quantize(runtime, instance, trial.scheme, trial.spec.seed); });
}

Placement RunBuilt(Session& session, const Trial& trial, const TrialGraph& built) {
  const Instance& instance = built.instance();
  const Graph& graph = built.graph();
  const Program program =
      session.Compile(graph, session.DeviceOptions(true, 3, bool{trial.scheme}));
  Placement placement = PlacementOf(program);
  const std::vector<Sample> samples = MakeSamples(
      session, trial, built, placement.expensive ? kExpensiveShapes : trial.shapes.size(),
      session.CompileOracle(trial.decomposed ? program.PlacedGraph() : graph));
  Accuracy accuracy = AccuracyOf(placement.in_parts ? "" : trial.op);
  if (trial.long_sums) accuracy = ForLongSums(accuracy, instance.inputs);
  if (!session.Verify(program, samples, accuracy, instance.constants, 1)) {
    placement.route = Route::kNone;
  }
  if (trial.unguarded) {
    const uint32_t threads = trial.spec.seed % 2 == 0 ? 1 : 4;
    session.VerifyUnguarded(graph, samples, accuracy, instance.constants, threads,
                            trial.brief ? 2 : 3);
  }
  return placement;
}

class Shrinker {
 public:
  Shrinker(Trial trial, int attempts, const std::function<bool(const Trial&)>& fails)
      : best_(std::move(trial)), attempts_(attempts), fails_(fails) {}

  Trial Run() {
    DropShapes();
    for (bool smaller = true; smaller;) {
      smaller = false;
      for (size_t shape = 0; shape < best_.shapes.size(); ++shape) {
        for (const auto& [name, size] : Sizes(best_.shapes[shape])) smaller |= Lower(shape, name);
      }
    }
    return best_;
  }

 private:
  bool Try(std::vector<Sizes> shapes, bool free_dims) {
    Trial trial = best_;
    trial.shapes = std::move(shapes);
    trial.spec.free_dims = free_dims;
    if (attempts_-- <= 0 || !fails_(trial)) return false;
    best_ = trial;
    return true;
  }

  void DropShapes() {
    if (!best_.spec.free_dims) return;
    const std::vector<Sizes> shapes = best_.shapes;
    for (const Sizes& sizes : shapes) {
      if (Try({sizes}, false)) return;
    }
    for (size_t i = 1; i < shapes.size(); ++i) {
      if (Try({shapes[i - 1], shapes[i]}, true)) return;
    }
  }

  bool Lower(size_t shape, char name) {
    const int64_t size = best_.shapes[shape][name];
    // Faults gather around powers of two.
    std::vector<int64_t> candidates = {1, 2, 3, 4, 5};
    for (int64_t power = 8; power <= size; power *= 2) {
      candidates.insert(candidates.end(), {power - 1, power, power + 1});
    }
    candidates.insert(candidates.end(), {size / 2, size - 1});
    const bool pinned =
        best_.spec.free_dims &&
        Instantiate(best_.spec, best_.shapes[0], 0).pinned.find(name) != std::string::npos;
    for (const int64_t candidate : candidates) {
      if (candidate < 1 || candidate >= size) continue;
      std::vector<Sizes> shapes = best_.shapes;
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (pinned || i == shape) shapes[i][name] = candidate;
      }
      if (Try(shapes, best_.spec.free_dims)) return true;
    }
    return false;
  }

  Trial best_;
  int attempts_;
  const std::function<bool(const Trial&)>& fails_;
};

}  // namespace

Trial MakeTrial(const std::string& recipe, DType dtype, const Device& device, uint64_t seed,
                int turn, Constants constants, bool free_dims) {
  Random random(Mix(seed, std::to_string(turn)));
  Trial trial{
      {Choose(recipe, dtype, seed, turn), constants, free_dims, {device.half}, random.Next()}};
  trial.shapes = {DrawSizes(trial.spec.recipe, random)};
  if (!free_dims) return trial;
  const std::string pinned = Instantiate(trial.spec, trial.shapes[0], 0).pinned;
  for (int i = 1; i < kFreeShapes; ++i) {
    Sizes sizes = DrawSizes(trial.spec.recipe, random);
    for (auto& [name, size] : sizes) {
      // Changing only some sizes finds plans that are keyed on too few.
      const bool kept = pinned.find(name) != std::string::npos || (i > 2 && random.OneIn(2));
      if (kept) size = trial.shapes.back()[name];
    }
    if (sizes != trial.shapes.back()) trial.shapes.push_back(sizes);
  }
  // The same small sizes in two orders find plans that are keyed on the number of elements.
  for (const bool reversed : {false, true}) {
    Sizes sizes = trial.shapes[0];
    std::string names;
    for (const char name : std::string_view("abcdekmn")) {
      if (sizes.contains(name) && pinned.find(name) == std::string::npos) names += name;
    }
    if (names.size() < 2) break;
    if (reversed) std::reverse(names.begin(), names.end());
    for (size_t i = 0; i < names.size(); ++i) sizes[names[i]] = 2 + static_cast<int64_t>(i % 4);
    trial.shapes.push_back(sizes);
  }
  return trial;
}

Message Encode(const Trial& trial) {
  const GraphSpec& spec = trial.spec;
  std::string flags;
  for (const bool flag : {spec.free_dims, spec.limits.half, spec.limits.moderate, trial.decomposed,
                          trial.unguarded, spec.free_ranks, trial.brief, trial.long_sums}) {
    flags += flag ? '1' : '0';
  }
  Message message = {spec.recipe,
                     std::to_string(static_cast<int>(spec.constants)),
                     std::to_string(spec.seed),
                     flags,
                     trial.op,
                     std::to_string(trial.tap),
                     trial.tap_op,
                     trial.scheme.Encode()};
  for (const Sizes& sizes : trial.shapes) message.push_back(SizesText(sizes));
  return message;
}

Trial Decode(const Message& message) {
  const auto flag = [&](size_t i) { return message.at(3).at(i) == '1'; };
  Trial trial{.spec = {message.at(0),
                       static_cast<Constants>(std::stoi(message.at(1))),
                       flag(0),
                       {flag(1), flag(2)},
                       std::stoull(message.at(2)),
                       flag(5)},
              .op = message.at(4),
              .decomposed = flag(3),
              .unguarded = flag(4),
              .brief = flag(6),
              .long_sums = flag(7),
              .tap = std::stoll(message.at(5)),
              .tap_op = message.at(6),
              .scheme = Scheme::Decode(message.at(7))};
  for (size_t i = 8; i < message.size(); ++i) {
    Sizes& sizes = trial.shapes.emplace_back();
    for (const std::string& size : support::SplitTrimmed(message[i], ','))
      sizes[size[0]] = std::stoll(size.substr(2));
  }
  return trial;
}

std::string Describe(const Trial& trial) {
  std::string text = Instantiate(trial.spec, trial.shapes[0], 0).summary;
  if (trial.scheme) text += ", " + trial.scheme.Describe();
  if (trial.tap >= 0) {
    text += ", with intermediate " + std::to_string(trial.tap) +
            (trial.tap_op.empty() ? " also an output" : " also read by " + trial.tap_op);
  }
  if (!trial.spec.free_dims) return text;
  std::vector<std::string> shapes;
  for (const Sizes& sizes : trial.shapes) shapes.push_back(SizesText(sizes));
  return text + ", run with " + support::Join(shapes, " then ");
}

Graph BuildGraph(const Runtime& runtime, const Trial& trial, const Instance& instance) {
  return OrUnverified([&] {
    Graph graph = Graph::Parse(runtime, instance.text);
    if (trial.tap < 0) return graph;
    Value value(graph, Intermediates(graph).at(trial.tap));
    if (!trial.tap_op.empty() && value.type().starts_with("f")) {
      value = graph.Node(trial.tap_op, std::vector(trial.tap_op == "Add" ? 2 : 1, value))[0];
    }
    graph.Output(value, "tapped");
    return graph;
  });
}

TrialGraph::TrialGraph(Session& session, const Trial& trial)
    : spec_(trial.spec),
      built_(Build(session, trial)),
      graph_(BuildGraph(session.runtime(), trial, built_.instance)) {}

int64_t CountIntermediates(Session& session, const Trial& trial) {
  return std::ssize(Intermediates(TrialGraph(session, trial).graph()));
}

Placement RunTrial(Session& session, const Trial& trial) {
  session.announce(Encode(trial));
  const TrialGraph built(session, trial);
  try {
    return RunBuilt(session, trial, built);
  } catch (const CaseEnded& ended) {
    // Describe cannot give the scales, since they come from a run.
    if (!trial.scheme || ended.outcome() != Outcome::kFailed) throw;
    Fail(std::string(ended.what()) + "\nquantised: " + built.instance().summary);
  }
}

void SaveTrial(Session& session, const Trial& trial, const std::string& folder) {
  const TrialGraph built(session, trial);
  const Program oracle = session.CompileOracle(built.graph());
  SaveReproducer(folder, built.graph(),
                 MakeSamples(session, trial, built, trial.shapes.size(), oracle), trial.long_sums);
}

Trial Shrink(Trial trial, int attempts, const std::function<bool(const Trial&)>& fails) {
  return Shrinker(std::move(trial), attempts, fails).Run();
}

}  // namespace tenon::conformance
