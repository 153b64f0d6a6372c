"""What `tenon inspect` tells a vendor to write next."""

import re

import pytest
from harness import DIGITS, RELU_ONLY, report, save, tenon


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
