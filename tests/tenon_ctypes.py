"""The C API of the build tree's libtenon, for tests written in Python.

    runtime = Runtime()
    program = runtime.load(model).compile(devices="reference")
    (y,) = program.run({"x": x})

A build with sanitizers cannot be loaded into Python, so label such tests `unsanitized`.
"""

import ctypes as c
import json
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

BUILD_DIR = Path(os.environ.get("TENON_BUILD_DIR") or Path(__file__).parents[1] / "build/release")
INVALID, UNSUPPORTED, OUT_OF_MEMORY, DEVICE_LOST, CANCELLED, NOT_FOUND, INTERNAL = range(1, 8)
TENSOR, SEQUENCE, OPTIONAL = range(3)


class _String(c.Structure):
    _fields_ = (("data", c.c_void_p), ("length", c.c_uint64))


class _Info(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("kind", c.c_int32),
        ("dtype", c.c_int32),
        ("rank", c.c_int32),
        ("dims", c.POINTER(c.c_int64)),
        ("data", c.c_void_p),
        ("bytes", c.c_uint64),
        ("count", c.c_uint64),
        ("device", c.c_char_p),
    )


lib = c.CDLL(str(BUILD_DIR / "lib" / "libtenon.so"))
lib.tn_text_view.restype = _String
lib.tn_status_message.restype = c.c_char_p
lib.tn_program_input_name.restype = c.c_char_p
lib.tn_program_output_name.restype = c.c_char_p


class Error(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def call(name, *args):
    """Calls tn_NAME and raises its status. A Python int is passed as 32 bits, and a str as text."""
    function = getattr(lib, f"tn_{name}")
    function.restype = c.c_void_p
    status = c.c_void_p(function(*(os.fsencode(a) if isinstance(a, str) else a for a in args)))
    if status:
        error = Error(lib.tn_status_code(status), lib.tn_status_message(status).decode())
        lib.tn_status_release(status)
        raise error


def call_for_bytes(name, *args):
    """For a function whose last argument receives a tn_text."""
    text = c.c_void_p()
    call(name, *args, c.byref(text))
    view = lib.tn_text_view(text)
    result = c.string_at(view.data, view.length)
    lib.tn_text_release(text)
    return result


class _Handle:
    """Owns what the function `name` writes to its last argument. Can be passed to `call`."""

    def __init__(self, name, *args):
        self._release = getattr(lib, f"tn_{type(self).__name__.lower()}_release")
        self._as_parameter_ = c.c_void_p()
        call(name, *args, c.byref(self._as_parameter_))

    def __del__(self):
        self._release(self._as_parameter_)


class Options(_Handle):
    def __init__(self, settings):
        super().__init__("options_create")
        for key, value in settings.items():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            call("options_set", self, key, text)


class Tensor(_Handle):
    @staticmethod
    def of(value):
        """From an array, a non-empty list of arrays (a sequence), or a Tensor."""
        if isinstance(value, Tensor):
            return value
        if isinstance(value, list):
            data = numpy_helper.from_list(value).SerializeToString()
            return Tensor("tensor_from_onnx", SEQUENCE, data, c.c_uint64(len(data)))
        data = numpy_helper.from_array(np.asarray(value)).SerializeToString()
        return Tensor("tensor_from_onnx", TENSOR, data, c.c_uint64(len(data)))

    def info(self):
        """The tn_tensor_info."""
        info = _Info(size=c.sizeof(_Info))
        call("tensor_describe", self, c.byref(info))
        return info

    def numpy(self):
        """A copy: an array, a list for a sequence, and for an optional its item or None."""
        info = self.info()
        if info.kind != TENSOR:
            items = [Tensor("tensor_item", self, c.c_uint64(i)).numpy() for i in range(info.count)]
            return items if info.kind == SEQUENCE else next(iter(items), None)
        data = call_for_bytes("tensor_to_onnx", Tensor("tensor_to_host", self))
        return numpy_helper.to_array(onnx.TensorProto.FromString(data))


class Runtime(_Handle):
    def __init__(self, *plugins, **options):
        super().__init__("runtime_create", Options(options))
        for plugin in plugins:
            call("runtime_load_plugin", self, str(plugin), None)

    def devices(self, plugin=None):
        return json.loads(call_for_bytes("runtime_devices", self, plugin))

    def ops(self, device=None):
        return json.loads(call_for_bytes("runtime_ops", self, device))

    def load(self, model, external_data=None, **options):
        """From a path, a ModelProto or its bytes. `external_data` maps locations to bytes."""
        settings = Options(options)
        for location, data in (external_data or {}).items():
            _LENT.append(data)
            size = c.c_uint64(len(data))
            call("options_add_external_data", settings, location, data, size, None, None)
        if isinstance(model, str | Path):
            return Graph("graph_load", self, str(model), settings)
        data = model if isinstance(model, bytes) else model.SerializeToString()
        return Graph("graph_load_memory", self, data, c.c_uint64(len(data)), settings)

    def parse(self, text):
        return Graph("graph_parse", self, text)


# Memory that was handed over with no release function, and so must never go.
_LENT = []


class Graph(_Handle):
    def describe(self, with_nodes=True):
        return json.loads(call_for_bytes("graph_describe", self, int(with_nodes)))

    def save(self, path):
        call("graph_save", self, str(path))

    def to_onnx(self):
        return onnx.ModelProto.FromString(call_for_bytes("graph_save_memory", self))

    def compile(self, options=None, **more):
        """Keys that are not identifiers, such as "shape:x", go in `options`."""
        return Program("program_compile", self, Options({**(options or {}), **more}))


class Program(_Handle):
    @property
    def input_names(self):
        count = lib.tn_program_input_count(self)
        return [lib.tn_program_input_name(self, i).decode() for i in range(count)]

    @property
    def output_names(self):
        count = lib.tn_program_output_count(self)
        return [lib.tn_program_output_name(self, i).decode() for i in range(count)]

    def report(self):
        return json.loads(call_for_bytes("program_report", self))

    def statistics(self):
        return json.loads(call_for_bytes("program_statistics", self))

    def run(self, inputs=()):
        return Executor(self).run(inputs)


class Executor(_Handle):
    def __init__(self, program):
        super().__init__("executor_create", program)
        self._inputs, self._outputs = program.input_names, program.output_names

    def bind(self, name, value):
        call("executor_bind_input", self, self._inputs.index(name), Tensor.of(value))

    def keep_on_device(self, name):
        call("executor_keep_on_device", self, self._outputs.index(name), 1)

    def output(self, name):
        return Tensor("executor_output", self, self._outputs.index(name))

    def launch(self, inputs=()):
        """Binds inputs, given by name or in order, and runs."""
        named = (
            inputs if isinstance(inputs, dict) else dict(zip(self._inputs, inputs, strict=False))
        )
        for name, value in named.items():
            self.bind(name, value)
        call("executor_run", self)

    def run(self, inputs=()):
        """Launches, and returns a copy of every output."""
        self.launch(inputs)
        return [self.output(name).numpy() for name in self._outputs]


def make_model(nodes, inputs, outputs, opset=21, constants=None, **fields):
    """A ModelProto. `inputs` and `constants` map names to arrays; `outputs` are names."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in inputs.items()
    ]
    tensors = [
        numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", ports, results, tensors)
    fields.setdefault("opset_imports", [helper.make_opsetid("", opset)])
    return helper.make_model(graph, ir_version=10, **fields)
