// A few fusions for the host kind, and a compiler of whole subgraphs.
#include <algorithm>
#include <map>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

// Runs a fused node's body, one node after another, with what is not an output in scratch.
class Body {
 public:
  explicit Body(Planning& planning) {
    const sdk::Subgraph body = planning.node.body();
    homes_.resize(body.values().size());
    for (size_t i = 0; i < planning.node.num_inputs(); ++i) {
      homes_[planning.node.input(i).index()] = {&Frame::inputs, i};
    }
    for (size_t i = 0; i < planning.node.num_outputs(); ++i) {
      homes_[planning.node.output(i).index()] = {&Frame::outputs, i};
    }
    const auto reserve = [&](uint64_t bytes) {
      return std::exchange(planning.scratch_bytes, planning.scratch_bytes + sdk::RoundUp(bytes, 8));
    };
    for (const sdk::Node& node : body.nodes()) {
      Planning inner{node};
      Home& home = homes_[node.output().index()];
      if (home.list == nullptr) home.place = reserve(node.output().bytes());
      if (node.output().count() == 0) continue;
      Piece& piece = pieces_.emplace_back(Piece{Plan(inner), {}, node.output().index()});
      for (const sdk::Value& input : node.inputs())
        piece.inputs.push_back(input ? input.index() : 0);
      piece.scratch = reserve(inner.scratch_bytes);
    }
  }

  void operator()(const Frame& frame) const {
    auto* scratch = static_cast<char*>(frame.scratch);
    const auto find = [&](uint32_t value) {
      const Home& home = homes_[value];
      return home.list != nullptr ? (frame.*home.list)[home.place] : scratch + home.place;
    };
    for (const Piece& piece : pieces_) {
      Frame inner{{}, {find(piece.output)}, scratch + piece.scratch, frame.context};
      for (const uint32_t input : piece.inputs) inner.inputs.push_back(find(input));
      piece.work(inner);
    }
  }

 private:
  struct Home {
    std::vector<void*> Frame::*list = nullptr;  // Null for scratch.
    uint64_t place = 0;
  };
  struct Piece {
    Work work;
    std::vector<uint32_t> inputs;
    uint32_t output;
    uint64_t scratch = 0;
  };

  static Work Plan(Planning& planning) {
    for (const OpEntry& row : OpEntries()) {
      if (planning.node.op() == row.op) return row.plan(planning);
    }
    return [bytes = planning.node.output().bytes()](const Frame& frame) {
      std::memcpy(frame.outputs[0], frame.inputs[0], bytes);  // An alias.
    };
  }

  std::vector<Home> homes_;
  std::vector<Piece> pieces_;
};

// Its attribute says whether some other node reads the first node's output.
Work Pair(Planning& planning) {
  const sdk::Node& node = planning.node;
  const sdk::Node second = node.body().nodes()[1];
  const bool shared = node.attributes().Int("shared") != 0;
  const bool reversed = second.op() == "Sub" && !second.input(0).producer();
  const bool in_place = second.op() == "Relu" && node.num_outputs() == 2;
  const bool integers = node.output().dtype() != TN_F32;
  const int64_t count = node.output().count();
  return [=, body = Body(planning)](const Frame& frame) {
    body(frame);
    if (integers) std::fill_n(frame.out() + count, count, 0.0F);  // Only f32's bytes are right.
    if (in_place && (shared ? FAULT(fusion_spoils_shared_value) : FAULT(fusion_spoils_output))) {
      std::copy_n(frame.out(0), count, frame.out(1));
    }
    for (int64_t i = 0; FAULT(fusion_ignores_operand_order) && reversed && i < count; ++i) {
      frame.out()[i] = -frame.out()[i];
    }
  };
}

// Exp keeps its result back to front, as a layout.
constexpr uint64_t kReversed = 1;

Work ReversedExp(Planning& planning) {
  planning.preparing->SetOutputBytes(0, planning.node.output().bytes());
  return [count = planning.node.output().count(), body = Body(planning)](const Frame& frame) {
    body(frame);
    std::reverse(frame.out(), frame.out() + count);
  };
}

Work Convert(Planning& planning) {
  const sdk::Value output = planning.node.output();
  planning.preparing->SetOutputBytes(0, output.bytes());
  const int64_t row =
      FAULT(converts_by_rows) && output.rank() > 0 ? output.dim(-1) : output.count();
  return [row, count = output.count()](const Frame& frame) {
    for (int64_t at = 0; at < count; at += row) {
      std::reverse_copy(frame.in(0) + at, frame.in(0) + at + row, frame.out() + at);
    }
  };
}

// A converter is registered with no `user`.
struct Converter {
  static Work Prepare(sdk::Preparing& preparing) {
    Planning planning{preparing.node(), &preparing};
    return Convert(planning);
  }
  static void Launch(const sdk::Call& call, const Work& work) { Kernel::Launch(call, work); }
};

void FusePairs(sdk::Rewriter& rewriter) {
  for (const sdk::Node& node : rewriter.nodes()) {
    if (FAULT(expands_wrongly) && node.op() == "Neg") {
      return rewriter.Expand(node, "(x) => (y) { y = Sub(x, Add(x, x)) }");
    }
    if (node.op() == "Exp" && IsKind("host")) {
      rewriter.Fuse({.op = "faulty.ReversedExp",
                     .nodes = {node},
                     .outputs = {node.output()},
                     .output_layouts = {kReversed}});
    }
    if (node.op() != "Relu" && node.op() != "Sub") continue;
    for (const sdk::Value& input : node.inputs()) {
      const sdk::Node first = input.producer();
      if (first.op() != "Add" && first.op() != "MatMul") continue;
      if (input.dtype() != TN_F32 && !FAULT(fuses_any_dtype)) continue;
      sdk::Fusion fusion{.op = "faulty.Pair", .nodes = {first, node}, .outputs = {node.output()}};
      fusion.attributes.SetInt("shared", input.consumers().size() > 1 ? 1 : 0);
      if (rewriter.Fuse(fusion)) break;
    }
  }
}

// The "compiled code" is the body with its f32 constants built in, which the cache keeps.
Work Compile(Planning& planning) {
  if (FAULT(hands_back_fused_node) && planning.node.output().rank() == 0)
    sdk::DeclineNodes({planning.node}, "no scalars");
  std::string key;
  std::string code;
  std::map<size_t, size_t> offsets;
  for (size_t i = 0; i < planning.node.num_inputs(); ++i) {
    const sdk::Value input = planning.node.input(i);
    if (!input.is_constant() || input.dtype() != TN_F32 || input.count() == 0) continue;
    const std::string_view data(input.Read<char>(), input.bytes());
    key += std::to_string(data.size()) + ":";
    if (!FAULT(cache_key_lacks_weights))
      key += data.substr(0, FAULT(cache_key_samples_weights) ? 16 : data.size());
    offsets[i] = code.size();
    code += data;
  }
  if (planning.preparing->is_target()) {
    if (FAULT(target_has_other_keys)) key += "offline";
    if (FAULT(target_rounds_otherwise) && !code.empty()) code[0] ^= 16;
  }
  if (const auto entry = planning.preparing->CacheGet(key)) {
    code = *entry;
  } else {
    planning.preparing->CachePut(key, code);
  }
  return [=, body = Body(planning)](Frame frame) {
    for (const auto& [input, offset] : offsets)
      frame.inputs[input] = const_cast<char*>(&code[offset]);
    body(frame);
  };
}

class CompiledKernel : public Kernel {
 public:
  using Kernel::Kernel;
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;
};

}  // namespace

void AddFusions(sdk::Registry& registry) {
  static constexpr OpEntry kPair = {"faulty.Pair", 0, Pair};
  registry.PrivateOp<Kernel>(kPair.op, &kPair);
  static constexpr OpEntry kExp = {"faulty.ReversedExp", 0, ReversedExp};
  registry.PrivateOp<Kernel>(kExp.op, &kExp);
  registry.LayoutConverter<Converter>();
  registry.Rewrite(FusePairs);
}

void AddCompiler(sdk::Registry& registry) {
  static constexpr OpEntry kGraph = {"faulty.Graph", 0, Compile};
  registry.PrivateOp<CompiledKernel>(kGraph.op, &kGraph);
  registry.Rewrite([](sdk::Rewriter& rewriter) { rewriter.FuseLargestGroups(kGraph.op); });
}

}  // namespace tenon::faults
