"""The packages install outside the checkout and do the main job there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
MAIN_JOB = """
import pathlib, sys
import posterity as po
package = pathlib.Path(po.__file__).parent
assert package.is_relative_to(pathlib.Path.cwd()), package
assert all((package / name).exists() for name in ("py.typed", "capi.pxd", "_kernels/cpu.pyi"))
event = po.Gamma(219, rate=112) > po.Gamma(68, rate=45)
assert abs(po.prob(event).value - 0.9725600554003752) < 1e-10
assert abs(po.prob(event, method="monte-carlo", rng=0).value - 0.97256) < 0.003
cancer = po.models.beta_binomial(*po.datasets.cancer_mortality().values())
assert abs(po.laplace(cancer).mode[1] - 7.57451007531596) < 1e-6
assert abs(po.quadrature(cancer).log_evidence.value + 35.75096186444622) < 1e-8
"""


def run(*command, cwd, path=""):
    environment = os.environ | {"PYTHONPATH": str(path)}
    subprocess.run([str(part) for part in command], cwd=cwd, env=environment, check=True)


def test_the_wheel_and_a_package_built_against_it(tmp_path):
    # Without isolation, the wheel reuses what `make build` compiled.
    offline, site = ["--no-deps", "--no-build-isolation", "--no-index"], tmp_path / "site"
    run(*PIP, "wheel", *offline, ROOT, cwd=tmp_path)
    run(*PIP, "install", *offline, "--target", site, *tmp_path.glob("*.whl"), cwd=tmp_path)
    run(sys.executable, "-c", MAIN_JOB, cwd=tmp_path, path=site)

    downstream = shutil.copytree(ROOT / "examples" / "downstream", tmp_path / "downstream")
    run(*PIP, "install", *offline, "--target", site, downstream, cwd=tmp_path, path=site)
    use = "import reliability; assert reliability.gibbs_rates([1, 5], [1, 2], 2, 9, rng=1).all()"
    run(sys.executable, "-c", use, cwd=tmp_path, path=site)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["sdist", "git"])
def test_installing_from_source_into_an_empty_environment(source, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "sdist":
        run(sys.executable, "setup.py", "--quiet", "sdist", "--dist-dir", tmp_path, cwd=ROOT)
        (requirement,) = tmp_path.glob("*.tar.gz")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--quiet", requirement, cwd=tmp_path)
    run("venv/bin/python", "-c", MAIN_JOB, cwd=tmp_path)


def test_the_import_loads_nothing_beyond_numpy_and_scipy_special():
    script = """
import sys, numpy, scipy.special
before = set(sys.modules)
from posterity import *
ours = {"posterity", "cython_runtime", *sys.stdlib_module_names}
print(*(name for name in set(sys.modules) - before if name.partition(".")[0] not in ours))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if not name.startswith(("numpy.", "_cy"))] == []
