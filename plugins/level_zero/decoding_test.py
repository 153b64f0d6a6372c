"""A decoder compiles once for all its tokens. Runs inside scripts/with-npu-simulator.sh."""

import numpy as np
import pytest
import tiny_decoders

import tenon


@pytest.mark.parametrize("form", ["genai", "pytorch", "concat"])
def test_the_decode_step_compiles_once(form):
    model = tiny_decoders.model(form)
    graph = tenon.load(model, runtime=tenon.Runtime(cache_dir=""))
    program = graph.compile("level_zero,cpu", **tiny_decoders.options(32))
    executor, oracle = tenon.Executor(program), tiny_decoders.Oracle(model)
    prepares = []
    for tokens in ([5, 80, 17], *([token] for token in range(20))):
        (logits,) = executor.run(
            tiny_decoders.inputs(program.inputs, tokens, executor.state_length)
        )
        expected = oracle.feed(tokens)
        np.testing.assert_allclose(logits.numpy(), expected, atol=0.02 * np.abs(expected).max())
        prepares.append(program.statistics()["prepares"])
    assert prepares[0] < prepares[1] == prepares[-1]
    report = program.report()
    assert not report["fallbacks"]
    products = {"Attention", "Gemm", "MatMul", "TensorScatter", "tenon.QuantizedGemm"}
    assert {s["device"] for s in report["steps"] if products & set(s["ops"])} == {"level_zero:0"}
