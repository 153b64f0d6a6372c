"""`tenon conform` and `tenon compare` as their users meet them, on the faulty plugins."""

import json
import os
import shlex
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import pytest

BUILD = Path(os.environ["TENON_BUILD_DIR"])
DIGITS = Path(os.environ["TENON_SOURCE_DIR"]) / "samples/digits/digits.onnx"
NODE_CASES = BUILD / "onnx-cases/node"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plugin(name):
    return BUILD / f"test-plugins/faults/{name}.so"


def tenon(status, *words):
    done = subprocess.run(
        [BUILD / "bin/tenon", *words], capture_output=True, errors="replace", check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def conform(status, *words, to="report.json"):
    tenon(status, "conform", *words, "--json", to)
    return json.loads(Path(to).read_text())


def ids(report, *outcomes):
    return [case["id"] for case in report["cases"] if not outcomes or case["outcome"] in outcomes]


def test_every_op_of_the_reference_has_a_generator():
    listed = tenon(0, "conform", "--device", "reference", "--list").splitlines()
    assert len(listed) == len(set(listed)) > 5000
    assert [line for line in listed if line.endswith("/generator")] == []


def test_every_op_of_the_reference_has_large_cases():
    listed = tenon(0, "conform", "--device", "reference", "--list", "--filter", "op").split()
    cases = [case.split("/") for case in listed if case.startswith("op/")]
    without = {case[1] for case in cases} - {case[1] for case in cases if case[3] == "large"}
    # Two have nothing with a size, and the reference has the other two only by decomposition.
    assert without == {
        "SequenceEmpty",
        "tenon.RandomSplit",
        "tenon.RandomNormal",
        "tenon.RandomUniform",
    }


def test_shards_together_run_exactly_the_list():
    chosen = [plugin("host"), "--filter", "op/S*", "--filter=-*/threads.*", "--filter=-*/large"]
    listed = [line.split("\t")[1] for line in tenon(0, "conform", *chosen, "--list").splitlines()]
    shards = [conform(0, *chosen, "--shard", f"{i}/3", to=f"{i}.json") for i in (1, 2, 3)]
    assert sorted(case for shard in shards for case in ids(shard)) == sorted(listed)
    assert not shards[0]["complete"]
    merged = conform(0, "--merge", "3.json", "--merge", "1.json", "--merge", "2.json")
    whole = conform(0, *chosen, "--jobs", "2")
    assert ids(merged) == ids(whole) == listed
    assert merged["summary"] == whole["summary"]
    assert "a shard is missing" in tenon(2, "conform", "--merge", "1.json", "--merge", "2.json")
    assert "in two of" in tenon(2, "conform", "--merge", "1.json", "--merge", "1.json")


def test_a_failure_is_shrunk_saved_and_can_be_run_again():
    report = conform(1, plugin("wrong_tail"), "--filter", "op/Relu")
    (case,) = [case for case in report["cases"] if "reproducer" in case]
    assert "1 of 31 elements" in case["message"]
    assert case["id"] in tenon(1, *shlex.split(case["command"])[1:])
    folder = Path(case["reproducer"])
    x, y = (
        onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{name}_0.pb"))
        for name in ("input", "output")
    )
    model = onnx.load(folder / "model.onnx")
    evaluator = onnx.reference.ReferenceEvaluator(model)
    np.testing.assert_array_equal(evaluator.run(None, {model.graph.input[0].name: x})[0], y)
    tenon(1, "conform", plugin("wrong_tail"), "--onnx-tests", folder, "--filter", "onnx")
    tenon(0, "conform", plugin("host"), "--onnx-tests", folder, "--filter", "onnx")


def test_the_seed_decides_the_data_and_reproducers_go_where_asked():
    def failure(seed):
        flags = ["--filter", "op/faulty.Scale", "--seed", seed, "--reproducers", "kept"]
        return conform(1, plugin("own_op_ignores_attribute"), *flags)["cases"][0]["message"]

    assert failure("1") == failure("1") != failure("2")
    conform(1, plugin("wrong_tail"), "--filter", "op/Relu", "--reproducers", "kept")
    assert list(Path("kept").glob("*Relu*/model.onnx"))
    assert not Path("tenon-reproducers").exists()


def test_the_rest_runs_after_a_crash():
    report = conform(
        1,
        plugin("crashes_on_scalar"),
        "--filter",
        "op/Add",
        "--filter",
        "op/Relu",
        "--no-reproducers",
    )
    assert not Path("tenon-reproducers").exists()
    assert report["summary"]["crashed"] > 0
    assert {case["outcome"] for case in report["cases"] if case["op"] == "Relu"} == {"passed"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.text += "".join(value or "" for _, value in attrs)

    def handle_data(self, data):
        self.text += data


def test_a_plugins_text_stays_text():
    words = '<not> "today" & ]]>'
    outputs = ["--junit", "report.xml", "--html", "report.html"]
    report = conform(1, plugin("declines_everything"), "--filter", "op/Relu", *outputs)
    assert words in report["cases"][0]["message"]
    assert words in ElementTree.parse("report.xml").find(".//skipped").get("message")

    report["devices"][0]["claims"] = []
    report["cases"][0].update(op=words, id=words, outcome="failed", message="</pre><script>")
    Path("edited.json").write_text(json.dumps(report))
    merged = conform(1, "--merge", "edited.json", *outputs)
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert suite[0].get("name") == words
    assert int(suite.get("tests")) == len(suite) == merged["summary"]["total"]
    assert int(suite.get("failures")) == len(suite.findall("*/failure")) == 1
    page = Page("report.html")
    assert not page.tags & {"not", "script", "loops", "link", "img"}
    for text in (words, "</pre><script>", 'Plain <loops> & "friends"'):
        assert text in page.text


def test_waivers():
    waivers = [{"cases": "op/Neg/*", "device": "faulty", "reason": "no signed zeros"}]
    Path("waivers.json").write_text(json.dumps({"version": 1, "waivers": waivers}))
    flags = ["--filter", "op/Neg", "--waivers", "waivers.json"]
    assert conform(0, plugin("loses_sign_of_zero"), *flags)["summary"]["waived"] > 0
    assert "remove it" in conform(0, plugin("host"), *flags)["warnings"][0]
    conform(1, plugin("wrong_tail"), *flags, "--filter", "op/Relu")
    waivers[0]["reason"] = " "
    Path("waivers.json").write_text(json.dumps({"version": 1, "waivers": waivers}))
    assert "has no reason" in tenon(2, "conform", plugin("host"), *flags)


TYPED_WAIVERS = """{
  // Known since the first silicon.
  "version": 1,
  "waivers": [
    {"cases": "op/Relu", "reason": "unused"},
    {"cases": "op/Neg",
     "device": "faulty",
     "reason": "Z\u00e9ro sans signe"}
  ]
}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_waivers_as_people_type_them(line_end):
    path = Path("mes d\u00e9rogations.JSON")
    path.write_text(TYPED_WAIVERS, "utf-8-sig", newline=line_end)
    report = conform(0, plugin("loses_sign_of_zero"), "--filter", "op/Neg", "--waivers", path)
    waived = {case["waiver"] for case in report["cases"] if case["outcome"] == "waived"}
    assert waived == {"Z\u00e9ro sans signe"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"device"', '"devices"', 'line 7: a waiver has "cases", "device" and "reason", and no'),
        ('"device"', '"reason"', 'line 8: "reason" is there twice'),
        ('"faulty"', '["faulty"]', 'line 7: "device" must be text'),
        ('"faulty",', '"faulty"', "line 8: not JSON"),
        ('"cases": "op/Neg",', "", 'line 6: the waiver has no "cases"'),
        ('{"cases": "op/Relu", "reason": "unused"}', '"op/Relu"', "line 5: a waiver is {"),
        (": 1,", ": 2,", 'line 3: this Tenon reads "version": 1'),
        (": 1,", ": 1e999,", "line 3: not JSON"),
        ('"waivers"', '"waiver"', "line 1: a waiver file is {"),
    ],
)
def test_a_mistake_in_waivers_is_reported_with_its_line(right, wrong, message, line_end):
    Path("waivers.json").write_text(TYPED_WAIVERS.replace(right, wrong), "utf-8", newline=line_end)
    said = tenon(2, "conform", plugin("host"), "--waivers", "waivers.json")
    assert f"waivers.json: {message}" in said


def test_a_waiver_that_covers_no_case_gives_a_warning():
    Path("waivers.json").write_text(TYPED_WAIVERS.replace("op/Neg", "op/Nge"))
    report = conform(0, plugin("host"), "--filter", "op/Relu")
    Path("whole.json").write_text(json.dumps(report | {"filters": []}))
    warnings = conform(0, "--merge", "whole.json", "--waivers", "waivers.json")["warnings"]
    assert "waivers.json: line 6: the waiver for op/Nge covers no case" in warnings


def test_faults_are_found_through_isolation_too():
    conform(0, plugin("device"), "--isolate", "--filter", "op/Relu", "--filter", "contract/run")
    report = conform(1, plugin("wrong_tail"), "--isolate", "--filter", "op/Relu")
    assert all("--isolate" in case["command"] for case in report["cases"] if "command" in case)


def test_declining_does_not_pass_for_coverage():
    flags = ["--filter", "op/Exp", "--filter", "op/Neg"]
    conform(0, plugin("host"), *flags, to="before.json")
    assert ids(conform(1, plugin("declines_exp"), *flags), "failed") == ["coverage/declined/Exp"]
    lost = conform(1, plugin("declines_exp"), *flags, "--baseline", "before.json")
    assert "coverage/lost/Exp/f32" in ids(lost, "failed")
    conform(0, plugin("host"), *flags, "--baseline", "before.json")
    Path("ops.txt").write_text("# What the model needs\nNeg\nExp f32\n")
    missing = conform(1, plugin("declines_exp"), *flags, "--require", "ops.txt")
    assert ids(missing, "failed") == ["coverage/declined/Exp", "coverage/required/Exp/f32"]
    primitives = ids(conform(1, plugin("host"), *flags, "--require", "primitives"), "failed")
    assert "coverage/required/Sqrt/f32" in primitives
    assert "coverage/required/Exp/f32" not in primitives


def test_an_op_that_is_always_declined_fails_the_merge_of_shards():
    flags = [plugin("declines_exp"), "--filter", "op/Exp", "--filter", "op/Neg/f32/0.0"]
    for i in (1, 2):
        conform(0, *flags, "--shard", f"{i}/2", to=f"{i}.json")
    merged = conform(1, "--merge", "1.json", "--merge", "2.json")
    assert ids(merged, "failed") == ["coverage/declined/Exp"]


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# Nothing yet\n  \n"])
def test_a_list_of_required_ops_must_name_one(text):
    Path("ops.txt").write_text(text, "utf-8")
    assert "ops.txt lists no op" in tenon(2, "conform", plugin("host"), "--require", "ops.txt")


def test_a_borrowed_kernel_is_unverified_but_meets_a_requirement():
    Path("ops.txt").write_text("StringSplit\n")
    flags = ["--device", "cpu", "--filter", "op/StringSplit", "--filter", "op/Abs/f32/0.0"]
    report = conform(0, *flags, "--require", "ops.txt")
    assert ids(report, "passed") == ["op/Abs/f32/0.0"]
    assert {case["route"] for case in report["cases"] if case["op"] == "StringSplit"} == {
        "borrowed"
    }
    assert "compared with themselves" in tenon(0, "conform", "--merge", "report.json")
    # ONNX's stored outputs are another's work.
    flags = [
        "--device",
        "cpu",
        "--onnx-tests",
        NODE_CASES,
        "--filter",
        (name := "onnx/test_string_split_basic"),
    ]
    assert ids(conform(0, *flags), "passed") == [name]


def test_a_declared_limit_is_reported_and_is_no_fault():
    flags = [plugin("declines_long_rows"), "--filter", "op/Softmax/f32/large/length"]
    (limit,) = conform(0, *flags, "--html", "report.html")["devices"][0]["limits"]
    assert "at most 2048" in limit.pop("reason")
    assert limit == {"op": "Softmax", "dtype": "f32", "what": "length"} | {
        "passes": 1024,
        "declines": 4517,
    }
    assert "at most 2048" in Page("report.html").text
    assert "Softmax: length 1024 (not 4517)" in tenon(0, "conform", "--merge", "report.json")


def test_a_large_failure_is_shrunk_to_the_limit_and_its_reproducer_passes_when_fixed():
    report = conform(1, plugin("drops_last_chunk"), "--filter", "op/MatMul/f32/large/depth/70001")
    (case,) = report["cases"]
    assert "f32[1,4097]" in case["graph"]
    flags = ["--onnx-tests", case["reproducer"], "--filter", "onnx"]
    tenon(1, "conform", plugin("drops_last_chunk"), *flags)
    tenon(0, "conform", plugin("host"), *flags)


def test_fail_fast():
    flags = [plugin("wrong_tail"), "--filter", "op/Relu", "--fail-fast"]
    report = conform(1, *flags)
    assert ids(report, "failed") == ids(report)[-1:]
    assert not report["complete"]
    assert conform(0, plugin("host"), "--filter", "op/Neg/f32/1.*", "--fail-fast")["complete"]
    Path("waivers.json").write_text(TYPED_WAIVERS)
    assert "give only one" in tenon(2, "conform", *flags, "--waivers", "waivers.json")


def test_declined_cases_are_counted_apart_from_unclaimed_ones():
    flags = ["--filter", "op/Exp/f32/0.0", "--filter", "graph/dense"]
    report = conform(0, plugin("declines_exp"), *flags)
    refusals = {case["id"]: case["refusal"] for case in report["cases"] if "refusal" in case}
    assert refusals.pop("op/Exp/f32/0.0") == "declined"
    assert set(refusals.values()) == {"unclaimed"}
    summary = f"unsupported: 1 declined, {len(refusals)} that need"
    assert summary in tenon(0, "conform", "--merge", "report.json")


def test_the_rerun_of_a_failure_to_load_passes_once_the_plugin_loads():
    assert ids(conform(0, plugin("host"), "--filter", "contract/load")) == ["contract/load"]


def test_nothing_to_run_is_a_failure():
    assert ids(conform(1, plugin("host"), "--filter", "op/Nothing")) == ["coverage/any"]
    for device in ("absent", "reference:7"):
        assert ids(conform(1, "--device", device), "failed") == ["contract/load"]
        conform(1, "--device", device, "--shard", "2/2")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.so"], "there is no file absent.so"),
        ([DIGITS], "not a shared library"),
        (["--shard", "0/2"], "I from 1 to N"),
        (["--shard", "3"], "I from 1 to N"),
        (["--option", "speed"], "KEY=VALUE"),
        (["--baseline", DIGITS], "not a conformance report"),
        (["--require", "absent.txt"], "cannot read absent.txt"),
        ([plugin("host"), "--onnx-tests", "."], "no model.onnx"),
    ],
)
def test_a_wrong_call_is_refused(words, cause):
    assert cause in tenon(2, "conform", *words)


def test_onnx_cases_and_models():
    flags = ["--onnx-tests", NODE_CASES, "--filter", "onnx/test_softmax_*"]
    assert conform(0, plugin("device"), *flags)["summary"]["passed"] >= 7
    assert "onnx/test_softmax_large_number" in ids(
        conform(1, plugin("softmax_overflows"), *flags), "failed"
    )
    flags = ["--model", DIGITS, "--filter", "model"]
    assert "model/digits.onnx" in ids(conform(0, plugin("compiler"), *flags), "passed")
    assert "tenon compare" in tenon(1, "conform", plugin("computes_in_half"), *flags)


def save_model(body):
    header = '<ir_version: 8, opset_import: ["" : 17]> model (float[4,6] x) => (float[?,?] y)'
    onnx.save(onnx.parser.parse_model(header + "{" + body + "}"), "model.onnx")
    return "model.onnx"


def test_a_model_that_is_partly_on_the_device_tests_each_distinct_node():
    model = save_model(
        "a = Softmax<axis = -1>(x)  b = NonZero(a)  c = Softmax<axis = -1>(a)"
        " d = Softmax<axis = -2>(c)  e = Cast<to = 1>(b)  s = ReduceMax(e)  y = Mul(d, s)"
    )
    flags = ["--model", model, "--filter", "model"]
    report = conform(0, plugin("host"), *flags)
    assert "model/model.onnx" in ids(report, "unsupported")
    passed = {case.removeprefix("model/model.onnx/") for case in ids(report, "passed")}
    assert passed == {"Softmax/0", "Softmax/1", "ReduceMax/0", "Mul/0"}
    report = conform(1, plugin("any_negative_axis_is_last"), *flags)
    (failure,) = [case for case in report["cases"] if case["outcome"] == "failed"]
    assert failure["id"] == "model/model.onnx/Softmax/1"
    assert '{"axis":-2} on f32[4,6]' in failure["message"]
    tenon(1, *shlex.split(failure["command"])[1:])


def compare(status, fault, model):
    return tenon(status, "compare", model, "--plugin", plugin(fault), "--device", "faulty")


def test_compare_finds_the_first_wrong_node():
    assert "agree with reference" in compare(0, "host", DIGITS)
    output = compare(1, "computes_in_half", DIGITS)
    assert "MatMul" in output.splitlines()[0]
    nodes = onnx.load("tenon-reproducers/compare/model.onnx").graph.node
    assert [node.op_type for node in nodes] == ["MatMul"]
    assert "Step 1 of 1" in tenon(1, *shlex.split(output.split("rerun: ")[1].splitlines()[0])[1:])


def test_compare_sees_into_fusions():
    model = save_model("e = Exp(x)  s = Add(e, x)  t = Sub(x, s)  y = Neg(t)")
    output = compare(1, "fusion_ignores_operand_order", model)
    assert "Sub, node 2 of the 2 in" in output
    assert "(fused from Add, Sub)" in output


def test_compare_names_the_layer_inside_a_compiled_model():
    output = compare(1, "pool_takes_first_tap", DIGITS)
    assert 'Step 1 of 1 disagrees with reference: MaxPool "pool1", node 3 of' in output
    nodes = onnx.load("tenon-reproducers/compare/model.onnx").graph.node
    assert [node.op_type for node in nodes] == ["MaxPool"]


def test_compare_finds_a_node_that_is_right_alone():
    model = save_model(
        "a = Transpose<perm = [0, 1]>(x)  b = Exp(a)  c = Transpose(b)  d = Neg(c)  y = Exp(d)"
    )
    output = tenon(
        1,
        *("compare", model, "--plugin", plugin("reuses_argument_block"), "--device", "faulty"),
    )
    assert "It is right alone" in output


def test_googletest_adapter():
    def run(fault):
        command = [BUILD / "bin/tenon", "conform", plugin(fault), "--filter", "op/[NR]e[gl]*"]
        return subprocess.run(
            [BUILD / "test-bin/conform_adapter", *command],
            capture_output=True,
            text=True,
            check=False,
        )

    assert run("host").returncode == 0
    done = run("wrong_tail")
    assert done.returncode == 1
    assert "[  FAILED  ] Plugin.op_Relu" in done.stdout
    assert "[       OK ] Plugin.op_Neg" in done.stdout
    assert "=> (out0)" in done.stdout
