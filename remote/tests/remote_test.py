"""`--remote` on each command, and what crosses the link."""

import getpass
import json
import os
import shlex
import socket
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import oracle
import pytest
from boards import REMOTE, SERVE, TAPPED, assert_nothing_is_left, save_product
from google.protobuf import descriptor_pb2, message_factory
from harness import BUILD, DIGITS, IMAGES, RELU_ONLY, error, report, save, tenon

PROTOCOL = Path(__file__).parents[1] / "protocol.proto"
SPLIT = [DIGITS, *RELU_ONLY, "--device", "relu_only,cpu"]
FAULTS = BUILD / "test-plugins/faults"


@pytest.mark.parametrize(
    "command",
    [
        ["ops", *RELU_ONLY, "--device", "relu_only", "--json"],
        ["inspect", *SPLIT, "--json"],
        ["compare", *SPLIT],
        ["run", *SPLIT, "--input", IMAGES],
    ],
    ids=lambda command: command[0],
)
def test_a_command_prints_what_it_does_on_the_board_itself(command):
    assert tenon(*command, *REMOTE).stdout == tenon(*command).stdout
    assert_nothing_is_left()


def test_the_plugins_are_the_boards():
    folder = shlex.quote(str(RELU_ONLY[1].parent))
    flags = ["--device", "relu_only,cpu", "--input", IMAGES]
    tenon("run", DIGITS, *flags, "--remote", f"TENON_PLUGIN_PATH={folder} {SERVE}")
    here = os.environ | {"TENON_PLUGIN_PATH": str(RELU_ONLY[1].parent)}
    board = f"TENON_PLUGIN_PATH= {SERVE}"
    assert "no plugin" in error("run", DIGITS, *flags, "--remote", board, env=here)


def test_a_model_may_have_the_ops_of_the_boards_library():
    model = save("(float[3] x) => (y) { y = com.microsoft.QuickGelu(x) }")
    np.save("x.npy", x := np.float32([-1, 0.5, 2]))
    tenon("run", model, "--input", "x.npy", "--output-dir", ".", *REMOTE)
    np.testing.assert_allclose(np.load("output_0.npy"), x / (1 + np.exp(-1.702 * x)), 1e-5)


def test_weights_cross_once_and_are_kept_within_the_bound():
    def weights_sent(model, bound):
        flags = [
            "--runs=2",
            "--no-profile",
            "--remote",
            f"tee sent | {SERVE} --cache-bytes {bound}",
        ]
        sent = report("bench", model, *flags)["transfer"]["weight_bytes"]
        assert sent <= Path("sent").stat().st_size < sent + 100_000
        return sent

    size = save_product("a.onnx", 1024).nbytes
    save_product("b.onnx", 1024, seed=1)
    assert [weights_sent(f"{name}.onnx", 3 * size) for name in "abab"] == [size, size, 0, 0]
    save_product("c.onnx", 1024, seed=2)
    assert weights_sent("c.onnx", 3 * size) == size
    assert sum(path.stat().st_size for path in Path("cache/weights").iterdir()) <= 3 * size
    assert weights_sent("a.onnx", 3 * size) == size


def test_a_kept_weight_that_is_damaged_is_sent_again():
    weight = save_product("a.onnx", 64)
    np.save("x.npy", x := np.ones((1, 64), np.float32))
    for _ in range(2):
        tenon("run", "a.onnx", "--input", "x.npy", "--output-dir", ".", *REMOTE)
        np.testing.assert_allclose(np.load("output_0.npy"), np.maximum(x @ weight, 0), atol=1e-4)
        (kept,) = Path("cache/weights").iterdir()
        kept.write_bytes(kept.read_bytes()[:-4] + b"\x7f" * 4)


def test_a_model_is_compiled_on_the_board_and_runs_there_from_its_file():
    tenon("compile", DIGITS, "--shape", "360x1x8x8", "-o", "digits.tenon", *REMOTE)
    result = report("bench", "digits.tenon", "--no-compile", "--runs=2", *REMOTE)
    assert result["statistics"]["packed_weights"] == 0
    assert 0 < result["median_ms"] <= result["statistics"]["remote"]["run_ms"]


def test_conformance_passes_a_right_plugin_and_shrinks_a_wrong_ones_failure():
    cases = ["--filter=op/Relu/f32", "--filter=contract/handshake", "--json=report.json"]
    tenon("conform", FAULTS / "host.so", *cases, *REMOTE)
    outcomes = {c["id"]: c["outcome"] for c in json.loads(Path("report.json").read_text())["cases"]}
    assert outcomes["contract/handshake/tables"] == "passed"
    printed = tenon("conform", FAULTS / "wrong_tail.so", cases[0], *REMOTE, status=1).stdout
    assert "--remote" in printed
    assert next(Path("tenon-reproducers").glob("*/model.onnx"))
    leak = ["conform", FAULTS / "starts_thread_in_init.so", "--filter=contract/handshake"]
    assert "FAILED contract/handshake" in tenon(*leak, *REMOTE, status=1).stdout
    assert_nothing_is_left()


@pytest.fixture(scope="module")
def envelope(tmp_path_factory):
    descriptors = tmp_path_factory.mktemp("protocol") / "descriptors"
    protoc = [os.environ["PROTOC"], f"-I{PROTOCOL.parent}", f"-o{descriptors}", PROTOCOL]
    subprocess.run(protoc, check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors.read_bytes()).file
    return message_factory.GetMessages(files)["tenon.remote.proto.Envelope"]


def envelopes_in(path, envelope):
    rest = Path(path).read_bytes().partition(b"\n")[2]
    while rest:
        (length,) = struct.unpack_from("<I", rest)
        yield (message := envelope.FromString(rest[4 : 4 + length]))
        rest = rest[4 + length + message.piece.bytes :]


def test_the_proto_file_describes_all_that_is_sent(envelope):
    custom = save("(float[3] x) => (y) { y = com.microsoft.QuickGelu(x) }")
    bodies = {}
    for command in [
        ["compile", DIGITS, "--shape", "1x1x8x8", "-o", "digits.tenon"],
        ["compare", "digits.tenon"],
        ["inspect", *SPLIT],
        ["bench", custom, "--runs=1"],
    ]:
        tenon(*command, "--remote", TAPPED)
        for each in [*envelopes_in("sent", envelope), *envelopes_in("received", envelope)]:
            size = each.ByteSize()
            each.DiscardUnknownFields()
            assert each.ByteSize() == size, each
            bodies[each.message.body.WhichOneof("kind")] = each.message.body
    assert {"precompiled", "placed", "decomposition", "loaded_plugin"} <= set(bodies)
    assert bodies["compile"].compile.graph.nodes[0].op == b"com.microsoft.QuickGelu"
    assert bodies["results"].results.outputs[0].tensor.dims == [3]
    assert bodies["compiled"].compiled.signature.inputs[0].name == b"x"


def fake_board(envelope, **hello):
    body = envelope(hello=hello).SerializeToString()
    Path("greeting").write_bytes(b"tenon serve\n" + struct.pack("<I", len(body)) + body)
    return "cat greeting; cat >/dev/null"


@pytest.mark.parametrize(
    ("protocol", "oldest", "upgrade"), [(9, 8, "workstation"), (0, 0, "board")], ids=["new", "old"]
)
def test_a_version_that_cannot_talk_says_which_to_upgrade(envelope, protocol, oldest, upgrade):
    board = fake_board(envelope, tenon_version=b"1.77", protocol=protocol, oldest_protocol=oldest)
    message = error("devices", "--remote", board, status=1)
    assert "1.77" in message
    assert f"upgrade Tenon on the {upgrade}" in message


def test_a_later_version_that_still_speaks_this_protocol_works(envelope):
    later = fake_board(envelope, tenon_version=b"1.77", protocol=9, oldest_protocol=1)
    tenon("ops", "--remote", TAPPED)
    own = len(b"tenon serve\n") + 4 + next(envelopes_in("received", envelope)).ByteSize()
    board = f"{later.split(';')[0]}; {SERVE} | (dd bs=1 count={own} >/dev/null 2>&1; cat)"
    tenon("run", DIGITS, "--input", IMAGES, "--remote", board)


@pytest.mark.parametrize(
    ("board", "causes"),
    [
        (f"echo Welcome to AcmeOS; {SERVE}", ["banner", '"Welcome to AcmeOS"']),
        (f"{SERVE} | sed -u 's/$/\\r/'", ["terminal"]),
        ("no-such-program", ["127", "not found"]),
        (f"{SERVE}r", ["no command", "1.1 or later"]),
        ("printf 'tenon serve\\n\\377\\377\\377\\377'; cat >/dev/null", ["too long"]),
        ("printf 'tenon serve\\n\\2\\0\\0\\0\\377\\377'; cat >/dev/null", ["malformed"]),
    ],
    ids=["banner", "terminal", "missing", "no serve", "huge", "malformed"],
)
def test_a_link_that_is_something_else_is_named(board, causes):
    message = error("run", DIGITS, "--input", IMAGES, "--remote", board, status=1)
    assert all(cause in message for cause in causes), message
    assert_nothing_is_left()


def test_the_board_refuses_a_frame_larger_than_its_memory(envelope):
    hello = envelope(hello={"protocol": 1, "oldest_protocol": 1})
    call = envelope(message={"body": {"run": {}}, "frames": [{"bytes": 1 << 60}]})
    sent = [each.SerializeToString() for each in (hello, call)]
    stream = b"tenon relay\n" + b"".join(struct.pack("<I", len(each)) + each for each in sent)
    done = subprocess.run(SERVE, shell=True, input=stream, capture_output=True)
    assert done.returncode == 1
    assert b"more memory" in done.stdout


@pytest.fixture
def ssh(tmp_path):
    """The command that logs in to an sshd of the test's own."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("known").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    Path("banner").write_text("Authorised use only\n")
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM yes\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nBanner {tmp_path}/banner\n"
        f"SetEnv TENON_CACHE_DIR={tmp_path}/board TENON_TEST_MARK={tmp_path} "
        f'"LD_LIBRARY_PATH={os.environ.get("LD_LIBRARY_PATH", "")}"\n'
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, it confines its children there.
    outside = {key: value for key, value in os.environ.items() if key != "TENON_TEST_MARK"}
    command = ["/usr/sbin/sshd", "-D", "-e", "-f", tmp_path / "sshd_config"]
    with subprocess.Popen(command, env=outside) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        settings = "-F none -i user -o UserKnownHostsFile=known -o IdentitiesOnly=yes"
        yield f"ssh {settings} -p {port} {getpass.getuser()}@127.0.0.1"
        server.terminate()


def test_a_model_runs_through_a_real_sshd(ssh):
    board = f"{ssh} {shlex.quote(SERVE)}"
    tenon("run", DIGITS, "--input", IMAGES, "--output-dir", ".", "--remote", board)
    expected = oracle.run(DIGITS, {"images": np.load(IMAGES)})[0]
    np.testing.assert_allclose(np.load("output_0.npy"), expected, atol=1e-4)
    assert any(Path("board/weights").iterdir())
    assert_nothing_is_left()
