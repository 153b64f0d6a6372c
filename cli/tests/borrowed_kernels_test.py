"""`bench` says how much time goes to borrowed kernels."""

import re

import pytest
from harness import TEST_PLUGINS, report, save, tenon

BORROWER = ("--plugin", TEST_PLUGINS / "borrower.json", "--device", "borrower", "--runs", 4)
NEG_AND_RELU = "(float[4096] x) => (float[4096] y) { a = Neg(x)  y = Relu(a) }"
TWO_RELUS = """(float[4096] x, double[4096] d) => (float[4096] y, double[4096] z) {
    y = Relu(x)  z = Relu(d) }"""


@pytest.mark.parametrize("flags", [(), ("--option", "isolate=true")], ids=["local", "isolated"])
def test_each_op_has_its_time_on_borrowed_kernels(flags):
    ops = {op["op"]: op for op in report("bench", save(NEG_AND_RELU), *BORROWER, *flags)["ops"]}
    assert ops["Relu"]["borrowed_ms"] == ops["Relu"]["ms"] > 0
    assert ops["Neg"]["borrowed_ms"] == 0


def test_the_table_marks_them_and_sums_them_up():
    text = tenon("bench", save(NEG_AND_RELU), *BORROWER).stdout
    share = re.search(r"^Relu .* (\S+%) +borrowed kernel$", text, re.M)[1]
    assert re.search(r"^Neg .*%$", text, re.M)
    assert f"\n{share} of the time goes to borrowed kernels" in text


def test_an_op_may_be_borrowed_for_some_of_its_nodes():
    (relu,) = report("bench", save(TWO_RELUS), *BORROWER)["ops"]
    assert 0 < relu["borrowed_ms"] < relu["ms"]
    assert " on a borrowed kernel" in tenon("bench", save(TWO_RELUS), *BORROWER).stdout


def test_nothing_is_said_where_none_is_used():
    model = save("(float[4096] x) => (float[4096] y) { y = Neg(x) }")
    assert not re.search("borrowed|NOTES", tenon("bench", model, *BORROWER).stdout)
