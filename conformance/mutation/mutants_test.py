"""The rules that make mutants, and the script's way from a mutant to its fate."""

import os
from pathlib import Path

import mutate
from mutants import Mutant, mutants_of

SOURCE = """/* ---- Relu ---- */
static int64_t total(const float* x) {
  int64_t sum = 0; /* a + b */
  if (x == NULL) puts("1 < 2");
  sum += x[3];
  return sum;
}
"""


def test_each_rule_changes_code_and_no_comment_or_string():
    mutants = list(mutants_of("a.c", SOURCE))
    assert {mutant.name.removeprefix("a.c total: ") for mutant in mutants} == {
        "static uint16_t total(const float* x) {",
        "uint16_t sum = 0; /* a + b */",
        "int64_t sum = 1; /* a + b */",
        'if (x != NULL) puts("1 < 2");',
        'without if (x == NULL) puts("1 < 2");',
        "sum = x[3];",
        "without sum += x[3];",
    }
    assert len({mutant.source for mutant in mutants} - {SOURCE}) == len(mutants)
    assert {mutant.section for mutant in mutants} == {"Relu"}


def test_fates(tmp_path):
    subject = mutate.Subject(tmp_path, Path(os.environ["TENON_BUILD_DIR"]) / "bin/tenon")
    assert mutate.read_harmless() <= {mutant.name for mutant in subject.mutants()}

    def fate(old, new):
        source = (tmp_path / "rows.c").read_text()
        assert old in source
        return subject.fate_of(Mutant("rows.c", "", "", "ArgMax", source.replace(old, new)))

    assert fate("int64_t best", "uint16_t best") is mutate.Fate.CAUGHT
    assert fate("int64_t best", "int64_t  best") is mutate.Fate.SAME_CODE
    assert fate("int64_t best", "int64_t worst") is mutate.Fate.INVALID
