"""Sequences that grew from one another share their items, and still behave as separate values."""

import numpy as np
import onnx.parser
import oracle
import pytest

import tenon

# Each trip appends to the carried sequence twice, and also to the one that the loop began with.
BRANCHING = """<ir_version: 10, opset_import: ["" : 21]>
main (float[1] x, int64 trips)
  => (float[n] start, float[n] grown, float[n] aside, float[n, 2] ends) {
  empty = SequenceEmpty()
  first = SequenceInsert(empty, x)
  all, other, ends = Loop(trips, , first, first) <body = step (
      int64 i, bool going, seq(float[1]) carried, seq(float[1]) unused
    ) => (bool again, seq(float[1]) next, seq(float[1]) twin, float[2] end) {
      again = Identity(going)
      number = Cast<to = 1>(i)
      item = Add(x, number)
      negated = Neg(item)
      length = SequenceLength(carried)
      twin = SequenceInsert(carried, negated, length)
      next = SequenceInsert(carried, item)
      short = SequenceInsert(first, item)
      end = ConcatFromSequence<axis = 0>(short)
    }>
  start = ConcatFromSequence<axis = 0>(first)
  grown = ConcatFromSequence<axis = 0>(all)
  aside = ConcatFromSequence<axis = 0>(other)
}"""

APPEND = """<ir_version: 10, opset_import: ["" : 21]>
main (seq(float[1]) items, float[1] x) => (seq(float[1]) longer) {
  longer = SequenceInsert(items, x)
}"""


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_appending_leaves_the_sequence_that_it_began_with(device):
    model = onnx.parser.parse_model(BRANCHING)
    program = tenon.load(model).compile(device, threads=1)
    for trips in (5, 1, 40):
        feeds = {"x": np.float32([0.5]), "trips": np.array(trips)}
        for got, want in zip(program.run(feeds), oracle.run(model, feeds), strict=True):
            np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_a_result_may_be_appended_to_by_several_runs():
    program = tenon.load(onnx.parser.parse_model(APPEND)).compile("reference")
    (start,) = program.run([np.float32([1])], np.float32([2]))
    (left,), (right,) = (program.run(start, np.float32([x])) for x in (3, 4))
    values = [[item.numpy()[0] for item in items] for items in (start, left, right)]
    assert values == [[1, 2], [1, 2, 3], [1, 2, 4]]
