"""Seeds one fuzz target and runs it. TENON_BUILD_DIR is a build of the `asan` preset.

An input that finds a fault is left in BUILD/fuzz. To see the fault again, give that file to
BUILD/test-bin/fuzz_TARGET. Long runs keep their corpus there too, and the next goes on from it.
"""

import argparse
import io
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD_DIR") or SOURCE / "build/asan")

# What graph text cannot say, and so fuzz_seeds does not write: the opset, then the graph.
OLD_FORMS = [
    (6, "(float[2,3] x, float[2] b) => (y) { y = Add<broadcast = 1, axis = 0>(x, b) }"),
    (1, "(float[2,3] x) => (y) { a = Reshape<shape = [3, 2]>(x)  y = Concat(a, a) }"),
    (1, "(float[2,3] x) => (y) { y = Slice<starts = [1], ends = [3], axes = [1]>(x) }"),
    (2, '(float[2,3] x) => (y) { y = Pad<pads = [0, 1, 1, 2], mode = "edge", value = 1.0>(x) }'),
    (7, "(float[1,1,2,2] x) => (y) { y = Upsample<scales = [1.0, 1.0, 2.0, 2.0]>(x) }"),
    (10, "(float[1,2] x) => (y) <float[2] s = {1, 2}> { y = Resize(x, s) }"),
    (9, "(float[2,4] x) => (y, z) { y, z = Split<axis = 1, split = [1, 3]>(x) }"),
    (9, "(float[2,4] x) => (y, z) { y, z = TopK<k = 2, axis = 1>(x) }"),
    (9, "(float[3] x, int64[2] i, float[2] u) => (y) { y = Scatter<axis = 0>(x, i, u) }"),
    (11, "(float[2,3,2] x) => (y) { y = Softmax<axis = 1>(x) }"),
    (11, "(float[2,1] x) => (y) { a = Squeeze<axes = [1]>(x)  y = Unsqueeze<axes = [0]>(a) }"),
    (6, "(float[2,3] x) => (y) { a = Clip<min = 0.0>(x)  y = ReduceSum<axes = [1]>(a) }"),
    (7, "(float[2,3] x) => (y, m) { y, m = Dropout<ratio = 0.5>(x) }"),
    (7, "(float[1,2] x, float[2] s) => (y) { y = BatchNormalization<spatial = 0>(x, s, s, s, s) }"),
    (6, "(float[1,2,2] x, float[2] s) => (y) { y = PRelu(x, s) }"),
    (17, "(float[1,4,1] x) => (y) { y = DFT<axis = 1>(x) }"),
    (
        18,
        "(float[1,4,2] x, float[2] s) => (y) { y = GroupNormalization<num_groups = 2>(x, s, s) }",
    ),
    (
        8,
        "(float[1,2] s, float[1,3,2] x) => (t, y) { t, y = Scan<num_scan_inputs = 1, body = b"
        ' (u, v) => (w, z) { w = Add(u, v)  z = Identity(w) }>("", s, x) }',
    ),
    (
        21,
        '(float[2] x) => (y) <int64[1] i = {1}, double[1] d = {2}, string[1] s = {"a"}> {'
        " c = Constant<value_floats = [1.0, 2.0]>()  t = f.Outer<by = 2.0>(x)  y = Add(t, c) }"
        '<domain: "f", opset_import: ["" : 21, "f" : 1]> Outer <by> (a) => (b) {'
        " t = f.Inner<alpha: float = @by>(a)  b = f.Inner(t) }"
        '<domain: "f", opset_import: ["" : 21]> Inner <alpha: float = 0.5> (a) => (b) {'
        " b = LeakyRelu<alpha: float = @alpha>(a) }",
    ),
]


def models() -> Iterator[bytes]:
    # Only this target needs ONNX, which is slow to import.
    from onnx import TensorProto, helper, numpy_helper, parser

    yield (SOURCE / "samples/digits/digits.onnx").read_bytes()
    for opset, graph in OLD_FORMS:
        head = f'<ir_version: 10, opset_import: ["" : {opset}, "f" : 1]> main '
        yield parser.parse_model(head + graph).SerializeToString()
    head = '<ir_version: 10, opset_import: ["" : 21]> main '
    model = parser.parse_model(head + "(float[2,3] x) => (y) { y = Add(x, w) }")
    parts = [numpy_helper.from_array(a, "w") for a in (np.ones(2, "f"), np.array([[0, 1], [1, 2]]))]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    yield model.SerializeToString()
    del model.graph.sparse_initializer[:]
    weight = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[3])
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "w.data", "offset": "0", "length": "12"}.items():
        weight.external_data.add(key=key, value=value)
    yield model.SerializeToString()


def arrays() -> Iterator[np.ndarray]:
    yield np.load(SOURCE / "samples/digits/labels.npy")[:8]
    for dtype in ("<f4", ">f8", "<f2", "|b1", ">i2", "<u8", ">c8", "<U3", "|S2"):
        yield np.arange(12).reshape(2, 3, 2).astype(dtype)
    yield np.asfortranarray(np.ones((2, 3, 2), "f"))
    yield np.zeros((0, 3))
    yield np.array(1)


def npy_files() -> Iterator[bytes]:
    for index, array in enumerate(arrays()):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
        yield file.getvalue()


def npz_files() -> Iterator[bytes]:
    for index, array in enumerate(arrays()):
        file = io.BytesIO()
        (np.savez_compressed if index % 2 else np.savez)(file, array, x=array)
        yield file.getvalue()


def manifests() -> Iterator[bytes]:
    for path in sorted((BUILD / "lib/tenon/plugins").glob("*.json")):
        yield path.read_bytes()
        yield b"\xef\xbb\xbf// A note.\r\n" + path.read_bytes().replace(b"\n", b"\r\n")


def types() -> Iterator[bytes]:
    for name in ("type_spec.h", "type_spec_test.cc"):
        text = (SOURCE / "core/types" / name).read_bytes()
        yield from re.findall(rb'"(\w+[\[<{][^"]*)"', text)
    yield rb'f32["a \" b",n,n]'


def cache_entries() -> Iterator[bytes]:
    yield b"tenon-cache 2 " + b"0" * 32 + b"\ncompiled code"


def tenon(folder: str, *arguments: object) -> None:
    command = [BUILD / "bin/tenon", *map(str, arguments)]
    own = os.environ | {"TENON_CACHE_DIR": f"{folder}/cache"}
    subprocess.run(command, cwd=folder, env=own, check=True, capture_output=True)


def small_model(folder: str) -> str:
    from onnx import parser

    text = """<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
    main (float[n,8] x, bool c) => (y) <float[8,8] w = {%s}> {
      p = MatMul(x, w)  g = com.microsoft.QuickGelu(p)
      y = If<then_branch = a () => (r) { r = LeakyRelu<alpha = 0.5>(g) },
             else_branch = b () => (s) { s = Transpose<perm = [0, 1]>(g) }>(c) }"""
    model = parser.parse_model(text % ", ".join(["1"] * 64))
    Path(folder, "model.onnx").write_bytes(model.SerializeToString())
    return "model.onnx"


def compiled_files() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        tenon(folder, "compile", small_model(folder), "--shape=x=2x8", "-o", "model.tenon")
        whole = Path(folder, "model.tenon").read_bytes()
    index = whole[64 : 64 + int.from_bytes(whole[24:32], "little")]
    yield from (whole, index, index[index.index(b"\n\x051.") :])
    yield b"\n\x031.1\x10\x00\x1a\x0e\n\x07devices\x12\x03cpu\x22\x07\x12\x05\n\x01k\x10\x01"


def link_messages(direction: str) -> Iterator[bytes]:
    """Each message of some real conversations, with the pieces that follow it."""
    with tempfile.TemporaryDirectory() as folder:
        serve = f"{shlex.quote(str(BUILD / 'bin/tenon'))} serve"
        remote = ["--shape=x=2x8", "--remote", f"tee -a sent | {serve} | tee -a received"]
        tenon(folder, "compile", small_model(folder), "-o", "model.tenon", *remote)
        tenon(folder, "compare", "model.tenon", *remote)
        rest = Path(folder, direction).read_bytes()
    messages: list[bytes] = []
    while rest := re.sub(rb"\Atenon (serve|relay)\n", b"", rest):
        end = 4 + int.from_bytes(rest[:4], "little")
        # An Envelope for a channel starts with its number, and then has a Message or a Piece.
        if piece := re.fullmatch(rb"\x08.\x2a.\x08(.*)", rest[4:end], re.S):
            end += sum((byte & 127) << 7 * place for place, byte in enumerate(piece[1]))
            messages[-1] += rest[:end]
        elif re.match(rb"\x08.\x1a", rest[4:end], re.S):
            messages.append(rest[:end])
        rest = rest[end:]
    yield from dict.fromkeys(messages)


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "importer": models,
    "npy": npy_files,
    "npz": npz_files,
    "manifest": manifests,
    "type_spec": types,
    "cache": cache_entries,
    "compiled_file": compiled_files,
    "board": lambda: link_messages("sent"),
    "relay": lambda: link_messages("received"),
}


def stop_after(fuzzer: subprocess.Popen[bytes], seconds: int) -> None:
    """libFuzzer's own limit is by the clock, which means little on a busy machine."""
    while fuzzer.poll() is None:
        fields = Path(f"/proc/{fuzzer.pid}/stat").read_text().rpartition(")")[2].split()
        if int(fields[11]) + int(fields[12]) >= seconds * os.sysconf("SC_CLK_TCK"):
            fuzzer.send_signal(signal.SIGUSR1)
        time.sleep(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=SEEDS)
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--runs", type=int, help="inputs to try, seeds too; the same each time")
    length.add_argument("--minutes", type=int, help="of processor time")
    arguments, libfuzzer_flags = parser.parse_known_args()
    name = arguments.target
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Path(scratch, "seeds")
        seeds.mkdir()
        for index, seed in enumerate(SEEDS[name]()):
            (seeds / str(index)).write_bytes(seed)
        if name == "importer":
            subprocess.run([BUILD / "test-bin/fuzz_seeds", seeds], check=True)
            # A short run would otherwise go on the seeds alone.
            for index, path in enumerate(sorted(seeds.glob("*.onnx"))):
                if arguments.runs and index % 6 != 0:
                    path.unlink()
        findings = BUILD / "fuzz"
        corpus = findings / name if arguments.minutes else Path(scratch, "corpus")
        for folder in (findings, corpus):
            folder.mkdir(exist_ok=True)
        flags = [f"-artifact_prefix={findings}/{name}-", "-timeout=120", "-print_final_stats=1"]
        flags += ["-max_len=32768", "-mutate_depth=3"] if name == "importer" else ["-max_len=4096"]
        if arguments.runs:
            flags += [f"-runs={arguments.runs}", "-seed=1", "-verbosity=0"]
        command = [BUILD / f"test-bin/fuzz_{name}", *flags, *libfuzzer_flags, corpus, seeds]
        own = {"TENON_BUILD_DIR": str(BUILD), "TENON_CACHE_DIR": f"{scratch}/cache"}
        start = time.monotonic()
        with subprocess.Popen(command, env=os.environ | own) as fuzzer:
            if arguments.minutes:
                stop_after(fuzzer, 60 * arguments.minutes)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    busy = used.ru_utime + used.ru_stime
    print(f"{name}: {time.monotonic() - start:.0f} s, {busy:.0f} s of processor time")
    return 0 if fuzzer.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
