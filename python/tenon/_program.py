"""Graphs, the programs that they are compiled into, and the executors that run those."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

from tenon import _core, _pickles
from tenon._arrays import TensorLike, asarray, writable_view
from tenon._core import Tensor
from tenon._dtypes import DType
from tenon._runtime import Device, DeviceInfo, Path, Report, Runtime, c_options, flat_options, to_c
from tenon._type_spec import TypeSpec


class ModelProto(Protocol):
    """A model of the `onnx` package."""

    def SerializeToString(self) -> bytes: ...


class ExportedProgram(Protocol):
    """What `torch.export.export` gives."""

    @property
    def graph_signature(self) -> object: ...


def _ports(listed: list[Report]) -> dict[str, TypeSpec]:
    return {port["name"]: TypeSpec(port["type"]) for port in listed}


def _with_devices(
    devices: str | DeviceInfo | None, options: dict[str, object]
) -> dict[str, object]:
    if devices is None:
        current = Device.current()
        devices, options = current.devices, {**current.options, **options}
    outputs = options.pop("outputs", None)
    if outputs is not None:
        names = [outputs] if isinstance(outputs, str) else outputs
        if not isinstance(names, Sequence) or not names or len(set(names)) != len(names):
            raise TypeError(f"`outputs` lists one or more distinct names, and is not {outputs!r}")
        options["output"] = {name: place for place, name in enumerate(names)}
    return {**options, "devices": devices.id if isinstance(devices, DeviceInfo) else devices}


def has_control_flow(description: str) -> bool:
    """Whether the graph that this JSON describes has any."""
    return any(node["bodies"] for node in json.loads(description)["nodes"])


class Graph:
    """A model, loaded or built. Ops on its values add nodes to it. It pickles as ONNX."""

    _raw: _core.Graph

    def __init__(self, *, runtime: Runtime | None = None) -> None:
        self._raw = _core.Graph((runtime or Runtime.current())._raw)

    @classmethod
    def _of(cls, raw: _core.Graph) -> Self:
        graph = cls.__new__(cls)
        graph._raw = raw
        return graph

    @classmethod
    def load(
        cls,
        model: Path | bytes | ModelProto | ExportedProgram,
        /,
        *,
        runtime: Runtime | None = None,
        external_data: Mapping[str, bytes] | None = None,
        **options: object,
    ) -> Self:
        """Imports ONNX or a compiled file, from a path or from memory, or an ExportedProgram.

        A file may change or go afterwards.
        A model in memory finds its external weights in `external_data`, by their locations, or in
        the folder that the option `external_dir` names.
        """
        if isinstance(model, str | os.PathLike):
            source = to_c(model)
        elif isinstance(model, bytes | bytearray | memoryview):
            source = bytes(model)
        elif hasattr(model, "SerializeToString"):
            source = model.SerializeToString()
        elif isinstance(model, getattr(sys.modules.get("torch.export"), "ExportedProgram", ())):
            from tenon._torch_onnx import to_onnx

            exported = to_onnx(model)
            source, external_data = exported.model, exported.weights
        else:
            raise TypeError(
                "a model is a path, bytes, a ModelProto or an ExportedProgram, "
                f"not {type(model).__name__}"
            )
        files = [
            (location, _core.reinterpret(data, DType.U8, [memoryview(data).nbytes]))
            for location, data in (external_data or {}).items()
        ]
        owner = (runtime or Runtime.current())._raw
        is_path = isinstance(model, str | os.PathLike)
        return cls._of(_core.Graph.load(owner, source, is_path, c_options(options), files))

    @classmethod
    def parse(cls, text: str, /, *, runtime: Runtime | None = None) -> Self:
        """From graph text: "(f32[n,3] x) => (y) { y = Relu(x) }"."""
        return cls._of(_core.Graph.parse((runtime or Runtime.current())._raw, text))

    def save(self, path: Path) -> None:
        """Writes standard ONNX, atomically. Weights past 2 GiB go to a file beside it."""
        self._raw.save(to_c(path))

    def save_compiled(
        self,
        path: Path,
        devices: str | DeviceInfo | None = None,
        *,
        shapes: Mapping[str, Sequence[Sequence[int]]] = {},
        **options: object,
    ) -> None:
        """Compiles it as for a Program, and writes a file whose programs compile nothing.

        `shapes` lists those of each input whose own is not fixed: `{"x": [(1, 128), (8, 128)]}`.
        """
        stated = {
            name: ",".join("x".join(map(str, shape)) for shape in each)
            for name, each in shapes.items()
        }
        self._raw.save_compiled(
            to_c(path), c_options(_with_devices(devices, {**options, "shapes": stated}))
        )

    def to_onnx(self) -> bytes:
        """The bytes that `save` would write."""
        return self._raw.to_onnx()

    def copy(self) -> Self:
        """One that changes by itself from now on."""
        return self._of(self._raw.copy())

    def input(self, name: str, type: str | TypeSpec) -> Tensor:
        """Adds an input, and returns its value."""
        return self._raw.input(name, str(TypeSpec(type)))

    def constant(self, value: TensorLike) -> Tensor:
        """Adds a copy of the tensor, and returns its value."""
        return self._raw.constant(asarray(value))

    def output(self, value: TensorLike, name: str | None = None) -> None:
        """Makes any value an output."""
        self._raw.output(asarray(value), name)

    def value(self, number: int) -> Tensor:
        """The value that has this number in `describe`."""
        return self._raw.value(number)

    def extract(self, inputs: Sequence[int], outputs: Sequence[int]) -> Self:
        """The part that computes some values from others, by their numbers in `describe`."""
        return self._of(self._raw.extract(inputs, outputs))

    def describe(self, *, with_nodes: bool = True) -> Report:
        """The inputs and outputs, and every node and value. See docs/reports.md."""
        report: Report = json.loads(self._raw.describe(with_nodes))
        return report

    @property
    def inputs(self) -> dict[str, TypeSpec]:
        """The types of the inputs, by name and in order."""
        return _ports(self.describe(with_nodes=False)["inputs"])

    @property
    def outputs(self) -> dict[str, TypeSpec]:
        """The types of the outputs, by name and in order."""
        return _ports(self.describe(with_nodes=False)["outputs"])

    @property
    def defaults(self) -> dict[str, TypeSpec]:
        """The types of the inputs that have a default, which a run may replace by name."""
        return _ports(self.describe(with_nodes=False)["defaults"])

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the model's `metadata_props`. `describe` has its version and doc string."""
        return dict(self.describe(with_nodes=False)["model"]["metadata"])

    def compile(self, devices: str | DeviceInfo | None = None, **options: object) -> Program:
        """See Program."""
        return Program(self, devices, **options)

    def __getstate__(self) -> tuple[int, bytes]:
        return _pickles.VERSION, self.to_onnx()

    def __setstate__(self, state: tuple[int, bytes]) -> None:
        _pickles.check_version(state[0])
        self._raw = Graph.load(state[1])._raw

    def __repr__(self) -> str:
        sides = (self.inputs, self.outputs)
        inputs, outputs = (", ".join(f"{t} {name}" for name, t in side.items()) for side in sides)
        return f"<tenon.Graph ({inputs}) => ({outputs})>"


load = Graph.load


class Program(_core.Program):
    """A graph compiled for a list of devices like "vulkan,cpu", or else for the current Device.

    No other device is used. The options are those of tn_options_set, such as `threads=2`,
    `precision="fast"` and `shape={"x": (8, 128)}`. `outputs=["logits"]` computes only those, and
    may name inner values. A compiled file brings its own devices and options. A pickle holds the
    graph and the options, and unpickling compiles again.
    """

    def __init__(
        self, graph: Graph, /, devices: str | DeviceInfo | None = None, **options: object
    ) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"a program is made of a Graph, as from tenon.load, not {graph!r:.60}")
        self._source = graph.copy()
        ports = self._source.describe(with_nodes=False)
        self._stored_options = ports["compiled"]["options"] if ports["compiled"] else {}
        devices = self._stored_options.get("devices") if devices is None else devices
        self._options = dict(flat_options(_with_devices(devices, options)))
        types = [(port["name"], port["type"]) for port in ports["inputs"] + ports["defaults"]]
        super().__init__(self._source._raw, c_options(self._options), types)

    def report(self) -> Report:
        """Where each node runs and why, the copies, and the memory. See docs/reports.md."""
        report: Report = json.loads(self._report())
        return report

    def statistics(self) -> Report:
        """Counters and memory in use, over the program and all its executors."""
        report: Report = json.loads(self._statistics())
        return report

    def take_trace(self) -> Report:
        """The timeline so far, in the format that Perfetto reads. It needs `trace=True`."""
        report: Report = json.loads(self._trace())
        return report

    def placed_graph(self) -> Graph:
        """The graph that devices were given, whose numbers the report uses."""
        return Graph._of(self._graph())

    @property
    def inputs(self) -> dict[str, TypeSpec]:
        """The types of the inputs, by name and in order."""
        return _ports(self.report()["inputs"])

    @property
    def outputs(self) -> dict[str, TypeSpec]:
        """The types of the outputs, by name and in order."""
        return _ports(self.report()["outputs"])

    @property
    def states(self) -> dict[str, TypeSpec]:
        """The types of the states, by the names of their inputs. See docs/state.md."""
        return _ports(self.report()["states"])

    def __reduce__(self) -> tuple[Any, ...]:
        options = self._stored_options | self._options
        return Program._restore, (_pickles.VERSION, self._source, options)

    @staticmethod
    def _restore(version: int, graph: Graph, options: dict[str, str]) -> Program:
        _pickles.check_version(version)
        return Program(graph, **options)

    def __repr__(self) -> str:
        return f"<tenon.Program on {self._options['devices']}>"


class Executor(_core.Executor):
    """Runs a program, with its own memory and bindings, for one thread at a time.

    An input or output is known by its name, or by its place from 0.
    """

    def bind_output(self, key: str | int, array: Any) -> None:
        """Has runs write the output into a dense, writable array of its type. None undoes it."""
        self._bind_output(key, None if array is None else writable_view(array))

    def output_type(self, key: str | int) -> TypeSpec:
        """The type that the output will have with the inputs bound now."""
        return TypeSpec(self._output_type(key))
