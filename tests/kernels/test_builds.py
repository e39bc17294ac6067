"""The import uses only builds that exist, and a build leaves no others."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from posterity._kernels import cpu

ROOT = Path(__file__).parents[2]


def import_with(builds, folder, **environment):
    """Imports a copy of the kernels' package that has only these builds."""
    package = folder / "kernels"
    package.mkdir()
    shutil.copy(cpu.__file__, package)
    shutil.copy(Path(cpu.__file__).with_name("__init__.py"), package)
    for build in builds:
        (package / build).mkdir()
    return subprocess.run(
        [sys.executable, "-c", "import kernels; print(kernels.BUILD, *kernels.RUNNABLE)"],
        cwd=folder,
        env=os.environ | {"POSTERITY_KERNELS": ""} | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("build", cpu.runnable_builds())
def test_the_only_build_is_the_one_in_use(build, tmp_path):
    assert import_with([build], tmp_path).stdout.split() == [build, build]


def test_no_build_is_a_named_error(tmp_path):
    assert "none of them is installed" in import_with([], tmp_path).stderr


def test_asking_for_a_missing_build_is_a_named_error(tmp_path):
    result = import_with(["baseline"], tmp_path, POSTERITY_KERNELS="avx2")
    assert "POSTERITY_KERNELS is 'avx2'" in result.stderr


def test_a_build_removes_other_builds_and_modules_without_a_source(tmp_path):
    kept = ["avx2/random/stream.so", "random/stream.pyi"]
    for name in [*kept, "avx2/random/gone.so", "avx512/random/stream.so"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    runpy.run_path(ROOT / "setup.py")["remove_others"](tmp_path, "*.so", {tmp_path / kept[0]})
    assert sorted(tmp_path.rglob("*.*")) == [tmp_path / name for name in kept]
    assert not (tmp_path / "avx512").exists()


def test_msvc_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-amd64")
    with pytest.raises(SystemExit, match="MSVC"):
        runpy.run_path(ROOT / "setup.py")


def test_the_builds_follow_the_compiler_and_not_the_machine(monkeypatch, tmp_path):
    compiler = tmp_path / "arm.py"
    compiler.write_text("print('#define __aarch64__ 1')")
    monkeypatch.setenv("CXX", shlex.join([sys.executable, str(compiler)]))
    monkeypatch.setenv("POSTERITY_BUILDS", "native")
    assert runpy.run_path(ROOT / "setup.py")["BUILDS"] == ["baseline"]
