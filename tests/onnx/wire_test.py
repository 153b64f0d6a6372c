"""Encodings that protobuf allows and its own writer never produces. Its reader is the oracle."""

import struct

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

import tenon

VARINT, FIXED64, DELIMITED, START, END, FIXED32 = range(6)


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, kind, payload=b""):
    length = varint(len(payload)) if kind == DELIMITED else b""
    return varint(number << 3 | kind) + length + payload


def header(dtype, count):
    return field(1, VARINT, varint(count)) + field(2, VARINT, varint(dtype))


def group(number, contents):
    return field(number, START) + contents + field(number, END)


def f32(*values):
    return struct.pack(f"<{len(values)}f", *values)


ONE = header(TensorProto.FLOAT, 1) + field(9, DELIMITED, f32(1))

ALLOWED = {
    "packed and not": header(TensorProto.FLOAT, 4)
    + (field(4, DELIMITED, f32(1, 2)) + field(4, FIXED32, f32(3)) + field(4, DELIMITED, f32(4))),
    "empty packed list": header(TensorProto.INT64, 1)
    + (field(7, VARINT, varint(-5)) + field(7, DELIMITED)),
    "packed dims": field(1, DELIMITED, b"\1\1") + ONE,
    "later replaces": header(TensorProto.INT8, 1) + field(9, DELIMITED, b"x") + ONE,
    "int32 in five bytes": header(TensorProto.INT32, 1) + field(5, VARINT, varint((1 << 32) - 2)),
    "padded varint": ONE + field(1, VARINT, b"\x81\x80\x00"),
    "wrong wire type": ONE + field(2, FIXED32, b"\7\0\0\0") + field(9, VARINT, b"\1"),
    "unknown fields": field(99, FIXED64, bytes(8)) + field(2**29 - 1, DELIMITED, b"\xff") + ONE,
    "groups": ONE + group(99, field(9, DELIMITED, f32(2)) + group(98, b"")) + group(9, b""),
}
FORBIDDEN = {
    "open group": ONE + field(99, START),
    "end of no group": ONE + field(99, END),
    "end of another group": ONE + field(99, START) + field(98, END),
    "field 0": ONE + field(0, VARINT, b"\1"),
    "wire type 7": ONE + field(99, 7),
    "varint of eleven bytes": ONE + field(99, VARINT, b"\x80" * 10 + b"\1"),
    "length that wraps in 32 bits": ONE + varint(99 << 3 | DELIMITED) + varint(2**32 + 1) + b"x",
    "part of a float": ONE + field(4, DELIMITED, b"abc"),
}


@pytest.mark.parametrize("data", ALLOWED.values(), ids=ALLOWED)
def test_allowed_encodings(data):
    want = numpy_helper.to_array(TensorProto.FromString(data))
    np.testing.assert_array_equal(tenon.from_onnx(data).numpy(), want, strict=True)


@pytest.mark.parametrize("data", FORBIDDEN.values(), ids=FORBIDDEN)
def test_forbidden_encodings(data):
    with pytest.raises(DecodeError):
        TensorProto.FromString(data)
    with pytest.raises(tenon.InvalidError, match="not an ONNX tensor"):
        tenon.from_onnx(data)


@pytest.mark.parametrize("kind", ["sequence", "optional"])
@pytest.mark.parametrize("raw", [False, True])
def test_a_tensor_is_not_taken_for_an_empty_container(kind, raw):
    tensor = onnx.helper.make_tensor("x", TensorProto.FLOAT, [1], f32(1) if raw else [1], raw=raw)
    with pytest.raises(tenon.InvalidError, match="one tensor"):
        tenon.from_onnx(tensor.SerializeToString(), kind=kind)
