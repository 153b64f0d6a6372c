"""Small language models with seeded weights, in each of the ways that exporters write a cache."""

import numpy as np
import oracle
from builder import Builder
from onnx import TensorProto, helper

LAYERS, HEADS, KV_HEADS, SIZE, WIDTH, VOCABULARY, POSITIONS = 2, 4, 2, 16, 64, 96, 512
FIXED_FORMS = ("genai", "pytorch", "concat", "sdpa", "past")
LOWEST = float(np.finfo(np.float32).min)


def ints(*numbers):
    return np.array(numbers, np.int64)


def options(capacity):
    return {
        "state": {"past_key_values.*": "present.*"},
        "state_axis": {"past_key_values.*": 2},
        "state_capacity": capacity,
    }


class Decoder(Builder):
    """`form` is one of FIXED_FORMS, or "unknown" for one that Tenon cannot give fixed shapes."""

    def __init__(self, form, positions=POSITIONS):
        super().__init__()
        self.form = form
        self.kv_heads = HEADS if form in ("concat", "unknown") else KV_HEADS
        self.ports = {"input_ids": ["batch", "tokens"]}
        if form != "past":
            self.ports["attention_mask"] = ["batch", "total"]
        if form in ("pytorch", "sdpa", "past"):
            self.ports["position_ids"] = ["batch", "tokens"]
        angles = np.arange(positions)[:, None] * 0.5 ** np.arange(SIZE // 2)
        self.tables = [self.name(np.float32(wave(angles))) for wave in (np.cos, np.sin)]
        self.caches = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]

    def floats(self, *shape):
        return np.float32(self.rng.normal(size=shape) / np.sqrt(shape[0]))

    def contrib(self, op, *inputs, **attributes):
        return getattr(self, op)(*inputs, domain="com.microsoft", **attributes)

    def four_bit_weights(self, columns):
        blocks = (columns, WIDTH // 32)
        return self.name(self.integers("u8", (*blocks, 16))), self.name(self.scales(0.03, blocks))

    def project(self, x, columns, weights=None):
        if self.form != "genai":
            return self.MatMul(x, self.floats(WIDTH, columns))
        weights = weights or self.four_bit_weights(columns)
        return self.contrib("MatMulNBits", x, *weights, K=WIDTH, N=columns, block_size=32)

    def dim(self, x, axis):
        return self.Gather(self.Shape(x), np.int64(axis))

    def vector(self, *items):
        parts = [self.Reshape(x, ints(1)) if isinstance(x, str) else ints(x) for x in items]
        return self.Concat(*parts, axis=0)

    def heads(self, x, count):
        split = self.Reshape(self.project(x, count * SIZE), ints(0, 0, count, SIZE))
        return self.Transpose(split, perm=[0, 2, 1, 3])

    def rotate(self, x, **attributes):
        return self.RotaryEmbedding(x, *self.tables, "position_ids", **attributes)

    def repeat(self, cache):
        batch, total = self.dim(cache, 0), self.dim(cache, 2)
        wide = self.vector(batch, KV_HEADS, HEADS // KV_HEADS, total, SIZE)
        repeated = self.Expand(self.Unsqueeze(cache, ints(2)), wide)
        return self.Reshape(repeated, self.vector(batch, HEADS, total, SIZE))

    def mask(self):
        zero, one = np.int64(0), np.int64(1)
        past = self.dim("past_key_values.0.key", 2)
        total = self.dim("attention_mask", 1)
        if self.form in ("pytorch", "sdpa"):
            total = self.Add(past, self.dim("input_ids", 1))
        keys = self.Range(zero, total, one)
        causal = self.LessOrEqual(keys, self.Unsqueeze(self.Range(past, total, one), ints(1)))
        given = self.Cast("attention_mask", to=TensorProto.BOOL)
        if self.form != "pytorch":
            visible = self.And(causal, self.Unsqueeze(given, ints(1, 2)))
            bias = self.Where(visible, 0.0, -np.inf if self.form == "sdpa" else LOWEST)
            return self.Slice(bias, ints(0), self.vector(total), ints(3))
        rows = self.Unsqueeze(self.Range(zero, self.dim("input_ids", 0), one), ints(1, 2, 3))
        both = self.Shape(self.Max(rows, keys))
        pairs = [self.Unsqueeze(self.Expand(each, both), ints(-1)) for each in (rows, keys)]
        return self.And(causal, self.GatherND(given, self.Concat(*pairs, axis=-1)))

    def attend(self, x, past, mask):
        if self.form == "genai":
            sums = self.Sub(self.ReduceSum("attention_mask", ints(1), keepdims=0), ints(1))
            lengths = (sums, self.dim("attention_mask", 1))
            return self.contrib(
                "GroupQueryAttention",
                *(self.project(x, (HEADS + 2 * KV_HEADS) * SIZE), None, None, *past),
                *(self.Cast(each, to=TensorProto.INT32) for each in lengths),
                *self.tables,
                num_heads=HEADS,
                kv_num_heads=KV_HEADS,
                do_rotary=1,
                outputs=3,
            )
        if self.form == "past":
            q, k, v = (self.project(x, count * SIZE) for count in (HEADS, KV_HEADS, KV_HEADS))
            q, k = self.rotate(q, num_heads=HEADS), self.rotate(k, num_heads=KV_HEADS)
            counts = {"q_num_heads": HEADS, "kv_num_heads": KV_HEADS}
            return self.Attention(q, k, v, None, *past, is_causal=1, outputs=3, **counts)
        q, k, v = (self.heads(x, count) for count in (HEADS, self.kv_heads, self.kv_heads))
        if "position_ids" in self.ports:
            q, k = self.rotate(q), self.rotate(k)
        present = [self.Concat(*pair, axis=-2) for pair in zip(past, (k, v), strict=True)]
        k, v = present if self.kv_heads == HEADS else map(self.repeat, present)
        if self.form == "pytorch":
            whole = self.vector(self.dim(q, 0), 1, self.dim(q, 2), self.dim(k, 2))
            y = self.Attention(q, k, v, self.Expand(mask, whole))
        elif self.form == "sdpa":
            k = self.Mul(self.Transpose(k, perm=[0, 1, 3, 2]), 0.5)
            weights = self.Softmax(self.Add(self.MatMul(self.Mul(q, 0.5), k), mask))
            y = self.MatMul(self.Where(self.IsNaN(weights), 0.0, weights), v)
        else:
            k = self.Tanh(k) if self.form == "unknown" else k
            scores = self.Div(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), 4.0)
            y = self.MatMul(self.Softmax(self.Add(mask, scores)), v)
        return self.Reshape(self.Transpose(y, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH)), *present

    def build(self):
        table = self.four_bit_weights(VOCABULARY) if self.form == "genai" else None
        if table:
            rows = self.Reshape(table[0], ints(VOCABULARY, -1))
            x = self.contrib("GatherBlockQuantized", rows, "input_ids", table[1], block_size=32)
        else:
            x = self.Gather(self.floats(VOCABULARY, WIDTH), "input_ids")
        mask = None if self.form in ("genai", "past") else self.mask()
        for layer in range(LAYERS):
            names = self.caches[2 * layer : 2 * layer + 2]
            normal = self.RMSNormalization(x, np.ones(WIDTH, np.float32))
            y, *present = self.attend(normal, [f"past_key_values.{n}" for n in names], mask)
            for name, value in zip(names, present, strict=True):
                self.nodes.append(helper.make_node("Identity", [value], [f"present.{name}"]))
            x = self.Add(x, self.project(y, WIDTH))
        self.nodes.append(
            helper.make_node("Identity", [self.project(x, VOCABULARY, table)], ["logits"])
        )

        def port(name, dims, dtype=TensorProto.FLOAT):
            return helper.make_tensor_value_info(name, dtype, dims)

        size = "size" if table else SIZE  # GenAI's builder leaves it open.
        inputs = [port(name, dims, TensorProto.INT64) for name, dims in self.ports.items()]
        inputs += [
            port(f"past_key_values.{n}", ["batch", self.kv_heads, "past", size])
            for n in self.caches
        ]
        outputs = [port(name, None) for name in ("logits", *(f"present.{n}" for n in self.caches))]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=11, opset_imports=opsets)


def model(form, **sizes):
    return Decoder(form, **sizes).build()


def inputs(names, tokens, earlier, padding=0):
    """For `tokens` after `earlier` steps, of which the first `padding` of each row are none."""
    tokens = np.array(tokens, np.int64, ndmin=2)
    places = np.arange(earlier + tokens.shape[1]) - np.zeros_like(tokens[:, :1]) - np.c_[padding]
    every = {
        "input_ids": tokens,
        "attention_mask": np.int64(places >= 0),
        "position_ids": np.maximum(places[:, earlier:], 0),
    }
    return {name: value for name, value in every.items() if name in names}


class Oracle:
    """ONNX Runtime, on the model as it is written."""

    def __init__(self, onnx_model):
        self.session = oracle.session(onnx_model)
        self.ports = {port.name: port.shape for port in self.session.get_inputs()}
        self.cache = {}
        self.length = 0

    def truncate(self, length):
        self.cache = {name: value[:, :, :length].copy() for name, value in self.cache.items()}
        self.length = length

    def feed(self, tokens, padding=0):
        given = inputs(self.ports, tokens, self.length, padding)
        batch, count = given["input_ids"].shape
        pasts = [name for name in self.ports if name.startswith("past")]
        empty = np.zeros((batch, self.ports[pasts[0]][1], 0, SIZE), np.float32)
        logits, *present = self.session.run(
            None, given | (self.cache or dict.fromkeys(pasts, empty))
        )
        self.cache = dict(zip(pasts, present, strict=True))
        self.length += count
        return logits

    def generate(self, prompt, count):
        tokens = [int(self.feed(prompt)[0, -1].argmax())]
        while len(tokens) < count:
            tokens.append(int(self.feed(tokens[-1:])[0, -1].argmax()))
        return tokens
