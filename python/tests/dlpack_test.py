"""Capsules in both directions, field by field, by DLPack 1.1 and the array API standard."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from harness import PLUGINS

import tenon

READ_ONLY, IS_COPIED = 1, 2
CUDA = 2


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned, with its parts spelled out."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


POINTER_OF = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def contents(capsule):
    managed = Managed.from_address(POINTER_OF(capsule, b"dltensor_versioned"))
    managed.owner = capsule
    return managed


class Producer:
    """Gives NumPy's capsule with some fields replaced, and notes what it was asked for."""

    def __init__(self, array, **fields):
        self.array, self.fields = array, fields

    def __dlpack__(self, **settings):
        self.asked = settings
        capsule = self.array.__dlpack__(**settings)
        for name, value in self.fields.items():
            setattr(contents(capsule), name, value)
        return capsule


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def numbers():
    return np.array([[0, 1, 2], [3, 4, 5]], np.float32)


def test_version_1_is_asked_for_first_and_version_0_still_taken():
    producer = Producer(numbers())
    for source in (producer, OldProducer(numbers())):
        assert np.shares_memory(tenon.from_dlpack(source).numpy(), source.array)
    assert producer.asked == {"max_version": (1, 1)}
    assert tenon.from_dlpack(Producer(numbers(), minor=99)).tolist() == numbers().tolist()


def test_null_strides_and_a_byte_offset():
    array = numbers()
    producer = Producer(array, strides=None, data=array.ctypes.data - 7, byte_offset=7)
    tensor = tenon.from_dlpack(producer, copy=False)
    assert (tensor.tolist(), tensor.numpy().ctypes.data) == (array.tolist(), array.ctypes.data)


def test_no_elements_need_no_data_and_a_scalar_no_shape():
    assert tenon.from_dlpack(Producer(np.zeros((2, 0), "f"), data=None)).type == "f32[2,0]"
    assert tenon.from_dlpack(Producer(np.array(7), shape=None, strides=None)).tolist() == 7


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"major": 2}, "DLPack 2"),
        ({"lanes": 4}, "4 lanes"),
        ({"code": 0, "bits": 4}, "4 bits"),
        ({"code": 6, "bits": 1}, "1 bits"),
        ({"code": 3}, "type 3"),
        ({"device_type": CUDA}, "copy=True"),
        ({"data": None}, "no data"),
        ({"ndim": -1}, "capsule"),
    ],
)
def test_what_cannot_be_taken_is_a_buffer_error_and_is_released(fields, words):
    array = numbers()
    alive = weakref.ref(array)
    with pytest.raises(BufferError, match=words) as caught:
        tenon.from_dlpack(Producer(array, **fields))
    assert isinstance(caught.value, tenon.UnsupportedError)
    del array, caught
    gc.collect()
    assert alive() is None


def test_the_producers_own_error_reaches_the_caller():
    with pytest.raises(BufferError, match="byte order"):
        tenon.from_dlpack(Producer(np.zeros(2, ">f4")))


@pytest.mark.parametrize("wrap", [np.asarray, tenon.asarray, Producer, OldProducer])
def test_a_copy_may_be_demanded_or_forbidden(wrap):
    array = numbers()
    for copy in (True, False):
        tensor = tenon.from_dlpack(wrap(array), copy=copy)
        assert tensor.tolist() == array.tolist()
        assert np.shares_memory(tensor.numpy(), array) != copy


def test_only_a_demanded_copy_asks_for_the_cpu():
    producer = Producer(numbers())
    tenon.from_dlpack(producer, copy=True)
    assert producer.asked["dl_device"] == (1, 0)


# NumPy aligns complex64 as its parts are.
HALF_ALIGNED = np.arange(6, dtype=np.float32)[1:5].view(np.complex64)
ODD_BOOLS = np.array([0, 255, 2, 1], np.uint8).view(bool)


@pytest.mark.parametrize("array", [numbers().T, HALF_ALIGNED, ODD_BOOLS, ODD_BOOLS[::-1]])
def test_what_kernels_could_not_read_in_place_is_copied(array):
    want = np.array(array.tolist(), array.dtype).tobytes()
    program = tenon.Graph.parse(f"({tenon.DType.of(array.dtype)}[*] x) => (x) {{}}").compile()
    for source in (array, Producer(array)):
        assert tenon.asarray(source).numpy().tobytes() == want
        assert program.run(source)[0].numpy().tobytes() == want
        with pytest.raises(BufferError, match="must be copied"):
            tenon.from_dlpack(source, copy=False)


def test_a_bound_array_of_bools_is_shared_whatever_it_holds():
    executor = tenon.Executor(tenon.Graph.parse("(bool[4] x) => (y) { y = Not(x) }").compile())
    x, y = ODD_BOOLS.copy(), ODD_BOOLS.copy()
    executor.bind_input("x", x)
    executor.bind_output("y", y)
    x[:] = [True, False, False, True]
    executor.run()
    assert y.tobytes() == b"\0\1\1\0"


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("give", [np.asarray, Producer, tenon.asarray])
def test_any_byte_but_0_that_is_written_to_bound_bools_is_true(device, give):
    text = "(bool[11] x) => (x, a, b, c) { a = Not(x)  b = Cast<to = f32>(x)  c = Xor(x, true) }"
    executor = tenon.Executor(tenon.Graph.parse(text).compile(device))
    raw = np.zeros(11, np.uint8)
    executor.bind_input("x", give(raw.view(bool)))
    for place, byte in ((3, 2), (10, 255), (0, 1)):
        raw[:] = 0
        raw[place] = byte
        truth = raw != 0
        want = [truth, ~truth, truth.astype(np.float32), ~truth]
        assert [y.numpy().tobytes() for y in executor.run()] == [y.tobytes() for y in want]
        assert raw[place] == byte


def test_such_bytes_are_true_in_a_sequence_a_constant_and_an_attribute():
    raw = np.zeros(1, np.uint8)
    flag = tenon.asarray(raw.view(bool))
    items = tenon.sequence([flag])
    raw[0] = 2
    text = "(sequence<bool[1]> s) => (y) { y = Cast<to = f32>(SequenceAt(s, 0)) }"
    assert tenon.Graph.parse(text).compile().run(items)[0].tolist() == [1]
    assert tenon.function(lambda: flag.astype("f32"))().tolist() == [1]
    assert tenon.ops.ConstantOfShape([2], value=flag).numpy().tobytes() == b"\1\1"


@pytest.mark.parametrize("give", [np.asarray, Producer])
@pytest.mark.parametrize("step", [1, 2])
def test_a_bound_array_that_has_to_be_copied_is_read_afresh_too(give, step):
    graph = tenon.Graph.parse("(bool[2] x) => (y) { y = Cast<to = f32>(x) }")
    executor = tenon.Executor(graph.compile())
    raw = np.full(2 * step, 7, np.uint8)[::step]
    executor.bind_input("x", give(raw.view(bool)))
    raw[:] = [0, 9]
    assert executor.run()[0].tolist() == [0, 1]
    raw[:] = [1, 0]
    executor.start()
    executor.wait()
    assert executor.output("y").tolist() == [1, 0]
    executor.run([False, False])
    assert executor.run()[0].tolist() == [0, 0]


def test_an_output_is_bound_only_to_memory_that_its_owner_sees_written():
    executor = tenon.Executor(tenon.Graph.parse("(f32[2,3] x) => (y) { y = Neg(x) }").compile())
    for target in (Producer(numbers()), OldProducer(numbers())):
        executor.bind_output("y", target)
        executor.run(numbers())
        assert target.array.tolist() == (-numbers()).tolist()
    for flags, words in ((READ_ONLY, "read-only"), (IS_COPIED, "a copy")):
        with pytest.raises(tenon.InvalidError, match=words):
            executor.bind_output("y", Producer(numbers(), flags=flags))


@pytest.mark.parametrize(
    ("name", "code", "bits"),
    [
        *(("i8", 0, 8), ("u64", 1, 64), ("f16", 2, 16), ("bf16", 4, 16), ("c64", 5, 64)),
        *(("bool", 6, 8), ("f8e4m3fn", 10, 8), ("f8e4m3fnuz", 11, 8), ("f8e5m2", 12, 8)),
        *(("f8e5m2fnuz", 13, 8), ("f8e8m0", 14, 8)),
    ],
)
def test_the_fields_of_a_tensor_that_is_given(name, code, bits):
    tensor = tenon.asarray(np.ones((2, 3)), name)
    given = contents(tensor.__dlpack__(max_version=(7, 0), dl_device=(1, 0), copy=False))
    assert (given.major, given.flags, given.device_type, given.device_id) == (1, READ_ONLY, 1, 0)
    assert (given.code, given.bits, given.lanes) == (code, bits, 1)
    assert (given.ndim, given.shape[:2], given.strides[:2]) == (2, [2, 3], [3, 1])
    assert given.data + given.byte_offset == tensor.numpy().ctypes.data


def test_a_copy_that_is_given_says_so():
    tensor = tenon.asarray(numbers())
    given = contents(tensor.__dlpack__(max_version=(1, 0), copy=True))
    assert given.flags == IS_COPIED
    assert given.data != tensor.numpy().ctypes.data
    assert ctypes.string_at(given.data, 24) == numbers().tobytes()
    with tenon.Device("opaque", runtime=tenon.Runtime(plugin_path=[PLUGINS])):
        assert contents((tensor * 2).__dlpack__(max_version=(1, 0))).flags & IS_COPIED


def test_empty_tensors_and_scalars_are_given():
    empty = tenon.asarray(np.zeros((2, 0), "f"))
    assert contents(empty.__dlpack__(max_version=(1, 0))).data is None
    assert np.from_dlpack(empty).shape == (2, 0)
    assert np.from_dlpack(tenon.asarray(7)).tolist() == 7


@pytest.mark.parametrize("version", [None, (0, 8)])
def test_an_old_consumer_gets_an_old_capsule(version):
    assert '"dltensor"' in repr(tenon.asarray([1]).__dlpack__(max_version=version))


@pytest.mark.parametrize("copy", [None, True, False])
def test_what_cannot_be_given_is_a_buffer_error(copy):
    for tensor in (tenon.asarray(["a"]), tenon.asarray([1], "i4"), tenon.sequence([[1], [2]])):
        with pytest.raises(BufferError, match="DLPack"):
            tensor.__dlpack__(copy=copy)
    for settings in ({"stream": 1}, {"dl_device": (CUDA, 0)}, {"dl_device": (1, 1)}):
        with pytest.raises(BufferError, match="CPU"):
            tenon.asarray([1]).__dlpack__(copy=copy, **settings)
