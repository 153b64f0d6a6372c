"""The sweep must cover every numeric op, and find each one right. Nothing here asserts a speed."""

import numpy as np
import op_cases
import pytest
import sweep
from runtimes import Settings, Tenon

import tenon

# These move or hold strings and containers, or are parts of decompositions.
NOT_NUMERIC = ("Optional", "Sequence", "String", "RegexFullMatch", "TfIdfVectorizer", "tenon.")


def test_every_op_that_cpu_claims_has_a_case():
    ops = tenon.Runtime.current().ops("cpu")
    claimed = {op["name"] for op in ops if (op["native"] or op["borrowed"]) and not op["host"]}
    numeric = {name for name in claimed if not any(word in name for word in NOT_NUMERIC)}
    assert len(numeric) > 150
    assert numeric <= {case.op for case in op_cases.CASES}


@pytest.mark.parametrize("case", op_cases.CASES, ids=lambda case: case.name)
def test_a_case_is_right_and_borrows_no_kernel(case, tmp_path):
    model, inputs = case.build()
    (path := tmp_path / "node.onnx").write_bytes(model)
    assert not any(step["borrowed"] for step in tenon.load(path).compile("cpu").report()["steps"])
    actual = Tenon(path, Settings(2)).run(inputs)
    expected = sweep.start_peer(path, Settings(1))
    if expected is not None and not case.is_random:
        assert sweep.agree(actual, expected.run(inputs))


@pytest.mark.parametrize(
    "wrong", [np.float32([1, 2.001]), np.float32([1, np.nan]), np.float32([1]), np.float64([1, 2])]
)
def test_a_wrong_output_is_noticed(wrong):
    assert sweep.agree([np.float32([1, 2.0001])], [np.float32([1, 2])])
    assert not sweep.agree([wrong], [np.float32([1, 2])])
