"""Tensors to and from NumPy."""

import gc
import pickle
import weakref

import numpy as np
import onnx
import pytest
from harness import PLUGINS
from onnx import numpy_helper

import tenon
from tenon import DType


class Foreign:
    """An array of a library that Tenon knows only by DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **settings):
        return self.array.__dlpack__(**settings)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", list(DType), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 3)])
def test_every_dtype_crosses_as_onnx_reads_it(dtype, shape):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 3 - dtype.name.startswith("I")
    array = (
        np.asarray(numbers).astype(str if dtype == DType.STRING else float).astype(dtype.numpy())
    )
    tensor = tenon.asarray(array)
    assert (tensor.dtype, tensor.shape) == (dtype, shape)
    written = numpy_helper.to_array(onnx.TensorProto.FromString(tensor.to_onnx()))
    read = tenon.from_onnx(numpy_helper.from_array(array).SerializeToString()).numpy()
    for copy in (tensor.numpy(), written, read, pickle.loads(pickle.dumps(tensor)).numpy()):
        assert (copy.dtype, copy.shape) == (array.dtype, shape)
        assert repr(copy.tolist()) == repr(array.tolist())


@pytest.mark.parametrize("wrap", [lambda a: a, Foreign], ids=["numpy", "dlpack"])
def test_dense_arrays_are_shared_both_ways_and_kept_alive(wrap):
    array = np.arange(6, dtype=np.float32).reshape(2, 3).copy()
    tensor = tenon.asarray(wrap(array))
    views = [tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor)]
    assert all(np.shares_memory(view, array) and not view.flags.writeable for view in views)
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), array)
    alive = weakref.ref(array)
    del array, tensor
    gc.collect()
    assert alive() is not None
    assert views[2][1, 2] == 5
    del views
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("wrap", [lambda a: a, Foreign], ids=["numpy", "dlpack"])
def test_arrays_in_other_layouts_are_copied(wrap):
    array = np.arange(24).reshape(2, 3, 4)
    for other in (array.T, array[:, ::-1, 1::2], np.broadcast_to(array[:1, :1], (2, 3, 4))):
        assert tenon.asarray(wrap(other)).tolist() == other.tolist()


def test_swapped_and_unaligned_bytes_are_read_rightly():
    assert tenon.asarray(np.array([1, 2], ">i4")).tolist() == [1, 2]
    unaligned = np.frombuffer(b"\0" + np.array([1.5, 2], "f4").tobytes(), "f4", offset=1)
    assert tenon.asarray(unaligned).tolist() == [1.5, 2]


def test_python_values_get_the_usual_dtypes():
    values = [1, 1.5, True, 1j, "é\0", [[1, 2.5]], [], np.float64(1), [tenon.asarray(1, "u8"), 2]]
    assert [str(tenon.asarray(value).type) for value in values] == [
        *("i64[]", "f32[]", "bool[]", "c64[]", "string[]", "f32[1,2]", "f32[0]", "f64[]", "u8[2]")
    ]
    assert tenon.asarray(["é\0", ""]).tolist() == ["é\0", ""]
    assert tenon.asarray([1.9], "i8").type == "i8[1]"


@pytest.mark.parametrize("value", [None, {}, [1, None], np.array([1, "a"], object), 1 << 70])
def test_what_is_no_tensor_is_refused(value):
    with pytest.raises(TypeError):
        tenon.asarray(value)


def test_sequences_and_optionals():
    items = tenon.sequence([[1.0], [2.0, 3.0]])
    assert (items.type, len(items), items[-1].tolist()) == ("sequence<f32[?]>", 2, [2, 3])
    copy = pickle.loads(pickle.dumps(tenon.optional(items)))
    assert [item.tolist() for item in copy.numpy()] == [[1], [2, 3]]
    assert pickle.loads(pickle.dumps(tenon.optional(None, "u8"))).numpy() is None


@pytest.mark.parametrize("wrap", [lambda empty: empty, tenon.optional])
def test_onnx_states_no_dtype_for_an_empty_container(wrap):
    value = wrap(tenon.sequence([], "u8"))
    data, kind = value.to_onnx(), value.type.kind
    assert tenon.from_onnx(data, kind=kind, dtype="u8").type == value.type
    with pytest.raises(tenon.InvalidError, match="needs a dtype"):
        tenon.from_onnx(data, kind=kind)
    with pytest.raises(tenon.InvalidError, match="holds i64"):
        tenon.from_onnx(wrap(tenon.sequence([[1]])).to_onnx(), kind=kind, dtype="u8")


def test_a_result_stays_on_its_device_until_it_is_read():
    with tenon.Device("opaque", runtime=tenon.Runtime(plugin_path=[PLUGINS])):
        y = tenon.asarray([1.0, 2.0]) * 2
    assert (y.device, y.to_host().device) == ("opaque:0", None)
    assert y.tolist() == np.from_dlpack(y).tolist() == [2, 4]
    assert repr(y + 1) == "<f32[2] [3., 5.]>"
    with pytest.raises(BufferError, match="opaque:0"):
        np.from_dlpack(y, copy=False)


def test_type_specs():
    spec = tenon.TypeSpec.composite('a "b"', {"x": "f32[n,?,3]", "y": "sequence<i64[*]>"})
    assert (spec.kind, spec.name, spec.fields["x"].shape) == ("composite", 'a "b"', ("n", None, 3))
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert tenon.TypeSpec("f32[2,3]").common("f32[4,3]") == "f32[?,3]"
    assert not tenon.TypeSpec("f32[n]").is_compatible_with("f64[n]")
    with pytest.raises(tenon.InvalidError, match="not a dtype"):
        tenon.TypeSpec("float[2]")
