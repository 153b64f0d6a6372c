#include "core/runtime/kernels/evaluator.h"

#include "core/ops/build.h"
#include "core/plugin/view.h"
#include "core/runtime/kernels/claims.h"
#include "core/runtime/kernels/kernel.h"
#include "core/runtime/kernels/launch_services.h"

namespace tenon::core {
namespace {

// A graph of one node, whose inputs are constants.
struct Problem {
  Graph graph;
  Node node;
};

StatusOr<Problem> Pose(const Node& node, std::span<const Tensor* const> inputs,
                       std::span<const TypeSpec> types) {
  Problem problem{{}, node};
  problem.graph.values.reserve(inputs.size() + types.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    TN_ASSIGN_OR_RETURN(Tensor aligned, inputs[i]->Aligned());
    problem.node.inputs[i] = problem.graph.AddConstant(std::move(aligned));
  }
  for (size_t i = 0; i < types.size(); ++i)
    problem.node.outputs[i] = problem.graph.AddValue("", types[i]);
  return problem;
}

StatusOr<std::vector<Tensor>> Launch(const KernelSite& site, const Kernel& kernel,
                                     const Prepared& prepared, const Problem& problem) {
  const Node& node = problem.node;
  const size_t count = problem.graph.values.size();
  std::vector<RuntimeValue> values(count + 1);
  std::vector<Argument> arguments(count + 1);
  std::vector<const tn_arg*> pointers;
  BlockPool pool;
  LaunchServices services;
  for (const ValueId id : node.inputs) {
    if (id != kNone)
      arguments[id] =
          Argument(values[id] = RuntimeValue::Borrowing(problem.graph.values[id].constant));
    pointers.push_back(id != kNone ? &arguments[id] : nullptr);
  }
  const auto allocate = [&](size_t at, DType dtype, const Dims& dims) -> Status {
    values[at] = {TypeSpec::kTensor, dtype, dims};
    TN_ASSIGN_OR_RETURN(values[at].block, pool.Acquire(site.space, values[at].bytes()));
    arguments[at] = Argument(values[at]);
    return Ok();
  };
  bool has_work = false;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const ValueId id = node.outputs[i];
    const TypeSpec& type = problem.graph.type(id);
    if (type.has_shape()) {
      TN_RETURN_IF_ERROR(allocate(id, type.dtype(), type.dims()));
    } else {
      services.ExpectLate(i, type, {&arguments[id], &values[id], &pool, &site.space});
    }
    has_work |= type.count() != 0;
    pointers.push_back(&arguments[id]);
  }
  TN_RETURN_IF_ERROR(allocate(count, TN_U8, {static_cast<int64_t>(prepared.scratch_bytes)}));

  auto call = NewTable<tn_call>();
  call.state = kernel.state();
  call.plan = prepared.plan;
  call.inputs = pointers.data();
  call.outputs = pointers.data() + node.inputs.size();
  call.scratch = &arguments[count];
  call.num_inputs = node.inputs.size();
  call.num_outputs = node.outputs.size();
  services.SetSpace(site.space);
  services.SetCall(&call);
  if (has_work)
    TN_RETURN_IF_ERROR(DeviceContext(*site.device, site.environment, &services)
                           .Call(kernel.table().launch, &call));
  TN_RETURN_IF_ERROR(services.CheckLateOutputs());
  std::vector<Tensor> results;
  for (const ValueId id : node.outputs) {
    values[id].OwnStrings();
    results.push_back(values[id].ToHostValue().tensor);
  }
  return results;
}

StatusOr<std::vector<Tensor>> EvaluateParts(Catalog& catalog, const Space& space, Problem problem) {
  Graph& graph = problem.graph;
  TN_RETURN_IF_ERROR(Decompose(graph, problem.node, catalog.ops()));
  Folder folder(MakeEvaluator(catalog, space));
  for (const Node& part : graph.nodes) {
    if (!folder.Fold(graph, part))
      return Unsupported("cannot work out ", Describe(graph, part), " ahead of the run");
  }
  std::vector<Tensor> results;
  for (const ValueId id : problem.node.outputs) results.push_back(graph.values[id].constant);
  return results;
}

StatusOr<std::vector<Tensor>> Evaluate(Catalog& catalog, const Space& space, const Node& node,
                                       std::span<const Tensor* const> inputs,
                                       std::span<const TypeSpec> types) {
  if (node.op->Is(kAlias)) return std::vector{inputs[0]->Reshaped(types[0].dims())};
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, catalog.OpenReference());
  TN_ASSIGN_OR_RETURN(Problem problem, Pose(node, inputs, types));
  View view([&](ValueId id) {
    const Value& value = problem.graph.values[id];
    return ValueFacts{"", &value.type, value.constant ? &value.constant : nullptr,
                      value.constant ? uint32_t{TN_VALUE_CONSTANT} : 0U};
  });
  const Environment& environment = device->environment();
  const StatusOr<const Claim*> claim =
      FindClaim(*device, environment, problem.graph, problem.node, view);
  if (!claim.ok() && node.op->decompose) return EvaluateParts(catalog, space, std::move(problem));
  TN_RETURN_IF_ERROR(claim.status());
  const tn_node* shown = view.Single(problem.node);
  WeightStore weights(environment);
  const KernelSite site{device, environment, space, weights};
  TN_ASSIGN_OR_RETURN(const auto kernel, Kernel::Create(site, *(*claim)->kernel, shown));
  TN_ASSIGN_OR_RETURN(const auto prepared,
                      kernel->Prepare(site, {}, types.size(), [&] { return shown; }));
  return Launch(site, *kernel, *prepared, problem);
}

}  // namespace

Evaluator MakeEvaluator(Catalog& catalog, const Space& space) {
  return [&catalog, space](const Node& node, std::span<const Tensor* const> inputs,
                           std::span<const TypeSpec> types) {
    return Evaluate(catalog, space, node, inputs, types);
  };
}

}  // namespace tenon::core
