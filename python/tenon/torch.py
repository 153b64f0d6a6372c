"""Tenon as a back end of torch.compile, for inference.

    model = torch.compile(model.eval(), backend="tenon", options={"devices": "vulkan,cpu"})

docs/pytorch.md has the options. PyTorch finds this module by itself once the package is installed.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from tenon._errors import UnsupportedError
from tenon._runtime import Device, Report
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
    def forward(context: Any, run: Callable[..., Any], *arguments: Any) -> Any:
        return tuple(run(*arguments))

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise UnsupportedError(
            "Tenon runs inference only, and has no gradients. Train the model without this back end"
        )


def _storage_of(node: torch.fx.Node) -> StorageWeakRef | None:
    value = value_of(node)
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return StorageWeakRef(value.untyped_storage()) if is_dense else None


def _with_outputs(module: torch.fx.GraphModule, places: Sequence[int]) -> torch.fx.GraphModule:
    graph = torch.fx.Graph()
    outputs = graph.graph_copy(module.graph, {})
    graph.output(tuple(outputs[place] for place in places))
    return torch.fx.GraphModule(module, graph)


class _Compiled:
    """One graph from Dynamo."""

    def __init__(self, module: torch.fx.GraphModule, settings: Settings, fallback: bool) -> None:
        self._module, self._settings, self._fallback = module, settings, fallback
        inputs = module.graph.find_nodes(op="placeholder")
        outputs = module.graph.output_node().args[0]
        frozen = [place for place, node in enumerate(inputs) if _is_weight(node)]
        self._region: Runner = Region(module, frozen, settings, self._split)
        _reports.append(self._region.report)
        values = [value_of(node) for node in outputs]
        self._has_gradients = any(getattr(value, "requires_grad", False) for value in values)
        # The code after a graph break may count on the layout that PyTorch would have given.
        self._orders = {
            place: value.dim_order()
            for place, value in enumerate(values)
            if isinstance(value, torch.Tensor) and not _is_row_major(value)
        }
        # It may also write through a view of an input, which therefore has to stay one.
        given = {_storage_of(node) for node in inputs} - {None}
        self._viewed = [place for place, node in enumerate(outputs) if _storage_of(node) in given]
        self._views = _with_outputs(module, self._viewed)
        self._views.graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
        self._views.recompile()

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
            results = list(self._module(*arguments))
        if self._region is self._module:
            return results
        for place, order in self._orders.items():
            dense = results[place]
            results[place] = torch.empty_permuted(dense.shape, order, dtype=dense.dtype).copy_(
                dense
            )
        return results

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        if self._has_gradients:
            results = list(_WithoutGradients.apply(self._run, *arguments))
        else:
            results = self._run(*arguments)
        if self._viewed and self._region is not self._module:
            for place, view in zip(self._viewed, self._views(*arguments), strict=True):
                results[place] = view
        return tuple(results)


def _is_weight(node: torch.fx.Node) -> bool:
    """Dynamo passes parameters and buffers as inputs, and notes that their memory will stay."""
    noted = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return isinstance(value_of(node), torch.nn.Parameter) or noted is not None


def _is_row_major(tensor: torch.Tensor) -> bool:
    return bool(tensor.layout != torch.strided or tensor.dim_order() == tuple(range(tensor.ndim)))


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
