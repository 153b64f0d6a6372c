"""What `tenon inspect` tells a vendor to write next."""

import re

import numpy as np
import pytest
from builder import Builder
from harness import DIGITS, RELU_ONLY, TEST_PLUGINS, report, save, tenon


def missing(model, devices="relu_only,cpu", *flags, **options):
    return report("inspect", model, *RELU_ONLY, "--device", devices, *flags, **options)[
        "missing_kernels"
    ]


@pytest.mark.parametrize(("devices", "status"), [("relu_only,cpu", 0), ("relu_only", 1)])
def test_kernels_come_in_the_order_of_the_work_that_they_would_take(devices, status):
    work = {
        "Conv": 16 * 8 * 8 * 9 + 32 * 4 * 4 * 16 * 9,
        "MaxPool": 16 * 8 * 8 + 32 * 4 * 4,
        "Gemm": 128 * 10,
        "Relu": 32 * 4 * 4,
    }
    total = sum(work.values()) + 16 * 8 * 8  # The Relu that the device does run.
    rows = missing(DIGITS, devices, status=status)
    assert [(row["op"], row["dtype"]) for row in rows] == [(op, "f32") for op in work]
    assert [row["share"] for row in rows] == pytest.approx([n / total for n in work.values()])
    assert [row["nodes"] for row in rows] == [2, 2, 1, 1]
    assert [row["declined"] is not None for row in rows] == [False, False, False, True]
    assert {"MatMul", "Add"} <= set(rows[2]["parts"])

    text = tenon("inspect", DIGITS, *RELU_ONLY, "--device", devices, status=status).stdout
    table = text[text.index("What to write next for relu_only:0") :]
    assert re.search(r"Conv +f32 +2 +95\.0%\n +MaxPool", table)
    assert re.search(r"Relu .*declined: rows of 4 are <too narrow>", table)


def test_each_main_dtype_is_a_kernel_of_its_own():
    model = save("""(bool[100] c, float[100] a, int32[100] b, double[900] d)
        => (float[100] x, int32[100] y, double[900] z) {
            x = Where(c, a, a)  y = Where(c, b, b)  z = Exp(d) }""")
    assert [(row["op"], row["dtype"]) for row in missing(model)] == [
        ("Exp", "f64"),
        ("Where", "f32"),
        ("Where", "i32"),
    ]


def test_bodies_count_too():
    model = save("""(bool c, float[8] x) => (float[8] y) {
        y = If<then_branch = t () => (float[8] a) { a = Exp(x) },
               else_branch = e () => (float[8] b) { b = Relu(x) }>(c) }""")
    assert [(row["op"], row["share"]) for row in missing(model)] == [("Exp", 0.5)]


def test_a_device_that_runs_everything_is_told_nothing():
    assert missing(DIGITS, "cpu") == []
    assert "What to write" not in tenon("inspect", DIGITS).stdout


def test_a_float_device_is_told_each_member_of_a_group_that_it_lacks():
    b = Builder()
    x = b.dq(b.input("u8", 8, 16), 0.1)
    y = b.Relu(b.MatMul(x, b.dq(b.integers("i8", (16, 8)), 0.1)))
    rows = missing(save(b.model(b.q(y, 0.5))))
    assert [(row["op"], row["dtype"], row["share"], row["quantized_op"]) for row in rows] == [
        ("DequantizeLinear", "u8", 1, None),
        ("MatMul", "f32", 1, "tenon.QuantizedMatMul"),
        ("QuantizeLinear", "f32", 1, None),
    ]


def weights_in_blocks(b):
    w = b.dq(b.integers("i4", (32, 8)), b.scales(0.1, (2, 8)), axis=0, block_size=16)
    return b.MatMul(b.input("f32", 4, 32), w)


def transposed_weights(b):
    w = b.Transpose(b.dq(b.integers("i8", (8, 32)), b.scales(0.1, 8), axis=0))
    return b.q(b.MatMul(b.dq(b.input("u16", 4, 32), 0.1), w), 0.5, 0, "i8")


def qlinear(b):
    x, w, zero = b.input("u8", 4, 32), b.integers("u8", (32, 8)), np.uint8(0)
    return b.QLinearMatMul(x, 0.1, zero, w, 0.1, zero, 0.5, zero)


def integer_product(b):
    sums = b.MatMulInteger(b.input("u8", 4, 32), b.integers("i8", (32, 8)))
    return b.Mul(b.Cast(sums, to=1), b.scales(0.1, 8))


@pytest.mark.parametrize(
    ("spelling", "dtypes", "weights", "flags"),
    [
        (weights_in_blocks, ["f32"], "i4", ["PER_BLOCK"]),
        (transposed_weights, ["i8", "u16"], "i8", ["PER_CHANNEL"]),
        (qlinear, ["u8"], "u8", []),
        (integer_product, ["f32", "u8"], "i8", ["PER_CHANNEL"]),
    ],
)
def test_a_device_with_quantised_claims_is_told_what_a_claim_needs(
    spelling, dtypes, weights, flags
):
    b = Builder()
    model = save(b.model(spelling(b), spelling(b)))
    plugin = ["--plugin", TEST_PLUGINS / "quantized_add.json"]
    (row,) = missing(model, "quantized_add,cpu", *plugin)
    assert (row["op"], row["nodes"], row["declined"]) == ("tenon.QuantizedMatMul", 2, None)
    assert (row["dtypes"], row["weight_dtypes"]) == (dtypes, [weights])
    assert row["flags"] == ["TN_CLAIM_" + flag for flag in flags]


def test_a_quantised_node_in_a_body_is_named_too():
    model = save("""(bool c, uint8[8] x) => (uint8[8] y) {
        y = If<then_branch = t () => (uint8[8] a) <float s = {0.1}> {
                   r = DequantizeLinear(x, s)  e = Exp(r)  a = QuantizeLinear(e, s) },
               else_branch = e () => (uint8[8] b) { b = Identity(x) }>(c) }""")
    rows = missing(model, "quantized_add,cpu", "--plugin", TEST_PLUGINS / "quantized_add.json")
    assert [(row["op"], row["dtypes"], row["nodes"]) for row in rows] == [
        ("tenon.QuantizedExp", ["u8"], 1)
    ]
