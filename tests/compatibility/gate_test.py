"""The build keeps to its records, and the gate tells an append from every other change."""

import re
from dataclasses import replace

import gate
import headers
import pretend
import pytest
import surfaces


@pytest.mark.parametrize("name", surfaces.SURFACES)
def test_the_build_keeps_to_the_record(name):
    found = gate.breaches(gate.read_record(name), surfaces.SURFACES[name]())
    assert not found, "\n".join([*found, "See docs/compatibility.md."])


def test_each_version_of_an_op_takes_the_nodes_of_the_one_before():
    assert [(op["name"], s) for op in surfaces.definitions() for s in surfaces.narrowings(op)] == []


@pytest.mark.parametrize("release", sorted(gate.FROZEN.glob("*/")), ids=lambda path: path.name)
def test_the_records_hold_all_of_each_released_header(release):
    version = gate.parse_version(release.name)
    for name, frozen in {
        "plugin_abi": headers.plugin_abi(release / "include"),
        "application_api": headers.application_api(release / "include", version),
    }.items():
        record = gate.read_record(name)
        assert gate.breaches(frozen, replace(record, version=(1, 1 << 16))) == []


def judge(folder, edit, before=lambda text: text, bump=True):
    """The gate's answer when `edit` changes the headers, which `before` has made from 1.0's."""

    def surfaces_of(change, version):
        (folder / "tenon").mkdir(exist_ok=True)
        for header in (gate.FROZEN / "1.0/include/tenon").iterdir():
            (folder / "tenon" / header.name).write_text(change(before(header.read_text())))
        return headers.plugin_abi(folder), headers.application_api(folder, version)

    old = surfaces_of(lambda text: text, (1, 0))
    new = surfaces_of(lambda text: pretend.bump(edit(text)) if bump else edit(text), (1, int(bump)))
    return "\n".join(line for pair in zip(old, new, strict=True) for line in gate.breaches(*pair))


def sub(old, new):
    return lambda text: text.replace(old, new)


def append(struct, member):
    return sub(f"}} {struct};", f"{member}\n}} {struct};")


LAUNCH = "tn_status* (*launch)(tn_context* context, const tn_call* call);"
BREAKS = {
    "swapped members": (
        sub("vendor;\n  const char* version;", "version;\n  const char* vendor;"),
        "tn_plugin.vendor changed from `at 24,",
    ),
    "a retyped member": (
        sub("uint32_t alignment;", "int32_t alignment;"),
        "tn_device_info.alignment changed",
    ),
    "a retyped callback": (sub(LAUNCH, LAUNCH.replace("const ", "")), "tn_kernel.launch changed"),
    "a removed member": (sub(LAUNCH, ""), "tn_kernel.launch was removed"),
    "an inserted member": (sub(LAUNCH, f"void* more; {LAUNCH}"), "tn_kernel.more lies within"),
    "a removed function": (
        sub("TN_API tn_status* tn_executor_trim(tn_executor* executor);", ""),
        "function tn_executor_trim was removed",
    ),
    "a retyped function": (
        sub("uint64_t seed);", "uint32_t seed);"),
        "function tn_executor_set_seed changed",
    ),
    "a retyped typedef": (sub("uint32_t worker);", "int worker);"), "typedef tn_task changed"),
    "a changed constant": (sub("TN_I2 = 26", "TN_I2 = 27"), "constant TN_I2 changed from `26`"),
    "a changed macro": (sub('"tenon.replay"', '"replay"'), "macro TN_REPLAY_EXTENSION changed"),
    "growth without a size": (append("tn_string", "uint64_t more;"), "tn_string has no `size`"),
    "padding at the end": (append("tn_kernel", "uint32_t more;"), "tn_kernel ends in padding"),
    "a wider alignment": (
        sub("} tn_example;", "} __attribute__((aligned(32))) tn_example;"),
        "sizeof tn_example changed from 24 to 32",
    ),
    "a new major version": (sub("VERSION(1, 0)", "VERSION(2, 0)"), "2.1 cannot follow 1.0"),
}
APPENDS = {
    "a member of every struct": pretend.grow,
    "a constant": sub("TN_I2 = 26", "TN_I2 = 26, TN_I1 = 27"),
    "a function": sub("TN_API void tn_text_release", "void tn_more(void); void tn_text_release"),
    "a struct": sub("} tn_kernel;", "} tn_kernel; struct tn_more { uint32_t size, flags; };"),
}


@pytest.mark.parametrize("name", BREAKS)
def test_even_a_new_version_may_not_have(name, tmp_path):
    edit, reason = BREAKS[name]
    assert reason in judge(tmp_path, edit)


@pytest.mark.parametrize("more", ["uint32_t more;", "uint32_t more; void* yet_more;"])
def test_an_append_may_not_hide_in_padding(more, tmp_path):
    padded = append("tn_kernel", "uint32_t last;")
    assert "tn_kernel.more lies within" in judge(tmp_path, append("tn_kernel", more), padded)


@pytest.mark.parametrize("name", APPENDS)
def test_an_append_passes_with_a_new_version_and_not_without(name, tmp_path):
    assert judge(tmp_path, APPENDS[name]) == ""
    assert "needs a new minor version" in judge(tmp_path, APPENDS[name], bump=False)


def test_comments_and_the_names_of_parameters_may_change(tmp_path):
    def edit(text):
        return re.sub(r"/\*.*?\*/", "", text, flags=re.S).replace("* context", "* c")

    assert judge(tmp_path, edit, bump=False) == ""


@pytest.mark.parametrize(
    ("record", "fact"),
    [
        ("application_api", "exports += tn_executor_run"),
        ("ops", "composites += Softmax"),
        ("ops", "Reshape/1 T0 += f32"),
        ("command", "tenon conform += --tier=full"),
        ("command", "tenon run += --device="),
        ("command", "tenon bench += --json"),
        ("reports", "tenon bench += median_ms:number"),
        ("reports", "tenon conform.cases[] += reproducer:text"),
        ("reports", "tn_program_report.fallbacks[] += only_fused:bool"),
    ],
)
def test_the_other_records_hold_each_name(record, fact):
    recorded = gate.read_record(record)
    without = replace(recorded, facts={k: v for k, v in recorded.facts.items() if k != fact})
    assert gate.breaches(recorded, without) == [f"{fact} was removed"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda op: op["attributes"][0].update(default=0),
        lambda op: op["attributes"].pop(),
        lambda op: op["attributes"].append(op["attributes"][0] | {"name": "n", "required": True}),
        lambda op: op["inputs"][1].update(optional=False),
        lambda op: op["inputs"][1].update(plan_time=False),
        lambda op: op["inputs"].pop(),
        lambda op: op["outputs"].append(op["outputs"][0]),
        lambda op: op["types"]["T0"].remove("f32"),
        lambda op: op["traits"].append("data_dependent"),
    ],
)
def test_an_op_may_not_change_so_at_any_version(edit):
    old, new = (next(o for o in surfaces.definitions() if o["name"] == "ReduceSum") for _ in "12")
    assert not list(surfaces.narrowings(new | {"version": 2, "previous": old}))
    edit(new)
    assert surfaces.op_facts(new) != surfaces.op_facts(old)
    assert list(surfaces.narrowings(new | {"version": 2, "previous": old}))
