"""The .deb and the .tar.gz, unpacked away from the checkout."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["TENON_BUILD_DIR"])


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB;TGZ", "-B", folder)
    return folder


def check_tree(tree):
    digits = tree / "share/tenon/samples/digits"
    command = [tree / "bin/tenon", "run", digits / "digits.onnx", "--input", digits / "images.npy"]
    assert "f32[360,10]" in output(*command, cwd=tree)
    assert "[libtenon.so.1]" in output("readelf", "-d", tree / "lib/libtenon.so")


def test_the_deb_runs_the_bundled_model_and_names_what_it_needs(packages, tmp_path):
    (deb,) = packages.glob("tenon_*.deb")
    output("dpkg-deb", "--extract", deb, tmp_path)
    check_tree(tmp_path / "usr")
    depends = output("dpkg-deb", "--field", deb, "Depends")
    for library in ("libabsl", "libstdc++", "libutf8proc", "libzip"):
        assert library in depends


def test_the_archive_runs_the_bundled_model(packages, tmp_path):
    (archive,) = packages.glob("tenon-*.tar.gz")
    output("tar", "-xzf", archive, "-C", tmp_path)
    (tree,) = tmp_path.iterdir()
    check_tree(tree)
