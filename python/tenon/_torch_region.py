"""Runs one FX graph, from Dynamo or a part of one, as a Tenon program.

The graph is exported when it is first called, with the dimensions that Dynamo left free. It is
exported again only for shapes that break an assumption of that export, and compiled again only when
its parameters change.
"""

from __future__ import annotations

import collections
import dataclasses
import threading
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
import torch.fx.traceback
from torch.export import Dim, ExportedProgram

from tenon._arrays import asarray
from tenon._errors import InvalidError, UnsupportedError
from tenon._program import Graph, Program
from tenon._runtime import Report, Runtime
from tenon._torch_onnx import quietly, root_cause, to_onnx
from tenon._torch_ops import computes_sizes_inexactly
from tenon._torch_weights import Watch

SHAPES_KEPT = 256
EXPORTS_KEPT = 32

Runner = Callable[..., Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `options` of torch.compile gave."""

    devices: str
    runtime: Runtime
    options: Mapping[str, object]


def value_of(node: torch.fx.Node) -> Any:
    """The fake tensor or symbolic number that stands for its result."""
    return node.meta.get("example_value", node.meta.get("val"))


class _Float:
    """Dynamo passes a float that has varied as a tensor, which the graph asks for its item."""

    def __init__(self, number: float) -> None:
        self.item = lambda: number


class _Inputs:
    """Sorts a graph's inputs into tensors, sizes of those, and numbers that an export fixes."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        self.nodes = graph.find_nodes(op="placeholder")
        self.tensors: list[int] = []
        self.numbers: list[int] = []
        self.sizes: dict[int, tuple[int, int]] = {}  # Which of `tensors`, and which axis.
        axes: dict[Any, tuple[int, int]] = {}
        for place, node in enumerate(self.nodes):
            is_float = getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False) and all(
                user.target == "item" for user in node.users
            )
            if isinstance(value_of(node), torch.Tensor) and not is_float:
                for axis, size in enumerate(value_of(node).shape):
                    if isinstance(size, torch.SymInt):
                        axes.setdefault(size.node.expr, (len(self.tensors), axis))
                self.tensors.append(place)
        for place, node in enumerate(self.nodes):
            value = value_of(node)
            if isinstance(value, torch.SymInt) and value.node.expr in axes:
                self.sizes[place] = axes[value.node.expr]
            elif node.users and place not in self.tensors:
                self.numbers.append(place)

    def numbers_in(self, arguments: Sequence[Any]) -> list[Any]:
        return [
            _Float(each.item()) if isinstance(each, torch.Tensor) else each
            for each in (arguments[place] for place in self.numbers)
        ]

    def free_axes(self, place: int) -> dict[int, Any]:
        sizes = value_of(self.nodes[place]).shape
        return {axis: Dim.AUTO for axis, size in enumerate(sizes) if isinstance(size, torch.SymInt)}


class _OfTensors(torch.nn.Module):  # type: ignore[misc]
    """The graph as a module that takes only its tensors."""

    def __init__(self, module: torch.fx.GraphModule, inputs: _Inputs, numbers: list[Any]) -> None:
        super().__init__()
        self.module, self.inputs, self.numbers = module, inputs, numbers

    def forward(self, *tensors: torch.Tensor) -> Any:
        arguments: list[Any] = [0] * len(self.inputs.nodes)
        places = self.inputs.tensors + self.inputs.numbers
        for place, value in zip(places, [*tensors, *self.numbers], strict=True):
            arguments[place] = value
        for place, (tensor, axis) in self.inputs.sizes.items():
            arguments[place] = tensors[tensor].shape[axis]
        # Each op then keeps the line of the model that it came from.
        with torch.fx.traceback.preserve_node_meta():
            interpreter = torch.fx.Interpreter(self.module)
            interpreter.extra_traceback = False
            return interpreter.run(*arguments)


def _blank(tensor: torch.Tensor, device: str = "cpu") -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def _user_inputs(program: ExportedProgram) -> list[Any]:
    names = set(program.graph_signature.user_inputs)
    return [value_of(node) for node in program.graph.nodes if node.name in names]


def _shapes_test(program: ExportedProgram) -> Callable[[Sequence[torch.Tensor]], bool]:
    """Whether tensors meet all that the export assumed, of which ONNX would check nothing."""
    fakes = _user_inputs(program)
    shapes: Any = fakes[0].fake_mode.shape_env if fakes else None
    code = shapes and shapes.produce_guards_expression(fakes, ignore_static=False)
    return lambda tensors: (
        not code or shapes.evaluate_guards_expression(code, [_blank(t, "meta") for t in tensors])
    )


def _to_torch(result: Any, like: Any) -> Any:
    """An ordinary tensor. It must have the type that PyTorch expects."""
    if not isinstance(like, torch.Tensor):
        return result.item()
    tensor = torch.from_dlpack(result, copy=True)
    sizes = zip(like.shape, tensor.shape, strict=False)
    if (
        tensor.dtype != like.dtype
        or tensor.ndim != like.ndim
        or any(isinstance(expected, int) and expected != size for expected, size in sizes)
    ):
        raise UnsupportedError(
            f"PyTorch's ONNX exporter made a result of {result.type} where PyTorch has "
            f"{like.dtype} of shape {list(like.shape)}"
        )
    return tensor


class OnTenon:
    """One export, with a program for each set of weights that it is called with."""

    def __init__(
        self, program: ExportedProgram, frozen: Sequence[int], settings: Settings, report: Report
    ) -> None:
        inputs = _user_inputs(program)
        self._outputs = [value_of(node) for node in program.graph.output_node().args[0]]
        for value in (*inputs, *self._outputs):
            if isinstance(value, torch.Tensor) and (value.is_complex() or value.is_quantized):
                raise UnsupportedError(f"it has a tensor of {value.dtype}")
        self._frozen = frozen
        self._fed = [place for place in range(len(inputs)) if place not in frozen]
        self._exported = to_onnx(program, {place: f"given{place}" for place in frozen})
        self._settings = settings
        self._report = report
        self._programs: dict[tuple[int, ...], tuple[Watch, Program]] = {}
        self._lock = threading.Lock()

    def program_for(self, tensors: Sequence[torch.Tensor]) -> Program:
        weights = [tensors[place] for place in self._frozen]
        # Dynamo gives one graph to all instances of a model's class.
        owner = tuple(map(id, weights))
        with self._lock:
            known = self._programs.get(owner)
            if known is not None and known[0].is_current(weights):
                return known[1]
            for weight in weights if known is None else ():
                weakref.finalize(weight, _forget, weakref.ref(self), owner)
            self._programs.pop(owner, None)
            del known
            watch = Watch(weights)
            self._programs[owner] = (watch, program := self._compile(watch))
            return program

    def _compile(self, watch: Watch) -> Program:
        given = dict(zip((f"given{p}" for p in self._frozen), watch.contents(), strict=True))
        graph = Graph.load(
            self._exported.model,
            runtime=self._settings.runtime,
            external_data=self._exported.weights | given,
        )
        program = graph.compile(self._settings.devices, **self._settings.options)
        steps = (step["device"] for step in program.report()["steps"] if step["device"])
        self._report["kernels"] = dict(collections.Counter(steps))
        self._report["compiles"] += 1
        return program

    def __call__(self, *tensors: torch.Tensor) -> list[Any]:
        results = self.program_for(tensors).run(*(asarray(tensors[p]) for p in self._fed))
        return [*map(_to_torch, results, self._outputs)]


def _forget(runner: weakref.ref[OnTenon], owner: tuple[int, ...]) -> None:
    if (alive := runner()) is not None:
        alive._programs.pop(owner, None)


class Region:
    """`frozen` are the places of the inputs that are parameters or buffers.

    If Tenon cannot run an export, `otherwise` gets it, the places of its frozen inputs and the
    error. It gives another way to run it, or raises.
    """

    def __init__(
        self,
        module: torch.fx.GraphModule,
        frozen: Collection[int],
        settings: Settings,
        otherwise: Callable[[ExportedProgram, list[int], Exception], Runner] | None = None,
    ) -> None:
        self._module = module
        self._inputs = _Inputs(module.graph)
        tensors = list(enumerate(self._inputs.tensors))
        self._frozen = [i for i, p in tensors if p in frozen and not self._inputs.free_axes(p)]
        self._varying = [i for i, _ in tensors if i not in self._frozen]
        self._settings = settings
        self._otherwise = otherwise
        self._exports: list[tuple[str, Callable[[Sequence[torch.Tensor]], bool], Runner]] = []
        self._by_shapes: dict[object, Runner] = {}
        self._lock = threading.Lock()
        self.report: Report = {"runs_on": "tenon", "kernels": {}, "exports": 0, "compiles": 0}

    def runner_for(self, arguments: Sequence[Any]) -> tuple[Runner, list[torch.Tensor]]:
        """What runs the graph on these, and the tensors to call that with."""
        tensors = [arguments[place] for place in self._inputs.tensors]
        # As text, NaN equals itself, and 0.0 differs from -0.0.
        numbers = repr([float(n) if torch.is_tensor(n) else n for n in self._numbers(arguments)])
        key = (numbers, *(tensors[i].shape for i in self._varying))
        if (runner := self._by_shapes.get(key)) is not None:
            return runner, tensors
        with self._lock:
            fitting = (r for fixed, fits, r in self._exports if fixed == numbers and fits(tensors))
            if (runner := next(fitting, None)) is None:
                program, runner = self._export(arguments, tensors)
                self._exports = [(numbers, _shapes_test(program), runner), *self._exports]
                del self._exports[EXPORTS_KEPT:]
            if len(self._by_shapes) >= SHAPES_KEPT or len(self._exports) == EXPORTS_KEPT:
                self._by_shapes.clear()
            self._by_shapes[key] = runner
        return runner, tensors

    def _numbers(self, arguments: Sequence[Any]) -> list[Any]:
        return [arguments[place] for place in self._inputs.numbers]

    def _export(
        self, arguments: Sequence[Any], tensors: list[torch.Tensor]
    ) -> tuple[ExportedProgram, Runner]:
        for tensor in tensors:
            if tensor.device.type != "cpu" or tensor.layout != torch.strided:
                raise InvalidError(
                    f"a tensor is {tensor.layout} on {tensor.device}. Tenon takes dense tensors on "
                    "the CPU, and moves them to its own devices itself"
                )
        self.report["exports"] += 1
        free = tuple(self._inputs.free_axes(place) for place in self._inputs.tensors)
        module = _OfTensors(self._module, self._inputs, self._inputs.numbers_in(arguments))
        try:
            with quietly():
                program = torch.export.export(
                    module,
                    tuple(map(_blank, tensors)),
                    dynamic_shapes=(free,) if any(free) else None,
                )
                if any(free) and computes_sizes_inexactly(program):
                    program = torch.export.export(module, tuple(map(_blank, tensors)))
        except Exception as error:
            raise UnsupportedError(f"PyTorch cannot export it: {root_cause(error)}") from error
        try:
            runner = OnTenon(program, self._frozen, self._settings, self.report)
            runner.program_for(tensors)
        except (UnsupportedError, InvalidError) as error:
            if self._otherwise is None:
                raise
            return program, self._otherwise(program, self._frozen, error)
        return program, runner

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        runner, tensors = self.runner_for(arguments)
        return runner(*tensors)
