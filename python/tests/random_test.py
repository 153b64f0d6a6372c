"""Stateless random functions, and generators."""

import copy
import pickle

import numpy as np
import onnxruntime
import pytest

import tenon
from tenon import random


def test_bits_are_philoxs():
    """The first of Random123's known answers for Philox4x32-10."""
    assert random.bits(random.seed(0), 4).tolist() == [
        0x6627E8D5,
        0xE169C58D,
        0xBC57AC4C,
        0x9B00DBD8,
    ]


def test_distributions_have_their_moments_and_ranges():
    state, count = random.seed(1), 20_000
    normal = random.normal(state, count, 3, 2, dtype="f64").numpy()
    assert abs(normal.mean() - 3) < 4 * 2 / count**0.5
    assert abs(normal.std() - 2) < 4 * 2 / (2 * count) ** 0.5
    uniform = random.uniform(state, [2, count], -1, 3).numpy()
    assert -1 <= uniform.min() < -0.99 < 2.99 < uniform.max() <= 3
    dice = np.bincount(random.integers(state, count, 1, 7).numpy())
    assert dice[0] == 0
    assert np.abs(dice[1:] - count / 6).max() < 4 * (count * 5 / 36) ** 0.5
    wide = random.integers(state, 100, -(2**63), 2**63 - 1).numpy()
    assert wide.min() < -(2**62) < 2**62 < wide.max()


def noisy(generator, x):
    def step(i, x):
        return i + 1, tenon.cond(i > 0, lambda: x + generator.normal(tenon.ops.Shape(x)), lambda: x)

    (child,) = generator.split(1)
    return tenon.while_loop(lambda i, _: i < 3, step, (0, x))[1] + child.uniform()


def test_a_generator_gives_the_same_numbers_traced_as_at_once():
    plain, passed, outside = (random.Generator(5) for _ in range(3))
    by_argument, by_closure = tenon.function(noisy), tenon.function(lambda x: noisy(outside, x))
    x, seen = tenon.asarray([0.0, 0.0]), set()
    for _ in range(3):
        expected = noisy(plain, x)
        tenon.testing.assert_close([by_argument(passed, x), by_closure(x)], [expected] * 2)
        seen.update(expected.tolist())
    assert len(seen) == 6
    assert plain.state.tolist() == passed.state.tolist() == outside.state.tolist() == [5, 9]
    by_argument(plain, x)
    assert by_argument.trace_count == by_closure.trace_count == 1


def test_a_generator_is_saved_and_restored():
    generator = random.Generator(2**64 - 1)
    draw = tenon.function(lambda: generator.bits(2))
    draw()
    state = generator.state
    twins = [pickle.loads(pickle.dumps(generator)), copy.copy(generator)]
    expected = draw().tolist()
    generator.state = state
    assert draw().tolist() == expected
    for twin in (*twins, random.Generator.from_state(state.numpy())):
        assert twin.bits(2).tolist() == expected
    with pytest.raises(tenon.InvalidError, match=r"must be i64\[2\]"):
        generator.state = [1, 2, 3]


def test_split_generators_are_unrelated():
    parent = random.Generator(0)
    draws = [each.uniform(2000).numpy() for each in (*parent.split(3), parent)]
    assert np.abs(np.corrcoef(draws) - np.eye(4)).max() < 4 / 2000**0.5


def test_a_saved_function_takes_and_gives_the_state():
    generator = random.Generator(3)
    graph = tenon.function(lambda: generator.uniform(3)).trace()
    session = onnxruntime.InferenceSession(graph.to_onnx())
    numbers, state = session.run(["output", "next_state"], {"state": generator.state.numpy()})
    assert numbers.tolist() == generator.uniform(3).tolist()
    assert state.tolist() == generator.state.tolist()


def test_a_generator_is_never_duplicated():
    generator = random.Generator(0)
    with pytest.raises(tenon.InvalidError, match="cannot hold a generator"):
        tenon.function(lambda g: g)(generator)
    with pytest.raises(tenon.InvalidError, match="twice"):
        tenon.function(lambda g: g.bits() + generator.bits())(generator)
