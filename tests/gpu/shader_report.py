#!/usr/bin/env python3
"""Compiles every shader with AMD's RADV and Intel's ocloc, which need no GPU, and reports its size.

It exits with 1 if a shader does not compile, spills under RADV, or in f16 has over 1.3 times the
instructions that it has in f32. The shaders are those that the plugins choose for a GPU.
"""

import argparse
import dataclasses
import functools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.setdefault("TENON_BUILD_DIR", str(ROOT / "build/release")))
sys.path += [str(ROOT / "tests"), str(BUILD / "python")]

import drivers  # noqa: E402
import graphs  # noqa: E402

MOST_F16_OVER_F32 = 1.3
# Between them, these reach every shader and every tile.
RUNS = [
    (graphs.general, {}),
    (graphs.decoder, {}),
    (graphs.quantized, {}),
    (graphs.recurrent, {}),
    (graphs.products, {"products": "direct"}),
    (graphs.products, {"products": "vector"}),
    *((graphs.products, {"products": "tiled", "tile": tile}) for tile in graphs.TILES),
]


@dataclasses.dataclass
class Shader:
    module: str
    selectors: str
    instructions: int = 0
    registers: int = 0
    spills: int = 0


def compile_only(plugin, graph, options, environment):
    """The modules that the plugin compiled for the graph, and what was printed meanwhile."""
    model, inputs, _ = graph()
    settings = {"devices": plugin, "trace": True, "precision": options.get("precision", "exact")}
    settings |= {f"{plugin}.{key}": value for key, value in options.items() if key != "precision"}
    loader = {f"TENON_{plugin.upper()}_LOADER": BUILD / f"test-plugins/libfaulty_{plugin}.so"}
    with tempfile.TemporaryDirectory() as folder:
        outcome = drivers.run(Path(folder), model, inputs, settings, loader | environment, runs=0)
    if outcome.runs:
        sys.exit(f"error: {outcome.runs[0][1]}")
    return [name.removeprefix("compile ") for name in outcome.compiled()], outcome.printed


def with_radv(chip, graph, options):
    environment = {
        "VK_ICD_FILENAMES": next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")),
        "RADV_FORCE_FAMILY": chip,
        "RADV_DEBUG": "shaderstats,nocache",
        "TENON_TEST_FAULT": "no_hardware",
    }
    modules, printed = compile_only("vulkan", graph, options, environment)
    shaders = []
    for module, text in zip(modules, printed.split("<pipeline ")[1:], strict=True):
        figures = {name: int(n) for name, n in re.findall(r"(?m)^([A-Za-z ]+): (\d+)", text)}
        # An array that is indexed at run time goes to scratch memory too, but is no spill.
        spills = figures["Spilled VGPRs"] + figures["Spilled SGPRs"]
        selectors = text.partition(">")[0]
        shaders.append(Shader(module, selectors, figures["Instructions"], figures["VGPRs"], spills))
    return shaders


def with_ocloc(chip, graph, options):
    options = {"tune_for": "gpu", "specialize": "always", **options}
    modules, printed = compile_only("opencl", graph, options, {"TENON_TEST_FAULT": "no_hardware"})
    programs = re.findall(r"(?s)<text>(.*?)</text>\s*<options>(.*?)</options>", printed)
    return [ocloc(chip, module, *each) for module, each in zip(modules, programs, strict=True)]


@functools.cache
def ocloc(chip, module, source, flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shader.cl").write_text(source)
        dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": folder}
        command = ["ocloc", "compile", "-file", "shader.cl", "-device", chip, "-options", flags]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | dump, capture_output=True, text=True
        )
        if done.returncode != 0:
            sys.exit(f"error: ocloc did not compile {module}:\n{done.stdout}{done.stderr}")
        # It tries several widths, and keeps the last.
        text = max(Path(folder).rglob("*.asm"), key=lambda path: path.stat().st_mtime).read_text()
    code = re.sub(r"//.*", "", text)
    spilled = re.search(r"//\.spill size (\d+)", text)
    return Shader(
        module,
        flags.partition("SELECTORS=")[2],
        int(re.search(r"//\.instCount (\d+)", text)[1]),
        len(set(re.findall(r"\br(\d+)\b", code))),
        int(spilled[1]) if spilled else 0,
    )


def report(title, shaders):
    """Prints the largest form of each module."""
    print(f"\n{title}\n\n| Module | Forms | Instructions | Registers | Spills |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for module in sorted({shader.module for shader in shaders}):
        forms = {each.selectors: each for each in shaders if each.module == module}.values()
        figures = zip(*((f.instructions, f.registers, f.spills) for f in forms), strict=True)
        print(f"| {module} | {len(forms)} | {' | '.join(str(max(each)) for each in figures)} |")
    missing = graphs.MODULES - {shader.module for shader in shaders}
    return [f"{title} compiled no {module}" for module in sorted(missing)]


def check_radv(chip, pool):
    runs = [*RUNS, (graphs.quantized, {"precision": "fast"})]
    shaders = [each for run in pool.map(lambda run: with_radv(chip, *run), runs) for each in run]
    faults = report(f"RADV for {chip}", shaders)
    twins = (functools.partial(graphs.twins, dtype) for dtype in (graphs.F32, graphs.F16))
    singles, halves = pool.map(lambda graph: with_radv(chip, graph, {}), twins)
    print("\n| Module | Instructions in f32 | In f16 | Ratio |\n| --- | ---: | ---: | ---: |")
    for single, half in zip(singles, halves, strict=True):
        ratio = half.instructions / single.instructions
        print(f"| {half.module} | {single.instructions} | {half.instructions} | {ratio:.2f} |")
        if ratio > MOST_F16_OVER_F32 or single.module != half.module:
            faults.append(f"{half.module} {half.selectors} is too long in f16")
    spilling = (each for each in shaders + singles + halves if each.spills)
    return faults + [f"{each.module} {each.selectors} spills" for each in spilling]


def check_ocloc(chip, pool):
    shaders = [each for run in pool.map(lambda run: with_ocloc(chip, *run), RUNS) for each in run]
    return report(f"ocloc for {chip}, with spills in bytes", shaders)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--radv", metavar="CHIP", help="only RADV, for a chip such as navi21")
    parser.add_argument(
        "--ocloc", metavar="CHIP", help="only ocloc, for a chip with f64, such as skl"
    )
    arguments = parser.parse_args()
    if not arguments.radv and not arguments.ocloc:
        arguments.radv, arguments.ocloc = "navi21", "skl"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = check_radv(arguments.radv, pool) if arguments.radv else []
        faults += check_ocloc(arguments.ocloc, pool) if arguments.ocloc else []
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
