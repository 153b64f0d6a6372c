"""The ops' functions, operators and indexing. NumPy gives the expected values."""

import inspect
import operator
import random

import numpy as np
import pytest
from harness import PLUGINS

import tenon
from tenon import ops
from tenon.testing import assert_close


def test_every_op_has_a_documented_function():
    definitions = tenon.Runtime().ops()
    assert "com" in dir(ops)
    assert sum(name[0].isupper() for name in dir(ops)) == len(definitions) > 200
    for definition in definitions:
        function = getattr(ops, definition["name"].replace("tenon.", "Stateless"))
        assert function.__doc__.startswith(definition["doc"])
        named = {item["name"] for item in definition["inputs"] + definition["attributes"]}
        assert named <= set(inspect.signature(function).parameters)


def test_inputs_attributes_and_outputs_of_each_form():
    x = np.array([[[1, 2, 3, 4]]], np.float32)
    assert ops.Conv(x, [[[1, 10]]], pads=[1, 0]).tolist() == [[[10, 21, 32, 43]]]
    assert ops.Clip(x, None, 2).tolist() == [[[1, 2, 2, 2]]]
    assert ops.Concat([[1], [2.5]], axis=0).tolist() == [1, 2.5]
    assert ops.Cast(x, to=np.uint8).dtype == ops.Cast(x, to="u8").dtype == tenon.DType.U8
    assert ops.ConstantOfShape([2], value=np.array([7], "i2")).tolist() == [7, 7]
    assert ops.StringNormalizer(["a", "b"], stopwords=["a"]).tolist() == ["b"]
    assert [part.tolist() for part in ops.Split([1, 2, 3], [1, 2])] == [[1], [2, 3]]
    assert [part.tolist() for part in ops.TopK([3.0, 9.0], [1])] == [[9], [1]]
    assert ops.MaxPool(x, kernel_shape=[4]).tolist() == [[[4]]]
    assert ops.MaxPool(x, kernel_shape=[4], outputs=2)[1].tolist() == [[[3]]]
    assert ops.SequenceLength([x, x]).item() == 2
    body = tenon.Graph.parse(
        "(f32[] sum, f32[] item) => (next, step) { next = sum + item  step = next }"
    )
    assert ops.Scan([0.0, [1.0, 2.0]], body=body, num_scan_inputs=1)[1].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: ops.relu, AttributeError, "spelled Relu"),
        (lambda: ops.Nothing, AttributeError, 'no op "Nothing"'),
        (lambda: ops.nowhere.Nothing, AttributeError, 'no op "nowhere.Nothing"'),
        (lambda: ops.Relu(), TypeError, "Relu: missing"),
        (lambda: ops.Softmax([1.0], axis=0.5), TypeError, "axis must be of type int"),
        (lambda: ops.Softmax([1.0], axis=3), tenon.InvalidError, "Softmax"),
        (lambda: ops.Add(np.ones(2, "f4"), np.ones(2)), tenon.InvalidError, "f64"),
        (lambda: tenon.asarray([1]) * 0.5, tenon.InvalidError, "astype"),
        (lambda: tenon.asarray([1], "u8") + 256, tenon.InvalidError, "range of u8"),
        (lambda: tenon.asarray([1]) + None, TypeError, "unsupported operand"),
    ],
)
def test_mistakes_are_explained(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_a_plugins_ops_appear_when_it_loads():
    with tenon.Device("cpu", runtime=tenon.Runtime()):
        assert "acme" not in dir(ops)
        tenon.load_plugin(PLUGINS / "acme.json")
        assert dir(ops.acme) == ["Positives", "Scale"]
        assert ops.acme.Scale.__doc__.startswith("Multiplies by a constant.")
        assert ops.acme.Scale([1.0, 2.0], by=3).tolist() == [3, 6]
        with pytest.raises(tenon.UnsupportedError):
            ops.acme.Positives([1.0, -2.0])
        with tenon.Device("acme"):
            assert ops.acme.Positives([1.0, -2.0]).tolist() == [1]
    with tenon.Device("cpu", runtime=tenon.Runtime(plugin_path=[PLUGINS])):
        assert ops.acme.Scale(2.0).item() == 2


ARITHMETIC = "add sub mul floordiv mod eq ne lt le gt ge"


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        ("float32", f"{ARITHMETIC} truediv matmul"),
        ("int32", f"{ARITHMETIC} and_ or_ xor"),
        ("uint8", f"{ARITHMETIC} lshift rshift"),
        ("bool", "and_ or_ xor eq ne"),
    ],
)
def test_operators_mean_what_numpys_do(dtype, names):
    a = np.array([-7, -6, 0, 1, 6, 7]).astype(dtype)[:, None]
    b = np.array([[1, 2, 3] if dtype == "uint8" else [-2, 1, 3]]).astype(dtype)
    number = True if dtype == "bool" else 3
    for apply in (getattr(operator, name) for name in names.split()):
        assert_close(apply(tenon.asarray(a), b), apply(a, b))
        assert_close(apply(a, tenon.asarray(b)), apply(a, b))
        if apply is not operator.matmul:
            assert_close(apply(tenon.asarray(a), number), apply(a, number))
            assert_close(apply(number, tenon.asarray(b)), apply(number, b))


def test_operators_at_their_edges():
    a = np.array([1, -1, 0, 5, -5, 1], np.float32)
    b = np.array([0, 0, 0, np.inf, np.inf, 0.1], np.float32)
    with np.errstate(all="ignore"):
        assert_close([tenon.asarray(a) // b, tenon.asarray(a) % b], [a // b, a % b])
    x = tenon.asarray([1, -2])
    assert_close([x / 4, 1 / x, x / x], [[0.25, -0.5], [1, -0.5], [1, 1]])
    assert_close(
        [-x, abs(x), ~x, x**2, ~(x > 0)], [[-1, 2], [1, 2], [-2, 1], [1, 4], [False, True]]
    )
    assert (int(x[1]), float(x[0]), f"{x[0]:03}", [10, 20][x[0]], -2 in x) == (
        -2,
        1,
        "001",
        20,
        True,
    )
    assert [item.item() for item in x] == [1, -2]
    assert x.reshape(-1, 1).T.shape == x.reshape((1, 2)).shape == (1, 2)


def random_key(rng, shape):
    def item(size):
        bounds = [None, None, *range(-size - 2, size + 3)]
        return rng.choice(
            [
                rng.randrange(-size, size),
                slice(None),
                slice(rng.choice(bounds), rng.choice(bounds), rng.choice([None, 2, -1, -2])),
                slice(rng.choice(bounds), rng.choice(bounds)),
                [rng.randrange(-size, size) for _ in range(2)],
                np.array([[rng.randrange(size)] for _ in range(3)], np.int32),
                np.isin(np.arange(size), rng.sample(range(size), 2)),
            ]
        )

    key = [item(size) for size in shape]
    start = rng.randrange(len(key) + 1)
    if rng.random() < 0.4:
        key[start : rng.randrange(start, len(key) + 1)] = [...]
    elif rng.random() < 0.3:
        del key[start:]
    if rng.random() < 0.4:
        key.insert(rng.randrange(len(key) + 1), None)
    return tuple(key)


def test_indexing_means_what_numpys_does():
    rng = random.Random(0)
    array = np.arange(120).reshape(2, 3, 4, 5)
    keys = [array % 7 == 0, (0, array[0, ..., 0] % 3 == 0), [], (slice(10**30), -1)]
    for key in keys + [random_key(rng, array.shape) for _ in range(300)]:
        traced = tenon.function(lambda x, key=key: x[key], signature=["i64[a,b,c,d]"])
        for got in (tenon.asarray(array)[key], traced(array)):
            assert tenon.testing.difference(got, array[key]) == "", key


def test_indices_may_be_traced():
    pick = tenon.function(lambda x, i: (x[i], x[i:], x[i::-1]), signature=["i64[n]", "i32[]"])
    for i in (-4, 0, 2):
        row = [10, 11, 12, 13]
        assert_close(pick(row, i), (row[i], row[i:], row[i::-1]))


@pytest.mark.parametrize("key", [2, (0, 0), (..., ...), 0.5, True, [True], "a"])
def test_wrong_indices_are_refused(key):
    with pytest.raises(IndexError):
        tenon.asarray([1, 2])[key]
