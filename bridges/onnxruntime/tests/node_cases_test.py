"""ONNX's node cases through the bridge: every op's attributes and dtypes must cross unchanged."""

import node_cases
import numpy as np
import oracle
from sessions import parts, session


def expected_and_inputs(name, model):
    """None for a case that ONNX Runtime cannot load, or whose tensors its package cannot pass."""
    inputs = node_cases.arrays(name, "input", model.graph.input)
    expected = node_cases.arrays(name, "output", model.graph.output)
    if inputs is None or expected is None:
        return None
    if any(a.dtype.isbuiltin != 1 or a.dtype.kind not in "biuf" for a in inputs + expected):
        return None
    try:
        oracle.session(model)
    except Exception as error:
        if "NOT_IMPLEMENTED" not in str(error):
            return None
    return expected, {port.name: a for port, a in zip(model.graph.input, inputs, strict=True)}


def test_the_cases_that_tenon_takes_give_the_stored_outputs():
    tried, taken, wrong = 0, 0, []
    for name in node_cases.NAMES:
        model = node_cases.model(name)
        if (case := expected_and_inputs(name, model)) is None:
            continue
        tried += 1
        try:
            opened = session(model, threads=1, keep_borrowed="true")
            if not parts(opened):
                continue
            taken += 1
            for got, want in zip(opened.run(None, case[1]), case[0], strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-7, strict=True)
        except Exception as error:
            wrong.append(f"{name}: {str(error).strip()[:200]}")
    print(f"Tenon took {taken} of {tried} cases")
    assert not wrong, "\n".join(wrong)
    assert taken > 0.95 * tried > 1000
