"""Compiles every kernel module in csrc/ once for each instruction set.

POSTERITY_BUILDS=native compiles only the fastest build that this CPU runs, and avx2,baseline only
those two. Either deletes the others, which would be out of date.
POSTERITY_SANITIZE=1 adds AddressSanitizer, UBSan and Cython's bounds checks.
"""

import copy
import gc
import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sysconfig.get_platform().startswith("win"):
    raise SystemExit(
        "posterity's kernels need the vector extensions of GCC or Clang, which MSVC lacks; "
        "on Windows, install it under WSL"
    )


def compiler_macros(*flags: str) -> list[str]:
    """The words of the macros that the compiler defines, which name the machine it targets."""
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX"))
    command = [
        *compiler,
        *os.environ.get("ARCHFLAGS", "").split(),
        *flags,
        "-dM",
        "-E",
        "-xc++",
        "-",
    ]
    return subprocess.check_output(command, input="", text=True).split()


AVX2 = ["-mavx2", "-mfma", "-mpopcnt"]
BUILD_FLAGS = {"baseline": []}
if "__x86_64__" in compiler_macros():
    BUILD_FLAGS["avx2"] = AVX2
    BUILD_FLAGS["avx512"] = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"]


def native_build() -> str:
    """-march=native only asks what this CPU has; nothing is compiled with it."""
    macros = compiler_macros("-march=native") if len(BUILD_FLAGS) > 1 else []
    return next(
        build
        for build, flags in reversed(BUILD_FLAGS.items())
        if all(f"__{flag[2:].upper()}__" in macros for flag in flags)
    )


BUILDS = os.environ.get("POSTERITY_BUILDS", ",".join(BUILD_FLAGS)).split(",")
BUILDS = [native_build()] if BUILDS == ["native"] else BUILDS
if not set(BUILDS) <= set(BUILD_FLAGS):
    raise SystemExit(f"POSTERITY_BUILDS is {BUILDS}, but this platform has {list(BUILD_FLAGS)}")

SANITIZE = os.environ.get("POSTERITY_SANITIZE") == "1"
LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []
COMPILE_FLAGS = [
    "-g1" if SANITIZE else "-g0",
    *("-O3", "-std=c++17", "-fno-math-errno", "-ffp-contract=fast"),
    "-Wno-uninitialized",  # GCC 12 gives it for its own AVX-512 intrinsics
    *LINK_FLAGS,
]
# Large modules that mostly branch and call. -O3 compiles them far more slowly, for a tenth at most.
OWN_FLAGS = {
    "graph.schedule": ["-O2"],
    "laws.laws": ["-O2", "-fno-inline-functions"],
    "optimize.search": ["-O1"],
    "tape.code": ["-O1"],
}
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
}

gc.set_threshold(50_000)  # at the default, Cython spends a third of its time in the collector

# Cython derives module names from paths, so the sources are copied into a package-shaped tree.
STAGE = Path("build", "sanitized" if SANITIZE else "cython")
PACKAGE = "posterity._kernels"
KERNELS = STAGE / "posterity" / "_kernels"
# Cython's memoryview and function types are compiled once, and not into every module that has them.
# It also enters sys.modules under its bare name, so it has the one that is usual for it.
SHARED = Extension(
    f"{PACKAGE}._cyutility", [str(KERNELS / "_cyutility.c")], extra_compile_args=["-g0"]
)


def extension(name: str, source: str | Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [str(source)],
        language="c++",
        include_dirs=["csrc/simd", np.get_include()],
        depends=["csrc/simd/lanes.h"],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("CYTHON_USE_CPP_STD_MOVE", "0"),  # std::move would take an unaligned Slot for aligned
        ],
        extra_compile_args=COMPILE_FLAGS + flags,
        extra_link_args=LINK_FLAGS,
    )


def remove_others(folder: Path, pattern: str, wanted: set[Path]) -> None:
    """Deletes the files that match `pattern` and are not wanted, then the folders left empty."""
    for file in set(folder.rglob(pattern)) - wanted:
        file.unlink()
    for inner in sorted(folder.rglob("*"), reverse=True):
        if inner.is_dir() and not any(inner.iterdir()):
            inner.rmdir()


def extensions() -> list[Extension]:
    current = {KERNELS / source.relative_to("csrc") for source in Path("csrc").rglob("*")}
    remove_others(KERNELS, "*.p[xy][dix]", current)  # or a deleted .pxd could still be cimported
    shutil.copytree("csrc", KERNELS, dirs_exist_ok=True)
    shutil.copy2("src/posterity/capi.pxd", KERNELS)  # the public declarations of csrc/capi.pyx
    for package in (KERNELS.parent, KERNELS, *KERNELS.glob("*/")):
        if not (package / "__init__.py").exists():
            (package / "__init__.py").touch()
    sources = [source.relative_to("csrc") for source in sorted(Path("csrc").rglob("*.pyx"))]
    modules = [
        extension(".".join([PACKAGE, *source.with_suffix("").parts]), KERNELS / source, [])
        for source in sources
    ]
    translated = cythonize(
        [*modules, SHARED],
        shared_utility_qualified_name=SHARED.name,
        include_path=[str(STAGE)],
        compiler_directives=DIRECTIVES,
        nthreads=os.cpu_count(),
    )
    compiled = []
    for module in translated:
        name = module.name.removeprefix(f"{PACKAGE}.")
        if name in ("cpu", "_cyutility"):  # these load before a build is chosen
            compiled.append(module)
        else:
            source, own = module.sources[0], OWN_FLAGS.get(name, [])
            compiled += [
                extension(f"{PACKAGE}.{build}.{name}", source, BUILD_FLAGS[build] + own)
                for build in BUILDS
            ]
    return compiled


class BuildEachInstructionSet(build_ext):
    def finalize_options(self) -> None:
        self.parallel = self.parallel or os.cpu_count()
        super().finalize_options()

    def run(self) -> None:
        # The import takes the fastest build that it finds, so only current modules may remain.
        for root in [self.build_lib, "src"] if self.inplace else [self.build_lib]:
            wanted = {Path(root, self.get_ext_filename(ext.name)) for ext in self.extensions}
            remove_others(Path(root, "posterity", "_kernels"), "*.so", wanted)
        super().run()

    def build_extensions(self) -> None:
        for build in BUILDS:
            self.precompile_prelude(build)
        # The longest first, so that no core is left to finish one alone.
        self.extensions.sort(key=lambda ext: -Path(ext.sources[0]).stat().st_size)
        super().build_extensions()

    def precompile_prelude(self, build: str) -> None:
        """Given `-include x`, GCC and Clang both read x.gch in its place."""
        prelude = Path(self.build_temp, build, "prelude.cpp")
        like = extension(build, prelude, BUILD_FLAGS[build])
        self.mkpath(str(prelude.parent))
        self.copy_file("csrc/simd/prelude.h", str(prelude))

        def compile_it() -> None:
            (made,) = self.compiler.compile(
                like.sources,
                self.build_temp,
                like.define_macros,
                like.include_dirs,
                extra_preargs=["-xc++-header"],
                extra_postargs=like.extra_compile_args,
            )
            os.replace(made, f"{prelude}.gch")

        self.make_file(like.sources + like.depends, f"{prelude}.gch", compile_it, ())
        for ext in self.extensions:
            # Clang refuses a header that was compiled with other flags.
            if f".{build}." in ext.name and ext.extra_compile_args == like.extra_compile_args:
                ext.extra_compile_args += ["-include", str(prelude)]

    def get_source_files(self) -> list[str]:
        return []  # the sdist has csrc/, and not the C++ that is generated from it

    def build_extension(self, ext: Extension) -> None:
        # The builds share their sources, so each needs its own folder for object files.
        command = copy.copy(self)
        command.build_temp = os.path.join(self.build_temp, ext.name)
        build_ext.build_extension(command, ext)

    def copy_extensions_to_source(self) -> None:
        for ext in self.extensions:
            Path("src", *ext.name.split(".")).parent.mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()


if __name__ == "__main__":
    setup(
        ext_modules=extensions(),
        cmdclass={"build_ext": BuildEachInstructionSet},
        options={"build": {"build_base": str(STAGE / "output")}},
    )
