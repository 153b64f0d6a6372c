"""The values of the option cpu.isa on this processor."""

import re

import pytest

import tenon


def instruction_sets():
    with pytest.raises(tenon.InvalidError) as error:
        tenon.Graph.parse("(f32[1] x) => (y) { y = Relu(x) }").compile("cpu", **{"cpu.isa": "?"})
    return re.search(r"has: ([\w, ]+)", str(error.value))[1].split(", ")
