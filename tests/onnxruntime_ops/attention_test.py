"""The attention ops and rotary embedding, against ONNX Runtime."""

import numpy as np
import oracle
import pytest
from one_node import Data, Fixed, assert_same, check, load, make, run

BATCH, STEPS, HEADS, SIZE = 2, 3, 2, 8
HIDDEN = HEADS * SIZE


def padding_mask(kind, keys):
    visible = np.ones((BATCH, STEPS, keys), np.int32)
    visible[1, :, -1] = 0
    visible[0, 1:, 1] = 0
    return {
        "none": None,
        "ends": np.int32([keys, keys - 1]),
        "ends and starts": np.int32([keys, keys - 1, 1, 0]),
        "keys": visible[:, 1],
        "nothing visible": np.zeros_like(visible[:, 0]),
        "queries and keys": visible,
    }[kind]


MASKS = ["none", "ends", "ends and starts", "keys", "queries and keys"]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("past", [None, 4])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(mask, past, unidirectional):
    d = Data()
    inputs = [d.floats(BATCH, STEPS, 6), Fixed(d.floats(6, 3 * HIDDEN) / 2)]
    inputs += [Fixed(d.floats(3 * HIDDEN)), padding_mask(mask, STEPS + (past or 0))]
    inputs += [past and d.floats(2, BATCH, HEADS, past, SIZE)]
    outputs = ["y", "present"] if past or unidirectional else ["y"]

    # The first query of "ends and starts" may see no key, and its scores are then near -10000.
    def part(results):
        return [results[0][:, 1:], *results[1:]]

    blind = mask == "ends and starts" and unidirectional and not past
    attributes = {"num_heads": HEADS, "unidirectional": unidirectional}
    check("Attention", inputs, outputs, part=part if blind else list, **attributes)


@pytest.mark.parametrize(
    "attributes",
    [{"scale": 0.7}, {"scale": 0.0}, {"mask_filter_value": -2.0}, {"qkv_hidden_sizes": [8, 8, 32]}],
)
@pytest.mark.parametrize("bias_shape", [(BATCH, HEADS), (1, HEADS), (1, 1)])
def test_attention_attributes_and_bias(attributes, bias_shape):
    d = Data()
    inputs = [d.floats(BATCH, STEPS, 6), Fixed(d.floats(6, 48) / 2), Fixed(d.floats(48))]
    inputs += [padding_mask("keys", STEPS), None, d.floats(*bias_shape, STEPS, STEPS)]
    check("Attention", inputs, num_heads=HEADS, **attributes)


def test_a_query_that_sees_no_key_attends_to_all():
    d = Data()
    inputs = [d.floats(BATCH, STEPS, HIDDEN) for _ in range(3)]
    inputs += [None, padding_mask("nothing visible", STEPS)]
    check("MultiHeadAttention", inputs, num_heads=HEADS, mask_filter_value=-30.0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("columns", [(), (3 * HIDDEN,)])
@pytest.mark.parametrize(("mask", "past"), [("none", None), ("ends", None), ("keys", 2)])
def test_quantized_attention(dtype, columns, mask, past):
    d = Data()
    # Weights of 7 bits, since ONNX Runtime's products of larger ones saturate on some processors.
    inputs = [d.integers(np.uint8, BATCH, STEPS, 6)]
    inputs += [Fixed(d.integers(dtype, 6, 3 * HIDDEN, limit=63)), Fixed(d.floats(3 * HIDDEN))]
    inputs += [np.float32(0.01), Fixed(d.scales(*columns, size=0.01))]
    inputs += [padding_mask(mask, STEPS + (past or 0)), np.uint8(120)]
    inputs += [Fixed(d.integers(dtype, *columns, limit=9))]
    inputs += [past and d.floats(2, BATCH, HEADS, past, SIZE)]
    outputs = ["y", "present"] if past else ["y"]
    check("QAttention", inputs, outputs, num_heads=HEADS, unidirectional=int(bool(past)))


@pytest.mark.parametrize("mask", ["none", "ends", "keys", "queries and keys"])
@pytest.mark.parametrize("with_bias", [False, True])
@pytest.mark.parametrize("kind", ["self", "causal", "cross", "split", "past", "causal past"])
def test_multi_head_attention(mask, with_bias, kind):
    d = Data()
    fresh = 5 if kind in ("cross", "split") else STEPS
    keys = fresh + (4 if "past" in kind else 0)
    shape = (BATCH, HEADS, fresh, SIZE) if kind == "split" else (BATCH, fresh, HIDDEN)
    inputs = [d.floats(BATCH, STEPS, HIDDEN), d.floats(*shape), d.floats(*shape)]
    inputs += [Fixed(d.floats(3 * HIDDEN)) if with_bias else None, padding_mask(mask, keys)]
    inputs += [d.floats(1, HEADS, STEPS, keys) if with_bias else None]
    if "past" in kind:
        inputs += [d.floats(BATCH, HEADS, 4, SIZE), d.floats(BATCH, HEADS, 4, SIZE)]
    outputs = ["y"] if kind in ("self", "split") else ["y", "keys", "values"]
    attributes = {"num_heads": HEADS, "unidirectional": int("causal" in kind)}
    check("MultiHeadAttention", inputs, outputs, **attributes)


@pytest.mark.parametrize(("queries", "keys"), [(1, 5), (3, 5), (5, 3)])
@pytest.mark.parametrize("past", [None, 4])
@pytest.mark.parametrize("masked", [False, True])
def test_unidirectional_attention_with_other_keys_than_queries(queries, keys, past, masked):
    d = Data()
    inputs = [d.floats(BATCH, steps, HIDDEN) for steps in (queries, keys, keys)]
    inputs += [None, padding_mask("keys" if masked else "none", keys + (past or 0)), None]
    inputs += [past and d.floats(BATCH, HEADS, past, SIZE) for _ in range(2)]
    outputs = ["y", "key", "value"] if past else ["y"]
    check("MultiHeadAttention", inputs, outputs, num_heads=HEADS, unidirectional=1)


def test_a_filter_value_past_half_precision_stays_finite():
    inputs = [np.ones((BATCH, STEPS, HIDDEN), np.float16)] * 3
    inputs += [None, padding_mask("nothing visible", STEPS)]
    check(
        "MultiHeadAttention", inputs, expected=inputs[:1], num_heads=HEADS, mask_filter_value=-1e9
    )


def test_multi_head_attention_scores_and_wider_values():
    d = Data()
    inputs = [d.floats(BATCH, STEPS, HIDDEN), d.floats(BATCH, 5, HIDDEN), d.floats(BATCH, 5, 24)]
    inputs += [Fixed(d.floats(2 * HIDDEN + 24)), None, d.floats(BATCH, 1, STEPS, 5)]
    check("MultiHeadAttention", inputs, ["y", "", "", "scores"], num_heads=HEADS, scale=0.3)


def rotary_tables(d, half, dtype=np.float32):
    angles = d.floats(16, half)
    return [Fixed(np.cos(angles), dtype), Fixed(np.sin(angles), dtype)]


# New steps, the length of the past buffer, and each batch item's steps in all.
PHASES = {
    "no past": (4, None, [4, 4]),
    "prompt": (4, 0, [4, 4]),
    "padded prompt": (4, 0, [4, 2]),
    "prompt into a buffer": (4, 9, [4, 4]),
    "later prompt": (3, 4, [7]),
    "token": (1, 5, [6, 6]),
    "uneven tokens": (1, 5, [3, 6]),
    "token into a buffer": (1, 9, [6, 4]),
}


def check_grouped(phase, packed=False, half=None, extra=None, dtype=np.float32, **attributes):
    d = Data()
    steps, past, totals = PHASES[phase]
    batch, size = len(totals), 32
    inputs = [d.floats(batch, steps, heads * size, dtype=dtype) for heads in (4, 2, 2)]
    if packed:
        inputs = [np.concatenate(inputs, axis=2), None, None]
    for _ in range(2):
        inputs.append(None if past is None else d.floats(batch, 2, past, size, dtype=dtype))
    inputs += [np.int32(totals) - 1, np.int32(max(totals))]
    inputs += rotary_tables(d, half, dtype) if half else [None, None]
    inputs += [
        d.integers(np.uint8, batch, steps, limit=9).astype(np.int64) if extra == "ids" else None,
        d.floats(batch, 1, steps, max(totals)) if extra == "bias" else None,
        Fixed(d.floats(4)) if extra == "sink" else None,
    ]

    def defined(results):
        """Rows past a batch item's length may hold anything."""
        y, keys, values = results
        rows = [y[b, :total] for b, total in enumerate(totals)]
        rows += [cache[b, :, :total] for cache in (keys, values) for b, total in enumerate(totals)]
        return [*rows, np.array(y.shape + keys.shape + values.shape)]

    attributes |= {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int(bool(half))}
    check("GroupQueryAttention", inputs, ["y", "keys", "values"], part=defined, **attributes)


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"packed": True, "half": 16},
        {"half": 8, "rotary_interleaved": 1},
        {"half": 16, "extra": "ids"},
        {"local_window_size": 2, "scale": 0.1},
        {"softcap": 1.5, "extra": "bias"},
        {"extra": "sink"},
        {"smooth_softmax": 1, "local_window_size": 1},
        {"causal": 0},
        {"dtype": np.float16, "half": 16},
    ],
    ids=str,
)
def test_group_query_attention(phase, variant):
    check_grouped(phase, **variant)


@pytest.mark.parametrize("shape", [(BATCH, STEPS, HIDDEN), (BATCH, HEADS, STEPS, SIZE)])
@pytest.mark.parametrize("positions", [[5], [[0, 1, 2], [7, 3, 9]]])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("partial", [{}, {"rotary_embedding_dim": 4, "num_heads": HEADS}])
def test_rotary_embedding(shape, positions, interleaved, partial):
    d = Data()
    inputs = [d.floats(*shape), np.int64(positions), *rotary_tables(d, 2 if partial else 4)]
    check("RotaryEmbedding", inputs, interleaved=interleaved, **partial)


def test_group_query_attention_on_the_cache_of_another_layer():
    d = Data()
    inputs = [d.floats(1, 1, 32), *[Fixed(d.floats(1, 0, 16))] * 2]
    inputs += [d.floats(1, 1, 5, 16), d.floats(1, 1, 5, 16), np.int32([4]), np.int32(5)]
    inputs += rotary_tables(d, 8)
    model, feeds = make(
        "GroupQueryAttention", inputs, ["y", "k", "v"], num_heads=2, kv_num_heads=1, do_rotary=1
    )
    assert_same(run(load(model).compile("cpu"), feeds), oracle.run(model, feeds))


def test_rotary_embedding_with_tables_of_unknown_size():
    d = Data()
    tables = [table.array for table in rotary_tables(d, 4)]
    check("RotaryEmbedding", [d.floats(BATCH, STEPS, HIDDEN), np.int64([2]), *tables])
