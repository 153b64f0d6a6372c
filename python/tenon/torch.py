"""Tenon as a back end of torch.compile, for inference.

    model = torch.compile(model.eval(), backend="tenon", options={"devices": "vulkan,cpu"})

docs/pytorch.md has the options. PyTorch finds this module by itself once the package is installed.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from tenon._errors import UnsupportedError
from tenon._runtime import Device, Report
from tenon._torch_layout import Layout
from tenon._torch_region import Region, Runner, Settings, value_of
from tenon._torch_split import Refusal, Split

__all__ = ["backend", "report"]

_reports: list[Report] = []


def report(*, clear: bool = False) -> list[Report]:
    """What has run where: an entry for each graph, or part of one. See docs/pytorch.md."""
    entries = copy.deepcopy([entry for entry in _reports if entry.get("compiles") != 0])
    if clear:
        _reports.clear()
    return entries


class _WithoutGradients(torch.autograd.Function):  # type: ignore[misc]
    """Lets a model run outside torch.no_grad, and refuses only a backward pass through it."""

    @staticmethod
    def forward(context: Any, run: Callable[..., Any], detached: list[int], *arguments: Any) -> Any:
        results = run(*arguments)
        context.mark_non_differentiable(*(results[place] for place in detached))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise UnsupportedError(
            "Tenon runs inference only, and has no gradients. Train the model without this back end"
        )


def _with_assertions_as_outputs(module: torch.fx.GraphModule) -> tuple[Any, list[Any]]:
    """The exporter would drop them. This also gives each one's further arguments."""
    graph = torch.fx.Graph()
    outputs = list(graph.graph_copy(module.graph, {}))
    messages = []
    for node in graph.find_nodes(op="call_function", target=torch._assert_async):
        outputs.append(node.args[0])
        messages.append(node.args[1:])
        graph.erase_node(node)
    graph.output(tuple(outputs))
    return torch.fx.GraphModule(module, graph) if messages else module, messages


class _Compiled:
    """One graph from Dynamo."""

    def __init__(self, module: torch.fx.GraphModule, settings: Settings, fallback: bool) -> None:
        self._module, self._settings, self._fallback = module, settings, fallback
        inputs = module.graph.find_nodes(op="placeholder")
        frozen = [place for place, node in enumerate(inputs) if _is_weight(node)]
        exported, self._assertions = _with_assertions_as_outputs(module)
        self._region: Runner = Region(exported, frozen, settings, self._split)
        _reports.append(self._region.report)
        self._layout = Layout(module)
        values = [value_of(node) for node in module.graph.output_node().args[0]]
        tensors = {place: value for place, value in enumerate(values) if torch.is_tensor(value)}
        self._detached = [place for place, value in tensors.items() if not value.requires_grad]
        self._has_gradients = len(self._detached) < len(tensors)
        switches = module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
        self._last_grad_mode = switches[-1].args[0] if switches else None

    def _split(
        self, program: torch.export.ExportedProgram, frozen: list[int], error: Exception
    ) -> Runner:
        split = Split(program, frozen, self._settings)
        if not split.refusals:
            raise UnsupportedError(str(error)) from error
        if not self._fallback:
            raise UnsupportedError(_describe([*split.refusals.values()])) from None
        return split.runner(_reports)

    def _run(self, *arguments: Any) -> list[Any]:
        try:
            results = list(self._region(*arguments))
        except UnsupportedError as error:
            if not self._fallback:
                raise UnsupportedError(
                    f"Tenon cannot run this graph on {self._settings.devices}: {error}\n"
                    'To let PyTorch run what Tenon cannot, pass options={"fallback": True}'
                ) from error.__cause__
            whole = {"op": "the whole graph", "source": "", "reason": str(error)}
            _reports.append({"runs_on": "pytorch", "ops": [whole]})
            self._region = self._module
            return list(self._module(*arguments))
        for message in reversed(self._assertions):
            torch._assert_async(results.pop(), *message)
        self._layout.arrange(results, arguments)
        return results

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        if self._region is self._module:
            return tuple(self._module(*arguments))
        if self._has_gradients:
            results = list(_WithoutGradients.apply(self._run, self._detached, *arguments))
        else:
            results = self._run(*arguments)
        if self._region is not self._module:
            self._layout.restore_views_of_inputs(results, arguments)
        if self._last_grad_mode is not None:
            torch.set_grad_enabled(self._last_grad_mode)
        return tuple(results)


def _is_weight(node: torch.fx.Node) -> bool:
    """Dynamo passes parameters and buffers as inputs, and notes that their memory will stay."""
    noted = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return isinstance(value_of(node), torch.nn.Parameter) or noted is not None


def _describe(refusals: Sequence[Refusal]) -> str:
    lines = dict.fromkeys(
        f"  {each.op}, at {each.source}\n    " + each.reason.replace("\n", "\n    ")
        for each in refusals
    )
    return "these ops have no device:\n" + "\n".join(lines)


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Sequence[Any]]:
    """What `backend="tenon"` names. Tenon has no use for a `mode`."""
    given = dict(options or {})
    device = Device.current()
    if "devices" not in given:
        given = {"devices": device.devices, **device.options, **given}
    devices, runtime = given.pop("devices"), given.pop("runtime", device.runtime)
    fallback = bool(given.pop("fallback", False))
    given = {"threads": torch.get_num_threads(), "share_threads": True, **given}
    return torch.compiler.disable(  # type: ignore[no-any-return]
        _Compiled(module, Settings(devices, runtime, given), fallback).__call__
    )


# An installed package has an entry point, by which PyTorch registers it.
if "tenon" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, "tenon")
