"""The `cpu` plugin's products of floats with packed weights, against NumPy in 64 bits."""

import numpy as np
import pytest
from builder import Builder
from cpu_isas import instruction_sets

import tenon

DTYPES = ["u4", "i4", "u8", "i8", "u2", "i2"]
# These have no products of bytes, and so never round.
EXACT_ISAS = ("portable", "neon")


def weights(b, columns, depth, by_column=True):
    """A DequantizeLinear of random weights of any kind, and its result as [columns, depth]."""
    dtype = b.rng.choice(DTYPES)
    block = int(b.rng.choice([0, -1, 16, 32, 32, 40, 64, 128]))  # 0 is by column, and -1 one scale.
    shape = {0: (columns,), -1: ()}.get(block) if block <= 0 else (columns, -(-depth // block))
    w, scales, points = (
        b.integers(dtype, (columns, depth)),
        b.scales(0.1, shape),
        b.integers(dtype, shape),
    )
    kind = b.rng.integers(3)
    if kind > 0:
        points = np.full(shape, points.flat[0] if kind == 1 else 0, points.dtype)

    def spread(x):
        x = x.astype(np.float64)
        return np.repeat(x, block, 1)[:, :depth] if block > 0 else x.reshape(-1, 1)

    real = (w.astype(np.float64) - spread(points)) * spread(scales)
    stored = [np.array(x if by_column else x.T, order="C") for x in (w, scales, points)]
    axis = int(by_column == (block > 0))
    return b.DequantizeLinear(*stored[: 3 - (kind == 2)], axis=axis, block_size=max(block, 0)), real


def run(b, y, isa, op, **options):
    program = tenon.load(b.model(y)).compile(threads=3, **{"cpu.isa": isa}, **options)
    assert [step["op"] for step in program.report()["steps"]] == [f"tenon.Quantized{op}"]
    return program.run(b.inputs)[0].numpy()


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("seed", range(120))
def test_random_products(seed, isa):
    b = Builder(seed)
    rows, columns, depth = (
        int(b.rng.choice(n)) for n in ([1, 2, 3, 4, 7, 70], [1, 8, 37, 200], [5, 32, 100, 1030])
    )
    is_gemm = bool(b.rng.integers(2))
    x = b.input("f32", rows, depth)
    w, real = weights(b, columns, depth, by_column=is_gemm)
    bias = np.float32(b.rng.normal(size=columns)) if is_gemm else 0
    y = b.Gemm(x, w, bias, transB=1) if is_gemm else b.MatMul(x, w)
    op = "Gemm" if is_gemm else "MatMul"
    expected = b.inputs[x] @ real.T + bias
    terms = np.abs(b.inputs[x]) @ np.abs(real.T) + np.abs(bias)
    assert np.all(np.abs(run(b, y, isa, op) - expected) <= 1e-6 * terms)

    # No input is rounded by more than half a step of its row's range.
    steps = np.abs(b.inputs[x]).max(1, keepdims=True) / 127
    errors = np.abs(run(b, y, isa, op, precision="fast") - expected)
    assert np.all(errors <= 1e-6 * terms + steps / 2 * np.linalg.norm(real, axis=1) * 3)


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("dtype", ["u4", "u8", "i8"])
def test_inputs_that_are_whole_steps_give_exact_sums_at_the_ends_of_both_ranges(dtype, isa):
    b = Builder()
    x = b.input("f32", 6, 96)
    b.inputs[x] = np.float32([[127] * 96, [-127] * 96, *b.rng.choice([-127, 0, 3, 127], (4, 96))])
    w = b.integers(dtype, (96, 20))
    w[:, 0], w[:, 1] = w.astype(int).max(), w.astype(int).min()
    y = b.MatMul(x, b.DequantizeLinear(w, np.ones((3, 20), np.float32), axis=0, block_size=32))
    actual = run(b, y, isa, "MatMul", precision="fast")
    np.testing.assert_array_equal(actual, b.inputs[x] @ w.astype(np.float64))


@pytest.mark.parametrize("isa", [isa for isa in instruction_sets() if isa not in EXACT_ISAS])
def test_rounding_keeps_zeros_and_spreads_what_is_not_finite_only_along_its_row(isa):
    b = Builder()
    x = b.input("f32", 5, 64)
    b.inputs[x][0], b.inputs[x][1] = 0, 1e-44
    b.inputs[x][2, 40], b.inputs[x][3, 7] = np.nan, np.inf
    y = b.MatMul(x, b.DequantizeLinear(b.integers("i4", (64, 9)), np.float32(0.5)))
    fast, exact = (run(b, y, isa, "MatMul", precision=each) for each in ("fast", "exact"))
    assert np.all(np.abs(fast[:2]) < 1e-40)
    assert not np.isfinite(fast[2:4]).any()
    assert 1e-4 < np.abs(fast[4] - exact[4]).max() < 0.5


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("seed", range(30))
def test_random_embeddings(seed, isa):
    b = Builder(seed)
    table, real = weights(b, 21, int(b.rng.choice([3, 32, 77, 256])))
    ids = b.input("i32", 2, 9)
    b.inputs[ids] = np.int32(b.rng.integers(-21, 21, (2, 9)))
    actual = run(b, b.Gather(table, ids), isa, "Gather")
    np.testing.assert_array_equal(actual, np.float32(real)[b.inputs[ids]])
