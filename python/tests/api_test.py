"""What release 1.0 made public stays as it is, and may only be added to."""

import ast
import pickle
import pickletools
from pathlib import Path

import api_record
import pytest

import tenon

RECORDED = api_record.parse(api_record.RECORD.read_text())
PICKLE = Path(__file__).with_name("release_1_0.pickle")


def test_nothing_recorded_is_removed_or_changed():
    assert api_record.breaks(RECORDED, api_record.current()) == []


def test_every_addition_is_recorded():
    assert api_record.current() == RECORDED, "run scripts/regenerate.sh"


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("(a)", None, True),
        ("(a, b)", "(b, a)", True),
        ("(a, b)", "(a, c)", True),
        ("(a, b=1)", "(a)", True),
        ("(a, b=1)", "(a, b=2)", True),
        ("(a, b=1)", "(a, b)", True),
        ("(a, b=1)", "(a, c=0, b=1)", True),
        ("(a, b=1)", "(a, *, b=1)", True),
        ("(a)", "(a, /)", True),
        ("(a)", "(a, b)", True),
        ("(a)", "(a, *, b)", True),
        ("(*, a=1)", "(*, a=2)", True),
        ("(*, a)", "(*, b=1)", True),
        ("(*rest)", "(a=1, *rest)", True),
        ("(*rest)", "()", True),
        ("(**named)", "()", True),
        ("(self)", ": attribute", True),
        (" = 1", " = 2", True),
        (": attribute, writable", ": attribute", True),
        (": class, Error, ValueError", ": class, Error", True),
        ("(a, /)", "(b, /)", False),
        ("(a, /)", "(a)", False),
        ("(a)", "(a=1, b=2, *rest, c=3, **named)", False),
        ("(a, *, b, c=1)", "(a, c=1, *, b=2)", False),
        (": class, Error", ": class, Error, BufferError", False),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(old, new, breaks):
    now = {"g": "()"} if new is None else {"f": new, "g": "()"}
    assert bool(api_record.breaks({"f": old}, now)) == breaks


def test_the_stub_has_the_parameters_of_the_extension():
    stub = ast.parse(Path(tenon.__file__).with_name("_core.pyi").read_text())
    (executor,) = (item for item in stub.body if getattr(item, "name", "") == "Executor")
    for method in executor.body:
        if method.decorator_list:
            assert RECORDED[f"tenon.Executor.{method.name}"] == ": attribute"
        elif not method.name.startswith("_") and method.name != "run":
            for node in ast.walk(method.args):
                node.annotation = None
            assert RECORDED[f"tenon.Executor.{method.name}"] == f"({ast.unparse(method.args)})"


def test_a_pickle_of_release_1_0_opens():
    program, graph, tensor, items, spec, dtype, generator = pickle.loads(PICKLE.read_bytes())
    assert (program.report()["devices"], program.inputs) == (["reference:0"], {"x": "f32[2]"})
    assert program.run(tensor)[0].tolist() == [0, 2]
    assert (graph.inputs, graph.outputs) == ({"x": "f32[n]"}, {"y": "f32[n]"})
    assert [item.tolist() for item in items.numpy()] == [[1], [2, 3]]
    assert (spec, dtype) == ("f32[n,3]", tenon.DType.BF16)
    assert generator.bits(4).tolist() == tenon.random.Generator(7).bits(4).tolist()


def test_pickles_name_no_private_module():
    again = pickle.dumps(pickle.loads(PICKLE.read_bytes()))
    words = {word for _, word, _ in pickletools.genops(again) if isinstance(word, str)}
    assert {word for word in words if word.startswith("tenon")} == {"tenon", "tenon.random"}
