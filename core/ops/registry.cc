#include "core/ops/registry.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/ops/decompositions/expansion.h"
#include "core/ops/standard/table.h"
#include "core/ops/text/signature.h"

namespace tenon::core {
namespace {

// "domain.Name", where the domain may have dots of its own.
bool IsCustomName(std::string_view name) {
  const std::vector<std::string_view> words = Split(name, '.');
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  return words.size() > 1 && std::ranges::find(words, "") == words.end() &&
         std::ranges::all_of(name, is_allowed);
}

Status CheckDeclaredTypes(const InferContext& c) {
  for (size_t i = 0; i < c.operands().size(); ++i) {
    const std::optional<TypeSpec>& declared = c.node().op->input(i).type;
    TN_REQUIRE(!c.has(i) || !declared || declared->IsCompatibleWith(c.type(i)), c.Show(i),
               " must be ", declared->ToString());
  }
  return Ok();
}

Status InferByDecomposing(const InferContext& c, const OpRegistry& registry) {
  Graph graph;
  Node node = c.node();
  bool all_known = !node.op->Is(kDataDependent);
  bool all_ranked = true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!c.has(i)) continue;
    const bool use_data = c.data(i) != nullptr && node.op->IsPlanTime(i);
    // A plugin's callback may read any constant.
    const bool is_constant = use_data || (c.data(i) != nullptr && node.op->write_decomposition);
    all_ranked = all_ranked && c.ranked(i);
    node.inputs[i] = is_constant ? graph.AddConstant(*c.data(i)) : graph.AddValue("", c.type(i));
    all_known = all_known && c.type(i).has_shape() && use_data == node.op->IsPlanTime(i);
  }
  for (ValueId& output : node.outputs) output = output == kNone ? kNone : graph.AddValue("");
  Expansion expansion(graph, node, registry);
  Status status = node.op->decompose(expansion);
  if (status.ok()) status = expansion.Finish();
  if (!status.ok() && !node.op->write_decomposition)
    return Invalid("in its definition, ", MessageOf(status));
  // The outputs keep the dtypes of the signature. The ranks may be known by the time of a compile.
  if (CodeOf(status) == TN_UNSUPPORTED && !all_ranked &&
      std::ranges::none_of(c.outputs(), [](const TypeSpec& type) { return type.dtype() == 0; })) {
    return Ok();
  }
  TN_RETURN_IF_ERROR(status);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNone) continue;
    const TypeSpec& type = graph.type(node.outputs[i]);
    TN_REQUIRE(!all_known || !type.is_tensor() || type.has_shape(), "the shape of output ",
               node.op->output(i).name, " does not follow from its definition: mark the inputs ",
               "that decide it with '!', or give the op an `infer` callback");
    c.SetType(i, type);
  }
  return Ok();
}

// Runs the text that a plugin writes for this node. Only `earlier` ops of the plugin's may be in
// it, so that no op can stand for itself.
Status RunWrittenDecomposition(Expansion& expansion, std::span<const OpDef* const> earlier) {
  const InferContext& c = expansion.context();
  TN_ASSIGN_OR_RETURN(const std::string text, c.node().op->write_decomposition(c));
  const StatusOr<Function> function = ParseFunction(text);
  if (!function.ok()) return Within(function.status(), "its decomposition");
  for (const std::string& name : CalledOps(function->statements)) {
    const auto own = std::ranges::find(earlier, name, &OpDef::name);
    const OpDef* part = own != earlier.end() ? *own : FindStandardOp(name);
    TN_REQUIRE(part != nullptr, "its decomposition uses ", Quoted(name),
               ", which is neither a standard op nor one that the plugin lists before it");
    TN_REQUIRE(!part->Is(kStateful), "its decomposition uses the random op ", name);
  }
  const Status status = expansion.RunFunction(*function, text);
  return status.ok() ? status : Within(status, "its decomposition");
}

// `find` gives the ops that the decomposition may use. `earlier` are those of the same plugin.
StatusOr<std::unique_ptr<OpDef>> Define(CustomOp custom, const OpRegistry& registry,
                                        const std::function<const OpDef*(std::string_view)>& find,
                                        const std::vector<const OpDef*>& earlier) {
  TN_REQUIRE(IsCustomName(custom.name), "its name must have the form domain.Name");
  TN_REQUIRE(!custom.name.starts_with("tenon.") && !custom.name.starts_with("ai.onnx."),
             "its domain is reserved");
  if (const OpDef* other = find(custom.name)) {
    return Invalid(other->plugin.empty() ? "the application" : "plugin " + other->plugin,
                   " has defined it already");
  }
  TN_ASSIGN_OR_RETURN(Function parsed, ParseFunction(custom.definition));
  TN_REQUIRE(parsed.has_body || custom.decompose || custom.write_decomposition || custom.infer,
             "it needs a decomposition or an `infer` callback");
  TN_REQUIRE(!parsed.has_body || !custom.write_decomposition,
             "it has both a body and a `decompose` callback");
  auto op = std::make_unique<OpDef>();
  op->name = std::move(custom.name);
  op->version = std::max<uint32_t>(custom.version, 1);
  if (custom.data_dependent) op->traits = kDataDependent;
  if (custom.from_library) op->traits |= kFromLibrary;
  op->doc = std::move(custom.doc);
  op->plugin = std::move(custom.plugin);
  op->definition = std::move(custom.definition);
  op->examples = std::move(custom.examples);
  TN_RETURN_IF_ERROR(SetSignature(*op, parsed));
  for (const std::string& name : parsed.has_body ? CalledOps(parsed.statements) : custom.called) {
    const OpDef* part = find(name);
    TN_REQUIRE(part != nullptr, "its decomposition uses the unknown op ", Quoted(name));
    op->traits |= part->traits & kStateful;
    if (part->Is(kDataDependent | kControlFlow) && !custom.infer) op->traits |= kDataDependent;
    if (!part->Is(kAlias | kShapeOnly)) op->parts.push_back(name);
  }
  op->decompose = std::move(custom.decompose);
  if (parsed.has_body) {
    op->decompose = [function = std::move(parsed), &text = op->definition](Expansion& e) {
      return e.RunFunction(function, text);
    };
  }
  op->write_decomposition = std::move(custom.write_decomposition);
  if (op->write_decomposition)
    op->decompose = [earlier](Expansion& e) { return RunWrittenDecomposition(e, earlier); };
  op->infer = [infer = std::move(custom.infer), &registry](InferContext& c) {
    TN_RETURN_IF_ERROR(CheckDeclaredTypes(c));
    return infer ? infer(c) : InferByDecomposing(c, registry);
  };
  return op;
}

}  // namespace

OpRegistry::OpRegistry(std::function<void(std::string_view name)> load_more)
    : load_more_(std::move(load_more)) {}

OpRegistry::~OpRegistry() = default;

const OpDef* OpRegistry::FindCustom(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = custom_.find(name);
  return found == custom_.end() ? nullptr : found->second.get();
}

const OpDef* OpRegistry::Find(std::string_view name) const {
  if (const OpDef* op = FindStandardOp(name)) return op;
  if (const OpDef* op = FindCustom(name)) return op;
  if (!load_more_ || name.find('.') == std::string_view::npos) return nullptr;
  load_more_(name);
  return FindCustom(name);
}

std::vector<const OpDef*> OpRegistry::All() const {
  std::vector<const OpDef*> ops = AllStandardOps();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, op] : custom_) ops.push_back(op.get());
  std::ranges::sort(ops, {}, &OpDef::name);
  return ops;
}

Status OpRegistry::Add(std::vector<CustomOp> ops) {
  const std::lock_guard lock(mutex_);
  decltype(custom_) added;
  const auto find = [&](std::string_view name) {
    for (const auto* table : {&custom_, &added}) {
      if (const auto found = table->find(name); found != table->end()) return found->second.get();
    }
    return FindStandardOp(name);
  };
  std::vector<const OpDef*> earlier;
  for (CustomOp& custom : ops) {
    const std::string name = custom.name;
    StatusOr<std::unique_ptr<OpDef>> op = Define(std::move(custom), *this, find, earlier);
    if (!op.ok()) return Within(op.status(), "op ", Quoted(name));
    earlier.push_back(op->get());
    added.emplace(name, *std::move(op));
  }
  custom_.merge(added);
  return Ok();
}

std::vector<const OpDef*> PartsOf(const OpDef& op, const OpRegistry& registry) {
  std::vector<const OpDef*> parts;
  for (const std::string& name : op.parts) parts.push_back(registry.Find(name));
  return parts;
}

}  // namespace tenon::core
