#include "core/runtime/local/precompile.h"

#include "core/runtime/execution/local_executor.h"

namespace tenon::core {
namespace {

// The shape of an input in one of the stated sets. An input with only one has it in all.
StatusOr<RuntimeValue> Zeros(const Port& input, const CompileOptions& options, size_t set) {
  if (!input.type.is_tensor())
    return Unsupported("input ", Quoted(input.name), " is ", input.type.ToString(),
                       ", with no shape");
  const auto stated = options.stated_shapes.find(input.name);
  const std::optional<Dims> dims = stated != options.stated_shapes.end()
                                       ? stated->second[stated->second.size() > 1 ? set : 0]
                                   : input.type.has_shape() ? input.type.dims()
                                                            : input.largest;
  if (!dims) {
    return Invalid("input ", Quoted(input.name), " is ", input.type.ToString(),
                   ", so state the shapes to compile it for");
  }
  TN_ASSIGN_OR_RETURN(const Tensor zeros, Tensor::Create(input.type.dtype(), *dims));
  return RuntimeValue::Borrowing(zeros);
}

StatusOr<size_t> CountSets(const Signature& signature, const CompileOptions& options) {
  size_t sets = 1;
  for (const auto& [name, shapes] : options.stated_shapes) {
    if (std::ranges::count(signature.inputs, name, &Port::name) == 0)
      return NotFound("shapes are stated for ", Quoted(name), ", which is no input");
    if (shapes.size() > 1 && sets > 1 && shapes.size() != sets) {
      return Invalid("input ", Quoted(name), " has ", shapes.size(), " shapes, and another has ",
                     sets, "; give each input as many, or one for all");
    }
    sets = std::max(sets, shapes.size());
  }
  return sets;
}

// Only a run meets every stage, every placement that a refusal leads to, and whatever a plugin
// leaves until its first launch. State carries over, so a prompt's shape may precede a token's.
Status RunOnZeros(const std::shared_ptr<CompiledGraph>& program, const CompileOptions& options) {
  const Signature& signature = program->signature();
  TN_ASSIGN_OR_RETURN(const size_t sets, CountSets(signature, options));
  LocalExecutor executor(program);
  executor.SetTimeout(options.compile_timeout_ms);
  for (size_t set = 0; set < sets; ++set) {
    for (uint32_t i = 0; i < signature.inputs.size(); ++i) {
      TN_ASSIGN_OR_RETURN(const RuntimeValue zeros, Zeros(signature.inputs[i], options, set));
      TN_RETURN_IF_ERROR(executor.BindInput(i, &zeros));
    }
    // This finds a wrong shape, so that a run which fails can only have met wrong data.
    if (!signature.outputs.empty()) TN_RETURN_IF_ERROR(executor.OutputType(0).status());
    executor.Arm(CompileWantsOut(options));
    const Status status = executor.Run();
    // A target's launches allocate no output whose shape depends on data, which is TN_INTERNAL.
    const bool has_target = !options.precompile.target.empty();
    if (CodeOf(status) != TN_INVALID && !(has_target && CodeOf(status) == TN_INTERNAL &&
                                          program->first()->schedule->stages.size() > 1)) {
      TN_RETURN_IF_ERROR(status);
      continue;
    }
    program->target().environment.log.Write(
        TN_LOG_WARNING,
        Cat("the compiled file may lack what comes after this, where a run on zeros ",
            "ended: ", MessageOf(status)));
  }
  return Ok();
}

}  // namespace

StatusOr<std::vector<CompiledPart>> Precompile(Graph graph, std::shared_ptr<Catalog> catalog,
                                               CompileOptions options) {
  options.precompile = {.records = true, .target = options.precompile.target};
  options.validate = false;  // It would find fault with the launches of a target.
  std::vector<std::shared_ptr<Precompiled>> records;
  {
    TN_ASSIGN_OR_RETURN(const auto program,
                        CompiledGraph::Compile(std::move(graph), std::move(catalog), options));
    TN_RETURN_IF_ERROR(RunOnZeros(program, options));
    for (const auto& device : program->target().devices) records.push_back(device->precompiled());
  }
  // The devices are closed by now, which is when some store their entries.
  std::vector<CompiledPart> parts;
  for (const std::shared_ptr<Precompiled>& record : records) parts.push_back(record->TakeRecord());
  return parts;
}

}  // namespace tenon::core
