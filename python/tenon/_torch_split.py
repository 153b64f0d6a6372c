"""Finds the ops of an export that Tenon cannot run, and splits the graph around them."""

from __future__ import annotations

import dataclasses
import operator
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx.passes.split_module import split_module
from torch.utils import _pytree as pytree

from tenon._errors import InvalidError, UnsupportedError
from tenon._runtime import Report
from tenon._torch_onnx import quietly, refuse_mutation
from tenon._torch_region import Region, Runner, Settings, value_of


@dataclasses.dataclass(frozen=True)
class Refusal:
    """An op that Tenon cannot run."""

    op: str
    source: str
    reason: str


def _source_of(node: torch.fx.Node) -> str:
    """The innermost line that is not PyTorch's own."""
    lines = re.findall(
        r'File "(.*)", line (\d+), in .*\n *(.*)', node.meta.get("stack_trace") or ""
    )
    own = [line for line in lines if not line[0].startswith(torch.__path__[0] + "/")] or lines
    return "{}:{}: {}".format(*own[-1]) if own else "an unknown line"


def _example(value: Any) -> Any:
    def number(size: Any) -> Any:
        # A size that depends on data has no example, and any will do.
        return (
            size if not hasattr(size, "node") else 2 if size.node.hint is None else size.node.hint
        )

    if isinstance(value, torch.Tensor):
        return torch.zeros([number(size) for size in value.shape], dtype=value.dtype)
    return number(value)


def _computes(node: torch.fx.Node) -> bool:
    results = pytree.tree_leaves(value_of(node))
    return (
        node.op == "call_function"
        and node.target is not operator.getitem
        and any(isinstance(result, torch.Tensor) for result in results)
    )


class Split:
    """An export in functional form, with each op tried alone."""

    def __init__(self, program: ExportedProgram, frozen: Sequence[int], settings: Settings) -> None:
        with quietly():
            program = program.run_decompositions({})
        refuse_mutation(program)
        self._module = program.graph_module
        self._settings = settings
        specs = program.graph_signature.input_specs
        known = {**program.state_dict, **program.constants}
        self._constants = [known[spec.target] for spec in specs if spec.target is not None]
        inputs = self._module.graph.find_nodes(op="placeholder")
        own = len(self._constants)
        self._frozen = {node.name for node in inputs[:own] + [inputs[own + i] for i in frozen]}
        self.refusals: dict[torch.fx.Node, Refusal] = {}
        reasons: dict[str, str | None] = {}
        for node in filter(_computes, self._module.graph.nodes):
            types = torch.fx.map_arg(
                (node.args, node.kwargs), lambda x: (repr(value_of(x)), x.name in self._frozen)
            )
            if (kind := repr((node.target, types))) not in reasons:
                reasons[kind] = self._try_alone(node)
            if (reason := reasons[kind]) is not None:
                self.refusals[node] = Refusal(str(node.target), _source_of(node), reason)

    def _try_alone(self, node: torch.fx.Node) -> str | None:
        graph = torch.fx.Graph()
        copies = {}
        for source in node.all_input_nodes:
            is_body = source.op == "get_attr"
            copies[source] = graph.node_copy(source) if is_body else graph.placeholder(source.name)
            copies[source].meta = dict(source.meta)
        graph.output((graph.node_copy(node, copies.__getitem__),))
        inputs = [source for source in node.all_input_nodes if source.op != "get_attr"]
        frozen = [place for place, source in enumerate(inputs) if source.name in self._frozen]
        region = Region(torch.fx.GraphModule(self._module, graph), frozen, self._settings)
        try:
            region.runner_for([_example(value_of(source)) for source in inputs])
        except (UnsupportedError, InvalidError) as error:
            return str(error)
        return None

    def runner(self, reports: list[Report]) -> Runner:
        """PyTorch runs the refused ops, and Tenon the stretches between. Each gets a report."""
        part_of: dict[torch.fx.Node, int] = {}
        part = 0  # Tenon's are even.
        for node in self._module.graph.nodes:
            if _computes(node) and part % 2 != (node in self.refusals):
                part += 1
            is_item = node.target is operator.getitem
            part_of[node] = part_of[node.args[0]] if is_item else part
        whole = split_module(self._module, None, part_of.__getitem__, keep_original_order=True)
        for call in whole.graph.find_nodes(op="call_module"):
            number = int(call.target.rpartition("_")[2])
            nodes = [node for node in part_of if part_of[node] == number and _computes(node)]
            if number % 2 == 1:
                refusals = [dataclasses.asdict(self.refusals[node]) for node in nodes]
                reports.append({"runs_on": "pytorch", "ops": refusals})
            elif nodes:
                frozen = [i for i, source in enumerate(call.args) if source.name in self._frozen]
                module = whole.get_submodule(call.target)
                region = Region(module, frozen, self._settings)
                reports.append(region.report)
                setattr(whole, call.target, _Part(region, module))
        return lambda *tensors: whole(*self._constants, *tensors)


class _Part(torch.nn.Module):  # type: ignore[misc]
    """A region that returns what its module would: one result bare, and several as a tuple."""

    def __init__(self, region: Region, module: torch.fx.GraphModule) -> None:
        super().__init__()
        self.region = region
        self.is_bare = isinstance(module.graph.output_node().args[0], torch.fx.Node)

    def forward(self, *arguments: Any) -> Any:
        results = self.region(*arguments)
        return results[0] if self.is_bare else tuple(results)
